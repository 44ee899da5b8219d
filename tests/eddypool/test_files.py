"""Reading the ini file: at start, with --check and on reload."""

import os
import re
import signal
from pathlib import Path

import pytest

from tests.eddypool.clients import admin, backend, holding, last_words, refusal, setting
from tests.support.paths import ROOT, program
from tests.support.process import run
from tests.support.wait import wait_until

DEBIAN_FILE = Path("/etc/pgbouncer/pgbouncer.ini")


def snapshot(console):
    return [console.must(f"SHOW {what}").rows for what in ("CONFIG", "DATABASES", "USERS", "PEERS")]


def test_the_reference_page_is_the_table():
    page = (ROOT / "docs/settings.md").read_text()
    assert run(program("eddypool"), "--settings").stdout == page, (
        "run: eddypool --settings > docs/settings.md")


@pytest.mark.skipif(not os.access(DEBIAN_FILE, os.R_OK), reason="Debian's file is not readable")
def test_debians_file_loads():
    assert "is valid" in run(program("eddypool"), "--check", DEBIAN_FILE).stdout


@pytest.mark.parametrize("text, message", [
    ("[pgbouncer]\n\ndefault_pool_sise = 5", ':3: unknown key "default_pool_sise"; did you mean '
                                             '"default_pool_size"?'),
    ("[pgbouncer]\npool_size = 5", ':2: unknown key "pool_size" in [pgbouncer]; it belongs in '
                                   "[databases]"),
    ("[pgbouncer]\npool_mode = transactions", "did you mean transaction?"),
    ("[pgbouncer]\npool_mode = session ; why", "a comment needs a line of its own"),
    ("[pgbouncer]\nquery_timeout = 30s", 'query_timeout: invalid value "30s": expected seconds'),
    ("[pgbouncer]\nlisten_port = 99999", "expected a whole number from 1 to 65535"),
    ("[pgbouncer]\nsyslog = maybe", "expected 1, 0, on or off"),
    ("[pgbouncer]\nmetrics_listen = nowhere", "metrics_listen: "),
    ("[pgbouncer]\nserver_tls_sslmode = verify-ca\nserver_tls_ca_file = absent", "absent"),
    ("[pgbouncer]\nlisten_port 6432", ':2: expected "name = value" after "listen_port"'),
    ("[pgbouncer]\n%include absent.ini", ":2: absent.ini: cannot open"),
    ("[pgbouncer]\n%include bad.ini", "nested more than 10 deep"),
    ("[database]", ":1: unknown section [database]; did you mean [databases]?"),
    ("listen_port = 1", "comes before any section"),
    ("[databases]\na = host=x", "has no [pgbouncer] section"),
    ("[databases]\na = hots=x", ':2: a: unknown key "hots"; did you mean "host"?'),
    ("[databases]\na = host= port=1", "host has no value"),
    ("[databases]\na = host=x,,y", "an empty name"),
    ("[databases]\na = password=my hunter2", "put a value with spaces in 'quotes'"),
    ("[databases]\na = password='hunter2", "no closing quote"),
    ("[databases]\na = postgres://me:hunter2@x/y?z=1", "expected key=value pairs"),
    ("[databases]\na = read_split=1", "read_split needs replicas="),
    ("[databases]\na = host=x\u00a0port=1", "no-break space"),
    ('[databases]\na = "host=x port=1"', "quote a single value"),
    ("[databases]\npgbouncer = host=x", "reserved"),
    ("[peers]\nfirst = host=x", "a peer's name is its peer_id"),
    ("[peers]\n1 = port=1", "peer 1 needs a host"),
])
def test_a_fault_is_named(tmp_path, text, message):
    (tmp_path / "bad.ini").write_text(text)
    log = run(program("eddypool"), "--check", "bad.ini", cwd=tmp_path, expect=1).stderr
    assert message in log and "hunter2" not in log


def test_files_load_as_their_writer_meant(eddypool, db):
    pooler = eddypool(log_stats=0, databases={"'Foo \"Bar\"'": f"{db.conninfo} pool_size=3"})
    console = admin(pooler)
    clean, expected = pooler.ini.read_text(), snapshot(console)
    for text in [
        "\ufeff" + clean.replace("\n", "\r\n"),
        clean.replace(" = ", "\t=\t").replace("\n", " \n\n\t").replace(" port=", "\tport = "),
        re.sub(r"\[\w+\]|\b(pool_|auth_|listen_|host=|transaction)", lambda m: m[0].upper(), clean),
        clean.replace("log_stats = 0", "# comment\n; comment\nlog_stats = Off"),
        clean.replace("'Foo \"Bar\"'", '"Foo ""Bar"""'),
        clean.replace("threads", "[eddypool] ; our own\nthreads").rstrip(),
    ]:
        assert text != clean
        pooler.ini.write_bytes(text.encode())
        console.must("RELOAD")
        assert snapshot(console) == expected
    assert pooler.raw(database='Foo "Bar"').value("SELECT 1") == "1"


def test_an_included_header_keeps_earlier_settings(eddypool):
    pooler = eddypool(start=False, pidfile="pid")
    (pooler.folder / "more.ini").write_text("[pgbouncer]\ndefault_pool_size = 7\n")
    pooler.ini.write_text(pooler.ini.read_text() + "%include more.ini\n")
    pooler.start().process.wait_for_log(r"WARNING more.ini:1: a second \[pgbouncer\]")
    assert setting(pooler, "default_pool_size") == "7"
    assert (pooler.folder / "pid").read_text() == f"{pooler.process.pid}\n"


@pytest.mark.parametrize("fault", [{"nonsense": 1}, {"auth_file": "absent"},
                                   {"logfile": "absent/log"}])
def test_a_failed_reload_changes_nothing(eddypool, db, fault):
    pooler = eddypool(default_pool_size=5, databases={"old": db.conninfo})
    client, console = holding(pooler, database="old"), admin(pooler)
    before = backend(client), snapshot(console)
    pooler.databases = {"new": db.conninfo}
    pooler.users = {"md5_user": "pool_size=1"}
    pooler.settings |= {"default_pool_size": 42, **fault}
    pooler.write_files()
    reply = console.query("RELOAD")
    assert (reply.sqlstate, reply.error["M"]) == (
        "F0000", "RELOAD failed, see logs for additional details")
    assert re.search("nonsense|absent", reply.of_kind("N")[0].fields["M"])
    assert (backend(client), snapshot(console)) == before


def test_a_reload_adds_moves_and_removes_databases(eddypool, db, threads):
    pooler = eddypool(threads=threads, query_timeout=100,
                      databases={"gone": db.conninfo, "moved": db.conninfo})
    kept, moved = pooler.raw(), holding(pooler, database="moved")
    gone = holding(pooler, database="gone"), pooler.raw(database="gone")
    pid = backend(kept)

    del pooler.databases["gone"]
    pooler.databases |= {"moved": f"host={db.host} port={db.port} dbname=postgres",
                         "new": db.conninfo}
    pooler.reload(query_timeout=None, listen_backlog=5)
    assert {last_words(client)[1] for client in gone} == {"database removed"}
    assert refusal(pooler, database="gone") == "no such database: gone"
    assert backend(kept) == pid
    assert moved.value("SELECT current_database()") == db.dbname
    moved.must("COMMIT")
    assert moved.value("SELECT current_database()") == "postgres"
    assert pooler.raw(database="new").value("SELECT 1") == "1"
    assert (setting(pooler, "query_timeout"), setting(pooler, "listen_backlog")) == ("0", "128")
    pooler.process.wait_for_log("the change of listen_backlog needs a restart")


def test_sighup_reads_conffile_and_reopens_the_log(eddypool):
    idle = {"pkt_buf": 8192, "sbuf_loopcnt": 1, "job_name": "a", "service_name": "a",
            "suspend_timeout": 1}
    pooler = eddypool(logfile="pooler.log", **idle)
    log, other = pooler.folder / "pooler.log", pooler.folder / "other.ini"
    other.write_text(pooler.ini.read_text() + "default_pool_size = 3\n")
    pooler.console(f"SET conffile = '{other}'")
    wait_until(lambda: "process up" in log.read_text())
    log.rename(pooler.folder / "rotated.log")
    pooler.process.signal(signal.SIGHUP)
    wait_until(lambda: setting(pooler, "default_pool_size") == "3")
    pooler.raw()
    wait_until(lambda: "login attempt" in log.read_text())
    assert sorted(re.findall(r"(\w+) is accepted but has no effect", pooler.process.log)) == sorted(
        idle)


@pytest.mark.slow
def test_ten_thousand_databases_and_users(eddypool, db):
    names = [f"tenant_{number}" for number in range(10000)]
    pooler = eddypool(databases=dict.fromkeys(names, f"{db.conninfo} user=postgres"), threads=4,
                      users=dict.fromkeys(names, "pool_size=1"), max_user_connections=20,
                      userlist=dict.fromkeys([*names, "postgres"], "secret"))
    for name in names[::10]:
        with pooler.raw(database=name, user=name) as client:
            assert client.value("SELECT 1") == "1"
    pooler.reload(default_pool_size=2)
    assert [len(pooler.console(f"SHOW {what}")) for what in ("DATABASES", "USERS", "POOLS")] == [
        10002, 10002, 1001]
