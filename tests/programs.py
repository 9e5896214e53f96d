"""Nightjar's programs, run as a user runs them. NIGHTJAR_BIN and NIGHTJAR_TEST_DEVICE change which."""

import json
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.parse
import urllib.request
import weakref
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(os.environ.get("NIGHTJAR_BIN", ROOT / "build" / "bin")).resolve()
DEVICE = os.environ.get("NIGHTJAR_TEST_DEVICE", "cpu")
TIMEOUT = float(os.environ.get("NIGHTJAR_TEST_TIMEOUT", 120))  # seconds; reached only when something hangs
os.environ["XDG_DATA_HOME"] = str(ROOT / "build" / "no-data")  # so no test finds the user's star catalogue
os.environ.pop("NIGHTJAR_CATALOG", None)
SANITIZED = "NIGHTJAR_SANITIZER" in os.environ  # a process's memory is then mostly the sanitizer's


def http_request(url, body=None, headers=None):
    """The body of the answer. Everything is on loopback, so the environment's HTTP proxies are ignored."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(url, body, headers or {}), timeout=TIMEOUT) as response:
        return response.read()


def certificate(folder, name, names="IP:127.0.0.1", authority=None):
    """Writes and returns NAME.crt and NAME.key. `authority` is the name of an earlier one."""
    folder.mkdir(parents=True, exist_ok=True)
    signer = ["-CA", folder / f"{authority}.crt", "-CAkey", folder / f"{authority}.key"] if authority else []
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
                    "-nodes", "-subj", f"/CN={name}", "-addext", f"subjectAltName={names}", *signer,
                    "-out", folder / f"{name}.crt", "-keyout", folder / f"{name}.key"],
                   check=True, capture_output=True)
    return folder / f"{name}.crt", folder / f"{name}.key"


def run(*arguments, expect=0, **options):
    """Runs `nightjar`, and checks its exit code unless `expect` is None."""
    result = subprocess.run([BIN / "nightjar", *map(str, arguments)], capture_output=True, text=True,
                            timeout=TIMEOUT, **options)
    assert expect in (None, result.returncode), f"exit {result.returncode}\n{result.stdout}\n{result.stderr}"
    return result


def call(*command, **options):
    """Runs any program, such as a compiler, which must succeed. Returns its standard output."""
    result = subprocess.run(command, capture_output=True, text=True, timeout=5 * TIMEOUT, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def peak_bytes(command):
    """The most memory that a program holds. It is started from a small process, whose peak it inherits."""
    script = ("import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr);"
              "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)")
    return 1024 * int(call(sys.executable, "-c", script, *command))


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def reduce(out, *arguments, expect=0):
    """Runs `nightjar reduce` on the test device or the given --server, and returns its report."""
    device = [] if "--server" in arguments else ["--device", DEVICE]
    run("reduce", *arguments, "--out", out, *device, expect=expect)
    return json.loads(Path(out, "report.json").read_text())


def wait_until(condition, what="the condition"):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


def wait_for_stderr(capfd, text):
    """Returns what it has taken from `capfd` by the time that has the text."""
    said = []
    wait_until(lambda: said.append(capfd.readouterr().err) or text in "".join(said), repr(text))
    return "".join(said)


def reserve_port(holder):
    """A port of loopback that a server may listen on, and that the system gives nobody else while `holder`
    lasts. While no server does, it refuses connections."""
    reservation = socket.socket()
    weakref.finalize(holder, reservation.close)
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    return reservation.getsockname()[1]


class Process:
    """A program in the background that prints JSON lines."""

    def __init__(self, program, *arguments, launcher=()):
        self.process = subprocess.Popen([*launcher, BIN / program, *map(str, arguments)],
                                        stdout=subprocess.PIPE, text=True)
        self._lines = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(None)

    def next(self, event=None):
        """The next line, or the next of this event."""
        while True:
            line = self._lines.get(timeout=TIMEOUT)
            assert line is not None, f"{self.process.args} ended with {self.process.wait()}"
            if event in (None, (parsed := json.loads(line)).get("event")):
                return parsed

    def rest(self):
        """The unread lines of a program that ends."""
        return [json.loads(line) for line in iter(lambda: self._lines.get(timeout=TIMEOUT), None)]

    def wait(self):
        return self.process.wait(TIMEOUT)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.wait()


class Daemon:
    """A nightjard on free ports of loopback. `address` and `http` are HOST:PORT, and outlast a restart."""

    executable = "nightjard"
    launcher = ()  # a command that becomes the daemon, such as nsenter

    def __init__(self, data_dir, *flags):
        self.data_dir, self.flags = Path(data_dir), flags
        self.address, self.http = (f"127.0.0.1:{reserve_port(self)}" for _ in range(2))
        self.start()

    def start(self):
        device = [] if "--device" in self.flags else ["--device", DEVICE]
        self.program = Process(self.executable, "--listen", self.address, "--http", self.http,
                               "--data-dir", self.data_dir, *device, *self.flags, launcher=self.launcher)
        ready = self.program.next()
        self.address, self.http = ready["listen"], ready["http"]

    def stop(self):
        """Sends SIGTERM, and returns the exit code."""
        return self.program.stop()

    def kill(self):
        self.program.stop(signal.SIGKILL)

    def run(self, *arguments, **options):
        """Runs a command of `nightjar` against this daemon."""
        return run(*arguments, "--server", self.address, **options)

    def get(self, path):
        return http_request(f"http://{self.http}{path}")

    def metric(self, name, **labels):
        """The sum of the series that have these labels, of which there must be some."""
        series = [line.rsplit(" ", 1) for line in self.get("/metrics").decode().splitlines()]
        values = [float(value) for key, value in series if key.split("{")[0] == name
                  and all(f'{label}="{text}"' in key for label, text in labels.items())]
        assert values, f"there is no {name} with {labels}"
        return sum(values)

    def observations(self):
        return json.loads(self.run("status", "--json").stdout)["observations"]

    def refine(self, observation):
        """Has a live stack refined with all its frames. Otherwise the daemon does that when it next has a
        quiet moment, which may be between two readings that a test compares. Returns `observation`."""
        def described():
            return json.loads(self.run("status", observation, "--json").stdout)

        frames = described()["frames"]
        query = urllib.parse.urlencode({"observation": observation, "frame": frames[len(frames) // 2]["id"]})
        for action in "exclude", "restore":
            url = f"http://{self.http}/page/{action}?{query}"
            http_request(url, b"{}", {"Content-Type": "application/json"})
        wait_until(lambda: not described()["observation"]["refining"], "refinement")
        return observation


class Night:
    """The files of `nightjar simulate --out`. Tests share them, and must not change them."""

    def __init__(self, folder, *arguments):
        run("simulate", "--out", folder, *arguments)
        self.folder = Path(folder)
        self.truth = json.loads((self.folder / "truth.json").read_text())
        self.science = [self.folder / frame["file"] for frame in self.truth["frames"]]
        self.calibrations = sorted(set(self.folder.glob("*.fits")) - set(self.science))
