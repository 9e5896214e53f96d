"""The real frames of ../shared/data against the reference values in its sky-* folders."""

import json

import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import WCS
from programs import reduce, run

TRES1 = 286.019967, 36.647304


def arcseconds_from(ra, dec, *reference):
    return SkyCoord(ra, dec, unit="deg").separation(SkyCoord(*reference, unit="deg")).arcsec


def test_lick_frames_solve_in_a_thin_selection_from_gaia(shared, tmp_path):
    folder = shared / "data" / "sky-lick-ngc6819"
    report = reduce(tmp_path, folder, "--catalog", folder / "FOV_6819_GEDR3_GMM_5D_RV.csv")
    centres = {"d3162": (295.336725, 40.159343), "d3163": (295.336728, 40.159324),
               "d3164": (295.336757, 40.159312)}
    for name, centre in centres.items():
        wcs = WCS(fits.getheader(tmp_path / "reduced" / f"{name}.fits", "SCI"), fix=False)
        assert arcseconds_from(*wcs.all_pix2world(511.5, 511.5, 0), *centre) < 0.03
    solved = report["stacks"][0]["solved"]
    assert solved["scale"] == pytest.approx(0.3707, abs=2e-4)
    assert solved["angle"] == pytest.approx(182.04, abs=0.02)
    assert solved["mirrored"] and solved["stars"] >= 50 and solved["residual"] < 0.04


def test_a_raw_frame_with_no_pointing_solves_in_tycho(shared):
    solved = json.loads(run("solve", shared / "data/ccd-umd-sbig-tres1/science/tres1-020.fit", "--json",
                            "--catalog", shared / "data/sky-tycho2-tres1/catalog.csv").stdout)
    assert arcseconds_from(solved["ra"], solved["dec"], *TRES1) < 0.3
    assert solved["scale"] == pytest.approx(2.3744, abs=1e-3)
    assert solved["angle"] == pytest.approx(0.17, abs=0.03)
    assert solved["mirrored"] and solved["stars"] >= 18 and solved["order"] == 1


def test_a_real_field_does_not_solve_in_another_ones_catalogue(shared):
    run("solve", shared / "data/sky-lick-ngc6819/science/d3162.fits", "--catalog",
        shared / "data/sky-tycho2-tres1/catalog.csv", expect=1)
