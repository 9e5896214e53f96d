"""Small nights of calibration and science frames, and the loss of some."""

import contextlib
import sqlite3

from daemons import calibration_frame, spool_files
from wire import Wire, name_of, star_frame


def science(night, numbers=range(3)):
    return [
        star_frame(n, id=f"science{night}-{n}", cards=[f"DATE-OBS= '2026-01-{night:02}T02:{n:02}:00'"])
        for n in numbers
    ]


def calibrations(night, *kinds):
    return [calibration_frame(kind, f"{kind.lower()}{night}-{n}", night) for kind in kinds for n in range(2)]


def take(wire, frames):
    assert {name_of(answer.result, "status") for answer in wire.submit(frames)} == {"CALIBRATION"}


def observe(wire, frames, **settings):
    observation = wire.submit(frames, **settings)[0].result.observation_id
    return observation, wire.stack(observation)


def lose(daemon, prefix, how="removed"):
    """Restarts it with these frames damaged, missing, or removed as an earlier release's retention would."""
    assert daemon.stop() == 0
    for file in spool_files(daemon):
        if f"\nid={prefix}".encode() not in (data := file.read_bytes()):
            continue
        if how == "damaged":
            file.write_bytes(b"\xff\xff" + data[2:])
            continue
        file.unlink()
        if how == "missing":
            continue
        with contextlib.closing(sqlite3.connect(daemon.data_dir / "index.sqlite")) as index, index:
            index.execute("DELETE FROM frames WHERE number = ?", [int(file.stem)])
    daemon.start()
    return Wire(daemon)
