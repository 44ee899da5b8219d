"""The methods that need only auth_file, towards clients and towards servers."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.login.logins import (AUTH_MD5, AUTH_PASSWORD, AUTH_SASL, attempt, begin_login,
                                forced_user, last_words, md5_secret, sasl_start, scram_secret,
                                stored_secret)
from tests.support import wire
from tests.support.endpoint import PASSWORDS

USERS = {"plain": "pw", "hashed": md5_secret("hashed", "pw"), "salted": scram_secret("pw"),
         "blank": ""}
WRONG = {AUTH_PASSWORD: "password authentication failed",
         AUTH_MD5: "password authentication failed", AUTH_SASL: "SASL authentication failed"}


@pytest.mark.parametrize("auth_type, method", [
    ("plain", AUTH_PASSWORD), ("md5", AUTH_MD5), ("scram-sha-256", AUTH_SASL)])
def test_each_method_with_each_kind_of_secret(eddypool, db, threads, auth_type, method):
    pooler = eddypool(threads=threads, auth_type=auth_type, userlist=USERS,
                      databases=forced_user(db))
    for user in [*USERS, "unknown"]:
        asked = AUTH_SASL if (auth_type, user) == ("md5", "salted") else method
        assert begin_login(pooler, user)[1] == asked
        assert attempt(pooler, user, "wrong") == WRONG[asked]
        if user in ("blank", "unknown") or (asked, user) == (AUTH_SASL, "hashed"):
            assert attempt(pooler, user, "pw") == WRONG[asked]
            assert attempt(pooler, user, "") != "ok"
        else:
            assert pooler.connect(user=user, password="pw").execute("SELECT 1").fetchone() == (1,)


def test_trust_needs_a_known_user(eddypool, threads):
    pooler = eddypool(threads=threads)
    assert attempt(pooler, "trust_user") == "ok"
    assert attempt(pooler, "unknown") == '"trust" authentication failed'
    for line in (f"login attempt: db={pooler.dbname} user=trust_user tls=no replication=no$",
                 "no such user: unknown$"):
        pooler.process.wait_for_log(line)


def test_any_needs_a_forced_user(eddypool, db, threads):
    pooler = eddypool(threads=threads, auth_type="any",
                      databases={"forced": f"{db.conninfo} user=trust_user"})
    assert pooler.raw(user="anyone", database="forced").value("SELECT user") == "trust_user"
    assert attempt(pooler, "anyone") == "bouncer config error"
    console = pooler.raw(user="anyone", database="pgbouncer")
    assert console.query("SHOW VERSION").rows
    assert console.query("RELOAD").error["M"] == "admin access needed"


def test_a_database_is_not_revealed_before_the_password(eddypool):
    pooler = eddypool(auth_type="md5", userlist=USERS)
    assert attempt(pooler, "plain", "wrong", database="nowhere") == WRONG[AUTH_MD5]
    assert attempt(pooler, "plain", "pw", database="nowhere") == "no such database: nowhere"


def test_an_unknown_user_gets_a_salt_like_any_other(eddypool):
    pooler = eddypool(auth_type="md5", scram_iterations=64,
                      userlist={"salted": USERS["salted"]})

    def salt(user):
        client, method = begin_login(pooler, user)
        assert method == AUTH_SASL
        client.send(sasl_start())
        return client.read().body.split(b",", 1)[1]

    assert salt("unknown") == salt("unknown") != salt("other")
    assert len(salt("unknown")) == len(salt("salted")) and salt("unknown").endswith(b",i=64")


def test_a_plain_password_is_derived_once(eddypool, db, threads):
    pooler = eddypool(threads=threads, auth_type="scram-sha-256", userlist=USERS,
                      scram_iterations=200_000, databases=forced_user(db))

    def cost_of_a_guess():
        client, _ = begin_login(pooler, "plain")
        client.send(sasl_start())
        nonce = client.read().body[4:].split(b",")[0]
        before = pooler.process.cpu_seconds()
        last_words(client, wire.message("p", b"c=biws," + nonce + b",p=" + b"A" * 43 + b"="))
        return pooler.process.cpu_seconds() - before

    assert cost_of_a_guess() > sum(cost_of_a_guess() for _ in range(3))


def test_logins_race_with_reloads(eddypool, db):
    pooler = eddypool(threads=4, auth_type="scram-sha-256", scram_iterations=64,
                      userlist={**PASSWORDS, **USERS}, databases=forced_user(db))
    with ThreadPoolExecutor(8) as workers:
        outcomes = workers.map(lambda _: attempt(pooler, "plain", "pw"), range(100))
        for _ in range(3):
            pooler.console("RELOAD")
        assert set(outcomes) == {"ok"}
    pooler.userlist["plain"] = "new"
    pooler.reload()
    assert attempt(pooler, "plain", "pw") == WRONG[AUTH_SASL]
    assert attempt(pooler, "plain", "new") == "ok"


def test_passwords_are_normalised_as_libpq_does(eddypool, db):
    passwords = {"compatible": "\u2168\u00a0\ufb01", "prohibited": "\u2168\x07", "new": "\u2168😀"}
    pooler = eddypool(auth_type="scram-sha-256", userlist=passwords, databases=forced_user(db))
    for user, password in passwords.items():
        assert pooler.connect(user=user, password=password).execute("SELECT 1").fetchone() == (1,)


def test_a_malformed_answer_closes_only_its_connection(eddypool, threads):
    pooler = eddypool(threads=threads, auth_type="scram-sha-256")
    bystander = pooler.raw()
    failed = WRONG[AUTH_SASL]
    for answer, expected in [
        *((sasl_start(size=size), failed) for size in (14, 12, -1, -2, 2**31 - 1)),
        (sasl_start(b"p=tls-server-end-point,,n=,r=x"), failed),
        (sasl_start(b"n,a=other,n=,r=x"), failed),
        (sasl_start() + wire.message("p"), failed),
        (sasl_start(mechanism="PLAIN"), "client selected an invalid SASL authentication mechanism"),
        (b"p\x7f\xff\xff\xffsecret", "bad packet header: '707fffffff'"),
        (wire.query("SELECT 1"), "bad packet"),
        (wire.startup({"user": "postgres"}), "client re-sent startup pkt"),
    ]:
        assert last_words(begin_login(pooler, "postgres")[0], answer) == expected
    assert bystander.value("SELECT 1") == "1"


def test_the_console_admits_only_its_users(eddypool):
    pooler = eddypool(auth_type="md5", userlist=USERS, stats_users="hashed")
    assert attempt(pooler, "hashed", "pw", database="pgbouncer") == "ok"
    assert attempt(pooler, "plain", "pw", database="pgbouncer") == "not allowed"
    assert attempt(pooler, "pgbouncer", "x", database="pgbouncer") == WRONG[AUTH_MD5]
    assert attempt(pooler, "pgbouncer", database="pgbouncer", unix=True) == "ok"


def test_a_plain_password_serves_every_server_method(eddypool, threads):
    pooler = eddypool(threads=threads)
    for role in PASSWORDS:
        assert pooler.raw(user=role).value("SELECT user") == role


def test_a_hash_serves_only_its_own_server_method(eddypool, db):
    roles = ("md5_user", "password_user", "scram_user")
    pooler = eddypool(userlist={role: md5_secret(role, PASSWORDS[role]) for role in roles})
    assert pooler.raw(user="md5_user").value("SELECT user") == "md5_user"
    for role in roles[1:]:
        assert "server login failed: wrong password type" in attempt(pooler, role)


@pytest.mark.parametrize("exact", [True, False], ids=["secret", "plain"])
def test_scram_passes_through_after_reconnects(eddypool, db, threads, exact):
    secret = {"scram_user": stored_secret(db, "scram_user")} if exact else {}
    pooler = eddypool(threads=threads, auth_type="scram-sha-256", userlist=PASSWORDS | secret,
                      databases={"alias": db.conninfo})
    for _ in range(2):
        for name in (db.dbname, "alias"):
            with pooler.raw(user="scram_user", database=name) as client:
                assert client.value("SELECT user") == "scram_user"
        pooler.console("RECONNECT")


def test_keys_for_another_salt_do_not_pass_through(eddypool):
    password = PASSWORDS["scram_user"]
    pooler = eddypool(auth_type="scram-sha-256", userlist={"scram_user": scram_secret(password)})
    assert "wrong password type" in attempt(pooler, "scram_user", password)


def test_a_forced_password_wins_over_the_clients_keys(eddypool, db):
    entry = f"{db.conninfo} user=scram_user password={PASSWORDS['scram_user']}"
    pooler = eddypool(auth_type="scram-sha-256", databases={db.dbname: entry},
                      userlist={"scram_user": scram_secret("other")})
    assert pooler.raw("other", user="scram_user").value("SELECT user") == "scram_user"
