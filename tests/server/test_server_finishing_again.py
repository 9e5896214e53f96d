"""Finishing again loses no stored product to a worse one unasked."""

import os
import re

import grpc
import pytest
from astropy.io import fits

import nightjar
import released_folder
from daemons import await_housekeeping, calibration_frame, spool_files
from programs import Daemon, wait_until
from small_nights import calibrations, lose, observe, science, take
from wire import Wire, name_of, same_planes, star_frame


def set_aside(daemon):
    return [file.read_bytes() for file in daemon.data_dir.glob("set-aside/*/stacks/*")]


def assert_refused(wire, observation, named, **fields):
    stack = wire.fetch("FINISHED_STACK", observation_id=observation)[1]
    with pytest.raises(grpc.RpcError, match=named + ".* is missing or damaged"):
        wire.finish(observation, **fields)
    assert wire.fetch("FINISHED_STACK", observation_id=observation)[1] == stack


@pytest.mark.parametrize("how", ["missing", "damaged"])
def test_a_product_whose_frames_are_lost_is_set_aside_once(daemon, capfd, how):
    observation, stack = observe(Wire(daemon), science(7, range(4)))
    wire = lose(daemon, "science7-2", how)
    finished = wire.finish(observation)[0]
    [folder] = daemon.data_dir.glob("set-aside/*/stacks")
    said = "1 of the 4 frames in the earlier products, such as science7-2, cannot be used now"
    for text in ("\n".join(finished.stack.warnings), capfd.readouterr().err):
        assert said in text and str(folder.parent) in text
    assert finished.stack.frames == 3 and len(os.listdir(daemon.data_dir / "stacks")) == 1
    daemon.kill()
    daemon.start()
    assert not any("set-aside" in warning for warning in Wire(daemon).finish(observation)[0].stack.warnings)
    assert set_aside(daemon) == [stack]


def test_the_daemon_sets_a_product_aside_when_it_finishes_by_itself(daemon):
    recipe = b"observation.idle_time = 1"
    frames = [star_frame(n, cards=["DATE-OBS= '2026-01-07T02:00:00'"]) for n in range(4)]
    _, stack = observe(Wire(daemon), frames[:3], recipe=recipe)
    wire = lose(daemon, "f1", "damaged")
    wire.submit(frames[3:], recipe=recipe)
    wait_until(lambda: name_of(wire.observations()[0], "state") == "FINISHED", "the daemon to finish")
    assert set_aside(daemon) == [stack]


def test_a_live_stack_does_not_delete_a_finished_one_when_the_spool_goes_off(daemon):
    observation, stack = observe(Wire(daemon), science(7))
    assert daemon.stop() == 0
    daemon.flags = ("--spool", "off")
    daemon.start()
    Wire(daemon).submit(science(7, [3]))
    assert Wire(daemon).finish(observation)[0].stack.frames == 1 and set_aside(daemon) == [stack]


def test_insisting_without_any_frame_still_keeps_the_product(daemon):
    observation, stack = observe(Wire(daemon), science(7))
    lose(daemon, "science", "damaged").finish(observation, allow_less_calibrated=True)
    assert set_aside(daemon) == [stack]


@pytest.mark.parametrize("recipe", [b"", b"flat.source = 'night_sky'"])
def test_excluding_frames_loses_nothing(daemon, recipe):
    wire = Wire(daemon)
    observation, _ = observe(wire, map(star_frame, range(5)), recipe=recipe)
    for frame in range(5):
        wire.call("ExcludeFrame", observation_id=observation, frame_id=f"f{frame}")
        assert wire.finish(observation)[0].stack.frames <= 4 - frame
    assert not (daemon.data_dir / "set-aside").exists()


@pytest.mark.parametrize(
    "prefix, how, named",
    [
        ("bias", "removed", "bias 96x96 (2 frames from bias7-0)"),
        ("flat7", "removed", "flat R 96x96 (2 frames from flat7-0)"),  # another night's would stand in
        ("dark7-1", "damaged", "dark 10 s 96x96 (2 frames from dark7-0)"),
        ("map", "removed", "bad-pixel map 96x96 (map)"),
        ("cube", "damaged", "linearity cube 96x96 (cube)"),
        ("sky7-1", "damaged", "sky 96x96 (2 frames from sky7-0)"),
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
    with pytest.raises(grpc.RpcError, match="dark 2 s 96x96 .shortDARK"):
        wire.finish(observation)
    wire.finish(observation, allow_less_calibrated=True)
    assert wire.finish(observation)[0].stack.frames == 3


@pytest.mark.parametrize("client", ["command", "python"])
def test_the_daemon_says_once_that_it_cannot_finish_and_a_client_can_insist(daemon, capfd, client):
    wire, recipe = Wire(daemon), b"observation.idle_time = 3"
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


@pytest.mark.parametrize("kind, card", [("FLAT", "FILTER  = 'V'"), ("DARK", "EXPTIME = 12"),
                                        ("DARK", "CCD-TEMP= -40")])
def test_the_masters_of_later_frames_count_too(daemon, kind, card):
    wire = Wire(daemon)
    take(wire, calibrations(15, "BIAS", "DARK", "FLAT") + [calibration_frame(kind, "other", 1, [card])])
    wire.call("OpenObservation", id="mixed")
    cards = [["CCD-TEMP= -20"]] * 2 + [[card, "CCD-TEMP= -20"]] * 2
    observe(wire, [star_frame(n, cards=cards[n], observation_id="mixed") for n in range(4)])
    assert_refused(lose(daemon, "other"), "mixed", "other")


def test_only_as_good_a_master_stands_in(daemon):
    wire = Wire(daemon)
    take(wire, calibrations(7, "BIAS", "DARK"))
    observation, _ = observe(wire, science(7))
    wire = lose(daemon, "dark7")
    for name, night, cards, count in [("longer", 7, ["EXPTIME = 30"], 2), ("later", 12, [], 2),
                                      ("fewer", 7, [], 1)]:
        take(wire, [calibration_frame("DARK", f"{name}{n}", night, cards) for n in range(count)])
        assert_refused(wire, observation, "dark7-0")
    take(wire, [calibration_frame("DARK", "enough", 7)])
    assert b"enough" in wire.stack(observation)


def test_losing_a_master_that_was_not_used_changes_nothing(daemon):
    wire = Wire(daemon)
    take(wire, calibrations(1, "FLAT") + calibrations(7, "FLAT", "SKY"))
    observation, stack = observe(wire, science(7), recipe=b"sky.method = 'background'")
    lose(daemon, "flat1", "damaged")
    assert same_planes(lose(daemon, "sky7", "damaged").stack(observation), stack)


def test_a_frame_that_decays_in_the_library_is_lost_until_it_is_sent_again(start_daemon):
    daemon = start_daemon("--cache-mib", 0)
    wire, skies = Wire(daemon), calibrations(7, "SKY") + [calibration_frame("SKY", "last", 7)]
    take(wire, skies)
    observation, stack = observe(wire, science(7), recipe=b"sky.method = 'running'")
    file = spool_files(daemon)[0]
    file.write_bytes(b"\xff\xff" + file.read_bytes()[2:])
    assert wire.stack(observation) == stack  # the stored one, for which no frame is read
    assert_refused(wire, observation, "sky", send_reduced_frames=True)
    take(wire, skies)
    assert same_planes(wire.stack(observation), stack)


def test_a_stack_of_the_release_is_guarded_by_its_header(tmp_path):
    daemon = Daemon(released_folder.unpack(tmp_path))
    try:
        assert daemon.stop() == 0
        for sidecar in daemon.data_dir.glob("spool/*/*.trailer"):
            if b"\nid=flat" in sidecar.read_bytes():
                sidecar.with_suffix(".frame").unlink()
        daemon.start()
        assert_refused(Wire(daemon), "done", "the flat R")
    finally:
        daemon.kill()


def test_finishing_again_gives_the_stored_product_until_something_changes(daemon):
    wire = Wire(daemon)
    observation, stack = observe(wire, science(7, [2, 0, 1]))

    def finishings():
        wire.finish(observation)
        return daemon.metric("nightjar_finish_seconds_count")

    assert finishings() == 1 and wire.fetch("FINISHED_STACK", observation_id=observation)[1] == stack
    [stored] = (daemon.data_dir / "stacks").iterdir()
    stored.write_bytes(stack[:-4000] + b"\xff" * 4000)
    assert (finishings(), finishings()) == (2, 2)
    assert same_planes(wire.fetch("FINISHED_STACK", observation_id=observation)[1], stack)
    wire.submit([calibration_frame("BIAS", "late")])
    assert (finishings(), finishings()) == (3, 3)
    wire.submit(science(7, [3]))
    assert (finishings(), finishings()) == (4, 4)


@pytest.mark.parametrize("how", ["missing", "damaged"])
def test_a_master_that_was_made_without_a_frame_has_it_once_it_is_sent_again(daemon, how):
    darks = [calibration_frame("DARK", f"dark{n}") for n in range(4)]
    wire = Wire(daemon)
    take(wire, darks)
    _, whole = observe(wire, science(15))
    wire = lose(daemon, "dark", how)
    for dark in darks:
        take(wire, [dark])
        await_housekeeping(daemon)  # time to make the master
    again = [({**header, "id": f"again-{header['id']}"}, pixels) for header, pixels in science(15)]
    wire.call("OpenObservation", id="again")
    wire.submit(({**header, "observation_id": "again"}, pixels) for header, pixels in again)
    assert same_planes(wire.stack("again"), whole)


def test_a_sky_frame_that_decays_after_finishing_is_in_no_part_of_a_fetched_frame(start_daemon):
    daemon = start_daemon("--cache-mib", 0)
    wire = Wire(daemon)
    take(wire, [calibration_frame("SKY", f"sky{n}", 7) for n in range(4)])
    observation, _ = observe(wire, science(7, range(6)), recipe=b"sky.method = 'running'")
    wait_until(lambda: not wire.describe(observation).observation.refining, "refinement")

    def fetched():
        return wire.fetch("REDUCED_FRAME", observation_id=observation, frame_id="science7-2")[1]

    before = fetched()
    [file] = [file for file in spool_files(daemon) if b"\nid=sky1\n" in file.read_bytes()]
    file.write_bytes(b"\xff\xff" + file.read_bytes()[2:])
    after = fetched()
    *_, products = wire.finish(observation, send_reduced_frames=True, allow_less_calibrated=True)
    [plain] = [data for info, data in products if info.frame_id == "science7-2"]
    assert same_planes(after, plain) and not same_planes(after, before)


def test_a_difference_outlasts_its_template_until_that_is_sent_again(start_daemon, supernovae, tmp_path):
    def finished():
        return [hdu.name for hdu in client.finish(observation).stack.hdulist()]

    daemon = start_daemon("--catalog", supernovae.catalog)
    with nightjar.Client(daemon.address, patience=20) as client:
        client.submit(supernovae.template, id="deep", type="template").result()
        *_, last = client.submit_all(supernovae.calibrations + supernovae.science[:3])
        observation = last.observation_id
        assert "DIFFERENCE" in finished()
        lose(daemon, "deep", "missing")
        with pytest.raises(nightjar.NightjarError, match="template .* is missing or damaged"):
            finished()
        # Nor can one stand in whose stars do not match.
        pixels, header = fits.getdata(supernovae.template, header=True)
        fits.writeto(tmp_path / "mirrored.fits", pixels[::-1], header)
        client.submit(tmp_path / "mirrored.fits", type="template").result()
        with pytest.raises(nightjar.NightjarError, match="template .* is missing or damaged"):
            finished()
        client.submit(supernovae.template, id="deep", type="template").result()
        assert "DIFFERENCE" in finished()


def test_candidates_outlast_a_finishing_that_is_refused_for_lack_of_frames(start_daemon, supernovae):
    daemon = start_daemon("--catalog", supernovae.catalog)
    with nightjar.Client(daemon.address, patience=20) as client:
        client.submit(supernovae.template, type="template").result()
        list(client.submit_all(supernovae.calibrations))
        for number in range(2):
            answer = client.submit(supernovae.science[number], id=f"light{number}").result()
        client.finish(answer.observation_id, stack=False)
        before = client.candidates(answer.observation_id)
        assert before.candidates
        for number in range(2):
            lose(daemon, f"light{number}", "missing")
        with pytest.raises(nightjar.NightjarError):
            client.finish(answer.observation_id, stack=False)
        assert client.candidates(answer.observation_id) == before
