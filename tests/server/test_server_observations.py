"""Observations, their products, and those who watch them."""

import io
import re
import struct
import subprocess

import numpy as np
import pytest
from astropy.io import fits

from daemons import spool_files
from programs import BIN, ROOT, wait_until
from wire import Wire, code_of, file_frame, gather, name_of, planes, same_planes, star_frame


def observe(wire, numbers, **settings):
    return wire.submit(map(star_frame, numbers), **settings)[0].result.observation_id


def until(events, wanted):
    """The events up to the first that is wanted."""
    seen = []
    for event in events:
        seen.append(event)
        if wanted(*event):
            return seen


def test_frames_are_grouped_by_filter_and_recipe_unless_they_name_an_observation(daemon):
    wire = Wire(daemon)
    wire.submit(star_frame(n, cards=["FILTER  = 'V'"] if n % 2 else []) for n in range(4))
    wire.submit([star_frame(4)], recipe=b"sky.passes = 1")
    opened = wire.call("OpenObservation", id="own-1", target="Mine").observation
    assert wire.call("OpenObservation", id="own-1").observation.target == opened.target == "Mine"
    wire.submit([star_frame(5, observation_id="own-1"), star_frame(6)])
    assert [(o.target, o.filter, o.frames) for o in wire.observations()] == [
        ("Trial", "R", 3),
        ("Trial", "V", 2),
        ("Trial", "R", 1),
        ("Mine", "R", 1),
    ]
    assert "sky.passes = 1" in wire.describe(wire.observations()[2].id).recipe
    assert code_of(lambda: wire.call("OpenObservation", id="../up")) == "INVALID_ARGUMENT"
    assert code_of(lambda: wire.call("OpenObservation", id="own-1", workspace="other")) == "ALREADY_EXISTS"
    assert code_of(lambda: wire.describe("none")) == "NOT_FOUND"


def test_finishing_sends_every_frame_and_says_where_each_lies(daemon):
    wire = Wire(daemon)
    answers = wire.submit(star_frame(n, deferred=True, path=f"raw/n{n}.fits") for n in (2, 0, 1, 4))
    assert daemon.metric("nightjar_frames_total") == 0
    observation, frames, products = wire.finish(answers[0].result.observation_id, send_reduced_frames=True)
    assert [frame.id for frame in frames] == ["f0", "f1", "f2", "f4"]
    assert sorted(info.file_name for info, _ in products[:-1]) == ["n0.fits", "n1.fits", "n2.fits", "n4.fits"]
    assert (
        name_of(observation, "state") == "FINISHED"
        and daemon.metric("nightjar_frames_total", outcome="stacked") == 4
    )

    stack = planes(products[-1][1])["SCI"]
    assert stack.shape == (observation.stack.height, observation.stack.width)
    for info, data in products[:-1]:
        [place] = [frame.registration for frame in frames if frame.id == info.frame_id]
        x, y = round(place.stack_x - 47.5), round(place.stack_y - 47.5)
        difference = (stack[y:y + 96, x:x + 96] - planes(data)["SCI"])[5:-5, 5:-5]
        assert np.nanstd(difference) < 3  # the sky's noise is 2.2, and the stars reach 900
    assert wire.fetch("STACK", observation_id=observation.id)[1] == products[-1][1]
    named = wire.fetch("REDUCED_FRAME", observation_id=observation.id, frame_id=products[1][0].frame_id)
    assert same_planes(named[1], products[1][1])


def test_a_finished_observation_resumes_and_follows_its_exclusions(daemon):
    wire = Wire(daemon)
    without = wire.stack(observe(wire, [0, 1, 3, 4], workspace="without"))
    observation = observe(wire, range(4))
    assert wire.finish(observation)[0].stack.frames == 4
    assert observe(wire, [4]) == observation
    assert name_of(wire.describe(observation).observation, "state") == "OPEN"
    wire.call("ExcludeFrame", observation_id=observation, frame_id="f2")
    wait_until(lambda: wire.describe(observation).observation.stack.frames == 4)
    assert same_planes(wire.stack(observation), without)
    wire.call("ExcludeFrame", observation_id=observation, frame_id="f2", restore=True)
    assert wire.finish(observation)[0].stack.frames == 5
    assert len(list((daemon.data_dir / "stacks").glob(f"*{observation}*"))) == 1
    assert (
        code_of(lambda: wire.call("ExcludeFrame", observation_id=observation, frame_id="f9")) == "NOT_FOUND"
    )


def test_every_kind_of_product_can_be_fetched(daemon, night):
    wire = Wire(daemon)
    observation = wire.submit(map(file_frame, night.calibrations + night.science))[-1].result.observation_id
    assert code_of(lambda: wire.fetch("FINISHED_STACK", observation_id=observation)) == "FAILED_PRECONDITION"
    info, stack = wire.fetch("STACK", observation_id=observation)
    assert name_of(info, "kind") == "LIVE_STACK" and info.stacked_frames == 9
    assert list(planes(stack)) == ["SCI", "VAR", "DQ", "WHT", "SOURCES"]
    info, latest = wire.fetch("REDUCED_FRAME", observation_id=observation)
    assert info.frame_id == night.science[-1].name and planes(latest)["SCI"].shape == (384, 384)
    raw = wire.fetch("RAW_FRAME", observation_id=observation, frame_id=night.science[2].name)[1]
    assert raw == night.science[2].read_bytes()
    for _ in ("live", "finished"):
        png = wire.fetch("PREVIEW", observation_id=observation, preview_size=128)[1]
        assert png.startswith(b"\x89PNG") and 64 < max(struct.unpack(">II", png[16:24])) <= 128
        wire.finish(observation)
    [flat] = [master for master in wire.call("ListMasters").masters if master.name.startswith("flat")]
    master = fits.getdata(io.BytesIO(wire.fetch("MASTER", master=flat)[1]), "SCI")
    assert np.nanmedian(master) == pytest.approx(1, abs=0.01)


def test_an_observation_without_frames_finishes_without_a_stack(daemon):
    wire = Wire(daemon)
    empty = wire.call("OpenObservation").observation.id
    assert code_of(lambda: wire.fetch("STACK", observation_id=empty)) == "FAILED_PRECONDITION"
    observation, frames, products = wire.finish(empty)
    assert (observation.stack.frames, frames, products) == (0, [], [])


def test_a_quiet_observation_is_finished_by_itself(daemon):
    wire = Wire(daemon)
    wire.call("OpenObservation", id="quiet")
    wire.submit(
        (star_frame(n, observation_id="quiet") for n in range(3)), recipe=b"observation.idle_time = 1"
    )
    wait_until(lambda: name_of(wire.describe("quiet").observation, "state") == "FINISHED")
    assert wire.fetch("FINISHED_STACK", observation_id="quiet")[0].stacked_frames == 3


def test_a_late_watcher_gets_the_present_state_and_then_each_change(daemon):
    wire = Wire(daemon)
    observation = observe(wire, range(2))
    events = gather(wire.call("Subscribe", stacks=True, previews=True, reduced_frames=True))
    present = until(events, lambda kind, _: kind == "caught_up")
    assert [frame.id for frame in present[0][1].frames] == ["f0", "f1"]
    assert [name_of(value[0], "kind") for _, value in present[1:-1]] == [
        "PREVIEW",
        "REDUCED_FRAME",
        "LIVE_STACK",
    ]
    assert daemon.metric("nightjar_watchers") == 1

    wire.submit([star_frame(2), ({"id": "junk"}, b"junk")])
    changes = until(events, lambda kind, value: kind == "product" and value[0].stacked_frames == 3)
    if not any(kind == "observation" and value.frames for kind, value in changes):  # refinement's came first
        changes += until(events, lambda kind, value: kind == "observation" and value.frames)
    assert [f.id for kind, value in changes if kind == "observation" for f in value.frames] == ["f2"]
    finished = wire.stack(observation)
    changes += until(
        events, lambda kind, value: kind == "product" and name_of(value[0], "kind") == "FINISHED_STACK"
    )
    assert changes[-1][1][1] == finished
    assert [value.id for kind, value in changes if kind == "frame"] == ["junk"]
    revisions = [value.observation.revision for kind, value in present + changes if kind == "observation"]
    assert revisions == sorted(set(revisions))


def test_a_deferred_observation_is_reduced_once_it_is_watched(daemon):
    wire = Wire(daemon)
    observation = wire.submit(star_frame(n, deferred=True) for n in range(3))[0].result.observation_id
    assert wire.describe(observation).observation.stack.frames == 0
    events = gather(wire.call("Subscribe", observation_id=observation))
    assert until(events, lambda kind, value: kind == "observation" and value.observation.stack.frames == 3)


def test_a_workspace_is_apart_and_leaves_nothing_when_deleted(daemon, night):
    wire = Wire(daemon)
    wire.submit(map(file_frame, night.calibrations), workspace="batch")
    batch, shared = observe(wire, range(2), workspace="batch"), observe(wire, range(2))
    assert batch != shared and not wire.call("ListMasters").masters
    for _ in ("held in memory", "written"):
        assert wire.stack(batch) == wire.fetch("STACK", observation_id=batch)[1]
    events = gather(wire.call("Subscribe"))
    until(events, lambda kind, _: kind == "caught_up")
    wire.call("DeleteWorkspace", workspace="batch")
    assert until(events, lambda kind, _: kind == "removed_observation_id")[-1][1] == batch
    wait_until(lambda: len(spool_files(daemon)) == 2, "the frames to be unlinked")
    assert not list(daemon.data_dir.glob("stacks/*"))
    assert code_of(lambda: wire.call("DeleteWorkspace")) == "INVALID_ARGUMENT"
    daemon.kill()
    daemon.start()
    assert [observation.id for observation in Wire(daemon).observations()] == [shared]


def test_long_lists_come_in_pages_and_limits_are_named(start_daemon):
    wire = Wire(start_daemon("--spool", "temporary", "--max-observations", 510, "--max-watchers", 1))
    opened = [wire.call("OpenObservation").observation.id for _ in range(510)]
    first = wire.call("ListObservations")
    second = wire.call("ListObservations", page_token=first.next_page_token)
    assert [
        o.id for o in (*first.observations, *second.observations)
    ] == opened and not second.next_page_token
    assert "--max-observations" in wire.submit([star_frame(0)])[0].result.reason

    pixels = star_frame(0, size=32, deferred=True, observation_id=opened[0])
    wire.submit(({**pixels[0], "id": str(n)}, pixels[1]) for n in range(520))
    assert [len(wire.describe(opened[0], first_frame=n).frames) for n in (0, 500)] == [500, 20]

    watcher = wire.call("Subscribe", observation_id=opened[1])
    next(watcher)
    assert code_of(lambda: next(wire.call("Subscribe"))) == "RESOURCE_EXHAUSTED"


def test_health_and_reflection_are_the_standard_ones(daemon):
    wire = Wire(daemon)
    for service in ("", "nightjar.v1.Reducer"):
        assert wire.call("Check", of="grpc.health.v1.Health", service=service).status == 1

    def reflect(**request):
        return next(wire.call("ServerReflectionInfo", [request], "grpc.reflection.v1alpha.ServerReflection"))

    services = [service.name for service in reflect(list_services="*").list_services_response.service]
    assert {"nightjar.v1.Reducer", "grpc.health.v1.Health"} <= set(services)
    for service in services:
        assert reflect(file_containing_symbol=service).HasField("file_descriptor_response"), service
    assert daemon.get("/healthz") == b"ok\n"


def test_the_manual_lists_the_flags_that_there_are():
    manual = (ROOT / "docs" / "operating.md").read_text()
    usage = subprocess.run([BIN / "nightjard", "--help"], capture_output=True, text=True, check=True).stdout
    assert set(re.findall(r"--[a-z][a-z-]+", usage)) - {"--help", "--version"} == set(
        re.findall(r"--[a-z][a-z-]+", manual)
    )


def test_a_frame_that_comes_again_under_another_id_draws_a_warning_that_lasts(daemon):
    def warned(results):
        return [r.id for r in results if any("the same moment as f1" in text for text in r.warnings)]

    frames = [*map(star_frame, range(3)), star_frame(1, id="packed")]
    answers = Wire(daemon).submit(frames)
    assert warned(answer.result for answer in answers) == ["packed"]
    daemon.kill()
    daemon.start()
    assert warned(Wire(daemon).finish(answers[0].result.observation_id)[1]) == ["packed"]
