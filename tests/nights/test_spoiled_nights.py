"""One bad file among good ones must leave the stack as the good ones make it."""

import gzip
import shutil

import numpy as np
import pytest
from astropy.io import fits
from programs import json_lines, reduce, run


def spoil(night, folder, change, index=0):
    """A copy of the night, in which `change` has had its way with one science frame's HDU."""
    shutil.copytree(night.folder, folder)
    path = folder / night.science[index].name
    with fits.open(night.science[index]) as hdus:
        change(hdus[0])
        hdus.writeto(path, overwrite=True)
    return path


def entry(report, path):
    frame, = [frame for frame in report["frames"] if frame["file"] == str(path)]
    return frame


def light_in(out):
    """Of the brightest pixels of the one stack."""
    stack, = (out / "stacks").iterdir()
    return np.sort(np.nan_to_num(fits.getdata(stack, "SCI")), axis=None)[-300:].sum()


def assert_left_out(night, tmp_path, change, status, reason, *flags):
    path = spoil(night, tmp_path / "night", change)
    frame = entry(reduce(tmp_path / "out", path.parent, *flags, expect=int(status == "failed")), path)
    assert frame["status"] == status and reason in frame["reason"], frame
    path.unlink()
    reduce(tmp_path / "clean", path.parent, *flags)
    assert light_in(tmp_path / "out") == pytest.approx(light_in(tmp_path / "clean"), rel=0.05)


def test_a_saturated_frame_does_not_flag_the_next_ones_whole(night, tmp_path):
    assert_left_out(night, tmp_path, lambda hdu: hdu.data.fill(65535), "rejected", "")


def test_a_blank_frame_takes_no_weight(ccd_night, tmp_path):
    assert_left_out(ccd_night, tmp_path, lambda hdu: hdu.data.fill(0), "rejected", "blank",
                    "--set", 'registration.method="off"')


def test_a_frame_without_an_exposure_does_not_set_the_scale(ccd_night, tmp_path):
    assert_left_out(ccd_night, tmp_path, lambda hdu: hdu.header.remove("EXPTIME"), "rejected", "exposure")


def test_a_light_frame_of_no_exposure_is_no_bias(ccd_night, tmp_path):
    assert_left_out(ccd_night, tmp_path, lambda hdu: hdu.header.set("EXPTIME", 0), "rejected", "has stars")


def test_a_frame_of_the_wrong_size_fails_alone(night, tmp_path):
    def crop(hdu):
        hdu.data = hdu.data[:200, :200]

    assert_left_out(night, tmp_path, crop, "failed", "200 x 200")


def test_a_named_calibration_of_the_wrong_size_fails(night, tmp_path):
    fits.writeto(tmp_path / "dark.fits", np.ones((200, 200), np.float32))
    report = reduce(tmp_path / "out", night.folder, "--dark", tmp_path / "dark.fits", expect=1)
    assert "wrong size" in entry(report, tmp_path / "dark.fits")["reason"]
    assert sum(frame["status"] == "stacked" for frame in report["frames"]) == 9


def test_a_copy_is_stacked_once_however_it_is_packed(ccd_night, tmp_path):
    shutil.copy(ccd_night.science[1], tmp_path / "copy.fits")
    (tmp_path / "copy.fits.gz").write_bytes(gzip.compress(ccd_night.science[2].read_bytes()))
    fits.CompImageHDU(*fits.getdata(ccd_night.science[3], header=True)).writeto(tmp_path / "copy.fits.fz")
    report = reduce(tmp_path / "out", ccd_night.folder, tmp_path)
    assert sum(frame["status"] == "stacked" for frame in report["frames"]) == 5
    assert sum("a copy of" in frame["reason"] for frame in report["frames"]) == 3


def test_a_copy_with_a_corrected_header_is_pointed_out(ccd_night, tmp_path):
    for name in "a.fits", "b.fits", "c.fits":
        shutil.copy(ccd_night.science[0], tmp_path / name)
    fits.setval(tmp_path / "c.fits", "EXPTIME", value=123)
    reasons = [frame["reason"] for frame in reduce(tmp_path / "out", tmp_path)["frames"]]
    assert ["a copy of" in reason for reason in reasons] == [False, True, True]
    assert ["another exposure or WCS" in reason for reason in reasons] == [False, False, True]


def test_copies_are_told_from_other_exposures_of_the_same_start(ccd_night, tmp_path):
    header = fits.getheader(ccd_night.calibrations[0])
    for name, path in zip("abc", [ccd_night.calibrations[k] for k in (0, 1, 1)]):
        chips = [fits.ImageHDU(fits.getdata(path), header, name=chip) for chip in ("EAST", "WEST")]
        fits.HDUList([fits.PrimaryHDU(), *chips]).writeto(tmp_path / f"{name}.fits")
    report = reduce(tmp_path / "out", tmp_path)
    assert [frame["status"] for frame in report["frames"]] == ["calibration"] * 4 + ["rejected"] * 2


def test_a_link_to_nothing_does_not_hide_the_other_files(night, tmp_path):
    (tmp_path / "latest.fits").symlink_to(tmp_path / "gone")
    result = run("inspect", night.science[0], tmp_path / "latest.fits", "--json", expect=1)
    assert "science" in [line["type"] for line in json_lines(result.stdout)]


def test_two_sky_frames_still_give_a_running_sky(night, tmp_path):
    report = reduce(tmp_path, night.folder, "--set", "sky.frames=2")
    assert not [text for frame in report["frames"] for text in frame["warnings"] if "too few" in text]
