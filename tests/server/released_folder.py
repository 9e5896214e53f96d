"""A data folder that the release of commit 8276127 wrote, and what that release answered about it.

The archive is never made again. To make one for a later release, give this script another file name:
NIGHTJAR_BIN=THAT_RELEASE/bin PYTHONPATH=tests python3 tests/server/released_folder.py FILE.tar.xz
"""

import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from google.protobuf.json_format import MessageToDict

from programs import Daemon, wait_until
from wire import Wire, as_fits, file_bytes, planes, star_frame

ARCHIVE = Path(__file__).with_name("released-8276127.tar.xz")
SIZE = 64
WCS = ["CTYPE1  = 'RA---TAN'", "CTYPE2  = 'DEC--TAN'", "CRVAL1  = 150.0", "CRVAL2  = 20.0", "CRPIX1  = 32.0",
       "CRPIX2  = 32.0", "CD1_1   = -0.0002", "CD2_2   = 0.0002"]


def unpack(folder):
    """Gives the data folder. Beside it are `answers.json` and `products`."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder)
    return folder / "data"


def ask(wire, method, **fields):
    return MessageToDict(wire.call(method, of="nightjar.v1.Insight", **fields))


def only(message, *keys):
    return {key: message[key] for key in keys if key in message}


def answers(wire):
    """Everything that a client can learn of what is stored, once the live stacks are back."""
    found = {"masters": MessageToDict(wire.call("ListMasters")), "observations": []}
    for listed in wire.observations():
        stored = MessageToDict(wire.describe(listed.id))
        if listed.frames:
            wait_until(lambda: is_rebuilt(wire, listed.id), f"the live stack of {listed.id}")
        targets = ask(wire, "ListTargets", observation_id=listed.id).get("targets", [])
        described = MessageToDict(wire.describe(listed.id))
        found["observations"].append({
            "described": described,
            "excluded": [frame["id"] for frame in stored.get("frames", []) if frame.get("excluded")],
            "targets": [only(target, "name", "goal", "position", "sky", "flux") for target in targets],
            "stars": [measure(wire, listed.id, target["position"]) for target in targets if "flux" in target],
        })
    return found


def is_rebuilt(wire, observation_id):
    # Asking for the targets is what makes the daemon want the live stack of a quiet observation.
    targets = ask(wire, "ListTargets", observation_id=observation_id).get("targets", [])
    return not wire.describe(observation_id).observation.refining and all("flux" in one for one in targets)


def measure(wire, observation_id, position):
    star = ask(wire, "MeasureStar", observation_id=observation_id, position=position, reach=2)["star"]
    return only(star, "position", "sky", "flux", "magnitude")


def products(wire):
    """The stored products and raw frames, and then what finishing makes of each observation."""
    found = {}
    for master in wire.call("ListMasters").masters:
        found[f"master-{master.name.split()[0]}"] = wire.fetch("MASTER", master=master)[1]
    for name in ("done", "resumed"):
        found[f"stored-{name}"] = wire.fetch("FINISHED_STACK", observation_id=name)[1]
    for observation in wire.observations():
        for frame in wire.describe(observation.id).frames:
            _, raw = wire.fetch("RAW_FRAME", observation_id=observation.id, frame_id=frame.id)
            found[f"raw-{frame.id}"] = raw
        if observation.frames:
            found[f"again-{observation.id}"] = wire.stack(observation.id)
    return found


def calibration_frame(kind, number, level, exposure):
    noise = np.random.default_rng([level, number])
    slope = np.linspace(0.95, 1.05, SIZE) if kind == "FLAT" else 1
    cards = [f"IMAGETYP= '{kind}'", "FILTER  = 'R'", f"EXPTIME = {exposure}", "GAIN    = 1", "RDNOISE = 3",
             f"DATE-OBS= '2026-01-15T01:0{number}:{level % 60:02}'"]
    raw = {"type": "PIXEL_TYPE_UINT16", "width": SIZE, "height": SIZE, "cards": [c.encode() for c in cards]}
    pixels = noise.poisson(level * slope, (SIZE, SIZE)).astype("<u2")
    return {"id": f"{kind.lower()}{number}", "raw": raw}, pixels.tobytes()


def observe(wire, name, numbers, **settings):
    wire.call("OpenObservation", id=name, workspace=settings.get("workspace", ""))
    frames = [star_frame(number, SIZE, WCS, observation_id=name, id=f"{name}{number}") for number in numbers]
    # The last is a FITS file, which the spool keeps differently from bare pixels.
    header = {key: value for key, value in frames[-1][0].items() if key != "raw"}
    frames[-1] = header, file_bytes(as_fits(frames[-1]))
    wire.submit(frames, **settings)


def mark_and_identify(wire, name):
    """Marks the brightest star by pixel and a place by its coordinates, and tells what the star is."""
    stack = wire.describe(name).observation.stack
    image = planes(wire.fetch("LIVE_STACK", observation_id=name)[1])["SCI"]
    y, x = np.unravel_index(np.nanargmax(image), image.shape)
    star = measure(wire, name, {"x": float(x + stack.origin_x), "y": float(y + stack.origin_y)})
    known = {"ra": star["sky"]["ra"] + 0.001, "dec": star["sky"]["dec"] - 0.002}
    ask(wire, "IdentifyStar", observation_id=name, position=star["position"], magnitude=12.5, sky=known)
    ask(wire, "MarkTarget", observation_id=name, name="by pixel", position=star["position"], goal=500)
    ask(wire, "MarkTarget", observation_id=name, name="by sky", sky=known, goal=50)


def fill(wire):
    kinds = [("BIAS", 20, 0), ("DARK", 30, 10), ("FLAT", 20000, 2)]
    wire.submit([calibration_frame(kind, number, *rest) for kind, *rest in kinds for number in range(3)])
    for name, numbers in [("done", range(4)), ("going", range(9, 13))]:
        observe(wire, name, numbers)
        mark_and_identify(wire, name)
        wire.call("ExcludeFrame", observation_id=name, frame_id=f"{name}{numbers[1]}")
    wire.finish("done")
    observe(wire, "resumed", [18, 19], workspace="batch", recipe=b'base = "ccd"\nsky.passes = 1')
    list(wire.call("FinishObservation", observation_id="resumed"))  # a batch that takes its stack keeps none
    observe(wire, "resumed", [20], workspace="batch", recipe=b'base = "ccd"\nsky.passes = 1')
    ask(wire, "MarkTarget", observation_id="resumed", name="star", position={"x": 22, "y": 17}, goal=100)
    wire.call("OpenObservation", id="planned", target="Later")
    ask(wire, "MarkTarget", observation_id="planned", name="early", sky={"ra": 10, "dec": -5}, goal=7)


def make(archive_path):
    with tempfile.TemporaryDirectory() as scratch:
        kept = Path(scratch, "kept")
        (kept / "products").mkdir(parents=True)
        daemon = Daemon(Path(scratch, "data"))
        try:
            fill(Wire(daemon))
            assert daemon.stop() == 0
            shutil.copytree(daemon.data_dir, kept / "data")
            daemon.start()
            (kept / "answers.json").write_text(json.dumps(answers(Wire(daemon)), indent=1))
            for name, product in products(Wire(daemon)).items():
                (kept / "products" / name).write_bytes(product)
        finally:
            daemon.kill()
        with tarfile.open(archive_path, "x:xz") as archive:
            for entry in sorted(kept.iterdir()):
                archive.add(entry, entry.name)


if __name__ == "__main__":
    make(sys.argv[1])
