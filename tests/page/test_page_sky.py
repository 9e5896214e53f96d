"""The catalogue and the sources over the image, and the focal plane of a camera of several detectors."""

import json

import numpy as np
import programs
import pytest
from browser import fetch
from camera import FAR_STAR, STAR, screen_of_plane, separation, text_of

UNLISTED = (60, 200, 8000)
CATALOGUE_INK, SOURCE_INK = (74, 217, 255), (255, 195, 74)


def magnitude_of(source):
    return 25 - 2.5 * np.log10(source[2])


@pytest.fixture(scope="module")
def catalogued(tmp_path_factory):
    folder = tmp_path_factory.mktemp("catalogued")
    night = programs.Night(folder / "night", "--kind", "ccd", "--size", 256, "--frames", 4, "--dither", 6,
                           "--calibrations", 3, "--stars", 700, "--wcs", "rough", "--add-star", text_of(STAR),
                           "--supernova", text_of(UNLISTED), "--catalog-out", folder / "stars.csv")
    return night, folder / "stars.csv"


def inked(page, ink, x, y):
    """Whether the overlay has that colour within 11 pixels of the screen from there."""
    pixels = np.reshape(page.driver.execute_script("""
        const [canvas, x, y] = arguments, box = canvas.getBoundingClientRect();
        return [...canvas.getContext('2d').getImageData(x - box.x - 11, y - box.y - 11, 23, 23).data];
        """, page.find("#overlay"), *page.on_screen(x, y)), (-1, 4))
    return bool(((np.abs(pixels[:, :3] - ink).max(axis=1) < 20) & (pixels[:, 3] > 100)).sum() > 15)


@pytest.mark.firefox
def test_a_solved_field_shows_its_catalogue_sources_scale_and_magnitudes(start_daemon, open_page, catalogued):
    night, catalog = catalogued
    daemon = start_daemon("--catalog", catalog)
    daemon.run("submit", night.folder)
    page = open_page(daemon)
    page.wait_for("#caption", "Live stack: 4 frames")
    page.wait_for_stack("4 frames")
    page.wait_for("#field-facts", "of its pointing")
    centre, scale, angle, _, zero_point, offset = page.wait_for("#field-facts", "zero point").split(" · ")
    assert separation(centre, {"ra": 150, "dec": 2}).arcsec < 3
    assert (scale, angle) == ("0.300″/px", "PA 0.0°")
    assert float(zero_point.split()[-1]) == pytest.approx(25, abs=0.03)
    east, north = (float(part.split("″")[0].split()[-1]) for part in offset.split(", "))
    assert (east, north) == pytest.approx((14 * 0.3, 9 * 0.3), abs=0.1)
    page.wait_for("#conditions", "Zero point, mag")

    star, unlisted = page.offset_of(*STAR[:2]), page.offset_of(*UNLISTED[:2])
    arcseconds = 0.3 * (STAR[0] - UNLISTED[0]) * page.find("#ruler").size["width"] / (star[0] - unlisted[0])
    assert float(page.text("#ruler").rstrip("″")) == pytest.approx(arcseconds, rel=0.03)

    page.click("#catalog")
    page.until(lambda: inked(page, CATALOGUE_INK, *star), "a square")
    assert not inked(page, CATALOGUE_INK, *unlisted)
    page.click("#sources")
    page.until(lambda: inked(page, SOURCE_INK, *unlisted), "a circle")
    listed, measured = page.cursor(*star)[1][-3:-1]
    assert listed.endswith(f"{magnitude_of(STAR):.2f}")
    assert float(measured.split()[1]) == pytest.approx(magnitude_of(STAR), abs=0.03)
    page.point_in_image(*star, click=True)
    assert page.number("#star-magnitude") == pytest.approx(magnitude_of(STAR), abs=0.03)

    page.choose("#layer", "Latest frame")
    page.wait_for("#caption", "Latest frame")
    assert inked(page, CATALOGUE_INK, *star) and page.colour(*star)[0] == 255


def test_without_a_catalogue_the_page_says_so(page):
    assert page.text("#field-facts") == "Not solved · 0.300″/px"
    page.click("#catalog")
    page.wait_for("#overlaid", "start it with --catalog")


def test_the_focal_plane_shows_every_detector_live(start_daemon, open_page, camera, device):
    daemon = start_daemon("--device", f"{device},{device}")
    daemon.run("submit", *camera.calibrations, *camera.science[:7])
    assert daemon.metric("nightjar_detectors", worker=1) > 0
    page = open_page(daemon)
    page.wait_for("#caption", "Focal plane: 4 detectors, 1 to 2 frames")
    daemon.run("submit", *camera.science[7:])
    page.wait_for("#caption", "Focal plane: 4 detectors, 3 frames")

    offset_of = screen_of_plane(page)
    for star, truth, detector in zip((STAR, FAR_STAR), camera.truth["stars"][-2:], ("CCD1", "CCD4")):
        place = offset_of(*star[:2])
        page.until(lambda: page.colour(*place) == [255] * 4, f"the tile of {detector}")
        assert page.colour(*offset_of(210, 100))[3] == 0, "the gap"
        name, *_, sky = page.cursor(*place)[1]
        assert name == detector and separation(sky, truth).arcsec < 1.5
        page.point_in_image(*place, click=True)
        page.until(lambda: separation(page.wait_for("#star-place", ":").split(" · ")[1], truth).arcsec < 0.05,
                   f"the star on {detector}")
        assert page.text("#title") == f"{detector} · Field · R"
        assert page.number("#star-flux") == pytest.approx(star[2], rel=0.05)
        assert page.colour(*place) == [255] * 4, "the view holds still"


def test_only_detectors_that_expose_together_make_a_focal_plane(daemon):
    def simulate(*arguments):
        daemon.run("simulate", "--kind", "ccd", "--size", 96, "--frames", 1, "--calibrations", 0, *arguments)

    def plane_of(detector):
        [own] = [one["id"] for one in daemon.observations() if one["detector"] == detector]
        return json.loads(fetch(daemon, f"/page/state?observation={own}"))["focalPlane"]

    simulate("--detectors", "3x1", "--wcs", "none", "--start", "2026-01-15T02:00:00")
    simulate("--detector", "later", "--start", "2026-01-16T02:00:00")
    simulate("--detector", "guider", "--object", "Guide", "--start", "2026-01-15T02:00:00")
    assert plane_of("later") is None and plane_of("guider") is None
    plane = plane_of("CCD2")
    assert not plane["onSky"]
    assert [part["toPlane"][2::3] for part in plane["parts"]] == [[0, 0], [128, 0], [0, 128]]
