"""Settings, the start, health and logs."""

import json
import os
import pwd
import re
import signal
import subprocess
from collections import Counter

import pytest

from tests.support import paths
from tests.support.ports import free_port, is_listening
from tests.support.process import environment, run
from tests.support.wait import PATIENCE, wait_until
from tests.support.web import Port


def hooks_of(service):
    return [line["message"][5:] for line in service.log() if line["message"].startswith("hook ")]


def test_hello_is_short_and_has_the_defaults(launch):
    assert len((paths.ROOT / "examples/hello.c").read_text().splitlines()) < 20
    hello = launch(paths.program("example_hello")).started()
    assert hello.get("/").json == {"message": "Hello, world"}
    for port in (hello, hello.admin):
        assert port.get("/live").json == port.get("/ready").json == {"ok": True}
    hello.get("/metrics").problem(404)
    assert hello.metric("http_requests_total", method="GET", route="/", status=200) == 1
    assert hello.metric("event_loop_lag_seconds_count") > 0
    resident = hello.metric("process_resident_memory_bytes")
    assert 0.7 < resident / hello.process.resident_bytes() < 1.3


def test_help_lists_the_settings():
    text = run(paths.program("service_life_fixture"), "--help", env={"PORT": "bad"}).stdout
    assert "HOLD_START" in text and "(default 72s)" in text


@pytest.mark.parametrize("name, value, cause", [
    ("PORT", "0", "PORT"), ("PORT", "80x", "PORT"), ("THREADS", "0", "THREADS"),
    ("LOG_LEVEL", "loud", "LOG_LEVEL"), ("SHUTDOWN_DELAY", "30s", "SHUTDOWN_DELAY"),
    ("TRUSTED_PROXIES", "10.0.0.0/33", "TRUSTED_PROXIES"), ("RUN_AS", "no one", "RUN_AS"),
    ("TLS_CERT", "/missing", "TLS_CERT"), ("TLS_KEY", "/missing", "TLS_KEY"),
    ("EXTRA_ROUTE", "GET /do/:other", "registered twice"), ("EXTRA_ROUTE", "/x", "GET /path")])
def test_a_mistake_is_one_line_and_exit_code_2(name, value, cause):
    done = run(paths.program("service_life_fixture"), env={"PORT": free_port(), name: value},
               expect=2)
    assert cause in done.stderr and done.stderr.count("\n") == 1


def test_a_busy_port_is_one_line(serve):
    port = serve().number
    done = run(paths.program("example_hello"), env={"PORT": port}, expect=1)
    assert f"{port}: Address already in use" in done.stderr and done.stderr.count("\n") == 1


def test_components_start_in_order_and_stop_in_reverse(serve):
    service = serve(THREADS=2)
    assert service.get("/do/stop").status == 200
    service.process.wait()
    assert hooks_of(service) == [
        "start first", *["start_loop first"] * 2, "start second", *["start_loop second"] * 2,
        *["drain_loop second"] * 2, "stop second", *["drain_loop first"] * 2, "stop first"]


def test_a_failed_start_stops_what_had_started(launch):
    service = launch(FAIL_START="/")
    service.process.wait(expect=1)
    assert "cannot start second: told to fail" in service.process.log
    assert hooks_of(service)[2:] == ["start second", "drain_loop first", "stop first"]


def test_a_starting_service_is_alive_but_not_ready(launch, tmp_path):
    (tmp_path / "hold").touch()
    service = launch(HOLD_START=tmp_path / "hold")
    service.process.wait_for_log("hook start second")
    assert service.admin.get("/live").status == 200
    service.admin.get("/ready").problem(503)
    with service.connect().begin("GET", "/ready") as early:
        (tmp_path / "hold").unlink()
        assert early.read().status == 200


def test_a_signal_ends_a_start_that_hangs(launch):
    service = launch(HOLD_START="/")
    service.process.wait_for_log("hook start second")
    service.process.stop()
    assert hooks_of(service)[-1] == "stop first"


def test_readiness_runs_the_checks_and_hides_their_causes(serve):
    service = serve()
    service.get("/do/unready?n=1")
    for port in (service, service.admin):
        assert port.get("/ready").problem(503)["detail"] == "second is not ready"
        assert port.get("/live").status == 200
    service.get("/do/unready?n=0")
    assert service.admin.get("/ready").status == 200


def test_connections_are_spread_evenly(serve):
    service = serve(THREADS=4)
    assert list(Counter(service.get("/").json["thread"] for _ in range(20)).values()) == [5] * 4


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_is_dropped_or_warned_of(serve):
    assert "running as root" in serve().process.log
    # The leak checker cannot attach to a process that has changed its user.
    service = serve(RUN_AS="nobody", ASAN_OPTIONS="detect_leaks=0")
    assert service.get("/").json["user"] == pwd.getpwnam("nobody").pw_uid
    assert service.metric("process_resident_memory_bytes") > 0
    assert "running as root" not in service.process.log


def test_log_lines_are_json_and_name_their_request(serve):
    service = serve(ACCESS_LOG="on")
    service.get("/do/log?n=1&text=a%22%0Ab", {"X-Request-Id": "r1"})
    service.process.stop()
    own, access = [line for line in service.log() if line.get("request_id") == "r1"]
    assert (own["level"], own["message"], own["route"]) == ("info", 'a"\nb', "/do/:action")
    assert [access[key] for key in ("method", "path", "status", "client")] == [
        "GET", "/do/log", 200, "127.0.0.1"]


def test_a_terminal_gets_text_without_control_characters(keep):
    reader, terminal = os.openpty()
    port = Port(free_port())
    with subprocess.Popen(paths.program("service_life_fixture"), stderr=terminal,
                          env=environment({"PORT": port.number})) as process:
        os.close(terminal)
        try:
            wait_until(lambda: is_listening(port.number))
            port.get("/do/log?n=1&text=a%1B%0A%C2%9B%C3%A9b", {"X-Request-Id": "r1"})
            line = next(line for line in keep(open(reader, encoding="utf-8")) if "r1" in line)
        finally:
            process.terminate()
    assert r"Z info    a\x1b\x0a\xc2\x9béb route=/do/:action request_id=r1" in line


def test_a_blocked_log_drops_lines_and_never_blocks_a_loop():
    port = Port(free_port())
    settings = {"PORT": port.number, "MAX_LOOP_DELAY": 0, "STALL_THRESHOLD": "1h"}
    with subprocess.Popen(paths.program("service_life_fixture"), stderr=subprocess.PIPE,
                          env=environment(settings)) as process:
        try:
            wait_until(lambda: is_listening(port.number))
            assert port.get("/do/log?n=6000&text=" + "x" * 1900).status == 200
            written = 0
            for line in map(json.loads, process.stderr):
                written += line["message"].startswith("xxx")
                written += line.get("lines", 0)
                if written >= 6000:
                    break
            assert written == 6000 and "dropped" in line["message"]
            # Nor does it hold up the exit.
            port.get("/do/log?n=100&text=" + "x" * 1900)
        finally:
            process.terminate()
        assert process.wait(PATIENCE) == 0


@pytest.mark.parametrize("action, number, function", [
    ("trap", signal.SIGILL, "lose_the_plot"), ("abort", signal.SIGABRT, "act"),
    ("dig", signal.SIGSEGV, "dig")])
def test_a_crash_is_logged_with_its_stack_and_request(serve, action, number, function):
    service = serve(ASAN_OPTIONS="handle_segv=0", TSAN_OPTIONS="handle_segv=0:report_bugs=0")
    with pytest.raises(ConnectionError):
        service.get(f"/do/{action}", {"X-Request-Id": "r1"})
    # A trap is SIGILL on x86-64 and SIGTRAP on AArch64.
    assert -service.process.wait(expect=None) in (number, signal.SIGTRAP)
    first, last = map(json.loads, re.findall('.*"fatal".*', service.process.log))
    assert first["message"].startswith("crashed: ")
    assert (last["route"], last["request_id"]) == ("/do/:action", "r1")
    assert any(frame.startswith(function) for frame in last["stack"])
