"""When a server is held, released and pinned, and what happens when the pool's own SQL fails."""

import pytest

from tests.support import wire
from tests.support.postgres import Database
from tests.support.wait import wait_until

PINS = {
    "CREATE TEMP TABLE mine ()": "DROP TABLE mine",
    "SELECT pg_advisory_lock(1)": "SELECT pg_advisory_unlock_all()",
    "LISTEN c": "UNLISTEN *",
    "PREPARE p AS SELECT 1": "DEALLOCATE p",
    "DECLARE c CURSOR WITH HOLD FOR SELECT 1": "CLOSE ALL",
}


def test_server_is_kept_until_the_last_sync(db, eddypool, threads):
    pooler = eddypool(default_pool_size=1, threads=threads)
    first, second, lock = pooler.raw(), pooler.raw(), db.raw()
    lock.must("SELECT pg_advisory_lock(1)")
    first.send(*(wire.extended(sql) + wire.SYNC for sql in
                 ["SELECT 1", "SELECT 2 FROM pg_advisory_xact_lock(1)", "SELECT 3"]))
    assert first.read_until().value == "1"
    db.wait_for_backends("wait_event_type = 'Lock'")
    second.send(wire.query("SELECT 'B'"))
    wait_until(lambda: pooler.total("POOLS", "cl_waiting"))
    lock.close()
    assert [first.read_until().value for _ in range(2)] == ["2", "3"]
    assert second.read_until().value == "B"


def test_waiting_is_first_in_first_out(db, eddypool):
    db.sql("CREATE SEQUENCE turn")
    pooler = eddypool(default_pool_size=1)
    holder, *queued = [pooler.raw() for _ in range(7)]
    holder.must("BEGIN")
    for place, client in enumerate(queued, 1):
        client.send(wire.query("SELECT nextval('turn')"))
        wait_until(lambda: pooler.total("POOLS", "cl_waiting") == place)
    holder.must("COMMIT")
    assert [client.read_until().value for client in queued] == list("123456")


def test_pool_error_in_a_pipeline_gives_one_ready_after_sync(eddypool):
    pooler = eddypool(default_pool_size=1)
    client = pooler.raw()
    client.send(wire.call("nothing"), wire.FLUSH)
    assert client.read().fields["C"] == "26000"
    client.send(wire.extended("SELECT 1"), wire.FLUSH)
    assert not client.has_input(0.05)
    assert client.exchange(wire.SYNC).kinds == "Z"
    assert client.value("SELECT 2") == "2"


def test_session_mode_keeps_a_server_and_resets_it(eddypool, threads):
    pooler = eddypool(pool_mode="session", default_pool_size=1, threads=threads)
    first = pooler.raw()
    server = first.value("SELECT pg_backend_pid()")
    first.must("SET work_mem = '5MB'; CREATE TEMP TABLE mine (); SET ROLE pg_monitor")
    first.exchange(wire.parse("SELECT 1", "s1"), wire.SYNC)
    second = pooler.raw()
    second.send(wire.extended("SELECT pg_backend_pid(), current_setting('work_mem'), current_user,"
                              " to_regclass('mine')", name="s1"), wire.SYNC)
    wait_until(lambda: pooler.total("POOLS", "cl_waiting"))
    first.send(wire.TERMINATE)
    assert second.read_until().rows == [(server, "4MB", "postgres", None)]


def test_statement_mode_refuses_transactions(db, eddypool):
    db.sql("CREATE TABLE t (a int)")
    pooler = eddypool(pool_mode="statement", default_pool_size=1)
    client = pooler.raw()
    client.send(wire.query("BEGIN; INSERT INTO t VALUES (1)"))
    assert "transaction" in client.read_to_end().error["M"]
    assert pooler.value("SELECT count(*) FROM t") == 0


def test_pin_lasts_as_long_as_its_cause(eddypool):
    pooler = eddypool(default_pool_size=1)
    client, other = pooler.raw(), pooler.raw()
    for pin, unpin in PINS.items():
        client.must(pin)
        assert other.value("SELECT pg_backend_pid()") != client.value("SELECT pg_backend_pid()")
        assert len(pooler.show("PINS")) == 1, pin
        client.must(unpin)
        wait_until(lambda: not pooler.show("PINS"), f"the pin to end with {unpin}")
    for reason in ["temporary", "advisory", "LISTEN", "PREPARE", "cursor"]:
        pooler.process.wait_for_log(f"pin.*{reason}")


def test_what_ends_with_its_transaction_pins_nothing(eddypool):
    pooler = eddypool(default_pool_size=1)
    client, other = pooler.raw(), pooler.raw()
    for sql in ["BEGIN; CREATE TEMP TABLE brief () ON COMMIT DROP; COMMIT",
                "BEGIN; CREATE TEMP TABLE mine (); LISTEN c; ROLLBACK",
                "SELECT pg_advisory_xact_lock(1)",
                "SELECT pg_advisory_lock(1); SELECT pg_advisory_unlock(1)",
                "BEGIN; DECLARE c CURSOR FOR SELECT 1; COMMIT",
                "SELECT pg_advisory_unlock_all(); CLOSE ALL; UNLISTEN *; RESET ALL",
                "SELECT 'LISTEN c; CREATE TEMP TABLE' AS temp -- pg_advisory_lock(1)"]:
        client.must(sql)
        assert other.value("SELECT 1") == "1"
    assert "pinned" not in pooler.process.log


@pytest.mark.parametrize("limit", [{"max_pinned": 1}, {"max_pinned": 9, "max_db_connections": 2},
                                   {"max_pinned": 9, "max_user_connections": 2}], ids=str)
def test_pins_are_limited(db, eddypool, threads, limit):
    pooler = eddypool(default_pool_size=1, threads=threads, **limit)
    clients = [pooler.raw() for _ in range(3)]
    states = [client.query(f"SELECT pg_advisory_lock({key})").sqlstate
              for key, client in enumerate(clients)]
    assert states[0] is None and states[2] == "53300"
    assert len(db.backends()) <= 2
    assert db.sql("SELECT pg_try_advisory_lock(0), pg_try_advisory_lock(2)") == [(False, True)]
    clients[0].close()
    wait_until(lambda: not clients[2].query("LISTEN c").error, "a free pin")


def test_pinned_server_is_reset_when_its_client_leaves(db, eddypool):
    pooler = eddypool(default_pool_size=1, max_db_connections=2)
    with pooler.raw() as client:
        for pin in PINS:
            client.must(pin)
    wait_until(lambda: db.value("SELECT pg_try_advisory_lock(1)"))
    client = pooler.raw()
    assert client.value("SELECT count(*) FROM pg_listening_channels()") == "0"
    for pin in PINS:
        client.must(pin)


@pytest.mark.parametrize("protocol", [wire.query, lambda sql: wire.extended(sql) + wire.SYNC],
                         ids=["simple", "extended"])
def test_nothing_runs_behind_a_role_that_cannot_be_restored(db, eddypool, protocol):
    db.sql("CREATE ROLE doomed; CREATE TABLE t AS SELECT current_user AS who LIMIT 0")
    pooler = eddypool(default_pool_size=1)
    client, other = pooler.raw(), pooler.raw()
    client.must("SET ROLE doomed")
    assert other.value("SELECT current_user") == "postgres"
    db.sql("DROP ROLE doomed")
    client.send(protocol("INSERT INTO t SELECT current_user") * 2)
    assert "doomed" in client.read_until("E").error["M"]
    assert other.query("SELECT * FROM t").rows == []


def test_reset_returns_to_start_up_values_and_then_to_connect_query(db, eddypool):
    connect_query = "SET work_mem = 5120; SET lock_timeout = 31000; SET app.tenant = 7"
    pooler = eddypool(default_pool_size=1,
                      databases={db.dbname: f"{db.conninfo} connect_query='{connect_query}'"})
    probe = ("SELECT current_setting('work_mem'), current_setting('lock_timeout'),"
             " current_setting('app.tenant')")
    client, other = pooler.raw(work_mem="6MB"), pooler.raw()
    for reset in ["RESET ALL", "DISCARD ALL",
                  "RESET work_mem; RESET lock_timeout; RESET app.tenant"]:
        client.must("SET work_mem = '7MB'; SET lock_timeout = 0; SET app.tenant = 8")
        assert other.query(probe).rows == [("5MB", "31s", "7")]
        client.must(reset)
        assert client.query(probe).rows == [("6MB", "31s", "7")]
        assert other.query(probe).rows == [("5MB", "31s", "7")]


def test_ignored_start_up_parameters_stay_ignored(eddypool):
    client = eddypool(ignore_startup_parameters="extra_float_digits").raw(extra_float_digits="3")
    assert client.value("SHOW extra_float_digits") == "1"


def test_client_that_sets_nothing_costs_no_extra_message(db, eddypool, relay):
    network = relay(db)
    pooler = eddypool(network, default_pool_size=1, share_reads=0)
    clients = [pooler.raw(), pooler.raw()]
    requests = [wire.query("SELECT 1"), wire.extended("SELECT $1::int", 2) + wire.SYNC,
                wire.query("BEGIN; SET LOCAL work_mem = '5MB'; COMMIT")] * 2
    clients[0].must("SELECT 0")
    before = len(network.sent)
    for turn, request in enumerate(requests):
        clients[turn % 2].exchange(request)
    assert network.sent[before:] == b"".join(requests)


def test_server_that_already_matches_is_preferred(eddypool):
    pooler = eddypool(default_pool_size=2)
    clients = [pooler.raw(), pooler.raw()]
    servers = [client.value(f"BEGIN; SET app.tenant = {tenant}; SELECT pg_backend_pid()")
               for tenant, client in enumerate(clients)]
    for client in clients:
        client.must("COMMIT")
    wait_until(lambda: pooler.total("POOLS", "sv_idle") == 2)
    for turn in [0, 1, 1, 0, 0, 1]:
        assert clients[turn].value("SELECT pg_backend_pid()") == servers[turn]


@pytest.mark.parametrize("limit", [1, 3])
def test_statements_outlive_eviction_from_the_server(eddypool, limit):
    client = eddypool(default_pool_size=1, max_prepared_statements=limit).raw()
    names = [f"s{number}" for number in range(10)]
    client.exchange(*(wire.parse(f"SELECT '{name}'", name) for name in names), wire.SYNC)
    assert client.exchange(*map(wire.call, names * 2), wire.SYNC).rows == [
        (name,) for name in names * 2]
    assert client.exchange(wire.call("s0"), wire.SYNC).value == "s0"
    assert int(client.value("SELECT count(*) FROM pg_prepared_statements")) <= limit


def test_lost_server_ends_the_transaction_and_its_client(db, eddypool, threads):
    pooler = eddypool(default_pool_size=1, threads=threads)
    client, other = pooler.raw(), pooler.raw()
    other.must("SET work_mem = '5MB'")
    db.sql("SELECT pg_terminate_backend(%s)", [client.value("BEGIN; SELECT pg_backend_pid()")])
    assert client.read_to_end().sqlstate == "57P01"
    assert other.value("SHOW work_mem") == "5MB"


def test_settings_that_break_queries_harm_only_their_client(new_cluster, eddypool):
    primary = new_cluster()
    pooler = eddypool(Database(new_cluster(primary=primary), "postgres"), default_pool_size=1)
    other = pooler.raw(application_name="other")
    # The first fails every query on a standby.
    for sql in ["SET default_transaction_isolation = serializable", "SET statement_timeout = 1",
                "SET exit_on_error = on", "SET max_stack_depth = 100", "SET search_path = ''"]:
        with pooler.raw() as client:
            client.query(sql)
            assert other.value("SELECT 1") == "1", sql
        assert other.value("SELECT 2") == "2", sql


def test_setting_that_the_login_role_cannot_reset_harms_nobody(db, eddypool):
    db.sql("DROP ROLE IF EXISTS deputy, chief; CREATE ROLE chief SUPERUSER;"
           "CREATE USER deputy IN ROLE chief")
    pooler = eddypool(default_pool_size=1, userlist={"deputy": ""})
    migrator, other = pooler.raw(user="deputy"), pooler.raw(user="deputy")
    migrator.must("SET ROLE chief; SET session_replication_role = replica")
    state = "SELECT current_user || ' ' || current_setting('session_replication_role')"
    for _ in range(2):
        assert other.value(state) == "deputy origin"
        assert migrator.value(state) == "chief replica"


def test_unnamed_statement_outlives_a_check_of_its_server(eddypool):
    client = eddypool(default_pool_size=1, server_check_delay=0).raw()
    client.exchange(wire.parse("SELECT 1"), wire.SYNC)
    assert client.exchange(wire.call(), wire.SYNC).rows == [("1",)]


def test_session_mode_restores_reported_settings_without_a_reset_query(db, eddypool):
    pooler = eddypool(pool_mode="session", default_pool_size=1, server_reset_query="")
    state = "SELECT current_setting('TimeZone'), current_setting('DateStyle')"
    first = pooler.raw()
    server = first.value("SELECT pg_backend_pid()")
    first.must("SET TimeZone = 'Asia/Kathmandu'; SET DateStyle = German")
    first.send(wire.TERMINATE)
    second = pooler.raw()
    assert second.must(state).rows == db.raw().must(state).rows
    assert second.value("SELECT pg_backend_pid()") == server


def test_query_inside_a_pipeline_leaves_nothing_for_the_next_client(eddypool):
    pooler = eddypool(default_pool_size=1)
    client, other = pooler.raw(), pooler.raw()
    client.send(wire.parse("SELECT 1"), wire.bind(), wire.execute(), wire.query("SELECT 2"),
                wire.message("S"))
    assert client.read_until().rows == [("1",), ("2",)]
    assert client.read_until().kinds == "Z"
    assert other.value("SELECT 3") == "3"


@pytest.mark.parametrize("pipelined", [False, True])
def test_write_behind_a_rollback_may_have_committed(db, eddypool, relay, pipelined):
    network = relay(db)
    client = eddypool(databases={db.dbname: network.conninfo}).raw()
    with db.raw() as keeper:
        keeper.must("CREATE TABLE t (a int); SELECT pg_advisory_lock(1)")
        client.must("BEGIN")
        steps = ["ROLLBACK", "INSERT INTO t SELECT 1 FROM pg_advisory_xact_lock(1)"]
        client.send(*map(wire.query, steps if pipelined else [";".join(steps)]))
        db.wait_for_backends("wait_event_type = 'Lock'")
        network.reset()
        assert client.read_to_end().sqlstate == "08007"


def test_set_config_as_a_function_call_reaches_nobody_else(eddypool):
    pooler = eddypool(default_pool_size=1)
    client, other = pooler.raw(), pooler.raw()
    values = [b"work_mem", b"9MB", b"f"]
    arguments = b"".join(len(value).to_bytes(4, "big") + value for value in values)
    call = wire.message("F", (2078).to_bytes(4, "big") + b"\0\0\0\3" + arguments + b"\0\0")
    assert client.exchange(call).kinds == "VZ"
    assert other.value("SHOW work_mem") == "4MB"
    assert client.value("SHOW work_mem") == "9MB"
