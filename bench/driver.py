"""A program that connects once and then works in rounds, as programs/rounds.h describes."""

import subprocess
import time
from typing import Mapping

from bench.frame import CPU, CpuMeter
from bench.tables import Figures
from tests.support.process import Process


class Driver(Process):
    def __init__(self, *command: object, env: Mapping[str, object]) -> None:
        super().__init__(*command, env=env, stdin=subprocess.PIPE, stop_status=None)
        self._rounds = 0

    def __enter__(self) -> "Driver":
        return self

    def work(self, seconds: float, *measured: Process) -> Figures:
        """One round, with the CPU that the `measured` processes spent on it."""
        assert self.popen.stdin
        cpu = CpuMeter(*measured)
        self._rounds += 1
        self.popen.stdin.write(f"{seconds}\n".encode())
        self.popen.stdin.flush()
        time.sleep(seconds)
        done = self.wait_for_log(rf"^round {self._rounds}: (\d+) in (\S+) s, longest (\S+) s\n")
        return {"per second": int(done[1]) / float(done[2]), "longest ms": 1000 * float(done[3]),
                CPU: cpu.microseconds_each(int(done[1]))}
