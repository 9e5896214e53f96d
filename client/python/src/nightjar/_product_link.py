"""Reduced frames that a daemon on this host lays in shared memory, as ProductLinkOffer describes."""

from __future__ import annotations

import mmap
import os
import socket
import sys
import weakref
from contextlib import suppress

import numpy as np

from nightjar._calls import NightjarError
from nightjar._memory import SECONDS_TO_SHARE
from nightjar.v1 import reducer_pb2

PIECES = 4


class ProductLink:
    """Of one stream. A piece goes back to the daemon when the last view of it has gone."""

    def __init__(self, link: socket.socket) -> None:
        self._socket = link
        weakref.finalize(self, link.close)
        self._pieces: dict[bytes, mmap.mmap] = {}  # by number
        self._held: set[bytes] = set()

    @classmethod
    def accept(cls, offer: reducer_pb2.ProductLinkOffer) -> ProductLink | None:
        """None when the daemon is on another host, which then goes on sending chunks."""
        if sys.platform != "linux":
            return None
        try:
            link = cls(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            link._socket.settimeout(SECONDS_TO_SHARE)
            link._socket.connect("\0" + offer.socket_name)
            link._socket.send(offer.token)
        except OSError:
            return None
        return link

    def take(self, size: int) -> bytes | memoryview:
        """The next product. It is a copy if the daemon would otherwise have no piece left."""
        number = self._receive()
        self._held.add(number)
        view = np.frombuffer(self._pieces[number], np.uint8, size)
        weakref.finalize(view, self._give_back, number)
        return view.data if len(self._held) < PIECES else view.tobytes()

    def _receive(self) -> bytes:
        try:
            number, files, flags, _ = socket.recv_fds(self._socket, 1, 1, socket.MSG_CMSG_CLOEXEC)
        except ConnectionResetError:  # said once when the daemon has closed its end, and the packets remain
            return self._receive()
        for file in files:
            try:
                self._pieces[number] = mmap.mmap(file, 0, access=mmap.ACCESS_READ)
            finally:
                os.close(file)
        if number not in self._pieces or flags & socket.MSG_CTRUNC:
            raise NightjarError("the shared memory of a frame did not come", "FAILED_PRECONDITION")
        return number

    def _give_back(self, number: bytes) -> None:
        self._held.discard(number)
        with suppress(OSError):  # the stream has ended
            self._socket.send(number, socket.MSG_NOSIGNAL)
