"""A random sky with its catalogue, and raw frames of it. Astropy's WCS is the truth."""

from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS, Sip

SECONDS, ZERO_POINT, SIGMA = 10, 22, 1.3
# A row of an indexed folder's stars.bin.
STORED = np.dtype([("ra", "f8"), ("dec", "f8"), ("id", "i8")]
                  + [(name, "f4") for name in ("mag", "error", "colour", "pmra", "pmdec", "epoch")])


def camera(ra: float, dec: float, angle: float = 0, scale: float = 2, size: int = 400, barrel: float = 0,
           mirrored: bool = False) -> WCS:
    """`angle` is the y axis's, east of north. `barrel` is the pixels by which a corner is distorted."""
    cos, sin, hand = np.cos(np.radians(angle)), np.sin(np.radians(angle)), 1 if mirrored else -1
    wcs = WCS(naxis=2)
    wcs.wcs.ctype = ["RA---TAN-SIP", "DEC--TAN-SIP"]
    wcs.wcs.crval, wcs.wcs.crpix = [ra, dec], [(size + 1) / 2] * 2
    wcs.wcs.cd = scale / 3600 * np.array([[hand * cos, sin], [-hand * sin, cos]])
    terms = np.zeros((4, 4))
    terms[3, 0] = terms[1, 2] = barrel / (size / np.sqrt(2)) ** 3
    wcs.sip = Sip(terms, terms.T.copy(), None, None, wcs.wcs.crpix)
    wcs.pixel_shape = size, size
    return wcs


def random_stars(ra: float, dec: float, seed: int = 1, count: int = 3000, width: float = 0.8) -> Table:
    """In a square of `width` degrees, with the Gaia archive's columns."""
    rng = np.random.default_rng(seed)
    ras, decs = camera(ra, dec, scale=3600 * width, size=1).wcs_pix2world(rng.random((count, 2)) - 0.5, 0).T
    return Table({"source_id": 4 * 10**18 + np.arange(count), "ra": ras, "dec": decs,
                  "phot_g_mean_mag": (16.5 + 4 * np.log10(rng.uniform(0.05, 1, count))).round(4)})


def pixels_of(wcs: WCS, stars: Table, margin: float = 0) -> np.ndarray:
    """Rows of x, y and magnitude, for the stars within `margin` pixels of the detector."""
    sky, size = np.column_stack([stars["ra"], stars["dec"]]), wcs.pixel_shape[0]
    near = (abs(wcs.wcs_world2pix(sky, 0) - size / 2) < 0.55 * size).all(axis=1)
    rows = np.column_stack([wcs.all_world2pix(sky[near], 0, tolerance=1e-6), stars["phot_g_mean_mag"][near]])
    return rows[(abs(rows[:, :2] - (size - 1) / 2) < size / 2 + margin).all(axis=1)]


def write_frame(path: Path, wcs: WCS, stars: Table, number: int = 0, sky: np.ndarray | float = 300,
                **cards: object) -> Path:
    size = wcs.pixel_shape[0]
    light, axis = np.zeros((size, size)) + sky, np.arange(size)
    if len(stars):
        x, y, magnitude = pixels_of(wcs, stars, 8).T
        across, up = (np.exp(-0.5 * ((axis - at[:, None]) / SIGMA) ** 2) for at in (x, y))
        light += up.T * SECONDS * 10 ** (0.4 * (ZERO_POINT - magnitude)) / (2 * np.pi * SIGMA**2) @ across
    header = {"IMAGETYP": "Light", "OBJECT": "Field", "EXPTIME": SECONDS, "FILTER": "R", "GAIN": 1.0,
              "DATE-OBS": f"2026-01-01T02:{number:02}:00"} | cards
    path.parent.mkdir(exist_ok=True)
    pixels = np.random.default_rng(number).poisson(light).clip(0, 65535).astype("u2")
    fits.writeto(path, pixels, fits.Header(header.items()))
    return path


def worst_error(solved: WCS, truth: WCS) -> float:
    """Pixels, over a grid that reaches the corners."""
    y, x = np.mgrid[0:1:5j, 0:1:5j] * (truth.pixel_shape[0] - 1)
    found = solved.all_world2pix(*truth.all_pix2world(x, y, 0), 0, tolerance=1e-6)
    return float(np.hypot(found[0] - x, found[1] - y).max())
