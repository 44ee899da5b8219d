"""Runs benchmark suites and prints their medians as Markdown tables."""

import argparse
import importlib
import os
import platform
import re
import resource
import sys
import time
import traceback
from pathlib import Path

from bench.frame import Bench, Options
from bench.manual import Manual
from tests.support.paths import ROOT, build_folder, postgres_program
from tests.support.process import run

SUITES = sorted(path.stem for path in (Path(__file__).parent / "suites").glob("*.py"))
HEADLINES = ["pooler", "traffic", "logins", "http", "taskflow"]
MANUAL = ROOT / "docs/performance.md"


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    postgres = run(postgres_program("postgres"), "--version").stdout.split()[2]
    return (f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
            f"Linux {platform.release()}, PostgreSQL {postgres}, "
            f"Node.js {run('node', '--version').stdout.strip()}.")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SUITE|POOLER",
                        help=f"any of {', '.join(SUITES)} (default: all), or the path of another "
                        "pooler that reads pgbouncer.ini, to be measured too")
    parser.add_argument("--quick", action="store_true", help="only the headline cases")
    parser.add_argument("--publish", action="store_true",
                        help="also write what is measured into the manual in docs/")
    parser.add_argument("--only", default="", metavar="PATTERN",
                        help="only the cases whose title matches this regular expression")
    parser.add_argument("--seconds", type=int, default=1, help="of each run (default: 1)")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each case (default: 3)")
    parser.add_argument("--output", type=Path, default=build_folder() / "results",
                        help="folder for the tables and charts (default: %(default)s)")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in SUITES and not Path(name).is_file():
            parser.error(f"{name} is neither a suite nor a program")
    if min(arguments.seconds, arguments.rounds) < 1:
        parser.error("--seconds and --rounds must be at least 1")
    if not (build_folder() / "bin").is_dir():
        parser.error("build first: cmake --preset release && cmake --build --preset release")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    arguments.output.mkdir(parents=True, exist_ok=True)
    poolers = [Path(name).resolve() for name in arguments.names if name not in SUITES]
    manual = Manual(MANUAL) if arguments.publish else None
    options = Options(arguments.seconds, arguments.rounds, arguments.quick, arguments.only, poolers,
                      manual)
    machine = describe_machine()
    if manual:
        manual.put("Machine", [machine])
    suites = ([name for name in arguments.names if name in SUITES]
              or (HEADLINES if arguments.quick else SUITES))
    failed = []
    for number, suite in enumerate(suites, 1):
        try:
            with Bench(options, arguments.output / f"{suite}.md",
                       f"{suite}, {number} of {len(suites)}") as bench:
                bench.write(f"## {suite}\n\n{machine} Medians of {options.rounds} runs, with "
                            f"--seconds {options.seconds}.")
                importlib.import_module(f"bench.suites.{suite}").run(bench)
        except Exception:  # the other suites are still worth having
            traceback.print_exc()
            failed.append(suite)
    print(f"Took {time.monotonic() - options.began:.0f} s. Tables and charts are in "
          f"{arguments.output}", file=sys.stderr)
    if failed:
        sys.exit(f"These suites failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
