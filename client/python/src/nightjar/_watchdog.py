"""Keeps a call's time-out by our own clock. gRPC's waits for a silent peer are long and differ by version."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable

# In seconds. The least time for an answer holds even for a limit of 0, which only means "do not try again".
_LEAST_TO_ANSWER, _MOST_TO_ANSWER = 1.5, 20.0
_SHORTEST_QUIET, _LONGEST_QUIET = 0.25, 10.0


class Watchdog:
    """Watches one try of a call. A call may rightly be quiet for hours, so it has no deadline. Instead, the
    daemon is asked for a sign of life whenever the call has been quiet for a tenth of its limit.

    since:   when the daemon last failed to answer, or the try began, by time.monotonic().
    limit:   gives the seconds for which the daemon may be away.
    ask:     asks with a deadline of so many seconds, and gives the name of the status.
    give_up: ends the try.
    """

    def __init__(self, since: float, limit: Callable[[], float], ask: Callable[[float], str],
                 give_up: Callable[[], None]) -> None:
        self.silent_since: float | None = since
        self.gave_up = False
        self._limit, self._ask, self._give_up = limit, ask, give_up
        self._heard = False
        self._stopped = threading.Event()
        threading.Thread(target=self._run, name="nightjar-watchdog", daemon=True).start()

    def note_answer(self) -> None:
        self._heard, self.silent_since = True, None

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        while not self._stopped.wait(min(max(self._limit() / 10, _SHORTEST_QUIET), _LONGEST_QUIET)):
            heard, self._heard = self._heard, False
            if not heard and self._limit() < math.inf and self._stays_silent():
                self.gave_up = True
                return self._give_up()

    def _stays_silent(self) -> bool:
        """Asks until the daemon answers, or the limit has passed."""
        self.silent_since = self.silent_since or time.monotonic()
        while (since := self.silent_since) and not self._stopped.is_set():
            end = since + self._limit()
            code = self._ask(min(max(end - time.monotonic(), _LEAST_TO_ANSWER), _MOST_TO_ANSWER))
            if code == "UNAVAILABLE":
                break  # a daemon that is stopping takes no new connection, but may still end this call
            if code != "DEADLINE_EXCEEDED":
                self.silent_since = None
            elif time.monotonic() >= end:
                return self.silent_since is not None
        return False
