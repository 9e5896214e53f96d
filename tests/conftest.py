"""Fixtures for every Python test. The classes and helpers behind them are in programs.py."""

import signal

import pytest

pytest.register_assert_rewrite("programs")

import installation  # noqa: E402
import programs  # noqa: E402
from supernovae import Supernovae  # noqa: E402


@pytest.fixture(scope="session")
def bin_dir():
    return programs.BIN


@pytest.fixture(scope="session")
def device():
    return programs.DEVICE


@pytest.fixture(scope="session")
def shared():
    """The reference material beside the checkout."""
    folder = programs.ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the reference material in ../shared is absent")
    return folder


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Where the build is installed."""
    return installation.install(tmp_path_factory.mktemp("prefix"))


@pytest.fixture
def start_daemon(tmp_path_factory):
    """Starts a nightjard with the given flags and an empty data folder. It is killed after the test."""
    daemons = []

    def start(*flags):
        daemons.append(programs.Daemon(tmp_path_factory.mktemp("data"), *flags))
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.kill()


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture
def start_command():
    """Starts `nightjar ... --json` in the background. It is killed after the test."""
    processes = []

    def start(*arguments):
        processes.append(programs.Process("nightjar", *arguments, "--json"))
        return processes[-1]

    yield start
    for process in processes:
        process.stop(signal.SIGKILL)


@pytest.fixture(scope="session")
def night(tmp_path_factory):
    """Nine dithered infrared frames, and nine calibration frames."""
    return programs.Night(tmp_path_factory.mktemp("night"), "--size", 384, "--calibrations", 3)


@pytest.fixture(scope="session")
def ccd_night(tmp_path_factory):
    """Five CCD frames, and nine calibration frames."""
    return programs.Night(tmp_path_factory.mktemp("ccd_night"), "--kind", "ccd", "--size", "320x256",
                          "--frames", 5, "--calibrations", 3)


@pytest.fixture(scope="session")
def supernovae(tmp_path_factory):
    return Supernovae(tmp_path_factory.mktemp("supernovae"))
