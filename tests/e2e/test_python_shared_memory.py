"""The Python client's frames go through shared memory, and arrive as they were given."""

import signal
from pathlib import Path

import numpy as np
import pytest

import nightjar
from programs import TIMEOUT, wait_until

SHAPE = 400, 420  # just large enough to be shared
HEADER = {"IMAGETYP": "object", "EXPTIME": 1}
PLAIN = {"base": "ccd", "registration.method": "off"}


def pixels(seed, shape=SHAPE):
    return np.random.default_rng(seed).integers(400, 600, shape, "u2")


def pieces_in(daemon):
    return Path(f"/proc/{daemon.program.process.pid}/maps").read_text().count("nightjar-frame")


def assert_kept(client, future, array):
    answer = future.result(TIMEOUT)
    assert client.fetch(answer.observation_id, "raw_frame", frame_id=answer.id).data == array.tobytes()


@pytest.mark.parametrize("shared", [True, False])
def test_every_layout_arrives_whole_though_the_caller_reuses_its_array(daemon, shared, monkeypatch):
    monkeypatch.setattr(nightjar._memory, "_MOST_THREADS", 3)
    monkeypatch.setattr(nightjar._memory, "_BYTES_FOR_A_THREAD", 100_000)
    given = [pixels(0), np.asfortranarray(pixels(1)), pixels(2)[::-1], pixels(3, (400, 840))[:, ::2],
             pixels(4).astype(">f8"), pixels(5)]
    expected = [array.copy() for array in given]
    with nightjar.Client(daemon.address, recipe=PLAIN, shared_memory=shared) as client:
        futures = []
        for array in given:
            futures.append(client.submit(array, HEADER))
            array[:] = 0
        for future, array in zip(futures, expected):
            assert_kept(client, future, array)
        assert (pieces_in(daemon) > 0) == shared
    wait_until(lambda: pieces_in(daemon) == 0, "the memory to be withdrawn")


def test_an_allocated_array_is_locked_when_a_view_of_it_is_sent(daemon):
    with nightjar.Client(daemon.address, recipe=PLAIN) as client:
        flat = client.allocate((SHAPE[0] * SHAPE[1],))
        flat[:] = pixels(1).ravel()
        future = client.submit(flat.reshape(SHAPE), HEADER)
        with pytest.raises(ValueError, match="read-only"):
            flat[:] = 0
        assert_kept(client, future, pixels(1))


def test_an_allocated_array_is_sent_in_place_and_its_memory_reused(daemon):
    with nightjar.Client(daemon.address, recipe=PLAIN) as client:
        kept = client.allocate(SHAPE)[10:]  # a view alone must keep the memory
        kept[:] = 7
        places = set()
        for seed in range(6):
            array = client.allocate(SHAPE)
            array[:] = pixels(seed)
            places.add(array.ctypes.data)
            future = client.submit(array, HEADER)
            with pytest.raises(ValueError, match="read-only"):
                array[0, 0] = 0
            assert_kept(client, future, pixels(seed))
            client.flush()
        assert len(places) == pieces_in(daemon) == 2 and (kept == 7).all()
        assert_kept(client, client.submit(kept, HEADER), kept)


def test_memory_is_shared_again_with_a_restarted_daemon(daemon):
    with nightjar.Client(daemon.address, recipe=PLAIN) as client:
        futures = [client.submit(pixels(0), HEADER)]
        client.flush()
        daemon.kill()
        futures += [client.submit(pixels(seed), HEADER) for seed in (1, 2)]
        daemon.start()
        client.flush()
        futures.append(client.submit(pixels(3), HEADER))
        for seed, future in enumerate(futures):
            assert_kept(client, future, pixels(seed))
        assert pieces_in(daemon) > 0


def test_memory_that_a_hung_daemon_may_still_read_gets_no_other_frame(daemon):
    client = nightjar.Client(daemon.address, recipe=PLAIN, patience=0)
    client.submit(pixels(0), HEADER)
    client.flush()
    daemon.program.process.send_signal(signal.SIGSTOP)
    array = client.allocate(SHAPE)
    array[:], place = pixels(1), array.ctypes.data
    piece = client._memory.piece_of(array)  # held, so that no new one can be mapped at its address
    client.submit(array, HEADER)
    with pytest.raises(nightjar.UnavailableError):
        client.flush()
    del array
    assert not piece.reusable and client.allocate(SHAPE).ctypes.data != place


def test_a_fast_camera_sends_larger_chunks_that_arrive_whole(daemon, monkeypatch):
    monkeypatch.setattr(nightjar._submitter, "_FAST_SECONDS", TIMEOUT)
    monkeypatch.setattr(nightjar._submitter, "_LARGE_FRAME_BYTES", 1 << 20)
    sizes, encode = [], nightjar._submitter._data_field
    monkeypatch.setattr(nightjar._submitter, "_data_field", lambda one: sizes.append(len(one)) or encode(one))
    with nightjar.Client(daemon.address, recipe=PLAIN, shared_memory=False) as client:
        for array in (pixels(seed, (750, 750)) for seed in range(3)):
            assert_kept(client, client.submit(array, HEADER), array)
    assert (sizes[0], sizes[-1]) == (1 << 20, array.nbytes)
