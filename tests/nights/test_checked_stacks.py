"""The check of each stack, the repair of bad lines, and what a stack keeps of its frames."""

import base64
import io
import re
import shutil
from pathlib import Path

import numpy as np
import programs
import pytest
from astropy.io import fits
from matplotlib.image import imread
from random_night import RandomNight

NO_DATA, BAD_PIXEL, FILLED = 1, 2, 512


class Night(RandomNight):
    """A clean night, which a test spoils before it calls reduce()."""

    def __init__(self, folder):
        super().__init__(1)
        self.bits, self.step, self.gain, self.read_noise, self.sky = 16, 1, 1.0, 5.0, 20.0
        self.fwhm, self.size, self.crowded, self.nebulous, self.mishap = 3.0, 384, False, False, None
        self.dithers = np.array([(0, 0), (5.3, -3.6), (-4.4, 6.2), (7.7, 4.5), (-6.1, -5.8)])
        self.draw_sky()
        self.draw_camera()
        self.y, self.x = np.indices(self.flat.shape)
        self.raw, self.out = folder / "raw", folder / "out"
        self.raw.mkdir()

    def change_lights(self, change=lambda number, pixels: pixels, **cards):
        if not hasattr(self, "lights"):
            self.write(self.raw)
        for number, name in enumerate(self.lights):
            pixels, header = fits.getdata(self.raw / name, header=True)
            header.update({key: np.broadcast_to(value, 5)[number].item() for key, value in cards.items()})
            changed = np.rint(change(number, pixels)).astype(np.uint16)
            fits.writeto(self.raw / name, changed, header, overwrite=True)

    def reduce(self, *arguments):
        self.change_lights()
        self.report = programs.reduce(self.out, self.raw, "--overwrite", *arguments)
        [self.stack] = self.report["stacks"]
        self.hdus = fits.open(io.BytesIO(Path(self.stack["file"]).read_bytes()))
        return " ".join(self.stack["doubts"])


@pytest.fixture
def night(tmp_path):
    return Night(tmp_path)


def test_a_good_night_says_so_everywhere_and_keeps_its_airmass_and_pointing(night):
    night.change_lights(AIRMASS=[1.1, 1.2, 1.3, 1.4, 1.5], RA="10:00:00", DEC="-30:30:00")
    assert night.reduce() == "" and night.stack["warnings"] == []
    header = night.hdus[0].header
    assert night.stack["verdict"] == header["VERDICT"] == "good"
    assert [header[f"CHK{name}"] for name in ("FLUX", "WIDTH", "NOISE")] == pytest.approx([1] * 3, abs=0.03)
    assert [header[name] for name in ("AIRMASS", "RA", "DEC")] == pytest.approx([1.3, 150, -30.5], abs=0.01)
    words = programs.run("reduce", night.raw, "--out", night.out, "--overwrite").stdout
    assert words.splitlines()[-2].startswith("good")


def shadow(night, pixels):
    return pixels - 0.06 * night.sky * 60 * (np.hypot(night.x - 250, night.y - 120) < 24)


def vignette(night, pixels):
    return pixels - 0.08 * night.sky * 60 * np.hypot(night.x - 192, night.y - 192) ** 2 / 192**2


@pytest.mark.parametrize("spoil, doubt", [(shadow, r"dark patches.*\(2[4-7]\d, 1[0-4]\d\)"),
                                          (vignette, "1[2-6]% darker in the corners")])
def test_what_the_flat_leaves_in_the_sky_is_doubted(night, spoil, doubt):
    night.change_lights(lambda _, pixels: spoil(night, pixels))
    assert re.search(doubt, night.reduce())
    assert night.stack["verdict"] == night.hdus[0].header["VERDICT"] == "doubtful"
    assert "doubt: " in str(night.hdus[0].header["HISTORY"])
    words = programs.run("reduce", night.raw, "--out", night.out, "--overwrite").stdout
    assert re.search("doubtful.*" + doubt, words.partition("\nwrote")[2])


def test_copies_of_one_frame_are_noisier_than_the_variance_says(night):
    night.change_lights()
    first = fits.getdata(night.raw / night.lights[0])
    night.change_lights(lambda number, _: first)
    assert re.search(r"noise is (1\.[89]|2\.[0-3])", night.reduce())


def test_frames_that_are_placed_wrongly_make_wide_stars(night):
    wrong = night.dithers + [(0, 0), (2, 0), (-2, 0), (0, 2), (0, -2)]
    night.change_lights(CTYPE1="RA---TAN", CTYPE2="DEC--TAN", CRVAL1=10.0, CRVAL2=10.0,
                        CDELT1=-1e-4, CDELT2=1e-4, CRPIX1=wrong[:, 0], CRPIX2=wrong[:, 1])
    assert "wider than in single frames" in night.reduce("--set", "registration.method=header",
                                                         "--set", "stack.reject=false")


def test_a_stack_that_lost_most_frames_is_doubted(night):
    night.change_lights(lambda number, pixels: pixels if number < 3 else night.expose(night.sky, 60))
    assert "2 of the 5 frames were left out" in night.reduce()


def column_levels(night, columns=True):
    science, variance = night.hdus["SCI"].data, night.hdus["VAR"].data
    return np.nanmedian(science / np.sqrt(variance), axis=0 if columns else 1)[3:-3]


@pytest.mark.parametrize("fade, columns", [(3, True), (10, True), (10, False)])
def test_a_glowing_edge_is_subtracted_or_else_doubted(night, fade, columns):
    glow = 300 * night.flat * np.exp((night.x - night.size if columns else -night.y) / fade)
    night.change_lights(lambda _, pixels: pixels + glow)
    assert night.reduce() == "" and "band" in " ".join(night.stack["warnings"])
    assert np.abs(column_levels(night, columns)).max() < 0.5
    if fade > 5:
        assert f"{'right' if columns else 'bottom'} edge has a bright band" in night.reduce(
            "--set", "detector.mend_lines=false")


def test_bad_columns_are_levelled_or_flagged_and_a_trail_or_a_galaxy_is_not_one(night):
    galaxy = 400 * np.exp(-np.hypot(night.x - 380, (night.y - 200) / 2) / 15)
    bad = 150 * (night.x == 100) + 4 * night.y * (night.x == 200)
    night.change_lights(lambda number, pixels: pixels + bad + galaxy + 200 * (number == 2) * (night.x == 300))
    night.reduce()
    assert [text for text in night.stack["warnings"] if "masters" in text] == [
        "the masters leave bad columns, which are levelled or else flagged: 100, 200 (counted from 0)"]
    flags = fits.getdata(night.report["frames"][-1]["reduced"], "DQ") & BAD_PIXEL
    assert flags[:, 200].all() and not flags[:, 100].any()
    assert np.abs(column_levels(night)[:280]).max() < 0.5


def test_a_hole_keeps_its_reason_and_can_be_filled(night, tmp_path):
    fits.writeto(tmp_path / "map.fits", (np.hypot(night.x - 150, night.y - 150) < 50).astype(np.uint8))
    assert "bad in every frame" in night.reduce("--bad-pixels", tmp_path / "map.fits")
    science, flags = night.hdus["SCI"].data, night.hdus["DQ"].data
    hole = flags == NO_DATA | BAD_PIXEL
    assert 5000 < hole.sum() < np.pi * 50**2 and np.isnan(science[hole]).all()
    assert not (flags[np.isfinite(science)] & (NO_DATA | BAD_PIXEL)).any()

    night.reduce("--bad-pixels", tmp_path / "map.fits", "--set", "stack.fill=64")
    filled = night.hdus["SCI"].data
    assert (night.hdus["DQ"].data[hole] == NO_DATA | BAD_PIXEL | FILLED).all()
    assert abs(np.median(filled[hole])) < night.stack["noise"] and not night.hdus["WHT"].data[hole].any()
    assert np.array_equal(filled[flags <= NO_DATA], science[flags <= NO_DATA], equal_nan=True)


def test_the_nights_page_needs_no_other_file_and_keeps_text_as_text(night):
    night.change_lights(lambda k, pixels: shadow(night, pixels) if k else night.expose(night.sky, 60))
    shutil.move(night.raw / night.lights[0], night.raw / "<b>&cloud.fits")
    night.lights.pop(0)
    night.reduce()
    page = (night.out / "report.html").read_text()
    assert "&lt;b&gt;&amp;cloud.fits: cannot be registered" in page and "<b>" not in page
    assert "dark patches" in page and night.hdus[0].header["FLATCOR"] in page
    [picture] = re.findall(r'(?:src|href)="([^"]*)"', page)
    image = imread(io.BytesIO(base64.b64decode(picture.removeprefix("data:image/png;base64,"))))
    assert image.shape == night.hdus["SCI"].data.shape
    assert re.search("fwhm, px</figcaption>(.*?)</svg>", page)[1].count("<circle") == 4


def test_the_verdict_is_in_the_api_and_outlasts_a_restart(night, daemon):
    night.change_lights(lambda _, pixels: shadow(night, pixels))
    daemon.run("submit", night.raw)
    assert daemon.observations()[0]["stack"]["verdict"] is None
    assert "checked: doubtful" in daemon.run("finish").stdout
    daemon.kill()
    daemon.start()
    stack = daemon.observations()[0]["stack"]
    assert stack["verdict"] == "doubtful" and "dark patches" in stack["doubts"][0]
