"""The configuration file, its check, and the daemon as a service."""

import os
import re
import signal
import socket
import types

import pytest

import programs
from daemons import faulty_daemon, nightjard, post
from wire import Wire, code_of, name_of, star_frame

TOKEN = "admin-0123456789abcdef"


@pytest.fixture
def config(tmp_path):
    (tmp_path / "etc").mkdir()
    return tmp_path / "etc" / "nightjard.toml"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_file_sets_options_flags_override_it_and_paths_start_at_the_file(config, encoding):
    lines = [
        "# As Notepad saves it",
        'listen = "127.0.0.1:0"',
        'http = "off"',
        'data-dir = "../données"',
        'tokens = "tokens"',
        'device = ["cpu", "cpu"]',
        "threads = 1",
        'spool = "off"',
        "max-observations = 1",
        "keep-days = 0.5",
        "insecure = false",
    ]
    config.write_bytes("\r\n".join(lines).encode(encoding))
    config.with_name("tokens").write_text(f"admin {TOKEN}")
    program = programs.Process("nightjard", "--spool", "on", "--config", os.path.relpath(config))
    try:
        ready = program.next()
        daemon = types.SimpleNamespace(address=ready["listen"])
        assert ready["http"] is None and code_of(lambda: Wire(daemon).call("GetStatus")) == "UNAUTHENTICATED"
        wire = Wire(daemon, token=TOKEN)
        devices = wire.call("GetStatus").devices
        assert [re.search(r"\d+ thread", device.description)[0] for device in devices] == ["1 thread"] * 2
        first, second = wire.submit([star_frame(0), star_frame(1, detector="other")])
        assert name_of(first, "durability") == "DURABLE" and "--max-observations" in second.result.reason
        assert (config.parent.parent / "données" / "index.sqlite").exists()
    finally:
        program.stop(signal.SIGKILL)


def test_every_flag_is_a_key(config):
    flags = set(re.findall(r"^  --([a-z-]+)", nightjard("--help").stdout, re.M)) - {
        "version",
        "config",
        "backup",
        "check",
    }
    config.write_text("".join(f"{flag} = {{}}\n" for flag in flags))
    said = nightjard("--config", config, "--check").stderr
    assert len(flags) > 20 and set(re.findall(r"line \d+: (\S+) must be", said)) == flags


@pytest.mark.parametrize(
    "text, message",
    [
        ('data_dir = "x"', "line 2: unknown key 'data_dir'; the nearest is 'data-dir'"),
        ('[tls]\nkey = "x"', "line 2: unknown key 'tls'"),
        ('threads = "4"', 'line 2: threads must be a whole number from 0 to 4096, not "4"'),
        ("threads = 1.5", "line 2: threads must be a whole number"),
        ("queue-mib = 0", "line 2: queue-mib must be a whole number from 1 to 16777216, not 0"),
        ("keep-days = nan", "line 2: keep-days must be a number from 0 to 100000"),
        ("spool = true", 'line 2: spool must be one of "on", "off", "temporary", not true'),
        ('insecure = "yes"', "line 2: insecure must be true or false"),
        ("listen = 7470", "line 2: listen must be text in quotes"),
        ("tokens = 2026-01-15", "2026-01-15: No such file"),
        ("device = [0, 1]", "line 2: device must be text in quotes, or a list"),
        ("listen = 127.0.0.1:7470", "line 2: not valid TOML"),
        ('device = "cpu,gpu0"', "unknown device 'gpu0'"),
        ("device = []", "--device names no device"),
        ('listen = "0.0.0.0:7470"', "--insecure"),
        ('http = "127.0.0.1:7470"', "--listen and --http are both 127.0.0.1:7470"),
        ('tokens = "absent"', "etc/absent"),
        ('profiles = "absent"', "etc/absent"),
        ('tls-key = "host.key"', "--tls-key requires --tls-certificate"),
    ],
)
def test_the_check_names_a_mistake_and_its_place(config, text, message):
    config.write_text(f"# One mistake\n{text}\n")
    result = nightjard("--config", config, "--check")
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr
    assert "line" not in message or f"{config}, line 2" in result.stderr


def test_a_daemon_does_not_start_on_a_file_that_is_absent_or_wrong_even_where_a_flag_overrides_it(config):
    flags = ["--config", config, "--threads", 1, "--listen", "127.0.0.1:0", "--http", "off", "--data-dir",
             config.with_name("data")]
    absent = nightjard(*flags)
    config.write_text("threads = -1")
    wrong = nightjard(*flags)
    assert (absent.returncode, wrong.returncode) == (2, 2)
    assert str(config) in absent.stderr and "threads must be" in wrong.stderr


def test_a_daemon_that_is_given_port_0_tells_which_it_got(daemon):
    daemon.kill()
    daemon.address = daemon.http = "127.0.0.1:0"
    daemon.start()
    assert daemon.observations() == [] and daemon.metric("nightjar_watchers") == 0


def test_the_check_touches_no_folder_port_or_device(config, daemon):
    config.write_text(
        f'listen = "{daemon.address}"\nhttp = "{daemon.http}"\ndata-dir = "data"\ndevice = "cuda:7"'
    )
    for flags in ([], ["--data-dir", daemon.data_dir]):
        result = nightjard("--config", config, "--check", *flags)
        assert (result.returncode, result.stderr) == (0, "") and "sound" in result.stdout
    assert list(config.parent.iterdir()) == [config]


def test_a_switch_in_the_file_can_be_turned_off_by_its_flag(config):
    config.write_text('listen = "0.0.0.0:7470"\ninsecure = true')
    assert nightjard("--config", config, "--check").returncode == 0
    assert nightjard("--config", config, "--check", "--insecure=false").returncode == 2


def test_a_daemon_that_restarts_itself_keeps_the_files_that_were_in_force(config, tmp_path):
    config.write_text('tokens = "tokens"\nprofiles = "."\nmax-observations = 1')
    config = config.rename(config.with_suffix(".conf"))
    tokens, profile = config.with_name("tokens"), config.with_name("camera.toml")
    tokens.write_text("admin first-0123456789abcdef")
    profile.write_text('match = { OBJECT = "Trial" }\nvalues = { filter = "Site" }')
    with faulty_daemon(tmp_path / "data", "--config", config, "--device", "cuda:0") as daemon:
        tokens.write_text(f"admin {TOKEN}")
        profile.write_text("half an edit")
        assert post(daemon, "/admin/reload", Authorization="Bearer first-0123456789abcdef")[0] == 500
        config.write_text("half an edit")
        tokens.unlink()
        for number in range(2):
            daemon.fail(star_frame(number), token=TOKEN)
            wire = Wire(daemon, token=TOKEN)
            assert code_of(lambda: Wire(daemon).call("GetStatus")) == "UNAUTHENTICATED"
            assert "camera.toml" in wire.call("GetStatus").problems[-1]
            assert "--max-observations" in wire.submit([star_frame(5, detector="other")])[0].result.reason
        assert wire.submit([star_frame(2)])[0].error_code == 0
        assert [(o.filter, o.frames) for o in wire.observations()] == [("Site", 3)]


@pytest.mark.parametrize("abstract", [False, True])
def test_systemd_hears_ready_after_each_start_and_stopping_only_at_the_end(tmp_path, monkeypatch, abstract):
    name = f"nightjar-test-{os.urandom(8).hex()}" if abstract else str(tmp_path / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" * abstract + name)
        systemd.settimeout(programs.TIMEOUT)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" * abstract + name)
        with faulty_daemon(tmp_path / "data", "--device", "cuda:0") as daemon:
            daemon.fail(star_frame(0))
            assert daemon.stop() == 0
        assert [systemd.recv(100) for _ in range(3)] == [b"READY=1", b"READY=1", b"STOPPING=1"]
