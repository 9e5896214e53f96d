"""Plate solving by `nightjar solve`, by `reduce` and live, on skies whose truth astropy gives."""

import json
import subprocess

import nightjar
import numpy as np
import pytest
import sep
from astropy import units
from astropy.coordinates import FK5, SkyCoord
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from containers import xisf
from programs import reduce, run, wait_until
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree
from star_field import camera, pixels_of, random_stars, worst_error, write_frame

RA, DEC = 0.02, 61
STARS = random_stars(RA, DEC)
DITHERS = [(0, 0), (70, 10), (-60, 50), (20, -70)]  # pixels
ERROR = np.array([95, -40])  # arcseconds east and north, of the true centre from the header's pointing


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    path = tmp_path_factory.mktemp("stars") / "gaia.csv"
    STARS.write(path)
    return path


@pytest.fixture(scope="module")
def wide_night(tmp_path_factory):
    """Far dithers of a camera with 5 px of distortion: each file with its true centre."""
    folder, frames = tmp_path_factory.mktemp("wide"), {}
    for number, dither in enumerate(DITHERS):
        centre = camera(RA, DEC).pixel_to_world(*np.add(dither, 199.5))
        pointing = centre.spherical_offsets_by(*(-ERROR * units.arcsec))
        wcs = camera(centre.ra.deg, centre.dec.deg, angle=33, barrel=5, mirrored=True)
        if number == 2:
            pointing = pointing.transform_to(FK5(equinox="J2026"))
        frames[write_frame(folder / f"{number}.fits", wcs, STARS, number, RA=pointing.ra.deg, PIXSCALE=2.06,
                           DEC=pointing.dec.deg, EQUINOX=2026 if number == 2 else 2000)] = centre
    return frames


def solve(frame, catalog, *flags):
    return json.loads(run("solve", frame, "--catalog", catalog, "--json", *flags).stdout)


def stack_in(out):
    stack, = (out / "stacks").iterdir()
    return stack


def stars_of_stack(path):
    """How far each bright, lone star lies from where the WCS puts it, and its half-light radius."""
    image, header = fits.getdata(path, "SCI", header=True)
    image, wcs = image.astype("f4"), WCS(header, fix=False)
    places = np.column_stack(wcs.wcs_world2pix(STARS["ra"], STARS["dec"], 0))
    chosen = (KDTree(places).query(places, 2)[0][:, 1] > 12) & (STARS["phot_g_mean_mag"] < 15)
    chosen &= (abs(places - np.array(image.shape[::-1]) / 2) < 190).all(axis=1)
    x, y = wcs.all_world2pix(STARS["ra"][chosen], STARS["dec"][chosen], 0)
    whole = np.isfinite(sep.sum_circle(image, x, y, 7)[0])
    x, y = x[whole], y[whole]
    found_x, found_y, _ = sep.winpos(image, x, y, 1.5)
    assert len(x) > 40
    return np.hypot(found_x - x, found_y - y), sep.flux_radius(image, x, y, np.full(len(x), 6.0), 0.5)[0]


def test_solve_writes_a_distorted_wcs_that_astropy_reads(catalog, tmp_path):
    truth = camera(RA, DEC, angle=250, barrel=-4)
    false_wcs = dict(camera(200, -10, barrel=9).to_header(relax=True))
    frame = write_frame(tmp_path / "a.fits", truth, STARS, **false_wcs)
    solved = solve(frame, catalog, "--out", tmp_path / "b.fits")
    assert (solved["ra"], solved["dec"]) == pytest.approx((RA, DEC), abs=1e-5)
    assert (solved["scale"], solved["angle"]) == pytest.approx((2, 250), abs=0.005)
    assert not solved["mirrored"] and solved["order"] == 3 and solved["log10_odds"] > 50
    assert solved["stars"] > 0.6 * len(pixels_of(truth, STARS)) and solved["residual"] < 0.2
    for header in fits.getheader(tmp_path / "b.fits"), fits.Header(solved["wcs"].items()):
        assert worst_error(WCS(header), truth) < 0.05
    assert np.array_equal(fits.getdata(tmp_path / "b.fits"), fits.getdata(frame))
    assert subprocess.run(["fitsverify", "-q", tmp_path / "b.fits"]).returncode == 0
    again = run("solve", frame, "--catalog", catalog, "--out", tmp_path / "b.fits", expect=2)
    assert "--overwrite" in again.stderr


def test_solve_finds_the_stars_in_a_nebula_in_pixels_that_wrapped_and_in_xisf(tmp_path):
    truth = camera(RA, DEC, angle=20)
    knots = gaussian_filter(np.random.default_rng(1).normal(size=(400, 400)), 6)
    bright = STARS[STARS["phot_g_mean_mag"] < 13.2]
    bright.write(tmp_path / "bright.csv")
    write_frame(tmp_path / "nebula.fits", truth, STARS, sky=2000 * np.exp(0.6 * knots / knots.std()))
    deep = fits.getdata(write_frame(tmp_path / "deep.fits", truth, STARS, sky=30)).clip(0, 2047) * 32
    fits.writeto(tmp_path / "wrapped.fits", deep.astype("u2").view("i2"))
    (tmp_path / "deep.xisf").write_bytes(xisf(deep.astype("u2"), {}))
    for name in "nebula.fits", "wrapped.fits", "deep.xisf":
        solved = solve(tmp_path / name, tmp_path / "bright.csv")
        assert worst_error(WCS(fits.Header(solved["wcs"].items())), truth) < 0.2, name


@pytest.mark.parametrize("stars", [STARS[:0], random_stars(RA, DEC, seed=2)], ids=["noise", "another sky"])
def test_solve_gives_no_false_solution(catalog, tmp_path, stars):
    frame = write_frame(tmp_path / "a.fits", camera(RA, DEC), stars, RA=RA, DEC=DEC, PIXSCALE=2)
    result = run("solve", frame, "--catalog", catalog, "--out", tmp_path / "b.fits", expect=1)
    assert "a.fits did not solve" in result.stderr and not result.stdout
    assert not (tmp_path / "b.fits").exists()


def test_a_wide_fields_stack_is_solved_and_sharp_in_its_corners(catalog, wide_night, tmp_path):
    report = reduce(tmp_path / "on", *wide_night, "--catalog", catalog)
    stack = stack_in(tmp_path / "on")
    misses, radii = stars_of_stack(stack)
    assert np.sqrt(np.mean(misses**2)) < 0.04 and radii.max() < 1.07 * np.median(radii)
    assert subprocess.run(["fitsverify", "-q", stack]).returncode == 0

    header, matches = fits.getheader(stack, "SCI"), Table.read(stack, "MATCHES")
    assert header["WCSSTARS"] == len(matches) > 200 and header["WCSCAT"] == "gaia.csv"
    listed = STARS[matches["ID"] - STARS["source_id"][0]]
    assert np.allclose(matches["DEC"], listed["dec"], rtol=0, atol=1e-9)
    apart = WCS(header, fix=False).pixel_to_world(*(matches[axis].value for axis in "XY")).separation(
        SkyCoord(listed["ra"], listed["dec"], unit="deg"))
    assert np.sqrt(np.mean(apart.arcsec**2)) == pytest.approx(header["WCSRMS"], rel=0.02)
    assert report["stacks"][0]["solved"]["stars"] == len(matches)

    for path, centre in wide_night.items():
        truth = camera(centre.ra.deg, centre.dec.deg, angle=33, barrel=5, mirrored=True)
        reduced = fits.getheader(tmp_path / "on" / "reduced" / path.name, "SCI")
        assert worst_error(WCS(reduced, fix=False), truth) < 0.08

    reduce(tmp_path / "off", *wide_night, "--catalog", catalog, "--set", "astrometry.undistort=false")
    assert header["ALIGNRMS"] < 0.05 and fits.getval(stack_in(tmp_path / "off"), "ALIGNRMS", "SCI") > 0.25


def test_a_field_that_does_not_solve_keeps_its_stack_and_gets_no_wcs(wide_night, tmp_path):
    random_stars(RA, DEC, seed=2).write(tmp_path / "wrong.csv")
    frames = list(wide_night)[:2]
    without = run("reduce", *frames, "--out", tmp_path / "none", "--device", "cpu")
    assert (without.stdout + without.stderr).count("no star catalogue") == 1
    for name, words in ("wrong.csv", "the field did not solve"), ("absent.csv", "no star catalogue at"):
        out = tmp_path / f"with-{name}"
        result = run("reduce", *frames, "--out", out, "--device", "cpu", "--catalog", tmp_path / name)
        assert (result.stdout + result.stderr).count(words) == 1
        image, header = fits.getdata(stack_in(out), "SCI", header=True)
        assert not {"CTYPE1", "MAGZERO", "WCSSTARS"} & set(header)
        assert np.array_equal(image, fits.getdata(stack_in(tmp_path / "none"), "SCI"), equal_nan=True)


def test_each_live_frame_says_where_it_is_and_how_far_the_telescope_is_off(catalog, wide_night, start_daemon):
    daemon = start_daemon("--catalog", catalog)
    with nightjar.Client(daemon.address) as client:
        for path, centre in wide_night.items():
            answer = client.submit(path).result()
            assert SkyCoord(*answer.centre, unit="deg").separation(centre).arcsec < 0.2
            assert answer.offset == pytest.approx(tuple(ERROR), abs=0.3)
        wait_until(lambda: not daemon.observations()[0]["refining"], "refinement")
        solved = client.finish(answer.observation_id).observation.stack.solved
    assert (solved.scale, solved.angle, solved.mirrored) == pytest.approx((2, 33, True), abs=0.05)
    before = daemon.observations()[0]["stack"]["solved"]
    daemon.stop()
    daemon.start()
    assert daemon.observations()[0]["stack"]["solved"] == before
