import pytest

from tests.support.paths import program
from tests.support.web import Service


@pytest.fixture
def launch(keep):
    """launch(**settings) is a service that may not have started yet."""
    def start(path=None, **settings):
        service = Service(path or program("service_life_fixture"), **settings)
        keep(service.process)
        return service
    return start


@pytest.fixture
def serve(launch):
    return lambda **settings: launch(**settings).started()
