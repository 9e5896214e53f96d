"""The image: its layers, its look, and what is under the cursor."""

import io
import json

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import WCS
from browser import fetch
from field import BRIGHT
from selenium.webdriver.common.keys import Keys


def stack_of(daemon, observation):
    """SCI, and the stack coordinates of its first pixel."""
    summary = daemon.observations()[0]["stack"]
    hdu = fits.open(io.BytesIO(fetch(daemon, f"/download/stack?observation={observation}")))["SCI"]
    return hdu, summary["origin_x"], summary["origin_y"]


@pytest.mark.firefox
def test_the_cursor_reads_the_true_value_and_sky_position(page, daemon, observation):
    page.find("#map").send_keys("+")
    page.until(lambda: page.all("#map.magnified"), "the zoom")

    def agrees():  # refinement may change the stack between the two readings
        (x, y), (value, *_, sky) = page.cursor(37, -21)
        hdu, x0, y0 = stack_of(daemon, observation)
        truth = WCS(hdu.header, fix=False).pixel_to_world(x - x0, y - y0)
        assert SkyCoord(sky, unit=("hourangle", "deg")).separation(truth).arcsec < 0.03
        return float(value.split()[0]) == pytest.approx(hdu.data[y - y0, x - x0], rel=1e-5)

    page.until(agrees, "the downloaded stack's value")
    north, east = page.find("#compass-north").rect, page.find("#compass-east").rect
    assert north["y"] < east["y"] - 20 and east["x"] < north["x"] - 20


@pytest.mark.firefox
def test_stars_are_drawn_where_they_are_in_each_look(page):
    star = page.offset_of(*BRIGHT[:2])

    def sky():
        return np.median([page.colour(x, -50)[0] for x in range(-70, 70, 20)])

    assert page.colour(*star) == [255, 255, 255, 255]
    assert sky() < 200
    zscale = page.number("#high")
    page.choose("#limits", "Min to max")
    page.until(lambda: page.number("#high") > 10 * zscale, "wider limits")
    for stretch in ("Asinh", "Log"):
        darker = sky()
        page.choose("#stretch", stretch)
        page.until(lambda: sky() > darker, f"a brighter sky with {stretch}")
    page.choose("#limits", "99%")
    page.choose("#colours", "Inverted")
    page.until(lambda: page.colour(*star) == [0, 0, 0, 255], "a black star")


def test_each_layer_shows_its_own_pixels(page, field):
    def value_in(layer):
        page.choose("#layer", layer)
        page.wait_for("#caption", f"{layer}: ")
        assert page.colour(0, 0)[3] == 255
        pixel, rest = page.cursor(3, 2)
        return pixel, float(rest[0].split()[0])

    (x, y), raw = value_in("Raw frame")
    assert raw == fits.getdata(field.science[8])[y, x]
    assert value_in("Sky")[1] == pytest.approx(400, rel=0.15)
    assert abs(value_in("Latest frame")[1]) < 30
    assert 0.1 < value_in("Weight")[1] < 1
    for layer in ("Stack flags", "Frame flags"):
        page.choose("#layer", layer)
        page.wait_for("#caption", layer)
        assert "cosmic ray" in page.text("#flag-key")

    page.click("#blink")
    for caption in (f"Frame {field.science[8].name}", "Live stack") * 2:
        page.wait_for("#caption", caption)


def test_the_view_holds_still_while_the_stack_grows(open_page, daemon, field, tmp_path):
    def view():
        return [(page.on_screen(*at), page.cursor(*at)[0]) for at in ((-100, 80), (150, -40))]

    page = open_page(daemon)
    page.wait_for("#welcome", "No science frames")
    daemon.run("submit", *field.calibrations, field.science[0])
    page.wait_for("#caption", "Live stack: 1 frame")
    before = view()
    daemon.run("submit", *field.science[1:7])
    page.wait_for("#caption", "Live stack: 7 frames")
    assert daemon.observations()[0]["stack"]["origin_x"] < -10
    assert view() == before
    daemon.run("submit", field.rewrite(7, tmp_path, np.zeros_like), expect=None)
    page.wait_for("#troubles", "The last frame was rejected")
    assert view() == before


def test_a_stack_of_10000_pixels_zooms_to_single_pixels(open_page, daemon):
    daemon.run("simulate", "--kind", "ccd", "--size", "10000x256", "--frames", 1, "--calibrations", 0)
    page = open_page(daemon)
    page.wait_for("#caption", "Live stack: 1 frame")
    assert page.cursor(200, 0)[0][0] - page.cursor(-200, 0)[0][0] > 4000
    ruler = page.find("#ruler")  # which changes when a zoom ends. Until then, Leaflet ignores the keys.
    for _ in range(4):
        before = ruler.get_property("outerHTML")
        page.find("#map").send_keys(Keys.SHIFT, "=")  # three steps at once
        page.until(lambda: ruler.get_property("outerHTML") != before, "the zoom")
    assert page.cursor(64, 0)[0][0] - page.cursor(-64, 0)[0][0] == 2
    page.until(lambda: page.colour(0, 0)[3] == 255, "the tile")
    page.until(lambda: len(page.all("#map canvas")) < 20, "the tiles of earlier zooms to go")


def test_a_binned_tile_is_the_mean_of_the_stack(daemon, observation):
    query = f"observation={observation}&layer=stack"
    tiles = []
    for bin_ in (1, 2):
        revision = json.loads(fetch(daemon, f"/page/state?{query}"))["observations"][0]["revision"]
        data = fetch(daemon, f"/page/tiles?{query}&bin={bin_}&at=0%200&revision={revision}")
        words = np.frombuffer(data, "<u2", offset=12).astype("<u4") << 16
        left, bottom, width, height = np.frombuffer(data, "<u2", 4, offset=4)
        assert (left, bottom) == (0, 0) and (width < 256) == (bin_ == 2)
        tiles.append((words.view("<f4") + np.frombuffer(data, "<f4", 1)).reshape(height, width))
    means = tiles[0].reshape(128, 2, 128, 2).mean(axis=(1, 3))
    np.testing.assert_allclose(tiles[1][:128, :128], means, rtol=0.01, atol=0.05)
