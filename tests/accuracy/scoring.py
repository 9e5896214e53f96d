"""Runs one of the reference material's scorers on many nights, and prints the ranges of its figures."""

import argparse
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"

Scored = tuple[dict[str, float], str]  # the figures, and what was missed, if anything


def judge(scorer: Path, night: Path, result: str) -> Scored:
    scored = subprocess.run([sys.executable, scorer, night, result], stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True)
    *rows, last = scored.stdout.splitlines()
    figures = {row.split()[0]: float(row.split()[1]) for row in rows if " to " in row}
    return figures, last if scored.returncode else ""


def main(description: str, kinds: list[str], score: Callable[[Path, str, Path, str, int], Scored]) -> int:
    """`score` takes the programs' folder, the device, the nights' folder, a kind and a seed."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("nights", type=Path, help="a folder for the simulated nights")
    parser.add_argument("--bin", type=Path, default=ROOT / "build" / "bin")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--kinds", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--seeds", type=int, nargs="+", default=list(range(1, 11)))
    arguments = parser.parse_args()
    missed = False
    for kind in arguments.kinds:
        results = {seed: score(arguments.bin, arguments.device, arguments.nights, kind, seed)
                   for seed in arguments.seeds}
        misses = [f"seed {seed} {miss}" for seed, (_, miss) in results.items() if miss]
        missed = missed or bool(misses)
        print(f"{kind}: " + ("; ".join(misses) or "all within limits"))
        scored = [figures for figures, _ in results.values() if figures]
        for name in scored[0] if scored else []:
            values = [figures[name] for figures in scored]
            print(f"  {name:20}{min(values):8.4f} to {max(values):.4f}", flush=True)
    return int(missed)
