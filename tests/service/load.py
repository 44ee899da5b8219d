"""Clients that keep asking, and count every request that is not answered with 200."""

import threading
from collections import Counter
from contextlib import contextmanager

from tests.support.wait import wait_until


class Load:
    def __init__(self):
        self.answers = []
        self.failures = Counter()

    def wait_for_more(self, count=20):
        goal = len(self.answers) + count
        wait_until(lambda: len(self.answers) >= goal or self.failures)


def ask(port, load, done, requests_per_connection):
    while not done.is_set():
        try:
            with port.connect() as connection:
                for _ in range(requests_per_connection):
                    reply = connection.request("POST", "/", b"not to be retried")
                    if reply.status != 200:
                        raise ConnectionError(reply.status)
                    load.answers.append(reply.json["process"])
                    if reply.headers["Connection"] == "close" or done.wait(0.002):
                        break
        except OSError as error:
            load.failures[repr(error)] += 1


@contextmanager
def under_load(port, requests_per_connection):
    load, done = Load(), threading.Event()
    clients = [threading.Thread(target=ask, args=(port, load, done, count))
               for count in requests_per_connection]
    for client in clients:
        client.start()
    try:
        load.wait_for_more()
        yield load
        load.wait_for_more()
    finally:
        done.set()
        for client in clients:
            client.join()
    assert not load.failures
