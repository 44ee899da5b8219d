"""The query API beside libpq and postgres.js, with one caller that waits for each answer."""

from contextlib import contextmanager
from typing import Iterator

from bench.driver import Driver
from bench.frame import Bench, Measure
from bench.library import ITEM_TABLES, PEERS, warm_up_seconds
from tests.support import node
from tests.support.paths import program

CASES = {
    "One row": "one",
    "A batch of 20 reads": "batch",
    "A transaction with a read and a write": "transaction",
    "A stream of 100,000 rows": "stream",
    "COPY out, 100,000 rows": "copy_out",
    "COPY in, 10 MB": "copy_in",
}


@contextmanager
def caller(bench: Bench, *command: object) -> Iterator[Measure]:
    with Driver(*command, env=bench.cluster.env) as driver:
        driver.work(warm_up_seconds(command[0]))
        yield lambda: driver.work(bench.short_seconds, driver)


def run(bench: Bench) -> None:
    node.install(PEERS)
    bench.cluster.sql(ITEM_TABLES)
    bench.survey("Queries from one caller", {title: {
        "postgres.js": caller(bench, "node", PEERS / "postgres_queries.js", case),
        "libpq": caller(bench, program("bench_libpq_queries"), case),
        "Eddy": caller(bench, program("bench_queries"), case),
    } for title, case in CASES.items()})
