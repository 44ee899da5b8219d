"""Real clients and tools through the pooler."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from tests.eddypool.clients import admin
from tests.support import wire
from tests.support.endpoint import PASSWORDS
from tests.support.wait import wait_until


@contextmanager
def peak_of_backends(db):
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.01):
            peak[0] = max(peak[0], len(db.backends()))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


@pytest.mark.parametrize("clients", [120, pytest.param(5000, marks=pytest.mark.slow)])
def test_a_production_file_under_load(eddypool, db, clients):
    """Two users make two pools of 30 and a reserve, which only the database's cap holds to 40."""
    pooler = eddypool(
        databases={"production_db": f"{db.conninfo} pool_size=30 max_db_connections=40"},
        threads=4, auth_type="scram-sha-256", max_client_conn=5000, default_pool_size=25,
        min_pool_size=10, reserve_pool_size=5, reserve_pool_timeout="5.0", server_idle_timeout=600,
        server_connect_timeout=3, server_login_retry=1, client_idle_timeout=120,
        client_login_timeout=10, query_timeout=10, query_wait_timeout=5, pkt_buf=4096,
        listen_backlog=512)
    users = ["postgres", "trust_user"]
    with peak_of_backends(db) as peak:
        crowd = [pooler.raw(database="production_db", user=users[n % 2]) for n in range(clients)]
        for _ in range(2):
            for number, client in enumerate(crowd):
                client.send(wire.query(f"SELECT {number} FROM pg_sleep(0.002)"))
            assert [client.read_until().value for client in crowd] == list(map(str, range(clients)))
        peak[0] = max(peak[0], len(db.backends()))
    assert 10 <= peak[0] <= 40


@pytest.mark.parametrize("rounds", [3, pytest.param(60, marks=pytest.mark.slow)])
def test_an_operator_at_work_costs_no_transaction(eddypool, db, rounds):
    """Meanwhile another database is killed, removed and added under its clients."""
    db.sql("CREATE TABLE t (n int)")
    pooler = eddypool(threads=4, default_pool_size=3, databases={"doomed": db.conninfo},
                      log_connections=0, log_disconnections=0)
    done = threading.Event()

    def work():
        commits = 0
        while not done.is_set():
            with pooler.raw() as client:
                for sql in ("BEGIN", "INSERT INTO t VALUES (1)", "COMMIT", "TABLE t LIMIT 1"):
                    client.must(sql)
            commits += 1
        return commits

    def suffer():
        while not done.is_set():
            with suppress(wire.Refused, EOFError, ConnectionError), pooler.raw(
                    database="doomed") as client:
                client.query("SELECT pg_sleep(0.01)")

    with ThreadPoolExecutor(8) as crowd:
        jobs = [crowd.submit(job) for job in [work] * 5 + [suffer] * 3]
        try:
            console = admin(pooler)
            for number in range(rounds):
                for command in ("PAUSE", "SHOW SOCKETS", "RESUME", "RECONNECT", "WAIT_CLOSE",
                                f"SET default_pool_size = {number % 4 + 1}", "SHOW POOLS",
                                "KILL doomed", "SHOW STATS", "RESUME doomed", "SHOW SHARING"):
                    console.must(command)
                for entry in (None, db.conninfo):
                    pooler.databases["doomed"] = entry
                    pooler.reload()
        finally:
            done.set()
    assert sum(job.result() or 0 for job in jobs) == db.value("SELECT count(*) FROM t") > 0


def test_dump_and_restore(eddypool, db, cluster, keep, tmp_path):
    copy = keep(cluster.create_database())
    pooler = eddypool(databases={"copy": copy.conninfo})
    db.sql("CREATE TABLE t AS SELECT n, md5(n::text) FROM generate_series(1, 5000) n")
    db.sql("ALTER TABLE t ADD PRIMARY KEY (n)")
    pooler.tool("pg_dump", "--format=custom", "--file", tmp_path / "dump")
    pooler.tool("pg_restore", "--dbname=copy", "--exit-on-error", tmp_path / "dump")
    assert copy.sql("TABLE t ORDER BY n") == db.sql("TABLE t ORDER BY n")


def test_base_backup(eddypool, db, tmp_path):
    pooler = eddypool(databases={"replication": db.conninfo})
    pooler.tool("pg_basebackup", "--pgdata", tmp_path / "copy", "--checkpoint=fast", "--no-sync")
    pooler.tool("pg_verifybackup", "--quiet", tmp_path / "copy")


def test_logical_replication(eddypool, db):
    pooler = eddypool()
    slot = ["--dbname", db.dbname, "--slot", db.dbname]
    pooler.tool("pg_recvlogical", *slot, "--create-slot")
    db.sql("CREATE TABLE t AS SELECT 42 AS answer")
    end = db.value("SELECT pg_current_wal_insert_lsn()::text")
    db.sql("INSERT INTO t VALUES (43)")
    changes = pooler.tool("pg_recvlogical", *slot, "--start", "--endpos", end, "--file=-").stdout
    assert "INSERT: answer[integer]:42" in changes
    wait_until(lambda: not db.value("SELECT active FROM pg_replication_slots WHERE slot_name = %s",
                                    [db.dbname]))
    pooler.tool("pg_recvlogical", *slot, "--drop-slot")

    client = pooler.raw(replication="database")
    assert client.must("IDENTIFY_SYSTEM").rows[0][3] == db.dbname
    assert "logical" in [row["replication"] for row in pooler.show("CLIENTS")]


def test_a_cancel_finds_its_client_on_any_thread(eddypool, db):
    pooler = eddypool(threads=3)
    clients = [pooler.raw() for _ in range(4)]
    for client in clients:
        client.send(wire.query("SELECT pg_sleep(100)"))
    for left in range(len(clients), 0, -1):
        db.wait_for_backends("wait_event = 'PgSleep'", left)
        client = clients.pop()
        client.cancel()
        assert client.read_until().sqlstate == "57014"
        assert client.key[0] < 0x80


def test_passwords_stay_out_of_the_log_and_the_console(eddypool, db):
    secret = PASSWORDS["scram_user"]
    pooler = eddypool(databases={"forced": f"{db.conninfo} user=scram_user password={secret}"},
                      auth_ldap_options=f"ldapserver=localhost ldapbindpasswd={secret}",
                      stats_users="trust_user", verbose=1)
    assert pooler.raw(database="forced").value("SELECT current_user") == "scram_user"
    assert admin(pooler).query(f"SET auth_ldap_options = ldapbindpasswd={secret}").error
    shown = [pooler.console(f"SHOW {what}", user="trust_user")
             for what in ("DATABASES", "CONFIG", "USERS", "SERVERS")]
    pooler.process.wait_for_log("pooler error: bad arguments")
    assert secret not in str(shown) + pooler.process.log


@pytest.mark.parametrize("given", [{"options": "-c user=postgres"}, {"DATABASE": "postgres"},
                                   {"Replication": "false"}], ids=str)
def test_replication_setting_cannot_replace_the_login(eddypool, given):
    with pytest.raises(wire.Refused, match="unrecognized configuration parameter"):
        eddypool().raw(user="trust_user", replication="database", **given)


def test_name_too_long_for_the_server_does_not_mark_it_down(eddypool, db):
    pooler = eddypool(databases={"*": f"host={db.host} port={db.port} application_name={'a' * 99}"})
    with pytest.raises(wire.Refused, match="start-up packet for the server is too long"):
        pooler.raw(database="d" * 9900)
