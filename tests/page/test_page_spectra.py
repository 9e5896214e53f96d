"""Spectra on the page, their goals in the API and in `nightjar watch`, and the night's report of them."""

import re
import urllib.error

import numpy as np
import programs
import pytest
from astropy.io import fits
from browser import insight
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.keys import Keys

CADENCE = 320  # seconds from one simulated frame to the next
ROWS = 96


@pytest.fixture(scope="module")
def slit(tmp_path_factory):
    night = programs.Night(tmp_path_factory.mktemp("slit"), "--kind", "longslit", "--size", f"640x{ROWS}",
                           "--frames", 9, "--calibrations", 3, "--object", "Galaxy")
    night.galaxy, night.star = night.truth["objects"]
    night.h_alpha = night.galaxy["lines"][8]
    return night


@pytest.fixture
def galaxy(daemon, slit):
    """The id of an observation that has the night's first three frames."""
    daemon.run("submit", *slit.calibrations, *slit.science[:3])
    return daemon.refine(next(one["id"] for one in daemon.observations() if one["target"] == "Galaxy"))


@pytest.fixture
def spectra(open_page, daemon, galaxy):
    page = open_page(daemon)
    page.driver.execute_script("location.hash = arguments[0]", galaxy)
    page.wait_for("#spectrum-caption", "3 frames")
    page.until(lambda: len(page.all("#slit-objects span")) == 2, "the objects")
    return page


def shown_span(page):
    label = page.find("#spectrum-graph").get_attribute("aria-label")
    return [float(end) for end in re.match(r"The spectrum from (\d+) to (\d+)", label).groups()]


def offset_of(page, wavelength=None, position=None):
    """From the centre of the 2-D spectrum, found from the readout as a user would."""
    def read(x, y):
        page.point("#slit", x, y)
        said = page.text("#spectrum-readout").split()
        return float(said[0]), float(said[-1])

    (w0, p0), (w1, p1) = read(-200, 40), read(200, -40)
    return (0 if wavelength is None else round(-200 + 400 * (wavelength - w0) / (w1 - w0)),
            0 if position is None else round(40 - 80 * (position - p0) / (p1 - p0)))


def brightness(page, x, y):
    return page.driver.execute_script("""
        const canvas = document.querySelector('#slit-picture');
        const [x, y] = [canvas.width / 2 + arguments[0], canvas.height / 2 + arguments[1]];
        const pixels = canvas.getContext('2d').getImageData(x - 1, y - 1, 3, 3).data;
        return pixels.filter((_, i) => i % 4 === 0).reduce((a, b) => a + b) / 9""", x, y)


def value_in_graph(page, x):
    """The spectrum and its noise, under a place so far from the centre of the 2-D spectrum."""
    above, graph = page.find("#slit").rect, page.find("#spectrum-graph").rect
    apart = (above["x"] + above["width"] / 2) - (graph["x"] + graph["width"] / 2)
    page.point("#spectrum-graph", x + apart, 0)
    return [float(number) for number in page.wait_for("#spectrum-readout", "±").split(" · ")[-1].split("±")]


@pytest.mark.firefox
def test_both_spectra_show_a_line_at_its_wavelength_and_zoom_together(spectra, daemon, slit):
    page, position = spectra, slit.galaxy["slit_position"]
    page.point("#slit", *offset_of(page, position=position), click=True)
    page.wait_for("#slit-objects .shown", f"{position:.0f}")
    page.choose("#quantity", "Counts")
    whole = shown_span(page)
    for _ in range(2):
        x, y = offset_of(page, slit.h_alpha, position)
        page.until(lambda: brightness(page, x, y) > 250, "the line in the 2-D spectrum")
        assert brightness(page, x, y + 30) < 200
        assert value_in_graph(page, x)[0] == pytest.approx(max(slit.galaxy["counts"]), rel=0.25)
        page.click("#zoom-in")
    low, high = shown_span(page)
    assert high - low == pytest.approx((whole[1] - whole[0]) / 4, abs=2)
    page.click("#zoom-all")

    page.choose("#line-list", "Emission")
    page.type("#redshift", f"{slit.h_alpha / 6564.61 - 1:.6f}")
    marked = re.search(r"Hα at (\d+)", page.find("#spectrum-graph").get_attribute("aria-label"))
    assert float(marked[1]) == pytest.approx(slit.h_alpha, abs=1)

    noise = value_in_graph(page, -250)[1]
    page.choose("#smoothing", "Mean of 11")
    assert value_in_graph(page, -251)[1] == pytest.approx(noise / 11**0.5, rel=0.3)
    daemon.run("submit", slit.science[3])
    page.wait_for("#spectrum-caption", "4 frames")
    assert "e/s/Å" in page.text("#summary") and page.text("#sky-heading") == "Sky, e/s"
    page.resize(390, 844)
    page.until(lambda: page.driver.execute_script("return document.documentElement.scrollWidth") <= 390,
               "a page no wider than the phone")
    page.click("#detector")
    page.wait_for("#caption", "4 frames")
    assert "Chosen frame" not in page.text("#layer")


def test_a_click_on_empty_slit_adds_an_object_that_finishing_keeps(spectra, daemon, galaxy, tmp_path):
    page = spectra
    page.point("#slit", *offset_of(page, position=25), click=True)
    page.until(lambda: len(page.all("#slit-objects span")) == 3, "the placed object")
    page.wait_for("#slit-objects .shown", "25")
    daemon.run("finish", galaxy)
    daemon.run("fetch", galaxy, "--out", tmp_path / "spectra.fits")
    with fits.open(tmp_path / "spectra.fits") as file:
        placed = [hdu.header["SLITPOS"] for hdu in file if hdu.name == "SPECTRUM" and hdu.header["PLACED"]]
    assert placed == pytest.approx([25], abs=0.6)
    page.wait_for("#finish", "Finish again")
    page.click("#unplace")
    page.until(lambda: len(page.all("#slit-objects span")) == 2, "the object to go")
    page.wait_for("#troubles", "finish it again")


def test_a_dragged_range_reaches_its_goal_about_when_the_page_said(spectra, daemon, slit, galaxy):
    page = spectra
    page.point("#slit", *offset_of(page, position=slit.galaxy["slit_position"]), click=True)
    page.wait_for("#slit-objects .shown", f"{slit.galaxy['slit_position']:.0f}")
    graph = page.find("#spectrum-graph")
    ActionChains(page.driver, 0).move_to_element_with_offset(graph, -300, 0).click_and_hold() \
        .move_by_offset(200, 0).release().perform()
    page.type("#range-goal", "100", Keys.ENTER)
    ratio = page.number(".target .ratio")
    goal = round(1.5 * ratio, 1)  # which takes 2.25 times the frames
    page.retype(".target input", str(goal))
    target = programs.wait_until(lambda: [one for one in insight(daemon, "ListTargets", galaxy)["targets"]
                                          if one["goal"] == goal])[0]
    assert target["forecast"]["secondsLeft"] == pytest.approx(3.75 * CADENCE, rel=0.03)
    daemon.run("submit", *slit.science[3:5])
    page.wait_for("#spectrum-caption", "5 frames")
    page.until(lambda: page.number(".target .ratio") > ratio, "the target to follow")
    page.wait_for(".target .forecast", "About")
    daemon.run("submit", *slit.science[5:9])
    page.wait_for(".target .forecast", "reached")


def test_the_api_gives_the_true_spectrum_and_its_true_ratio(daemon, slit, galaxy):
    answer = insight(daemon, "GetSpectrum", galaxy, slitPosition=slit.galaxy["slit_position"])
    spectrum = {name: np.array(values, float) for name, values in answer["spectrum"].items()}
    inside = (spectrum["wavelength"] > 6000) & (spectrum["wavelength"] < 6500)
    for name in ("counts", "flux"):
        truth = np.interp(spectrum["wavelength"], slit.galaxy["wavelength"], slit.galaxy[name])[inside]
        assert np.nanmean(spectrum[name][inside] / truth) == pytest.approx(1, abs=0.04)
    marked = dict(low=6000, high=6500, slitPosition=slit.galaxy["slit_position"])
    target = insight(daemon, "MarkTarget", galaxy, name="blue", goal=50, range=marked)["target"]
    scatter = np.nanstd(spectrum["flux"][inside] - truth)
    assert target["snr"] == pytest.approx(truth.mean() / scatter, rel=0.15)


def test_marks_survive_a_restart_and_watch_waits_for_the_goal(daemon, slit, galaxy):
    marked = dict(low=6000, high=6500, bin=10, slitPosition=slit.star["slit_position"])
    snr = insight(daemon, "MarkTarget", galaxy, name="star", goal=2, range=marked)["target"]["snr"]
    insight(daemon, "PlaceObject", galaxy, slitPosition=25)
    assert daemon.stop() == 0
    daemon.start()
    after = programs.wait_until(lambda: insight(daemon, "ListTargets", galaxy)["targets"][0].get("snr"))
    assert after == pytest.approx(snr, rel=0.05)
    assert insight(daemon, "GetSpectrum", galaxy)["placed"] == [25]

    watch = programs.Process("nightjar", "watch", galaxy, "--range", "6000-6500", "--bin", 10,
                             "--slit-position", slit.star["slit_position"], "--goal", 1.3 * snr,
                             "--until-goal", "--json", "--server", daemon.address)
    try:
        while watch.next("target")["forecast"]["outlook"] != "growing":
            pass
        daemon.run("submit", *slit.science[3:7])
        assert watch.wait() == 0
    finally:
        watch.process.kill()
    assert "outside the spectrum" in daemon.run("watch", galaxy, "--range", "20000,21000", "--until-goal",
                                                expect=1).stdout


def test_an_object_placed_after_finishing_asks_for_another_and_a_range_does_not(daemon, galaxy):
    def asks():
        return "finish it again" in daemon.run("status", galaxy).stderr

    daemon.run("finish", galaxy)
    insight(daemon, "MarkTarget", galaxy, name="any", goal=500, range=dict(low=6000, high=6500))
    assert not asks()
    insight(daemon, "PlaceObject", galaxy, slitPosition=25)
    assert asks()


def test_a_placed_object_is_there_at_once_and_takes_no_range_from_another(daemon, slit, galaxy):
    insight(daemon, "MarkTarget", galaxy, name="any", goal=500, range=dict(low=6000, high=6500))
    insight(daemon, "PlaceObject", galaxy, slitPosition=25)
    assert insight(daemon, "GetSpectrum", galaxy)["objects"][0]["slitPosition"] == pytest.approx(25, abs=0.6)
    [target] = insight(daemon, "ListTargets", galaxy)["targets"]
    assert target["range"]["slitPosition"] == pytest.approx(slit.star["slit_position"], abs=0.5)


def test_what_makes_no_sense_for_a_spectrum_is_refused(daemon, galaxy):
    for call, message, words in [
            ("MarkTarget", dict(name="a", goal=5, position=dict(x=1, y=1)), "mark a range"),
            ("MarkTarget", dict(name="a", goal=5, range=dict(low=7000, high=6000)), "must rise"),
            ("PlaceObject", dict(slitPosition=5000), "no slit"),
            ("PlaceObject", dict(slitPosition="NaN"), "no slit")]:
        with pytest.raises(urllib.error.HTTPError) as refusal:
            insight(daemon, call, galaxy, **message)
        assert words in refusal.value.read().decode()
    assert "for a spectrograph" in daemon.run("simulate", "--hard-objects", expect=2).stderr
    assert "two rising wavelengths" in daemon.run("watch", galaxy, "--range", "6500", expect=2).stderr


def test_the_nights_report_plots_the_spectra_the_traces_and_the_arc(slit, tmp_path):
    programs.reduce(tmp_path, *slit.calibrations, *slit.science[:2])
    sections = (tmp_path / "report.html").read_text().split("<section>")
    section = next(part for part in sections if "<h2>Galaxy" in part)
    places = sorted(float(place) for place in re.findall(r"at ([\d.]+) on the slit", section))
    assert places == pytest.approx([slit.galaxy["slit_position"], slit.star["slit_position"]], abs=0.5)
    traces = section.split("<h3>Traces")[1].split("</figure>")[0]
    assert (traces.count('class="signal"'), traces.count('class="edge"')) == (2, 2)
    residuals = [float(px) for px in re.findall(r'"used"[^>]*><title>[\d.]+ Å: (\S+) px', section)]
    assert len(residuals) > 20 and np.std(residuals) < 0.15
    assert section.count("<img") == section.count("<h3>Calibrations") == 1
    assert "nan" not in re.sub(r'src="[^"]*"', "", section).split("<h3>Spectra")[1]
