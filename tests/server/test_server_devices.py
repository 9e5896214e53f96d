"""Several devices, and devices that are full or fail."""

import contextlib

import grpc
import pytest

from daemons import faulty_daemon, homes
from programs import wait_until
from wire import Wire, code_of, name_of, same_planes, star_frame


@pytest.fixture
def faulty(tmp_path):
    with faulty_daemon(tmp_path, "--device", "cuda:0,cuda:1") as daemon:
        yield daemon


def test_a_big_busy_detector_gets_a_worker_to_itself_and_none_moves(start_daemon):
    daemon = start_daemon("--device", "cpu,cpu", "--threads", 1)
    wire = Wire(daemon)
    wire.submit([star_frame(0, detector="a")])
    wire.submit(star_frame(n, size=256, detector="big") for n in range(4))
    wire.submit(star_frame(0, detector=name) for name in "bcd")
    assert homes(daemon) == [["a", "b", "c", "d"], ["big"]]
    wire.submit(star_frame(n, detector="b") for n in range(1, 9))
    assert homes(daemon) == [["a", "b", "c", "d"], ["big"]]
    daemon.kill()
    daemon.start()
    assert sorted(homes(daemon)) == [["a", "b", "c", "d"], ["big"]]


def test_only_a_failed_devices_detectors_move_and_every_stack_ends_whole(start_daemon, tmp_path):
    names = "fedcba"  # not the order in which a restart would spread them

    def exposure(number):
        return [star_frame(number + 9 * chip, detector=name) for chip, name in enumerate(names)]

    def stacks(wire):
        return {observation.detector: wire.stack(observation.id) for observation in wire.observations()}

    calm = Wire(start_daemon("--device", "cpu", "--threads", 1))
    calm.submit(frame for number in range(5) for frame in exposure(number))
    undisturbed = stacks(calm)

    with faulty_daemon(tmp_path, "--device", "cuda:0,cuda:1,cuda:2") as daemon:
        Wire(daemon).submit(exposure(0) + exposure(1))
        before = homes(daemon)
        assert [len(detectors) for detectors in before] == [2, 2, 2]
        for failures, number in ((1, 2), (2, 3)):
            assert homes(daemon) == before
            daemon.fail(exposure(number)[names.index(before[1][0])], "cuda:1")
            answers = Wire(daemon).submit(exposure(number))
            assert {name_of(answer, "durability") for answer in answers} == {"DURABLE"}
            counts = [daemon.metric("nightjar_device_failures", device=f"cuda:{n}") for n in range(3)]
            assert counts == [0, failures, 0]
        assert b'nightjar_device_failures{device="cuda:2"} 0' in daemon.get("/metrics")
        after = homes(daemon)
        assert [len(detectors) for detectors in after] == [3, 3]
        assert set(before[0]) < set(after[0]) and set(before[2]) < set(after[1])
        wire = Wire(daemon)
        wire.submit(exposure(4))
        for moved in (o for o in wire.observations() if o.detector in before[1]):
            wait_until(lambda: wire.describe(moved.id).observation.stack.frames == 5, "the live stack")
        assert [observation.frames for observation in wire.observations()] == [5] * 6
        assert all(same_planes(stack, undisturbed[name]) for name, stack in stacks(wire).items())


def test_frames_are_taken_and_finished_when_pinned_memory_runs_out(tmp_path):
    with faulty_daemon(tmp_path, "--device", "cuda:0", "--cache-mib", 0) as daemon:
        wire = Wire(daemon)
        whole = wire.stack(wire.submit(map(star_frame, range(3)), workspace="calm")[0].result.observation_id)
        daemon.spoil("pinned=full")
        assert same_planes(wire.stack(wire.submit(map(star_frame, range(3)))[0].result.observation_id), whole)
        assert daemon.metric("nightjar_device_failures") == 0


def test_an_idle_card_that_fails_is_found_out_by_the_frames_of_another(faulty):
    Wire(faulty).submit(star_frame(0, detector=name) for name in "ab")
    assert homes(faulty) == [["a"], ["b"]]
    faulty.spoil("pinned")
    with contextlib.suppress(grpc.RpcError):
        Wire(faulty).submit([star_frame(1, detector="b")])
    assert faulty.program.next() == {"listen": faulty.address, "http": faulty.http}
    assert [faulty.metric("nightjar_device_failures", device=f"cuda:{n}") for n in range(2)] == [1, 0]
    wire = Wire(faulty)
    [answer] = wire.submit([star_frame(1, detector="b")])
    assert wire.finish(answer.result.observation_id)[0].stack.frames == 2


def test_a_full_device_is_tried_again_and_then_the_frame_is_kept_for_finishing(faulty):
    wire = Wire(faulty)
    undisturbed = wire.stack(
        wire.submit(map(star_frame, range(4)), workspace="calm")[0].result.observation_id
    )
    observation = wire.submit(map(star_frame, range(2)))[0].result.observation_id
    faulty.spoil("full=1")
    assert name_of(wire.submit([star_frame(2)])[0].result, "status") == "STACKED"
    faulty.spoil("full=1000000")
    [answer] = wire.submit([star_frame(3)])
    assert name_of(answer.result, "status") == "FAILED" and name_of(answer, "durability") == "DURABLE"
    assert "out of memory" in answer.result.reason and "is kept" in answer.result.reason
    assert code_of(lambda: wire.finish(observation)) == "RESOURCE_EXHAUSTED"
    assert faulty.metric("nightjar_finish_failures_total") == 1
    faulty.spoil("full=0")
    assert same_planes(wire.stack(observation), undisturbed) and wire.call("GetStatus").healthy


def test_a_failed_device_ends_a_temporary_daemon_whose_frames_would_be_gone(tmp_path):
    with faulty_daemon(tmp_path, "--device", "cuda:0", "--spool", "temporary") as daemon:
        daemon.spoil("sticky=")
        with contextlib.suppress(grpc.RpcError):
            Wire(daemon).submit([star_frame(0)])
        assert daemon.program.wait() == 1


def test_a_failed_device_restarts_the_daemon_and_the_second_time_is_given_up(faulty):
    for number, left in enumerate((["cuda:0", "cuda:1"], ["cuda:1"], ["cuda:1"], ["cpu"])):
        faulty.fail(star_frame(number))
        wire = Wire(faulty)
        status = wire.call("GetStatus")
        assert [device.name for device in status.devices] == left
        assert status.healthy and "restarted itself" in status.problems[0]
        assert name_of(wire.submit([star_frame(number)])[0], "durability") == "DURABLE"
        [observation] = wire.observations()
        assert wire.finish(observation.id)[0].stack.frames == number + 1
