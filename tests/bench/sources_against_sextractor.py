#!/usr/bin/python3
"""Times the source table on the CPU beside Source Extractor, on one image of 2048 x 2048 with 5,000 stars.

Both find, deblend and measure positions, shapes and three apertures. Only Nightjar fits a PSF, and only
Source Extractor's time includes reading the image and writing the table. Source Extractor uses one core.
"""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from astropy.io import fits

BIN = Path(os.environ.get("NIGHTJAR_BIN", Path(__file__).resolve().parents[2] / "build" / "bin"))
COLUMNS = "XWIN_IMAGE YWIN_IMAGE ERRAWIN_IMAGE AWIN_IMAGE BWIN_IMAGE THETAWIN_IMAGE FLAGS".split()
COLUMNS += ["FLUX_APER(3)", "FLUXERR_APER(3)"]
SETTINGS = {
    "CATALOG_NAME": "table.fits",
    "CATALOG_TYPE": "FITS_1.0",
    "PARAMETERS_NAME": "columns",
    "FILTER_NAME": "/usr/share/source-extractor/default.conv",
    "DETECT_THRESH": "2.5",
    "PHOT_APERTURES": "6,12,18",
    "BACKPHOTO_TYPE": "LOCAL",
    "VERBOSE_TYPE": "QUIET",
}


def ours(folder: Path, threads: int) -> float:
    command = [str(BIN / "nightjar-bench"), "--device", "cpu", "--only", "source_table"]
    command += ["--threads", str(threads), "--json", "ours.json", "--source-image", "stars.fits"]
    (folder / "stars.fits").unlink(missing_ok=True)
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return float(json.loads((folder / "ours.json").read_text())["source_table"]) / 1000


def theirs(folder: Path) -> float:
    (folder / "columns").write_text("\n".join(COLUMNS) + "\n")
    (folder / "default.sex").write_text("".join(f"{key} {value}\n" for key, value in SETTINGS.items()))
    times = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run(["source-extractor", "stars.fits"], cwd=folder, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        times = {threads: ours(folder, threads) for threads in {1, len(os.sched_getaffinity(0))}}
        peer = theirs(folder)
        print(f"Source Extractor       {peer:.3f} s   {len(fits.getdata(folder / 'table.fits'))} rows")
    for threads, seconds in sorted(times.items()):
        print(f"nightjar, {threads:3} threads  {seconds:.3f} s   {peer / seconds:.1f} times as fast")


if __name__ == "__main__":
    main()
