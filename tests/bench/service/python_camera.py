"""What nightjar-load does for a rate, through the Python client of this checkout. run.py drives it."""

import sys
import time
import uuid
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "client/python/src"))

import nightjar  # noqa: E402

WARM_UP = 20  # frames that are not timed


def read(path: Path) -> tuple[np.ndarray, dict[str, Any]]:
    """The pixels and the header of one of the simulator's files, as a camera would have them."""
    data, header = path.read_bytes(), {}
    end = data.index(b"END".ljust(80))
    for start in range(0, end, 80):
        key, _, text = data[start:start + 80].decode().partition("= ")
        text = text.strip()
        if text.startswith("'"):
            header[key.strip()] = text.split("'")[1].strip()
        elif text and text[0] not in "TF":
            number = text.split("/")[0].strip()
            header[key.strip()] = int(number) if number.lstrip("-").isdigit() else float(number)
    shape = header["NAXIS2"], header["NAXIS1"]
    stored = np.frombuffer(data, ">u2", shape[0] * shape[1], (end // 2880 + 1) * 2880)
    return (stored ^ 0x8000).astype(np.uint16).reshape(shape), header


class Camera:
    def __init__(self, night: Path) -> None:
        frames = [read(path) for path in sorted(night.glob("*.fits"))]
        self.science = [frame for frame in frames if frame[1]["IMAGETYP"].lower() == "object"]
        self.calibrations = [frame for frame in frames if frame[1]["IMAGETYP"].lower() != "object"]

    def rate(self, address: str, daemon_pid: int, way: str, seconds: float) -> float:
        """Frames a second. `way` is "in_place", "copied" or "chunks"."""
        with nightjar.Client(address, recipe="nir", workspace=uuid.uuid4().hex, detector="chip0",
                             shared_memory=way != "chunks") as client:
            for pixels, header in self.calibrations:
                client.submit(pixels, header)
            arrays = [pixels for pixels, _ in self.science]
            if way == "in_place":
                arrays = [client.allocate(pixels.shape) for pixels in arrays]
                for array, (pixels, _) in zip(arrays, self.science):
                    array[:] = pixels
            first = datetime.fromisoformat(self.science[0][1]["DATE-OBS"])
            answers = []

            def send() -> None:
                index, start = len(answers) % len(arrays), first + timedelta(seconds=12 * len(answers))
                times = {"DATE-OBS": start, "MJD-OBS": (start - datetime(1858, 11, 17)) / timedelta(days=1)}
                answers.append(client.submit(arrays[index], self.science[index][1] | times))

            while len(answers) < WARM_UP:
                send()
            client.flush()
            began = time.perf_counter()
            while time.perf_counter() - began < seconds:
                send()
            client.flush()
            taken = time.perf_counter() - began
            # Rejected frames skip the drizzle, so they would flatter the figure.
            if any(answer.result().status != "stacked" for answer in answers[WARM_UP:]):
                sys.exit("not every frame from Python was stacked")
            if way != "chunks" and "nightjar-frame" not in Path(f"/proc/{daemon_pid}/maps").read_text():
                sys.exit("frames went in chunks, and not through shared memory")
            client.delete_workspace()
        return (len(answers) - WARM_UP) / taken
