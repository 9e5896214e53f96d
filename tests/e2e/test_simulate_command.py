"""What `nightjar simulate` says of its sky, against the pixels that it writes."""

import csv

import numpy as np
import pytest
import sep
from astropy.io import fits
from astropy.wcs import WCS
from programs import Night, run

SMALL = ["--kind", "ccd", "--size", 160, "--calibrations", 0, "--stars", 0, "--wcs", "true", "--steady"]


def measure(path, source):
    """The ADU/s near a source's sky position, its peak, and how many pixels off its centre is."""
    pixels, header = fits.getdata(path, header=True)
    x, y = map(float, WCS(header, fix=False).world_to_pixel_values(source["ra"], source["dec"]))
    stamp = pixels[round(y) - 12:round(y) + 13, round(x) - 12:round(x) + 13] / header["EXPTIME"]
    stamp -= np.median(stamp[[0, -1]])
    centre = sep.winpos(stamp, 12, 12, 1.5)[:2]
    return stamp.sum(), stamp.max(), np.hypot(centre[0] - 12 + round(x) - x, centre[1] - 12 + round(y) - y)


def test_the_catalogue_and_the_template_have_the_stars_and_not_the_supernova(tmp_path):
    sky = [*SMALL, "--dither", 3, "--add-star", "70,60,20000", "--supernova", "90,100,20000,2"]
    night = Night(tmp_path / "night", *sky, "--frames", 2)
    run("simulate", *sky, "--frames", 0, "--catalog-out", tmp_path / "stars.csv",
        "--template-out", tmp_path / "deep.fits")
    [star], [supernova] = night.truth["stars"], night.truth["supernovae"]
    [row] = csv.DictReader((tmp_path / "stars.csv").read_text().splitlines())
    listed = {key: float(value) for key, value in row.items()}
    assert listed["mag"] == pytest.approx(night.truth["zero_point"] - 2.5 * np.log10(20000), abs=1e-3)

    for path in (*night.science, tmp_path / "deep.fits"):
        flux, _, miss = measure(path, listed)
        assert flux == pytest.approx(star["flux"], rel=0.08) and miss < 0.1
    peaks = [measure(path, supernova)[1] for path in (tmp_path / "deep.fits", *night.science)]
    assert peaks[0] < 50 and peaks[2] > 400
    assert measure(night.science[0], supernova)[0] < 2000


def test_cloud_and_bad_seeing_spoil_the_frames_that_are_named(tmp_path):
    night = Night(tmp_path, *SMALL, "--frames", 4, "--dither", 0, "--add-star", "80,80,20000",
                  "--cloud", "2,2,0.25", "--bad-seeing", "3,3,6")
    fluxes, peaks, _ = np.transpose([measure(path, night.truth["stars"][0]) for path in night.science])
    assert fluxes / fluxes[0] == pytest.approx([1, 0.25, 0.95, 1], abs=0.06)
    assert peaks / peaks[0] == pytest.approx([1, 0.25, 0.27, 1], abs=0.04)
    assert [(frame["transparency"], frame["fwhm"]) for frame in night.truth["frames"]] == [
        (1, 3), (0.25, 3), (1, 6), (1, 3)]


def test_each_detector_sees_its_own_part_of_one_sky(tmp_path):
    places = [(80, 80), (260, 80), (80, 260), (260, 260)]
    stars = [word for x, y in places for word in ("--add-star", f"{x},{y},20000")]
    night = Night(tmp_path, *SMALL, "--frames", 3, "--detectors", "2x2", "--gap", 20, *stars)
    assert [frame["detector"] for frame in night.truth["frames"]] == ["CCD1", "CCD2", "CCD3", "CCD4"] * 3
    for path, star in zip(night.science, night.truth["stars"] * 3):
        flux, _, miss = measure(path, star)
        assert flux == pytest.approx(20000, rel=0.08) and miss < 0.1
    assert len({fits.getval(path, "GAIN") for path in night.science}) == 4


@pytest.mark.parametrize("arguments", [
    ["--cloud", "3,1,0.5"], ["--cloud", "1,2,nan"], ["--bad-seeing", "0,2,5"], ["--supernova", "1,2"],
    ["--supernova", "1,2,3,0.5"], ["--detectors", "4"], ["--detectors", "99x99"],
    ["--detectors", "2x1", "--kind", "nod"], ["--detectors", "2x1", "--detector", "a"]])
def test_a_sky_that_cannot_be_is_refused(tmp_path, arguments):
    assert arguments[0] in run("simulate", "--size", 64, *arguments, "--out", tmp_path, expect=2).stderr
    assert not list(tmp_path.iterdir())
