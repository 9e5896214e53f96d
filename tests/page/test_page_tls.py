"""The page over TLS, in a browser that trusts the observatory's authority and has a certificate."""

import contextlib
import shutil

import pytest
from browser import Page
from drivers import Chromium
from selenium.common.exceptions import WebDriverException

from programs import call, certificate, wait_until

TOKEN = "0123456789abcdef0123456789abcdef"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for authority, names in ("authority", ["host", "observer"]), ("other", ["stranger"]):
        certificate(folder, authority, f"DNS:{authority}")
        for name in names:
            certificate(folder, name, authority=authority)
    return folder


@contextlib.contextmanager
def browser_of(name, keys, home):
    """With the certificates imported as its user would import them. It offers its own without asking."""
    if not shutil.which("certutil"):
        pytest.skip("certutil is absent: install packages/test.txt")
    (home / ".pki/nssdb").mkdir(parents=True)
    store = ["-d", f"sql:{home}/.pki/nssdb"]
    call("certutil", *store, "-N", "--empty-password")
    call("certutil", *store, "-A", "-n", "authority", "-t", "C,,", "-i", keys / "authority.crt")
    call("openssl", "pkcs12", "-export", "-in", keys / f"{name}.crt", "-inkey", keys / f"{name}.key",
         "-passout", "pass:", "-out", home / "own.p12")
    call("pk12util", *store, "-W", "", "-i", home / "own.p12")
    choice = {"https://127.0.0.1,*": {"setting": {"filters": [{}]}}}
    with Chromium(home, {"profile.content_settings.exceptions.auto_select_certificate": choice}) as driver:
        yield driver


def flags_of(name, keys):
    return ["--tls-certificate", keys / f"{name}.crt", "--tls-key", keys / f"{name}.key"]


def test_an_observer_with_a_certificate_watches_acts_and_downloads(start_daemon, keys, field, tmp_path):
    daemon = start_daemon(*flags_of("host", keys), "--tls-client-ca", keys / "authority.crt")
    own = ["--tls-ca", keys / "authority.crt", *flags_of("observer", keys)]
    daemon.run("submit", *field.science[:2], *own)
    with browser_of("observer", keys, tmp_path) as driver:
        page = Page(driver, daemon, scheme="https")
        page.wait_for("#caption", "2 frames")
        assert driver.execute_script("return isSecureContext && location.protocol") == "https:"
        page.until(lambda: (page.colour(0, 0) or [0])[-1] == 255, "the image")
        daemon.run("submit", field.science[2], *own)
        page.wait_for("#caption", "3 frames")

        daemon.kill()  # which forgets the browser's session
        daemon.start()
        daemon.run("submit", field.science[3], *own)
        page.wait_for("#caption", "4 frames")
        page.click("#finish")
        page.wait_for(".badge", "finished")
        log = page.download("#night-log")
        assert all(path.name in log.read_text() for path in field.science[:4])
        assert not driver.take_errors()


def test_a_certificate_of_another_authority_gets_the_page_only_where_a_token_will_do(start_daemon, keys,
                                                                                     tmp_path):
    (tmp_path / "tokens").write_text(f"watch {TOKEN}\n")
    by_certificate = start_daemon(*flags_of("host", keys), "--tls-client-ca", keys / "authority.crt")
    by_token = start_daemon(*flags_of("host", keys), "--tokens", tmp_path / "tokens")
    impostor = start_daemon(*flags_of("stranger", keys))
    with browser_of("stranger", keys, tmp_path) as driver:
        def shown(url):
            try:
                driver.get(url)
            except WebDriverException as error:
                return error.msg
            return driver.page_source

        def refusal():
            assert "ERR_" in (said := shown(f"https://{by_certificate.http}/"))
            return said

        # In TLS 1.3 the browser sends its request before the verdict, whose alert a reset may then overtake.
        wait_until(lambda: "ERR_BAD_SSL_CLIENT_AUTH_CERT" in refusal(), "the alert")
        assert "ERR_CERT_AUTHORITY_INVALID" in shown(f"https://{impostor.http}/")
        assert 'id="map"' not in shown(f"http://{by_token.http}/") + shown(f"https://{by_token.http}/")
        shown(f"https://observer:{TOKEN}@{by_token.http}/metrics")  # as typing it at the prompt would
        Page(driver, by_token, scheme="https")  # which waits until the page is live
