"""Saving a night's products as they come."""

from __future__ import annotations

import os
import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from nightjar._calls import Call
from nightjar.v1 import observation_pb2, reducer_pb2


@dataclass(frozen=True)
class SavedNight:
    files: list[Path] = field(default_factory=list)
    #: What was not sent, and why. One that is `lost` should have been there.
    missing: list[reducer_pb2.MissingProduct] = field(default_factory=list)


def _plain(name: str) -> str:
    """Whatever a daemon says, it names something within the folder."""
    return re.sub(r"[^A-Za-z0-9_.+-]", "_", name).lstrip(".") or "_"


def _save(first: observation_pb2.ProductChunk, rest: Iterator[reducer_pb2.FetchNightResponse],
          path: Path) -> None:
    """The file gets its name only when it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".nightjar-{uuid.uuid4().hex}.part")
    try:
        with open(partial, "xb") as file:
            file.write(first.data)
            while file.tell() < first.info.size:
                file.write(next(rest).product.data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save_night(call: Call, request: reducer_pb2.FetchNightRequest, folder: Path,
               overwrite: bool) -> SavedNight:
    night = SavedNight()
    saved: set[tuple[str, str]] = set()  # observations and their products, which a retry sends again
    in_the_way: list[Path] = []
    for attempt in call.attempts():
        with attempt:
            night.missing.clear()
            responses = call.responses(request)
            for response in responses:
                info = response.product.info
                if response.HasField("missing"):
                    night.missing.append(response.missing)
                elif response.product.HasField("info") and (info.observation_id, info.name) not in saved:
                    path = folder / _plain(info.collection) / _plain(info.file_name)
                    if overwrite or not os.path.lexists(path):
                        _save(response.product, responses, path)
                        night.files.append(path)
                    else:
                        in_the_way.append(path)
                    saved.add((info.observation_id, info.name))
                    call.progress()
    if in_the_way:
        raise FileExistsError(f"{in_the_way[0]} exists; the {len(night.files)} files that did not are saved")
    return night
