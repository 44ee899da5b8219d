import pytest

from tests.support.endpoint import PASSWORDS

PLAIN_ROLES = ["ann", "bob", "cat"]


@pytest.fixture(scope="session")
def plain_roles(cluster):
    """A userlist with roles that are no superusers, so that CONNECTION LIMIT binds them."""
    for role in PLAIN_ROLES:
        cluster.sql(f"CREATE USER {role}")
    return {**PASSWORDS, **dict.fromkeys(PLAIN_ROLES, "")}
