"""The focal plane of a camera whose detectors are on several daemons."""

import http.server
import json
import signal
import ssl
import subprocess
import threading
import urllib.error
import urllib.request

import pytest
from browser import fetch
from camera import FAR_STAR, STAR, screen_of_plane, separation
from programs import BIN, TIMEOUT, certificate, wait_until

TOKEN, OTHER_TOKEN = "0123456789abcdef0123456789abcdef", "fedcba9876543210fedcba9876543210"


def files_of(camera, *detectors):
    return [path for path in camera.calibrations + camera.science
            if any(detector in path.name for detector in detectors)]


def name_siblings(daemons):
    """Gives all the same list, as one configuration file would. Their ports are known only once they run."""
    for daemon in daemons:
        daemon.kill()
        daemon.flags += ("--sibling", ",".join(other.http for other in daemons))
        daemon.start()


@pytest.mark.firefox
def test_the_focal_plane_shows_the_detectors_of_every_daemon(start_daemon, open_page, camera):
    near, middle, far = daemons = [start_daemon() for _ in range(3)]
    name_siblings(daemons)
    near.run("submit", *files_of(camera, "CCD2"))
    middle.run("submit", *files_of(camera, "CCD1", "CCD3"))
    *earlier, last = files_of(camera, "CCD4")
    far.run("submit", *earlier)
    page = open_page(near)
    page.wait_for("#caption", "Focal plane: 4 detectors, 2 to 3 frames")
    far.run("submit", last)
    page.wait_for("#caption", "Focal plane: 4 detectors, 3 frames")

    offset_of = screen_of_plane(page)
    for star, truth, detector in zip((STAR, FAR_STAR), camera.truth["stars"][-2:], ("CCD1", "CCD4")):
        page.until(lambda: page.colour(*offset_of(*star[:2])) == [255] * 4, f"the star on {detector}")
        name, *_, sky = page.cursor(*offset_of(*star[:2]))[1]
        assert name == detector and separation(sky, truth).arcsec < 1.5
    page.click("#sources")
    page.wait_for("#overlaid", " sources.")
    page.point_in_image(*offset_of(*FAR_STAR[:2]), click=True)
    page.wait_for("#notice", f"CCD4 is on {far.http}")

    far.kill()
    page.wait_for("#missing-daemons", f"the daemon at {far.http} does not answer")
    page.wait_for("#caption", "Focal plane: 3 detectors")
    far.start()
    page.wait_for("#caption", "Focal plane: 4 detectors, 3 frames")
    assert not page.all("#missing-daemons li")
    page.until(lambda: page.colour(*offset_of(*FAR_STAR[:2])) == [255] * 4, "the stack after the restart")

    assert page.text("#other-detectors").replace("CCD", " ").split() == ["1", "3", "4"]
    page.click("#other-detectors a:last-child")
    page.wait_for("#other-detectors", "CCD2")
    assert page.driver.current_url == f"http://{far.http}/#{far.observations()[0]['id']}"


def test_a_sibling_that_hangs_or_talks_nonsense_is_named_and_holds_no_other_back(start_daemon, camera):
    class Nonsense(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'[{"observation": "<html>"}]')

    sound, frozen = start_daemon(), start_daemon()
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Nonsense) as other:
        threading.Thread(target=other.serve_forever, args=[0.05], daemon=True).start()
        stranger = f"127.0.0.1:{other.server_port}"
        daemon = start_daemon("--sibling", f"{frozen.http},{stranger},{sound.http}")
        daemon.run("submit", *files_of(camera, "CCD1"))
        sound.run("submit", *files_of(camera, "CCD2"))
        frozen.program.process.send_signal(signal.SIGSTOP)
        plane = json.loads(fetch(daemon, f"/page/plane?observation={daemon.observations()[0]['id']}"))
        other.shutdown()
    assert plane["missing"] == [f"the daemon at {frozen.http} does not answer",
                                f"the daemon at {stranger} gives no list of detectors"]
    theirs = sound.observations()[0]["id"]
    assert plane["focalPlane"]["parts"][1]["id"] == f"{theirs}@2"

    # Only the operator's list leads anywhere, and only to look.
    for path, body in [(f"pixel?layer=stack&observation={theirs}@3", None),
                       (f"pixel?layer=stack&observation={theirs}@{sound.http}", None),
                       (f"finish?observation={theirs}@2", b"")]:
        with pytest.raises(urllib.error.HTTPError, match="Not Found"):
            fetch(daemon, f"/page/{path}", body)


def test_siblings_check_each_others_certificates_and_the_observers_token(start_daemon, camera, tmp_path):
    for authority in "authority", "other":
        certificate(tmp_path, authority, f"DNS:{authority}")
    own = certificate(tmp_path, "host", authority="authority")
    authority = tmp_path / "authority.crt"
    for name, token in ("same", TOKEN), ("others", OTHER_TOKEN):
        (tmp_path / name).write_text(f"submit {token}\n")
    (tmp_path / "token").write_text(TOKEN)

    def start(keys, *flags, tokens="same"):
        return start_daemon("--tls-certificate", keys[0], "--tls-key", keys[1], "--tokens", tmp_path / tokens,
                            *flags)

    def ask(daemon, path, token=TOKEN):
        context = ssl.create_default_context(cafile=authority)
        context.load_cert_chain(*own)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                             urllib.request.HTTPSHandler(context=context))
        request = urllib.request.Request(f"https://{daemon.http}{path}",
                                         headers={"Authorization": f"Bearer {token}"})
        with opener.open(request, timeout=TIMEOUT) as response:
            return json.load(response)

    def observe(daemon, detector):
        client = ["--tls-ca", authority, "--tls-certificate", own[0], "--tls-key", own[1],
                  "--token-file", tmp_path / "token"]
        daemon.run("submit", files_of(camera, detector)[-1], *client)
        return json.loads(daemon.run("status", "--json", *client).stdout)["observations"][0]["id"]

    sound = start(own, "--tls-client-ca", authority)
    siblings = [sound, start(certificate(tmp_path, "stranger", authority="other")),
                start(certificate(tmp_path, "misnamed", "DNS:elsewhere", "authority")),
                start(own, tokens="others"), start_daemon()]
    flags = ["--sibling-ca", authority, "--sibling"]
    daemon = start(own, "--tls-client-ca", authority, *flags, ",".join(one.http for one in siblings))
    pixel = f"/page/pixel?layer=stack&x=50&y=50&observation={observe(sound, 'CCD2')}"
    plane = ask(daemon, f"/page/plane?observation={observe(daemon, 'CCD1')}")
    assert [part["observation"]["detector"] for part in plane["focalPlane"]["parts"]] == ["CCD1", "CCD2"]
    reasons = "not trusted", "not for that name", "refuses", "does not agree on TLS"
    for said, sibling, reason in zip(plane["missing"], siblings[1:], reasons, strict=True):
        assert sibling.http in said and reason in said
    # Refinement may come between two readings.
    wait_until(lambda: ask(daemon, f"{pixel}@0") == ask(sound, pixel), "the sibling's own pixel")
    with pytest.raises(urllib.error.HTTPError, match="Unauthorized"):
        ask(daemon, f"{pixel}@0", OTHER_TOKEN)

    # A daemon that asks its clients for no certificate does not lend them its own.
    with pytest.raises(urllib.error.HTTPError, match="Unavailable"):
        ask(start(own, *flags, sound.http), f"{pixel}@0")


@pytest.mark.parametrize("flags, complaint", [
    (["--sibling", "192.0.2.1:7471"], "beyond loopback"),
    (["--sibling", "http://gpu1:7471", "--insecure"], "is not HOST:PORT"),
    (["--sibling", "gpu1", "--insecure"], "is not HOST:PORT"),
    (["--sibling-ca", "ca.crt"], "requires --tls-certificate")])
def test_a_sibling_that_cannot_be_asked_safely_is_refused_at_the_start(flags, complaint):
    result = subprocess.run([BIN / "nightjard", "--check", *flags], capture_output=True, text=True)
    assert result.returncode == 2 and complaint in result.stderr
