"""Many nights of tiny frames, and what a daemon spends on them. The year's benchmark uses these too."""

import functools
import re
from pathlib import Path

import numpy as np

from programs import Daemon
from wire import Wire, name_of, star_frame

Frame = tuple[dict, bytes]
SIZE = 64
FILTERS = "VRI"
FIRST_EVENING = np.datetime64("2025-01-01T18:00:00")


def start_card(night: int, minutes: float) -> str:
    return f"DATE-OBS= '{FIRST_EVENING + 86400 * night + int(60 * minutes)}'"


def calibrations(night: int, each: int = 5, size: int = SIZE) -> list[Frame]:
    """Biases, darks, and flats in each filter. The bias level and the flats' slope differ by night."""
    noise = np.random.default_rng(night)
    bias, slope = 50 + night % 7 * 10, np.linspace(1, 1 + night % 5 / 500, size)
    series = [("BIAS", "", 0, bias), ("DARK", "", 10, bias + 5)]
    series += [("FLAT", band, 2, bias + 20_000 * slope) for band in FILTERS]
    frames = []
    for kind, band, exposure, level in series:
        for number in range(each):
            cards = [f"IMAGETYP= '{kind}'", f"FILTER  = '{band or 'R'}'", f"EXPTIME = {exposure}",
                     "GAIN    = 1", f"CCD-TEMP= {noise.normal(-20, 0.1):.2f}", start_card(night, len(frames))]
            raw = {"type": "PIXEL_TYPE_UINT16", "width": size, "height": size,
                   "cards": [card.encode() for card in cards]}
            pixels = noise.poisson(level, (size, size)).astype("<u2").tobytes()
            frames.append(({"id": f"{kind.lower()}{band}-{night}-{number}", "raw": raw}, pixels))
    return frames


@functools.cache
def star_pixels(number: int, size: int) -> Frame:
    return star_frame(number, size)


def science(night: int, target: int, number: int, size: int = SIZE, **header: object) -> Frame:
    """Each target has an hour of the night."""
    usual, pixels = star_pixels(number, size)
    cards = [f"OBJECT  = 'Field {target}'", f"FILTER  = '{FILTERS[target % 3]}'", "CCD-TEMP= -20",
             start_card(night, 60 * (1 + target) + number)]
    raw = {**usual["raw"], "cards": [card.encode() for card in cards] + usual["raw"]["cards"]}
    return {"id": f"science-{night}-{target}-{number}", "raw": raw, **header}, pixels


def store_night(wire: Wire, night: int, targets: int, frames: int, each: int = 5) -> list[str]:
    """Returns its observations, which are finished."""
    sent = [science(night, target, n, deferred=True) for target in range(targets) for n in range(frames)]
    answers = wire.submit(calibrations(night, each) + sent)
    assert {name_of(answer.result, "status") for answer in answers} <= {"CALIBRATION", "PENDING"}
    observations = list(dict.fromkeys(filter(None, (answer.result.observation_id for answer in answers))))
    assert len(observations) == targets
    for observation in observations:
        [*_, last] = wire.call("FinishObservation", observation_id=observation)
        assert last.finished.stack.frames == frames
    return observations


def process_figure(daemon: Daemon, file: str, name: str) -> int:
    text = Path(f"/proc/{daemon.program.process.pid}/{file}").read_text()
    found = re.search(rf"^{name}:\s*(\d+)", text, re.MULTILINE)
    assert found
    return int(found[1])


def bytes_read(daemon: Daemon) -> int:
    """Since it started, from any file, the index included."""
    return process_figure(daemon, "io", "rchar")


def resident_bytes(daemon: Daemon) -> int:
    return process_figure(daemon, "status", "VmRSS") << 10
