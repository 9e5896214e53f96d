#!/usr/bin/python3
"""Times the reference's mosaic night beside SWarp, or measures the memory that a very large mosaic takes."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.wcs import WCS

sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in (".", "nights")]
from mosaic_sky import Sky, grid, write_stack  # noqa: E402
from programs import BIN, ROOT, peak_bytes  # noqa: E402

NIGHTJAR = BIN / "nightjar"
Command = Sequence[str | Path]


def seconds(command: Command, folder: Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, cwd=folder)
    return time.perf_counter() - start


def write_for_swarp(reduced: Path, folder: Path) -> Path:
    """SWarp reads no SIP, so it gets the distortion as SCAMP would give it: a cubic in PV keywords."""
    with fits.open(reduced) as hdus:
        wcs, usable = WCS(hdus["SCI"].header, fix=False), hdus["DQ"].data == 0
        header = fits.Header({"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "RADESYS": "ICRS"})
        pixels = np.mgrid[0:usable.shape[1]:16, 0:usable.shape[0]:16].reshape(2, -1).T
        plain, true = (wcs.wcs.cd @ (at + 1 - wcs.wcs.crpix).T for at in (pixels, wcs.pix2foc(pixels, 0)))
        for axis in 0, 1:
            u, v = plain[axis], plain[1 - axis]
            terms = {0: u**0, 1: u, 2: v, 4: u * u, 5: u * v, 6: v * v, 7: u**3, 8: u * u * v, 9: u * v * v,
                     10: v**3}
            values = np.linalg.lstsq(np.column_stack(list(terms.values())), true[axis], rcond=None)[0]
            n = axis + 1
            header.update({f"CRVAL{n}": wcs.wcs.crval[axis], f"CRPIX{n}": wcs.wcs.crpix[axis],
                           f"CD{n}_1": wcs.wcs.cd[axis, 0], f"CD{n}_2": wcs.wcs.cd[axis, 1]})
            header.update({f"PV{n}_{k}": value for k, value in zip(terms, values)})
        path = folder / reduced.name
        fits.writeto(path, np.nan_to_num(hdus["SCI"].data), header)
        fits.writeto(path.with_suffix(".weight.fits"), usable.astype("f4"), header)
    return path


def time_night(folder: Path, night: Path | None, device: str, repeats: int) -> None:
    if not night:
        night = folder / "night"
        simulate = ROOT.parent / "shared" / "survey" / "simulate.py"
        subprocess.run([sys.executable, simulate, night, "--kind", "mosaic"], check=True)
    out = folder / "out"
    reduce: Command = [NIGHTJAR, "reduce", night.resolve() / "raw", "--catalog",
                       night.resolve() / "catalog.csv", "--out", out, "--device", device, "--overwrite"]
    seconds(reduce, folder)
    frames = [write_for_swarp(path, folder) for path in sorted((out / "reduced").glob("*.fits"))]
    settings = ["-WEIGHT_TYPE", "MAP_WEIGHT", "-COMBINE_TYPE", "CLIPPED", "-RESAMPLING_TYPE", "LANCZOS3",
                "-WRITE_XML", "N", "-NTHREADS", str(len(os.sched_getaffinity(0)))]
    coadd: Command = [shutil.which("SWarp") or "swarp", *frames, *settings]
    # In turns, since a shared machine's speed drifts.
    pairs = [(seconds([*reduce, "--products", "stacks"], folder), seconds(coadd, folder))
             for _ in range(repeats)]
    assert fits.getval(next((out / "mosaics").glob("*.fits")), "NSTACKS") == 4 and len(frames) == 36
    assert np.count_nonzero(fits.getdata(folder / "coadd.weight.fits")) > 1024**2
    ours, theirs = map(statistics.median, zip(*pairs))
    ratios = [swarp / nightjar for nightjar, swarp in pairs]
    print(f"SWarp, from calibrated and solved frames {theirs:.2f} s   nightjar, from raw files {ours:.2f} s"
          f"   {theirs / ours:.1f} times as fast ({min(ratios):.1f} to {max(ratios):.1f} in single turns)")


def device_megabytes() -> float:
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return float(subprocess.check_output(query, text=True).split()[0]) * 2**20 / 1e6


def measure_memory(folder: Path, side: int, device: str) -> None:
    """Stacks of 4096 px along the diagonal, each over a corner of the last. One is on another grid."""
    tile = 4096
    sky = Sky(1024, 1024, spacing=64)
    image = np.tile(sky.light(grid(-512, -512), (1024, 1024)).astype("f4"), (4, 4))
    starts = [*range(0, side - tile, tile - 1024), side - tile]
    for k, start in enumerate(starts):
        # The pattern repeats, so that rolling it gives the sky at any place.
        pixels = np.roll(image, (-start, -start), (0, 1)) + sky.random.standard_normal(image.shape, "f4")
        corner = start - side // 2 + (0.3 if k == 1 else 0)
        write_stack(folder / f"{k}.fits", pixels, grid(corner, corner), WCSSTARS=100, MAGZERO=24)
    out, on_gpu = folder / "mosaic.fits", device != "cpu" and shutil.which("nvidia-smi")
    idle = most = device_megabytes() if on_gpu else 0
    start_time = time.perf_counter()
    with ThreadPoolExecutor() as pool:
        host = pool.submit(peak_bytes, [NIGHTJAR, "mosaic", folder, "--out", out, "--device", device])
        while wait([host], timeout=0.05).not_done:
            most = max(most, device_megabytes()) if on_gpu else 0
    print(f"{time.perf_counter() - start_time:.0f} s   host {host.result() / 1e6:.0f} MB   "
          f"device {most - idle:.0f} MB   file {out.stat().st_size / 1e9:.1f} GB")
    assert fits.getval(out, "NAXIS1", "SCI") == side


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["speed", "memory"])
    parser.add_argument("--night", type=Path, help="for speed: one that the reference has simulated already")
    parser.add_argument("--side", type=int, default=30000, help="for memory: takes 14 bytes of disk a pixel")
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.table == "speed":
            time_night(Path(folder), options.night, options.device, options.repeats)
        else:
            measure_memory(Path(folder), options.side, options.device)


if __name__ == "__main__":
    main()
