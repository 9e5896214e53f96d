"""Many nights in one daemon: finding observations, fetching a night, deleting, and telling masters apart."""

import contextlib
import csv
import io
import itertools
import json
import sqlite3
import tarfile
import urllib.error

import numpy as np
import pytest

from daemons import calibration_frame, spool_files
from programs import http_request, wait_until
from small_nights import calibrations, lose, observe, science, take
from wire import Wire, code_of, file_frame, gather, name_of, planes, star_frame


def exposure(name, start, target="Trial", longitude=None, **header):
    cards = [f"DATE-OBS= '{start}'", f"OBJECT  = '{target}'"]
    if longitude is not None:
        cards += [f"SITELONG= {longitude}", "SITELAT = 20.0", "SITEELEV= 2000.0"]
    return star_frame(0, id=name, cards=cards, **header)


def open_with(wire, *frame, **options):
    return wire.submit([exposure(*frame, **options)])[0].result.observation_id


def restarted(daemon):
    daemon.kill()
    daemon.start()
    return Wire(daemon)


def ids(wire, **search):
    return [one.id for one in wire.observations(**search)]


def night_of(wire, night, **fields):
    """Its products as (info, bytes), and those that are missing."""
    events = list(gather(wire.call("FetchNight", night=night, **fields)))
    return [[value for kind, value in events if kind == wanted] for wanted in ("product", "missing")]


def tar_of(daemon, night):
    with tarfile.open(fileobj=io.BytesIO(daemon.get(f"/download/night?night={night}"))) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


@pytest.fixture(autouse=True)
def clocks_in_utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")


def test_a_night_runs_from_noon_to_noon_at_the_site(start_daemon, monkeypatch):
    monkeypatch.setenv("TZ", "America/Santiago")  # three hours behind UTC in January
    daemon = start_daemon()
    wire = Wire(daemon)
    cases = [("2026-01-15T14:59:00", None, "2026-01-14"), ("2026-01-15T15:01:00", None, "2026-01-15"),
             # At 150 degrees west the sun culminates at 22 h UTC, and at 150 east at 2 h.
             ("2026-01-15T21:59:00", -150.0, "2026-01-14"), ("2026-01-15T22:01:00", -150.0, "2026-01-15"),
             ("2026-01-01T01:59:00", 150.0, "2025-12-31"), ("2026-01-01T02:01:00", 150.0, "2026-01-01")]
    for k, (start, longitude, _) in enumerate(cases):
        wire.finish(open_with(wire, f"f{k}", start, f"field {'abcdef'[k]}", longitude))
    nights = [night for *_, night in cases]
    assert [one.night for one in wire.observations()] == nights

    # As after a migration, or when the index has been rebuilt.
    assert daemon.stop() == 0
    with contextlib.closing(sqlite3.connect(daemon.data_dir / "index.sqlite")) as index, index:
        index.execute("UPDATE observations SET night = ''")
    assert [one.night for one in restarted(daemon).observations()] == nights
    assert daemon.stop() == 0
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert [one.night for one in restarted(daemon).observations()] == nights


def test_observations_are_found_by_night_target_and_state_a_page_at_a_time(daemon):
    wire = Wire(daemon)
    plan = [(day, target) for day in (11, 12, 13) for target in ("M 31", "M3")]
    made = [open_with(wire, f"{day}{target}", f"2026-01-{day}T03:00:00", target) for day, target in plan]
    for observation in made[:3]:
        wire.finish(observation)
    for wire in wire, None:
        wire = wire or restarted(daemon)
        assert ids(wire) == made
        assert ids(wire, night="2026-01-11") == made[2:4]
        assert ids(wire, target="m31") == made[0::2] and ids(wire, target="M3") == made[1::2]
        assert ids(wire, state="OBSERVATION_STATE_FINISHED") == made[:3]
        assert ids(wire, night="2026-01-11", state="OBSERVATION_STATE_OPEN") == [made[3]]
        for brief, whole in zip(wire.observations(brief=True), wire.observations(), strict=True):
            assert all(getattr(whole, field.name) == value for field, value in brief.ListFields()
                       if field.name != "revision") and brief.frames and not brief.HasField("stack")
        assert ids(wire, night="2025-01-11") == ids(wire, target="%") == []
    for night in "2026-1-11", "2026-02-30", "tonight", "2026-01-11'--":
        assert code_of(lambda: ids(wire, night=night)) == "INVALID_ARGUMENT"

    first = wire.call("ListObservations", newest_first=True, page_size=2)
    assert [one.id for one in first.observations] == made[:3:-1]
    # The place survives the removal of the observation that the next page would have begun with.
    wire.call("DeleteObservation", observation_id=made[3], even_if_open=True)
    rest = wire.call("ListObservations", newest_first=True, page_size=3, page_token=first.next_page_token)
    assert [one.id for one in rest.observations] == made[2::-1] and not rest.next_page_token


def test_a_frame_sends_a_page_only_what_changed(daemon):
    wire = Wire(daemon)
    made = [wire.call("OpenObservation", id=f"o{k}", target=f"field {k}").observation.id for k in range(150)]

    def state(**query):
        return json.loads(daemon.get("/page/state?" + "&".join(f"{key}={query[key]}" for key in query)))

    def listed(answer):
        return [one["id"] for one in answer["observations"]]

    first = state(observation="o0")
    assert listed(first) == ["o0", *made[-60:]]
    pages, older = listed(first)[1:], first["older"]
    while older:
        page = json.loads(daemon.get(f"/page/observations?from={older}"))
        pages, older = listed(page) + pages, page["older"]
    assert pages == made

    wire.submit([star_frame(0, observation_id="o7")])
    wire.call("DeleteObservation", observation_id="o149", even_if_open=True)
    later = wait_until(lambda: (now := state(observation="o0", seen=first["edition"]))["removed"] and now)
    assert (listed(later), later["removed"], later["older"]) == (["o0", "o7"], ["o149"], None)
    restarted(daemon)
    assert listed(state(seen=later["edition"])) == made[-61:-1]


def test_a_night_comes_whole_under_names_of_its_own(daemon, tmp_path):
    wire = Wire(daemon)
    observe(wire, science(14))
    awkward = ["a", "A", "..", "x" * 64]
    for name in awkward:
        wire.call("OpenObservation", id=name, target="../../" + "long name " * 9)
        wire.submit([exposure(name, "2026-01-15T03:00:00", observation_id=name)])
        wire.finish(name)
    unfinished = daemon.refine(open_with(wire, "last", "2026-01-15T09:00:00"))
    each = {(one.id, name): wire.fetch("STACK", observation_id=one.id, name=name)[1]
            for one in wire.observations(night="2026-01-14") for name in one.products}
    assert {key for key, _ in each} == {*awkward, unfinished}

    products, missing = night_of(wire, "2026-01-14")
    assert {(info.observation_id, info.name): data for info, data in products} == each and not missing
    names = [info.file_name for info, _ in products]
    assert len({name.lower() for name in names}) == len(each) and not any("/" in name for name in names)
    for info, _ in products:
        live = info.observation_id == unfinished
        assert info.file_name.endswith("_live.fits") == live == (name_of(info, "kind") == "LIVE_STACK")
    files = {f"2026-01-14/{info.collection}/{info.file_name}": data for info, data in products}
    assert tar_of(daemon, "2026-01-14") == files and max(map(len, files)) > 100

    daemon.run("fetch", "--night", "last", "--out", tmp_path / "2026-01-14")
    assert {str(file.relative_to(tmp_path)): file.read_bytes() for file in tmp_path.rglob("*.fits")} == files
    assert code_of(lambda: night_of(wire, "2026-01-20")) == "NOT_FOUND"
    assert code_of(lambda: night_of(wire, "")) == "INVALID_ARGUMENT"


def test_a_lost_product_is_named_and_costs_the_night_nothing_else(daemon, tmp_path):
    wire = Wire(daemon)
    lost, kept = (open_with(wire, target, "2026-01-15T03:00:00", target) for target in ("Lost", "Kept"))
    for observation in lost, kept:
        wire.finish(observation)
    for file in daemon.data_dir.glob(f"stacks/*{lost}*"):
        file.unlink()
    products, missing = night_of(wire, "2026-01-14")
    assert {info.observation_id for info, _ in products} == {kept}
    assert {(one.observation_id, one.lost) for one in missing} == {(lost, True)}
    assert lost.encode() in tar_of(daemon, "2026-01-14")["2026-01-14/MISSING.txt"]
    assert lost in daemon.run("fetch", "--night", "2026-01-14", "--out", tmp_path, expect=1).stderr
    assert len(list(tmp_path.rglob("*.fits"))) == len(products)


def test_an_open_observation_is_lost_with_its_frames_but_not_without_any(daemon):
    wire = Wire(daemon)
    lost = open_with(wire, "only", "2026-01-15T03:00:00")
    _, [missing] = night_of(lose(daemon, "only", "missing"), "2026-01-14")
    assert (missing.observation_id, missing.lost) == (lost, True)
    wire = Wire(daemon)
    wire.call("OpenObservation", id="planned")
    _, [missing] = night_of(wire, wire.describe("planned").observation.night)
    assert (missing.observation_id, missing.lost) == ("planned", False)


def test_deleting_takes_the_files_for_good_and_leaves_the_calibrations(daemon):
    wire = Wire(daemon)
    take(wire, calibrations(15, "BIAS", "FLAT"))
    kept, stack = observe(wire, science(15))
    before = set(spool_files(daemon)), set(daemon.data_dir.glob("stacks/*"))
    doomed, _ = observe(wire, science(16))
    wire = restarted(daemon)
    events = gather(wire.call("Subscribe"))
    next(kind for kind, _ in events if kind == "caught_up")

    wire.call("DeleteObservation", observation_id=doomed)
    assert next(value for kind, value in events if kind == "removed_observation_id") == doomed
    assert (set(spool_files(daemon)), set(daemon.data_dir.glob("stacks/*"))) == before
    assert code_of(lambda: wire.call("DeleteObservation", observation_id=doomed)) == "NOT_FOUND"
    wire = restarted(daemon)
    assert ids(wire) == [kept] and not wire.call("GetStatus").problems
    assert planes(wire.stack(kept))["SCI"].tobytes() == planes(stack)["SCI"].tobytes()


def test_an_open_observation_goes_only_if_one_insists_and_its_camera_goes_on(daemon):
    wire = Wire(daemon)
    doomed = wire.submit(science(15))[0].result.observation_id
    assert code_of(lambda: wire.call("DeleteObservation", observation_id=doomed)) == "FAILED_PRECONDITION"
    assert wire.describe(doomed).observation.frames == 3
    events = gather(wire.call("Subscribe", observation_id=doomed))
    next(kind for kind, _ in events if kind == "caught_up")
    wire.call("DeleteObservation", observation_id=doomed, even_if_open=True)
    assert next(value for kind, value in events if kind == "removed_observation_id") == doomed
    assert code_of(lambda: list(events)) == "NOT_FOUND"
    [answer] = wire.submit(science(15, [3]))
    assert name_of(answer.result, "status") == "STACKED"
    assert ids(wire) == [answer.result.observation_id] != [doomed] and len(spool_files(daemon)) == 1


def test_deleting_in_the_middle_of_finishing_leaves_nothing(daemon):
    wire = Wire(daemon)
    # The reduced frames are more than the connection holds, so finishing waits for its reader.
    frames = [star_frame(k, size=512) for k in range(16)]
    doomed = wire.submit(frames)[0].result.observation_id
    slow = Wire(daemon, options=[("grpc.http2.bdp_probe", 0)])
    finishing = slow.call("FinishObservation", observation_id=doomed, send_reduced_frames=True)
    next(finishing)
    assert ids(wire, state="OBSERVATION_STATE_FINISHING") == [doomed]
    assert code_of(lambda: wire.call("DeleteObservation", observation_id=doomed)) == "FAILED_PRECONDITION"
    wire.call("DeleteObservation", observation_id=doomed, even_if_open=True)
    assert code_of(lambda: list(finishing)) == "NOT_FOUND"
    assert not spool_files(daemon) and not list(daemon.data_dir.glob("stacks/*"))
    assert not restarted(daemon).observations()


def test_a_subscriber_tells_a_new_observation_from_a_deleted_one_of_its_id(daemon):
    wire = Wire(daemon)
    wire.call("OpenObservation", id="mine", target="First")
    events = gather(wire.call("Subscribe"))
    next(kind for kind, _ in events if kind == "caught_up")
    wire.call("DeleteObservation", observation_id="mine", even_if_open=True)
    wire.call("OpenObservation", id="mine", target="Second")
    assert next(events) == ("removed_observation_id", "mine")
    assert next(events)[1].observation.target == "Second"


def test_an_observation_that_a_subscriber_passes_over_is_sent_once_it_changes(daemon):
    wire = Wire(daemon)
    quiet, doomed, known, new = (observe(wire, science(day))[0] for day in (14, 15, 16, 17))
    resumption = {"passed_over": [quiet, doomed, known, "gone"], "observations": {known: 0}}
    events = gather(restarted(daemon).call("Subscribe", resumption=resumption))
    first = list(itertools.takewhile(lambda event: event[0] != "caught_up", events))
    assert {value.observation.id for kind, value in first if kind == "observation"} == {known, new}
    assert [value for kind, value in first if kind == "removed_observation_id"] == ["gone"]

    wire = Wire(daemon)
    wire.call("DeleteObservation", observation_id=doomed)
    assert next(value for kind, value in events if kind == "removed_observation_id") == doomed
    wire.call("ExcludeFrame", observation_id=quiet, frame_id=wire.describe(quiet).frames[0].id)
    assert next(value for kind, value in events if kind == "observation").observation.id == quiet


def test_an_observation_that_grew_since_the_checkpoint_is_not_passed_over(daemon):
    wire = Wire(daemon)
    quiet, grown = (observe(wire, science(day))[0] for day in (14, 15))
    events = gather(wire.call("Subscribe", checkpoints=True, resumption={"passed_over": [quiet, grown]}))
    assert (first := next(events))[0] == "checkpoint"
    assert observe(wire, science(15, [3]))[0] == grown
    resumption = {"passed_over": [quiet, grown], "checkpoint": first[1]}
    events = gather(wire.call("Subscribe", resumption=resumption))
    assert next(events)[1].observation.id == grown and next(events)[0] == "caught_up"


def test_deleting_over_http_needs_the_role_submit(start_daemon, tmp_path):
    tokens = {role: f"{role}-0123456789abcdef" for role in ("watch", "submit")}
    (tmp_path / "tokens").write_text("".join(f"{role} {token}\n" for role, token in tokens.items()))
    daemon = start_daemon("--tokens", tmp_path / "tokens")
    wire = Wire(daemon, token=tokens["submit"])
    wire.call("OpenObservation", id="mine")

    def delete(role, query):
        try:
            http_request(f"http://{daemon.http}/page/delete?{query}", b"",
                         {"Authorization": f"Bearer {tokens[role]}"})
        except urllib.error.HTTPError as error:
            return error.code
        return 200

    assert delete("watch", "observation=mine&open=1") == 403
    assert delete("submit", "workspace=") == 400 and delete("submit", "observation=mine") == 409
    assert delete("submit", "workspace=trial&observation=mine") == 400
    assert ids(wire) == ["mine"]
    assert delete("submit", "observation=mine&open=1") == 200 and not ids(wire)


def test_masters_of_different_nights_each_have_a_lasting_name(daemon, tmp_path):
    wire = Wire(daemon)

    def take_biases(night, numbers=range(2)):
        take(wire, [calibration_frame("BIAS", f"{night}/{k}", night, level=10 * night,
                                      path=f"{night}/b{k}.fits") for k in numbers])

    def level(**master):
        image = planes(wire.fetch("MASTER", master={"detector": "default", **master})[1])["SCI"]
        return round(np.mean(image), -1)

    take_biases(11)
    [alone] = wire.call("ListMasters").masters
    assert alone.name == "bias 96x96 (2 frames from b0.fits)" and level(name=alone.name) == 110
    take_biases(12)
    masters = list(wire.call("ListMasters").masters)
    assert [one.night for one in masters] == ["2026-01-10", "2026-01-11"] and masters[0].id == alone.id
    assert code_of(lambda: level(name=alone.name)) == "FAILED_PRECONDITION"

    wire = restarted(daemon)
    assert list(map(str, wire.call("ListMasters").masters)) == list(map(str, masters))
    daemon.run("fetch", "--master", "bias", "--night", "last", "--out", tmp_path)
    daemon.run("fetch", "--master", "bias-2026-01-10", "--out", tmp_path)
    saved = sorted(round(np.mean(planes(file.read_bytes())["SCI"]), -1) for file in tmp_path.iterdir())
    assert saved == [110, 120]
    take_biases(12, [2])
    for master, truth in zip(masters, (110, 120)):
        assert level(name=master.name) == level(name=master.id) == level(id=master.id) == truth
    assert level(name=alone.name) == 110


def logged(daemon, query=""):
    lines = daemon.get(f"/download/log{query}").decode().splitlines()
    return sorted(row["frame"] for row in csv.DictReader(lines))


@pytest.mark.parametrize("longitude, hours", [(None, 0), (-155.5, 10), (149.1, -10)])
def test_a_nights_log_has_its_afternoon_and_its_morning(start_daemon, tmp_path, longitude, hours):
    def utc(day, local_hour):
        return np.datetime64(f"2026-01-{day}T00:00:00") + 3600 * (local_hour + hours)

    def bias(name, start):
        header, pixels = calibration_frame("BIAS", name)
        header["raw"]["cards"][-1] = f"DATE-OBS= '{start}'".encode()
        return header, pixels

    daemon = start_daemon()
    wire = Wire(daemon)
    for day in 14, 15:
        take(wire, [bias(f"afternoon{day}", utc(day, 14)), bias(f"morning{day}", utc(day, 24 + 9))])
        for name, hour in (f"dusk{day}", 19), (f"dawn{day}", 24 + 5):
            open_with(wire, name, utc(day, hour), target=name, longitude=longitude)
    take(wire, [bias("library", utc(10, 14))])
    (tmp_path / "cut.fits").write_bytes(b"SIMPLE  =")
    wire.submit([file_frame(tmp_path / "cut.fits", id="cut")])
    everything = logged(daemon)
    assert len(everything) == 10
    restarted(daemon)
    for day in "14", "15":
        # The two that have no night of observations came with the frames of both.
        own = [name for name in everything if name.endswith(day)]
        assert logged(daemon, f"?night=2026-01-{day}") == sorted([*own, "cut", "library"])
    assert logged(daemon, "?night=2026-01-10") == ["library"]
    assert logged(daemon, "?night=2026-01-11") == []
    with pytest.raises(urllib.error.HTTPError, match="400"):
        daemon.get("/download/log?night=yesterday")


def test_a_log_of_more_refused_files_than_are_read_at_once_has_each_once(daemon):
    names = [f"cut{k:04}" for k in range(2400)]
    Wire(daemon).submit(({"id": name}, b"SIMPLE  =") for name in names + names[::100])
    assert logged(daemon) == names
    restarted(daemon)
    assert logged(daemon) == names
