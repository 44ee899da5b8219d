"""PostgreSQL's protocol by hand: builders for messages, and a client that sends exactly those."""

import base64
import hashlib
import hmac
import os
import select
import socket
import ssl
import struct
from typing import NamedTuple, Optional, Sequence, Union

from .wait import PATIENCE

Text = Union[str, bytes]
Row = tuple[Optional[str], ...]

PROTOCOL_3_0 = 3 << 16
CANCEL_CODE = 80877102
SSL_REQUEST = struct.pack("!II", 8, 80877103)


def _bytes(value: object) -> bytes:
    return value if isinstance(value, bytes) else str(value).encode()


def string(text: Text) -> bytes:
    return _bytes(text) + b"\0"


def message(kind: str, body: bytes = b"") -> bytes:
    return kind.encode() + struct.pack("!I", len(body) + 4) + body


SYNC, FLUSH, COPY_DONE, TERMINATE = (message(kind) for kind in "SHcX")


def startup(parameters: dict[str, str], version: int = PROTOCOL_3_0) -> bytes:
    body = b"".join(string(name) + string(value) for name, value in parameters.items()) + b"\0"
    return struct.pack("!II", len(body) + 8, version) + body


def cancel_request(key: bytes) -> bytes:
    return struct.pack("!II", len(key) + 8, CANCEL_CODE) + key


def query(sql: Text) -> bytes:
    return message("Q", string(sql))


def parse(sql: Text, name: Text = "", types: Sequence[int] = ()) -> bytes:
    oids = struct.pack(f"!H{len(types)}I", len(types), *types)
    return message("P", string(name) + string(sql) + oids)


def bind(name: Text = "", values: Sequence[object] = (), portal: Text = "",
         formats: Sequence[int] = (), result_formats: Sequence[int] = ()) -> bytes:
    def codes(items: Sequence[int]) -> bytes:
        return struct.pack(f"!H{len(items)}H", len(items), *items)

    def field(value: object) -> bytes:
        data = _bytes(value)
        return struct.pack("!i", -1) if value is None else struct.pack("!i", len(data)) + data

    fields = struct.pack("!H", len(values)) + b"".join(map(field, values))
    return message("B", string(portal) + string(name) + codes(formats) + fields
                   + codes(result_formats))


def describe(name: Text = "", kind: str = "S") -> bytes:
    return message("D", kind.encode() + string(name))


def execute(portal: Text = "", most_rows: int = 0) -> bytes:
    return message("E", string(portal) + struct.pack("!I", most_rows))


def close(name: Text = "", kind: str = "S") -> bytes:
    return message("C", kind.encode() + string(name))


def copy_data(data: Text) -> bytes:
    return message("d", _bytes(data))


def copy_fail(reason: str) -> bytes:
    return message("f", string(reason))


def call(name: Text = "", *values: object) -> bytes:
    """Bind and Execute."""
    return bind(name, values) + execute()


def extended(sql: Text, *values: object, name: Text = "") -> bytes:
    """Parse, Bind and Execute."""
    return parse(sql, name) + call(name, *values)


class Message(NamedTuple):
    kind: str
    body: bytes

    @property
    def strings(self) -> list[str]:
        return self.body.decode(errors="replace").split("\0")[:-1]

    @property
    def fields(self) -> dict[str, str]:
        """Of an error or notice, by letter: C is the SQLSTATE, M the text, S the severity."""
        return {field[0]: field[1:] for field in self.strings if field}

    @property
    def row(self) -> Row:
        values: list[Optional[str]] = []
        at = 2
        while at < len(self.body):
            (size,) = struct.unpack_from("!i", self.body, at)
            start, at = at + 4, at + 4 + max(size, 0)
            values.append(None if size < 0 else self.body[start:at].decode(errors="replace"))
        return tuple(values)

    def __repr__(self) -> str:
        if self.kind in "EN":
            return f"{self.kind}({self.fields.get('C')} {self.fields.get('M')})"
        shown = repr(self.row) if self.kind == "D" else f"({repr(self.body)[2:-1]})"
        return self.kind + (shown[:200] if self.body else "")


class Reply(list[Message]):
    def of_kind(self, kind: str) -> list[Message]:
        return [item for item in self if item.kind == kind]

    @property
    def kinds(self) -> str:
        """Such as "12DCZ"."""
        return "".join(item.kind for item in self)

    @property
    def rows(self) -> list[Row]:
        return [item.row for item in self.of_kind("D")]

    @property
    def tags(self) -> list[str]:
        return [item.strings[0] for item in self.of_kind("C")]

    @property
    def error(self) -> dict[str, str]:
        """The fields of the first error, or none."""
        return next((item.fields for item in self.of_kind("E")), {})

    @property
    def sqlstate(self) -> Optional[str]:
        return self.error.get("C")

    @property
    def status(self) -> str:
        """Of the last ReadyForQuery: I, T or E."""
        return self.of_kind("Z")[-1].body.decode()

    @property
    def value(self) -> Optional[str]:
        """The only value of a successful reply."""
        assert not self.error and [len(row) for row in self.rows] == [1], self
        return self.rows[0][0]


class Refused(Exception):
    """The login failed."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self.sqlstate = reply.sqlstate
        self.message = reply.error.get("M", "")


class Client:
    """Connects, and sends nothing until told to. A host that starts with / is a socket folder."""

    def __init__(self, host: str, port: int) -> None:
        self.host, self.port = host, port
        if host.startswith("/"):
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(f"{host}/.s.PGSQL.{port}")
        else:
            self.socket = socket.create_connection((host, port))
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.settimeout(PATIENCE)
        self.parameters: dict[str, str] = {}
        self.key = b""
        self.greeting = Reply()
        self._input = bytearray()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Without Terminate."""
        self.socket.close()

    def reset(self) -> None:
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def start_tls(self, context: ssl.SSLContext, server_name: str = "localhost") -> None:
        self.send(SSL_REQUEST)
        answer = self.socket.recv(1)
        assert answer == b"S", f"TLS was refused with {answer!r}"
        self.socket = context.wrap_socket(self.socket, server_hostname=server_name)

    def login(self, parameters: dict[str, str], password: str = "",
              version: int = PROTOCOL_3_0) -> "Client":
        self.send(startup(parameters, version))
        while (item := self._read_greeting()).kind != "Z":
            if item.kind == "K":
                self.key = item.body
            elif item.kind == "R":
                self._authenticate(item.body, parameters.get("user", ""), password)
        return self

    def send(self, *messages: bytes) -> None:
        """In one write."""
        self.socket.sendall(b"".join(messages))

    def read(self) -> Message:
        """Raises EOFError if the peer has closed."""
        self._fill(5)
        end = 1 + int.from_bytes(self._input[1:5], "big")
        self._fill(end)
        item = Message(chr(self._input[0]), bytes(self._input[5:end]))
        del self._input[:end]
        if item.kind == "S":
            name, value = item.strings
            self.parameters[name] = value
        return item

    def read_until(self, kinds: str = "Z") -> Reply:
        """Up to and including a message of one of these kinds."""
        reply = Reply()
        try:
            while not reply or reply[-1].kind not in kinds:
                reply.append(self.read())
        except (EOFError, TimeoutError) as error:
            raise type(error)(f"{error}, waiting for {kinds} after {reply[-10:]}") from None
        return reply

    def read_to_end(self) -> Reply:
        """Until the peer closes."""
        reply = Reply()
        try:
            while True:
                reply.append(self.read())
        except EOFError:
            return reply

    def has_input(self, within: float = 0) -> bool:
        if self._input or (isinstance(self.socket, ssl.SSLSocket) and self.socket.pending()):
            return True
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        return bool(poller.poll(within * 1000))

    def exchange(self, *messages: bytes) -> Reply:
        """Sends, and reads up to the first ReadyForQuery."""
        self.send(*messages)
        return self.read_until()

    def query(self, sql: Text) -> Reply:
        return self.exchange(query(sql))

    def must(self, sql: Text) -> Reply:
        """A query that has to succeed."""
        reply = self.query(sql)
        assert not reply.error, (sql, reply)
        return reply

    def value(self, sql: Text) -> Optional[str]:
        return self.query(sql).value

    def cancel(self, wait: bool = True) -> "Client":
        """Sends a CancelRequest and, as libpq does, waits for that connection to close."""
        other = Client(self.host, self.port)
        other.send(cancel_request(self.key))
        if wait:
            with other:
                other.read_to_end()
        return other

    def _fill(self, size: int) -> None:
        while len(self._input) < size:
            try:
                data = self.socket.recv(65536)
            except ConnectionResetError:
                data = b""
            if not data:
                raise EOFError("the peer closed the connection")
            self._input += data

    def _read_greeting(self) -> Message:
        self.greeting.append(self.read())
        if self.greeting[-1].kind == "E":
            self.close()
            raise Refused(self.greeting)
        return self.greeting[-1]

    def _authenticate(self, request: bytes, user: str, password: str) -> None:
        method = int.from_bytes(request[:4], "big")
        if method == 3:
            self.send(message("p", string(password)))
        elif method == 5:
            stored = hashlib.md5((password + user).encode()).hexdigest().encode()
            self.send(message("p", string("md5" + hashlib.md5(stored + request[4:]).hexdigest())))
        elif method == 10:
            self._prove_scram(password)

    def _prove_scram(self, password: str) -> None:
        first = b"n=,r=" + base64.b64encode(os.urandom(18))
        self.send(message("p", string("SCRAM-SHA-256") + struct.pack("!I", len(first) + 3)
                          + b"n,," + first))
        challenge = self._read_greeting().body[4:]
        nonce, salt, rounds = (part[2:] for part in challenge.split(b","))
        salted = hashlib.pbkdf2_hmac("sha256", password.encode(), base64.b64decode(salt),
                                     int(rounds))
        key = hmac.digest(salted, b"Client Key", "sha256")
        final = b"c=biws,r=" + nonce
        signature = hmac.digest(hashlib.sha256(key).digest(),
                                b",".join([first, challenge, final]), "sha256")
        proof = bytes(a ^ b for a, b in zip(key, signature))
        self.send(message("p", final + b",p=" + base64.b64encode(proof)))
