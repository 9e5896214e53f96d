"""A disk that is really full: a small tmpfs, in a mount namespace that only the test and its daemon see."""

import contextlib
import subprocess
import urllib.error
from pathlib import Path
from types import SimpleNamespace

import pytest

from daemons import await_housekeeping, spool_files
from programs import Daemon, wait_until
from sights import ask, night_log
from wire import Wire, code_of, name_of, same_planes, star_frame


@pytest.fixture
def disk(tmp_path):
    """Its top folder, through the process that keeps it mounted."""
    script = 'mount -t tmpfs -o size=6m nightjar "$0" && echo mounted && exec cat'
    with subprocess.Popen(["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True) as keeper:
        if (said := keeper.stdout.readline().strip()) != "mounted":
            pytest.skip(f"this machine lets no test mount a small file system: {said}")
        yield Disk(keeper.pid, tmp_path)


class Disk:
    def __init__(self, keeper, mount_point):
        self.enter = ["nsenter", f"--target={keeper}", "--user", "--mount", "--preserve-credentials"]
        self.inside, self.outside = mount_point, Path(f"/proc/{keeper}/root{mount_point}")

    def fill(self, spare=0):
        """Leaves so many bytes."""
        with open(self.outside / "filler", "ab", buffering=0) as filler:
            with contextlib.suppress(OSError):
                while filler.write(bytes(1 << 20)):
                    pass
            filler.truncate(filler.tell() - spare)

    def free(self):
        (self.outside / "filler").unlink()


class DaemonOnDisk(Daemon):
    def __init__(self, disk):
        self.launcher = disk.enter
        super().__init__(disk.inside / "data")
        self.seen_from_outside = SimpleNamespace(data_dir=disk.outside / "data")


@pytest.fixture
def daemon(disk):
    daemon = DaemonOnDisk(disk)
    yield daemon
    daemon.kill()


def health(daemon):
    try:
        daemon.get("/healthz")
    except urllib.error.HTTPError as error:
        return error.code
    return 200


def observe(wire, band, count=9):
    frames = [star_frame(n, id=f"{band}{n}", cards=[f"FILTER  = '{band}'"]) for n in range(count)]
    return wire.submit(frames)[0].result.observation_id


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_it_starts_serves_and_deletes(daemon, disk, end):
    wire = Wire(daemon)
    kept, unwanted = observe(wire, "R"), observe(wire, "V", 40)
    stack, _ = wire.stack(kept), wire.stack(unwanted)
    for _ in range(2):  # the first restart empties the write-ahead log, whose room is then taken too
        disk.fill()
        getattr(daemon, end)()
        daemon.start()
    wire = Wire(daemon)
    assert health(daemon) == 503 and "cannot be stored" in wire.call("GetStatus").problems[0]
    assert wire.fetch("FINISHED_STACK", observation_id=kept)[1] == stack
    wire.call("DeleteObservation", observation_id=unwanted)
    wait_until(lambda: health(daemon) == 200, "the daemon to find the room")
    daemon.kill()
    daemon.start()
    wire = Wire(daemon)
    assert [o.id for o in wire.observations()] == [kept] and not wire.call("GetStatus").problems
    disk.free()
    assert same_planes(wire.stack(kept), stack)


def test_retention_makes_room(daemon, disk):
    wire = Wire(daemon)
    older, newer = observe(wire, "V", 60), observe(wire, "R")
    wire.finish(older)
    wire.finish(newer)
    assert daemon.stop() == 0
    disk.fill()
    daemon.flags = ("--keep-gb", 0.001, "--grace-seconds", 0)
    daemon.start()
    wait_until(lambda: len(spool_files(daemon.seen_from_outside)) == 9 and health(daemon) == 200, "retention")
    wire = Wire(daemon)
    assert [o.id for o in wire.observations()] == [newer]
    assert name_of(wire.submit([star_frame(0)])[0], "durability") == "DURABLE"


def test_it_is_unhealthy_while_frames_fit_and_a_stack_does_not(daemon, disk):
    wire = Wire(daemon)
    observation = wire.submit(star_frame(n, size=300) for n in range(2))[0].result.observation_id
    disk.fill(spare=600 << 10)
    assert code_of(lambda: wire.finish(observation)) == "RESOURCE_EXHAUSTED"
    assert name_of(wire.submit([star_frame(0, id="small")])[0], "durability") == "DURABLE"
    await_housekeeping(daemon)
    assert health(daemon) == 503 and "products cannot be stored" in wire.call("GetStatus").problems[0]
    assert not list(disk.outside.glob("data/stacks/*"))
    disk.free()
    wait_until(lambda: health(daemon) == 200, "the daemon to find the room")
    assert wire.finish(observation)[0].stack.frames == 2


def test_what_is_in_force_after_a_full_disk_refused_it_outlasts_a_restart(daemon, disk):
    wire = Wire(daemon)
    observation = observe(wire, "R", 4)
    wire.submit([({"id": "junk"}, b"no FITS")], workspace="trial")
    assert daemon.stop() == 0  # which empties the write-ahead log
    daemon.start()
    wire = Wire(daemon)
    disk.fill()
    refusal = code_of(lambda: wire.call("ExcludeFrame", observation_id=observation, frame_id="R1"))
    assert refusal == "UNAVAILABLE"
    for call in (lambda: ask(wire, "MarkTarget", observation_id=observation, name="star",
                             position={"x": 22, "y": 17}, goal=100),
                 lambda: wire.call("DeleteWorkspace", workspace="trial")):
        disk.fill()
        assert code_of(call) in ("UNAVAILABLE", "OK")  # a small one may fit into what a failed one has left
    wire.submit([({"id": "cut"}, b"no FITS")])
    disk.free()
    wait_until(lambda: health(daemon) == 200, "the daemon to find the room")
    for _ in range(2):
        assert [frame.id for frame in wire.describe(observation).frames if frame.excluded] == ["R1"]
        assert len(ask(wire, "ListTargets", observation_id=observation)["targets"]) == 1
        assert {"junk", "cut"} & {row["frame"] for row in night_log(daemon)} == {"cut"}
        daemon.kill()
        daemon.start()
        wire = Wire(daemon)
