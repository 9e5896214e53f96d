"""A night that is not calm: cloud, refusals, damaged files, two observers, and filters that come again."""

import concurrent.futures
import csv
import shutil
import signal
from datetime import datetime, timedelta

import pytest
from browser import insight
from field import BRIGHT, FAINT
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.keys import Keys

pytestmark = pytest.mark.firefox

# Notes where each canvas last wrote its times: from the left end of each to its right end. Counts its dots.
NOTE_TIME_LABELS = """
    const pen = CanvasRenderingContext2D.prototype, {arc, clearRect, fillText} = pen;
    pen.clearRect = function(...box) {
      Object.assign(this.canvas, {times: [], dots: 0});
      clearRect.apply(this, box);
    };
    pen.arc = function(...circle) {
      ++this.canvas.dots;
      arc.apply(this, circle);
    };
    pen.fillText = function(text, x, ...rest) {
      const {actualBoundingBoxLeft: left, actualBoundingBoxRight: right} = this.measureText(text);
      const at = this.getTransform().e + x;
      if (String(text).includes(':')) this.canvas.times.push([at - left, at + right]);
      fillText.call(this, text, x, ...rest);
    };"""


def targets(daemon, observation):
    return insight(daemon, "ListTargets", observation)["targets"]


def click_the_last_dot(page, number):
    plot = f"#conditions figure:nth-child({number}) canvas"
    page.driver.execute_script("arguments[0].scrollIntoView({block: 'nearest'})", page.find(plot))
    page.point(plot, int(page.find(plot).size["width"]) // 2 - 3, 0, click=True)


def test_an_excluded_frame_keeps_its_values_and_is_chosen_beside_the_plots(page, field):
    page.resize(1280, 800)
    page.click("#frame-rows tr:nth-child(3) .name")
    before = [cell.text for cell in page.all("tr.chosen td")[2:7]]
    page.driver.execute_script("scrollTo(0, 0)")
    assert field.science[6].name in page.text("#chosen") and page.find("#chosen").rect["y"] < 700
    page.click("#chosen-toggle")
    page.wait_for("tr.chosen .outcome", "excluded by the user")
    assert [cell.text for cell in page.all("tr.chosen td")[2:7]] == before and "–" not in before
    assert [link.text for link in page.all("tr.chosen a") if link.is_displayed()] == ["raw"]
    assert "restore to reduce" in page.text("tr.chosen")

    [row] = [row for row in csv.DictReader(page.download("#night-log").read_text().splitlines())
             if "excluded" in row.values()]
    assert f"{float(row['fwhm_px']):.2f}" == before[1]


def test_an_excluded_frame_stays_in_every_plot(page, field):
    page.click("#frame-rows .toggle")
    page.wait_for("#frame-rows .outcome", "excluded")
    page.wait_for_stack("8/9 frames")
    for number in range(1, 6):
        click_the_last_dot(page, number)
        assert page.wait_for("#chosen", "excluded").startswith(field.science[8].name)
        page.click("#unchoose")


@pytest.mark.parametrize("first, cadence, least", [(0, 10, 2), (7, 15, 1)])
def test_the_times_under_a_plot_keep_apart(open_page, daemon, field, tmp_path, first, cadence, least):
    page = open_page(daemon, size=(1280, 800))
    page.driver.execute_script(NOTE_TIME_LABELS)
    starts = (datetime(2026, 1, 15, 2, 0, first) + timedelta(seconds=cadence * index) for index in range(4))
    daemon.run("submit", *(field.rewrite(index, tmp_path, **{"DATE-OBS": start.isoformat()})
                           for index, start in enumerate(starts)))
    page.wait_for("#caption", "4 frames")
    page.until(lambda: page.find("#conditions canvas").get_property("dots") == 4, "a dot for each frame")
    page.until(lambda: page.text("#frame-rows td:nth-child(4)") in page.text("#conditions"), "the last FWHM")
    plots = [plot.get_property("times") for plot in page.all("#conditions canvas")]
    assert len(plots) >= 6
    for labels in plots:
        assert len(labels) >= least
        assert all(later[0] - earlier[1] > 5 for earlier, later in zip(labels, labels[1:]))


def test_a_download_is_saved_or_its_failure_is_told_on_the_page(page, daemon, field):
    saved = page.download("#frame-rows tr:first-child a:last-child")
    assert (saved.name, saved.read_bytes()) == (field.science[8].name, field.science[8].read_bytes())
    daemon.kill()
    for control, what in ("#download-stack", "download it"), ("#finish", "finish"):
        page.click(control)
        page.wait_for("#notice", f"Could not {what}: the daemon does not answer")


def test_frames_without_stars_are_cloud(daemon, open_page):
    daemon.run("simulate", "--kind", "ccd", "--size", 256, "--frames", 6, "--calibrations", 3,
               "--cloud", "4,6,0", expect=None)
    page = open_page(daemon)
    assert "cloud" in page.wait_for("#troubles", "The last 3 frames were rejected")
    assert "registration.method" not in page.text("main")
    # The frames after the last good one can be clicked only if they are plotted.
    click_the_last_dot(page, 2)
    page.wait_for("#chosen", "frame0015.fits · rejected")


def test_a_target_keeps_its_coordinates_and_its_goal(page, daemon, field, observation):
    page.type("#mark-place", f"{field.faint['ra']} {field.faint['dec']}", Keys.ENTER)
    page.wait_for(".target .place", "+01:59:44.")
    page.retype(".target input", "0")
    page.wait_for("#notice", "Could not change the goal")
    assert page.find(".target input").get_property("value") == "30"
    page.retype(".target input", "500")
    page.until(lambda: targets(daemon, observation)[0]["goal"] == 500, "the new goal")

    sky = {"ra": field.bright["ra"], "dec": field.bright["dec"] + 30 * 0.3 / 3600}
    insight(daemon, "IdentifyStar", observation, position={"x": BRIGHT[0], "y": BRIGHT[1]}, sky=sky)
    assert targets(daemon, observation)[0]["position"]["y"] == pytest.approx(FAINT[1] - 30, abs=0.5)

    page.click("#finish")
    page.wait_for(".target .forecast", "finished short of the goal")
    page.wait_for("#caption", "Stack: 9 frames")


def test_marks_that_come_at_once_are_all_kept(daemon, observation):
    def mark(x):
        answer = insight(daemon, "MarkTarget", observation, name="Target", numbered=True, goal=5,
                         position={"x": x, "y": 50})
        return answer["target"]["name"]

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        names = sorted(pool.map(mark, range(20, 140, 20)))
    assert names == [f"Target {number}" for number in range(1, 7)] and len(targets(daemon, observation)) == 6


def test_two_observers_who_mark_at_once_see_both_marks(page, open_page, daemon):
    driver = page.driver
    windows = [driver.current_window_handle]
    driver.switch_to.new_window("window")
    windows.append(driver.current_window_handle)
    try:
        open_page(daemon).wait_for("#caption", "9 frames")
        daemon.program.process.send_signal(signal.SIGSTOP)  # so that neither hears of the other's mark
        for window, (x, y, _) in zip(windows, (BRIGHT, FAINT)):
            driver.switch_to.window(window)
            page.type("#mark-place", f"x {x} y {y}", Keys.ENTER)
        daemon.program.process.send_signal(signal.SIGCONT)
        for window in windows:
            driver.switch_to.window(window)
            page.until(lambda: len(page.all("#targets .target")) == 2, "both cards")
            assert sorted(round(float(place.text.split()[-3])) for place in page.all(".place")) == [150, 240]
    finally:
        driver.switch_to.window(windows[1])
        driver.close()
        driver.switch_to.window(windows[0])


@pytest.mark.parametrize("role", ["submit", "watch"])
def test_a_watcher_is_offered_no_change(start_daemon, open_page, field, tmp_path, role):
    secrets = {role: f"{role}-0123456789abcdef0123456789abcdef" for role in ("submit", "watch")}
    (tmp_path / "tokens").write_text("".join(f"{role} {secret}\n" for role, secret in secrets.items()))
    (tmp_path / "token").write_text(secrets["submit"])
    daemon = start_daemon("--tokens", tmp_path / "tokens")
    daemon.run("submit", field.science[0], "--token-file", tmp_path / "token")
    daemon.run("watch", "Field", "--target", f"{field.bright['ra']},{field.bright['dec']}", "--goal", 5,
               "--until-goal", "--token-file", tmp_path / "token")
    page = open_page(daemon, token=secrets[role])
    page.wait_for("#caption", "1 frame")
    controls = ("#finish", "#mark button", "#mark-place", "#identify button", "#frame-rows .toggle",
                ".target input", ".target button", "#delete")
    assert {page.find(control).is_enabled() for control in controls} == {role == "submit"}
    assert page.find("#blink").is_enabled()
    assert page.find("#watching").is_displayed() == (role == "watch")


def test_each_damaged_file_is_listed_until_it_is_mended(page, daemon, field, tmp_path):
    paths = [tmp_path / f"damaged{number}.fits" for number in range(6)]
    for path in paths:
        path.write_text(f"not a frame: {path.name}")
    daemon.run("submit", *paths, expect=1)

    def listed():
        return sorted(item.get_property("innerText").split()[0] for item in page.all("#problems li"))

    page.until(lambda: listed() == [path.name for path in paths], "all six")
    shutil.copy(field.science[9], paths[2])
    daemon.run("submit", paths.pop(2))
    page.until(lambda: listed() == [path.name for path in paths], "the other five")


def test_finishing_without_a_frame_says_that_it_gave_no_stack(open_page, daemon, field):
    daemon.run("submit", field.science[0])
    page = open_page(daemon)
    page.click("#frame-rows .toggle")
    page.wait_for("#frame-rows .outcome", "excluded")
    page.click("#finish")
    page.wait_for("#troubles", "Finishing gave no stack")
    page.until(lambda: page.text(".badge") == "empty", "the badge")


def test_rows_hold_still_under_the_mouse(page, daemon, field):
    button = page.find("#frame-rows .toggle")
    page.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", button)
    ActionChains(page.driver, 0).move_to_element(button).perform()
    place = button.rect
    daemon.run("submit", field.science[9])
    page.wait_for("#summary", "10 frames")
    assert button.rect == place
    page.point("header", 0, 0)
    page.wait_for("#frame-rows .name", field.science[9].name)


@pytest.mark.parametrize("width", [1600, 1000])
def test_the_table_is_in_its_place_before_the_plots_are_drawn(open_page, daemon, field, width):
    page = open_page(daemon, size=(width, 950))
    page.driver.execute_script("""
        const [image, table, rows] = ['image', 'frames', 'frame-rows'].map(id => document.getElementById(id));
        window.gap = () => table.offsetTop - image.offsetTop;
        new MutationObserver(() => { window.firstGap ??= gap(); }).observe(rows, {childList: true});""")
    daemon.run("submit", field.science[0])
    page.find("#frame-rows tr")  # the page may hear of the observation before its first frame
    page.wait_for("#conditions", "Latency")
    first, now = page.driver.execute_script("return [firstGap, gap()]")
    assert first == now


def test_it_follows_the_latest_frame_and_its_address_names_what_it_shows(open_page, daemon, field, tmp_path):
    def observe(index, band):
        daemon.run("submit", field.rewrite(index, tmp_path, FILTER=band))

    observe(0, "R")
    page = open_page(daemon)
    page.wait_for("#title", "Field · R")
    address = page.driver.current_url
    assert "2026-01-15 02:00 UT" in page.text(".card")
    observe(1, "V")
    page.wait_for("#title", "Field · V")
    page.type("#mark-place", "10:00:2")
    observe(2, "R")
    page.until(lambda: [badge.text for badge in page.all(".badge")] == ["open", "live"], "R alone to be live")
    assert (page.text("#title"), page.find("#mark-place").get_property("value")) == ("Field · V", "10:00:2")
    page.find("#mark-place").clear()
    observe(3, "R")
    page.wait_for("#title", "Field · R")
    assert page.driver.current_url == address

    page.driver.back()
    page.wait_for("#title", "Field · V")
    assert page.find("#follow").get_attribute("aria-pressed") == "false"
    page.click("#follow")
    page.wait_for("#title", "Field · R")
    page.driver.get(f"http://{daemon.http}/#gone")
    page.wait_for("#welcome", "There is no observation “gone”")
    assert not page.find("#observation").is_displayed()


def test_the_heading_has_room_and_a_phone_keeps_its_image_in_place(page, daemon, field, tmp_path):
    page.resize(1280, 800)
    summary = page.find("#summary")
    page.until(lambda: 500 < summary.size["width"] < 600, "a whole row for the summary")
    page.type("#mark-place", f"x {FAINT[0]} y {FAINT[1]}", Keys.ENTER)
    page.wait_for("#downloads", "CSV")
    for text in summary, page.find("#title"):
        assert text.get_property("scrollWidth") <= text.get_property("clientWidth")

    page.resize(390, 844)
    page.until(lambda: page.find("#map").size["width"] < 390, "the phone's layout")
    place = page.find("#map").rect
    (tmp_path / "damaged.fits").write_text("not a frame")
    daemon.run("submit", tmp_path / "damaged.fits", field.rewrite(9, tmp_path, lambda pixels: 0 * pixels),
               expect=None)
    page.wait_for("#problems", "damaged.fits")
    page.wait_for(".card .trouble", "The last frame")
    assert page.find("#map").rect == place
    page.click("#fit")
    (x0, y0), (x1, y1) = page.cursor(-100, 100)[0], page.cursor(100, -100)[0]
    page.point_in_image(round(-100 + 200 * (BRIGHT[0] - x0) / (x1 - x0)),
                        round(100 - 200 * (BRIGHT[1] - y0) / (y1 - y0)), click=True)
    page.wait_for("#star-brief", "FWHM 3.")
    assert page.find("#star-brief").rect["y"] < place["y"] + place["height"]
