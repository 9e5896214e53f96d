"""Both clients against a daemon that asks for a certificate and a token."""

import os

import pytest

import nightjar
import programs
from programs import reduce, run

TOKEN = "0123456789abcdef0123456789abcdef"


@pytest.fixture
def guarded(start_daemon, tmp_path):
    """The daemon, and one self-signed certificate with its key, for both sides."""
    certificate, key = programs.certificate(tmp_path, "both")
    (tmp_path / "tokens").write_text(f"submit {TOKEN}\n")
    daemon = start_daemon("--tls-certificate", certificate, "--tls-key", key, "--tls-client-ca", certificate,
                          "--tokens", tmp_path / "tokens")
    return daemon, certificate, key


def test_the_command_presents_its_credentials(guarded, ccd_night, tmp_path):
    daemon, certificate, key = guarded
    flags = ["--server", daemon.address, "--tls-ca", certificate, "--tls-certificate", certificate,
             "--tls-key", key]
    (tmp_path / "token").write_text(TOKEN + "\n")
    report = reduce(tmp_path / "out", ccd_night.folder, *flags, "--token-file", tmp_path / "token")
    assert report["stacks"][0]["frames"] == 5
    status = run("status", *flags, env=os.environ | {"NIGHTJAR_TOKEN": TOKEN}).stdout
    assert "healthy" in status and f"https://{daemon.http}/" in status
    assert "needs a token" in run("submit", ccd_night.folder, *flags, expect=1).stderr
    assert "go together" in run("status", *flags[:-2], expect=2).stderr


def test_python_presents_its_credentials(guarded, ccd_night):
    daemon, certificate, key = guarded
    tls = nightjar.Tls(certificate, certificate, key)
    with nightjar.Client(daemon.address, tls=tls, token=TOKEN) as client:
        assert client.submit(ccd_night.science[0]).result().status == "stacked"
    with pytest.raises(nightjar.NightjarError, match="needs a token"):
        nightjar.Client(daemon.address, tls=tls).status()
