"""The pool by itself, under borrowers that cancel, discard, reset and give up at random."""

import pytest

from tests.support import paths
from tests.support.process import run

ROUNDS = 60
BORROWERS_PER_POOL_AND_THREAD = 3


@pytest.mark.parametrize("threads, size, cap", [(1, 2, 2), (8, 1, 0), (4, 3, 5), (4, 2, 1)])
def test_limits_hold_and_everyone_is_served(db, plain_roles, threads, size, cap):
    db.sql(f"ALTER DATABASE {db.dbname} CONNECTION LIMIT {cap or 3 * size}")
    db.wait_for_backends("true", 0)
    output = run(paths.program("failures_crowd_fixture"), db.port, db.dbname, "ann", threads, size,
                 cap, ROUNDS).stdout
    pools = [[int(figure) for figure in line.split()] for line in output.splitlines()]
    assert len(pools) == 3
    for lent, connect_errors, _, _ in pools:
        assert lent == ROUNDS * BORROWERS_PER_POOL_AND_THREAD * threads
        assert connect_errors == 0
    assert (sum(handovers for _, _, handovers, _ in pools) > 0) == (threads > 1)
    assert db.backends() == []
