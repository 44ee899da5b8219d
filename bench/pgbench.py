"""PostgreSQL load from pgbench."""

import re
import statistics
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

from tests.support.endpoint import Endpoint


@dataclass(frozen=True)
class Workload:
    mode: str = "prepared"
    clients: int = 100
    scripts: dict[str, int] = field(default_factory=dict)  # text and weight
    rate: int = 0  # transactions a second; 0 is as many as possible
    builtin: str = "select-only"  # unless there are scripts


@dataclass(frozen=True)
class Outcome:
    transactions: int
    per_second: float
    p50_ms: float
    p99_ms: float


def run_pgbench(endpoint: Endpoint, workload: Workload, seconds: int) -> Outcome:
    return _run(endpoint, workload, f"--time={seconds}", seconds + 120)


def warm_up(endpoint: Endpoint, workload: Workload) -> None:
    """Just long enough to open the servers and fill their caches."""
    _run(endpoint, replace(workload, rate=0), f"--transactions={1500 // workload.clients + 1}", 120)


def _run(endpoint: Endpoint, workload: Workload, extent: str, timeout: int) -> Outcome:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        options = [f"--rate={workload.rate}"] if workload.rate else []
        for number, (text, weight) in enumerate(workload.scripts.items()):
            (folder / f"{number}.sql").write_text(text)
            options.append(f"--file={folder}/{number}.sql@{weight}")
        report = endpoint.tool(
            "pgbench", "--no-vacuum", f"--protocol={workload.mode}", f"--client={workload.clients}",
            extent, "--log", f"--log-prefix={folder}/latency", "--sampling-rate=0.25",
            *options, *([] if workload.scripts else [f"--builtin={workload.builtin}"]),
            timeout=timeout)
        latencies = [int(line.split()[2]) / 1000 for log in folder.glob("latency.*")
                     for line in log.read_text().splitlines()]
    percentiles = statistics.quantiles(latencies, n=100)
    return Outcome(int(re.findall(r"actually processed: (\d+)", report.stdout)[0]),
                   float(re.findall(r"tps = ([\d.]+)", report.stdout)[0]),
                   percentiles[49], percentiles[98])
