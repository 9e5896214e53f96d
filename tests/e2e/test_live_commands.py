"""submit, simulate, watch, status, finish and fetch, against one running daemon."""

import json
import os
import shutil
import signal
import time

import pytest

import nightjar
from programs import json_lines, reduce
from stacks import assert_same_pixels, assert_true_stars, planes


def test_a_watcher_sees_the_stack_grow_and_metrics_count_the_frames(night, daemon, start_command, tmp_path):
    watcher = start_command("watch", "--server", daemon.address, "--stack", tmp_path / "live.fits")
    watcher.next("caught_up")
    daemon.run("submit", *night.calibrations)

    areas, weights = [], []
    for count, path in enumerate(night.science, 1):
        [answer] = json_lines(daemon.run("submit", path, "--json").stdout)
        assert (answer["result"]["status"], answer["stacked_frames"]) == ("stacked", count)
        while (frame := watcher.next("frame"))["type"] != "science":
            pass
        assert frame["path"] == str(path)
        while watcher.next("product")["stacked_frames"] != count:
            pass
        weight = planes(tmp_path / "live.fits")["WHT"]
        areas.append((weight > 0).sum())
        weights.append(weight.sum())
        assert daemon.metric("nightjar_frames_total", outcome="stacked") == count

    assert areas[-1] > 1.15 * areas[0] and weights[-1] > 7 * weights[0]
    assert daemon.metric("nightjar_frames_total", outcome="calibration") == len(night.calibrations)
    assert watcher.stop(signal.SIGINT) == 0


def test_a_watcher_rides_out_a_restart_without_repeating_frames(night, daemon, start_command, tmp_path):
    daemon.run("submit", *night.calibrations, *night.science[:4])
    watcher = start_command("watch", "Field", "--server", daemon.address, "--until-finished",
                            "--stack", tmp_path / "stack.fits")
    seen = [watcher.next("frame")["path"] for _ in range(4)]
    daemon.kill()
    daemon.start()
    daemon.run("submit", *night.science[4:])
    daemon.run("finish")
    seen += [line["path"] for line in watcher.rest() if line["event"] == "frame"]
    assert watcher.wait() == 0
    assert seen == [str(path) for path in night.science]
    assert_true_stars(tmp_path / "stack.fits", night.truth)


@pytest.mark.parametrize("transport", [[], ["--chunks"]])
def test_a_live_night_finishes_as_a_batch_does(night, daemon, tmp_path, transport):
    daemon.run("submit", night.folder, *transport)
    [finished] = json_lines(daemon.run("finish", "--all", "--json").stdout)
    assert (finished["state"], finished["stack"]["frames"]) == ("finished", 9)
    daemon.run("fetch", "Field", "--out", tmp_path / "live.fits")
    assert_same_pixels(tmp_path / "live.fits", reduce(tmp_path / "batch", night.folder)["stacks"][0]["file"])


def test_submitting_again_under_any_name_counts_once(night, daemon, tmp_path):
    daemon.run("submit", *night.science[:2])
    shutil.copy(night.science[0], tmp_path / "copy.fits")
    (tmp_path / "edited.fits").write_bytes(night.science[1].read_bytes().replace(b"/ [e/ADU]", b"/ checked"))
    answers = json_lines(daemon.run("submit", tmp_path, "--json").stdout)
    assert [answer["duplicate"] for answer in answers] == [True, True]
    assert [observation["frames"] for observation in daemon.observations()] == [2]


def test_submit_reports_a_bad_file_and_sends_the_rest(night, daemon, tmp_path):
    (tmp_path / "short.fits").write_bytes(night.science[0].read_bytes()[:9000])
    result = daemon.run("submit", tmp_path, night.science[1], "--observation", "mine", "--detector", "red",
                        expect=1)
    assert [line.split()[0] for line in result.stdout.splitlines() if "short.fits" in line] == ["failed"]
    [observation] = daemon.observations()
    assert (observation["id"], observation["detector"], observation["frames"]) == ("mine", "red", 1)


def test_fetch_and_status_give_what_was_sent(night, daemon, tmp_path):
    daemon.run("submit", night.folder)
    third = night.science[2]
    daemon.run("fetch", "--kind", "raw", "--frame", third.name, "--out", tmp_path / "raw.fits")
    assert (tmp_path / "raw.fits").read_bytes() == third.read_bytes()
    daemon.run("fetch", "--frame", third.name, "--out", tmp_path / "reduced.fits")
    assert planes(tmp_path / "reduced.fits")["SCI"].shape == (384, 384)
    daemon.run("fetch", "--master", "flat", "--out", tmp_path / "flat.fits")
    assert 0.95 < planes(tmp_path / "flat.fits")["SCI"][100:110, 100:110].clip(0, 2).mean() < 1.05
    daemon.run("fetch", "--out", tmp_path / "stack.png")
    daemon.run("fetch", "--out", tmp_path / "STACK2.PNG")
    assert {(tmp_path / name).read_bytes()[:4] for name in ("stack.png", "STACK2.PNG")} == {b"\x89PNG"}
    assert "holds FITS" in daemon.run("fetch", "--master", "flat", "--out", tmp_path / "flat.png").stderr
    assert "--overwrite" in daemon.run("fetch", "--out", tmp_path / "stack.png", expect=2).stderr
    assert "Andromeda" in daemon.run("fetch", "Andromeda", "--out", tmp_path, expect=1).stderr

    status = daemon.run("status").stdout
    assert f"http://{daemon.http}/" in status and "9 frames, 90 s" in status
    frames = json.loads(daemon.run("status", "Field", "--json").stdout)["frames"]
    assert [frame["path"] for frame in frames] == [str(path) for path in night.science]


def test_simulate_streams_its_dither_at_its_rate(daemon, tmp_path):
    began = time.monotonic()
    result = daemon.run("simulate", "--kind", "ccd", "--size", "300x256", "--frames", 4, "--calibrations", 3,
                        "--rate", 4, "--dither", 10, "--truth", tmp_path / "truth.json", "--json")
    assert time.monotonic() - began > 0.75
    truth = json.loads((tmp_path / "truth.json").read_text())["frames"]
    answers = [line["result"] for line in json_lines(result.stdout) if line["result"]["type"] == "science"]
    assert truth[1]["shift_x"] == pytest.approx(10, abs=2.5)
    for axis in ("shift_x", "shift_y"):
        assert [answer["registration"][axis] for answer in answers] == pytest.approx(
            [frame[axis] for frame in truth], abs=0.2)


def test_a_name_means_the_shared_workspace_before_any_other(night, daemon, start_command):
    def workspace_of(*arguments):
        return json.loads(daemon.run("status", *arguments, "--json").stdout)["observation"]["workspace"]

    daemon.run("submit", night.science[0], "--workspace", "early")
    assert workspace_of("Field") == "early"
    daemon.run("submit", night.science[1])
    daemon.run("submit", night.science[2], "--workspace", "late")
    assert workspace_of("Field") == ""
    assert workspace_of(daemon.observations()[-1]["id"]) == "late"
    assert json_lines(daemon.run("finish", "--json").stdout)[-1]["workspace"] == ""

    watcher = start_command("watch", "Field", "--workspace", "early", "--server", daemon.address)
    assert watcher.next("observation")["workspace"] == "early"
    assert "Field" in daemon.run("watch", "Field", "--workspace", "unused", expect=1).stderr
    rows = [line for line in daemon.run("status").stdout.splitlines() if "Field" in line]
    assert [" in workspace " in row for row in rows] == [True, False, True] and "early" in rows[0]


def test_finishing_goes_on_after_a_failure(night, daemon):
    for name, path in zip(["first", "second"], night.science):
        daemon.run("submit", path, "--observation", name)
    shutil.rmtree(daemon.data_dir / "stacks")
    (daemon.data_dir / "stacks").touch()
    notes = daemon.run("finish", "--all", expect=1).stderr.splitlines()
    assert [note.split("(")[1].split(")")[0] for note in notes if "cannot finish" in note] == [
        "first", "second"]


@pytest.mark.parametrize("condition", [[], ["--until-goal"], ["--until-finished"]])
@pytest.mark.parametrize("end", ["removal", "signal"])
def test_a_wait_that_ends_unmet_is_a_failure(night, daemon, start_command, capfd, condition, end):
    daemon.run("submit", night.science[0], "--workspace", "mine")
    watcher = start_command("watch", "Field", *condition, "--server", daemon.address)
    watcher.next("caught_up")
    daemon.run("submit", night.science[1], "--workspace", "mine")
    watcher.next("observation")
    if end == "removal":
        nightjar.Client(daemon.address, workspace="mine").delete_workspace()
    else:
        watcher.process.terminate()
    assert watcher.wait() == (1 if condition else 0)
    assert capfd.readouterr().err.count("no target is marked") == condition.count("--until-goal")


@pytest.mark.parametrize("place", ["10h00m01.2s,+02d00m18s", "10:00:01.2 +02:00:18", "10 00 01.2, 2 00 18",
                                   "150d00m18s,2°00'18\"", "150.005,2.005"])
def test_a_target_is_given_in_any_notation(night, daemon, start_command, place):
    daemon.run("submit", *night.science[:3])
    target = start_command("watch", "Field", "--target", place, "--server", daemon.address).next("target")
    assert (target["sky"]["ra"], target["sky"]["dec"]) == pytest.approx((150.005, 2.005), abs=1e-5)


@pytest.mark.parametrize("flag", ["--workspace", "--observation", "--detector"])
def test_a_name_in_latin_1_is_treated_as_in_utf_8(night, daemon, flag):
    latin_1, utf_8 = (daemon.run("submit", night.calibrations[0], flag, name, expect=None, errors="replace")
                      for name in (os.fsdecode(b"caf\xe9"), "café"))
    assert "libprotobuf" not in latin_1.stderr
    assert (latin_1.returncode, latin_1.stderr) == (utf_8.returncode, utf_8.stderr)
