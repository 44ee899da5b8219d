"""The same steps through eddypool and through Debian's PgBouncer 1.18 must give the same errors,
log lines and console rows."""

import re

import psycopg
import pytest

from tests.eddypool.clients import admin, backend, holding, queued
from tests.support import wire
from tests.support.ports import HOST, free_port

SHORT = 0.2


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


def runs(sql):
    def steps(pooler):
        client = pooler.raw()
        client.send(wire.query(sql))
        return ends(client)
    return steps


def waits(pooler):
    _holder, client = holding(pooler), pooler.raw()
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


# The steps, their settings, and the starts of the log lines that must be the same.
CASES = {
    "close": (comes_and_goes, {}, ["login attempt", "new connection to server",
                                   "closing because: client close request"]),
    "eof": (vanishes, {}, ["closing because: client unexpected eof"]),
    "client_idle": (idles, {"client_idle_timeout": SHORT},
                    ["closing because: client_idle", "pooler error"]),
    "idle_transaction": (idles_in_a_transaction, {"idle_transaction_timeout": SHORT},
                         ["closing because: idle trans", "pooler error"]),
    "query": (runs("SELECT pg_sleep(5)"), {"query_timeout": SHORT},
              ["closing because: query", "pooler error"]),
    "query_wait": (waits, {"default_pool_size": 1, "query_wait_timeout": 5 * SHORT},
                   ["closing because: query_wait", "pooler error"]),
    "login": (never_logs_in, {"auth_type": "md5", "client_login_timeout": 5 * SHORT},
              ["closing because: client_login"]),
    "server_idle": (comes_and_goes, {"server_idle_timeout": SHORT},
                    ["closing because: server idle"]),
    "lifetime": (comes_and_goes, {"server_lifetime": SHORT}, ["closing because: server life"]),
    "reserve": (takes_the_reserve, {"default_pool_size": 1, "reserve_pool_size": 1,
                                    "reserve_pool_timeout": SHORT}, ["taking connection"]),
    "max_client_conn": (overflows, {"max_client_conn": 1},
                        ["closing because: no more", "pooler error"]),
    "no_database": (lambda pooler: refused(pooler, database="absent"), {},
                    ["closing because: no such", "pooler error"]),
    "password": (lambda pooler: refused(pooler, user="md5_user", password="wrong"),
                 {"auth_type": "md5"}, ["closing because: password", "pooler error"]),
    "statement_mode": (runs("BEGIN"), {"pool_mode": "statement"},
                       ["closing because: transaction blocks", "pooler error"]),
    "crash": (runs("SELECT pg_terminate_backend(pg_backend_pid())"), {},
              ["closing because: server conn crashed"]),
    "connect": (reaches_no_server, {"databases": {"dead": f"host={HOST} port={free_port()}"}},
                ["closing because: connect failed"]),
    "kill": (is_killed, {}, ["KILL", "closing because: database removed"]),
    "pause": (after("PAUSE", lambda _: None), {}, ["PAUSE", "closing because: pause"]),
    "reconnect": (after("RECONNECT {}", comes_and_goes), {},
                  ["RECONNECT", "closing because: database conf"]),
}


def lines_of(pooler, start):
    """Without what differs from run to run, and without the field that 1.23 added."""
    pattern = rf"^\S+ \S+ \S+ \[\d+\] (\w+ (?:[CS]-0x\w+: (?!pgbouncer/)\S+ )?{start}.*)$"
    lines = re.findall(pattern, pooler.process.log, re.MULTILINE)
    return {re.sub(r"0x\w+|:\d+|age=\d+| replication=no", "", line) for line in lines}


@pytest.mark.parametrize("case", CASES)
def test_errors_and_log_lines(eddypool, pgbouncer, case):
    steps, settings, starts = CASES[case]
    theirs, ours = pgbouncer(**settings), eddypool(**settings)
    assert steps(ours) == steps(theirs)
    for start in starts:
        sides = [pooler.process.wait_until(lambda: lines_of(pooler, start), start)
                 for pooler in (theirs, ours)]
        ours.process.wait_until(lambda: lines_of(ours, start) >= sides[0], f"{sides[0]}")


def test_console_columns_keep_their_order_and_types(eddypool, pgbouncer):
    """Later releases added columns, and renamed one."""
    theirs, ours = (start().connect(dbname="pgbouncer") for start in (pgbouncer, eddypool))
    for topic in ("STATS STATS_TOTALS STATS_AVERAGES TOTALS POOLS CLIENTS SERVERS SOCKETS DATABASES "
                  "ACTIVE_SOCKETS USERS LISTS CONFIG MEM DNS_HOSTS DNS_ZONES VERSION").split():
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
    changed_since = {"auth_query", "client_tls_ciphers", "server_tls_ciphers", "server_check_query",
                     "server_tls_sslmode", "tcp_defer_accept"}
    assert {key for key in old if old[key] != new.get(key)} == changed_since
