import base64
import hmac
import json
import time

import pytest

from tests.support.wait import wait_until

SECRET = b"0123456789abcdef0123456789abcdef"
ORIGIN = {"Origin": "https://app.example"}


def encode(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def sign(text, secret=SECRET):
    return f"{text}.{encode(hmac.digest(secret, text.encode(), 'sha256'))}"


def token(header=None, secret=SECRET, **claims):
    claims = {"sub": "7", "iss": "us", "aud": "api", "exp": 4e9, **claims}
    parts = [header or {"alg": "HS256"}, {k: v for k, v in claims.items() if v is not None}]
    return sign(".".join(encode(json.dumps(part).encode()) for part in parts), secret)


def bearer(text):
    return {"Authorization": f"bearer {text}"}


def test_middleware_runs_outside_in_and_sees_the_result(web):
    reply = web.get("/outer/x")
    assert (reply.json["trail"], reply.json["name"]) == ("abc", "x")
    assert web.get("/outer/x?n=").headers.get_all("X-Seen") == ["c 400", "b 400", "a 400"]


@pytest.mark.parametrize("padding", ["", "?", "??", ">>>~~~"])
def test_a_foreign_token_is_accepted_and_then_remembered(web, padding):
    headers = bearer(token(aud=["other", "api"], nbf=1, exp=1e300, padding=padding))
    for _ in range(2):
        seen = web.get("/api/me", headers).json
        assert (seen["subject"], seen["claims"]["padding"]) == ("7", padding)


def test_our_token_is_standard(web):
    text = web.get("/token").body.decode()
    assert text == sign(text.rsplit(".", 1)[0])
    claims = web.get("/api/me", bearer(text)).json["claims"]
    assert claims == {"sub": 'ann "é"', "iat": claims["iat"], "exp": claims["iat"] + 600,
                      "iss": "us", "aud": "api", "admin": True}


BAD_TOKENS = {
    "empty": "", "dots": "..", "one part": "abc", "four parts": token() + ".x",
    "padded": token() + "=", "cut": token()[:-1], "other key": token(secret=b"x" * 32),
    "none": token({"alg": "none"}), "unsigned": token({"alg": "none"}).rsplit(".", 1)[0] + ".",
    "HS512": token({"alg": "HS512"}), "critical": token({"alg": "HS256", "crit": ["x"]}),
    "no expiry": token(exp=None), "text expiry": token(exp="4000000000"), "expired": token(exp=1),
    "early": token(nbf=3e9), "text start": token(nbf="1"), "issuer": token(iss="them"),
    "audience": token(aud=["web"]), "no audience": token(aud=None),
    "not JSON": sign(token().split(".")[0] + ".e"), "not an object": sign("W10.W10"),
}


@pytest.mark.parametrize("name", BAD_TOKENS)
def test_a_bad_token_is_refused(web, name):
    assert web.get("/api/me", bearer(token())).status == 200
    reply = web.get("/api/me", bearer(BAD_TOKENS[name]))
    reply.problem(401)
    assert reply.headers["WWW-Authenticate"] == "Bearer"


def test_a_remembered_token_still_expires(web):
    def accepted():
        headers = bearer(token(exp=time.time() + 0.3))
        return web.get("/api/me", headers).status == 200 and headers

    headers = wait_until(accepted)
    wait_until(lambda: web.get("/api/me", headers).status == 401)


def test_401_comes_before_413(web):
    web.request("PUT", "/api/me", b"x" * 11, {"Authorization": "Basic eA=="}).problem(401)
    web.request("PUT", "/api/me", b"x" * 11, bearer(token())).problem(413)


def test_a_preflight_needs_no_token(web):
    asking = {"Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": "x-a"}
    reply = web.request("OPTIONS", "/api/me", None, {**ORIGIN, **asking})
    assert reply.status == 204
    assert [reply.headers[f"Access-Control-Allow-{name}"]
            for name in ("Origin", "Methods", "Headers", "Credentials")
            ] == ["https://app.example", "PUT", "x-a", "true"]
    web.request("OPTIONS", "/api/me", None, {"Origin": "https://app.example.com", **asking}
                ).problem(403)
    web.request("OPTIONS", "/items/1", None, {**ORIGIN, **asking}).problem(405)


def test_even_a_refusal_has_cors_and_security_headers(web):
    headers = web.get("/api/me", ORIGIN).headers
    assert headers["Access-Control-Allow-Origin"] == "https://app.example"
    assert (headers["Access-Control-Expose-Headers"], headers["Vary"]) == ("Location", "Origin")
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert "Strict-Transport-Security" not in headers
    headers = web.get("/api/me", {"Origin": "null", "X-Forwarded-Proto": "https"}).headers
    assert "Access-Control-Allow-Origin" not in headers and "Strict-Transport-Security" in headers


@pytest.mark.parametrize("hops, client", [
    ("", "127.0.0.1"), ("192.0.2.1", "192.0.2.1"), ("192.0.2.1:443", "192.0.2.1"),
    ("192.0.2.9, 192.0.2.1, 10.200.0.1,fd00::1", "192.0.2.1"),
    ("192.0.2.9, 10.127.0.1", "10.127.0.1"), ("[2001:db8::1]:80", "2001:db8::1"),
    ("192.0.2.9, junk, 10.200.0.1", "10.200.0.1"), ("/path", "127.0.0.1")])
def test_the_client_is_the_last_hop_that_is_not_trusted(web, hops, client):
    assert web.get("/describe/x", {"X-Forwarded-For": hops}).json["client"] == client


def test_no_proxy_is_trusted_by_default(own_web):
    claims = {"X-Forwarded-For": "192.0.2.1", "X-Forwarded-Proto": "https"}
    seen = own_web().get("/describe/x", claims).json
    assert (seen["client"], seen["secure"]) == ("127.0.0.1", False)


def test_the_rate_limit_counts_addresses_and_ipv6_networks(web):
    clients = ["2001:db8::1", "2001:db8::2", "2001:db8::3", "2001:db8:0:1::1", "192.0.2.1"]
    replies = [web.get("/limited/address", {"X-Forwarded-For": client}) for client in clients]
    assert [reply.status for reply in replies] == [200, 200, 429, 200, 200]
    assert [reply.headers["RateLimit-Remaining"] for reply in replies] == list("10011")
    assert 0 < int(replies[2].headers["Retry-After"]) <= 600


def test_the_rate_limit_takes_a_key(web):
    assert [web.get("/limited/user", {"X-User": "a"}).status for _ in range(3)] == [200, 200, 429]
    assert [web.get("/limited/user").status for _ in range(3)] == [200] * 3
