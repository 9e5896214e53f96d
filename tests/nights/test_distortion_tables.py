"""Distortion from lookup tables, in a recipe and in a frame's own file."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS, DistortionLookupTable, Sip
from programs import reduce, run

WIDTH, HEIGHT = 160, 121
Y, X = np.indices((HEIGHT, WIDTH), dtype=float)
CARDS = dict(IMAGETYP="object", EXPTIME=1, CTYPE1="RA---TAN", CTYPE2="DEC--TAN", CRVAL1=30.0, CRVAL2=40.0,
             CRPIX1=70.0, CRPIX2=50.0, CD1_1=-1e-4, CD2_2=1e-4)
PIXELS = np.random.default_rng(1).poisson(100, (HEIGHT, WIDTH)).astype("u2")


def offsets(ripple=0.0):
    """Smooth, but no polynomial."""
    dx = 2 * np.sin(X / 70) * np.cos(Y / 90) + ripple * np.sin(X / 2)
    return dx.astype("f4"), (1.5 * np.exp(-((X - 60)**2 + (Y - 80)**2) / 9000)).astype("f4")


def reduced(folder, *arguments):
    """The warnings, and the WCS of each reduced frame."""
    report = reduce(folder / "out", folder / "a.fits", "--set", "registration.method=off", *arguments)
    warnings = " ".join(warning for frame in report["frames"] for warning in frame.get("warnings", []))
    paths = sorted((folder / "out/reduced").iterdir())
    return warnings, [WCS(fits.getheader(path, "SCI"), fix=False) for path in paths]


def misfit(found, x, y, sky):
    return found.pixel_to_world(x, y).separation(sky).deg.max() / 1e-4


def with_tables(folder, dx, dy):
    fits.writeto(folder / "x.fits", dx)
    fits.writeto(folder / "y.fits", dy)
    fits.writeto(folder / "a.fits", PIXELS, fits.Header(CARDS))
    (folder / "recipe.toml").write_text('distortion.tables = ["x.fits", "y.fits"]')
    return "--recipe", folder / "recipe.toml"


def test_a_recipes_tables_are_followed(tmp_path):
    dx, dy = offsets()
    warnings, (found,) = reduced(tmp_path, *with_tables(tmp_path, dx, dy))
    assert misfit(found, X, Y, WCS(fits.Header(CARDS)).pixel_to_world(X + dx, Y + dy)) < 0.005
    assert "distortion" not in warnings


def test_tables_that_cannot_be_followed_are_reported(tmp_path):
    warnings, _ = reduced(tmp_path, *with_tables(tmp_path, *(table[:100] for table in offsets(ripple=0.2))))
    assert "followed only to 0." in warnings and "160 x 100" in warnings


@pytest.mark.parametrize("dx, message", [(X.astype("f4"), "not positions"),
                                         (np.zeros((50, 50), "f4"), "50 x 50"),
                                         (np.full(X.shape, np.nan, "f4"), "nan")])
def test_unusable_tables_are_refused(tmp_path, dx, message):
    flags = with_tables(tmp_path, dx, offsets()[1])
    assert message in run("reduce", tmp_path / "a.fits", "--out", tmp_path / "out", *flags, expect=2).stderr


def file_with_tables(ripple=0.0):
    wcs = WCS(fits.Header(CARDS | dict(CTYPE1="RA---TAN-SIP", CTYPE2="DEC--TAN-SIP")))
    a, b = np.zeros((2, 3, 3))
    a[2, 0], b[1, 1] = 2e-4, -1e-4
    wcs.sip = Sip(a, b, None, None, wcs.wcs.crpix)
    tables = [DistortionLookupTable(table, (1.0, 1.0), (1.0, 1.0), (1.0, 1.0)) for table in offsets(ripple)]
    wcs.cpdis1, wcs.cpdis2 = tables
    wcs.det2im1 = DistortionLookupTable(0.1 * offsets()[1], (1.0, 1.0), (1.0, 1.0), (1.0, 1.0))
    hdus = wcs.to_fits(relax=True)
    hdus[0].data = PIXELS
    hdus[0].header.update(IMAGETYP="object", EXPTIME=1)
    return wcs, hdus


def test_each_detector_follows_its_files_tables(tmp_path):
    wcs, hdus = file_with_tables()
    hdus[0].header["TRIMSEC"] = f"[9:{WIDTH},4:{HEIGHT}]"
    chips = [fits.ImageHDU(PIXELS, hdus[0].header, name="SCI", ver=chip) for chip in (1, 2)]
    fits.HDUList([fits.PrimaryHDU(), *chips, *hdus[1:]]).writeto(tmp_path / "a.fits")
    warnings, found = reduced(tmp_path)
    x, y = X[3:, 8:], Y[3:, 8:]
    assert [misfit(each, x - 8, y - 3, wcs.pixel_to_world(x, y)) < 0.005 for each in found] == [True, True]
    assert "WCS" not in warnings


def test_a_files_tables_that_are_rough_or_missing_are_reported(tmp_path):
    _, hdus = file_with_tables(ripple=0.2)
    hdus.writeto(tmp_path / "rough.fits")
    hdus[:1].writeto(tmp_path / "missing.fits")
    assert "lookup tables are followed only to" in run("inspect", tmp_path / "rough.fits").stdout
    assert "lacks the extension WCSDVARR 1" in run("inspect", tmp_path / "missing.fits").stdout
