"""TaskFlow behind eddypool, under one fault after another."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from tests.soak.clients import EXPORT, STEADY, Member, Neighbour
from tests.support.wait import wait_until
from tests.taskflow.harness import TaskFlow, load_sample

MIB = 1 << 20
THREADS = 2
SERVER_LIMIT = 6
# Freed memory must not wait in quarantine for long, or it would look like growth. A crash is
# reported from a signal handler, on purpose.
SANITIZERS = {"ASAN_OPTIONS": "quarantine_size_mb=4",
              "TSAN_OPTIONS": "halt_on_error=1:atexit_sleep_ms=0:report_signal_unsafe=0"}


class Soak:
    """clients -> TaskFlow -> front relay -> eddypool -> back relay -> PostgreSQL"""

    def __init__(self, db, eddypool, relay, keep, folder, seed, pause):
        load_sample(db, tasks=200)
        db.sql(Neighbour.TABLE)
        self.db, self.keep, self.folder, self.pause = db, keep, folder, pause
        self.random = random.Random(seed)
        self.faults = Counter()
        self.back = relay(db)
        self.pooler = eddypool(self.back, threads=THREADS, default_pool_size=SERVER_LIMIT,
                               server_login_retry=0.1, env=SANITIZERS)
        self.front = relay(self.pooler)
        self.start_service()
        steady = {path: self.service.call(f"GET {path}").body for path in [*STEADY, EXPORT]}
        self.clients = [Member(f"member{n}", seed, pause, self.service, steady) for n in range(4)]
        self.clients += [Neighbour(f"neighbour{n}", seed, pause, self.pooler) for n in range(2)]

    def start_service(self, **env):
        self.service = TaskFlow(self.front.url, THREADS=THREADS, DATA_DIR=self.folder,
                                DB_POOL_MAX=SERVER_LIMIT, **SANITIZERS, **env)
        self.keep(self.service.process)
        self.service.started()

    def signal_backends(self, function):
        for pid in self.db.backends():
            if self.random.random() < 0.6:
                self.db.cluster.sql(f"SELECT {function}({pid})")

    def kill_backends(self):
        self.signal_backends("pg_terminate_backend")

    def cancel_backends(self):
        self.signal_backends("pg_cancel_backend")

    def reset_front(self):
        self.front.reset()

    def reset_back(self):
        self.back.reset()

    def slow_network(self):
        """Also widens the moment in which a write is done but not yet acknowledged."""
        link = self.random.choice([self.front, self.back])
        link.delay = 0.01
        time.sleep(0.1)
        link.reset()
        link.delay = 0

    def reload(self):
        self.pooler.reload(default_pool_size=self.random.randint(2, SERVER_LIMIT),
                           max_prepared_statements=self.random.choice([2, 200]))

    def reconnect(self):
        self.pooler.console("RECONNECT")

    # A failed allocation calls abort(), so that fault is this signal and a restart.
    def abort_pooler(self):
        abort(self.pooler.process)
        self.keep(self.pooler.start().process)

    def abort_service(self):
        abort(self.service.process)
        self.start_service(PORT=self.service.number)

    def suffer(self, seconds, *more):
        """Every fault at least once. All clients must be served again after each round of them."""
        end = time.monotonic() + seconds
        faults = [self.kill_backends, self.cancel_backends, self.reset_front, self.reset_back,
                  self.slow_network, self.reload, self.reconnect, *more]
        while True:
            for fault in self.random.sample(faults, len(faults)):
                time.sleep(self.random.uniform(0, 10 * self.pause))
                fault()
                self.faults[fault.__name__] += 1
            for client, before in [(each, each.counts["answered"]) for each in self.clients]:
                wait_until(lambda: client.error or client.counts["answered"] > before + 2,
                           f"answers for {client.name}")
                if client.error:
                    raise client.error
            if time.monotonic() > end:
                return

    @contextmanager
    def at_rest(self):
        with ExitStack() as stack:
            for client in self.clients:
                stack.enter_context(client.turn)
                client.hang_up()
            self.service.wait_for_in_flight(0)
            wait_until(lambda: self.service.metric("http_connections") == 0, "no clients")
            self.db.wait_for_backends("state <> 'idle'", 0)
            yield

    def descriptors(self):
        """Without the pools' connections, whose number comes and goes, but has a limit."""
        counts = []
        for process in self.service.process, self.pooler.process:
            ends = Counter(link.raddr.port for link in psutil.Process(process.pid).connections()
                           if link.status == psutil.CONN_ESTABLISHED)
            pooled = ends[self.front.port] + ends[self.back.port]
            counts.append(process.descriptors() - min(pooled, 2 * SERVER_LIMIT))
        return counts[0], counts[1] - self.front.open_connections

    def steady_descriptors(self):
        def twice_the_same():
            first = self.descriptors()
            time.sleep(0.1)
            return first == self.descriptors() and first
        return wait_until(twice_the_same, "descriptors to settle")

    def memory(self):
        return self.service.process.resident_bytes(), self.pooler.process.resident_bytes()


def abort(process):
    process.signal(signal.SIGABRT)
    process.wait(-signal.SIGABRT)


def run_soak(soak, seconds):
    for client in soak.clients:
        client.start()
    try:
        # Restarts would hide a leak, so they come first.
        soak.suffer(0.25 * seconds, soak.abort_pooler, soak.abort_service)
        soak.suffer(0.15 * seconds)
        with soak.at_rest():
            descriptors, memory = soak.steady_descriptors(), soak.memory()
        soak.suffer(0.6 * seconds)
    finally:
        for client in soak.clients:
            client.finished.set()
    for client in soak.clients:
        client.join()
        if client.error:
            raise client.error
    with soak.at_rest():
        for client in soak.clients:
            client.audit(soak.db)
        print(dict(soak.faults), dict(sum((client.counts for client in soak.clients), Counter())))
        print("descriptors", descriptors, soak.descriptors(), "memory", memory, soak.memory())
        wait_until(lambda: all(now <= then for now, then in zip(soak.descriptors(), descriptors)),
                   f"descriptors to return to {descriptors}")
        # Allocators keep some of what is freed. LeakSanitizer is exact, when the programs end.
        assert all(now < 1.25 * then + 16 * MIB for now, then in zip(soak.memory(), memory))


@pytest.fixture
def soak(db, eddypool, relay, keep, tmp_path):
    return lambda **options: Soak(db, eddypool, relay, keep, tmp_path, **options)


def test_a_short_soak(soak):
    run_soak(soak(seed=1, pause=0.015), seconds=2)


@pytest.mark.slow
@pytest.mark.timeout(0)
def test_a_long_soak(soak):
    seed = int(os.environ.get("EDDY_SEEDS", "1").split("-")[0])
    run_soak(soak(seed=seed, pause=0.15), seconds=float(os.environ.get("EDDY_SOAK_SECONDS", 1200)))
