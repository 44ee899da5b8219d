"""What goes wrong with one shared request stays with that request."""

import pytest

from tests.sharing.crowd import GATE, LOCKED, SCHEMA, Crowd, closed_gate, item
from tests.support import wire
from tests.support.wait import wait_until


def counting_to(number):
    return wire.extended("SELECT count(*) FROM (SELECT generate_series(1, $1::int8)) numbers",
                         number) + wire.SYNC


def rows_of_100_kb(count):
    return wire.extended("SELECT repeat('x', $1::int * 100) FROM generate_series(1, $1::int)",
                         count) + wire.SYNC


def check_neighbours(crowd, shape, release):
    """While the pool has room they are answered before the leader is released."""
    if shape["default_pool_size"] > 1:
        crowd.check_items()
        release()
    else:
        release()
        crowd.check_items()


def test_blocked_read_does_not_hold_up_its_neighbours(shop, crowd, shape):
    def attempt():
        keeper = shop.raw()
        keeper.must("BEGIN; LOCK gate")
        crowd.send_with(GATE)
        shop.wait_for_backends(LOCKED)
        check_neighbours(crowd, shape, keeper.close)
        assert crowd.leader.read_until().value == "open"

    crowd.until_shared(attempt, after_warming=[GATE])
    crowd.ask(item)
    assert all(client.value("SELECT 'no copy'") == "no copy" for client in crowd.clients)


def test_read_that_turns_slow_does_not_hold_up_its_neighbours(shop, crowd, shape):
    def attempt():
        crowd.send_with(counting_to(10 ** 15))
        shop.wait_for_backends("state = 'active' AND query LIKE '%numbers'")
        check_neighbours(crowd, shape, crowd.leader.cancel)
        assert crowd.leader.read_until().sqlstate == "57014"

    crowd.until_shared(attempt, after_warming=[counting_to(1)])


def test_100_mb_that_is_not_read_does_not_hold_up_its_neighbours(shop, crowd, shape):
    def read_it_all():
        assert sum(crowd.leader.read().kind == "D" for _ in range(1004)) == 1000

    def attempt():
        crowd.send_with(rows_of_100_kb(1000))
        shop.wait_for_backends("wait_event = 'ClientWrite'")
        check_neighbours(crowd, shape, read_it_all)

    crowd.until_shared(attempt, after_warming=[rows_of_100_kb(1)])
    assert crowd.leader.value("SELECT 1") == "1"


@pytest.mark.slow
def test_long_history_does_not_hide_a_stall(shop, crowd, shape):
    for _ in range(5000 // len(crowd.clients) + 1):
        crowd.ask(lambda _: GATE)
    test_blocked_read_does_not_hold_up_its_neighbours(shop, crowd, shape)


@pytest.mark.parametrize("request_of", [
    lambda divisor: wire.query(f"SELECT 12 / {divisor}"),
    lambda divisor: wire.extended("SELECT 12 / $1", divisor) + wire.SYNC,
], ids=["simple", "extended"])
def test_error_reaches_only_its_client(crowd, request_of):
    def attempt():
        replies = crowd.ask(lambda place: request_of(place % 3))
        assert [reply.sqlstate or reply.value for reply in replies] == ["22012", "12", "6"] * 4

    crowd.until_shared(attempt, after_warming=[request_of(1)])


def test_statement_timeout_reaches_only_its_client(shop, pooler):
    crowd = Crowd(pooler, statement_timeout="1s")

    def attempt():
        with closed_gate(shop):
            crowd.send_with(GATE)
            assert "statement timeout" in crowd.leader.read_until().error["M"]
            crowd.check_items()

    crowd.until_shared(attempt, after_warming=[GATE])


@pytest.mark.parametrize("place", [0, 5, 11])
def test_cancel_reaches_only_its_client(shop, crowd, place):
    def attempt():
        with closed_gate(shop):
            crowd.send_with(GATE, place)
            shop.wait_for_backends(LOCKED)
            crowd.clients[place].cancel()
            assert crowd.clients[place].read_until().sqlstate == "57014"
            crowd.check_items(but=place)
            shop.wait_for_backends(LOCKED, 0)

    crowd.until_shared(attempt, after_warming=[GATE])


def test_cancel_of_a_follower_spares_the_request_that_is_running(shop, crowd):
    def attempt():
        with closed_gate(shop):
            crowd.send(lambda _: GATE)
            wait_until(lambda: shop.backends(LOCKED))
            for client in crowd.clients[6:]:
                # PostgreSQL drops a cancel that overtakes a copy on its way to another server.
                wait_until(lambda: client.cancel() and client.has_input(1))
                assert client.read_until().sqlstate == "57014"
        assert [client.read_until().value for client in crowd.clients[:6]] == ["open"] * 6

    crowd.until_shared(attempt, after_warming=[GATE])


def test_abandoned_requests_do_not_stay_on_the_server(shop, crowd):
    def attempt():
        with closed_gate(shop):
            crowd.send(lambda place: item(place) if place == 11 else GATE)
            wait_until(lambda: shop.backends(LOCKED))
            for client in crowd.clients[:11]:
                client.close()
            assert crowd.clients[11].read_until().value == "item 11"
            wait_until(lambda: not crowd.pooler.total("POOLS", "sv_active"), "the servers to drain")
            shop.wait_for_backends(LOCKED, 0)
        for place in range(11):
            crowd.replace(place)

    crowd.until_shared(attempt, after_warming=[GATE])


def test_lost_server_fails_only_the_oldest_request(shop, crowd):
    def attempt():
        with closed_gate(shop):
            crowd.send_with(GATE)
            shop.sql("SELECT pg_terminate_backend(%s)", shop.wait_for_backends(LOCKED))
            assert crowd.leader.read_to_end().sqlstate == "57P01"
            crowd.check_items()
        crowd.replace(0)

    crowd.until_shared(attempt, after_warming=[GATE])


def test_server_that_is_slow_for_everyone_gets_few_copies(db, eddypool, relay, shape):
    db.sql(SCHEMA)
    network = relay(db)
    crowd = Crowd(eddypool(network, **shape))
    crowd.warm()
    network.sent.clear()
    network.delay = 0.01
    rounds = 25 if shape["default_pool_size"] > 1 else 3
    for _ in range(rounds):
        crowd.send(item)
        crowd.check_items(but=None)
    requests = rounds * len(crowd.clients)
    # The followers of the stall that reveals the change are always rescued.
    assert requests <= network.sent.count(b"FROM items") <= requests * 1.05 + len(crowd.clients)


def test_notification_for_another_client_reaches_no_reader(shop, eddypool):
    shop.sql("CREATE FUNCTION subscribe() RETURNS void LANGUAGE plpgsql"
             " AS 'BEGIN LISTEN news; END'")
    crowd = Crowd(eddypool(default_pool_size=1))
    crowd.leader.must("SELECT subscribe()")

    def attempt():
        with closed_gate(shop):
            crowd.send_with(GATE)
            shop.wait_for_backends(LOCKED)
            shop.sql("NOTIFY news, 'private'")
        assert [client.read_until().kinds for client in crowd.clients] == ["TDCZ"] * 12

    crowd.until_shared(attempt, after_warming=[GATE])
