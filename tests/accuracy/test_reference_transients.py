"""Differences against the reference survey's truth, and against a real night's known values."""

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from programs import reduce
from score_survey import score


def test_a_reference_night_with_a_blunter_template_is_within_every_limit(shared, bin_dir, device, tmp_path):
    figures, missed = score(bin_dir, device, tmp_path, "transient", 2)
    assert not missed and len(figures) >= 16, figures


def test_pluto_is_found_where_it_is_and_where_it_was_and_nothing_else_is(shared, tmp_path):
    sky = shared / "data" / "sky-lick-pluto"
    report = reduce(tmp_path, shared / "data" / "ccd-lick-nickel-pluto", "--products", "stacks",
                    "--catalog", sky / "catalog.csv", "--template", sky / "template.fits")
    rows = fits.getdata(tmp_path / report["stacks"][0]["file"], "CANDIDATES")
    assert list(np.sign(rows["FLUX"])) == [1, -1] and rows["MOVING"].all()
    known = SkyCoord([292.137813, 292.133083], [-22.399942, -22.401937], unit="deg")
    assert SkyCoord(rows["RA"], rows["DEC"], unit="deg").separation(known).arcsec.max() < 0.15
    assert rows["FLUX"][0] == pytest.approx(1730, rel=0.03) and rows["SNR"][0] > 150
    assert rows["MAG"] == pytest.approx([14.36, 14.44], abs=0.06)
