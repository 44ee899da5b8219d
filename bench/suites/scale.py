"""eddypool beside PgBouncer as clients, pools, statements and threads grow in number."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Iterator

from bench.frame import CPU, Bench, Contenders
from bench.poolers import Contender, Stage, eddypool
from tests.support import wire
from tests.support.pooler import Pooler

POOLS = 1000
THREADS = 4


@contextmanager
def repeating(command: str, pooler: Pooler) -> Iterator[None]:
    """Ten times a second on the console. Replies are not parsed, which would take a core."""
    def repeat() -> None:
        with pooler.raw(database="pgbouncer") as console:
            while not done.wait(0.1):
                console.send(wire.query(command))
                tail = b""
                while tail != wire.message("Z", b"I"):
                    received = console.socket.recv(1 << 20)
                    assert received, "the console has closed"
                    tail = (tail + received)[-6:]

    done = Event()
    with ThreadPoolExecutor() as aside:
        commands = aside.submit(repeat)
        try:
            yield
        finally:
            done.set()
        commands.result()


def sizes(stage: Stage) -> dict[str, Contenders]:
    reads = partial(stage.each, stage.clients)
    databases = {f"postgres{number}": stage.database.conninfo for number in range(POOLS)}
    return {
        "1 client": reads(CLIENTS=1),
        **{f"{count:,} clients": reads(CLIENTS=count) for count in (10, 100, 1000, 10000)},
        "1,000 pools of one client": reads(CLIENTS=POOLS, DATABASES=POOLS,
                                           fit=lambda each: each.given(databases=databases)),
        "10,000 distinct statements": reads(STATEMENTS=10000),
        "The same, prepared (PgBouncer before 1.21 in session mode)": reads(
            STATEMENTS=10000, PREPARED=1,
            fit=lambda each: each if each.pools_prepared else each.in_session_mode(100)),
        **{f"1,000 clients, {command} ten times a second": reads(partial(repeating, command),
                                                                 CLIENTS=1000)
           for command in ("SHOW CLIENTS", "RELOAD")},
    }


def threads(stage: Stage) -> Contenders:
    """Each contender has 20 servers in all."""
    def several(peer: Contender) -> Contender:
        return replace(peer.given(so_reuseport=1, default_pool_size=20 // THREADS),
                       name=f"{THREADS} of {peer.name}", processes=THREADS)

    one = eddypool("io_uring")
    return {each.name: stage.clients(each, CLIENTS=400) for each in [
        *stage.peers, *map(several, stage.peers), replace(one, name="eddypool, 1 thread"),
        replace(one.given(threads=THREADS), name=f"eddypool, {THREADS} threads")]}


def run(bench: Bench) -> None:
    stage = Stage(bench)
    tables = bench.survey("Reads at scale", sizes(stage), alone=["1,000 pools of one client"])
    bench.summary("Memory at scale", "resident MiB", {
        case: tables[case] for case in ("100 clients", "10,000 clients",
                                        "1,000 pools of one client")})
    bench.chart("clients", CPU, {case: table for case, table in tables.items()
                                 if case.endswith((" clients", "1 client"))})
    bench.compare("Threads, with reads from 400 clients", threads(stage))
