"""Limits that hold, a view that stays on its sky, and clicks that miss a star."""

import io
import json
import urllib.error
import urllib.parse

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import WCS
from browser import fetch, insight
from field import BRIGHT, FAINT
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.expected_conditions import alert_is_present

pytestmark = pytest.mark.firefox


def test_held_and_typed_limits_hold_in_every_layer_and_in_blink(page, field):
    def limits():
        return [float(page.find(end).get_property("textContent")) for end in ("#low", "#high")]

    first = limits()
    page.click("#hold")
    page.choose("#layer", "Latest frame")
    page.wait_for("#caption", "Latest frame")
    assert limits() == first
    for end, value in ("#held-high", "3000"), ("#held-low", "-1000"):
        page.retype(end, value)
    page.until(lambda: abs(page.colour(3, 2)[0] - 255 / 4) < 4, "the sky a quarter of the way to white")

    page.click("#blink")
    page.point_in_image(3, 2)
    for caption, estimated in (f"Frame {field.science[8].name}", True), ("Live stack", False):
        page.wait_for("#caption", caption)
        assert limits() == [-1000, 3000]
        page.until(lambda: ("about" in page.text("#readout")) == estimated, f"the readout of {caption}")
    page.click("#hold")
    page.until(lambda: limits()[1] < 100, "limits from the pixels")


def test_a_change_of_layer_keeps_the_sky_in_place(page, field):
    assert abs(field.truth["frames"][8]["shift_x"]) > 10
    star = page.offset_of(*BRIGHT[:2])
    page.choose("#limits", "Min to max")
    for layer in "Latest frame", "Live stack":
        page.choose("#layer", layer)
        page.wait_for("#caption", layer)
        assert float(page.cursor(*star)[1][0].split()[0]) > 100


@pytest.mark.parametrize("distance", [5, 8, 11])
def test_a_stars_wing_is_no_star_and_attracts_no_mark(idle_daemon, distance):
    daemon, observation = idle_daemon
    beside = {"x": BRIGHT[0] - distance, "y": BRIGHT[1]}
    for reach in range(0, 13):
        star = insight(daemon, "MeasureStar", observation, position=beside, reach=reach)["star"]
        if reach > distance:
            assert star["position"]["x"] == pytest.approx(BRIGHT[0], abs=0.1) and star["fwhm"] < 3.6
        elif reach < distance:
            assert star["position"] == beside and "fwhm" not in star
    with pytest.raises(urllib.error.HTTPError, match="Conflict"):
        insight(daemon, "IdentifyStar", observation, position=beside, magnitude=12)
    marked = insight(daemon, "MarkTarget", observation, name="a", goal=5, position=beside)
    assert marked["target"]["position"] == beside
    insight(daemon, "RemoveTarget", observation, name="a")


def test_a_click_on_a_stars_wing_measures_nothing_and_is_marked_where_it_fell(page, field):
    star = page.offset_of(*BRIGHT[:2])
    page.scroll_in_image(*star, -80)
    page.until(lambda: page.cursor(star[0] - 40, star[1])[0][0] > BRIGHT[0] - 12, "a closer view")
    for distance in 11, 8, 5:
        page.point_in_image(*page.offset_of(BRIGHT[0] - distance, BRIGHT[1]), click=True)
        page.until(lambda: abs(page.number("#star-place", 1) - BRIGHT[0] + distance) < 1, "that place")
        assert "no star here" in page.text("#star-place")
        assert {page.text(f"#star-{figure}") for figure in ("fwhm", "flux", "magnitude")} == {"–"}

    page.type("#known-place", f"{field.bright['ra']} {field.bright['dec']}", Keys.ENTER)
    page.wait_for("#notice", "Could not use this star")
    page.click("#mark button")
    assert page.number(".target .place", -3) == pytest.approx(BRIGHT[0] - 5, abs=1)


def test_a_faint_stars_flux_has_an_error_that_covers_the_truth(page):
    page.point_in_image(*page.offset_of(*FAINT[:2]), click=True)
    flux, error = map(float, page.wait_for("#star-flux", "±").split("±"))
    assert 10 < error < 30 and abs(flux - 0.98 * FAINT[2]) < 2.5 * error


def test_a_slow_answer_leaves_no_other_stars_curve_and_takes_no_new_place(page):
    faint = page.offset_of(*FAINT[:2])
    page.point_in_image(*page.offset_of(*BRIGHT[:2]), click=True)
    page.wait_for("#light-curve", "n=9")
    page.driver.execute_script("""
        const ask = fetch, held = new Promise(resolve => { window.release = resolve; });
        const isSlow = (to, options) => /MarkTarget/.test(to) ||
          /GetLightCurve/.test(to) && Math.abs(JSON.parse(options.body).position.x - arguments[0]) < 5;
        window.fetch = async (to, options) => (isSlow(to, options) && await held, ask(to, options));""",
                               FAINT[0])
    page.find("#mark-place").send_keys(Keys.ENTER)
    page.point_in_image(*faint, click=True)
    page.until(lambda: abs(page.number("#star-place", 1) - FAINT[0]) < 1, "the faint star")
    assert "n=9" not in page.text("#light-curve")
    page.driver.execute_script("release()")
    page.find(".target")
    assert float(page.find("#mark-place").get_property("value").split()[1]) == pytest.approx(FAINT[0], abs=1)


def test_a_wrong_position_is_questioned_and_can_be_taken_back(page, daemon, field, observation):
    def header():
        return fits.getheader(io.BytesIO(fetch(daemon, f"/download/stack?observation={observation}")), "SCI")

    page.click("#finish")
    page.wait_for("#finish", "Finish again")
    page.point_in_image(*page.offset_of(BRIGHT[0] + 6, BRIGHT[1]), click=True)
    page.wait_for("#star-place", "x 150.0")
    assert float(page.find("#mark-place").get_property("value").split()[1]) == pytest.approx(156, abs=1)

    page.type("#known-magnitude", "15")
    page.type("#known-place", f"{field.bright['ra']} {-field.bright['dec']}", Keys.ENTER)
    question = page.until(lambda: alert_is_present()(page.driver), "the question")
    assert "4.01°" in question.text
    question.accept()
    page.wait_for("#troubles", "finish it again")
    assert page.wait_for("#star-magnitude", "±").startswith("15.00")
    page.click("#finish")
    page.until(lambda: header()["CRVAL2"] < 0, "the download to follow")
    assert header()["MAGZERO"] == pytest.approx(15 + 2.5 * np.log10(BRIGHT[2]), abs=0.03)

    blank = insight(daemon, "MeasureStar", observation, position={"x": BRIGHT[0] + 9, "y": BRIGHT[1]})["star"]
    assert "magnitude" not in blank
    page.wait_for("#light-curve", "n=9")  # whose facts move the button
    page.click("#forget")
    page.wait_for("#star-place", "+02:")
    assert page.text("#star-magnitude") == "–"
    page.until(lambda: not page.find("#forget").is_displayed(), "the button to go")


def test_a_reduced_frame_has_the_corrected_pointing_that_the_page_shows(daemon, field, observation):
    sky = {"ra": field.bright["ra"], "dec": field.bright["dec"] + 0.01}
    insight(daemon, "IdentifyStar", observation, position={"x": BRIGHT[0], "y": BRIGHT[1]}, sky=sky)
    frames = json.loads(fetch(daemon, f"/page/state?observation={observation}"))["frames"]
    for number, frame in (8, ""), (0, frames[0]["id"]), (3, frames[3]["id"]):
        query = urllib.parse.urlencode({"observation": observation, "frame": frame})
        wcs = WCS(fits.getheader(io.BytesIO(fetch(daemon, f"/download/reduced?{query}")), "SCI"), fix=False)
        truth = field.truth["frames"][number]
        assert wcs.world_to_pixel_values(sky["ra"], sky["dec"]) == pytest.approx(
            (BRIGHT[0] - truth["shift_x"], BRIGHT[1] - truth["shift_y"]), abs=0.15)


def test_a_frames_readout_agrees_with_its_download_after_a_correction(page, daemon, field, observation):
    sky = {"ra": field.bright["ra"], "dec": field.bright["dec"] + 0.01}
    insight(daemon, "IdentifyStar", observation, position={"x": BRIGHT[0], "y": BRIGHT[1]}, sky=sky)
    page.choose("#layer", "Latest frame")
    page.wait_for("#caption", "Latest frame")
    pixel, rest = page.cursor(60, -40)
    wcs = WCS(fits.getheader(page.download("#frame-rows tr:first-child a:first-of-type"), "SCI"), fix=False)
    shown = SkyCoord(rest[-1], unit=("hourangle", "deg"))
    assert shown.separation(SkyCoord(*wcs.pixel_to_world_values(*pixel), unit="deg")).arcsec < 0.15


def test_a_raw_frame_is_shown_whole_in_the_files_own_pixels(open_page, daemon, field, tmp_path):
    def with_a_bright_margin(pixels):
        pixels[:, :20] = pixels.max()
        return pixels

    path = field.rewrite(0, tmp_path, with_a_bright_margin, TRIMSEC="[21:380,11:384]")
    daemon.run("submit", path)
    page = open_page(daemon)
    page.wait_for("#caption", "1 frame")
    star = page.offset_of(BRIGHT[0] - 20, BRIGHT[1] - 10)
    page.choose("#layer", "Raw frame")
    page.wait_for("#caption", "Raw frame")
    assert page.cursor(*star)[0] == pytest.approx(BRIGHT[:2], abs=1), "the sky stays in place"
    page.point_in_image(*star, click=True)
    assert [page.number("#star-place", word) for word in (1, 3)] == pytest.approx([130, 220], abs=0.3)

    page.click("#fit")
    for place, on_the_sky in ((5, 200), False), ((200, 4), False), ((382, 200), False), ((200, 200), True):
        offset = page.offset_of(*place)
        (x, y), rest = page.cursor(*offset)
        assert (x, y) == pytest.approx(place, abs=1) and (":" in rest[-1]) == on_the_sky
        assert float(rest[0].split()[0]) == fits.getdata(path)[y, x]
        page.until(lambda: page.colour(*offset)[3] == 255, f"the tile at {place}")
    assert page.colour(*page.offset_of(5, 200)) == [255] * 4
