"""Finished stacks against the truth of `nightjar simulate`. It needs no reference material, so it runs in
every checkout. The stars' images and the photon noise are worked out here, from their formulas."""

import numpy as np
import pytest
import sep
from astropy.io import fits
from astropy.stats import mad_std

from programs import Night, reduce

SIZE, RIM = 512, 40  # pixels: a side, and what not every frame covers
FLUX = {"nir": 9000, "ccd": 7000}  # ADU/s of 25 stars: bright, and unsaturated
HALF, RADIUS, BLOCK = 20, 9, 8  # pixels: half a star's stamp, its aperture, and a blank aperture's side
# Those of the reference nights, in docs/accuracy.md.
LIMITS = {"flux": (0.995, 1.005), "flux scatter": (0, 0.005), "position": (0, 0.015), "width": (0.97, 1.045),
          "aperture noise": (0.8, 1.1), "pixel noise": (0.95, 1.05), "artefacts": (0, 0)}


def simulate(folder, kind, seed=1):
    grid = np.linspace(80, SIZE - 80, 5)
    places = np.random.default_rng(seed).uniform(-9, 9, (25, 2)) + [(x, y) for x in grid for y in grid]
    return Night(folder, "--kind", kind, "--size", SIZE, "--seed", seed, "--stars", 60, "--dither", 16,
                 *[f"--add-star={x},{y},{FLUX[kind]}" for x, y in places])


def true_stamp(x, y, fwhms, weights):
    """A Moffat profile of beta 3 and unit flux in each frame, integrated over the pixels and averaged."""
    fine = (np.arange(5 * (2 * HALF + 1)) - 2) / 5
    squared = (fine - x) ** 2 + (fine[:, None] - y) ** 2
    scales = (np.array(fwhms) / 2) ** 2 / (2 ** (1 / 3) - 1)
    light = np.average([2 / (np.pi * scale) * (1 + squared / scale) ** -3 for scale in scales], 0, weights)
    return light.reshape(2 * HALF + 1, 5, -1, 5).mean((1, 3))


def measure(stamp, x, y):
    """The flux, the centre and the half-light radius."""
    rows, columns = np.indices(stamp.shape)
    stamp = stamp - np.median(stamp[np.hypot(columns - x, rows - y) > 14])
    flux = sep.sum_circle(stamp, [x], [y], RADIUS, subpix=0)[0]
    centre_x, centre_y, _ = sep.winpos(stamp, [x], [y], 2, subpix=0)
    half_light = sep.flux_radius(stamp, [x], [y], [RADIUS], 0.5, normflux=flux, subpix=11)[0]
    return flux[0], centre_x[0], centre_y[0], half_light[0]


def star_figures(image, truth, frames, flux):
    sources = truth["stars"] + truth["galaxies"]
    measured, expected = [], []
    for star in sources:
        near = [one for one in sources if np.hypot(one["x"] - star["x"], one["y"] - star["y"]) < 24]
        if star["flux"] != flux or len(near) > 1:
            continue
        (left, x), (top, y) = ((int(star[axis]) - HALF, star[axis] % 1 + HALF) for axis in "xy")
        measured.append(measure(image[top:top + 2 * HALF + 1, left:left + 2 * HALF + 1], x, y))
        stamp = true_stamp(x, y, [one["fwhm"] for one in truth["frames"]], [one["weight"] for one in frames])
        expected.append(measure(flux * stamp, x, y))
    assert len(measured) >= 12
    ratio, offset = np.divide(measured, expected), np.subtract(measured, expected)
    return {"flux": np.median(ratio[:, 0]), "flux scatter": np.std(ratio[:, 0]),
            "position": np.sqrt(np.mean(offset[:, 1:3] ** 2)), "width": np.median(ratio[:, 3])}


def sky_figures(image, variance, truth):
    rows, columns = np.indices(image.shape)
    blank = (np.minimum(rows, columns) >= RIM) & (np.maximum(rows, columns) < SIZE - RIM)
    for source in truth["stars"] + truth["galaxies"]:
        reach = 6 + 4 * source["flux"] ** (1 / 6) + 7 * source.get("scale_length", 0)
        blank &= np.hypot(columns - source["x"], rows - source["y"]) > reach
    assert blank.mean() > 0.3
    significance = (image / np.sqrt(variance))[blank]
    sums = np.where(blank, image, np.nan).reshape(SIZE // BLOCK, BLOCK, -1, BLOCK).sum((1, 3))
    gain = truth["gain"]
    variances = [one["sky"] / (gain * one["exposure"]) + (truth["read_noise"] / (gain * one["exposure"])) ** 2
                 for one in truth["frames"]]
    photon_limit = BLOCK / np.sqrt(np.sum(np.reciprocal(variances)))
    return {"aperture noise": mad_std(sums, ignore_nan=True) / photon_limit,
            "pixel noise": mad_std(significance), "artefacts": np.sum(~(np.abs(significance) < 6))}


def score(night, kind, out, *arguments):
    report = reduce(out, *arguments, "--products", "stacks")
    frames = [frame for frame in report["frames"] if frame["status"] == "stacked"]
    assert len(frames) == len(night.science)
    # The truth is in the first frame's pixels, which lie on the stack's.
    left, top = (frames[0][key] - (SIZE - 1) / 2 for key in ("stack_x", "stack_y"))
    assert (left, top) == pytest.approx((round(left), round(top)), abs=1e-3)
    window = np.s_[round(top):round(top) + SIZE, round(left):round(left) + SIZE]
    stack = frames[0]["stack"]
    image, variance = (fits.getdata(stack, name)[window].astype(float) for name in ("SCI", "VAR"))
    return star_figures(image, night.truth, frames, FLUX[kind]) | sky_figures(image, variance, night.truth)


def beyond_limits(figures):
    return {name for name, (low, high) in LIMITS.items() if not low <= figures[name] <= high}


@pytest.mark.parametrize("kind", ["nir", "ccd"])
def test_a_simulated_night_is_within_every_limit(tmp_path, kind):
    night = simulate(tmp_path / "night", kind)
    figures = score(night, kind, tmp_path / "out", night.folder)
    print(figures)
    assert not beyond_limits(figures), figures


def test_a_careless_reduction_is_not(tmp_path):
    night = simulate(tmp_path / "night", "ccd")
    no_flats = [path for path in night.calibrations if fits.getval(path, "IMAGETYP").lower() != "flat"]
    assert len(no_flats) < len(night.calibrations)
    figures = score(night, "ccd", tmp_path / "out", *no_flats, *night.science,
                    "--set", "cosmic_rays.enabled=false", "--set", "stack.reject=false")
    assert beyond_limits(figures) >= {"flux scatter", "artefacts"}, figures
