"""A restart changes nothing that a user can see."""

import collections
import contextlib
import os
import random
import sqlite3
import time

import pytest

import programs
from daemons import calibration_frame, faulty_daemon
from programs import wait_until
from released_folder import WCS, unpack
from sights import ask, differences, look, night_log, page_state
from wire import Wire, as_fits, file_bytes, name_of, star_frame

NIGHTS = int(os.environ.get("NIGHTJAR_RESTART_NIGHTS", 2))
OBJECTS = ("M1", "M2", "M3")
STAR = {"x": 48.9, "y": 82.2}  # the first of star_frame's

# All that a restart may change.
OF_THE_PROCESS = ["uptimeSeconds", "diskFreeBytes", "cacheBytes", "queuedBytes", "watchers",
                  "status/frames"]  # the last are counted from its start
COUNTERS = [r"\w*[rR]evision", "generation", "edition"]  # they only grow
# Until a live stack's pixels are back on the device, which `refining` announces.
OF_THE_DEVICE = ["refining", "stackBounds", "frameBounds", "rawBounds"]
# What differs between any two daemons: addresses, clocks and timings.
OF_EACH_DAEMON = ["httpAddress", "opened", "updated", "key", "received_utc",
                  "timings", "latency", "latency_s"]
# A growth curve has a point for each time that it was measured, of the live stack as it was then. So all
# but its ends depend on the pace of the frames, and on when refinement came.
PAST_GROWTH = ["growth"]
# A rebuilt stack is tied to its frames' stored places, which rounds differently.
TOLERANCE = 1e-4


def science(target, number):
    name, cards = f"{target}-{number}", [f"OBJECT  = '{target}'", *WCS]
    return star_frame(number, cards=cards, id=name, path=f"/raw/{name}.fits")


def observe(wire, count):
    return wire.submit([science("M1", number) for number in range(count)])[0].result.observation_id


def as_file(frame, damaged=False):
    """A mended file has the path of the damaged one, and another id."""
    data = file_bytes(as_fits(frame))
    header = {"id": frame[0]["id"] + "-cut" * damaged, "path": frame[0]["path"]}
    return header, data[:len(data) // 2] if damaged else data


def is_open(observation):
    return name_of(observation, "state") != "FINISHED"


def await_rest(*daemons):
    """Until their workers have done nothing for longer than they wait before they refine."""
    def busy():
        return [daemon.metric("nightjar_worker_busy_seconds_total") for daemon in daemons]

    def rested():
        before = busy()
        time.sleep(0.9)
        if busy() != before:
            return False
        time.sleep(0.6)  # a slice of work is counted only when it ends
        return busy() == before

    wait_until(rested, "the workers to rest")


class Night:
    """Does the same to a daemon that never stops and to one that is restarted."""

    def __init__(self, seed, steady, restarted, retention):
        self.steady, self.restarted, self.retention = steady, restarted, retention
        self.random, self.numbers = random.Random(seed), iter(range(10_000))
        self.damaged, self.sent, self.story = [], [], []

    def on_both(self, act):
        for daemon in (self.steady, self.restarted):
            wire = Wire(daemon)
            with wire.channel:
                act(wire)

    def on_observation(self, act):
        """Gives `act` a wire, an observation's id, and its frames."""
        targets = sorted(one.target for one in Wire(self.steady).observations())
        target = self.random.choice(targets) if targets else None
        self.story.append(target)

        def find_and_act(wire):
            for one in wire.observations():
                if one.target == target:
                    act(wire, one.id, wire.describe(one.id).frames)

        self.on_both(find_and_act)

    def submit(self, frames, **settings):
        # One at a time, since refusals would otherwise overtake the frames before them.
        self.on_both(lambda wire: [wire.submit([frame], **settings) for frame in frames])

    def calibrate(self):
        kind = self.random.choice(["BIAS", "DARK", "FLAT"])
        # One flat in a few is saturated, and so is of no use.
        level = 65_535 if kind == "FLAT" and self.random.random() < 0.4 else None
        self.submit([calibration_frame(kind, f"{kind}-{next(self.numbers)}", level=level) for _ in range(2)])

    def observe(self):
        target = self.random.choice(OBJECTS)
        # Past 16 frames, refinement no longer follows each, and so the results depend on its timing.
        room = 15 - sum(header["id"].startswith(target) for header, _ in self.sent)
        frames = [science(target, next(self.numbers)) for _ in range(min(room, self.random.randint(1, 4)))]
        self.sent += frames
        self.submit(frames)

    def repeat(self):
        self.submit(self.random.sample(self.sent, min(len(self.sent), 1)))

    def damage(self):
        self.damaged.append(science(self.random.choice(OBJECTS), next(self.numbers)))
        self.submit([as_file(self.damaged[-1], damaged=True)])

    def mend(self):
        self.submit([as_file(self.damaged.pop(0))])

    def exclude(self):
        # An excluded frame keeps the values that it has now.
        await_rest(self.steady, self.restarted)
        share = self.random.random()

        def toggle(wire, observation_id, frames):
            frame = frames[int(share * len(frames))]
            wire.call("ExcludeFrame", observation_id=observation_id, frame_id=frame.id,
                      restore=frame.excluded)

        self.on_observation(toggle)

    def mark(self):
        name, goal = self.random.choice("ab"), self.random.choice([5, 10_000])
        place = self.random.choice([{"position": STAR}, {"sky": {"ra": 149.995, "dec": 20.003}}, None])
        method, fields = ("MarkTarget", {"goal": goal, **place}) if place else ("RemoveTarget", {})
        self.on_observation(lambda wire, one, _: ask(wire, method, observation_id=one, name=name, **fields))

    def finish(self):
        def finish(wire, observation_id, _):
            wire.finish(observation_id)
            if self.retention:
                wait_until(lambda: all(map(is_open, wire.observations())), "retention")

        await_rest(self.steady, self.restarted)
        self.on_observation(finish)

    def batch(self):
        frames = [calibration_frame("BIAS", "of a batch"), as_file(science("M0", 0), damaged=True)]
        self.submit(frames, workspace="batch")
        self.on_both(lambda wire: wire.call("DeleteWorkspace", workspace="batch"))

    def play(self):
        acts = [self.observe] * 6 + [self.mark] * 4 + [self.calibrate, self.exclude, self.finish] * 2
        acts += [self.repeat, self.damage, self.mend, self.batch]
        self.random.shuffle(acts)
        self.calibrate(), self.observe(), self.damage()
        for number, act in enumerate(acts, 1):
            self.story.append(act.__name__)
            act()
            if number % 5 == 0:
                self.restart(at_rest=number % 2 == 0)

    def await_agreement(self):
        exceptions = OF_THE_PROCESS + COUNTERS + OF_EACH_DAEMON + PAST_GROWTH
        deadline = time.monotonic() + programs.TIMEOUT
        while found := list(differences(look(self.steady), look(self.restarted), exceptions, TOLERANCE)):
            assert time.monotonic() < deadline, "\n".join([str(self.story), *found[:40]])
            time.sleep(0.3)

    def restart(self, at_rest):
        """One at rest must show the same at once. One that is cut off in its work must come to the same."""
        kill = self.random.random() < 0.5
        self.story.append(f"{'kill' if kill else 'stop'}{' at rest' * at_rest}")
        if at_rest:
            self.await_agreement()
            await_rest(self.steady, self.restarted)
            before = look(self.restarted)
        if kill:
            self.restarted.kill()
        else:
            assert self.restarted.stop() == 0
        self.restarted.start()
        if at_rest:
            exceptions = OF_THE_PROCESS + COUNTERS + OF_THE_DEVICE
            found = list(differences(before, look(self.restarted), exceptions, TOLERANCE))
            assert not found, "\n".join([str(self.story), *found[:40]])
        self.await_agreement()


@pytest.mark.parametrize("seed", range(NIGHTS))
def test_a_night_with_restarts_looks_like_one_without(seed, start_daemon):
    retention = ["--keep-gb", "1e-6", "--grace-seconds", 0] if seed % 3 == 1 else []
    Night(seed, start_daemon(*retention), start_daemon(*retention), retention).play()


def test_the_night_log_has_a_row_for_every_file(daemon):
    biases = [calibration_frame("BIAS", f"bias{number}") for number in range(270)]
    cut, mended = (as_file(science("M1", number), damaged=True) for number in (8, 9))
    good = [science("M1", 0), science("M1", 1), as_file(science("M1", 9))]
    Wire(daemon).submit([*biases, cut, mended, cut, *good])
    daemon.kill()
    daemon.start()
    wait_until(lambda: not Wire(daemon).observations()[0].rebuilding)
    assert collections.Counter(row["status"] for row in night_log(daemon)) == {
        "calibration": 270, "stacked": 3, "failed": 2}
    [notice] = page_state(daemon)["daemon"]["lostFrames"]
    assert notice.startswith("M1-8.fits was not used")


def test_a_notice_ends_only_for_a_file_of_its_own_workspace_and_detector(daemon):
    def flat(detector, **options):
        name = f"{detector}{options}"
        return calibration_frame("FLAT", name, path="/raw/flat.fits", detector=detector, **options)

    def noticed():
        daemon.kill()
        daemon.start()
        return len(page_state(daemon)["daemon"]["lostFrames"])

    Wire(daemon).submit([flat("east", level=65535), flat("west", level=65535)])
    assert noticed() == 2
    Wire(daemon).submit([flat("east")], workspace="other")
    Wire(daemon).submit([flat("west")])
    assert noticed() == 1
    Wire(daemon).submit([flat("east")])
    assert noticed() == 0

    wire = Wire(daemon)
    wire.call("OpenObservation", id="mine", detector="east")
    for detector, notices in ("west", 1), ("east", 0):
        Wire(daemon).submit([star_frame(0, path="/raw/star.fits", observation_id="mine", detector=detector)])
        assert noticed() == notices


def test_the_calibrations_of_an_earlier_stored_format_get_their_rows(tmp_path):
    folder = unpack(tmp_path)
    with contextlib.closing(sqlite3.connect(folder / "index.sqlite")) as index:
        ids = sorted(frame_id for frame_id, in index.execute("SELECT id FROM frames"))
    daemon = programs.Daemon(folder)
    try:
        assert sorted(row["frame"] for row in night_log(daemon)) == ids
    finally:
        daemon.kill()


def test_the_log_forgets_files_after_keep_days(daemon):
    Wire(daemon).submit([calibration_frame("BIAS", "bias"), as_file(science("M1", 0), damaged=True)])
    assert len(night_log(daemon)) == 2
    for daemon.flags in (["--keep-days", 1e-9], []):
        assert daemon.stop() == 0
        daemon.start()
        wait_until(lambda: not night_log(daemon) and not page_state(daemon)["daemon"]["lostFrames"])


@pytest.fixture
def crowded_out(daemon):
    """An open observation with a target and an excluded frame, whose stack has left the device."""
    wire = Wire(daemon)
    first = observe(wire, 6)
    wire.call("ExcludeFrame", observation_id=first, frame_id="M1-2")
    wait_until(lambda: not wire.describe(first).observation.rebuilding)
    ask(wire, "MarkTarget", observation_id=first, name="star", position=STAR, goal=5)
    wait_until(lambda: target_of(daemon, first).get("growthComplete"))
    assert daemon.stop() == 0  # which ends the minute for which it counts as watched
    daemon.start()
    Wire(daemon).submit([science("Vega", 10)])
    assert daemon.stop() == 0
    daemon.start()
    Wire(daemon).submit([science(f"M{number}", number) for number in range(11, 20)])
    wait_until(lambda: not (Wire(daemon).describe(first).observation.refining or has_pixels(daemon, first)))
    assert daemon.stop() == 0
    daemon.start()
    return first


def has_pixels(daemon, observation_id):
    [listed] = [one for one in page_state(daemon)["observations"] if one["id"] == observation_id]
    return listed["stackBounds"] is not None


def target_of(daemon, observation_id):
    [target] = ask(Wire(daemon), "ListTargets", observation_id=observation_id)["targets"]
    return target


def test_an_observation_that_nobody_opens_shows_all_without_its_stack(daemon, crowded_out):
    described = Wire(daemon).describe(crowded_out)
    stack = described.observation.stack
    assert (stack.frames, stack.exposure, described.observation.rebuilding) == (5, 50, False)
    rows = [row for row in night_log(daemon) if row["target"] == "M1"]
    assert [row["status"] for row in rows] == ["stacked"] * 2 + ["excluded"] + ["stacked"] * 3
    # The stars are Gaussians of 1.4 pixels.
    assert [float(row["fwhm_px"]) for row in rows] == pytest.approx([2.355 * 1.4] * 6, rel=0.1)
    target = target_of(daemon, crowded_out)
    assert [point["frames"] for point in target["growth"]] == [1, 2, 3, 4, 5]
    assert target["forecast"]["outlook"] == "OUTLOOK_REACHED"
    await_rest(daemon)
    assert not has_pixels(daemon, crowded_out)


def test_a_frame_for_a_stack_that_is_off_the_device_joins_the_earlier_ones(daemon, crowded_out):
    wire = Wire(daemon)
    [answer] = wire.submit([science("M1", 6)])
    assert (answer.stacked_frames, answer.result.provisional) == (6, True)
    assert wire.fetch("LIVE_STACK", observation_id=crowded_out)[0].stacked_frames == 6
    # Nobody has asked for the target since the restart.
    wire.submit([science("M1", 7)])
    await_rest(daemon)
    assert [point["frames"] for point in target_of(daemon, crowded_out)["growth"]][-1] == 7


def test_a_figure_that_is_being_rebuilt_says_so_and_reaches_no_goal(tmp_path, start_command):
    with faulty_daemon(tmp_path, "--device", "cuda:0") as daemon:
        wire = Wire(daemon)
        observation = observe(wire, 5)
        ask(wire, "MarkTarget", observation_id=observation, name="star", position=STAR, goal=5)
        wait_until(lambda: target_of(daemon, observation).get("growthComplete"))
        # The stack with the excluded frame in it then stays, for want of memory to make another.
        daemon.spoil("full=1000000")
        wire.call("ExcludeFrame", observation_id=observation, frame_id="M1-0")
        watcher = start_command("watch", observation, "--until-goal", "--server", daemon.address)
        assert watcher.next("observation")["rebuilding"]
        target = watcher.next("target")
        assert target["snr"] > 5 and target["rebuilding"] and target["forecast"]["outlook"] == "waiting"
        daemon.kill()
        daemon.start()
        assert watcher.wait() == 0
    *earlier, last = [line for line in watcher.rest() if line["event"] == "target"]
    assert all(line["rebuilding"] for line in earlier)
    assert (last["forecast"]["outlook"], last["growth"][-1]["frames"]) == ("reached", 4)


@pytest.mark.parametrize("goal, outlook, exit_code", [(5, "REACHED", 0), (10_000, "STALLED", 1)])
def test_a_finished_observation_has_no_forecast(daemon, goal, outlook, exit_code):
    wire = Wire(daemon)
    observation = observe(wire, 4)
    wire.finish(observation)
    assert daemon.stop() == 0
    daemon.start()
    # The verdict waits for the stack, which has to be rebuilt for a new mark.
    daemon.run("watch", observation, "--target-pixel", "{x},{y}".format(**STAR),
               "--goal", goal, "--until-goal", expect=exit_code)
    forecast = target_of(daemon, observation)["forecast"]
    assert forecast["outlook"] == f"OUTLOOK_{outlook}"
    assert not forecast.get("secondsLeft") and not forecast.get("framesLeft")
    assert "more" not in forecast["message"]


def test_a_target_follows_the_smallest_correction_of_the_pointing(daemon):
    wire = Wire(daemon)
    observation = observe(wire, 3)
    await_rest(daemon)
    blank = {"ra": 150.005, "dec": 19.995}
    before = ask(wire, "MarkTarget", observation_id=observation, name="blank", sky=blank, goal=5)["target"]
    star = ask(wire, "MeasureStar", observation_id=observation, position=STAR, reach=3)["star"]
    # A fifth of a pixel.
    sky = {**star["sky"], "dec": star["sky"]["dec"] + 0.00004}
    ask(wire, "IdentifyStar", observation_id=observation, position=star["position"], sky=sky)
    after = target_of(daemon, observation)
    assert after["sky"] == pytest.approx(blank, abs=1e-8)
    assert after["position"]["y"] == pytest.approx(before["position"]["y"] - 0.2, abs=0.01)


def test_an_exclusion_reaches_a_finished_stack_that_nobody_watches(daemon):
    observation = observe(Wire(daemon), 4)
    Wire(daemon).finish(observation)
    assert daemon.stop() == 0
    daemon.start()
    wire = Wire(daemon)
    wire.call("ExcludeFrame", observation_id=observation, frame_id="M1-3")
    wait_until(lambda: not wire.describe(observation).observation.rebuilding)
    assert wire.describe(observation).observation.stack.exposure == 30
    assert wire.fetch("REDUCED_FRAME", observation_id=observation)[0].frame_id == "M1-3"


def test_results_that_a_crash_lost_are_made_again_unasked(daemon):
    wire = Wire(daemon)
    wire.submit([science(target, number) for target in OBJECTS for number in range(3)])
    assert daemon.stop() == 0
    with contextlib.closing(sqlite3.connect(daemon.data_dir / "index.sqlite")) as index:
        index.executescript("DELETE FROM results; DELETE FROM live")
    daemon.start()

    def figures():
        observations = Wire(daemon).observations()
        assert all(one.rebuilding or one.stack.frames == 3 for one in observations)
        return [one.stack.frames for one in observations]

    wait_until(lambda: figures() == [3, 3, 3])
    assert {row["status"] for row in night_log(daemon)} == {"stacked"}
