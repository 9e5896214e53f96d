"""A data folder of the release opens whole: this daemon says of it what the release said."""

import io
import json

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS

import released_folder
from programs import Daemon
from wire import Wire, planes

# These tell of the running daemon, not of what is stored.
PASSING = {"revision", "stackRevision", "device", "refining", "timings"}
# Pixels are computed again, and another processor rounds them differently.
TOLERANCE = 1e-3


def assert_says_the_same(now, then, where=""):
    """New fields and new recipe options may have joined the old."""
    if isinstance(then, dict):
        for key in then.keys() - PASSING:
            # A number that is exactly 0 is left out of a message.
            assert_says_the_same(now.get(key, 0), then[key], f"{where}.{key}")
        assert now.get("excluded") == then.get("excluded"), where
    elif where.endswith(".recipe") and isinstance(then, list):
        assert set(then) <= set(now), where
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, pair in enumerate(zip(now, then)):
            assert_says_the_same(*pair, f"{where}[{index}]")
    elif where.endswith((".ra", ".dec")):
        assert now == pytest.approx(then, abs=1e-6), where
    elif ".stars[" in where and where.endswith(".flux"):
        # The release took a star's sky with its neighbours' light in it. A target's flux is as it was.
        assert now == pytest.approx(then, rel=3 * TOLERANCE), where
    elif isinstance(then, float):
        assert now == pytest.approx(then, rel=TOLERANCE, abs=TOLERANCE), where
    else:
        assert now == then, where


def assert_same_image(now, then, name, most_changed=0, variance_tolerance=TOLERANCE):
    now, then = planes(now), planes(then)
    for plane, pixels in then.items():
        floor = 0 if pixels.dtype.kind in "iu" else TOLERANCE * np.nanmedian(np.abs(pixels))
        tolerance = variance_tolerance if plane == "VAR" else TOLERANCE
        changed = ~np.isclose(now[plane], pixels, tolerance, floor, equal_nan=True)
        assert changed.sum() <= most_changed, f"{plane} of {name}"


@pytest.fixture(scope="module", params=["first start", "second start"])
def opened(request, tmp_path_factory):
    """What this daemon answers and gives, and the same of the release."""
    folder = tmp_path_factory.mktemp("released")
    daemon = Daemon(released_folder.unpack(folder))
    try:
        if request.param == "second start":
            daemon.kill()
            daemon.start()
        now = {"answers": released_folder.answers(Wire(daemon)), **released_folder.products(Wire(daemon))}
    finally:
        daemon.kill()
    then = {file.name: file.read_bytes() for file in (folder / "products").iterdir()}
    return now, {"answers": json.loads((folder / "answers.json").read_text()), **then}


def products(opened, kind, count):
    now, then = opened
    names = [name for name in then if name.startswith(f"{kind}-")]
    assert len(names) == count
    return [(now[name], then[name], name) for name in names]


def test_the_observations_frames_exclusions_and_marks_are_as_they_were(opened):
    now, then = (side["answers"] for side in opened)
    assert [(one["described"]["observation"]["id"], one["described"]["observation"]["state"].split("_")[-1],
             one["excluded"], len(one["targets"])) for one in now["observations"]] == [
        ("done", "FINISHED", ["done1"], 2), ("going", "OPEN", ["going10"], 2), ("resumed", "OPEN", [], 1),
        ("planned", "OPEN", [], 1)]
    assert_says_the_same(now, then)


def test_a_known_star_keeps_its_magnitude_and_its_place(opened):
    for observation in opened[0]["answers"]["observations"][:2]:
        by_pixel, by_sky = observation["targets"]
        assert observation["stars"][0]["magnitude"] == pytest.approx(12.5, abs=0.02)
        assert by_sky["position"] == pytest.approx(by_pixel["position"], abs=0.1)


def test_raw_frames_and_finished_stacks_come_back_byte_for_byte(opened):
    for now, then, name in products(opened, "raw", 11) + products(opened, "stored", 2):
        assert now == then, name


def test_the_masters_are_the_same(opened):
    for now, then, name in products(opened, "master", 3):
        assert_same_image(now, then, name)


@pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")
def test_finishing_again_gives_the_same_pixels_coordinates_and_zero_point(opened):
    for now, then, name in products(opened, "again", 3):
        # That release flagged one input pixel that this one keeps. It also believed RDNOISE = 3, where
        # the biases scatter by 4.4 ADU, which adds 2% to the variance.
        assert_same_image(now, then, name, most_changed=1, variance_tolerance=0.025)
        now, then = (fits.getheader(io.BytesIO(product), "SCI") for product in (now, then))
        assert WCS(now).calc_footprint() == pytest.approx(WCS(then).calc_footprint(), abs=1e-6), name
        assert ("MAGZERO" in then) == (name != "again-resumed")
        assert now.get("MAGZERO") == pytest.approx(then.get("MAGZERO"), abs=TOLERANCE), name
