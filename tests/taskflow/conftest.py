import pytest

from tests.taskflow.harness import TaskFlow, load_sample


@pytest.fixture(scope="session")
def sample(cluster):
    with cluster.create_database() as template:
        load_sample(template, tasks=1200)
        yield template


@pytest.fixture
def db(cluster, sample):
    with cluster.create_database(sample.dbname) as database:
        yield database


@pytest.fixture
def start(db, keep, tmp_path):
    """start(url=db.url, **env) is a TaskFlow of the test's own."""
    def begin(url=db.url, **env):
        service = TaskFlow(url, DATA_DIR=tmp_path / "data", **env)
        keep(service.process)
        return service.started()
    return begin


@pytest.fixture(scope="module", params=[1, 4], ids=lambda count: f"{count}threads")
def api(request, cluster, sample, tmp_path_factory):
    """Shared by the tests of a module, which leave project 1 as it is."""
    folder = tmp_path_factory.mktemp("taskflow") / "data"
    with cluster.create_database(sample.dbname) as database:
        service = TaskFlow(database.url, THREADS=request.param, DATA_DIR=folder)
        service.db, service.attachments = database, folder / "attachments"
        with service.process:
            yield service.started()
