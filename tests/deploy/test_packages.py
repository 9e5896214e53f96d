"""The .deb and the tarball, made of this build and unpacked. `./run package --check` installs them.

They are made from the container's build context, as the image's are, so that it can lack nothing for them."""

import json
import os
import re
import shutil
import subprocess
import tomllib

import pytest

from e2e.stacks import assert_true_stars
from programs import BIN, ROOT, Daemon, call


def make(script, tool, folder):
    if not (BIN.parent / "cmake_install.cmake").exists():
        pytest.skip("the programs are not in a CMake build folder")
    if not shutil.which(tool):
        pytest.skip(f"{tool} is absent: install packages/test.txt")
    if re.search(r"lib[at]san", call("ldd", BIN / "nightjard")):
        pytest.skip("a build with a sanitizer is not for packaging")
    fast = os.environ | {"DPKG_DEB_COMPRESSOR_TYPE": "none"}
    return call(script, BIN.parent, folder, env=fast).strip()


@pytest.fixture(scope="module")
def deb(context, tmp_path_factory):
    """The package's files, with its control files in DEBIAN."""
    folder = tmp_path_factory.mktemp("deb")
    package = make(context / "deploy/package/deb.sh", "dh", folder)
    call("dpkg-deb", "--raw-extract", package, folder / "root")
    return folder / "root"


@pytest.fixture(scope="module")
def tarball(context, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tarball")
    package = make(context / "deploy/package/tarball.sh", "patchelf", folder)
    call("tar", "--extract", "--file", package, "--directory", folder)
    [top] = [path for path in folder.iterdir() if path.is_dir()]
    return top.rename(folder / "moved here")


def assert_reduces(program, night, out, *options):
    call(program, "reduce", night.folder, "--out", out, *options, cwd=out.parent, env={})
    frames = json.loads((out / "report.json").read_text())["frames"]
    assert sum(frame["status"] == "stacked" for frame in frames) == len(night.science)
    assert_true_stars(next((out / "stacks").iterdir()), night.truth)


def test_the_deb_reduces_a_night_with_its_configuration(deb, ccd_night, tmp_path):
    class Packaged(Daemon):
        executable = deb / "usr/bin/nightjard"

    config = deb / "etc/nightjar/nightjard.toml"
    call(Packaged.executable, "--config", config, "--check")
    daemon = Packaged(tmp_path / "data", "--config", config)
    try:
        assert_reduces(deb / "usr/bin/nightjar", ccd_night, tmp_path / "out", "--server", daemon.address)
    finally:
        daemon.kill()


def test_the_installed_manual_has_no_dead_links(deb):
    pages = list((deb / "usr/share/doc/nightjar").rglob("*.md"))
    to_a_file = re.compile(r"\]\(([^):#]+)[)#]")
    links = [page.parent / link for page in pages for link in to_a_file.findall(page.read_text())]
    assert len(links) > 50 and [link for link in links if not link.exists()] == []


def test_each_setting_that_the_configuration_suggests_is_an_option():
    text = (ROOT / "deploy/package/nightjard.toml").read_text()
    keys = tomllib.loads(re.sub(r"(?m)^# (?=[a-z-]+ = )", "", text)).keys()
    assert "keep-days" in keys
    assert keys <= set(re.findall(r"--([a-z-]+)", call(BIN / "nightjard", "--help")))


def test_the_deb_declares_its_libraries_and_its_configuration(deb):
    depends = re.search(r"(?m)^Depends: (.*)", (deb / "DEBIAN/control").read_text())[1]
    assert all(name in depends for name in ("adduser", "libc6", "libgrpc++", "libwcs", "libsqlite3"))
    assert "cuda" not in depends and "cufft" not in depends
    assert (deb / "DEBIAN/conffiles").read_text() == "/etc/nightjar/nightjard.toml\n"
    assert not (deb / "var").exists(), "dpkg would remove what it owns"
    assert ".symtab" not in call("readelf", "--sections", deb / "usr/bin/nightjard", deb / "usr/bin/nightjar")
    notices = (deb / "usr/share/doc/nightjar/copyright").read_text()
    assert all(name in notices for name in ("Nightjar contributors", "Leaflet", "Chart.js", "CUDA runtime"))
    assert all(name in notices for name in ("PypeIt Developers", "CALSPEC", "Hamuy", "NIST", "Rousselot"))


def test_the_daemons_manual_has_every_option(deb):
    page = call("man", "--warnings", "--local-file", deb / "usr/share/man/man1/nightjard.1.gz")
    options = re.findall(r"(?m)^  (-\S+)", call(BIN / "nightjard", "--help"))
    assert len(options) > 15
    assert re.findall(r"(?m)^ {7}(-\S+)", page) == options


def test_systemd_takes_the_unit_and_finds_it_confined(deb, tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is absent")
    unit = tmp_path / "nightjard.service"
    text = (deb / "lib/systemd/system/nightjard.service").read_text()
    unit.write_text(text.replace("=/usr/bin/nightjard", f"={deb}/usr/bin/nightjard"))
    verified = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True, text=True)
    # It passes over an unknown key with a line on standard error.
    assert verified.returncode == 0 and "nightjard.service" not in verified.stderr, verified.stderr
    call("systemd-analyze", "security", "--offline=true", "--threshold=25", unit)


def test_the_tarball_reduces_a_night_with_its_own_libraries(tarball, ccd_night, tmp_path):
    assert_reduces(tarball / "bin/nightjar", ccd_night, tmp_path / "out", "--device", "cpu")
    call(tarball / "bin/nightjard", "--config", tarball / "share/nightjar/nightjard.toml", "--check")
    found = dict(re.findall(r"(\S+) => (.*) \(", call("ldd", *(tarball / "bin").iterdir())))
    from_host = {name.split(".")[0] for name, path in found.items() if not path.startswith(str(tarball))}
    assert from_host == {"libc", "libm", "libstdc++", "libgcc_s"}
    licences = tarball / "share/doc/nightjar/libraries"
    sources = dict(line.split()[:2] for line in (licences / "SOURCES").read_text().splitlines())
    for library in (tarball / "lib").iterdir():
        assert (licences / f"{sources[library.name]}.txt").stat().st_size
