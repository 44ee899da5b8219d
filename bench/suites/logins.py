"""What a login costs a pooler, for clients that connect anew for each query."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from bench.frame import Bench, CpuMeter, Figures
from tests.support.certificates import Authority
from tests.support.endpoint import Endpoint
from tests.support.paths import program
from tests.support.pooler import PGBOUNCER, Pooler


def measure(bench: Bench, path: Path, server: Endpoint, settings: dict[str, Any],
            tls: bool) -> Figures:
    with Pooler(path, server, log_connections=0, log_disconnections=0, **settings) as pooler:
        if tls:
            identity = Authority(pooler.folder / "tls").server
            pooler.settings |= {"client_tls_sslmode": "require",
                                "client_tls_key_file": identity.key,
                                "client_tls_cert_file": identity.cert}
            pooler.write_files()
        meter = CpuMeter(pooler.start().process)
        report = pooler.tool("pgbench", "--no-vacuum", "--connect", "--client=4", "--file=-",
                             f"--time={bench.seconds}", input="SELECT 1;",
                             env={"PGSSLMODE": "prefer" if tls else "disable"})
        logins = int(re.findall(r"actually processed: (\d+)", report.stdout)[0])
        return {"logins/s": logins / bench.seconds,
                "pooler CPU µs": meter.microseconds_each(logins)}


def run(bench: Bench) -> None:
    database = bench.keep(bench.cluster.create_database())
    secret = database.value("SELECT rolpassword FROM pg_authid WHERE rolname = user")
    scram: dict[str, Any] = {"auth_type": "scram-sha-256"}
    stored = scram | {"userlist": {database.user: secret}}
    for title, settings, tls in [
        ("SCRAM logins, with a password in auth_file", scram, False),
        *([] if bench.quick else [("SCRAM logins, with a SCRAM secret", stored, False),
                                  ("SCRAM logins over TLS", stored, True)]),
    ]:
        bench.compare(title, {path.name: partial(measure, bench, path, database, settings, tls)
                              for path in (PGBOUNCER, program("eddypool"))})
