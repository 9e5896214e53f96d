"""`nightjar combine`, against IRAF's imcombine."""

import itertools
import shutil
import subprocess

import numpy as np
import pytest
from astropy.io import fits
from programs import DEVICE, run

COUNT = 14  # enough for sigclip to reject at 3 sigma


def modes():
    for method, reject in itertools.product(["median", "mean"], ["none", "minmax", "sigclip"]):
        yield dict(method=method, reject=reject)
        yield dict(method=method, reject=reject, scale="@scales", zero="@zeros", weight="@weights")
        yield dict(method=method, reject=reject, scale="@wide_scales", low=2, high=2)
        yield dict(method=method, reject=reject, scale="@wide_scales", zero="@wide_zeros", weight="@weights",
                   high=2)
        yield dict(method=method, reject=reject, zero="@wide_zeros", low=2, high=2)
    yield dict(method="sum", reject="none")
    yield dict(method="sum", reject="none", scale="@wide_scales", zero="@zeros", weight="@weights")
    yield dict(method="sum", reject="minmax")
    yield dict(method="sum", reject="sigclip")
    yield dict(method="mean", reject="minmax", low=2, high=3)
    yield dict(method="mean", reject="sigclip", low=2, high=2.5)
    yield dict(method="median", reject="sigclip", low=1.5, high=1.5)
    for option, source in itertools.product(["scale", "zero", "weight"], ["mean", "median", "exposure", "@"]):
        if (option, source) != ("zero", "exposure"):  # IRAF has no such zero
            yield {"method": "mean", "reject": "none", option: f"@{option}s" if source == "@" else source}
    yield dict(method="mean", reject="none", scale="exposure", zero="median", weight="exposure")
    yield dict(method="mean", reject="none", zero="mean", weight="exposure")
    yield dict(method="mean", reject="none", scale="median", zero="@zeros", weight="mean")
    yield dict(method="mean", reject="sigclip", scale="exposure", zero="mean", weight="@weights")


MODES = {"-".join(f"{key}={value}" for key, value in mode.items()): mode for mode in modes()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Frames small enough that IRAF takes its statistics from every pixel."""
    folder = tmp_path_factory.mktemp("combine")
    rng = np.random.default_rng(5)
    scene = rng.uniform(900, 1100, (41, 53))
    for k in range(COUNT):
        pixels = scene * (1 + 0.002 * k) + rng.normal(0, 10, scene.shape)
        pixels += 500 * (rng.random(scene.shape) < 0.02)
        header = fits.Header({"EXPTIME": 20 + 0.05 * k})
        if k == 3:
            header["NCOMBINE"] = 4
        fits.writeto(folder / f"in{k:02}.fits", pixels.astype("f4"), header)
    np.savetxt(folder / "scales", rng.uniform(1.98, 2.02, COUNT))
    np.savetxt(folder / "wide_scales", rng.uniform(0.5, 2, COUNT))
    np.savetxt(folder / "wide_zeros", rng.uniform(-300, 300, COUNT))
    np.savetxt(folder / "zeros", rng.uniform(-10, 10, COUNT))
    np.savetxt(folder / "weights", rng.uniform(0.5, 3, COUNT))
    return folder


@pytest.fixture(scope="module")
def iraf_results(folder):
    if not shutil.which("irafcl"):
        pytest.skip("IRAF is not installed")
    (folder / "in.lis").write_text("".join(f"in{k:02}.fits\n" for k in range(COUNT)))
    script = ["images", "immatch"]
    for number, mode in enumerate(MODES.values()):
        method = mode["method"].replace("mean", "average")
        script += [f'imcombine ("@in.lis", "iraf{number}.fits", expname="EXPTIME", outtype="real",',
                   f'combine="{method}", reject="{mode["reject"]}",',
                   *(f'{key}="{mode.get(key, "none")}",' for key in ("scale", "zero", "weight")),
                   f'nlow={int(mode.get("low", 1))}, nhigh={int(mode.get("high", 1))},',
                   f'lsigma={mode.get("low", 3)}, hsigma={mode.get("high", 3)})']
    (folder / "job.cl").write_text("\n".join([*script, "logout", ""]))
    subprocess.run(["irafcl", "-f", "job.cl"], cwd=folder, stdin=subprocess.DEVNULL,
                   capture_output=True, timeout=120)
    return {name: folder / f"iraf{number}.fits" for number, name in enumerate(MODES)}


@pytest.mark.parametrize("name", MODES)
def test_agrees_with_imcombine(folder, iraf_results, tmp_path, name):
    flags = [f"--{key}={value}" for key, value in MODES[name].items()]
    out = tmp_path / "out.fits"
    run("combine", *sorted(folder.glob("in*.fits")), "--out", out, "--device", DEVICE, *flags, cwd=folder)
    np.testing.assert_allclose(fits.getdata(out), fits.getdata(iraf_results[name]), rtol=1e-5)


def test_a_list_of_devices_agrees_with_imcombine(folder, iraf_results, tmp_path):
    mode = "method=mean-reject=none-scale=exposure-zero=median-weight=exposure"
    run("combine", *sorted(folder.glob("in*.fits")), "--out", tmp_path / "out.fits",
        "--device", ",".join([DEVICE] * 4), *(f"--{flag}" for flag in mode.split("-")))
    np.testing.assert_allclose(fits.getdata(tmp_path / "out.fits"), fits.getdata(iraf_results[mode]),
                               rtol=1e-5)


def test_the_default_rejects_an_outlier_and_ignores_undefined_pixels(tmp_path):
    stack = np.array([[[10 + k, 10 + k, np.nan]] for k in range(5)], "f4")
    stack[4, 0, 0], stack[0, 0, 1] = 1e4, np.nan
    for k, pixels in enumerate(stack):
        fits.writeto(tmp_path / f"{k}.fits", pixels, fits.Header({"BUNIT": "ADU"}))
    for flags in [], ["--overwrite"]:
        run("combine", tmp_path, "--out", tmp_path / "out.fits", *flags)
        pixels, header = fits.getdata(tmp_path / "out.fits", header=True)
        np.testing.assert_array_equal(pixels, [[11.5, 12.5, np.nan]])
        assert (header["NCOMBINE"], header["BUNIT"]) == (5, "ADU")
    assert subprocess.run(["fitsverify", "-q", tmp_path / "out.fits"]).returncode == 0
    assert "--overwrite" in run("combine", tmp_path, "--out", tmp_path / "out.fits", expect=2).stderr


def test_faults_name_their_file(folder, tmp_path):
    first, out = folder / "in00.fits", tmp_path / "out.fits"
    fits.writeto(tmp_path / "small.fits", np.zeros((2, 2), "u2"))
    (tmp_path / "short.fits").write_bytes(first.read_bytes()[:4000])
    for arguments, code, message in [([tmp_path / "small.fits"], 1, "small.fits is 2 x 2"),
                                     ([tmp_path / "short.fits"], 1, "short.fits: the file is truncated"),
                                     (["--scale", f"@{folder}/scales"], 2, "14 numbers, for 1 files"),
                                     (["--zero", "mode"], 2, "--zero must be")]:
        assert message in run("combine", first, *arguments, "--out", out, expect=code).stderr
    assert not out.exists()


def test_the_earlier_result_is_an_input_only_when_it_is_named(tmp_path):
    for k, exposure in enumerate([10, 20, 60]):
        fits.writeto(tmp_path / f"{k}.fits", np.full((2, 2), k, "f4"), fits.Header({"EXPTIME": exposure}))
    out = tmp_path / "master.fits"
    for method, exposure, word in [("mean", 30, "mean"), ("sum", 90, "total")]:
        run("combine", tmp_path, "--out", out, "--overwrite", "--method", method)
        header = fits.getheader(out)
        assert (header["NCOMBINE"], header["EXPTIME"]) == (3, exposure) and word in header.comments["EXPTIME"]
    result = run("combine", out, tmp_path / "2.fits", "--out", out, "--overwrite", "--method", "sum")
    assert "both an input and --out" in result.stderr and (fits.getdata(out) == 3 + 2).all()
