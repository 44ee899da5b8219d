"""TLS towards clients and towards servers."""

import ssl

import pytest

from tests.login.logins import attempt, last_words, over_unix_socket, tls_context, tls_settings
from tests.support import wire
from tests.support.certificates import Authority
from tests.support.process import run


@pytest.fixture(scope="module")
def strangers(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("strangers"))


def outcome(pooler, tls=None, **options):
    try:
        return attempt(pooler, "postgres", tls=tls, **options)
    except (ssl.SSLError, EOFError, ConnectionError):
        return "no handshake"


def change(pooler, **settings):
    """Reloads over the Unix socket, which needs no TLS."""
    pooler.settings |= settings
    pooler.write_files()
    with over_unix_socket(pooler) as console:
        console.login({"user": "pgbouncer"}).must("RELOAD")


def test_each_client_sslmode(eddypool, certificates, strangers, threads):
    pooler = eddypool(threads=threads, **tls_settings(certificates, "disable"))
    client = pooler.socket()
    client.send(wire.SSL_REQUEST)
    assert client.socket.recv(1) == b"N"

    anonymous = tls_context(certificates)
    known = tls_context(certificates, certificates.issue("anyone"))
    foreign = tls_context(certificates, strangers.issue("anyone"))
    for mode, without_tls, without_certificate in [
        ("allow", "ok", "ok"), ("prefer", "ok", "ok"), ("require", "SSL required", "ok"),
        ("verify-ca", "SSL required", "no handshake"),
        ("verify-full", "SSL required", "no handshake"),
    ]:
        change(pooler, client_tls_sslmode=mode)
        assert [outcome(pooler, tls) for tls in (None, anonymous, known)] == [
            without_tls, without_certificate, "ok"], mode
    assert outcome(pooler, foreign) == "no handshake"
    assert outcome(pooler, unix=True) == "ok"
    pooler.process.wait_for_log(r"login attempt: .* tls=TLSv1\.3/")
    pooler.process.wait_for_log("TLS handshake error: ")


def test_libpq_with_scram_and_a_cancel(eddypool, db, certificates):
    pooler = eddypool(auth_type="scram-sha-256", **tls_settings(certificates))
    connection = pooler.connect(sslmode="verify-full", sslrootcert=certificates.ca)
    connection.pgconn.send_query(b"SELECT pg_sleep(600)")
    db.wait_for_backends("wait_event = 'PgSleep'")
    connection.cancel()
    assert b"canceling statement" in connection.pgconn.get_result().error_message


def test_auth_type_cert(eddypool, certificates, threads):
    pooler = eddypool(threads=threads, auth_type="cert",
                      **tls_settings(certificates, "verify-full"))
    tls = tls_context(certificates, certificates.issue("trust_user"))
    assert attempt(pooler, "trust_user", tls=tls) == "ok"
    assert attempt(pooler, "postgres", tls=tls) == "certificate authentication failed"


def test_direct_tls_needs_alpn(eddypool, certificates, threads):
    pooler = eddypool(threads=threads, **tls_settings(certificates))

    def connect(*protocols):
        context = tls_context(certificates)
        context.set_alpn_protocols(protocols)
        client = pooler.socket()
        client.socket = context.wrap_socket(client.socket, server_hostname="localhost")
        return client

    client = connect("postgresql").login({"user": "postgres", "database": pooler.dbname})
    assert client.value("SELECT 1") == "1"
    assert last_words(connect()) == 'direct TLS requires the ALPN protocol "postgresql"'
    assert last_words(connect("postgresql"), wire.SSL_REQUEST) == "SSL req inside SSL"
    with pytest.raises(ssl.SSLError):
        connect("h2")


def test_plain_bytes_behind_the_request_are_refused(eddypool, certificates):
    pooler = eddypool(**tls_settings(certificates))
    assert last_words(pooler.socket(), wire.SSL_REQUEST, wire.startup({"user": "postgres"})) == (
        "received unencrypted data after SSL request")


def test_protocols_and_ciphers(eddypool, certificates):
    pooler = eddypool(client_tls13_ciphers="TLS_CHACHA20_POLY1305_SHA256",
                      client_tls_ciphers="ECDHE-ECDSA-AES128-GCM-SHA256",
                      client_tls_ecdhcurve="prime256v1", **tls_settings(certificates))

    def agreed():
        client = pooler.socket()
        client.start_tls(tls_context(certificates))
        return client.login({"user": "postgres", "database": pooler.dbname}).socket.cipher()[0]

    assert agreed() == "TLS_CHACHA20_POLY1305_SHA256"
    pooler.process.wait_for_log("login attempt: .*ECDH=(prime256v1|secp256r1|P-256)")
    change(pooler, client_tls_protocols="tlsv1.2")
    assert agreed() == "ECDHE-ECDSA-AES128-GCM-SHA256"


def test_dheparams(eddypool, tmp_path):
    if "Kx=DH " not in run("openssl", "ciphers", "-v", "ALL").stdout:
        pytest.skip("this build of OpenSSL has no DHE cipher suites")
    identity = tmp_path / "rsa.pem"
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost",
        "-keyout", identity, "-out", identity)
    pooler = eddypool(client_tls_sslmode="require", client_tls_cert_file=identity,
                      client_tls_key_file=identity, client_tls_protocols="tlsv1.2",
                      client_tls_ciphers="DHE-RSA-AES128-GCM-SHA256")
    context = ssl.create_default_context(cafile=identity)
    context.set_ciphers("DHE")
    assert outcome(pooler, context) == "ok"
    change(pooler, client_tls_dheparams="none")
    assert outcome(pooler, context) == "no handshake"


def test_a_reload_brings_a_new_certificate(eddypool, certificates, strangers, threads):
    pooler = eddypool(threads=threads, **tls_settings(certificates))
    earlier = pooler.connect(sslmode="require")
    change(pooler, **tls_settings(strangers))
    assert outcome(pooler, tls_context(strangers)) == "ok"
    assert outcome(pooler, tls_context(certificates)) == "no handshake"
    assert earlier.execute("SELECT 1").fetchone() == (1,)


def test_settings_that_do_not_fit_together(eddypool, certificates):
    for settings, cause in [
        ({"client_tls_sslmode": "require"}, "client_tls_cert_file must be set"),
        (tls_settings(certificates, "verify-ca") | {"client_tls_ca_file": None},
         "requires client_tls_ca_file"),
        (tls_settings(certificates) | {"auth_type": "cert"}, "auth_type=cert requires"),
    ]:
        pooler = eddypool(start=False, **settings)
        assert cause in run(pooler.program, "--check", pooler.ini, expect=1).stderr


def server_session(pooler, name):
    try:
        reply = pooler.raw(database=name).query(
            "SELECT ssl, client_dn, cipher FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
    except wire.Refused:
        return None
    return reply.rows[0] if reply.rows else None


@pytest.mark.parametrize("mode, encrypted, trusts_strangers, ignores_name", [
    ("disable", "f", True, True), ("allow", "f", True, True), ("prefer", "t", True, True),
    ("require", "t", None, True), ("verify-ca", "t", False, True),
    ("verify-full", "t", False, False)])
def test_each_server_sslmode(eddypool, db, certificates, strangers, mode, encrypted,
                             trusts_strangers, ignores_name):
    # The certificate is not for this spelling of the server's address.
    misnamed = f"host=::ffff:{db.host} port={db.port} dbname={db.dbname}"
    pooler = eddypool(threads=4, server_tls_sslmode=mode, server_tls_ca_file=certificates.ca,
                      databases={"misnamed": misnamed, "later": db.conninfo})
    assert server_session(pooler, db.dbname)[0] == encrypted
    assert bool(server_session(pooler, "misnamed")) == ignores_name
    if trusts_strangers is not None:
        pooler.reload(server_tls_ca_file=strangers.ca)
        assert bool(server_session(pooler, "later")) == trusts_strangers


def test_a_certificate_and_ciphers_towards_the_server(eddypool, db, certificates, threads):
    own = certificates.issue("pooler")
    new, old = "TLS_CHACHA20_POLY1305_SHA256", "ECDHE-ECDSA-AES128-GCM-SHA256"
    pooler = eddypool(threads=threads, server_tls_sslmode="require", server_tls_cert_file=own.cert,
                      server_tls_key_file=own.key, server_tls13_ciphers=new, server_tls_ciphers=old,
                      databases={"later": db.conninfo})
    assert server_session(pooler, db.dbname) == ("t", "/CN=pooler", new)
    pooler.reload(server_tls_protocols="tlsv1.2")
    assert server_session(pooler, "later") == ("t", "/CN=pooler", old)


def test_allow_turns_to_tls_if_the_server_insists(eddypool, new_cluster):
    server = new_cluster()
    (server.data / "pg_hba.conf").write_text("hostssl all all all trust\n")
    server.restart()
    assert server_session(eddypool(server, server_tls_sslmode="allow"), server.dbname)[0] == "t"
