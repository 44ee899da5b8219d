import socket
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.httpclient.upstream import Upstream
from tests.support.paths import program
from tests.support.ports import HOST, free_port
from tests.support.process import run
from tests.support.wait import PATIENCE, wait_until

Reply = namedtuple("Reply", "outcome status size note text")


def fetch(*script, env=None):
    output = run(program("httpclient_script_fixture"), *script, env=env).stdout
    return [Reply(*line.split("\t")) for line in output.splitlines()]


def outcomes(*script):
    return [reply.outcome for reply in fetch(*script)]


def in_turn(base, *paths):
    return [word for path in paths for word in (f"url={base}{path}", "go")]


@pytest.fixture
def host(keep):
    return keep(Upstream())


@pytest.fixture
def resolver(keep):
    udp = keep(socket.socket(type=socket.SOCK_DGRAM))
    udp.bind((HOST, 0))
    udp.settimeout(PATIENCE)
    return udp


def test_replies_come_whole_over_one_connection(host):
    paths = "/ok", "/500", "/moved", "/chunked"
    assert fetch("idle=never", *in_turn(host.url, *paths),
                 env={"http_proxy": f"http://{HOST}:{free_port()}", "no_proxy": ""}) == [
        ("OK", "200", "4", "noted", "fine"), ("OK", "500", "5", "", "sorry"),
        ("OK", "302", "0", "", ""), ("OK", "200", "3", "", "abc")]
    assert (len(host.seen), host.connections) == (4, 1)


def test_methods_bodies_and_headers(host):
    call = in_turn(host.url, "/echo")
    replies = fetch("method=HEAD", *in_turn(host.url, "/ok"), "method=POST", *call,
                    "body=" + "b" * 100_000, "header=X-Empty=", *call,
                    "method=PATCH", "body=text", "header=Content-Type=text/plain", *call)
    assert [reply.size for reply in replies] == ["0", "0", "100000", "4"]
    assert [request.method for request in host.seen] == ["HEAD", "POST", "POST", "PATCH"]
    _, empty, large, patch = (request.headers for request in host.seen)
    assert empty["Content-Length"] == "0"
    assert (large["X-Empty"], large["Content-Type"], large["Expect"]) == ("", None, None)
    assert patch.get_all("Content-Type") == ["text/plain"]


def test_what_is_not_valid_is_not_sent(host):
    for url in ("file:///dev/null", f"ftp://{HOST}:{host.port}/", f"{HOST}/ok", "",
                f"{host.url}/a b", f"{host.url}/\r\nX: y"):
        assert outcomes(f"url={url}", "go") == ["EINVAL"], url
    for option in ("header=X=a\r\nY: b", "header=X Y=a", "header==a", "method=GET / HTTP/1.1\n",
                   "header=content-length=1"):
        assert outcomes(option, *in_turn(host.url, "/ok")) == ["EINVAL"], option
    assert not host.seen


def test_bad_replies_are_told_apart(host):
    expected = {"/hang-up": "ECLOSED", "/cut": "EPROTOCOL", "/garbage": "EPROTOCOL",
                "/long-head": "ELIMIT", "/many-lines": "ELIMIT", "/ok": "OK"}
    assert outcomes("no_breaker", *in_turn(host.url, *expected)) == list(expected.values())


def test_the_limit_is_on_the_decompressed_body(host):
    call = in_turn(host.url, "/gzip")
    fits, over = fetch("limit=1000000", *call, "limit=999999", *call)
    assert (fits.outcome, fits.size) == ("OK", "1000000")
    assert (over.outcome, over.status, over.size) == ("ELIMIT", "200", "0")


def test_an_error_names_the_host_but_no_secret():
    origin = f"{HOST}:{free_port()}"
    [reply] = fetch(f"url=http://ann:hunter2@{origin}/?token=hunter2", "go")
    assert reply.outcome == "ECONNECT"
    assert reply.text.startswith(f"GET http://{origin}: ") and "hunter2" not in reply.text


def test_calls_run_together_and_keep_their_own_results(keep):
    host = keep(Upstream(together=5))
    assert outcomes(*[f"url={host.url}/together"] * 5, "timeout=100", f"url={host.url}/silent",
                    "go") == ["OK"] * 5 + ["ETIMEDOUT"]


def test_the_tasks_deadline_ends_a_call(host):
    assert outcomes("timeout=600000", "deadline=100",
                    *in_turn(host.url, "/silent", "/ok")) == ["ETIMEDOUT"] * 2
    assert "/ok" not in [request.path for request in host.seen]


def test_connections_and_queue_are_limited(keep):
    host = keep(Upstream(together=2))
    assert outcomes("connections=2", "queue=4", "idle=600000", *[f"url={host.url}/together"] * 7,
                    "go") == ["OK"] * 6 + ["EBUSY"]
    assert host.connections == 2


def test_the_queue_is_in_order_and_survives_those_who_leave(host):
    assert outcomes("connections=1", "timeout=800", f"url={host.url}/silent", "timeout=1",
                    f"url={host.url}/left", "timeout=0",
                    *[f"url={host.url}/{n}" for n in range(3)], "go") == (
        ["ETIMEDOUT"] * 2 + ["OK"] * 3)
    assert [request.path for request in host.seen if request.path != "/silent"] == [
        "/0", "/1", "/2"]


@pytest.mark.parametrize("options, outcome, sendings", [
    (["method=GET"], "OK", 2), (["method=PUT", "body=x"], "OK", 2), (["body=x"], "ECLOSED", 1),
    (["body=x", "idempotent"], "OK", 2)])
def test_the_keep_alive_race(keep, options, outcome, sendings):
    host = keep(Upstream(together=3))
    assert outcomes("idle=600000", *[f"url={host.url}/together"] * 3, "go", *options,
                    *in_turn(host.url, "/stale")) == ["OK"] * 3 + [outcome]
    assert len(host.seen) == 3 + sendings


def test_a_request_is_sent_again_only_once(host):
    assert outcomes("idle=600000", *in_turn(host.url, "/ok", "/hang-up")) == ["OK", "ECLOSED"]
    assert len(host.seen) == 3


@pytest.mark.parametrize("idle, path", [(100, "/ok"), (600000, "/brief")])
def test_idle_connections_are_closed_before_the_host_would(host, spawn, idle, path):
    process = spawn("httpclient_script_fixture", f"idle={idle}", *in_turn(host.url, path),
                    "sleep=600000")
    wait_until(lambda: host.closed)
    assert process.running
    process.kill()


def test_the_breaker_opens_for_one_host_and_closes_again(host, keep):
    other = keep(Upstream())
    failures = in_turn(host.url, *["/hang-up"] * 5)
    assert outcomes("reset=600000", *failures, *in_turn(host.url, "/ok"),
                    *in_turn(other.url, *["/500"] * 8)) == (
        ["ECLOSED"] * 5 + ["EBREAKER"] + ["OK"] * 8)
    assert outcomes("reset=50", *failures, "sleep=60", *in_turn(host.url, "/ok"))[-1] == "OK"


def test_https_checks_the_certificate(keep, certificates):
    good = keep(Upstream(certificates.server))
    misnamed = keep(Upstream(certificates.issue("elsewhere.test")))
    call = in_turn(good.url, "/ok")
    assert outcomes("idle=600000", *call, f"ca={certificates.ca}", *call, *call,
                    *in_turn(misnamed.url, "/ok")) == ["ETLS", "OK", "OK", "ETLS"]
    assert good.connections == 1


def test_a_client_certificate(keep, certificates):
    host = keep(Upstream(certificates.server, client_ca=certificates.ca))
    own = certificates.issue("caller")
    call = in_turn(host.url, "/ok")
    without, shown = outcomes(f"ca={certificates.ca}", *call, f"cert={own.cert}",
                              f"key={own.key}", *call)
    assert without in ("ETLS", "ECLOSED") and shown == "OK"


def test_the_connect_timeout_covers_the_handshake(keep):
    mute = keep(socket.create_server((HOST, 0)))
    assert outcomes("connect=100", f"url=https://{HOST}:{mute.getsockname()[1]}", "go") == [
        "ECONNECT"]


def test_a_name_is_looked_up_once(host, resolver):
    def answer_both_families():
        for _ in range(2):
            query, asker = resolver.recvfrom(512)
            question = query[12:query.index(b"\0", 12) + 5]
            wants_ipv4 = question[-4:-2] == b"\0\1"
            record = b"\xc0\x0c\0\1\0\1\0\0\1\0\0\4" + socket.inet_aton(HOST)
            resolver.sendto(query[:2] + b"\x81\x80\0\1\0" + bytes([wants_ipv4]) + bytes(4)
                            + question + record * wants_ipv4, asker)

    with ThreadPoolExecutor() as background:
        background.submit(answer_both_families)
        assert outcomes(f"dns={HOST}:{resolver.getsockname()[1]}",
                        *in_turn(f"http://api.shop.test:{host.port}", *["/ok"] * 3)) == ["OK"] * 3
    assert host.seen[0].headers["Host"] == f"api.shop.test:{host.port}"


def test_a_silent_resolver_holds_up_neither_other_calls_nor_the_exit(host, resolver):
    assert outcomes(f"dns={HOST}:{resolver.getsockname()[1]}", f"url={host.url}/ok", "timeout=200",
                    *[f"url=http://{n}.shop.test/" for n in range(100)], "go") == (
        ["OK"] + ["ETIMEDOUT"] * 100)


def test_the_examples(host):
    assert run(program("example_fetch"), f"{host.url}/echo").stdout == '200 {"item": 7}\n'
    lines = run(program("example_fetch_all"), f"{host.url}/ok", "nonsense").stdout.splitlines()
    assert lines[0] == "200, 4 bytes" or "deadline" in lines[0]
    assert lines[1].startswith("failed: not an http")
