"""The runtime's parts beside their twins in Node.js, and latency while a lane is full."""

import os
import tempfile
from functools import partial
from pathlib import Path

from bench.frame import Bench, Table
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


def compare_with_node(bench: Bench, folder: Path) -> None:
    node.install(TWINS)
    summary: Table = {}
    for title, (name, count) in CASES.items():
        table = bench.compare(title, {
            "Eddy": partial(cpu_each, program("bench_runtime"), name, count, folder),
            "Node.js": partial(cpu_each, "node", TWINS / "twins.js", name, count, folder)})
        if table:
            ours, theirs = table["Eddy"]["CPU ns"], table["Node.js"]["CPU ns"]
            summary[title] = {"Eddy ns": ours, "Node.js ns": theirs, "Ratio": ours / theirs}
    if summary:
        bench.table("CPU for one operation", summary)


def run(bench: Bench) -> None:
    folder = Path(bench.keep(tempfile.TemporaryDirectory()))
    (folder / "small").write_bytes(os.urandom(4096))
    (folder / "large").write_bytes(os.urandom(64 << 20))
    compare_with_node(bench, folder)
    bench.compare("Latency beside a full lane and a silent resolver", {
        "Idle": lambda: measure_isolation(folder / "small", 0, 500)[0],
        "100 bcrypt hashes queued": lambda: measure_isolation(folder / "small", 100, 500)[1]})
