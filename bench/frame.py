"""What a suite works with. A suite is a file in suites/ with a function run(bench)."""

import os
import platform
import re
import statistics
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Callable, ContextManager, Mapping, TypeVar

from bench.chart import bar_chart
from tests.support.postgres import Cluster
from tests.support.process import Process

T = TypeVar("T")

Figures = dict[str, float]  # by column heading, which names the unit
Table = dict[str, Figures]  # by contender


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
            f"Linux {platform.release()}")


def format_figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


class CpuMeter:
    """Counts the CPU time of a process and its children from now on."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._start = process.cpu_seconds()

    def microseconds_each(self, count: int) -> float:
        return 1e6 * (self._process.cpu_seconds() - self._start) / count


class Bench(ExitStack):
    def __init__(self, report: Path, seconds: int, rounds: int, quick: bool, only: str,
                 other_poolers: list[Path]) -> None:
        super().__init__()
        self.seconds = seconds
        self.rounds = rounds
        self.quick = quick
        self.other_poolers = other_poolers
        self._only = only
        self._report = report
        report.write_text("")

    def keep(self, context: ContextManager[T]) -> T:
        """Enters a process, a pooler or a database until the suite ends."""
        return self.enter_context(context)

    @cached_property
    def cluster(self) -> Cluster:
        return self.keep(Cluster(shared_buffers="256MB", wal_level="replica"))

    def write(self, markdown: str) -> None:
        print(markdown, end="\n\n", flush=True)
        with self._report.open("a") as report:
            report.write(markdown + "\n\n")

    def compare(self, title: str, contenders: Mapping[str, Callable[[], Figures]]) -> Table:
        """Measures the contenders in turn, round after round, so that drift hits all alike."""
        if not re.search(self._only, title, re.IGNORECASE):
            return {}
        rounds = [{name: measure() for name, measure in contenders.items()}
                  for _ in range(self.rounds)]
        medians = {name: {column: statistics.median(each[name][column] for each in rounds)
                          for column in rounds[0][name]} for name in contenders}
        self.table(title, medians)
        return medians

    def table(self, title: str, table: Table) -> None:
        columns = list(dict.fromkeys(column for row in table.values() for column in row))
        lines = [f"| | {' | '.join(columns)} |", "|---|" + "--:|" * len(columns)]
        for name, row in table.items():
            cells = (format_figure(row[column]) if column in row else "" for column in columns)
            lines.append(f"| {name} | {' | '.join(cells)} |")
        self.write(f"### {title}\n\n" + "\n".join(lines))

    def chart(self, name: str, column: str, tables: Mapping[str, Table]) -> None:
        """Writes NAME.svg, with a group of bars for each table."""
        groups = {title: {contender: row[column] for contender, row in table.items()}
                  for title, table in tables.items() if table}
        if groups:
            self._report.with_name(f"{name}.svg").write_text(bar_chart(column, groups))
