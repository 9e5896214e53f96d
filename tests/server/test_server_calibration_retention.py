"""Which calibrations --keep-days removes, and that no product loses its calibration unasked."""

import contextlib
import re
import sqlite3

import grpc
import pytest

import nightjar
from daemons import await_housekeeping, calibration_frame, spool_files
from programs import wait_until
from wire import Wire, name_of, same_planes, star_frame


def science(night, numbers=range(3)):
    return [
        star_frame(n, id=f"science{night}-{n}", cards=[f"DATE-OBS= '2026-01-{night:02}T02:{n:02}:00'"])
        for n in numbers
    ]


def calibrations(night, *kinds):
    return [calibration_frame(kind, f"{kind.lower()}{night}-{n}", night) for kind in kinds for n in range(2)]


def take(wire, frames):
    assert {name_of(answer.result, "status") for answer in wire.submit(frames)} == {"CALIBRATION"}


def observe(wire, frames, **settings):
    observation = wire.submit(frames, **settings)[0].result.observation_id
    return observation, wire.stack(observation)


def held(daemon):
    """The calibration frames in the spool, by their ids less the counter."""
    ids = set()
    for file in spool_files(daemon):
        with contextlib.suppress(FileNotFoundError):
            ids.add(re.search(rb"\nid=([^-\n]*)", file.read_bytes())[1].decode())
    return {name for name in ids if not name.startswith("science")}


def age(daemon, *, young=(), observations=()):
    """Restarts it under --keep-days, which these observations and all but `young` calibrations exceed."""
    assert daemon.stop() == 0
    with contextlib.closing(sqlite3.connect(daemon.data_dir / "index.sqlite")) as index, index:
        for number, name in index.execute("SELECT number, id FROM frames WHERE observation = ''").fetchall():
            if name not in young:
                index.execute("UPDATE frames SET received = 0 WHERE number = ?", [number])
        index.executemany("UPDATE observations SET updated = 0 WHERE id = ?", [[o] for o in observations])
    daemon.flags = ("--keep-days", 1, "--grace-seconds", 0)
    daemon.start()
    return Wire(daemon)


def assert_left(daemon, names):
    wait_until(lambda: held(daemon) <= names, "retention")
    await_housekeeping(daemon)
    assert held(daemon) == names


def test_a_kept_observation_keeps_its_calibrations_and_theirs(daemon, capfd):
    wire = Wire(daemon)
    take(wire, calibrations(1, "BIAS", "DARK", "FLAT"))
    take(wire, calibrations(4, "BIAS", "DARK", "FLAT"))  # night 7 needs this flat, which needs the rest
    take(wire, calibrations(7, "BIAS", "DARK", "SKY") + [calibration_frame("BAD_PIXELS", "map7", 7)])
    take(wire, calibrations(20, "BIAS", "DARK", "FLAT", "SKY"))
    take(wire, [calibration_frame("BAD_PIXELS", "map20", 20), calibration_frame("LINEARITY", "cube")])
    observation, stack = observe(wire, science(7), recipe=b"sky.method = 'running'")
    newest = {"bias20", "dark20", "flat20", "sky20", "map20", "cube"}

    wire = age(daemon)
    assert_left(daemon, newest | {"bias4", "dark4", "flat4", "bias7", "dark7", "sky7", "map7"})
    assert same_planes(wire.stack(observation), stack)
    age(daemon, observations=[observation])
    assert_left(daemon, newest)
    assert daemon.stop() == 0
    said = re.findall(r"frames from (\w+)-0\), which .* has replaced, is removed", capfd.readouterr().err)
    assert sorted(said) == "bias1 bias4 bias7 dark1 dark4 dark7 flat1 flat4 sky7".split()


def test_only_a_usable_calibration_of_the_same_kind_replaces_another(daemon):
    wire = Wire(daemon)
    others = {
        "filter": ("FLAT", "FILTER  = 'V'"),
        "exposure": ("DARK", "EXPTIME = 300"),
        "temperature": ("DARK", "CCD-TEMP= -40"),
        "binning": ("BIAS", "XBINNING= 2"),
    }
    take(wire, [calibration_frame(kind, name, 1, [card]) for name, (kind, card) in others.items()])
    take(wire, [calibration_frame("FLAT", "chosen", 1, preferred=True)])
    take(wire, calibrations(1, "BIAS", "DARK", "FLAT") + calibrations(3, "FLAT"))
    take(wire, calibrations(5, "BIAS", "DARK", "FLAT") + calibrations(9, "BIAS", "DARK"))
    [saturated] = wire.submit([calibration_frame("FLAT", "saturated", 9, level=70_000)])
    assert name_of(saturated.result, "status") == "REJECTED"
    # One young frame keeps its whole master.
    age(daemon, young=["flat3-1"])
    for_the_flats = {"bias1", "dark1", "bias5", "dark5"}
    assert_left(daemon, {*others, *for_the_flats, "chosen", "flat3", "flat5", "bias9", "dark9"})


def test_a_damaged_calibration_replaces_nothing(daemon):
    take(Wire(daemon), [calibration_frame("BAD_PIXELS", f"map{night}", night) for night in (1, 3, 5)])
    take(Wire(daemon), calibrations(5, "BIAS"))
    file = spool_files(daemon)[2]
    file.write_bytes(b"\xff\xff" + file.read_bytes()[2:])
    age(daemon)
    assert_left(daemon, {"map3", "map5", "bias5"})


def test_calibrations_go_as_they_age_but_not_beside_an_open_observation(start_daemon):
    daemon = start_daemon("--keep-days", 2 / 86400)
    wire = Wire(daemon)
    observation = wire.submit(science(5))[0].result.observation_id
    take(wire, calibrations(1, "BIAS") + calibrations(5, "BIAS"))
    for _ in range(3):
        await_housekeeping(daemon)
    assert held(daemon) == {"bias1", "bias5"}
    take(wire, calibrations(3, "DARK") + calibrations(5, "DARK"))
    wire.finish(observation)
    assert_left(daemon, {"bias5", "dark5"})


def test_the_master_in_a_stored_product_stays_until_it_is_finished_with_a_better_one(daemon):
    wire = Wire(daemon)
    take(wire, calibrations(1, "FLAT") + calibrations(3, "FLAT"))
    observation, _ = observe(wire, science(7))
    take(wire, calibrations(7, "FLAT"))
    wire = age(daemon)
    assert_left(daemon, {"flat3", "flat7"})
    assert b"flat7-0" in wire.stack(observation)
    assert_left(daemon, {"flat7"})


def lose(daemon, prefix, how="removed"):
    """Restarts it with these frames damaged, or removed as an earlier release's retention would."""
    assert daemon.stop() == 0
    for file in spool_files(daemon):
        if f"\nid={prefix}".encode() not in (data := file.read_bytes()):
            continue
        if how == "damaged":
            file.write_bytes(b"\xff\xff" + data[2:])
            continue
        file.unlink()
        with contextlib.closing(sqlite3.connect(daemon.data_dir / "index.sqlite")) as index, index:
            index.execute("DELETE FROM frames WHERE number = ?", [int(file.stem)])
    daemon.start()
    return Wire(daemon)


@pytest.mark.parametrize(
    "prefix, how, named",
    [
        ("bias", "removed", "bias 96x96 (2 frames from bias7-0)"),
        ("flat7", "removed", "flat R 96x96 (2 frames from flat7-0)"),  # another night's would stand in
        ("dark7-1", "damaged", "dark 10 s 96x96 (2 frames from dark7-0)"),
        ("map", "removed", "bad-pixel map 96x96 (map)"),
        ("cube", "damaged", "linearity cube 96x96 (cube)"),
        ("sky7-1", "damaged", "off-source sky sky7-1"),
        ("science", "damaged", "no frame can be stacked"),
    ],
)
def test_a_product_outlasts_its_calibration_until_that_is_sent_again(daemon, prefix, how, named):
    wire = Wire(daemon)
    frames = calibrations(7, "BIAS", "DARK", "FLAT", "SKY") + calibrations(20, "FLAT")
    frames += [calibration_frame("BAD_PIXELS", "map"), calibration_frame("LINEARITY", "cube")]
    take(wire, frames)
    observation, stack = observe(wire, science(7), recipe=b"sky.method = 'running'")
    wire = lose(daemon, prefix, how)
    with pytest.raises(grpc.RpcError, match=re.escape(named) + ".*--allow-less-calibrated") as refusal:
        wire.finish(observation)
    assert refusal.value.code() == grpc.StatusCode.FAILED_PRECONDITION
    assert wire.fetch("STACK", observation_id=observation)[1] == stack
    wire.submit(frames + science(7), recipe=b"sky.method = 'running'")
    assert same_planes(wire.stack(observation), stack)


def test_a_flat_that_has_lost_its_own_dark_is_a_loss_too(daemon):
    wire = Wire(daemon)
    take(wire, [calibration_frame(kind, f"short{kind}", 7, ["EXPTIME = 2"]) for kind in ("DARK", "FLAT")])
    take(wire, calibrations(7, "DARK"))
    observation, _ = observe(wire, science(7))
    wire = lose(daemon, "shortDARK")
    with pytest.raises(grpc.RpcError, match="for the flats, no dark of 2 s"):
        wire.finish(observation)
    wire.finish(observation, allow_less_calibrated=True)
    assert wire.finish(observation)[0].stack.frames == 3


@pytest.mark.parametrize("client", ["command", "python"])
def test_the_daemon_says_once_that_it_cannot_finish_and_a_client_can_insist(daemon, capfd, client):
    wire, recipe = Wire(daemon), b"observation.idle_time = 1"
    frames = [star_frame(n, cards=["DATE-OBS= '2026-01-07T02:00:00'"]) for n in range(4)]
    take(wire, calibrations(7, "FLAT"))
    observation, stack = observe(wire, frames[:3], recipe=recipe)
    wire = lose(daemon, "flat")
    wire.submit(frames[3:], recipe=recipe)
    wait_until(lambda: daemon.metric("nightjar_finish_failures_total"), "the daemon to try")
    for _ in range(2):
        await_housekeeping(daemon)
    assert daemon.metric("nightjar_finish_failures_total") == 1
    assert capfd.readouterr().err.count("keeps its stored product") == 1
    assert wire.fetch("FINISHED_STACK", observation_id=observation)[1] == stack
    if client == "command":
        assert "flat7-0" in daemon.run("finish", observation, expect=1).stderr
        daemon.run("finish", observation, "--allow-less-calibrated")
    else:
        with nightjar.Client(daemon.address) as python:
            python.finish(observation, allow_less_calibrated=True)
    [finished] = wire.observations()
    assert (name_of(finished, "state"), finished.stack.frames) == ("FINISHED", 4)


def test_an_observation_that_cannot_resume_keeps_every_calibration(daemon):
    wire = Wire(daemon)
    take(wire, calibrations(1, "BIAS") + calibrations(5, "BIAS"))
    observe(wire, science(1))
    with contextlib.closing(sqlite3.connect(daemon.data_dir / "index.sqlite")) as index, index:
        index.execute("UPDATE observations SET kind = 'of a newer daemon'")
    age(daemon)
    await_housekeeping(daemon)
    assert_left(daemon, {"bias1", "bias5"})
