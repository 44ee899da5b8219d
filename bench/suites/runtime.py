"""The runtime's parts beside their twins in Node.js, and latency while a lane is full."""

import os
from functools import partial

from bench.frame import Bench
from tests.support import node
from tests.support.isolation import measure_isolation
from tests.support.paths import ROOT, program
from tests.support.process import run as run_program

TWINS = ROOT / "bench" / "runtime"

# The argument of both programs, and a count that takes Node.js a fraction of a second.
CASES = {
    "A timer": ("timer", 1_000_000),
    "An immediate": ("immediate", 1_280_000),
    "A task switch, or an await": ("switch", 5_000_000),
    "A child task, or an async call": ("call", 5_000_000),
    "A lane job (fstat), 64 at once": ("lane", 100_000),
    "A job in a worker process, or a worker thread": ("worker", 10_000),
    "Spawning /bin/true, the parent's share": ("spawn", 200),
    "Reading a 4 KiB file, 64 at once": ("read", 20_000),
    "Copying a stream of 64 MiB": ("copy", 5),
    "A cache hit": ("cache", 3_000_000),
}


def cpu_each(*command: object) -> dict[str, float]:
    return {"CPU ns": float(run_program(*command).stdout)}


def run(bench: Bench) -> None:
    node.install(TWINS)
    folder = bench.folder
    (folder / "small").write_bytes(os.urandom(4096))
    (folder / "large").write_bytes(os.urandom(64 << 20))
    bench.survey("One operation of the runtime", {title: {
        "Node.js": partial(cpu_each, "node", TWINS / "twins.js", name, count, folder),
        "Eddy": partial(cpu_each, program("bench_runtime"), name, count, folder),
    } for title, (name, count) in CASES.items()}, "CPU ns")
    bench.compare("Latency beside a full lane and a silent resolver", {
        "Idle": lambda: measure_isolation(folder / "small", 0, 500)[0],
        "100 bcrypt hashes queued": lambda: measure_isolation(folder / "small", 100, 500)[1]})
