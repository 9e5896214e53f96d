"""A fast camera's series on the page."""

import numpy as np
from astropy.io import fits
from browser import insight


def test_a_series_is_counted_in_exposures(daemon, open_page, tmp_path):
    y, x = np.indices((64, 64)) - 30
    cube = np.random.default_rng(1).normal(500 + 900 * np.exp(-(x**2 + y**2) / 8), 5, (40, 64, 64))
    cards = {"IMAGETYP": "object", "OBJECT": "Star", "EXPTIME": 0.05, "KCT": 0.05}
    fits.writeto(tmp_path / "run.fits", cube.astype(np.uint16), fits.Header(cards))
    daemon.run("submit", tmp_path / "run.fits")
    page = open_page(daemon)
    page.wait_for("#caption", "Live stack: 40 frames")
    page.wait_for("body", "40 exposures · 2")

    observation = daemon.observations()[0]["id"]
    daemon.run("finish", observation)
    insight(daemon, "MarkTarget", observation, name="star", goal=5, position={"x": 30, "y": 30})
    assert "finish it again" not in daemon.run("status", observation).stderr  # no product of its has marks
