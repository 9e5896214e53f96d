"""A template's way to the daemon, and the candidates that come back while an observation runs."""

import gzip
import math
import shutil
import threading

import numpy as np
import pytest
from astropy.io import fits

import nightjar
from nightjar.v1 import insight_pb2 as api
from programs import TIMEOUT, Night, reduce, run, wait_until
from supernovae import EARLY, LATE, LATE_FRAME, ZERO_POINT


def at(place, candidates):
    """The one candidate there, or None."""
    near = [one for one in candidates
            if math.dist((one.measured.position.x, one.measured.position.y), place[:2]) < 1.5]
    assert len(near) <= 1
    return near[0] if near else None


def standing(listed):
    return [one for one in listed.candidates if one.state != api.CANDIDATE_STATE_WITHDRAWN]


def compared(client, observation, frames, condition=lambda listed: True):
    def look():
        listed = client.candidates(observation)
        return listed.stacked_frames == frames and condition(listed) and listed
    return wait_until(look, f"the comparison of {frames} frames")


def confirmed(place):
    return lambda listed: (one := at(place, listed.candidates)) and one.state == api.CANDIDATE_STATE_CONFIRMED


def with_blobs(path, folder, *places):
    """A copy of a raw frame with a star at each of these pixels."""
    pixels, header = fits.getdata(path, header=True)
    rows, columns = np.indices(pixels.shape)
    light = sum(900 * np.exp(-((columns - x)**2 + (rows - y)**2) / (2 * 1.35**2)) for x, y in places)
    fits.writeto(folder / path.name, (pixels + light).astype(np.uint16), header)
    return folder / path.name


def test_candidates_stream_and_keep_their_ids_through_a_crash_and_finishing(supernovae, start_daemon,
                                                                            start_command):
    daemon = start_daemon("--catalog", supernovae.catalog)
    watcher = start_command("watch", "--server", daemon.address, "--until-finished")
    watcher.next("caught_up")
    daemon.run("submit", *supernovae.calibrations, "--template", supernovae.template)
    with nightjar.Client(daemon.address, patience=TIMEOUT) as client:
        observation = client.submit(supernovae.science[0]).result().observation_id
        first = at(EARLY, compared(client, observation, 1).candidates)
        assert first.state == api.CANDIDATE_STATE_UNCONFIRMED
        while (line := watcher.next("candidate"))["id"] != first.id:
            pass
        assert line["state"] == "unconfirmed"
        list(client.submit_all(supernovae.science[1:LATE_FRAME - 1]))
        assert not at(LATE, compared(client, observation, LATE_FRAME - 1, confirmed(EARLY)).candidates)

        # Rejection keeps it out of the stack, but its first frame tells of it.
        client.submit(supernovae.science[LATE_FRAME - 1]).result()
        late = at(LATE, compared(client, observation, LATE_FRAME).candidates)
        assert (late.state, late.first_stacked) == (api.CANDIDATE_STATE_UNCONFIRMED, LATE_FRAME)
        assert late.measured.flux == pytest.approx(LATE[2], rel=0.15)

        client.flush()
        daemon.kill()
        daemon.start()
        assert at(LATE, client.candidates(observation).candidates).id == late.id
        list(client.submit_all(supernovae.science[LATE_FRAME:]))
        compared(client, observation, len(supernovae.science), confirmed(LATE))
        client.mark_target(observation, "late", 10, position=LATE[:2])
        compared(client, observation, len(supernovae.science),
                 lambda listed: any(one.measured.flux > 0.8 * LATE[2] for one in listed.targets))
        table = client.finish(observation).stack.table("CANDIDATES")
        final = standing(client.candidates(observation))
        assert [one.id for one in final] == [first.id, late.id]
        [row] = table[table["ID"] == first.id]
        assert row["FLUX"] == pytest.approx(final[0].measured.flux) == pytest.approx(EARLY[2], rel=0.05)
        sky = final[0].measured.sky
        assert (row["RA"], row["DEC"]) == pytest.approx((sky.ra, sky.dec), abs=1e-6)
        assert final[0].measured.magnitude == pytest.approx(ZERO_POINT - 2.5 * math.log10(EARLY[2]), abs=0.06)

        told = [line for line in watcher.rest() if line["event"] == "candidate" and line["id"] == first.id]
        assert told[-1]["state"] == "confirmed"
        assert told[-1]["measured"]["flux"] == final[0].measured.flux

        daemon.kill()
        daemon.start()
        inspected = client.inspect_candidate(observation, late.id)
        assert standing(client.candidates(observation)) == final
        pulls = [(one.flux - LATE[2] * (number >= LATE_FRAME)) / math.hypot(one.flux_error, 0.03 * one.flux)
                 for number, one in enumerate(inspected.curve, 1)]
        assert len(pulls) == len(supernovae.science) and max(map(abs, pulls)) < 4
        for number, (x, y, flux) in ((first.id, EARLY), (late.id, LATE)):
            cut = client.inspect_candidate(observation, number).cutouts
            rows, columns = np.indices((cut.side, cut.side)).reshape(2, -1)
            aperture = np.hypot(cut.x + columns - x, cut.y + rows - y) < 6
            for change in (np.array(cut.difference), np.subtract(cut.science, cut.reference)):
                assert change[aperture].sum() == pytest.approx(flux, rel=0.15)
        with pytest.raises(nightjar.NightjarError, match="no candidate 99"):
            client.inspect_candidate(observation, 99)


def test_a_flash_is_withdrawn_and_marks_get_fluxes_or_limits(supernovae, start_daemon, tmp_path):
    flash = with_blobs(supernovae.science[2], tmp_path, (150, 215))
    daemon = start_daemon("--catalog", supernovae.catalog)
    daemon.run("submit", *supernovae.calibrations)
    with nightjar.Client(daemon.address, patience=TIMEOUT) as client:
        answers = list(client.submit_all([*supernovae.science[:2], flash]))
        observation = answers[0].observation_id
        assert client.candidates(observation).template_name == ""
        updates = client.watch(observation, candidates=True)
        watchdog = threading.Timer(TIMEOUT, updates.close)
        watchdog.daemon = True
        watchdog.start()
        lists = (update.candidates for update in updates if update.candidates)
        # A template may come after the frames.
        assert client.submit(supernovae.template, type="template").result().status == "calibration"
        [flashed] = [one for one in next(lists).candidates if not at(EARLY, [one])]
        assert flashed.state == api.CANDIDATE_STATE_UNCONFIRMED

        client.submit(supernovae.science[3]).result()
        refuted = next(one for listed in lists for one in listed.candidates
                       if one.id == flashed.id and one.state != api.CANDIDATE_STATE_UNCONFIRMED)
        assert refuted.state == api.CANDIDATE_STATE_WITHDRAWN and refuted.reason

        client.mark_target(observation, "new", 10, position=EARLY[:2])
        client.mark_target(observation, "not yet", 10, position=LATE[:2])
        client.mark_target(observation, "elsewhere", 10, sky=(10, 10))
        new, not_yet, elsewhere = next(listed.targets for listed in lists if len(listed.targets) == 3)
        assert new.detected and new.measured.flux == pytest.approx(EARLY[2], rel=0.08)
        assert not not_yet.detected and abs(not_yet.measured.snr) < 4
        assert not_yet.limit_magnitude + 2.5 * math.log10(not_yet.limit) == pytest.approx(25, abs=0.05)
        assert not elsewhere.HasField("measured")
        assert len(client.inspect_candidate(observation, "not yet").curve) == 4
        client.remove_target(observation, "elsewhere")
        assert next(listed for listed in lists if len(listed.targets) == 2)

        watchdog.cancel(), updates.close()
        assert daemon.stop() == 0
        daemon.start()
        kept = client.candidates(observation)
        assert [(one.name, one.detected) for one in kept.targets] == [("new", True), ("not yet", False)]
        assert refuted.id in [one.id for one in kept.candidates if one.state == refuted.state]


def test_a_template_whose_stars_do_not_match_gives_way_to_one_that_came_earlier(supernovae, daemon, tmp_path):
    pixels, header = fits.getdata(supernovae.template, header=True)
    fits.writeto(tmp_path / "mirrored.fits", pixels[::-1], header)
    with nightjar.Client(daemon.address, patience=TIMEOUT) as client:
        for template in supernovae.template, tmp_path / "mirrored.fits":
            client.submit(template, type="template").result()
        *_, last = client.submit_all(supernovae.calibrations + supernovae.science[:2])
        listed = compared(client, last.observation_id, 2, confirmed(EARLY))
        assert listed.template_name == str(supernovae.template)


def test_a_finished_observation_tells_of_a_late_template_and_loses_candidates_with_its_frames(
        supernovae, daemon):
    with nightjar.Client(daemon.address, patience=TIMEOUT) as client:
        answers = list(client.submit_all(supernovae.calibrations + supernovae.science[:3]))[-3:]
        observation = answers[0].observation_id
        client.finish(observation, stack=False)
        client.submit(supernovae.template, type="template").result()

        def notices():
            client.fetch(observation, "live_stack")  # a finished one is compared only while somebody looks
            return "".join(client.candidates(observation).warnings)

        wait_until(lambda: "finish again" in notices(), "the notice")
        client.finish(observation, stack=False)
        listed = client.candidates(observation)
        assert confirmed(EARLY)(listed) and "finish again" not in "".join(listed.warnings)

        for answer in answers:
            client.exclude(observation, answer.id)
        with pytest.raises(nightjar.NightjarError, match="it is excluded: restore it"):
            client.fetch(observation, "reduced_frame", frame_id=answers[0].id)
        assert not standing(compared(client, observation, 0))
        client.exclude(observation, answers[0].id, restore=True)
        [back] = standing(compared(client, observation, 1, standing))
        assert back.id == at(EARLY, listed.candidates).id


def test_an_asteroid_is_marked_as_moving_and_a_blemish_on_the_detector_is_not(supernovae, start_daemon,
                                                                              tmp_path):
    daemon = start_daemon("--catalog", supernovae.catalog)
    daemon.run("submit", *supernovae.calibrations, "--template", supernovae.template)
    with nightjar.Client(daemon.address, patience=TIMEOUT) as client:
        for k, (path, frame) in enumerate(zip(supernovae.science[:4], supernovae.truth["frames"])):
            asteroid = (140 + 4 * k - frame["shift_x"], 215 - frame["shift_y"])
            answer = client.submit(with_blobs(path, tmp_path, asteroid, *[(40, 50)] * (k >= 2))).result()
            listed = compared(client, answer.observation_id, k + 1)
        [mover] = [one for one in listed.candidates if one.state == api.CANDIDATE_STATE_MOVING]
        assert mover.first_stacked == 1 and mover.measured.position.y == pytest.approx(215, abs=1)
        client.finish(answer.observation_id, stack=False)
        final = standing(client.candidates(answer.observation_id))
        assert {one.id for one in final} == {mover.id, at(EARLY, final).id}


def test_a_colour_camera_is_searched_without_the_spool(start_daemon, tmp_path):
    night = Night(tmp_path / "night", "--kind", "ccd", "--colour", "--size", 256, "--frames", 3, "--fwhm", 4,
                  "--calibrations", 2, "--stars", 1000, "--dither", 5, "--wcs", "true",
                  "--template-out", tmp_path / "deep.fits", "--supernova", "90,110,1500",
                  "--supernova", "200,80,1500,3")
    daemon = start_daemon("--spool", "off")
    daemon.run("submit", *night.calibrations, "--template", tmp_path / "deep.fits")
    with nightjar.Client(daemon.address, patience=TIMEOUT) as client:
        for count, path in enumerate(night.science, 1):
            observation = client.submit(path).result().observation_id
            listed = compared(client, observation, count)
        early, late = at((90, 110), listed.candidates), at((200, 80), listed.candidates)
        assert standing(listed) == [early, late]
        assert (early.state, late.state) == (api.CANDIDATE_STATE_CONFIRMED, api.CANDIDATE_STATE_UNCONFIRMED)
        assert client.finish(observation).stack.table("CANDIDATES")["ID"][0] == early.id


def test_an_earlier_stack_serves_on_a_daemon_that_cannot_see_the_file(supernovae, start_daemon, tmp_path):
    common = [*supernovae.calibrations, "--products", "stacks"]
    [earlier] = reduce(tmp_path / "earlier", *common, *supernovae.science[:LATE_FRAME - 1], "--catalog",
                       supernovae.catalog)["stacks"]
    packed = tmp_path / "earlier.fits.gz"
    with open(earlier["file"], "rb") as stack:
        packed.write_bytes(gzip.compress(stack.read(), 1))
    daemon = start_daemon("--catalog", supernovae.catalog)
    report = reduce(tmp_path / "later", *common, *supernovae.science[LATE_FRAME - 1:], "--template", packed,
                    "--server", daemon.address)
    [row] = fits.getdata(report["stacks"][0]["file"], "CANDIDATES")
    assert (row["ID"], row["FLUX"]) == (1, pytest.approx(LATE[2], rel=0.08))


def test_follow_sends_the_template_to_each_detector(start_daemon, start_command, tmp_path):
    run("simulate", "--kind", "ccd", "--size", 256, "--frames", 1, "--calibrations", 0, "--detectors", "2x1",
        "--wcs", "true", "--stars", 1500, "--out", tmp_path / "night",
        "--template-out", tmp_path / "deep.fits")
    template = shutil.move(tmp_path / "deep.fits", tmp_path / "night")
    daemon = start_daemon()
    start_command("follow", tmp_path / "night", "--template", template, "--server", daemon.address)
    wait_until(lambda: [one["template_name"] for one in daemon.observations()] == [str(template)] * 2)


def test_a_template_that_cannot_serve_is_named_and_costs_no_stack(supernovae, tmp_path):
    pixels, header = fits.getdata(supernovae.template, header=True)
    fits.writeto(tmp_path / "bare.fits", pixels)
    header["CRVAL1"] += 40
    fits.writeto(tmp_path / "far.fits", pixels, header)
    result = run("reduce", *supernovae.science[:2], "--out", tmp_path / "out", "--device", "cpu",
                 "--template", tmp_path / "bare.fits", "--template", tmp_path / "far.fits", expect=1)
    assert "bare.fits: a template needs a WCS" in result.stderr
    assert "no template was subtracted" in result.stderr
    [stack] = (tmp_path / "out" / "stacks").iterdir()
    with fits.open(stack) as hdus:
        assert "SCI" in hdus and "DIFFERENCE" not in hdus
