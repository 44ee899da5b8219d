"""Fixtures for all tests. docs/testing.md describes them."""

import os
import resource
import zlib
from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support import paths  # noqa: E402
from tests.support.certificates import Authority  # noqa: E402
from tests.support.pooler import PGBOUNCER, Pooler  # noqa: E402
from tests.support.postgres import Cluster  # noqa: E402
from tests.support.process import Process  # noqa: E402
from tests.support.relay import Relay  # noqa: E402

LOGGED = pytest.StashKey[list]()


def pytest_configure():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def pytest_collection_modifyitems(items):
    half = os.environ.get("EDDY_HALF", "all")
    if half != "all":
        items[:] = [item for item in items if zlib.crc32(item.nodeid.encode()) % 2 == int(half)]


def pytest_runtest_setup(item):
    if item.get_closest_marker("release") and paths.sanitized():
        pytest.skip("needs the release build")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and report.when == "call":
        for process in item.stash.get(LOGGED, []):
            report.sections.append((f"log of {process.name}", process.log[-6000:]))


@pytest.fixture
def keep(request):
    """keep(x) enters the context x until the test ends, and shows its log if the test fails."""
    def enter(context):
        if isinstance(context, Process):
            request.node.stash.setdefault(LOGGED, []).append(context)
        return stack.enter_context(context)

    # Programs stop before the database that they use is dropped.
    if "db" in request.fixturenames:
        request.getfixturevalue("db")
    with ExitStack() as stack:
        yield enter


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="session")
def cluster(certificates):
    """Shared by the tests of one pytest process: do not stop or reconfigure it."""
    with Cluster(certificates) as shared:
        yield shared


@pytest.fixture
def db(cluster):
    with cluster.create_database() as database:
        yield database


@pytest.fixture
def new_cluster(keep, certificates):
    """new_cluster(**settings) is the test's own. With primary=c it is a replica of c."""
    return lambda **settings: keep(Cluster(certificates, **settings))


@pytest.fixture
def relay(keep):
    """relay(endpoint) is a faulty network in front of it."""
    return lambda target: keep(Relay(target))


@pytest.fixture
def spawn(keep):
    """spawn(name, *arguments, port=, ready=, env=) starts a program of the build, or one at a
    path, and waits for its port or for a pattern in its log. It must end cleanly on SIGTERM."""
    def start(name, *arguments, port=None, ready=None, **options):
        program = name if "/" in str(name) else paths.program(name)
        process = keep(Process(program, *arguments, **options))
        if port:
            process.wait_for_port(port)
        if ready:
            process.wait_for_log(ready)
        return process
    return start


def pooler_starter(program, db, keep):
    def start(target=db, start=True, **options):
        pooler = keep(Pooler(program, target, **options))
        if start:
            keep(pooler.start().process)
        return pooler
    return start


@pytest.fixture
def eddypool(db, keep):
    """eddypool(target=db, threads=1, **settings) is a running Pooler."""
    return pooler_starter(paths.program("eddypool"), db, keep)


@pytest.fixture
def pgbouncer(db, keep):
    return pooler_starter(PGBOUNCER, db, keep)


@pytest.fixture(params=[1, 4], ids=lambda count: f"{count}threads")
def threads(request):
    return request.param
