"""Raw frames of a transit, with what spoils such nights, and the judgement of their light curves.

As a program, it judges many nights, with and without flats: transit_night.py FIRST_SEED COUNT
"""

import sys
import tempfile
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from astropy.io import fits
from astropy.table import Table

sys.path.append(str(Path(__file__).resolve().parents[1]))
import programs  # noqa: E402

SECONDS, CADENCE, START = 60, 150, datetime(2021, 6, 17, 5)
GAIN, READ_NOISE, BIAS, SKY = 1.5, 9, 500, 900  # e/ADU, e, ADU, and e in a pixel of a frame
POINTING = {"OBJECT": "Transit", "RA": 286.02, "DEC": 36.65, "SITELONG": -121.6367, "SITELAT": 37.3433,
            "SITEELEV": 1283}
TARGET, VARIABLE = 0, 1


class Fit(NamedTuple):
    depth: float
    error: float
    scatter: float  # about the fitted transit
    point_error: float


@dataclass
class TransitNight:
    """The first star has the transit. The second is the brightest that does not saturate, and pulsates."""

    seed: int
    flats: bool = False
    frames: int = 60
    width: int = 384
    height: int = 320
    stars: int = 170
    seeing: float = 3.2  # pixels; it changes by a quarter to each side
    drift: float = 0.4  # of the frame's height
    vignetting: float = 0.25  # lost in the corners
    dust: float = 0.02  # lost in a shadow
    depth: float = 0.022

    def __post_init__(self) -> None:
        rng = self.rng = np.random.default_rng(self.seed)
        self.phase = np.linspace(0, 1, self.frames)
        self.in_transit = np.clip((0.2 - abs(self.phase - 0.5)) / 0.04, 0, 1)
        self.fwhm = self.seeing * (1 + 0.25 * np.sin(7 * self.phase + rng.uniform(0, 6))) * rng.normal(
            1, 0.05, self.frames)
        self.transparency = (0.8 + 0.2 * self.phase) * rng.uniform(0.9, 1, self.frames)
        way = self.drift * self.height * np.array([0.7, -0.7])
        self.shifts = np.outer(self.phase, way) + rng.normal(0, 0.4, (self.frames, 2))
        size, margin = np.array([self.width, self.height]), abs(way)
        count = int(self.stars * np.prod(1 + 2 * margin / size))
        self.places = rng.uniform(-margin, size + margin, (count, 2))
        self.places[:2] = size / 2 - way / 2 + [[0.3, 0.6], [40.2, 30.4]]
        apart = np.hypot(*(self.places[:, None] - self.places[:2]).T).min(axis=0) > 8 * self.seeing
        self.places = self.places[apart | (np.arange(len(apart)) < 2)]
        self.light = 3000 * (1 - rng.random(len(self.places))) ** -1.4  # e in a frame
        self.light[:2] = np.array([15000, 35000]) * self.seeing**2
        self.response = self.draw_response()

    def draw_response(self) -> Any:
        y, x = np.indices((self.height, self.width))
        off_axis = np.hypot(x - 0.47 * self.width, y - 0.52 * self.height)
        response = 1 - self.vignetting * (2 * off_axis / np.hypot(self.width, self.height)) ** 2
        for u, v in self.rng.random((4, 2)):
            radius = np.hypot(x - u * self.width, y - v * self.height)
            response *= 1 - self.dust * np.exp(-(((radius - 12) / 5) ** 2))
        return response * self.rng.normal(1, 0.01, response.shape)

    def variation(self) -> Any:
        return 1 + 0.04 * np.sin(11 * self.phase)

    def scene(self, k: int, trail: float) -> Any:
        """Moffat stars of beta 3 on the sky, in e. `trail` is the length of a tracking fault, in pixels."""
        light = self.light * self.transparency[k]
        light[:2] *= 1 - self.depth * self.in_transit[k], self.variation()[k]
        alpha2, reach = self.fwhm[k] ** 2 / 4 / (2 ** (1 / 3) - 1), int(7 * self.seeing + trail)
        image = np.full((self.height + 4 * reach, self.width + 4 * reach), float(SKY), np.float32)
        places = self.places + self.shifts[k]
        seen = np.all((places > 1 - reach) & (places - reach + 2 < [self.width, self.height]), axis=1)
        nearest, steps = np.rint(places[seen]).astype(int), np.arange(-reach, reach + 1)
        dx, dy = np.float32((nearest - places[seen]).T[:, :, None] + steps)
        samples = [(u + along, v) for u in (-0.29, 0.29) for v in (-0.29, 0.29)
                   for along in np.linspace(-trail / 2, trail / 2, 1 + int(trail))]
        stamps = 0
        for u, v in samples:
            base = 1 + np.float32(((dx + u)[:, None] ** 2 + (dy + v)[:, :, None] ** 2) / alpha2)
            stamps = stamps + 1 / (base * base * base)
        peaks = light[seen] * 2 / np.pi / alpha2 / len(samples)
        for (x, y), stamp, peak in zip(nearest + reach, stamps, peaks):
            image[y:y + 2 * reach + 1, x:x + 2 * reach + 1] += peak * stamp
        return image[2 * reach:-2 * reach, 2 * reach:-2 * reach]

    def write(self, folder: Path, trailed: int = -1) -> list[Path]:
        """Gives the science frames. The calibrations are masters, and add no noise."""
        folder.mkdir(parents=True, exist_ok=True)
        camera = {"INSTRUME": "Camera", "EGAIN": GAIN, "RDNOISE": READ_NOISE, "FILTER": "R"}

        def save(name: str, pixels: Any, **own: Any) -> Path:
            fits.writeto(folder / name, pixels, fits.Header(list((camera | own).items())))
            return folder / name

        save("bias.fits", np.full(self.response.shape, BIAS, np.float32), IMAGETYP="Master Bias", EXPTIME=0)
        if self.flats:
            save("flat.fits", np.float32(self.response), IMAGETYP="Master Flat", EXPTIME=1)
        science = []
        for k in range(self.frames):
            mean = self.scene(k, 3 * self.seeing if k == trailed else 0) * self.response
            electrons = mean + np.sqrt(mean + READ_NOISE**2) * self.rng.standard_normal(mean.shape)
            hits = self.rng.integers(0, electrons.size, electrons.size // 20000)
            electrons.flat[hits] += self.rng.uniform(1000, 8000, len(hits))
            when = {"DATE-OBS": (START + timedelta(seconds=CADENCE * k)).isoformat(), "EXPTIME": SECONDS}
            adu = np.uint16(np.clip(electrons / GAIN + BIAS + 0.5, 0, 65535))
            science.append(save(f"light-{k:04}.fits", adu, IMAGETYP="Light", **when | POINTING))
        return science

    def photon_limit(self, star: int) -> float:
        """A point's relative error in the best aperture, by the CCD equation, with a perfect comparison."""
        x, y = np.rint(self.places[star] + self.shifts).astype(int).T
        response = self.response[y, x]
        radius2 = np.linspace(1, 4 * self.seeing, 60)[:, None] ** 2
        enclosed = 1 - (1 + radius2 * 4 * (2 ** (1 / 3) - 1) / self.fwhm**2) ** -2
        light = self.light[star] * self.transparency * response * enclosed
        variance = (light + np.pi * radius2 * (SKY * response + READ_NOISE**2)) / light**2
        return float(np.sqrt(variance.min(axis=0).mean()))

    def number_of(self, star: int, stars: Table) -> int:
        """Its STAR in a product, or 0."""
        x, y = self.places[star] + self.shifts[0]
        away = np.hypot(stars["FIRST_X"] - x, stars["FIRST_Y"] - y)
        return int(stars["STAR"][away.argmin()]) if away.min() < 1 else 0

    def fit(self, curve: Table) -> Fit:
        good = curve[curve["FLAGS"] == 0]
        flux, error = (np.array(good[name], float) for name in ("RELATIVE_FLUX", "RELATIVE_FLUX_ERROR"))
        shape = self.in_transit[good["FRAME"] - 1]
        (slope, level), covariance = np.polyfit(shape, flux, 1, w=1 / error, cov="unscaled")
        return Fit(-slope / level, np.sqrt(covariance[0, 0]), np.std(flux - level - slope * shape, ddof=2),
                   np.sqrt(np.mean(error**2)))

    def steady_ratios(self, stars: Table) -> tuple[float, float]:
        """Over the 30 brightest steady stars that every frame shows: the median of their scatter over the
        photon limit, and over their errors."""
        ratios = []
        for star in np.argsort(-self.light):
            row = stars[self.number_of(star, stars) - 1]
            if star > VARIABLE and self.number_of(star, stars) and row["POINTS"] >= self.frames - 1:
                ratios.append([row["SCATTER"] / self.photon_limit(star), row["SCATTER"] / row["ERROR"]])
        over_limit, over_error = np.median(ratios[:30], axis=0)
        return over_limit, over_error


def read_tables(source: Any) -> dict[str, Table]:
    with fits.open(source, memmap=False) as hdus:
        return {hdu.name: Table(hdu.data) for hdu in hdus[1:]}


def curve_of(night: TransitNight, star: int, tables: dict[str, Table]) -> Table:
    return tables["CURVES"][tables["CURVES"]["STAR"] == night.number_of(star, tables["STARS"])]


def describe(night: TransitNight) -> str:
    with tempfile.TemporaryDirectory() as folder:
        night.write(Path(folder, "raw"))
        report = programs.reduce(f"{folder}/out", f"{folder}/raw", "--light-curves", "--products", "stacks")
        tables = read_tables(report["light_curves"][0]["file"])
    fit = night.fit(curve_of(night, TARGET, tables))
    over_limit, over_error = night.steady_ratios(tables["STARS"])
    return (f"seed {night.seed}, {'flat' if night.flats else 'no flat'}: "
            f"depth {fit.depth:.3%} +- {fit.error:.3%} ({(fit.depth - night.depth) / fit.error:+.1f} sigma), "
            f"scatter {fit.scatter:.3%} = {fit.scatter / night.photon_limit(TARGET):.2f} limits "
            f"= {fit.scatter / fit.point_error:.2f} errors; "
            f"steady stars {over_limit:.2f} limits, {over_error:.2f} errors")


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    for seed in range(first, first + count):
        for flats in False, True:
            print(describe(TransitNight(seed, flats)), flush=True)
