"""Backups, and starting on a folder whose index and spool do not agree."""

import collections
import contextlib
import itertools
import os
import re
import shutil
import sqlite3
import subprocess
import tarfile
import threading
from pathlib import Path

import pytest

import programs
from daemons import calibration_frame, nightjard, spool_files
from programs import wait_until
from wire import Wire, as_fits, file_bytes, name_of, same_planes, star_frame

Original = collections.namedtuple("Original", "folder old_index frames stacks")
RECIPE = b"# \xc3\xa9t\xc3\xa9 = \\n\nsky.passes = 1"


def fits_frame(number, **header):
    header = {"id": f"f{number}", "path": f"raw/f{number}.fits", **header}
    return header, file_bytes(as_fits(star_frame(number)))


def frames_of(wire):
    """By observation, all that tells its frames apart."""
    return {
        (o.id, o.name, o.workspace, o.detector, o.target, o.opened.ToDatetime(), o.updated.ToDatetime()): [
            (f.id, f.path) for f in wire.describe(o.id).frames
        ]
        for o in wire.observations()
    }


def problems(daemon):
    return "\n".join(Wire(daemon).call("GetStatus").problems)


def contents(folder, pattern="**/*"):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob(pattern) if path.is_file()}


def copy_documented_entries(source, target):
    for name in ("spool", "stacks"):
        shutil.copytree(source / name, target / name)
    shutil.copy(source / "index.sqlite", target)
    return target


def format_1_folder(folder):
    with tarfile.open(Path(__file__).with_name("stored-format-1.tar.xz")) as archive:
        archive.extractall(folder)
    return folder


def back_up(source, target, expect=0, **options):
    result = nightjard("--data-dir", source, "--backup", target, **options)
    assert result.returncode == expect, result.stderr
    return result.stdout + result.stderr


@pytest.fixture
def start_on():
    with contextlib.ExitStack() as daemons:

        def start(folder, *flags):
            daemon = programs.Daemon(folder, *flags)
            daemons.callback(daemon.kill)
            return daemon

        yield start


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A stopped daemon's folder, and its index from before the second half of the night."""
    daemon = programs.Daemon(tmp_path_factory.mktemp("original"))
    try:
        wire = Wire(daemon)
        wire.submit([calibration_frame("BIAS", "bias", preferred=True)])
        wire.finish(wire.submit(map(star_frame, range(2)), recipe=RECIPE)[0].result.observation_id)
        assert daemon.stop() == 0
        old_index = (daemon.data_dir / "index.sqlite").read_bytes()
        daemon.start()
        wire = Wire(daemon)
        wire.submit([calibration_frame("FLAT", "flat"), calibration_frame("BAD_PIXELS", "map")])
        wire.submit(map(star_frame, range(2, 4)), recipe=RECIPE)
        wire.call("OpenObservation", id="named", workspace="w", target="Its name")
        wire.submit((fits_frame(n, observation_id="named", detector="chip") for n in range(3)), workspace="w")
        for observation in wire.observations():
            wire.finish(observation.id)
        stacks = {o.id: wire.stack(o.id) for o in wire.observations()}
        frames = frames_of(wire)
        assert daemon.stop() == 0
    finally:
        daemon.kill()
    return Original(daemon.data_dir, old_index, frames, stacks)


def assert_whole(daemon, original):
    wire = Wire(daemon)
    assert frames_of(wire) == original.frames
    for observation, stack in original.stacks.items():
        assert same_planes(wire.stack(observation), stack)


@pytest.mark.parametrize("copy", [copy_documented_entries, back_up])
def test_a_copy_of_a_stopped_daemons_folder_is_whole(original, start_on, tmp_path, copy):
    copy(original.folder, tmp_path)
    daemon = start_on(tmp_path)
    assert not problems(daemon)
    for observation, stack in original.stacks.items():
        assert Wire(daemon).fetch("STACK", observation_id=observation)[1] == stack
    assert_whole(daemon, original)


@pytest.mark.parametrize(
    "spoil, said",
    [
        (lambda index, old: None, "missing or empty"),
        (lambda index, old: b"", "missing or empty"),
        (lambda index, old: old, "lacked 7 of"),
        (lambda index, old: b"no database" * 500, "damaged"),
        (lambda index, old: index[: len(index) // 2], "damaged"),
        (lambda index, old: index[:-8192] + bytes(8192), "damaged"),
        (lambda index, old: index.replace(b"pixel_type TEXT", b"pixel_tzpe TEXT"), "damaged"),
    ],
    ids=["missing", "empty", "old", "overwritten", "cut short", "last pages lost", "schema"],
)
def test_every_frame_outlives_the_index(original, start_on, tmp_path, capfd, spoil, said):
    index = copy_documented_entries(original.folder, tmp_path) / "index.sqlite"
    spoiled = spoil(index.read_bytes(), original.old_index)
    index.unlink()
    if spoiled is not None:
        index.write_bytes(spoiled)
    daemon = start_on(tmp_path)
    for text in (problems(daemon), capfd.readouterr().err):
        assert said in text and "marks" in text and "exclusions" in text and "does not know 2 of" in text
    if said == "damaged":
        assert list(contents(tmp_path, "set-aside/*/index.sqlite").values()) == [spoiled]
    wire = Wire(daemon)
    assert {name_of(o, "state") for o in wire.observations()} == {"OPEN"} and wire.call("GetStatus").healthy
    [again] = wire.submit([star_frame(3)], recipe=RECIPE)
    assert again.duplicate and name_of(again, "durability") == "DURABLE" and not again.error_code
    for _ in range(2):
        assert_whole(daemon, original)
        daemon.kill()
        daemon.start()
    assert not problems(daemon)
    assert contents(original.folder, "s*/**/*").items() <= contents(tmp_path).items()


def test_the_log_of_a_lost_index_is_kept(daemon):
    Wire(daemon).submit([star_frame(0)])
    daemon.kill()
    log = (daemon.data_dir / "index.sqlite-wal").read_bytes()
    (daemon.data_dir / "index.sqlite").unlink()
    daemon.start()
    assert log and list(contents(daemon.data_dir, "set-aside/*/*-wal").values()) == [log]
    assert Wire(daemon).observations()[0].frames == 1


def test_what_cannot_be_adopted_is_set_aside_and_can_be_sent_again(daemon):
    Wire(daemon).submit([star_frame(0), fits_frame(1), star_frame(2), star_frame(3)])
    for _ in range(2):
        assert daemon.stop() == 0
        files = spool_files(daemon)
        files[1].write_bytes(files[1].read_bytes()[:5000])
        files[2].write_bytes(b"\xff\xff" + files[2].read_bytes()[2:])
        files[3].write_bytes(files[3].read_bytes().replace(b"id=f3", b"id=f4"))
        expected = [*contents(daemon.data_dir, "set-aside/*/spool/*/*.f*").values()]
        expected += map(Path.read_bytes, files[1:])
        (daemon.data_dir / "index.sqlite").unlink()
        daemon.start()
        assert "3 of the spool's files could not be adopted" in problems(daemon)
        assert sorted(contents(daemon.data_dir, "set-aside/*/spool/*/*.f*").values()) == sorted(expected)
        answers = Wire(daemon).submit([star_frame(0), fits_frame(1), star_frame(2), star_frame(3)])
        assert [answer.duplicate for answer in answers] == [True, False, False, False]


def test_an_index_newer_than_its_spool_names_the_missing_frames(original, start_on, tmp_path):
    copy_documented_entries(original.folder, tmp_path)
    for file in sorted(tmp_path.glob("spool/*/*"))[-2:]:
        file.unlink()
    daemon = start_on(tmp_path)
    assert "lacks 2 of the index's frames, such as raw/f1.fits" in problems(daemon)
    wire = Wire(daemon)
    assert wire.fetch("STACK", observation_id="named")[1] == original.stacks["named"]
    wire.submit((fits_frame(n, observation_id="named", detector="chip") for n in (1, 2)), workspace="w")
    assert_whole(daemon, original)


def test_removed_frames_stay_removed_and_their_numbers_are_not_used_again(daemon):
    Wire(daemon).submit(map(star_frame, range(2)), workspace="gone")
    files = contents(daemon.data_dir, "spool/*/*")
    Wire(daemon).call("DeleteWorkspace", workspace="gone")
    assert daemon.stop() == 0 and not spool_files(daemon)
    # One file is as a crash would leave it, with its removal on record. The operator puts the other back.
    for file, data in files.items():
        (daemon.data_dir / file).parent.mkdir(exist_ok=True)
        (daemon.data_dir / file).write_bytes(data)
    with contextlib.closing(sqlite3.connect(daemon.data_dir / "index.sqlite")) as index, index:
        index.execute("INSERT INTO removals VALUES (?)", [int(max(files).stem)])
    daemon.start()
    assert list(frames_of(Wire(daemon)).values()) == [[("f0", "")]] and len(spool_files(daemon)) == 1
    Wire(daemon).submit([star_frame(2)])
    assert int(spool_files(daemon)[-1].stem) > int(max(files).stem)


def test_an_old_index_gives_way_where_ids_were_used_again(daemon):
    def observe(workspace, frames):
        Wire(daemon).call("OpenObservation", id="same", workspace=workspace)
        Wire(daemon).submit(frames, workspace=workspace)

    observe("one", [star_frame(0, observation_id="same")])
    assert daemon.stop() == 0
    old_index = (daemon.data_dir / "index.sqlite").read_bytes()
    daemon.start()
    Wire(daemon).call("DeleteWorkspace", workspace="one")
    Wire(daemon).submit([star_frame(1, id="f0")], workspace="one")
    observe("two", [star_frame(2, observation_id="same")])
    assert daemon.stop() == 0
    (daemon.data_dir / "index.sqlite").write_bytes(old_index)
    daemon.start()
    wire = Wire(daemon)
    assert [(o.workspace, o.frames) for o in wire.observations()] == [("one", 0), ("one", 1), ("two", 1)]
    assert wire.submit([star_frame(1, id="f0")], workspace="one")[0].duplicate
    assert wire.observations()[-1].id == "same-recovered"


def test_frames_of_format_1_outlive_the_index_once_it_has_been_migrated(start_on, tmp_path):
    daemon = start_on(format_1_folder(tmp_path))
    wire = Wire(daemon)
    frames, going = frames_of(wire), wire.observations()[1].id
    stack = wire.stack(going)
    assert not problems(daemon) and daemon.stop() == 0
    (tmp_path / "index.sqlite").unlink()
    daemon.start()
    assert frames_of(Wire(daemon)) == frames and same_planes(Wire(daemon).stack(going), stack)


def test_files_of_format_1_that_the_index_does_not_describe_are_set_aside(start_on, tmp_path):
    """Format 1 used numbers again, so the index's last row may name another frame's file."""
    spool = format_1_folder(tmp_path) / "spool" / "000000"
    strangers = {f"00000000{n}": fits_frame(n)[1] for n in (6, 7)}
    for name, data in strangers.items():
        (spool / f"{name}.frame").write_bytes(data)
    daemon = start_on(tmp_path)
    assert "2 of the spool's files could not be" in problems(daemon) and "lacks 1 of" in problems(daemon)
    set_aside = contents(tmp_path, "set-aside/*/spool/000000/*.fits")
    assert {path.stem: data for path, data in set_aside.items()} == strangers
    daemon.run("submit", tmp_path / "set-aside")
    assert Wire(daemon).observations()[-1].frames == 2


def test_a_backup_of_a_busy_daemon_has_every_frame_that_was_durable(daemon, start_on, tmp_path):
    wire, durable, done = Wire(daemon), [], threading.Event()

    def observe():
        for number in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            [answer] = wire.submit([star_frame(number, deferred=True)])
            durable.append(answer.result.id)
            wire.finish(wire.submit([star_frame(0)], workspace="brief")[0].result.observation_id)
            wire.call("FinishObservation", observation_id=answer.result.observation_id).cancel()
            wire.call("DeleteWorkspace", workspace="brief")

    camera = threading.Thread(target=observe)
    camera.start()
    try:
        for count in range(2, 12, 2):
            wait_until(lambda: len(durable) >= count, "frames")
            promised = list(durable)
            back_up(daemon.data_dir, tmp_path)
    finally:
        done.set()
        camera.join()
    restored = start_on(tmp_path)
    assert not problems(restored)
    [observation] = [o.id for o in Wire(restored).observations() if not o.workspace]
    held = [frame.id for frame in Wire(restored).describe(observation).frames]
    assert len(held) >= len(promised) and held == durable[: len(held)]
    Wire(restored).submit(star_frame(n, deferred=True) for n in range(len(held), len(durable)))
    assert same_planes(Wire(restored).stack(observation), wire.stack(observation))


def test_a_repeated_backup_copies_what_is_new_and_deletes_nothing(daemon, start_on, tmp_path):
    wire = Wire(daemon)
    observation = wire.submit(map(star_frame, range(2)))[0].result.observation_id
    wire.submit([star_frame(0)], workspace="gone")
    removed = spool_files(daemon)[-1].read_bytes()
    assert "3 files were copied" in back_up(daemon.data_dir, tmp_path)
    wire.call("DeleteWorkspace", workspace="gone")
    wire.submit([star_frame(2)])
    wire.call("ExcludeFrame", observation_id=observation, frame_id="f1")
    os.utime(spool_files(daemon)[0], (1e9, 1e9))
    assert "1 files were copied" in back_up(daemon.data_dir, tmp_path)
    assert list(contents(tmp_path, "set-aside/*/spool/*/*.frame").values()) == [removed]
    restored = Wire(start_on(tmp_path))
    assert frames_of(restored) == frames_of(wire)
    assert same_planes(restored.stack(observation), wire.stack(observation))


def test_a_backup_keeps_its_sound_copy_of_a_frame_that_decays(daemon, tmp_path):
    Wire(daemon).submit(map(star_frame, range(2)))
    back_up(daemon.data_dir, tmp_path)
    sound, file = contents(tmp_path, "spool/*/*"), spool_files(daemon)[0]
    file.write_bytes(b"\xff\xff" + file.read_bytes()[2:])
    assert f"{file} is corrupt" in back_up(daemon.data_dir, tmp_path, expect=1)
    assert contents(tmp_path, "spool/*/*") == sound


def test_half_a_backup_does_not_look_whole(original, start_on, tmp_path):
    # The snapshot of the index fits under the limit, and one file does not.
    source, target = copy_documented_entries(original.folder, tmp_path / "source"), tmp_path / "target"
    (source / "stacks" / "large.fits").write_bytes(bytes(3_000_000))
    command = [programs.BIN / "nightjard", "--data-dir", source, "--backup", target]
    limited = subprocess.run(["prlimit", "--fsize=2000000", *command], capture_output=True)
    assert limited.returncode == 1 and b"large.fits" in limited.stderr and list(target.glob("spool/*/*"))
    refused = nightjard("--data-dir", target, "--listen", "127.0.0.1:0", "--http", "off", "--device", "cpu")
    assert refused.returncode == 1 and "never completed" in refused.stderr
    assert "1 files were copied" in back_up(source, target)
    assert_whole(start_on(target), original)


def test_a_backup_replaces_no_other_data_and_keeps_the_format(start_on, tmp_path):
    source, target = format_1_folder(tmp_path / "source"), tmp_path / "target"
    before = contents(source)
    back_up(source, target)
    assert before.items() <= contents(source).items()
    with contextlib.closing(sqlite3.connect(target / "index.sqlite")) as index:
        assert index.execute("PRAGMA user_version").fetchone() == (1,)
    assert "has no index.sqlite" in back_up(tmp_path / "misspelt", target, expect=1)
    assert "inside the data folder" in back_up(source, source / "stacks" / "copy", expect=2)
    assert "neither empty nor a backup" in back_up(target, source, expect=2)
    assert len(Wire(start_on(target)).observations()) == 2
    assert "neither empty nor a backup" in back_up(source, target, expect=2)


def stop_and_keep_index(daemon):
    assert daemon.stop() == 0
    index = (daemon.data_dir / "index.sqlite").read_bytes()
    daemon.start()
    return index


def test_an_old_index_that_lacks_no_frames_is_told_by_its_products(daemon):
    observation = Wire(daemon).submit(map(star_frame, range(3)))[0].result.observation_id
    Wire(daemon).finish(observation)
    [old], old_index = os.listdir(daemon.data_dir / "stacks"), stop_and_keep_index(daemon)
    Wire(daemon).call("ExcludeFrame", observation_id=observation, frame_id="f1")
    Wire(daemon).finish(observation)
    [new] = os.listdir(daemon.data_dir / "stacks")
    assert daemon.stop() == 0
    (daemon.data_dir / "index.sqlite").write_bytes(old_index)
    daemon.start()
    assert f"lacks 1 of the index's products, such as {old}" in problems(daemon)
    assert re.search(f"does not know 1 of .*{new}", problems(daemon))
    Wire(daemon).finish(observation)
    stop_and_keep_index(daemon)
    assert not problems(daemon) and (daemon.data_dir / "stacks" / new).exists()


def test_the_last_batch_before_a_crash_is_no_problem(daemon, capfd):
    Wire(daemon).submit(map(star_frame, range(4)))
    daemon.kill()
    # As if the kill had come before the batch's commit, and while its last file was being written.
    index = sqlite3.connect(daemon.data_dir / "index.sqlite")
    with contextlib.closing(index), index:
        index.execute("DELETE FROM frames WHERE id != 'f0'")
    (daemon.data_dir / "index.sqlite-wal").touch()
    os.truncate(spool_files(daemon)[-1], 5000)
    capfd.readouterr()
    daemon.start()
    log = capfd.readouterr().err
    assert not problems(daemon) and "2 that were whole are adopted" in log and "is set aside" in log
    assert not re.search("warning|error", log.replace(str(daemon.data_dir), ""), re.IGNORECASE)
    assert Wire(daemon).observations()[0].frames == 3


@pytest.mark.parametrize("index", ["of an earlier run", "without its log"])
def test_a_crash_does_not_excuse_an_old_index(daemon, index):
    Wire(daemon).submit([star_frame(0)])
    old_index = stop_and_keep_index(daemon)
    Wire(daemon).submit([star_frame(1)])
    daemon.kill()
    (daemon.data_dir / "index.sqlite-shm").unlink()
    if index == "without its log":
        (daemon.data_dir / "index.sqlite-wal").unlink()
    else:
        (daemon.data_dir / "index.sqlite-wal").write_bytes(b"")
        (daemon.data_dir / "index.sqlite").write_bytes(old_index)
    daemon.start()
    assert "lacked 1 of" in problems(daemon)


@pytest.mark.parametrize("keep_index", [True, False])
def test_frames_in_the_wrong_place_are_moved_or_reported(original, start_on, tmp_path, keep_index):
    spool = copy_documented_entries(original.folder, tmp_path) / "spool"
    files = sorted(spool.glob("*/*"))
    files[0].rename(spool / files[0].name)
    files[-1].rename(files[-1].with_name("renamed.frame"))
    shutil.copy(files[1], spool / "second copy.frame")
    (spool / "nameless.frame").write_bytes(b"no trailer")
    if not keep_index:
        (tmp_path / "index.sqlite").unlink()
    daemon = start_on(tmp_path)
    assert "2 of the spool's files were in the wrong place" in problems(daemon)
    assert "2 of the spool's files are in the wrong place" in problems(daemon)
    assert sorted(spool.glob("*/*")) == files and len(list(spool.glob("*.frame"))) == 2
    assert_whole(daemon, original)


@pytest.mark.parametrize("frames", [0, 2])
@pytest.mark.parametrize("backed_up", ["format 1", "format 2"])
def test_a_backup_refuses_another_folder(original, daemon, tmp_path, frames, backed_up):
    source = original.folder if backed_up == "format 2" else format_1_folder(tmp_path / "source")
    back_up(source, tmp_path / "backup")
    before = contents(tmp_path / "backup")
    Wire(daemon).submit(map(star_frame, range(frames)))
    assert "is not the folder that" in back_up(daemon.data_dir, tmp_path / "backup", expect=1)
    assert contents(tmp_path / "backup") == before
    assert "0 files were copied" in back_up(source, tmp_path / "backup")


def test_a_backup_accepts_a_restored_copy_and_a_rebuilt_index(original, start_on, tmp_path):
    backup, restored = tmp_path / "backup", tmp_path / "restored"
    back_up(original.folder, backup)
    daemon = start_on(shutil.copytree(backup, restored))
    assert "0 files were copied" in back_up(restored, backup) and not (backup / "set-aside").exists()
    assert daemon.stop() == 0
    (restored / "index.sqlite").unlink()
    daemon.start()
    earlier = (backup / "index.sqlite").read_bytes()
    for _ in range(2):
        assert "holds 10 frames" in back_up(restored, backup)
    assert list(contents(backup, "set-aside/*/index.sqlite").values()) == [earlier]


def test_what_a_backup_sets_aside_is_only_what_was_removed_and_can_come_back(daemon, start_on, tmp_path):
    wire, backup = Wire(daemon), tmp_path / "backup"
    stays = wire.submit([star_frame(0)])[0].result.observation_id
    goes = wire.submit(map(star_frame, range(4)), workspace="gone")[0].result.observation_id
    wire.call("ExcludeFrame", observation_id=goes, frame_id="f1")
    wire.finish(goes)  # a batch's first stack stays in memory
    stack, frames = wire.stack(goes), frames_of(wire)
    for _ in range(2):
        wire.finish(stays, send_reduced_frames=True)  # which has it computed anew
        back_up(daemon.data_dir, backup)
    assert contents(backup, "set-aside/*/stacks/*") and not contents(backup, "set-aside/*/index.sqlite")
    # Most of the folder goes, and its identity still vouches for it.
    wire.call("DeleteWorkspace", workspace="gone")
    back_up(daemon.data_dir, backup)
    [index] = backup.glob("set-aside/*/index.sqlite")

    reader = start_on(shutil.copytree(index.parent, tmp_path / "removed"))
    assert not problems(reader) and [o.id for o in Wire(reader).observations()] == [goes]
    assert Wire(reader).fetch("STACK", observation_id=goes)[1] == stack
    assert [frame.id for frame in Wire(reader).describe(goes).frames if frame.excluded] == ["f1"]

    assert daemon.stop() == 0
    shutil.copytree(index.parent / "spool", daemon.data_dir / "spool", dirs_exist_ok=True)
    daemon.start()
    assert frames_of(Wire(daemon)) == frames


def test_the_half_written_files_of_a_killed_daemon_are_cleared(daemon):
    Wire(daemon).submit([star_frame(0)])
    daemon.kill()
    folders = [daemon.data_dir / name for name in (".", "stacks", "set-aside/20260115-020000-ab/stacks")]
    for folder in [*folders, spool_files(daemon)[0].parent]:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".nightjar-12-3.part").write_bytes(b"half")
        (folder / ".mine.part").write_bytes(b"the operator's")
    daemon.start()
    assert [file.name for file in daemon.data_dir.rglob("*.part")] == 4 * [".mine.part"]
