"""Who may reach the daemon, and do what."""

import base64
import contextlib
import http.client
import signal
import socket
import ssl

import grpc
import pytest

import programs
from daemons import nightjard, post
from programs import certificate, wait_until
from wire import Wire, code_of, pool, star_frame

TOKENS = {role: f"{role}-0123456789abcdef" for role in ("watch", "submit", "admin")}


def get(daemon, path, context=None, **headers):
    """The HTTP status."""
    connection = (
        http.client.HTTPSConnection(daemon.http, context=context)
        if context
        else http.client.HTTPConnection(daemon.http)
    )
    try:
        connection.request(
            "GET", path, headers={name.replace("_", "-"): text for name, text in headers.items()}
        )
        return connection.getresponse().status
    finally:
        connection.close()


@pytest.fixture
def tokens(tmp_path):
    path = tmp_path / "tokens"
    path.write_text(
        "# The night's tokens\r\n" + "".join(f"{role} {token}\r\n" for role, token in TOKENS.items())
    )
    return path


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """Three certificates for loopback, each its own authority."""
    folder = tmp_path_factory.mktemp("keys")
    for name in ("server", "client", "stranger"):
        certificate(folder, name)
    return folder


def test_each_role_may_do_its_part_and_no_more(start_daemon, tokens):
    daemon = start_daemon("--tokens", tokens)
    calls = [
        lambda wire: wire.call("GetStatus"),
        lambda wire: next(wire.call("Subscribe")),
        lambda wire: wire.submit([star_frame(0)]),
        lambda wire: wire.call("ShareMemory"),
        lambda wire: wire.call("DeleteWorkspace", workspace="none"),
    ]
    for token, expected in [
        (None, ["UNAUTHENTICATED"] * 5),
        (TOKENS["admin"][:-1], ["UNAUTHENTICATED"] * 5),
        (TOKENS["watch"], ["OK"] * 2 + ["PERMISSION_DENIED"] * 3),
        (TOKENS["submit"], ["OK"] * 5),
        (TOKENS["admin"], ["OK"] * 5),
    ]:
        wire = Wire(daemon, token=token)
        assert [code_of(lambda: call(wire)) for call in calls] == expected
    password = base64.b64encode(f"anybody:{TOKENS['watch']}".encode()).decode()
    assert [
        get(daemon, "/metrics", Authorization=text)
        for text in ("", "Bearer wrong", f"Bearer {TOKENS['watch']}", f"Basic {password}")
    ] == [401, 401, 200, 200]
    assert get(daemon, "/healthz") == 200

    tokens.write_text("admin another-0123456789abcdef\n")
    daemon.program.process.send_signal(signal.SIGHUP)
    wait_until(lambda: code_of(lambda: calls[0](wire)) == "UNAUTHENTICATED", "the tokens to be read again")
    assert code_of(lambda: calls[0](Wire(daemon, token="another-0123456789abcdef"))) == "OK"


def test_every_call_and_control_asks_for_its_role(start_daemon, tokens):
    daemon = start_daemon("--tokens", tokens)
    reading = {
        "ListObservations",
        "DescribeObservation",
        "ListMasters",
        "GetStatus",
        "FetchProduct",
        "FetchNight",
        "Subscribe",
    }
    methods = {method.name for method in pool().FindServiceByName("nightjar.v1.Reducer").methods}
    assert reading < methods

    def code(method, token):
        def call():
            response = Wire(daemon, token=token).call(method, [] if method == "Submit" else None)
            return next(response, None) if isinstance(response, grpc.Call) else response

        return code_of(call)

    for method in methods:
        assert code(method, None) == "UNAUTHENTICATED", method
        assert (code(method, TOKENS["watch"]) == "PERMISSION_DENIED") == (method not in reading), method
    for path in ("/", "/page/state", "/download/log"):
        assert (
            get(daemon, path) == 401 and get(daemon, path, Authorization=f"Bearer {TOKENS['watch']}") == 200
        )
    for path in ("/page/exclude", "/page/restore", "/page/finish"):
        codes = [post(daemon, path, Authorization=f"Bearer {token}")[0] for token in ("", *TOKENS.values())]
        assert codes == [401, 403, 404, 404]  # it names no observation


def test_only_an_admin_may_reload_and_no_other_sites_page(start_daemon, tokens):
    daemon = start_daemon("--tokens", tokens)

    def reload(token, **headers):
        return post(daemon, "/admin/reload", Authorization=f"Bearer {token}", **headers)

    tokens.write_text("admin short\n")
    assert [reload(token)[0] for token in ("", TOKENS["watch"], TOKENS["submit"])] == [401, 403, 403]
    for foreign in (
        {"Origin": "http://other.example"},
        {"Host": "rebound.example"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert reload(TOKENS["admin"], **foreign)[0] == 403
    assert get(daemon, "/admin/reload", Authorization=f"Bearer {TOKENS['admin']}") == 405
    assert not Wire(daemon, token=TOKENS["watch"]).call("GetStatus").problems

    status, text = reload(TOKENS["admin"])
    assert status == 500 and f"{tokens}:1: a token needs" in text
    tokens.write_text("admin another-0123456789abcdef\n")
    assert [reload(token)[0] for token in (TOKENS["admin"], TOKENS["admin"])] == [200, 401]


def test_the_check_reads_the_tls_files_and_applies_the_listening_rules(keys, tokens):
    def check(crt, key, *flags):
        return nightjard("--check", "--tls-certificate", keys / crt, "--tls-key", keys / key, *flags)

    outside = ["--listen", "0.0.0.0:7470", "--http", "0.0.0.0:7471"]
    assert check("server.crt", "server.key", *outside, "--tokens", tokens).returncode == 0
    assert check("server.crt", "server.key", *outside, "--tls-client-ca", keys / "client.crt").returncode == 0
    for result, message in [
        (check("server.crt", "server.key", *outside), "--insecure"),
        (check("server.crt", "client.key"), "client.key: it is not the key of"),
        (check("server.key", "server.key"), "server.key: it holds no certificate"),
        (check("server.crt", "server.crt"), "server.crt: it holds no private key"),
        (check("server.crt", "server.key", "--tls-client-ca", tokens), "tokens: it is not PEM"),
    ]:
        assert result.returncode == 2 and message in result.stderr


@pytest.mark.parametrize("mutual", [False, True])
def test_tls_covers_both_ports(start_daemon, keys, mutual):
    daemon = start_daemon(
        "--tls-certificate",
        keys / "server.crt",
        "--tls-key",
        keys / "server.key",
        *(["--tls-client-ca", keys / "client.crt"] if mutual else []),
    )
    assert code_of(lambda: Wire(daemon).call("GetStatus")) == "UNAVAILABLE"
    for name, welcome in (("client", True), ("stranger", not mutual), (None, not mutual)):
        own = [keys / f"{name}.key", keys / f"{name}.crt"] if name else []
        credentials = grpc.ssl_channel_credentials(
            *(path.read_bytes() for path in (keys / "server.crt", *own))
        )
        assert (code_of(lambda: Wire(daemon, credentials).call("GetStatus")) == "OK") == welcome
        context = ssl.create_default_context(cafile=keys / "server.crt")
        if own:
            context.load_cert_chain(own[1], own[0])
        if welcome:
            assert get(daemon, "/metrics", context) == 200
        else:
            with pytest.raises(OSError):
                get(daemon, "/metrics", context)


def test_another_site_cannot_read_through_a_browser(start_daemon):
    daemon = start_daemon("--http-name", "dome.example")
    assert get(daemon, "/metrics", Host="rebound.example") == 403
    assert get(daemon, "/metrics", Origin="http://other.example") == 403
    assert get(daemon, "/metrics", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="image") == 403
    assert get(daemon, "/metrics", Host="Dome.example:80", Origin="http://dome.example:80") == 200
    assert get(daemon, "/healthz", Host="rebound.example") == 200


def test_http_sends_whole_bodies_and_never_takes_a_body_for_a_request(daemon):
    assert get(daemon, "/healthz", Range="bytes=100-100000") == 200
    assert get(daemon, "/none") == 404
    inner = b"GET /healthz HTTP/1.1\r\n\r\n" * 400
    for start in (
        "POST /metrics HTTP/1.1\r\nContent-Type: multipart/form-data; boundary=b",
        f"POST /{'x' * 9000} HTTP/1.1",
        "GET /metrics HTTP/1.1",
    ):
        host, port = daemon.http.split(":")
        with socket.create_connection((host, port), programs.TIMEOUT) as connection:
            connection.sendall(f"{start}\r\nContent-Length: {len(inner)}\r\n\r\n".encode() + inner)
            answers = b""
            with contextlib.suppress(ConnectionResetError):
                while part := connection.recv(65536):
                    answers += part
        assert answers.startswith(b"HTTP/1.1 4") and answers.count(b"HTTP/1.1") == 1


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--listen", "0.0.0.0:0"], "--insecure"),
        (["--http", "0.0.0.0:0"], "--insecure"),
        (["--listen", "0.0.0.0:0", "--tokens", "TOKENS"], "--insecure"),
        (["--listen", "7470"], "HOST:PORT"),
        (["--tokens", "SHORT"], "short:2: a token needs"),
        (["--device", "abacus"], "abacus"),
    ],
)
def test_unsafe_or_mistaken_flags_are_refused_before_anything_listens(tmp_path, tokens, flags, message):
    (tmp_path / "short").write_text("\nadmin secret\n")
    flags = [{"TOKENS": tokens, "SHORT": tmp_path / "short"}.get(flag, flag) for flag in flags]
    result = nightjard("--data-dir", tmp_path, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", *flags)
    assert result.returncode == 2 and message in result.stderr
