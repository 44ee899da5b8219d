"""The shape of deploy/, for real: HAProxy, two TaskFlows that share Redis, two peered eddypools, a
primary and a replica. It runs from deploy/'s own files, with only addresses and paths changed."""

import itertools
import json
import os
import signal
import threading
from collections import Counter

import pytest

from tests.deploy.manifests import CONTAINERS, DEPLOY, INI_TEXT, TASKFLOW_ENV
from tests.support import wire
from tests.support.endpoint import PASSWORDS, Endpoint
from tests.support.paths import program
from tests.support.pooler import format_userlist
from tests.support.ports import HOST, free_port
from tests.support.process import Process
from tests.support.redis import Redis
from tests.support.wait import wait_until
from tests.support.web import Port
from tests.taskflow.harness import TaskFlow, load_sample, migrate, token_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def replaced(text, changes):
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, str(new))
    return text


class Fleet:
    def __init__(self, keep, folder, primary, replica):
        self.keep, self.folder, self.primary, self.replica = keep, folder, primary, replica
        self.database = Endpoint(primary.port, "taskflow")
        self.front, self.pool = Port(free_port()), Endpoint(free_port(), "taskflow")
        self.pooler_ports, self.service_ports = ([free_port(), free_port()] for _ in range(2))
        self.redis = keep(Redis())
        self.poolers = [self.start_pooler(index) for index in range(2)]
        self.haproxy = self.start_haproxy()
        migrate(self.pool)
        self.services = [self.start_service(index) for index in range(2)]

    def start_pooler(self, index):
        folder, admin = self.folder / f"pod{index}", Port(free_port())
        folder.mkdir(exist_ok=True)
        (folder / "userlist.txt").write_text(format_userlist(PASSWORDS))
        (folder / "eddypool.ini").write_text(replaced(INI_TEXT, {
            "postgres-primary:5432": f"{HOST}:{self.primary.port}",
            "postgres-replica:5432": f"{HOST}:{self.replica.port}",
            **{f"eddypool-{peer}.eddypool-peers port=6432": f"{HOST} port={port}"
               for peer, port in enumerate(self.pooler_ports)},
            "listen_addr = *": f"listen_addr = {HOST}",
            "listen_port = 6432": f"listen_port = {self.pooler_ports[index]}",
            "0.0.0.0:9127": f"{HOST}:{admin.number}",
            "/etc/eddypool-secret": folder}))
        *shell, script = CONTAINERS["eddypool"]["command"]
        process = self.keep(Process(
            *shell, replaced(script, {"/tmp": folder, "/etc/eddypool": folder}),
            env={"POD_NAME": f"eddypool-{index}",
                 "PATH": f"{program('eddypool').parent}:{os.environ['PATH']}"},
            stop_signal=signal.SIGQUIT))
        process.wait_for_port(self.pooler_ports[index])
        process.wait_for_port(admin.number)
        for probe in "livenessProbe", "readinessProbe":
            path = CONTAINERS["eddypool"][probe]["httpGet"]["path"]
            wait_until(lambda: admin.get(path).status == 200, path)
        return process

    def restart_pooler(self, index):
        self.haproxy.wait_for_log(f"eddypool{index + 1} is DOWN")
        self.poolers[index] = self.start_pooler(index)
        self.haproxy.wait_for_log(f"eddypool{index + 1} is UP")

    def start_haproxy(self):
        ports = {"HTTP_LISTEN": self.front.number, "POSTGRES_LISTEN": self.pool.port}
        for index in range(2):
            ports[f"TASKFLOW_{index + 1}"] = self.service_ports[index]
            ports[f"EDDYPOOL_{index + 1}"] = self.pooler_ports[index]
        process = self.keep(Process("/usr/sbin/haproxy", "-f", DEPLOY / "haproxy.cfg",
                                    env={name: f"{HOST}:{port}" for name, port in ports.items()},
                                    stop_status=None))
        process.wait_for_port(self.pool.port)
        return process

    def start_service(self, index):
        settings = {name: value for name, value in TASKFLOW_ENV.items() if name != "ADMIN_PORT"}
        service = TaskFlow(self.pool.url, DATABASE_READ_URL=f"{self.pool.url}_read",
                           REDIS_URL=self.redis.url, PORT=self.service_ports[index],
                           DATA_DIR=self.folder / "data", **settings)
        self.keep(service.process)
        return service.started()

    def wait_for_traffic(self, index):
        def created():
            return self.services[index].metric("http_requests_total", status=201)
        before = created()
        wait_until(lambda: created() > before, f"TaskFlow {index} to serve")


class Load:
    """Clients that write, read from the replica and read through the cache."""

    def __init__(self, front):
        self.acknowledged, self.failures = [], []
        self._front, self._numbers = front, itertools.count()
        self._headers = {"Authorization": f"Bearer {token_for(1)}",
                         "Content-Type": "application/json"}
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=self._work) for _ in range(3)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _succeeds(self, method, path, body=None):
        try:
            status = self._front.request(method, path, body, self._headers).status
        except OSError:
            status = "cut off"
        if status not in (200, 201):
            self.failures.append(status)
        return status in (200, 201)

    def _work(self):
        while not self._stopping.wait(0.02):
            title = f"load {next(self._numbers)}"
            body = json.dumps({"projectId": 2, "title": title}).encode()
            if self._succeeds("POST", "/api/tasks", body):
                self.acknowledged.append(title)
            self._succeeds("GET", "/api/tasks?limit=5")
            self._succeeds("GET", "/api/projects/1")

    def settle(self):
        """Waits for 40 rounds in a row without a failure."""
        def clean_run():
            failures, goal = len(self.failures), len(self.acknowledged) + 40
            wait_until(lambda: len(self.acknowledged) >= goal, "writes to succeed")
            return len(self.failures) == failures
        wait_until(clean_run, "failures to end")

    def check(self, database, allowed):
        """Each acknowledged write must be stored, and no write twice."""
        print(f"{len(self.acknowledged)} writes; failures: {dict(Counter(self.failures))}")
        assert set(self.failures) <= allowed
        stored = Counter(title for (title,) in database.sql(
            "SELECT title FROM tasks WHERE title LIKE 'load %'"))
        assert set(self.acknowledged) <= set(stored) and max(stored.values()) == 1


@pytest.fixture
def fleet(keep, tmp_path, new_cluster):
    primary = new_cluster()
    primary.sql("CREATE DATABASE taskflow")
    load_sample(Endpoint(primary.port, "taskflow"), tasks=200)
    fleet = Fleet(keep, tmp_path, primary, new_cluster(primary=primary))
    wait_until(lambda: fleet.front.get("/ready").status == 200, "HAProxy to find a TaskFlow")
    return fleet


def test_instances_share_the_cache_and_cancels(fleet):
    first = fleet.services[0].call("GET /api/projects/1").json
    fleet.database.sql("UPDATE projects SET name = 'Renamed' WHERE id = 1")
    assert fleet.services[1].call("GET /api/projects/1").json == first

    home, other = (Endpoint(port, "taskflow") for port in fleet.pooler_ports)
    client = home.raw()
    client.send(wire.query("SELECT pg_sleep(100)"))
    wait_until(lambda: fleet.database.value(
        "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
    other.socket().send(wire.cancel_request(client.key))
    assert client.read_until().sqlstate == "57014"


def test_each_part_is_killed_in_turn(fleet):
    with Load(fleet.front) as load:
        load.settle()
        for index in range(2):
            fleet.services[index].process.kill()
            load.settle()
            fleet.services[index] = fleet.start_service(index)
            fleet.wait_for_traffic(index)

        for index in range(2):
            fleet.poolers[index].kill()
            load.settle()
            fleet.restart_pooler(index)

        failures = len(load.failures)
        fleet.redis.kill()
        load.settle()
        assert load.failures[failures:] == []

        wait_until(lambda: fleet.replica.value(
            "SELECT count(*) FROM pg_stat_activity WHERE query LIKE '%FROM tasks%'"
            " AND pid <> pg_backend_pid()"), "the replica to serve reads")
        fleet.replica.stop("immediate")
        load.settle()
        fleet.replica.start()

        failures = len(load.failures)
        fleet.primary.stop("immediate")
        wait_until(lambda: len(load.failures) > failures, "writes to fail")
        fleet.primary.start()
        load.settle()

        fleet.haproxy.kill()
        fleet.haproxy = fleet.start_haproxy()
        load.settle()

    load.check(fleet.database, allowed={502, 503, "cut off"})


def test_replacing_the_services_loses_no_request(fleet):
    with Load(fleet.front) as load:
        fleet.wait_for_traffic(0)
        fleet.wait_for_traffic(1)
        for index in range(2):
            fleet.services[index].process.stop()
            fleet.services[index] = fleet.start_service(index)
            fleet.wait_for_traffic(index)
    load.check(fleet.database, allowed=set())


def test_replacing_the_poolers_loses_no_write(fleet):
    with Load(fleet.front) as load:
        for index in range(2):
            load.settle()
            fleet.poolers[index].signal(signal.SIGTERM)
            fleet.poolers[index].wait()
            fleet.restart_pooler(index)
    load.check(fleet.database, allowed={503})
