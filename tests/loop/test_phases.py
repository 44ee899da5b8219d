import pytest

from tests.support.paths import program
from tests.support.process import run


@pytest.mark.parametrize("backend", ["", "epoll", " EPOLL "])
def test_example_prints_the_phases_in_order(backend):
    output = run(program("example_phases"), env={"EDDY_IO": backend}).stdout
    assert [line.split(" (")[0].strip() for line in output.splitlines()] == [
        "timer", "next tick", "microtask", "pending", "idle", "prepare", "poll", "check", "close"]


def test_unknown_backend_is_named():
    result = run(program("example_phases"), env={"EDDY_IO": "kqueue"}, expect=1)
    assert 'EDDY_IO is "kqueue"' in result.stderr
