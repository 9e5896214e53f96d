"""A star, and how much longer: on the page, in the API and in `nightjar watch`."""

import io
import os
import subprocess
import urllib.error

import numpy as np
import programs
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from browser import fetch, insight
from field import BRIGHT, FAINT
from selenium.webdriver.common.keys import Keys

CADENCE = 15  # seconds from one simulated frame to the next


def at(star):
    return {"x": star[0], "y": star[1]}


def test_a_clicked_star_is_measured_and_calibrates_the_stack(page, daemon, field, observation):
    x, y = page.offset_of(*BRIGHT[:2])
    page.point_in_image(x + 4, y - 3, click=True)
    assert page.number("#star-fwhm") == pytest.approx(3.2, abs=0.25)
    assert page.number("#star-flux") == pytest.approx(0.98 * BRIGHT[2], rel=0.03)
    assert page.number("#star-snr") > 100
    assert "x 150.0 y 230.0" in page.text("#star-place")
    assert "Flux vs" in page.wait_for("#light-curve", "n=9")
    assert page.all(".ring.comparison")

    page.type("#known-magnitude", "15")
    page.type("#known-place", f"{field.bright['ra']} {field.bright['dec'] + 0.01}", Keys.ENTER)
    said = page.wait_for("#identified", "36.0″ north")
    zero_point = 15 + 2.5 * np.log10(0.98 * BRIGHT[2])
    assert float(said.split()[2]) == pytest.approx(zero_point, abs=0.03)
    page.wait_for("#star-magnitude", "15.0")
    page.wait_for("#summary", " mag")

    for _ in ("live", "finished"):
        summary = daemon.observations()[0]["stack"]
        stack = fetch(daemon, f"/download/stack?observation={observation}")
        header = fits.getheader(io.BytesIO(stack), "SCI")
        assert header["MAGZERO"] == pytest.approx(zero_point, abs=0.03)
        pixel = WCS(header, fix=False).world_to_pixel_values(field.faint["ra"], field.faint["dec"] + 0.01)
        truth = FAINT[0] - summary["origin_x"], FAINT[1] - summary["origin_y"]
        assert pixel == pytest.approx(truth, abs=0.1)
        daemon.run("finish", observation)


def test_faint_stars_have_their_true_flux_within_the_stated_error(daemon, tmp_path):
    night = programs.Night(tmp_path, "--size", 640, "--frames", 5, "--calibrations", 2, "--steady",
                           "--stars", 900)
    daemon.run("submit", *night.calibrations, *night.science)
    [observation] = programs.wait_until(lambda: [one for one in daemon.observations() if not one["refining"]])
    places = np.array([(one["x"], one["y"]) for one in night.truth["stars"] + night.truth["galaxies"]])
    sigmas = []
    for star, place in zip(night.truth["stars"], places):
        alone_in_the_aperture = (np.hypot(*(places - place).T) < 12).sum() == 1
        if star["flux"] < 600 and alone_in_the_aperture and all(abs(place - 320) < 280):
            found = insight(daemon, "MeasureStar", observation["id"], position=at(place), reach=2)["star"]
            sigmas.append((found["flux"] - 0.98 * star["flux"]) / found["fluxError"])
    low, middle, high = np.percentile(sigmas, [16, 50, 84])
    assert len(sigmas) > 80 and abs(middle) < 0.3 and 0.8 < (high - low) / 2 < 1.3


def test_a_steady_star_has_a_flat_light_curve_that_follows_new_frames(daemon, field, observation):
    def curve():
        answer = insight(daemon, "GetLightCurve", observation, position=at(BRIGHT))
        return answer["complete"] and answer["points"]

    assert len(programs.wait_until(curve)) == 9
    daemon.run("submit", *field.science[9:12])
    points = programs.wait_until(curve)
    assert len({point["frameId"] for point in points}) == len(points) == 12
    assert [point["relative"] for point in points] == pytest.approx([1] * 12, abs=0.06)


def test_the_observer_chooses_a_light_curves_stars_and_aperture_and_saves_it(page, daemon, observation):
    page.point_in_image(*page.offset_of(*BRIGHT[:2]), click=True)
    page.wait_for("#light-curve", "n=9")
    page.type("#curve-aperture", "6")
    page.type("#curve-comparisons", "{}, {}".format(*FAINT), Keys.ENTER)
    page.wait_for("#curve-facts", "aperture 6.0 px")
    assert "Flux vs 1 star" in page.text("#light-curve")

    assert page.find("#curve-save").get_attribute("href").startswith("blob:")
    rows = fetch(daemon, "/" + page.find("#curves-csv").get_dom_attribute("href")).decode().splitlines()
    assert "BJD_TDB,RELATIVE_FLUX," in rows[0] and len(rows) > 9 and (len(rows) - 1) % 9 == 0
    page.type("#mark-goal", "1000", Keys.ENTER)
    page.wait_for("#downloads", "CSV")


def test_a_target_grows_to_its_goal_about_when_the_page_said(page, daemon, field, observation):
    page.point_in_image(*page.offset_of(*FAINT[:2]), click=True)
    goal = round(1.4 * page.number("#star-snr"), 1)  # which takes twice the frames
    page.type("#mark-goal", str(goal), Keys.ENTER)
    page.wait_for(".target .forecast", "About ")
    assert page.text(".leaflet-tooltip") == "Target 1"

    def target():
        return insight(daemon, "ListTargets", observation)["targets"][0]

    programs.wait_until(lambda: target()["growthComplete"])
    assert [point["frames"] for point in target()["growth"]] == list(range(1, 10))
    assert target()["growth"][3]["snr"] == pytest.approx(target()["snr"] * np.sqrt(4 / 9), abs=3)
    assert target()["forecast"]["secondsLeft"] == pytest.approx(8.6 * CADENCE, rel=0.2)

    daemon.run("submit", *field.science[9:])
    page.wait_for(".target .forecast", "The goal is reached.")
    page.click(".target button")
    page.until(lambda: not page.all(".target"), "the removal")


def test_a_target_by_coordinates_and_frames_that_stop_helping(page, daemon, field, tmp_path):
    page.type("#mark-place", "ten o'clock", Keys.ENTER)
    page.wait_for("#notice", "write RA and Dec as")
    hours, dec = field.faint["ra"] / 15, field.faint["dec"]
    place = " ".join(f"{int(angle)}:{int(angle * 60) % 60}:{angle * 3600 % 60:.3f}" for angle in (hours, dec))
    page.type("#mark-place", place, Keys.ENTER)
    assert 10 < page.number(".target .ratio") < 20

    def clouded(pixels):
        return np.random.default_rng(pixels.sum()).normal(4000, 900, pixels.shape).clip(0).astype("u2")

    daemon.run("submit", *(field.rewrite(k, tmp_path, clouded) for k in range(9, 14)), expect=None)
    page.wait_for(".target .forecast", "stopped helping")
    page.wait_for("#troubles", "The last 5 frames were rejected: ")


def test_watch_waits_for_a_goal_and_the_target_outlasts_a_restart(daemon, field, observation, start_command):
    snr = insight(daemon, "MeasureStar", observation, position=at(FAINT))["star"]["snr"]
    place = f"{field.faint['ra']},{field.faint['dec']}"
    watch = start_command("watch", observation, "--target", place, "--goal", 1.3 * snr, "--until-goal",
                          "--server", daemon.address)
    forecast = watch.next("target")["forecast"]
    assert forecast["outlook"] == "growing"
    assert 0 < forecast["shortest_seconds"] < forecast["seconds_left"] < forecast["longest_seconds"]

    daemon.stop()
    daemon.start()
    daemon.run("submit", *field.science[9:])
    forecasts = [line["forecast"] for line in watch.rest() if line["event"] == "target"]
    assert forecasts[-1]["outlook"] == "reached"
    assert watch.wait() == 0
    assert "The goal is reached." in daemon.run("watch", observation, "--until-goal").stdout
    assert "--target takes" in daemon.run("watch", observation, "--target", "12:00", expect=2).stderr


@pytest.mark.parametrize("call, message, complaint", [
    ("MarkTarget", {"name": "a", "goal": 0, "position": at(FAINT)}, "signal-to-noise"),
    ("MarkTarget", {"name": "a", "goal": 5, "sky": {"ra": 10, "dec": 95}}, "Dec from"),
    ("MeasureStar", {"position": {"x": "NaN"}}, "not a position"),
    ("MeasureStar", {"position": {"x": 5000}}, "no data"),
    ("IdentifyStar", {"position": at(BRIGHT), "sky": {"ra": 10, "dec": 2}}, "degrees from this field"),
])
def test_bad_questions_get_reasons(idle_daemon, call, message, complaint):
    daemon, observation = idle_daemon
    with pytest.raises(urllib.error.HTTPError) as refusal:
        insight(daemon, call, observation, **message)
    assert complaint in refusal.value.read().decode()


def test_watch_keeps_the_stack_in_ds9(daemon, observation, tmp_path):
    xpaset = tmp_path / "xpaset"
    xpaset.write_text('#!/bin/sh\n[ "$2" = gone ] && exit 1\n'
                      f'[ "$*" != "ds9 fits" ] || cat > {tmp_path}/shown\n')
    xpaset.chmod(0o755)
    environment = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    refused = daemon.run("watch", "--ds9", "--ds9-title", "gone", env=environment, expect=1)
    assert "DS9 'gone': it does not answer" in refused.stderr

    daemon.run("finish", observation)
    daemon.run("watch", observation, "--ds9", "--until-finished", env=environment)
    assert (tmp_path / "shown").read_bytes() == fetch(daemon, f"/download/stack?observation={observation}")


def test_ds9_is_awaited_and_its_regions_follow_a_stack_that_grows(daemon, field, tmp_path):
    log = tmp_path / "calls"
    (tmp_path / "xpaset").write_text(f"""#!/bin/sh
        [ -e {log} ] || {{ touch {log}; exit 1; }}
        [ "$2" = regions ] && cat >> {log}
        echo "$*" >> {log}
    """)
    (tmp_path / "xpaget").write_text("""#!/bin/sh
        case "$*" in *pan\\ physical) echo 10 20 ;; *-system\\ physical) echo "circle(1,2,3)" ;; esac
    """)
    for name in ("xpaset", "xpaget"):
        (tmp_path / name).chmod(0o755)
    daemon.run("submit", field.science[0])
    watch = subprocess.Popen([programs.BIN / "nightjar", "watch", "--ds9", "--server", daemon.address],
                             env={**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"})
    try:
        programs.wait_until(lambda: log.exists() and "ds9 fits" in log.read_text(), "the first stack")
        assert "circle" not in log.read_text()
        daemon.run("submit", *field.science[1:9])
        programs.wait_until(lambda: "pan to 10 20 physical" in log.read_text(), "the view to be restored")
    finally:
        watch.kill()
        watch.wait()
    assert "ds9 fits\n-p ds9 regions delete all\ncircle(1,2,3)\n" in log.read_text()
