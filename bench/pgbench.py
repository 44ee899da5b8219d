"""PostgreSQL load from pgbench."""

import re
import statistics
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.endpoint import Endpoint


@dataclass(frozen=True)
class Workload:
    mode: str = "prepared"
    clients: int = 100
    scripts: dict[str, int] = field(default_factory=dict)  # text and weight; none means -S
    rate: int = 0  # transactions a second; 0 is as many as possible


@dataclass(frozen=True)
class Outcome:
    transactions: int
    per_second: float
    p50_ms: float
    p99_ms: float


def run_pgbench(endpoint: Endpoint, workload: Workload, seconds: int) -> Outcome:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        options = [f"--rate={workload.rate}"] if workload.rate else []
        for number, (text, weight) in enumerate(workload.scripts.items()):
            (folder / f"{number}.sql").write_text(text)
            options.append(f"--file={folder}/{number}.sql@{weight}")
        report = endpoint.tool(
            "pgbench", "--no-vacuum", f"--protocol={workload.mode}", f"--client={workload.clients}",
            f"--time={seconds}", "--log", f"--log-prefix={folder}/latency", "--sampling-rate=0.25",
            *options, *([] if workload.scripts else ["--select-only"]), timeout=seconds + 120)
        latencies = [int(line.split()[2]) / 1000 for log in folder.glob("latency.*")
                     for line in log.read_text().splitlines()]
    percentiles = statistics.quantiles(latencies, n=100)
    return Outcome(int(re.findall(r"actually processed: (\d+)", report.stdout)[0]),
                   float(re.findall(r"tps = ([\d.]+)", report.stdout)[0]),
                   percentiles[49], percentiles[98])
