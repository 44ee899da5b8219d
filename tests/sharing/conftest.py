import pytest

from tests.sharing.crowd import SCHEMA, Crowd


@pytest.fixture(params=[(1, 1), (8, 1), (1, 4), (8, 4)], ids="pool{0[0]}-{0[1]}threads".format)
def shape(request):
    return dict(zip(["default_pool_size", "threads"], request.param))


@pytest.fixture
def shop(db):
    db.sql(SCHEMA)
    return db


@pytest.fixture
def pooler(shop, eddypool, shape):
    return eddypool(log_connections=0, log_disconnections=0, **shape)


@pytest.fixture
def crowd(pooler):
    return Crowd(pooler)
