"""A service on the library, while its database and its network fail."""

import itertools
import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support import paths
from tests.support.ports import HOST
from tests.support.wait import wait_until
from tests.support.web import Service

SLEEPING = "wait_event = 'PgSleep'"
TERMINATE = ("SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
             " WHERE application_name = 'pg_service_fixture' AND datname = current_database()")


class App(Service):
    def ask(self, path):
        """The reply's row, or the name of the status that the call failed with."""
        reply = self.get(path)
        assert reply.status in (200, 500, 503)
        return reply.json if reply.status == 200 else reply.json["detail"]

    def wait_until_serving(self, path="/db"):
        wait_until(lambda: self.get(path).status == 200, f"{path} to succeed")

    def wait_until_idle(self):
        wait_until(lambda: self.metric("eddy_pool_active_connections") == 0
                   and self.metric("db_pool_waiting") == 0, "an idle pool")


@pytest.fixture
def service(keep):
    def start(endpoint, url=None, **env):
        endpoint.sql("CREATE TABLE items (token text)")
        app = App(paths.program("pg_service_fixture"), DATABASE_URL=url or endpoint.url,
                  PGSSLMODE="disable", **{"THREADS": 2, **env})
        keep(app.process)
        app.started().wait_until_serving()
        assert b"eddy_pool_active_connections{" in app.admin.get("/metrics").body
        return app
    return start


@pytest.fixture
def background():
    with ThreadPoolExecutor(24) as executor:
        yield executor


class Writers:
    """Inserts tokens that are all different, and remembers what became of each."""

    def __init__(self, service, query):
        self.service, self.query = service, query
        self.outcomes = {}
        self.numbers = itertools.count()
        self.stopping = threading.Event()

    def write(self):
        while not self.stopping.wait(0.005):
            number = next(self.numbers)
            path = f"/{'tx' if number % 2 else 'insert'}/{number}{self.query()}"
            self.outcomes[str(number)] = self.service.ask(path)

    def acknowledged(self):
        return {token for token, outcome in self.outcomes.copy().items()
                if outcome == {"token": token}}

    def wait_for_more(self, count=10):
        goal = len(self.acknowledged()) + count
        wait_until(lambda: len(self.acknowledged()) >= goal, "acknowledged writes")

    def check_against(self, endpoint):
        stored = [token for (token,) in endpoint.sql("SELECT token FROM items")]
        assert len(stored) == len(set(stored))
        assert self.acknowledged() <= set(stored)
        for token in set(stored) - self.acknowledged():
            assert self.outcomes[token] in ("EDDY_EUNKNOWN", "EDDY_ETIMEDOUT")
        assert all(isinstance(outcome, str) or outcome == {"token": token}
                   for token, outcome in self.outcomes.items())


@contextmanager
def writing(service, query=str):
    writers = Writers(service, query)
    with ThreadPoolExecutor(4) as executor:
        running = [executor.submit(writers.write) for _ in range(4)]
        try:
            writers.wait_for_more()
            yield writers
            writers.wait_for_more()
        finally:
            writers.stopping.set()
        for each in running:
            each.result()
    service.wait_until_idle()


def test_restarts_and_crashes_lose_no_acknowledged_write(new_cluster, service):
    cluster = new_cluster()
    app = service(cluster, POOL=2)
    cluster.restart()
    app.wait_until_serving()
    with writing(app) as writers:
        descriptors = app.process.descriptors()
        cluster.restart()
        writers.wait_for_more()
        os.kill(cluster.value("SELECT pid FROM pg_stat_activity"
                              " WHERE backend_type = 'checkpointer'"), signal.SIGKILL)
        cluster.process.wait_for_log(r"reinitializing[\s\S]*ready to accept")
    writers.check_against(cluster)
    assert "EDDY_ESQL" not in writers.outcomes.values()
    wait_until(lambda: app.process.descriptors() <= descriptors + 2, "descriptors to be closed")


def test_resets_and_deadlines_never_mix_up_replies(db, relay, service):
    network = relay(db)
    app = service(network, POOL=2)
    chance = random.Random(1)
    with writing(app, lambda: f"?deadline_us={chance.choice([0, 0, 500, 1500, 4000])}") as writers:
        for _ in range(3):
            network.reset()
            writers.wait_for_more()
            db.sql(TERMINATE)
            writers.wait_for_more()
            assert app.metric("eddy_pool_active_connections") <= 2
    writers.check_against(db)


def test_lost_connections_fail_their_requests_once(db, service, background):
    app = service(db, POOL=4)
    calls = [background.submit(app.ask, path) for path in ["/tx/a?ms=600000"] + 3 * ["/sleep"]]
    db.wait_for_backends(SLEEPING, 4)
    db.sql(TERMINATE)
    assert {call.result() for call in calls} <= {"EDDY_ECLOSED", "EDDY_EUNKNOWN"}
    assert calls[0].result() == "EDDY_ECLOSED"
    app.wait_until_serving()
    assert db.sql("TABLE items") == []


def test_a_link_lost_during_commit_is_an_unknown_outcome(db, relay, service, background):
    network = relay(db)
    app = service(network)
    db.sql("""CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_sleep(600); RETURN NULL; END';
              CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON items INITIALLY DEFERRED
                FOR EACH ROW EXECUTE FUNCTION stall()""")
    call = background.submit(app.ask, "/tx/a")
    db.wait_for_backends(SLEEPING + " AND query = 'COMMIT'")
    network.reset()
    assert call.result() == "EDDY_EUNKNOWN"


def test_a_deadline_leaves_no_transaction_open(db, service):
    app = service(db, POOL=1)
    assert app.ask("/tx/a?ms=600000&deadline_us=200000") == "EDDY_ETIMEDOUT"
    assert app.ask("/db") == {"count": 0}
    db.wait_for_backends("state <> 'idle'", 0)
    assert db.sql("TABLE items") == []


def test_a_silent_connection_is_replaced(db, relay, service, background):
    network = relay(db)
    app = service(network, POOL=1, THREADS=1, QUERY_TIMEOUT="300ms")
    list(background.map(app.ask, ["/db"] * 100))  # so that later reads may be pipelined
    app.wait_until_serving()
    network.silence()
    assert "EDDY_ETIMEDOUT" in list(background.map(app.ask, ["/db"] * 5))
    app.wait_until_serving()


def test_the_breaker_opens_and_closes(db, relay, service):
    network = relay(db)
    app = service(network)
    network.refuse()
    network.reset()
    wait_until(lambda: app.ask("/db") == "EDDY_EBREAKER", "the breaker to open")
    assert app.get("/ready").status == 503
    network.listen()
    app.wait_until_serving("/ready")


def test_a_client_that_leaves_frees_its_connection(db, service):
    app = service(db, POOL=1)
    with app.connect().begin("GET", "/export"):
        db.wait_for_backends("wait_event = 'ClientWrite'")
    assert app.ask("/db") == {"count": 0}


def test_connections_have_a_maximum_age(db, service):
    app = service(db, POOL=1, MAX_AGE="200ms")
    first = set(db.backends())
    wait_until(lambda: app.ask("/db") and not first & set(db.backends()), "a new connection")


def test_a_full_server_costs_only_waiting(new_cluster, service):
    cluster = new_cluster(max_connections=3, superuser_reserved_connections=0)
    app = service(cluster, POOL=8)
    with writing(app, lambda: "?ms=30") as writers:
        cluster.process.wait_for_log("too many clients")
    app.process.stop()
    assert len(writers.acknowledged()) == len(writers.outcomes)
    cluster.restart()
    writers.check_against(cluster)


def test_writes_leave_a_server_that_turned_read_only(new_cluster, db, relay, service):
    first = new_cluster()
    first.sql(f"CREATE DATABASE {db.dbname}")
    first.dbname = db.dbname
    network = relay(first)
    app = service(network, POOL=1)
    db.sql("CREATE TABLE items (token text)")
    network.target = db
    first.sql("ALTER SYSTEM SET default_transaction_read_only = on")
    first.sql("SELECT pg_reload_conf()")
    wait_until(lambda: app.ask("/insert/a") and db.sql("TABLE items"), "a write on the second")


def test_replicas_lag_fail_and_take_over(new_cluster, service):
    primary = new_cluster()
    replica = new_cluster(primary=primary)
    app = service(primary, f"host={HOST},{HOST} port={primary.port},{replica.port} user=trust_user"
                  " dbname=postgres", REPLICA_URLS=f"host={HOST} port={replica.port}", MAX_LAG="1s")

    def wait_for_reads(on_replica):
        wait_until(lambda: isinstance(row := app.ask("/replica"), dict)
                   and row["replica"] == on_replica, f"reads with replica = {on_replica}")

    wait_for_reads(on_replica=True)
    replica.sql("SELECT pg_wal_replay_pause()")
    assert app.ask("/replica?write=own") == {"replica": False, "count": 1}
    wait_for_reads(on_replica=False)
    replica.sql("SELECT pg_wal_replay_resume()")
    wait_for_reads(on_replica=True)
    primary.sql("DELETE FROM items")

    with writing(app) as writers:
        replica.stop("immediate")
        wait_for_reads(on_replica=False)
        writers.wait_for_more()
        assert not any(isinstance(each, str) for each in writers.outcomes.copy().values())
        replica.start()
        replica.catch_up()
        primary.stop()
        replica.promote()
    writers.check_against(replica)
