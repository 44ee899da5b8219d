"""The console's commands."""

import random

import pytest

from tests.eddypool.clients import (admin, backend, holding, last_words, queued, refusal, setting,
                                    wait_for_close)
from tests.support import wire
from tests.support.wait import wait_until

SOCKET = ("type user database replication state addr port:i local_addr local_port:i connect_time "
          "request_time wait:i wait_us:i close_needed:i ptr link remote_pid:i tls "
          "application_name prepared_statements:i id:i")
BUFFERS = " recv_pos:i pkt_pos:i pkt_remain:i send_pos:i send_remain:i pkt_avail:i send_avail:i"
COUNTS = "server_assignment_count xact_count query_count"
TIMES = "xact_time query_time wait_time"
PARSES = "client_parse_count server_parse_count bind_count client_login_count"


def numeric(prefix, *groups):
    return "".join(f" {prefix}{name}:n" for group in groups for name in group.split())


COLUMNS = {
    "STATS": "database" + numeric("total_", COUNTS, "received sent", TIMES, PARSES)
             + numeric("avg_", COUNTS, "recv sent", TIMES, PARSES),
    "STATS_TOTALS": "database" + numeric("", COUNTS, "bytes_received bytes_sent", TIMES, PARSES),
    "STATS_AVERAGES": "database" + numeric("", COUNTS, "bytes_received bytes_sent", TIMES)
                      + numeric("avg_", PARSES),
    "TOTALS": "name value:n",
    "POOLS": "database user cl_active:i cl_waiting:i cl_active_cancel_req:i "
             "cl_waiting_cancel_req:i sv_active:i sv_active_cancel:i sv_being_canceled:i sv_idle:i "
             "sv_used:i sv_tested:i sv_login:i maxwait:i maxwait_us:i pool_mode load_balance_hosts",
    "PEER_POOLS": "peer_id:i cl_active_cancel_req:i cl_waiting_cancel_req:i sv_active_cancel:i "
                  "sv_login:i",
    "CLIENTS": SOCKET,
    "SERVERS": SOCKET,
    "SOCKETS": SOCKET + BUFFERS,
    "ACTIVE_SOCKETS": SOCKET + BUFFERS,
    "DATABASES": "name host port:i database force_user pool_size:i min_pool_size:i "
                 "reserve_pool_size:i server_lifetime:i pool_mode load_balance_hosts "
                 "max_connections:i current_connections:i max_client_connections:i "
                 "current_client_connections:i paused:i disabled:i",
    "USERS": "name pool_size reserve_pool_size pool_mode max_user_connections:i "
             "current_connections:i max_user_client_connections:i current_client_connections:i",
    "PEERS": "peer_id:i host port:i pool_size:i",
    "LISTS": "list items:i",
    "CONFIG": "key value default changeable",
    "STATE": "key value",
    "MEM": "name size:i used:i free:i memtotal:i",
    "DNS_HOSTS": "hostname ttl:q addrs",
    "DNS_ZONES": "zonename serial:q count:i",
    "VERSION": "version",
}


def test_the_columns_are_those_of_pgbouncer_1_25(eddypool):
    pooler = eddypool()
    holding(pooler)
    console = pooler.connect(dbname="pgbouncer")
    marks = {25: "", 23: ":i", 20: ":q", 1700: ":n"}
    for topic, columns in COLUMNS.items():
        cursor = console.execute(f"show {topic.lower()};")
        assert " ".join(c.name + marks[c.type_code] for c in cursor.description) == columns
        assert cursor.statusmessage == "SHOW"
        cursor.fetchall()


def test_clients_servers_and_pools_agree(eddypool, db, threads):
    pooler = eddypool(threads=threads, default_pool_size=1, users={"postgres": "pool_size=1"})
    holder = holding(pooler, application_name="holder")
    pooler.raw(application_name="idler")
    queued(pooler, application_name="waiter")
    clients = {row["application_name"]: row for row in pooler.show("CLIENTS")}
    assert {name: row["state"] for name, row in clients.items()} == {
        "holder": "active", "idler": "idle", "waiter": "waiting"}
    (server,) = pooler.show("SERVERS")
    assert (server["link"], server["ptr"]) == (clients["holder"]["ptr"], clients["holder"]["link"])
    assert (server["state"], server["port"]) == ("active", db.port)
    assert server["remote_pid"] == backend(holder)
    assert (clients["holder"]["addr"], clients["holder"]["port"]) == holder.socket.getsockname()
    assert clients["waiter"]["wait"] + clients["waiter"]["wait_us"] > 0
    assert sorted(row["state"] for row in pooler.show("SOCKETS")) == [
        "cl_active", "cl_active", "cl_waiting", "sv_active"]

    (pool,) = pooler.show("POOLS")
    assert (pool["cl_active"], pool["cl_waiting"], pool["sv_active"]) == (2, 1, 1)
    assert pool["maxwait"] + pool["maxwait_us"] > 0
    (database,) = pooler.show("DATABASES")
    (user,) = [row for row in pooler.console("SHOW USERS") if row["name"] == "postgres"]
    for row in (database, user):
        assert (row["current_connections"], row["current_client_connections"]) == (1, 3)
    assert (user["pool_size"], user["reserve_pool_size"]) == ("        1", "")
    (host,) = pooler.show("HOSTS")
    assert (host["port"], host["up"], host["breaker"]) == (db.port, 1, "closed")


def test_statistics_count_what_clients_do(eddypool, threads):
    pooler = eddypool(threads=threads)
    for _ in range(2):
        client = holding(pooler)
        client.must("SELECT pg_sleep(0.01)")
        client.must("COMMIT")
        client.exchange(wire.extended("SELECT 1", name="one"), wire.SYNC)
    (stats,) = pooler.show("STATS")
    counts = [stats[f"total_{name}_count"]
              for name in ("xact", "query", "client_parse", "bind", "client_login")]
    assert counts == [4, 8, 2, 2, 2]
    assert 20000 <= stats["total_query_time"] <= stats["total_xact_time"]
    assert stats["avg_query_time"] == stats["total_query_time"] // 8
    assert stats["total_received"] > 0 and stats["total_sent"] > 0
    totals = {row["name"]: row["value"] for row in pooler.console("SHOW TOTALS")}
    assert totals["total_client_bytes"] == stats["total_received"]

    pooler.reload(stats_period=0.05)
    wait_until(lambda: pooler.total("STATS", "avg_query_time") == 0, "the averages to move on")
    assert pooler.total("STATS_TOTALS", "query_count") == 8


def test_errors_leave_the_session_usable(eddypool, db):
    pooler = eddypool(stats_users="md5_user")
    console = admin(pooler)
    for command, message in {
        "FROB": "invalid command 'FROB', use SHOW HELP;",
        "SHOW NOTHING": "invalid command 'SHOW NOTHING', use SHOW HELP;",
        "SHOW": "invalid command 'SHOW', use SHOW HELP;",
        'PAUSE "open': "invalid command 'PAUSE \"open', use SHOW HELP;",
        "RELOAD; RELOAD": "invalid command 'RELOAD; RELOAD', use SHOW HELP;",
        'PAUSE "a ""b"""': 'no such database: a "b"',
        "PAUSE pgbouncer": "cannot pause admin db: pgbouncer",
        "WAIT_CLOSE pgbouncer": "cannot wait in admin db: pgbouncer",
        "DISABLE": "a database is required",
        "RESUME": "pooler is not paused/suspended",
        f"RESUME {db.dbname}": f"database {db.dbname} is not paused",
        "KILL_CLIENT 123456": "client not found",
        "KILL_CLIENT me": "invalid client pointer supplied",
        "SET listen_port = 1": "SET failed",
        "SET default_pool_size = many": "SET failed",
        "SET nothing = 1": "SET failed",
    }.items():
        error = console.query(command).error
        assert (error["S"], error["C"], error["M"]) == ("ERROR", "08P01", message)
    for command in ("SUSPEND", "SHOW FDS"):
        assert "so_reuseport" in console.query(command).error["M"]

    watcher = admin(pooler, "md5_user")
    for command in ("RELOAD", "PAUSE", "RESUME", "KILL", "KILL_CLIENT 1", "RECONNECT", "WAIT_CLOSE",
                    "DISABLE x", "ENABLE x", "SHUTDOWN", "SET verbose = 1"):
        assert watcher.query(command).error["M"] == "admin access needed"
    assert watcher.must("SHOW POOLS").rows


def test_any_text_gets_an_answer(eddypool):
    console, chance = admin(eddypool(stats_users="md5_user"), "md5_user"), random.Random(1)
    pieces = ["SET", "SHOW", "POOLS", "TO", "timezone", " ", " ", "=", ";", "'", '"', "%s"]
    for _ in range(1000):
        reply = console.query("".join(chance.choices(pieces, k=chance.randrange(8))))
        assert reply.kinds[-2] in "ECI"
    console.send(wire.query("x" * 100000))
    assert "at most 64 KiB" in last_words(console)[1]


def test_what_drivers_send(eddypool):
    console = admin(eddypool())
    assert console.parameters["server_version"] == "1.25.2/bouncer"
    assert console.value("select version").startswith("PgBouncer 1.25.2 (eddypool ")
    assert console.value("SHOW default_transaction_isolation") == "read committed"
    for command in ("SET extra_float_digits = 3", "set DateStyle to 'ISO'"):
        reply = console.must(command)
        assert (reply.of_kind("N")[0].fields["M"], reply.tags) == ("SET ignored", ["SET"])
    assert console.query(";").kinds == "IZ"
    assert "KILL_CLIENT" in console.must("SHOW HELP").of_kind("N")[0].fields["D"]

    console.send(wire.query("SHOW CLIENTS") + wire.query("SHOW STATE"))
    assert [len(console.read_until().rows) for _ in range(2)] == [1, 3]
    console.send(wire.parse("SHOW POOLS"), wire.SYNC)
    assert last_words(console)[1] == "extended query protocol not supported by admin console"


def test_set_takes_effect_until_the_next_reload(eddypool, threads):
    pooler = eddypool(threads=threads, default_pool_size=1)
    _, waiter = holding(pooler), queued(pooler)
    console = admin(pooler)
    assert console.must("SET default_pool_size = 2").tags == ["SET default_pool_size=2"]
    assert waiter.read_until().value == "1"
    console.must("SET server_reset_query TO 'SELECT ''a;b'''")
    assert setting(pooler, "server_reset_query") == "SELECT 'a;b'"
    console.must("RELOAD")
    assert setting(pooler, "default_pool_size") == "1"


@pytest.mark.parametrize("named", [False, True])
def test_pause_waits_for_transactions_and_queues_the_rest(eddypool, db, threads, named):
    pooler = eddypool(threads=threads)
    argument = db.dbname if named else ""
    holder, console = holding(pooler), admin(pooler)
    console.send(wire.query(f"PAUSE {argument}"))
    pooler.process.wait_for_log("PAUSE .*command issued")
    waiter = queued(pooler)
    assert not console.has_input()
    holder.must("COMMIT")
    assert console.read_until().tags == ["PAUSE"]
    assert pooler.show("SERVERS") == []
    assert pooler.total("DATABASES", "paused") == named
    assert (("paused", "yes") in console.must("SHOW STATE").rows) != named
    console.must(f"RESUME {argument}")
    assert waiter.read_until().value == "1"


def test_a_pause_that_waits_can_be_ended(eddypool):
    pooler = eddypool(threads=2)
    holding(pooler)
    for end in (wire.Client.cancel, lambda _: pooler.console("RESUME")):
        console = admin(pooler)
        console.send(wire.query("PAUSE"))
        wait_until(lambda: {"key": "paused", "value": "yes"} in pooler.console("SHOW STATE"))
        assert admin(pooler).query("PAUSE").error["M"] == "already suspended/paused"
        end(console)
        assert console.read_until().error
        assert pooler.raw().value("SELECT 1") == "1"
    console.send(wire.query("PAUSE"))
    console.close()


def test_disable_refuses_only_new_clients(eddypool, db):
    pooler = eddypool()
    client = pooler.raw()
    pooler.console(f"DISABLE {db.dbname}")
    pooler.console("RELOAD")
    assert refusal(pooler) == f'database "{db.dbname}" is disabled'
    assert client.value("SELECT 1") == "1"
    pooler.console(f"ENABLE {db.dbname}")
    pooler.raw()


def test_reconnect_and_wait_close(eddypool, db, threads):
    pooler = eddypool(threads=threads)
    holder, console = holding(pooler), admin(pooler)
    old = backend(holder)
    console.must(f"RECONNECT {db.dbname}")
    assert [row["close_needed"] for row in pooler.show("SERVERS") if row["link"]] == [1]
    console.send(wire.query("WAIT_CLOSE"))
    assert backend(holder) == old and not console.has_input()
    holder.must("COMMIT")
    assert console.read_until().tags == ["WAIT_CLOSE"]
    assert backend(holder) != old


def test_kill_drops_everyone_and_leaves_the_database_paused(eddypool, db, threads):
    pooler = eddypool(threads=threads, default_pool_size=1, databases={"other": db.conninfo})
    spared = pooler.raw(database="other")
    clients = holding(pooler), pooler.raw(), queued(pooler)
    pooler.console(f"KILL {db.dbname}")
    assert {last_words(client) for client in clients} == {("08P01", "database removed")}
    assert spared.value("SELECT 1") == "1"
    late = pooler.socket()
    late.send(wire.startup({"user": "postgres", "database": db.dbname}), wire.query("SELECT 2"))
    wait_until(lambda: pooler.total("POOLS", "cl_waiting") == 1)
    pooler.console(f"RESUME {db.dbname}")
    assert late.read_until("D").rows == [("2",)]


def test_kill_client(eddypool, db, threads):
    pooler = eddypool(threads=threads)
    spared, client = pooler.raw(), pooler.raw(application_name="doomed")
    client.send(wire.query("SELECT pg_sleep(100)"))
    db.wait_for_backends("wait_event = 'PgSleep'")
    (number,) = [row["id"] for row in pooler.show("CLIENTS") if row["application_name"] == "doomed"]
    pooler.console(f"KILL_CLIENT {number}")
    assert last_words(client) == ("08P01", "admin forced disconnect")
    wait_for_close(pooler, "C", "admin forced disconnect")
    db.wait_for_backends("wait_event = 'PgSleep'", 0)
    assert spared.value("SELECT 1") == "1"
