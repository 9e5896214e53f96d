"""`nightjar reduce` on cameras of several detectors, and on fields in several filters."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from mosaic_sky import DETECTORS, DITHERS, SIDE, ZERO_POINT, Array, Sky, grid, plain_pixels, write_night
from programs import DEVICE, Daemon, reduce

pytestmark = pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")
Report = dict[str, Any]
STACKS = ["--products", "stacks"]


def measure(sky: Sky, report: Report) -> tuple[dict[str, Array], fits.Header]:
    (mosaic,) = report["mosaics"]
    image, header = fits.getdata(mosaic["file"], "SCI", header=True)
    assert len(mosaic["stacks"]) == header["NSTACKS"] == 4 and mosaic["resampled"] == header["NRESAMP"]
    return sky.measure(image, WCS(header)), header


def quarters(stars: dict[str, Array]) -> list[Array]:
    return [(i * stars["x"] > 50) & (j * stars["y"] > 50) for j in (-1, 1) for i in (-1, 1)]


@pytest.fixture(scope="module")
def sky() -> Sky:
    return Sky(640, 640, spacing=24)


@pytest.fixture(scope="module")
def raw(sky: Sky, tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_night(tmp_path_factory.mktemp("camera") / "raw", sky)


def test_detectors_are_resampled_once_onto_one_grid_by_any_workers(
        sky: Sky, raw: Path, tmp_path: Path, start_daemon: Callable[..., Daemon]) -> None:
    catalog = sky.write_catalog(tmp_path / "stars.csv")
    report = reduce(tmp_path / "out", raw, "--catalog", catalog, *STACKS)
    stars, header = measure(sky, report)
    assert header["NRESAMP"] == 0 and not report["mosaics"][0]["warnings"]
    unit = 10 ** (0.4 * (header["MAGZERO"] - ZERO_POINT))
    for quarter in quarters(stars):
        assert np.median(stars["ratio"][quarter]) == pytest.approx(unit, rel=0.01)
        assert np.median(stars["ratio"][quarter]) == pytest.approx(np.median(stars["ratio"]), rel=0.003)
        assert np.mean(stars["miss"][quarter]) < 0.03
    assert "The mosaic" in (tmp_path / "out" / "report.html").read_text()

    # Each frame's centre is where the report says, in its own detector's stack.
    for frame in report["frames"]:
        x, y, turn, mirror, _ = DETECTORS[int(frame["detector"]) - 1]
        true = grid(x, y, turn, mirror=mirror, barrel=0.4)
        true.wcs.crval = np.ravel(grid().wcs_pix2world(*DITHERS[int(frame["file"][-7:-5])], 0))
        centre = true.all_pix2world((SIDE - 1) / 2, (SIDE - 1) / 2, 0)
        found = WCS(fits.getheader(frame["stack"], "SCI")).wcs_world2pix(*centre, 0)
        assert np.hypot(found[0] - frame["stack_x"], found[1] - frame["stack_y"]) < 0.03
    assert [stack["verdict"] for stack in report["stacks"]] == ["good"] * 4

    daemon = start_daemon("--device", ",".join([DEVICE] * 3), "--catalog", catalog)
    again = reduce(tmp_path / "again", raw, "--server", daemon.address, *STACKS)
    assert not fits.FITSDiff(report["mosaics"][0]["file"], again["mosaics"][0]["file"]).diff_hdus


def test_a_galaxy_in_the_gap_between_detectors_keeps_its_light(tmp_path: Path) -> None:
    sky = Sky(640, 640, spacing=24, galaxy=(14, -120, 30, 13))
    report = reduce(tmp_path / "out", write_night(tmp_path / "raw", sky, 2), *STACKS,
                    "--catalog", sky.write_catalog(tmp_path / "stars.csv"))
    image, header = fits.getdata(report["mosaics"][0]["file"], "SCI", header=True)
    unit, wcs = np.median(sky.measure(image, WCS(header))["ratio"]), WCS(header)
    x, y = plain_pixels(wcs, image.shape)
    radius = np.hypot(x - 14, y + 120)
    residual = (image / unit - sky.light(wcs, image.shape))[radius < 52]
    assert abs(residual.sum()) < 0.03 * np.sum(30 * np.exp(-np.hypot(radius, 8) / 13)[radius < 52])


def test_a_detector_that_the_catalogue_lacks_is_placed_by_its_neighbours_stars(
        sky: Sky, raw: Path, tmp_path: Path) -> None:
    catalog = sky.write_catalog(tmp_path / "stars.csv", (sky.x < -45) | (sky.y < -45))
    report = reduce(tmp_path / "out", raw, "--catalog", catalog, *STACKS)
    stars, header = measure(sky, report)
    assert header["NRESAMP"] == 0
    assert "from their neighbours" in report["mosaics"][0]["warnings"][0]
    assert fits.getval(report["stacks"][3]["file"], "GRIDDED") == "neighbours"
    lost = quarters(stars)[3]
    assert np.median(stars["ratio"][lost]) == pytest.approx(np.median(stars["ratio"][~lost]), rel=0.015)
    # Its distortion, of up to 3 px, is unknown away from them. Its header is 8 px off.
    assert np.median(stars["miss"][lost]) < 0.7


def test_a_detector_with_two_stars_is_placed_by_its_neighbours_headers(tmp_path: Path) -> None:
    sky = Sky(640, 640, spacing=24)
    sky.keep((sky.x < -45) | (sky.y < -45))
    sky.x[:2], sky.y[:2], sky.flux[:2] = (100, 130), (110, 150), (9000, 14000)
    report = reduce(tmp_path / "out", write_night(tmp_path / "raw", sky), *STACKS,
                    "--catalog", sky.write_catalog(tmp_path / "stars.csv"))
    stars, header = measure(sky, report)
    assert header["NRESAMP"] == 0 and quarters(stars)[3].sum() == 2
    assert stars["miss"][quarters(stars)[3]].max() < 2


def test_without_a_catalogue_the_stacks_stay_as_they_were(sky: Sky, raw: Path, tmp_path: Path) -> None:
    report = reduce(tmp_path / "out", raw, *STACKS)
    (mosaic,) = report["mosaics"]
    assert mosaic["resampled"] == 3 and mosaic["zero_point"] is None and "headers" in mosaic["warnings"][0]
    # The headers are all off, but no star is there twice.
    table = fits.getdata(mosaic["file"], "SOURCES")
    bright = table[table["FLUX"] > 200]
    apart = np.hypot(bright["X"][:, None] - bright["X"], bright["Y"][:, None] - bright["Y"])
    assert len(bright) > 400 and np.sum(apart < 8) == len(bright)

    pixels = [fits.getdata(stack["file"]).tobytes() for stack in report["stacks"]]
    assert not any("GRIDDED" in fits.getheader(stack["file"]) for stack in report["stacks"])
    plain = reduce(tmp_path / "out", raw, *STACKS, "--mosaics", "off", "--overwrite")
    assert pixels == [fits.getdata(stack["file"]).tobytes() for stack in plain["stacks"]]
    assert plain["mosaics"] == [] and not list((tmp_path / "out" / "mosaics").iterdir())


def test_detectors_without_any_wcs_get_no_mosaic_and_the_report_says_why(sky: Sky, tmp_path: Path) -> None:
    report = reduce(tmp_path / "out", write_night(tmp_path / "raw", sky, 2, header_error=None), *STACKS)
    assert len(report["stacks"]) == 2 and report["mosaics"] == []
    assert report["not_gathered"] == ["Field_R has no mosaic: its stacks have no WCS"]


@pytest.mark.parametrize("detectors", [1, 2])
def test_filters_share_one_grid_and_one_table(sky: Sky, tmp_path: Path, detectors: int) -> None:
    report = reduce(tmp_path / "out", write_night(tmp_path / "raw", sky, detectors, filters="RB"), *STACKS,
                    "--catalog", sky.write_catalog(tmp_path / "stars.csv"))
    (table,) = report["sources"]
    files = [entry["file"] for entry in report["stacks" if detectors == 1 else "mosaics"]]
    assert table["filters"] == ["B", "R"] and table["images"] == files[::-1]
    (red, header), (blue, other) = (fits.getdata(file, "SCI", header=True) for file in files)
    assert red.shape == blue.shape and WCS(header).wcs.compare(WCS(other).wcs, cmp=1)
    for image in red, blue:
        stars = sky.measure(image, WCS(header))
        assert np.mean(stars["miss"]) < 0.03
    rows = fits.getdata(table["file"], "SOURCES")
    colours = (rows["MAG_B"] - rows["MAG_R"])[rows["MAG_R"] < ZERO_POINT - 8]
    assert len(rows) == table["sources"] and np.sum(abs(colours) < 0.02) > 0.7 * len(colours) > 25
