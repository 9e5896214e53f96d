"""The night, the conditions and the controls; and the page by phone, by keyboard and from other sites."""

import csv
import http.server
import io
import signal
import threading
import urllib.error

import pytest
from astropy.io import fits
from browser import fetch
from selenium.webdriver.common.keys import Keys


def download(page, daemon, selector):
    return fetch(daemon, page.find(selector).get_attribute("href").split(daemon.http)[1])


def test_the_night_lists_observations_with_their_troubles(page, daemon, tmp_path):
    assert "9 frames · 90 s" in page.text(".card") and "5σ" in page.text(".card")
    page.until(lambda: page.find(".card img").get_property("naturalWidth") > 50, "the thumbnail")

    daemon.run("simulate", "--kind", "ccd", "--size", 256, "--frames", 2, "--calibrations", 0, "--seed", 5,
               "--object", "Other", "--detector", "guider")
    (tmp_path / "broken.fits").write_text("not a frame")
    daemon.run("submit", tmp_path / "broken.fits", expect=1)
    page.wait_for("#night", "guider")
    page.wait_for("#problems", "broken.fits")  # which moves the cards
    assert page.text("#title") == "Field · Ks"
    page.click("#night section:nth-child(2) .card")
    page.wait_for("#title", "Other · R")
    page.wait_for("#caption", "2 frames")
    assert "flat" in page.text("#troubles")
    assert not page.find("#compass").is_displayed()


@pytest.mark.firefox
def test_a_point_leads_to_its_frame_which_can_be_excluded_and_restored(page, daemon, field):
    assert 2.5 < page.number("#conditions strong") < 4
    titles = [caption.text.split(",")[0] for caption in page.all("#conditions figcaption span")]
    assert titles == ["Seeing", "Transparency", "Sky", "Ellipticity", "Drift x", "Latency"]
    page.point("#conditions canvas", -page.find("#conditions canvas").size["width"] // 2 + 10, 0, click=True)
    page.wait_for("#caption", f"Frame {field.science[0].name}")
    assert page.text("tr.chosen .name") == field.science[0].name
    assert fits.getdata(io.BytesIO(download(page, daemon, "tr.chosen a")), "SCI").shape == (384, 384)
    assert download(page, daemon, "tr.chosen a + a") == field.science[0].read_bytes()

    page.choose("#layer", "Weight")
    page.wait_for("#caption", "Weight: 9 frames")
    weight = float(page.cursor(0, 0)[1][0].split()[0])
    page.click("tr.chosen .toggle")
    page.wait_for("#caption", "Weight: 8 frames")
    page.wait_for_stack("8/9 frames")
    assert page.text("tr.chosen .outcome").startswith("excluded")
    page.click("#fit")
    assert float(page.cursor(0, 0)[1][0].split()[0]) < 0.95 * weight
    page.click("tr.chosen .toggle")
    page.wait_for("#caption", "Weight: 9 frames")


def test_finishing_and_downloads(page, daemon, tmp_path):
    page.click("#finish")
    page.wait_for(".card .badge", "finished")
    daemon.run("fetch", "Field", "--out", tmp_path / "stack.fits")
    assert download(page, daemon, "#download-stack") == (tmp_path / "stack.fits").read_bytes()
    rows = list(csv.DictReader(io.StringIO(download(page, daemon, "#night-log").decode())))
    assert [row["status"] for row in rows] == ["calibration"] * 6 + ["stacked"] * 9
    assert (rows[-1]["start_utc"], rows[-1]["exposure_s"]) == ("2026-01-15T02:02:00.000Z", "10")
    assert float(rows[-1]["sky_adu_s"]) == pytest.approx(400, rel=0.02)


@pytest.mark.parametrize("name", ["<script>alert(1)</script><img src=x>", '=1+2",@A1'])
def test_header_text_stays_text(open_page, daemon, field, tmp_path, name):
    daemon.run("submit", field.rewrite(0, tmp_path, OBJECT=name))
    page = open_page(daemon)
    page.wait_for("#title", name)
    assert name in page.text(".card") and name in page.driver.title
    assert len(page.all("script")) == 1 and not page.all("img[src=x]")
    [row] = csv.DictReader(io.StringIO(download(page, daemon, "#night-log").decode()))
    assert row["target"] == ("'" + name if name.startswith("=") else name)


def test_it_says_when_it_is_stale_and_reconnects(page, daemon, field):
    daemon.kill()
    page.wait_for("#link", "Stale since")
    daemon.start()
    page.wait_for("#link", "Live")
    daemon.run("submit", field.science[9])
    page.wait_for("#caption", "Live stack: 10 frames")
    daemon.program.process.send_signal(signal.SIGSTOP)  # as a network that has gone quiet
    page.wait_for("#link", "Stale since")


@pytest.mark.firefox
def test_keyboard_phone_and_wall(page):
    assert page.driver.execute_script("return getComputedStyle(document.body).backgroundColor") == (
        "rgb(11, 14, 19)")
    for _ in range(25):
        if page.driver.switch_to.active_element == page.find("#map"):
            break
        page.driver.switch_to.active_element.send_keys(Keys.TAB)
    page.driver.switch_to.active_element.send_keys(Keys.ARROW_RIGHT)
    x = int(page.wait_for("#readout", "ADU/s").split()[1])
    assert x > 220
    page.driver.switch_to.active_element.send_keys(Keys.ENTER)
    assert float(page.wait_for("#star-place", "x ").split()[1]) == pytest.approx(x, abs=10)

    page.resize(390, 844)
    page.until(lambda: page.driver.execute_script("return document.documentElement.scrollWidth") <= 390,
               "a page no wider than the phone")
    assert page.find("#map").size["width"] > 350
    page.resize(3840, 2160)
    page.until(lambda: float(page.find("body").value_of_css_property("font-size")[:-2]) > 28, "large type")


@pytest.mark.firefox
def test_another_site_can_neither_read_nor_change_anything(driver, daemon, observation):
    class Blank(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"another site")

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Blank) as site:
        threading.Thread(target=site.serve_forever, args=[0.05], daemon=True).start()
        driver.get(f"http://127.0.0.1:{site.server_port}/")
        outcomes = driver.execute_async_script("""
            const [daemon, query, done] = arguments;
            const picture = Object.assign(new Image(), {src: `${daemon}/page/thumbnail?${query}`});
            const reads = [fetch(`${daemon}/page/state`), fetch(`${daemon}/download/log`), picture.decode()];
            const change = fetch(`${daemon}/page/finish?${query}`, {method: 'POST', mode: 'no-cors'});
            Promise.allSettled([...reads, change]).then((all) => done(all.map(({status}) => status)));
            """, f"http://{daemon.http}", f"observation={observation}")
        site.shutdown()
    assert outcomes[:3] == ["rejected"] * 3
    assert daemon.observations()[0]["state"] == "open"
    with pytest.raises(urllib.error.HTTPError) as refusal:
        fetch(daemon, "/page/state", headers={"Host": "rebound.example"})
    assert refusal.value.code in (403, 421)
