"""Small steps that many tests of the pooler take."""

import re

import pytest

from tests.support import wire
from tests.support.pooler import Pooler
from tests.support.wait import wait_until


def holding(pooler: Pooler, **parameters: str) -> wire.Client:
    """A client in a transaction, so that it has a server."""
    client = pooler.raw(**parameters)
    client.must("BEGIN")
    return client


def queued(pooler: Pooler, sql: str = "SELECT 1", **parameters: str) -> wire.Client:
    """A client whose query waits for a server."""
    def waiting() -> int:
        return sum(int(row["cl_waiting"]) for row in pooler.console("SHOW POOLS"))

    client = pooler.raw(**parameters)
    before = waiting()
    client.send(wire.query(sql))
    wait_until(lambda: waiting() > before, "the client to be queued")
    return client


def admin(pooler: Pooler, user: str = "postgres") -> wire.Client:
    return pooler.raw(database="pgbouncer", user=user)


def refusal(pooler: Pooler, **parameters: str) -> str:
    with pytest.raises(wire.Refused) as refused:
        pooler.raw(**parameters)
    assert refused.value.sqlstate == "08P01"
    return refused.value.message


def last_words(client: wire.Client) -> tuple[str, str]:
    """The SQLSTATE and text of the FATAL error that the client is closed with."""
    error = client.read_to_end().error
    assert error.get("S") == "FATAL", error
    return error["C"], error["M"]


def backend(client: wire.Client) -> int:
    return int(client.value("SELECT pg_backend_pid()") or 0)


def setting(pooler: Pooler, name: str) -> object:
    return next(row["value"] for row in pooler.console("SHOW CONFIG") if row["key"] == name)


def wait_for_close(pooler: Pooler, side: str, reason: str) -> None:
    """Until the log says so of a client ("C") or a server ("S")."""
    pooler.process.wait_for_log(
        rf" LOG {side}-0x\w+: \S+ closing because: {re.escape(reason)} \(age=\d+s\)$")
