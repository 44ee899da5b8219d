"""Scripts of several clients' messages, played through a pooler and on direct connections.

A step is a line, `CLIENT: MESSAGE | MESSAGE ... [=> KINDS]`, and is sent in one write. The client
then reads one ReadyForQuery for each Sync and simple query, or else a message of each of KINDS.

    Parse NAME[(OID,...)] SQL      Describe NAME       Close NAME       Sync      Flush
    Bind [PORTAL=]NAME VALUE...    DescribePortal P    ClosePortal P    Execute [PORTAL [ROWS]]
    Run NAME VALUE...              CopyData LINE       CopyDone         CopyFail REASON
    Login NAME=VALUE...            Leave               anything else is a simple query

`-` is the unnamed statement or portal, Run is Bind and Execute, and `\\xNN` is a byte. The client
called DBA is always connected directly.
"""

import re
import shlex
import struct
from contextlib import suppress
from dataclasses import dataclass, field

from tests.support import wire
from tests.support.wait import PATIENCE

RESET = """
DROP SCHEMA public CASCADE; CREATE SCHEMA public; GRANT ALL ON SCHEMA public TO PUBLIC;
CREATE TABLE t (a int); GRANT ALL ON t TO PUBLIC"""


def name_of(word):
    return "" if word == "-" else word


def with_bytes(text):
    return re.sub(rb"\\x([0-9a-f]{2})", lambda match: bytes([int(match[1], 16)]), text.encode())


def encode_parse(text):
    name, oids, sql = re.fullmatch(r"([^ (]+)(?:\(([\d,]+)\))? ?(.*)", text).groups()
    types = [int(oid) for oid in oids.split(",")] if oids else []
    return wire.parse(with_bytes(sql), name_of(name), types)


def encode_bind(text):
    names, *values = shlex.split(text)
    portal, _, name = names.rpartition("=")
    return wire.bind(name_of(name), [None if word == "NULL" else word for word in values], portal)


def encode_execute(text):
    portal, _, rows = text.partition(" ")
    return wire.execute(name_of(portal), int(rows or 0))


ENCODERS = {
    "Parse": encode_parse,
    "Bind": encode_bind,
    "Execute": encode_execute,
    "Run": lambda text: encode_bind(text) + wire.execute(),
    "Describe": lambda name: wire.describe(name_of(name)),
    "DescribePortal": lambda name: wire.describe(name_of(name), "P"),
    "Close": lambda name: wire.close(name_of(name)),
    "ClosePortal": lambda name: wire.close(name_of(name), "P"),
    "CopyData": lambda line: wire.copy_data(line + "\n"),
    "CopyDone": lambda _: wire.COPY_DONE,
    "CopyFail": wire.copy_fail,
    "Sync": lambda _: wire.SYNC,
    "Flush": lambda _: wire.FLUSH,
}


def encode(text):
    word, _, rest = text.partition(" ")
    return ENCODERS[word](rest) if word in ENCODERS else wire.query(with_bytes(text))


def comparable(item):
    """Without what differs between any two runs: table OIDs, pids and places in the source."""
    if item.kind == "T":
        columns = re.findall(rb"([^\0]*)\0.{6}(.{12})", item.body[2:], re.DOTALL)
        return "T" + repr([(name.decode(errors="replace"), *struct.unpack("!Ihih", rest)[::3])
                           for name, rest in columns])
    if item.kind in "EN":
        text = re.sub(r"pg_temp_\d+", "pg_temp", item.fields["M"])
        return f"{item.fields['S']}({item.fields['C']} {text})"
    return item.kind + repr(item.body[4:] if item.kind == "A" else item.row if item.kind == "D"
                            else item.body or "").strip("b'")


@dataclass
class Outcome:
    line: str
    replies: list = field(default_factory=list)
    parameters: dict = field(default_factory=dict)


class Play:
    """One performance of a script, with its clients connected to `endpoint`."""

    def __init__(self, db, endpoint, patience=PATIENCE, reset=True):
        self.db = db
        self.endpoint = endpoint
        self.patience = patience
        self.clients = {}
        self.holders = set()  # clients in a transaction or a pipeline
        if reset:
            self.client("DBA").must(RESET)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for client in self.clients.values():
            client.close()

    def client(self, name, **parameters):
        if name not in self.clients:
            self.clients[name] = (self.db if name == "DBA" else self.endpoint).raw(**parameters)
        return self.clients[name]

    def leave(self, name):
        self.holders.discard(name)
        if client := self.clients.pop(name, None):
            client.send(wire.TERMINATE)
            client.read_to_end()
            client.close()

    def step(self, line):
        return self.begin(line)()

    def begin(self, line):
        """Sends a step, and returns a function that waits for its outcome."""
        name, text, kinds = re.fullmatch(r"(\w+): ?(.*?)(?: ?=> (\w+))?", line).groups()
        if text.startswith(("Login", "Leave")):
            outcome = self.log_in_again(line, name, text)
            return lambda: outcome
        messages = [encode(part) for part in text.split(" | ") if part]
        self.holders.add(name)
        with suppress(ConnectionError):
            self.client(name).send(*messages)
        readies = "Z" * sum(message[0] in b"QS" for message in messages)
        return lambda: self.receive(line, name, kinds or readies)

    def log_in_again(self, line, name, text):
        self.leave(name)
        if text == "Leave":
            return Outcome(line)
        try:
            client = self.client(name, **dict(word.split("=", 1) for word in shlex.split(text)[1:]))
        except wire.Refused as refusal:
            return Outcome(line, [f"refused({refusal.sqlstate})"])
        return Outcome(line, [], dict(client.parameters))

    def receive(self, line, name, kinds):
        client, replies = self.clients[name], []
        client.socket.settimeout(self.patience)
        try:
            while kinds:
                item = client.read()
                kinds = kinds.removeprefix(item.kind)
                # A difference that docs/sessions.md lists: class 42 is an error of parsing again.
                if (item.kind == "E" and item.fields["C"].startswith("42")
                        and replies and replies[-1].startswith("t")):
                    replies.pop()
                if item.kind != "S":
                    replies.append(comparable(item))
        except (EOFError, TimeoutError) as error:
            replies.append(type(error).__name__)
        if replies[-1:] == ["ZI"] or name == "DBA":
            self.holders.discard(name)
        return Outcome(line, replies, dict(client.parameters))


def describe_difference(earlier, expected, actual):
    lines = [outcome.line for outcome in [*earlier, expected]]
    if expected.replies != actual.replies:
        sides = (" ".join(outcome.replies) for outcome in (expected, actual))
    else:
        sides = (str(dict(one.parameters.items() - other.parameters.items()))
                 for one, other in [(expected, actual), (actual, expected)])
    return "\n".join(lines + [f"    {who}: {side[:1500]}"
                              for who, side in zip(["direct", "pooled"], sides)])


def first_difference(db, pooler, reference, between=lambda play: None, **options):
    """Plays the reference's steps through the pooler. `between` runs whenever no client holds a
    server. Returns the steps up to the first reply that differs, as text, or None."""
    with Play(db, pooler, **options) as play:
        for index, expected in enumerate(reference):
            actual = play.step(expected.line)
            if actual != expected:
                return describe_difference(reference[:index], expected, actual)
            if not play.holders:
                between(play)
    return None
