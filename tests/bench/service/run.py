#!/usr/bin/env python3
"""Measures the service, with client and daemon in separate processes, and prints the table.

    tests/bench/service/run.py build/bin --device cuda:0 --json service.json --plot latency.png
"""

import argparse
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Iterator

Result = dict[str, Any]
PARTS = ("latency", "rates", "subscribers", "python", "growth", "durable", "files", "sizes")
STAGES = ("receive", "decode", "queue", "upload", "chain", "download", "answer")


class Daemon:
    def __init__(self, address: str, pid: int) -> None:
        self.address, self.pid = address, pid


class Load:
    """A nightjar-load that holds frames of one size."""

    def __init__(self, programs: Path, width: int, height: int, distinct: int) -> None:
        self.pixels = width * height
        self.process = subprocess.Popen(
            [str(programs / "nightjar-load"), *map(str, (width, height, distinct))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(
        self,
        daemon: Daemon,
        frames: int,
        seconds: float,
        detectors: int = 1,
        rate: float = 0,
        in_flight: int = 8,
        shared: bool = False,
        subscriber: str = "none",
    ) -> Result:
        assert self.process.stdin and self.process.stdout
        print(
            daemon.address,
            daemon.pid,
            detectors,
            rate,
            frames,
            seconds,
            in_flight,
            int(shared),
            subscriber,
            file=self.process.stdin,
            flush=True,
        )
        result: Result = json.loads(self.process.stdout.readline() or sys.exit("nightjar-load failed"))
        result["frames"] = len(result["samples"]["latency"])
        # Rejected frames skip the drizzle, so they would flatter the figures.
        if result["stacked"] != result["frames"]:
            sys.exit(f"only {result['stacked']} of {result['frames']} frames were stacked")
        return result

    def close(self) -> None:
        self.process.communicate()


def milliseconds(seconds: list[float], quantile: float = 0.5) -> float:
    return 1e3 * sorted(seconds)[min(int(quantile * len(seconds)), len(seconds) - 1)]


def disk_rate(scratch: Path, size: int, files: int) -> float:
    """Files a second that are written and flushed, by one thread or by eight, whichever is the faster."""
    data = os.urandom(size)

    def write(path: Path) -> None:
        with open(path, "wb", buffering=0) as file:
            file.write(data)
            os.fdatasync(file.fileno())

    rates = []
    for threads, count in ((1, files // 4), (8, files)):
        with tempfile.TemporaryDirectory(dir=scratch) as folder, ThreadPoolExecutor(threads) as pool:
            began = time.perf_counter()
            list(pool.map(write, (Path(folder, str(number)) for number in range(count))))
            rates.append(count / (time.perf_counter() - began))
    return max(rates)


def summary(result: Result) -> Result:
    samples = result["samples"]
    samples["chain"] = [
        r - u - d for r, u, d in zip(samples["reduce"], samples["upload"], samples["download"])
    ]
    samples["answer"] = [whole - inside for whole, inside in zip(samples["latency"], samples["daemon"])]
    return {
        "frames": result["frames"],
        "per_second": result["frames"] / result["seconds"],
        "delivered_per_second": result["delivered"] / result["seconds"],
        "p50_ms": milliseconds(samples["latency"]),
        "p99_ms": milliseconds(samples["latency"], 0.99),
        "stages_ms": {stage: milliseconds(values) for stage, values in samples.items()},
        "early_bytes": result["early"],
        "late_bytes": result["late"],
    }


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.load = Load(options.programs, options.size, options.size, 18)
        self.results: Result = {}
        self.rows: list[tuple[str, str, str]] = []

    def command(self, *arguments: Any) -> str:
        return subprocess.run(
            [self.options.programs / "nightjar", *map(str, arguments)],
            check=True,
            stdout=subprocess.PIPE,
            text=True,
        ).stdout

    @contextlib.contextmanager
    def daemon(self, spool: str) -> Iterator[Daemon]:
        folder = self.scratch / "data"
        with subprocess.Popen(
            [
                self.options.programs / "nightjard",
                "--listen",
                "127.0.0.1:0",
                "--http",
                "off",
                "--data-dir",
                folder,
                "--device",
                self.options.device,
                "--spool",
                spool,
                "--log-level",
                "warning",
            ],
            stdout=subprocess.PIPE,
        ) as process:
            try:
                assert process.stdout
                daemon = Daemon(json.loads(process.stdout.readline())["listen"], process.pid)
                if "device" not in self.results:
                    self.results["status"] = json.loads(
                        self.command("status", "--server", daemon.address, "--json")
                    )
                    self.results["device"] = self.options.device
                yield daemon
            finally:
                process.kill()
        shutil.rmtree(folder)

    def row(self, name: str, figure: str, target: str = "") -> None:
        self.rows.append((name, figure, target))
        print(f"{name}: {figure}", file=sys.stderr, flush=True)

    def measure(self, key: str, daemon: Daemon, **case: Any) -> Result:
        result: Result = summary(self.load.run(daemon, **case))
        self.results[key] = result
        return result

    def latency_row(
        self, key: str, name: str, target: str, daemon: Daemon, frames: int, **case: Any
    ) -> Result:
        result = self.measure(key, daemon, rate=self.options.rate, frames=frames, seconds=frames / 19, **case)
        self.row(f"{name}, p50 / p99", f"{result['p50_ms']:.2f} / {result['p99_ms']:.2f} ms", target)
        return result

    def rate_row(self, key: str, name: str, target: str, daemon: Daemon, **case: Any) -> Result:
        result = self.measure(key, daemon, **{"frames": 10**6, "seconds": 3, **case})
        self.row(name, f"{result['per_second']:.0f} a second", target)
        return result

    def latency(self) -> None:
        with self.daemon("off") as daemon:
            self.latency_row("latency", "First byte sent to answer received", "7 / 15 ms", daemon, 200)
            self.latency_row(
                "latency_shared", "The same through shared memory", "p50 3 ms", daemon, 80, shared=True
            )

    def rates(self) -> None:
        with self.daemon("off") as daemon:
            self.rate_row("rate", "Frames on one connection", "200", daemon)
            self.rate_row(
                "rate_shared", "The same through shared memory", "800", daemon, shared=True, seconds=2
            )
            self.rate_row("rate_four", "Four detectors on four connections", "500", daemon, detectors=4)

    def subscribers(self) -> None:
        # Frames go before downloads, so a camera that outran the worker would leave little for a subscriber.
        fast = {"shared": True, "rate": 450}
        cases: list[tuple[str, str, str, Result]] = [
            ("whole", "Whole reduced frames to a subscriber over gRPC", "150", {}),
            ("science", "The same with `science_only`", "150", {}),
            ("shared", "Whole reduced frames through shared memory", "400", fast),
        ]
        with self.daemon("off") as daemon:
            for way, name, target, camera in cases:
                got = self.measure(f"subscriber_{way}", daemon, frames=10**6, seconds=2, subscriber=way,
                                   **camera)
                self.row(name, f"{got['delivered_per_second']:.0f} a second, of {got['per_second']:.0f} sent",
                         target)

    def python(self) -> None:
        import python_camera  # the other parts need neither grpcio nor NumPy

        night = self.scratch / "python-night"
        self.command(
            "simulate", "--out", night, "--size", self.options.size, "--frames", 18, "--calibrations", 3
        )
        camera = python_camera.Camera(night)
        shutil.rmtree(night)
        with self.daemon("off") as daemon:
            # The C++ camera reads out into the library's memory, as the first of these does.
            for way, name, shared in (
                ("in_place", "through shared memory, read out in place", True),
                ("copied", "through shared memory, from its own array", True),
                ("chunks", "over gRPC", False),
            ):
                cpp = summary(self.load.run(daemon, frames=10**6, seconds=2, shared=shared))["per_second"]
                rate = camera.rate(daemon.address, daemon.pid, way, seconds=2)
                self.results[f"rate_python_{way}"] = {"per_second": rate, "cpp_per_second": cpp}
                self.row(f"Python {name}", f"{rate:.0f} a second, {rate / cpp:.0%} of C++", "80%")

    def growth(self) -> None:
        with self.daemon("off") as daemon:
            result = self.load.run(
                daemon, frames=2005, seconds=self.options.patience, in_flight=1, shared=True
            )
        times, last = result["samples"]["daemon"], result["frames"] - 5
        early, late = result["early"], result["late"]
        ratios = {
            "time": milliseconds(times[-50:]) / milliseconds(times[:50]),
            "device memory": late["device"] / early["device"],
            "host memory": late["host"] / early["host"],
        }
        self.results["growth"] = {**summary(result), "ratios": ratios}
        self.row(
            f"Frame {last} against frame 20",
            ", ".join(f"{what} {r:.2f}" for what, r in ratios.items()),
            "within 1.1",
        )
        self.row(
            "Device memory for one detector, in use / reserved",
            f"{late['device'] / 1e9:.2f} / {late['reserved'] / 1e9:.2f} GB",
            "2 GB",
        )

    def durable(self) -> None:
        disk = self.results["disk_per_second"] = disk_rate(self.scratch, 2 * self.load.pixels, 400)
        self.row("Files of a frame's size that the disk takes and flushes", f"{disk:.0f} a second")
        with self.daemon("off") as daemon:
            unspooled = self.rate_row("rate_unspooled", "Frames without the spool", "", daemon, frames=400)
        with self.daemon("on") as daemon:
            # First, since it also fills the frame cache, as the first minutes of a night do.
            rate = self.measure("rate_durable", daemon, frames=400, seconds=3)["per_second"]
            share = rate / min(disk, unspooled["per_second"])
            self.row("Durable frames", f"{rate:.0f} a second, {share:.0%} of the lesser of those", "80%")
            result = self.latency_row("latency_durable", "With the spool on: latency", "", daemon, 100)
        self.row(
            "With the spool on: first byte sent to durable, p50", f"{result['stages_ms']['settled']:.1f} ms"
        )

    def night_of_19_files(self) -> Path:
        night = self.scratch / "night"
        self.command(
            "simulate", "--out", night, "--size", self.options.size, "--frames", 9, "--calibrations", 4
        )
        described = map(
            json.loads, self.command("inspect", *sorted(night.glob("*.fits")), "--json").splitlines()
        )
        for spare in {
            file["exposure"]: file["file"] for file in described if file["type"] == "dark"
        }.values():
            Path(spare).unlink()
        assert len(list(night.glob("*.fits"))) == 19
        return night

    def files(self) -> None:
        night = self.night_of_19_files()

        def timed(key: str, name: str, target: str, runs: int, *where: str) -> None:
            seconds = []
            for _ in range(runs):
                began = time.perf_counter()
                self.command("reduce", night, "--out", self.scratch / "out", "--products", "stacks", *where)
                seconds.append(time.perf_counter() - began)
                report = json.loads((self.scratch / "out" / "report.json").read_text())
                assert sum(frame["status"] == "stacked" for frame in report["frames"]) == 9
                shutil.rmtree(self.scratch / "out")
            self.results[key] = {"seconds": statistics.median(seconds), "runs": seconds}
            self.row(name, f"{statistics.median(seconds):.2f} s", target)

        with self.daemon("temporary") as daemon:
            timed(
                "files_running",
                "19 files to a stack on disk, daemon running (--spool temporary)",
                "0.3 s",
                5,
                "--server",
                daemon.address,
            )
        with self.daemon("on") as daemon:
            timed("files_durable", "The same with the spool on", "0.3 s", 3, "--server", daemon.address)
        timed("files_cold", "The same, starting cold", "1.5 s", 3, "--device", self.options.device)

    def sizes(self) -> None:
        scale = self.options.size / 2048
        usual = 0.0
        for width, height in ((2048, 2048), (4096, 4096), (9600, 6400)):
            width, height = round(width * scale), round(height * scale)
            load = Load(self.options.programs, width, height, 9)
            with self.daemon("off") as daemon:
                result = summary(
                    load.run(daemon, frames=45, seconds=self.options.patience, in_flight=1, shared=True)
                )
            load.close()
            result["ns_per_pixel"] = 1e6 * result["stages_ms"]["daemon"] / load.pixels
            self.results[f"size_{width}x{height}"] = result
            if usual:
                self.row(
                    f"Time per pixel at {width} x {height}, against {self.options.size} square",
                    f"{result['ns_per_pixel'] / usual:.2f} ({result['late_bytes']['device'] / 1e9:.1f} GB)",
                    "within 1.3",
                )
            usual = usual or result["ns_per_pixel"]

    def latencies(self) -> dict[str, dict[str, float]]:
        names = {"latency": "gRPC", "latency_durable": "gRPC, spool on", "latency_shared": "Shared memory"}
        return {name: self.results[key]["stages_ms"] for key, name in names.items() if key in self.results}

    def print_tables(self) -> None:
        print("| | Measured | Target |\n|---|---|---|")
        for row in self.rows:
            print("| " + " | ".join(row) + " |")
        if self.latencies():
            print("\n| Median ms | " + " | ".join(STAGES) + " |\n|---|" + "---|" * len(STAGES))
        for name, stages in self.latencies().items():
            print(f"| {name} | " + " | ".join(f"{stages[stage]:.2f}" for stage in STAGES) + " |")

    def plot(self, path: Path) -> None:
        from matplotlib.figure import Figure  # type: ignore

        figure = Figure(figsize=(8, 2.6), layout="constrained")
        axes = figure.subplots()
        cases = self.latencies()
        for i, stage in enumerate(STAGES):
            axes.barh(
                list(cases),
                [case[stage] for case in cases.values()],
                label=stage,
                left=[sum(case[earlier] for earlier in STAGES[:i]) for case in cases.values()],
            )
        axes.invert_yaxis()
        axes.set_xlabel("Median time in each stage (ms)")
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("programs", type=Path, help="the folder with nightjard, nightjar and nightjar-load")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--size", type=int, default=2048, help="pixels a side; the targets are for 2048")
    parser.add_argument("--rate", type=float, default=20, help="frames a second while latency is measured")
    parser.add_argument(
        "--patience", type=float, default=15, help="seconds after which a long case is cut short"
    )
    parser.add_argument("--scratch", type=Path, help="where the spool and the files go")
    parser.add_argument("--json", type=Path, help="writes every figure here")
    parser.add_argument("--plot", type=Path, help="draws latency by stage here, with matplotlib")
    options = parser.parse_args()
    options.programs = options.programs.resolve()
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        bench = Bench(options, Path(scratch))
        for part in options.only:
            getattr(bench, part)()
            if options.json:
                options.json.write_text(json.dumps(bench.results, indent=1) + "\n")
        bench.load.close()
    bench.print_tables()
    if options.plot:
        bench.plot(options.plot)


if __name__ == "__main__":
    main()
