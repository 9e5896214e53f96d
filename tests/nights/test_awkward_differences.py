"""Differences of a sky that astropy draws: stars that change meanwhile, and templates of surveys."""

import json

import numpy as np
import pytest
from astropy.coordinates import FK4, SkyCoord
from astropy.io import fits
from mosaic_sky import DEC, RA, SIGMA, Sky, grid
from programs import reduce

pytestmark = pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")
SIDE, SECONDS, GAIN, FLUX = 320, 20, 2.0, 3000
DITHERS = [(0, 0), (5.3, -3.6), (-4.4, 6.2), (7.7, 4.5), (-6.1, -5.8), (2.5, -7.3), (8.2, 0.6), (-2.7, 3.1)]
PLACES = [(x, y) for x in (-90, -30, 30, 90) for y in (-60, 60)]
DEEP = grid(-190, -190), (380, 380)


def sky_with(fluxes):
    """The same stars always, and these at PLACES."""
    sky = Sky(400, 400)
    sky.keep(np.min([np.hypot(sky.x - x, sky.y - y) for x, y in PLACES], axis=0) > 18)
    sky.x, sky.y = np.r_[np.c_[sky.x, sky.y], PLACES].T
    sky.flux = np.r_[sky.flux, fluxes]
    return sky


def write_frames(folder, skies, header_error=0, dither=1, spoil=lambda number, light: light):
    folder.mkdir()
    for number, (sky, (dx, dy)) in enumerate(zip(skies, DITHERS)):
        x, y = dither * dx - SIDE / 2, dither * dy - SIDE / 2
        light = spoil(number, sky.light(grid(x, y), (SIDE, SIDE)))
        header = grid(x + header_error, y).to_header()
        header.update({"IMAGETYP": "LIGHT", "OBJECT": "Field", "FILTER": "R", "EXPTIME": SECONDS,
                       "GAIN": GAIN, "RDNOISE": 1, "SATURATE": 1e6,
                       "DATE-OBS": f"2026-03-14T01:{number:02}:00"})
        counts = np.random.default_rng(number).poisson(GAIN * SECONDS * (light + 100)) / GAIN
        fits.writeto(folder / f"{number}.fits", counts.astype("f4"), header)
    return folder


def deep_image(wcs=DEEP[0], shape=DEEP[1], fluxes=(FLUX,) * len(PLACES)):
    noise = np.random.default_rng(99).normal(0, 0.1, shape)
    return fits.ImageHDU((sky_with(fluxes).light(wcs, shape) + noise).astype("f4"), wcs.to_header(), "SCI")


def write_template(path, *images):
    fits.HDUList([fits.PrimaryHDU(), *images]).writeto(path)
    return path


def subtract(folder, frames, *flags):
    positions = json.dumps(grid().wcs_pix2world(PLACES, 0).tolist())
    (stack,) = reduce(folder / "out", frames, "--products", "stacks", "--catalog", "none",
                      "--set", f"difference.positions={positions}", *flags)["stacks"]
    return fits.open(folder / "out" / stack["file"]), "\n".join(stack["warnings"])


def by_place(table):
    """The rows in the order of PLACES, of which each must have one at most."""
    x, y = grid().wcs_world2pix(table["RA"], table["DEC"], 0)
    apart = np.array([np.hypot(x - own_x, y - own_y) for own_x, own_y in PLACES])
    assert np.all(apart.min(axis=0) < 1) and np.all(np.sum(apart < 1, axis=1) <= 1)
    return table[np.argsort(apart.argmin(axis=0))]


@pytest.fixture(scope="module")
def faded(tmp_path_factory):
    """Frames in which the star at the first place has half its light."""
    sky = sky_with([FLUX / 2] + [FLUX] * (len(PLACES) - 1))
    return write_frames(tmp_path_factory.mktemp("faded") / "raw", [sky] * 3)


def assert_only_the_fading(hdus):
    (found,) = by_place(hdus["CANDIDATES"].data)
    assert found["FLUX"] == pytest.approx(-FLUX / 2, rel=0.03)


def test_stars_that_flare_or_are_eclipsed_meanwhile_are_found_whatever_the_stack_rejects(tmp_path):
    factors = np.array([0, 0.15, 0.3, 0.6, 1.3, 1.7, 2, 4])
    skies = [sky_with(FLUX * factors**0)] * 5 + [sky_with(FLUX * factors)] * 3
    frames = write_frames(tmp_path / "raw", skies)
    hdus, _ = subtract(tmp_path, frames, "--template", write_template(tmp_path / "deep.fits", deep_image()))
    found, forced = by_place(hdus["CANDIDATES"].data), hdus["FORCED"].data
    assert len(found) == len(PLACES) and 0 < found["IN_STACK"].sum() < 5
    # The stack has the mean of all frames. A row from the frames is of those that show the change.
    truth = FLUX * (factors - 1) * np.where(found["IN_STACK"], 3 / 8, 1)
    assert found["FLUX"] / truth == pytest.approx(np.where(found["IN_STACK"], 0.87, 1), abs=0.17)
    assert np.all(found["FRAMES"] == np.where(found["IN_STACK"], 8, 3))
    assert np.array_equal(forced["IN_STACK"], found["IN_STACK"]) and np.isnan(forced["FLUX_LIMIT"]).all()
    assert forced["FLUX"] == pytest.approx(found["FLUX"], rel=0.02)


def shaken(light):
    return (light + np.roll(light, 4, axis=1)) / 2


def clouded(light):
    return light * np.linspace(0.35, 1, SIDE)


def under_a_clouds_edge(light):
    return light * np.where(np.arange(SIDE) > 240, 0.4, 1)


@pytest.mark.parametrize("mishap", [shaken, clouded, under_a_clouds_edge])
def test_what_befalls_its_neighbours_too_is_no_change_of_a_star(tmp_path, mishap):
    frames = write_frames(tmp_path / "raw", [sky_with([FLUX] * len(PLACES))] * 8,
                          spoil=lambda number, light: mishap(light) if number in (4, 5) else light)
    hdus, _ = subtract(tmp_path, frames, "--template", write_template(tmp_path / "deep.fits", deep_image()))
    assert hdus["CANDIDATES"].data["IN_STACK"].all()


def test_dead_pixels_that_no_map_names_make_no_eclipses(tmp_path):
    dead = np.random.default_rng(1).random((SIDE, SIDE)) < 0.003
    frames = write_frames(tmp_path / "raw", [sky_with([FLUX] * len(PLACES))] * 8, dither=0.25,
                          spoil=lambda _, light: np.where(dead, -95, light))
    hdus, _ = subtract(tmp_path, frames, "--template", write_template(tmp_path / "deep.fits", deep_image()))
    assert hdus["CANDIDATES"].data["IN_STACK"].all()


def test_a_fading_has_no_upper_limit_and_a_steady_star_has_one(faded, tmp_path):
    template = write_template(tmp_path / "deep.fits", deep_image())
    hdus, warnings = subtract(tmp_path, faded, "--template", template)
    assert_only_the_fading(hdus)
    assert np.isnan(hdus["FORCED"].data["FLUX_LIMIT"]).tolist() == [True] + [False] * 7
    assert "template" not in warnings


def test_a_template_in_the_coordinates_of_1950_with_a_border_of_minus_9999_serves(faded, tmp_path):
    image = deep_image()
    centre, north = SkyCoord([RA, RA], [DEC, DEC + 0.01], unit="deg").transform_to(FK4())
    cos, sin = np.cos(centre.position_angle(north).rad), np.sin(centre.position_angle(north).rad)
    matrix = np.array([[cos, sin], [-sin, cos]]) @ DEEP[0].wcs.cd
    image.header.update(RADESYS="FK4", EQUINOX=1950, CRVAL1=centre.ra.deg, CRVAL2=centre.dec.deg, LATPOLE=90,
                        **{f"PC{i + 1}_{j + 1}": matrix[i, j] for i in (0, 1) for j in (0, 1)})
    image.data[:, 315:] = -9999
    hdus, warnings = subtract(tmp_path, faded, "--template", write_template(tmp_path / "old.fits", image))
    assert_only_the_fading(hdus)
    assert hdus["DIFFERENCE"].header["TMPSHIFT"] < 0.7 and "template" not in warnings


def test_a_weight_map_beside_the_template_does_not_take_its_place(faded, tmp_path):
    (tmp_path / "brick").mkdir()
    image = deep_image()
    write_template(tmp_path / "brick" / "image.fits", image)
    fits.writeto(tmp_path / "brick" / "invvar.fits", 1 / (1 + image.data.clip(0)), image.header)
    hdus, warnings = subtract(tmp_path, faded, "--template", tmp_path / "brick")
    assert_only_the_fading(hdus)
    assert "invvar.fits is not subtracted" in warnings


def test_the_part_that_a_template_leaves_unsearched_is_told(faded, tmp_path):
    halves = [deep_image(grid(x, -190), (380, 190)) for x in (-190, 0)]
    hdus, warnings = subtract(tmp_path, faded, "--template", write_template(tmp_path / "two.fits", *halves))
    assert_only_the_fading(hdus)
    assert "covers about 50% of the stack" in warnings
    assert "only the first of its 2 images" in (tmp_path / "out" / "report.json").read_text()


def test_a_small_cutout_has_a_depth(faded, tmp_path):
    cutout = write_template(tmp_path / "small.fits", deep_image(grid(-150, -120), (130, 130)))
    hdus, _ = subtract(tmp_path, faded, "--template", cutout)
    # Of a point source at 5 sigma, by the sky's noise in three frames.
    ideal = 5 * np.sqrt(4 * np.pi * SIGMA**2 * 100 / (3 * GAIN * SECONDS))
    assert hdus["DIFFERENCE"].header["DEPTH"] == pytest.approx(ideal, rel=0.15)


def test_headers_that_the_template_contradicts_are_warned_of(tmp_path):
    frames = write_frames(tmp_path / "raw", [sky_with([FLUX] * len(PLACES))] * 2, header_error=15)
    _, warnings = subtract(tmp_path, frames, "--template", write_template(tmp_path / "a.fits", deep_image()))
    assert "WCS is 15.0 arcsec from the template's" in warnings
