"""Submits arrays from asyncio, while another task watches the stack grow: camera_loop.py HOST:PORT"""

import asyncio
import sys
from datetime import datetime, timezone

import numpy as np
from numpy.typing import NDArray

import nightjar

FRAMES = 4


def read_out(number: int) -> NDArray[np.uint16]:
    """Stands in for a camera: one star, which drifts by three pixels a frame."""
    y, x = np.mgrid[:128, :128]
    light = 500 + 9000 * np.exp(-((x - 50 - 3 * number) ** 2 + (y - 60) ** 2) / 5)
    return np.array(np.random.default_rng(number).poisson(light), dtype=np.uint16)


async def show(client: nightjar.AsyncClient, observation_id: str) -> None:
    async for update in client.watch(observation_id, stacks=True):
        if update.product:
            frames = update.product.info.stacked_frames
            print(f"stack of {frames}: peak {np.nanmax(update.product.hdulist()['SCI'].data):.0f} ADU/s")
            if frames == FRAMES:
                return


async def main(address: str) -> None:
    async with nightjar.AsyncClient(address, recipe="ccd") as client:
        observation = await client.open_observation(target="Vega")
        watcher = asyncio.create_task(show(client, observation.id))
        for number in range(FRAMES):
            start = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%f")
            header = {"IMAGETYP": "object", "DATE-OBS": start, "EXPTIME": 10.0, "GAIN": 1.0}
            answer = await client.submit(read_out(number), header, observation_id=observation.id)
            print(f"{answer.status}, shifted by {answer.result.registration.shift_x:.1f} px")
        await watcher


asyncio.run(main(sys.argv[1]))
