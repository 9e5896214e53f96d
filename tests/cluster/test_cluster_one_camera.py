"""status, watch, finish and fetch, given several daemons."""

import json
import os
import signal

import pytest

import nightjar
from programs import json_lines, run


def servers(daemons):
    return ["--server", ",".join(daemon.address for daemon in daemons)]


@pytest.fixture
def send(mosaic):
    def send(daemon, detector, frames=slice(1), *flags):
        daemon.run("submit", *mosaic.chips[detector].science[frames], "--detector", detector, *flags)

    return send


def test_status_is_one_table_in_which_a_dead_daemon_shows(daemons, send, mosaic):
    a, b, c = (daemon.address for daemon in daemons)
    send(daemons[0], "10", slice(2))
    send(daemons[1], "2")
    daemons[2].run("submit", *mosaic.chips["3"].calibrations, "--detector", 3)

    for flags, environment in [(["--server", a, "--server", f"{b}, {c},{a}"], {}),
                               ([], {"NIGHTJAR_SERVER": f"{a},{b},{c}"})]:
        lines = run("status", *flags, env=os.environ | environment).stdout.splitlines()
        assert [line.split()[0] for line in lines[:4]] == ["daemon"] * 3 + ["DETECTOR"]
        assert [line.split()[:3] for line in lines[4:]] == [
            ["2", b, "open"],
            ["3", c, "-"],
            ["10", a, "open"],
        ]
        assert "2 frames" in lines[6]

    daemons[1].kill()
    assert f"DOWN        {b}" in run("status", *servers(daemons), expect=1).stdout
    camera = json.loads(run("status", *servers(daemons), "--json", expect=1).stdout)
    assert [(one["server"], one["healthy"], bool(one["error"])) for one in camera["daemons"]] == [
        (a, True, False), (b, False, True), (c, True, False)]
    assert [(row["detector"], row["server"]) for row in camera["detectors"]] == [("3", c), ("10", a)]
    assert camera["daemons"][0]["observations"][0]["id"] == camera["detectors"][1]["observation"]["id"]

    result = run("finish", "--all", *servers(daemons), "--wait", 1, "--json", expect=1)
    assert [(line["detector"], line["state"]) for line in json_lines(result.stdout)] == [("10", "finished")]
    assert f"going on without {b}" in result.stderr


def test_a_split_stack_is_announced(daemons, send, start_command):
    watcher = start_command("watch", *servers(daemons))
    watcher.next("caught_up")
    send(daemons[0], "5")
    send(daemons[1], "5", slice(1), "--workspace", "elsewhere")
    assert json.loads(run("status", *servers(daemons), "--json").stdout)["splits"] == []

    send(daemons[2], "5", slice(1, 2))
    split = {"detector": "5", "workspace": "", "servers": sorted([daemons[0].address, daemons[2].address])}
    assert watcher.next("split") == {"event": "split", **split}
    assert json.loads(run("status", *servers(daemons), "--json", expect=1).stdout)["splits"] == [split]
    result = run("status", *servers(daemons), expect=1)
    assert "SPLIT STACK: detector 5" in result.stderr and result.stdout.count("SPLIT") == 2

    daemons[0].run("finish")
    assert run("status", *servers(daemons)).stderr == ""


def test_finishing_and_fetching_do_not_hide_a_split(daemons, send, tmp_path):
    send(daemons[0], "5")
    send(daemons[2], "5", slice(1, 2))
    assert "SPLIT STACK: detector 5" in run("finish", "--all", *servers(daemons), expect=1).stderr
    assert "may be split" in run("fetch", "Field", "--out", tmp_path / "half.fits", *servers(daemons)).stderr


def test_a_name_is_not_resolved_among_some_of_the_daemons(daemons, send):
    send(daemons[0], "1")
    send(daemons[1], "2")
    daemons[1].kill()
    assert "--detector" in run("status", "Field", *servers(daemons), "--wait", 1, expect=1).stderr
    run("status", "Field", "--detector", 1, *servers(daemons), "--wait", 1)


def test_an_observation_without_a_frame_is_found_for_any_detector(daemon):
    nightjar.Client(daemon.address).open_observation(id="empty")
    daemon.run("status", "empty", "--detector", 1)


def test_watch_goes_on_without_a_daemon_and_takes_it_back(daemons, send, start_command, mosaic, tmp_path):
    a, b, c = (daemon.address for daemon in daemons)
    send(daemons[1], "2")
    daemons[2].kill()
    watcher = start_command(
        "watch", *servers(daemons), "--until-finished", "--stack", tmp_path / "stack.fits"
    )
    present = list(iter(watcher.next, {"event": "caught_up"}))
    assert {(line["event"], line["server"]) for line in present if line["event"] != "product"} == {
        ("frame", b), ("observation", b), ("down", c)}

    def next_frame():
        frame = watcher.next("frame")
        return frame["server"], frame["path"]

    daemons[1].kill()
    down = watcher.next("down")
    assert (down["server"], down["detectors"]) == (b, ["2"])
    send(daemons[0], "1")
    assert next_frame() == (a, str(mosaic.chips["1"].science[0]))
    for daemon in daemons[1:]:
        daemon.start()
        assert watcher.next("up")["server"] == daemon.address
    send(daemons[1], "2", slice(1, 2))
    assert next_frame() == (b, str(mosaic.chips["2"].science[1]))

    run("finish", "--detector", 2, *servers(daemons))
    assert watcher.wait() == 0


def test_an_observation_is_found_on_whichever_daemon_has_it(daemons, send, start_command, mosaic, tmp_path):
    send(daemons[2], "3", slice(3), "--observation", "same")
    send(daemons[1], "2", slice(2), "--observation", "same")
    assert "--detector" in run("status", "same", *servers(daemons), expect=1).stderr
    for flags, frames in [(["same", "--detector", 3], 3), (["Field"], 2)]:
        assert len(json.loads(run("status", *flags, *servers(daemons), "--json").stdout)["frames"]) == frames
    run("fetch", "--detector", 3, "--kind", "raw", "--out", tmp_path / "raw.fits", *servers(daemons))
    assert (tmp_path / "raw.fits").read_bytes() == mosaic.chips["3"].science[2].read_bytes()
    watcher = start_command("watch", "Field", *servers(daemons))
    assert watcher.next("observation")["detector"] == "2"
    assert watcher.stop(signal.SIGINT) == 0


def test_frames_are_not_sent_to_a_list(daemons, mosaic, tmp_path, device):
    frame, everyone = mosaic.chips["1"].science[0], servers(daemons)[1]
    environment = os.environ | {"NIGHTJAR_SERVER": everyone}
    assert "NIGHTJAR_SERVER names 3 daemons" in run("submit", frame, env=environment, expect=2).stderr
    with pytest.raises(ValueError, match="takes one address"):
        nightjar.Client(everyone)
    run("reduce", frame, "--out", tmp_path, "--device", device, env=environment)
    assert [daemon.observations() for daemon in daemons] == [[], [], []]


def test_two_addresses_of_one_daemon_are_no_split(daemon, send):
    send(daemon, "5", slice(1), "--observation", "only")
    twice = ["--server", f"{daemon.address},{daemon.address.replace('127.0.0.1', 'localhost')}"]
    camera = json.loads(run("status", *twice, "--json").stdout)
    assert (camera["splits"], len(camera["detectors"])) == ([], 1)
    assert "split" not in run("status", "only", *twice).stderr
    assert len(json_lines(run("finish", "--all", *twice, "--json").stdout)) == 1
