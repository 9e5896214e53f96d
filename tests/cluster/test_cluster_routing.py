"""The shipped HAProxy configuration, and the clients and commands through it."""

import json
import os
import subprocess

import grpc
import pytest

import nightjar
from haproxy import DETECTORS, home_of, outcome
from nightjar.v1 import frame_pb2, reducer_pb2
from programs import BIN, DEVICE, TIMEOUT, Night, Process, certificate, json_lines, reduce, wait_until

STATUS, HEALTH = "/nightjar.v1.Reducer/GetStatus", "/grpc.health.v1.Health/Check"
TOKEN = "0123456789abcdef0123456789abcdef"


def addresses(daemons):
    return [daemon.address for daemon in daemons]


def test_a_call_without_a_daemon_is_refused_for_good(daemons, start_proxy, own_map, mosaic):
    own_map.write_text("r%C3%B8d,%20east nightjar-1\nmisspelt nightjar-7\n")
    proxy = start_proxy(addresses(daemons), own_map.parent)
    for method, detector, words in [(STATUS, None, "names no detector"), (HEALTH, None, "names no detector"),
                                    (STATUS, "25", "no daemon for the detector '25'"),
                                    (STATUS, "misspelt", "'nightjar-7', which is not in daemons.cfg")]:
        code, message = outcome(proxy.call(method, detector))
        assert code == "FAILED_PRECONDITION" and words in message

    # Either would outlast the test if it tried again.
    assert "names no detector" in proxy.run("status", "--wait", 1e6, expect=1).stderr
    frame = mosaic.chips["1"].science[0]
    with pytest.raises(nightjar.NightjarError, match="no daemon for the detector 'blå'"):
        nightjar.Client(proxy.address, detector="blå", connect_timeout=1e6).submit(frame).result(TIMEOUT)

    proxy.run("submit", frame, "--detector", "rød, east")
    assert [[one["detector"] for one in daemon.observations()] for daemon in daemons] == [
        [],
        ["rød, east"],
        [],
    ]
    assert list(proxy.call(HEALTH, "r%C3%B8d, east")) == [b"\x08\x01"]  # SERVING


def test_an_unmapped_detector_and_an_unreadable_file_fail_alone(daemons, start_proxy, own_map, mosaic,
                                                                start_command, tmp_path):
    own_map.write_text("".join(f"{detector} nightjar-0\n" for detector in DETECTORS[:-1]))
    proxy = start_proxy(addresses(daemons), own_map.parent)
    camera = tmp_path / "camera"
    camera.mkdir()
    (camera / "broken.fits").write_bytes(b"not FITS")
    (camera / "first.fits").hardlink_to(mosaic.science[0])

    results = [line["result"] for line in json_lines(proxy.run("submit", camera, "--json", expect=1).stdout)]
    failed = {result["detector"]: result["reason"] for result in results if result["status"] == "failed"}
    assert len(results) == 25 and failed.keys() == {"", "24"}
    assert "broken.fits" in failed[""] and "no daemon for the detector '24'" in failed["24"]
    report = reduce(tmp_path / "out", camera, "--server", proxy.address, "--products", "stacks", expect=1)
    assert len(report["stacks"]) == 23

    (camera / "broken.fits").unlink()
    follower = start_command("follow", camera, "--server", proxy.address, "--settle", 0)
    assert [follower.next()["result"]["status"] for _ in DETECTORS].count("failed") == 1
    own_map.write_text(own_map.read_text() + "24 nightjar-2\n")
    proxy.kill()
    proxy.start()
    (camera / "second.fits").hardlink_to(mosaic.science[1])
    results = [follower.next()["result"] for _ in range(25)]
    assert [result["status"] for result in results] == ["stacked"] * 25
    assert [result["path"] for result in results if result["detector"] == "24"] == [
        str(camera / "first.fits"), str(camera / "second.fits")]
    assert follower.stop() == 0 and follower.rest() == []


def test_frames_without_a_route_go_in_order_when_it_comes(daemon, start_proxy, own_map, start_command,
                                                          ccd_night):
    own_map.write_text("")
    proxy = start_proxy([daemon.address] * 3, own_map.parent)
    follower = start_command("follow", ccd_night.folder, "--server", proxy.address, "--settle", 0)
    count = len(ccd_night.calibrations + ccd_night.science)
    assert {follower.next()["result"]["status"] for _ in range(count)} == {"failed"}
    own_map.write_text("default nightjar-0\n")
    proxy.kill()
    proxy.start()
    results = [follower.next()["result"] for _ in range(count)]
    assert [result["path"] for result in results[-5:]] == list(map(str, ccd_night.science))
    assert not any("flat" in warning for result in results[-5:] for warning in result["warnings"])
    assert follower.stop() == 0 and [one["frames"] for one in daemon.observations()] == [5]


def test_the_refusal_of_a_busy_stream_is_told_at_the_first_try(proxy, night):
    for _ in range(5):
        result = proxy.run("submit", night.folder, "--detector", 99, "--wait", 0, expect=1)
        assert "no daemon for the detector '99'" in result.stdout and "unavailable" not in result.stderr


def test_a_frame_that_was_routed_as_another_detectors_is_refused(mosaic, daemons, proxy):
    frame = mosaic.science[0].read_bytes()
    header = frame_pb2.FrameHeader(id="whole", size=len(frame))
    request = reducer_pb2.SubmitRequest(header=header, data=frame).SerializeToString()
    with grpc.insecure_channel(proxy.address, [("grpc.enable_http_proxy", 0)]) as channel:
        responses = channel.stream_stream("/nightjar.v1.Reducer/Submit")(
            iter([request]), metadata=[("x-nightjar-detector", "9")], timeout=TIMEOUT)
        assert b"routed it as '9'" in b"".join(responses)
    assert [[one["detector"] for one in daemon.observations()] for daemon in daemons] == [[], ["9"], []]


def test_reduce_spreads_a_mosaic_and_leaves_no_workspace(mosaic, daemons, proxy, tmp_path):
    fits = pytest.importorskip("astropy.io.fits")
    files = [*mosaic.calibrations, *mosaic.science[:3], "--products", "stacks"]
    spread = reduce(tmp_path / "spread", *files, "--server", proxy.address)["stacks"]
    alone = reduce(tmp_path / "alone", *files)["stacks"]
    assert len(spread) == 24
    for one, other in zip(spread, alone, strict=True):
        assert fits.getdata(one["file"], "SCI").tobytes() == fits.getdata(other["file"], "SCI").tobytes()
    for daemon in daemons:
        assert daemon.metric("nightjar_frames_total", outcome="stacked") == 8 * 3
        assert daemon.observations() == []


def test_each_command_reaches_its_detectors_daemon(daemons, proxy, start_command, tmp_path):
    mine = ["--detector", "17"]
    proxy.run("simulate", *mine, "--size", 128, "--frames", 3, "--calibrations", 3, "--object", "M1")
    watcher = start_command("watch", "M1", *mine, "--server", proxy.address, "--target-pixel", "60,60",
                            "--until-finished", "--stack", tmp_path / "watched.fits")
    assert watcher.next("target")["name"] == "60,60"
    assert len(json.loads(proxy.run("status", "M1", *mine, "--json").stdout)["frames"]) == 3
    assert json.loads(proxy.run("status", *mine, "--json").stdout)["http_address"] == daemons[2].http
    proxy.run("finish", "M1", *mine)
    proxy.run("fetch", "M1", *mine, "--out", tmp_path / "fetched.fits")
    proxy.run("fetch", "--master", "flat", *mine, "--out", tmp_path / "flat.fits")
    assert watcher.wait() == 0
    assert (tmp_path / "watched.fits").read_bytes() == (tmp_path / "fetched.fits").read_bytes()
    proxy.run(
        "submit", tmp_path / "flat.fits", "--flat", tmp_path / "flat.fits", *mine, "--observation", "own"
    )
    assert [len(daemon.observations()) for daemon in daemons] == [0, 0, 2]
    assert "M1" in proxy.run("list", "--state", "finished", *mine).stdout
    proxy.run("fetch", "--night", "last", "--target", "M1", *mine, "--out", tmp_path / "night")
    [saved] = tmp_path.glob("night/stacks/*")
    assert saved.read_bytes() == (tmp_path / "fetched.fits").read_bytes()
    proxy.run("delete", "M1", "--yes", *mine)
    assert [one["id"] for one in daemons[2].observations()] == ["own"]


def test_each_python_call_reaches_its_detectors_daemon(mosaic, daemons, proxy):
    night = mosaic.chips["9"]
    with nightjar.Client(proxy.address, detector="9", workspace="mine") as client:
        client.open_observation("own")
        list(client.submit_all(night.calibrations))
        answers = list(client.submit_all(night.science[:3], observation_id="own"))
        client.exclude("own", answers[0].result.id)
        assert client.finish("own").observation.stack.frames == 2
        assert client.fetch("own", "raw_frame").data == night.science[2].read_bytes()
        assert [one.id for one in client.observations()] == ["own"] and len(
            client.describe("own").frames
        ) == 3
        assert client.status().http_address == daemons[home_of("9")].http
        master = client.masters()[0]
        assert (
            nightjar.Client(proxy.address, workspace="mine").fetch_master(master).data.startswith(b"SIMPLE")
        )
        client.delete_workspace()
    assert daemons[1].observations() == []


@pytest.fixture(scope="module")
def large_frames(tmp_path_factory):
    """Large enough for shared memory, and for two chunks."""
    return Night(tmp_path_factory.mktemp("large"), "--size", 800, "--frames", 3, "--calibrations", 0).science


def shares_memory(process):
    with open(f"/proc/{process.pid}/maps") as maps:
        return "nightjar-frame" in maps.read()


def test_frames_go_in_chunks_to_a_daemon_on_another_host(large_frames, start_proxy, start_command,
                                                         tmp_path_factory):
    # Another network namespace hides the socket for shared memory, as another host or pod does.
    if subprocess.run(["unshare", "-rn", "true"]).returncode:
        pytest.skip("network namespaces are not allowed here")
    folder = tmp_path_factory.mktemp("far")
    far = Process(
        "/usr/bin/unshare",
        "-rn",
        BIN / "nightjard",
        "--listen",
        f"unix:{folder}/grpc",
        "--http",
        "off",
        "--data-dir",
        folder / "data",
        "--device",
        DEVICE,
    )
    try:
        far.next()
        proxy = start_proxy([f"unix@{folder}/grpc"] * 3)
        follower = start_command("follow", large_frames[0].parent, "--server", proxy.address, "--detector", 1)
        assert [follower.next()["result"]["status"] for _ in large_frames] == ["stacked"] * 3
        assert not shares_memory(far.process)
        proxy.run("fetch", "--detector", 1, "--kind", "raw", "--out", folder / "raw.fits")
        assert (folder / "raw.fits").read_bytes() == large_frames[-1].read_bytes()
        with nightjar.Client(proxy.address, detector="2") as client:
            answers = list(client.submit_all(large_frames))
            assert client.fetch(answers[0].observation_id, "raw_frame").data == large_frames[-1].read_bytes()
            assert not shares_memory(far.process)
    finally:
        far.stop()


def test_shared_memory_follows_a_moved_detector(large_frames, daemons, start_proxy, own_map, start_command,
                                                tmp_path):
    own_map.write_text("1 nightjar-0\n")
    proxy = start_proxy(addresses(daemons), own_map.parent)
    follower = start_command("follow", tmp_path, "--server", proxy.address, "--detector", 1, "--settle", 0)
    for index, path in enumerate(large_frames):
        own_map.write_text(f"1 nightjar-{index}\n")
        proxy.kill()
        proxy.start()
        (tmp_path / path.name).hardlink_to(path)
        assert follower.next()["result"]["status"] == "stacked"
        assert shares_memory(daemons[index].program.process)
        daemons[index].run("finish")


@pytest.mark.parametrize("mutual", [False, True])
def test_tls_and_tokens_hold_through_the_proxy(mutual, start_daemon, start_proxy, mosaic, tmp_path):
    certificate(tmp_path, "ca", "DNS:authority")
    certificate(tmp_path, "tls", "DNS:nightjar,IP:127.0.0.1", "ca")
    certificate(tmp_path, "client", "DNS:camera", "ca")
    (tmp_path / "tokens").write_text(f"submit {TOKEN}\n")
    daemon = start_daemon("--tls-certificate", tmp_path / "tls.crt", "--tls-key", tmp_path / "tls.key",
                          "--tokens", tmp_path / "tokens", *["--tls-client-ca", tmp_path / "ca.crt"] * mutual)
    settings = {"TLS": tmp_path} | ({"MUTUAL_TLS": "on"} if mutual else {})
    proxy = start_proxy([daemon.address] * 3, **settings)
    wait_until(proxy.has_checked_all, "health checks over TLS")

    anonymous = ["--tls-ca", tmp_path / "ca.crt"]
    tls = (
        anonymous
        + ["--tls-certificate", tmp_path / "client.crt", "--tls-key", tmp_path / "client.key"] * mutual
    )
    token = {"env": os.environ | {"NIGHTJAR_TOKEN": TOKEN}}
    assert proxy.run("submit", mosaic.science[0], *tls, **token).stdout.count("stacked") == 24
    assert "needs a token" in proxy.run("status", "--detector", 1, *tls, expect=1).stderr
    proxy.run("status", "--detector", 1, "--wait", 0, expect=1, **token)
    proxy.run(
        "status", "--detector", 1, *anonymous, "--wait", 0 if mutual else 60, expect=int(mutual), **token
    )

    suspicious = start_proxy([daemon.address] * 3, DAEMON_NAME="another", **settings)
    assert (
        "unavailable"
        in suspicious.run("status", "--detector", 1, *tls, "--wait", 0, expect=1, **token).stderr
    )
