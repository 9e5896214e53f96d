"""The Python and CMake packages, installed outside the checkout, run their examples."""

import os
import re
import shutil
import sys

import pytest

from installation import build_project
from programs import ROOT, call, run
from stacks import assert_same_pixels, assert_true_stars

EXAMPLES = ROOT / "client" / "examples"


def pip(*arguments):
    call(sys.executable, "-m", "pip", *arguments, "--no-index", "--no-deps", "--no-build-isolation")


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python with the package installed from a wheel, which pip built from a git URL."""
    pytest.importorskip("astropy")
    folder = tmp_path_factory.mktemp("python")
    clone = folder / "clone"
    shutil.copytree(ROOT / "client" / "python", clone / "client" / "python", symlinks=True)
    shutil.copy(ROOT / "LICENSE", clone)
    call("git", "init", cwd=clone)
    call("git", "add", ".", cwd=clone)
    call("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "Copy", cwd=clone)
    pip("wheel", f"git+file://{clone}#subdirectory=client/python", "--wheel-dir", folder)
    pip("install", "nightjar", "--find-links", folder, "--target", folder / "site")
    assert all((folder / "site/nightjar" / name).exists() for name in ("py.typed", "v1/frame_pb2.pyi"))
    environment = os.environ | {"PYTHONPATH": str(folder / "site")}
    return lambda *arguments: call(sys.executable, *arguments, cwd=folder, env=environment)


def test_the_wheel_has_the_licence_and_the_programs_version(python):
    script = """import importlib.metadata, nightjar
package = importlib.metadata.distribution("nightjar")
print(nightjar.__version__, package.version)
print(*(file.read_text() for file in package.files if file.name == "LICENSE"), end="")"""
    version = run("--version").stdout.split()[-1]
    assert python("-c", script) == f"{version} {version}\n" + (ROOT / "LICENSE").read_text()


def test_the_python_package_reduces_a_night(python, night, daemon, tmp_path):
    output = python(EXAMPLES / "python/reduce_night.py", daemon.address, night.folder, tmp_path / "a.fits")
    assert output.splitlines()[-1].startswith("9 frames")
    assert_true_stars(tmp_path / "a.fits", night.truth)


def test_the_asyncio_example_stacks_its_star(python, daemon):
    lines = python(EXAMPLES / "python/camera_loop.py", daemon.address).splitlines()
    assert "stacked, shifted by -9.0 px" in lines
    [last] = [line for line in lines if line.startswith("stack of 4")]
    assert float(last.split()[-2]) == pytest.approx(900, rel=0.1)


def test_the_cmake_package_reduces_a_night(prefix, night, start_daemon, tmp_path):
    project = shutil.copytree(EXAMPLES / "cpp", tmp_path / "project")
    build_project(project, prefix)
    files = night.calibrations + night.science
    daemon = start_daemon("--device", "cpu")
    call(project / "build/through_daemon", daemon.address, tmp_path / "a.fits", *files)
    output = call(project / "build/in_process", tmp_path / "b.fits", *files)
    assert_true_stars(tmp_path / "a.fits", night.truth)
    assert_same_pixels(tmp_path / "a.fits", tmp_path / "b.fits")
    assert output == f"{len(night.science)} frames stacked\n"


def test_the_library_page_measures_a_star(prefix, ccd_night, tmp_path):
    """The program and the CMake lines are taken from the page."""
    page = (ROOT / "docs/library.md").read_text()
    for language, name in ("cpp", "measure.cc"), ("cmake", "CMakeLists.txt"):
        [text] = re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)
        (tmp_path / name).write_text(text)
    build_project(tmp_path, prefix)
    truth = ccd_night.truth
    inside = [star for star in truth["stars"]
              if 40 < star["x"] < truth["width"] - 40 and 40 < star["y"] < truth["height"] - 40]
    star = sorted(inside, key=lambda star: -star["flux"])[2]
    output = call(tmp_path / "build/measure", str(round(star["x"]) + 1), str(round(star["y"]) - 1),
                  *ccd_night.calibrations, *ccd_night.science)
    x, y, flux = map(float, re.fullmatch(r"\((\S+), (\S+)\): (\S+) ADU/s\n", output).groups())
    assert (x, y) == pytest.approx((star["x"], star["y"]), abs=0.2)
    assert flux == pytest.approx(star["flux"], rel=0.05)


def test_the_installed_command_finds_its_daemon_and_has_its_manual(prefix, ccd_night, tmp_path):
    call(prefix / "bin/nightjar", "reduce", ccd_night.folder, "--out", tmp_path, "--device", "cpu")
    assert_true_stars(next((tmp_path / "stacks").iterdir()), ccd_night.truth)
    assert "overwrite" in (prefix / "share/man/man1/nightjar-reduce.1").read_text()
    assert "--overwrite" in (prefix / "share/bash-completion/completions/nightjar").read_text()
