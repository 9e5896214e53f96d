#!/usr/bin/env python3
"""Finds the least device memory in which the daemon stacks and finishes frames of 9600 x 6400 pixels.

It takes the rest of the card for itself, so the figure includes the daemon's CUDA context. Run it on an idle
card, with 10 GB of scratch space. NIGHTJAR_BIN chooses the programs.
"""

import argparse
import ctypes
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parents[3]
sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "client" / "python" / "src")]
import nightjar  # noqa: E402
from programs import Daemon, Night  # noqa: E402

FRAMES = 14  # more than a live stack keeps for its sky


@contextmanager
def card_with(gigabytes: float) -> Iterator[None]:
    """Leaves only so much of cuda:0 free."""
    cuda = ctypes.CDLL("libcuda.so.1")
    context, ballast = ctypes.c_void_p(), ctypes.c_uint64()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    failed = (cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
              or cuda.cuCtxSetCurrent(context)
              or cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
              or cuda.cuMemAlloc_v2(ctypes.byref(ballast),
                                    ctypes.c_size_t(free.value - int(1e9 * gigabytes))))
    if failed:
        sys.exit(f"CUDA error {failed} in leaving {gigabytes} GB free")
    try:
        yield
    finally:
        cuda.cuMemFree_v2(ballast)


def stack_all(daemon: Daemon, night: Night) -> tuple[bool, bool]:
    """Whether every frame was in the live stack when it was answered, and whether all are in the finished."""
    live = False
    try:
        with nightjar.Client(daemon.address) as client:
            list(client.submit_all(night.calibrations))
            results = [answer.result for answer in client.submit_all(night.science)]
            live = not any(result.reason for result in results)
            client.finish(results[0].observation_id, stack=False)
            return live, client.observations()[0].stack.frames == FRAMES
    except nightjar.NightjarError:
        return live, False


def fits_in(gigabytes: float, night: Night, data: Path) -> tuple[bool, bool]:
    with card_with(gigabytes):
        daemon = Daemon(data, "--device", "cuda:0", "--log-level", "error")
        try:
            outcome = stack_all(daemon, night)
            # A daemon whose card fails goes on with the CPU, where everything fits.
            if daemon.metric("nightjar_device_failures"):
                sys.exit(f"the card failed in {gigabytes:g} GB, where it should only have run out of memory")
            return outcome
        finally:
            daemon.kill()
            shutil.rmtree(data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--gigabytes", type=float, nargs="+", default=[5, 6, 7, 8, 9, 10, 12, 16])
    options = parser.parse_args()
    for kind in ("nir", "ccd"):
        with tempfile.TemporaryDirectory() as folder:
            night = Night(Path(folder, "night"), "--kind", kind, "--size", "9600x6400", "--frames", FRAMES,
                          "--calibrations", 3)
            for gigabytes in options.gigabytes:
                live, finished = fits_in(gigabytes, night, Path(folder, "data"))
                print(f"{kind} in {gigabytes:g} GB: live {live}, finished {finished}", flush=True)
                if live and finished:
                    break


if __name__ == "__main__":
    main()
