"""Targets, stars and zero points from Python, against the simulator's truth."""

import asyncio
import inspect
import math

import numpy as np
import pytest

import nightjar
from programs import Night, run, wait_until

STAR, FLUX = (100.3, 80.6), 4000  # ADU/s


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    return Night(tmp_path_factory.mktemp("field"), "--kind", "ccd", "--size", 192, "--frames", 4,
                 "--dither", 6, "--calibrations", 3, "--wcs", "true",
                 "--add-star", f"{STAR[0]},{STAR[1]},{FLUX}")


def test_a_star_is_measured_marked_and_identified(field, daemon):
    [truth] = [star for star in field.truth["stars"] if star["flux"] == FLUX]
    with nightjar.Client(daemon.address) as client:
        observation = list(client.submit_all(field.calibrations + field.science))[-1].observation_id
        star = client.measure_star(observation, np.array([102, 79]), reach=5)
        centre = star.position.x, star.position.y
        assert centre == pytest.approx(STAR, abs=0.1) and not star.HasField("magnitude")
        assert star.flux == pytest.approx(FLUX, rel=0.04)
        assert [point.flux for point in client.star_fluxes(observation, centre)] == pytest.approx(
            [FLUX] * 4, rel=0.1)

        client.mark_target(observation, "by pixel", 5, position=STAR)
        client.mark_target(observation, "by sky", 1e5, sky=(truth["ra"], truth["dec"]))
        near, far = client.targets(observation)
        assert (near.name, near.goal, far.goal) == ("by pixel", 5, 1e5) and near.goal < near.snr < far.goal
        assert (far.position.x, far.position.y) == pytest.approx(STAR, abs=0.3)
        client.remove_target(observation, "by pixel")
        assert [target.name for target in client.targets(observation)] == ["by sky"]

        assert "MAGZERO" not in client.fetch(observation, "reduced_frame").hdulist()[0].header
        calibration = client.identify_star(observation, centre, magnitude=0)
        assert "MAGZERO" in client.fetch(observation, "reduced_frame").hdulist()[0].header
        assert calibration.zero_point == pytest.approx(2.5 * math.log10(FLUX), abs=0.05)
        calibration = client.identify_star(observation, centre, sky=(truth["ra"], truth["dec"] + 2 / 3600))
        assert (calibration.offset_east, calibration.offset_north) == pytest.approx((0, 2), abs=0.1)
        assert client.measure_star(observation, centre).magnitude == pytest.approx(0, abs=0.01)
        client.forget_stars(observation)
        assert not client.measure_star(observation, centre).HasField("magnitude")

        with pytest.raises(ValueError, match="one of"):
            client.mark_target(observation, "both", 5, position=STAR, sky=(0, 0))
        with pytest.raises(nightjar.NightjarError) as error:
            client.mark_target(observation, "no goal", 0, position=STAR)
        assert error.value.code == "INVALID_ARGUMENT"


def test_a_spectrum_is_read_placed_and_marked_from_asyncio(daemon, tmp_path):
    run("simulate", "--out", tmp_path, "--kind", "longslit", "--size", "640x96", "--frames", 2,
        "--calibrations", 1)

    async def observe(client):
        answers = [answer async for answer in client.submit_all(sorted(tmp_path.glob("*.fits")))]
        observation = answers[-1].observation_id
        await asyncio.to_thread(wait_until, lambda: not any(one["refining"] for one in daemon.observations()))
        live = await client.spectrum(observation)
        low, high = live.spectrum.wavelength[250], live.spectrum.wavelength[350]
        target = await client.mark_target(observation, "middle", 50, wavelengths=(low, high), bin=20,
                                          slit_position=live.objects[0].slit_position)
        assert (target.range.low, target.range.high, target.range.bin) == (low, high, 20)
        assert target.flux == pytest.approx(np.nanmean(live.spectrum.counts[250:351]), rel=0.1)
        await client.place_object(observation, 20)
        assert (await client.spectrum(observation)).placed == [20]
        await client.place_object(observation, 20, remove=True)
        assert (await client.spectrum(observation)).placed == []
        await client.close()

    asyncio.run(observe(nightjar.AsyncClient(daemon.address)))


def test_the_asyncio_client_has_every_call_with_the_same_arguments():
    def calls(client):
        return {name: list(inspect.signature(method).parameters.values())
                for name, method in inspect.getmembers(client, inspect.isfunction)
                if name == "__init__" or not name.startswith("_")}

    assert calls(nightjar.AsyncClient) == calls(nightjar.Client)
