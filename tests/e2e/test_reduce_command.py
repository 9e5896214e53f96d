"""`nightjar reduce`, from files to products."""

import gzip
import json
import os
import pty
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from programs import BIN, DEVICE, json_lines, reduce, run, wait_until
from stacks import assert_same_pixels, assert_true_stars, planes


def statuses(report):
    return {Path(frame["file"]).name: frame["status"] for frame in report["frames"]}


def only_stack(out):
    [stack] = Path(out, "stacks").iterdir()
    return stack


@pytest.fixture(scope="module")
def reference(night, tmp_path_factory):
    out = tmp_path_factory.mktemp("reference")
    reduce(out, night.folder)
    return out


@pytest.mark.parametrize("which", ["night", "ccd_night"])
def test_a_night_gives_its_true_shifts_and_fluxes(request, tmp_path, which):
    night = request.getfixturevalue(which)
    report = reduce(tmp_path, night.folder)
    assert [(frame["file"], frame["status"]) for frame in report["frames"]] == (
        [(str(path), "calibration") for path in night.calibrations]
        + [(str(path), "stacked") for path in night.science])

    stacked = report["frames"][len(night.calibrations):]
    centres = np.array([[frame["stack_x"], frame["stack_y"]] for frame in stacked])
    shifts = [[frame["shift_x"], frame["shift_y"]] for frame in night.truth["frames"]]
    np.testing.assert_allclose(centres - centres[0], shifts, atol=0.15)
    assert {frame["stack"] for frame in stacked} == {str(only_stack(tmp_path))}
    assert_true_stars(only_stack(tmp_path), night.truth, tuple(centres[0]))

    assert sorted(path.name for path in (tmp_path / "reduced").iterdir()) == [p.name for p in night.science]
    assert planes(stacked[0]["reduced"])["SCI"].shape == (night.truth["height"], night.truth["width"])


def test_a_running_daemon_always_gives_the_same_stack_and_keeps_nothing(night, daemon, reference, tmp_path):
    for out in (tmp_path / "first", tmp_path / "second"):
        reduce(out, night.folder, "--server", daemon.address, "--products", "stacks")
        assert_same_pixels(only_stack(out), only_stack(reference))
        assert not (out / "reduced").exists()
        assert daemon.observations() == []


@pytest.mark.parametrize("spool, frames_before", [("on", 1), ("on", 9), ("temporary", 5)])
def test_a_restart_of_the_daemon_changes_nothing(night, start_daemon, start_command, reference, tmp_path,
                                                 spool, frames_before):
    daemon = start_daemon("--spool", spool)
    command = start_command("reduce", night.folder, "--out", tmp_path, "--server", daemon.address)
    while daemon.metric("nightjar_frames_total") < frames_before:
        assert command.process.poll() in (None, 0)
    daemon.kill()
    daemon.start()
    assert command.wait() == 0
    assert_same_pixels(only_stack(tmp_path), only_stack(reference))


def test_bad_files_fail_alone_and_other_files_are_passed_over(night, reference, tmp_path):
    raw = shutil.copytree(night.folder, tmp_path / "raw")
    frame = night.science[0].read_bytes()
    (raw / "short.FIT").write_bytes(frame[:len(frame) // 2])
    (raw / "text.fits").write_text("not an image")
    (raw / "empty.fits").touch()
    (raw / "nowhere.fits").symlink_to("absent")
    (raw / "._frame0001.fits").write_text("a resource fork")
    (raw / "log.txt").write_text("clear skies")
    (raw / "current.fits").symlink_to(night.science[-1].name)
    (raw / "loop").symlink_to(".")
    shutil.copytree(reference, raw / "earlier")

    result = run("reduce", raw, raw / "log.txt", "--out", tmp_path / "out", "--device", DEVICE, "--json",
                 expect=1)
    report = json.loads(result.stdout)
    assert report == json.loads((tmp_path / "out" / "report.json").read_text())
    failed = {Path(frame["file"]).name: frame["reason"] for frame in report["frames"]
              if frame["status"] == "failed"}
    assert set(failed) == {"short.FIT", "text.fits", "empty.fits", "nowhere.fits"}
    assert all(reason and name in result.stderr for name, reason in failed.items())
    assert len(report["frames"]) == len(night.science) + len(night.calibrations) + len(failed)
    assert statuses(report)[night.science[-1].name] == "stacked"
    assert_same_pixels(only_stack(tmp_path / "out"), only_stack(reference))


def test_odd_and_repeated_names_each_get_a_product(night, tmp_path):
    names = ["a/n 1[2].fits", "b/n 1[2].fits", "a/é.FTS", os.fsdecode(b"a/\xe8.fit"), "-x/-.fits",
             "a/è.fit", "a/n\t1[2].fits", os.fsdecode(b"\xff\\ufdd0\xc3\xa8\xef\xb7\x90\n/") + "📨.fits"]
    for name, path in zip(names, night.science):
        (tmp_path / "raw" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / "raw" / name)
    broken = tmp_path / "raw" / os.fsdecode(b"\xe9\t.fits")
    broken.write_bytes(b"not FITS")
    out = tmp_path / os.fsdecode(b"r\xe9sultat")
    frames = reduce(out, tmp_path / "raw", *night.calibrations, expect=1)["frames"]
    assert [frame["file"] for frame in frames if frame["status"] == "failed"] == [str(broken)]
    stacked = [frame for frame in frames if frame["status"] == "stacked"]
    assert [os.fsencode(frame["file"]) for frame in stacked] == [bytes(tmp_path / "raw" / n) for n in names]
    assert sorted(frame["reduced"] for frame in stacked) == sorted(map(str, (out / "reduced").iterdir()))
    assert all(os.path.isfile(frame["stack"]) for frame in stacked)
    assert json_lines(run("inspect", broken, "--json", expect=None).stdout)[0]["file"] == str(broken)
    reduce(out, night.science[0], "--overwrite")  # which reads that report, to remove its products
    assert len(list((out / "reduced").iterdir())) == 1


def test_flags_override_the_headers(night, reference, tmp_path):
    raw = shutil.copytree(night.folder, tmp_path / "raw")
    (raw / "lamp").mkdir()
    for path in night.calibrations[-3:]:
        (raw / "lamp" / path.name).write_bytes(path.read_bytes().replace(b"'FLAT    '", b"'OBJECT  '"))
        (raw / path.name).unlink()
    report = reduce(tmp_path / "out", raw, "--flat", raw / "lamp")
    assert [frame["type"] for frame in report["frames"] if "lamp" in frame["file"]] == ["flat"] * 3
    assert_same_pixels(only_stack(tmp_path / "out"), only_stack(reference))


def test_products_are_replaced_only_when_asked_and_only_products(night, reference, tmp_path):
    out = shutil.copytree(reference, tmp_path / "out")
    mine = shutil.copy(only_stack(out), out / "stacks" / "best.fits")
    before = {path: path.stat().st_mtime_ns for path in out.rglob("*")}
    assert "--overwrite" in run("reduce", night.folder, "--out", out, expect=2).stderr
    assert {path: path.stat().st_mtime_ns for path in out.rglob("*")} == before

    reduce(out, *night.calibrations, *night.science[:4], "--overwrite")
    assert len(list((out / "reduced").iterdir())) == 4
    assert Path(mine).read_bytes() == only_stack(reference).read_bytes()
    assert only_stack(reference).exists()


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_interrupted_run_leaves_the_earlier_products(start_command, reference, tmp_path):
    def folders():
        return [(out / name).stat().st_mtime_ns for name in ("stacks", "reduced")]

    # Large enough that stacking it takes much longer than a signal does.
    run("simulate", "--size", 1536, "--frames", 9, "--calibrations", 0, "--out", tmp_path / "large")
    out = shutil.copytree(reference, tmp_path / "out")
    untouched = folders()
    command = start_command("reduce", tmp_path / "large", "--out", out, "--overwrite", "--device", "cpu")
    wait_until(lambda: folders() != untouched, "the stacking to begin")
    assert command.stop(signal.SIGINT) == 1
    assert contents(out) == contents(reference)
    assert list(out.rglob(".*")) == []


def test_earlier_products_are_removed_only_by_a_run_that_succeeds(night, reference, tmp_path):
    def products():
        return sorted(str(path) for path in out.glob("*/*"))

    out = shutil.copytree(reference, tmp_path / "out")
    before = products()
    report = reduce(out, *night.calibrations, "--overwrite")
    assert (report["stacks"], report["kept"], products()) == ([], before, before)
    assert only_stack(out).read_bytes() == only_stack(reference).read_bytes()

    (tmp_path / "bad.fits").write_text("not an image")
    report = reduce(out, *night.science[:4], tmp_path / "bad.fits", "--overwrite", expect=1)
    assert [Path(path).name for path in report["kept"]] == [path.name for path in night.science[4:]]
    assert products() == before

    assert "kept" not in reduce(out, *night.science[:4], "--overwrite")
    assert len(products()) == 5


@pytest.mark.parametrize("command", ["reduce", "submit"])
def test_a_named_file_never_vanishes_silently(night, daemon, tmp_path, command):
    def send(*names, expect):
        flags = ["--out", tmp_path / "out", "--overwrite"] if command == "reduce" else []
        result = daemon.run(command, *night.calibrations[:2], *names, *flags, expect=expect, cwd=tmp_path)
        return [line.split()[1] for line in result.stdout.splitlines() if line.startswith("failed")], result

    frame = night.science[0].read_bytes()
    logs = {"night.log": b"clear skies", "night.log.gz": gzip.compress(b"clouds")}
    frames = {"ccd.001": frame[:9000], "ccd.002": gzip.compress(frame)[:9000]}
    for name, data in (logs | frames).items():
        (tmp_path / name).write_bytes(data)
    os.mkfifo(tmp_path / "ccd.003")

    failed, result = send(*logs, expect=0)
    assert failed == [] and all(f"{name} is passed over" in result.stderr for name in logs)
    failed, _ = send(*frames, "ccd.003", expect=1)
    assert sorted(failed) == ["ccd.001:", "ccd.002:", "ccd.003:"]


def test_science_without_a_stack_is_a_failure(night, tmp_path):
    report = reduce(tmp_path, night.folder, "--set", "quality.min_stars=100000", expect=1)
    rejected = [frame for frame in report["frames"] if frame["status"] == "rejected"]
    assert len(rejected) == len(night.science) and all(frame["reason"] for frame in rejected)
    assert list((tmp_path / "stacks").iterdir()) == []
    assert len(list((tmp_path / "reduced").iterdir())) == len(night.science)


def test_calibrations_alone_are_no_failure(night, tmp_path):
    assert set(statuses(reduce(tmp_path, *night.calibrations)).values()) == {"calibration"}


def test_two_fields_of_one_name_give_two_stacks(night, tmp_path):
    run("simulate", "--size", 384, "--seed", 5, "--frames", 5, "--calibrations", 0,
        "--start", "2026-01-15T08:00:00", "--out", tmp_path / "later")
    report = reduce(tmp_path / "out", night.folder, tmp_path / "later", "--products", "stacks")
    assert [stack["frames"] for stack in report["stacks"]] == [9, 5]
    assert len(list((tmp_path / "out" / "stacks").iterdir())) == 2


def test_each_detector_of_a_mosaic_gets_its_own_stack(night, reference, tmp_path):
    fits = pytest.importorskip("astropy.io.fits")
    for path in night.calibrations + night.science:
        pixels, header = fits.getdata(path, header=True)
        halves = [fits.ImageHDU(pixels, header, name="EAST"),
                  fits.ImageHDU(pixels[:200], header, name="WEST")]
        fits.HDUList([fits.PrimaryHDU(), *halves]).writeto(tmp_path / path.name)
    report = reduce(tmp_path / "out", tmp_path)
    assert [frame["detector"] for frame in report["frames"]] == ["EAST", "WEST"] * 18
    east, west = report["stacks"]
    assert_same_pixels(east["file"], only_stack(reference))
    assert west["frames"] == 9 and west["height"] < 280
    assert len(list((tmp_path / "out" / "reduced").iterdir())) == 18


@pytest.mark.parametrize("how", [None, signal.SIGINT, signal.SIGKILL])
def test_the_private_daemon_ends_with_the_command(night, tmp_path, how):
    temporary = tmp_path / "temporary"
    temporary.mkdir()

    def daemons():
        def is_ours(process):
            try:
                return f"--data-dir={temporary}".encode() in (process / "cmdline").read_bytes()
            except OSError:
                return False
        return [process for process in Path("/proc").glob("[0-9]*") if is_ours(process)]

    command = subprocess.Popen(
        [BIN / "nightjar", "reduce", night.folder, "--out", tmp_path, "--device", DEVICE],
        env=os.environ | {"TMPDIR": str(temporary)})
    if how:
        wait_until(lambda: daemons() or command.poll() is not None)
        command.send_signal(how)
    command.wait()
    if how == signal.SIGKILL:
        wait_until(lambda: not daemons(), "the orphan to end")
    else:
        assert daemons() == [] and list(temporary.iterdir()) == []


def test_a_terminal_gets_a_progress_bar_and_a_pipe_plain_lines(night, tmp_path):
    arguments = ["reduce", night.folder, "--out", tmp_path, "--device", DEVICE, "--overwrite"]
    piped = run(*arguments)
    assert "\x1b" not in piped.stdout + piped.stderr
    assert piped.stdout.splitlines()[-1].startswith("9 stacked, 9 calibration, 0 rejected, 0 failed")

    screen, terminal = pty.openpty()
    subprocess.run([BIN / "nightjar", *arguments], stderr=terminal, env=os.environ | {"TERM": "xterm"},
                   check=True)
    assert b"###" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
