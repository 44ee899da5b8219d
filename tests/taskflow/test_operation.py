"""Settings, migrations, limits, and what happens when things around TaskFlow fail."""

import http.server
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.support import paths
from tests.support.ports import HOST, free_port, is_listening
from tests.support.process import run
from tests.support.wait import wait_until
from tests.taskflow.harness import SECRET, SOURCE, migrate

BLOCKED = "wait_event_type = 'Lock'"
EXPORT = "GET /api/projects/1/export.csv"


@pytest.fixture
def background():
    with ThreadPoolExecutor(8) as executor:
        yield executor


def lock(db, table):
    """Until the returned connection is closed."""
    holder = db.connect()
    holder.execute(f"BEGIN; LOCK {table}")
    return holder


def test_a_bad_setting_is_named_in_one_line():
    good = {"DATABASE_URL": f"postgres://{HOST}:{free_port()}/x", "JWT_SECRET": SECRET}
    for name, value in [("DATABASE_URL", None), ("DATABASE_URL", "mysql://u:hunter2@h"),
                        ("DATABASE_READ_URL", "port=x"), ("JWT_SECRET", None),
                        ("JWT_SECRET", "hunter2"), ("PORT", "65536"), ("ADMIN_PORT", "x"),
                        ("THREADS", "0"), ("DB_POOL_MAX", "0"), ("UPSTREAM_URLS", "ftp://h/")]:
        done = run(paths.program("taskflow"), env=good | {name: value}, expect=2)
        [line] = (done.stdout + done.stderr).splitlines()
        assert name in line and "hunter2" not in line


def test_instances_may_migrate_together(cluster, background):
    with cluster.create_database() as empty:
        logs = [done.stderr for done in background.map(migrate, [empty] * 4)]
        assert sum("is applied" in log for log in logs) == 1
        assert empty.sql("SELECT version FROM eddy_migrations") == [(1,)]


def test_a_database_made_from_the_schema_is_version_1(cluster):
    with cluster.create_database() as made:
        made.tool("psql", "-f", SOURCE / "migrations" / "001-schema.sql")
        migrate(made)
        assert made.sql("SELECT version FROM eddy_migrations") == [(1,)]


@pytest.mark.parametrize("pooler, query", [("eddypool", ""), ("pgbouncer", "?pgbouncer=true")])
def test_behind_a_pooler(request, start, background, pooler, query):
    api = start(request.getfixturevalue(pooler)(default_pool_size=2).url + query, THREADS=2)

    def work(number):
        task = api.create(title=f"Task {number}")
        assigned = api.call(f"POST /api/tasks/{task['id']}/assign", {"assigneeId": 1}).json
        page = api.call(f"GET /api/tasks?limit=1&after={task['id'] - 1}").json
        assert page["items"] == [assigned]
        return assigned["title"]
    assert list(background.map(work, range(16))) == [f"Task {number}" for number in range(16)]
    assert api.call(EXPORT).body.count(b"\r\n") == 601


def test_rows_come_from_the_read_database(cluster, sample, start, threads, relay):
    with cluster.create_database(sample.dbname) as lagging:
        network = relay(lagging)
        api = start(DATABASE_READ_URL=network.url, THREADS=threads)
        task = api.create(projectId=1)["id"]
        api.call(f"GET /api/tasks/{task}")
        assert api.call(f"GET /api/tasks?after={task - 1}").json["items"] == []
        assert api.call("GET /api/projects/1/report").json["total"] == 600
        assert api.call(EXPORT).body.count(b"\r\n") == 601
        network.refuse()
        network.reset()
        api.call("GET /ready", expect=503)
        api.call(f"GET /api/tasks/{task}")


def test_it_starts_without_the_database_and_reconnects(db, start, threads, relay):
    network = relay(db)
    network.refuse()
    api = start(network.url, THREADS=threads)
    api.call("GET /live")
    api.call("GET /ready", expect=503)
    assert api.call("GET /api/tasks/1", expect=503).headers["Retry-After"] == "2"
    network.listen()
    wait_until(lambda: api.call("GET /ready", expect=None).status == 200, "readiness")


def test_an_outage_behind_eddypool_is_503(db, start, relay, eddypool, background):
    network = relay(db)
    api = start(eddypool(network).url)
    with lock(db, "tasks"):
        in_flight = background.submit(api.call, "GET /api/tasks/1", expect=503)
        db.wait_for_backends(BLOCKED)
        network.refuse()
        network.reset()
        assert in_flight.result()
    for _ in range(3):
        api.call("GET /api/tasks/1", expect=503)
    network.listen()
    wait_until(lambda: api.call("GET /api/tasks/1", expect=None).status == 200, "recovery")


def test_the_unforeseen_is_logged_and_not_shown(db, start):
    api = start()
    db.sql("ALTER TABLE task_tags RENAME TO elsewhere")
    assert b"task_tags" not in api.call("GET /api/tasks/1", expect=500).body
    api.process.wait_for_log("task_tags")


def test_the_pool_keeps_its_size(db, start, threads, background):
    api = start(DB_POOL_MAX=2, THREADS=threads)
    with lock(db, "tasks"):
        calls = [background.submit(api.create) for _ in range(5)]
        wait_until(lambda: api.metric("db_pool_waiting") == 3, "three to wait")
        assert api.metric("db_pool_connections") == 2
    assert len({call.result()["id"] for call in calls}) == 5


@pytest.mark.parametrize("route", [EXPORT, "GET /api/projects/1/report"])
def test_two_exports_or_reports_at_once(db, start, background, route):
    api = start()
    with lock(db, "tasks"):
        calls = [background.submit(api.call, route) for _ in range(2)]
        db.wait_for_backends(BLOCKED, 2)
        assert api.call(route, expect=503).headers["Retry-After"] == "2"
    assert calls[0].result().body == calls[1].result().body


def with_slow_convert(db, start, tmp_path):
    """Each convert leaves a file in tmp_path, and then waits until that is gone."""
    convert = tmp_path / "convert"
    convert.write_text('#!/bin/sh\ntouch "$0.$$"\nwhile [ -e "$0.$$" ]; do sleep 0.05; done\n')
    convert.chmod(0o755)
    db.sql("INSERT INTO attachments VALUES (1, 'image/png', 1, '')")
    return start(PATH=f"{tmp_path}:{os.environ['PATH']}")


def test_four_thumbnails_at_once(db, start, tmp_path, background):
    api = with_slow_convert(db, start, tmp_path)
    calls = [background.submit(api.call, "GET /api/tasks/1/thumbnail") for _ in range(4)]
    wait_until(lambda: len(list(tmp_path.glob("convert.*"))) == 4, "four conversions")
    api.call("GET /api/tasks/1/thumbnail", expect=503)
    for marker in tmp_path.glob("convert.*"):
        marker.unlink()
    assert all(call.result() for call in calls)


def make_export_endless(db):
    db.sql("""ALTER TABLE tasks RENAME TO stored;
              CREATE VIEW tasks AS SELECT s.* FROM stored s, generate_series(1, 100000)
                WHERE s.id = s.id + 0 * random()""")
    db.sql("ALTER DATABASE %s SET enable_sort = off" % db.dbname)


def test_an_export_that_is_cut_off(db, start, threads):
    make_export_endless(db)
    api = start(THREADS=threads)
    with api.open(EXPORT):
        db.wait_for_backends("wait_event = 'ClientWrite'")
        api.call("GET /ready")
    db.wait_for_backends("state = 'active'", 0)

    with api.open(EXPORT) as client:
        [pid] = db.wait_for_backends("wait_event = 'ClientWrite'")
        db.sql("SELECT pg_terminate_backend(%s)", [pid])
        assert client.read_head().status == 200
        with suppress(ConnectionResetError):
            assert not client.input.read().endswith(b"\r\n0\r\n\r\n")


@pytest.mark.release
def test_memory_is_small_and_an_export_adds_little(db, start):
    make_export_endless(db)
    api = start()
    api.call("GET /ready")
    idle = api.process.resident_bytes()
    with api.open(EXPORT) as client:
        assert len(client.input.read(50 << 20)) == 50 << 20
        db.wait_for_backends("wait_event = 'ClientWrite'")
        assert idle < 16 << 20 and api.process.peak_resident_bytes() < 24 << 20


class Upstream(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.headers)
        if self.path == "/slow":
            self.server.finished.wait()
            return
        body = {"/text": b"hello", "/large": b" " * (1 << 20) + b"1"}.get(self.path, b'{"a": [1]}')
        self.send_response({"/moved": 302, "/broken": 500}.get(self.path, 200))
        self.send_header("Location", "/good")
        self.send_header("Content-Length", str(len(body) + (self.path == "/short")))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def upstream():
    with http.server.ThreadingHTTPServer((HOST, 0), Upstream) as server:
        server.seen, server.finished = [], threading.Event()
        server.url = f"http://{HOST}:{server.server_port}"
        server.socket.listen(64)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.finished.set()
        server.shutdown()


def test_the_dashboard_keeps_what_it_can_get(start, upstream, threads):
    faults = {"/slow": "timeout", "/moved": "status", "/broken": "status", "/text": "body",
              "/short": "body", "/large": "body"}
    urls = [upstream.url + path for path in ["/good", *faults]] + [f"http://{HOST}:{free_port()}"]
    api = start(UPSTREAM_URLS=", ".join(urls), THREADS=threads)
    expected = {"partial": True, "upstreams": [{"index": 0, "ok": True, "data": {"a": [1]}}] + [
        {"index": index, "ok": False, "error": error}
        for index, error in enumerate([*faults.values(), "unreachable"], 1)]}
    # On a busy machine any upstream may miss its two seconds.
    wait_until(lambda: api.call("GET /api/dashboard", cookie="a=b").json == expected, "all answers")
    assert not any("Authorization" in seen or "Cookie" in seen for seen in upstream.seen)
    assert start().call("GET /api/dashboard").json == {"partial": False, "upstreams": []}


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_shutdown_finishes_requests_in_flight(db, start, threads, stop):
    api = start(THREADS=threads)
    idle = api.open("GET /live")
    idle.read()
    with idle, lock(db, "tasks"):
        busy = api.open("GET /api/tasks/1")
        db.wait_for_backends(BLOCKED)
        api.process.signal(stop)
        assert idle.ends()
        wait_until(lambda: not is_listening(api.number), "the port to close")
    with busy:
        assert busy.read().status == 200
    api.process.wait()
    db.wait_for_backends("application_name = 'taskflow'", 0)


def seconds_taken(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


@pytest.mark.slow
def test_five_seconds_for_a_statement_but_not_for_an_export(db, start, background):
    api = start()
    with lock(db, "tasks"):
        export = background.submit(api.call, EXPORT)
        for _ in range(2):
            assert seconds_taken(lambda: api.call("GET /api/tasks/1", expect=503)) >= 5
    assert export.result()


@pytest.mark.slow
def test_a_silent_database_opens_the_breaker(db, start, relay, background):
    network = relay(db)
    api = start(network.url)
    api.call("GET /api/tasks/1")
    network.silent = True
    network.silence()
    while "breaker" not in api.process.log:
        list(background.map(lambda _: api.call("GET /api/tasks/1", expect=503), range(8)))
    network.silent = False
    wait_until(lambda: api.call("GET /api/tasks/1", expect=None).status == 200, "recovery")


@pytest.mark.slow
def test_convert_is_killed_after_15_seconds(db, start, tmp_path):
    api = with_slow_convert(db, start, tmp_path)
    assert seconds_taken(lambda: api.call("GET /api/tasks/1/thumbnail", expect=504)) >= 15


@pytest.mark.slow
def test_stalled_clients_are_dropped(db, start):
    make_export_endless(db)
    api = start()
    with api.open(EXPORT):
        db.wait_for_backends("wait_event = 'ClientWrite'")
        no_head = api.connect().send(b"GET /live HTTP/1.1\r\n")
        no_body = api.open("POST /api/tasks", content_type="application/json", content_length=9)
        with no_head, no_body:
            assert [no_head.read().status, no_body.read().status] == [408, 408]
        db.wait_for_backends("state = 'active'", 0)


@pytest.mark.slow
def test_shutdown_gives_up_after_25_seconds(db, start):
    api = start()
    with lock(db, "tasks"), api.open(EXPORT):
        db.wait_for_backends(BLOCKED)
        api.process.signal(signal.SIGTERM)
        assert seconds_taken(lambda: api.process.wait(expect=1)) >= 24
