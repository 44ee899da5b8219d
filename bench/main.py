"""Runs benchmark suites and prints their medians as Markdown tables."""

import argparse
import importlib
import resource
import sys
from pathlib import Path

from bench.frame import Bench, describe_machine
from tests.support.paths import build_folder

SUITES = sorted(path.stem for path in (Path(__file__).parent / "suites").glob("*.py"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SUITE|POOLER",
                        help=f"any of {', '.join(SUITES)} (default: all), or the path of another "
                        "pooler that reads pgbouncer.ini, to be measured too")
    parser.add_argument("--quick", action="store_true", help="only each suite's headline cases")
    parser.add_argument("--only", default="", metavar="PATTERN",
                        help="only the tables whose title matches this regular expression")
    parser.add_argument("--seconds", type=int, default=3, help="of each run (default: 3)")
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
    for suite in [name for name in arguments.names if name in SUITES] or SUITES:
        with Bench(arguments.output / f"{suite}.md", arguments.seconds, arguments.rounds,
                   arguments.quick, arguments.only, poolers) as bench:
            bench.write(f"## {suite}\n\n{describe_machine()}. Medians of {bench.rounds} runs of "
                        f"{bench.seconds} s.")
            importlib.import_module(f"bench.suites.{suite}").run(bench)
    print(f"Tables and charts are in {arguments.output}", file=sys.stderr)


if __name__ == "__main__":
    main()
