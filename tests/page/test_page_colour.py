"""A colour camera, live: the page, the preview and the clients."""

import io

import numpy as np
import pytest
from astropy.io import fits
from browser import fetch, insight
from matplotlib.image import imread
from programs import Night

STAR = (150, 110, 20000)  # x, y and ADU/s


@pytest.fixture(scope="module")
def colour_night(tmp_path_factory):
    return Night(tmp_path_factory.mktemp("colour"), "--colour", "--size", "320x256", "--frames", 6,
                 "--calibrations", 3, "--dither", 7, "--stars", 150, "--add-star", ",".join(map(str, STAR)))


def test_a_live_colour_stack_is_shown_and_measured(daemon, open_page, colour_night):
    daemon.run("submit", colour_night.folder)
    [listed] = daemon.observations()
    observation = daemon.refine(listed["id"])
    page = open_page(daemon)
    page.wait_for("#caption", "Live stack: 6 frames")

    def sky():
        return np.array([page.colour(x, y)[:3] for x in range(-200, 200, 31) for y in (-150, 70, 160)])

    shades = sky()
    assert np.ptp(shades, axis=1).mean() > 3 and np.ptp(np.median(shades, axis=0)) < 20
    _, parts = page.cursor(*page.offset_of(*STAR[:2]))
    red, green, blue = (float(part.split()[1]) for part in parts[1:4])
    assert red / green == pytest.approx(0.6, abs=0.15) and blue / green == pytest.approx(0.45, abs=0.15)
    page.choose("#colours", "Red")
    page.until(lambda: not sky()[:, 1:].any(), "the grey image in red")

    star = insight(daemon, "MeasureStar", observation, position={"x": STAR[0], "y": STAR[1]}, reach=3)["star"]
    assert star["flux"] == pytest.approx(STAR[2] * (0.6 + 2 + 0.45) / 4, rel=0.05)
    for _ in "live", "finished":
        thumbnail = imread(io.BytesIO(fetch(daemon, f"/page/thumbnail?observation={observation}")))
        assert thumbnail.shape[2] == 3 and np.ptp(np.median(thumbnail, axis=(0, 1))) < 0.02
        daemon.run("finish", observation)


def test_a_field_in_two_filters_is_offered_in_colour(daemon, open_page, ccd_night, tmp_path):
    for band, paths in ("B", ccd_night.science[:2]), ("V", ccd_night.science[2:4]):
        for path in paths:
            with fits.open(path) as hdus:
                hdus[0].header["FILTER"] = band
                hdus.writeto(tmp_path / path.name)
    daemon.run("submit", tmp_path)
    page = open_page(daemon)
    page.wait_for("#filters", "In colour")
    address = page.find("#filters").get_attribute("href")
    assert imread(io.BytesIO(fetch(daemon, address[address.index("/page/"):]))).shape[2] == 3
