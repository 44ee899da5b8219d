"""The server or the network fails under load, and comes back."""

import signal

import pytest

from tests.failures.load import LEDGER, Load, answers, crash, host_state
from tests.support import wire
from tests.support.endpoint import Endpoint
from tests.support.ports import free_port
from tests.support.wait import wait_until

FAILING = "server login has been failing, cached error: {} (server_login_retry)"


def descriptors_at_rest(pooler):
    """With no servers, and no client but the console's."""
    with pooler.raw(database="pgbouncer") as console:
        console.must("PAUSE")
        wait_until(lambda: len(console.must("SHOW CLIENTS").rows) == 1, "clients to leave")
        count = pooler.process.descriptors()
        console.must("RESUME")
    return count


@pytest.fixture
def under_load(eddypool, keep):
    """under_load(target, store, fault, **settings): `fault(load)` must do no lasting harm."""
    def run(target, store, fault, **settings):
        # The retry is so long that only the background connect can end an outage.
        pooler = eddypool(target, threads=4, default_pool_size=3, server_login_retry=1000,
                          **settings)
        before = descriptors_at_rest(pooler)
        load = keep(Load(pooler))
        load.wait_for_writes()
        fault(load)
        load.wait_for_writes()
        load.check(store)
        wait_until(lambda: descriptors_at_rest(pooler) <= before, "descriptors to be closed")
        return pooler
    return run


@pytest.mark.parametrize("stop", [lambda cluster: cluster.stop(), crash], ids=["restart", "kill9"])
def test_the_server_goes_down(under_load, primary, stop):
    def fault(load):
        stop(primary)
        load.wait_for_error(FAILING.format("connect failed"))
        primary.start()
    under_load(primary, primary, fault).process.wait_for_log("is up again")


def test_connections_are_reset(under_load, db, relay):
    db.sql(LEDGER)
    network = relay(db)
    network.piece_size = 7

    def fault(load):
        while len(load.errors) < 5:
            network.reset()
            load.wait_for_writes(3)
    under_load(network, db, fault)


def test_the_network_falls_silent(under_load, db, relay):
    db.sql(LEDGER)
    network = relay(db)

    def fault(load):
        network.silent = True
        network.silence()
        load.wait_for_error("query timeout")
        network.silent = False
    under_load(network, db, fault, query_timeout=0.5, server_connect_timeout=1000)


def test_max_connections_is_full(eddypool, new_cluster, keep):
    server = new_cluster(max_connections=5, superuser_reserved_connections=0)
    server.sql(LEDGER)
    hogs = [wait_until(lambda: try_login(server)) for _ in range(5)]
    pooler = eddypool(server, threads=4, server_login_retry=1000)
    with pytest.raises(wire.Refused) as refusal:
        pooler.raw()
    assert refusal.value.sqlstate == "53300"

    # One server is enough for all, and the refusals of more reach nobody.
    hogs.pop().close()
    wait_until(lambda: answers(pooler))
    load = keep(Load(pooler))
    load.wait_for_writes(100)
    assert load.errors == []
    assert host_state(pooler, server)["breaker"] == "closed"
    server.close_clients()
    load.check(pooler)


def try_login(server):
    try:
        return server.raw()
    except wire.Refused:
        return None


def test_a_stuck_login_is_replaced_when_the_network_returns(eddypool, db, relay):
    network = relay(db)
    network.silent = True
    pooler = eddypool(network, default_pool_size=1, server_connect_timeout=1000)
    client = pooler.socket()
    client.send(wire.startup({"user": "postgres", "database": db.dbname}))
    wait_until(lambda: network.open_connections)
    network.silent = False
    assert not client.read_until().error


@pytest.mark.slow
def test_one_silent_server_has_the_idle_ones_checked(eddypool, db, relay):
    network = relay(db)
    pooler = eddypool(network, min_pool_size=4, default_pool_size=4, query_timeout=0.3)
    client = pooler.raw()
    wait_until(lambda: pooler.total("POOLS", "sv_idle") == 4)
    network.silence()
    client.send(wire.query("SELECT 1"))
    assert client.read_to_end().error["M"] == "query timeout"
    pooler.process.wait_for_log("(?s)(closing because: test query failed.*){3}")
    wait_until(lambda: answers(pooler))


def test_idle_servers_that_died_are_dropped_unused(eddypool, db, threads):
    pooler = eddypool(threads=threads)
    client = pooler.raw()
    pid = client.value("SELECT pg_backend_pid()")
    db.sql(f"SELECT pg_terminate_backend({pid})")
    pooler.process.wait_for_log(r"closing because: server conn crashed\? \(age=\d+s\)")
    assert client.value("SELECT pg_backend_pid()") != pid


def test_a_link_lost_during_commit_is_an_unknown_outcome(eddypool, db, relay):
    db.sql(LEDGER)
    db.sql("CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql"
           " AS 'BEGIN PERFORM pg_sleep(100); RETURN NULL; END'")
    db.sql("CREATE CONSTRAINT TRIGGER slow AFTER INSERT ON ledger INITIALLY DEFERRED"
           " FOR EACH ROW EXECUTE FUNCTION linger()")
    network = relay(db)
    client = eddypool(network).raw()
    client.must("BEGIN; INSERT INTO ledger VALUES (1)")
    client.send(wire.query("COMMIT"))
    db.wait_for_backends("wait_event = 'PgSleep'")
    network.reset()
    reply = client.read_to_end()
    assert reply.tags == [] and reply.error["S"] == "FATAL"
    assert reply.sqlstate == "08007"
    assert network.sent.count(b"COMMIT") == 1


def test_the_breaker_opens_and_closes(eddypool, db, relay):
    network = relay(db)
    network.refuse()
    pooler = eddypool(network, breaker_min_requests=2, breaker_reset_timeout=0.1)
    with pytest.raises(wire.Refused) as refusal:
        pooler.raw()
    assert refusal.value.message == FAILING.format("connect failed")
    pooler.process.wait_for_log("(?s)breaker is open.*breaker is half-open.*breaker is open")
    assert host_state(pooler, network)["up"] == 0
    network.listen()
    wait_until(lambda: answers(pooler))
    assert host_state(pooler, network)["breaker"] == "closed"


def test_sql_errors_cancels_and_waits_never_open_the_breaker(eddypool, db):
    pooler = eddypool(default_pool_size=1, breaker_min_requests=1, breaker_error_percent=1)
    client = pooler.raw()
    for _ in range(20):
        assert client.query("SELECT 1/0").sqlstate == "22012"
    for leave in wire.Client.cancel, wire.Client.reset:
        client = pooler.raw()
        client.send(wire.query("SELECT pg_sleep(100)"))
        db.wait_for_backends("wait_event = 'PgSleep'")
        leave(client)
        db.wait_for_backends("wait_event = 'PgSleep'", 0)
    holder, waiter = pooler.raw(), pooler.raw()
    holder.must("BEGIN")
    pooler.reload(query_wait_timeout=0.05)
    waiter.send(wire.query("SELECT 1"))
    assert waiter.read_to_end().error["M"] == "query_wait_timeout"
    assert "breaker" not in pooler.process.log


def test_a_dead_host_does_not_delay_the_exit(eddypool, db):
    pooler = eddypool(Endpoint(free_port(), db.dbname))
    assert answers(pooler) is None
    pooler.process.signal(signal.SIGTERM)
    pooler.process.wait()


def test_a_drain_lets_transactions_end_and_says_goodbye(eddypool, db, relay, threads):
    db.sql(LEDGER)
    network = relay(db)
    pooler = eddypool(network, threads=threads)
    first, second = pooler.raw(), pooler.raw()
    first.must("BEGIN; INSERT INTO ledger VALUES (1)")
    second.must("SELECT 1")
    pooler.process.signal(signal.SIGINT)
    pooler.process.wait_for_log("SIGINT")
    assert first.must("COMMIT").tags == ["COMMIT"]
    pooler.process.wait()
    assert db.value("SELECT count(*) FROM ledger") == 1
    wait_until(lambda: network.open_connections == 0)
    assert network.sent.count(wire.TERMINATE) == network.accepted


def test_a_held_server_is_reported_without_its_values(eddypool):
    pooler = eddypool(leak_threshold=0.1)
    client = pooler.raw()
    client.exchange(wire.extended("BEGIN"), wire.extended("SELECT $1::text", "hunter2"), wire.SYNC)
    port = client.socket.getsockname()[1]
    pooler.process.wait_for_log(rf"possible connection leak: held for .* by .*:{port}.*SELECT \$1")
    assert "hunter2" not in pooler.process.log
