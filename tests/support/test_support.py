"""The harness must notice what it claims to notice."""

import pytest

from tests.support import wire
from tests.support.postgres import Database
from tests.support.process import Process, ProcessFailed
from tests.support.wait import wait_until


@pytest.mark.parametrize("user, method", [("trust_user", 0), ("password_user", 3),
                                          ("md5_user", 5), ("scram_user", 10)])
def test_each_role_logs_in_by_its_method(cluster, user, method):
    with cluster.raw(user=user) as client:
        assert client.greeting[0].body[3] == method
        assert client.value("SELECT current_user") == user


def test_cluster_has_a_certificate_that_verifies(db, certificates):
    connection = db.connect(sslmode="verify-full", sslrootcert=certificates.ca)
    assert connection.pgconn.ssl_in_use


@pytest.mark.parametrize("script, complaint", [
    ("echo '==1==ERROR: LeakSanitizer: detected memory leaks'", "sanitizer report"),
    ("exit 3", "exited with 3"),
])
def test_an_unclean_end_fails(script, complaint):
    with pytest.raises(ProcessFailed, match=complaint):
        Process("sh", "-c", script).wait()


def test_replica_follows_its_primary(new_cluster):
    primary = new_cluster()
    replica = new_cluster(primary=primary)
    database = primary.create_database()
    database.sql("CREATE TABLE t AS SELECT 7 AS a")
    replica.catch_up()
    assert Database(replica, database.dbname).sql("SELECT a, pg_is_in_recovery() FROM t") == [
        (7, True)]


def test_relay_holds_cancels_and_resets(db, relay):
    network = relay(db)
    client = network.raw()
    client.send(wire.query("SELECT pg_sleep(100)"))
    db.wait_for_backends("wait_event = 'PgSleep'")
    network.hold_cancels = True
    with client.cancel(wait=False):
        wait_until(lambda: network.cancels)
        assert not client.has_input(0.05)
        network.hold_cancels = False
        assert client.read_until().sqlstate == "57014"
    network.reset()
    assert client.read_to_end() == []


def test_pgbouncer_serves_and_has_a_console(pgbouncer):
    pooler = pgbouncer(default_pool_size=3)
    assert pooler.value("SELECT 1") == 1
    assert pooler.show("DATABASES")[0]["pool_size"] == 3
