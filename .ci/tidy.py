"""clang-tidy, skipping each file that has passed with the same text, headers and flags in any checkout.

Nearly all of its time goes in headers, so the files that the build compiles as one are checked as one.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nightjar" / "clang-tidy"
INCLUDE = re.compile(rb'^\s*#\s*(?:include|define\s+HWY_TARGET_INCLUDE)\s*["<]([^">]+)[">]', re.MULTILINE)
PRECOMPILED = re.compile(r' -Winvalid-pch -include (?:"[^"]*"|\S+)')
# Forgetting a macro also makes readability-duplicate-include forget what the file before has included.
BETWEEN_FILES = b"\n#undef NIGHTJAR_NEXT_FILE\n"


@cache
def compile_commands() -> dict[Path, str]:
    """The command that compiles each source. The sources of one unit have the same."""
    commands = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        if file.suffix == ".cc":
            commands[file] = entry["command"]
        elif file.parent.name == "Unity":
            commands |= {Path(name.decode()): entry["command"] for name in INCLUDE.findall(text_of(file))}
    return commands


def flags_of(source: Path) -> list[str]:
    """A file that this configuration does not build borrows the flags of its nearest neighbour."""
    commands = compile_commands()
    nearest = max(commands, key=lambda other: len(os.path.commonpath([other, source])))
    # Clang cannot read GCC's precompiled header. Doing without also shows what a file forgets to include.
    words = shlex.split(PRECOMPILED.sub("", commands[nearest]))
    # Some of GCC's optimiser flags are errors to clang, and none bears on the checks.
    return [word for word in words[1:words.index("-o")] if not word.startswith(("-fno-", "--param"))]


@cache
def text_of(path: Path) -> bytes:
    return path.read_bytes()


@cache
def included_by(path: Path, folders: tuple[Path, ...]) -> list[Path]:
    """The system's headers are not followed further: they change with those that lead to them."""
    if not path.is_relative_to(ROOT):
        return []
    found = []
    for name in INCLUDE.findall(text_of(path)):
        candidates = [folder / name.decode() for folder in (path.parent, *folders)]
        found += [candidate.resolve() for candidate in candidates if candidate.is_file()][:1]
    return found


@cache
def tool_identity() -> bytes:
    version = subprocess.run(["clang-tidy", "--version"], check=True, capture_output=True).stdout
    return version.splitlines()[0] + text_of(ROOT / ".clang-tidy")


def key_of(source: Path, flags: list[str]) -> str:
    named = [flag[2:] for flag in flags if flag.startswith("-I")]
    named += [folder for flag, folder in zip(flags, flags[1:]) if flag == "-isystem"]
    folders = tuple(Path(folder) for folder in [*named, "/usr/include"])
    files = [source]
    for file in files:
        files += [header for header in dict.fromkeys(included_by(file, folders)) if header not in files]

    digest = hashlib.sha256(tool_identity())
    digest.update(shlex.join(word.replace(str(ROOT), "") for word in [*flags, str(source)]).encode())
    for file in files:
        digest.update(text_of(file))
    return digest.hexdigest()


def record_of(source: Path) -> Path:
    return PASSES / key_of(source, flags_of(source))


def place_in(sources: list[Path], line: int) -> str:
    """The file and line that a line of their joined text came from."""
    for source in sources:
        length = (text_of(source) + BETWEEN_FILES).count(b"\n")
        if line <= length:
            break
        line -= length
    return f"{source}:{line}"


def run_clang_tidy(file: Path, flags: list[str]) -> tuple[bool, str]:
    command = ["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy", str(file), "--", *flags, "-w"]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return result.returncode == 0, result.stdout


def run_on_joined(sources: list[Path], flags: list[str]) -> tuple[bool, str]:
    """The texts are joined, not included as the build does it, since some checks see only the main file."""
    with tempfile.NamedTemporaryFile(suffix=".cc") as joined:
        joined.write(BETWEEN_FILES.join(map(text_of, sources)))
        joined.flush()
        passed, output = run_clang_tidy(Path(joined.name), [*flags, "-iquote", str(sources[0].parent)])
    place = re.escape(joined.name) + r":(\d+)"
    return passed, re.sub(place, lambda found: place_in(sources, int(found[1])), output)


def check_unit(sources: list[Path]) -> bool:
    flags = flags_of(sources[0])
    passed, output = run_on_joined(sources, flags) if sources[1:] else run_clang_tidy(sources[0], flags)
    if not passed:
        print(output, end="", flush=True)
        return False
    for source in sources:
        record_of(source).touch()
    return True


def units_of(sources: list[Path]) -> list[list[Path]]:
    """The largest come first, so that no core is left alone with one at the end."""
    units = defaultdict(list)
    for source in sources:
        units[compile_commands().get(source, str(source))].append(source)
    return sorted(units.values(), key=len, reverse=True)


def check(names: list[str]) -> bool:
    # The API's headers are generated. Asking for them also brings compile_commands.json up to date.
    targets = subprocess.check_output(["ninja", "-C", str(BUILD), "-t", "targets", "all"], text=True)
    headers = re.findall(r"^([^/\s]\S*\.pb\.h):", targets, re.MULTILINE)
    if subprocess.run(["ninja", "--quiet", "-C", str(BUILD), *headers]).returncode != 0:
        return False
    PASSES.mkdir(parents=True, exist_ok=True)
    unchecked = [ROOT / name for name in names if not record_of(ROOT / name).exists()]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(check_unit, units_of(unchecked))))
