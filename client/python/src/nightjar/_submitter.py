"""Keeps several frames in flight, and sends them again until the daemon has them for good."""

from __future__ import annotations

import logging
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nightjar._calls import Call, Endpoint, UnavailableError
from nightjar._memory import SECONDS_TO_SHARE, FrameMemory, Piece
from nightjar._results import Answer
from nightjar.v1 import frame_pb2, reducer_pb2

_CHUNK_BYTES = 1 << 20
# Each message costs several turns at the GIL. Large ones lengthen the latency and would stall a slow link, so
# they are for large frames whose answers come within a few milliseconds of each other.
_LARGE_CHUNK_BYTES, _LARGE_FRAME_BYTES, _FAST_SECONDS = 8 << 20, 4 << 20, 0.02
_MOST_UNANSWERED = 8
_MOST_UNSETTLED_BYTES = 512 << 20
_UNAVAILABLE = 14  # the gRPC code
_FINAL = (frame_pb2.DURABILITY_DURABLE, frame_pb2.DURABILITY_NOT_KEPT)


class _Callbacks:
    """Runs callbacks in order on a thread of their own. On the thread that reads the answers, one that
    waited for an answer would wait for ever."""

    def __init__(self, changed: threading.Condition) -> None:
        self._changed = changed
        self._waiting: deque[Callable[[], object]] = deque()
        self._thread: threading.Thread | None = None

    def add(self, callback: Callable[[], object]) -> None:
        with self._changed:
            self._waiting.append(callback)
            if not self._thread:
                self._thread = threading.Thread(target=self._run, name="nightjar-callbacks", daemon=True)
                self._thread.start()

    def must_be_awaited(self) -> bool:
        """Whether some have yet to return, unless it is one of them that asks."""
        return self._thread not in (None, threading.current_thread())

    def _run(self) -> None:
        while True:
            with self._changed:
                if not self._waiting:
                    self._thread = None
                    self._changed.notify_all()
                    return
                callback = self._waiting.popleft()
            try:
                callback()
            except BaseException:  # even sys.exit() must not leave flush() waiting
                logging.getLogger("concurrent.futures").exception("exception in the callback of an answer")


class _FutureAnswer(Future[Answer]):
    def __init__(self, callbacks: _Callbacks) -> None:
        super().__init__()
        self._callbacks = callbacks
        self.set_running_or_notify_cancel()  # a frame cannot be called back

    def add_done_callback(self, fn: Callable[[Future[Answer]], object]) -> None:
        super().add_done_callback(fn if self.done() else lambda _: self._callbacks.add(partial(fn, self)))


@dataclass
class _Frame:
    header: frame_pb2.FrameHeader
    data: NDArray[Any] | list[bytes]  # in a piece, or else as chunks
    piece: Piece | None
    answer: Future[Answer]
    answered: bool = False  # quicker to ask than the future
    turned_away: bool = False  # since it was last sent


def _data_field(data: NDArray[np.uint8]) -> bytes:
    """An encoded SubmitRequest of this data. Protobuf would copy it three times."""
    length_delimited = 2
    prefix, size = [reducer_pb2.SubmitRequest.DATA_FIELD_NUMBER << 3 | length_delimited], len(data)
    while size > 0x7f:
        prefix.append(size & 0x7f | 0x80)
        size >>= 7
    return b"".join([bytes([*prefix, size]), data.data])


def _chunks_of(data: NDArray[Any], size: int = _CHUNK_BYTES) -> Iterator[bytes]:
    flat = np.ascontiguousarray(data).reshape(-1).view(np.uint8)
    return (_data_field(flat[at:at + size]) for at in range(0, len(flat), size))


@dataclass
class _Stream:
    numbers: dict[int, int] = field(default_factory=dict)  # of the unsettled frames, by sequence
    send_again: str = ""  # why the daemon wants a frame again later
    ended: bool = False


class Submitter:
    """The caller queues frames, a thread of gRPC's writes them, and a thread of ours reads the answers."""

    def __init__(self, endpoint: Endpoint, settings: frame_pb2.Settings, memory: FrameMemory) -> None:
        self._endpoint, self._settings, self._memory = endpoint, settings, memory
        # The writer is woken apart from the callers, since a needless wake costs a turn at the GIL.
        lock = threading.RLock()
        self._changed, self._for_writer = threading.Condition(lock), threading.Condition(lock)
        self._callbacks = _Callbacks(self._changed)
        self._unsettled: dict[int, _Frame] = {}  # by number, in order of submission
        self._submitted = 0
        self._last_answer, self._is_fast = 0.0, False
        self._call: Call | None = None  # None while no thread runs
        self._failure: Exception | None = None  # until the caller has been told

    def submit(self, header: frame_pb2.FrameHeader, data: NDArray[Any]) -> Future[Answer]:
        """Copies the data, unless it is in a piece of the memory already."""
        header.size = size = data.nbytes
        held: NDArray[Any] | list[bytes] = data
        if piece := self._memory.piece_of(data):
            # So that a camera loop that reuses it, or the array that it is a view of, spoils no frame.
            view: Any = data
            while isinstance(view, np.ndarray):
                view.flags.writeable, view = False, view.base
        else:
            with self._changed:  # first, so that the frame can have the piece of one that is settled
                self._changed.wait_for(lambda: self._has_room(size))
            if (shared := self._memory.share(data)) is None:
                large = self._is_fast and size >= _LARGE_FRAME_BYTES
                held = list(_chunks_of(data, _LARGE_CHUNK_BYTES if large else _CHUNK_BYTES))
            else:
                held, piece = shared, self._memory.piece_of(shared)
        frame = _Frame(header, held, piece, _FutureAnswer(self._callbacks))
        with self._changed:
            self._changed.wait_for(lambda: self._has_room(size))
            self._raise_failure()
            self._unsettled[self._submitted] = frame
            self._submitted += 1
            if not self._call:
                self._call = Call(self._endpoint, "Submit")
                threading.Thread(target=self._run, args=[self._call], name="nightjar", daemon=True).start()
            self._for_writer.notify_all()
        return frame.answer

    def flush(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._unsettled and not self._callbacks.must_be_awaited())
            self._raise_failure()

    def abandon(self) -> None:
        with self._changed:
            call = self._call
        if call:
            call.cancel()

    def _has_room(self, size: int) -> bool:
        frames = self._unsettled.values()
        return not frames or (sum(not frame.answered for frame in frames) < _MOST_UNANSWERED
                              and sum(frame.header.size for frame in frames) <= _MOST_UNSETTLED_BYTES - size)

    def _raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def _run(self, call: Call) -> None:
        try:
            while True:
                for attempt in call.attempts():
                    with attempt:
                        self._run_stream(call)
                with self._changed:
                    if not self._unsettled:
                        self._call = None
                        return
        except Exception as error:
            with self._changed:
                lost, self._unsettled, self._call = self._unsettled, {}, None
                self._failure = error if lost else None
                for frame in lost.values():  # under the lock, so that flush() sees their callbacks
                    if not frame.answer.done():
                        frame.answer.set_exception(error)
                self._changed.notify_all()

    def _run_stream(self, call: Call) -> None:
        stream = _Stream()
        try:
            for response in call.responses(self._requests(call, stream)):
                self._endpoint.has_answered = True
                if self._handle(response, stream):
                    call.progress()
        except Exception:
            if self._unsettled:  # otherwise no outage: the next frame opens another stream
                raise
        finally:
            with self._changed:
                stream.ended = True
                # A daemon that only hung may yet read these, and must not find another frame's pixels.
                for number in stream.numbers.values():
                    if piece := self._unsettled[number].piece:
                        piece.reusable = False
                self._for_writer.notify_all()
        if self._unsettled:
            raise UnavailableError(stream.send_again or "it ended the stream")

    def _requests(self, call: Call, stream: _Stream) -> Iterator[reducer_pb2.SubmitRequest | bytes]:
        yield reducer_pb2.SubmitRequest(settings=self._settings)
        sequence, sent = 0, -1
        while True:
            with self._changed:
                self._for_writer.wait_for(
                    lambda: stream.ended or stream.send_again or any(n > sent for n in self._unsettled))
                if stream.ended or stream.send_again:
                    return
                sent = stream.numbers[sequence] = next(n for n in self._unsettled if n > sent)
                frame = self._unsettled[sent]
            sequence += 1
            request = reducer_pb2.SubmitRequest(header=frame.header)
            if token := self._token_of(frame, call):
                request.header.shared.token = token
            chunks = [] if token else frame.data if isinstance(frame.data, list) else _chunks_of(frame.data)
            del frame  # or its piece would be held until the next frame comes
            yield request
            yield from chunks
            del chunks

    def _token_of(self, frame: _Frame, call: Call) -> bytes:
        """Empty for a frame that must go in chunks."""
        if not frame.piece or not self._memory.may_share:
            return b""
        if frame.turned_away:  # a proxy may now lead to another daemon than the one that has the memory
            frame.turned_away = False
            frame.piece.withdraw()
        try:
            return frame.piece.token(partial(call.ask_to_share_memory, SECONDS_TO_SHARE))
        except (socket.timeout, ConnectionResetError, BrokenPipeError):  # it hangs, or has just gone
            return b""
        except (OSError, NotImplementedError):  # it is on another host, or either side cannot share
            self._memory.may_share = False
            return b""

    def _handle(self, response: reducer_pb2.SubmitResponse, stream: _Stream) -> bool:
        """True when the response settles a frame."""
        is_answer = response.HasField("answer")
        if not is_answer and not response.HasField("stored"):
            return False
        sequence = response.answer.sequence if is_answer else response.stored.sequence
        durability = response.answer.durability if is_answer else response.stored.durability
        turned_away = response.answer.error_code == _UNAVAILABLE
        settled = not turned_away and durability in _FINAL
        with self._changed:
            if sequence not in stream.numbers:
                return False
            frame = self._unsettled[stream.numbers[sequence]]
        if is_answer and not turned_away and not frame.answered:
            frame.answered = True
            now = time.monotonic()
            self._last_answer, self._is_fast = now, now - self._last_answer < _FAST_SECONDS
            frame.answer.set_result(Answer.of(response.answer))
        with self._changed:
            frame.turned_away = turned_away
            if turned_away or durability == frame_pb2.DURABILITY_FAILED:
                reason = response.answer.result.reason if is_answer else response.stored.reason
                stream.send_again = f"it could not keep {frame.header.id}: {reason}"
                self._for_writer.notify_all()
            if settled:
                del self._unsettled[stream.numbers.pop(sequence)], frame  # which frees its piece
            self._changed.notify_all()
        return settled
