"""HTTP load: many requests at once from wrk, or slow ones one after another."""

import re
import time
from typing import Callable

from bench.frame import CPU, CpuMeter
from bench.tables import Figures
from tests.support.process import Process, run
from tests.support.web import Reply

_MILLISECONDS = {"us": 0.001, "ms": 1, "s": 1000, "m": 60000}


def run_wrk(url: str, seconds: float, *options: object, connections: int = 64) -> str:
    """`options` are wrk's, such as --header and --script. Any failed request is an error."""
    # wrk counts only whole seconds, but reports when it is interrupted.
    report = run("timeout", "--foreground", "--preserve-status", "--signal=INT", seconds,
                 "wrk", "--threads=1", f"--connections={connections}",
                 f"--duration={int(seconds) + 1}s", "--latency", "--timeout=30s", *options, url,
                 timeout=seconds + 60).stdout
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(f"requests to {url} failed:\n{report}")
    return report


def measure_http(server: Process, url: str, seconds: float, *options: object,
                 connections: int = 64) -> Figures:
    cpu = CpuMeter(server)
    report = run_wrk(url, seconds, *options, connections=connections)
    latencies = re.findall(r"^ +(50|99)% +([\d.]+)(\w+)", report, re.MULTILINE)
    return {
        "requests/s": float(re.findall(r"Requests/sec: +([\d.]+)", report)[0]),
        **{f"p{rank} ms": float(value) * _MILLISECONDS[unit] for rank, value, unit in latencies},
        CPU: cpu.microseconds_each(int(re.findall(r"(\d+) requests in", report)[0])),
    }


def measure_in_turn(server: Process, ask: Callable[[], Reply], seconds: float) -> Figures:
    """For requests so slow that those cut off at the end of a run would distort it."""
    cpu, began, count = CpuMeter(server), time.monotonic(), 0
    while not count or time.monotonic() - began < seconds:
        reply = ask()
        if reply.status >= 300:
            raise RuntimeError(f"a request failed with {reply.status}: {reply.body[:200]!r}")
        count += 1
    return {"requests/s": count / (time.monotonic() - began), CPU: cpu.microseconds_each(count)}
