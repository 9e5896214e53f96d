#!/usr/bin/python3
"""The processor time that `nightjar reduce` takes without a GPU, for simulated nights of 1024 x 1024."""

import resource
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from programs import Night, run  # noqa: E402


def processor_seconds(night: Night, out: Path) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    run("reduce", night.folder, "--out", out, "--overwrite", "--products", "stacks", "--device", "cpu")
    return used() - before


def main() -> None:
    for kind in ("nir", "ccd"):
        for frames in (60, 120):
            with tempfile.TemporaryDirectory() as folder:
                night = Night(Path(folder, "night"), "--kind", kind, "--size", 1024, "--frames", frames)
                median = statistics.median(processor_seconds(night, Path(folder, "out")) for _ in range(3))
                print(f"{kind}, {frames} frames: {median:.1f} s", flush=True)


if __name__ == "__main__":
    main()
