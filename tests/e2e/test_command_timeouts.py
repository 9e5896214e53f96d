"""The C++ client, through the command, keeps its time-outs."""

import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

from programs import run

LIMIT = 2  # seconds


def gives_up(address, *arguments):
    """The time at which it does."""
    result = run(*arguments, "--server", address, "--wait", LIMIT, expect=1)
    assert "is unavailable" in result.stderr
    return time.monotonic()


def test_a_mute_host_and_a_frozen_daemon_are_given_up_in_time(daemon, night, start_command, tmp_path):
    impatient = "--server", daemon.address, "--wait", LIMIT
    watcher, follower = start_command("watch", *impatient), start_command("follow", tmp_path, *impatient)
    watcher.next("caught_up")
    (tmp_path / "first.fits").write_bytes(night.calibrations[0].read_bytes())
    follower.next()
    time.sleep(LIMIT + 0.5)
    assert watcher.process.poll() is None, "a quiet call to a sound daemon was given up"

    def ends(program):
        assert program.wait() == 1
        return time.monotonic()

    frozen = time.monotonic()
    daemon.program.process.send_signal(signal.SIGSTOP)
    (tmp_path / "second.fits").write_bytes(night.calibrations[1].read_bytes())
    with ThreadPoolExecutor(5) as pool, socket.create_server(("127.0.0.1", 0)) as mute:
        stranger = f"127.0.0.1:{mute.getsockname()[1]}"
        times = {"connecting": pool.submit(gives_up, stranger, "status"),
                 "first frame": pool.submit(gives_up, stranger, "submit", night.science[0]),
                 "calling": pool.submit(gives_up, daemon.address, "finish"),
                 "watching": pool.submit(ends, watcher), "sending": pool.submit(ends, follower)}
        seconds = {name: end.result() - frozen for name, end in times.items()}
    print(seconds)
    # gRPC's own waits are 5 s to connect, and 20 s or more after that.
    assert all(LIMIT - 0.3 < taken < LIMIT + 4 for taken in seconds.values()), seconds
    assert max(seconds["connecting"], seconds["first frame"]) < LIMIT + 2.8, seconds
