"""A client gets what it would get on its own connection, and never another client's state."""

import re
from pathlib import Path

import pytest

from tests.sessions.script import Play, first_difference

FRESH_STATE = """
SELECT current_user, session_user, coalesce(current_setting('app.tenant', true), ''),
       (SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings
        WHERE source = 'session' AND setting <> reset_val),
       (SELECT count(*) FROM pg_class WHERE relnamespace = pg_my_temp_schema()),
       (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
       (SELECT count(*) FROM pg_listening_channels()),
       (SELECT count(*) FROM pg_cursors WHERE is_holdable),
       (SELECT count(*) FROM pg_prepared_statements WHERE from_sql)"""

MEDDLING = [
    "Meddler: SET search_path = south; SET TimeZone = 'Asia/Kathmandu'; SET app.tenant = 'meddler';"
    " SET DateStyle = 'German'; SET ROLE south",
    "Meddler: Close s1 | Parse s1 SELECT 'meddler' | Run s1 | Parse - SELECT 'meddler' | Sync",
]


@pytest.fixture
def db(furnished_db):
    return furnished_db


def scripts():
    for path in sorted(Path(__file__).with_name("scripts").glob("*.txt")):
        for title, body in re.findall(r"^== (.*)\n((?:(?!==).*\n)*)", path.read_text(), re.M):
            lines = [line for line in body.splitlines() if line and not line.startswith("#")]
            yield pytest.param(lines, id=f"{path.stem}: {title}")


def meddle(play):
    """Another client uses the same server, and a third must see nothing of either."""
    state = play.client("Bystander").must(FRESH_STATE).rows
    assert state == [("postgres", "postgres", "", None, "0", "0", "0", "0", "0")]
    for line in MEDDLING:
        assert not any("ERROR" in reply for reply in play.step(line).replies)


@pytest.mark.parametrize("lines", scripts())
def test_script(db, eddypool, lines):
    with Play(db, db) as play:
        reference = [play.step(line) for line in lines]
    assert not any("TimeoutError" in outcome.replies for outcome in reference)
    pooler = eddypool(default_pool_size=1, max_pinned=4, userlist={"postgres": "", "clerk": ""})

    def replace_servers(_):
        if not pooler.show("PINS"):
            pooler.console("RECONNECT")

    for disturbance, between in {"alone": lambda _: None, "with a meddler": meddle,
                                 "on ever new servers": replace_servers}.items():
        if difference := first_difference(db, pooler, reference, between):
            pytest.fail(f"{disturbance}:\n{difference}", pytrace=False)
