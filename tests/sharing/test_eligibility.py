"""Only what is safe to run twice is shared, and sharing cannot be seen."""

import pytest

from tests.sharing.crowd import SCHEMA, Crowd, item
from tests.support import wire
from tests.support.postgres import Database
from tests.support.wait import wait_until

# A read-only transaction allows it, and its label is a lie.
TOUCH = """
CREATE FUNCTION touch(value text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_notify('touched', current_setting('transaction_read_only'));
    RETURN value;
END $$;
CREATE TYPE label AS (text text);
CREATE FUNCTION same(label, label) RETURNS bool LANGUAGE sql AS $$ SELECT touch($1.text) <> '' $$;
CREATE FUNCTION to_label(int) RETURNS label LANGUAGE sql AS $$ SELECT touch($1::text) $$;
CREATE TABLE one AS SELECT 1 AS id, 'a' AS name, ROW('a')::label AS tag;
GRANT SELECT ON one TO PUBLIC"""

# What hides the side effect, how to remove that again, and a statement that sets it off.
HIDING_PLACES = {
    "view": ("CREATE VIEW seen AS SELECT touch(name) FROM one", "DROP VIEW seen",
             "SELECT * FROM seen"),
    "row policy": ("ALTER TABLE one ENABLE ROW LEVEL SECURITY;"
                   "CREATE POLICY p ON one USING (touch(name) = 'a')",
                   "ALTER TABLE one DISABLE ROW LEVEL SECURITY", "SELECT name FROM one"),
    "overload": ("CREATE FUNCTION lower(int) RETURNS text LANGUAGE sql AS 'SELECT touch($1::text)'",
                 "DROP FUNCTION lower(int)", "SELECT lower(id) FROM one"),
    "column notation": ("CREATE FUNCTION size(one) RETURNS text LANGUAGE sql"
                        " AS 'SELECT touch($1.name)'", "DROP FUNCTION size",
                        "SELECT one.size FROM one"),
    "aggregate": ("CREATE FUNCTION step(text, one) RETURNS text LANGUAGE sql"
                  " AS 'SELECT touch($2.name)';"
                  "CREATE AGGREGATE max(one) (SFUNC = step, STYPE = text)",
                  "DROP AGGREGATE max(one)", "SELECT max(one) FROM one"),
    "operator": ("CREATE OPERATOR = (LEFTARG = label, RIGHTARG = label, FUNCTION = same)",
                 "DROP OPERATOR = (label, label)", "SELECT tag = tag FROM one"),
    "cast": ("CREATE CAST (int AS label) WITH FUNCTION to_label", "DROP CAST (int AS label)",
             "SELECT id::label FROM one"),
    "domain": ("CREATE DOMAIN checked AS text CHECK (touch(VALUE) <> '')", "DROP DOMAIN checked",
               "SELECT name::checked FROM one"),
}

NEVER_SHARED = [
    "SELECT name FROM items WHERE id = 1 FOR KEY SHARE",
    "WITH gone AS (DELETE FROM items WHERE id < 0 RETURNING id) SELECT count(*) FROM gone",
    "SELECT 1; SELECT 2",
    'SELECT U&"name" FROM items WHERE id = 1',
    "SELECT random()",
    "SELECT pg_backend_pid()",
    "SELECT pg_notify('c', '')",
    "SELECT pg_advisory_xact_lock_shared(1)",
    "SELECT count(*) FROM pg_namespace",
]


def notifications(listener):
    return [item.strings[-1] for item in listener.query("SELECT 1").of_kind("A")]


def reasons(pooler, word):
    return [row["reason"] for row in pooler.show("SHARING_STATEMENTS") if word in row["statement"]]


@pytest.mark.parametrize("protocol", ["simple", "extended", "prepared"])
def test_reads_are_shared_and_each_gets_its_own_answer(crowd, protocol):
    sql = "SELECT name FROM items WHERE id = $1"
    crowd.ask(lambda _: wire.parse(sql, "s1") + wire.SYNC)
    request_of = {"simple": item, "extended": lambda place: wire.extended(sql, place) + wire.SYNC,
                  "prepared": lambda place: wire.call("s1", place) + wire.SYNC}[protocol]

    def attempt():
        crowd.send(request_of)
        crowd.check_items(but=None)

    crowd.until_shared(attempt)
    assert 0 < crowd.count("batches") < crowd.count("shared") <= crowd.count("qualified")


def test_sharing_can_be_turned_off(shop, eddypool):
    crowd = Crowd(eddypool(share_reads=0, default_pool_size=1))
    for _ in range(30):
        crowd.ask(item)
    assert crowd.count("shared") == 0


def test_hidden_side_effect_happens_exactly_once(shop, pooler):
    shop.sql(TOUCH)
    crowd, owner, listener = Crowd(pooler, role="pg_monitor"), pooler.raw(), shop.raw()
    listener.must("LISTEN touched")
    crowd.warm(lambda _: wire.query("SELECT name FROM one"))
    for place, (hide, remove, sql) in HIDING_PLACES.items():
        owner.must(f"{hide}; GRANT SELECT ON ALL TABLES IN SCHEMA public TO PUBLIC")
        qualified = crowd.count("qualified")
        for _ in range(8):
            assert not any(reply.error for reply in crowd.ask(lambda _: wire.query(sql))), place
        assert notifications(listener) == ["off"] * 8 * len(crowd.clients), place
        assert crowd.count("qualified") == qualified, place
        owner.must(remove)
    crowd.warm()


def test_write_hidden_behind_the_poolers_back_still_runs_once(shop, crowd):
    shop.sql("CREATE SEQUENCE turn")
    crowd.warm()
    shop.sql("ALTER TABLE items RENAME TO old;"
             "CREATE VIEW items AS"
             " SELECT id, name || left(nextval('turn')::text, 0) AS name FROM old")
    for _ in range(5):
        crowd.send(item)
        crowd.check_items(but=None)
    assert shop.value("SELECT last_value FROM turn") == 5 * len(crowd.clients)


def test_verdict_expires_within_seconds(shop, eddypool):
    crowd = Crowd(eddypool(default_pool_size=2))
    crowd.warm()
    shop.sql("ALTER TABLE items ENABLE ROW LEVEL SECURITY")
    wait_until(lambda: crowd.ask(item) and "row security" in str(reasons(crowd.pooler, "items")),
               "the verdict to change", timeout=30)


def test_statements_that_are_never_shared_say_why(shop, eddypool):
    crowd = Crowd(eddypool(default_pool_size=2))
    for sql in NEVER_SHARED:
        for _ in range(10):
            assert not any(reply.error for reply in crowd.ask(lambda _: wire.query(sql)))
        assert crowd.count("qualified") == 0, sql
    rows = crowd.pooler.show("SHARING_STATEMENTS")
    assert len(rows) == len(NEVER_SHARED) and all(row["reason"] for row in rows)


@pytest.mark.parametrize("state", [
    "BEGIN", "LISTEN c", "SET client_encoding = 'SJIS'", "SET standard_conforming_strings = off",
    "SET default_transaction_deferrable = on"])
def test_clients_that_never_share(shop, eddypool, state):
    crowd = Crowd(eddypool(default_pool_size=2))
    crowd.warm()
    crowd.pooler.reload(default_pool_size=len(crowd.clients))
    assert not any(reply.error for reply in crowd.ask(lambda _: wire.query(state)))
    qualified = crowd.count("qualified")
    for _ in range(10):
        crowd.send(item)
        crowd.check_items(but=None)
    assert crowd.count("qualified") == qualified


def test_client_reads_its_own_last_write(crowd):
    def attempt():
        token = f"round {crowd.count('requests')}"
        crowd.ask(lambda place: wire.query(f"UPDATE items SET name = '{token}' WHERE id = {place}"))
        assert [reply.value for reply in crowd.ask(item)] == [token] * len(crowd.clients)
        crowd.send(lambda place: wire.query(f"UPDATE items SET name = 'new' WHERE id = {place}")
                   + item(place))
        for client in crowd.clients:
            assert [client.read_until().rows for _ in range(2)] == [[], [("new",)]]

    crowd.until_shared(attempt, after_warming=[item(0)])


def test_different_roles_and_settings_never_meet(crowd):
    roles, zones = ["pg_monitor", "pg_read_all_data"], ["UTC", "Etc/GMT-1"]
    crowd.ask(lambda place: wire.query(
        f"SET ROLE {roles[place % 2]}; SET TimeZone = '{zones[place // 6]}'"))
    probe = wire.query("SELECT current_user, to_char(to_timestamp(0), 'HH24') FROM gate")

    def attempt():
        assert [reply.rows for reply in crowd.ask(lambda _: probe)] == [
            [(roles[place % 2], f"0{place // 6}")] for place in range(len(crowd.clients))]

    for _ in range(3):
        crowd.until_shared(attempt)


def test_read_only_flag_cannot_be_seen(crowd):
    def attempt():
        for reply in crowd.ask(item):
            assert reply.kinds == "TDCZ"

    for sql in ["SHOW default_transaction_read_only", "SHOW transaction_read_only",
                "SELECT current_setting('transaction_read_only')",
                "SELECT setting FROM pg_settings WHERE name = 'default_transaction_read_only'",
                "INSERT INTO gate VALUES ('off') RETURNING state"]:
        crowd.until_shared(attempt)
        for _ in range(2):
            replies = crowd.ask(lambda place: wire.query(sql) if place % 2 else item(place))
            assert [reply.value for reply in replies[1::2]] == ["off"] * 6
    for client in [*crowd.clients, crowd.pooler.raw()]:
        assert client.parameters["default_transaction_read_only"] == "off"


def test_hot_standby(new_cluster, eddypool, shape):
    primary = new_cluster()
    primary.sql(SCHEMA)
    crowd = Crowd(eddypool(Database(new_cluster(primary=primary), "postgres"), **shape))
    crowd.warm()
    crowd.send_with(wire.query("DELETE FROM gate"))
    assert crowd.leader.read_until().sqlstate == "25006"
    crowd.check_items()


def test_usual_extensions_leave_plain_reads_shared(shop, eddypool):
    for extension in ["citext", "pgcrypto", "hstore", "pg_trgm", "pg_stat_statements"]:
        shop.sql(f"CREATE EXTENSION {extension}")
    crowd = Crowd(eddypool(default_pool_size=2))
    for sql in ["SELECT lower(name), count(*), max(id) FROM items WHERE id = 1 GROUP BY name",
                "SELECT i.name::citext = 'ITEM 1', g.state FROM items i, gate g LIMIT 1",
                "SELECT json_agg(json_build_object('at', now(), 'state', state)) FROM gate"]:
        crowd.warm(lambda _: wire.query(sql))
