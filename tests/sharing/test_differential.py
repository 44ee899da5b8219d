"""Random bursts of requests beside stalls, cancels and killed servers, compared with direct
connections. Each client has rows of its own, so no answer depends on the order within a burst."""

import os
import random
import select
from contextlib import ExitStack

import pytest

from tests.sessions.script import Play, describe_difference
from tests.sharing.crowd import GATE, LOCKED, at_once, closed_gate
from tests.support.wait import wait_until

CLIENTS = range(12)
PROLOGUE = [
    "DBA: CREATE TABLE gate AS SELECT 'open' AS state",
    "DBA: CREATE TABLE notes AS SELECT id, 0 AS version FROM generate_series(0, 11) id",
    "DBA: GRANT ALL ON notes TO PUBLIC",
]
READS = [
    "SELECT version FROM notes WHERE id = $1",
    "SELECT current_user, to_timestamp(version), 100 / (version % 5) FROM notes WHERE id = $1",
    "SELECT repeat('x', CASE version % 40 WHEN 39 THEN 40000 ELSE 1 END) FROM notes WHERE id = $1",
]
CHANGES = ["SET TimeZone = 'Asia/Tokyo'", "SET ROLE pg_monitor", "RESET ROLE; RESET ALL",
           "RESET ROLE; RESET ALL", "DISCARD ALL"]


def write_rounds(rng, count):
    def request(client):
        sql, name = rng.choice(READS), rng.choice(["-", "s1", "s2"])
        return rng.choices([
            sql.replace("$1", str(client)),
            f"Parse - {sql} | Bind - {client} | DescribePortal - | Execute | Sync",
            f"Run {name} {client} | Sync",
            f"Close {name} | Parse {name} {sql} | Describe {name} | Run {name} {client} | Sync",
            f"Parse {name} {sql} | Run {name} {client} | Sync",
            f"UPDATE notes SET version = {rng.randrange(1000)} WHERE id = {client}",
            rng.choice(CHANGES),
        ], [20, 20, 30, 3, 3, 8, 1])[0]

    return [[f"C{client}: " + " | ".join(request(client) for _ in range(rng.choice([1, 1, 1, 3])))
             for client in rng.sample(CLIENTS, rng.randint(2, len(CLIENTS)))] for _ in range(count)]


class Saboteur:
    """A client whose read is usually quick, but now and then meets a lock and then a fault."""

    def __init__(self, db, pooler, fault):
        self.db, self.fault = db, fault
        self.client = pooler.raw()

    def strike(self):
        (pid, *_) = wait_until(lambda: self.db.backends(LOCKED))
        if self.fault == "cancel":
            self.client.cancel()
        elif self.fault == "vanish":
            self.client.close()
        elif self.fault == "kill":
            # The first may run a copy that the pool has given up, while the read waits elsewhere.
            for _ in range(3):
                self.db.sql("SELECT pg_terminate_backend(%s)", [pid])
                if select.select([self.client.socket], [], [], 2)[0]:
                    break
                (pid, *_) = self.db.backends(LOCKED) or [pid]
            assert self.client.read_to_end().sqlstate == "57P01"

    def check(self):
        if self.fault in (None, "stall", "cancel"):
            reply = self.client.read_until()
            assert reply.rows == [("open",)] or (self.fault, reply.sqlstate) == ("cancel", "57014")
        self.client.close()


def play_round(db, pooler, play, lines, rng):
    saboteur = Saboteur(db, pooler, rng.choices([None, "stall", "cancel", "vanish", "kill"],
                                                [60, 1, 1, 1, 1])[0])
    place = rng.randrange(len(lines))
    with ExitStack() as stack:
        if saboteur.fault:
            stack.enter_context(closed_gate(db))
        with at_once(pooler):
            pending = [play.begin(line) for line in lines[:place]]
            saboteur.client.send(GATE)
            pending += [play.begin(line) for line in lines[place:]]
        if saboteur.fault:
            saboteur.strike()
    outcomes = [finish() for finish in pending]
    saboteur.check()
    return outcomes


def check_seed(db, pooler, seed, count):
    rng = random.Random(seed)
    rounds = write_rounds(rng, count)
    with Play(db, db) as play:
        for line in PROLOGUE:
            play.step(line)
        reference = [[play.step(line) for line in lines] for lines in rounds]
    with Play(db, pooler) as play:
        for line in PROLOGUE:
            play.step(line)
        for client in CLIENTS:
            play.client(f"C{client}")
        for lines, expectations in zip(rounds, reference):
            for expected, actual in zip(expectations, play_round(db, pooler, play, lines, rng)):
                if actual != expected:
                    pytest.fail(f"seed {seed}, among\n" + "\n".join(lines) + "\n\n"
                                + describe_difference([], expected, actual), pytrace=False)


def test_short_run(db, eddypool, shape):
    pooler = eddypool(log_connections=0, log_disconnections=0, **shape)
    for seed in range(20):
        check_seed(db, pooler, seed, 120)
        if pooler.total("SHARING", "shared"):
            return
    pytest.fail("nothing was shared")


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_long_run(db, eddypool, shape):
    first, last = map(int, os.environ.get("EDDY_SEEDS", "100-119").split("-"))
    pooler = eddypool(log_connections=0, log_disconnections=0, **shape)
    for seed in range(first, last + 1):
        check_seed(db, pooler, seed, 1000)
    print(pooler.show("SHARING"))
    assert pooler.total("SHARING", "shared") and pooler.total("SHARING", "stalls")
