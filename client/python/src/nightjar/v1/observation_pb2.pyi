from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
OBSERVATION_STATE_FINISHED: ObservationState
OBSERVATION_STATE_FINISHING: ObservationState
OBSERVATION_STATE_OPEN: ObservationState
OBSERVATION_STATE_UNSPECIFIED: ObservationState
PRODUCT_KIND_FINISHED_STACK: ProductKind
PRODUCT_KIND_LIVE_STACK: ProductKind
PRODUCT_KIND_MASTER: ProductKind
PRODUCT_KIND_PREVIEW: ProductKind
PRODUCT_KIND_RAW_FRAME: ProductKind
PRODUCT_KIND_REDUCED_FRAME: ProductKind
PRODUCT_KIND_STACK: ProductKind
PRODUCT_KIND_UNSPECIFIED: ProductKind
VERDICT_DOUBTFUL: Verdict
VERDICT_GOOD: Verdict
VERDICT_UNSPECIFIED: Verdict

class Observation(_message.Message):
    __slots__ = ["candidates", "detector", "device", "filter", "frames", "further_stacks", "id", "kind", "name", "night", "opened", "products", "rebuilding", "recipe", "refining", "revision", "stack", "stack_revision", "state", "target", "template_name", "updated", "workspace"]
    class FurtherStacksEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: StackSummary
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[StackSummary, _Mapping]] = ...) -> None: ...
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    DETECTOR_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    FURTHER_STACKS_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NIGHT_FIELD_NUMBER: _ClassVar[int]
    OPENED_FIELD_NUMBER: _ClassVar[int]
    PRODUCTS_FIELD_NUMBER: _ClassVar[int]
    REBUILDING_FIELD_NUMBER: _ClassVar[int]
    RECIPE_FIELD_NUMBER: _ClassVar[int]
    REFINING_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    STACK_FIELD_NUMBER: _ClassVar[int]
    STACK_REVISION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    TEMPLATE_NAME_FIELD_NUMBER: _ClassVar[int]
    UPDATED_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    candidates: int
    detector: str
    device: str
    filter: str
    frames: int
    further_stacks: _containers.MessageMap[str, StackSummary]
    id: str
    kind: str
    name: str
    night: str
    opened: _timestamp_pb2.Timestamp
    products: _containers.RepeatedScalarFieldContainer[str]
    rebuilding: bool
    recipe: str
    refining: bool
    revision: int
    stack: StackSummary
    stack_revision: int
    state: ObservationState
    target: str
    template_name: str
    updated: _timestamp_pb2.Timestamp
    workspace: str
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., workspace: _Optional[str] = ..., detector: _Optional[str] = ..., target: _Optional[str] = ..., filter: _Optional[str] = ..., recipe: _Optional[str] = ..., device: _Optional[str] = ..., state: _Optional[_Union[ObservationState, str]] = ..., revision: _Optional[int] = ..., stack_revision: _Optional[int] = ..., frames: _Optional[int] = ..., stack: _Optional[_Union[StackSummary, _Mapping]] = ..., opened: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., updated: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., refining: bool = ..., kind: _Optional[str] = ..., products: _Optional[_Iterable[str]] = ..., further_stacks: _Optional[_Mapping[str, StackSummary]] = ..., template_name: _Optional[str] = ..., candidates: _Optional[int] = ..., rebuilding: bool = ..., night: _Optional[str] = ...) -> None: ...

class ProductChunk(_message.Message):
    __slots__ = ["data", "info", "shared"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    INFO_FIELD_NUMBER: _ClassVar[int]
    SHARED_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    info: ProductInfo
    shared: bool
    def __init__(self, info: _Optional[_Union[ProductInfo, _Mapping]] = ..., data: _Optional[bytes] = ..., shared: bool = ...) -> None: ...

class ProductInfo(_message.Message):
    __slots__ = ["collection", "file_name", "frame_id", "kind", "name", "observation_id", "revision", "size", "stacked_frames"]
    COLLECTION_FIELD_NUMBER: _ClassVar[int]
    FILE_NAME_FIELD_NUMBER: _ClassVar[int]
    FRAME_ID_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    STACKED_FRAMES_FIELD_NUMBER: _ClassVar[int]
    collection: str
    file_name: str
    frame_id: str
    kind: ProductKind
    name: str
    observation_id: str
    revision: int
    size: int
    stacked_frames: int
    def __init__(self, kind: _Optional[_Union[ProductKind, str]] = ..., size: _Optional[int] = ..., file_name: _Optional[str] = ..., observation_id: _Optional[str] = ..., frame_id: _Optional[str] = ..., revision: _Optional[int] = ..., stacked_frames: _Optional[int] = ..., name: _Optional[str] = ..., collection: _Optional[str] = ...) -> None: ...

class SolvedField(_message.Message):
    __slots__ = ["angle", "dec", "mirrored", "ra", "residual", "scale", "stars"]
    ANGLE_FIELD_NUMBER: _ClassVar[int]
    DEC_FIELD_NUMBER: _ClassVar[int]
    MIRRORED_FIELD_NUMBER: _ClassVar[int]
    RA_FIELD_NUMBER: _ClassVar[int]
    RESIDUAL_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    STARS_FIELD_NUMBER: _ClassVar[int]
    angle: float
    dec: float
    mirrored: bool
    ra: float
    residual: float
    scale: float
    stars: int
    def __init__(self, ra: _Optional[float] = ..., dec: _Optional[float] = ..., scale: _Optional[float] = ..., angle: _Optional[float] = ..., mirrored: bool = ..., stars: _Optional[int] = ..., residual: _Optional[float] = ...) -> None: ...

class StackSummary(_message.Message):
    __slots__ = ["depth", "depth_magnitude", "doubts", "exposure", "frames", "fwhm", "height", "noise", "origin_x", "origin_y", "solved", "to_stack", "verdict", "warnings", "width", "zero_point"]
    DEPTH_FIELD_NUMBER: _ClassVar[int]
    DEPTH_MAGNITUDE_FIELD_NUMBER: _ClassVar[int]
    DOUBTS_FIELD_NUMBER: _ClassVar[int]
    EXPOSURE_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    FWHM_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    NOISE_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_X_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_Y_FIELD_NUMBER: _ClassVar[int]
    SOLVED_FIELD_NUMBER: _ClassVar[int]
    TO_STACK_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    ZERO_POINT_FIELD_NUMBER: _ClassVar[int]
    depth: float
    depth_magnitude: float
    doubts: _containers.RepeatedScalarFieldContainer[str]
    exposure: float
    frames: int
    fwhm: float
    height: int
    noise: float
    origin_x: int
    origin_y: int
    solved: SolvedField
    to_stack: _containers.RepeatedScalarFieldContainer[float]
    verdict: Verdict
    warnings: _containers.RepeatedScalarFieldContainer[str]
    width: int
    zero_point: ZeroPoint
    def __init__(self, width: _Optional[int] = ..., height: _Optional[int] = ..., origin_x: _Optional[int] = ..., origin_y: _Optional[int] = ..., frames: _Optional[int] = ..., exposure: _Optional[float] = ..., noise: _Optional[float] = ..., fwhm: _Optional[float] = ..., depth: _Optional[float] = ..., depth_magnitude: _Optional[float] = ..., warnings: _Optional[_Iterable[str]] = ..., to_stack: _Optional[_Iterable[float]] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., doubts: _Optional[_Iterable[str]] = ..., solved: _Optional[_Union[SolvedField, _Mapping]] = ..., zero_point: _Optional[_Union[ZeroPoint, _Mapping]] = ...) -> None: ...

class ZeroPoint(_message.Message):
    __slots__ = ["colour", "colour_term", "colour_term_error", "error", "magnitude", "stars"]
    COLOUR_FIELD_NUMBER: _ClassVar[int]
    COLOUR_TERM_ERROR_FIELD_NUMBER: _ClassVar[int]
    COLOUR_TERM_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    MAGNITUDE_FIELD_NUMBER: _ClassVar[int]
    STARS_FIELD_NUMBER: _ClassVar[int]
    colour: float
    colour_term: float
    colour_term_error: float
    error: float
    magnitude: float
    stars: int
    def __init__(self, magnitude: _Optional[float] = ..., error: _Optional[float] = ..., colour_term: _Optional[float] = ..., colour_term_error: _Optional[float] = ..., colour: _Optional[float] = ..., stars: _Optional[int] = ...) -> None: ...

class ObservationState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class ProductKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
