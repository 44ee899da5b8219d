"""auth_file, auth_hba_file and auth_ident_file."""

import getpass

import psycopg
import pytest

from tests.login.logins import (AUTH_MD5, AUTH_PASSWORD, AUTH_SASL, attempt, begin_login,
                                forced_user, tls_context, tls_settings)

NO_RULE = "no authentication method is found"
REJECTED = "login rejected"


@pytest.fixture
def with_hba(eddypool, db, tmp_path):
    def start(rules, maps="", users=(), **options):
        (tmp_path / "hba").write_text(rules)
        (tmp_path / "ident").write_text(maps)
        return eddypool(auth_type="hba", auth_hba_file=tmp_path / "hba",
                        auth_ident_file=tmp_path / "ident",
                        userlist=dict.fromkeys(["postgres", "ann", "bob", *users], "pw"),
                        databases=dict.fromkeys(["*", db.dbname], forced_user(db)[db.dbname]),
                        **options)
    return start


def test_the_first_matching_rule_decides(with_hba, tmp_path, threads):
    (tmp_path / "team").write_text("cy, @more # the team\n")
    (tmp_path / "more").write_text('"d e"\n')
    pooler = with_hba("""
        host   all         ann        10.0.0.0/8                trust
        host   all         ann        ::/0                      trust
        host   secret,"all" ann       127.0.0.0/9               reject  # a comment
        host   sameuser    all        127.9.9.9 255.0.0.0       trust
        local  all         ann        trust
        host   replication bob        all                       reject
        host   all         ann        127.0.0.1/32              password
        host   all         bob, @team all                       md5
        HOST   all         postgres   ALL                       SCRAM-SHA-256
    """, users=["cy", "d e", "eve"], threads=threads)
    asked = {"ann": AUTH_PASSWORD, "bob": AUTH_MD5, "cy": AUTH_MD5, "d e": AUTH_MD5,
             "postgres": AUTH_SASL}
    assert {user: begin_login(pooler, user)[1] for user in asked} == asked
    assert attempt(pooler, "ann", "pw", database="secret") == REJECTED
    assert attempt(pooler, "ann", "pw", database="all") == REJECTED
    assert attempt(pooler, "ann", database="secret", unix=True) == "ok"
    assert attempt(pooler, "eve", database="eve") == "ok"
    assert attempt(pooler, "eve", "pw") == NO_RULE
    assert attempt(pooler, "bob", "pw", unix=True) == NO_RULE
    assert attempt(pooler, "bob", "pw", replication="true") == REJECTED
    assert attempt(pooler, "ann", "pw", replication="true") == NO_RULE
    assert attempt(pooler, "bob", "pw", replication="database") == "ok"


def test_rule_for_replication_does_not_open_the_console(with_hba):
    pooler = with_hba("host replication all all trust")
    assert attempt(pooler, "postgres", database="pgbouncer", replication="true") == NO_RULE


def test_peer(with_hba, threads):
    me = getpass.getuser()
    pooler = with_hba("local mapped all peer map=staff\nlocal all all peer\n",
                      f"staff {me} ann\nstaff other bob\nguests {me} all\n",
                      users=[me], threads=threads)
    refused = "unix socket login rejected"
    assert attempt(pooler, me, unix=True) == "ok"
    assert attempt(pooler, "ann", unix=True) == refused
    assert attempt(pooler, "ann", unix=True, database="mapped") == "ok"
    assert attempt(pooler, "bob", unix=True, database="mapped") == refused


def test_rules_for_tls_and_certificates(with_hba, certificates, threads):
    pooler = with_hba("""
        hostnossl all    all all reject
        hostssl   mapped all all cert map=apps
        hostssl   all    ann all cert
        hostssl   all    all all trust
    """, 'apps "Shop App" all', threads=threads, **tls_settings(certificates, "prefer"))
    nobody = tls_context(certificates)
    ann, shop = (tls_context(certificates, certificates.issue(name))
                 for name in ("ann", "Shop App"))
    refused = "certificate authentication failed"
    assert attempt(pooler, "bob") == REJECTED
    assert attempt(pooler, "bob", tls=nobody) == "ok"
    assert [attempt(pooler, "ann", tls=tls) for tls in (ann, shop, nobody)] == [
        "ok", refused, refused]
    assert [attempt(pooler, "bob", tls=tls, database="mapped") for tls in (shop, ann)] == [
        "ok", refused]


def test_files_load_as_their_writer_meant(with_hba):
    pooler = with_hba("\ufeff# rules\r\n\r\nhost\tall\tall\t127.0.0.1/32\tmd5\r\n")
    (pooler.folder / "userlist.txt").write_text(
        '\ufeff"postgres" "postgres-secret"\r\n# "off" "pw"\r\n; note\r\n\r\n'
        '  "ann"\t"old"\r\n"a ""b""" "#; ""x"""  ignored\r\n"ann" "new"')
    pooler.raw("pw", database="pgbouncer").must("RELOAD")
    assert attempt(pooler, 'a "b"', '#; "x"') == "ok"
    assert attempt(pooler, "ann", "new") == "ok"
    assert "ok" not in (attempt(pooler, "ann", "old"), attempt(pooler, "off", "pw"))


FAULTS = {
    "hba": [
        ("hots all all all reject", 'the connection type "hots" is not one of: local host'),
        ("host all", "a user is missing"),
        ("host all all reject", 'the address "reject" is not all'),
        ("host all all 10.0.0.1 reject", "needs a mask, as in 10.0.0.1/32"),
        ("host all all 10.0.0.0/33 reject", "the mask /33 is not from 0 to 32"),
        ("host all all all scram", 'the method "scram" is not one of: trust reject'),
        ('host all "ann all reject', "a double quote is not closed"),
        ("host ALL all all reject", "write ALL in lower case"),
        ("host all ann,\u00a0bob all reject", "a no-break space"),
        ("host all +staff all reject", "groups and patterns are not supported"),
        ("host all @absent all reject", "absent: cannot open"),
        ("host all @hba all reject", "nest more than 10 deep"),
        ("host all all all md5 clientcert=verify-full", 'unexpected "clientcert"'),
        ("local all all peer map=absent", 'the map "absent" is not in auth_ident_file'),
        ("host all all all ldap ldapserver=localhost", "LDAP needs ldapbasedn"),
    ],
    "ident": [("staff ann", "expected MAP SYSTEM_NAME DATABASE_USER"),
              ("staff /^a all", "regular expressions are not supported")],
    "userlist.txt": [("ann hunter2", "broken auth file"), ('"ann" "hunter2', "broken auth file"),
                     ('"ann" "SCRAM-SHA-256$4096:hunter2"', "damaged or cut short")],
}


def test_a_bad_line_is_named_and_changes_nothing(with_hba, tmp_path):
    pooler = with_hba("host all all all trust")
    for name, faults in FAULTS.items():
        path = (pooler.folder if name == "userlist.txt" else tmp_path) / name
        good = path.read_text()
        for line, cause in faults:
            path.write_text(f"# first\n{line}\n")
            with pytest.raises(psycopg.errors.ConfigFileError):
                pooler.console("RELOAD")
            pooler.process.wait_for_log(f"{name}:2: .*{cause}")
        path.write_text(good)
    assert attempt(pooler, "ann") == "ok"
    assert "hunter2" not in pooler.process.log
