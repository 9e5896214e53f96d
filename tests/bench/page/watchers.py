#!/usr/bin/python3
"""How soon a frame shows on the page after its answer, and what 50 pages cost the instrument."""

import argparse
import contextlib
import http.client
import itertools
import json
import socket
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

TESTS = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(TESTS), str(TESTS / "page")]

import browser  # noqa: E402
import drivers  # noqa: E402
import programs  # noqa: E402

# Notes when each caption, which is set with the tiles, has been through a paint.
NOTE_PAINTS = """
    window.painted = {};
    const caption = document.querySelector('#caption');
    new MutationObserver(() => {
      const text = caption.textContent;
      requestAnimationFrame(() => setTimeout(() => { painted[text] ??= Date.now() / 1000; }));
    }).observe(caption, {childList: true});"""


@contextlib.contextmanager
def observing(night):
    """A daemon that has the calibrations and ten frames, and its observation's id."""
    with tempfile.TemporaryDirectory() as folder:
        daemon = programs.Daemon(folder, "--log-level", "warning", "--exit-with-parent")
        try:
            daemon.run("submit", *night.calibrations, *night.science[:10])
            programs.wait_until(lambda: not daemon.observations()[0]["refining"])
            observation = daemon.observations()[0]["id"]
            browser.insight(daemon, "MarkTarget", observation, name="a", goal=30, position={"x": 99, "y": 99})
            yield daemon, observation
        finally:
            daemon.kill()


def delays(night, count=20):
    """Seconds from each frame's answer to its stack on the screen, at about a frame a second."""
    with observing(night) as (daemon, _), drivers.Chromium(daemon.data_dir) as chromium:
        page = browser.Page(chromium, daemon)
        page.wait_for("#caption", "10 frames")
        chromium.execute_script(NOTE_PAINTS)
        answered = {}
        for index, frame in enumerate(night.science[10:10 + count]):
            time.sleep(0.7 + 0.03 * index)  # meets the page and the refinement in every phase
            submit = programs.Process("nightjar", "submit", frame, "--json", "--server", daemon.address)
            stacked = submit.next("answer")["stacked_frames"]
            answered[f"Live stack: {stacked} frames"] = time.time()
            submit.wait()
        time.sleep(1)
        painted = chromium.execute_script("return painted")
        return sorted(painted.get(caption, float("inf")) - when for caption, when in answered.items())


def tiles_path(observation):
    """The tiles that a page asks for when the whole stack fills about 700 pixels."""
    x, y, width, height = observation["stackBounds"]
    bin_ = 2 ** max(0, (max(width, height) // 500).bit_length() - 1)
    columns, rows = (range(low // (256 * bin_), (low + size - 1) // (256 * bin_) + 1)
                     for low, size in ((x, width), (y, height)))
    at = "%20".join(f"{column}%20{row}" for column, row in itertools.product(columns, rows))
    return (f"/page/tiles?observation={observation['id']}&layer=stack&bin={bin_}&at={at}"
            f"&revision={observation['stackRevision']}")


def watch(daemon, observation_id, refreshes):
    """Makes a page's requests, until the daemon goes."""
    connection = http.client.HTTPConnection(daemon.http, timeout=60)

    def ask(path, body=None):
        connection.request("POST" if body else "GET", path, body)
        response = connection.getresponse()
        assert response.status == 200, response.read()
        return response.read()

    known = "seen=0"
    with contextlib.suppress(OSError, http.client.HTTPException):
        while True:
            state = json.loads(ask(f"/page/state?observation={observation_id}&{known}"))
            [observation] = state["observations"]
            known = "seen={}&generation={generation}&frames={frames}".format(state["edition"], **observation)
            ask(tiles_path(observation))
            ask("/page/insight/ListTargets", json.dumps({"observationId": observation_id}))
            ask(f"/page/thumbnail?observation={observation_id}")
            refreshes.append(observation["stacked"])


def stall(daemon):
    """Asks for more than the sockets hold, and reads nothing."""
    [observation] = json.loads(daemon.get("/page/state"))["observations"]
    host, port = daemon.http.split(":")
    stalled = socket.create_connection((host, int(port)))
    stalled.sendall(20 * f"GET {tiles_path(observation)} HTTP/1.1\r\nHost: {daemon.http}\r\n\r\n".encode())
    return stalled


def rate(night, watchers):
    """Frames a second, submitted as fast as they are taken, and the refreshes that each page got."""
    refreshes = []
    with observing(night) as (daemon, observation), stall(daemon) if watchers else contextlib.nullcontext():
        for _ in range(watchers - 1):
            threading.Thread(target=watch, args=(daemon, observation, refreshes), daemon=True).start()
        programs.wait_until(lambda: len(refreshes) >= watchers - 1)
        time.sleep(3)
        refreshes.clear()
        began = time.monotonic()
        daemon.run("submit", *night.science[10:])
        return len(night.science[10:]) / (time.monotonic() - began), len(refreshes) / max(1, watchers - 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1024, help="pixels along a frame's side")
    parser.add_argument("--frames", type=int, default=200, help="in each run for the rate")
    parser.add_argument("--repeats", type=int, default=5, help="pairs of runs for the rate")
    parser.add_argument("--only", choices=["delay", "rate"])
    options = parser.parse_args()
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        frames = 30 if options.only == "delay" else max(30, 10 + options.frames)
        night = programs.Night(folder, "--size", options.size, "--frames", frames, "--calibrations", 3)
        if options.only != "rate":
            seconds = delays(night)
            print(f"answer to screen: median {1e3 * statistics.median(seconds):.0f} ms, "
                  f"slowest of {len(seconds)} {1e3 * seconds[-1]:.0f} ms", flush=True)
            missed |= seconds[-1] > 0.2
        if options.only != "delay":
            losses = []
            for _ in range(options.repeats):
                (alone, _), (watched, refreshes) = rate(night, 0), rate(night, 50)
                losses.append(1 - watched / alone)
                print(f"{alone:.1f} frames/s alone, {watched:.1f} with 50 pages",
                      f"({refreshes:.1f} refreshes each)", flush=True)
            print(f"50 pages slow the instrument by {statistics.median(losses):.1%} (median)")
            missed |= statistics.median(losses) >= 0.1
    return missed


if __name__ == "__main__":
    sys.exit(main())
