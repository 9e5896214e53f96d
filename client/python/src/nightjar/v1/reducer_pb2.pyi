from google.protobuf import timestamp_pb2 as _timestamp_pb2
from nightjar.v1 import frame_pb2 as _frame_pb2
from nightjar.v1 import insight_pb2 as _insight_pb2
from nightjar.v1 import observation_pb2 as _observation_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CaughtUp(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Checkpoint(_message.Message):
    __slots__ = ["other_frames", "time"]
    OTHER_FRAMES_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    other_frames: int
    time: _timestamp_pb2.Timestamp
    def __init__(self, other_frames: _Optional[int] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class DeleteObservationRequest(_message.Message):
    __slots__ = ["even_if_open", "observation_id"]
    EVEN_IF_OPEN_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    even_if_open: bool
    observation_id: str
    def __init__(self, observation_id: _Optional[str] = ..., even_if_open: bool = ...) -> None: ...

class DeleteObservationResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class DeleteWorkspaceRequest(_message.Message):
    __slots__ = ["workspace"]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    def __init__(self, workspace: _Optional[str] = ...) -> None: ...

class DeleteWorkspaceResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class DescribeObservationRequest(_message.Message):
    __slots__ = ["first_frame", "observation_id"]
    FIRST_FRAME_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    first_frame: int
    observation_id: str
    def __init__(self, observation_id: _Optional[str] = ..., first_frame: _Optional[int] = ...) -> None: ...

class DescribeObservationResponse(_message.Message):
    __slots__ = ["figures", "frames", "observation", "recipe"]
    FIGURES_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_FIELD_NUMBER: _ClassVar[int]
    RECIPE_FIELD_NUMBER: _ClassVar[int]
    figures: _containers.RepeatedCompositeFieldContainer[_frame_pb2.Figure]
    frames: _containers.RepeatedCompositeFieldContainer[_frame_pb2.FrameResult]
    observation: _observation_pb2.Observation
    recipe: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, observation: _Optional[_Union[_observation_pb2.Observation, _Mapping]] = ..., frames: _Optional[_Iterable[_Union[_frame_pb2.FrameResult, _Mapping]]] = ..., recipe: _Optional[_Iterable[str]] = ..., figures: _Optional[_Iterable[_Union[_frame_pb2.Figure, _Mapping]]] = ...) -> None: ...

class DeviceStatus(_message.Message):
    __slots__ = ["description", "detectors", "memory_in_use", "memory_reserved", "memory_total", "name", "queued_frames"]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    DETECTORS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_IN_USE_FIELD_NUMBER: _ClassVar[int]
    MEMORY_RESERVED_FIELD_NUMBER: _ClassVar[int]
    MEMORY_TOTAL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    QUEUED_FRAMES_FIELD_NUMBER: _ClassVar[int]
    description: str
    detectors: _containers.RepeatedScalarFieldContainer[str]
    memory_in_use: int
    memory_reserved: int
    memory_total: int
    name: str
    queued_frames: int
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., memory_in_use: _Optional[int] = ..., memory_reserved: _Optional[int] = ..., memory_total: _Optional[int] = ..., queued_frames: _Optional[int] = ..., detectors: _Optional[_Iterable[str]] = ...) -> None: ...

class ExcludeFrameRequest(_message.Message):
    __slots__ = ["frame_id", "observation_id", "restore"]
    FRAME_ID_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    RESTORE_FIELD_NUMBER: _ClassVar[int]
    frame_id: str
    observation_id: str
    restore: bool
    def __init__(self, observation_id: _Optional[str] = ..., frame_id: _Optional[str] = ..., restore: bool = ...) -> None: ...

class ExcludeFrameResponse(_message.Message):
    __slots__ = ["observation"]
    OBSERVATION_FIELD_NUMBER: _ClassVar[int]
    observation: _observation_pb2.Observation
    def __init__(self, observation: _Optional[_Union[_observation_pb2.Observation, _Mapping]] = ...) -> None: ...

class FetchNightRequest(_message.Message):
    __slots__ = ["compress", "detector", "night", "state", "target", "workspace"]
    COMPRESS_FIELD_NUMBER: _ClassVar[int]
    DETECTOR_FIELD_NUMBER: _ClassVar[int]
    NIGHT_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    compress: bool
    detector: str
    night: str
    state: _observation_pb2.ObservationState
    target: str
    workspace: str
    def __init__(self, night: _Optional[str] = ..., workspace: _Optional[str] = ..., detector: _Optional[str] = ..., target: _Optional[str] = ..., state: _Optional[_Union[_observation_pb2.ObservationState, str]] = ..., compress: bool = ...) -> None: ...

class FetchNightResponse(_message.Message):
    __slots__ = ["missing", "product"]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    PRODUCT_FIELD_NUMBER: _ClassVar[int]
    missing: MissingProduct
    product: _observation_pb2.ProductChunk
    def __init__(self, product: _Optional[_Union[_observation_pb2.ProductChunk, _Mapping]] = ..., missing: _Optional[_Union[MissingProduct, _Mapping]] = ...) -> None: ...

class FetchProductRequest(_message.Message):
    __slots__ = ["compress", "csv", "frame_id", "kind", "master", "name", "observation_id", "preview_size", "workspace"]
    COMPRESS_FIELD_NUMBER: _ClassVar[int]
    CSV_FIELD_NUMBER: _ClassVar[int]
    FRAME_ID_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    MASTER_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    PREVIEW_SIZE_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    compress: bool
    csv: bool
    frame_id: str
    kind: _observation_pb2.ProductKind
    master: Master
    name: str
    observation_id: str
    preview_size: int
    workspace: str
    def __init__(self, kind: _Optional[_Union[_observation_pb2.ProductKind, str]] = ..., observation_id: _Optional[str] = ..., frame_id: _Optional[str] = ..., master: _Optional[_Union[Master, _Mapping]] = ..., workspace: _Optional[str] = ..., preview_size: _Optional[int] = ..., name: _Optional[str] = ..., csv: bool = ..., compress: bool = ...) -> None: ...

class FetchProductResponse(_message.Message):
    __slots__ = ["product"]
    PRODUCT_FIELD_NUMBER: _ClassVar[int]
    product: _observation_pb2.ProductChunk
    def __init__(self, product: _Optional[_Union[_observation_pb2.ProductChunk, _Mapping]] = ...) -> None: ...

class FinishObservationRequest(_message.Message):
    __slots__ = ["allow_less_calibrated", "grid", "observation_id", "placement", "send_products", "send_reduced_frames", "send_stack", "shared_pieces"]
    ALLOW_LESS_CALIBRATED_FIELD_NUMBER: _ClassVar[int]
    GRID_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    PLACEMENT_FIELD_NUMBER: _ClassVar[int]
    SEND_PRODUCTS_FIELD_NUMBER: _ClassVar[int]
    SEND_REDUCED_FRAMES_FIELD_NUMBER: _ClassVar[int]
    SEND_STACK_FIELD_NUMBER: _ClassVar[int]
    SHARED_PIECES_FIELD_NUMBER: _ClassVar[int]
    allow_less_calibrated: bool
    grid: Grid
    observation_id: str
    placement: GridPlacement
    send_products: bool
    send_reduced_frames: bool
    send_stack: bool
    shared_pieces: int
    def __init__(self, observation_id: _Optional[str] = ..., send_stack: bool = ..., send_reduced_frames: bool = ..., send_products: bool = ..., allow_less_calibrated: bool = ..., grid: _Optional[_Union[Grid, _Mapping]] = ..., placement: _Optional[_Union[GridPlacement, _Mapping]] = ..., shared_pieces: _Optional[int] = ...) -> None: ...

class FinishObservationResponse(_message.Message):
    __slots__ = ["finished", "frames", "link", "product"]
    FINISHED_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    LINK_FIELD_NUMBER: _ClassVar[int]
    PRODUCT_FIELD_NUMBER: _ClassVar[int]
    finished: _observation_pb2.Observation
    frames: FrameResults
    link: ProductLinkOffer
    product: _observation_pb2.ProductChunk
    def __init__(self, product: _Optional[_Union[_observation_pb2.ProductChunk, _Mapping]] = ..., frames: _Optional[_Union[FrameResults, _Mapping]] = ..., finished: _Optional[_Union[_observation_pb2.Observation, _Mapping]] = ..., link: _Optional[_Union[ProductLinkOffer, _Mapping]] = ...) -> None: ...

class FrameResults(_message.Message):
    __slots__ = ["frames"]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    frames: _containers.RepeatedCompositeFieldContainer[_frame_pb2.FrameResult]
    def __init__(self, frames: _Optional[_Iterable[_Union[_frame_pb2.FrameResult, _Mapping]]] = ...) -> None: ...

class GetStatusRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GetStatusResponse(_message.Message):
    __slots__ = ["devices", "disk_free_bytes", "durable", "frames", "healthy", "http_address", "max_frame_bytes", "open_observations", "problems", "spool_bytes", "uptime_seconds", "version", "watchers"]
    class FramesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    DISK_FREE_BYTES_FIELD_NUMBER: _ClassVar[int]
    DURABLE_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    HEALTHY_FIELD_NUMBER: _ClassVar[int]
    HTTP_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    MAX_FRAME_BYTES_FIELD_NUMBER: _ClassVar[int]
    OPEN_OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    SPOOL_BYTES_FIELD_NUMBER: _ClassVar[int]
    UPTIME_SECONDS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    WATCHERS_FIELD_NUMBER: _ClassVar[int]
    devices: _containers.RepeatedCompositeFieldContainer[DeviceStatus]
    disk_free_bytes: int
    durable: bool
    frames: _containers.ScalarMap[str, int]
    healthy: bool
    http_address: str
    max_frame_bytes: int
    open_observations: int
    problems: _containers.RepeatedScalarFieldContainer[str]
    spool_bytes: int
    uptime_seconds: float
    version: str
    watchers: int
    def __init__(self, version: _Optional[str] = ..., healthy: bool = ..., problems: _Optional[_Iterable[str]] = ..., uptime_seconds: _Optional[float] = ..., http_address: _Optional[str] = ..., devices: _Optional[_Iterable[_Union[DeviceStatus, _Mapping]]] = ..., durable: bool = ..., spool_bytes: _Optional[int] = ..., disk_free_bytes: _Optional[int] = ..., open_observations: _Optional[int] = ..., watchers: _Optional[int] = ..., frames: _Optional[_Mapping[str, int]] = ..., max_frame_bytes: _Optional[int] = ...) -> None: ...

class Grid(_message.Message):
    __slots__ = ["dec", "height", "ra", "to_plane", "width", "x", "y"]
    DEC_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    RA_FIELD_NUMBER: _ClassVar[int]
    TO_PLANE_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    dec: float
    height: int
    ra: float
    to_plane: _containers.RepeatedScalarFieldContainer[float]
    width: int
    x: int
    y: int
    def __init__(self, ra: _Optional[float] = ..., dec: _Optional[float] = ..., to_plane: _Optional[_Iterable[float]] = ..., x: _Optional[int] = ..., y: _Optional[int] = ..., width: _Optional[int] = ..., height: _Optional[int] = ...) -> None: ...

class GridPlacement(_message.Message):
    __slots__ = ["origin_x", "origin_y", "unit", "x", "y"]
    ORIGIN_X_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_Y_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    origin_x: float
    origin_y: float
    unit: float
    x: _containers.RepeatedScalarFieldContainer[float]
    y: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, origin_x: _Optional[float] = ..., origin_y: _Optional[float] = ..., unit: _Optional[float] = ..., x: _Optional[_Iterable[float]] = ..., y: _Optional[_Iterable[float]] = ...) -> None: ...

class ListMastersRequest(_message.Message):
    __slots__ = ["detector", "workspace"]
    DETECTOR_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    detector: str
    workspace: str
    def __init__(self, workspace: _Optional[str] = ..., detector: _Optional[str] = ...) -> None: ...

class ListMastersResponse(_message.Message):
    __slots__ = ["masters"]
    MASTERS_FIELD_NUMBER: _ClassVar[int]
    masters: _containers.RepeatedCompositeFieldContainer[Master]
    def __init__(self, masters: _Optional[_Iterable[_Union[Master, _Mapping]]] = ...) -> None: ...

class ListObservationsRequest(_message.Message):
    __slots__ = ["brief", "detector", "newest_first", "night", "page_size", "page_token", "state", "target", "workspace"]
    BRIEF_FIELD_NUMBER: _ClassVar[int]
    DETECTOR_FIELD_NUMBER: _ClassVar[int]
    NEWEST_FIRST_FIELD_NUMBER: _ClassVar[int]
    NIGHT_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    brief: bool
    detector: str
    newest_first: bool
    night: str
    page_size: int
    page_token: str
    state: _observation_pb2.ObservationState
    target: str
    workspace: str
    def __init__(self, workspace: _Optional[str] = ..., detector: _Optional[str] = ..., page_token: _Optional[str] = ..., night: _Optional[str] = ..., target: _Optional[str] = ..., state: _Optional[_Union[_observation_pb2.ObservationState, str]] = ..., newest_first: bool = ..., page_size: _Optional[int] = ..., brief: bool = ...) -> None: ...

class ListObservationsResponse(_message.Message):
    __slots__ = ["next_page_token", "observations"]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
    next_page_token: str
    observations: _containers.RepeatedCompositeFieldContainer[_observation_pb2.Observation]
    def __init__(self, observations: _Optional[_Iterable[_Union[_observation_pb2.Observation, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class LocateObservationRequest(_message.Message):
    __slots__ = ["all_frames", "observation_id"]
    ALL_FRAMES_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    all_frames: bool
    observation_id: str
    def __init__(self, observation_id: _Optional[str] = ..., all_frames: bool = ...) -> None: ...

class LocateObservationResponse(_message.Message):
    __slots__ = ["grid"]
    GRID_FIELD_NUMBER: _ClassVar[int]
    grid: Grid
    def __init__(self, grid: _Optional[_Union[Grid, _Mapping]] = ...) -> None: ...

class Master(_message.Message):
    __slots__ = ["detector", "id", "name", "night"]
    DETECTOR_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NIGHT_FIELD_NUMBER: _ClassVar[int]
    detector: str
    id: str
    name: str
    night: str
    def __init__(self, detector: _Optional[str] = ..., name: _Optional[str] = ..., id: _Optional[str] = ..., night: _Optional[str] = ...) -> None: ...

class MissingProduct(_message.Message):
    __slots__ = ["lost", "observation_id", "reason"]
    LOST_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    lost: bool
    observation_id: str
    reason: str
    def __init__(self, observation_id: _Optional[str] = ..., reason: _Optional[str] = ..., lost: bool = ...) -> None: ...

class ObservationEvent(_message.Message):
    __slots__ = ["first_frame", "frames", "observation"]
    FIRST_FRAME_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_FIELD_NUMBER: _ClassVar[int]
    first_frame: int
    frames: _containers.RepeatedCompositeFieldContainer[_frame_pb2.FrameResult]
    observation: _observation_pb2.Observation
    def __init__(self, observation: _Optional[_Union[_observation_pb2.Observation, _Mapping]] = ..., frames: _Optional[_Iterable[_Union[_frame_pb2.FrameResult, _Mapping]]] = ..., first_frame: _Optional[int] = ...) -> None: ...

class OpenObservationRequest(_message.Message):
    __slots__ = ["detector", "filter", "id", "target", "workspace"]
    DETECTOR_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    detector: str
    filter: str
    id: str
    target: str
    workspace: str
    def __init__(self, id: _Optional[str] = ..., workspace: _Optional[str] = ..., detector: _Optional[str] = ..., target: _Optional[str] = ..., filter: _Optional[str] = ...) -> None: ...

class OpenObservationResponse(_message.Message):
    __slots__ = ["observation"]
    OBSERVATION_FIELD_NUMBER: _ClassVar[int]
    observation: _observation_pb2.Observation
    def __init__(self, observation: _Optional[_Union[_observation_pb2.Observation, _Mapping]] = ...) -> None: ...

class ProductLinkOffer(_message.Message):
    __slots__ = ["socket_name", "token"]
    SOCKET_NAME_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    socket_name: str
    token: bytes
    def __init__(self, socket_name: _Optional[str] = ..., token: _Optional[bytes] = ...) -> None: ...

class Resumption(_message.Message):
    __slots__ = ["checkpoint", "observations", "passed_over"]
    class ObservationsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
    PASSED_OVER_FIELD_NUMBER: _ClassVar[int]
    checkpoint: Checkpoint
    observations: _containers.ScalarMap[str, int]
    passed_over: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, observations: _Optional[_Mapping[str, int]] = ..., passed_over: _Optional[_Iterable[str]] = ..., checkpoint: _Optional[_Union[Checkpoint, _Mapping]] = ...) -> None: ...

class ShareMemoryRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ShareMemoryResponse(_message.Message):
    __slots__ = ["max_size", "socket_name", "token"]
    MAX_SIZE_FIELD_NUMBER: _ClassVar[int]
    SOCKET_NAME_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    max_size: int
    socket_name: str
    token: bytes
    def __init__(self, socket_name: _Optional[str] = ..., token: _Optional[bytes] = ..., max_size: _Optional[int] = ...) -> None: ...

class SubmitRequest(_message.Message):
    __slots__ = ["data", "header", "settings"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    header: _frame_pb2.FrameHeader
    settings: _frame_pb2.Settings
    def __init__(self, settings: _Optional[_Union[_frame_pb2.Settings, _Mapping]] = ..., header: _Optional[_Union[_frame_pb2.FrameHeader, _Mapping]] = ..., data: _Optional[bytes] = ...) -> None: ...

class SubmitResponse(_message.Message):
    __slots__ = ["answer", "stored"]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    STORED_FIELD_NUMBER: _ClassVar[int]
    answer: _frame_pb2.FrameAnswer
    stored: _frame_pb2.FrameStored
    def __init__(self, answer: _Optional[_Union[_frame_pb2.FrameAnswer, _Mapping]] = ..., stored: _Optional[_Union[_frame_pb2.FrameStored, _Mapping]] = ...) -> None: ...

class SubscribeRequest(_message.Message):
    __slots__ = ["candidates", "checkpoints", "detector", "observation_id", "preview_size", "previews", "products", "reduced_frames", "resumption", "science_only", "shared_pieces", "stacks", "workspace"]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINTS_FIELD_NUMBER: _ClassVar[int]
    DETECTOR_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    PREVIEWS_FIELD_NUMBER: _ClassVar[int]
    PREVIEW_SIZE_FIELD_NUMBER: _ClassVar[int]
    PRODUCTS_FIELD_NUMBER: _ClassVar[int]
    REDUCED_FRAMES_FIELD_NUMBER: _ClassVar[int]
    RESUMPTION_FIELD_NUMBER: _ClassVar[int]
    SCIENCE_ONLY_FIELD_NUMBER: _ClassVar[int]
    SHARED_PIECES_FIELD_NUMBER: _ClassVar[int]
    STACKS_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    candidates: bool
    checkpoints: bool
    detector: str
    observation_id: str
    preview_size: int
    previews: bool
    products: bool
    reduced_frames: bool
    resumption: Resumption
    science_only: bool
    shared_pieces: int
    stacks: bool
    workspace: str
    def __init__(self, observation_id: _Optional[str] = ..., workspace: _Optional[str] = ..., detector: _Optional[str] = ..., previews: bool = ..., reduced_frames: bool = ..., stacks: bool = ..., preview_size: _Optional[int] = ..., products: bool = ..., candidates: bool = ..., science_only: bool = ..., shared_pieces: _Optional[int] = ..., resumption: _Optional[_Union[Resumption, _Mapping]] = ..., checkpoints: bool = ...) -> None: ...

class SubscribeResponse(_message.Message):
    __slots__ = ["candidates", "caught_up", "checkpoint", "frame", "link", "observation", "product", "removed_observation_id"]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    CAUGHT_UP_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    LINK_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_FIELD_NUMBER: _ClassVar[int]
    PRODUCT_FIELD_NUMBER: _ClassVar[int]
    REMOVED_OBSERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    candidates: _insight_pb2.CandidateList
    caught_up: CaughtUp
    checkpoint: Checkpoint
    frame: _frame_pb2.FrameResult
    link: ProductLinkOffer
    observation: ObservationEvent
    product: _observation_pb2.ProductChunk
    removed_observation_id: str
    def __init__(self, observation: _Optional[_Union[ObservationEvent, _Mapping]] = ..., frame: _Optional[_Union[_frame_pb2.FrameResult, _Mapping]] = ..., product: _Optional[_Union[_observation_pb2.ProductChunk, _Mapping]] = ..., caught_up: _Optional[_Union[CaughtUp, _Mapping]] = ..., removed_observation_id: _Optional[str] = ..., candidates: _Optional[_Union[_insight_pb2.CandidateList, _Mapping]] = ..., link: _Optional[_Union[ProductLinkOffer, _Mapping]] = ..., checkpoint: _Optional[_Union[Checkpoint, _Mapping]] = ...) -> None: ...
