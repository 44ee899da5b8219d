"""What a login costs a pooler, for clients that connect anew for each query."""

import time
from contextlib import contextmanager
from functools import partial
from typing import Iterator

from bench.frame import Bench, Contenders, CpuMeter, Measure
from bench.poolers import Contender, Stage, client_tls
from bench.tables import Figures
from tests.support.endpoint import PASSWORDS

USERS = 100_000


@contextmanager
def reloads(stage: Stage, contender: Contender) -> Iterator[Measure]:
    def measure() -> Figures:
        pooler.userlist[f"new{len(pooler.userlist)}"] = "new"
        pooler.write_files()
        cpu, began = CpuMeter(pooler.process), time.monotonic()
        console.must("RELOAD")
        return {"ms": 1000 * (time.monotonic() - began), "CPU ms": cpu.microseconds_each(1000),
                "resident MiB": pooler.process.resident_bytes() / 2**20}

    with contender.start(stage.database) as [pooler]:
        console = pooler.raw(database="pgbouncer")
        yield measure


def run(bench: Bench) -> None:
    stage = Stage(bench)
    secret = stage.database.value("SELECT rolpassword FROM pg_authid WHERE rolname = user")
    # In falling order: PgBouncer 1.18 needs over a minute to load them in rising order.
    crowd = {f"user{number:06}": secret for number in range(USERS, 0, -1)} | {"postgres": secret}

    def logins(env: dict[str, object], **settings: object) -> Contenders:
        settings = {"auth_type": "scram-sha-256", "userlist": {"postgres": secret}, **settings}
        return stage.each(stage.clients, CLIENTS=1, RECONNECT=1, **env,
                          fit=lambda each: each.given(**settings))

    cases = {"SCRAM, with a password in auth_file": logins({}, userlist=PASSWORDS),
             "SCRAM, with a secret": logins({})}
    if not bench.quick:
        cases |= {
            "SCRAM over TLS": logins({"PGSSLMODE": "require"}, **client_tls(bench)),
            "SCRAM with auth_query": logins({}, auth_user="trust_user",
                                            userlist={"trust_user": ""}),
            "SCRAM, with 100,000 users": logins({}, userlist=crowd),
        }
    bench.survey("A login and a query", cases)
    if not bench.quick:
        bench.compare("RELOAD of 100,000 users, one of them new", stage.each(
            partial(reloads, stage), fit=lambda each: each.given(userlist=crowd)))
