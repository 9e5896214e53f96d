"""Source tables and zero points from raw frames: simulated nights against their truth, and real ones."""

from pathlib import Path
from typing import Any

import numpy as np
import programs
import pytest
import sep
from astropy.io import fits
from astropy.stats import mad_std
from astropy.wcs import WCS
from colour_night import ColourNight
from programs import reduce, run
from scipy.spatial import cKDTree

COLOUR_TERM = 0.1
EXTENDED = 8


class Sky(programs.Night):
    """Six frames, of which the fourth is under cloud, and a catalogue in a band that is not the camera's."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / "raw", "--kind", "ccd", "--size", 448, "--frames", 6, "--calibrations", 3,
                         "--stars", 900, "--wcs", "rough", "--cloud", "4,4,0.5")
        stars = self.truth["stars"]
        self.stars = {key: np.array([star[key] for star in stars]) for key in ("ra", "dec", "flux")}
        colours = np.random.default_rng(1).normal(1, 0.4, len(stars))
        magnitudes = self.truth["zero_point"] - 2.5 * np.log10(self.stars["flux"])
        magnitudes += COLOUR_TERM * (colours - 1)
        self.catalog = folder / "stars.csv"
        np.savetxt(self.catalog, np.column_stack([self.stars["ra"], self.stars["dec"], magnitudes, colours]),
                   "%.8f", ",", header="ra,dec,phot_g_mean_mag,bp_rp", comments="")

    def zero_point(self, colour: float, frame: int | None = None) -> float:
        clear = [each["transparency"] for each in self.truth["frames"]]
        share = max(clear) if frame is None else clear[frame]
        return float(self.truth["zero_point"] + 2.5 * np.log10(share) + COLOUR_TERM * (colour - 1))


@pytest.fixture(scope="module")
def sky(tmp_path_factory: pytest.TempPathFactory) -> Sky:
    return Sky(tmp_path_factory.mktemp("sky"))


def read(path: Path | str) -> tuple[fits.Header, Any]:
    return fits.getheader(path, "SCI"), fits.getdata(path, "SOURCES")


def stack_of(out: Path, *arguments: Any) -> tuple[dict[str, Any], fits.Header, Any]:
    report = reduce(out, *arguments)
    return report, *read(out / "stacks" / Path(report["stacks"][0]["file"]).name)


def stacked(report: dict[str, Any]) -> list[dict[str, Any]]:
    frames = [frame for frame in report["frames"] if frame["status"] == "stacked"]
    return sorted(frames, key=lambda frame: frame["file"])


def assert_calibrated(header: fits.Header, table: Any) -> None:
    assert table["MAG"] == pytest.approx(header["MAGZERO"] - 2.5 * np.log10(table["FLUX"]), abs=1e-4)
    assert header["DEPTHMAG"] == pytest.approx(header["MAGZERO"] - 2.5 * np.log10(header["DEPTH"]))


def test_a_stack_and_each_frame_get_the_true_zero_point(sky: Sky, tmp_path: Path) -> None:
    report, header, table = stack_of(tmp_path, sky.folder, "--catalog", sky.catalog)
    assert header["MAGZERO"] == pytest.approx(sky.zero_point(header["COLREF"]), abs=0.015)
    assert header["COLTERM"] == pytest.approx(COLOUR_TERM, abs=0.01)
    assert 0 < header["MAGZERR"] < 0.005 and header["MAGZSTAR"] > 100 and header["MAGBAND"] == "G"
    assert report["stacks"][0]["zero_point"]["magnitude"] == pytest.approx(header["MAGZERO"])
    assert_calibrated(header, table)

    frames = stacked(report)
    assert len(frames) == 6
    for k, frame in enumerate(frames):
        figures, own = frame["figures"], fits.getheader(tmp_path / "reduced" / Path(frame["reduced"]).name)
        assert figures["zero_point"] == pytest.approx(sky.zero_point(figures["median_colour"], k), abs=0.03)
        assert figures["colour_term"] == pytest.approx(COLOUR_TERM, abs=4 * figures["colour_term_error"])
        assert own["MAGZERO"] == pytest.approx(figures["zero_point"])
        depth = own["MAGZERO"] - 2.5 * np.log10(figures["frame_depth"])
        assert figures["frame_depth_magnitude"] == pytest.approx(depth)


@pytest.mark.parametrize("frames, options",
                         [(1, []), (6, ["--set=drizzle.scale=0.6", "--set=sky.method=off"])])
def test_without_a_catalogue_fluxes_and_errors_are_true(sky: Sky, tmp_path: Path, frames: int,
                                                        options: list[str]) -> None:
    _, header, table = stack_of(tmp_path, *sky.calibrations, *sky.science[:frames], *options)
    assert "MAGZERO" not in header and np.isnan(table["MAG"]).all()
    true = np.column_stack(WCS(header).all_world2pix(sky.stars["ra"], sky.stars["dec"], 0))
    good = table[table["FLAGS"] == 0]
    found = np.column_stack([good["X"], good["Y"]])
    offsets = (found[:20, None] - true).reshape(-1, 2)  # the header's WCS is rough
    true += offsets[np.argmax(cKDTree(offsets).query_ball_point(offsets, 1, return_length=True))]
    distance, star = cKDTree(true).query(found)
    assert len(good) > 120 and np.mean(distance < 2) > 0.97
    flux, good = sky.stars["flux"][star][distance < 2], good[distance < 2]
    flux *= max(frame["transparency"] for frame in sky.truth["frames"][:frames])
    scale = np.median((good["FLUX"] / flux)[:40])
    assert scale == pytest.approx(1, abs=0.02)
    deviates = (good["FLUX"] - scale * flux) / good["FLUX_ERROR"]
    assert mad_std(deviates[40:]) == pytest.approx(1, abs=0.25)


def test_one_zero_point_serves_live_finished_and_restarted(sky: Sky, start_daemon: Any,
                                                           tmp_path: Path) -> None:
    daemon = start_daemon("--catalog", sky.catalog)
    daemon.run("submit", *sky.calibrations)
    answers = programs.json_lines(daemon.run("submit", *sky.science, "--json").stdout)
    figures = [answer["result"]["figures"] for answer in answers if "result" in answer]
    assert len(figures) == 6
    for k, own in enumerate(figures):
        assert own["zero_point"] == pytest.approx(sky.zero_point(own["median_colour"], k), abs=0.03)

    daemon.refine(daemon.observations()[0]["id"])
    for state in "live", "finished", "restarted":
        if state == "finished":
            daemon.run("finish", daemon.observations()[0]["id"])
        if state == "restarted":
            daemon.stop()
            daemon.start()
        daemon.run("fetch", "--out", tmp_path / f"{state}.fits")
        header, table = read(tmp_path / f"{state}.fits")
        stack = daemon.observations()[0]["stack"]
        # An idle daemon may refine the live stack between the two calls.
        slack = 0.02 if state == "live" else 1e-9
        assert stack["zero_point"]["magnitude"] == pytest.approx(header["MAGZERO"], abs=slack)
        assert stack["zero_point"]["colour_term"] == pytest.approx(header["COLTERM"], abs=slack)
        assert stack["depth_magnitude"] == pytest.approx(header["DEPTHMAG"], abs=2 * slack)
        assert header["MAGZERO"] == pytest.approx(sky.zero_point(header["COLREF"]), abs=0.03)
        assert not any("zero point" in warning for warning in stack["warnings"])
        assert_calibrated(header, table)


def test_a_typed_zero_point_overrides_the_catalogues(sky: Sky, tmp_path: Path) -> None:
    report, header, table = stack_of(tmp_path, *sky.calibrations, *sky.science[:2], "--catalog", sky.catalog,
                                     "--set", "quality.zero_point=20", "--set", "sources.apertures=[4]")
    assert report["stacks"][0]["zero_point"]["magnitude"] == 20
    for own in header, *map(fits.getheader, (tmp_path / "reduced").iterdir()):
        assert own["MAGZERO"] == 20 and "MAGZERR" not in own and "COLTERM" not in own
    assert_calibrated(header, table)
    assert [name for name in table.names if "APERTURE" in name] == ["APERTURE_1", "APERTURE_ERROR_1"]


def test_apertures_out_of_order_are_refused(sky: Sky, tmp_path: Path) -> None:
    result = run("reduce", sky.science[0], "--out", tmp_path, "--set", "sources.apertures=[6,3]", expect=None)
    assert result.returncode != 0 and "three ascending radii" in result.stdout + result.stderr


def test_a_colour_stack_has_each_sources_flux_in_each_colour(tmp_path: Path) -> None:
    night = ColourNight(frames=6)
    _, header, table = stack_of(tmp_path / "out", night.write(tmp_path / "raw"))
    found = np.column_stack([table["X"] - header["LTV1"], table["Y"] - header["LTV2"]])
    distance, row = cKDTree(found).query(night.stars)
    assert distance.max() < 0.2 and np.sum(table["FLAGS"] == 0) <= len(night.stars) + 1
    ratios = np.column_stack([table[f"FLUX_{colour}"][row] for colour in "RGB"]) / night.fluxes
    assert np.median(ratios, axis=0) == pytest.approx([1, 1, 1], abs=0.02)
    assert mad_std(ratios, axis=0).max() < 0.03


def test_a_real_cluster_has_its_zero_point_and_seps_sources(shared: Path, tmp_path: Path) -> None:
    folder = shared / "data" / "sky-lick-ngc6819"
    report, header, table = stack_of(tmp_path, *(folder / part for part in ("bias", "flat", "science")),
                                     "--catalog", folder / "FOV_6819_GEDR3_GMM_5D_RV.csv")
    frames = [frame["figures"]["zero_point"] for frame in stacked(report)]
    references = [22.48, 22.49, 22.49]
    assert [header["MAGZERO"], *frames] == pytest.approx([np.mean(references), *references], abs=0.05)

    image = fits.getdata(next((tmp_path / "stacks").iterdir()), "SCI").astype(float)
    background = sep.Background(image, mask=np.isnan(image))
    theirs = sep.extract(np.nan_to_num(image - background), 5, err=background.globalrms, minarea=20)
    theirs = theirs[theirs["flag"] == 0]
    ours = cKDTree(np.column_stack([table["X"], table["Y"]]))
    distance, _ = ours.query(np.column_stack([theirs["x"], theirs["y"]]))
    assert len(theirs) > 200 and np.mean(distance < 4) > 0.97
    assert np.mean(table["FLAGS"] & EXTENDED != 0) < 0.1


def test_a_real_field_without_a_flat_has_its_reference_zero_point(shared: Path, tmp_path: Path) -> None:
    frames = shared / "data" / "ccd-umd-sbig-tres1"
    report, header, _ = stack_of(tmp_path, frames / "dark", frames / "science" / "tres1-020.fit",
                                 "--catalog", shared / "data" / "sky-tycho2-tres1" / "catalog.csv")
    [frame] = [frame["figures"]["zero_point"] for frame in stacked(report)]
    assert [header["MAGZERO"], frame] == pytest.approx([19.7, 19.7], abs=0.1)
    assert 0.03 < header["MAGZERR"] < 0.15 and "COLTERM" not in header
