"""The products of spectra, as specutils, astropy and fitsverify read them."""

import subprocess

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import FK4, AltAz, EarthLocation, SkyCoord
from astropy.io import fits
from astropy.nddata import CCDData
from astropy.time import Time
from astropy.utils import iers
from astropy.wcs import WCS
from specutils import Spectrum1D

from programs import reduce, run

SITE = {"SITELONG": -70.7338, "SITELAT": -29.2589, "SITEELEV": 2375.0}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A long slit along x. The last two frames are the target's, and the two before them the standard's."""
    folder = tmp_path_factory.mktemp("raw")
    run("simulate", "--out", folder, "--kind", "longslit", "--size", "640x96", "--frames", 2,
        "--calibrations", 3, "--start", "2020-01-27T04:00:00")
    files = sorted(folder.glob("*.fits"))
    for file in files:
        with fits.open(file, "update") as hdus:
            hdus[0].header.update(SITE)
    return files


@pytest.fixture(scope="module")
def report(files, tmp_path_factory):
    return reduce(tmp_path_factory.mktemp("result"), *files)


@pytest.fixture(scope="module")
def counted(files, tmp_path_factory):
    """The target's file from a night without a standard."""
    out = tmp_path_factory.mktemp("counted")
    return reduce(out, *files[:-4], *files[-2:], "--products", "stacks")["spectra"][0]["file"]


def test_every_product_is_standard_fits(report, counted):
    products = [entry["file"] for entry in report["spectra"] + report["spectra_2d"]] + [counted]
    products += [frame["reduced"] for frame in report["frames"] if "reduced" in frame]
    assert len(products) == 9 and report["stacks"] == []
    verified = subprocess.run(["fitsverify", "-q", *products], capture_output=True, text=True)
    assert verified.stdout.count("verification OK") == 9, verified.stdout
    with fits.open(report["spectra"][-1]["file"], checksum=True) as hdus:
        assert [hdu.name for hdu in hdus] == ["PRIMARY", "SPECTRUM", "SPECTRUM"]
        assert {hdu.header["AIRORVAC"] for hdu in hdus} == {"vacuum"}


@pytest.mark.parametrize("hdu", [1, 2])
def test_specutils_reads_each_object_with_and_without_a_standard(report, counted, hdu):
    for file, column, unit in [(report["spectra"][-1]["file"], "FLUX", "erg / (s cm2 Angstrom)"),
                               (counted, "RATE", "count / s")]:
        spectrum, table = Spectrum1D.read(file, hdu=hdu), fits.getdata(file, hdu)
        np.testing.assert_array_equal(spectrum.spectral_axis.to_value(u.AA), table["WAVELENGTH"])
        np.testing.assert_array_equal(spectrum.flux.to_value(unit), table[column])
        np.testing.assert_array_equal(spectrum.uncertainty.array, table[column + "_ERROR"])
    good = table["MASK"] == 0
    widths = np.gradient(table["WAVELENGTH"])
    assert table["RATE"][good].sum() == pytest.approx((table["COUNTS"] * widths)[good].sum(), rel=0.005)


def test_the_wcs_of_the_2d_spectrum_leads_to_the_objects_and_their_lines(report):
    file = report["spectra_2d"][-1]["file"]
    image, wcs = fits.getdata(file, "SCI"), WCS(fits.getheader(file, "SCI"))
    assert wcs.world_axis_physical_types[0] == "em.wl" and wcs.wcs.specsys == "TOPOCENT"
    assert CCDData.read(file, hdu="SCI").unit == u.count / u.s / u.AA
    with fits.open(report["spectra"][-1]["file"]) as hdus:
        star, galaxy = hdus[1:]
        line = galaxy.data["WAVELENGTH"][np.nanargmax(galaxy.data["COUNTS"])]
        x, y = np.rint(wcs.world_to_pixel_values(line * 1e-10, galaxy.header["SLITPOS"])).astype(int)
        around = image[y - 6:y + 7, x - 6:x + 7]
        assert np.unravel_index(np.nanargmax(around), around.shape) == pytest.approx((6, 6), abs=1)

        y = round(float(wcs.world_to_pixel_values(line * 1e-10, star.header["SLITPOS"])[1]))
        columns = np.arange(150, image.shape[1] - 150)
        wavelengths = wcs.pixel_to_world_values(columns, y)[0] * 1e10
        expected = np.interp(wavelengths, star.data["WAVELENGTH"], star.data["COUNTS"])
        summed = image[y - 10:y + 11, columns].sum(axis=0)
        assert np.nanmedian(summed / expected) == pytest.approx(1, abs=0.03)
    sky = np.s_[12:30, 50:-50]
    assert np.nanstd(image[sky] / np.sqrt(fits.getdata(file, "VAR")[sky])) == pytest.approx(1, abs=0.06)


def test_the_barycentric_correction_is_astropys(files, report):
    site = EarthLocation.from_geodetic(*SITE.values())
    raw = fits.getheader(files[-1])

    def correction(time):
        with iers.conf.set_temp("auto_download", False):
            target = SkyCoord(raw["RA"], raw["DEC"], unit="deg")
            return target.radial_velocity_correction("barycentric", time, site).to_value("km/s")

    middle = Time(raw["DATE-OBS"]) + raw["EXPTIME"] / 2 * u.s
    frame = fits.getheader(report["frames"][-1]["reduced"])
    assert frame["BARYCORR"] == pytest.approx(correction(middle), abs=1e-4)
    whole = fits.getheader(report["spectra"][-1]["file"])
    assert Time(whole["DATE-OBS"]).mjd < whole["MJD-AVG"] < middle.mjd
    assert whole["BARYCORR"] == pytest.approx(correction(Time(whole["MJD-AVG"], format="mjd")), abs=1e-3)


@pytest.mark.filterwarnings("ignore")  # astropy's table of the Earth's rotation is old
def test_a_pointing_of_1950_is_precessed(files, tmp_path):
    site, raw = EarthLocation.from_geodetic(*SITE.values()), fits.getheader(files[-1])
    target = SkyCoord(raw["RA"], raw["DEC"], unit="deg")
    old = target.transform_to(FK4(equinox="B1950"))
    for file in files[-2:]:
        with fits.open(file) as hdus:
            hdus[0].header.update(RA=old.ra.deg, DEC=old.dec.deg, EQUINOX=1950.0)
            del hdus[0].header["AIRMASS"]
            hdus.writeto(tmp_path / file.name)
    report = reduce(tmp_path / "out", *files[:-4], *tmp_path.glob("*.fits"), "--products", "stacks")
    header = fits.getheader(report["spectra"][0]["file"])
    assert SkyCoord(header["RA"], header["DEC"], unit="deg").separation(target).arcsec < 1
    middle = Time(header["MJD-AVG"], format="mjd")
    with iers.conf.set_temp("auto_download", False):
        velocity = target.radial_velocity_correction("barycentric", middle, site).to_value("km/s")
        secant = target.transform_to(AltAz(obstime=middle, location=site)).secz.value
    assert header["BARYCORR"] == pytest.approx(velocity, abs=1e-3)
    assert header["AIRMASS"] == pytest.approx(secant * (1 - 0.0012 * (secant**2 - 1)), rel=0.004)
