from tests.support import paths
from tests.support.process import run


def test_the_third_call_is_not_made():
    assert run(paths.program("example_breaker")).stdout.splitlines() == [
        "calling the service",
        "using the last rate: cannot connect",
        "calling the service",
        "closed -> open",
        "using the last rate: cannot connect",
        "using the last rate: circuit breaker is open",
    ]
