"""Clients that keep writing and reading through a failure, and remember what they were told."""

import itertools
import os
import signal
import threading
from collections import Counter
from typing import Optional

import psutil

from tests.support import wire
from tests.support.endpoint import Endpoint
from tests.support.pooler import Pooler
from tests.support.postgres import Cluster
from tests.support.wait import wait_until

# No unique index, so that a write that was replayed shows.
LEDGER = "CREATE TABLE ledger (token int)"
_TOKENS = itertools.count()


class Load:
    """Each client sends plain inserts, transactions and reads, and logs in again when cut off."""

    def __init__(self, endpoint: Endpoint, clients: int = 6) -> None:
        self.acknowledged: list[int] = []
        self.errors: list[dict[str, str]] = []
        self.wrong_answers: list[wire.Reply] = []
        self._endpoint = endpoint
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(clients)]
        for thread in self._threads:
            thread.start()

    def __enter__(self) -> "Load":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def wait_for_writes(self, count: int = 30) -> None:
        goal = len(self.acknowledged) + count
        wait_until(lambda: len(self.acknowledged) >= goal, "writes to succeed")

    def wait_for_error(self, text: str = "") -> None:
        wait_until(lambda: any(text in error["M"] for error in self.errors), f"an error: {text}")

    def check(self, server: Endpoint) -> None:
        """Stops. Each acknowledged write must be on `server`, and no write there twice."""
        self.stop()
        stored = Counter(token for (token,) in server.sql("SELECT token FROM ledger"))
        assert [token for token in self.acknowledged if token not in stored] == []
        assert [token for token, count in stored.items() if count > 1] == []
        assert self.wrong_answers == []

    def _work(self) -> None:
        target = self._endpoint
        while not self._stopping.wait(0.01):
            try:
                with wire.Client(target.host, target.port) as client:
                    client.login({"user": target.user, "database": target.dbname}, target.password)
                    while not self._stopping.wait(0.005) and self._round(client):
                        pass
            except wire.Refused as refusal:
                self.errors.append({"C": refusal.sqlstate or "", "M": refusal.message})
            except (EOFError, OSError):
                pass

    def _round(self, client: wire.Client) -> bool:
        token = next(_TOKENS)
        insert = f"INSERT INTO ledger VALUES ({token})"
        if not all(self._send(client, sql) for sql in
                   ([insert] if token % 2 else ["BEGIN", insert, "COMMIT"])):
            return False
        self.acknowledged.append(token)
        reply = self._send(client, f"SELECT token FROM ledger WHERE token = {token}")
        if reply and reply.rows != [(str(token),)]:
            self.wrong_answers.append(reply)
        return reply is not None

    def _send(self, client: wire.Client, sql: str) -> Optional[wire.Reply]:
        client.send(wire.query(sql))
        reply = client.read_until("ZE")
        if reply.error:
            self.errors.append(reply.error)
            return None
        return reply


def crash(cluster: Cluster) -> None:
    """kill -9 of the postmaster and all its children, which lead process groups of their own."""
    postmaster = psutil.Process(cluster.process.pid)
    postmaster.suspend()
    children = postmaster.children()
    for child in children:
        os.kill(child.pid, signal.SIGKILL)
    cluster.process.kill()

    def has_gone(child: psutil.Process) -> bool:
        try:
            return bool(child.status() == psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            return True
    wait_until(lambda: all(map(has_gone, children)), "the backends to end")


def host_list(*servers: Endpoint) -> str:
    return ",".join(f"{server.host}:{server.port}" for server in servers)


def host_state(pooler: Pooler, server: Endpoint) -> dict[str, object]:
    return next(row for row in pooler.show("HOSTS") if row["port"] == server.port)


def answers(endpoint: Endpoint, sql: str = "SELECT 1", **parameters: str) -> Optional[str]:
    """The value that a new client gets, or None if it gets an error."""
    try:
        with endpoint.raw(**parameters) as client:
            reply = client.query(sql)
            return None if reply.error else reply.value
    except (wire.Refused, EOFError):
        return None
