"""Tile-compressed products, read by astropy and funpack."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

from programs import Night, call, reduce


def assert_as_good(compressed, plain):
    with fits.open(compressed) as ours, fits.open(plain) as true:
        assert [hdu.name for hdu in ours] == [hdu.name for hdu in true]
        assert np.array_equal(ours["DQ"].data, true["DQ"].data)
        assert np.array_equal(np.isnan(ours["SCI"].data), np.isnan(true["SCI"].data))
        error = (ours["SCI"].data - true["SCI"].data) / np.sqrt(true["VAR"].data)
        assert np.hypot(1, np.nanstd(error)) < 1.001 and abs(np.nanmean(error)) < 0.002
        assert np.nanmax(abs(error)) < 0.063
        for name in {"VAR", "WHT"} & {hdu.name for hdu in true}:
            np.testing.assert_allclose(ours[name].data, true[name].data, rtol=0.004)
        for key in ("BUNIT", "EXPTIME", "CRVAL1", "CD1_1"):
            assert ours["SCI"].header.get(key) == true["SCI"].header.get(key)
        if "SOURCES" in true:
            assert ours["SOURCES"].data.tobytes() == true["SOURCES"].data.tobytes()


@pytest.mark.parametrize("kind", [["--kind", "nir"], ["--kind", "ccd", "--colour"]])
def test_compressed_products_are_small_and_as_good(tmp_path, kind):
    night = Night(tmp_path / "night", "--size", "400x201", "--frames", 5, "--calibrations", 3, *kind)
    plain = reduce(tmp_path / "plain", night.folder)
    packed = reduce(tmp_path / "packed", night.folder, "--compress")
    assert not list((tmp_path / "packed").rglob("*.fits"))
    for key in ("stack", "reduced"):
        ours, true = Path(packed["frames"][-1][key]), Path(plain["frames"][-1][key])
        assert ours.name == true.name + ".fz" and ours.stat().st_size < 0.3 * true.stat().st_size
        assert_as_good(ours, true)
        with fits.open(ours, disable_image_compression=True) as tables:
            assert all(hdu.verify_checksum() == 1 for hdu in tables)
            assert tables["SCI"].header["ZNAXIS2"] % tables["SCI"].header["ZTILE2"] == 0  # for DS9
        if shutil.which("funpack"):
            call("funpack", "-O", tmp_path / f"{key}.fits", ours)
            assert_as_good(tmp_path / f"{key}.fits", true)
    # An earlier run's products go, whichever form they had.
    reduce(tmp_path / "packed", night.folder, "--overwrite")
    assert not list((tmp_path / "packed").rglob("*.fz"))


def test_downloads_can_be_compressed(night, daemon, tmp_path):
    daemon.run("submit", night.folder)
    daemon.run("finish")
    for flags in ([], ["--compress"]):
        daemon.run("fetch", "--out", tmp_path, *flags)
    [plain], [packed] = tmp_path.glob("*.fits"), tmp_path.glob("*.fits.fz")
    assert_as_good(packed, plain)
    assert "not compressed" in daemon.run("fetch", "--out", tmp_path / "named.fz").stderr
    assert (tmp_path / "named.fz").read_bytes() == plain.read_bytes()
    [observation] = daemon.observations()
    assert daemon.get(f"/download/stack?observation={observation['id']}&format=fz") == packed.read_bytes()
    refused = daemon.run("fetch", "--kind", "raw", "--compress", "--out", tmp_path, expect=None)
    assert refused.returncode != 0 and "only a FITS product" in refused.stderr
