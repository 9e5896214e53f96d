"""HAProxy on loopback, with the files of deploy/haproxy."""

import os
import socket
import subprocess

import grpc

from programs import ROOT, TIMEOUT, http_request, run

SHIPPED = ROOT / "deploy" / "haproxy"
DETECTORS = [str(number) for number in range(1, 25)]


def home_of(detector):
    """Which of the three daemons the shipped map is meant to give it to."""
    return (int(detector) - 1) // 8


class Proxy:
    """`daemons` are three addresses. `folder` has the three files, and `settings` are NIGHTJAR_PROXY_*."""

    def __init__(self, daemons, folder=SHIPPED, **settings):
        # HAProxy inherits these, so that no other process can take the ports, even during a restart.
        self._sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
        self.address, self.http = (f"127.0.0.1:{one.getsockname()[1]}" for one in self._sockets)
        settings |= {"LISTEN": f"fd@{self._sockets[0].fileno()}", "HTTP": f"fd@{self._sockets[1].fileno()}"}
        self._environment = {"PATH": os.environ["PATH"] + ":/usr/sbin"}
        self._environment |= {f"NIGHTJAR_PROXY_{key}": str(value) for key, value in settings.items()}
        self._environment |= {f"NIGHTJAR_DAEMON_{i}": address for i, address in enumerate(daemons)}
        assert len(daemons) == 3, "the others would be looked up by name"
        self._command = ["haproxy", "-dW", "-db", "-f", folder / "haproxy.cfg", "-f", folder / "daemons.cfg"]
        self.start()

    def start(self):
        options = {"env": self._environment, "pass_fds": [one.fileno() for one in self._sockets]}
        subprocess.run([*self._command, "-c"], check=True, **options)
        self.process = subprocess.Popen(self._command, **options)
        self.get("/healthz")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        for one in self._sockets:
            one.close()

    def run(self, *arguments, **options):
        return run(*arguments, "--server", self.address, **options)

    def get(self, path):
        return http_request(f"http://{self.http}{path}").decode()

    def sees_up(self, daemon):
        return f'haproxy_backend_active_servers{{proxy="nightjar-{daemon}"}} 1' in self.get("/metrics")

    def has_checked_all(self):
        """Daemons count as up before their first health check."""
        return self.get("/metrics").count('server="daemon",state="L7OK"} 1') == 3

    def call(self, method, detector=None):
        """The responses to an empty request, as bytes, by plain gRPC: no library of ours, and no retry."""
        with grpc.insecure_channel(self.address, [("grpc.enable_http_proxy", 0)]) as channel:
            metadata = [("x-nightjar-detector", detector)] if detector else []
            yield from channel.unary_stream(method)(b"", metadata=metadata, timeout=TIMEOUT)


def outcome(responses):
    """The code and message that a call ends with."""
    try:
        list(responses)
    except grpc.RpcError as error:
        return error.code().name, error.details()
    return "OK", ""
