from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
DURABILITY_DURABLE: Durability
DURABILITY_FAILED: Durability
DURABILITY_NOT_KEPT: Durability
DURABILITY_PENDING: Durability
DURABILITY_UNSPECIFIED: Durability
EXPOSURE_STATUS_LOST: ExposureStatus
EXPOSURE_STATUS_NOT_SHARP: ExposureStatus
EXPOSURE_STATUS_STACKED: ExposureStatus
EXPOSURE_STATUS_UNSPECIFIED: ExposureStatus
FRAME_STATUS_CALIBRATION: FrameStatus
FRAME_STATUS_FAILED: FrameStatus
FRAME_STATUS_PENDING: FrameStatus
FRAME_STATUS_REJECTED: FrameStatus
FRAME_STATUS_STACKED: FrameStatus
FRAME_STATUS_UNSPECIFIED: FrameStatus
FRAME_TYPE_ARC: FrameType
FRAME_TYPE_BAD_PIXELS: FrameType
FRAME_TYPE_BIAS: FrameType
FRAME_TYPE_DARK: FrameType
FRAME_TYPE_FLAT: FrameType
FRAME_TYPE_LINEARITY: FrameType
FRAME_TYPE_SCIENCE: FrameType
FRAME_TYPE_SKY: FrameType
FRAME_TYPE_STANDARD: FrameType
FRAME_TYPE_TEMPLATE: FrameType
FRAME_TYPE_UNSPECIFIED: FrameType
PIXEL_TYPE_FLOAT32: PixelType
PIXEL_TYPE_FLOAT64: PixelType
PIXEL_TYPE_INT16: PixelType
PIXEL_TYPE_INT32: PixelType
PIXEL_TYPE_INT64: PixelType
PIXEL_TYPE_UINT16: PixelType
PIXEL_TYPE_UINT32: PixelType
PIXEL_TYPE_UINT8: PixelType
PIXEL_TYPE_UNSPECIFIED: PixelType

class ExposureResults(_message.Message):
    __slots__ = ["flux", "noise", "sharpness", "shift_x", "shift_y", "sky", "status", "time"]
    FLUX_FIELD_NUMBER: _ClassVar[int]
    NOISE_FIELD_NUMBER: _ClassVar[int]
    SHARPNESS_FIELD_NUMBER: _ClassVar[int]
    SHIFT_X_FIELD_NUMBER: _ClassVar[int]
    SHIFT_Y_FIELD_NUMBER: _ClassVar[int]
    SKY_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    flux: _containers.RepeatedScalarFieldContainer[float]
    noise: _containers.RepeatedScalarFieldContainer[float]
    sharpness: _containers.RepeatedScalarFieldContainer[float]
    shift_x: _containers.RepeatedScalarFieldContainer[float]
    shift_y: _containers.RepeatedScalarFieldContainer[float]
    sky: _containers.RepeatedScalarFieldContainer[float]
    status: _containers.RepeatedScalarFieldContainer[ExposureStatus]
    time: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, status: _Optional[_Iterable[_Union[ExposureStatus, str]]] = ..., time: _Optional[_Iterable[float]] = ..., shift_x: _Optional[_Iterable[float]] = ..., shift_y: _Optional[_Iterable[float]] = ..., sky: _Optional[_Iterable[float]] = ..., noise: _Optional[_Iterable[float]] = ..., flux: _Optional[_Iterable[float]] = ..., sharpness: _Optional[_Iterable[float]] = ...) -> None: ...

class Figure(_message.Message):
    __slots__ = ["description", "name", "unit"]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    description: str
    name: str
    unit: str
    def __init__(self, name: _Optional[str] = ..., unit: _Optional[str] = ..., description: _Optional[str] = ...) -> None: ...

class FrameAnswer(_message.Message):
    __slots__ = ["duplicate", "durability", "error_code", "other_detectors", "result", "revision", "sequence", "stacked_frames"]
    DUPLICATE_FIELD_NUMBER: _ClassVar[int]
    DURABILITY_FIELD_NUMBER: _ClassVar[int]
    ERROR_CODE_FIELD_NUMBER: _ClassVar[int]
    OTHER_DETECTORS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    STACKED_FRAMES_FIELD_NUMBER: _ClassVar[int]
    duplicate: bool
    durability: Durability
    error_code: int
    other_detectors: _containers.RepeatedCompositeFieldContainer[FrameResult]
    result: FrameResult
    revision: int
    sequence: int
    stacked_frames: int
    def __init__(self, sequence: _Optional[int] = ..., result: _Optional[_Union[FrameResult, _Mapping]] = ..., other_detectors: _Optional[_Iterable[_Union[FrameResult, _Mapping]]] = ..., error_code: _Optional[int] = ..., durability: _Optional[_Union[Durability, str]] = ..., duplicate: bool = ..., revision: _Optional[int] = ..., stacked_frames: _Optional[int] = ...) -> None: ...

class FrameHeader(_message.Message):
    __slots__ = ["deferred", "detector", "id", "observation_id", "path", "preferred", "raw", "shared", "size", "type"]
    DEFERRED_FIELD_NUMBER: _ClassVar[int]
    DETECTOR_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    PREFERRED_FIELD_NUMBER: _ClassVar[int]
    RAW_FIELD_NUMBER: _ClassVar[int]
    SHARED_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    deferred: bool
    detector: str
    id: str
    observation_id: str
    path: str
    preferred: bool
    raw: RawPixels
    shared: SharedSlice
    size: int
    type: FrameType
    def __init__(self, id: _Optional[str] = ..., size: _Optional[int] = ..., raw: _Optional[_Union[RawPixels, _Mapping]] = ..., path: _Optional[str] = ..., detector: _Optional[str] = ..., type: _Optional[_Union[FrameType, str]] = ..., preferred: bool = ..., observation_id: _Optional[str] = ..., deferred: bool = ..., shared: _Optional[_Union[SharedSlice, _Mapping]] = ...) -> None: ...

class FrameResult(_message.Message):
    __slots__ = ["detector", "excluded", "exposure", "exposures", "figures", "id", "observation_id", "path", "product", "provisional", "quality", "reason", "registration", "stack_depth", "stack_depth_magnitude", "start", "status", "timings", "type", "warnings", "weight"]
    class FiguresEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    DETECTOR_FIELD_NUMBER: _ClassVar[int]
    EXCLUDED_FIELD_NUMBER: _ClassVar[int]
    EXPOSURES_FIELD_NUMBER: _ClassVar[int]
    EXPOSURE_FIELD_NUMBER: _ClassVar[int]
    FIGURES_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    PRODUCT_FIELD_NUMBER: _ClassVar[int]
    PROVISIONAL_FIELD_NUMBER: _ClassVar[int]
    QUALITY_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    REGISTRATION_FIELD_NUMBER: _ClassVar[int]
    STACK_DEPTH_FIELD_NUMBER: _ClassVar[int]
    STACK_DEPTH_MAGNITUDE_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    TIMINGS_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    detector: str
    excluded: bool
    exposure: float
    exposures: ExposureResults
    figures: _containers.ScalarMap[str, float]
    id: str
    observation_id: str
    path: str
    product: str
    provisional: bool
    quality: Quality
    reason: str
    registration: Registration
    stack_depth: float
    stack_depth_magnitude: float
    start: _timestamp_pb2.Timestamp
    status: FrameStatus
    timings: Timings
    type: FrameType
    warnings: _containers.RepeatedScalarFieldContainer[str]
    weight: float
    def __init__(self, id: _Optional[str] = ..., path: _Optional[str] = ..., detector: _Optional[str] = ..., type: _Optional[_Union[FrameType, str]] = ..., status: _Optional[_Union[FrameStatus, str]] = ..., reason: _Optional[str] = ..., warnings: _Optional[_Iterable[str]] = ..., observation_id: _Optional[str] = ..., provisional: bool = ..., excluded: bool = ..., start: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., exposure: _Optional[float] = ..., quality: _Optional[_Union[Quality, _Mapping]] = ..., registration: _Optional[_Union[Registration, _Mapping]] = ..., weight: _Optional[float] = ..., stack_depth: _Optional[float] = ..., stack_depth_magnitude: _Optional[float] = ..., timings: _Optional[_Union[Timings, _Mapping]] = ..., figures: _Optional[_Mapping[str, float]] = ..., product: _Optional[str] = ..., exposures: _Optional[_Union[ExposureResults, _Mapping]] = ...) -> None: ...

class FrameStored(_message.Message):
    __slots__ = ["durability", "id", "reason", "sequence"]
    DURABILITY_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    durability: Durability
    id: str
    reason: str
    sequence: int
    def __init__(self, sequence: _Optional[int] = ..., id: _Optional[str] = ..., durability: _Optional[_Union[Durability, str]] = ..., reason: _Optional[str] = ...) -> None: ...

class Quality(_message.Message):
    __slots__ = ["ellipticity", "fwhm", "sky_level", "sky_noise", "star_count", "transparency"]
    ELLIPTICITY_FIELD_NUMBER: _ClassVar[int]
    FWHM_FIELD_NUMBER: _ClassVar[int]
    SKY_LEVEL_FIELD_NUMBER: _ClassVar[int]
    SKY_NOISE_FIELD_NUMBER: _ClassVar[int]
    STAR_COUNT_FIELD_NUMBER: _ClassVar[int]
    TRANSPARENCY_FIELD_NUMBER: _ClassVar[int]
    ellipticity: float
    fwhm: float
    sky_level: float
    sky_noise: float
    star_count: int
    transparency: float
    def __init__(self, sky_level: _Optional[float] = ..., sky_noise: _Optional[float] = ..., star_count: _Optional[int] = ..., fwhm: _Optional[float] = ..., ellipticity: _Optional[float] = ..., transparency: _Optional[float] = ...) -> None: ...

class RawPixels(_message.Message):
    __slots__ = ["big_endian", "cards", "height", "planes", "type", "width"]
    BIG_ENDIAN_FIELD_NUMBER: _ClassVar[int]
    CARDS_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    PLANES_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    big_endian: bool
    cards: _containers.RepeatedScalarFieldContainer[bytes]
    height: int
    planes: int
    type: PixelType
    width: int
    def __init__(self, type: _Optional[_Union[PixelType, str]] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., planes: _Optional[int] = ..., big_endian: bool = ..., cards: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Registration(_message.Message):
    __slots__ = ["matched_stars", "method", "residual", "rotation", "rotation_error", "shift_error", "shift_x", "shift_y", "stack_x", "stack_y"]
    MATCHED_STARS_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    RESIDUAL_FIELD_NUMBER: _ClassVar[int]
    ROTATION_ERROR_FIELD_NUMBER: _ClassVar[int]
    ROTATION_FIELD_NUMBER: _ClassVar[int]
    SHIFT_ERROR_FIELD_NUMBER: _ClassVar[int]
    SHIFT_X_FIELD_NUMBER: _ClassVar[int]
    SHIFT_Y_FIELD_NUMBER: _ClassVar[int]
    STACK_X_FIELD_NUMBER: _ClassVar[int]
    STACK_Y_FIELD_NUMBER: _ClassVar[int]
    matched_stars: int
    method: str
    residual: float
    rotation: float
    rotation_error: float
    shift_error: float
    shift_x: float
    shift_y: float
    stack_x: float
    stack_y: float
    def __init__(self, method: _Optional[str] = ..., shift_x: _Optional[float] = ..., shift_y: _Optional[float] = ..., rotation: _Optional[float] = ..., shift_error: _Optional[float] = ..., rotation_error: _Optional[float] = ..., residual: _Optional[float] = ..., matched_stars: _Optional[int] = ..., stack_x: _Optional[float] = ..., stack_y: _Optional[float] = ...) -> None: ...

class Settings(_message.Message):
    __slots__ = ["instrument", "recipe", "workspace"]
    INSTRUMENT_FIELD_NUMBER: _ClassVar[int]
    RECIPE_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    instrument: bytes
    recipe: bytes
    workspace: str
    def __init__(self, workspace: _Optional[str] = ..., recipe: _Optional[bytes] = ..., instrument: _Optional[bytes] = ...) -> None: ...

class SharedSlice(_message.Message):
    __slots__ = ["offset", "token"]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    offset: int
    token: bytes
    def __init__(self, token: _Optional[bytes] = ..., offset: _Optional[int] = ...) -> None: ...

class StepTime(_message.Message):
    __slots__ = ["name", "seconds"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    name: str
    seconds: float
    def __init__(self, name: _Optional[str] = ..., seconds: _Optional[float] = ...) -> None: ...

class Timings(_message.Message):
    __slots__ = ["decode_seconds", "download_seconds", "queue_seconds", "receive_seconds", "reduce_seconds", "steps", "total_seconds", "upload_seconds"]
    DECODE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    DOWNLOAD_SECONDS_FIELD_NUMBER: _ClassVar[int]
    QUEUE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    RECEIVE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    REDUCE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    UPLOAD_SECONDS_FIELD_NUMBER: _ClassVar[int]
    decode_seconds: float
    download_seconds: float
    queue_seconds: float
    receive_seconds: float
    reduce_seconds: float
    steps: _containers.RepeatedCompositeFieldContainer[StepTime]
    total_seconds: float
    upload_seconds: float
    def __init__(self, receive_seconds: _Optional[float] = ..., decode_seconds: _Optional[float] = ..., queue_seconds: _Optional[float] = ..., upload_seconds: _Optional[float] = ..., steps: _Optional[_Iterable[_Union[StepTime, _Mapping]]] = ..., download_seconds: _Optional[float] = ..., reduce_seconds: _Optional[float] = ..., total_seconds: _Optional[float] = ...) -> None: ...

class FrameType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class PixelType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class FrameStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class ExposureStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Durability(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
