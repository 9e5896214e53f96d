"""All that a user can see of a daemon, as plain data that can be compared."""

import csv
import hashlib
import json
import math
import re

from google.protobuf.json_format import MessageToDict

from wire import Wire, gather, planes


def ask(wire, method, **fields):
    return MessageToDict(wire.call(method, of="nightjar.v1.Insight", **fields))


def night_log(daemon):
    return list(csv.DictReader(daemon.get("/download/log").decode().splitlines()))


def page_state(daemon, observation_id=""):
    return json.loads(daemon.get(f"/page/state?observation={observation_id}"))


def caught_up(wire):
    """What a new subscriber is told."""
    call, events = wire.call("Subscribe"), []
    for kind, event in gather(call):
        if kind == "caught_up":
            break
        events.append({kind: MessageToDict(event)})
    call.cancel()
    return events


def finished_pixels(wire, observation):
    if observation["state"] != "OBSERVATION_STATE_FINISHED" or not observation.get("products"):
        return None
    product = wire.fetch("FINISHED_STACK", observation_id=observation["id"])[1]
    return {name: hashlib.sha256(plane.tobytes()).hexdigest() for name, plane in planes(product).items()}


def targets_of(wire, observation):
    listed = ask(wire, "ListTargets", observation_id=observation["id"])
    for target in listed.get("targets", []):
        if growth := target.get("growth"):
            target["ends of growth"] = growth[0]["frames"], growth[-1]
    return listed


def look(daemon):
    """Observations go by their targets, which must differ, since two daemons give them other ids.

    Whatever would make the daemon rebuild a stack comes last, so that it cannot mend the rest.
    """
    wire = Wire(daemon)
    listed = [MessageToDict(one) for one in wire.observations()]
    status = MessageToDict(wire.call("GetStatus"))

    def of_each(read):
        return {one["target"]: read(one) for one in listed}

    sight = {
        "list": listed,
        "status": {**status, "devices": [device.get("detectors") for device in status["devices"]]},
        "log": night_log(daemon),
        "front page": page_state(daemon),
        "described": of_each(lambda one: MessageToDict(wire.describe(one["id"]))),
        "finished pixels": of_each(lambda one: finished_pixels(wire, one)),
        "targets": of_each(lambda one: targets_of(wire, one)),
        "masters": MessageToDict(wire.call("ListMasters")),
        "subscription": caught_up(wire),
        "page": of_each(lambda one: page_state(daemon, one["id"])),
    }
    wire.channel.close()
    text = json.dumps(sight)
    for one in listed:
        text = text.replace(one["id"], one["target"])
    sight = json.loads(text)
    # The page's lists are in the order of the ids.
    for state in (sight["front page"], *sight["page"].values()):
        for key, value in state.items():
            if key != "frames" and isinstance(value, list):
                value.sort(key=lambda one: one["id"])
    return sight


def as_number(value):
    """The night log's numbers are text."""
    try:
        return None if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        return None


def differences(one, other, exceptions, tolerance=0, where=""):
    """Yields a line for each. `exceptions` are patterns for the ends of the places to pass over."""
    if any(re.search(rf"/{pattern}$", where) for pattern in exceptions):
        return
    if isinstance(one, dict) and isinstance(other, dict):
        for key in sorted(one.keys() | other.keys()):
            # A message leaves out a number that is exactly 0.
            pair = one.get(key, 0), other.get(key, 0)
            yield from differences(*pair, exceptions, tolerance, f"{where}/{key}")
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, pair in enumerate(zip(one, other)):
            yield from differences(*pair, exceptions, tolerance, f"{where}/{index}")
    elif one != other:
        numbers = as_number(one), as_number(other)
        if None in numbers or not math.isclose(*numbers, rel_tol=tolerance, abs_tol=tolerance):
            yield f"{where}: {str(one)[:300]} != {str(other)[:300]}"
