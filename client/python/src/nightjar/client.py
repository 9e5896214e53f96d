"""The blocking client."""

from __future__ import annotations

import datetime
import json
import math
import os
import uuid
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Literal, Union, get_args

import numpy as np
from numpy.typing import DTypeLike, NDArray

from nightjar._calls import Call, Endpoint, NightjarError, Tls, request_of
from nightjar._frames import FrameType, Source, encode
from nightjar._insight import InsightCalls
from nightjar._memory import FrameMemory
from nightjar._nights import SavedNight, save_night
from nightjar._product_link import PIECES
from nightjar._results import Answer, Finished, Product, ProductJoiner
from nightjar._submitter import Submitter
from nightjar._subscription import Subscription as Subscription
from nightjar.v1 import frame_pb2, observation_pb2, reducer_pb2

ProductKind = Literal["stack", "live_stack", "finished_stack", "reduced_frame", "raw_frame", "preview"]
State = Literal["open", "finishing", "finished"]
Night = Union[str, datetime.date]
Recipe = Union[str, "os.PathLike[str]", Mapping[str, Any]]


def _toml(options: Mapping[str, Any], prefix: str = "") -> str:
    """Strings, numbers, booleans and lists of them read the same in JSON and TOML."""
    return "".join(
        _toml(value, f"{prefix}{key}.") if isinstance(value, Mapping)
        else f"{prefix}{key} = {json.dumps(value, default=lambda other: np.asarray(other).tolist())}\n"
        for key, value in options.items())


def _settings_text(given: Recipe) -> bytes:
    if isinstance(given, Mapping):
        return _toml(given).encode()
    if isinstance(given, os.PathLike) or given.endswith(".toml"):
        with open(given, "rb") as file:
            return file.read((256 << 10) + 1)  # a byte past the limit is enough for the daemon to refuse it
    return given.encode()


def _enum(module: Any, prefix: str, name: str, names: Any) -> Any:
    if name not in get_args(names):
        raise ValueError(f"{name!r} is not one of {', '.join(get_args(names))}")
    return getattr(module, prefix + name.upper())


class Client(InsightCalls):
    """A client of one daemon, for any number of threads. Close it, or use `with`, so that no frame is lost.

    address:    HOST:PORT. Default: $NIGHTJAR_SERVER, or 127.0.0.1:7470.
    recipe:     "nir", "ccd", a .toml file, or options such as {"base": "nir", "sky.passes": 1}.
    instrument: the name of a built-in profile, or a .toml file.
    detector:   keeps this camera's frames apart from those of others. A proxy needs it, to route by.
    workspace:  has calibrations and observations of its own, in place of the shared ones.
    token:      for a daemon that asks for one. Default: $NIGHTJAR_TOKEN.

    Frames go through shared memory to a daemon on this host, unless `shared_memory` is false.

    A call is repeated, with back-off, while the daemon is unavailable or silent: for `connect_timeout`
    seconds if it has never answered, and otherwise for `patience` seconds. Then it raises UnavailableError.
    """

    def __init__(self, address: str | None = None, *, recipe: Recipe = "",
                 instrument: str | os.PathLike[str] = "", detector: str = "", workspace: str = "",
                 token: str | None = None, tls: Tls | None = None,
                 connect_timeout: float = 10, patience: float = math.inf, shared_memory: bool = True) -> None:
        address = address or os.environ.get("NIGHTJAR_SERVER") or "127.0.0.1:7470"
        token = os.environ.get("NIGHTJAR_TOKEN", "") if token is None else token
        self._endpoint = Endpoint(address, detector, token.strip(), tls, connect_timeout, patience)
        self._workspace = workspace
        self._memory = FrameMemory(shared_memory)
        settings = frame_pb2.Settings(workspace=workspace, recipe=_settings_text(recipe),
                                      instrument=_settings_text(instrument))
        self._submitter = Submitter(self._endpoint, settings, self._memory)

    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike = np.uint16) -> NDArray[Any]:
        """An array for a camera to read out into, which `submit` sends without a copy. Do not change it
        after that: ask for another for each frame. Its memory is reused once you and the daemon are done."""
        return self._memory.allocate(shape, dtype)

    def submit(self, source: Source, header: Any = None, *, id: str | None = None,
               type: FrameType | None = None, observation_id: str = "") -> Future[Answer]:
        """Queues a frame, and waits only when many are in flight. The caller may reuse its array at once,
        unless it is from `allocate`.

        source: an array, an astropy HDU, HDUList or CCDData, a path, or the bytes of a FITS, XISF or SER
                file. If it has several exposures, the answer's `other_detectors` has all but the first.
                Masked pixels are sent as undefined, and a CCDData's `wcs` as cards.
        header: a dict or an astropy Header, for an array; its cards go before those of an HDU.
        id:     makes sending again harmless. Default: from a file's bytes, and random for pixels.
        type:   overrides the header. Such a calibration frame is used before others of its type.

        A frame that the daemon cannot use is no exception: its answer has the status and the reason.

        The futures' done-callbacks run one at a time on a thread of the client's, and may call the client.
        """
        frame, data = encode(source, header)
        frame.id = id or frame.id
        frame.detector = self._endpoint.detector
        frame.observation_id = observation_id
        if type:
            frame.type = _enum(frame_pb2, "FRAME_TYPE_", type, FrameType)
            frame.preferred = True
        return self._submitter.submit(frame, data)

    def submit_all(self, sources: Iterable[Source], *, type: FrameType | None = None,
                   observation_id: str = "") -> Iterator[Answer]:
        """Gives the answers in the order of `sources`, which are sent as the iteration goes on."""
        waiting: deque[Future[Answer]] = deque()
        for source in sources:
            waiting.append(self.submit(source, type=type, observation_id=observation_id))
            while waiting and waiting[0].done():
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def flush(self) -> None:
        """Waits until the daemon has every frame on its disk, or has said that it will not keep it, and
        until the done-callbacks have returned, unless one of them is the caller."""
        self._submitter.flush()

    def open_observation(self, id: str | None = None, *, target: str = "",
                         filter: str = "") -> observation_pb2.Observation:
        """For frames that will name it. Frames that name none are grouped by their headers."""
        response: reducer_pb2.OpenObservationResponse = self._call(
            "OpenObservation", id=id or uuid.uuid4().hex, workspace=self._workspace,
            detector=self._endpoint.detector, target=target, filter=filter)
        return response.observation

    def observations(self, *, night: Night = "", target: str = "",
                     state: State | None = None) -> list[observation_pb2.Observation]:
        """Those of the client's workspace and detector, oldest first. A night runs from noon to noon, and has
        the date of its evening; "last" is the latest with a match. A target matches whatever its blanks, its
        underscores and the case of A to Z."""
        found: list[observation_pb2.Observation] = []
        token, search = "", self._search(night, target, state)
        while True:
            page = self._call("ListObservations", page_token=token, **search)
            if (night or target or state) and not all(one.night for one in page.observations):
                # A daemon that names no nights has ignored the search, and listed everything.
                raise NightjarError("the daemon is too old to search by night, target or state",
                                    "UNIMPLEMENTED")
            found += page.observations
            if not (token := page.next_page_token):
                return found

    def describe(self, observation_id: str) -> reducer_pb2.DescribeObservationResponse:
        """The observation, all its frames, and its recipe."""
        whole: reducer_pb2.DescribeObservationResponse = self._call(
            "DescribeObservation", observation_id=observation_id)
        while len(whole.frames) < whole.observation.frames:
            page = self._call("DescribeObservation", observation_id=observation_id,
                              first_frame=len(whole.frames))
            if not page.frames:
                break
            whole.frames.extend(page.frames)
        return whole

    def exclude(self, observation_id: str, frame_id: str, *, restore: bool = False) -> None:
        """Leaves a frame out of the stack, or puts it back."""
        self._call("ExcludeFrame", observation_id=observation_id, frame_id=frame_id, restore=restore)

    def finish(self, observation_id: str, *, stack: bool = True, reduced_frames: bool = False,
               products: bool = False, allow_less_calibrated: bool = False) -> Finished:
        """Flushes, and has the products computed anew from the raw frames. `stack` asks for the main one, and
        `products` for all. If a calibration that the stored ones had is now missing, it fails unless
        `allow_less_calibrated`."""
        self.flush()
        responses = self._stream("FinishObservation", observation_id=observation_id, send_stack=stack,
                                 send_reduced_frames=reduced_frames, send_products=products,
                                 allow_less_calibrated=allow_less_calibrated)
        sent = self._products(responses)
        named = {product.name: product for product in sent if product.kind != "reduced_frame"}
        return Finished(responses[-1].finished,
                        [frame for response in responses for frame in response.frames.frames],
                        next(iter(named.values()), None),
                        [product for product in sent if product.kind == "reduced_frame"], named)

    def fetch(self, observation_id: str, kind: ProductKind = "stack", *, frame_id: str = "",
              preview_size: int = 0, name: str = "", csv: bool = False, compress: bool = False) -> Product:
        """ "stack" is the finished one of a finished observation, and otherwise the live one. `name` picks
        another of the observation's products. Without `frame_id`, a reduced or raw frame is the latest.
        `csv` asks for a product's first table as CSV, and `compress` for tile-compressed FITS."""
        return self._products(self._stream(
            "FetchProduct", kind=_enum(observation_pb2, "PRODUCT_KIND_", kind, ProductKind),
            observation_id=observation_id, frame_id=frame_id, preview_size=preview_size, name=name,
            csv=csv, compress=compress))[0]

    def light_curves(self, observation_id: str, kind: ProductKind = "stack", *, csv: bool = False) -> Product:
        """Those of the marked targets or of every star, as the recipe says. `table()` has their points."""
        return self.fetch(observation_id, kind, name="light_curves", csv=csv)

    def fetch_night(self, night: Night, folder: str | os.PathLike[str], *, target: str = "",
                    state: State | None = None, compress: bool = False,
                    overwrite: bool = False) -> SavedNight:
        """Saves every product of what `observations` finds, as FOLDER/COLLECTION/NAME_ID.fits. An observation
        that is not finished gives its live products, with "_live" in their names."""
        request = reducer_pb2.FetchNightRequest(compress=compress, **self._search(night, target, state))
        return save_night(Call(self._endpoint, "FetchNight"), request, Path(folder), overwrite)

    def masters(self) -> list[reducer_pb2.Master]:
        response = self._call("ListMasters", workspace=self._workspace, detector=self._endpoint.detector)
        return list(response.masters)

    def fetch_master(self, master: reducer_pb2.Master) -> Product:
        request = reducer_pb2.FetchProductRequest(kind=observation_pb2.PRODUCT_KIND_MASTER, master=master,
                                                  workspace=self._workspace)
        return self._products(Call(self._endpoint, "FetchProduct", master.detector).all_responses(request))[0]

    def watch(self, observation_id: str = "", *, stacks: bool = False, reduced_frames: bool = False,
              previews: bool = False, products: bool = False, candidates: bool = False,
              science_only: bool = False, shared_memory: bool = False) -> Subscription:
        """One observation, or all those of the client's workspace and detector. Each product that is asked
        for comes as an update of its own. With `candidates`, an update has those that changed since the
        last. A slow reader skips revisions.

        science_only:  reduced frames come without VAR and DQ.
        shared_memory: from a daemon on this host, a reduced frame's `data` is a read-only view of shared
                       memory, good for as long as you keep it. While you keep three, the rest are copies.
        """
        request = reducer_pb2.SubscribeRequest(observation_id=observation_id, stacks=stacks,
                                               reduced_frames=reduced_frames, previews=previews,
                                               products=products, candidates=candidates,
                                               science_only=science_only,
                                               shared_pieces=PIECES if shared_memory else 0)
        if not observation_id:
            request.workspace, request.detector = self._workspace, self._endpoint.detector
        return Subscription(Call(self._endpoint, "Subscribe"), request)

    def status(self) -> reducer_pb2.GetStatusResponse:
        response: reducer_pb2.GetStatusResponse = self._call("GetStatus")
        return response

    def delete_observation(self, observation_id: str, *, even_if_open: bool = False) -> None:
        """Removes it for good, with its frames and products. Calibrations stay."""
        self._call("DeleteObservation", observation_id=observation_id, even_if_open=even_if_open)

    def delete_workspace(self) -> None:
        """Removes the client's workspace from the daemon, with its frames and products."""
        self._call("DeleteWorkspace", workspace=self._workspace)

    def close(self, flush: bool = True) -> None:
        """Flushes unless told not to, and ends every call in progress."""
        try:
            if flush:
                self.flush()
        finally:
            self._submitter.abandon()
            for call in list(self._endpoint.calls):
                call.cancel()
            self._memory.release()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        # A fault in the caller's code must not cost frames, but Ctrl-C must not wait for an absent daemon.
        self.close(flush=error is None or isinstance(error, Exception))

    def _search(self, night: Night, target: str, state: State | None) -> dict[str, Any]:
        if night == "last":
            night = max((one.night for one in self.observations(target=target, state=state)), default="")
        return {"workspace": self._workspace, "detector": self._endpoint.detector, "night": str(night),
                "target": target,
                "state": _enum(observation_pb2, "OBSERVATION_STATE_", state, State) if state else None}

    def _stream(self, method: str, **fields: Any) -> list[Any]:
        return Call(self._endpoint, method).all_responses(request_of(method, **fields))

    def _call(self, method: str, **fields: Any) -> Any:
        return self._stream(method, **fields)[0]

    @staticmethod
    def _products(responses: list[Any]) -> list[Product]:
        joiner = ProductJoiner()
        chunks = (response.product for response in responses if response.HasField("product"))
        return [product for product in map(joiner.add, chunks) if product]
