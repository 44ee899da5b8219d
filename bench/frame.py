"""What a suite works with. A suite is a file in suites/ with a function run(bench)."""

import re
import shutil
import statistics
import sys
import time
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Callable, Collection, ContextManager, Mapping, Optional, TypeVar, Union

from bench.chart import bar_chart
from bench.manual import Manual
from bench.tables import Figures, Table, condense, format_table, with_ratios
from tests.support.certificates import Authority
from tests.support.postgres import Cluster
from tests.support.process import Process, give_to_server_account, server_folder

T = TypeVar("T")

Measure = Callable[[], Figures]
# Those that must be started and warmed up are context managers, entered once for all rounds.
Contenders = Mapping[str, Union[Measure, ContextManager[Measure]]]

CPU = "CPU µs"  # of the contender itself, for one unit of work


class CpuMeter:
    """Counts the CPU time of some processes and their children from now on."""

    def __init__(self, *processes: Process) -> None:
        self._processes = processes
        self._start = self._seconds()

    def microseconds_each(self, count: int) -> float:
        return 1e6 * (self._seconds() - self._start) / count

    def _seconds(self) -> float:
        return sum(process.cpu_seconds() for process in self._processes)


@dataclass
class Options:
    seconds: int
    rounds: int
    quick: bool
    only: str
    other_poolers: list[Path]
    manual: Optional[Manual]
    began: float = field(default_factory=time.monotonic)


class Bench(ExitStack):
    def __init__(self, options: Options, report: Path, stage: str) -> None:
        super().__init__()
        self.seconds = options.seconds
        # For loads that stay connected between rounds, and so measure no start and no end.
        self.short_seconds = options.seconds / 2
        self.quick = options.quick
        self.other_poolers = options.other_poolers
        self._options = options
        self._report = report
        self._stage = stage
        report.write_text("")

    def keep(self, context: ContextManager[T]) -> T:
        """Enters a process, a pooler or a database until the suite ends."""
        return self.enter_context(context)

    @cached_property
    def folder(self) -> Path:
        """For files that last as long as the suite."""
        folder = server_folder()
        self.callback(shutil.rmtree, folder)
        return folder

    @cached_property
    def authority(self) -> Authority:
        authority = Authority(self.folder / "tls")
        give_to_server_account(self.folder)
        return authority

    @cached_property
    def cluster(self) -> Cluster:
        return self.keep(Cluster(self.authority, shared_buffers="512MB", wal_level="replica",
                                 max_connections=1200, max_wal_size="4GB"))

    def write(self, markdown: str) -> None:
        print(markdown, end="\n\n", flush=True)
        with self._report.open("a") as report:
            report.write(markdown + "\n\n")

    def compare(self, title: str, contenders: Contenders) -> Table:
        """One table, with a row for each contender."""
        table = self._measure(title, contenders)
        if table:
            self.table(title, table)
        return table

    def survey(self, title: str, cases: Mapping[str, Contenders], column: str = CPU,
               alone: Collection[str] = ()) -> dict[str, Table]:
        """One table of `column`, with a row for each case. Only the report has the other columns.

        In the cases that are `alone`, each contender is stopped before the next starts."""
        tables = {}
        for case, contenders in cases.items():
            groups: list[Contenders] = [{name: each} for name, each in contenders.items()]
            table: Table = {}
            for group in groups if case in alone else [contenders]:
                table |= self._measure(f"{title}: {case}", group)
            if table:
                self._write_table(f"{title}: {case}", format_table(with_ratios(table, column)))
            tables[case] = table
        self.summary(title, column, tables)
        return tables

    def summary(self, title: str, column: str, tables: Mapping[str, Table]) -> None:
        """Rows that were not measured stay in the manual as they are."""
        rows = {case: condense(table, column) for case, table in tables.items() if table}
        if not rows:
            return
        self._write_table(title, format_table(rows, column))
        if manual := self._options.manual:
            manual.put(title, format_table(manual.rows(title) | rows, column))

    def table(self, title: str, table: Table) -> None:
        own_cpu = (column for row in table.values() for column in row
                   if "CPU" in column and "PostgreSQL" not in column)
        lines = format_table(with_ratios(table, next(own_cpu, CPU)))
        self._write_table(title, lines)
        if self._options.manual:
            self._options.manual.put(title, lines)

    def chart(self, name: str, column: str, tables: Mapping[str, Table]) -> None:
        """Writes NAME.svg, with a group of bars for each table, if all were measured."""
        if not all(tables.values()):
            return
        image = bar_chart(column, {
            title: {contender: row[column] for contender, row in table.items()}
            for title, table in tables.items()})
        self._report.with_name(f"{name}.svg").write_text(image)
        if self._options.manual:
            self._options.manual.put_image(f"{name}.svg", image)

    def _write_table(self, title: str, lines: list[str]) -> None:
        self.write("\n".join([f"### {title}", "", *lines]))

    def _measure(self, title: str, contenders: Contenders) -> Table:
        """Measures the contenders in turn, round after round, so that drift hits all alike."""
        if not re.search(self._options.only, title, re.IGNORECASE):
            return {}
        minutes, seconds = divmod(int(time.monotonic() - self._options.began), 60)
        print(f"[{minutes}:{seconds:02} {self._stage}] {title}", file=sys.stderr, flush=True)
        with ExitStack() as running:
            ready = {name: running.enter_context(each) if isinstance(each, AbstractContextManager)
                     else each for name, each in contenders.items()}
            rounds = [{name: measure() for name, measure in ready.items()}
                      for _ in range(self._options.rounds)]
        return {name: {column: statistics.median(each[name][column] for each in rounds)
                       for column in rounds[0][name]} for name in contenders}
