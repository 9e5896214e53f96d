"""`nightjar follow`, on folders written as cameras write them."""

import gzip
import os
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from containers import ser
from programs import Night, json_lines, wait_for_stderr, wait_until

SETTLE = 0.05  # seconds
LONG_ENOUGH = 0.6  # seconds, for follow to take a file that it should have left


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "camera").mkdir()
    return tmp_path / "camera"


@pytest.fixture
def follow(daemon, folder, start_command):
    def start(*flags, stall=100):
        return start_command("follow", folder, "--server", daemon.address, "--settle", SETTLE, "--poll", 0.02,
                             "--stall", stall, *flags)
    return start


def next_outcome(follower):
    answer = follower.next("answer")
    return Path(answer["result"]["path"]).name, "again" if answer["duplicate"] else answer["result"]["status"]


def frames_taken(daemon):
    return sum(observation["frames"] for observation in daemon.observations())


def stop_when_stored(follower, daemon):
    """Its exit code. A busy disk may take longer than follow waits after a signal."""
    wait_until(lambda: daemon.metric("nightjar_queue_bytes") == 0, "the frames to be stored")
    return follower.stop()


def test_frames_already_there_are_taken_in_order_of_time(night, folder, follow):
    names = [f"{letter}.fits" for letter in "ihgfedcba"]
    for name, path in zip(names, night.science):
        shutil.copy(path, folder / name)
    shutil.copy(night.calibrations[0], folder / "z.fits")
    follower = follow()
    assert [next_outcome(follower) for _ in range(10)] == [("z.fits", "calibration")] + [
        (name, "stacked") for name in names]


def write_in_two_visits(path, data, pause):
    path.write_bytes(data[:len(data) // 2])
    pause()
    with path.open("ab") as file:
        file.write(data[len(data) // 2:])


def reserve_then_fill(path, data, pause):
    path.write_bytes(data[:9000].ljust(len(data), b"\0"))
    pause()
    with path.open("r+b") as file:
        file.write(data)


def patch_while_open(path, data, pause):
    with path.open("wb", buffering=0) as file:
        file.write(data[:9000] + bytes(9000) + data[18000:])
        pause()
        file.seek(0)
        file.write(data)


def rename_when_done(path, data, pause):
    path.with_suffix(".part").write_bytes(data)
    pause()
    path.with_suffix(".part").rename(path)


@pytest.mark.parametrize("write",
                         [write_in_two_visits, reserve_then_fill, patch_while_open, rename_when_done])
def test_a_file_is_never_sent_half_written(night, daemon, folder, follow, tmp_path, write):
    follower = follow()
    shutil.copy(night.calibrations[0], folder / "first.fits")
    assert next_outcome(follower) == ("first.fits", "calibration")
    write(folder / "slow.fits", night.science[0].read_bytes(), lambda: time.sleep(LONG_ENOUGH))
    assert next_outcome(follower) == ("slow.fits", "stacked")
    daemon.run("fetch", "--kind", "raw", "--out", tmp_path / "sent.fits")
    assert (tmp_path / "sent.fits").read_bytes() == night.science[0].read_bytes()


def test_a_file_that_stays_short_is_reported_and_the_night_goes_on(night, folder, follow):
    follower = follow(stall=0.3)
    (folder / "short.fits").write_bytes(night.science[0].read_bytes()[:50000])
    assert next_outcome(follower) == ("short.fits", "failed")
    shutil.copy(night.science[1], folder / "next.fits")
    assert next_outcome(follower) == ("next.fits", "stacked")
    shutil.copy(night.science[0], folder / "short.fits")
    assert next_outcome(follower) == ("short.fits", "stacked")


def test_products_logs_and_old_files_are_passed_over(night, daemon, folder, follow):
    shutil.copy(night.science[2], folder / "last week.fits")
    os.utime(folder / "last week.fits", (1e9, 1e9))
    follower = follow("--max-age", 3600, stall=0.1)
    shutil.copy(night.science[0], folder / "one.fits")
    assert next_outcome(follower) == ("one.fits", "stacked")
    daemon.run("fetch", "--out", folder)
    daemon.run("fetch", "--kind", "reduced", "--out", folder)
    daemon.run("fetch", "--out", folder / "preview.png")
    for name in ("night.log", "camera.ini", ".hidden.fits", "log.tar.gz"):
        (folder / name).write_text("not a frame")
    time.sleep(LONG_ENOUGH)
    shutil.copy(night.science[1], folder / "two.fits")
    assert next_outcome(follower) == ("two.fits", "stacked")


def test_renaming_packing_and_new_folders_count_each_frame_once(night, daemon, folder, follow):
    follower = follow()
    shutil.copy(night.science[0], folder / "current.fits")
    assert next_outcome(follower) == ("current.fits", "stacked")
    tonight = folder / "2026" / "01-15"
    tonight.mkdir(parents=True)
    (folder / "current.fits").rename(tonight / "n1.fits")
    time.sleep(LONG_ENOUGH)
    shutil.copy(night.science[1], folder / "current.fits")
    assert next_outcome(follower) == ("current.fits", "stacked")
    shutil.copy(night.science[2], folder / "current.fits")
    assert next_outcome(follower) == ("current.fits", "stacked")
    (tonight / "n1.fits.gz").write_bytes(gzip.compress(night.science[0].read_bytes(), 1))
    assert next_outcome(follower) == ("n1.fits.gz", "again")
    assert frames_taken(daemon) == 3


def test_a_file_that_is_renamed_all_the_time_is_sent_once(night, folder, follow):
    follower = follow()
    for number in range(2000):  # so that a listing takes long enough to miss it
        (folder / f"{number}.log").touch()
    path = Path(shutil.copy(night.science[0], folder / "0.fits"))
    assert next_outcome(follower) == ("0.fits", "stacked")
    for number in range(1, 9):
        path = path.rename(folder / f"{number}.fits")
        time.sleep(LONG_ENOUGH / 2)
    shutil.copy(night.science[1], folder / "next.fits")
    assert next_outcome(follower) == ("next.fits", "stacked")


def test_a_flood_is_counted_once_across_restarts_of_either_side(daemon, folder, follow, tmp_path):
    flood = Night(tmp_path / "flood", "--size", 128, "--frames", 60, "--calibrations", 0, "--dither", 4,
                  "--kind", "ccd", "--stars", 1500).science

    def write(paths):
        for path in paths:
            shutil.copy(path, folder)

    follower = follow()
    write(flood[:20])
    follower.next("answer")
    daemon.kill()
    write(flood[20:40])
    daemon.start()
    wait_until(lambda: frames_taken(daemon) >= 25)
    follower.stop(signal.SIGKILL)
    write(flood[40:])

    follower = follow()
    assert sorted(next_outcome(follower)[0] for _ in flood) == [path.name for path in flood]
    assert stop_when_stored(follower, daemon) == 0
    [description] = json_lines(daemon.run("status", "Field", "--json").stdout)
    assert sorted(Path(frame["path"]).name for frame in description["frames"]) == [one.name for one in flood]


def test_frames_left_unconfirmed_are_a_failure(night, daemon, folder, follow, capfd):
    daemon.kill()
    shutil.copy(night.science[0], folder)
    follower = follow()
    wait_for_stderr(capfd, "trying again")
    assert follower.stop() == 1
    assert "has not confirmed 1 frame" in capfd.readouterr().err


@pytest.fixture
def full_daemon(start_daemon, night):
    """It has room for no more observations than that of the night's first frame."""
    daemon = start_daemon("--max-observations", 1)
    daemon.run("submit", night.science[0])
    return daemon


def test_frames_wait_for_room_and_hold_up_no_others(night, ccd_night, full_daemon, folder, start_command):
    follower = start_command("follow", folder, "--server", full_daemon.address, "--settle", 0, "--poll", 0.02)
    for name, path in zip("abc", ccd_night.science):
        shutil.copy(path, folder / f"{name}.fits")
        assert next_outcome(follower) == (f"{name}.fits", "failed")
    shutil.copy(night.science[1], folder / "open.fits")
    assert next_outcome(follower) == ("open.fits", "stacked")
    (folder / "b.fits").rename(folder / "renamed.fits")
    full_daemon.run("finish")
    assert [next_outcome(follower) for _ in range(3)] == [(f"{name}.fits", "stacked")
                                                          for name in ("a", "renamed", "c")]
    assert stop_when_stored(follower, full_daemon) == 0 and follower.rest() == []
    assert [one["frames"] for one in full_daemon.observations()] == [2, 3]


@pytest.mark.parametrize("removed", [False, True])
def test_a_frame_never_taken_is_a_failure(ccd_night, full_daemon, folder, start_command, capfd, removed):
    paths = [Path(shutil.copy(path, folder)) for path in ccd_night.science[:2]]
    follower = start_command("follow", folder, "--server", full_daemon.address, "--settle", 0)
    assert all("--max-observations" in follower.next()["result"]["reason"] for _ in paths)
    if removed:
        paths[0].unlink()
        full_daemon.run("finish")
        assert next_outcome(follower) == (paths[1].name, "stacked")
    assert stop_when_stored(follower, full_daemon) == 1
    notes = capfd.readouterr().err
    assert f"has not confirmed {'1 frame' if removed else '2 frames'}" in notes
    assert (f"{paths[0]} has changed or gone" in notes) == removed


def test_a_series_that_grows_while_it_is_refused_loses_no_exposure(full_daemon, folder, start_command):
    exposures = np.random.default_rng(1).poisson(100, (60, 32, 32)).astype("u2")
    exposures[:, 15:18, 15:18] += 3000
    follower = start_command("follow", folder, "--server", full_daemon.address, "--settle", 0, "--poll", 0.02)
    (folder / "run.ser").write_bytes(ser(exposures[:40], telescope="fps=50exp=10"))
    assert next_outcome(follower)[1] == "failed"
    (folder / "run.ser").write_bytes(ser(exposures, telescope="fps=50exp=10"))
    time.sleep(LONG_ENOUGH)
    full_daemon.run("finish")
    result = follower.next()["result"]
    assert result["path"].endswith("[planes 01-60]") and len(result["exposures"]["status"]) == 60
    assert stop_when_stored(follower, full_daemon) == 0 and follower.rest() == []
