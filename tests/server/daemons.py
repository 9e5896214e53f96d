"""What the daemon's tests need beyond programs.py."""

import contextlib
import glob
import http.client
import subprocess

import grpc

import programs
from wire import Wire

MOCK_NVML = programs.BIN.parent / "mock-nvml"


def nightjard(*flags, **options):
    """Runs a daemon that is expected to end by itself."""
    return subprocess.run([programs.BIN / "nightjard", *map(str, flags)], capture_output=True, text=True,
                          timeout=programs.TIMEOUT, **options)


def post(daemon, path, **headers):
    """The HTTP status and the text."""
    with contextlib.closing(http.client.HTTPConnection(daemon.http, timeout=programs.TIMEOUT)) as connection:
        connection.request("POST", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def homes(daemon):
    """Each worker's detectors."""
    return [list(device.detectors) for device in Wire(daemon).call("GetStatus").devices]


def spool_files(daemon):
    # Path.glob would raise when the daemon removes a folder under it.
    names = glob.glob("spool/*/*", root_dir=daemon.data_dir, include_hidden=True)
    return sorted(daemon.data_dir / name for name in names)


def await_housekeeping(daemon):
    """It comes round once a second."""
    before = daemon.metric("nightjar_uptime_seconds")
    programs.wait_until(lambda: daemon.metric("nightjar_uptime_seconds") > before + 1.2, "housekeeping")


class FaultyDaemon(programs.Daemon):
    """See faulty_daemon.cc."""

    executable = "nightjard-faulty"

    def spoil(self, query):
        assert post(self, f"/spoil?{query}")[0] == 200

    def fail(self, frame, device="", token=None):
        """Has a device fail on this frame, and waits until the daemon is back."""
        assert post(self, f"/spoil?sticky={device}", Authorization=f"Bearer {token}")[0] == 200
        with contextlib.suppress(grpc.RpcError):
            assert (
                Wire(self, token=token).submit([frame])[0].error_code == grpc.StatusCode.UNAVAILABLE.value[0]
            )
        assert self.program.next() == {"listen": self.address, "http": self.http}


@contextlib.contextmanager
def faulty_daemon(data_dir, *flags):
    daemon = FaultyDaemon(data_dir, *flags)
    try:
        yield daemon
    finally:
        daemon.kill()
