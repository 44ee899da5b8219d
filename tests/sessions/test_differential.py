"""Random interleavings of several clients, compared reply by reply with direct connections.

EDDY_SEEDS=FIRST-LAST chooses the long run's seeds. A failure prints a shrunk script, which can be
added to scripts/ as it is."""

import os
import random
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.sessions.script import Play, first_difference

VALUES = {
    "work_mem": ["5MB", "6MB"],
    "TimeZone": ["Asia/Tokyo", "America/Lima"],
    "DateStyle": ["SQL, DMY", "ISO, MDY"],
    "search_path": ["north", "south"],
    "app.tenant": ["1", "2"],
    "application_name": ["x", "y"],
    "extra_float_digits": ["-3", "3"],
    "client_encoding": ["LATIN1", "UTF8"],
    "standard_conforming_strings": ["off", "on"],
    "default_transaction_isolation": ["repeatable read", "read committed"],
    "default_transaction_read_only": ["on", "off"],
}
PROBE = "TABLE north.state"
STATE_VIEW = ("CREATE OR REPLACE VIEW north.state AS SELECT current_user, session_user, "
              + ", ".join(f"coalesce(current_setting('{name}', true), '') AS \"{name}\""
                          for name in VALUES) + "; GRANT SELECT ON north.state TO PUBLIC")
READS = [
    PROBE,
    "SELECT name FROM place",
    "SELECT secret FROM north.secrets",
    "SELECT count(*), sum(a) FROM public.t",
    "SELECT * FROM public.t ORDER BY a LIMIT 2",
    "SELECT to_timestamp(1e9), 1 / 3::float8, chr(233)",
]
FAILURES = ["SELECT 1 / 0", "SELEC", "SELECT * FROM missing", "SET work_mem = 'plenty'"]
CONTROL = ["BEGIN", "BEGIN", "COMMIT", "COMMIT", "COMMIT", "ROLLBACK", "SAVEPOINT s",
           "ROLLBACK TO s", "RELEASE s", "COMMIT AND CHAIN"]
PINS = [
    "CREATE TEMP TABLE mine (a int)", "CREATE TEMP TABLE brief () ON COMMIT DROP",
    "INSERT INTO mine VALUES (1)", "SELECT count(*) FROM mine", "DROP TABLE mine", "DISCARD TEMP",
    "LISTEN c", "UNLISTEN *", "SELECT pg_listening_channels()",
    "SELECT pg_advisory_lock_shared(1)", "SELECT pg_advisory_unlock_shared(1)",
    "SELECT pg_advisory_unlock_all()", "PREPARE p AS SELECT 1", "EXECUTE p", "DEALLOCATE p",
    "DECLARE c CURSOR WITH HOLD FOR SELECT generate_series(1, 9)", "FETCH c", "CLOSE c",
]
RARITIES = ["DISCARD ALL", f"Parse - DISCARD ALL | Run - | Parse - {PROBE} | Run - | Sync",
            f"Parse s3 {PROBE} | Sync", "EXECUTE s3", "EXECUTE s3"]
NAMES = ["-", "s1", "s2"]
# PostgreSQL describes a statement without columns even in a failed transaction, where a server that
# has yet to be given the statement cannot.
FAIL_IF_ABORTED = "Parse probe SELECT 1 | Close probe"


@pytest.fixture
def db(furnished_db):
    furnished_db.sql(STATE_VIEW)
    return furnished_db


class Author:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def weighted(self, *options):
        (make,) = self.random.choices([make for _, make in options], [n for n, _ in options])
        return make()

    def setting(self):
        name = self.pick(list(VALUES))
        value, role = self.pick(VALUES[name]), self.pick(["north", "south"])
        return self.pick([
            f"SET {name} = '{value}'", f"SET {name} = '{value}'", f"SET LOCAL {name} = '{value}'",
            f"SELECT set_config('{name}', '{value}', {self.pick(['false', 'true'])})",
            f"DO $$ BEGIN PERFORM set_config('{name}', '{value}', false); END $$",
            self.pick([f"RESET {name}", f"SET {name} TO DEFAULT"]),
            "RESET ALL",
            self.pick([f"SET ROLE {role}", f"SET LOCAL ROLE {role}", "RESET ROLE"]),
            self.pick([f"SET SESSION AUTHORIZATION {role}", "RESET SESSION AUTHORIZATION"]),
        ])

    def statement(self):
        return self.weighted(
            (8, lambda: self.pick(READS)), (5, self.setting), (5, lambda: self.pick(CONTROL)),
            (1, lambda: self.pick(FAILURES)), (2, lambda: self.pick(PINS)),
            (1, lambda: f"INSERT INTO public.t (a) VALUES ({self.random.randrange(100)})"),
            (1, lambda: f"DEALLOCATE {self.pick(['s1', 's2', 'ALL'])}"))

    def extended_messages(self):
        name = self.pick(NAMES)
        setting = self.pick(list(VALUES))
        return self.weighted(
            (4, lambda: f"Parse - {self.statement()} | Run -"),
            (3, lambda: f"Close {name} | Parse {name} {self.statement()} | Describe {name}"),
            (2, lambda: f"Parse {name} {self.pick(READS)}"), (6, lambda: f"Run {name}"),
            (1, lambda: f"{FAIL_IF_ABORTED} | Describe {name}"), (1, lambda: f"Close {name}"),
            (1, lambda: f"Bind p={name}"), (1, lambda: f"Execute p {self.pick('01')}"),
            (1, lambda: "Parse - SELECT set_config($1, $2, false) | "
                        f"Run - {setting} '{self.pick(VALUES[setting])}'"))

    def several(self, make, separator):
        return separator.join(make() for _ in range(self.pick([1, 1, 1, 2, 3])))

    def copy(self):
        copy = "COPY public.t (a) FROM STDIN"
        data = f"CopyData {self.pick('12x')} | {self.pick(['CopyDone', 'CopyFail no'])}"
        # The last query ends the unnamed statement, so that no later step starts a COPY unawares.
        return self.pick([f"{copy} | {data}", f"Parse - {copy} | Run - | {data} | Sync | SELECT 1",
                          "COPY (SELECT a FROM public.t ORDER BY a) TO STDOUT"])

    def request(self):
        return self.weighted(
            (16, lambda: self.several(self.statement, "; ")), (2, self.copy),
            (16, lambda: self.several(self.extended_messages, " | ") + " | Sync"),
            (1, lambda: self.pick(RARITIES)))

    def login(self):
        names = self.random.sample(list(VALUES)[:-1], self.random.randrange(3))
        return " ".join(["Login", *(f"'{name}={self.pick(VALUES[name])}'" for name in names)])

    def step(self):
        client = self.pick("ABCD")
        return self.weighted(
            (80, lambda: f"{client}: {self.several(self.request, ' | ')}"),
            (10, lambda: f"{client}: {PROBE}"), (3, lambda: f"{client}: {self.login()}"),
            (1, lambda: f"DBA: ALTER TABLE t ADD c{self.random.randrange(10 ** 6)} int"))


def play_directly(db, lines, pool_size):
    """Leaves out the steps that would have to wait for a server or a lock."""
    reference = []
    with Play(db, db) as play:
        for line in lines:
            name = line.split(":")[0]
            if len(play.holders - {name}) < (1 if name == "DBA" else pool_size):
                reference.append(play.step(line))
    return reference


def simpler_scripts(lines):
    size = len(lines) // 2
    while size:
        for start in range(0, len(lines), size):
            yield lines[:start] + lines[start + size:]
        size //= 2
    for index, line in enumerate(lines):
        name, text = line.split(": ", 1)
        for simpler in simpler_steps(text):
            yield [*lines[:index], f"{name}: {simpler}", *lines[index + 1:]]


def simpler_steps(text):
    """Each without one statement or message, but whole COPYs and Syncs stay."""
    parts = text.split(" | ")
    for index, part in enumerate(parts):
        for statement in re.finditer(r"(?:^|; )(?!Parse|END)[^;]*(?=;|$)", part):
            if "; " in part and "$$" not in statement[0]:
                rest = (part[:statement.start()] + part[statement.end():]).removeprefix("; ")
                yield " | ".join([*parts[:index], rest, *parts[index + 1:]])
        if len(parts) > 1 and part != "Sync" and "COPY" not in text:
            yield " | ".join(parts[:index] + parts[index + 1:])


def shrink(difference, attempt):
    while simpler := next(filter(None, map(attempt, simpler_scripts(difference.splitlines()[:-2]))),
                          None):
        difference = simpler
    return difference


def check_seeds(db, pooler, pool_size, seeds):
    def attempt(lines, **options):
        return first_difference(db, pooler, play_directly(db, lines, pool_size), **options)

    for seed in seeds:
        author = Author(seed)
        lines = [author.step() for _ in range(150)]
        if difference := attempt(lines):
            print(f"Seed {seed} before shrinking:\n{difference}")
            if pooler.process.running:
                difference = shrink(difference, lambda lines: attempt(lines, patience=0.5))
            pytest.fail(f"seed {seed}:\n{difference}", pytrace=False)


@pytest.mark.parametrize("pool_size, threads", [(1, 1), (1, 4), (2, 1), (8, 4)])
def test_short_run(db, eddypool, pool_size, threads):
    pooler = eddypool(default_pool_size=pool_size, threads=threads, max_pinned=8)
    check_seeds(db, pooler, pool_size, range(10 * pool_size, 10 * pool_size + 3))


def check_concurrently(db, pooler, seeds):
    """Each seed is one client that keeps off the shared table, so its replies are its own."""
    def reference_of(seed):
        author = Author(seed)
        lines = ["A" + line[1:] for line in (author.step() for _ in range(150))
                 if "public.t" not in line and not line.startswith("DBA")]
        return play_directly(db, lines, 1)

    references = [reference_of(seed) for seed in seeds]
    with ThreadPoolExecutor(len(references)) as executor:
        differences = executor.map(partial(first_difference, db, pooler, reset=False), references)
        for seed, difference in zip(seeds, differences):
            if difference:
                pytest.fail(f"seed {seed}:\n{difference}", pytrace=False)


@pytest.mark.parametrize("rounds", [1, pytest.param(30, marks=pytest.mark.slow)])
def test_clients_that_compete_for_servers(db, eddypool, threads, rounds):
    pooler = eddypool(default_pool_size=2, threads=threads, max_pinned=100)
    for first in range(0, 8 * rounds, 8):
        check_concurrently(db, pooler, range(first, first + 8))


@pytest.mark.slow
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("cached_statements", [1, 200])
@pytest.mark.parametrize("pool_size", [1, 2, 8])
def test_long_run(db, eddypool, pool_size, threads, cached_statements):
    first, last = map(int, os.environ.get("EDDY_SEEDS", "100-199").split("-"))
    pooler = eddypool(default_pool_size=pool_size, threads=threads, max_pinned=8,
                      max_prepared_statements=cached_statements)
    check_seeds(db, pooler, pool_size, range(first, last + 1))
