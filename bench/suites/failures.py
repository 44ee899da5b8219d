"""How long a client goes unserved after PostgreSQL or the network has come back."""

import random
import socket
import statistics
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Callable, Optional

from bench.frame import Bench
from bench.tables import Figures
from tests.failures.load import LEDGER, crash, host_list
from tests.support import wire
from tests.support.endpoint import Endpoint
from tests.support.paths import program
from tests.support.pooler import PGBOUNCER, Pooler
from tests.support.postgres import Cluster
from tests.support.relay import Relay
from tests.support.wait import wait_until

# Of random length, so that its end does not always meet the same moment between two probes.
OUTAGE_SECONDS = (1.0, 2.0)
CLIENT_PATIENCE = 0.25
WRITE = "INSERT INTO ledger VALUES (1) RETURNING 1"
ON_STANDBY = "SELECT pg_is_in_recovery()"


def ask(endpoint: Endpoint, sql: str, database: str = "postgres") -> Optional[str]:
    """As a new client that soon gives up."""
    try:
        with wire.Client(endpoint.host, endpoint.port) as client:
            client.socket.settimeout(CLIENT_PATIENCE)
            reply = client.login({"user": "postgres", "database": database}).query(sql)
            return None if reply.error else reply.value
    except (wire.Refused, EOFError, socket.timeout):
        return None


def time_until(condition: Callable[[], object]) -> Figures:
    start = time.monotonic()
    while not condition():
        if time.monotonic() - start > 60:
            raise TimeoutError("service did not resume")
        time.sleep(0.005)
    return {"ms to recover": 1000 * (time.monotonic() - start)}


class Scene(ExitStack):
    """A primary, and whatever else one measurement starts."""

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self.primary = self.enter_context(Cluster(**settings))
        self.primary.sql(LEDGER)

    def __exit__(self, *details: Any) -> None:  # type: ignore[override]
        super().__exit__(*details)

    def pooler(self, target: Endpoint, path: Optional[Path] = None, **settings: Any) -> Pooler:
        pooler = self.enter_context(Pooler(path or program("eddypool"), target, **settings))
        return pooler.start()

    def outage(self, pooler: Pooler, begin: Callable[[], object],
               end: Callable[[], object]) -> Figures:
        """A client keeps trying throughout."""
        wait_until(lambda: ask(pooler, WRITE))
        begin()
        until = time.monotonic() + random.uniform(*OUTAGE_SECONDS)
        attempts = []
        while (start := time.monotonic()) < until:
            ask(pooler, WRITE)
            attempts.append(1000 * (time.monotonic() - start))
            time.sleep(0.02)
        end()
        return {**time_until(lambda: ask(pooler, WRITE)),
                f"ms to an error, at most {1000 * CLIENT_PATIENCE:g}": statistics.median(attempts)}


def restart(stop: Callable[[Cluster], None], path: Optional[Path] = None) -> Figures:
    with Scene() as scene:
        server = scene.primary
        return scene.outage(scene.pooler(server, path), lambda: stop(server), server.start)


def silent_network() -> Figures:
    with Scene() as scene:
        network = scene.enter_context(Relay(scene.primary))

        def set_silent(silent: bool) -> None:
            network.silent = silent
            network.silence()
        return scene.outage(scene.pooler(network, query_timeout=1), lambda: set_silent(True),
                            lambda: set_silent(False))


def reset() -> Figures:
    with Scene() as scene:
        network = scene.enter_context(Relay(scene.primary))
        pooler = scene.pooler(network)
        wait_until(lambda: ask(pooler, WRITE))
        network.reset()
        return time_until(lambda: ask(pooler, WRITE))


def full_server() -> Figures:
    with Scene(max_connections=5, superuser_reserved_connections=0) as scene:
        pooler = scene.pooler(scene.primary)

        def fill() -> None:
            pooler.console("RECONNECT")
            pooler.console("WAIT_CLOSE")
            for _ in range(5):
                scene.primary.raw()
        return scene.outage(pooler, fill, scene.primary.close_clients)


def promotion() -> Figures:
    with Scene() as scene:
        standby = scene.enter_context(scene.primary.replica())
        pooler = scene.pooler(scene.primary, databases={
            "postgres": f"host={host_list(scene.primary, standby)}"})
        return scene.outage(pooler, lambda: crash(scene.primary), standby.promote)


def lagging_replica() -> Figures:
    with Scene() as scene:
        standby = scene.enter_context(scene.primary.replica())
        pooler = scene.pooler(scene.primary, replica_max_lag=1, databases={
            "reads": f"{scene.primary.conninfo} replicas={host_list(standby)} read_only=1"})
        wait_until(lambda: ask(pooler, ON_STANDBY, "reads") == "t")
        standby.sql("SELECT pg_wal_replay_pause()")
        scene.primary.sql(WRITE)
        wait_until(lambda: ask(pooler, ON_STANDBY, "reads") == "f")
        standby.sql("SELECT pg_wal_replay_resume()")
        return time_until(lambda: ask(pooler, ON_STANDBY, "reads") == "t")


def run(bench: Bench) -> None:
    cases: dict[str, Callable[[], Figures]] = {
        "Restart": lambda: restart(Cluster.stop),
        "kill -9": lambda: restart(crash),
        "Silent network": silent_network,
        "Connections reset": reset,
        "max_connections full": full_server,
        "Promotion": promotion,
        "Lagging replica, back in use": lagging_replica,
    }
    bench.compare("eddypool after an outage of one to two seconds", cases)
    if not bench.quick:
        bench.table("PgBouncer, measured once", {"Restart": restart(Cluster.stop, PGBOUNCER)})
