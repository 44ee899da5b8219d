import re

import pytest

from tests.support.isolation import measure_isolation
from tests.support.paths import ROOT, program
from tests.support.process import run
from tests.support.redis import Redis

CHEAP_WAITS = ["sleep", "group", "channel", "semaphore", "lane", "password", "socket", "cache"]
COSTLY_WAITS = ["file", "gzip", "process", "worker"]


def test_tasks_example():
    assert run(program("example_tasks")).stdout.splitlines() == [
        "sensor 0", "sensor 2", "timed out waiting for an item from a channel"]


def test_lanes_example():
    assert run(program("example_lanes")).stdout == "1229 primes\n$2b$10$ matches\n"


@pytest.mark.parametrize("arguments, named", [([], True), (["crash"], False)])
def test_only_an_overflow_is_reported_as_one(arguments, named, tmp_path):
    quiet = {f"{name}SAN_OPTIONS": "handle_segv=0" for name in "AT"}
    done = run(program("task_overflow_fixture"), *arguments, env=quiet, expect=-11, cwd=tmp_path)
    assert ('stack overflow in task "bottomless"' in done.stderr) == named


def interrupt(folder, kind, count, *more):
    report = run(program("task_cancel_fixture"), kind, count, *more, cwd=folder).stdout
    interrupted, completed = map(int, re.findall(r"\d+", report))
    assert interrupted >= count and completed > 0


@pytest.mark.parametrize("kind, count", [
    *((kind, 2000) for kind in CHEAP_WAITS),
    *((kind, 100) for kind in COSTLY_WAITS),
    *(pytest.param(kind, 2000, marks=pytest.mark.slow) for kind in COSTLY_WAITS)])
def test_a_wait_can_end_at_any_moment(kind, count, tmp_path):
    interrupt(tmp_path, kind, count)


def test_a_wait_for_redis_can_end_at_any_moment(keep, tmp_path):
    interrupt(tmp_path, "cache", 2000, keep(Redis()).url)


def test_hashes_and_a_silent_resolver_hold_up_nothing_else_not_even_the_exit():
    _, loaded = measure_isolation(ROOT / "CMakeLists.txt", hashes=1000, probes=5)
    assert loaded["hashes still queued"] >= 100


@pytest.mark.release
def test_a_task_that_gets_no_stack_fails_without_a_crash():
    crowd = program("task_crowd_fixture")
    run(crowd)
    assert "cannot map a stack" in run("prlimit", f"--as={1 << 30}", crowd, expect=1).stderr
