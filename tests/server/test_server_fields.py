"""Frames of several fields, whose headers do not tell them apart, get a stack for each field."""

from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

import programs
from wire import Wire, as_fits, code_of, name_of, planes, same_planes, star_shift

SIZE = 128


def stars_of(field):
    return np.random.default_rng(field).uniform((12, 12, 1500), (SIZE - 18, SIZE - 18, 9000), (14, 3))


def field_frame(number, field, cards=()):
    y, x = np.mgrid[:SIZE, :SIZE] - np.array(star_shift(number))[::-1, None, None]
    image = 500 + sum(peak * np.exp(-((x - u) ** 2 + (y - v) ** 2) / 4) for u, v, peak in stars_of(field))
    start = np.datetime64("2026-01-15T02:00:00") + 12 * number
    cards = [*cards, "IMAGETYP= 'LIGHT'", "FILTER  = 'R'", "EXPTIME = 10", "GAIN    = 1", "RDNOISE = 3",
             f"DATE-OBS= '{start}'"]
    raw = {"type": "PIXEL_TYPE_UINT16", "width": SIZE, "height": SIZE, "cards": [c.encode() for c in cards]}
    pixels = np.random.default_rng(100 + number).poisson(image).astype("<u2")
    return {"id": f"f{number:02}", "raw": raw}, pixels.tobytes()


def assert_shows(image, field, number, centre_x, centre_y):
    """The field's stars lie where the place of that frame's centre says."""
    corner = np.array([centre_x, centre_y]) - (SIZE - 1) / 2 + star_shift(number)
    for u, v, peak in stars_of(field):
        x, y = np.rint(corner + (u, v)).astype(int)
        assert image[y, x] > 0.7 * peak / 10


def reduce_fields(folder, fields, cards=()):
    (folder / "night").mkdir()
    for number, field in enumerate(fields):
        as_fits(field_frame(number, field, cards)).writeto(folder / f"night/f{number:02}.fits")
    return programs.reduce(folder / "out", folder / "night")


@pytest.mark.parametrize("fields", [[1, 1, 1, 2, 2, 2], [1, 1, 2, 2, 2, 2], [1, 2, 9, 1, 2, 1],
                                    [1, 2, 3, 4, 5, 6] * 2, [1, 1, 9, 1]], ids=str)
def test_reduce_stacks_each_field_and_leaves_a_stray_out(tmp_path, fields):
    report = reduce_fields(tmp_path, fields)
    stacks = {stack["file"]: stack for stack in report["stacks"]}
    files = {}
    for number, (field, frame) in enumerate(zip(fields, report["frames"])):
        history = str(fits.getheader(frame["reduced"]).get("HISTORY"))
        assert ("left out" in history) == (field == 9)
        if field == 9:
            assert frame["status"] == "rejected" and "cannot be registered" in frame["reason"]
            continue
        assert (frame["status"], frame["reason"]) == ("stacked", "")
        assert files.setdefault(field, frame["stack"]) == frame["stack"]
        image, stack = fits.getdata(frame["stack"], "SCI"), stacks[frame["stack"]]
        assert_shows(image, field, number, frame["stack_x"], frame["stack_y"])
        assert (stack["frames"], stack["height"], stack["width"]) == (fields.count(field), *image.shape)
        assert not any("field" in warning for warning in stack["warnings"] if "flat" not in warning)
    assert sorted(files.values()) == sorted(stacks) == sorted(map(str, tmp_path.glob("out/stacks/*")))


def test_two_fields_under_one_name_are_warned_of(tmp_path):
    report = reduce_fields(tmp_path, [1, 1, 1, 2, 2], ["OBJECT  = 'M31'"])
    assert [Path(stack["file"]).name for stack in report["stacks"]] == ["M31_R.fits", "M31_R_stack_2.fits"]
    assert any("check their OBJECT" in warning for warning in report["stacks"][1]["warnings"])


def test_a_further_stack_is_announced_finished_kept_and_dropped(daemon):
    wire, fields = Wire(daemon), [1, 1, 1, 2, 2]
    answers = wire.submit([field_frame(number, field) for number, field in enumerate(fields)])
    assert name_of(answers[-1].result, "status") == "REJECTED"
    assert "finishing gives that field a stack of its own" in answers[-1].result.reason
    observation = answers[0].result.observation_id
    assert code_of(lambda: wire.fetch("LIVE_STACK", observation_id=observation, name="stack_2")) == (
        "FAILED_PRECONDITION")
    _, _, [_, (info, second)] = wire.finish(observation, send_products=True)
    assert (info.name, info.collection, info.stacked_frames) == ("stack_2", "stacks", 2)

    daemon.stop()
    daemon.start()
    wire = Wire(daemon)
    [kept] = wire.observations()
    assert (kept.products, kept.stack.frames, kept.further_stacks["stack_2"].frames) == (
        ["stack", "stack_2"], 3, 2)
    assert wire.fetch("STACK", observation_id=observation, name="stack_2")[1] == second
    frames = wire.describe(observation).frames
    assert [frame.product for frame in frames] == ["", "", "", "stack_2", "stack_2"]
    assert_shows(planes(second)["SCI"], 2, 4, frames[4].registration.stack_x, frames[4].registration.stack_y)
    assert same_planes(wire.finish(observation, send_products=True)[2][1][1], second)

    wire.call("ExcludeFrame", observation_id=observation, frame_id="f04")
    wire.finish(observation)
    daemon.stop()
    daemon.start()
    [kept] = Wire(daemon).observations()
    assert (kept.products, len(kept.further_stacks)) == (["stack"], 0)
