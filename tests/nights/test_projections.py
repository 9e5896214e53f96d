"""A reduced frame's WCS puts each pixel where astropy puts it by the raw header."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from programs import reduce

WIDTH, HEIGHT, TRIM = 150, 110, (6, 3)
CD = dict(CD1_1=-2e-3, CD1_2=3e-4, CD2_1=3.1e-4, CD2_2=2e-3)
TPV = {f"PV{axis}_{term}": 2e-3 * (-1) ** term * axis + (term == 1)
       for axis in (1, 2) for term in range(40) if term not in (3, 11)}  # r and r^3 are not smooth
SIP = dict(A_ORDER=7, B_ORDER=7, A_2_0=1e-4, A_1_2=-1e-6, A_4_3=1e-13, B_1_1=2e-4, B_0_6=1e-11)
SCALE = dict(CDELT1=-2e-3, CDELT2=2.2e-3)
SWAPPED = dict(CTYPE1="DEC--TAN", CTYPE2="RA---TAN", CRVAL1=-20.0, CRVAL2=100.0)
SURFACE = "3. 3. 3. 2. -1. 1. -1. 1. 1.25E-4 0.00125 0.025 0.0025 0.0125 0.05"


def projection(code):
    return dict(CTYPE1=f"RA---{code}", CTYPE2=f"DEC--{code}")


def iraf_cards(kind, surface):
    cards = {"WAT0_001": "system=image"}
    for axis, name in (1, "axtype=ra lngcor"), (2, "axtype=dec latcor"):
        text = f'wtype={kind} {name} = "{surface} "'
        cards |= {f"WAT{axis}_{at // 68 + 1:03}": text[at:at + 68] for at in range(0, len(text), 68)}
    return cards


HEADERS = {
    "cd": projection("TAN") | CD,
    "crota": projection("TAN") | dict(CDELT1=-2e-3, CDELT2=2.2e-3, CROTA2=25.0),
    "pc": projection("TAN") | dict(CDELT1=-7.2, CDELT2=7.0, PC1_2=0.1, PC2_1=-0.2,
                                   CUNIT1="arcsec", CUNIT2="arcsec", CRVAL1=72000.0, CRVAL2=36000.0),
    "swapped": SWAPPED | CD,
    "lonpole": projection("TAN") | CD | dict(LONPOLE=170.0),
    "sip": projection("TAN-SIP") | CD | SIP,
    "tpv": projection("TPV") | CD | TPV,
    "sin": projection("SIN") | {key: 30 * value for key, value in CD.items()},
    "zpn": projection("ZPN") | CD | dict(PV2_1=1.0, PV2_3=337.0),
    "car": projection("CAR") | CD,
    "tnx": projection("TNX") | CD | iraf_cards("tnx", SURFACE),
    "pc001001": projection("TAN") | SCALE | dict(PC001001=0.8, PC001002=0.6, PC002001=-0.6, PC002002=0.8),
    "pc01_01": projection("TAN") | SCALE | dict(PC01_01=0.8, PC01_02=0.6, PC02_01=-0.6, PC02_02=0.8),
    "cd001001": projection("TAN") | {f"CD00{key[2]}00{key[4]}": value for key, value in CD.items()},
    "cd01_01": projection("TAN") | {f"CD0{key[2]}_0{key[4]}": value for key, value in CD.items()},
    "pc-and-cd": projection("TAN") | SCALE | CD | dict(PC1_2=0.1),
    "north-pole": projection("TAN") | CD | dict(CRVAL2=90.0),
    "south-pole": projection("TAN") | CD | dict(CRVAL2=-90.0),
    "sip-at-the-pole": projection("TAN-SIP") | CD | SIP | dict(CRVAL2=90.0),
    "arc-at-the-pole": projection("ARC") | CD | dict(CRVAL2=90.0),
    "pv-lonpole": projection("TAN") | CD | dict(PV1_3=30.0),
    "pv-fiducial": projection("TAN") | CD | dict(PV1_1=20.0, PV1_2=85.0),
    "pv-offset": projection("TAN") | CD | dict(PV1_0=1.0, PV1_1=20.0, PV1_2=85.0),
    "pv-slant": projection("SIN") | CD | dict(PV2_1=0.2, PV2_2=-0.3),
    "pv-conic": projection("COE") | CD | dict(PV2_1=45.0, PV2_2=10.0, LATPOLE=-90.0),
    "projp": projection("ZPN") | CD | dict(PROJP1=1.0, PROJP3=337.0),
    "ncp": projection("NCP") | CD,
    "gls": projection("GLS") | CD,
    "far-from-the-origin": projection("CAR") | CD | dict(CRVAL2=0.0, CRPIX1=-40000.0, CRPIX2=-25000.0),
    "mixed-units": projection("TAN") | dict(CDELT1=-7.2, CUNIT1="arcsec", CRVAL1=72000.0, CROTA2=25.0,
                                            CDELT2=0.12, CUNIT2="arcmin", CRVAL2=600.0),
    "mixed-units-cd": projection("TAN") | CD | dict(CD2_1=1100.0, CD2_2=7200.0, CUNIT2="mas", CRVAL2=3.6e7),
    "swapped-crota": SWAPPED | SCALE | dict(CROTA1=25.0),
    "swapped-both-crota": SWAPPED | SCALE | dict(CROTA1=25.0, CROTA2=25.0),
    "swapped-wrong-crota": SWAPPED | SCALE | dict(CROTA2=25.0),
    "galactic": dict(CTYPE1="GLON-TAN", CTYPE2="GLAT-TAN") | CD,
    "besselian": projection("TAN") | CD | dict(EQUINOX=1950.0),
    "julian": projection("TAN") | CD | dict(RADECSYS="FK5", EPOCH=1975.0),
}
HEADERS |= {code: projection(code) | CD for code in "STG ZEA AIR CEA MER SFL PAR MOL AIT PCO TSC HPX".split()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("projections")
    rng = np.random.default_rng(1)
    for name, cards in HEADERS.items():
        common = dict(IMAGETYP="object", OBJECT=name, EXPTIME=1, CRPIX1=40.5, CRPIX2=80.0,
                      CRVAL1=359.9, CRVAL2=62.0, TRIMSEC=f"[{TRIM[0] + 1}:{WIDTH},{TRIM[1] + 1}:{HEIGHT}]")
        pixels = rng.poisson(100, (HEIGHT, WIDTH)).astype("u2")
        fits.writeto(folder / f"{name}.fits", pixels, fits.Header(common | cards))
    reduce(folder / "out", folder, "--set", "registration.method=off")
    return folder


def sky_by_astropy(folder, name, x, y):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return WCS(fits.getheader(folder / f"{name}.fits")).pixel_to_world(x + TRIM[0], y + TRIM[1])


@pytest.mark.parametrize("name", HEADERS)
def test_the_wcs_survives(folder, name):
    y, x = np.mgrid[:HEIGHT - TRIM[1]:8j, :WIDTH - TRIM[0]:8j]
    raw = sky_by_astropy(folder, name, x, y)
    reduced = WCS(fits.getheader(folder / f"out/reduced/{name}.fits", "SCI"), fix=False).pixel_to_world(x, y)
    assert raw.separation(reduced).deg.max() < 0.002 * 2e-3  # pixels, times degrees a pixel


@pytest.mark.parametrize("name", HEADERS)
def test_the_stack_has_the_frame_where_astropy_has_it(folder, name):
    report = json.loads((folder / "out/report.json").read_text())
    frame, = (frame for frame in report["frames"] if Path(frame["file"]).stem == name)
    centre = sky_by_astropy(folder, name, (WIDTH - TRIM[0] - 1) / 2, (HEIGHT - TRIM[1] - 1) / 2)
    stack = WCS(fits.getheader(frame["stack"], "SCI"), fix=False)
    assert centre.separation(stack.pixel_to_world(frame["stack_x"], frame["stack_y"])).deg < 0.002 * 2e-3


def test_the_reference_system_of_a_pointing_survives(tmp_path):
    cards = dict(IMAGETYP="object", EXPTIME=1, RA=10.0, DEC=20.0, EQUINOX="B1950", RADECSYS="FK4")
    fits.writeto(tmp_path / "a.fits", np.random.default_rng(1).poisson(100, (HEIGHT, WIDTH)).astype("u2"),
                 fits.Header(cards))
    reduce(tmp_path / "out", tmp_path / "a.fits", "--set", "registration.method=off")
    header = fits.getheader(tmp_path / "out/reduced/a.fits")
    assert (header["RADESYS"], header["EQUINOX"]) == ("FK4", 1950)
