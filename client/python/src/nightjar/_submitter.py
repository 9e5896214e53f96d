"""Keeps several frames in flight, and sends them again until the daemon has them for good."""

from __future__ import annotations

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial

from nightjar._calls import Call, Endpoint, UnavailableError
from nightjar._results import Answer
from nightjar.v1 import frame_pb2, reducer_pb2

_CHUNK_BYTES = 1 << 20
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
    data: bytes
    answer: Future[Answer]


@dataclass
class _Stream:
    numbers: dict[int, int] = field(default_factory=dict)  # of the unsettled frames, by sequence
    send_again: str = ""  # why the daemon wants a frame again later
    ended: bool = False


class Submitter:
    """The caller queues frames, a thread of gRPC's writes them, and a thread of ours reads the answers."""

    def __init__(self, endpoint: Endpoint, settings: frame_pb2.Settings) -> None:
        self._endpoint, self._settings = endpoint, settings
        self._changed = threading.Condition()
        self._callbacks = _Callbacks(self._changed)
        self._unsettled: dict[int, _Frame] = {}  # by number, in order of submission
        self._submitted = 0
        self._call: Call | None = None  # None while no thread runs
        self._failure: Exception | None = None  # until the caller has been told

    def submit(self, header: frame_pb2.FrameHeader, data: bytes) -> Future[Answer]:
        header.size = len(data)
        frame = _Frame(header, data, _FutureAnswer(self._callbacks))
        with self._changed:
            self._changed.wait_for(lambda: self._has_room(len(data)))
            self._raise_failure()
            self._unsettled[self._submitted] = frame
            self._submitted += 1
            if not self._call:
                self._call = Call(self._endpoint, "Submit")
                threading.Thread(target=self._run, args=[self._call], name="nightjar", daemon=True).start()
            self._changed.notify_all()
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
        return not frames or (sum(not frame.answer.done() for frame in frames) < _MOST_UNANSWERED
                              and sum(len(frame.data) for frame in frames) + size <= _MOST_UNSETTLED_BYTES)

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
            for response in call.responses(self._requests(stream)):
                self._endpoint.has_answered = True
                if self._handle(response, stream):
                    call.progress()
        except Exception:
            if self._unsettled:  # otherwise no outage: the next frame opens another stream
                raise
        finally:
            with self._changed:
                stream.ended = True
                self._changed.notify_all()
        if self._unsettled:
            raise UnavailableError(stream.send_again or "it ended the stream")

    def _requests(self, stream: _Stream) -> Iterator[reducer_pb2.SubmitRequest]:
        yield reducer_pb2.SubmitRequest(settings=self._settings)
        sequence, sent = 0, -1
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: stream.ended or stream.send_again or any(n > sent for n in self._unsettled))
                if stream.ended or stream.send_again:
                    return
                sent = stream.numbers[sequence] = next(n for n in self._unsettled if n > sent)
                frame = self._unsettled[sent]
            sequence += 1
            yield reducer_pb2.SubmitRequest(header=frame.header, data=frame.data[:_CHUNK_BYTES])
            for start in range(_CHUNK_BYTES, len(frame.data), _CHUNK_BYTES):
                yield reducer_pb2.SubmitRequest(data=frame.data[start:start + _CHUNK_BYTES])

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
        if is_answer and not turned_away and not frame.answer.done():
            frame.answer.set_result(Answer.of(response.answer))
        with self._changed:
            if turned_away or durability == frame_pb2.DURABILITY_FAILED:
                reason = response.answer.result.reason if is_answer else response.stored.reason
                stream.send_again = f"it could not keep {frame.header.id}: {reason}"
            if settled:
                del self._unsettled[stream.numbers.pop(sequence)]
            self._changed.notify_all()
        return settled
