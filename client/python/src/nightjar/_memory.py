"""Reusable memory for frames, which a daemon on the same host reads in place."""

from __future__ import annotations

import mmap
import os
import select
import socket
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from nightjar.v1 import reducer_pb2

if sys.platform == "linux":
    import fcntl

# Sharing a piece costs a call and three descriptors, which small frames do not repay.
_SMALLEST_SHARED = 256 << 10
_MOST_PIECES = 64
_GRANULE = 128 << 10  # frames whose headers differ by a few blocks then fit the same piece
_BYTES_FOR_A_THREAD = 2 << 20  # that copies
_MOST_THREADS = min(max((os.cpu_count() or 1) // 4, 1), 4)
SECONDS_TO_SHARE = 10


class Piece:
    """One mapping, which holds one frame at a time."""

    def __init__(self, size: int) -> None:
        self.size = (size // _GRANULE + 1) * _GRANULE
        self.reusable = True
        self._file = os.memfd_create("nightjar-frame", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        weakref.finalize(self, os.close, self._file)
        os.ftruncate(self._file, self.size)
        fcntl.fcntl(self._file, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
        self.bytes = np.frombuffer(mmap.mmap(self._file, self.size), np.uint8)
        self._token = b""
        self._link: socket.socket | None = None
        self._lock = threading.Lock()  # the writer of a broken stream may overlap with that of the next

    def token(self, ask: Callable[[], reducer_pb2.ShareMemoryResponse | None]) -> bytes:
        """The daemon's name for the piece, which is shared if need be; empty when it is refused. Raises
        OSError when the daemon cannot be reached on this host."""
        with self._lock:
            if not self._is_shared():
                self.withdraw()
                if (offer := ask()) and self.size <= offer.max_size:
                    self._share(offer)
            return self._token

    def withdraw(self) -> None:
        link, self._link, self._token = self._link, None, b""
        if link:
            link.close()

    def __del__(self) -> None:
        if hasattr(self, "_link"):
            self.withdraw()

    def _is_shared(self) -> bool:
        """The daemon closes the link when it stops."""
        if not self._link:
            return False
        watched = select.poll()
        watched.register(self._link, select.POLLIN)
        return not watched.poll(0)

    def _share(self, offer: reducer_pb2.ShareMemoryResponse) -> None:
        """Steps 2 to 5 of Reducer.ShareMemory."""
        link = self._link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        try:
            link.settimeout(SECONDS_TO_SHARE)
            link.connect("\0" + offer.socket_name)
            socket.send_fds(link, [offer.token], [self._file])
            if link.recv(256) == b"ok":
                self._token = offer.token
        finally:
            if not self._token:
                self.withdraw()


class _Loan:
    """The base of the arrays that lie in a piece. The piece is free again when the last of them has gone."""

    def __init__(self, piece: Piece, free: deque[Piece], shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.piece, self.free = piece, free
        self.__array_interface__ = np.ndarray(shape, dtype, piece.bytes).__array_interface__

    def __del__(self) -> None:
        if self.piece.reusable:
            self.free.append(self.piece)  # with no lock, since the collector may run under any


class _Copiers:
    """One core copies slower than a GPU reduces, so a large frame is copied in parts, side by side. The
    threads last, and have bare queues, since starting one or waiting on a future costs turns at the GIL."""

    def __init__(self) -> None:
        self._parts: SimpleQueue[tuple[NDArray[Any], NDArray[Any], SimpleQueue[Exception | None]] | None]
        self._parts = SimpleQueue()
        self._threads = 0
        self._lock = threading.Lock()

    def copy(self, target: NDArray[Any], source: NDArray[Any]) -> None:
        count = min(max(source.nbytes // _BYTES_FOR_A_THREAD, 1), _MOST_THREADS)
        rows = -(-len(source) // count)
        first, *others = ((target[at:at + rows], source[at:at + rows]) for at in range(0, len(source), rows))
        outcomes: SimpleQueue[Exception | None] = SimpleQueue()
        with self._lock:
            while self._threads < len(others):
                threading.Thread(target=self._work, name="nightjar-copier", daemon=True).start()
                self._threads += 1
            for part in others:
                self._parts.put((*part, outcomes))
        np.copyto(*first)
        for _ in others:
            if error := outcomes.get():
                raise error

    def stop(self) -> None:
        with self._lock:
            for _ in range(self._threads):
                self._parts.put(None)
            self._threads = 0

    def _work(self) -> None:
        while part := self._parts.get():
            outcomes, error = part[2], None
            try:
                np.copyto(part[0], part[1])
            except Exception as raised:
                error = raised
            del part  # or its piece would be held until the next frame comes
            outcomes.put(error)


class FrameMemory:
    """Any thread may call it."""

    def __init__(self, may_share: bool) -> None:
        self.may_share = may_share and sys.platform == "linux" and hasattr(os, "memfd_create")
        self._free: deque[Piece] = deque()
        self._copiers = _Copiers()
        weakref.finalize(self, self._copiers.stop)
        self._pieces: weakref.WeakSet[Piece] = weakref.WeakSet()
        self._lock = threading.Lock()

    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        """In a piece if that is worth while and one is to be had, and otherwise in ordinary memory."""
        ordinary = np.empty(shape, dtype)  # its pages cost nothing until they are touched
        piece = None if ordinary.dtype.hasobject else self._take(ordinary.nbytes)
        return np.asarray(_Loan(piece, self._free, ordinary.shape, dtype)) if piece else ordinary

    def piece_of(self, array: NDArray[Any]) -> Piece | None:
        """The piece of this memory that begins with just these bytes."""
        base: Any = array
        while isinstance(base, np.ndarray):
            base = base.base
        if not isinstance(base, _Loan) or base.free is not self._free or not array.flags.c_contiguous:
            return None
        return base.piece if array.ctypes.data == base.piece.bytes.ctypes.data else None

    def share(self, array: NDArray[Any]) -> NDArray[Any] | None:
        """A copy in a piece, if that is worth while and one is to be had."""
        if not (piece := self._take(array.nbytes)):
            return None
        target = np.asarray(_Loan(piece, self._free, array.shape, array.dtype))
        self._copiers.copy(target, array)
        return target

    def release(self) -> None:
        """Gives the idle pieces back to the system, and so withdraws them from the daemon."""
        with self._lock:
            self._free.clear()
        self._copiers.stop()

    def _take(self, size: int) -> Piece | None:
        if size < _SMALLEST_SHARED:
            return None
        with self._lock:
            while self._free:
                piece = self._free.pop()  # the one most likely to be in the cache
                if piece.size >= size:
                    return piece
            if not self.may_share or len(self._pieces) >= _MOST_PIECES:
                return None
            try:
                piece = Piece(size)
            except OSError:  # out of descriptors, or in a sandbox
                return None
            self._pieces.add(piece)
            return piece
