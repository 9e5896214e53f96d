"""Calls to one daemon, and the rules for trying again."""

from __future__ import annotations

import logging
import os
import random
import string
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import grpc

from nightjar._watchdog import Watchdog
from nightjar.v1 import insight_pb2, reducer_pb2

_log = logging.getLogger("nightjar")
_MODULES = {module.DESCRIPTOR.name: module for module in (reducer_pb2, insight_pb2)}
_METHODS = {method.name: method for module in _MODULES.values()
            for service in module.DESCRIPTOR.services_by_name.values() for method in service.methods}
_FIRST_PAUSE, _LONGEST_PAUSE = 0.025, 2.0  # seconds
# A proxy whose daemon dies in mid-call ends the stream with no status. These are gRPC's words for that.
_STREAM_WAS_CUT = ("Stream removed", "No status received", "Received RST_STREAM")
_CHANNEL_OPTIONS = [
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.service_config_disable_resolution", 1),
    # Notices a daemon that vanished without closing the connection, even during a long exposure.
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),  # newer versions go by this in place of the last
    ("grpc.http2.max_pings_without_data", 0),
]


class NightjarError(Exception):
    """A call failed. `code` is the name of its gRPC status, such as "NOT_FOUND"."""

    def __init__(self, message: str, code: str = "UNKNOWN") -> None:
        super().__init__(message)
        self.code = code


class UnavailableError(NightjarError):
    """The daemon stayed away for longer than the client would wait."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "UNAVAILABLE")


@dataclass(frozen=True)
class Tls:
    """PEM files. Without `ca`, the system's authorities are trusted. `certificate` and `key` are the client's
    own, for a daemon that asks for one."""

    ca: str | os.PathLike[str] | None = None
    certificate: str | os.PathLike[str] | None = None
    key: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("a certificate and its key go together")


def request_of(method: str, **fields: Any) -> Any:
    return _class_of(_METHODS[method].input_type)(**fields)


def _class_of(message: Any) -> Any:
    return getattr(_MODULES[message.file.name], message.name)


def _path_of(method: str) -> str:
    return f"/{_METHODS[method].containing_service.full_name}/{method}"


@dataclass
class Endpoint:
    address: str
    detector: str
    token: str = field(repr=False)
    tls: Tls | None
    connect_timeout: float  # seconds, while the daemon has never answered
    patience: float  # seconds, after it has
    has_answered: bool = False
    calls: set[Call] = field(default_factory=set)  # in progress

    def connect(self) -> Any:
        if not self.tls:
            return grpc.insecure_channel(self.address, _CHANNEL_OPTIONS)
        files = self.tls.ca, self.tls.key, self.tls.certificate
        credentials = grpc.ssl_channel_credentials(*(file and Path(file).read_bytes() for file in files))
        return grpc.secure_channel(self.address, credentials, _CHANNEL_OPTIONS)

    def limit(self) -> float:
        """Seconds for which the daemon may be away."""
        return self.patience if self.has_answered else self.connect_timeout

    def ask_status(self, detector: str, timeout: float) -> tuple[str, str]:
        """The code and the details with which a plain call ends, on a connection of its own."""
        try:
            with self.connect() as channel:
                channel.unary_unary(_path_of("GetStatus"))(b"", timeout, self.metadata(detector))
        except grpc.RpcError as error:
            return error.code().name, error.details() or ""
        self.has_answered = True
        return "OK", ""

    def __post_init__(self) -> None:
        if "," in self.address and not self.address.startswith(("unix:", "ipv4:", "ipv6:")):
            raise ValueError(f"{self.address!r} is a list, and a client takes one address: "
                             "a daemon's or a proxy's")

    def metadata(self, detector: str) -> list[tuple[str, str]]:
        """`detector` stands in for the endpoint's own, if that is empty."""
        entries = {"x-nightjar-detector": self.detector or detector,
                   "authorization": self.token and "Bearer " + self.token}
        return [(key, quote(text, safe=string.punctuation + " ")) for key, text in entries.items() if text]


class Call:
    """One method, tried until it gets through. Each try has a new connection, since a failed one keeps to a
    back-off of its own.

        for attempt in call.attempts():
            with attempt:
                for response in call.responses(request): ...
    """

    def __init__(self, endpoint: Endpoint, method: str, detector: str = "") -> None:
        self._endpoint, self._method, self._detector = endpoint, method, detector
        self._cancelled = threading.Event()
        self._lock = threading.Lock()
        self._channel: Any = None
        self._watchdog: Watchdog | None = None  # of the try in progress
        self._failures = 0
        self._failing_since = time.monotonic()
        self._succeeded = False

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    def cancel(self) -> None:
        """From any thread. The call raises NightjarError with the code CANCELLED."""
        with self._lock:
            self._cancelled.set()
            if self._channel:
                self._channel.close()

    def progress(self) -> None:
        """The call got somewhere, so the next failure is a new outage."""
        self._endpoint.has_answered = True
        self._failures = 0

    def attempts(self) -> Iterator[Any]:
        """Context managers that swallow an outage and pause, until one of them ends without an error."""
        self._succeeded = False
        while not self._succeeded:
            yield self._attempt()

    def responses(self, request: Any) -> Iterator[Any]:
        """`request` is a message, or for a method that takes a stream, an iterator of messages or of their
        bytes."""
        endpoint = self._endpoint
        with self._lock:
            if self.cancelled:
                raise NightjarError("the call was cancelled", "CANCELLED")
            channel = self._channel = endpoint.connect()
            # On the wire, every kind of method is a stream each way.
            method = channel.stream_stream(
                _path_of(self._method),
                request_serializer=lambda one: one if isinstance(one, bytes) else one.SerializeToString(),
                response_deserializer=_class_of(_METHODS[self._method].output_type).FromString)
            responses = method(request if isinstance(request, Iterator) else iter([request]),
                               metadata=endpoint.metadata(self._detector))
            watchdog = self._watchdog = Watchdog(
                self._failing_since if self._failures else time.monotonic(), endpoint.limit,
                lambda timeout: endpoint.ask_status(self._detector, timeout)[0], responses.cancel)
        for response in responses:
            watchdog.note_answer()
            yield response

    def ask_to_share_memory(self, timeout: float) -> reducer_pb2.ShareMemoryResponse | None:
        """Asks once, on the connection of the try in progress. Raises NotImplementedError if the daemon will
        never share, and gives None if it does not now."""
        with self._lock:
            if self.cancelled or not self._channel:
                return None
            answer = self._channel.unary_unary(_path_of("ShareMemory")).future(
                b"", timeout, self._endpoint.metadata(self._detector))
        if answer.code().name == "UNIMPLEMENTED":
            raise NotImplementedError
        offer = reducer_pb2.ShareMemoryResponse()
        return offer if answer.code().name == "OK" and offer.ParseFromString(answer.result()) else None

    def all_responses(self, request: Any) -> list[Any]:
        for attempt in self.attempts():
            with attempt:
                responses = list(self.responses(request))
        return responses

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        self._endpoint.calls.add(self)
        try:
            yield
            self._succeeded = True
            self.progress()
        except UnavailableError as error:
            self._pause(str(error))
        except grpc.RpcError as error:
            code, details = error.code().name, error.details() or ""
            if self._watchdog and self._watchdog.gave_up:
                code, details = "UNAVAILABLE", "it does not answer"
            was_cut = code in ("UNKNOWN", "INTERNAL") and details.startswith(_STREAM_WAS_CUT)
            if code == "CANCELLED" and self._method == "Submit" and not self.cancelled:
                code, details = self._ask_why_cut() or (code, details)
            if code == "UNIMPLEMENTED" and not details:
                details = "the daemon is too old to have this call"
            # A daemon that is shutting down cancels the calls that outlast its grace.
            if code not in ("UNAVAILABLE", "CANCELLED") and not was_cut:
                raise NightjarError(details, code) from None
            self._pause("the stream was cut" if was_cut else details)
        finally:
            self._endpoint.calls.discard(self)
            with self._lock:
                if self._watchdog:
                    self._watchdog.stop()
                if self._channel:
                    self._channel.close()
                self._channel = self._watchdog = None

    def _ask_why_cut(self) -> tuple[str, str] | None:
        """HAProxy's refusal of a stream is lost in the reset that follows. That of a plain call arrives."""
        code, details = self._endpoint.ask_status(self._detector, 5)
        return (code, details) if code in ("FAILED_PRECONDITION", "UNAVAILABLE") else None

    def _pause(self, cause: str) -> None:
        if self.cancelled:
            return
        endpoint = self._endpoint
        outage = f"nightjard at {endpoint.address} is unavailable: {cause}"
        if self._failures == 0:
            self._failing_since = (self._watchdog and self._watchdog.silent_since) or time.monotonic()
        left = self._failing_since + endpoint.limit() - time.monotonic()
        if left <= 0:
            raise UnavailableError(outage) from None
        if self._failures == 0:
            _log.warning("%s; trying again", outage)
        # The jitter keeps the clients of a restarted daemon from all coming back at once.
        pause = min(_LONGEST_PAUSE, _FIRST_PAUSE * 2 ** min(self._failures, 10)) * random.uniform(0.5, 1)
        self._failures += 1
        self._cancelled.wait(min(left, pause))
