"""What clients can make the pooler hold."""

import pytest

from tests.support import wire
from tests.support.wait import wait_until

pytestmark = pytest.mark.release

MIB = 1 << 20


@pytest.mark.parametrize("io", [None, "epoll"])
def test_idle_client_costs_at_most_1_kib(eddypool, io):
    pooler = eddypool(max_client_conn=10000, log_connections=0, env={"EDDY_IO": io})

    def resident_after_adding(count):
        for _ in range(count):
            pooler.raw(application_name="shop", client_encoding="UTF8").must("SELECT 1")
        return pooler.process.resident_bytes()

    before = resident_after_adding(500)
    assert (resident_after_adding(4000) - before) / 4000 <= 1024


@pytest.mark.parametrize("io", [None, "epoll"])
@pytest.mark.parametrize("rows, width", [(1024 * 1024, 1024), (8, 128 * MIB)])
def test_1_gb_to_a_slow_reader(db, eddypool, io, rows, width):
    pooler = eddypool(env={"EDDY_IO": io})
    client = pooler.raw()
    client.send(wire.query(f"SELECT repeat('x', {width}) FROM generate_series(1, {rows})"))
    received, buffer = 0, bytearray(MIB)
    for pause_at in [0, 300 * MIB, rows * width]:
        db.wait_for_backends("wait_event = 'ClientWrite'")
        assert pooler.value("SELECT 1") == 1
        while received < pause_at:
            received += (size := client.socket.recv_into(buffer))
            assert size
    assert pooler.process.peak_resident_bytes() < 32 * MIB


def test_large_bind_is_not_held_whole(eddypool):
    pooler = eddypool()
    client = pooler.raw()
    client.exchange(wire.parse("SELECT length($1)", "s1"), wire.SYNC)
    assert client.exchange(wire.call("s1", b"x" * (100 * MIB)), wire.SYNC).value == str(100 * MIB)
    assert pooler.process.peak_resident_bytes() < 32 * MIB


@pytest.mark.parametrize("first, chunk", [
    (wire.query("COPY t FROM STDIN"), wire.copy_data("x" * 8000 + "\n")),
    (wire.query("SELECT FROM t"), wire.extended("SELECT $1::text", "x" * 8000) + wire.SYNC),
    (wire.query("SELECT FROM t"), wire.close("s1") * 1000),
], ids=["COPY", "pipeline", "tiny messages"])
def test_fast_sender_is_held_back_by_a_slow_server(db, eddypool, first, chunk):
    db.raw().must("CREATE TABLE t (a text); COMMIT; BEGIN; LOCK t")
    pooler = eddypool()
    client = pooler.raw()
    client.send(first)
    db.wait_for_backends("wait_event_type = 'Lock'")
    client.socket.settimeout(1)
    with pytest.raises(TimeoutError):
        for _ in range(20000):
            client.send(chunk)
    assert pooler.process.peak_resident_bytes() < 32 * MIB


def test_statements_and_settings_leave_with_their_clients(eddypool):
    pooler = eddypool(default_pool_size=2, log_connections=0, log_disconnections=0)

    def resident_after(numbers):
        for number in numbers:
            with pooler.raw(application_name=f"client {number}") as client:
                client.must(f"SET app.tenant = '{number:02000}'")
                client.exchange(wire.extended(f"SELECT '{number:02000}'", name="s1"), wire.SYNC)
        wait_until(lambda: not pooler.total("POOLS", "cl_active"))
        return pooler.process.resident_bytes()

    before = resident_after(range(1000))
    assert resident_after(range(1000, 4000)) - before < MIB
