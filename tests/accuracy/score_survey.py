#!/usr/bin/python3
"""Reduces the reference survey's nights, scores them, and prints the ranges."""

import subprocess
import sys
import tempfile
from pathlib import Path

from scoring import SHARED, Scored, judge, main

REFERENCE = SHARED / "survey"
KINDS = {
    "field": ["--kind", "field"],
    "blind": ["--kind", "field", "--blind"],
    "mosaic": ["--kind", "mosaic"],
    "pointings": ["--kind", "mosaic", "--pointings", "2"],
    "transient": ["--kind", "transient"],
}


def score(programs: Path, device: str, nights: Path, kind: str, seed: int) -> Scored:
    """A night that exists is used again."""
    night = nights / f"{kind}-{seed}"
    if not (night / "truth.json").exists():
        subprocess.run([sys.executable, REFERENCE / "simulate.py", night, *KINDS[kind], "--seed", str(seed)],
                       check=True)
    template = ["--template", str(night / "template.fits")] if kind == "transient" else []
    with tempfile.TemporaryDirectory() as out:
        reduced = subprocess.run([programs / "nightjar", "reduce", night / "raw", "--out", out, "--products",
                                  "stacks", "--device", device, "--catalog", night / "catalog.csv",
                                  *template], stdout=subprocess.DEVNULL)
        if reduced.returncode:
            return {}, f"reduce exits {reduced.returncode}"
        return judge(REFERENCE / "score.py", night, out)


if __name__ == "__main__":
    sys.exit(main(__doc__, list(KINDS), score))
