"""TaskFlow as a black box. Every reply is checked against its OpenAPI document."""

import base64
import hmac
import json
import re
import time
from http import HTTPStatus

import jsonschema

from tests.support import paths
from tests.support.process import run
from tests.support.web import Service, encode_request

SOURCE = paths.ROOT / "apps" / "taskflow"
OPENAPI = json.loads((SOURCE / "openapi.json").read_text())
SECRET = "a secret that has at least 32 bytes"


def migrate(database, **options):
    return run(paths.program("taskflow"), "migrate", env={"DATABASE_URL": database.url}, **options)


def load_sample(database, tasks):
    migrate(database)
    database.tool("psql", "-v", f"tasks={tasks}", "-f", SOURCE / "sample-data.sql")


def token_of(claims, secret=SECRET, algorithm="HS256"):
    def encode(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")
    signed = b".".join(encode(json.dumps(part).encode()) for part in ({"alg": algorithm}, claims))
    return (signed + b"." + encode(hmac.digest(secret.encode(), signed, "sha256"))).decode()


def token_for(user):
    return token_of({"sub": str(user), "exp": int(time.time()) + 3600})


def check_against_openapi(method, path, reply):
    item = OPENAPI["paths"].get(re.sub(r"(?<=s/)[^/]+", "{id}", path.split("?")[0]), {})
    response = {"$ref": "Problem"}
    if method.lower() in item:
        responses = item[method.lower()]["responses"]
        response = responses["5XX" if reply.status >= 500 else str(reply.status)]
    if "$ref" in response:
        response = OPENAPI["components"]["responses"]["Problem"]
        assert reply.json["status"] == reply.status
        assert reply.status in (413, 422) or reply.json["title"] == HTTPStatus(reply.status).phrase
        assert "SELECT" not in reply.json["detail"]
    if "content" not in response:
        assert reply.body == b""
    elif schema := response["content"][reply.headers.get_content_type()].get("schema"):
        validator = jsonschema.Draft202012Validator({**schema, "components": OPENAPI["components"]})
        validator.validate(reply.json)


class TaskFlow(Service):
    def __init__(self, url, **env):
        super().__init__(paths.program("taskflow"), DATABASE_URL=url, JWT_SECRET=SECRET,
                         PGSSLMODE="disable", **env)

    def call(self, route, body=None, expect=200, user=1, **headers):
        """`route` is like "GET /live". A body that is not bytes is sent as JSON. A header whose
        value is None is left out."""
        method, path = route.split(" ")
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        usual = {"authorization": user and f"Bearer {token_for(user)}",
                 "content_type": None if body is None else "application/json"}
        reply = self.request(method, path, body, {
            name.replace("_", "-"): value for name, value in {**usual, **headers}.items() if value})
        assert expect in (None, reply.status), (route, body and body[:200], reply.body[:500])
        check_against_openapi(method, path, reply)
        return reply

    def create(self, user=1, **fields):
        body = {"projectId": 2, "title": "New", **fields}
        return self.call("POST /api/tasks", body, 201, user).json

    def faulty_field(self, route, body):
        return self.call(route, body, 422).json["errors"][0]["field"]

    def open(self, *routes, **headers):
        """A connection on which the heads of these requests have been sent."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers["Authorization"] = f"Bearer {token_for(1)}"
        return self.connect().send(
            b"".join(encode_request(*route.split(" "), headers=headers) for route in routes))
