"""Messages that are large, arrive in pieces, or are malformed."""

import hashlib
import itertools
import struct
import threading
import time

import pytest

from tests.support import wire


def send_in_pieces(client, data, sizes):
    start = 0
    for size in itertools.cycle(sizes):
        if start >= len(data):
            return
        client.send(data[start:start + size])
        start += size
        time.sleep(0.0002)  # so that most pieces are read by themselves


@pytest.mark.parametrize("count", [32767, 32768, 65535])
def test_many_parameters(eddypool, count):
    client = eddypool(default_pool_size=1).raw()
    client.exchange(wire.parse(f"SELECT $1 + ${count}", "s1", [23] * count), wire.SYNC)
    request = wire.call("s1", *range(count)) + wire.SYNC
    assert client.exchange(request).value == str(count - 1)
    send_in_pieces(client, request, [1, 3, 5, 40009])
    assert client.read_until().value == str(count - 1)
    assert len(client.exchange(wire.describe("s1"), wire.SYNC)[0].body) == 2 + 4 * count


def test_large_value_in_both_directions(eddypool):
    client = eddypool(default_pool_size=1).raw()
    value = "0123456789" * 1_000_000
    client.exchange(wire.parse("SELECT md5($1), $1", "s1"), wire.SYNC)
    request = wire.call("s1", value) + wire.SYNC
    for sizes in [[len(request)], [1, 6, 700_001]]:
        send_in_pieces(client, request, sizes)
        assert client.read_until().rows == [(hashlib.md5(value.encode()).hexdigest(), value)]


def test_large_sql_text_is_still_read(eddypool):
    pooler = eddypool(default_pool_size=1)
    client = pooler.raw()
    client.must(f"SELECT length('{'x' * 3_000_000}'); SET work_mem = '5MB'")
    assert pooler.value("SHOW work_mem") == "4MB"
    assert client.value("SHOW work_mem") == "5MB"


def test_bytes_arrive_one_by_one_from_both_sides(db, eddypool, relay):
    network = relay(db)
    pooler = eddypool(network, default_pool_size=1)
    requests = [wire.query("SET TimeZone = 'Asia/Tokyo'"),
                wire.extended("SELECT set_config($1, $2, false)", "app.x", "y", name="s1"),
                wire.describe("s1"), wire.SYNC, wire.query("SELECT 1 / 0"),
                wire.query("SHOW app.x")]
    replies = []
    for endpoint in db, pooler:
        client = endpoint.raw()
        network.piece_size = 1
        send_in_pieces(client, b"".join(requests), [1])
        replies.append([client.read_until() for _ in range(4)])
    assert replies[0] == replies[1]


def test_deep_pipeline_whose_replies_are_read_late(eddypool, threads):
    client = eddypool(default_pool_size=1, threads=threads).raw()
    count, padding = 3000, "x" * 2000
    requests = wire.parse("SELECT $1::int, $2::text", "s1") + b"".join(
        wire.call("s1", number, padding) + wire.SYNC for number in range(count))
    sender = threading.Thread(target=client.send, args=[requests])
    sender.start()
    sender.join(0.2)
    for number in range(count):
        assert client.read_until().rows == [(str(number), padding)]
    sender.join()


def header(kind, length):
    return kind + struct.pack("!I", length)


MALFORMED = {
    "unknown type": wire.message("?"),
    "a server's message": wire.message("Z", b"I"),
    "length 0": header(b"Q", 0),
    "length 3": header(b"P", 3),
    "negative length": header(b"B", 0xFFFFFFFF),
    "over max_packet_size": header(b"Q", 2_000_000),
    "oversized CopyData": header(b"d", 2_000_000),
    "oversized Sync": header(b"S", 500_000),
    "Query without its NUL": wire.message("Q", b"SELECT 1"),
    "Parse without text": wire.message("P", b"s1\0"),
    "Parse with missing types": wire.message("P", b"s1\0SELECT 1\0\0\5"),
    "Bind without a statement": wire.message("B", b"portal"),
    "empty Describe": wire.message("D"),
    "Close without its NUL": wire.message("C", b"Ss1"),
    "empty Execute": wire.message("E"),
}


@pytest.mark.parametrize("before", ["SELECT 1", "BEGIN; INSERT INTO t VALUES (1)"])
def test_malformed_packet_harms_only_its_sender(db, eddypool, before):
    db.sql("CREATE TABLE t (a int)")
    pooler = eddypool(default_pool_size=1, max_packet_size=1_000_000)
    bystander = pooler.raw()
    for fault, packet in MALFORMED.items():
        with pooler.raw() as client:
            client.must(before)
            client.send(packet, wire.SYNC)
            assert client.read_until("E").sqlstate in ("08P01", "54000"), fault
        assert bystander.value("SELECT count(*) FROM t") == "0", fault


def test_lost_framing_closes_the_connection(eddypool):
    pooler = eddypool(max_packet_size=1_000_000)
    for fault in ["unknown type", "length 3", "negative length", "over max_packet_size"]:
        client = pooler.raw()
        client.send(MALFORMED[fault])
        assert client.read_to_end().kinds == "E", fault


def test_bind_whose_values_overrun_it(eddypool):
    pooler = eddypool(default_pool_size=1)
    for sql in ["SELECT $1::text, $2::text", "SELECT set_config($1, $2, false)"]:
        for size in [5, -2, 0x7FFFFFFF]:
            with pooler.raw() as client:
                client.send(wire.parse(sql), wire.message("B", struct.pack("!HHHi", 0, 0, 2, size)),
                            wire.execute(), wire.SYNC)
                assert client.read_until("E").sqlstate == "08P01"
    assert pooler.value("SELECT 1") == 1


def test_client_that_stops_in_mid_message_frees_its_server(eddypool):
    pooler = eddypool(default_pool_size=1)
    with pooler.raw() as client:
        client.must("BEGIN")
        client.send(wire.extended("SELECT $1::text", "x" * 200_000)[:150_000])
    assert pooler.value("SELECT 1") == 1


def test_resets_cannot_multiply_start_up_values_without_limit(eddypool):
    client = eddypool().raw(**{"app.note": "'" * 9000})
    assert client.query("RESET ALL;" * 3000).sqlstate == "54000"
    assert client.must("RESET ALL;" * 30).tags == ["RESET"] * 30


def test_block_of_many_sets_is_read_in_one_pass(eddypool):
    words = "THEN SET SESSION CHARACTERISTICS ISOLATION " * 100_000
    assert eddypool().raw().query(f"DO $$ {words} $$").sqlstate == "42601"


@pytest.mark.slow
def test_text_of_statements_is_limited(eddypool):
    client = eddypool().raw()
    text = "SELECT 1 -- " + "x" * 2 ** 22

    def prepare(name):
        return client.exchange(wire.parse(text, name), wire.SYNC).sqlstate

    assert [prepare(f"s{number}") for number in range(65)] == [None] * 64 + ["54000"]
    assert client.exchange(wire.close("s0"), wire.SYNC).kinds == "3Z"
    assert prepare("s64") is None


def test_huge_setting_pins_its_client(eddypool):
    pooler = eddypool(default_pool_size=1)
    client, size = pooler.raw(), "SELECT length(current_setting('app.blob', true))"
    client.must("SELECT set_config('app.blob', repeat('x', 40000000), false) IS NULL")
    assert pooler.value(size) is None
    assert client.value(size) == "40000000"
