"""`nightjar inspect`, against astropy on files that real instruments wrote."""

import shutil
import warnings

import numpy as np
import pytest
from astropy.io import fits
from programs import json_lines, reduce, run


def astropy_images(path):
    """Width, height and mean of each image. The scaling is done here, in double precision."""
    images = []
    with warnings.catch_warnings(), fits.open(path, do_not_scale_image_data=True) as hdus:
        warnings.simplefilter("ignore")
        for hdu in hdus:
            if not hdu.is_image or hdu.data is None:
                continue
            stored = hdu.data[np.isfinite(hdu.data)]
            if "BLANK" in hdu.header:
                stored = stored[stored != hdu.header["BLANK"]]
            scale, zero = hdu.header.get("BSCALE", 1), hdu.header.get("BZERO", 0)
            mean = zero + scale * stored.mean(dtype=float) if stored.size else None
            images.append((hdu.data.shape[-1], hdu.data.shape[-2], pytest.approx(mean, rel=1e-7, abs=1e-9)))
    return images


def test_sizes_and_means_agree_with_astropy(shared):
    samples = sorted(path for path in (shared / "data/fits-samples").glob("*.*") if path.suffix != ".md")
    lines = json_lines(run("inspect", *samples, "--json").stdout)
    assert sorted(line["file"] for line in lines) == [str(path) for path in samples]
    assert len(lines) == 17
    for line in lines:
        ours = [(image["width"], image["height"], image["mean"]) for image in line["images"]]
        assert ours == astropy_images(line["file"]), line["file"]


@pytest.mark.parametrize("file, expected", [
    ("nir-keck-nirc2/science/n0031.fits.gz", ("science", 80, "Ks", "2011-04-13T05:37:43.750")),
    ("ccd-lick-nickel-pluto/bias/d2051.fits", ("bias", 0, "V", "2019-09-23T00:30:23.230")),
    ("ccd-lick-nickel-pluto/flat/d2057.fits", ("flat", 15, "V", "2019-09-23T00:46:10.800")),
    ("ccd-umd-sbig-tres1/dark/tres1-016d.fit", ("dark", 60, None, "2012-06-17T01:49:56.000")),
    ("fits-samples/a8280271.fits", ("science", 150.04, "48", "2013-07-13T00:57:33.000")),
    ("fits-samples/test0.fits", ("science", 0.23, "F673N", "1994-05-19T15:41:16.000")),
    ("fits-samples/16bit-mono-M34.fit", ("science", 10, "L", "2012-11-14T19:55:06.207")),
    ("fits-samples/blank.fits", ("unknown", None, None, None)),
])
@pytest.mark.parametrize("profile", [[], ["--instrument", "generic"]])
def test_real_headers_are_understood_without_their_names(shared, tmp_path, file, expected, profile):
    copy = shutil.copy(shared / "data" / file, tmp_path / "frame.fits")
    line, = json_lines(run("inspect", copy, "--json", *profile).stdout)
    assert (line["type"], line["exposure"], line["filter"], line["start"]) == expected


def test_the_table_shows_types_stacks_and_what_is_missing(shared):
    text = run("inspect", shared / "data/ccd-lick-nickel-pluto").stdout
    rows = {line.split()[0]: line for line in text.splitlines() if line}
    assert "OBSTYPE is 'DARK', but the exposure is 0" in rows["bias/d2051.fits"]
    assert rows["pluto_V"].split()[1] == "5"
    assert "no flat" in run("inspect", shared / "data/ccd-umd-sbig-tres1").stdout


def test_a_bad_file_fails_alone(ccd_night, tmp_path):
    whole = ccd_night.science[0].read_bytes()
    (tmp_path / "a.fits").write_bytes(whole[:10000])
    (tmp_path / "b é [1].FIT").write_bytes(whole)
    (tmp_path / "notes.txt").write_text("clouds")
    result = run("inspect", tmp_path, "--json", expect=1)
    bad, good = json_lines(result.stdout)
    assert "truncated" in bad["error"] and "a.fits" in result.stderr
    assert (good["type"], good["error"]) == ("science", None)
    assert "FAILED" in run("inspect", tmp_path, expect=1).stdout


def test_a_starting_profile_changes_nothing_until_it_is_edited(ccd_night, tmp_path):
    def inspect(*flags):
        lines = json_lines(run("inspect", ccd_night.folder, "--json", *flags).stdout)
        return [line | {"profile": None} for line in lines]

    profile = tmp_path / "camera.toml"
    before = inspect("--write-profile", profile)
    assert inspect("--instrument", profile) == before
    run("inspect", ccd_night.folder, "--write-profile", profile, expect=2)
    profile.write_text(profile.read_text().replace("# exposure = 0.001", "exposure = 0.5"))
    after = inspect("--instrument", profile)
    assert [2 * line["exposure"] for line in after] == [line["exposure"] for line in before]


def test_the_table_has_the_stacks_that_reduce_makes(ccd_night, tmp_path):
    raw = shutil.copytree(ccd_night.folder, tmp_path / "raw")
    shutil.copy(ccd_night.science[0], raw / "twin.fits")
    pixels, header = fits.getdata(ccd_night.science[1], header=True)
    del header["BIASSEC"], header["TRIMSEC"]
    fits.writeto(raw / "small.fits", pixels[:100, :100], header)

    files, stacks = run("inspect", raw).stdout.split("\n\n")[:2]
    made = reduce(tmp_path / "out", raw, expect=1)["stacks"]
    assert [int(row.split()[1]) for row in stacks.splitlines()[1:]] == [stack["frames"] for stack in made]
    rows = {row.split()[0]: row for row in files.splitlines()}
    assert "a copy of" in rows["twin.fits"] and "wrong size" in rows["small.fits"]
    assert sum(line["use"] is None for line in json_lines(run("inspect", raw, "--json").stdout)) == 2


def test_a_profile_that_does_not_fit_is_a_failure(ccd_night, tmp_path):
    (tmp_path / "large.toml").write_text('[[amplifiers]]\ndata = "[1:4096,1:4096]"\n')
    for flags in [], ["--json"]:
        result = run("inspect", ccd_night.science[0], "--instrument", tmp_path / "large.toml", *flags,
                     expect=1)
        assert "do not fit" in result.stdout


def test_unsigned_plio_tiles_as_astropy_writes_them(tmp_path):
    pixels = np.repeat(np.array([[32768, 32769, 40000, 65535]], "u2"), 16, axis=1)
    fits.CompImageHDU(pixels, compression_type="PLIO_1").writeto(tmp_path / "a.fits")
    found, = json_lines(run("inspect", tmp_path / "a.fits", "--json").stdout)
    assert found["images"][0]["mean"] == pixels.mean()
