"""Runs the scenarios of the *_fixture.c programs, directly and behind both poolers."""

import re
from pathlib import Path

import pytest

from tests.support import paths
from tests.support.process import run


def scenarios(*programs):
    return [(program, name) for program in programs for name in re.findall(
        r"SCENARIO\((\w+)", Path(__file__).with_name(f"{program}_fixture.c").read_text())]


def play(program, name, url):
    run(paths.program(f"pg_{program}_fixture"), name, env={"DATABASE_URL": url})


@pytest.mark.parametrize("program, name", scenarios("values", "transactions", "pool"))
def test_directly(db, program, name):
    play(program, name, db.url + "?sslmode=disable")


@pytest.mark.parametrize("pooler, query", [("eddypool", ""), ("pgbouncer", "?pgbouncer=true")])
def test_behind_a_pooler(request, db, pooler, query):
    url = request.getfixturevalue(pooler)(default_pool_size=4).url + query
    for program, name in scenarios("values", "transactions"):
        play(program, name, url)
        db.sql("DROP TABLE IF EXISTS t, later")
