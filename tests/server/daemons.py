"""What the daemon's tests need beyond programs.py."""

import contextlib
import glob
import http.client
import subprocess
import zlib

import grpc
import numpy as np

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


def calibration_frame(kind, name, night=15, cards=(), level=None, **header):
    """Bare pixels that suit a star_frame, from that day of January 2026."""
    noise, shape = np.random.default_rng(zlib.crc32(name.encode())), (96, 96)
    if kind == "LINEARITY":
        pixels = np.stack([np.ones(shape), np.full(shape, 1e-6)])
    elif kind == "BAD_PIXELS":
        pixels = noise.random(shape) < 0.002
    else:
        level = level or {"BIAS": 50, "DARK": 60, "FLAT": 20_000, "SKY": 500}[kind]
        pixels = noise.poisson(level, shape).clip(0, 65535)
    cards = [*cards, f"EXPTIME = {0 if kind == 'BIAS' else 10}", "FILTER  = 'R'", "GAIN    = 1",
             "CCD-TEMP= -20", f"DATE-OBS= '2026-01-{night:02}T01:50:00'"]
    dtype, pixel_type = ("<f4", "FLOAT32") if kind == "LINEARITY" else ("<u2", "UINT16")
    raw = {"type": f"PIXEL_TYPE_{pixel_type}", "width": 96, "height": 96, "planes": pixels.size // 96**2,
           "cards": [card.encode() for card in cards]}
    return {"id": name, "type": f"FRAME_TYPE_{kind}", "raw": raw, **header}, pixels.astype(dtype).tobytes()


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
