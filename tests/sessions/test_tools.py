"""PostgreSQL's own programs through the pooler."""

import pytest

BALANCED = """
SELECT (SELECT sum(abalance) FROM pgbench_accounts), (SELECT sum(tbalance) FROM pgbench_tellers),
       (SELECT sum(bbalance) FROM pgbench_branches), sum(delta), count(*) FROM pgbench_history"""

PSQL_SCRIPT = """
CREATE TABLE pets (id serial PRIMARY KEY, name text);
COPY pets (name) FROM STDIN;
Ångström
Rex
\\.
SET search_path = pg_catalog, public;
BEGIN; UPDATE pets SET name = upper(name); SELECT 1 / 0; ROLLBACK;
\\d pets
\\set FETCH_COUNT 1
SELECT * FROM pets ORDER BY id;
\\unset FETCH_COUNT
SELECT 1 AS one \\gdesc
\\copy pets TO STDOUT CSV
\\lo_import /etc/os-release
\\lo_unlink :LASTOID
DROP TABLE pets;
"""


@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_psql(db, eddypool, mode):
    pooler = eddypool(pool_mode=mode, auth_type="scram-sha-256")
    direct, pooled = (endpoint.tool("psql", "--no-psqlrc", "--quiet", input=PSQL_SCRIPT)
                      for endpoint in (db, pooler))
    assert "2,Rex" in direct.stdout
    assert (pooled.stdout, pooled.stderr) == (direct.stdout, direct.stderr)


def test_pg_dump(db, eddypool):
    db.sql("CREATE TABLE t AS SELECT 'dumped' AS a")
    pooler = eddypool(default_pool_size=1)
    assert "dumped" in pooler.tool("pg_dump").stdout
    assert pooler.value("SELECT a FROM t") == "dumped"


@pytest.mark.parametrize("clients", [100, pytest.param(1000, marks=pytest.mark.slow)])
def test_pgbench(db, eddypool, threads, clients):
    pooler = eddypool(threads=threads, default_pool_size=5, max_client_conn=2000,
                      listen_backlog=1024, log_connections=0, log_disconnections=0)
    pooler.tool("pgbench", "--initialize")
    for mode in "simple", "extended", "prepared":
        # pgbench blocks its thread while it prepares, though the thread's other clients may hold
        # every server. So each writer gets a thread.
        jobs = min(clients, 100)
        pooler.tool("pgbench", "-n", "-M", mode, "-c", jobs, "-j", jobs, "-t", 2)
        report = pooler.tool("pgbench", "-n", "-M", mode, "-c", clients, "-t", 5, "-S").stdout
        assert f"processed: {5 * clients}/{5 * clients}" in report
    *sums, count = db.sql(BALANCED)[0]
    assert len(set(sums)) == 1 and count == 600
    assert len(db.backends("application_name = 'pgbench'")) <= 5


def test_pgbench_with_1000_clients(eddypool, threads):
    pooler = eddypool(threads=threads, max_client_conn=1000, listen_backlog=1024,
                      default_pool_size=5, log_connections=0, log_disconnections=0)
    echo = "SELECT :client_id AS echo \\gset\nSELECT 1 / (:echo::int = :client_id::int)::int"
    report = pooler.tool("pgbench", "-n", "-M", "prepared", "-c", 1000, "-t", 2, "-f", "-",
                         input=echo)
    assert "processed: 2000/2000" in report.stdout
