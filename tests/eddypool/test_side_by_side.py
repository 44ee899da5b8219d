"""The same steps through eddypool and through Debian's PgBouncer 1.18 must give the same errors,
log lines and console rows."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pytest

from tests.eddypool.clients import admin, backend, holding, queued
from tests.support import wire
from tests.support.ports import HOST, free_port
from tests.support.wait import wait_until

SHORT, LONGER = 0.2, 1


def ends(client):
    error = client.read_to_end().error
    return error.get("C"), error.get("M")


def refused(pooler, **parameters):
    with pytest.raises(wire.Refused) as refusal:
        pooler.raw(**parameters)
    return refusal.value.sqlstate, refusal.value.message


def comes_and_goes(pooler):
    client = pooler.raw()
    client.must("SELECT 1")
    client.send(wire.TERMINATE)
    return ends(client)


def vanishes(pooler):
    pooler.raw().close()


def idles(pooler):
    return ends(pooler.raw())


def idles_in_a_transaction(pooler):
    return ends(holding(pooler))


def runs(sql, timeout=None):
    """A timeout is set late, so that on a slow machine it cannot hit the login."""
    def steps(pooler):
        client = pooler.raw()
        if timeout:
            admin(pooler).must(f"SET {timeout} = '{SHORT}'")
        client.send(wire.query(sql))
        return ends(client)
    return steps


def waits(pooler):
    _, client = holding(pooler), pooler.raw()
    admin(pooler).must(f"SET query_wait_timeout = '{SHORT}'")
    client.send(wire.query("SELECT 1"))
    return ends(client)


def takes_the_reserve(pooler):
    return len({backend(holding(pooler)) for _ in range(2)})


def overflows(pooler):
    pooler.raw()
    return refused(pooler)


def after(command, steps):
    def both(pooler):
        pooler.raw().must("SELECT 1")
        admin(pooler).must(command.format(pooler.dbname))
        return steps(pooler)
    return both


def is_killed(pooler):
    client = holding(pooler)
    admin(pooler).must(f"KILL {pooler.dbname}")
    return ends(client)


def never_logs_in(pooler):
    client = pooler.socket()
    client.send(wire.startup({"user": "md5_user", "database": pooler.dbname}))
    return ends(client)


def reaches_no_server(pooler):
    pooler.socket().send(wire.startup({"user": "postgres", "database": "dead"}))


KEPT = "S-.* closing because"  # eddypool rolls back and keeps the server

# The steps, their settings, the log line that comes last, and PgBouncer's lines that ours lacks.
CASES = {
    "close": (comes_and_goes, {}, "client close request", None),
    "eof": (vanishes, {}, "client unexpected eof", None),
    "client_idle": (idles, {"client_idle_timeout": SHORT}, "pooler error", None),
    "idle_transaction": (idles_in_a_transaction, {"idle_transaction_timeout": SHORT},
                         "pooler error", KEPT),
    "query": (runs("SELECT pg_sleep(100)", "query_timeout"), {}, "pooler error", KEPT),
    "query_wait": (waits, {"default_pool_size": 1}, "pooler error", None),
    "login": (never_logs_in, {"auth_type": "md5", "client_login_timeout": LONGER},
              "client_login_timeout", None),
    "server_idle": (comes_and_goes, {"server_idle_timeout": SHORT}, "server idle timeout", None),
    "lifetime": (comes_and_goes, {"server_lifetime": SHORT}, "server lifetime over", None),
    "reserve": (takes_the_reserve, {"default_pool_size": 1, "reserve_pool_size": 1,
                                    "reserve_pool_timeout": SHORT},
                "WARNING .* taking connection from reserve_pool", "C-.* taking connection"),
    "max_client_conn": (overflows, {"max_client_conn": 1}, "pooler error", None),
    "no_database": (lambda pooler: refused(pooler, database="absent"), {}, "login failed", None),
    "password": (lambda pooler: refused(pooler, user="md5_user", password="wrong"),
                 {"auth_type": "md5"}, "pooler error", None),
    "statement_mode": (runs("BEGIN"), {"pool_mode": "statement"}, "pooler error", KEPT),
    "crash": (runs("SELECT pg_terminate_backend(pg_backend_pid())"), {}, "pooler error", None),
    "connect": (reaches_no_server, {}, "connect failed", None),
    "kill": (is_killed, {}, "pooler error", "S-.* client disconnect while server was not ready"),
    "pause": (after("PAUSE", lambda _: None), {}, "because: pause mode", None),
    "reconnect": (after("RECONNECT {}", comes_and_goes), {}, "configuration changed", None),
}


def lines_of(pooler):
    """Without the start, what differs from run to run, and the field that 1.23 added."""
    lines = re.findall(r"^\S+ \S+ \S+ \[\d+\] (.*)$",
                       pooler.process.log.partition("process up")[2], re.MULTILINE)
    return {re.sub(r"0x\w+|:\d+|age=\d+| replication=no", "", line) for line in lines}


@pytest.mark.parametrize("case", CASES)
def test_errors_and_log_lines(eddypool, pgbouncer, case):
    steps, settings, last, lacking = CASES[case]
    dead = {"dead": f"host={HOST} port={free_port()}"}
    theirs, ours = poolers = [start(databases=dead, **settings) for start in (pgbouncer, eddypool)]
    with ThreadPoolExecutor() as both:
        their_result, our_result = both.map(steps, poolers)
    assert our_result == their_result
    for pooler in poolers:
        pooler.process.wait_for_log(last)
    expected = {line for line in lines_of(theirs) if not (lacking and re.search(lacking, line))}
    with suppress(TimeoutError):
        wait_until(lambda: lines_of(ours) >= expected)
    assert expected - lines_of(ours) == set()


def test_console_columns_keep_their_order_and_types(eddypool, pgbouncer):
    """Later releases added columns, and renamed one."""
    theirs, ours = (start().connect(dbname="pgbouncer") for start in (pgbouncer, eddypool))
    for topic in ("STATS STATS_TOTALS STATS_AVERAGES TOTALS POOLS CLIENTS SERVERS SOCKETS "
                  "DATABASES ACTIVE_SOCKETS USERS LISTS CONFIG MEM DNS_HOSTS DNS_ZONES "
                  "VERSION").split():
        old, new = ([(column.name.replace("reserve_pool_size", "reserve_pool"), column.type_code)
                     for column in console.execute(f"SHOW {topic}").description]
                    for console in (theirs, ours))
        assert [column for column in new if column in old] == old, topic
    with pytest.raises(psycopg.OperationalError, match="no such database: absent"):
        ours.execute("PAUSE absent")


def test_console_rows(eddypool, pgbouncer):
    poolers = pgbouncer(default_pool_size=1), eddypool(default_pool_size=1)
    for pooler in poolers:
        holding(pooler), pooler.raw(), queued(pooler)
    for topic, varying in [("POOLS", {"maxwait", "maxwait_us"}), ("DATABASES", {"reserve_pool"})]:
        (old,), (new,) = (pooler.show(topic) for pooler in poolers)
        assert {name: new[name] for name in old.keys() - varying}.items() <= old.items()

    old, new = ({row["key"]: (row["default"], row["changeable"])
                 for row in pooler.console("SHOW CONFIG")} for pooler in poolers)
    changed_since = {"client_tls_ciphers", "server_tls_ciphers", "server_check_query",
                     "server_tls_sslmode", "verbose"}
    assert {key for key in old if old[key] != new.get(key)} == changed_since
