"""More frames than can be reduced, clients that do not read, and a long run.

NIGHTJAR_SOAK=20000 gives the long form of the soak.
"""

import os
import statistics
import threading
import time

from programs import SANITIZED, wait_until
from wire import Wire, code_of, gather, name_of, star_frame

# Without these, gRPC would read for a client that does not.
SMALL_WINDOW = [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 1024)]


def copies(count, **header):
    originals = [star_frame(number, **header) for number in range(9)]
    return (({**originals[n % 9][0], "id": str(n)}, originals[n % 9][1]) for n in range(count))


def test_a_flood_is_held_back_and_starves_no_other_detector(start_daemon):
    daemon = start_daemon("--queue-mib", 1, "--spool", "off")
    flood, answered = Wire(daemon), []
    responses = flood.call("Submit", flood.requests(copies(10**6, size=192, detector="flood")))
    reader = threading.Thread(target=lambda: code_of(lambda: answered.extend(gather(responses))))
    reader.start()
    wait_until(lambda: len(answered) > 10)
    queued = [daemon.metric("nightjar_queue_bytes") for _ in range(20)]
    assert 0 < max(queued) <= (1 << 20) / 4
    answers = Wire(daemon).submit(star_frame(n, detector="other") for n in range(5))
    assert [name_of(answer.result, "status") for answer in answers] == ["STACKED"] * 5
    responses.cancel()
    reader.join()
    assert [value.result.id for _, value in answered] == [str(n) for n in range(len(answered))]


def test_clients_that_never_read_hold_up_only_themselves(start_daemon):
    daemon = start_daemon("--spool", "temporary")
    watcher = Wire(daemon, options=SMALL_WINDOW).call("Subscribe", detector="other", stacks=True)
    deaf = Wire(daemon, options=SMALL_WINDOW)
    responses = deaf.call("Submit", deaf.requests(copies(10**6, size=32, deferred=True, path="p" * 4000)))

    def has_stalled():
        before = daemon.metric("nightjar_received_bytes_total")
        time.sleep(0.3)
        return 0 < before == daemon.metric("nightjar_received_bytes_total")

    wait_until(has_stalled, "back-pressure")
    assert daemon.metric("nightjar_received_bytes_total") < 1000 * 32 * 32 * 2
    answers = Wire(daemon).submit(copies(40, detector="other"))
    assert answers[-1].stacked_frames == 40
    responses.cancel()
    stacks = []
    for kind, value in gather(watcher):
        if kind == "product" and (stacks := [*stacks, value[0].stacked_frames])[-1] == 40:
            break
    assert len(stacks) < 10, "a slow watcher gets the newest revision, and not a backlog"


def test_a_soak_with_watchers_coming_and_going_leaks_nothing(start_daemon):
    count = int(os.environ.get("NIGHTJAR_SOAK", 1000))
    daemon = start_daemon("--keep-gb", 0.001, "--grace-seconds", 0, "--cache-mib", 1, "--log-level", "error")
    wire, readings = Wire(daemon), []
    for batch in range(count // 100):
        visitor = Wire(daemon)
        next(visitor.call("Subscribe", previews=True))
        wire.call("OpenObservation", id=str(batch))
        frames = copies(100, size=64, observation_id=str(batch))
        answers = wire.submit(({**header, "id": f"{batch}-{header['id']}"}, data) for header, data in frames)
        assert wire.finish(str(batch))[0].stack.frames == 100
        visitor.channel.close()
        wait_until(lambda: daemon.metric("nightjar_watchers") == 0)
        readings.append(
            (
                daemon.metric("nightjar_resident_memory_bytes"),
                daemon.metric("nightjar_open_descriptors"),
                statistics.median(answer.result.timings.reduce_seconds for answer in answers),
            )
        )
    fifth = len(readings) // 5
    early, late = (
        [statistics.median(column) for column in zip(*part)]
        for part in (readings[2 * fifth:3 * fifth], readings[-fifth:])
    )
    print(f"bytes, descriptors and seconds a frame: {early} at half way, {late} at the end")
    assert SANITIZED or late[0] < early[0] + (24 << 20)
    assert late[1] <= early[1] + 3
    if fifth >= 10:  # fewer readings say more of the machine's other work than of the daemon
        assert late[2] < 1.5 * early[2]
