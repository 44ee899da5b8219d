"""Operators and faults at random, under load. Sanitizers watch, down to an exit in mid-flight."""

import random
import time

import pytest

from tests.failures.load import Load, host_list
from tests.support.endpoint import Endpoint

ROLES = ["postgres", "scram_user", "md5_user"]


@pytest.mark.parametrize("steps", [40, pytest.param(600, marks=pytest.mark.slow)])
def test_nothing_is_lost_and_service_resumes(eddypool, primary, standby, relay, keep, steps):
    chance = random.Random(steps)
    front, back = relay(primary), relay(standby)
    entries = [front.conninfo, f"{front.conninfo} replicas={host_list(back)} read_split=1",
               f"host={host_list(front, primary)}", f"host=localhost port={front.port}", None]
    pooler = eddypool(front, threads=4, query_timeout=2)
    loads = [keep(Load(Endpoint(pooler.port, "postgres", role), 3)) for role in ROLES]

    def reload():
        pooler.databases["postgres"] = chance.choices(entries, [3, 6, 3, 3, 1])[0]
        pooler.reload(default_pool_size=chance.randint(1, 4), min_pool_size=chance.randint(0, 2),
                      max_db_connections=chance.choice([0, 2, 5]),
                      max_user_connections=chance.choice([0, 1, 2]),
                      server_check_delay=chance.choice([0, 30]),
                      pool_mode=chance.choices(["transaction", "session"], [9, 1])[0])

    def console(*commands):
        with pooler.raw(database="pgbouncer") as client:
            for command in commands:
                client.query(command)

    def outage(network):
        network.refuse()
        network.reset()
        time.sleep(0.02)
        network.listen()

    actions = [reload, reload, reload, front.reset, back.reset, lambda: outage(front),
               lambda: outage(back), lambda: console("RECONNECT"),
               lambda: console("KILL postgres", "RESUME postgres"),
               lambda: console("SHOW SERVERS", "SHOW POOLS", "SHOW HOSTS")]
    for _ in range(steps):
        chance.choice(actions)()
        time.sleep(chance.uniform(0, 0.06))

    pooler.databases["postgres"] = entries[1]
    pooler.reload(pool_mode="transaction")
    console("KILL postgres", "RESUME postgres")
    for load in loads:
        load.wait_for_writes()
    pooler.process.stop()
    for load in loads:
        load.check(primary)
