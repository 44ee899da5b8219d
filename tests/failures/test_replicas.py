"""Replicas, host lists and promotion, with a real primary and a streaming standby."""

import psycopg
import pytest

from tests.failures.load import Load, answers, crash, host_list, host_state
from tests.support.endpoint import Endpoint
from tests.support.ports import free_port
from tests.support.wait import wait_until

PORT = "SELECT current_setting('port')"
READ_ONLY = {"options": "-c default_transaction_read_only=on"}


def wait_for_server(pooler, server, **parameters):
    wait_until(lambda: answers(pooler, PORT, **parameters) == str(server.port),
               f"port {server.port} to serve")


def with_replica(primary, standby, extra=""):
    return f"{primary.conninfo} replicas={host_list(standby)} {extra}"


def test_only_those_who_ask_get_a_replica(eddypool, primary, standby, threads):
    pooler = eddypool(primary, threads=threads, databases={
        "postgres": with_replica(primary, standby),
        "reports": with_replica(primary, standby, "read_only=1")})
    wait_for_server(pooler, standby, database="reports")
    wait_for_server(pooler, standby, **READ_ONLY)
    assert answers(pooler, PORT) == str(primary.port)

    primary.stop()
    assert answers(pooler) is None
    wait_for_server(pooler, standby, database="reports")


def test_a_lagging_replica_is_passed_over(eddypool, primary, standby):
    pooler = eddypool(primary, replica_max_lag=0.3,
                      databases={"postgres": with_replica(primary, standby)})
    wait_for_server(pooler, standby, **READ_ONLY)
    standby.sql("SELECT pg_wal_replay_pause()")
    primary.sql("INSERT INTO ledger VALUES (1)")
    wait_for_server(pooler, primary, **READ_ONLY)
    standby.sql("SELECT pg_wal_replay_resume()")
    wait_for_server(pooler, standby, **READ_ONLY)

    # The next record will begin behind a page header, which is no lag.
    primary.sql("SELECT pg_switch_wal()")
    standby.catch_up()
    wait_until(lambda: host_state(pooler, standby)["lag_us"] == 0)


def test_clients_read_their_own_writes_and_outlive_the_replica(eddypool, primary, standby, keep):
    pooler = eddypool(primary, threads=4, replica_max_lag=1000, breaker_min_requests=2,
                      databases={"postgres": with_replica(primary, standby, "read_split=1")})
    wait_for_server(pooler, standby, **READ_ONLY)
    standby.sql("SELECT pg_wal_replay_pause()")
    load = keep(Load(pooler))
    load.wait_for_writes(60)
    # The replica is in use all the while, for those who have written nothing.
    wait_until(lambda: answers(pooler, "SELECT count(*) FROM ledger") == "0")

    crash(standby)
    wait_until(lambda: host_state(pooler, standby)["breaker"] == "open")
    load.wait_for_writes()
    wait_for_server(pooler, primary, **READ_ONLY)
    assert f":{primary.port} circuit breaker" not in pooler.process.log
    standby.start()
    wait_for_server(pooler, standby, **READ_ONLY)
    load.check(primary)


def test_writes_that_look_like_reads_stay_on_the_primary(eddypool, primary, standby):
    primary.sql("CREATE SEQUENCE s; CREATE FUNCTION f() RETURNS int LANGUAGE sql"
                " AS 'INSERT INTO ledger VALUES (1) RETURNING 1'")
    standby.catch_up()
    pooler = eddypool(primary, databases={"postgres": with_replica(primary, standby,
                                                                   "read_split=1")})
    wait_for_server(pooler, standby, **READ_ONLY)
    for sql in ["WITH u AS (UPDATE ledger SET token = 1 RETURNING token) SELECT * FROM u",
                "SELECT * FROM ledger FOR NO KEY UPDATE SKIP LOCKED", "SELECT nextval('s')",
                "SELECT f()"] * 3:
        pooler.raw().must(sql)


@pytest.mark.parametrize("old_primary_stops", [True, False], ids=["failover", "unfenced"])
def test_writes_find_the_promoted_standby(eddypool, primary, standby, keep, old_primary_stops):
    primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
    primary.sql("SELECT pg_reload_conf()")
    wait_until(lambda: primary.sql("SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"))
    pooler = eddypool(primary, threads=4, default_pool_size=3, databases={
        "postgres": f"host={host_list(standby, primary)} dbname=postgres"})
    load = keep(Load(pooler))
    load.wait_for_writes()
    assert load.errors == []

    if old_primary_stops:
        crash(primary)
    else:
        load.check(primary)
    standby.promote()
    pooler.process.wait_for_log("has been promoted")
    if old_primary_stops:
        load.wait_for_writes()
    else:
        pooler.console("WAIT_CLOSE")
        clients = [pooler.raw() for _ in range(3)]
        assert {each.value(f"BEGIN; {PORT}") for each in clients} == {str(standby.port)}
    load.check(standby)


def test_the_greeting_follows_promotion_and_demotion(eddypool, primary, standby):
    pooler = eddypool(standby)
    assert pooler.raw().parameters["in_hot_standby"] == "on"
    with pytest.raises(psycopg.OperationalError, match="read-only"):
        pooler.connect(target_session_attrs="read-write")
    standby.promote()
    pooler.connect(target_session_attrs="read-write")

    standby.stop()
    (standby.data / "standby.signal").touch()
    standby.start()
    wait_until(lambda: pooler.total("POOLS", "sv_idle") == 0)
    assert pooler.raw().parameters["in_hot_standby"] == "on"


@pytest.mark.parametrize("balance, spread", [("round-robin", [2, 2]), ("disable", [4, 0])])
def test_a_host_list_skips_the_dead(eddypool, db, relay, balance, spread):
    routes = [relay(db), relay(db)]
    hosts = host_list(Endpoint(free_port(), db.dbname), *routes)
    pooler = eddypool(databases={db.dbname: f"host={hosts} load_balance_hosts={balance}"})
    for _ in range(4):
        pooler.raw().must("BEGIN")
    ports = [row["port"] for row in pooler.show("SERVERS")]
    assert [ports.count(route.port) for route in routes] == spread


def test_a_host_list_does_not_wait_for_a_silent_host(eddypool, db, relay):
    silent = relay(db)
    silent.silent = True
    pooler = eddypool(server_connect_timeout=1000,
                      databases={db.dbname: f"host={host_list(silent, db)}"})
    assert answers(pooler) == "1"
