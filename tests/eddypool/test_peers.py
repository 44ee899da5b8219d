"""Cancel requests that reach another process than their client's."""

import socket

from tests.support import wire
from tests.support.ports import HOST
from tests.support.wait import wait_until


def set_peers(pooler, peers):
    lines = "".join(f"{number} = {keys}\n" for number, keys in peers.items())
    pooler.write_files()
    pooler.ini.write_text(f"{pooler.ini.read_text()}[peers]\n{lines}")
    pooler.console("RELOAD")


def cancel_through(pooler, client):
    bearer = pooler.socket()
    bearer.send(wire.cancel_request(client.key))
    return bearer


def test_a_cancel_is_forwarded_over_several_hops(eddypool, db, threads):
    first, second, home = (eddypool(peer_id=number, threads=threads) for number in (1, 2, 16383))
    set_peers(first, {16383: f"host={second.folder} port={second.port}"})
    set_peers(second, {16383: f"host={HOST} port={home.port} pool_size=3"})
    assert second.console("SHOW PEERS") == [
        {"peer_id": 16383, "host": HOST, "port": home.port, "pool_size": 3}]
    for entrance in (first, second, home):
        client = home.raw()
        client.send(wire.query("SELECT pg_sleep(100)"))
        db.wait_for_backends("wait_event = 'PgSleep'")
        assert cancel_through(entrance, client).read_to_end() == []
        assert client.read_until().sqlstate == "57014"


def test_a_cancel_that_cannot_arrive_is_dropped(eddypool, keep):
    pooler, client = eddypool(peer_id=1), eddypool(peer_id=2).raw()
    cancel_through(pooler, client).read_to_end()
    pooler.process.wait_for_log("closing because: could not find peer to forward request to")

    set_peers(pooler, {2: f"host={HOST} port={pooler.port}"})
    cancel_through(pooler, client).read_to_end()
    pooler.process.wait_for_log("closing because: .* TTL was exhausted")

    silent = keep(socket.create_server((HOST, 0)))
    pooler.settings["cancel_wait_timeout"] = 1000
    set_peers(pooler, {2: f"host={HOST} port={silent.getsockname()[1]} pool_size=1"})
    for _ in range(3):
        cancel_through(pooler, client)
    wait_until(lambda: [list(row.values()) for row in pooler.console("SHOW PEER_POOLS")]
               == [[2, 1, 2, 1, 0]])
    pooler.console("SET cancel_wait_timeout = 0.05")
    cancel_through(pooler, client).read_to_end()
    pooler.process.wait_for_log("closing because: cancel_wait_timeout")
