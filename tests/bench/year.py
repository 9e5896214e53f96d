#!/usr/bin/env python3
"""Stores one night and a year of nights, and compares what a daemon then spends on each.

NIGHTJAR_BIN chooses the programs, and NIGHTJAR_TEST_DEVICE the device.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS), str(TESTS / "server")]
from programs import Daemon  # noqa: E402
from stored_nights import bytes_read, resident_bytes, science, store_night  # noqa: E402
from wire import Wire, name_of, pool  # noqa: E402

TARGETS, FRAMES = 8, 10  # in a night, and in an observation
FLAGS = "--log-level", "error"


def store(folder: Path, nights: int) -> None:
    daemon = Daemon(folder, *FLAGS)
    try:
        wire = Wire(daemon)
        for night in range(nights):
            store_night(wire, night, TARGETS, FRAMES)
    finally:
        daemon.stop()


def milliseconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


def measure(folder: Path, last_night: int) -> dict[str, float]:
    """Starts a daemon, and observes one more target at once. That is deleted again."""
    began = time.perf_counter()
    daemon = Daemon(folder, *FLAGS)
    figures = {"Start-up (ms)": 1000 * (time.perf_counter() - began)}
    try:
        wire, observations = Wire(daemon), set()

        def observe(number: int) -> None:
            [answer] = wire.submit([science(last_night, TARGETS, number)])
            assert name_of(answer.result, "status") == "STACKED" and not answer.duplicate
            observations.add(answer.result.observation_id)

        def load_page() -> None:
            for path in ("/", "/page/main.css", "/page/main.js", "/page/state", "/page/nights"):
                daemon.get(path)

        figures["The first frame (ms)"] = milliseconds(lambda: observe(0))
        figures["Both together (ms)"] = sum(figures.values())
        figures["Read by then (MB)"] = bytes_read(daemon) / 1e6
        figures["A later frame (ms)"] = statistics.median(
            milliseconds(lambda: observe(number)) for number in range(1, FRAMES))
        figures["Loading the page (ms)"] = milliseconds(load_page)
        figures["Memory after that (MB)"] = resident_bytes(daemon) / 1e6
        wire.call("DeleteObservation", observation_id=observations.pop(), even_if_open=True)
    finally:
        daemon.stop()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nights", type=int, default=365)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keeps the nights there, for the next run")
    options = parser.parse_args()
    pool()  # or the first frame would wait for protoc
    for number in range(FRAMES):
        science(0, 0, number)  # or for its pixels to be drawn
    with tempfile.TemporaryDirectory() as scratch:
        folders = {nights: (options.keep or Path(scratch)) / str(nights) for nights in (1, options.nights)}
        for nights, folder in folders.items():
            if not folder.exists():
                store(folder, nights)
        # In turns, so that other work on the machine weighs on both alike.
        runs = [[measure(folder, nights - 1) for nights, folder in folders.items()]
                for _ in range(options.repeats)]
    print(f"| | One night | {options.nights} nights | Ratio |\n|---|---|---|---|")
    for name in runs[0][0]:
        night, year = (statistics.median(run[column][name] for run in runs) for column in (0, -1))
        print(f"| {name} | {night:.1f} | {year:.1f} | {year / night:.1f} |")


if __name__ == "__main__":
    main()
