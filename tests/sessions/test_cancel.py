"""A cancel hits its own request or nothing, and a client that vanishes leaves nothing running."""

import pytest

from tests.support import wire
from tests.support.wait import wait_until

FOREVER = "SELECT pg_sleep(1000)"
SLEEPING = "wait_event = 'PgSleep'"
LOCKED = "wait_event_type = 'Lock'"


def wait_for_queue(pooler, length):
    wait_until(lambda: pooler.total("POOLS", "cl_waiting") == length, f"{length} waiting clients")


@pytest.mark.parametrize("mode", ["session", "transaction", "statement"])
def test_cancel_gets_through_a_full_pool(db, eddypool, threads, mode):
    pooler = eddypool(default_pool_size=1, max_db_connections=1, threads=threads, pool_mode=mode)
    client = pooler.raw()
    for request in [wire.query(FOREVER), wire.extended(FOREVER) + wire.SYNC] * 2:
        client.send(request)
        db.wait_for_backends(SLEEPING)
        client.cancel()
        assert client.read_until().sqlstate == "57014"
        assert client.value("SELECT 1") == "1"


def test_cancel_by_an_idle_client_or_with_a_wrong_key_hits_nothing(db, eddypool, threads):
    pooler = eddypool(default_pool_size=1, threads=threads)
    idle, busy, lock = pooler.raw(), pooler.raw(), db.raw()
    idle.must("SELECT 1")
    lock.must("SELECT pg_advisory_lock(1)")
    busy.send(wire.query("SELECT pg_advisory_xact_lock(1)"))
    db.wait_for_backends(LOCKED)
    idle.cancel()
    busy.key = busy.key[:-1] + bytes([busy.key[-1] ^ 1])
    busy.cancel()
    lock.close()
    assert busy.read_until().kinds == "TDCZ"
    assert idle.value("SELECT 2") == "2"


def test_late_cancel_does_not_hit_the_next_client(db, eddypool, relay, threads):
    network = relay(db)
    pooler = eddypool(network, default_pool_size=1, threads=threads)
    first, second, lock = pooler.raw(), pooler.raw(), db.raw()
    lock.must("SELECT pg_advisory_lock(1)")
    first.send(wire.query("SELECT pg_advisory_xact_lock(1)"))
    db.wait_for_backends(LOCKED)
    second.send(wire.query("SELECT pg_sleep(0.3)"))
    wait_for_queue(pooler, 1)
    network.hold_cancels = True
    with first.cancel(wait=False):
        wait_until(lambda: network.cancels)
        lock.close()
        db.wait_for_backends(LOCKED, 0)
        assert not second.has_input(0.1) and not db.backends(SLEEPING)
        network.hold_cancels = False
        assert first.read_until().status == "I"
        assert second.read_until().kinds == "TDCZ"


@pytest.mark.parametrize("protocol", ["simple", "extended", "extended, with a late Sync"])
def test_queued_client_can_be_cancelled(db, eddypool, threads, protocol):
    db.sql("CREATE TABLE t (a int)")
    pooler = eddypool(default_pool_size=1, threads=threads)
    holder, queued = pooler.raw(), pooler.raw()
    holder.must("BEGIN")
    insert = "INSERT INTO t VALUES (1)"
    queued.send({"simple": wire.query(insert), "extended": wire.extended(insert) + wire.SYNC}
                .get(protocol, wire.extended(insert, name="s1") + wire.FLUSH))
    wait_for_queue(pooler, 1)
    queued.cancel()
    assert queued.read().fields["C"] == "57014"
    if protocol.endswith("late Sync"):
        assert not queued.has_input(0.05)
        queued.send(wire.extended(insert), wire.SYNC)
    assert queued.read() == ("Z", b"I")
    holder.must("COMMIT")
    assert queued.query("SELECT count(*) FROM t").rows == [("0",)]
    assert queued.exchange(wire.call("s1"), wire.SYNC).sqlstate == "26000"


def test_cancel_spares_the_rest_of_a_queued_pipeline(eddypool):
    pooler = eddypool(default_pool_size=1)
    holder, queued = pooler.raw(), pooler.raw()
    holder.must("BEGIN")
    queued.send(wire.extended("SELECT 1"), wire.SYNC, wire.extended("SELECT 2"), wire.SYNC)
    wait_for_queue(pooler, 1)
    queued.cancel()
    assert queued.read_until().kinds == "EZ"
    holder.must("COMMIT")
    assert queued.read_until().value == "2"


@pytest.mark.parametrize("leave", [wire.Client.close, wire.Client.reset])
def test_vanished_client_is_cancelled_and_rolled_back(db, eddypool, threads, leave):
    db.sql("CREATE TABLE t (a int)")
    pooler = eddypool(default_pool_size=1, threads=threads)
    client = pooler.raw()
    server = client.value("SELECT pg_backend_pid()")
    client.must("SET work_mem = '5MB'")
    client.send(wire.query(f"BEGIN; INSERT INTO t VALUES (1); {FOREVER}"))
    db.wait_for_backends(SLEEPING)
    leave(client)
    assert pooler.raw().query(
        "SELECT count(*), current_setting('work_mem'), pg_backend_pid() FROM t"
    ).rows == [("0", "4MB", server)]


def test_vanished_clients_whole_pipeline_is_stopped(db, eddypool):
    pooler = eddypool(default_pool_size=1)
    client = pooler.raw()
    client.send(*[wire.extended(FOREVER) + wire.SYNC] * 3)
    db.wait_for_backends(SLEEPING)
    client.close()
    assert pooler.value("SELECT 1") == 1
    db.wait_for_backends(SLEEPING, 0)


def test_vanishing_clients_do_not_push_backends_over_the_cap(db, eddypool, threads):
    pooler = eddypool(default_pool_size=2, threads=threads)
    for turn in range(8):
        with pooler.raw() as client:
            client.send(wire.query(f"{FOREVER} AS turn_{turn}"))
            db.wait_for_backends(f"{SLEEPING} AND query LIKE '%turn_{turn}'")
            assert len(db.backends()) <= 2
    db.wait_for_backends(SLEEPING, 0)


def test_queued_request_of_a_vanished_client_never_runs(db, eddypool, threads):
    db.sql("CREATE TABLE t (a int)")
    pooler = eddypool(default_pool_size=1, threads=threads)
    holder, queued = pooler.raw(), pooler.raw()
    holder.must("BEGIN")
    queued.send(wire.query("INSERT INTO t VALUES (1)"))
    wait_for_queue(pooler, 1)
    queued.close()
    wait_for_queue(pooler, 0)
    holder.must("COMMIT")
    assert holder.value("SELECT count(*) FROM t") == "0"


def test_request_followed_by_terminate_still_runs(db, eddypool):
    db.sql("CREATE TABLE t (a int)")
    client = eddypool().raw()
    client.send(wire.query("INSERT INTO t SELECT 1 FROM pg_sleep(0.05)"), wire.TERMINATE)
    assert client.read_to_end().kinds == "CZ"
    assert db.value("SELECT count(*) FROM t") == 1
