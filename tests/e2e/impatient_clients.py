"""impatient_clients.py ADDRESS PID: freezes that daemon under several clients, and prints as JSON the seconds
after which each gave up. It is a program so that any Python, with its own grpcio, can run it."""

import json
import logging
import os
import queue
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import nightjar

LIMIT = 2  # seconds


def gives_up(call: Callable[..., object], *arguments: object) -> float:
    """The time at which it does."""
    try:
        call(*arguments)
    except nightjar.UnavailableError:
        return time.monotonic()
    raise AssertionError("it did not fail")


def main(address: str, pid: int) -> None:
    def submit(client: nightjar.Client) -> None:
        pixels = np.random.default_rng(1).poisson(500, (400, 400)).astype("u2")
        assert client.submit(pixels, type="bias").result().status == "calibration"

    caller, sender, chunker, watcher = (nightjar.Client(address, patience=LIMIT, shared_memory=shared)
                                        for shared in (True, True, False, True))
    caller.status()
    submit(sender)
    submit(chunker)
    caller.open_observation("quiet")
    updates = watcher.watch("quiet")
    next(updates)

    with ThreadPoolExecutor(10) as pool, socket.create_server(("127.0.0.1", 0)) as mute:
        watching = pool.submit(gives_up, list, updates)
        time.sleep(LIMIT + 0.5)
        assert not watching.done(), "a quiet call to a sound daemon was given up"

        # A client that waits for ever relies on gRPC's pings, whose 20 s are made 1 s here.
        options = nightjar._calls._CHANNEL_OPTIONS
        usual = list(options)
        options[:] = [(key, 1000 if value == 20_000 else value) for key, value in usual]
        patient = nightjar.Client(address).watch("quiet")
        next(patient)
        options[:] = usual
        noticed: queue.Queue[float] = queue.Queue()
        logging.getLogger("nightjar").addFilter(
            lambda record: record.threadName == "patient" and noticed.put(time.monotonic()))
        threading.Thread(target=list, args=[patient], name="patient", daemon=True).start()

        frozen = time.monotonic()
        os.kill(pid, signal.SIGSTOP)
        stranger = nightjar.Client(f"127.0.0.1:{mute.getsockname()[1]}", connect_timeout=LIMIT)
        ends = {"connecting": pool.submit(gives_up, stranger.status),
                "first frame": pool.submit(gives_up, submit, stranger),
                "calling": pool.submit(gives_up, caller.status),
                "sharing": pool.submit(gives_up, submit, sender),
                "sending": pool.submit(gives_up, submit, chunker),
                "watching": watching, "pinging": pool.submit(noticed.get, timeout=15)}
        print(json.dumps({name: end.result() - frozen for name, end in ends.items()}))
        patient.close()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
