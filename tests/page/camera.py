"""A simulated camera of four detectors, with two stars of the tests' own."""

import programs
from astropy.coordinates import SkyCoord

STAR = (150, 110, 20000)  # x, y and ADU/s
FAR_STAR = (200 + 20 + 120, 200 + 20 + 70, 20000)  # on CCD4


def text_of(source):
    return ",".join(map(str, source))


def simulate_camera(folder):
    return programs.Night(folder, "--kind", "ccd", "--size", 200, "--frames", 3, "--calibrations", 2,
                          "--dither", 4, "--detectors", "2x2", "--gap", 20, "--wcs", "true",
                          "--add-star", text_of(STAR), "--add-star", text_of(FAR_STAR))


def separation(text, source):
    truth = SkyCoord(source["ra"], source["dec"], unit="deg")
    return SkyCoord(text, unit=("hourangle", "deg")).separation(truth)


def screen_of_plane(page):
    """Two places on the first detector tell where the screen has the others."""
    page.click("#fit")
    ((x0, y0), (name, *_)), ((x1, y1), _) = page.cursor(-220, 220), page.cursor(-60, 60)
    assert name == "CCD1"
    return lambda x, y: (round(-220 + 160 * (x - x0) / (x1 - x0)), round(220 - 160 * (y - y0) / (y1 - y0)))
