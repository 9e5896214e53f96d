"""The Python package, from the checkout."""

import asyncio
import socket
import subprocess
import threading
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

import nightjar
from programs import ROOT, TIMEOUT, reduce
from stacks import assert_same_pixels, assert_true_stars, planes


def pixels_of(path):
    return (planes(path)[""].astype(np.int32) + 32768).astype(np.uint16)


def test_the_generated_modules_match_the_api(tmp_path):
    subprocess.run([ROOT / "client/python/generate.sh", tmp_path], check=True)
    fresh, kept = ({path.name: path.read_text() for path in folder.glob("nightjar/v1/*_pb2.py*")}
                   for folder in (tmp_path, ROOT / "client/python/src"))
    assert fresh == kept, "run client/python/generate.sh"


def test_every_kind_of_source_gives_the_stack_of_the_files(night, daemon, tmp_path):
    fits = pytest.importorskip("astropy.io.fits")
    from astropy.nddata import CCDData

    def as_dict(path):
        return {key: value for key, value in fits.getheader(path).items()}

    forms = [
        lambda path: (path,),
        lambda path: (str(path),),
        lambda path: (path.read_bytes(),),
        lambda path: (fits.HDUList.fromstring(path.read_bytes()),),
        lambda path: (fits.PrimaryHDU(*fits.getdata(path, header=True)),),
        lambda path: (CCDData(pixels_of(path), unit="adu", meta=fits.getheader(path)),),
        lambda path: (pixels_of(path), fits.getheader(path)),
        lambda path: (np.asfortranarray(pixels_of(path).astype(">f4")), as_dict(path)),
        lambda path: (pixels_of(path).astype(np.uint64), as_dict(path)),
    ]
    with nightjar.Client(daemon.address) as client:
        assert {answer.status for answer in client.submit_all(night.calibrations)} == {"calibration"}
        answers = [client.submit(*form(path)).result() for form, path in zip(forms, night.science)]
        assert [answer.stacked_frames for answer in answers] == list(range(1, 10))
        finished = client.finish(answers[0].observation_id, reduced_frames=True)

    assert [frame.id for frame in finished.frames] == [answer.id for answer in answers]
    assert [product.hdulist()["SCI"].shape for product in finished.reduced] == [(384, 384)] * 9
    image = finished.stack.ccddata()
    expected = planes(reduce(tmp_path, night.folder)["stacks"][0]["file"])
    np.testing.assert_allclose(image.data, expected["SCI"], atol=1e-2)
    np.testing.assert_allclose(image.uncertainty.array, expected["VAR"], rtol=1e-3)
    assert str(image.unit) == "adu / s" and image.mask[np.isnan(image.data)].all()
    assert image.wcs.wcs.crval == pytest.approx([150, 2], abs=0.05)


def test_headers_recipes_and_types_reach_the_daemon(night, daemon):
    start = datetime(2026, 1, 15, 3, tzinfo=timezone(timedelta(hours=1)))
    header = {"imagetyp": "object", "EXPTIME": (np.float32(2.5), "seconds"), "OBJECT": "Barnard's Star",
              "DATE-OBS": start, "ESO DET CHIP": True, "AIRMASS": float("nan"), "COMMENT": "windy"}
    recipe = {"base": "nir", "sky": {"passes": 1}, "linearity.coefficients": np.array([1, 1e-7])}
    with nightjar.Client(daemon.address, recipe=recipe, workspace="mine") as client:
        assert client.submit(night.science[1], type="sky").result().status == "calibration"
        answer = client.submit(pixels_of(night.science[0]), header, id="first").result()
        assert (answer.id, answer.result.exposure) == ("first", 2.5)
        assert answer.result.start.ToJsonString() == "2026-01-15T02:00:00Z"
        assert [observation.target for observation in client.observations()] == ["Barnard's Star"]
        assert "sky.passes = 1" in client.describe(answer.observation_id).recipe

        assert client.submit(pixels_of(night.science[0]), header, id="first").result().duplicate
        assert client.submit(pixels_of(night.science[1]), header, id="first").result().status == "failed"
        client.delete_workspace()
        assert client.observations() == []


def test_errors_say_what_is_wrong(daemon):
    with nightjar.Client(daemon.address) as client:
        answer = client.submit(b"not FITS", id="note").result()
        assert answer.status == "failed" and "note" in answer.reason
        with pytest.raises(ValueError, match="rows and columns"):
            client.submit(np.zeros(5))
        with pytest.raises(TypeError, match="complex"):
            client.submit(np.zeros((5, 5), complex))
        with pytest.raises(nightjar.NightjarError) as error:
            client.fetch("absent")
        assert error.value.code == "NOT_FOUND"
    with pytest.raises(nightjar.NightjarError, match="sky.passes"):
        with nightjar.Client(daemon.address, recipe={"sky.pases": 1}) as client:
            client.submit(np.zeros((5, 5)))


def test_an_absent_daemon_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(nightjar.UnavailableError, match=address):
            nightjar.Client(address, connect_timeout=0.1).submit(np.zeros((5, 5))).result()


def test_submitting_and_watching_ride_out_a_restart(night, daemon, tmp_path):
    with nightjar.Client(daemon.address) as client, client.watch() as updates:
        assert len(list(client.submit_all(night.calibrations + night.science[:3]))) == 12
        client.flush()
        seen = list(next(updates).frames)
        answers = [client.submit(path) for path in night.science[3:6]]
        daemon.kill()
        answers += [client.submit(path) for path in night.science[6:]]
        daemon.start()
        stack = client.finish(answers[-1].result().observation_id).stack
        while len(seen) < 9:
            seen += next(updates).frames
        threading.Timer(0.1, updates.close).start()
        seen += [frame for update in updates for frame in update.frames]

    assert sorted(frame.path for frame in seen) == sorted(map(str, night.science))
    assert_same_pixels(stack.data, reduce(tmp_path, night.folder)["stacks"][0]["file"])


def test_asyncio_submits_watches_and_excludes(night, daemon):
    async def watch(client):
        async for update in client.watch(previews=True):
            if update.product and update.product.info.stacked_frames == 9:
                return update.product

    async def observe():
        async with nightjar.AsyncClient(daemon.address) as client:
            watcher = asyncio.create_task(watch(client))
            assert len([answer async for answer in client.submit_all(night.calibrations)]) == 9
            answers = await asyncio.gather(*map(client.submit, night.science))
            assert [answer.stacked_frames for answer in answers] == list(range(1, 10))
            assert (await watcher).data.startswith(b"\x89PNG")
            [flat] = [master for master in await client.masters() if master.name.startswith("flat")]
            response = planes((await client.fetch_master(flat)).data)["SCI"]
            assert np.nanmedian(response) == pytest.approx(1, 0.01)
            await client.exclude(answers[4].observation_id, answers[4].id)
            return await client.finish(answers[0].observation_id)

    finished = asyncio.run(observe())
    assert finished.observation.stack.frames == 8
    assert_true_stars(finished.stack.data, night.truth)


@pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")
def test_a_ccddata_that_was_read_keeps_its_wcs_and_mask(night, daemon):
    pytest.importorskip("astropy")
    from astropy.nddata import CCDData

    def finish(workspace, sources):
        with nightjar.Client(daemon.address, workspace=workspace) as client:
            answers = list(client.submit_all(sources))
            return client.finish(answers[0].observation_id, reduced_frames=True)

    images = [CCDData.read(path, unit="adu") for path in night.science[:4]]
    assert "CRVAL1" not in images[0].header
    images[1].mask = np.zeros(images[1].shape, bool)
    images[1].mask[100:110, 200:210] = True
    ours, expected = finish("images", images), finish("files", night.science[:4])

    assert [frame.start for frame in ours.frames] == [frame.start for frame in expected.frames]
    corners = [one.stack.ccddata().wcs.calc_footprint() for one in (ours, expected)]
    np.testing.assert_allclose(*corners, rtol=0, atol=1e-5)
    flags = [planes(one.reduced[1].data)["DQ"][100:110, 200:210] for one in (ours, expected)]
    assert (flags[0] & ~flags[1]).astype(bool).mean() > 0.95


@pytest.mark.parametrize("cards", [{}, {"COADDS": 4}, {"SATURLEV": 30000, "COADDS": 4}, {"SATURATE": 100000}])
def test_a_masked_pixel_leaves_saturation_as_it_was(daemon, cards):
    pixels = np.ma.masked_array(np.random.default_rng(1).poisson(500, (64, 64)).astype("u2"))
    pixels[20:25, 20:25], pixels[50, 50] = 65535, np.ma.masked
    with nightjar.Client(daemon.address) as client:
        answer = client.submit(pixels, {"IMAGETYP": "object", "EXPTIME": 10, **cards}).result()
        reduced = client.finish(answer.observation_id, reduced_frames=True).reduced[0].data
    flags, saturated, undefined = planes(reduced)["DQ"], 16, 1
    assert (flags[20:25, 20:25] & saturated).all() and flags[50, 50] & undefined
    assert b"NJINTMAX" not in reduced and b"SATURLEV" not in reduced


def test_a_masked_pixel_does_not_make_a_raw_bias_a_master(daemon):
    with nightjar.Client(daemon.address) as client:
        for level in 100, 102, 104:
            bias = np.ma.masked_array(np.random.default_rng(level).poisson(level, (64, 64)).astype("u2"))
            bias[5, 5] = np.ma.masked
            client.submit(bias, type="bias").result()
        pixels = np.random.default_rng(1).poisson(502, (64, 64)).astype("u2")
        answer = client.submit(pixels, {"IMAGETYP": "object", "EXPTIME": 1}).result()
    assert answer.result.quality.sky_level == pytest.approx(502 - 102, abs=1)


def test_a_callback_may_wait_on_the_client(night, daemon, caplog):
    stacked = []

    def go_on(future):
        answers = [client.submit(path) for path in night.science[1:]]
        assert answers[-1].result(TIMEOUT).stacked_frames == 9
        stacked.append(client.finish(future.result().observation_id).observation.stack.frames)

    client = nightjar.Client(daemon.address)
    daemon.kill()  # so that the callbacks are added before the answer
    first = client.submit(night.science[0])
    first.add_done_callback(lambda _: 1 / 0)
    first.add_done_callback(go_on)
    daemon.start()
    closing = threading.Thread(target=client.close, daemon=True)
    closing.start()
    closing.join(TIMEOUT)
    assert stacked == [9] and not closing.is_alive()
    assert "ZeroDivisionError" in caplog.text
