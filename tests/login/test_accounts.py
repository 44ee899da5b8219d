"""Passwords that LDAP or PAM checks."""

import socket

import pytest

from tests.login.logins import attempt, begin_login, forced_user
from tests.support import wire
from tests.support.endpoint import PASSWORDS
from tests.support.ports import HOST, free_port
from tests.support.process import Process, run
from tests.support.wait import PATIENCE

REFUSED = "LDAP authentication failed"
PASSWORD = PASSWORDS["scram_user"]

SLAPD_CONF = """\
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
TLSCertificateFile {certificate.cert}
TLSCertificateKeyFile {certificate.key}
allow bind_anon_dn
database ldif
directory {folder}
suffix dc=test
"""

ACCOUNT = """
dn: uid={name},dc=test
objectClass: account
objectClass: simpleSecurityObject
description: staff
userPassword: {password}
"""


@pytest.fixture(scope="module")
def slapd(tmp_path_factory, certificates):
    """Its ports for ldap and ldaps."""
    folder = tmp_path_factory.mktemp("slapd")
    conf = folder / "slapd.conf"
    conf.write_text(SLAPD_CONF.format(certificate=certificates.server, folder=folder))
    run("/usr/sbin/slapadd", "-f", conf, input="dn: dc=test\nobjectClass: domain\n" + "".join(
        ACCOUNT.format(name=name, password=PASSWORD) for name in ("scram_user", r"a\2Cb")))
    ports = free_port(), free_port()
    with Process("/usr/sbin/slapd", "-d", "0", "-f", conf, "-h",
                 f"ldap://{HOST}:{ports[0]} ldaps://{HOST}:{ports[1]}") as process:
        for port in ports:
            process.wait_for_port(port)
        yield ports


def test_ldap_checks_the_password_and_passes_it_on(eddypool, slapd, threads):
    pooler = eddypool(threads=threads, auth_type="ldap", userlist={}, auth_ldap_options=(
        f'ldapserver={HOST} ldapport={slapd[0]} ldapprefix="uid=" ldapsuffix=",dc=test"'))
    assert pooler.connect(user="scram_user").execute("SELECT user").fetchone() == ("scram_user",)
    assert attempt(pooler, "scram_user", "wrong") == REFUSED
    assert attempt(pooler, "unknown", PASSWORD) == REFUSED
    assert attempt(pooler, "scram_user", "") == "empty password returned by client"
    assert PASSWORD not in pooler.process.log


def test_ldap_options_in_hba_rules(eddypool, db, slapd, certificates, tmp_path):
    server = f"ldapserver={HOST} ldapport={slapd[0]}"
    search = f'{server} ldapbasedn="dc=test"'
    binding = f'{search} ldapbinddn="uid=scram_user,dc=test" ldapbindpasswd='
    working = {
        "bind": f'{server} ldapprefix="uid=" ldapsuffix=",dc=test"',
        "search": search,
        "search_as": binding + PASSWORD,
        "filter": f'{search} ldapsearchfilter="(|(uid=$username)(cn=$username))"',
        "starttls": f"{search} ldaptls=1",
        "url": f'ldapurl="ldaps://{HOST}:{slapd[1]}/dc=test?uid?sub"',
    }
    failing = {
        "bad_search_password": binding + "wrong",
        "two_found": f'{search} ldapsearchfilter="(description=staff)"',
        "other_attribute": f"{search} ldapsearchattribute=description",
        "down": f"ldapserver={HOST} ldapport={free_port()} ldapprefix=uid=",
    }
    (tmp_path / "hba").write_text("".join(
        f"host {name} all all ldap {options}\n" for name, options in (working | failing).items()))
    pooler = eddypool(auth_type="hba", auth_hba_file=tmp_path / "hba",
                      databases={"*": forced_user(db)[db.dbname]},
                      env={"LDAPTLS_CACERT": certificates.ca})
    for name in working:
        assert attempt(pooler, "a,b", PASSWORD, database=name) == "ok", name
        assert attempt(pooler, "scram_user", "wrong", database=name) == REFUSED
        assert attempt(pooler, "scram*", PASSWORD, database=name) == REFUSED
    for name in failing:
        assert attempt(pooler, "scram_user", PASSWORD, database=name) == REFUSED


def test_a_silent_directory_delays_nobody_else(eddypool, keep):
    directory = keep(socket.create_server((HOST, 0)))
    directory.settimeout(PATIENCE)
    pooler = eddypool(auth_type="ldap", auth_ldap_options=(
        f"ldapserver={HOST} ldapport={directory.getsockname()[1]} ldapprefix=uid="))
    client, _ = begin_login(pooler, "ann")
    client.send(wire.message("p", b"pw\0"))
    with directory.accept()[0]:
        assert attempt(pooler, "pgbouncer", database="pgbouncer", unix=True) == "ok"
        client.close()
        pooler.process.wait_for_log("ann.*closing because: client unexpected eof")


def test_pam(eddypool, tmp_path, threads):
    (tmp_path / "check").write_text(
        f'test "$(tr -d "\\0")" = {PASSWORD} && test "$PAM_RHOST" = {HOST}\n')
    (tmp_path / "pgbouncer").write_text(
        f"auth required pam_exec.so expose_authtok /bin/sh {tmp_path}/check\n"
        "account required pam_succeed_if.so quiet user != locked\n")
    pooler = eddypool(threads=threads, auth_type="pam", userlist={},
                      env={"EDDYPOOL_PAM_DIR": tmp_path})
    assert pooler.connect(user="scram_user").execute("SELECT user").fetchone() == ("scram_user",)
    assert attempt(pooler, "scram_user", "wrong") == "PAM authentication failed"
    assert attempt(pooler, "locked", PASSWORD) == "PAM authentication failed"
    pooler.process.wait_for_log(r"pam_acct_mgmt\(\) failed")
