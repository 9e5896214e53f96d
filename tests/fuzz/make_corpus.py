"""Writes the binary seeds: corpus/fits, containers, assembly and stars. The other folders hold plain text.

The targets' sources describe the formats. Astropy compresses the tiles. Run it with PYTHONPATH=tests.
"""

import gzip
import io
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table

from containers import ser, xisf

CORPUS = Path(__file__).parent / "corpus"
DIVIDER = b"\n==\n"
LIGHT = {"IMAGETYP": "Light", "EXPTIME": 30.0}


def pixels(dtype, shape=(9, 12)):
    """Noise, with a constant stretch and a jump: each takes its own path through a codec."""
    values = np.random.default_rng(1).normal(100, 9, shape)
    values[..., 0, :] = 7
    values[..., -1, 2] = 250
    return values.astype(dtype)


def written(*hdus):
    file = io.BytesIO()
    fits.HDUList(list(hdus)).writeto(file)
    return file.getvalue()


def shorthand(whole):
    parts = []
    with fits.open(io.BytesIO(whole), disable_image_compression=True) as hdus:
        for hdu in hdus:
            place = hdu.fileinfo()
            header = whole[place["hdrLoc"]:place["datLoc"]]
            cards = [
                b" ".join(header[at:at + 80].split(b" /")[0].split()) for at in range(0, len(header), 80)
            ]
            parts += [b"\n".join(cards[:cards.index(b"END")]), whole[place["datLoc"]:][:hdu.size]]
    return b"#" + DIVIDER.join(parts)


def image(data, kind=fits.ImageHDU, **cards):
    hdu = kind(data)
    hdu.header.update(cards)
    return hdu


def tiled(data, codec, **options):
    hdu = fits.CompImageHDU(data, compression_type=codec, dither_seed=9990, **options)
    return written(fits.PrimaryHDU(), hdu)


def fits_seeds():
    plain = written(
        image(pixels("u2"), fits.PrimaryHDU, DATASEC="[1:10,1:9]", BIASSEC="[11:12,1:9]", **LIGHT)
    )
    small = pixels("i2", (4, 6))
    holed = pixels("f4")
    holed[2, 2] = np.nan
    files = {
        "uint16": plain,
        "int64-blank": written(image(pixels("i8", (2, 3)), fits.PrimaryHDU, BLANK=7, BSCALE=2, NDIT=4)),
        "cube": written(image(pixels("u1", (3, 4, 5)), fits.PrimaryHDU, READMODE="ramp")),
        "series": written(image(pixels("u1", (9, 2, 4)), fits.PrimaryHDU, KCT=0.1, **LIGHT),
                          fits.table_to_hdu(Table({"N": np.arange(9), "MJD": 60000 + np.arange(9) / 8e4}))),
        "exposures": written(image(small, fits.PrimaryHDU, MJD=60000.1, **LIGHT), image(small, MJD=60000.2)),
        "float-dark": written(image(holed / 1000, fits.PrimaryHDU, IMAGETYP="Dark", PROGRAM="Siril")),
        "amplifiers": written(image(None, fits.PrimaryHDU, NEXTEND=2, **LIGHT),
                              image(small, DETSEC="[1:6,1:4]"), image(small, DETSEC="[12:7,1:4]")),
        "detectors": written(image(small, fits.PrimaryHDU, CCDNUM=1, DETSEC="[1:6,1:4]"),
                             image(small, CCDNUM=2, DETSEC="[7:12,1:4]"),
                             image(small, CCDNUM=2, DETSEC="[13:18,1:4]"), image(small, EXTNAME="DQ")),
        "extensions": written(fits.PrimaryHDU(), image(small, EXTNAME="amp1"), image(small, EXTNAME="amp2")),
        "untyped": written(image(pixels("u1", (64, 64)), fits.PrimaryHDU, EXPTIME=5, GRISM="300")),
        "wcs-tables": written(
            image(small, fits.PrimaryHDU, CTYPE1="RA---TAN", CTYPE2="DEC--TAN", CRVAL1=1, CRVAL2=2, CRPIX1=3,
                  CRPIX2=2, CD1_1=1e-4, CD2_2=1e-4, CPDIS1="Lookup", DP1="EXTVER: 1", AXISCORR=2),
            image(pixels("f4", (2, 3)) / 999, EXTNAME="WCSDVARR", CDELT1=2),
            image(pixels("f4", (1, 4)) / 999, EXTNAME="D2IMARR")),
        "template": written(
            image(pixels("u1", (3, 32, 32)), fits.PrimaryHDU, CTYPE1="RA---TAN", CTYPE2="DEC--TAN", CRVAL1=1,
                  CRVAL2=2, CRPIX1=3, CRPIX2=2, CD1_1=1e-4, CD2_2=1e-4, BSOFTEN=2, BOFFSET=0),
            image(pixels("u1", (3, 32, 32)), EXTNAME="VAR")),
        "rice-8": tiled(pixels("u1"), "RICE_1"),
        "rice-16-cube": tiled(pixels("i2", (3, 4, 6)), "RICE_1", tile_size=[4, 3, 2]),
        "rice-float": tiled(holed, "RICE_1", tile_size=[12, 1], quantize_method=2),
        "gzip-1": tiled(pixels("i4"), "GZIP_1", tile_size=[12, 9]),
        "gzip-2-double": tiled(pixels("f8", (4, 5)), "GZIP_2", tile_size=[5, 4], quantize_level=0.0),
        "plio": tiled(pixels("i4") ** 2, "PLIO_1", tile_size=[12, 5]),
        "hcompress": tiled(pixels("i2"), "HCOMPRESS_1", tile_size=[12, 9]),
        "hcompress-lossy": tiled(pixels("f4", (16, 9)), "HCOMPRESS_1", tile_size=[9, 8], hcomp_scale=2),
    }
    seeds = {name: shorthand(whole) for name, whole in files.items()}
    seeds["whole"] = plain[:2880 + 216]
    seeds["gzip"] = gzip.compress(plain, mtime=0)
    seeds["gzip-members"] = gzip.compress(plain[:2000], 0, mtime=0) + gzip.compress(plain[2000:], mtime=0)
    seeds["gzip-swelling"] = gzip.compress(plain + bytes(1100 << 10), mtime=0) + gzip.compress(b"", mtime=0)
    return seeds


def field(number, contents):
    """A length-delimited field of Protobuf."""
    size = len(contents)
    return bytes([number << 3 | 2, *([size] if size < 128 else [size & 127 | 128, size >> 7])]) + contents


def assembly_seeds():
    def bare(kind=b"p", flags=0, cards=b"EXPTIME = 30\nOBJECT = 'M31'\nDATASEC = '[1:3,1:2]'"):
        return kind + bytes([6, 3, 4, 2, 0, flags]) + cards  # 4 x 2 pixels of 16 bits

    def data(contents, kind=b"d"):
        return kind + b"\x02" + contents

    file = gzip.compress(written(image(pixels("i2", (4, 6)), fits.PrimaryHDU, **LIGHT)), mtime=0)
    whole = bytes(range(16))
    names = field(1, b"a") + b"\x10\x10" + field(4, b"flats/a") + field(5, b"ccd1") + field(8, b"night")
    calls = {
        "pixels": [bare(), data(whole[:5]), data(whole[5:])],
        "one-message": [bare(b"P", flags=3), data(whole), data(whole, b"D"), bare()],
        "fits": [b"f\xff" + len(file).to_bytes(2, "big") + b"\x20a", data(file[:100]), data(file[100:])],
        "shared": [bare(flags=8), bare(flags=8 + 64), b"f\x00\x00\x40\x08a"],
        "truncated": [bare(), data(whole[:5]), bare(), data(whole), bare()],
        "refused": [bare(flags=16), data(whole + b"!"), b"f\x00\x00\x00\x00", bare(), data(whole + b"!")],
        "settings": [b"w\x00" + field(1, field(1, b"mine") + field(2, b"nir")), b"w\x04" + field(2, names),
                     data(whole), b"w\x00" + field(1, field(2, b"bad"))],
        "unknown-fields": [b"w\x01\x20\x01\x29" + bytes(8) + b"\x33\x08\x01\x34" + field(9, b"new")],
        "long-names": [b"w\x40" + field(2, field(1, b"a") + b"\x10\x01" + field(5, "é".encode() * 101))],
        "huge": [b"w\x00" + field(2, field(1, b"a") + b"\x10\x80\x80\x80\x80\x10"), data(whole)],
        "header-in-two-parts": [b"w\x00" + field(2, field(1, b"a")) + field(2, b"\x10\x10"), data(whole)],
    }
    return {name: DIVIDER.join(steps) for name, steps in calls.items()}


def container_seeds():
    def short(dtype, shape=(4, 6), **how):
        file = xisf(pixels(dtype, shape), LIGHT | {"OBJECT": "M 31"}, start=2048, **how)
        end = 16 + int.from_bytes(file[8:12], "little")
        return file[16:end] + DIVIDER + file[2048:]

    native = (b'<Property id="Instrument:ExposureTime" value="2"/><ColorFilterArray pattern="RGGB"/>'
              b'<Property id="Observation:Object:Name" location="inline:base64">TTMx</Property></Image>')
    return {
        "xisf-native": short("u2").replace(b"</Image>", native),
        "xisf-zlib": short("f4", codec="zlib+sh", checksum="sha1"),
        "xisf-lz4": short("u4", codec="lz4", subblocks=2),
        "xisf-zstd": short(">u2", codec="zstd+sh"),
        "xisf-rgb": short("u1", (3, 2, 4), location="embedded").replace(b"geo", b'pixelStorage="Normal" geo'),
        "xisf-inline": short("f8", location="inline", codec="lz4hc"),
        "ser-mono": ser(pixels("u2", (9, 2, 4)), telescope="fps=50gain=1exp=15"),
        "ser-bayer": ser(pixels("u1", (2, 4, 4)), colour=8),
        "ser-bgr": ser(pixels("u2", (2, 2, 4, 3)), colour=101),
    }


def star_seeds():
    stars = Table({"source_id": [7, 8], "ra": [359.5, 0.25], "dec": [-89.0, 3.0], "name": ["a, b", "c"],
                   "pmra": np.ma.array([1, 2], "f4", mask=[0, 1]), "pmdec": np.int16([3, 4]),
                   "Gmag": [9.5, 11.0]})

    def saved(file, **how):
        stars.write(file, **how)
        return file.getvalue() if isinstance(file, io.BytesIO) else file.getvalue().encode()

    def fits_table(hdu):
        return b"FITS\n" + DIVIDER.join(shorthand(written(fits.PrimaryHDU(), hdu)).split(DIVIDER)[2:])

    seeds = {name: saved(io.StringIO(), format=f"ascii.{name}") for name in ("csv", "ecsv", "ipac")}
    seeds |= {f"votable-{form}": saved(io.BytesIO(), format="votable", tabledata_format=form)
              for form in ("tabledata", "binary", "binary2")}
    quads = np.uint64([5, 1, 1]).tobytes() + b"".join(
        np.float32([1, x, y]).tobytes() + np.uint32([0, 1, 2, 3, 9]).tobytes()
        for x, y in np.random.default_rng(1).random((5, 2)) / 99)
    quads += np.uint32([0, 1, 64, 0x99663333]).tobytes()
    return seeds | {
        "fits-binary": fits_table(fits.table_to_hdu(stars)),
        "fits-ascii": fits_table(fits.TableHDU.from_columns(stars.filled(0).as_array())),
        "utf-16": "Stars\r\nRA;Dec;Mag\r\n10:00:01;-2,5;9\r\n".encode("utf-16"),
        "error": b'<VOTABLE><INFO name="QUERY_STATUS" value="ERROR">no</INFO></VOTABLE>',
        "quads": b"QUADS" + quads,
    }


if __name__ == "__main__":
    folders = {"fits": fits_seeds(), "containers": container_seeds(), "assembly": assembly_seeds(),
               "stars": star_seeds()}
    for folder, seeds in folders.items():
        (CORPUS / folder).mkdir(parents=True, exist_ok=True)
        for name, contents in seeds.items():
            (CORPUS / folder / name).write_bytes(contents)
