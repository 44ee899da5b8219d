"""The effect of each setting that shapes pools, clients and sockets."""

import ctypes
import grp
import os
import socket
import stat
import struct
from contextlib import suppress

import psutil
import pytest

from tests.eddypool.clients import (backend, holding, last_words, queued, refusal, setting,
                                    wait_for_close)
from tests.support import wire
from tests.support.ports import HOST
from tests.support.wait import wait_until

SHORT = 0.1
PIDFD_GETFD = 438


@pytest.fixture
def start(eddypool, threads):
    return lambda **settings: eddypool(threads=threads, **settings)


def test_pool_modes_and_their_precedence(start, db):
    pooler = start(pool_mode="session", users={"md5_user": "pool_mode=transaction"},
                   databases={"single": f"{db.conninfo} pool_mode=statement"})
    keeper = pooler.raw()
    keeper.must("SELECT 1")
    assert pooler.total("POOLS", "sv_active") == 1

    single = pooler.raw(database="single")
    single.send(wire.query("BEGIN"))
    assert last_words(single) == (
        "08P01", "transaction blocks not allowed in statement pooling mode")

    holding(pooler, database="single", user="md5_user").must("COMMIT")
    modes = {(row["database"], row["user"]): (row["pool_mode"], row["sv_active"])
             for row in pooler.console("SHOW POOLS")}
    assert modes["single", "md5_user"] == ("transaction", 0)


def test_pool_sizes_and_their_precedence(start, db):
    pooler = start(default_pool_size=1, databases={"wide": f"{db.conninfo} pool_size=2"},
                   users={"md5_user": "pool_size=3"})
    for size, login in [(1, {}), (2, {"database": "wide"}),
                        (3, {"database": "wide", "user": "md5_user"})]:
        holders = [holding(pooler, **login) for _ in range(size)]
        waiter = queued(pooler, **login)
        holders[0].must("COMMIT")
        assert waiter.read_until().value == "1"
    assert len(db.backends()) == 6


def test_the_reserve_opens_for_a_client_that_has_waited(start, db):
    pooler = start(default_pool_size=1, reserve_pool_size=1, reserve_pool_timeout=SHORT)
    for _ in range(2):
        holding(pooler)
    pooler.process.wait_for_log("WARNING .*taking connection from reserve_pool")
    assert not queued(pooler).has_input(within=2 * SHORT)
    assert len(db.backends()) == 2


def test_the_minimum_needs_a_client_or_a_forced_user(start, db):
    pooler = start(min_pool_size=2,
                   databases={"forced": f"{db.conninfo} user=md5_user min_pool_size=3"})
    db.wait_for_backends("usename = 'md5_user'", 3)
    assert len(db.backends()) == 3
    pooler.raw()
    db.wait_for_backends("usename = 'postgres'", 2)


@pytest.mark.parametrize("cap", ["max_db_connections", "max_user_connections"])
def test_pools_under_one_cap_take_turns(start, db, cap):
    pooler = start(databases={"alias": db.conninfo}, **{cap: 1})
    other = {"user": "md5_user"} if cap == "max_db_connections" else {"database": "alias"}
    pooler.raw(**other).must("SELECT 1")
    holder = holding(pooler)
    waiter = queued(pooler, **other)
    assert len(db.backends()) == 1
    holder.must("COMMIT")
    assert waiter.read_until().value == "1"


def test_max_client_conn_spares_the_console(start):
    pooler = start(max_client_conn=3)
    clients = [pooler.raw() for _ in range(3)]
    assert refusal(pooler) == "no more connections allowed (max_client_conn)"
    assert pooler.total("POOLS", "cl_active") == 3
    clients[0].close()
    wait_for_close(pooler, "C", "client unexpected eof")
    wait_for_close(pooler, "C", "client close request")
    wait_until(lambda: pooler.tool("psql", "-Xc", "", expect=None).returncode == 0)


def test_client_caps_of_databases_and_users(start, db):
    pooler = start(max_db_client_connections=2, max_user_client_connections=3,
                   databases={"wide": f"{db.conninfo} max_db_client_connections=0"},
                   users={"md5_user": "max_user_client_connections=1"})
    first, _ = pooler.raw(), pooler.raw()
    assert refusal(pooler) == "client connections exceeded (max_db_client_connections)"
    pooler.raw(database="wide")
    pooler.raw(database="wide", user="md5_user")
    for user in ("postgres", "md5_user"):
        assert refusal(pooler, database="wide", user=user) == (
            "client connections exceeded (max_user_client_connections)")
    first.close()
    wait_until(lambda: pooler.total("POOLS", "cl_active") == 1)
    pooler.raw()


@pytest.mark.parametrize("name, sql, message", [
    ("client_idle_timeout", None, "client_idle_timeout"),
    ("idle_transaction_timeout", "BEGIN", "idle transaction timeout"),
    ("transaction_timeout", "BEGIN; SELECT pg_sleep(100)", "transaction timeout"),
    ("query_timeout", "SELECT pg_sleep(100)", "query timeout"),
])
def test_timeouts_of_a_client_unless_its_user_has_none(start, name, sql, message):
    pooler = start(users={"md5_user": f"{name}=0"})
    spared, client = pooler.raw(user="md5_user"), pooler.raw()
    spared.must("SELECT 1")
    client.must("SELECT 1")
    pooler.reload(**{name: SHORT})
    for each in (spared, client) if sql else ():
        each.send(wire.query(sql))
    sqlstate, reason = last_words(client)
    # A query that is still queued when its time is up has the setting's name for a reason.
    assert sqlstate == "08P01" and reason in (message, name)
    wait_for_close(pooler, "C", reason)
    assert [row["user"] for row in pooler.show("CLIENTS")] == ["md5_user"]


def test_a_queued_client_is_told_and_then_closed(start, db):
    pooler = start(default_pool_size=1, query_wait_notify=SHORT,
                   databases={"brief": f"{db.conninfo} query_wait_timeout=1000"},
                   users={"md5_user": "query_wait_timeout=1000"})
    logins = [{"database": "brief"}, {"user": "md5_user"}, {}]
    for login in logins:
        holding(pooler, **login)
    waiters = [queued(pooler, **login) for login in logins]
    assert waiters[-1].read().fields["M"] == (
        "No server connection available in postgres backend, client being queued")
    pooler.reload(query_wait_timeout=SHORT)
    late = pooler.raw()
    late.send(wire.query("SELECT 1"))
    assert last_words(late) == last_words(waiters[-1]) == ("08P01", "query_wait_timeout")
    assert sum(row["cl_waiting"] for row in pooler.console("SHOW POOLS")) == 2


def test_a_login_that_waits_for_a_silent_server_times_out(start, db, relay):
    silent = relay(db)
    silent.silent = True
    pooler = start(target=silent, client_login_timeout=5 * SHORT, server_connect_timeout=100)
    # On a busy machine the time can run out a step sooner.
    wait_until(lambda: refusal(pooler) == "client_login_timeout (server down)")


def test_server_connect_timeout(start, db, relay):
    silent = relay(db)
    silent.silent = True
    pooler = start(target=silent, server_connect_timeout=SHORT)
    pooler.socket().send(wire.startup({"user": "postgres", "database": db.dbname}))
    wait_for_close(pooler, "S", "connect timeout")


@pytest.mark.parametrize("name, reason", [("server_idle_timeout", "server idle timeout"),
                                          ("server_lifetime", "server lifetime over")])
def test_free_servers_expire(start, db, name, reason):
    pooler = start(**{name: SHORT})
    client = pooler.raw()
    first = backend(client)
    wait_for_close(pooler, "S", reason)
    db.wait_for_backends("true", 0)
    assert backend(client) != first


def test_a_lifetime_of_zero_is_one_use_unless_the_database_has_its_own(start, db):
    pooler = start(server_lifetime=0, databases={"lasting": f"{db.conninfo} server_lifetime=100"})
    client, lasting = pooler.raw(), pooler.raw(database="lasting")
    assert backend(client) != backend(client)
    assert backend(lasting) == backend(lasting)


def test_reset_and_check_queries(start, db):
    db.sql("CREATE TABLE ran (what text)")
    pooler = start(default_pool_size=1, databases={"held": f"{db.conninfo} pool_mode=session"},
                   server_reset_query="INSERT INTO ran VALUES ('reset')",
                   server_check_query="INSERT INTO ran VALUES ('check')")

    def ran(what):
        return db.value("SELECT count(*) FROM ran WHERE what = %s", [what])

    client = pooler.raw()
    backend(client), backend(client)
    assert (ran("reset"), ran("check")) == (0, 0)
    with pooler.raw(database="held") as held:
        backend(held)
    wait_until(lambda: ran("reset") == 1)
    pooler.reload(server_reset_query_always=1)
    backend(client)
    wait_until(lambda: ran("reset") == 2)
    pooler.reload(server_reset_query_always=0, server_check_delay=0)
    wait_until(lambda: backend(client) and ran("check"))


def test_round_robin_takes_the_longest_idle_server(eddypool):
    pooler = eddypool()
    clients = [holding(pooler) for _ in range(3)]
    for client in clients:
        client.must("COMMIT")
    assert len({backend(clients[0]) for _ in range(3)}) == 1
    pooler.reload(server_round_robin="on")
    assert len({backend(clients[0]) for _ in range(3)}) == 3


def test_fast_close_ends_a_session_between_transactions(start):
    pooler = start(pool_mode="session", server_fast_close=1)
    client = holding(pooler)
    pooler.console("RECONNECT")
    client.must("SELECT 1")
    client.send(wire.query("COMMIT"))
    assert client.read_to_end().tags == ["COMMIT"]


def test_limits_on_what_a_client_sends(start):
    pooler = start(disable_pqexec=1, max_packet_size=1000, max_prepared_statements=2)
    client = pooler.raw()
    for number in range(5):
        reply = client.exchange(wire.extended(f"SELECT {number}", name=f"s{number}"), wire.SYNC)
        assert reply.value == str(number)
    assert [row["prepared_statements"] for row in pooler.show("SERVERS")] == [2]
    assert client.exchange(wire.call("s0"), wire.SYNC).value == "0"
    client.send(wire.query("SELECT 1"))
    assert last_words(client) == ("08P01", "PQexec disallowed")

    client = pooler.raw()
    client.send(wire.parse("SELECT 1" + " " * 1000))
    assert last_words(client)[1].startswith("bad packet header")


def test_what_a_client_is_greeted_with(start):
    pooler = start(login_notify_message="mind the gap", application_name_add_host=1,
                   ignore_startup_parameters="geqo, nonsense fsync", track_extra_parameters="geqo")
    client = pooler.raw(application_name="app", nonsense="1", geqo="off", fsync="on")
    assert [notice.fields["M"] for notice in client.greeting.of_kind("N")] == ["mind the gap"]
    assert client.value("SHOW application_name") == "app - %s:%d" % client.socket.getsockname()
    assert client.value("SHOW geqo") == "off"


def test_keys_of_a_database(start, db):
    pooler = start(databases={
        "tuned": f"{db.conninfo} user=md5_user client_encoding=LATIN1 datestyle='SQL, DMY' "
                 "timezone=Asia/Tokyo application_name=pooled "
                 "connect_query='SET work_mem = ''7MB'''",
        "local": f"host={db.cluster.folder} port={db.port} dbname={db.dbname}"})
    client = pooler.raw(database="tuned")
    expected = {"session_authorization": "md5_user", "client_encoding": "LATIN1",
                "DateStyle": "SQL, DMY", "TimeZone": "Asia/Tokyo", "application_name": "pooled",
                "work_mem": "7MB"}
    assert {name: client.value(f"SHOW {name}") for name in expected} == expected
    assert pooler.raw(database="local").value("SELECT inet_client_addr()") is None


@pytest.mark.parametrize("balance, shares", [("round-robin", [2, 2]), ("disable", [0, 4])])
def test_host_lists(start, db, relay, balance, shares):
    hosts = relay(db), relay(db)
    names = ",".join(f"{host.host}:{host.port}" for host in hosts)
    pooler = start(databases={
        "list": f"host={names} dbname={db.dbname} user=md5_user load_balance_hosts={balance}"})
    for _ in range(4):
        holding(pooler, database="list")
    ports = [row["port"] for row in pooler.console("SHOW SERVERS") if row["state"] == "active"]
    assert sorted(ports.count(host.port) for host in hosts) == shares


def test_unused_automatic_databases_and_pools_are_forgotten(start, db):
    pooler = start(databases={"*": f"host={db.host} port={db.port}"}, autodb_idle_timeout=SHORT,
                   pool_idle_timeout=SHORT, server_idle_timeout=SHORT)

    def names(what, column):
        return {row[column] for row in pooler.console(f"SHOW {what}")} - {"pgbouncer"}

    clients = pooler.raw(database="postgres"), pooler.raw()
    assert clients[0].value("SELECT current_database()") == "postgres"
    assert names("DATABASES", "name") == names("POOLS", "database") == {"postgres", db.dbname}
    for client in clients:
        client.close()
    wait_until(lambda: names("DATABASES", "name") == {db.dbname} and not names("POOLS", "database"))
    assert pooler.raw(database="postgres").value("SELECT 1") == "1"


def test_pins_and_their_limit(start, db):
    pooler = start(max_pinned=1, databases={"loose": f"{db.conninfo} max_pinned=0"})
    client = pooler.raw(application_name="listener")
    client.must("LISTEN news")
    (pin,) = pooler.show("PINS")
    assert (pin["application_name"], pin["server_pid"]) == ("listener", backend(client))
    assert "LISTEN" in pin["reason"]
    assert pooler.raw().query("LISTEN news").sqlstate == "53300"
    assert pooler.raw(database="loose").query("LISTEN news").sqlstate == "53300"


def test_share_reads(start, db):
    db.sql("CREATE TABLE t AS SELECT 1 AS n")
    pooler = start(share_reads=0)
    clients = [pooler.raw() for _ in range(16)]

    def read_together():
        for client in clients:
            client.send(wire.query("SELECT n FROM t WHERE n = 1"))
        assert {client.read_until().value for client in clients} == {"1"}
        return pooler.total("SHARING", "qualified")

    assert [read_together() for _ in range(3)] == [0, 0, 0]
    pooler.console("SET share_reads = 1")
    wait_until(read_together, "reads to qualify")
    assert any("from t" in row["statement"].lower() for row in pooler.show("SHARING_STATEMENTS"))


def test_only_failures_within_the_window_open_a_breaker(start, db, relay):
    network = relay(db)
    pooler = start(target=network, breaker_window=0.01, breaker_min_requests=6,
                   breaker_error_percent=1)

    def lose_a_server():
        client = holding(pooler)
        assert not client.has_input(within=SHORT / 2)
        network.reset()
        client.read_to_end()
        return "circuit breaker is open" in pooler.process.log

    assert not any(lose_a_server() for _ in range(6))
    pooler.reload(breaker_window=1000)
    with suppress(wire.Refused, EOFError):
        any(lose_a_server() for _ in range(6))
    pooler.process.wait_for_log("circuit breaker is open")


def test_leak_threshold_names_the_client(start):
    pooler = start(leak_threshold=SHORT)
    client = holding(pooler)
    pooler.process.wait_for_log("WARNING .*%s:%d" % client.socket.getsockname())


def test_logging_switches(start):
    pooler = start(stats_period=SHORT)
    patterns = ["login attempt: ", "new connection to server", "closing because: ",
                "pooler error: ", " stats: "]

    def make_noise():
        pooler.console("RECONNECT")
        pooler.raw().must("SELECT 1")
        refusal(pooler, database="missing")

    make_noise()
    for pattern in patterns:
        pooler.process.wait_for_log(pattern)
    assert " DEBUG " not in pooler.process.log
    pooler.console("RECONNECT")
    pooler.console("WAIT_CLOSE")
    pooler.reload(log_connections=0, log_disconnections=0, log_pooler_errors=0, log_stats=0)
    pooler.console("SET verbose = 1")
    make_noise()
    pooler.console("SET verbose = 0")
    pooler.process.wait_for_log("(?s)SET 'verbose'.*SET 'verbose'")
    quiet = pooler.process.log.split("SET 'verbose'")[1]
    assert " DEBUG " in quiet and not [pattern for pattern in patterns if pattern in quiet]


def socket_of(keep, pooler, matches):
    """A copy of one of the pooler's TCP sockets."""
    fd = next(c.fd for c in psutil.Process(pooler.process.pid).connections() if matches(c))
    process = os.pidfd_open(pooler.process.pid)
    copy = ctypes.CDLL(None).syscall(PIDFD_GETFD, process, fd, 0)
    os.close(process)
    if copy < 0:
        pytest.skip("this system does not let a parent look at its child's sockets")
    return keep(socket.socket(fileno=copy))


def test_socket_options(start, db, keep):
    options = {"tcp_keepidle": 600, "tcp_keepintvl": 7, "tcp_keepcnt": 3, "tcp_user_timeout": 90000}
    pooler = start(listen_backlog=77, tcp_socket_buffer=50000, **options)

    def towards(port):
        return socket_of(keep, pooler, lambda c: c.raddr and c.raddr.port == port)

    client = holding(pooler)
    for each in (towards(client.socket.getsockname()[1]), towards(db.port)):
        assert options == {name: each.getsockopt(socket.IPPROTO_TCP, getattr(socket, name.upper()))
                           for name in options}
        assert each.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert each.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) == 2 * 50000
    listener = socket_of(keep, pooler, lambda c: c.status == psutil.CONN_LISTEN)
    info = listener.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 32)
    assert struct.unpack("28xI", info) == (77,)
    assert listener.getsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT)

    pooler.reload(tcp_keepalive=0, tcp_defer_accept=0)
    assert not listener.getsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT)
    later = towards(pooler.raw().socket.getsockname()[1])
    assert not later.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)


def test_listening_addresses(start, db):
    group = grp.getgrgid(os.getgroups()[-1] if os.getgroups() else os.getgid())
    pooler = start(listen_addr=f"{HOST}, 127.0.0.2", unix_socket_mode="0660",
                   unix_socket_group=group.gr_name)
    pooler.process.wait_for_log("process up")
    path = pooler.folder / f".s.PGSQL.{pooler.port}"
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) == (0o660, group.gr_gid)
    for host in ("127.0.0.2", str(pooler.folder)):
        assert pooler.connect(host=host).execute("SELECT 1").fetchone() == (1,)
    assert setting(pooler, "unix_socket_mode") == "432"
    pooler.process.stop()
    assert not path.exists()


def test_an_abstract_socket(eddypool):
    folder = f"@eddypool-{os.getpid()}"
    pooler = eddypool(unix_socket_dir=folder)
    pooler.process.wait_for_log("process up")
    assert pooler.connect(host=folder).execute("SELECT 1").fetchone() == (1,)


def test_clients_are_spread_over_the_threads(start, threads):
    pooler = start()
    for _ in range(2 * threads):
        pooler.raw()
    counts = [row["clients"] for row in pooler.console("SHOW THREADS")]
    assert len(counts) == threads and min(counts) >= 2
