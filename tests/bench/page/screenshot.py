#!/usr/bin/python3
"""Writes docs/images/page.png: the page on a simulated night with a supernova, cloud and a marked target."""

import sys
import tempfile
import time
from pathlib import Path

TESTS = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(TESTS), str(TESTS / "page")]

import browser  # noqa: E402
import drivers  # noqa: E402
import programs  # noqa: E402

SKY = ["--kind", "ccd", "--wcs", "rough", "--size", "640x480", "--dither", 10, "--exposure", 30,
       "--add-galaxy", "380,260,12000", "--supernova", "366,271,300", "--add-star", "200,150,25",
       "--object", "Host", "--start", "2026-01-15T02:00:00"]


def observe(daemon: programs.Daemon, folder: Path) -> None:
    daemon.run("simulate", "--kind", "longslit", "--detector", "spectrograph", "--object", "Galaxy",
               "--frames", 3, "--start", "2026-01-15T01:20:00")
    daemon.run("submit", "--template", folder / "deep.fits", "--detector", "imager")
    daemon.run("simulate", *SKY, "--detector", "imager", "--frames", 24, "--rate", 2, "--cloud", "9,11,0.7",
               "--bad-seeing", "17,18,4")
    programs.wait_until(lambda: not any(one["refining"] for one in daemon.observations()))
    [observation] = [one["id"] for one in daemon.observations() if one["detector"] == "imager"]
    browser.insight(daemon, "MarkTarget", observation, name="Target 1", goal=30,
                    position={"x": 200, "y": 150})


def photograph(folder: Path) -> None:
    programs.run("simulate", *SKY, "--frames", 0, "--calibrations", 0, "--catalog-out", folder / "stars.csv",
                 "--template-out", folder / "deep.fits")
    daemon = programs.Daemon(folder / "data", "--catalog", folder / "stars.csv", "--log-level", "warning")
    try:
        observe(daemon, folder)
        with drivers.Chromium(folder) as chromium:
            page = browser.Page(chromium, daemon)
            page.wait_for("#targets", "Target 1")
            page.click("#candidate-rows tr:last-child button")
            page.driver.execute_script("scrollTo(0, 0); document.querySelector('aside').scrollTo(0, 0)")
            page.choose("#stretch", "Asinh")
            page.choose("#limits", "99%")
            page.point_in_image(*page.offset_of(366, 271))
            time.sleep(3)  # for the plots
            chromium.save_screenshot(str(programs.ROOT / "docs" / "images" / "page.png"))
    finally:
        daemon.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        photograph(Path(scratch))
