"""The client for asyncio."""

from __future__ import annotations

import asyncio
import math
import os
from collections import deque
from collections.abc import AsyncGenerator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from nightjar._calls import Tls
from nightjar._frames import FrameType, Source
from nightjar._insight import Pair
from nightjar._nights import SavedNight
from nightjar._results import Answer, Finished, Product, Update
from nightjar.client import Client, Night, ProductKind, Recipe, State
from nightjar.v1 import insight_pb2, observation_pb2, reducer_pb2


class AsyncClient:
    """Client, which describes the methods, run on threads so that the event loop never waits."""

    def __init__(self, address: str | None = None, *, recipe: Recipe = "",
                 instrument: str | os.PathLike[str] = "", detector: str = "", workspace: str = "",
                 token: str | None = None, tls: Tls | None = None,
                 connect_timeout: float = 10, patience: float = math.inf, shared_memory: bool = True) -> None:
        self._client = Client(address, recipe=recipe, instrument=instrument, detector=detector,
                              workspace=workspace, token=token, tls=tls,
                              connect_timeout=connect_timeout, patience=patience, shared_memory=shared_memory)
        # One thread keeps the frames of concurrent tasks in the order in which they were submitted.
        self._queueing = ThreadPoolExecutor(1, "nightjar")

    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike = np.uint16) -> NDArray[Any]:
        return self._client.allocate(shape, dtype)

    async def submit(self, source: Source, header: Any = None, *, id: str | None = None,
                     type: FrameType | None = None, observation_id: str = "") -> Answer:
        """Waits for the answer. Concurrent calls keep several frames in flight."""
        return await (await self._queue(source, header, id=id, type=type, observation_id=observation_id))

    async def submit_all(self, sources: Iterable[Source], *, type: FrameType | None = None,
                         observation_id: str = "") -> AsyncGenerator[Answer, None]:
        waiting: deque[asyncio.Future[Answer]] = deque()
        for source in sources:
            waiting.append(await self._queue(source, None, type=type, observation_id=observation_id))
            while waiting and waiting[0].done():
                yield waiting.popleft().result()
        while waiting:
            yield await waiting.popleft()

    async def flush(self) -> None:
        await asyncio.wrap_future(self._queueing.submit(self._client.flush))

    async def open_observation(self, id: str | None = None, *, target: str = "",
                               filter: str = "") -> observation_pb2.Observation:
        return await asyncio.to_thread(self._client.open_observation, id, target=target, filter=filter)

    async def observations(self, *, night: Night = "", target: str = "",
                           state: State | None = None) -> list[observation_pb2.Observation]:
        return await asyncio.to_thread(self._client.observations, night=night, target=target, state=state)

    async def describe(self, observation_id: str) -> reducer_pb2.DescribeObservationResponse:
        return await asyncio.to_thread(self._client.describe, observation_id)

    async def exclude(self, observation_id: str, frame_id: str, *, restore: bool = False) -> None:
        await asyncio.to_thread(self._client.exclude, observation_id, frame_id, restore=restore)

    async def finish(self, observation_id: str, *, stack: bool = True,
                     reduced_frames: bool = False, products: bool = False,
                     allow_less_calibrated: bool = False) -> Finished:
        await self.flush()
        return await asyncio.to_thread(self._client.finish, observation_id, stack=stack,
                                       reduced_frames=reduced_frames, products=products,
                                       allow_less_calibrated=allow_less_calibrated)

    async def fetch(self, observation_id: str, kind: ProductKind = "stack", *, frame_id: str = "",
                    preview_size: int = 0, name: str = "", csv: bool = False,
                    compress: bool = False) -> Product:
        return await asyncio.to_thread(self._client.fetch, observation_id, kind, frame_id=frame_id,
                                       preview_size=preview_size, name=name, csv=csv, compress=compress)

    async def light_curves(self, observation_id: str, kind: ProductKind = "stack", *,
                           csv: bool = False) -> Product:
        return await asyncio.to_thread(self._client.light_curves, observation_id, kind, csv=csv)

    async def fetch_night(self, night: Night, folder: str | os.PathLike[str], *, target: str = "",
                          state: State | None = None, compress: bool = False,
                          overwrite: bool = False) -> SavedNight:
        return await asyncio.to_thread(self._client.fetch_night, night, folder, target=target, state=state,
                                       compress=compress, overwrite=overwrite)

    async def masters(self) -> list[reducer_pb2.Master]:
        return await asyncio.to_thread(self._client.masters)

    async def fetch_master(self, master: reducer_pb2.Master) -> Product:
        return await asyncio.to_thread(self._client.fetch_master, master)

    async def watch(self, observation_id: str = "", *, stacks: bool = False, reduced_frames: bool = False,
                    previews: bool = False, products: bool = False,
                    candidates: bool = False, science_only: bool = False,
                    shared_memory: bool = False) -> AsyncGenerator[Update, None]:
        # A thread of its own, since it may wait for hours and the loop's pool is small.
        with ThreadPoolExecutor(1, "nightjar") as reader, self._client.watch(
                observation_id, stacks=stacks, reduced_frames=reduced_frames, previews=previews,
                products=products, candidates=candidates, science_only=science_only,
                shared_memory=shared_memory) as updates:
            while update := await asyncio.wrap_future(reader.submit(lambda: next(updates, None))):
                yield update

    async def status(self) -> reducer_pb2.GetStatusResponse:
        return await asyncio.to_thread(self._client.status)

    async def delete_observation(self, observation_id: str, *, even_if_open: bool = False) -> None:
        await asyncio.to_thread(self._client.delete_observation, observation_id, even_if_open=even_if_open)

    async def delete_workspace(self) -> None:
        await asyncio.to_thread(self._client.delete_workspace)

    async def mark_target(self, observation_id: str, name: str, goal: float, *, position: Pair | None = None,
                          sky: Pair | None = None, wavelengths: Pair | None = None,
                          slit_position: float | None = None, bin: float = 0) -> insight_pb2.Target:
        return await asyncio.to_thread(self._client.mark_target, observation_id, name, goal,
                                       position=position, sky=sky, wavelengths=wavelengths,
                                       slit_position=slit_position, bin=bin)

    async def targets(self, observation_id: str) -> list[insight_pb2.Target]:
        return await asyncio.to_thread(self._client.targets, observation_id)

    async def remove_target(self, observation_id: str, name: str) -> None:
        await asyncio.to_thread(self._client.remove_target, observation_id, name)

    async def measure_star(self, observation_id: str, position: Pair, *,
                           reach: float = 3) -> insight_pb2.Star:
        return await asyncio.to_thread(self._client.measure_star, observation_id, position, reach=reach)

    async def star_fluxes(self, observation_id: str, position: Pair, *, aperture: float = 0,
                          comparisons: Sequence[Pair] = ()) -> list[insight_pb2.LightCurvePoint]:
        return await asyncio.to_thread(self._client.star_fluxes, observation_id, position, aperture=aperture,
                                       comparisons=comparisons)

    async def identify_star(self, observation_id: str, position: Pair, *, magnitude: float | None = None,
                            sky: Pair | None = None) -> insight_pb2.FieldCalibration:
        return await asyncio.to_thread(self._client.identify_star, observation_id, position,
                                       magnitude=magnitude, sky=sky)

    async def forget_stars(self, observation_id: str) -> None:
        await asyncio.to_thread(self._client.forget_stars, observation_id)

    async def spectrum(self, observation_id: str,
                       slit_position: float | None = None) -> insight_pb2.GetSpectrumResponse:
        return await asyncio.to_thread(self._client.spectrum, observation_id, slit_position)

    async def place_object(self, observation_id: str, slit_position: float, *, remove: bool = False) -> None:
        await asyncio.to_thread(self._client.place_object, observation_id, slit_position, remove=remove)

    async def candidates(self, observation_id: str) -> insight_pb2.CandidateList:
        return await asyncio.to_thread(self._client.candidates, observation_id)

    async def inspect_candidate(self, observation_id: str,
                                subject: int | str) -> insight_pb2.InspectCandidateResponse:
        return await asyncio.to_thread(self._client.inspect_candidate, observation_id, subject)

    async def close(self, flush: bool = True) -> None:
        try:
            if flush:
                await self.flush()
        finally:
            self._client.close(flush=False)

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        await self.close(flush=error is None or isinstance(error, Exception))

    async def _queue(self, source: Source, header: Any, **options: Any) -> asyncio.Future[Answer]:
        queueing = self._queueing.submit(self._client.submit, source, header, **options)
        answer = await asyncio.wrap_future(queueing)
        return asyncio.wrap_future(answer)
