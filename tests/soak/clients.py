"""Seeded clients that know what each answer may be. Under faults a request may fail, and a write
that failed may have happened, but nothing else is excused."""

import itertools
import json
import random
import threading
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field

from tests.support import wire
from tests.support.web import encode_request
from tests.taskflow.harness import token_for

EXPORT = "/api/projects/1/export.csv"
STEADY = ["/api/projects/1", "/api/projects/1/report", "/api/tasks?project=1&limit=50",
          *(f"/api/tasks/{odd}" for odd in range(1, 40, 2))]


@contextmanager
def lost_connection_excused():
    try:
        yield
    except (ConnectionError, EOFError, wire.Refused):
        pass


class Client(threading.Thread):
    """Takes one of its STEPS, chosen by weight, after each pause."""

    def __init__(self, name, seed, pause):
        super().__init__(name=name, daemon=True)
        self.random = random.Random(f"{seed} {name}")
        self.pause = pause
        self.names = (f"{name}-{number}" for number in itertools.count())
        self.counts = Counter()
        self.turn = threading.Lock()  # hold it to keep the client still
        self.finished = threading.Event()
        self.error = None

    def run(self):
        try:
            while not self.finished.wait(self.random.uniform(0, 2 * self.pause)):
                step, = self.random.choices(list(self.STEPS), self.STEPS.values())
                with self.turn:
                    self.counts["answered" if getattr(self, step)() else "unanswered"] += 1
        except BaseException as error:
            self.error = error


@dataclass
class Task:
    """What the database may hold. A write in doubt can land at any time, so none follows it."""
    titles: set  # None stands for a task that is not there
    assignments: set = field(default_factory=lambda: {0})
    id: int = 0


class Member(Client):
    """Uses TaskFlow. Nobody changes project 1, whose answers are in `steady`."""

    STEPS = {"create": 3, "rename": 3, "assign": 3, "delete": 1, "read_own": 4, "read_steady": 5,
             "export": 1}

    def __init__(self, name, seed, pause, port, steady):
        super().__init__(name, seed, pause)
        self.port, self.steady = port, steady
        self.tasks = {}  # by description, which never changes
        self.writable = []
        self.connection = None

    def hang_up(self):
        if self.connection:
            self.connection.reset()
        self.connection = None

    def ask(self, method, path, body=None):
        """The reply, or None if the request failed or this client did not wait for it."""
        headers = {"Authorization": f"Bearer {token_for(1)}"}
        if body:
            headers["Content-Type"] = "application/json"
        request = encode_request(method, path, body and json.dumps(body).encode(), headers)
        manner, = self.random.choices(["plain", "slow", "cut", "vanishing"], [30, 2, 1, 2])
        cut = self.random.randrange(len(request)) if manner in ("slow", "cut") else len(request)
        with lost_connection_excused():
            self.connection = self.connection or self.port.connect()
            self.connection.send(request[:cut])
            if manner != "plain":
                time.sleep(self.random.choice([0, 0.001, 0.01, 0.1]))
            if manner in ("plain", "slow"):
                reply = self.connection.send(request[cut:]).read()
                whole = len(reply.body) == int(reply.headers.get("Content-Length", len(reply.body)))
                if whole and reply.status < 500:
                    return reply
        self.hang_up()
        return None

    def write(self, status, *request):
        reply = self.ask(*request)
        if reply:
            assert reply.status == status, (request, reply)
            self.counts["acknowledged writes"] += 1
        return reply

    @staticmethod
    def named(title):
        """The title and the tags are written by separate statements, and must agree."""
        return {"title": title, "tags": [tag_of(title)]}

    def create(self):
        name = next(self.names)
        task = self.tasks[name] = Task({name, None})
        body = {"projectId": 2, "description": name, **self.named(name)}
        if reply := self.write(201, "POST", "/api/tasks", body):
            task.titles, task.id = {name}, reply.json["id"]
            assert reply.json["title"] == name
            self.writable.append(task)
        return reply

    def take(self):
        return self.writable.pop(self.random.randrange(len(self.writable)))

    def rename(self):
        if not self.writable:
            return self.create()
        task, title = self.take(), next(self.names)
        task.titles.add(title)
        if reply := self.write(200, "PATCH", f"/api/tasks/{task.id}", self.named(title)):
            assert (reply.json["id"], reply.json["title"]) == (task.id, title)
            task.titles = {title}
            self.writable.append(task)
        return reply

    def assign(self):
        if not self.writable:
            return self.create()
        task, user = self.take(), self.random.randint(11, 20)
        count = max(task.assignments) + 1
        task.assignments.add(count)
        if reply := self.write(200, "POST", f"/api/tasks/{task.id}/assign", {"assigneeId": user}):
            assert (reply.json["id"], reply.json["assignee"]["id"]) == (task.id, user)
            task.assignments = {count}
            self.writable.append(task)
        return reply

    def delete(self):
        if not self.writable:
            return self.create()
        task = self.take()
        task.titles.add(None)
        if reply := self.write(204, "DELETE", f"/api/tasks/{task.id}"):
            task.titles = {None}
        return reply

    def read_own(self):
        if not self.writable:
            return self.create()
        task = self.random.choice(self.writable[-3:])
        if reply := self.ask("GET", f"/api/tasks/{task.id}"):
            assert reply.status == 200 and reply.json["title"] in task.titles, (task, reply)
            assert reply.json["tags"] == [tag_of(reply.json["title"])]
        return reply

    def read_steady(self, path=None):
        path = path or self.random.choice(STEADY)
        if reply := self.ask("GET", path):
            assert (reply.status, reply.body) == (200, self.steady[path]), path
        return reply

    def export(self):
        return self.read_steady(EXPORT)

    def audit(self, db):
        rows = db.sql("""SELECT description, title,
                                ARRAY(SELECT tag FROM task_tags WHERE task_id = t.id),
                                (SELECT count(*) FROM task_history WHERE task_id = t.id)
                         FROM tasks t WHERE description LIKE %s""", [f"{self.name}-%"])
        stored = {name: rest for name, *rest in rows}
        assert len(stored) == len(rows) and stored.keys() <= self.tasks.keys(), "a doubled write"
        for name, task in self.tasks.items():
            title, tags, assignments = stored.get(name, (None, None, None))
            assert title in task.titles, (name, task, title)
            if title is not None:
                assert tags == [tag_of(title)] and assignments in task.assignments, (name, task)


def tag_of(title):
    return f"tag-{int(title.rsplit('-', 1)[1]) % 50}"


class Neighbour(Client):
    """Uses the same pool directly, with settings of its own, cancels and abandoned transactions."""

    STEPS = {"read": 6, "insert": 3, "cancel": 1, "abandon": 1}
    TABLE = "CREATE TABLE notes (name text)"

    def __init__(self, name, seed, pause, pooler):
        super().__init__(name, seed, pause)
        self.pooler = pooler
        self.client = None
        self.acknowledged, self.in_doubt = set(), set()

    def hang_up(self):
        if self.client:
            self.client.reset()
        self.client = None

    def ask(self, *messages, meanwhile=lambda: None):
        """The reply, or None after any failure."""
        with lost_connection_excused():
            if not self.client:
                self.client = wire.Client(self.pooler.host, self.pooler.port).login({
                    "user": "postgres", "database": self.pooler.dbname,
                    "options": f"-c soak.owner={self.name} -c TimeZone=Asia/Tokyo"})
            self.client.send(*messages)
            meanwhile()
            reply = self.client.read_until("Z")
            if not reply.sqlstate:
                return reply
            assert reply.sqlstate[:2] in ("08", "57"), reply.error
        self.hang_up()
        return None

    def read(self):
        name = next(self.names)
        sql = "SELECT $1::text, current_setting('soak.owner')"
        if reply := self.ask(wire.extended(sql, name), wire.SYNC):
            assert [tuple(row) for row in reply.rows] == [(name, self.name)]
        return reply

    def insert(self):
        name = next(self.names)
        reply = self.ask(wire.extended("INSERT INTO notes VALUES ($1)", name), wire.SYNC)
        (self.acknowledged if reply else self.in_doubt).add(name)
        self.counts["acknowledged writes"] += bool(reply)
        return reply

    def cancel(self):
        def soon():
            time.sleep(self.random.uniform(0, 0.03))
            self.client.cancel().close()
        return self.ask(wire.query("SELECT pg_sleep(0.02)"), meanwhile=soon)

    def abandon(self):
        reply = self.ask(wire.query(f"BEGIN; INSERT INTO notes VALUES ('{next(self.names)}')"))
        self.hang_up()
        return reply

    def audit(self, db):
        names = [name for name, in db.sql("SELECT name FROM notes WHERE name LIKE %s",
                                          [f"{self.name}-%"])]
        assert len(set(names)) == len(names), "a doubled write"
        assert self.acknowledged <= set(names) <= self.acknowledged | self.in_doubt
