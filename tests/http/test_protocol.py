"""HTTP/1.1 on the wire."""

import random
import socket
import ssl
import time
from email.utils import parsedate_to_datetime

import pytest

from tests.support.ports import HOST
from tests.support.process import run
from tests.support.web import Connection, encode_request

CHUNKED = {"Transfer-Encoding": "chunked"}


def test_a_connection_is_kept_alive(web):
    with web.connect() as connection:
        replies = [connection.request("GET", "/") for _ in range(3)]
    assert [reply.body for reply in replies] == [b"hello"] * 3
    assert replies[0].headers["Keep-Alive"] == "timeout=72"
    assert abs(parsedate_to_datetime(replies[0].headers["Date"]).timestamp() - time.time()) < 60


def test_pipelined_requests_take_effect_in_order_and_survive_a_half_close(web):
    pauses = [30, 0, 10] + [0] * 1000 + [5]
    with web.connect() as connection:
        connection.send(b"".join(encode_request("GET", f"/count?ms={ms}") for ms in pauses))
        connection.socket.shutdown(socket.SHUT_WR)
        counts = [connection.read().json for _ in pauses]
        assert connection.ends()
    assert counts == list(range(counts[0], counts[0] + len(pauses)))


def test_requests_may_arrive_in_any_pieces(web):
    stream = (b"\r\n" + encode_request("POST", "/echo", b"first") + b"\r\n"
              + encode_request("POST", "/", b"unread")
              + encode_request("POST", "/echo", None, CHUNKED)
              + b"3;a=b\r\nsec\r\n003\r\nond\r\n0\r\nTrailer: x\r\n\r\n"
              + encode_request("GET", "/count?ms=1") + encode_request("GET", "/"))
    chance = random.Random(1)
    for most in [1, 3, 10, 40, 100, 1000]:
        with web.connect() as connection:
            rest = stream
            while rest:
                size = chance.randint(1, most)
                connection.send(rest[:size])
                rest = rest[size:]
                time.sleep(0.0002)
            bodies = [connection.read().body for _ in range(5)]
        assert bodies[:3] + bodies[4:] == [b"first", b"ignored", b"second", b"hello"]


@pytest.mark.parametrize("path", ["/", "/missing", "/export/100000", "/events?ms=600000"])
def test_head_has_the_headers_of_get_and_no_body(web, path):
    with web.connect() as connection, web.connect() as other:
        head = connection.request("HEAD", path)
        get = other.begin("GET", path).read_head()
        assert connection.request("GET", "/").body == b"hello"
        other.reset()
    assert (head.status, head.headers.keys()) == (get.status, get.headers.keys())
    assert head.headers["Content-Length"] == get.headers["Content-Length"]


def test_no_content_has_no_framing(web):
    with web.connect() as connection:
        reply = connection.request("DELETE", "/")
        assert (reply.status, reply.headers["Content-Length"]) == (204, None)
        assert connection.request("GET", "/").status == 200


def test_http_10_closes_unless_asked_and_is_never_chunked(web):
    with web.connect() as connection:
        assert connection.send(b"GET / HTTP/1.0\r\n\r\n").read().body == b"hello"
        assert connection.ends()
    with web.connect() as connection:
        kept = connection.send(b"GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n").read()
        assert kept.headers["Connection"] == "keep-alive"
        reply = connection.send(b"GET /export/2 HTTP/1.0\r\nConnection: keep-alive\r\n\r\n").read()
    assert (reply.headers["Transfer-Encoding"], reply.body.split()) == (None, [b"0", b"1"])


def test_nothing_after_connection_close_is_run(web):
    before = web.get("/count").json
    with web.connect() as connection:
        connection.send(encode_request("GET", "/", None, {"Connection": "TE, Close"})
                        + encode_request("GET", "/count"))
        assert connection.read().headers["Connection"] == "close"
        assert connection.ends()
    assert web.get("/count").json == before + 1


@pytest.mark.parametrize("more", [b"", b"\r\n" * 100_000], ids=["alone", "with more behind it"])
def test_the_reply_to_a_last_request_arrives_whole(web, more):
    request = encode_request("GET", "/fill/3000000", None, {"Connection": "close"})
    with web.connect() as connection:
        connection.send(request + more)
        assert len(connection.read().body) == 3000000
        assert connection.ends()


def test_continue_is_sent_only_when_the_body_is_wanted(web):
    expecting = {"Expect": "100-continue", "Content-Length": 4}
    with web.connect() as connection:
        assert connection.begin("POST", "/echo", None, expecting).read_head().status == 100
        assert connection.send(b"body").read().body == b"body"
        connection.request("PUT", "/api/me", None, expecting).problem(401)
        assert connection.ends()


@pytest.mark.parametrize("status, broken", [
    (400, b"POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\n"
          b"Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n"),
    (400, b"POST /echo HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1\nx\r\n0\r\n\r\n"),
    (400, b"GET / HTTP/1.1\nHost: a\n\n"),
    (400, b"\x16\x03\x01\x02\x00"),
    (431, b"GET / HTTP/1.1\r\nHost: a\r\nBig: " + b"x" * 200000 + b"\r\n\r\n"),
    (505, b"PRI * HTTP/2.0\r\n\r\n"),
], ids=range(6))
def test_broken_http_is_refused_and_nothing_behind_it_is_read(web, status, broken):
    with web.connect() as connection:
        connection.send(encode_request("GET", "/") + broken + encode_request("GET", "/"))
        assert connection.read().status == 200
        connection.read().problem(status)
        assert connection.ends()


def test_headers_may_take_exactly_16_kib(web):
    room = 16384 - len(encode_request("GET", "/", None, {"Big": ""}))
    assert web.get("/", {"Big": "x" * room}).status == 200
    web.get("/", {"Big": "x" * (room + 1)}).problem(431)


def test_a_body_may_reach_its_limit_but_not_pass_it(web):
    body = random.Random(2).randbytes(2**20)
    assert web.request("POST", "/echo", body).body == body
    # The client sends all of it before it reads, and must still get the answer.
    web.request("POST", "/echo", body * 8).problem(413)
    with web.connect() as connection:
        connection.begin("POST", "/echo", None, CHUNKED)
        connection.send(b"100000\r\n" + body + b"\r\n1\r\nx\r\n0\r\n\r\n").read().problem(413)
        assert connection.ends()


def test_an_unread_body_is_skipped(web):
    inner = encode_request("GET", "/missing")
    with web.connect() as connection:
        assert connection.request("POST", "/", None, {"Content-Length": len(inner)}).status == 200
        assert connection.send(inner).request("GET", "/").body == b"hello"


def test_a_body_cut_short_is_not_taken_for_whole(web):
    with web.connect() as connection:
        connection.begin("POST", "/echo", b"half", {"Content-Length": 8})
        connection.socket.shutdown(socket.SHUT_WR)
        connection.read().problem(400)


def test_a_reset_cancels_the_handler(web):
    web.wait_for_in_flight(0)
    connection = web.connect().begin("GET", "/count?ms=600000")
    web.wait_for_in_flight(1)
    connection.reset()
    web.wait_for_in_flight(0)
    assert web.metric("http_requests_total", route="/count", status=499) == 1


def test_tls(own_web, certificates):
    web = own_web(TLS_CERT=certificates.server.cert, TLS_KEY=certificates.server.key)
    context = ssl.create_default_context(cafile=certificates.ca)
    context.set_alpn_protocols(["h2", "http/1.1"])
    with pytest.raises(ConnectionError):
        web.get("/")
    plain = socket.create_connection((HOST, web.number))
    with Connection(context.wrap_socket(plain, server_hostname="localhost")) as connection:
        assert connection.socket.selected_alpn_protocol() == "http/1.1"
        assert connection.request("GET", "/describe/x").json["secure"]
        assert connection.request("POST", "/echo", b"x" * 500000).body == b"x" * 500000
        assert len(connection.request("GET", "/export/3000").body) == 3000000
    curl = run("curl", "--silent", "--noproxy", "*", "--compressed", "--cacert", certificates.ca,
               f"https://{HOST}:{web.number}/export/3")
    assert curl.stdout.split() == ["0", "1", "2"]


def test_a_unix_socket(own_web, tmp_path):
    own_web(HOST=tmp_path / "socket", MAX_LOOP_DELAY="1h")
    with Connection(socket.socket(socket.AF_UNIX)) as connection:
        connection.socket.connect(str(tmp_path / "socket"))
        assert connection.request("GET", "/describe/x").json["client"] == "unix"
