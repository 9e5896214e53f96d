"""`nightjar mosaic` on stacks of a known sky."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.coordinates import FK5, SkyCoord
from astropy.io import fits
from astropy.stats import mad_std
from astropy.wcs import WCS
from mosaic_sky import DEC, RA, Array, Sky, grid, plain_pixels, write_night, write_stack
from scipy.ndimage import gaussian_filter
from programs import BIN, DEVICE, SANITIZED, peak_bytes, reduce, run

pytestmark = pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")
SHAPE = (288, 301)
SOLVED = {"WCSSTARS": 50}


class Mosaic:
    def __init__(self, folder: Path, *flags: str, expect: int = 0) -> None:
        path = folder / "mosaic.fits"
        self.notes = run("mosaic", folder, "--out", path, "--device", DEVICE, *flags, expect=expect).stderr
        self.hdus = fits.open(path, checksum=True)
        assert all(hdu.verify_checksum() == 1 for hdu in self.hdus)
        self.image, self.header = self.hdus["SCI"].data, self.hdus["SCI"].header
        self.wcs, self.history = WCS(self.header, naxis=2), "\n".join(self.hdus[0].header["HISTORY"])

    def residual(self, sky: Sky) -> Array:
        return self.image - sky.light(self.wcs, self.image.shape)


def worst_block(residual: Array, side: int = 32) -> float:
    rows, columns = (length // side for length in residual.shape)
    blocks = residual[:rows * side, :columns * side].reshape(rows, side, columns, side).mean((1, 3))
    return float(np.nanmax(abs(blocks)))


def test_scales_and_skies_are_matched_under_a_galaxy_that_spans_the_stacks(tmp_path: Path) -> None:
    sky = Sky(900, 700, galaxy=(-40, 0, 60, 22))
    for k, (x, y, scale, level, slope) in enumerate([(-300, -150, 1, 0.4, 0), (-90, -130, 1.3, -2, 0.004),
                                                    (-200, 40, 0.7, 30, -0.01)]):
        image = scale * sky.image(grid(x, y), SHAPE) + level + slope * np.arange(SHAPE[1])
        write_stack(tmp_path / f"{k}.fits", image, grid(x, y), scale, **SOLVED)
    mosaic = Mosaic(tmp_path)
    assert mosaic.image.shape == (478, 511) and (mosaic.header["NSTACKS"], mosaic.header["NRESAMP"]) == (3, 0)
    assert not mosaic.notes and "MAGZERO" not in mosaic.header
    stars, residual = sky.measure(mosaic.image, mosaic.wcs), mosaic.residual(sky)
    for region in stars["x"] < -210, stars["x"] > 110, stars["y"] > 170:
        assert np.mean(stars["ratio"][region]) == pytest.approx(1, abs=0.003)
    assert worst_block(residual) < 0.15
    x, y = plain_pixels(mosaic.wcs, residual.shape)
    assert abs(np.nanmean(residual[np.hypot(x + 40, y) < 88])) < 0.04  # of a mean light of 7

    variance, flags, weight = (mosaic.hdus[name].data for name in ("VAR", "DQ", "WHT"))
    covered = np.isfinite(mosaic.image)
    assert np.array_equal(covered, flags == 0) and np.array_equal(covered, weight > 0)
    assert np.unique(np.round(weight)).tolist() == [0, 1, 2, 3]
    for depth in 1, 2, 3:
        pulls = (residual / np.sqrt(variance))[np.round(weight) == depth]
        assert np.std(pulls) == pytest.approx(1, abs=0.04)
    # Each star is listed once, wherever the stacks meet.
    table = mosaic.hdus["SOURCES"].data
    listed = grid().wcs_world2pix(table["RA"], table["DEC"], 0)
    apart = np.hypot(stars["x"][:, None] - listed[0], stars["y"][:, None] - listed[1])
    assert np.all(np.sum(apart < 3, axis=1) == 1) and np.median(apart.min(axis=1)) < 0.03


def test_a_stack_that_a_galaxy_fills_gets_back_what_was_taken_for_its_sky(tmp_path: Path) -> None:
    sky = Sky(1100, 400, galaxy=(0, 0, 200, 55))
    for k, x in enumerate([-620, -385, -150, 85, 320]):
        image = sky.image(grid(x, -144), SHAPE)
        write_stack(tmp_path / f"{k}.fits", image - np.median(image), grid(x, -144), **SOLVED)
        assert k != 2 or np.median(image) > 20
    mosaic = Mosaic(tmp_path)
    # Planes take a little of the wings, which no cell is free of. The medians took over half of the light.
    x, y = plain_pixels(mosaic.wcs, mosaic.image.shape)
    body, residual = np.hypot(x, y) < 4 * 55, mosaic.residual(sky)
    assert abs(residual[body].sum()) < 0.03 * np.sum(200 * np.exp(-np.hypot(x, y) / 55)[body])
    # Each stack's edges leave no step, where the medians left one of 20.
    for edge in np.add.outer([235, 470, 705, 940], [0, SHAPE[1] - 235]).ravel():
        assert abs(residual[:, edge:edge + 8].mean() - residual[:, edge - 8:edge].mean()) < 0.2


def test_images_of_other_programs_on_other_grids_are_resampled(tmp_path: Path) -> None:
    sky = Sky(900, 700)
    write_stack(tmp_path / "a.fits", sky.image(grid(-150, -140), SHAPE), grid(-150, -140), MAGZERO=24,
                **SOLVED)
    turned = grid(140, -200, turn=33, zoom=1.15, barrel=0.5)
    counts = np.rint(900 + 5 * sky.image(turned, SHAPE)).astype("u2")
    fits.CompImageHDU(counts, turned.to_header(relax=True)).writeto(tmp_path / "b.fits.fz")
    # Mirrored, and in the coordinates of 1975, whose north is another.
    mirrored = grid(-50, -160, turn=-8, mirror=True)
    header = mirrored.to_header()
    centre, north = SkyCoord([RA, RA], [DEC, DEC + 0.01], unit="deg").transform_to(FK5(equinox="J1975"))
    cos, sin = np.cos(centre.position_angle(north).rad), np.sin(centre.position_angle(north).rad)
    matrix = np.array([[cos, sin], [-sin, cos]]) @ mirrored.wcs.cd
    header.update(RADESYS="FK5", EQUINOX=1975, CRVAL1=centre.ra.deg, CRVAL2=centre.dec.deg, LATPOLE=90,
                  **{f"PC{i + 1}_{j + 1}": matrix[i, j] for i in (0, 1) for j in (0, 1)})
    faint = (1e-4 * (sky.image(mirrored, SHAPE) + 40)).astype("f4")
    faint[:, :25] = 0  # as programs write what they lack; it lies on the first stack
    fits.writeto(tmp_path / "c.fits.gz", faint, header)

    mosaic = Mosaic(tmp_path)
    assert (mosaic.header["NRESAMP"], mosaic.header["MAGZERO"]) == (2, 24)
    assert mosaic.history.count("resampled again") == 2 and mosaic.history.count("whole pixels") == 1
    stars = sky.measure(mosaic.image, mosaic.wcs)
    for region in stars["x"] > 160, stars["x"] < -170:
        assert np.mean(stars["ratio"][region]) == pytest.approx(1, abs=0.01)
        assert np.mean(stars["miss"][region]) < 0.05
    assert worst_block(mosaic.residual(sky)) < 0.5


@pytest.mark.parametrize("claimed", [grid(52, -131, turn=1, zoom=1.02), None], ids=["rough", "none"])
def test_a_stack_without_a_solution_is_placed_by_the_stars_it_shares(tmp_path: Path, claimed: WCS) -> None:
    sky = Sky(900, 400)
    write_stack(tmp_path / "a.fits", sky.image(grid(-150, -140), SHAPE), grid(-150, -140), **SOLVED)
    write_stack(tmp_path / "b.fits", sky.image(grid(40.4, -120.2), SHAPE), claimed)
    mosaic = Mosaic(tmp_path)
    assert "from their neighbours" in mosaic.notes and "b.fits" in mosaic.notes
    stars = sky.measure(mosaic.image, mosaic.wcs)
    assert stars["x"].max() > 300 and stars["miss"].max() < 0.1


def test_stacks_that_do_not_meet_are_scaled_by_their_zero_points(tmp_path: Path) -> None:
    sky = Sky(1100, 400)
    for name, x, scale, cards in [("a", -500, 1, {"MAGZERO": 24}), ("b", -150, 10, {"MAGZERO": 26.5}),
                                  ("c", 200, 3, {})]:
        image = scale * sky.image(grid(x, -140), SHAPE)
        write_stack(tmp_path / f"{name}.fits", image, grid(x, -140), scale, **SOLVED, **cards)
    mosaic = Mosaic(tmp_path)
    stars = sky.measure(mosaic.image, mosaic.wcs)
    for region in stars["x"] < -200, abs(stars["x"]) < 150:
        scale = np.median(stars["ratio"][region])
        assert mosaic.header["MAGZERO"] - 2.5 * np.log10(scale) == pytest.approx(24, abs=0.003)
    assert mosaic.notes.endswith("match the flux of these stacks to the others': c.fits\n")


def test_overlaps_overrule_zero_points_that_they_contradict(tmp_path: Path) -> None:
    sky = Sky(700, 400)
    for name, x, zero_point in ("a", -250, 24), ("b", -80, 24.2):
        write_stack(tmp_path / f"{name}.fits", sky.image(grid(x, -140), SHAPE), grid(x, -140), **SOLVED,
                    MAGZERO=zero_point, MAGZERR=0.001)
    mosaic = Mosaic(tmp_path)
    stars = sky.measure(mosaic.image, mosaic.wcs)
    for region in stars["x"] < -90, stars["x"] > 60:
        assert np.mean(stars["ratio"][region]) == pytest.approx(np.mean(stars["ratio"]), abs=0.003)


def test_stacks_that_were_to_keep_their_sky_keep_its_slope_too(tmp_path: Path) -> None:
    sky = Sky(700, 400)
    for name, x, level in ("a", -250, 90), ("b", -80, 110):
        image = sky.image(grid(x, -140), SHAPE) + level + 0.02 * (x + np.arange(SHAPE[1]))
        write_stack(tmp_path / f"{name}.fits", image, grid(x, -140), **SOLVED, MAGZERO=24,
                    HISTORY='recipe: sky.method = "off"')
    mosaic = Mosaic(tmp_path)
    left = mosaic.residual(sky) - 0.02 * (np.arange(mosaic.image.shape[1]) - 250)
    assert np.mean(left) == pytest.approx(100, abs=1) and worst_block(left - np.mean(left)) < 0.3


def test_a_step_in_the_seeing_is_warned_of(tmp_path: Path) -> None:
    sky = Sky(700, 400)
    for name, x, blur in ("a", -250, 0), ("b", -80, 1.2):
        image = gaussian_filter(sky.light(grid(x, -140), SHAPE), blur) + sky.random.normal(size=SHAPE)
        write_stack(tmp_path / f"{name}.fits", image, grid(x, -140), **SOLVED)
    mosaic = Mosaic(tmp_path)
    assert "APERTURE_3" in mosaic.notes
    assert float(mosaic.history.split("times")[2].split(",")[0]) == pytest.approx(1, abs=0.005)


def test_each_colour_is_matched_apart(tmp_path: Path) -> None:
    sky = Sky(700, 400)
    for name, x, scales in [("a", -250, (0.5, 1, 0.8)), ("b", -40, (0.7, 0.9, 0.4))]:
        cube = np.array([scale * sky.image(grid(x, -140), SHAPE) + x * scale for scale in scales])
        write_stack(tmp_path / f"{name}.fits", cube, grid(x, -140), **SOLVED)
    mosaic = Mosaic(tmp_path)
    assert all(mosaic.hdus[name].shape == (3, 288, 511) for name in ("SCI", "VAR", "DQ", "WHT"))
    table = mosaic.hdus["SOURCES"].data
    assert np.nanmedian(table["FLUX_R"] / table["FLUX_G"]) == pytest.approx(0.5, abs=0.02)
    for plane, scale in zip(mosaic.image, (0.5, 1, 0.8)):
        assert worst_block(plane / scale - sky.light(mosaic.wcs, plane.shape)) < 0.2


def test_a_bad_stack_is_named_and_the_rest_are_joined(tmp_path: Path) -> None:
    sky = Sky(700, 400)
    for name, x in ("a", -250), ("b", -40):
        write_stack(tmp_path / f"{name}.fits", sky.image(grid(x, -140), SHAPE), grid(x, -140), **SOLVED)
    (tmp_path / "cut.fits").write_bytes((tmp_path / "a.fits").read_bytes()[:90000])
    write_stack(tmp_path / "elsewhere.fits", Sky(700, 700, 2, 23).image(grid(), SHAPE), grid(-150, -140))
    write_stack(tmp_path / "blank.fits", np.full(SHAPE, np.nan), grid())
    mosaic = Mosaic(tmp_path, expect=1)
    assert mosaic.header["NSTACKS"] == 2 and worst_block(mosaic.residual(sky)) < 0.2
    for name in "cut.fits", "elsewhere.fits", "blank.fits":
        assert name in mosaic.notes
    assert "elsewhere.fits" in mosaic.history and "stars are not the same" in mosaic.notes

    out = ["--out", tmp_path / "mosaic.fits"]
    assert "--overwrite" in run("mosaic", tmp_path, *out, expect=2).stderr
    blue = write_stack(tmp_path / "blue.fits", sky.image(grid(), SHAPE), grid(), FILTER="B")
    assert "filters B, R" in run("mosaic", tmp_path, *out, "--overwrite", expect=2).stderr
    assert "1 stack," in run("mosaic", tmp_path / "a.fits", blue, *out, "--overwrite", "--filter", "B").stdout
    far = write_stack(tmp_path / "far.fits", sky.image(grid(), SHAPE), grid(120_000, 0))
    assert "over the limit" in run("mosaic", tmp_path / "a.fits", far, *out, "--overwrite", expect=1).stderr
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("plane", ["WHT", "VAR"])
def test_another_programs_weights_count_in_whatever_unit(tmp_path: Path, plane: str) -> None:
    sky = Sky(700, 400)
    write_stack(tmp_path / "a.fits", sky.image(grid(-250, -140), SHAPE), grid(-250, -140), **SOLVED)
    # It is ten times as noisy at both ends, of which one lies on the first.
    noise = np.where(abs(np.arange(SHAPE[1]) - 160) > 100, 10, 1) * np.ones(SHAPE)
    light = sky.light(grid(-80, -140), SHAPE)
    stated = 3e4 / noise**2 if plane == "WHT" else noise**2 + light / 50
    fits.HDUList([fits.PrimaryHDU((light + noise * sky.random.normal(size=SHAPE)).astype("f4"),
                                  grid(-80, -140).to_header()),
                  fits.ImageHDU(stated.astype("f4"), name=plane)]).writeto(tmp_path / "b.fits")
    mosaic = Mosaic(tmp_path)
    residual, variance = mosaic.residual(sky), mosaic.hdus["VAR"].data
    for first, expected in (180, 1), (250, 0.5**0.5), (340, 1), (435, 10):
        columns = np.s_[first:first + 35]
        assert mad_std(residual[:, columns], ignore_nan=True) == pytest.approx(expected, rel=0.1)
        assert np.sqrt(np.nanmedian(variance[:, columns])) == pytest.approx(expected, rel=0.1)


def test_each_image_of_a_file_is_joined_but_not_its_mask(tmp_path: Path) -> None:
    sky, hdus = Sky(700, 400), [fits.PrimaryHDU()]
    for x in -250, -80:
        hdus += [fits.ImageHDU(sky.image(grid(x, -140), SHAPE), grid(x, -140).to_header(), f"CCD{x}"),
                 fits.ImageHDU(np.ones(SHAPE, "u1"), grid(x + 1e-6, -140).to_header(), f"MASK{x}"),
                 fits.ImageHDU(np.ones((144, 151), "u1"), grid(x, -140, zoom=2).to_header(), f"PREVIEW{x}")]
    fits.HDUList(hdus).writeto(tmp_path / "camera.fits")
    mosaic = Mosaic(tmp_path)
    assert mosaic.header["NSTACKS"] == 2 and "camera.fits (image 2)" in mosaic.history
    assert mosaic.image.shape == (288, 471) and worst_block(mosaic.residual(sky)) < 0.2


def test_units_are_named_only_where_true_and_refused_where_they_do_not_fit(tmp_path: Path) -> None:
    sky = Sky(700, 400)
    write_stack(tmp_path / "a.fits", sky.image(grid(-250, -140), SHAPE), grid(-250, -140), **SOLVED)
    write_stack(tmp_path / "b.fits", sky.image(grid(-80, -140), SHAPE) / 4, grid(-80, -140), 0.25, **SOLVED,
                BUNIT="nanomaggy", MAGZERO=22.5)
    fits.writeto(tmp_path / "cgs.fits", 1e-20 * sky.image(grid(), SHAPE).astype("f4"), grid().to_header())
    mosaic = Mosaic(tmp_path, expect=1)
    assert "cgs.fits: in its units the noise is 1e-20" in mosaic.notes
    assert mosaic.header["BUNIT"] == "nanomaggy"
    assert np.median(sky.measure(mosaic.image, mosaic.wcs)["ratio"]) == pytest.approx(0.25, rel=0.01)


def test_no_frame_counts_twice(tmp_path: Path) -> None:
    sky, result = Sky(600, 600), tmp_path / "result"
    catalog = sky.write_catalog(tmp_path / "stars.csv")
    reduce(result, write_night(tmp_path / "raw", sky, 2), "--catalog", catalog)
    (first, _), (own,) = (sorted((result / folder).glob("*.fits")) for folder in ("stacks", "mosaics"))
    shutil.copy(first, result / "stacks" / "copy.fits")
    for name, paths, passed_over in ("all", [result], 13), ("stacks", [result / "stacks"], 1):
        notes = run("mosaic", *paths, "--out", tmp_path / f"{name}.fits").stderr
        assert notes.count("is passed over") == passed_over
        assert np.nanmedian(fits.getdata(tmp_path / f"{name}.fits", "VAR")) == pytest.approx(
            np.nanmedian(fits.getdata(own, "VAR")), rel=0.03)


def test_a_mosaic_stands_only_for_the_stacks_that_are_in_it(tmp_path: Path) -> None:
    def join(name, *paths):
        return run("mosaic", *paths, "--out", tmp_path / name).stderr

    sky, stacks = Sky(900, 400), []
    for night, x in enumerate([-400, -200, 0]):
        (tmp_path / str(night)).mkdir()
        cards = {"NCOMBINE": 1, "MJD-BEG": 60000 + night, "MJD-END": 60000.1 + night,
                 "HISTORY": "frame: raw/1.fits (weight 1)"}
        stacks.append(write_stack(tmp_path / str(night) / "Field_R.fits", sky.image(grid(x, -140), SHAPE),
                                  grid(x, -140), **SOLVED, **cards))
    join("outer.fits", stacks[0], stacks[2]), join("left.fits", stacks[0], stacks[1])
    notes = join("all.fits", tmp_path / "outer.fits", *stacks)
    assert [f"{stack} is passed over" in notes for stack in stacks] == [True, False, True]
    notes = join("both.fits", tmp_path / "outer.fits", tmp_path / "left.fits")
    assert "share frames" in notes and "passed over" not in notes


def test_memory_follows_the_tiles_and_not_the_bounding_box(tmp_path: Path) -> None:
    sky, places = Sky(9000, 500, spacing=60), [(-4400, -150), (-2500, -150), (4100, 3800)]
    images = [sky.image(grid(*place), SHAPE) for place in places]
    for k, place in enumerate(places):
        write_stack(tmp_path / f"{k}.fits", images[k], grid(*place), MAGZERO=24, **SOLVED)
    out = tmp_path / "mosaic.fits"
    peak = peak_bytes([BIN / "nightjar", "mosaic", tmp_path, "--out", out])
    assert out.stat().st_size > 500e6 and (SANITIZED or peak < 400e6)
    with fits.open(out) as hdus:
        assert hdus["DQ"].verify_datasum() == 1  # its rows begin in the middle of words
        # The second lies across two tiles.
        for (x, y), image in zip(places, images):
            part = hdus["SCI"].section[y + 150:y + 150 + SHAPE[0], x + 4400:x + 4400 + SHAPE[1]]
            assert np.max(abs(part - image)) < 0.1
    out.unlink()
