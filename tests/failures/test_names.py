"""Host names whose answers are lost, change or expire, with a stub resolver on loopback."""

import socket
import socketserver
import struct
import threading

import pytest

from tests.failures.load import answers
from tests.support.ports import free_port
from tests.support.wait import wait_until

NAME = "db.eddy.test"
A, SOA = 1, 6
SERVER_ADDRESS = "SELECT host(inet_server_addr())"


class Answer(socketserver.BaseRequestHandler):
    def handle(self):
        query, channel = self.request
        zone = self.server
        zone.queries += 1
        if zone.swallow:
            return
        question = query[12:query.index(0, 12) + 5]
        (kind,) = struct.unpack("!H", question[-4:-2])
        values = {A: [socket.inet_aton(address) for address in zone.addresses],
                  SOA: [b"\xc0\x0c\xc0\x0c" + struct.pack("!5I", zone.serial, 1, 1, 1, 1)]}
        records = [b"\xc0\x0c" + struct.pack("!HHIH", kind, 1, 60, len(value)) + value
                   for value in values.get(kind, [])]
        header = struct.pack("!5H", 0x8180 if zone.addresses else 0x8183, 1, len(records), 0, 0)
        channel.sendto(query[:2] + header + question + b"".join(records), self.client_address)


@pytest.fixture
def zone(tmp_path):
    """A resolv.conf cannot name a port, so the stub takes port 53 of an address of its own."""
    address = "127.53.{}.{}".format(*divmod(free_port(), 256))
    try:
        server = socketserver.UDPServer((address, 53), Answer)
    except OSError as error:
        pytest.skip(f"cannot listen on port 53: {error}")
    server.addresses, server.serial, server.swallow, server.queries = ["127.0.0.1"], 1, False, 0
    server.resolv_conf = tmp_path / "resolv.conf"
    server.resolv_conf.write_text(f"nameserver {address}\n")
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    with server:
        yield server
        server.shutdown()


@pytest.fixture
def named(zone, eddypool, new_cluster):
    server = new_cluster(listen_addresses="127.0.0.1,127.0.0.2")
    return lambda **settings: eddypool(
        server, resolv_conf=zone.resolv_conf, threads=4,
        databases={"postgres": f"host={NAME} port={server.port}"}, **settings)


def test_service_resumes_after_lost_answers_and_follows_a_change(zone, named):
    zone.swallow = True
    pooler = named(dns_max_ttl=0.1, server_connect_timeout=0.3)
    assert answers(pooler) is None and zone.queries > 0
    zone.swallow = False
    wait_until(lambda: answers(pooler))

    client = pooler.raw()
    assert client.value(f"BEGIN; {SERVER_ADDRESS}") == "127.0.0.1"
    zone.addresses = ["127.0.0.2"]
    wait_until(lambda: pooler.total("SERVERS", "close_needed"))
    assert client.value(f"{SERVER_ADDRESS}; COMMIT") == "127.0.0.1"
    wait_until(lambda: answers(pooler, SERVER_ADDRESS) == "127.0.0.2")


def test_a_missing_name_then_a_dead_address_then_a_new_serial(zone, named):
    zone.addresses = []
    pooler = named(dns_max_ttl=1000, dns_nxdomain_ttl=0.1, dns_zone_check_period=0.1)
    assert answers(pooler) is None
    pooler.process.wait_for_log("closing because: server DNS lookup failed")

    zone.addresses = ["127.0.0.3", "127.0.0.1"]
    wait_until(lambda: answers(pooler))
    assert [pooler.raw().value(f"BEGIN; {SERVER_ADDRESS}") for _ in range(3)] == ["127.0.0.1"] * 3

    zone.addresses = ["127.0.0.2"]
    zone.serial = 2
    wait_until(lambda: answers(pooler, SERVER_ADDRESS) == "127.0.0.2")
    assert pooler.console("SHOW DNS_ZONES") == [{"zonename": "eddy.test", "serial": 2, "count": 1}]
