"""What the daemon has called durable is there once, whatever happens to it or to its disk.

NIGHTJAR_KILLS=100 gives the long form of the test that kills it.
"""

import os
import random
import resource
import signal
import sqlite3
import tarfile
import threading
import time
import urllib.error
from pathlib import Path

import grpc
import numpy as np
import pytest

from daemons import await_housekeeping, nightjard, spool_files
from programs import wait_until
from wire import Wire, code_of, file_frame, gather, name_of, planes, same_planes, star_frame


def restart(daemon):
    daemon.kill()
    daemon.start()
    return Wire(daemon)


def refusal(data_dir, *flags):
    """What a daemon says when it will not start."""
    result = nightjard(
        "--listen", "127.0.0.1:0", "--http", "off", "--device", "cpu", "--data-dir", data_dir, *flags
    )
    assert result.returncode == 1 and not result.stdout
    return result.stderr


def test_a_retry_is_harmless_and_other_pixels_under_its_id_are_refused(daemon):
    wire = Wire(daemon)
    first = wire.submit(map(star_frame, (0, 1, 1)))
    assert [answer.duplicate for answer in first] == [False, False, True]
    for wire in (wire, None):
        wire = wire or restart(daemon)
        again, other, retyped = wire.submit(
            [star_frame(1), star_frame(2, id="f1"), star_frame(0, type="FRAME_TYPE_FLAT")]
        )
        assert again.duplicate and name_of(again, "durability") == "DURABLE"
        assert again.result.observation_id == first[0].result.observation_id
        assert other.error_code == grpc.StatusCode.ALREADY_EXISTS.value[0] and "f1" in other.result.reason
        assert "taken before" in retyped.result.warnings[-1]
        assert [observation.frames for observation in wire.observations()] == [2]
    assert len(spool_files(daemon)) == 2


def test_a_restart_keeps_frames_calibrations_exclusions_and_products(daemon, night):
    wire = Wire(daemon)
    wire.submit(map(file_frame, night.calibrations))
    observation = wire.submit(map(file_frame, night.science[:6]), recipe=b"sky.passes = 1")[
        0
    ].result.observation_id
    wire.call("ExcludeFrame", observation_id=observation, frame_id=night.science[1].name)
    wire.call("OpenObservation", id="empty")
    before = wire.describe(observation)

    wire = restart(daemon)
    assert [o.id for o in wire.observations()] == [observation, "empty"]
    wait_until(lambda: wire.describe(observation).observation.stack.frames == 5, "the live stack")
    after = wire.describe(observation)
    assert after.observation.revision > before.observation.revision and after.recipe == before.recipe
    assert [(f.id, f.excluded) for f in after.frames] == [(f.id, f.excluded) for f in before.frames]
    rest = wire.submit(map(file_frame, night.science[6:]), recipe=b"sky.passes = 1")
    assert {answer.result.observation_id for answer in rest} == {observation}
    finished, frames, [(_, stack)] = wire.finish(observation)
    assert finished.stack.frames == 8 and not finished.stack.warnings

    wire = restart(daemon)
    kept = wire.describe(observation)
    assert name_of(kept.observation, "state") == "FINISHED" and kept.observation.stack == finished.stack
    assert [(f.status, f.quality, f.registration) for f in kept.frames] == [
        (f.status, f.quality, f.registration) for f in frames
    ]
    assert wire.fetch("STACK", observation_id=observation)[1] == stack
    assert same_planes(wire.stack(observation), stack)


def test_sigkill_at_random_moments_loses_nothing_and_counts_nothing_twice(start_daemon):
    kills = int(os.environ.get("NIGHTJAR_KILLS", 5))
    frames = [star_frame(number) for number in range(4 * kills + 4)]
    calm = Wire(start_daemon())
    undisturbed = calm.stack(calm.submit(frames)[0].result.observation_id)

    daemon, chance, durable = start_daemon("--log-level", "error"), random.Random(7), set()
    for round_number in range(kills):
        wire = Wire(daemon)
        held = [f.id for o in wire.observations() for f in wire.describe(o.id).frames]
        assert len(held) == len(set(held)) and durable <= set(held)
        unsettled = [frame for frame in frames[: 4 * round_number + 8] if frame[0]["id"] not in durable]
        killer = threading.Timer(chance.uniform(0, 0.03), daemon.kill)
        killer.start()
        try:
            for kind, value in gather(wire.call("Submit", wire.requests(unsettled, chunk=4096))):
                if name_of(value, "durability") == "DURABLE":
                    durable.add(unsettled[value.sequence][0]["id"])
            for observation in wire.observations():
                wire.finish(observation.id)
        except grpc.RpcError as error:
            assert error.code() == grpc.StatusCode.UNAVAILABLE
        killer.join()
        daemon.start()

    wire = Wire(daemon)
    wire.submit(frame for frame in frames if frame[0]["id"] not in durable)
    [observation] = wire.observations()
    assert observation.frames == len(frames) == len(spool_files(daemon))
    assert same_planes(wire.stack(observation.id), undisturbed)


def test_sigterm_answers_and_stores_what_it_has_taken(daemon):
    wire = Wire(daemon)
    requests, responses = wire.open_stream()
    for request in wire.requests(map(star_frame, range(20))):
        requests.put(request)
    events = [next(gather(responses))]
    daemon.program.process.send_signal(signal.SIGTERM)
    assert code_of(lambda: events.extend(gather(responses))) == "UNAVAILABLE"
    assert daemon.program.wait() == 0
    requests.put(None)
    taken = [value.sequence for kind, value in events if kind == "answer" and value.error_code == 0]
    assert sorted(value.sequence for _, value in events if name_of(value, "durability") == "DURABLE") == taken
    daemon.start()
    assert Wire(daemon).observations()[0].frames == len(taken)


def test_a_full_disk_is_reported_and_the_frame_becomes_durable_when_sent_again(daemon):
    wire = Wire(daemon)
    observation = wire.submit([star_frame(0)])[0].result.observation_id
    limit = (daemon.program.process.pid, resource.RLIMIT_FSIZE)
    # The first limit stops the spool's write, and the second the index's.
    for number, size in ((1, 1000), (2, 20_000)):
        usual = resource.prlimit(*limit, (size, resource.RLIM_INFINITY))
        [answer] = wire.submit([star_frame(number)])
        assert name_of(answer.result, "status") == "STACKED" and name_of(answer, "durability") == "FAILED"
        assert str(daemon.data_dir) in answer.result.reason
        assert "cannot be stored" in wire.call("GetStatus").problems[0]
        with pytest.raises(urllib.error.HTTPError, match="503"):
            daemon.get("/healthz")
        assert code_of(lambda: wire.finish(observation)) == "RESOURCE_EXHAUSTED"
        resource.prlimit(*limit, usual)
        wait_until(lambda: wire.call("GetStatus").healthy, "the daemon to find room")
        [again] = wire.submit([star_frame(number)])
        assert again.duplicate and name_of(again, "durability") == "DURABLE"
    assert restart(daemon).finish(observation)[0].stack.frames == 3


def test_a_corrupt_spool_file_fails_alone_and_is_mended_by_sending_it_again(daemon):
    wire = Wire(daemon)
    observation = wire.submit(map(star_frame, range(6)))[0].result.observation_id
    whole = wire.stack(observation)
    daemon.kill()
    files = spool_files(daemon)
    files[0].write_bytes(files[0].read_bytes()[:100])
    files[2].write_bytes(b"\xff\xff" + files[2].read_bytes()[2:])
    files[5].unlink()
    wire = restart(daemon)
    finished, frames, _ = wire.finish(observation)
    failed = {frame.id: frame.reason for frame in frames if name_of(frame, "status") == "FAILED"}
    assert finished.stack.frames == 3 and failed.keys() == {"f0", "f2", "f5"}
    assert all("spool file" in reason for reason in failed.values())
    assert daemon.metric("nightjar_lost_frames_total") == 3
    wire.submit(map(star_frame, (0, 2, 5)))
    assert same_planes(wire.stack(observation), whole)
    assert len(list(daemon.data_dir.glob("set-aside/*/spool/*/*"))) == 2


def test_without_a_spool_nothing_is_durable_and_finishing_says_so(start_daemon):
    daemon = start_daemon("--spool", "off")
    wire = Wire(daemon)
    answers = wire.submit(star_frame(n, deferred=True) for n in range(3))
    assert {(name_of(a.result, "status"), name_of(a, "durability")) for a in answers} == {
        ("STACKED", "NOT_KEPT")
    }
    assert wire.submit([star_frame(1)])[0].duplicate and not spool_files(daemon)
    observation, _, [(_, stack)] = wire.finish(answers[0].result.observation_id)
    assert observation.stack.frames == 3 and any(
        "live stack" in warning for warning in observation.stack.warnings
    )

    wire = restart(daemon)
    assert "spool was off" in wire.submit([star_frame(3, observation_id=observation.id)])[0].result.reason
    assert wire.stack(observation.id) == stack


@pytest.mark.parametrize("cache, files", [(64, 0), (0, 4)])
def test_a_temporary_spool_writes_only_what_memory_cannot_hold_and_leaves_nothing(start_daemon, cache, files):
    daemon = start_daemon("--spool", "temporary", "--cache-mib", cache)
    wire = Wire(daemon)
    answers = wire.submit(star_frame(n, deferred=True) for n in range(4))
    assert {name_of(answer, "durability") for answer in answers} == {"NOT_KEPT"}
    assert wire.finish(answers[0].result.observation_id)[0].stack.frames == 4
    assert len(list(daemon.data_dir.rglob("*.frame"))) == files
    assert daemon.stop() == 0 and [path.name for path in daemon.data_dir.iterdir()] == ["nightjar.lock"]


def test_a_clock_that_jumps_neither_ages_nor_finishes_anything(start_daemon, monkeypatch, tmp_path):
    clock = tmp_path / "clock"
    clock.write_text("+0")
    with monkeypatch.context() as faked:
        faked.setenv("LD_PRELOAD", str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))))
        for name, value in {"TIMESTAMP_FILE": clock, "NO_CACHE": 1, "DONT_FAKE_MONOTONIC": 1}.items():
            faked.setenv("FAKETIME_" + name, str(value))
        daemon = start_daemon("--keep-days", 1, "--grace-seconds", 0)
    wire = Wire(daemon)
    done, going = (
        a.result.observation_id for a in wire.submit([star_frame(0, cards=["FILTER  = 'V'"]), star_frame(1)])
    )
    wire.finish(done)
    for number, (jump, days) in enumerate((("+400d", 400), ("-30d", -30)), start=2):
        (tmp_path / "next").write_text(jump)
        (tmp_path / "next").rename(clock)
        time.sleep(2.2)  # Abseil's clock extrapolates, and asks the system only every 2.1 s
        await_housekeeping(daemon)
        assert [name_of(o, "state") for o in wire.observations()] == ["FINISHED", "OPEN"]
        [answer] = wire.submit([star_frame(number)])
        assert answer.result.observation_id == going and 0 < answer.result.timings.total_seconds < 60
        observation = wire.describe(going).observation
        assert round((observation.updated.seconds - observation.opened.seconds) / 86400) == days


def test_a_folder_or_a_port_in_use_is_refused(daemon, tmp_path):
    assert "in use by another nightjard" in refusal(daemon.data_dir)
    assert "in use" in refusal(tmp_path, "--listen", daemon.address)
    assert "in use" in refusal(tmp_path, "--http", daemon.http)


def test_a_newer_format_is_refused_and_the_spool_is_left_alone(daemon):
    Wire(daemon).submit([star_frame(0)])
    daemon.kill()
    index = sqlite3.connect(daemon.data_dir / "index.sqlite")
    index.execute("PRAGMA user_version = 99")
    index.close()
    assert "stored format 99" in refusal(daemon.data_dir)
    assert len(spool_files(daemon)) == 1


def test_a_folder_in_stored_format_1_still_opens(daemon):
    """The archive is never made again: a later format gets one of its own."""
    daemon.kill()
    for file in daemon.data_dir.glob("index.sqlite*"):
        file.unlink()
    with tarfile.open(Path(__file__).with_name("stored-format-1.tar.xz")) as archive:
        archive.extractall(daemon.data_dir)
    wire = restart(daemon)
    finished, going = wire.observations()
    assert (finished.id, finished.target, name_of(finished, "state"), finished.stack.frames) == (
        "done",
        "Trial",
        "FINISHED",
        2,
    )
    assert [f.excluded for f in wire.describe("done").frames] == [False, True, False]
    assert wire.describe("done").frames[2].registration.shift_x == pytest.approx(-6, abs=0.1)
    assert np.nanmax(planes(wire.fetch("STACK", observation_id="done")[1])["SCI"]) > 100
    assert (going.workspace, going.detector, name_of(going, "state")) == ("batch", "chip", "OPEN")
    assert "sky.passes = 1" in wire.describe(going.id).recipe
    assert [master.name.split()[0] for master in wire.call("ListMasters").masters] == ["bias"]
    assert [wire.finish(observation.id)[0].stack.frames for observation in (finished, going)] == [2, 2]


def test_a_batch_that_took_its_stack_gets_the_same_one_after_a_restart(daemon):
    wire = Wire(daemon)
    observation = wire.submit(map(star_frame, range(3)), workspace="batch")[0].result.observation_id
    stack = wire.stack(observation)
    wire = restart(daemon)
    assert name_of(wire.describe(observation).observation, "state") == "OPEN"
    assert same_planes(wire.stack(observation), stack)
