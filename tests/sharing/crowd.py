"""Clients whose requests reach the pooler at the same moment, so that they can be shared."""

import os
import signal
from contextlib import contextmanager

from tests.support import wire
from tests.support.wait import wait_until

SCHEMA = """
CREATE TABLE items AS SELECT id, 'item ' || id AS name FROM generate_series(0, 99) id;
CREATE TABLE gate AS SELECT 'open' AS state;
GRANT SELECT ON items, gate TO PUBLIC"""

LOCKED = "wait_event_type = 'Lock'"
GATE = wire.query("SELECT state FROM gate")


def item(number):
    return wire.query(f"SELECT name FROM items WHERE id = {number}")


@contextmanager
def at_once(pooler):
    """What is sent inside arrives in one pass of each loop."""
    pooler.process.signal(signal.SIGSTOP)
    os.waitid(os.P_PID, pooler.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    try:
        yield
    finally:
        pooler.process.signal(signal.SIGCONT)


@contextmanager
def closed_gate(db):
    with db.raw() as keeper:
        keeper.must("BEGIN; LOCK gate")
        yield
        keeper.must("COMMIT")


class Crowd:
    """`leader` sends first. Each loop has several clients, however they are spread."""

    def __init__(self, pooler, **parameters):
        self.pooler = pooler
        self._parameters = parameters
        self.clients = [self._log_in() for _ in range(12)]

    def _log_in(self):
        return self.pooler.raw(**self._parameters)

    @property
    def leader(self):
        return self.clients[0]

    def replace(self, place):
        self.clients[place].close()
        self.clients[place] = self._log_in()

    def count(self, column):
        return self.pooler.total("SHARING", column)

    def send(self, request_of):
        """`request_of` maps a client's place to its request."""
        with at_once(self.pooler):
            for place, client in enumerate(self.clients):
                client.send(request_of(place))

    def ask(self, request_of):
        self.send(request_of)
        return [client.read_until() for client in self.clients]

    def send_with(self, request, place=0):
        """One client sends `request`, and the others each ask for their item."""
        self.send(lambda each: request if each == place else item(each))

    def check_items(self, but=0):
        for place, client in enumerate(self.clients):
            if place != but:
                assert client.read_until().value == f"item {place}"

    def until_shared(self, attempt, after_warming=()):
        """Repeats an attempt until sharing took place in it, which a busy machine can delay."""
        def shared_in_attempt():
            for request in after_warming:
                self.warm(lambda place: request if place % 2 else item(place))
            before = self.count("shared")
            attempt()
            return self.count("shared") > before
        wait_until(shared_in_attempt, "requests to be shared")

    def warm(self, request_of=item):
        """Until nearly all of these requests qualify, and some are shared."""
        def most_qualify():
            before = self.count("qualified")
            self.until_shared(lambda: [self.ask(request_of) for _ in range(4)])
            return self.count("qualified") - before >= 3 * len(self.clients)
        wait_until(most_qualify, "requests to qualify for sharing")
