#!/usr/bin/env python3
"""Measures the time from a frame's last byte to its new candidate at a subscriber.

    tests/bench/service/alerts.py build/bin --device cuda:0

Each frame after the first few has one more supernova. The clock starts before the frame is submitted, and
the time that the daemon took to receive it is then taken off, so the client's own delay counts too.
"""

import argparse
import cmath
import json
import math
import queue
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "client" / "python" / "src"))
import nightjar  # noqa: E402

QUIET_FRAMES = 3  # the first also pays for the template's stars and the device's plans


def simulate(options: argparse.Namespace, folder: Path) -> list[tuple[float, float]]:
    """Gives the places of the supernovae, in order of their first frames."""
    middle = options.size / 2
    spiral = [cmath.rect(0.7 * middle * math.sqrt(k / options.frames), 2.4 * k)
              for k in range(1, options.frames + 1)]
    places = [(middle + offset.real, middle + offset.imag) for offset in spiral]
    supernovae = [word for k, (x, y) in enumerate(places)
                  for word in ("--supernova", f"{x},{y},{options.flux},{QUIET_FRAMES + k + 1}")]
    subprocess.run([options.programs / "nightjar", "simulate", "--kind", "ccd", "--size", str(options.size),
                    "--frames", str(QUIET_FRAMES + options.frames), "--calibrations", "3", "--wcs", "rough",
                    "--out", folder / "night", "--template-out", folder / "template.fits",
                    "--catalog-out", folder / "stars.csv", *supernovae], check=True, capture_output=True)
    return places


def time_of_alert(heard: "queue.Queue[tuple[float, Any]]", stacked: int, place: tuple[float, float]) -> float:
    """NaN if the comparison of that many frames has no candidate there."""
    while True:
        when, listed = heard.get(timeout=120)
        if listed.stacked_frames < stacked:
            continue
        positions = [candidate.measured.position for candidate in listed.candidates]
        return when if any(math.dist((one.x, one.y), place) < 2 for one in positions) else math.nan


def measure(options: argparse.Namespace, address: str, folder: Path,
            places: list[tuple[float, float]]) -> tuple[list[float], list[float]]:
    """Seconds to each answer, and to each candidate."""
    science = [folder / "night" / frame["file"]
               for frame in json.loads((folder / "night" / "truth.json").read_text())["frames"]]
    heard: queue.Queue[tuple[float, Any]] = queue.Queue()
    answers, alerts = [], []
    with nightjar.Client(address) as client, client.watch(candidates=True) as updates:
        def listen() -> None:
            for update in updates:
                if update.candidates:
                    heard.put((time.perf_counter(), update.candidates))

        threading.Thread(target=listen, daemon=True).start()
        list(client.submit_all(sorted(set((folder / "night").glob("*.fits")) - set(science))))
        client.submit(folder / "template.fits", type="template").result()
        for k, path in enumerate(science):
            contents = path.read_bytes()
            time.sleep(options.interval)
            began = time.perf_counter()
            answer = client.submit(contents, id=path.name).result()
            last_byte = began + answer.result.timings.receive_seconds
            if k >= QUIET_FRAMES:
                answers.append(time.perf_counter() - last_byte)
                told = time_of_alert(heard, answer.stacked_frames, places[k - QUIET_FRAMES])
                alerts.append(told - last_byte)
    return answers, alerts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path)
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--size", type=int, default=2048)
    parser.add_argument("--frames", type=int, default=20, help="that are timed")
    parser.add_argument("--interval", type=float, default=1, help="seconds of rest before each frame")
    parser.add_argument("--flux", type=float, default=600, help="ADU/s of each supernova")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        places = simulate(options, folder)
        command = [options.programs / "nightjard", "--listen", "127.0.0.1:0", "--http", "off", "--log-level",
                   "warning", "--data-dir", folder / "data", "--device", options.device, "--catalog",
                   folder / "stars.csv"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as daemon:
            try:
                assert daemon.stdout
                address = json.loads(daemon.stdout.readline())["listen"]
                answers, alerts = measure(options, address, folder, places)
            finally:
                daemon.kill()
    found = [seconds for seconds in alerts if not math.isnan(seconds)]
    if len(found) < 0.8 * len(alerts):
        sys.exit(f"only {len(found)} of {len(alerts)} supernovae were found in their first frames")
    print("| From a frame's last byte to | Median | Worst | Frames |\n|---|---|---|---|")
    for name, seconds in (("Its answer", answers), ("Its new candidate at a subscriber", found)):
        print(f"| {name} | {1e3 * statistics.median(seconds):.1f} ms | {1e3 * max(seconds):.1f} ms "
              f"| {len(seconds)} of {len(alerts)} |")


if __name__ == "__main__":
    main()
