"""Whole nights drawn at random, and their judgement against the truth.

As a program, it judges many: random_night.py FIRST_SEED COUNT
"""

import json
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from astropy.io import fits
from scipy.ndimage import gaussian_filter, shift
from scipy.special import erf

sys.path.append(str(Path(__file__).resolve().parents[1]))
import programs  # noqa: E402

SECONDS = 60
# Each thing that can be amiss, with what a warning about it must mention.
MISHAPS = {
    "no flats": "flat",
    "no darks": "dark",
    "no darks or biases": "dark|bias",
    "flats of another filter": "flat",
    "flats without a filter": "flat|filter",
    "no frame types": "taken as|infer|type",
    "a light called a dark": "dark",
    "a dark called a flat": "flat",
    "burnt-out flats": "flat|saturat",
}


class RandomNight:
    def __init__(self, seed):
        rng = self.rng = np.random.default_rng(seed)
        self.bits = rng.choice([12, 14, 16])
        self.step = 2 ** (16 - self.bits) if rng.random() < 0.5 else 1  # by which the driver multiplies
        self.gain = rng.uniform(20e3, 60e3) / 2**self.bits  # e for one step of the converter
        self.read_noise = max(rng.uniform(2, 10), 0.7 * self.gain)
        self.fwhm = np.exp(rng.uniform(0, np.log(12)))
        self.size = int(np.clip(64 * self.fwhm, 288, 640)) // 32 * 32
        self.sky = np.exp(rng.uniform(np.log(3), np.log(60)))  # e/s
        self.crowded, self.nebulous = rng.random() < 0.25, rng.random() < 0.25
        self.mishap = rng.choice(list(MISHAPS)) if rng.random() < 0.5 else None
        self.dithers = np.vstack([[0, 0], rng.uniform(-9, 9, (rng.integers(3, 8), 2))])
        self.draw_sky()
        self.draw_camera()

    def __str__(self):
        extras = ["crowded"] * self.crowded + ["nebula"] * self.nebulous + [self.mishap] * bool(self.mishap)
        return (f"{self.bits} bits x {self.step}, FWHM {self.fwhm:.1f}, {len(self.dithers)} lights, "
                f"sky {self.sky:.0f} e/s " + ", ".join(extras))

    @property
    def clean(self):
        """A nebula may leave no sky to measure, which is worth a word."""
        return not self.mishap and not self.nebulous

    def draw_sky(self):
        rng, area = self.rng, 1.13 * (self.fwhm**2 + 0.5)
        count = int(min(self.size**2 / area / 25, 3000)) if self.crowded else rng.integers(25, 60)
        faintest, brightest = 3 * np.sqrt(self.sky * SECONDS + self.read_noise**2), 9000  # e at the peak
        peaks = faintest * (brightest / faintest) ** rng.random(count) ** (3 if self.crowded else 1)
        self.stars = np.column_stack([rng.uniform(-9, self.size + 9, (count, 2)), peaks * area / SECONDS])
        self.nebula = np.zeros((self.size + 32,) * 2)
        if self.nebulous:
            texture = gaussian_filter(rng.normal(size=self.nebula.shape), rng.uniform(12, 30))
            self.nebula = rng.uniform(2, 15) * np.exp(0.6 * texture / texture.std())

    def draw_camera(self):
        rng = self.rng
        v, u = np.indices((self.size, self.size)) * 2 / self.size - 1
        flat = (1 - rng.uniform(0, 0.15) * (u**2 + v**2)) * rng.normal(1, 0.01, u.shape)
        for x, y in rng.uniform(-1, 1, (3, 2)):
            flat *= 1 - 0.05 * np.exp(-((np.hypot(u - x, v - y) / 0.1) ** 4))
        self.flat = flat / np.median(flat)
        self.bias = 2**self.bits / 64 + rng.normal(0, 0.3 * self.read_noise / self.gain, self.size)
        self.dark = np.where(rng.random(u.shape) < 1e-3, rng.uniform(1, 20, u.shape), 0.03)

    def scene(self, dither, size=None):
        """Stars and nebula in e/s, as the pixels take them."""
        shape = size or (self.size, self.size)
        sigma = self.fwhm / 2.3548 * np.sqrt(2)
        x, y = (self.stars[:, :2] + dither).T[:, :, None]
        along = [np.diff(erf((np.arange(length + 1) - 0.5 - centres) / sigma)) / 2
                 for centres, length in zip((y, x), shape)]
        light = (along[0] * self.stars[:, [2]]).T @ along[1]
        if self.nebulous:
            moved = shift(self.nebula, np.array(dither)[::-1] - 16, order=1, mode="nearest")
            light += moved[:shape[0], :shape[1]]
        return light

    def expose(self, light, seconds):
        electrons = self.rng.poisson((light * self.flat + self.dark) * seconds).astype(float)
        hits = self.rng.integers(0, self.size, (2, int(self.size**2 * seconds * 1e-6)))
        electrons[tuple(hits)] += self.rng.uniform(500, 5000, hits.shape[1])
        counts = (electrons + self.rng.normal(0, self.read_noise, electrons.shape)) / self.gain + self.bias
        return (np.clip(np.rint(counts), 0, 2**self.bits - 1) * self.step).astype(np.uint16)

    def frames(self):
        """Each as its type, seconds, light in e/s and filter."""
        mishap = self.mishap
        lamp = (1.5 if mishap == "burnt-out flats" else 0.4) * self.gain * 2**self.bits / 2
        band = {"flats of another filter": "B", "flats without a filter": None}.get(mishap, "R")
        yield from [("BIAS", 0, 0, None)] * (0 if mishap == "no darks or biases" else 5)
        yield from [("DARK", SECONDS, 0, None)] * (0 if mishap in ("no darks", "no darks or biases") else 5)
        yield from [("FLAT", 2, lamp, band)] * (0 if mishap == "no flats" else 5)
        if mishap == "a light called a dark":
            yield "DARK", SECONDS, self.sky + self.scene((0, 0)), None
        if mishap == "a dark called a flat":
            yield "FLAT", 2, 0, band
        for dither in self.dithers:
            yield "LIGHT", SECONDS, self.sky + self.scene(dither), "R"

    def write(self, folder):
        clock, self.lights = datetime(2026, 3, 1, 20), []
        for number, (kind, seconds, light, band) in enumerate(self.frames()):
            cards = {"IMAGETYP": None if self.mishap == "no frame types" else kind, "EXPTIME": seconds,
                     "DATE-OBS": clock.isoformat(), "FILTER": band, "INSTRUME": "Camera",
                     "OBJECT": "Field" if kind == "LIGHT" else None,
                     "EGAIN": self.gain, "RDNOISE": self.read_noise}
            header = fits.Header([card for card in cards.items() if card[1] is not None])
            fits.writeto(path := folder / f"{number:03}.fits", self.expose(light, seconds), header)
            clock += timedelta(seconds=seconds + 7)
            self.lights += [path.name] * (kind == "LIGHT")

    def lights_in(self, report):
        return [frame for frame in report["frames"] if Path(frame["file"]).name in self.lights]


def aperture_fluxes(image, places, fwhm):
    radius = max(3.5, 1.8 * fwhm)
    reach = int(1.6 * radius) + 2
    y, x = np.mgrid[-reach:reach + 1, -reach:reach + 1]
    fluxes = []
    for place in places:
        column, row = np.rint(place).astype(int)
        near = image[row - reach:row + reach + 1, column - reach:column + reach + 1]
        distance = np.hypot(x + column - place[0], y + row - place[1])
        ring = np.nanmean(near[(distance > radius) & (distance < 1.6 * radius)])
        fluxes.append(np.nansum(near[distance <= radius] - ring))
    return np.array(fluxes)


def faults_of(night, report):
    """What is wrong with the result, in words."""
    frames = night.lights_in(report)
    stacked = sum(frame["status"] == "stacked" for frame in frames)
    if stacked < len(frames) or len(report["stacks"]) != 1 or report["stacks"][0]["frames"] != stacked:
        return [f"{stacked} of {len(frames)} lights are stacked, in {len(report['stacks'])} stacks"]
    faults = []
    origins = np.array([[frame["stack_x"], frame["stack_y"]] for frame in frames]) + night.dithers
    origins -= (night.size - 1) / 2
    if (miss := np.hypot(*(origins - origins[0]).T).max()) > max(0.15, 0.03 * night.fwhm):
        faults.append(f"a frame is {miss:.2f} px off")

    with fits.open(report["stacks"][0]["file"]) as hdus:
        science, variance = hdus["SCI"].data.astype(float), hdus["VAR"].data.astype(float)
    truth = night.scene(origins[0], science.shape) * night.step / night.gain
    inner = np.s_[24:-24, 24:-24]
    if (holes := np.isnan(science[inner]).mean()) > 0.001:
        faults.append(f"{holes:.1%} of the stack is NaN")

    margin = 26 + 3 * night.fwhm
    stars = night.stars[((night.stars[:, :2] > margin) & (night.stars[:, :2] < night.size - margin)).all(1)]
    places = stars[np.argsort(-stars[:, 2])[:10], :2] + origins[0]
    measured, expected = (aperture_fluxes(image, places, night.fwhm) for image in (science, truth))
    errors = 1.3 * np.sqrt(np.pi * max(3.5, 1.8 * night.fwhm) ** 2 * np.nanmedian(variance) * 4)
    off = np.abs(measured - expected) > 0.02 * np.abs(expected) + 3 * errors
    if off.mean() > 0.2:
        faults.append(f"stars have {np.round(measured / expected, 2)} of their flux")

    # Differences between pixels two apart, which leave out the sky model's own errors.
    residual, variance = (science - truth)[inner], variance[inner]
    steps = (residual[:, 2:] - residual[:, :-2]) / np.sqrt(variance[:, 2:] + variance[:, :-2])
    scatter = 1.4826 * np.nanmedian(np.abs(steps))
    if not 0.8 < scatter < 1.25:
        faults.append(f"the noise is {scatter:.2f} times the root of VAR")
    return faults


@dataclass
class Judgement:
    seed: int
    night: str
    outcome: str
    faults: list
    messages: list

    @property
    def passed(self):
        return self.outcome not in ("wrong, and silent", "clean, but warned about")


def judge(seed):
    night = RandomNight(seed)
    with tempfile.TemporaryDirectory() as folder:
        (raw := Path(folder, "raw")).mkdir()
        night.write(raw)
        run = programs.run("reduce", raw, "--out", Path(folder, "out"), "--products", "stacks", "--json",
                           "--device", programs.DEVICE, expect=None)
        assert run.returncode in (0, 1), f"seed {seed}: {run.stderr}"
        report = json.loads(run.stdout)
        faults = faults_of(night, report)
    messages = sorted({text for entry in report["frames"] + report["stacks"]
                       for text in [*entry["warnings"], entry.get("reason")] if text})
    # A warning about something else does not excuse a wrong result.
    explained = (any(stack["verdict"] == "doubtful" for stack in report["stacks"])
                 or any(frame["reason"] for frame in night.lights_in(report))
                 or night.mishap and re.search(MISHAPS[night.mishap], " ".join(messages), re.I))
    if night.clean and messages:
        outcome = "clean, but warned about"
    elif faults:
        outcome = "wrong, and warned about" if explained else "wrong, and silent"
    else:
        outcome = "right, with a warning" if messages else "right, and silent"
    return Judgement(seed, str(night), outcome, faults, messages)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    with ProcessPoolExecutor() as pool:
        judgements = list(pool.map(judge, range(first, first + count)))
    for judgement in judgements:
        if not judgement.passed or judgement.faults:
            print(judgement)
    for outcome, nights in sorted(Counter(judgement.outcome for judgement in judgements).items()):
        print(f"{nights:5} {outcome}")
    sys.exit(not all(judgement.passed for judgement in judgements))
