"""A service on the library, and an HTTP client that sends exactly the bytes it is given."""

import http.client
import json
import re
import socket
import struct
from dataclasses import dataclass
from email.message import Message
from typing import Any, Mapping, Optional

from .ports import HOST, free_port
from .process import Process
from .wait import PATIENCE


@dataclass
class Reply:
    status: int
    headers: Message
    body: bytes = b""

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    def problem(self, status: int) -> Any:
        """Checks that this is a well-formed problem with that status, and gives it."""
        assert (self.status, self.headers["Content-Type"]) == (status, "application/problem+json")
        assert set(self.json) - {"errors"} == {"type", "title", "status", "detail"}
        assert self.json["status"] == status
        return self.json


def encode_request(method: str, target: str, body: Optional[bytes] = None,
                   headers: Optional[Mapping[str, object]] = None) -> bytes:
    length: dict[str, object] = {} if body is None else {"Content-Length": len(body)}
    fields: dict[str, object] = {"Host": "localhost", **length}
    fields.update(headers or {})
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"{method} {target} HTTP/1.1\r\n{lines}\r\n".encode() + (body or b"")


class Connection:
    def __init__(self, connected: socket.socket) -> None:
        self.socket = connected
        self.socket.settimeout(PATIENCE)
        self.input = connected.makefile("rb")

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.input.close()
        self.socket.close()

    def reset(self) -> None:
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def send(self, data: bytes) -> "Connection":
        self.socket.sendall(data)
        return self

    def begin(self, method: str, target: str, body: Optional[bytes] = None,
              headers: Optional[Mapping[str, object]] = None) -> "Connection":
        return self.send(encode_request(method, target, body, headers))

    def read_head(self) -> Reply:
        line = self.input.readline()
        match = re.fullmatch(rb"HTTP/1\.1 (\d{3}) [^\r\n]+\r\n", line)
        if not match:
            raise ConnectionError(f"{line!r} is not a status line")
        return Reply(int(match[1]), http.client.parse_headers(self.input))

    def read_chunk(self) -> bytes:
        """Empty for the last. EOFError if the body is cut short."""
        line = self.input.readline()
        if not line:
            raise EOFError("the last chunk is missing")
        chunk = self.input.read(int(line, 16))
        end = self.input.read(2)
        if len(end) < 2:
            raise EOFError("a chunk is cut short")
        assert end == b"\r\n"
        return chunk

    def read(self) -> Reply:
        reply = self.read_head()
        if reply.headers["Transfer-Encoding"] == "chunked":
            reply.body = b"".join(iter(self.read_chunk, b""))
        elif reply.status not in (204, 304):
            reply.body = self.input.read(int(reply.headers.get("Content-Length", -1)))
        return reply

    def request(self, method: str, target: str, body: Optional[bytes] = None,
                headers: Optional[Mapping[str, object]] = None) -> Reply:
        self.begin(method, target, body, headers)
        return self.read_head() if method == "HEAD" else self.read()

    def ends(self) -> bool:
        """Waits for the server to close, and tells whether it sent nothing more."""
        return self.input.read() == b""


@dataclass
class Port:
    number: int

    def connect(self) -> Connection:
        connected = socket.create_connection((HOST, self.number), PATIENCE)
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return Connection(connected)

    def request(self, method: str, target: str, body: Optional[bytes] = None,
                headers: Optional[Mapping[str, object]] = None) -> Reply:
        with self.connect() as connection:
            return connection.request(method, target, body, headers)

    def get(self, target: str, headers: Optional[Mapping[str, object]] = None) -> Reply:
        return self.request("GET", target, None, headers)


class Service(Port):
    """Starts `command` with `settings` in its environment. A slow machine sheds no load."""

    def __init__(self, *command: object, **settings: Any) -> None:
        super().__init__(settings.get("PORT") or free_port())
        self.admin = Port(free_port())
        self.process = Process(*command, env={"PORT": self.number, "ADMIN_PORT": self.admin.number,
                                              "THREADS": 1, "MAX_LOOP_DELAY": 0,
                                              "STALL_THRESHOLD": "1h", **settings})

    def started(self) -> "Service":
        self.process.wait_for_log("listening on")
        return self

    def log(self) -> list[Any]:
        """The whole lines so far, which must all be JSON."""
        return [json.loads(line) for line in self.process.log.split("\n")[:-1]]

    def metric(self, name: str, **labels: object) -> float:
        """The sum of the samples that have these labels."""
        lines = self.admin.get("/metrics").body.decode().splitlines()
        return sum(float(line.rsplit(" ", 1)[1]) for line in lines
                   if re.match(name + "[{ ]", line)
                   and all(f'{label}="{value}"' in line for label, value in labels.items()))

    def wait_for_in_flight(self, count: int) -> None:
        self.process.wait_until(lambda: self.metric("http_requests_in_flight") == count,
                                f"{count} requests in flight")
