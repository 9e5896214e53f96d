"""What the daemon gives back."""

from __future__ import annotations

import io
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from nightjar._product_link import ProductLink
from nightjar.v1 import frame_pb2, insight_pb2, observation_pb2

if TYPE_CHECKING:
    from astropy.io.fits import HDUList
    from astropy.nddata import CCDData
    from astropy.table import Table

COLOURS = ("red", "green", "blue")


def short_name(message: Any, enum_field: str) -> str:
    """ "stacked" for FRAME_STATUS_STACKED."""
    enum = message.DESCRIPTOR.fields_by_name[enum_field].enum_type
    value = enum.values_by_number.get(getattr(message, enum_field), enum.values[0])
    return str(value.name.removeprefix(enum.values[0].name.removesuffix("UNSPECIFIED")).lower())


@dataclass(frozen=True)
class Answer:
    """What became of a frame."""

    id: str
    status: str  #: "stacked", "calibration", "rejected", "failed" or "pending"
    reason: str  #: why it was rejected or failed
    observation_id: str  #: empty for calibration and unreadable frames
    stacked_frames: int  #: in the live stack, with this one
    duplicate: bool  #: the daemon already had it
    result: frame_pb2.FrameResult = field(repr=False)  #: quality, registration, warnings and timings
    other_detectors: tuple[frame_pb2.FrameResult, ...] = field(repr=False)  #: or exposures, of one file

    @classmethod
    def of(cls, answer: frame_pb2.FrameAnswer) -> Answer:
        result = answer.result
        return cls(result.id, short_name(result, "status"), result.reason, result.observation_id,
                   answer.stacked_frames, answer.duplicate, result, tuple(answer.other_detectors))

    @property
    def centre(self) -> tuple[float, float] | None:
        """The frame's solved centre: RA and Dec in degrees, ICRS. None when it was not solved."""
        return self._figures("solved_ra", "solved_dec")

    @property
    def offset(self) -> tuple[float, float] | None:
        """Arcseconds east and north, of `centre` from the header's pointing. None without either."""
        return self._figures("offset_east", "offset_north")

    def _figures(self, first: str, second: str) -> tuple[float, float] | None:
        figures = self.result.figures
        return (figures[first], figures[second]) if first in figures else None


@dataclass(frozen=True)
class Product:
    """A FITS, CSV or PNG file in memory. `hdulist`, `table` and `ccddata` need astropy."""

    info: observation_pb2.ProductInfo
    data: bytes | memoryview = field(repr=False)  #: a view only from `watch` with `shared_memory`

    @property
    def kind(self) -> str:
        """ "live_stack", "finished_stack", "reduced_frame", "raw_frame", "master" or "preview"."""
        return short_name(self.info, "kind")

    @property
    def name(self) -> str:
        """Which of the observation's products it is, such as "stack". Empty for frames and masters."""
        return self.info.name

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        with open(path, "wb" if overwrite else "xb") as file:
            file.write(self.data)

    def hdulist(self) -> HDUList:
        from astropy.io import fits

        return fits.open(io.BytesIO(self.data), lazy_load_hdus=False)

    def table(self, name: str = "CURVES") -> Table:
        """One of a FITS product's tables, with its units."""
        from astropy.table import Table

        return Table.read(self.hdulist()[name])

    def ccddata(self, colour: str | None = None) -> CCDData:
        """SCI with its unit and WCS, VAR as the uncertainty, and a mask wherever DQ is not 0.

        A colour product is a cube, of which `colour` picks one plane: "red", "green" or "blue".
        """
        from astropy.nddata import CCDData, VarianceUncertainty
        from astropy.wcs import WCS

        hdus = self.hdulist()
        science = hdus["SCI"]
        if colour is not None and (science.data.ndim != 3 or colour not in COLOURS):
            raise ValueError(f"the product has no colour {colour!r}")
        plane = ... if colour is None else COLOURS.index(colour)
        return CCDData(
            science.data[plane].astype(np.float32),
            unit=science.header.get("BUNIT", "ADU/s").replace("ADU", "adu"),
            uncertainty=VarianceUncertainty(hdus["VAR"].data[plane].astype("f4")) if "VAR" in hdus else None,
            mask=hdus["DQ"].data[plane] != 0 if "DQ" in hdus else None,
            wcs=WCS(science.header, naxis=2) if "CTYPE1" in science.header else None,
            meta=science.header)


@dataclass(frozen=True)
class Finished:
    observation: observation_pb2.Observation
    frames: list[frame_pb2.FrameResult]  #: by start time and then id
    stack: Product | None  #: None when no frame could be stacked, or it was not asked for
    reduced: list[Product]  #: empty unless asked for
    products: dict[str, Product] = field(default_factory=dict)  #: those that were sent, by name


@dataclass(frozen=True)
class Update:
    """A change to an observation, or a product that was asked for and shows it."""

    observation: observation_pb2.Observation  #: as last told
    frames: list[frame_pb2.FrameResult]  #: new since the last update; empty beside a product
    product: Product | None = None
    candidates: insight_pb2.CandidateList | None = None  #: if asked for, those that changed


class ProductJoiner:
    def __init__(self) -> None:
        self._info = observation_pb2.ProductInfo()
        self._buffer = io.BytesIO()
        self.link: ProductLink | None = None

    def add(self, chunk: observation_pb2.ProductChunk) -> Product | None:
        """Gives the product with its last chunk."""
        if chunk.shared and self.link:
            return Product(chunk.info, self.link.take(chunk.info.size))
        if chunk.HasField("info"):
            self._info, self._buffer = chunk.info, io.BytesIO()
        self._buffer.write(chunk.data)
        whole = self._buffer.tell() == self._info.size
        return Product(self._info, self._buffer.getvalue()) if whole else None
