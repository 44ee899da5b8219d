"""Real drivers with their default settings: 50 clients, each a tenant, on 3 servers."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import asyncpg
import psycopg
import pytest

from tests.support import node
from tests.support.process import run

DRIVERS = Path(__file__).with_name("drivers")
TENANTS = range(50)
TURNS = range(1, 9)

SCHEMA = """
CREATE TABLE ledger (tenant int DEFAULT current_setting('app.tenant')::int, amount int);
CREATE VIEW mine AS SELECT tenant, count(*)::int AS entries FROM ledger
    WHERE tenant = current_setting('app.tenant')::int GROUP BY tenant"""


def with_psycopg(endpoint):
    def work(tenant):
        with psycopg.connect(endpoint.url) as connection:
            connection.execute("SELECT set_config('app.tenant', %s, false)", [str(tenant)])
            for turn in TURNS:
                connection.cursor().executemany("INSERT INTO ledger (amount) VALUES (%s)", [[turn]])
                assert connection.execute("SELECT * FROM mine").fetchall() == [(tenant, turn)]
                connection.commit()
            # A rollback makes psycopg drop the statements that it has prepared by now.
            with pytest.raises(psycopg.errors.DivisionByZero):
                connection.execute("SELECT 1 / %s", [0])
            connection.rollback()
            assert connection.execute("SELECT * FROM mine").fetchall() == [(tenant, TURNS[-1])]

    with ThreadPoolExecutor(len(TENANTS)) as executor:
        list(executor.map(work, TENANTS))


def with_asyncpg(endpoint):
    async def work(pool, tenant):
        for turn in TURNS:
            async with pool.acquire() as connection:  # which is reset on each release
                await connection.execute(f"SET app.tenant = {tenant}")
                async with connection.transaction():
                    await connection.copy_records_to_table("ledger", records=[(turn,)],
                                                           columns=["amount"])
                with pytest.raises(asyncpg.DivisionByZeroError):
                    await connection.fetch("SELECT 1 / $1", 0)
                assert tuple(await connection.fetchrow("SELECT * FROM mine")) == (tenant, turn)

    async def main():
        async with asyncpg.create_pool(endpoint.url, max_size=len(TENANTS)) as pool:
            await asyncio.gather(*(work(pool, tenant) for tenant in TENANTS))

    asyncio.run(main())


def with_jdbc(endpoint):
    run("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp",
        "/usr/share/java/postgresql.jar", DRIVERS / "Jdbc.java",
        f"jdbc:postgresql://{endpoint.host}:{endpoint.port}/{endpoint.dbname}"
        f"?user={endpoint.user}&password={endpoint.password}")


def with_node_postgres(endpoint, script="node_postgres.js"):
    node.install(DRIVERS)
    run("node", DRIVERS / script, env={"DATABASE_URL": endpoint.url})


def with_postgres_js(endpoint):
    with_node_postgres(endpoint, "postgres_js.js")


@pytest.mark.parametrize("workload", [with_psycopg, with_asyncpg, with_jdbc, with_node_postgres,
                                      with_postgres_js])
def test_driver(db, eddypool, workload):
    db.sql(SCHEMA)
    pooler = eddypool(default_pool_size=3, max_db_connections=3, threads=2, auth_type="md5")
    workload(pooler)
    assert db.sql("SELECT tenant, sum(amount) FROM ledger GROUP BY 1 ORDER BY 1") == [
        (tenant, sum(TURNS)) for tenant in TENANTS]
    assert "pinned" not in pooler.process.log
