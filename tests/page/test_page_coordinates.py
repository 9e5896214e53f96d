"""An observation keeps one set of coordinates, and one zero point, through exclusions and restarts."""

import contextlib
import io
import json
import sqlite3
import urllib.parse

import numpy as np
import programs
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from browser import fetch, insight
from field import BRIGHT, FAINT


def at(star):
    return {"x": star[0], "y": star[1]}


def exclude(daemon, observation, *numbers):
    state = f"/page/state?seen=0&generation=0&frames=0&observation={observation}"
    frames = json.loads(fetch(daemon, state))["frames"]
    for number in numbers:
        query = urllib.parse.urlencode({"observation": observation, "frame": frames[number]["id"]})
        fetch(daemon, f"/page/exclude?{query}", b"{}", {"Content-Type": "application/json"})


def restart(daemon):
    daemon.kill()
    daemon.start()


def target_after(daemon, observation, frames):
    def measured():
        [target] = insight(daemon, "ListTargets", observation)["targets"]
        return target["growth"] and target["growth"][-1]["frames"] == frames and target

    return programs.wait_until(measured, f"a target in {frames} frames")


def header_of(daemon, observation):
    return fits.getheader(io.BytesIO(fetch(daemon, f"/download/stack?observation={observation}")), "SCI")


@pytest.mark.parametrize("excluded", [[0], range(9)], ids=["the first", "all"])
def test_a_mark_stays_on_its_star_after_exclusions_and_a_restart(daemon, field, observation, excluded):
    insight(daemon, "MarkTarget", observation, name="star", goal=5, position=at(BRIGHT))
    exclude(daemon, observation, *excluded)
    restart(daemon)
    daemon.run("submit", *field.science[10:15])
    target = target_after(daemon, observation, 14 - len(excluded))
    assert target["position"] == pytest.approx(at(BRIGHT), abs=0.1)
    assert target["snr"] > 100


def test_a_mark_on_blank_sky_sees_no_star_during_a_rebuild(daemon, field, observation, start_command):
    # Where the bright star would be, if the first frame after the restart set the coordinates.
    first, later = (field.truth["frames"][number] for number in (0, 10))
    blank = [BRIGHT[axis] + first[key] - later[key] for axis, key in enumerate(("shift_x", "shift_y"))]
    assert np.hypot(blank[0] - BRIGHT[0], blank[1] - BRIGHT[1]) > 15
    insight(daemon, "MarkTarget", observation, name="blank", goal=50, position=at(blank))
    # An observation that is finished is not rebuilt at the start, so the new frame comes first.
    daemon.run("finish", observation)
    restart(daemon)
    sending = start_command("submit", *field.science[10:], "--server", daemon.address)
    seen = []

    def rebuilt():
        [target] = insight(daemon, "ListTargets", observation)["targets"]
        seen.append(target.get("snr", 0))
        return target["growth"] and target["growth"][-1]["frames"] == 23

    programs.wait_until(rebuilt)
    assert sending.wait() == 0 and max(seen) < 20


def test_a_known_position_gives_a_finished_wcs_without_the_first_frame(daemon, field, observation):
    sky = {"ra": field.bright["ra"], "dec": field.bright["dec"] + 0.01}
    insight(daemon, "IdentifyStar", observation, position=at(BRIGHT), sky=sky)
    exclude(daemon, observation, 0)
    daemon.run("finish", observation)
    restart(daemon)

    header = header_of(daemon, observation)
    wcs = WCS(header, fix=False)
    pixel = np.array(wcs.world_to_pixel_values(field.faint["ra"], field.faint["dec"] + 0.01))
    science = fits.getdata(io.BytesIO(fetch(daemon, f"/download/stack?observation={observation}")), "SCI")
    y, x = np.indices(science.shape)
    light = np.where(np.hypot(x - pixel[0], y - pixel[1]) < 4, science, 0)
    assert pixel == pytest.approx([(light * axis).sum() / light.sum() for axis in (x, y)], abs=0.25)
    assert light.sum() > 0.7 * FAINT[2]

    # The header and the API both lead from that pixel back to the observation's coordinates.
    matrix = np.array([[header[f"LTM{row}_{column}"] for column in (1, 2)] for row in (1, 2)])
    physical = np.linalg.solve(matrix, pixel + 1 - [header["LTV1"], header["LTV2"]])
    assert physical - 1 == pytest.approx(FAINT[:2], abs=0.1)
    stack = daemon.observations()[0]["stack"]
    assert np.reshape(stack["to_stack"], (2, 3)) @ [*pixel, 1] == pytest.approx(FAINT[:2], abs=0.1)
    assert pixel + [stack["origin_x"], stack["origin_y"]] == pytest.approx(FAINT[:2], abs=0.7)


def test_the_observers_zero_point_replaces_the_recipes_everywhere(daemon, field):
    daemon.run("submit", *field.calibrations, *field.science[:9], "--set", "quality.zero_point=20")
    observation = daemon.refine(daemon.observations()[0]["id"])
    said = insight(daemon, "IdentifyStar", observation, position=at(BRIGHT), magnitude=15)
    zero_point = said["calibration"]["zeroPoint"]
    assert zero_point == pytest.approx(15 + 2.5 * np.log10(0.98 * BRIGHT[2]), abs=0.03)
    for _ in ("live", "finished"):
        header = header_of(daemon, observation)
        assert header["MAGZERO"] == zero_point
        assert header["DEPTHMAG"] == pytest.approx(zero_point - 2.5 * np.log10(header["DEPTH"]))
        assert daemon.observations()[0]["stack"]["depth_magnitude"] == pytest.approx(header["DEPTHMAG"])
        reduced = fetch(daemon, f"/download/reduced?observation={observation}")
        assert fits.getheader(io.BytesIO(reduced))["MAGZERO"] == zero_point
        daemon.run("finish", observation)


def test_marks_from_a_folder_without_places_outlast_an_exclusion(daemon, observation):
    insight(daemon, "MarkTarget", observation, name="star", goal=5, position=at(BRIGHT))
    daemon.run("finish", observation)
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.data_dir / "index.sqlite")) as index, index:
        index.execute("DELETE FROM places")  # as a migration from format 1 leaves it
    daemon.start()
    exclude(daemon, observation, 0)
    assert target_after(daemon, observation, 8)["position"] == pytest.approx(at(BRIGHT), abs=0.1)


def test_without_a_spool_a_restart_drops_what_was_given_by_pixel(start_daemon, field):
    daemon = start_daemon("--spool", "off")
    daemon.run("submit", *field.science[:5], "--observation", "one")
    sky = {"ra": field.bright["ra"], "dec": field.bright["dec"]}
    insight(daemon, "MarkTarget", "one", name="by pixel", goal=5, position=at(BRIGHT))
    insight(daemon, "MarkTarget", "one", name="by sky", goal=5, sky=sky)
    insight(daemon, "IdentifyStar", "one", position=at(BRIGHT), sky=sky)
    restart(daemon)
    daemon.run("submit", *field.science[5:12], "--observation", "one")
    [target] = insight(daemon, "ListTargets", "one")["targets"]
    assert target["name"] == "by sky" and target["snr"] > 100
    assert any("given by pixel are dropped" in text for text in daemon.observations()[0]["stack"]["warnings"])


def test_a_zero_point_that_comes_after_finishing_asks_for_another(daemon, observation, tmp_path):
    def asks():
        return any("finish it again" in text for text in daemon.observations()[0]["stack"]["warnings"])

    daemon.run("finish", observation)
    daemon.run("fetch", "--kind", "live", "--out", tmp_path)  # which brings the live stack back
    insight(daemon, "IdentifyStar", observation, position=at(BRIGHT), magnitude=15)
    assert asks()
    daemon.run("finish", observation)
    assert not asks()


def test_marks_and_star_positions_that_the_download_lacks_are_named_even_after_a_restart(
        daemon, observation, field, open_page, tmp_path):
    def asks():
        return any("lack the latest marks" in text for text in daemon.observations()[0]["stack"]["warnings"])

    insight(daemon, "MarkTarget", observation, name="first", goal=5, position=at(BRIGHT))
    daemon.run("finish", observation)
    insight(daemon, "MarkTarget", observation, name="first", goal=50)
    assert not asks()

    insight(daemon, "MarkTarget", observation, name="second", goal=5, position=at(FAINT))
    assert asks()
    insight(daemon, "RemoveTarget", observation, name="second")
    assert not asks()

    daemon.run("fetch", "--kind", "live", "--out", tmp_path)  # which brings the live stack back
    sky = {"ra": field.bright["ra"], "dec": field.bright["dec"] + 3 / 3600}
    insight(daemon, "IdentifyStar", observation, position=at(BRIGHT), sky=sky)
    restart(daemon)
    assert asks()
    page = open_page(daemon)
    page.wait_for("#troubles", "finish it again")
    page.click("#finish")
    programs.wait_until(lambda: daemon.observations()[0]["state"].lower().endswith("finished") and not asks())
    restart(daemon)
    assert not asks()


def test_without_a_spool_a_late_mark_is_not_promised_to_the_download(start_daemon, field):
    daemon = start_daemon("--spool", "off")
    daemon.run("submit", *field.science[:3], "--observation", "one")
    daemon.run("finish", "one")
    insight(daemon, "MarkTarget", "one", name="late", goal=5, position=at(BRIGHT))
    said = daemon.run("status", "one").stderr
    assert "lack the latest marks" in said and "cannot be mended" in said and "finish it again" not in said
