"""Watching a daemon."""

from __future__ import annotations

from collections.abc import Iterator

from nightjar._calls import Call, NightjarError
from nightjar._product_link import ProductLink
from nightjar._results import ProductJoiner, Update
from nightjar.v1 import observation_pb2, reducer_pb2


class _Progress:
    """What a subscription has given, for the next one to go on from."""

    def __init__(self) -> None:
        self._known: dict[str, int] = {}
        self._latest: dict[str, int] = {}  # the observation of the last event, if it is finished
        self._caught_up = False

    def note(self, response: reducer_pb2.SubscribeResponse) -> None:
        if response.HasField("product") or response.HasField("link"):
            return
        # An event's products follow it, so only the next event shows that they have all come.
        self._known.update(self._latest)
        self._latest = {}
        self._caught_up |= response.HasField("caught_up")
        self._known.pop(response.removed_observation_id, None)
        if response.HasField("observation"):
            observation = response.observation.observation
            self._known[observation.id] = 0
            if observation.state == observation_pb2.OBSERVATION_STATE_FINISHED:
                self._latest = {observation.id: observation.stack_revision}

    def resume(self, request: reducer_pb2.SubscribeRequest) -> None:
        self._latest = {}
        request.checkpoints = True
        if self._caught_up:
            request.resumption.CopyFrom(reducer_pb2.Resumption(observations=self._known))


class Subscription(Iterator[Update]):
    """The present state and then each change, across restarts of the daemon. No frame is given twice."""

    def __init__(self, call: Call, request: reducer_pb2.SubscribeRequest) -> None:
        self._call = call
        self._updates = self._read(call, request)

    def __next__(self) -> Update:
        try:
            return next(self._updates)
        except NightjarError:
            if self._call.cancelled:
                raise StopIteration from None
            raise

    def close(self) -> None:
        """Ends the iteration, from any thread."""
        self._call.cancel()

    def __enter__(self) -> Subscription:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @staticmethod
    def _read(call: Call, request: reducer_pb2.SubscribeRequest) -> Iterator[Update]:
        observations: dict[str, observation_pb2.Observation] = {}
        frames_seen: dict[str, int] = {}
        progress = _Progress()
        for attempt in call.attempts():
            with attempt:
                joiner, candidates = ProductJoiner(), None
                progress.resume(request)
                for response in call.responses(request):
                    call.progress()
                    progress.note(response)
                    if response.HasField("link"):
                        joiner.link = ProductLink.accept(response.link)
                    elif response.HasField("observation"):
                        event, key = response.observation, response.observation.observation.id
                        repeated = max(0, frames_seen.get(key, 0) - event.first_frame)
                        observations[key] = event.observation
                        if event.frames:
                            frames_seen[key] = event.first_frame + len(event.frames)
                        yield Update(event.observation, event.frames[repeated:], candidates=candidates)
                        candidates = None
                    elif response.HasField("candidates"):
                        candidates = response.candidates  # their observation's event is next
                    elif response.HasField("product") and (product := joiner.add(response.product)):
                        yield Update(observations[product.info.observation_id], [], product)
                        del product  # which may hold shared memory
                    elif response.HasField("removed_observation_id"):
                        if response.removed_observation_id == request.observation_id:
                            return
                        observations.pop(response.removed_observation_id, None)
                        frames_seen.pop(response.removed_observation_id, None)
