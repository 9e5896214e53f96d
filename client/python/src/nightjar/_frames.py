"""From what a user has in hand to the header and bytes of a frame."""

from __future__ import annotations

import hashlib
import io
import math
import os
import re
import uuid
from collections.abc import Mapping
from datetime import datetime, timezone
from functools import lru_cache
from typing import Any, Literal, Protocol, Union

import numpy as np
from numpy.typing import NDArray

from nightjar.v1 import frame_pb2

FrameType = Literal["science", "bias", "dark", "flat", "sky", "bad_pixels", "linearity", "arc", "standard",
                    "template"]


class HasPixels(Protocol):
    """An astropy image HDU or CCDData."""

    @property
    def data(self) -> Any: ...

    @property
    def header(self) -> Any: ...


class WritesFits(Protocol):
    """An astropy HDUList."""

    def writeto(self, fileobj: Any, output_verify: str) -> None: ...


Source = Union[str, "os.PathLike[str]", bytes, "np.ndarray[Any, Any]", HasPixels, WritesFits]

# The types that the API lacks, and those that hold their values.
_WIDER = {"bool": "uint8", "int8": "int16", "uint64": "float64", "float16": "float32"}

# Cards that place pixels on the sky. Those of two sources do not mix: CD may lie beside PC and CDELT.
_GEOMETRY = re.compile(r"(CTYPE|CUNIT|CRVAL|CRPIX|CDELT|CROTA)\d|(CD|PC|PV|A|B|AP|BP)_?\d+_\d+|[AB]P?_ORDER"
                       r"|L(ON|AT)POLE|RADESYS|RADECSYS|EQUINOX")
_START = {"DATE-OBS", "MJD-OBS"}


def _card(keyword: str, value: Any) -> str:
    comment = ""
    if isinstance(value, tuple):
        value, comment = value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, datetime):
        utc = value.astimezone(timezone.utc) if value.tzinfo else value
        value = utc.replace(tzinfo=None).isoformat()

    if keyword in ("COMMENT", "HISTORY"):
        return f"{keyword} {value}"
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        text = ""
    elif isinstance(value, bool):
        text = "T" if value else "F"
    elif isinstance(value, (int, float)):
        text = repr(value).upper()
    else:
        text = "'" + str(value).replace("'", "''") + "'"
    keyword = keyword.removeprefix("HIERARCH ")
    name = f"{keyword:8}" if len(keyword) <= 8 and " " not in keyword else f"HIERARCH {keyword} "
    return f"{name}= {text}" + (f" / {comment}" if comment else "")


@lru_cache(maxsize=4096, typed=True)
def _plain_card(keyword: str, value: str | float) -> bytes:
    """Most of a camera's cards are the same in every frame."""
    return _card(keyword.upper(), value).encode()


def _cards(header: Any) -> list[bytes]:
    if hasattr(header, "cards"):
        text = "".join(card.image for card in header.cards)
        return [text[start:start + 80].encode() for start in range(0, len(text), 80)]
    if isinstance(header, Mapping):
        return [_plain_card(keyword, value) if type(value) in (str, int, float)
                else _card(keyword.upper(), value).encode() for keyword, value in header.items()]
    raise TypeError(f"a header is a mapping or an astropy Header, not {type(header).__name__}")


def _keyword(card: bytes) -> str:
    return card[:8].decode(errors="replace").rstrip().upper()


def _cards_of_image(image: Any, given: list[bytes]) -> list[bytes]:
    """Those of an HDU or CCDData. CCDData.read() moves the cards of a WCS out of the header."""
    cards = _cards(image.header) if image.header is not None else []
    wcs = getattr(image, "wcs", None)
    if wcs is None or "CTYPE1" in map(_keyword, given):
        return cards
    of_wcs = _cards(wcs.to_header(relax=True))
    if _START.intersection(map(_keyword, given + cards)):
        # wcslib makes up the one from the other, even from a date whose time is on a card of its own.
        of_wcs = [card for card in of_wcs if _keyword(card) not in _START]
    return [card for card in cards if not _GEOMETRY.fullmatch(_keyword(card))] + of_wcs


@lru_cache
def _type_for(given: np.dtype[Any]) -> tuple[np.dtype[Any], Any]:
    """The type in which such pixels are sent, as NumPy and as the API name it."""
    dtype = np.dtype(_WIDER.get(given.name, given))
    pixel_type = getattr(frame_pb2, f"PIXEL_TYPE_{dtype.name.upper()}", None)
    if pixel_type is None:
        raise TypeError(f"pixels are integers or floats, not {given}")
    return dtype, pixel_type


def _pixels(array: Any, mask: Any, cards: list[bytes]) -> tuple[frame_pb2.RawPixels, NDArray[Any]]:
    if not isinstance(array, np.ndarray) or array.ndim not in (2, 3):
        raise ValueError("a frame is an array of rows and columns, or a cube of them")
    undefined = getattr(array, "mask", None)
    if mask is not None:
        undefined = mask if undefined is None else np.logical_or(undefined, mask)
    array = np.asarray(array)
    if undefined is not None and np.any(undefined):
        if array.dtype.kind in "iu":
            # Floats have no ceiling to saturate at, and may be taken for a master.
            cards = [_card("NJINTMAX", np.iinfo(array.dtype).max).encode(), *cards]
        array = array.astype(np.promote_types(array.dtype, np.float32))
        array[np.broadcast_to(np.asarray(undefined, bool), array.shape)] = np.nan
    dtype, pixel_type = _type_for(array.dtype)
    array = array.astype(dtype, copy=False)
    raw = frame_pb2.RawPixels(
        type=pixel_type, width=array.shape[-1], height=array.shape[-2],
        planes=array.shape[0] if array.ndim == 3 else 1, big_endian=array.dtype.str.startswith(">"),
        cards=cards)
    return raw, array


def encode(source: Source, header: Any) -> tuple[frame_pb2.FrameHeader, NDArray[Any]]:
    """The array may be the caller's. A file's id comes from its bytes, so sending it again is harmless."""
    frame = frame_pb2.FrameHeader()
    anything: Any = source
    if isinstance(source, np.ndarray) or (hasattr(source, "data") and hasattr(source, "header")):
        cards = [] if header is None else _cards(header)
        if isinstance(source, np.ndarray):
            raw, pixels = _pixels(source, None, cards)
        else:
            cards += _cards_of_image(source, cards)  # of a repeated keyword, the first counts
            raw, pixels = _pixels(anything.data, getattr(source, "mask", None), cards)
        frame.raw.CopyFrom(raw)
        frame.id = uuid.uuid4().hex
        return frame, pixels

    if header is not None:
        raise ValueError("a header goes with an array or an HDU; a FITS file has its own")
    if isinstance(source, (str, os.PathLike)):
        with open(source, "rb") as file:
            data = file.read()
        frame.path = os.fsencode(source).decode(errors="replace")
    elif isinstance(source, (bytes, bytearray, memoryview)):
        data = bytes(source)
    elif hasattr(source, "writeto"):
        buffer = io.BytesIO()
        anything.writeto(buffer, output_verify="ignore")
        data = buffer.getvalue()
    else:
        raise TypeError(f"a frame is an array, HDU, HDUList, path or bytes, not {type(source).__name__}")
    frame.id = hashlib.sha256(data).hexdigest()[:32]
    return frame, np.frombuffer(data, np.uint8)
