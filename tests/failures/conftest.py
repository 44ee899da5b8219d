import pytest

from tests.failures.load import LEDGER
from tests.support.endpoint import PASSWORDS

PLAIN_ROLES = ["ann", "bob", "cat"]


@pytest.fixture(scope="session")
def plain_roles(cluster):
    """A userlist with roles that are no superusers, so that CONNECTION LIMIT binds them."""
    for role in PLAIN_ROLES:
        cluster.sql(f"CREATE USER {role}")
    return {**PASSWORDS, **dict.fromkeys(PLAIN_ROLES, "")}


@pytest.fixture
def primary(new_cluster):
    """A server of the test's own, with the table that Load writes to."""
    cluster = new_cluster()
    cluster.sql(LEDGER)
    return cluster


@pytest.fixture
def standby(primary, new_cluster):
    return new_cluster(primary=primary)
