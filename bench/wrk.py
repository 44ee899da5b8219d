"""HTTP load from wrk."""

import re

from bench.frame import CpuMeter, Figures
from tests.support.process import Process, run

_MILLISECONDS = {"us": 0.001, "ms": 1, "s": 1000}


def measure_http(server: Process, url: str, seconds: int, *options: object,
                 connections: int = 64) -> Figures:
    """`options` are wrk's, such as --header and --script. Any failed request is an error."""
    cpu = CpuMeter(server)
    report = run("wrk", "--threads=1", f"--connections={connections}", f"--duration={seconds}s",
                 "--latency", "--timeout=30s", *options, url, timeout=seconds + 60).stdout
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(f"requests to {url} failed:\n{report}")
    latencies = re.findall(r"^ +(50|99)% +([\d.]+)(\w+)", report, re.MULTILINE)
    return {
        "requests/s": float(re.findall(r"Requests/sec: +([\d.]+)", report)[0]),
        **{f"p{rank} ms": float(value) * _MILLISECONDS[unit] for rank, value, unit in latencies},
        "server CPU µs": cpu.microseconds_each(int(re.findall(r"(\d+) requests in", report)[0])),
    }
