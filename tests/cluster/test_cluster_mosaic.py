"""A camera whose four detectors are on three daemons makes one solved mosaic."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS

from haproxy import Proxy
from nights.mosaic_sky import ZERO_POINT, Sky, write_night
from programs import Daemon, reduce, run

pytestmark = pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")
STACKS = ["--products", "stacks"]
SKY = Sky(640, 640, spacing=24)
Cluster = Callable[..., tuple[Proxy, list[Daemon]]]


@pytest.fixture(scope="module")
def raw(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_night(tmp_path_factory.mktemp("camera") / "raw", SKY)


@pytest.fixture(scope="module")
def catalog(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return SKY.write_catalog(tmp_path_factory.mktemp("catalog") / "stars.csv")


@pytest.fixture
def start_cluster(start_daemon: Callable[..., Daemon], start_proxy: Callable[..., Proxy],
                  own_map: Path) -> Cluster:
    def start(*catalogs: Path | str) -> tuple[Proxy, list[Daemon]]:
        daemons = [start_daemon("--threads", 1, "--catalog", catalog) for catalog in catalogs]
        own_map.write_text("1 nightjar-0\n2 nightjar-1\n3 nightjar-0\n4 nightjar-2\n")
        return start_proxy([daemon.address for daemon in daemons], own_map.parent), daemons

    return start


def quarters_of(path: Path | str) -> list[tuple[Any, Any]]:
    """For each detector, its stars' flux over the truth, and by how many pixels they miss their places."""
    image, header = fits.getdata(path, "SCI", header=True)
    assert header["NSTACKS"] == 4
    stars, unit = SKY.measure(image, WCS(header)), 10 ** (0.4 * (header["MAGZERO"] - ZERO_POINT))
    quarters = [(i * stars["x"] > 50) & (j * stars["y"] > 50) for j in (-1, 1) for i in (-1, 1)]
    assert all(quarter.sum() > 10 for quarter in quarters)
    return [(np.median(stars["ratio"][one]) / unit, np.median(stars["miss"][one])) for one in quarters]


def test_reduce_gathers_the_mosaic_that_one_daemon_makes(start_cluster: Cluster, raw: Path, catalog: Path,
                                                         tmp_path: Path) -> None:
    proxy, daemons = start_cluster(catalog, catalog, catalog)
    [spread] = reduce(tmp_path / "spread", raw, "--server", proxy.address, *STACKS)["mosaics"]
    assert [daemon.metric("nightjar_frames_total", outcome="stacked") for daemon in daemons] == [10, 5, 5]
    assert (spread["resampled"], spread["warnings"]) == (0, [])
    for ratio, miss in quarters_of(spread["file"]):
        assert ratio == pytest.approx(1, abs=0.01) and miss < 0.03

    [alone] = reduce(tmp_path / "alone", raw, "--server", daemons[0].address, *STACKS)["mosaics"]
    assert not fits.FITSDiff(spread["file"], alone["file"]).diff_hdus


def test_the_detector_of_a_daemon_without_the_catalogue_is_placed_by_its_neighbours(
        start_cluster: Cluster, raw: Path, catalog: Path, tmp_path: Path) -> None:
    proxy, _ = start_cluster(catalog, catalog, "none")
    [mosaic] = reduce(tmp_path, raw, "--server", proxy.address, *STACKS)["mosaics"]
    assert "from their neighbours" in mosaic["warnings"][0]
    # Its header is 8 px off, and its distortion is unknown away from them.
    for (ratio, miss), most in zip(quarters_of(mosaic["file"]), (0.03, 0.03, 0.03, 0.7)):
        assert ratio == pytest.approx(1, abs=0.015) and miss < most


def test_stacks_that_were_observed_live_are_fetched_and_joined(start_cluster: Cluster, raw: Path,
                                                               catalog: Path, tmp_path: Path) -> None:
    proxy, daemons = start_cluster(catalog, catalog, catalog)
    proxy.run("submit", raw)
    run("finish", "--all", "--server", ",".join(daemon.address for daemon in daemons))
    stacks = [tmp_path / f"{detector}.fits" for detector in "1234"]
    for stack in stacks:
        proxy.run("fetch", "--detector", stack.stem, "--out", stack)
    run("mosaic", *stacks, "--out", tmp_path / "mosaic.fits")
    for ratio, miss in quarters_of(tmp_path / "mosaic.fits"):
        assert ratio == pytest.approx(1, abs=0.015) and miss < 0.1
