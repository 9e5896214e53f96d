"""Reduced frames through shared memory are the ones that chunks give."""

from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

import nightjar
from programs import reduce, wait_until


def pieces_in(process):
    return Path(f"/proc/{process.pid}/maps").read_text().count("nightjar-product")


def pixels_of(product):
    with product.hdulist() as hdus:
        assert all(hdu.verify_checksum() == hdu.verify_datasum() == 1 for hdu in hdus)
        return {hdu.name: hdu.data.tobytes() for hdu in hdus[1:]}


def frame_after(client, path, *subscriptions):
    """What each subscription gives for that file, and then what a download does."""
    answer = client.submit(path, observation_id="field").result()
    given = [next(one.product for one in updates if one.product and one.product.info.frame_id == answer.id)
             for updates in subscriptions]
    return *given, client.fetch("field", "reduced_frame")


@pytest.fixture
def live(start_daemon, night):
    """Without the spool, no refinement changes a frame."""
    daemon = start_daemon("--spool", "off")
    with nightjar.Client(daemon.address) as client:
        list(client.submit_all(night.calibrations))
        client.open_observation("field")
        yield daemon, client


def test_a_subscriber_may_keep_its_frames_and_the_memory_goes_with_it(live, night):
    daemon, client = live
    with client.watch("field", reduced_frames=True, shared_memory=True) as updates:
        next(updates)
        kept = [frame_after(client, path, updates) for path in night.science[:6]]
        assert [type(shared.data) for shared, _ in kept] == [memoryview] * 3 + [bytes] * 3
        assert all(pixels_of(shared) == pixels_of(fetched) for shared, fetched in kept)
        kept = kept[0]
        for path in night.science[6:]:
            assert frame_after(client, path, updates)[0].data.readonly
        assert pieces_in(daemon.program.process) == 4
    wait_until(lambda: pieces_in(daemon.program.process) == 0, "the daemon to free the memory")
    assert pixels_of(kept[0]) == pixels_of(kept[1])


@pytest.mark.parametrize("shared", [True, False])
def test_a_reader_that_fell_behind_gets_sound_frames_in_order_and_then_the_newest(live, night, shared):
    _, client = live
    updates = client.watch("field", reduced_frames=True, shared_memory=shared)
    next(updates)
    frames = (frame_after(client, path)[0] for path in night.science)
    fetched = {one.info.frame_id: pixels_of(one) for one in frames}
    ids, places = list(fetched), []
    while len(ids) - 1 not in places:
        if product := next(updates).product:
            assert pixels_of(product) == fetched[product.info.frame_id]
            places.append(ids.index(product.info.frame_id))
    assert places == sorted(set(places)) and len(places) > 1


def test_science_only_leaves_other_subscribers_their_whole_frames(live, night):
    _, client = live
    subscriptions = [client.watch("field", reduced_frames=True, science_only=only) for only in (True, False)]
    science, whole, fetched = map(pixels_of, frame_after(client, night.science[0], *subscriptions))
    assert whole == fetched and set(whole) == {"SCI", "VAR", "DQ"}
    assert science == {"SCI": whole["SCI"]}


def test_a_subscriber_on_another_host_gets_chunks(live, night, monkeypatch):
    daemon, client = live
    monkeypatch.setattr(nightjar._product_link.ProductLink, "accept", lambda offer: None)
    updates = client.watch("field", reduced_frames=True, shared_memory=True)
    given, fetched = frame_after(client, night.science[0], updates)
    assert pixels_of(given) == pixels_of(fetched) and pieces_in(daemon.program.process) == 0


def test_watch_keeps_the_newest_frame(live, night, start_command, tmp_path):
    daemon, client = live
    watcher = start_command("watch", "field", "--server", daemon.address, "--frame", tmp_path / "frame.fits")
    watcher.next("caught_up")
    for path in night.science[:4]:
        [fetched] = frame_after(client, path)
        watcher.next("product")
        assert np.array_equal(fits.getdata(tmp_path / "frame.fits", "SCI"), fetched.hdulist()["SCI"].data,
                              equal_nan=True)
    assert pieces_in(watcher.process) > 0


def test_reduce_writes_each_frame_as_finishing_sends_it(night, daemon, tmp_path):
    report = reduce(tmp_path, night.folder, "--server", daemon.address)
    with nightjar.Client(daemon.address) as client:
        list(client.submit_all(night.calibrations))
        [observation] = {answer.observation_id for answer in client.submit_all(night.science)}
        sent = {product.info.file_name: pixels_of(product)
                for product in client.finish(observation, reduced_frames=True).reduced}
    written = {Path(frame["reduced"]).name: nightjar.Product(None, Path(frame["reduced"]).read_bytes())
               for frame in report["frames"] if frame["status"] == "stacked"}
    assert len(sent) == len(night.science) and {name: pixels_of(one) for name, one in written.items()} == sent
