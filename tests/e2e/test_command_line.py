"""Help, manual pages, completion and faults in the command line: what needs no daemon."""

import re
import socket
import subprocess

import pytest

from programs import BIN, ROOT, run


@pytest.fixture(scope="module")
def commands():
    listing = run("--help").stdout.split("Commands:")[1].split("Examples:")[0]
    names = re.findall(r"^  (\w+)", listing, re.MULTILINE)
    assert {"reduce", "submit", "follow", "watch", "status", "simulate"} <= set(names)
    return names


def options_of(command):
    return set(re.findall(r"^  (--[\w-]+)", run(command, "--help").stdout, re.MULTILINE))


def test_every_command_has_examples_that_use_its_own_options(commands):
    for command in commands:
        examples = run(command, "--help").stdout.split("Examples:")[1]
        uses = re.findall(rf"nightjar {command}\b([^&|\n]*)", examples)
        assert uses, command
        assert set(re.findall(r"--[\w-]+", " ".join(uses))) <= options_of(command)


def test_the_docs_name_every_command(commands):
    page = (ROOT / "docs" / "command.md").read_text()
    assert [command for command in commands if f"`{command}" not in page] == []


def test_manual_pages_render_without_warnings(commands, tmp_path):
    run("manual", "--out", tmp_path)
    assert len(list(tmp_path.glob("*.1"))) == len(commands) + 1
    for command in commands:
        page = subprocess.run(["man", "--warnings", "-l", tmp_path / f"nightjar-{command}.1"],
                              capture_output=True, text=True, check=True, env={"MANWIDTH": "200"})
        assert page.stderr == ""
        assert all(option in page.stdout for option in options_of(command))


@pytest.mark.parametrize("line, offered", [
    ("nightjar red", ["reduce"]),
    ("nightjar reduce --ov", ["--overwrite"]),
    ("nightjar reduce --products s", ["stacks"]),
    ("nightjar reduce --out s", []),
    ("nightjar completion f", ["fish"]),
])
def test_bash_completion(line, offered):
    script = f"""source <("{BIN}/nightjar" completion bash)
                 COMP_WORDS=({line}); COMP_CWORD={len(line.split()) - 1}
                 _nightjar; echo "${{COMPREPLY[@]}}" """
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == offered


@pytest.mark.parametrize("arguments, cause", [
    (["frobnicate"], "frobnicate"),
    (["reduce", "NIGHT"], "--out"),
    (["reduce", "NIGHT", "--out", "o", "--products", "some"], "some"),
    (["reduce", "NIGHT", "--out", "o", "--threads", "0"], "between 1 and"),
    (["reduce", "NIGHT", "--out", "o", "--set", "sky.pases=1"], "sky.passes"),
    (["reduce", "NIGHT", "--out", "o", "--set", "sky.passes=3"], "sky.passes"),
    (["reduce", "NIGHT", "--out", "o", "--recipe", "absent.toml"], "absent.toml"),
    (["reduce", "NIGHT", "--out", "o", "--instrument", "absent"], "absent"),
    (["reduce", "NIGHT", "--out", "o", "--device", "abacus"], "abacus"),
    (["reduce", "NIGHT", "--out", "o", "--device", "cpu", "--server", "127.0.0.1:0"], "--server"),
    (["reduce", "NIGHT", "--out", "o", "--dark", "NIGHT", "--flat", "NIGHT"], "both --dark and --flat"),
    (["reduce", "absent", "--out", "o"], "absent: No such file"),
    (["reduce", ".", "--out", "o"], "no FITS files"),
    (["follow", "absent"], "absent is not a folder"),
    (["simulate", "--size", "big", "--out", "o"], "big"),
])
def test_usage_errors_name_the_cause_and_write_nothing(night, tmp_path, arguments, cause):
    result = run(*[night.folder if word == "NIGHT" else word for word in arguments], expect=2, cwd=tmp_path)
    assert cause in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("command", ["status", "watch", "submit"])
def test_an_absent_daemon_is_named(night, command):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        files = night.science[:1] if command == "submit" else []
        result = run(command, *files, "--server", address, "--wait", 0.1, expect=1)
    assert f"nightjard at {address} is unavailable" in result.stderr.splitlines()[-1]


def test_simulate_repeats_itself_and_overwrites_nothing_unasked(tmp_path):
    def frame(folder, seed):
        run("simulate", "--size", "64x48", "--frames", 1, "--calibrations", 0, "--seed", seed,
            "--out", folder)
        return (folder / "frame0001.fits").read_bytes()

    assert frame(tmp_path / "a", 1) == frame(tmp_path / "b", 1) != frame(tmp_path / "c", 2)
    assert "--overwrite" in run("simulate", "--size", 64, "--out", tmp_path / "a", expect=2).stderr


@pytest.mark.parametrize("arguments",
                         [["--version"], ["simulate", "--help"], ["recipe"], ["inspect", "NIGHT"]])
def test_output_that_is_lost_is_a_failure(night, arguments):
    with open("/dev/full", "w") as full:
        result = subprocess.run([BIN / "nightjar", *[night.folder if a == "NIGHT" else a for a in arguments]],
                                stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and "cannot write" in result.stderr


def test_help_gives_defaults_in_words(commands):
    assert "the current folder" in " ".join(run("fetch", "--help").stdout.split())
    assert [command for command in commands if "Default: .." in run(command, "--help").stdout] == []
