"""The calls about targets, stars, spectra and candidates. insight.proto describes their messages."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from nightjar.v1 import insight_pb2

Pair = tuple[float, float]


def _position(pair: Pair) -> insight_pb2.StackPosition:
    x, y = pair
    return insight_pb2.StackPosition(x=x, y=y)


def _sky(pair: Pair) -> insight_pb2.SkyCoordinates:
    ra, dec = pair
    return insight_pb2.SkyCoordinates(ra=ra, dec=dec)


class InsightCalls(ABC):
    """A `position` is (x, y) in zero-based pixels, and stays put while the stack grows: without drizzling or
    distortion, it is the first frame's pixel. A `sky` is (RA, Dec) in degrees."""

    @abstractmethod
    def _call(self, method: str, **fields: Any) -> Any: ...

    def mark_target(self, observation_id: str, name: str, goal: float, *, position: Pair | None = None,
                    sky: Pair | None = None, wavelengths: Pair | None = None,
                    slit_position: float | None = None, bin: float = 0) -> insight_pb2.Target:
        """Follows a source's signal-to-noise ratio towards `goal`. Marking a name again replaces it.

        Give one of `position`, `sky` and, for a spectrum, `wavelengths` in vacuum Angstroms. With the last,
        `slit_position` picks the object, and the ratio is that of a `bin` of so many Angstroms.
        """
        if sum(place is not None for place in (position, sky, wavelengths)) != 1:
            raise ValueError("a target has one of position, sky and wavelengths")
        place: dict[str, Any] = {}
        if wavelengths is not None:
            low, high = wavelengths
            place["range"] = {"low": low, "high": high, "slit_position": slit_position, "bin": bin}
        elif slit_position is not None or bin:
            raise ValueError("slit_position and bin go with wavelengths")
        elif sky is not None:
            place["sky"] = _sky(sky)
        elif position is not None:
            place["position"] = _position(position)
        response: insight_pb2.MarkTargetResponse = self._call(
            "MarkTarget", observation_id=observation_id, name=name, goal=goal, **place)
        return response.target

    def targets(self, observation_id: str) -> list[insight_pb2.Target]:
        """As of the present live stack, each with its `snr` and `forecast`."""
        return list(self._call("ListTargets", observation_id=observation_id).targets)

    def remove_target(self, observation_id: str, name: str) -> None:
        self._call("RemoveTarget", observation_id=observation_id, name=name)

    def measure_star(self, observation_id: str, position: Pair, *, reach: float = 3) -> insight_pb2.Star:
        """The brightest source in the live stack within `reach` pixels."""
        response: insight_pb2.MeasureStarResponse = self._call(
            "MeasureStar", observation_id=observation_id, position=_position(position), reach=reach)
        return response.star

    def star_fluxes(self, observation_id: str, position: Pair, *, aperture: float = 0,
                    comparisons: Sequence[Pair] = ()) -> list[insight_pb2.LightCurvePoint]:
        """The light curve of the star centred there. Waits while earlier frames are reduced again. Without
        an aperture's radius or comparison stars, the recipe's are taken, or else the best."""
        points: list[insight_pb2.LightCurvePoint] = []
        edition = None
        while True:
            part = self._call("GetLightCurve", observation_id=observation_id, position=_position(position),
                              first_point=len(points), aperture=aperture,
                              comparisons=[_position(star) for star in comparisons])
            begun_anew, edition = bool(points) and part.edition != edition, part.edition
            points = [] if begun_anew else [*points, *part.points]
            if part.complete and not begun_anew:
                return points
            time.sleep(0.1)

    def identify_star(self, observation_id: str, position: Pair, *, magnitude: float | None = None,
                      sky: Pair | None = None) -> insight_pb2.FieldCalibration:
        """Sets the zero point from the magnitude of the star centred there, or the pointing from its place
        on the sky, or both."""
        response: insight_pb2.IdentifyStarResponse = self._call(
            "IdentifyStar", observation_id=observation_id, position=_position(position), magnitude=magnitude,
            sky=None if sky is None else _sky(sky))
        return response.calibration

    def forget_stars(self, observation_id: str) -> None:
        """Takes back every magnitude and place that `identify_star` or the page has given."""
        self._call("IdentifyStar", observation_id=observation_id, forget=True)

    def spectrum(self, observation_id: str,
                 slit_position: float | None = None) -> insight_pb2.GetSpectrumResponse:
        """The live spectrum of the object nearest to `slit_position`, or else of the likeliest target."""
        response: insight_pb2.GetSpectrumResponse = self._call(
            "GetSpectrum", observation_id=observation_id, slit_position=slit_position)
        return response

    def place_object(self, observation_id: str, slit_position: float, *, remove: bool = False) -> None:
        """Has a spectrum extracted at this place on the slit, or takes such a place away."""
        self._call("PlaceObject", observation_id=observation_id, slit_position=slit_position, remove=remove)

    def candidates(self, observation_id: str) -> insight_pb2.CandidateList:
        """What differed from the template at the last comparison, and the marked targets' forced fluxes."""
        response: insight_pb2.ListCandidatesResponse = self._call(
            "ListCandidates", observation_id=observation_id)
        return response.list

    def inspect_candidate(self, observation_id: str,
                          subject: int | str) -> insight_pb2.InspectCandidateResponse:
        """The cut-outs and the light curve of a candidate, by its id, or of a marked target, by its name.
        Waits while earlier frames are reduced again."""
        named = {"target" if isinstance(subject, str) else "id": subject}
        while True:
            response: insight_pb2.InspectCandidateResponse = self._call(
                "InspectCandidate", observation_id=observation_id, **named)
            if response.complete:
                return response
            time.sleep(0.1)
