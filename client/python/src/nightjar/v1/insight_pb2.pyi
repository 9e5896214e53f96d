from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

CANDIDATE_STATE_CONFIRMED: CandidateState
CANDIDATE_STATE_MOVING: CandidateState
CANDIDATE_STATE_UNCONFIRMED: CandidateState
CANDIDATE_STATE_UNSPECIFIED: CandidateState
CANDIDATE_STATE_WITHDRAWN: CandidateState
DESCRIPTOR: _descriptor.FileDescriptor
OUTLOOK_GROWING: Outlook
OUTLOOK_REACHED: Outlook
OUTLOOK_STALLED: Outlook
OUTLOOK_UNDETECTED: Outlook
OUTLOOK_UNSPECIFIED: Outlook
OUTLOOK_WAITING: Outlook

class Candidate(_message.Message):
    __slots__ = ["first_stacked", "id", "measured", "reason", "state"]
    FIRST_STACKED_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    MEASURED_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    first_stacked: int
    id: int
    measured: DifferenceFlux
    reason: str
    state: CandidateState
    def __init__(self, id: _Optional[int] = ..., state: _Optional[_Union[CandidateState, str]] = ..., measured: _Optional[_Union[DifferenceFlux, _Mapping]] = ..., reason: _Optional[str] = ..., first_stacked: _Optional[int] = ...) -> None: ...

class CandidateList(_message.Message):
    __slots__ = ["candidates", "observation_id", "stacked_frames", "targets", "template_name", "warnings"]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    STACKED_FRAMES_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    TEMPLATE_NAME_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    candidates: _containers.RepeatedCompositeFieldContainer[Candidate]
    observation_id: str
    stacked_frames: int
    targets: _containers.RepeatedCompositeFieldContainer[ForcedFlux]
    template_name: str
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, observation_id: _Optional[str] = ..., template_name: _Optional[str] = ..., stacked_frames: _Optional[int] = ..., candidates: _Optional[_Iterable[_Union[Candidate, _Mapping]]] = ..., targets: _Optional[_Iterable[_Union[ForcedFlux, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class Cutouts(_message.Message):
    __slots__ = ["difference", "reference", "science", "side", "x", "y"]
    DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    SCIENCE_FIELD_NUMBER: _ClassVar[int]
    SIDE_FIELD_NUMBER: _ClassVar[int]
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    difference: _containers.RepeatedScalarFieldContainer[float]
    reference: _containers.RepeatedScalarFieldContainer[float]
    science: _containers.RepeatedScalarFieldContainer[float]
    side: int
    x: int
    y: int
    def __init__(self, x: _Optional[int] = ..., y: _Optional[int] = ..., side: _Optional[int] = ..., science: _Optional[_Iterable[float]] = ..., reference: _Optional[_Iterable[float]] = ..., difference: _Optional[_Iterable[float]] = ...) -> None: ...

class DifferenceFlux(_message.Message):
    __slots__ = ["flux", "flux_error", "magnitude", "position", "sky", "snr"]
    FLUX_ERROR_FIELD_NUMBER: _ClassVar[int]
    FLUX_FIELD_NUMBER: _ClassVar[int]
    MAGNITUDE_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    SKY_FIELD_NUMBER: _ClassVar[int]
    SNR_FIELD_NUMBER: _ClassVar[int]
    flux: float
    flux_error: float
    magnitude: float
    position: StackPosition
    sky: SkyCoordinates
    snr: float
    def __init__(self, position: _Optional[_Union[StackPosition, _Mapping]] = ..., sky: _Optional[_Union[SkyCoordinates, _Mapping]] = ..., flux: _Optional[float] = ..., flux_error: _Optional[float] = ..., snr: _Optional[float] = ..., magnitude: _Optional[float] = ...) -> None: ...

class DifferencePoint(_message.Message):
    __slots__ = ["flux", "flux_error", "frame_id", "mjd"]
    FLUX_ERROR_FIELD_NUMBER: _ClassVar[int]
    FLUX_FIELD_NUMBER: _ClassVar[int]
    FRAME_ID_FIELD_NUMBER: _ClassVar[int]
    MJD_FIELD_NUMBER: _ClassVar[int]
    flux: float
    flux_error: float
    frame_id: str
    mjd: float
    def __init__(self, frame_id: _Optional[str] = ..., mjd: _Optional[float] = ..., flux: _Optional[float] = ..., flux_error: _Optional[float] = ...) -> None: ...

class FieldCalibration(_message.Message):
    __slots__ = ["has_wcs", "known_positions", "offset_east", "offset_north", "zero_point"]
    HAS_WCS_FIELD_NUMBER: _ClassVar[int]
    KNOWN_POSITIONS_FIELD_NUMBER: _ClassVar[int]
    OFFSET_EAST_FIELD_NUMBER: _ClassVar[int]
    OFFSET_NORTH_FIELD_NUMBER: _ClassVar[int]
    ZERO_POINT_FIELD_NUMBER: _ClassVar[int]
    has_wcs: bool
    known_positions: int
    offset_east: float
    offset_north: float
    zero_point: float
    def __init__(self, zero_point: _Optional[float] = ..., offset_east: _Optional[float] = ..., offset_north: _Optional[float] = ..., known_positions: _Optional[int] = ..., has_wcs: bool = ...) -> None: ...

class ForcedFlux(_message.Message):
    __slots__ = ["detected", "limit", "limit_magnitude", "measured", "name"]
    DETECTED_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    LIMIT_MAGNITUDE_FIELD_NUMBER: _ClassVar[int]
    MEASURED_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    detected: bool
    limit: float
    limit_magnitude: float
    measured: DifferenceFlux
    name: str
    def __init__(self, name: _Optional[str] = ..., measured: _Optional[_Union[DifferenceFlux, _Mapping]] = ..., detected: bool = ..., limit: _Optional[float] = ..., limit_magnitude: _Optional[float] = ...) -> None: ...

class Forecast(_message.Message):
    __slots__ = ["frames_left", "longest_seconds", "message", "outlook", "seconds_left", "shortest_seconds", "snr_ceiling"]
    FRAMES_LEFT_FIELD_NUMBER: _ClassVar[int]
    LONGEST_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    OUTLOOK_FIELD_NUMBER: _ClassVar[int]
    SECONDS_LEFT_FIELD_NUMBER: _ClassVar[int]
    SHORTEST_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SNR_CEILING_FIELD_NUMBER: _ClassVar[int]
    frames_left: float
    longest_seconds: float
    message: str
    outlook: Outlook
    seconds_left: float
    shortest_seconds: float
    snr_ceiling: float
    def __init__(self, outlook: _Optional[_Union[Outlook, str]] = ..., seconds_left: _Optional[float] = ..., shortest_seconds: _Optional[float] = ..., longest_seconds: _Optional[float] = ..., frames_left: _Optional[float] = ..., snr_ceiling: _Optional[float] = ..., message: _Optional[str] = ...) -> None: ...

class GetLightCurveRequest(_message.Message):
    __slots__ = ["aperture", "comparisons", "first_point", "observation_id", "position"]
    APERTURE_FIELD_NUMBER: _ClassVar[int]
    COMPARISONS_FIELD_NUMBER: _ClassVar[int]
    FIRST_POINT_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    aperture: float
    comparisons: _containers.RepeatedCompositeFieldContainer[StackPosition]
    first_point: int
    observation_id: str
    position: StackPosition
    def __init__(self, observation_id: _Optional[str] = ..., position: _Optional[_Union[StackPosition, _Mapping]] = ..., first_point: _Optional[int] = ..., comparisons: _Optional[_Iterable[_Union[StackPosition, _Mapping]]] = ..., aperture: _Optional[float] = ...) -> None: ...

class GetLightCurveResponse(_message.Message):
    __slots__ = ["aperture", "comparisons", "complete", "edition", "points", "scatter", "warnings"]
    APERTURE_FIELD_NUMBER: _ClassVar[int]
    COMPARISONS_FIELD_NUMBER: _ClassVar[int]
    COMPLETE_FIELD_NUMBER: _ClassVar[int]
    EDITION_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    SCATTER_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    aperture: float
    comparisons: _containers.RepeatedCompositeFieldContainer[StackPosition]
    complete: bool
    edition: int
    points: _containers.RepeatedCompositeFieldContainer[LightCurvePoint]
    scatter: float
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, points: _Optional[_Iterable[_Union[LightCurvePoint, _Mapping]]] = ..., comparisons: _Optional[_Iterable[_Union[StackPosition, _Mapping]]] = ..., complete: bool = ..., edition: _Optional[int] = ..., aperture: _Optional[float] = ..., scatter: _Optional[float] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class GetSpectrumRequest(_message.Message):
    __slots__ = ["observation_id", "slit_position"]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    SLIT_POSITION_FIELD_NUMBER: _ClassVar[int]
    observation_id: str
    slit_position: float
    def __init__(self, observation_id: _Optional[str] = ..., slit_position: _Optional[float] = ...) -> None: ...

class GetSpectrumResponse(_message.Message):
    __slots__ = ["first_wavelength", "objects", "placed", "slits", "spectrum", "wavelength_step"]
    FIRST_WAVELENGTH_FIELD_NUMBER: _ClassVar[int]
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    PLACED_FIELD_NUMBER: _ClassVar[int]
    SLITS_FIELD_NUMBER: _ClassVar[int]
    SPECTRUM_FIELD_NUMBER: _ClassVar[int]
    WAVELENGTH_STEP_FIELD_NUMBER: _ClassVar[int]
    first_wavelength: float
    objects: _containers.RepeatedCompositeFieldContainer[SlitObject]
    placed: _containers.RepeatedScalarFieldContainer[float]
    slits: _containers.RepeatedCompositeFieldContainer[SlitExtent]
    spectrum: Spectrum
    wavelength_step: float
    def __init__(self, slits: _Optional[_Iterable[_Union[SlitExtent, _Mapping]]] = ..., objects: _Optional[_Iterable[_Union[SlitObject, _Mapping]]] = ..., spectrum: _Optional[_Union[Spectrum, _Mapping]] = ..., placed: _Optional[_Iterable[float]] = ..., first_wavelength: _Optional[float] = ..., wavelength_step: _Optional[float] = ...) -> None: ...

class GrowthPoint(_message.Message):
    __slots__ = ["exposure", "frames", "snr"]
    EXPOSURE_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    SNR_FIELD_NUMBER: _ClassVar[int]
    exposure: float
    frames: int
    snr: float
    def __init__(self, frames: _Optional[int] = ..., exposure: _Optional[float] = ..., snr: _Optional[float] = ...) -> None: ...

class IdentifyStarRequest(_message.Message):
    __slots__ = ["forget", "magnitude", "observation_id", "position", "sky"]
    FORGET_FIELD_NUMBER: _ClassVar[int]
    MAGNITUDE_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    SKY_FIELD_NUMBER: _ClassVar[int]
    forget: bool
    magnitude: float
    observation_id: str
    position: StackPosition
    sky: SkyCoordinates
    def __init__(self, observation_id: _Optional[str] = ..., position: _Optional[_Union[StackPosition, _Mapping]] = ..., magnitude: _Optional[float] = ..., sky: _Optional[_Union[SkyCoordinates, _Mapping]] = ..., forget: bool = ...) -> None: ...

class IdentifyStarResponse(_message.Message):
    __slots__ = ["calibration"]
    CALIBRATION_FIELD_NUMBER: _ClassVar[int]
    calibration: FieldCalibration
    def __init__(self, calibration: _Optional[_Union[FieldCalibration, _Mapping]] = ...) -> None: ...

class InspectCandidateRequest(_message.Message):
    __slots__ = ["id", "observation_id", "target"]
    ID_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    id: int
    observation_id: str
    target: str
    def __init__(self, observation_id: _Optional[str] = ..., id: _Optional[int] = ..., target: _Optional[str] = ...) -> None: ...

class InspectCandidateResponse(_message.Message):
    __slots__ = ["complete", "curve", "cutouts"]
    COMPLETE_FIELD_NUMBER: _ClassVar[int]
    CURVE_FIELD_NUMBER: _ClassVar[int]
    CUTOUTS_FIELD_NUMBER: _ClassVar[int]
    complete: bool
    curve: _containers.RepeatedCompositeFieldContainer[DifferencePoint]
    cutouts: Cutouts
    def __init__(self, cutouts: _Optional[_Union[Cutouts, _Mapping]] = ..., curve: _Optional[_Iterable[_Union[DifferencePoint, _Mapping]]] = ..., complete: bool = ...) -> None: ...

class LightCurvePoint(_message.Message):
    __slots__ = ["airmass", "bjd_tdb", "error", "flags", "flux", "frame_id", "fwhm", "relative", "x", "y"]
    AIRMASS_FIELD_NUMBER: _ClassVar[int]
    BJD_TDB_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    FLAGS_FIELD_NUMBER: _ClassVar[int]
    FLUX_FIELD_NUMBER: _ClassVar[int]
    FRAME_ID_FIELD_NUMBER: _ClassVar[int]
    FWHM_FIELD_NUMBER: _ClassVar[int]
    RELATIVE_FIELD_NUMBER: _ClassVar[int]
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    airmass: float
    bjd_tdb: float
    error: float
    flags: int
    flux: float
    frame_id: str
    fwhm: float
    relative: float
    x: float
    y: float
    def __init__(self, frame_id: _Optional[str] = ..., flux: _Optional[float] = ..., relative: _Optional[float] = ..., error: _Optional[float] = ..., bjd_tdb: _Optional[float] = ..., airmass: _Optional[float] = ..., x: _Optional[float] = ..., y: _Optional[float] = ..., fwhm: _Optional[float] = ..., flags: _Optional[int] = ...) -> None: ...

class ListCandidatesRequest(_message.Message):
    __slots__ = ["observation_id"]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    observation_id: str
    def __init__(self, observation_id: _Optional[str] = ...) -> None: ...

class ListCandidatesResponse(_message.Message):
    __slots__ = ["list"]
    LIST_FIELD_NUMBER: _ClassVar[int]
    list: CandidateList
    def __init__(self, list: _Optional[_Union[CandidateList, _Mapping]] = ...) -> None: ...

class ListTargetsRequest(_message.Message):
    __slots__ = ["observation_id"]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    observation_id: str
    def __init__(self, observation_id: _Optional[str] = ...) -> None: ...

class ListTargetsResponse(_message.Message):
    __slots__ = ["targets"]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    targets: _containers.RepeatedCompositeFieldContainer[Target]
    def __init__(self, targets: _Optional[_Iterable[_Union[Target, _Mapping]]] = ...) -> None: ...

class MarkTargetRequest(_message.Message):
    __slots__ = ["goal", "name", "numbered", "observation_id", "position", "range", "sky"]
    GOAL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NUMBERED_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    RANGE_FIELD_NUMBER: _ClassVar[int]
    SKY_FIELD_NUMBER: _ClassVar[int]
    goal: float
    name: str
    numbered: bool
    observation_id: str
    position: StackPosition
    range: SpectralRange
    sky: SkyCoordinates
    def __init__(self, observation_id: _Optional[str] = ..., name: _Optional[str] = ..., position: _Optional[_Union[StackPosition, _Mapping]] = ..., sky: _Optional[_Union[SkyCoordinates, _Mapping]] = ..., range: _Optional[_Union[SpectralRange, _Mapping]] = ..., goal: _Optional[float] = ..., numbered: bool = ...) -> None: ...

class MarkTargetResponse(_message.Message):
    __slots__ = ["target"]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    target: Target
    def __init__(self, target: _Optional[_Union[Target, _Mapping]] = ...) -> None: ...

class MeasureStarRequest(_message.Message):
    __slots__ = ["observation_id", "position", "reach"]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    REACH_FIELD_NUMBER: _ClassVar[int]
    observation_id: str
    position: StackPosition
    reach: float
    def __init__(self, observation_id: _Optional[str] = ..., position: _Optional[_Union[StackPosition, _Mapping]] = ..., reach: _Optional[float] = ...) -> None: ...

class MeasureStarResponse(_message.Message):
    __slots__ = ["star"]
    STAR_FIELD_NUMBER: _ClassVar[int]
    star: Star
    def __init__(self, star: _Optional[_Union[Star, _Mapping]] = ...) -> None: ...

class PlaceObjectRequest(_message.Message):
    __slots__ = ["observation_id", "remove", "slit_position"]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    REMOVE_FIELD_NUMBER: _ClassVar[int]
    SLIT_POSITION_FIELD_NUMBER: _ClassVar[int]
    observation_id: str
    remove: bool
    slit_position: float
    def __init__(self, observation_id: _Optional[str] = ..., slit_position: _Optional[float] = ..., remove: bool = ...) -> None: ...

class PlaceObjectResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ProfilePoint(_message.Message):
    __slots__ = ["radius", "value"]
    RADIUS_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    radius: float
    value: float
    def __init__(self, radius: _Optional[float] = ..., value: _Optional[float] = ...) -> None: ...

class RemoveTargetRequest(_message.Message):
    __slots__ = ["name", "observation_id"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    name: str
    observation_id: str
    def __init__(self, observation_id: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class RemoveTargetResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class SkyCoordinates(_message.Message):
    __slots__ = ["dec", "ra"]
    DEC_FIELD_NUMBER: _ClassVar[int]
    RA_FIELD_NUMBER: _ClassVar[int]
    dec: float
    ra: float
    def __init__(self, ra: _Optional[float] = ..., dec: _Optional[float] = ...) -> None: ...

class SlitExtent(_message.Message):
    __slots__ = ["high", "longest", "low", "shortest"]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    LONGEST_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    SHORTEST_FIELD_NUMBER: _ClassVar[int]
    high: float
    longest: float
    low: float
    shortest: float
    def __init__(self, low: _Optional[float] = ..., high: _Optional[float] = ..., shortest: _Optional[float] = ..., longest: _Optional[float] = ...) -> None: ...

class SlitObject(_message.Message):
    __slots__ = ["fwhm", "placed", "slit_position", "snr"]
    FWHM_FIELD_NUMBER: _ClassVar[int]
    PLACED_FIELD_NUMBER: _ClassVar[int]
    SLIT_POSITION_FIELD_NUMBER: _ClassVar[int]
    SNR_FIELD_NUMBER: _ClassVar[int]
    fwhm: float
    placed: bool
    slit_position: float
    snr: float
    def __init__(self, slit_position: _Optional[float] = ..., placed: bool = ..., fwhm: _Optional[float] = ..., snr: _Optional[float] = ...) -> None: ...

class SpectralRange(_message.Message):
    __slots__ = ["bin", "high", "low", "slit_position"]
    BIN_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    SLIT_POSITION_FIELD_NUMBER: _ClassVar[int]
    bin: float
    high: float
    low: float
    slit_position: float
    def __init__(self, low: _Optional[float] = ..., high: _Optional[float] = ..., slit_position: _Optional[float] = ..., bin: _Optional[float] = ...) -> None: ...

class Spectrum(_message.Message):
    __slots__ = ["counts", "counts_error", "flux", "flux_error", "object", "sky", "wavelength"]
    COUNTS_ERROR_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    FLUX_ERROR_FIELD_NUMBER: _ClassVar[int]
    FLUX_FIELD_NUMBER: _ClassVar[int]
    OBJECT_FIELD_NUMBER: _ClassVar[int]
    SKY_FIELD_NUMBER: _ClassVar[int]
    WAVELENGTH_FIELD_NUMBER: _ClassVar[int]
    counts: _containers.RepeatedScalarFieldContainer[float]
    counts_error: _containers.RepeatedScalarFieldContainer[float]
    flux: _containers.RepeatedScalarFieldContainer[float]
    flux_error: _containers.RepeatedScalarFieldContainer[float]
    object: int
    sky: _containers.RepeatedScalarFieldContainer[float]
    wavelength: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, object: _Optional[int] = ..., wavelength: _Optional[_Iterable[float]] = ..., counts: _Optional[_Iterable[float]] = ..., counts_error: _Optional[_Iterable[float]] = ..., sky: _Optional[_Iterable[float]] = ..., flux: _Optional[_Iterable[float]] = ..., flux_error: _Optional[_Iterable[float]] = ...) -> None: ...

class StackPosition(_message.Message):
    __slots__ = ["x", "y"]
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    x: float
    y: float
    def __init__(self, x: _Optional[float] = ..., y: _Optional[float] = ...) -> None: ...

class Star(_message.Message):
    __slots__ = ["fit", "flux", "flux_error", "fwhm", "fwhm_arcsec", "magnitude", "magnitude_error", "position", "profile", "saturated", "sky", "snr"]
    FIT_FIELD_NUMBER: _ClassVar[int]
    FLUX_ERROR_FIELD_NUMBER: _ClassVar[int]
    FLUX_FIELD_NUMBER: _ClassVar[int]
    FWHM_ARCSEC_FIELD_NUMBER: _ClassVar[int]
    FWHM_FIELD_NUMBER: _ClassVar[int]
    MAGNITUDE_ERROR_FIELD_NUMBER: _ClassVar[int]
    MAGNITUDE_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    SATURATED_FIELD_NUMBER: _ClassVar[int]
    SKY_FIELD_NUMBER: _ClassVar[int]
    SNR_FIELD_NUMBER: _ClassVar[int]
    fit: _containers.RepeatedCompositeFieldContainer[ProfilePoint]
    flux: float
    flux_error: float
    fwhm: float
    fwhm_arcsec: float
    magnitude: float
    magnitude_error: float
    position: StackPosition
    profile: _containers.RepeatedCompositeFieldContainer[ProfilePoint]
    saturated: bool
    sky: SkyCoordinates
    snr: float
    def __init__(self, position: _Optional[_Union[StackPosition, _Mapping]] = ..., sky: _Optional[_Union[SkyCoordinates, _Mapping]] = ..., fwhm: _Optional[float] = ..., fwhm_arcsec: _Optional[float] = ..., flux: _Optional[float] = ..., magnitude: _Optional[float] = ..., snr: _Optional[float] = ..., saturated: bool = ..., profile: _Optional[_Iterable[_Union[ProfilePoint, _Mapping]]] = ..., fit: _Optional[_Iterable[_Union[ProfilePoint, _Mapping]]] = ..., magnitude_error: _Optional[float] = ..., flux_error: _Optional[float] = ...) -> None: ...

class Target(_message.Message):
    __slots__ = ["aperture", "flux", "forecast", "goal", "growth", "growth_complete", "name", "noise", "position", "range", "rebuilding", "sky", "snr"]
    APERTURE_FIELD_NUMBER: _ClassVar[int]
    FLUX_FIELD_NUMBER: _ClassVar[int]
    FORECAST_FIELD_NUMBER: _ClassVar[int]
    GOAL_FIELD_NUMBER: _ClassVar[int]
    GROWTH_COMPLETE_FIELD_NUMBER: _ClassVar[int]
    GROWTH_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NOISE_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    RANGE_FIELD_NUMBER: _ClassVar[int]
    REBUILDING_FIELD_NUMBER: _ClassVar[int]
    SKY_FIELD_NUMBER: _ClassVar[int]
    SNR_FIELD_NUMBER: _ClassVar[int]
    aperture: float
    flux: float
    forecast: Forecast
    goal: float
    growth: _containers.RepeatedCompositeFieldContainer[GrowthPoint]
    growth_complete: bool
    name: str
    noise: float
    position: StackPosition
    range: SpectralRange
    rebuilding: bool
    sky: SkyCoordinates
    snr: float
    def __init__(self, name: _Optional[str] = ..., goal: _Optional[float] = ..., position: _Optional[_Union[StackPosition, _Mapping]] = ..., sky: _Optional[_Union[SkyCoordinates, _Mapping]] = ..., snr: _Optional[float] = ..., flux: _Optional[float] = ..., noise: _Optional[float] = ..., aperture: _Optional[float] = ..., forecast: _Optional[_Union[Forecast, _Mapping]] = ..., growth: _Optional[_Iterable[_Union[GrowthPoint, _Mapping]]] = ..., growth_complete: bool = ..., range: _Optional[_Union[SpectralRange, _Mapping]] = ..., rebuilding: bool = ...) -> None: ...

class Outlook(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class CandidateState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
