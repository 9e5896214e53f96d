"""What --keep-gb and --keep-days remove, and what they must not."""

import numpy as np
import pytest

from daemons import await_housekeeping, spool_files
from programs import wait_for_stderr, wait_until
from wire import Wire, star_frame

FRAME_GB = 96 * 96 * 2 / 1e9  # of a star_frame


@pytest.mark.parametrize("flag", [("--keep-gb", 1e-5), ("--keep-days", 1e-6)])
def test_retention_never_removes_what_an_open_observation_needs(start_daemon, flag):
    daemon = start_daemon(*flag, "--grace-seconds", 0)
    wire = Wire(daemon)
    bias = {**star_frame(9)[0], "type": "FRAME_TYPE_BIAS"}, np.random.default_rng(1).poisson(
        50, 96 * 96
    ).astype("<u2").tobytes()
    answers = wire.submit([star_frame(0), bias, star_frame(1, cards=["FILTER  = 'V'"])])
    wire.finish(answers[2].result.observation_id)
    wait_until(lambda: len(spool_files(daemon)) == 2, "retention")
    assert [o.id for o in wire.observations()] == [answers[0].result.observation_id]
    assert wire.call("ListMasters").masters and not list(daemon.data_dir.glob("stacks/*"))
    wire.finish(answers[0].result.observation_id)
    wait_until(lambda: len(spool_files(daemon)) == 1, "retention")
    await_housekeeping(daemon)
    assert wire.call("ListMasters").masters and len(spool_files(daemon)) == 1


def finished(wire, frames, **options):
    observation = wire.submit(frames, **options)[0].result.observation_id
    wire.finish(observation)
    return observation


def gigabytes(daemon, *folders):
    files = [file for folder in folders for file in (daemon.data_dir / folder).rglob("*") if file.is_file()]
    return sum(file.stat().st_size for file in files) / 1e9


def limit(daemon, keep_gb):
    assert daemon.stop() == 0
    daemon.flags = ("--keep-gb", keep_gb, "--grace-seconds", 0)
    daemon.start()
    return Wire(daemon)


def test_products_and_files_set_aside_count_and_the_oldest_observation_goes_first(daemon):
    wire = Wire(daemon)
    nights = [finished(wire, [star_frame(0, id=band, cards=[f"FILTER  = '{band}'"])]) for band in "BVRI"]
    each = gigabytes(daemon, "spool", "stacks") / 4
    assert 4 * FRAME_GB < each  # so the frames alone would all fit
    wire = limit(daemon, 3.5 * each)
    wait_until(lambda: len(spool_files(daemon)) <= 3, "retention")
    await_housekeeping(daemon)
    assert [o.id for o in wire.observations()] == nights[1:]

    (daemon.data_dir / "set-aside").mkdir()
    (daemon.data_dir / "set-aside" / "damaged.frame").write_bytes(bytes(int(2e9 * each)))
    wire = limit(daemon, 3.5 * each)
    wait_until(lambda: len(spool_files(daemon)) == 1, "retention")
    await_housekeeping(daemon)
    assert [o.id for o in wire.observations()] == nights[3:]
    assert 2 * each < gigabytes(daemon, "spool", "stacks", "set-aside") < 3.5 * each


def test_a_batch_pushes_out_nothing_and_stays_whole_until_it_is_abandoned(start_daemon):
    daemon = start_daemon()
    night = finished(Wire(daemon), map(star_frame, range(3)))
    wire = limit(daemon, gigabytes(daemon, "spool", "stacks") + 2 * FRAME_GB)
    batch = wire.submit((star_frame(n, deferred=True) for n in range(5)), workspace="batch")
    finished(wire, (star_frame(n, cards=["FILTER  = 'V'"], deferred=True) for n in range(5, 9)),
             workspace="batch")
    await_housekeeping(daemon)
    assert len(spool_files(daemon)) == 12
    wire.finish(batch[0].result.observation_id)
    wait_until(lambda: len(spool_files(daemon)) == 3, "the abandoned batch to go")
    assert [o.id for o in wire.observations()] == [night]
    wire.submit(map(star_frame, range(4)), workspace="another-instrument")
    wait_until(lambda: len(spool_files(daemon)) == 4, "live frames to count in any workspace")


def test_a_finished_batch_outlasts_the_grace(start_daemon):
    daemon = start_daemon("--keep-gb", FRAME_GB / 2, "--grace-seconds", 1)
    finished(Wire(daemon), [star_frame(0, deferred=True)], workspace="batch")
    await_housekeeping(daemon)
    await_housekeeping(daemon)
    assert len(spool_files(daemon)) == 1


@pytest.mark.parametrize("flag", [("--keep-gb", FRAME_GB / 2), ("--keep-days", 1e-6)])
def test_a_stack_can_be_fetched_for_a_while_whatever_the_limits(start_daemon, flag):
    daemon = start_daemon(*flag)
    wire = Wire(daemon)
    night = finished(wire, map(star_frame, range(2)))
    await_housekeeping(daemon)
    assert [o.id for o in wire.observations()] == [night]
    daemon.kill()
    daemon.flags += ("--grace-seconds", 0.5)
    daemon.start()
    wait_until(lambda: not spool_files(daemon), "the grace to end")


def test_a_limit_that_cannot_be_met_is_said_once(start_daemon, capfd):
    daemon = start_daemon("--keep-gb", FRAME_GB / 2)
    Wire(daemon).submit([star_frame(0)])
    said = wait_for_stderr(capfd, "alone exceed")
    await_housekeeping(daemon)
    await_housekeeping(daemon)
    assert daemon.stop() == 0
    assert (said + capfd.readouterr().err).count("alone exceed --keep-gb") == 1
