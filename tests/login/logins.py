"""Secrets in PostgreSQL's forms, and what becomes of an attempt to log in."""

import base64
import hashlib
import hmac
import ssl

from tests.support import wire

AUTH_OK, AUTH_PASSWORD, AUTH_MD5, AUTH_SASL = 0, 3, 5, 10


def md5_secret(user, password):
    return "md5" + hashlib.md5((password + user).encode()).hexdigest()


def scram_secret(password, iterations=64):
    salt = b"sixteen byte sal"
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, iterations)
    stored = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    parts = (salt, stored, hmac.digest(salted, b"Server Key", "sha256"))
    return "SCRAM-SHA-256${}:{}${}:{}".format(
        iterations, *(base64.b64encode(part).decode() for part in parts))


def stored_secret(db, role):
    return db.value("SELECT rolpassword FROM pg_authid WHERE rolname = %s", [role])


def forced_user(db):
    """[databases] in which any user who logs in reaches the server."""
    return {db.dbname: f"{db.conninfo} user=trust_user"}


def tls_settings(certificates, mode="require"):
    return {"client_tls_sslmode": mode, "client_tls_ca_file": certificates.ca,
            "client_tls_cert_file": certificates.server.cert,
            "client_tls_key_file": certificates.server.key}


def tls_context(certificates, identity=None):
    context = ssl.create_default_context(cafile=certificates.ca)
    if identity:
        context.load_cert_chain(identity.cert, identity.key)
    return context


def over_unix_socket(pooler):
    """A client there. The socket opens a moment after the port that a start waits for."""
    pooler.process.wait_for_log("process up")
    return wire.Client(str(pooler.folder), pooler.port)


def attempt(pooler, user, password="", *, unix=False, tls=None, **parameters):
    """The pooler's refusal, or "ok"."""
    with over_unix_socket(pooler) if unix else pooler.socket() as client:
        if tls:
            client.start_tls(tls)
        try:
            client.login({"user": user, "database": pooler.dbname, **parameters}, password)
        except wire.Refused as refusal:
            return refusal.message
        return "ok"


def begin_login(pooler, user):
    """A client that has sent its start-up packet, and the method that it was asked for."""
    client = pooler.socket()
    client.send(wire.startup({"user": user, "database": pooler.dbname}))
    request = client.read()
    assert request.kind == "R", request
    return client, int.from_bytes(request.body[:4], "big")


def sasl_start(text=b"n,,n=,r=nonce", size=None, mechanism="SCRAM-SHA-256"):
    size = len(text) if size is None else size
    return wire.message("p", wire.string(mechanism) + size.to_bytes(4, "big", signed=True) + text)


def last_words(client, *messages):
    """Sends, and gives the text of the FATAL error with which the pooler then closes."""
    client.send(*messages)
    error = client.read_to_end().error
    assert (error.get("S"), error.get("C")) == ("FATAL", "08P01"), error
    return error["M"]
