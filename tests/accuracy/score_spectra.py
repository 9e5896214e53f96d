#!/usr/bin/python3
"""Reduces nights of the reference spectrograph with no flags, scores them, and prints the ranges."""

import subprocess
import sys
import tempfile
from pathlib import Path

from scoring import SHARED, Scored, judge, main

REFERENCE = SHARED / "spectra"
KINDS = ["longslit", "nod", "multi"]


def score(programs: Path, device: str, nights: Path, kind: str, seed: int) -> Scored:
    """A night that exists is used again."""
    night = nights / f"{kind}-{seed}"
    if not (night / "truth.json").exists():
        subprocess.run([sys.executable, REFERENCE / "simulate.py", night, "--kind", kind,
                        "--seed", str(seed)], check=True)
    with tempfile.TemporaryDirectory() as out:
        subprocess.run([programs / "nightjar", "reduce", night / "raw", "--out", out, "--products", "stacks",
                        "--device", device], check=True, stdout=subprocess.DEVNULL)
        return judge(REFERENCE / "score.py", night, out)


if __name__ == "__main__":
    sys.exit(main(__doc__, KINDS, score))
