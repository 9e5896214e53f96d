"""Many stored nights cost a daemon no more work than one, and are all still there."""

import contextlib
import os
import shutil
import sqlite3
import time

import pytest

import released_folder
from daemons import spool_files
from programs import Daemon, wait_until
from stored_nights import SIZE, bytes_read, calibrations, science, store_night
from wire import Wire, code_of, name_of, same_planes

NIGHTS, TARGETS, FRAMES, EACH = 24, 4, 2, 3
NIGHT_OF_CALIBRATIONS = 5 * EACH * 2 * SIZE**2  # bytes
PADDING = "INSERT INTO notes VALUES ('', 'padding', zeroblob(3000000))"  # too much for a start to check


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A stopped daemon's folder, each night's observations, and the stack of each night's first."""
    daemon = Daemon(tmp_path_factory.mktemp("nights"))
    try:
        wire = Wire(daemon)
        nights = [store_night(wire, night, TARGETS, FRAMES, EACH) for night in range(NIGHTS)]
        stacks = [wire.stack(observations[0]) for observations in nights]
    finally:
        daemon.stop()
    return daemon.data_dir, nights, stacks


@pytest.fixture
def start_copy(stored, tmp_path):
    with contextlib.ExitStack() as stack:
        def start(*flags, change=None):
            folder = shutil.copytree(stored[0], tmp_path / "data")
            if change:
                with contextlib.closing(sqlite3.connect(folder / "index.sqlite")) as index, index:
                    index.executescript(change)
            daemon = Daemon(folder, *flags)
            stack.callback(daemon.kill)
            return daemon

        yield start


def observe(daemon, night, target=TARGETS, number=0):
    [answer] = Wire(daemon).submit([science(night, target, number)])
    assert name_of(answer.result, "status") == "STACKED"
    return answer


def restart(daemon):
    assert daemon.stop() == 0
    daemon.start()


def is_stamped_by_a_restart(daemon):
    restart(daemon)
    with contextlib.closing(sqlite3.connect(daemon.data_dir / "index.sqlite")) as index:
        return index.execute("SELECT min(stamp) FROM spool_folders").fetchone()[0] > 0


def damage(daemon, tree):
    """Restarts it without the first page of that table or index."""
    assert daemon.stop() == 0
    with contextlib.closing(sqlite3.connect(daemon.data_dir / "index.sqlite")) as index:
        [(page, size)] = index.execute(
            "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = ?", [tree])
    with open(daemon.data_dir / "index.sqlite", "r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))
    daemon.start()


@pytest.mark.parametrize("night", [0, NIGHTS - 1])
def test_a_restart_and_its_first_frame_read_a_few_nights_calibrations_and_no_observation(start_copy, night):
    daemon = start_copy()
    assert daemon.stop() == 0
    old = spool_files(daemon)
    for file in old:
        os.utime(file, (0, file.stat().st_mtime))
    daemon.start()
    result = observe(daemon, night, target=TARGETS + 5).result
    if not any(file.stat().st_atime for file in old):
        pytest.skip("this file system keeps no times of access")
    received = Wire(daemon).describe(result.observation_id).observation.updated
    # Half a second after its answer the daemon is idle, and prepares the latest masters.
    answered = received.seconds + received.nanos / 1e9 + result.timings.total_seconds
    read = [file for file in spool_files(daemon) if 0 < file.stat().st_atime < answered + 0.4]
    # Its bias, dark and flat; a look at four rival flats, with their biases and darks; and two last frames.
    assert 3 * EACH <= len(read) <= 5 * 3 * EACH + 2 < len(spool_files(daemon)) / 10


def test_the_first_frame_after_retention_reads_no_more(start_copy):
    old = ("UPDATE frames SET received = 0 WHERE id GLOB '*-0-*';"
           f"UPDATE observations SET updated = 0 WHERE rowid <= {4 * TARGETS}")
    daemon = start_copy("--keep-days", 1, "--grace-seconds", 0, change=old)
    left = (NIGHTS - 4) * TARGETS * FRAMES + (NIGHTS - 1) * 5 * EACH
    wait_until(lambda: len(spool_files(daemon)) == left, "retention")
    before = bytes_read(daemon)
    observe(daemon, NIGHTS - 1)
    assert bytes_read(daemon) - before < NIGHTS / 4 * NIGHT_OF_CALIBRATIONS


@pytest.mark.parametrize("change", [None, "DELETE FROM judgements", "UPDATE judgements SET header = x'01ff'"])
def test_each_night_gets_the_same_masters_from_the_index_as_from_the_frames(start_copy, stored, change):
    _, nights, stacks = stored
    wire = Wire(start_copy(change=change))
    for night in (0, 11, NIGHTS - 1):
        again = wire.stack(nights[night][0])
        assert f"bias-{night}-0".encode() in again and same_planes(again, stacks[night])


def test_a_night_whose_flats_are_damaged_gets_the_next_best_with_its_first_frame(start_copy):
    daemon = start_copy()
    for file in spool_files(daemon):
        if f"id=flatR-{NIGHTS - 1}-".encode() in (data := file.read_bytes()):
            file.write_bytes(b"\xff\xff" + data[2:])
    observation = observe(daemon, NIGHTS - 1).result.observation_id
    live = Wire(daemon).fetch("LIVE_STACK", observation_id=observation)[1]
    assert f"flatR-{NIGHTS - 2}-0".encode() in live and f"flatR-{NIGHTS - 1}-0".encode() not in live


def test_observations_that_leave_memory_come_back_the_same(start_copy, stored):
    wire = Wire(start_copy())
    first = wire.observations()
    assert [o.id for o in first] == sum(stored[1], []) and len(first) > 64
    assert {(name_of(o, "state"), o.frames, o.stack.frames) for o in first} == {("FINISHED", FRAMES, FRAMES)}
    assert wire.observations() == first


def test_the_frames_of_stored_nights_are_known_and_a_late_one_finds_its_observation(start_copy, stored):
    daemon = start_copy()
    wire, night = Wire(daemon), stored[1][3]
    bias, known = wire.submit([calibrations(3, EACH)[0], science(3, 1, 0)])
    assert bias.duplicate and name_of(bias.result, "status") == "CALIBRATION"
    assert known.duplicate and known.result.observation_id == night[1]
    [other] = wire.submit([({**science(3, 2, 0)[0], "id": "science-4-2-0"}, science(3, 2, 1)[1])])
    assert "taken by a frame with other contents" in other.result.reason
    assert observe(daemon, 3, target=2, number=FRAMES).result.observation_id == night[2]
    assert wire.finish(night[2])[0].stack.frames == FRAMES + 1


def test_a_file_that_goes_between_starts_is_missed_in_a_folder_that_had_agreed(start_copy, tmp_path):
    daemon = start_copy()
    wait_until(lambda: is_stamped_by_a_restart(daemon), "the folders to settle")
    file = spool_files(daemon)[20]
    shutil.move(file, tmp_path / "away")
    restart(daemon)
    assert "the spool lacks 1 of" in Wire(daemon).call("GetStatus").problems[0]
    shutil.move(tmp_path / "away", file)
    restart(daemon)
    assert not Wire(daemon).call("GetStatus").problems


def test_a_folder_of_the_release_is_stamped_only_with_all_its_sidecars(tmp_path):
    daemon = Daemon(released_folder.unpack(tmp_path))
    try:
        wait_until(lambda: is_stamped_by_a_restart(daemon), "the folders to settle")
        sidecars = {file: file.read_bytes() for file in daemon.data_dir.glob("spool/*/*.trailer")}
        assert len(sidecars) == len(list(daemon.data_dir.glob("spool/*/*.frame"))) > 0
        min(sidecars).unlink()
        time.sleep(2.1)  # so that the folder is old enough for a stamp when the daemon stops
        restart(daemon)
        assert min(sidecars).read_bytes() == sidecars[min(sidecars)]
    finally:
        daemon.kill()


def test_damage_deep_in_a_large_index_is_reported_when_met_and_mended_by_the_next_start(start_copy, stored):
    daemon = start_copy(change=PADDING)
    damage(daemon, "results")
    wire, observation = Wire(daemon), stored[1][0][0]
    assert code_of(lambda: wire.describe(observation)) == "DATA_LOSS"
    assert "the index is damaged" in wire.call("GetStatus").problems[0]
    restart(daemon)
    assert "the index was damaged" in Wire(daemon).call("GetStatus").problems[0]
    assert same_planes(Wire(daemon).stack(observation), stored[2][0])


def test_a_frame_is_reduced_and_kept_although_the_index_cannot_say_whether_it_is_new(start_copy):
    daemon = start_copy(change=PADDING)
    damage(daemon, "frames_by_id")
    observation = observe(daemon, NIGHTS - 1).result.observation_id
    assert "the index is damaged" in "".join(Wire(daemon).call("GetStatus").problems)
    restart(daemon)
    assert Wire(daemon).describe(observation).observation.frames == 1
