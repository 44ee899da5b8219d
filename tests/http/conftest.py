import pytest

from tests.support.paths import program
from tests.support.web import Service


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.fixture(scope="module")
def web(files):
    """Shared by the tests of a file, behind a proxy at 127.0.0.1."""
    service = Service(program("http_routes_fixture"), FILES=files,
                      TRUSTED_PROXIES="127.0.0.1, 10.128.0.0/9, fd00::/8")
    with service.process:
        yield service.started()


@pytest.fixture
def own_web(keep):
    """own_web(**settings) is the test's own."""
    def start(**settings):
        service = Service(program("http_routes_fixture"), **settings)
        keep(service.process)
        return service.started()
    return start
