"""One half of a simulated night less the stack of its other half, through `nightjar reduce`."""

from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.stats import mad_std
from astropy.wcs import WCS
from programs import Night, reduce

SKY = "--kind", "ccd", "--size", 384, "--frames", 10, "--calibrations", 3, "--stars", 900, "--wcs", "rough"


def stack_of(out: Path, night: Night, frames: slice, *flags: object) -> tuple[Path, list[str]]:
    report = reduce(out, *night.calibrations, *night.science[frames], "--products", "stacks", *flags)
    (entry,) = report["stacks"]
    return out / entry["file"], entry["warnings"]


@pytest.fixture(scope="module")
def unchanged(tmp_path_factory):
    """The night, whose second half has worse seeing, and the stack of its first half."""
    folder = tmp_path_factory.mktemp("unchanged")
    night = Night(folder / "raw", *SKY, "--bad-seeing", "6,10,4.2")
    return night, stack_of(folder / "first", night, slice(5))[0]


def test_an_unchanged_field_gives_no_candidate_whichever_night_is_the_template(unchanged, tmp_path):
    night, first = unchanged
    second, _ = stack_of(tmp_path / "second", night, slice(5, 10), "--template", first)
    again, _ = stack_of(tmp_path / "again", night, slice(5), "--template", second)
    for path, blurred in (second, "template"), (again, "science"):
        with fits.open(path) as hdus:
            assert len(hdus["CANDIDATES"].data) == 0 and hdus["DIFFERENCE"].header["BLURRED"] == blurred
            assert mad_std(hdus["SCORE"].data, ignore_nan=True) == pytest.approx(1, abs=0.05)
            assert np.isfinite(hdus["SCORE"].data).sum() > 0.8 * 384**2
    assert np.array_equal(fits.getdata(first, "SCI"), fits.getdata(again, "SCI"), equal_nan=True)


def test_a_star_that_the_template_lacks_has_its_row_its_cutouts_and_its_forced_flux(unchanged, tmp_path):
    night, first = unchanged
    with fits.open(first) as hdus:
        pixels, header = hdus["SCI"].data, hdus["SCI"].header
        y, x = np.indices(pixels.shape)
        middle = np.where(np.hypot(x - 200, y - 200) < 120, np.nan_to_num(pixels), 0)
        row, column = np.unravel_index(np.argmax(middle * (middle < 300)), pixels.shape)
        stars = hdus["SCI"].copy()
    row, column = np.add(np.unravel_index(middle[row - 4:row + 5, column - 4:column + 5].argmax(), (9, 9)),
                         (row - 4, column - 4))
    star = np.hypot(x - column, y - row) < 10
    flux = pixels[star].sum()
    stars.data[star] = np.random.default_rng(1).normal(0, mad_std(pixels, ignore_nan=True), star.sum())
    fits.PrimaryHDU(stars.data * 1e-3 + 7, WCS(header).to_header()).writeto(tmp_path / "survey.fits")

    path, _ = stack_of(tmp_path / "out", night, slice(5, 10), "--template", tmp_path / "survey.fits")
    with fits.open(path, checksum=True) as hdus:
        (found,), cutouts = hdus["CANDIDATES"].data, hdus["CUTOUTS"].data
        assert found["FLUX"] == pytest.approx(flux, rel=0.05)
        for name in "SCI", "DIFFERENCE", "SCORE":
            place = WCS(hdus[name].header).all_pix2world(found["X"], found["Y"], 0)
            assert place == pytest.approx([found["RA"], found["DEC"]], abs=1e-7)
        half, at_x, at_y = cutouts.shape[1] // 2, round(found["X"]), round(found["Y"])
        square = hdus["DIFFERENCE"].data[at_y - half:at_y + half + 1, at_x - half:at_x + half + 1]
        assert np.array_equal(cutouts[2], square, equal_nan=True)

    path, _ = stack_of(tmp_path / "forced", night, slice(5, 10), "--template", tmp_path / "survey.fits",
                       "--set", f"difference.positions=[[{found['RA']}, {found['DEC']}]]")
    assert fits.getdata(path, "FORCED")["FLUX"] == pytest.approx([found["FLUX"]], rel=1e-4)


def test_a_template_whose_stars_are_of_another_field_costs_nothing_else_and_is_named(unchanged, tmp_path):
    night, first = unchanged
    pixels, header = fits.getdata(first, "SCI", header=True)
    fits.PrimaryHDU(pixels[::-1], WCS(header).to_header()).writeto(tmp_path / "mirrored.fits")
    path, warnings = stack_of(tmp_path / "out", night, slice(5), "--template", tmp_path / "mirrored.fits")
    assert any("mirrored.fits is not subtracted" in line and "do not match" in line for line in warnings)
    with fits.open(path) as hdus:
        assert "DIFFERENCE" not in hdus and np.array_equal(hdus["SCI"].data, pixels, equal_nan=True)


def test_a_template_among_the_earlier_products_is_not_overwritten(unchanged, tmp_path):
    night, _ = unchanged
    first, _ = stack_of(tmp_path, night, slice(5))
    before = first.read_bytes()
    second, _ = stack_of(tmp_path, night, slice(5, 10), "--template", first, "--overwrite")
    assert first.read_bytes() == before and len(fits.getdata(second, "CANDIDATES")) == 0
