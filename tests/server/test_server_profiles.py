"""The site's own instrument profiles, and reloading them."""

import gzip
import signal

import pytest

from daemons import nightjard, post
from programs import wait_until
from wire import Wire, as_fits, file_bytes, gather, same_planes, star_frame

SKY = 500  # ADU in a star_frame


def profile(seconds, camera="Nickel*"):
    return f'match = {{ INSTRUME = "{camera}" }}\n[values]\nexposure = {seconds}\n'


def frame(number, camera="Nickel Direct Camera", **header):
    """The built-in profile lick-nickel matches it too."""
    return star_frame(number, cards=[f"INSTRUME= '{camera}'"], **header)


def exposure_of(answer):
    """As the reduction took it."""
    return round(SKY / answer.result.quality.sky_level)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "profiles"
    folder.mkdir()
    (folder / "camera.toml").write_text(profile(5))
    return folder


def test_site_profiles_come_after_the_clients_and_before_the_built_in_ones(start_daemon, folder):
    (folder / "a-other.toml").write_text(profile(1, "Other"))
    (folder / "later.toml").write_text(profile(2))
    for ignored in (".camera.toml", "camera.toml~", "README"):
        (folder / ignored).write_text("not TOML")
    wire = Wire(start_daemon("--profiles", folder))
    file = file_bytes(as_fits(frame(1)))
    answers = wire.submit([frame(0), ({"id": "file"}, file), ({"id": "packed"}, gzip.compress(file)),
                           frame(3, "Other"), frame(4, "Unknown")])
    assert list(map(exposure_of, answers)) == [5, 5, 5, 1, 10]
    assert len({answer.result.observation_id for answer in answers[:3]}) == 1
    assert exposure_of(wire.submit([frame(5)], instrument=b"generic")[0]) == 10


def test_a_reload_reaches_open_streams_and_never_the_frames_already_taken(start_daemon, folder):
    calm = Wire(start_daemon())
    expected = calm.stack(
        calm.submit(map(frame, range(3)), instrument=profile(5).encode())[0].result.observation_id)

    daemon = start_daemon("--profiles", folder, "--cache-mib", 0)
    wire = Wire(daemon)
    requests, responses = wire.open_stream()
    answers = (value for kind, value in gather(responses) if kind == "answer")

    def send(number):
        header, data = frame(number)
        requests.put({"header": {**header, "size": len(data)}, "data": data})
        return next(answers)

    old = send(0).result.observation_id
    (folder / "camera.toml").write_text("# Only a remark is new\n" + profile(5))
    assert post(daemon, "/admin/reload") == (200, "reloaded\n")
    assert [send(number).result.observation_id for number in (1, 2)] == [old] * 2
    (folder / "camera.toml").write_text(profile(2))
    assert post(daemon, "/admin/reload")[0] == 200
    changed, retried = send(3), send(2)
    assert exposure_of(changed) == 2 and changed.result.observation_id != old
    assert retried.duplicate and retried.result.observation_id == old
    requests.put(None)
    list(answers)
    assert same_planes(wire.stack(old), expected)

    for daemon.flags in (daemon.flags, ()):
        daemon.kill()
        daemon.start()
        assert same_planes(Wire(daemon).stack(old), expected)


def test_another_workspace_takes_frames_anew_under_a_mended_profile(start_daemon, folder):
    daemon = start_daemon("--profiles", folder)
    wire = Wire(daemon)
    wire.submit([frame(0)])
    (folder / "camera.toml").write_text(profile(2))
    assert post(daemon, "/admin/reload")[0] == 200
    [again] = wire.submit([frame(0)])
    assert exposure_of(again) == 5 and "another workspace" in again.result.warnings[-1]
    assert exposure_of(wire.submit([frame(0)], workspace="mended")[0]) == 2


def test_a_new_profile_leaves_frames_that_had_none_as_they_were(start_daemon, folder):
    daemon = start_daemon("--profiles", folder)
    observation = Wire(daemon).submit(frame(n, "Other") for n in range(3))[0].result.observation_id
    before = Wire(daemon).stack(observation)
    (folder / "other.toml").write_text(profile(1, "Other"))
    daemon.kill()
    daemon.start()
    assert same_planes(Wire(daemon).stack(observation), before)


def test_a_bad_file_keeps_the_old_set_loudly_until_it_is_mended(start_daemon, folder, capfd):
    daemon = start_daemon("--profiles", folder)
    wire = Wire(daemon)
    assert daemon.metric("nightjar_reload_success") == 1
    (folder / "camera.toml").write_text(profile(2))
    (folder / "new.toml").write_text(profile(1, "Other").replace("exposure", "exposre"))
    daemon.program.process.send_signal(signal.SIGHUP)
    wait_until(lambda: daemon.metric("nightjar_reload_success") == 0, "the reload")
    status = wire.call("GetStatus")
    assert status.healthy and "new.toml, line 3: unknown key 'exposre'" in status.problems[0]
    assert post(daemon, "/admin/reload") == (500, status.problems[0] + "\n")
    assert exposure_of(wire.submit([frame(0)])[0]) == 5

    (folder / "new.toml").unlink()
    daemon.program.process.send_signal(signal.SIGHUP)
    wait_until(lambda: daemon.metric("nightjar_reload_success") == 1, "the reload")
    assert exposure_of(wire.submit([frame(1)])[0]) == 2 and not wire.call("GetStatus").problems
    assert daemon.stop() == 0 and "error: " + status.problems[0] in capfd.readouterr().err


@pytest.mark.parametrize(
    "text, message",
    [
        ("[values]\ngain = 2", "no frame would choose it"),
        (profile(1) + "[recipe]\nsky.pases = 1", "line 5"),
    ],
)
def test_the_check_reads_the_profiles(folder, text, message):
    assert nightjard("--profiles", folder, "--check").returncode == 0
    (folder / "wrong.toml").write_text(text)
    result = nightjard("--profiles", folder, "--check")
    assert result.returncode == 2 and "wrong.toml" in result.stderr and message in result.stderr
