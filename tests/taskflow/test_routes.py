"""What each route answers, on one thread and on several."""

import base64
import csv
import gzip
import hashlib
import io
import itertools
import json
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.process import run
from tests.support.wait import wait_until
from tests.taskflow.harness import OPENAPI, token_of

MIB = 1 << 20
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


def test_register_and_log_in(api):
    user = {"email": "New@Example.com", "name": "é" * 100, "password": "🔑" * 18}
    made = api.call("POST /api/users", user, 201, user=None).json
    assert (made["email"], made["name"]) == ("new@example.com", user["name"])
    stored = api.db.value("SELECT password_hash FROM users WHERE id = %s", [made["id"]])
    assert stored.startswith("$2b$10$")
    api.call("POST /api/users", {**user, "email": "NEW@example.com"}, 409, user=None)
    assert api.db.value("SELECT count(*) FROM projects WHERE name = 'Personal'") == 1

    login = {"email": "new@EXAMPLE.com", "password": user["password"]}
    token = api.call("POST /api/login", login, user=None).json["token"]
    claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    assert claims == {"sub": str(made["id"]), "iat": claims["exp"] - 3600, "exp": claims["exp"]}
    route = f"GET /api/projects/{made['projectId']}"
    project = api.call(route, authorization=f"Bearer {token}").json
    assert (project["name"], project["members"]) == (
        "Personal", [{"id": made["id"], "name": user["name"]}])

    wrong = [{"password": "x"}, {"password": user["password"] + "x"}, {"email": "nobody"}]
    assert len({api.call("POST /api/login", login | each, 401).body for each in wrong}) == 1


def test_bad_registrations_name_their_field(api):
    good = {"email": "a@b", "name": "n", "password": "12345678"}
    bad = {"email": ["", "ab", "@b", "a@", "a@b@c", "a b@c", "é@b", "a@" + "b" * 253, 1],
           "name": ["", "n" * 101, None, "a\0"], "password": ["1234567", "é" * 37, "1234567\ud800"]}
    for field, values in bad.items():
        for value in values:
            assert api.faulty_field("POST /api/users", good | {field: value}) == field
    for email, password in [("", "x"), ("a", ""), ("a", "x" * 73)]:
        api.call("POST /api/login", {"email": email, "password": password}, 422)


def test_every_other_route_needs_a_valid_token(api):
    for path, item in OPENAPI["paths"].items():
        for method, operation in item.items():
            if method != "parameters" and "security" not in operation:
                reply = api.call(f"{method.upper()} {path.format(id='x')}", b"{", 401, user=None)
                assert reply.headers["WWW-Authenticate"] == "Bearer"
    good = {"sub": "1", "exp": int(time.time()) + 600}
    api.call("GET /api/tasks", authorization=f"bearer {token_of(good)}")
    for token in ["a.b.c", token_of(good | {"exp": 1}), token_of({"sub": "1"}),
                  token_of(good, secret="other"), token_of(good, algorithm="none"),
                  token_of(good | {"sub": "0"}), token_of(good | {"sub": 1})]:
        api.call("GET /api/tasks", expect=401, authorization=f"Bearer {token}")


def test_one_task(api):
    assert api.call("GET /api/tasks/7").json == {
        "id": 7, "title": "Préparer la démo ☕ #7", "status": "todo", "dueAt": None,
        "description": "Agree on the scope with the team and write down what was decided"
                       " for item 7",
        "createdAt": "2025-01-01T00:01:10.049Z", "updatedAt": "2025-01-01T07:01:10.049Z",
        "author": {"id": 7, "name": "Ada Okafor"}, "assignee": {"id": 9, "name": "Mei Tanaka"},
        "project": {"id": 1, "name": "Project 1"}, "tags": ["docs", "frontend", "urgent"]}
    for bad in ["0", "07", "+7", "-7", "7.0", "x", "2147483648"]:
        api.call(f"GET /api/tasks/{bad}", expect=400)


def test_what_is_not_the_callers_is_missing(api):
    for task, project in [(4, 3), (2147483647, 2147483647)]:
        for route, body in [("GET /api/tasks/%d", None), ("PATCH /api/tasks/%d", {"title": "t"}),
                            ("DELETE /api/tasks/%d", None), ("GET /api/tasks/%d/thumbnail", None),
                            ("POST /api/tasks/%d/assign", {"assigneeId": None})]:
            api.call(route % task, body, 404)
        api.call(f"PUT /api/tasks/{task}/attachment", PNG_SIGNATURE, 404, content_type="image/png")
        api.call("POST /api/tasks", {"projectId": project, "title": "t"}, 404)
        for rest in ["", "/report", "/export.csv"]:
            api.call(f"GET /api/projects/{project}{rest}", expect=404)


def test_pages_follow_each_other(api):
    for query, condition in [("", "IN (1, 2)"), ("&project=2", "= 2"), ("&project=3", "= 0"),
                             ("&status=done&other=", "IN (1, 2) AND status = 'done'")]:
        ids, after = [], 900
        while after is not None:
            page = api.call(f"GET /api/tasks?limit=50&after={after}{query}").json
            ids += [task["id"] for task in page["items"]]
            after = page["next"]
            assert after is None or (after, len(page["items"])) == (ids[-1], 50)
        assert ids == api.db.value(
            "SELECT array(SELECT id FROM tasks"
            f" WHERE id > 900 AND project_id {condition} ORDER BY id)")
    assert api.call("GET /api/tasks?project=1&after=1197&limit=1").json["next"] is None
    first = api.call("GET /api/tasks").json["items"]
    assert len(first) == 20 and first[0] == api.call("GET /api/tasks/1").json
    for bad in ["limit=0", "limit=101", "limit=", "limit=01", "limit=1&limit=1", "after=-1",
                "project=0", "status=", "status=Done", "status=todo&status=todo"]:
        api.call(f"GET /api/tasks?{bad}", expect=400)


def test_create(api):
    reply = api.call("POST /api/tasks", {"projectId": 2, "title": "t"}, 201)
    task = reply.json
    assert api.call(f"GET {reply.headers['Location']}").json == task
    assert task == task | {"description": "", "status": "todo", "dueAt": None, "tags": [],
                           "assignee": None, "author": {"id": 1, "name": "Demo User"}}

    fields = {"title": "🚀" * 200, "description": "\"\\\n\x01'" * 2000, "status": "done"}
    task = api.create(**fields, dueAt="2030-01-01T00:00:00.999999999+23:30",
                      tags=["null", "a-", "a", "9"])
    assert task == api.call(f"GET /api/tasks/{task['id']}").json == task | fields
    assert (task["dueAt"], task["tags"]) == ("2029-12-31T00:30:00.999Z", ["9", "a", "a-", "null"])


def test_bad_tasks_name_their_field(api):
    bad = {
        "projectId": [0, "2", 1.5, 2**31, 10**30, None, True],
        "title": ["", "x" * 201, None, 1, "\0", "\udc00"],
        "description": [None, "x" * 10001],
        "status": ["", "Todo", None],
        "dueAt": ["", 1, "1999-12-31T23:59:59Z", "3000-01-01T00:00:00Z", "2030-02-30T00:00:00Z",
                  "2030-01-01t00:00:00Z", "2030-01-01T00:00:00", "2030-06-30T23:59:60Z"],
        "tags": [None, "a", [""], ["A"], ["-a"], ["a\n"], ["a" * 33], ["a", "a"], [1],
                 list("abcdefghijk")],
        "assigneeId": [1],
    }
    for field, values in bad.items():
        for value in values:
            body = {"projectId": 2, "title": "t", field: value}
            assert api.faulty_field("POST /api/tasks", body) == field
    for body, field in [({"projectId": 2}, "title"), ([], ""), (b"null", "")]:
        assert api.faulty_field("POST /api/tasks", body) == field


def test_bad_bodies(api):
    for body in [b"", b"{", b"{}{}", b'{"title": "\xff"}', b"[" * 60000]:
        api.call("POST /api/tasks", body, 400)
    good = b'{"projectId": 2, "title": "t"}'
    for content_type in [None, "text/plain", "application/jsonx"]:
        api.call("POST /api/tasks", good, 415, content_type=content_type)
    api.call("POST /api/tasks", good.ljust(65536), 201,
             content_type="Application/JSON; charset=utf-8")
    api.call("POST /api/tasks", good.ljust(65537), 413)


def test_patch_changes_only_what_it_names(api):
    task = api.create(description="d", dueAt="2030-01-01T00:00:00Z", tags=["a", "b"])
    route = f"PATCH /api/tasks/{task['id']}"
    for change in [{"title": "x"}, {"tags": ["b", "c"]}, {"dueAt": None}, {"tags": []},
                   {"description": "", "status": "doing", "dueAt": "2040-01-01T00:00:00.000Z"}]:
        api.db.sql("UPDATE tasks SET updated_at = '2000-01-01' WHERE id = %s", [task["id"]])
        changed = api.call(route, change).json
        assert changed["updatedAt"] >= task["createdAt"]
        assert changed == task | change | {"updatedAt": changed["updatedAt"]}
        task = changed
    for bad in [{}, {"projectId": 1}, {"title": None}]:
        assert api.call(route, bad, 422).json["errors"]


def test_assignments_form_one_history(api):
    task = api.create()["id"]
    route = f"POST /api/tasks/{task}/assign"
    api.call(route, {"assigneeId": 2}, 409)
    api.call(route, {}, 422)
    assignees = [11, 11, None, 12, 1, 13] * 2
    with ThreadPoolExecutor(6) as executor:
        replies = executor.map(lambda each: api.call(route, {"assigneeId": each}).json, assignees)
    assert [reply["assignee"] and reply["assignee"]["id"] for reply in replies] == assignees
    history = api.db.sql("SELECT old_assignee_id, new_assignee_id FROM task_history"
                         " WHERE task_id = %s AND actor_id = 1 ORDER BY id", [task])
    assert len(history) == len(assignees)
    assert [old for old, _ in history] == [None] + [new for _, new in history[:-1]]


def test_attachments_and_thumbnails(api, tmp_path):
    task = api.create(tags=["a"])["id"]
    put, thumbnail = f"PUT /api/tasks/{task}/attachment", f"GET /api/tasks/{task}/thumbnail"
    api.call(thumbnail, expect=404)
    for kind, size, shrunk in [("png", "400x100", (200, 50)), ("jpeg", "30x20", (30, 20))]:
        run("convert", "-size", size, "xc:red", tmp_path / f"image.{kind}")
        image = (tmp_path / f"image.{kind}").read_bytes()
        assert api.call(put, image, content_type=f"image/{kind}").json == {
            "taskId": task, "contentType": f"image/{kind}", "size": len(image),
            "sha256": hashlib.sha256(image).hexdigest()}
        assert struct.unpack("!II", api.call(thumbnail).body[16:24]) == shrunk

    api.call(put, image, 415, content_type="image/gif")
    for bad in [b"", PNG_SIGNATURE[:5], image]:
        api.call(put, bad, 422, content_type="image/png")
    with api.open(put, content_type="image/png", content_length=10 * MIB + 1) as too_large:
        too_large.read().problem(413)
    assert (api.attachments / str(task)).read_bytes() == image

    api.call(put, PNG_SIGNATURE.ljust(10 * MIB), content_type="image/png")
    api.call(thumbnail, expect=422)
    api.call(f"POST /api/tasks/{task}/assign", {"assigneeId": 1})
    api.call(f"DELETE /api/tasks/{task}", expect=204)
    api.call(f"GET /api/tasks/{task}", expect=404)
    wait_until(lambda: not list(api.attachments.iterdir()), "no file to be left")


def test_a_project_is_cached_for_its_members_only(api):
    project = api.call("GET /api/projects/5", user=41).json
    assert [member["id"] for member in project["members"]] == list(range(41, 51))
    assert (project["name"], project["createdAt"]) == ("Project 5", "2024-06-01T00:00:00.000Z")
    api.db.sql("UPDATE projects SET name = 'Renamed' WHERE id = 5")
    assert api.call("GET /api/projects/5", user=41).json == project
    api.call("GET /api/projects/5", expect=404)


def levenshtein(a, b):
    row = list(range(len(b) + 1))
    for i, letter in enumerate(a, 1):
        above, row = row, [i]
        for j, other in enumerate(b):
            row.append(min(above[j] + (letter != other), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def test_report(api):
    for title in ["kitten", "sitting", "🚀itten", "x" * 64 + "a", "x" * 64 + "bc", "mitten", "k"]:
        api.create(user=61, projectId=7, title=title, status="doing")
    tasks = api.db.sql("SELECT id, left(title, 64) FROM tasks WHERE project_id = 7 ORDER BY id")
    pairs = sorted((levenshtein(x, y), a, b) for (a, x), (b, y) in itertools.combinations(tasks, 2))
    assert api.call("GET /api/projects/7/report", user=61).json == {
        "projectId": 7, "total": 8, "byStatus": {"todo": 1, "doing": 7, "done": 0},
        "similar": [{"a": a, "b": b, "distance": distance} for distance, a, b in pairs[:10]]}
    large = api.call("GET /api/projects/1/report").json
    assert large["total"] == 600 and min(pair["a"] for pair in large["similar"]) > 200
    assert api.call("GET /api/projects/900/report", user=9000).json["similar"] == []


def test_export(api):
    reply = api.call("GET /api/projects/1/export.csv", accept_encoding="gzip;q=0")
    assert reply.headers["Content-Type"] == "text/csv; charset=utf-8"
    assert reply.headers["Content-Disposition"] == 'attachment; filename="project-1.csv"'
    assert reply.headers["Vary"] == "Accept-Encoding"
    text = reply.body.decode()
    assert text.startswith("id,title,status,dueAt,author,assignee,tags\r\n1,Revisar")
    assert ('\r\n5,"Rename ""draft"", then publish #5",done,2025-02-06T17:00:00.000Z,'
            "José Smith,,backend docs\r\n") in text
    rows = list(csv.reader(io.StringIO(text)))[1:]
    assert [int(row[0]) for row in rows] == list(range(1, 1200, 2))
    assert (rows[3][3], rows[4][1], rows[5][1][:4]) == ("", "'=SUM(A1:A9) #9", "'-5%")
    packed = api.call("GET /api/projects/1/export.csv", accept_encoding="br, GZIP;q=0.5")
    assert packed.headers["Content-Encoding"] == "gzip"
    assert gzip.decompress(packed.body) == reply.body
    assert api.call("GET /api/projects/900/export.csv", user=9000).body.count(b"\r\n") == 1


def test_unknown_paths_and_methods(api):
    api.call("GET /api/nothing", expect=404)
    api.call("GET /metrics", expect=404)
    allowed = api.call("PUT /api/tasks/1", expect=405).headers["Allow"]
    assert set(allowed.split(", ")) == {"GET", "HEAD", "PATCH", "DELETE"}
    assert api.admin.get("/api/tasks", {"Host": "localhost"}).status == 404
    assert api.get("/openapi.json").json == OPENAPI


def test_health_and_metrics(api):
    for port, path in itertools.product([api, api.admin], ["/live", "/ready"]):
        assert port.get(path).json == {"ok": True}
    api.call("GET /api/tasks/1")
    route = {"method": "GET", "route": "/api/tasks/:id"}
    wait_until(lambda: api.metric("http_requests_total", **route, status=200))
    assert api.metric("http_request_duration_seconds_count", **route) > 0
    wait_until(lambda: api.metric("event_loop_lag_seconds_count"))
    assert api.metric("process_resident_memory_bytes") > MIB
    assert api.metric("db_pool_connections") > 0
    assert b"\ndb_pool_waiting " in api.admin.get("/metrics").body


def test_pipelined_requests_take_effect_in_order(api):
    path = f"/api/tasks/{api.create()['id']}"
    with api.open("HEAD /api/projects/1/export.csv", f"HEAD {path}", f"DELETE {path}",
                  f"GET {path}") as client:
        client.socket.shutdown(socket.SHUT_WR)
        assert [client.read_head().status for _ in range(4)] == [200, 200, 204, 404]
    assert api.get("/live", {"Padding": "x" * 16384}).status == 431
