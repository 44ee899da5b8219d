"""Users who are known only to the database."""

import pytest

from tests.login.logins import attempt, last_words
from tests.support import wire
from tests.support.endpoint import PASSWORDS

PASSWORD = PASSWORDS["scram_user"]


@pytest.fixture
def querying(eddypool):
    defaults = {"auth_type": "scram-sha-256", "auth_user": "postgres",
                "userlist": {"postgres": PASSWORDS["postgres"]}}
    return lambda **options: eddypool(**defaults | options)


def test_the_secret_serves_both_logins(querying, threads):
    pooler = querying(threads=threads, auth_type="md5")
    for role in ("md5_user", "scram_user"):
        assert pooler.connect(user=role).execute("SELECT user").fetchone() == (role,)
    for user in ("scram_user", "unknown", "x' OR true --"):
        assert attempt(pooler, user, "wrong") == "SASL authentication failed"


def test_a_role_is_looked_up_at_each_login(querying, db):
    pooler = querying()
    role = f"{db.dbname}_role"
    db.sql(f"CREATE USER {role} PASSWORD 'pw'")
    assert attempt(pooler, role, "pw") == "ok"
    for change in ("VALID UNTIL '2001-01-01'", "VALID UNTIL 'infinity' NOLOGIN"):
        db.sql(f"ALTER USER {role} {change}")
        assert attempt(pooler, role, "pw") == "SASL authentication failed"


def test_a_database_overrides_the_global_settings(querying, db, threads):
    own = "auth_user=trust_user auth_query='SELECT $1::text, user || current_database()'"
    pooler = querying(threads=threads, auth_dbname="catalog",
                      auth_query="SELECT $1::text, user || current_database() || '!'", databases={
                          "catalog": f"host={db.host} port={db.port} dbname=postgres",
                          "own": f"{db.conninfo} {own} auth_dbname={db.dbname}"})
    assert attempt(pooler, "trust_user", "postgrespostgres!") == "ok"
    assert attempt(pooler, "trust_user", f"trust_user{db.dbname}", database="own") == "ok"
    assert attempt(pooler, "trust_user", "postgrespostgres!", database="pgbouncer") == "not allowed"


def test_no_parameter_of_the_client_reaches_the_query(querying, db):
    db.sql("CREATE TABLE seen(path text)")
    pooler = querying(default_pool_size=1, auth_query=(
        "INSERT INTO public.seen VALUES (current_setting('search_path')) RETURNING $1::text, 'pw'"))
    assert pooler.raw(search_path="earlier").value("SHOW search_path") == "earlier"
    assert attempt(pooler, "scram_user", "wrong", search_path="other") != "ok"
    assert db.sql("SELECT path FROM seen") == [('"$user", public',)]


def test_faults_in_the_set_up(querying):
    pooler = querying()
    for query, logged in [("SELECT $1::text", "expected 2 columns from auth_query"),
                          ("SELECT nothing", "error response from auth_query: column"),
                          ("SELECT $1::text, repeat('x', 200000)", "answer is too long")]:
        pooler.reload(auth_query=query)
        assert attempt(pooler, "scram_user", PASSWORD) == "bouncer config error"
        pooler.process.wait_for_log(logged)
    pooler.console(f"DISABLE {pooler.dbname}")
    assert attempt(pooler, "scram_user", PASSWORD) == (
        f'authentication database "{pooler.dbname}" is disabled')


def test_a_slow_query_ends_with_its_login(querying, db):
    pooler = querying(auth_query="SELECT $1::text, pg_sleep(600)::text")
    opening = wire.startup({"user": "scram_user", "database": db.dbname})
    client = pooler.socket()
    client.send(opening)
    db.wait_for_backends("wait_event = 'PgSleep'")
    client.close()
    db.wait_for_backends("wait_event = 'PgSleep'", count=0)

    pooler.reload(client_login_timeout=1)
    assert last_words(pooler.socket(), opening) == "client_login_timeout (server down)"
