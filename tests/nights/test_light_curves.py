"""Light curves as a user gets them: from `reduce`, from a daemon, and of a real transit."""

import csv
import io
from pathlib import Path

import nightjar
import numpy as np
import pytest
from astropy.coordinates import FK4, FK5, AltAz, EarthLocation, SkyCoord
from astropy.io import fits
from astropy.table import Table
from astropy.time import Time
from astropy.utils import iers
from colour_night import ColourNight
from programs import reduce, wait_until
from transit_night import POINTING, SECONDS, TARGET, VARIABLE, TransitNight, curve_of, read_tables

TRES_1 = (571, 345)  # in the first frame


def reduce_curves(out, *arguments):
    report = reduce(out, *arguments, "--light-curves", "--products", "stacks")
    entry, = report["light_curves"]
    return report, read_tables(entry["file"])


def curve_near(tables, x, y):
    stars = tables["STARS"]
    star = stars[np.hypot(stars["FIRST_X"] - x, stars["FIRST_Y"] - y).argmin()]
    return tables["CURVES"][tables["CURVES"]["STAR"] == star["STAR"]]


@pytest.fixture(scope="module")
def short_night(tmp_path_factory):
    night, folder = TransitNight(5, flats=True, frames=16, drift=0.1), tmp_path_factory.mktemp("short")
    return night, folder, night.write(folder)


def test_a_drifting_night_without_a_flat_gives_the_depth_and_true_errors(tmp_path):
    night = TransitNight(1)
    night.write(tmp_path / "raw", trailed=7)
    report, tables = reduce_curves(tmp_path / "out", tmp_path / "raw")
    curve = curve_of(night, TARGET, tables)
    fit = night.fit(curve)
    assert fit.depth == pytest.approx(night.depth, abs=2.5 * fit.error) and fit.error < 0.002
    assert night.steady_ratios(tables["STARS"])[1] == pytest.approx(1, abs=0.15)
    assert (tables["FRAMES"]["STACKED"][7], curve["FLAGS"][7]) == (0, 0), "a trailed frame gives a point"
    assert abs(curve["RELATIVE_FLUX"][7] - np.median(curve["RELATIVE_FLUX"][:15])) < 0.02

    variable = curve_of(night, VARIABLE, tables)
    assert np.std(variable["RELATIVE_FLUX"] / night.variation()) < 0.008
    used = tables["COMPARISONS"]
    assert np.hypot(used["X"] - variable["X"][0], used["Y"] - variable["Y"][0]).min() > 1
    sources = fits.getdata(report["stacks"][0]["file"], "SOURCES")
    assert np.hypot(sources["X"] - curve["X"][0], sources["Y"] - curve["Y"][0]).min() < 0.05


def test_with_a_flat_the_scatter_is_near_the_photon_limit(tmp_path):
    night = TransitNight(2, flats=True)
    night.write(tmp_path / "raw")
    _, tables = reduce_curves(tmp_path / "out", tmp_path / "raw")
    fit = night.fit(curve_of(night, TARGET, tables))
    assert fit.depth == pytest.approx(night.depth, abs=2.5 * fit.error)
    over_limit, over_error = night.steady_ratios(tables["STARS"])
    assert max(fit.scatter / night.photon_limit(TARGET), over_limit) < 1.15
    assert over_error == pytest.approx(1, abs=0.1)


def check_times_and_airmasses(curve, science, star):
    site = EarthLocation.from_geodetic(*(POINTING[key] for key in ("SITELONG", "SITELAT", "SITEELEV")))
    with iers.conf.set_temp("auto_download", False):
        start = Time([fits.getval(path, "DATE-OBS") for path in science], location=site)
        middle = Time(start.jd1, start.jd2 + SECONDS / 2 / 86400, format="jd", location=site)
        assert curve["BJD_TDB"] == pytest.approx((middle.tdb + middle.light_travel_time(star)).jd,
                                                 abs=0.001 / 86400, rel=0)
        secant = star.transform_to(AltAz(obstime=middle, location=site)).secz.value
    assert curve["AIRMASS"] == pytest.approx(secant * (1 - 0.0012 * (secant**2 - 1)), rel=0.004)


@pytest.mark.filterwarnings("ignore")  # astropy's tables of leap seconds and of the Earth's rotation are old
def test_the_times_and_airmasses_are_astropys_and_the_csv_has_the_same_numbers(short_night, tmp_path):
    night, folder, science = short_night
    report, tables = reduce_curves(tmp_path, folder)
    curve = curve_of(night, TARGET, tables)
    check_times_and_airmasses(curve, science, SkyCoord(POINTING["RA"], POINTING["DEC"], unit="deg"))

    as_text = Table.read(report["light_curves"][0]["csv"])
    assert as_text.colnames == tables["CURVES"].colnames
    for column in tables["CURVES"].itercols():
        read = np.ma.filled(as_text[column.name].astype(column.dtype), -1)
        assert np.array_equal(read, np.nan_to_num(column, nan=-1)), column.name

    reduce(tmp_path, folder, "--products", "stacks", "--overwrite")
    assert not list(tmp_path.glob("light_curves/*")), "an earlier run's curves do not stay beside a new stack"


@pytest.mark.filterwarnings("ignore")  # astropy's tables of leap seconds and of the Earth's rotation are old
@pytest.mark.parametrize("equinox, system", [(1950, FK4(equinox="B1950")), (2021.5, FK5(equinox="J2021.5"))])
def test_a_pointing_of_another_equinox_is_precessed(equinox, system, tmp_path):
    night = TransitNight(5, frames=6, drift=0.05)
    science = night.write(tmp_path / "raw")
    for path in science:
        fits.setval(path, "EQUINOX", value=equinox)
    _, tables = reduce_curves(tmp_path / "out", tmp_path / "raw")
    star = SkyCoord(POINTING["RA"], POINTING["DEC"], unit="deg", frame=system)
    check_times_and_airmasses(curve_of(night, TARGET, tables), science, star.icrs)


def test_a_daemon_gives_curves_live_and_finished_for_every_star_or_for_marks(short_night, daemon, tmp_path):
    night, folder, science = short_night
    daemon.run("submit", folder / "bias.fits", folder / "flat.fits", *science[:10])
    place, other = (tuple(night.places[star] + night.shifts[0]) for star in (TARGET, VARIABLE))
    with nightjar.Client(daemon.address) as client:
        observation = client.observations()[0].id
        live = client.light_curves(observation)
        assert len(live.table("STARS")) > 50 and len(live.table()) == 10 * len(live.table("STARS"))

        daemon.run("submit", *science[10:])
        points = client.star_fluxes(observation, place)
        assert len(points) == 16 and all(point.bjd_tdb > 2e6 and point.airmass > 1 for point in points)
        assert np.std([point.relative for point in points] / (1 - night.depth * night.in_transit)) < 0.006
        against = client.star_fluxes(observation, place, aperture=6, comparisons=[other])
        expected = (1 - night.depth * night.in_transit) / night.variation()
        assert np.std([point.relative for point in against] / expected) < 0.008

        assert list(client.finish(observation).observation.products) == ["stack"]
        daemon.run("fetch", "--light-curves", "--out", tmp_path / "all.fits")
        assert len(read_tables(tmp_path / "all.fits")["STARS"]) > 50, "though finishing made none"

        client.mark_target(observation, "=planet", 1000, position=place)
        assert list(client.finish(observation).observation.products) == ["stack", "light_curves"]
        daemon.kill(), daemon.start()
        wait_until(daemon.observations)
        finished = client.light_curves(observation, "finished_stack")
        assert list(finished.table("STARS")["NAME"]) == ["=planet"]
        fit = night.fit(finished.table())
        assert fit.depth == pytest.approx(night.depth, abs=3 * fit.error)
        text = client.light_curves(observation, csv=True).data.decode()

    daemon.run("fetch", "--light-curves", "--out", tmp_path / "one.csv")
    served = daemon.get(f"/download/stack?observation={observation}&product=light_curves&format=csv")
    assert Path(tmp_path, "one.csv").read_text() == served.decode() == text
    assert len(list(csv.DictReader(io.StringIO(text)))) == 16


@pytest.mark.parametrize("pattern", ["RGGB", "RGB"])
def test_a_colour_camera_gives_the_curves_of_its_grey_image(pattern, tmp_path):
    night = ColourNight(pattern=pattern, cards={} if pattern == "RGB" else {"BAYERPAT": pattern}, frames=8)
    report, tables = reduce_curves(tmp_path / "out", night.write(tmp_path / "raw"))
    stars = tables["STARS"]
    assert any("BJD_TDB is JD_TDB" in line for line in report["stacks"][0]["warnings"]), "with no pointing"
    assert len(stars) == len(night.stars)
    assert np.median(stars["SCATTER"]) < 0.006
    assert np.median(stars["SCATTER"] / stars["ERROR"]) == pytest.approx(1, abs=0.25)


def test_the_transit_of_tres_1(shared, tmp_path):
    """Eight frames that drift by 200 pixels, with no flat. The fifth to seventh are in transit."""
    report, tables = reduce_curves(tmp_path, shared / "data" / "ccd-umd-sbig-tres1",
                                   "--catalog", *shared.glob("data/sky-tycho2-tres1/*.csv"))
    curve = curve_near(tables, *TRES_1)
    assert list(curve["FLAGS"]) == [0] * 8
    flux, inside = np.array(curve["RELATIVE_FLUX"]), np.isin(range(8), (4, 5, 6))
    assert 1 - flux[inside].mean() / flux[~inside].mean() == pytest.approx(0.022, abs=0.006)
    assert flux[~inside].std(ddof=1) < 0.006 and np.median(curve["RELATIVE_FLUX_ERROR"]) < 0.007
    stars = tables["STARS"][tables["STARS"]["POINTS"] == 8][:100]
    assert np.median(stars["SCATTER"] / stars["ERROR"]) == pytest.approx(1, abs=0.2)
    assert all(curve_near(tables, 526, 395)["FLAGS"] & 2), "its wells are full at 58,500 of 65,535 ADU"
    assert curve["BJD_TDB"][0] == pytest.approx(2456095.5840467, abs=0.1 / 86400, rel=0), "by astropy"
    sources = fits.getdata(report["stacks"][0]["file"], "SOURCES")
    for star in stars:
        same = sources[np.hypot(sources["X"] - star["X"], sources["Y"] - star["Y"]).argmin()]
        assert (star["RA"], star["DEC"]) == pytest.approx((same["RA"], same["DEC"]), abs=0.3 / 3600, rel=0)
