"""A sky with known light, as stacks or as raw frames. It shares no code with Nightjar: astropy projects."""

from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.wcs import WCS, Sip
from numpy.typing import NDArray

Array = NDArray[Any]
RA, DEC, SCALE = 359.98, 61.0, 1 / 3600  # degrees; the field lies across RA 0
ZERO_POINT, SIGMA = 24.0, 1.35  # of the stars' Gaussian, in pixels


def grid(x: float = 0, y: float = 0, turn: float = 0, zoom: float = 1, mirror: bool = False,
         barrel: float = 0) -> WCS:
    """Its first pixel is the plain grid's (x, y). `barrel` is in pixels, 200 from that grid's origin."""
    cos, sin = zoom * np.cos(np.radians(turn)), zoom * np.sin(np.radians(turn))
    matrix = np.array([[cos, -sin], [sin, cos]]) @ np.diag([-1 if mirror else 1, 1])
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval = ["RA---TAN", "DEC--TAN"], [RA, DEC]
    wcs.wcs.cd, wcs.wcs.crpix = SCALE * np.diag([-1, 1]) @ matrix, 1 - np.linalg.solve(matrix, [x, y])
    if barrel:
        a, b = np.zeros((2, 4, 4))
        a[3, 0] = a[1, 2] = b[2, 1] = b[0, 3] = barrel / 200**3
        wcs.wcs.ctype, wcs.sip = ["RA---TAN-SIP", "DEC--TAN-SIP"], Sip(a, b, None, None, wcs.wcs.crpix)
    return wcs


def plain_pixels(wcs: WCS, shape: tuple[int, int]) -> tuple[Array, Array]:
    """Where each pixel lies on the plain grid."""
    y, x = np.indices(shape)
    return tuple(grid().wcs_world2pix(*wcs.all_pix2world(x, y, 0), 0))


class Sky:
    """Positions are the plain grid's pixels. `galaxy` is x, y, central brightness and scale length."""

    def __init__(self, width: int, height: int, seed: int = 1, spacing: int = 26,
                 galaxy: tuple[float, float, float, float] | None = None) -> None:
        self.random = np.random.default_rng(seed)
        y, x = np.mgrid[-height // 2:height // 2:spacing, -width // 2:width // 2:spacing]
        self.x, self.y = (axis.ravel() + self.random.uniform(0, spacing - 12, x.size) for axis in (x, y))
        self.flux, self.galaxy = 10 ** self.random.uniform(2.6, 4.2, x.size), galaxy

    def keep(self, chosen: Array) -> None:
        self.x, self.y, self.flux = self.x[chosen], self.y[chosen], self.flux[chosen]

    def places(self, wcs: WCS) -> tuple[Array, Array]:
        return tuple(wcs.all_world2pix(*grid().wcs_pix2world(self.x, self.y, 0), 0, quiet=True))

    def light(self, wcs: WCS, shape: tuple[int, int]) -> Array:
        """In a pixel of the plain grid's area."""
        x, y = plain_pixels(wcs, shape)
        image = np.zeros(shape)
        if self.galaxy:
            radius = np.hypot(np.hypot(x - self.galaxy[0], y - self.galaxy[1]), 8)
            image += self.galaxy[2] * np.exp(-radius / self.galaxy[3])
        for star_x, star_y, flux, column, row in zip(self.x, self.y, self.flux, *self.places(wcs)):
            if -9 < column < shape[1] + 8 and -9 < row < shape[0] + 8:
                box = np.s_[max(int(row) - 9, 0):int(row) + 11, max(int(column) - 9, 0):int(column) + 11]
                r2 = (x[box] - star_x) ** 2 + (y[box] - star_y) ** 2
                image[box] += flux / (2 * np.pi * SIGMA**2) * np.exp(-r2 / (2 * SIGMA**2))
        return image

    def image(self, wcs: WCS, shape: tuple[int, int]) -> Array:
        """With a noise of 1."""
        return self.light(wcs, shape) + self.random.normal(size=shape)

    def write_catalog(self, path: Path, chosen: Array | slice = slice(None)) -> Path:
        rows = np.c_[(*grid().wcs_pix2world(self.x, self.y, 0), ZERO_POINT - 2.5 * np.log10(self.flux))]
        np.savetxt(path, rows[chosen], "%.9f", ",", header="ra,dec,phot_g_mean_mag", comments="")
        return path

    def measure(self, image: Array, wcs: WCS, least_flux: float = 2000) -> dict[str, Array]:
        """The bright stars that lie whole in the image: their true places, and how far off they are."""
        light, found = self.light(wcs, image.shape), []
        v, u = np.mgrid[-5:6, -5:6]
        for x, y, flux, column, row in zip(self.x, self.y, self.flux, *self.places(wcs)):
            if flux < least_flux or not (6 < column < image.shape[1] - 7 and 6 < row < image.shape[0] - 7):
                continue
            box = np.s_[round(row) - 5:round(row) + 6, round(column) - 5:round(column) + 6]
            seen, true = (np.array([np.sum(cut * weight) for weight in (1, u, v)])
                          for cut in (image[box], light[box]))
            found.append((x, y, seen[0] / true[0], np.hypot(*(seen[1:] / seen[0] - true[1:] / true[0]))))
        rows = np.array([row for row in found if np.isfinite(row[2])])
        return dict(zip(("x", "y", "ratio", "miss"), rows.T))


def write_stack(path: Path, image: Array, wcs: WCS | None, noise: float = 1, **cards: object) -> Path:
    """As Nightjar would, with all four planes."""
    header = wcs.to_header(relax=True) if wcs else fits.Header()
    header.update({"FILTER": "R", "OBJECT": "Field", "BUNIT": "adu/s"} | cards)
    planes = {"VAR": np.full(image.shape, noise**2, "f4"), "DQ": np.zeros(image.shape, "u2"),
              "WHT": np.full(image.shape, noise**-2, "f4")}
    fits.HDUList([fits.PrimaryHDU(header=fits.Header({"NJPROD": True})),
                  fits.ImageHDU(image.astype("f4"), header, "SCI"),
                  *(fits.ImageHDU(data, name=name) for name, data in planes.items())]).writeto(path)
    return path


SIDE, SECONDS, GAIN = 224, 10, 2.0
# Each detector's first pixel, turn, mirror and sensitivity. The last is read from the other side.
DETECTORS = [(-232, -230, 0.4, False, 1.0), (9, -233, -0.3, False, 0.85), (-231, 8, 0.2, False, 1.1),
             (231, 10, -0.5, True, 0.93)]
DITHERS = [(-45, -22), (-22, 45), (0, 0), (22, -45), (45, 22)]


def write_night(folder: Path, sky: Sky, detectors: int = 4, header_error: float | None = 6,
                filters: str = "R") -> Path:
    """A camera with distortion, of which the headers know nothing. Their WCS is `header_error` pixels off."""
    folder.mkdir()
    for number, (band, (dx, dy)) in enumerate((band, dither) for band in filters for dither in DITHERS):
        dx, dy = dx + 7.3 * filters.index(band), dy - 4.6 * filters.index(band)
        hdus = [fits.PrimaryHDU(header=fits.Header({
            "IMAGETYP": "LIGHT", "OBJECT": "Field", "FILTER": band, "EXPTIME": SECONDS,
            "DATE-OBS": f"2026-03-14T01:{number:02}:00"}))]
        for k, (x, y, turn, mirror, sensitivity) in enumerate(DETECTORS[:detectors]):
            true = grid(x, y, turn, mirror=mirror, barrel=0.4)
            true.wcs.crval = np.ravel(grid().wcs_pix2world(dx, dy, 0))
            electrons = GAIN * SECONDS * sensitivity * (sky.light(true, (SIDE, SIDE)) + 20 + number + 3 * k)
            header = fits.Header({"CCDNUM": k + 1, "GAIN": GAIN, "RDNOISE": 1, "SATURATE": 60000})
            if header_error is not None:
                claimed = grid(x + header_error, y - header_error, turn, mirror=mirror)
                claimed.wcs.crval = true.wcs.crval
                header.update(claimed.to_header())
            hdus.append(fits.ImageHDU(np.rint(sky.random.poisson(electrons) / GAIN).astype("u2"), header))
        fits.HDUList(hdus).writeto(folder / f"frame{number:02}.fits")
    return folder
