"""The service with planted faults, and its admin port."""

import http.client
import json
import struct
from contextlib import closing, contextmanager
from socket import SO_LINGER, SOL_SOCKET

from tests.support.ports import free_port
from tests.support.wait import PATIENCE, wait_until


def send(port, path, method="GET", headers=None):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    connection.request(method, path, headers=headers or {})
    return connection


def fetch(port, path, method="GET", headers=None):
    with closing(send(port, path, method, headers)) as connection:
        response = connection.getresponse()
        response.text = response.read().decode()
        return response


class Shop:
    def __init__(self, spawn, **env):
        self.port, self.admin_port = free_port(), free_port()
        env = {"PORT": self.port, "ADMIN_PORT": self.admin_port, "THREADS": 1,
               "MAX_LOOP_DELAY": 0, **env}
        self.process = spawn("diagnose_faults_fixture", env=env, ready="listening on")

    def get(self, path, **headers):
        return fetch(self.port, path, headers=headers).status

    @contextmanager
    def begin(self, path):
        """A request that stays open until the context ends, and is then reset."""
        with closing(send(self.port, path)) as connection:
            connection.sock.setsockopt(SOL_SOCKET, SO_LINGER, struct.pack("ii", 1, 0))
            yield connection

    def admin(self, path, method="GET", headers=None):
        return fetch(self.admin_port, path, method, headers)

    def await_finding(self, kind, saying="", meanwhile=lambda: None):
        def find():
            meanwhile()
            for finding in json.loads(self.admin("/debug/status").text)["findings"]:
                text = f"{finding['summary']} {finding['evidence']}"
                if finding["kind"] == kind and saying in text:
                    return text
        return wait_until(find, f"the finding {kind} {saying}")
