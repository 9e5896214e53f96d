"""Runs each linter on its files: all that git does not ignore, or those named. `./run lint` calls it."""

import os
import subprocess
import sys
from collections.abc import Callable
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import tidy

ROOT = Path(__file__).resolve().parent.parent
PAGE = "server/web/page"
GENERATED = ["*_pb2.py", "*_pb2.pyi"]


def project_files() -> list[str]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split("\0")
    return sorted({name for name in names if os.path.isfile(name)})


def matching(files: list[str], patterns: list[str], but: list[str]) -> list[str]:
    def matches(file: str, some: list[str]) -> bool:
        return any(fnmatch(file, pattern) for pattern in some)

    return [file for file in files if matches(file, patterns) and not matches(file, but + GENERATED)]


def passes(command: list[str], files: list[str]) -> bool:
    return subprocess.run(command + files).returncode == 0


def check_page(_files: list[str]) -> bool:
    """TypeScript is checked as a whole."""
    npm = ["npm", "--prefix", PAGE, "--silent", "--no-audit", "--no-fund"]
    wanted, installed = Path(PAGE, "package-lock.json"), Path(PAGE, "node_modules/.package-lock.json")
    stale = not installed.exists() or installed.stat().st_mtime < wanted.stat().st_mtime
    return (not stale or passes(npm, ["ci", "--loglevel=error"])) and passes(npm, ["run", "lint"])


# The name, the files that it takes, those among them that it leaves, and the check.
LINTERS: list[tuple[str, list[str], list[str], Callable[[list[str]], bool]]] = [
    ("clang-format", ["*.h", "*.cc", "*.cu", "*.cuh"], [],
     partial(passes, ["clang-format", "-n", "--Werror"])),
    ("flake8", ["*.py"], [], partial(passes, [sys.executable, "-m", "flake8"])),
    ("mypy", ["*.py"], ["tests/*"], partial(passes, [sys.executable, "-m", "mypy"])),
    ("shellcheck", ["run", "*/run", "*.sh"], [], partial(passes, ["shellcheck"])),
    ("tsc and biome", [f"{PAGE}/*"], [], check_page),
    # That program needs the headers as they are installed, and is never brought up to date.
    ("clang-tidy", ["*.cc"], ["tests/compat/released_names.cc"], tidy.check),
]


def main(arguments: list[str]) -> int:
    os.chdir(ROOT)
    files = project_files()
    if arguments:
        named = [Path(argument).resolve() for argument in arguments]
        if missing := [str(path) for path in named if not path.exists()]:
            sys.exit(f"no such file: {', '.join(missing)}")
        files = [file for file in files if any((ROOT / file).is_relative_to(path) for path in named)]

    failed = []
    for name, patterns, but, check in LINTERS:
        if chosen := matching(files, patterns, but):
            print(f"{name}: {len(chosen)} files", flush=True)
            if not check(chosen):
                failed.append(name)
    print(f"Lint failed: {', '.join(failed)}" if failed else "Lint passed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
