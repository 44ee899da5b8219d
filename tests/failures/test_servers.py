"""The caps, timeouts and queries of server connections."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.failures.conftest import PLAIN_ROLES
from tests.support import wire
from tests.support.wait import wait_until

PID = "SELECT pg_backend_pid()"


def wait_for_close(pooler, reason):
    pooler.process.wait_for_log(
        rf"LOG S-0x\w+: \w+/\w+@[\w.]+:\d+ closing because: {re.escape(reason)} \(age=\d+s\)$")


def begin_queued(pooler, client):
    waiting = pooler.total("POOLS", "cl_waiting")
    client.send(wire.query("BEGIN"))
    wait_until(lambda: pooler.total("POOLS", "cl_waiting") > waiting, "the client to queue")


def run_together(clients):
    """Each client keeps its pool busy until all have been served twenty times."""
    served = [0] * len(clients)

    def work(index):
        while min(served) < 20:
            try:
                clients[index].must("DO 'BEGIN END'")
            except BaseException:
                served[:] = [20] * len(served)
                raise
            served[index] += 1
    with ThreadPoolExecutor(len(clients)) as workers:
        list(workers.map(work, range(len(clients))))


@pytest.mark.parametrize("cap", [1, 4])
def test_pools_share_max_db_connections(eddypool, db, plain_roles, threads, cap):
    db.sql(f"ALTER DATABASE {db.dbname} CONNECTION LIMIT {cap}")
    db.wait_for_backends("true", 0)
    pooler = eddypool(threads=threads, userlist=plain_roles, max_db_connections=cap)
    run_together([pooler.raw(user=role) for role in PLAIN_ROLES * 3])
    assert "login failed" not in pooler.process.log


def test_pools_share_both_caps_at_once(eddypool, db, plain_roles, threads):
    db.sql(f"ALTER DATABASE {db.dbname} CONNECTION LIMIT 3")
    db.wait_for_backends("true", 0)
    pooler = eddypool(threads=threads, userlist=plain_roles, max_db_connections=2,
                      max_user_connections=1, databases={"alias": db.conninfo})
    run_together([pooler.raw(user=role, database=name)
                  for role in PLAIN_ROLES for name in (db.dbname, "alias")])
    assert "login failed" not in pooler.process.log
    wait_for_close(pooler, "evicted")


def test_max_user_connections_spans_databases(eddypool, db, threads):
    pooler = eddypool(threads=threads, databases={"alias": db.conninfo},
                      users={"postgres": "max_user_connections=1"})
    waiter, holder = pooler.raw(), pooler.raw(database="alias")
    holder.must("BEGIN")
    begin_queued(pooler, waiter)
    assert len(db.backends()) == 1
    holder.must("COMMIT")
    assert waiter.read_until().status == "T"


def test_lowered_limits_close_servers_and_raised_ones_serve_the_queue(eddypool, db, threads):
    pooler = eddypool(threads=threads, default_pool_size=1)
    clients = [pooler.raw() for _ in range(3)]
    clients[0].must("BEGIN")
    for client in clients[1:]:
        begin_queued(pooler, client)
    pooler.reload(default_pool_size=3)
    for client in clients[1:]:
        client.read_until()
    for client in clients:
        client.must("COMMIT")
    pooler.reload(max_db_connections=2)
    db.wait_for_backends("true", 2)
    pooler.reload(default_pool_size=1)
    wait_for_close(pooler, "too many servers in the pool")
    wait_until(lambda: len(db.backends()) <= 1)


def test_the_reserve_is_used_only_after_its_timeout(eddypool, db, threads):
    pooler = eddypool(threads=threads, default_pool_size=1, reserve_pool_size=1,
                      reserve_pool_timeout=1000)
    first, second, third = (pooler.raw() for _ in range(3))
    first.must("BEGIN")
    begin_queued(pooler, second)
    assert len(db.backends()) == 1
    pooler.reload(reserve_pool_timeout=0.1)
    assert second.read_until().status == "T"
    pooler.process.wait_for_log("taking connection from reserve_pool")
    begin_queued(pooler, third)
    assert not third.has_input(within=0.2)


def test_the_minimum_is_kept_while_a_client_is_connected(eddypool, db, threads):
    pooler = eddypool(threads=threads, min_pool_size=3, default_pool_size=3,
                      server_idle_timeout=0.1)
    client = pooler.raw()
    victim, *others = db.wait_for_backends("true", 3)
    db.sql(f"SELECT pg_terminate_backend({victim})")
    assert set(others) < set(db.wait_for_backends(f"pid <> {victim} AND query = ''", 3))
    client.close()
    db.wait_for_backends("true", 0)
    wait_for_close(pooler, "server idle timeout")


def test_a_forced_user_has_its_minimum_from_the_start(eddypool, db, threads):
    eddypool(threads=threads,
             databases={db.dbname: f"{db.conninfo} user=scram_user min_pool_size=2"})
    db.wait_for_backends("usename = 'scram_user'", 2)


def test_old_servers_close_but_never_in_a_transaction(eddypool, db, threads):
    pooler = eddypool(threads=threads, server_lifetime=0.2)
    busy, other = pooler.raw(), pooler.raw()
    pid = busy.value(f"BEGIN; {PID}")
    other.must(PID)
    wait_for_close(pooler, "server lifetime over")
    assert busy.value(f"{PID}; COMMIT") == pid
    assert busy.value(PID) != pid


def test_a_lifetime_of_zero_is_a_single_use(eddypool):
    client = eddypool(server_lifetime=0).raw()
    assert len({client.value(PID) for _ in range(3)}) == 3


@pytest.mark.parametrize("round_robin, distinct", [(0, 1), (1, 3)])
def test_server_round_robin(eddypool, round_robin, distinct):
    pooler = eddypool(min_pool_size=3, default_pool_size=3, server_round_robin=round_robin)
    client = pooler.raw()
    wait_until(lambda: pooler.total("POOLS", "sv_idle") == 3)
    assert len({client.value(PID) for _ in range(6)}) == distinct


def test_clients_on_any_thread_reuse_one_server(eddypool):
    pooler = eddypool(threads=4, default_pool_size=1)
    assert len({pooler.raw().value(PID) for _ in range(8)}) == 1


def test_a_server_that_fails_its_check_is_replaced(eddypool, db, threads):
    db.sql("CREATE TABLE unfit (pid int)")
    pooler = eddypool(threads=threads, default_pool_size=1, server_check_delay=0,
                      server_check_query="SELECT 1/(pid - pg_backend_pid()) FROM unfit")
    client = pooler.raw()
    pid = client.value(PID)
    assert client.value(PID) == pid
    db.sql(f"INSERT INTO unfit VALUES ({pid})")
    assert client.value(PID) != pid
    wait_for_close(pooler, "test query failed")


def test_the_reset_query_runs_between_sessions(eddypool, db, threads):
    pooler = eddypool(threads=threads, pool_mode="session", default_pool_size=1,
                      server_reset_query="SET app.reset = yes")
    with pooler.connect() as first:
        (pid,) = first.execute(PID).fetchone()
    with pooler.connect() as second:
        assert second.execute(f"{PID}, current_setting('app.reset')").fetchone() == (pid, "yes")
        pooler.reload(server_reset_query="SELECT 1/0")
    wait_for_close(pooler, "reset query failed")


def test_connect_query_runs_once_and_its_error_is_only_logged(eddypool, db):
    db.sql("CREATE TABLE visits ()")
    pooler = eddypool(default_pool_size=1, databases={
        db.dbname: f"{db.conninfo} connect_query='INSERT INTO visits DEFAULT VALUES;"
                   " SELECT repeat(''x'', 3000000)'",
        "broken": f"{db.conninfo} connect_query='SELECT 1/0'"})
    assert [pooler.raw().value("SELECT count(*) FROM visits") for _ in range(2)] == ["1", "1"]
    assert pooler.raw(database="broken").value("SELECT 1") == "1"
    pooler.process.wait_for_log("connect_query: division by zero")


def test_server_connect_timeout(eddypool, db, relay, threads):
    network = relay(db)
    network.silent = True
    pooler = eddypool(network, threads=threads, server_connect_timeout=0.1)
    with pytest.raises(wire.Refused, match="cached error: connect timeout"):
        pooler.raw()
    wait_for_close(pooler, "connect timeout")


def test_a_refused_login_is_remembered_for_server_login_retry(eddypool, db, threads):
    pooler = eddypool(threads=threads, server_login_retry=1000, databases={
        "absent": f"host={db.host} port={db.port}"})
    with pytest.raises(wire.Refused) as first:
        pooler.raw(database="absent")
    assert first.value.sqlstate == "3D000"
    with pytest.raises(wire.Refused, match='cached error: database "absent" does not exist'):
        pooler.raw(database="absent")
    pooler.process.wait_for_log("WARNING server login failed: FATAL")

    pooler.reload(server_login_retry=0)
    with pytest.raises(wire.Refused) as again:
        pooler.raw(database="absent")
    assert again.value.sqlstate == "3D000"


def test_reconnect_closes_idle_servers_now_and_busy_ones_on_release(eddypool, threads):
    pooler = eddypool(threads=threads)
    busy, other = pooler.raw(), pooler.raw()
    busy.must("BEGIN")
    other.must("SELECT 1")
    pooler.console("RECONNECT")
    wait_for_close(pooler, "database configuration changed")
    assert [row["close_needed"] for row in pooler.show("SERVERS")] == [1]
    busy.must("COMMIT")
    wait_for_close(pooler, "close_needed")


def test_clients_that_vanish_leave_nothing_running(eddypool, db, plain_roles, threads):
    db.sql(f"ALTER DATABASE {db.dbname} CONNECTION LIMIT 1")
    db.wait_for_backends("true", 0)
    pooler = eddypool(threads=threads, userlist=plain_roles, default_pool_size=1)
    for round_number in range(4):
        client = pooler.raw(user="ann")
        client.send(wire.query(f"SELECT pg_sleep(100), {round_number}"))
        db.wait_for_backends(f"wait_event = 'PgSleep' AND query LIKE '%, {round_number}'")
        client.reset()
    db.wait_for_backends("state = 'active'", 0)
    assert "login failed" not in pooler.process.log


def test_a_unix_socket(eddypool, db):
    pooler = eddypool(databases={db.dbname: f"host={db.cluster.folder} port={db.port}"},
                      server_tls_sslmode="prefer")
    assert pooler.raw().value("SELECT inet_server_addr() IS NULL") == "t"
    pooler.process.wait_for_log(f"@unix:{db.port} new connection to server\n")


def test_tls_servers_move_between_threads_and_take_cancels(eddypool, db):
    pooler = eddypool(threads=4, default_pool_size=1, server_tls_sslmode="require")
    clients = [pooler.raw() for _ in range(8)]
    run_together(clients)
    clients[0].send(wire.query("SELECT pg_sleep(100)"))
    (pid,) = db.wait_for_backends("wait_event = 'PgSleep'")
    clients[0].cancel()
    assert clients[0].read_until().sqlstate == "57014"
    assert clients[1].value("SELECT pid FROM pg_stat_ssl WHERE ssl AND pid = pg_backend_pid()") \
        == str(pid)
    pooler.process.wait_for_log("SSL established: TLSv1.3")


def test_sslmode_allow_turns_to_tls_when_the_server_insists(eddypool, primary):
    (primary.data / "pg_hba.conf").write_text("hostssl all all 127.0.0.0/8 trust\n")
    primary.restart()
    client = eddypool(primary, server_tls_sslmode="allow").raw()
    assert client.value("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()") == "t"


def test_what_connect_query_made_outlasts_a_pin(eddypool, db):
    pooler = eddypool(default_pool_size=1, databases={
        db.dbname: f"{db.conninfo} connect_query='CREATE TEMP TABLE scratch ()'"})
    with pooler.raw() as pinned:
        pinned.must("LISTEN news")
    wait_until(lambda: pooler.total("POOLS", "sv_active") == 0)
    pooler.raw().must("TABLE scratch")
