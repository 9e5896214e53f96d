"""`nightjar catalog` on tables that astropy writes, and on a local TAP service."""

import gzip
import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import MaskedColumn, Table
from programs import Process, run, wait_until
from star_field import STORED, camera, random_stars, write_frame
from tap_service import TapService

GAIA = random_stars(0.1, -20, count=60)
GAIA["pmra"] = MaskedColumn(np.linspace(-300, 300, 60), mask=np.arange(60) % 7 == 0, unit="mas/yr")
GAIA["pmdec"], GAIA["bp_rp"] = -GAIA["pmra"] / 2, np.linspace(0, 2, 60, dtype="f4")
GAIA["ref_epoch"], GAIA["designation"] = 2015.5, 'Gaia DR2, "a star"'


def stars_in(folder):
    return np.sort(np.fromfile(folder / "stars.bin", STORED), order="dec")


def indexed(path, *flags):
    """What the command prints, and the stars that it stores."""
    folder = path.parent / "catalog"
    return run("catalog", path, "--out", folder, "--overwrite", *flags).stdout, stars_in(folder)


@pytest.mark.parametrize("options", [
    {"format": "csv"}, {"format": "ascii.tab"}, {"format": "ascii.ecsv"}, {"format": "fits"},
    {"format": "ascii.ecsv", "delimiter": ","}, {"format": "votable"},
    {"format": "votable", "tabledata_format": "binary"}, {"format": "votable", "tabledata_format": "binary2"},
], ids=lambda options: "-".join(options.values()))
def test_a_gaia_table_gives_the_same_stars_in_every_format(options, tmp_path):
    GAIA.write(tmp_path / "plain", **options)
    (tmp_path / "packed").write_bytes(gzip.compress((tmp_path / "plain").read_bytes()))
    expected = GAIA[GAIA.argsort("dec")]
    for name in "plain", "packed":
        said, stars = indexed(tmp_path / name)
        assert "60 stars in G, with the colour BP-RP" in said
        assert (stars["id"] == expected["source_id"]).all() and (stars["epoch"] == 2015.5).all()
        assert (stars["ra"] == expected["ra"]).all() and (stars["dec"] == expected["dec"]).all()
        for ours, theirs in dict(mag="phot_g_mean_mag", colour="bp_rp", pmra="pmra", pmdec="pmdec").items():
            assert np.allclose(stars[ours], np.ma.filled(expected[theirs], np.nan), equal_nan=True), ours


@pytest.mark.parametrize("text, flags, band, values", [
    ("\\fixlen = T\n| ra | dec | j_m | j_msigcom | h_m | k_m |\n"
     "| double | double | double | double | double | double |\n"
     "| deg | deg | mag | mag | mag | mag |\n 10.5 -2.25 12.5 0.02 12.2 12.0\n 11 3 null null 1 1\n", [], "J",
     {"mag": 12.5, "error": 0.02, "colour": 0.5}),
    ("RAJ2000\tDEJ2000\tJmag\tKmag\ndeg\tdeg\tmag\tmag\n---\t---\t---\t---\n010.5\t-02.25\t12.5\t12.1\n",
     ["--band", "Ks"], "Ks", {"mag": 12.1, "colour": 0.4}),
    ("objID,raMean,decMean,epochMean,gMeanPSFMag,rMeanPSFMag,iMeanPSFMag\n7,10.5,-2.25,56000,15,14.5,-999.0\n"
     "8,11,3,56000,15,-999.0,14\n", [], "r", {"id": 7, "mag": 14.5, "colour": np.nan, "epoch": 2012.2}),
    ("\ufeffMy stars\r\n\r\nRA;Dec;Mag\r\n10,5;-2,25;9,5\r\n;;\r\n", [], "Mag", {"mag": 9.5}),
    ("# ra dec mag\n00:42:00 -02:15:00 9.5", [], "mag", {"mag": 9.5}),
    ("10.5,-2.25,9.5\n", [], "mag", {"mag": 9.5}),
], ids=["2MASS", "VizieR", "Pan-STARRS", "spreadsheet", "typed", "bare"])
def test_other_surveys_and_plain_lists_are_read(text, flags, band, values, tmp_path):
    (tmp_path / "stars").write_text(text, newline="")
    said, (star,) = indexed(tmp_path / "stars", *flags)
    assert f"1 star in {band}" in said
    for name, value in (values | {"ra": 10.5, "dec": -2.25}).items():
        assert star[name] == pytest.approx(value, abs=0.003 if name == "epoch" else 1e-6, nan_ok=True), name


def test_a_table_of_several_bands_says_which_is_used(tmp_path):
    (tmp_path / "2mass.csv").write_text("ra,dec,j_m,h_m,k_m\n1,2,9,8,7\n")
    said = run("solve", tmp_path / "a.fits", "--catalog", tmp_path / "2mass.csv", expect=None).stderr
    assert "in its band J; for H, Ks, see `nightjar catalog --band`" in said


@pytest.mark.parametrize("text, words", [
    ("", "is empty"),
    ("ra,dec,flux\n1,2,3\n", "no column for a magnitude"),
    ("ra,dec,mag\n1,2,3\n4,five,6\n", "line 3: 'five' in the column dec"),
    ("ra,dec,mag\n1,200,3\n", "line 2: RA 1 and Dec 200"),
    ("ra,dec,mag\n1,2,3\n4,5", "line 3: it has 2 cells"),
    ("<VOTABLE><RESOURCE><TABLE>", "cut short"),
])
def test_a_bad_table_is_named_and_costs_no_catalogue(text, words, tmp_path):
    GAIA.write(tmp_path / "good.csv")
    _, before = indexed(tmp_path / "good.csv")
    (tmp_path / "bad.csv").write_text(text)
    result = run("catalog", tmp_path / "bad.csv", "--out", tmp_path / "catalog", "--overwrite", expect=None)
    assert result.returncode in (1, 2) and "bad.csv" in result.stderr and words in result.stderr
    assert stars_in(tmp_path / "catalog").tobytes() == before.tobytes()
    assert len(list((tmp_path / "catalog").iterdir())) == 4


def test_the_usual_catalogue_is_found_unasked_and_its_damage_is_noticed(tmp_path):
    stars, home = random_stars(80, 10), {"env": os.environ | {"XDG_DATA_HOME": str(tmp_path)}}
    frame = write_frame(tmp_path / "a.fits", camera(80.1, 10.1), stars)
    assert run("solve", frame, expect=2, **home).stderr.count("\n") == 1
    (tmp_path / "parts").mkdir()
    stars[:2000].write(tmp_path / "parts" / "a.csv")
    stars[1000:].write(tmp_path / "parts" / "b.fits")
    assert "3000 stars" in run("catalog", tmp_path / "parts", **home).stdout
    assert "RA 80.1000" in run("solve", frame, **home).stdout.replace("80.0999", "80.1000")
    os.truncate(tmp_path / "nightjar/catalog/stars.bin", 4800)
    assert "make it again" in run("solve", frame, expect=2, **home).stderr


@pytest.fixture
def service():
    with TapService(random_stars(0.1, -20, count=1000), row_limit=150) as service:
        yield service
        service.shutdown()


def fetch(url, out, *flags, **options):
    return run("catalog", "--tap", url, "--ra", "00:00:24", "--dec", -20, "--radius", 0.35, "--out", out,
               *flags, **options)


@pytest.mark.parametrize("path", ["/tap", "/moved/"])
def test_a_cone_comes_whole_despite_the_services_limit_of_rows(service, path, tmp_path):
    fetch(service.url.replace("/tap", path), tmp_path, "--faintest", 16.2)
    stars = random_stars(0.1, -20, count=1000)
    apart = SkyCoord(stars["ra"], stars["dec"], unit="deg").separation(SkyCoord(0.1, -20, unit="deg"))
    wanted = stars["source_id"][(apart.deg < 0.35) & (stars["phot_g_mean_mag"] < 16.2)]
    assert len(wanted) > 450 and sorted(stars_in(tmp_path)["id"]) == sorted(wanted)
    assert len(service.queries) == 2 + len(wanted) // 149


@pytest.mark.parametrize("fault, words", [("error", "too many queries"), ("late error", "ran out of time"),
                                          ("proxy", "503"), ("cut", "cut short")])
def test_a_services_failure_is_reported_and_leaves_no_catalogue(service, fault, words, tmp_path):
    service.fault = fault
    result = fetch(service.url, tmp_path, expect=1)
    assert words in result.stderr and service.url in result.stderr and not list(tmp_path.iterdir())


def test_a_tables_name_stays_a_name(service, tmp_path):
    assert "no such table" in fetch(service.url, tmp_path, "--table", 'x" WHERE 1', expect=1).stderr
    assert service.queries == ['SELECT TOP 1 * FROM "x"" WHERE 1"']


def test_waiting_for_a_service_can_be_interrupted(service, tmp_path):
    service.fault = "silence"
    command = Process("nightjar", "catalog", "--tap", service.url, "--ra", 0, "--dec", -20, "--radius", 1,
                      "--out", tmp_path)
    wait_until(lambda: len(service.queries) == 3)
    assert command.stop(signal.SIGINT) != 0 and not list(tmp_path.iterdir())


def test_debians_tycho_indexes_give_the_whole_sky(tmp_path):
    indexes = list(Path("/usr/share/astrometry").glob("index-tycho2-1[456].*"))
    if not indexes:
        pytest.skip("astrometry-data-tycho2-10-19 is absent: install packages/test.txt")
    assert "stars in VT" in run("catalog", *indexes, "--out", tmp_path).stdout
    stored = stars_in(tmp_path)
    stars = Table({"ra": stored["ra"], "dec": stored["dec"], "phot_g_mean_mag": stored["mag"] + 9})
    places = SkyCoord(stars["ra"], stars["dec"], unit="deg")
    # Gamma Cygni is there once, though every index has it.
    sadr, = stored[places.separation(SkyCoord(305.55709, 40.25668, unit="deg")).arcsec < 0.1]
    assert sadr["mag"] == pytest.approx(2.25, abs=0.05)
    near = stars[places.separation(SkyCoord(300, 35, unit="deg")).deg < 40]
    frame = write_frame(tmp_path / "cygnus.fits", camera(300, 35, angle=50, scale=300), near)
    solved = json.loads(run("solve", frame, "--catalog", tmp_path, "--json").stdout)
    assert (solved["ra"], solved["dec"]) == pytest.approx((300, 35), abs=0.005)


def test_a_quote_that_never_closes_is_refused_at_its_line(tmp_path):
    (tmp_path / "stars.csv").write_text('ra,dec,mag\n1,2,3\n"' + "\n" * 900_000)
    said = run("catalog", tmp_path / "stars.csv", "--out", tmp_path / "folder", expect=None).stderr
    assert "stars.csv" in said and "line 3 has a quote that is not closed" in said
