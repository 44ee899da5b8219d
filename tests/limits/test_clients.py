"""The limits on a client that has logged in, and on files: just under, and far over."""

import threading

import pytest

from tests.login.logins import last_words
from tests.support import wire
from tests.support.paths import program
from tests.support.process import run

KIB, MIB = 1 << 10, 1 << 20


def test_size_of_a_console_command(eddypool):
    console = eddypool().raw(database="pgbouncer")
    console.must("SHOW VERSION".ljust(64 * KIB - 5))
    assert "at most 64 KiB" in last_words(console, b"Q\x7f\xff\xff\xff")


def test_size_of_a_configuration_file(tmp_path):
    ini = tmp_path / "large.ini"
    ini.write_text("[pgbouncer]\n;".ljust(64 * MIB, "x"))
    run(program("eddypool"), "--check", ini)
    with ini.open("a") as more:
        more.write("x")
    assert "larger than 64 MiB" in run(program("eddypool"), "--check", ini, expect=1).stderr


@pytest.mark.parametrize("size, pins", [(MIB - KIB, 0), (8 * MIB, 1)])
def test_size_of_settings(eddypool, cap, size, pins):
    pooler = eddypool()
    cap(pooler.process, 192)
    client = pooler.raw()
    client.must(f"SELECT length(set_config('a.b', repeat('x', {size}), false))")
    assert client.value("SELECT length(current_setting('a.b'))") == str(size)
    assert len(pooler.show("PINS")) == pins


@pytest.mark.parametrize("count, pins", [(240, 0), (2400, 1)])
def test_names_of_settings_in_one_transaction(eddypool, cap, count, pins):
    pooler = eddypool()
    cap(pooler.process, 64)
    client = pooler.raw()
    names = [f"a.b{number:060}" for number in range(count)]
    client.must("".join(f"SET {name} = 1;" for name in names))
    assert client.value(f"SHOW {names[-1]}") == "1"
    assert len(pooler.show("PINS")) == pins


@pytest.mark.slow
def test_number_of_named_statements(eddypool, cap):
    pooler = eddypool()
    cap(pooler.process, 128)
    client = pooler.raw()

    def prepare(first):
        names = (f"s{number}" for number in range(first, first + 1000))
        parses = (wire.parse("SELECT 1", name) for name in names)
        return client.exchange(*parses, wire.SYNC).sqlstate

    assert [prepare(first) for first in range(0, 200_000, 1000)] == [None] * 100 + ["54000"] * 100
    assert client.exchange(wire.call("s99999"), wire.SYNC).value == "1"


@pytest.mark.slow
def test_a_pipeline_far_deeper_than_its_limit_is_answered(eddypool, cap):
    pooler = eddypool()
    cap(pooler.process, 64)
    client = pooler.raw()
    count = 500_000
    sender = threading.Thread(target=client.send, args=[
        wire.query("SELECT pg_sleep(1)"), wire.close("", "P") * count, wire.SYNC])
    sender.start()
    client.read_until()
    assert client.read_until().kinds == "3" * count + "Z"
    sender.join()
