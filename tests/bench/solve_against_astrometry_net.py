#!/usr/bin/python3
"""Times `nightjar solve` beside solve-field, on 2048 x 2048 frames of Tycho-2's stars and fainter ones.

It needs the Debian packages of packages/solve.txt.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from astropy.coordinates import angular_separation
from astropy.io import fits
from astropy.table import Table, vstack
from astropy.wcs import WCS

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests" / "nights"))
from star_field import STORED, camera, random_stars, worst_error, write_frame  # noqa: E402

SIZE = 2048


def timed(*command: object) -> tuple[float, str]:
    start = time.perf_counter()
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    return time.perf_counter() - start, result.stdout


def stars_around(tycho: np.ndarray, ra: float, dec: float, width: float) -> Table:
    near = tycho[abs(tycho["dec"] - dec) < width]
    apart = angular_separation(*np.radians([ra, dec]), *np.radians([near["ra"], near["dec"]]))
    near = near[np.degrees(apart) < width]
    # The exposure is such that only the very brightest saturate.
    magnitudes = near["mag"] + np.random.default_rng(1).normal(1.5, 0.3, len(near))
    faint = random_stars(ra, dec, count=8000, width=1.5 * width)
    listed = Table({"ra": near["ra"], "dec": near["dec"], "phot_g_mean_mag": magnitudes})
    return vstack([listed, faint[faint["phot_g_mean_mag"] > 14][listed.colnames]])


def compare(programs: Path, catalog: Path, frame: Path, truth: WCS, scale: float,
            blind: bool) -> tuple[float, ...]:
    """The seconds of our search, of our command and of solve-field; NaN where it did not solve rightly."""
    ra, dec = truth.wcs_pix2world(0.3 * SIZE, 0.3 * SIZE, 0)
    ours = [] if blind else ["--ra", ra, "--dec", dec, "--scale", 1.03 * scale]
    theirs = [] if blind else ["--ra", ra, "--dec", dec, "--radius", scale * SIZE / 3600,
                               "--scale-units", "app", "--scale-low", 0.98 * scale,
                               "--scale-high", 1.08 * scale]
    seconds, said = timed(programs / "nightjar", "solve", frame, "--catalog", catalog, "--json", *ours)
    solved = json.loads(said) if said else None
    right = solved and worst_error(WCS(fits.Header(solved["wcs"].items())), truth) < 1
    answer = frame.with_suffix(".wcs")
    answer.unlink(missing_ok=True)
    peer, _ = timed("solve-field", frame, "--overwrite", "--no-plots", "--new-fits", "none",
                    "--cpulimit", 60, *theirs)
    return *((solved["seconds"], seconds) if right else (np.nan, np.nan)), peer if answer.exists() else np.nan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=ROOT / "build" / "bin")
    parser.add_argument("--catalog", type=Path, default=ROOT / "build" / "tycho2", help="made if absent")
    parser.add_argument("--fields", type=int, default=10)
    parser.add_argument("--scale", type=float, default=2, help="arcseconds in a pixel")
    options = parser.parse_args()
    if not (options.catalog / "catalog.toml").exists():
        seconds, said = timed(options.bin / "nightjar", "catalog", "/usr/share/astrometry",
                              "--out", options.catalog)
        print(f"{said.strip()}, in {seconds:.1f} s")
    tycho, rng = np.fromfile(options.catalog / "stars.bin", STORED), np.random.default_rng(1)
    times: dict[bool, list[tuple[float, ...]]] = {False: [], True: []}
    with tempfile.TemporaryDirectory() as folder:
        for number in range(options.fields):
            ra, dec = rng.uniform(0, 360), np.degrees(np.arcsin(rng.uniform(-1, 1)))
            truth = camera(ra, dec, rng.uniform(0, 360), options.scale, SIZE, 2, mirrored=number % 2 == 1)
            frame = write_frame(Path(folder, f"{number}.fits"), truth,
                                stars_around(tycho, ra, dec, options.scale * SIZE / 3600))
            for blind, rows in times.items():
                rows.append(compare(options.bin, options.catalog, frame, truth, options.scale, blind))
    for blind, rows in times.items():
        print("blind" if blind else "hinted")
        for name, column in zip(["the search", "nightjar solve", "solve-field"], 1000 * np.transpose(rows)):
            solved = column[np.isfinite(column)]
            spread = f", median {np.median(solved):.1f} ms, at most {max(solved):.1f}" if len(solved) else ""
            print(f"  {name:16}{len(solved)} of {len(column)} solved{spread}")
        print(f"  {np.nanmedian([peer / command for _, command, peer in rows]):.1f} times as fast")


if __name__ == "__main__":
    main()
