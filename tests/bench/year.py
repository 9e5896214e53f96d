#!/usr/bin/env python3
"""Stores one night and a year of nights, and compares what a daemon then spends on each.

NIGHTJAR_BIN chooses the programs, and NIGHTJAR_TEST_DEVICE the device.
"""

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS), str(TESTS / "server")]
from programs import Daemon  # noqa: E402
from stored_nights import SIZE, bytes_read, calibrations, resident_bytes, science, store_night  # noqa: E402
from wire import Wire, name_of, pool  # noqa: E402

TARGETS, FRAMES = 8, 10  # in a night, and in an observation
LARGE = 2048  # pixels a side, of the calibrations for the night to come
FLAGS = "--log-level", "error"


def store(folder: Path, nights: int) -> None:
    daemon = Daemon(folder, *FLAGS)
    try:
        wire = Wire(daemon)
        for night in range(nights):
            store_night(wire, night, TARGETS, FRAMES)
        wire.submit(calibrations(nights, size=LARGE))
    finally:
        daemon.stop()


@contextmanager
def started(folder: Path) -> Iterator[tuple[Daemon, float]]:
    """With the milliseconds until it was ready. What is observed meanwhile is deleted again."""
    began = time.perf_counter()
    daemon = Daemon(folder, *FLAGS)
    try:
        yield daemon, 1000 * (time.perf_counter() - began)
        wire = Wire(daemon)
        for observation in wire.observations(state="OBSERVATION_STATE_OPEN"):
            wire.call("DeleteObservation", observation_id=observation.id, even_if_open=True)
    finally:
        daemon.stop()


def observe(wire: Wire, night: int, number: int = 0, size: int = SIZE) -> float:
    """Milliseconds until a frame of one more target is stacked and durable."""
    frame = science(night, TARGETS, number, size)
    began = time.perf_counter()
    [answer] = wire.submit([frame])
    assert name_of(answer.result, "status") == "STACKED" and not answer.duplicate
    return 1000 * (time.perf_counter() - began)


def load_page(daemon: Daemon) -> float:
    began = time.perf_counter()
    for path in ("/", "/page/main.css", "/page/main.js", "/page/state", "/page/nights"):
        daemon.get(path)
    return 1000 * (time.perf_counter() - began)


def measure(folder: Path, nights: int) -> dict[str, float]:
    figures = {}
    with started(folder) as (daemon, figures["Start-up (ms)"]):
        figures[f"The first frame, of {LARGE} px a side (ms)"] = observe(Wire(daemon), nights, size=LARGE)
    with started(folder) as (daemon, _):
        time.sleep(1)
        figures[f"The first frame, of {SIZE} px, a second later (ms)"] = observe(Wire(daemon), nights - 1)
    with started(folder) as (daemon, _):
        wire = Wire(daemon)
        figures[f"The first frame, of {SIZE} px, at once (ms)"] = observe(wire, nights - 1)
        figures["Read by then (MB)"] = bytes_read(daemon) / 1e6
        figures["A later frame (ms)"] = statistics.median(
            observe(wire, nights - 1, number) for number in range(1, FRAMES))
        figures["Loading the page (ms)"] = load_page(daemon)
        figures["Memory after that (MB)"] = resident_bytes(daemon) / 1e6
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nights", type=int, default=365)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keeps the nights there, for the next run")
    options = parser.parse_args()
    pool()  # or the first frame would wait for protoc
    with tempfile.TemporaryDirectory() as scratch:
        folders = {nights: (options.keep or Path(scratch)) / str(nights) for nights in (1, options.nights)}
        for nights, folder in folders.items():
            if not folder.exists():
                store(folder, nights)
        # In turns, so that other work on the machine weighs on both alike.
        runs = [[measure(folder, nights) for nights, folder in folders.items()]
                for _ in range(options.repeats)]
    print(f"| | One night | {options.nights} nights | Ratio |\n|---|---|---|---|")
    for name in runs[0][0]:
        night, year = (statistics.median(run[column][name] for run in runs) for column in (0, -1))
        print(f"| {name} | {night:.1f} | {year:.1f} | {year / night:.2f} |")


if __name__ == "__main__":
    main()
