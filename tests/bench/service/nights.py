#!/usr/bin/env python3
"""Measures long observations: finishing against the number of frames, and `reduce` of 100 files.

    tests/bench/service/nights.py --plot finishing.png

Needs 25 GB of scratch space. NIGHTJAR_BIN and NIGHTJAR_TEST_DEVICE choose the programs and the device.
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Callable, Iterator

ROOT = Path(__file__).resolve().parents[3]
sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "client" / "python" / "src")]
import nightjar  # noqa: E402
from programs import DEVICE, Daemon, Night, reduce, run  # noqa: E402

FILES = 100
TARGET = 0.003  # seconds a frame


def seconds(work: Callable[[], Any]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def row(name: str, figure: str) -> None:
    print(f"| {name} | {figure} |", flush=True)


def exposures(night: Night, count: int) -> Iterator[bytes]:
    """The night's files over and over, each with a later start."""
    for number in range(count):
        file = night.science[number % len(night.science)].read_bytes()
        start = (datetime(2026, 1, 15, 2) + timedelta(seconds=12 * number)).isoformat().encode()
        at = file.index(b"DATE-OBS= '") + 11
        yield file[:at] + start + file[at + len(start):]


def finishing(night: Night, count: int, scratch: Path, pause: float = 0) -> float:
    """`pause` is the seconds between the last frame and the request, in which refinement may catch up."""
    daemon = Daemon(scratch / "data", "--log-level", "warning")
    try:
        with nightjar.Client(daemon.address) as client:
            list(client.submit_all(night.calibrations))
            frames = [answer.result for answer in client.submit_all(exposures(night, count))]
            client.flush()
            observation = frames[0].observation_id
            time.sleep(pause)
            first, again = (seconds(lambda: client.finish(observation, stack=False)) for _ in range(2))
            if client.observations()[0].stack.frames != count:
                sys.exit(f"not all of {count} frames were stacked")
            waited = f" and {pause:g} s" if pause else ""
            row(f"`finish` after {count} frames{waited} / again", f"{first:.2f} / {again:.3f} s")
            if count == 300:
                time.sleep(5)  # in which the daemon releases the live stack
                fetches = [seconds(lambda: client.fetch(observation, "reduced_frame", frame_id=frames[k].id))
                           for k in (150, 40, 260)]
                row("`fetch --frame` of three of them", ", ".join(f"{fetch:.3f}" for fetch in fetches) + " s")
    finally:
        daemon.kill()
        shutil.rmtree(scratch / "data")
    return first


def batch(name: str, night: Night, out: Path, *flags: Any, runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        times.append(seconds(lambda: reduce(out, night.folder, *flags)))
        size = sum(file.stat().st_size for file in out.rglob("*.fits*"))
        shutil.rmtree(out)
    row(f"`reduce` of {FILES} files, {name}", f"{statistics.median(times):.2f} s, {size / 1e9:.2f} GB")
    return statistics.median(times)


def plot(times: dict[int, float], path: Path) -> None:
    from matplotlib.figure import Figure  # type: ignore

    figure = Figure(figsize=(6, 3), layout="constrained")
    axes = figure.subplots()
    axes.plot(list(times), list(times.values()), "o-", label="Measured")
    axes.plot([0, max(times)], [0, TARGET * max(times)], "--", label="Target")
    axes.set(xlabel="Frames", ylabel="Seconds to finish")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", type=int, default=2048, help="pixels a side; the targets are for 2048")
    parser.add_argument("--frames", type=int, nargs="*", default=[20, 100, 150, 300, 400, 1000, 2000])
    parser.add_argument("--plot", type=Path, help="draws finishing time against frames, with matplotlib")
    options = parser.parse_args()
    print(f"| On {DEVICE} | Measured |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        night = Night(scratch / "night", "--size", options.size, "--frames", FILES)
        batch("stacks only", night, scratch / "out", "--products", "stacks")
        batch("all products", night, scratch / "out")
        batch("all products, compressed", night, scratch / "out", "--compress")
        on_cpu = seconds(lambda: run("reduce", night.folder, "--out", scratch / "out", "--products", "stacks",
                                     "--device", "cpu"))
        row(f"The same, stacks only, on {len(os.sched_getaffinity(0))} cores", f"{on_cpu:.2f} s")
        finishing(night, FILES, scratch, pause=5)
        times = {count: finishing(night, count, scratch) for count in options.frames}
    if options.plot:
        plot(times, options.plot)


if __name__ == "__main__":
    main()
