"""The commands for many nights, on one daemon, on two and on an older one, and the same from Python."""

import asyncio
import contextlib
import datetime
import json
import os
import pty
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import nightjar
import pytest
from astropy.io import fits
from nightjar.v1 import observation_pb2, reducer_pb2

import programs


@pytest.fixture(scope="module")
def observe(tmp_path_factory):
    night = programs.Night(tmp_path_factory.mktemp("frame"), "--kind", "ccd", "--size", 96, "--frames", 1,
                           "--stars", 3000, "--calibrations", 0)
    pixels = fits.getdata(night.science[0])

    def observe_(daemon, name, target, day, finish=True, **options):
        cards = {"IMAGETYP": "light", "OBJECT": target, "EXPTIME": 10, "DATE-OBS": f"2026-01-{day}T23:00:00",
                 "SITELONG": 0.5, "SITELAT": 40.0}
        with nightjar.Client(daemon.address, **options) as client:
            client.open_observation(name)
            assert client.submit(pixels, cards, observation_id=name).result().status == "stacked"
            if finish:
                client.finish(name)

    return observe_


def listed(server, *search):
    return [one["id"] for one in programs.json_lines(
        programs.run("list", "--json", "--server", server, *search).stdout)]


@contextlib.contextmanager
def terminal(typed):
    keyboard, line = pty.openpty()
    os.write(keyboard, typed)
    try:
        yield line
    finally:
        os.close(keyboard)
        os.close(line)


def test_delete_asks_first_and_never_guesses(daemon, observe):
    for name, target, day in ("one", "M31", 14), ("two", "M31", 15), ("three", "M33", 15):
        observe(daemon, name, target, day, finish=name != "three")
    assert listed(daemon.address, "--night", "last", "--target", "m 31") == ["two"]
    assert daemon.run("list", "--state", "open").stdout.split()[-6:] == [
        "2026-01-15", "three", "M33", "default", "open", "1"]
    assert "2026-01-14" in daemon.run("list", "--night", "14/1/26", expect=2).stderr

    assert "--yes" in daemon.run("delete", "one", stdin=subprocess.DEVNULL, expect=2).stderr
    assert "2 observations" in daemon.run("delete", "M31", "--yes", expect=2).stderr
    assert "--even-if-open" in daemon.run("delete", "one", "three", "--yes", expect=1).stderr
    daemon.run("delete", "one", "absent", "--yes", expect=1)
    daemon.run("delete", "", "--yes", expect=2)
    with terminal(b"\n") as line:
        assert "(one) of 2026-01-14" in daemon.run("delete", "one", stdin=line, expect=1).stderr
    assert listed(daemon.address) == ["one", "two", "three"]

    with terminal(b"y\n") as line:
        daemon.run("delete", "one", stdin=line)
    daemon.run("delete", "M33", "three", "--even-if-open", "--yes")
    assert listed(daemon.address) == ["two"]


def test_several_daemons_give_one_night_and_lose_one_workspace(start_daemon, observe, tmp_path):
    daemons = start_daemon(), start_daemon()
    both = ["--server", ",".join(daemon.address for daemon in daemons)]
    for daemon in daemons:
        observe(daemon, "same", "M31", 14)
        observe(daemon, "trial", "M31", 13, workspace="trial")
    assert listed(both[1], "--night", "last") == ["same", "same"]
    fetch = ["fetch", "--night", "2026-01-14", "--out", tmp_path, "--compress", *both]
    programs.run(*fetch)
    assert {file.name for file in tmp_path.glob("stacks/*")} == {"M31_same.fits.fz", "M31_same-2.fits.fz"}
    (tmp_path / "stacks/M31_same-2.fits.fz").unlink()
    assert "--overwrite" in programs.run(*fetch, expect=2).stderr
    assert (tmp_path / "stacks/M31_same-2.fits.fz").exists()
    programs.run(*fetch, "--overwrite")

    assert "several daemons" in programs.run("delete", "same", "--yes", *both, expect=1).stderr
    programs.run("delete", "--workspace", "trial", "--yes", *both)
    assert listed(both[1]) == ["same", "same"]
    daemons[0].kill()
    assert daemons[0].address in programs.run(*fetch, "--overwrite", "--wait", 0, expect=1).stderr


def test_a_workspace_goes_only_with_what_the_user_has_agreed_to(daemon, observe):
    for detector in "east", "west":
        observe(daemon, detector, "M31", 14, workspace="trial", detector=detector)
    delete = ["delete", "--workspace", "trial", "--server", daemon.address]
    assert "has west too" in programs.run(*delete, "--detector", "east", "--yes", expect=2).stderr

    keyboard, line = pty.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(line) as stdin, subprocess.Popen(
            [programs.BIN / "nightjar", *delete], stdin=stdin, stderr=subprocess.PIPE, text=True) as asking:
        assert "this deletes" in asking.stderr.readline()
        observe(daemon, "late", "M33", 14, finish=False, workspace="trial")
        keys.write(b"y\n")
        assert "(late) has begun meanwhile" in asking.stderr.read() and asking.wait() == 1
    assert listed(daemon.address, "--workspace", "trial") == ["east", "west", "late"]


def test_python_finds_saves_and_deletes(daemon, observe, tmp_path):
    for name, day in ("one", 14), ("two", 15), ("three", 15):
        observe(daemon, name, "M31", day, finish=name != "three")
    with nightjar.Client(daemon.address) as client:
        assert [one.id for one in client.observations(night=datetime.date(2026, 1, 15))] == ["two", "three"]
        assert [one.id for one in client.observations(target="m31", state="open")] == ["three"]
        assert [one.id for one in client.observations(night="last", state="finished")] == ["two"]
        assert b"ZCMPTYPE" in client.fetch("two", compress=True).data
        night = client.fetch_night("2026-01-15", tmp_path)
        assert set(night.files) == {file for file in tmp_path.rglob("*") if file.is_file()}
        assert {file.name for file in tmp_path.glob("stacks/*")} == {"M31_two.fits", "M31_three_live.fits"}
        assert (tmp_path / "stacks/M31_two.fits").read_bytes() == client.fetch("two").data
        night.files[-1].unlink()
        with pytest.raises(FileExistsError):
            client.fetch_night("2026-01-15", tmp_path)
        assert night.files[-1].exists()
        with pytest.raises(nightjar.NightjarError, match="not finished"):
            client.delete_observation("three")

    async def delete():
        async with nightjar.AsyncClient(daemon.address) as client:
            await client.delete_observation("three", even_if_open=True)
            return [one.id for one in await client.observations(night="2026-01-15")]

    assert asyncio.run(delete()) == ["two"]


def test_status_and_watch_leave_out_what_was_finished_long_ago(daemon, observe, tmp_path):
    observe(daemon, "spare", "M31", 11, detector="spare")
    observe(daemon, "old", "M31", 12)
    observe(daemon, "left", "M33", 12, finish=False)
    newest = [f"new{k}" for k in range(29)] + ["last"]
    with nightjar.Client(daemon.address) as client:
        for name in newest[:-1]:
            client.finish(client.open_observation(name).id)
    observe(daemon, "last", "M31", 13)
    recent = ["spare", "left", *newest]
    assert daemon.stop() == 0  # or it would free the finished ones' live stacks, which is a change too
    daemon.start()

    text = daemon.run("status").stdout
    assert "(old)" not in text and "1 observation, which --all shows" in text
    assert all(f"({name})" in text for name in recent)
    assert "(old)" in daemon.run("status", "--all").stdout
    everything = daemon.observations()
    assert [one["id"] for one in everything] == ["spare", "old", "left", *newest]
    briefer = json.loads(daemon.run("status", "--json", "--recent").stdout)["observations"]
    assert [one["id"] for one in briefer] == recent and briefer[0] == everything[0]

    def present(watch):
        lines = iter(watch.next, {"event": "caught_up"})
        return [line["id"] for line in lines if line["event"] == "observation"]

    watches = [programs.Process("nightjar", "watch", "--json", "--server", daemon.address, *flags)
               for flags in ([], ["--recent", "--stack", tmp_path / "stack.fits"])]
    try:
        assert "old" in present(watches[0])
        assert present(watches[1]) == recent
        daemon.kill()
        daemon.start()
        # What was passed over is not taken for what was finished during the outage.
        while (line := watches[1].next()).get("state") != "finished" or line["id"] != "last":
            assert "old" not in (line.get("id"), line.get("observation_id"))
        daemon.run("delete", "old", "--yes")
        assert watches[1].next("removed")["id"] == "old"
    finally:
        for watch in watches:
            watch.stop()


@pytest.fixture
def older_daemon():
    """The address of one that knows no nights, searches or deleting, and has two observations."""
    both = [observation_pb2.Observation(id=name, name=name, target=name, state="OBSERVATION_STATE_FINISHED")
            for name in ("M31", "M33")]
    answers = {"ListObservations": reducer_pb2.ListObservationsResponse(observations=both),
               "ListMasters": reducer_pb2.ListMastersResponse(),
               "GetStatus": reducer_pb2.GetStatusResponse(healthy=True)}
    handlers = {call: grpc.unary_unary_rpc_method_handler(lambda *_, one=answer: one.SerializeToString())
                for call, answer in answers.items()}
    server = grpc.server(ThreadPoolExecutor(2))
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("nightjar.v1.Reducer", handlers)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield f"127.0.0.1:{port}"
    server.stop(None).wait()


def test_a_search_that_an_older_daemon_ignores_is_refused(older_daemon, tmp_path):
    server = "--server", older_daemon
    assert listed(older_daemon) == ["M31", "M33"]
    assert "(M33)" in programs.run("status", *server).stdout
    for search in ("--night", "last"), ("--night", "2026-01-14"), ("--target", "M31"), ("--state", "open"):
        for command in ["list"], ["fetch", "--out", tmp_path]:
            result = programs.run(*command, *search, *server, expect=1)
            assert "too old" in result.stderr and not result.stdout
    with nightjar.Client(older_daemon) as client:
        assert len(client.observations()) == 2
        for search in {"night": "2026-01-14"}, {"target": "M31"}, {"state": "finished"}:
            with pytest.raises(nightjar.NightjarError, match="too old"):
                client.observations(**search)
