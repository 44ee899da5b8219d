"""What a client sends before it is asked who it is."""

import contextlib
import random
import re
import socket
import struct

from tests.login.logins import attempt, begin_login, last_words, md5_secret, sasl_start
from tests.support import wire

GSS_REQUEST = struct.pack("!II", 8, 80877104)


def test_a_bad_opening_closes_only_its_connection(eddypool, threads):
    pooler = eddypool(threads=threads)
    bystander = pooler.raw()
    good = {"user": "postgres", "database": pooler.dbname}
    for opening, expected in [
        (b"GET / HTTP/1.1\r\n\r\n", "bad packet header: '474554202f204854'"),
        (struct.pack("!II", 10001, 3 << 16), "bad packet header: '0000271100030000'"),
        (struct.pack("!I", 4), "bad packet header: '00000004'"),
        (wire.startup(good, 2 << 16), "old V2 protocol not supported"),
        (wire.startup(good)[:-1] + b"x",
         "invalid startup packet layout: expected terminator as last byte"),
        (wire.startup({"database": "x"}), "no username supplied"),
        (wire.startup({"user": "u" * 128}), "username too long"),
        (wire.startup(good | {"options": "-F"}), "unsupported options startup parameter: only "
         "'-c config=val' and '--config=val' are allowed"),
        (wire.startup(good | {"replication": "perhaps"}),
         'invalid value for parameter "replication"'),
        (wire.startup(good | {f"a.b{n}": "" for n in range(257)}),
         "more than 256 startup parameters"),
        (wire.SSL_REQUEST + wire.startup(good), "received unencrypted data after SSL request"),
        (GSS_REQUEST + wire.startup(good),
         "received unencrypted data after GSSAPI encryption request"),
    ]:
        assert last_words(pooler.socket(), opening) == expected
    assert bystander.value("SELECT 1") == "1"


def test_no_damaged_opening_harms_another_client(eddypool):
    pooler = eddypool(auth_type="scram-sha-256")
    bystander = pooler.raw()
    opening = wire.startup({"user": "postgres", "options": "-c a=b\\ c", "_pq_.x": ""})
    followers = [sasl_start() + wire.message("p", b"c=biws,r=nonce,p=AAAA"), opening,
                 wire.cancel_request(bytes(8)), wire.SSL_REQUEST]
    chance = random.Random(1)
    for _ in range(500):
        stream = bytearray(chance.choice([opening, b""]) + chance.choice(followers))
        for _ in range(chance.randrange(3)):
            stream[chance.randrange(len(stream))] = chance.choice([0, 1, 44, 128, 255])
        with pooler.socket() as client:
            client.send(stream[:chance.randrange(1, 2 * len(stream))])
            with contextlib.suppress(OSError):
                client.socket.shutdown(socket.SHUT_WR)
            assert "Z" not in client.read_to_end().kinds
    assert bystander.value("SELECT 1") == "1"


def test_a_login_may_come_in_pieces_or_with_its_first_query(eddypool):
    pooler = eddypool(auth_type="plain", userlist={"postgres": md5_secret("postgres", "pw")})
    stream = (wire.startup({"user": "postgres", "database": pooler.dbname})
              + wire.message("p", b"pw\0") + wire.query("SELECT 7"))
    for size in (1, len(stream)):
        client = pooler.socket()
        for request in (GSS_REQUEST, wire.SSL_REQUEST):
            client.send(request)
            assert client.socket.recv(1) == b"N"
        for at in range(0, len(stream), size):
            client.send(stream[at:at + size])
            client.has_input(within=0.001)
        client.read_until()
        assert client.read_until().value == "7"


def test_a_newer_protocol_is_negotiated_once(eddypool, db):
    pooler = eddypool(auth_type="md5", auth_user="postgres", userlist={"postgres": ""})
    for minor, extensions in [(2, []), (9999, ["_pq_.x", "_pq_.y"]), (0, ["_pq_.x"])]:
        parameters = {"user": "md5_user", "database": db.dbname, **dict.fromkeys(extensions, "1")}
        client = pooler.socket().login(parameters, "md5-secret", version=wire.PROTOCOL_3_0 + minor)
        assert re.fullmatch("vR+S+KZ", client.greeting.kinds)
        assert client.greeting[0].body == (struct.pack("!II", wire.PROTOCOL_3_0, len(extensions))
                                           + b"".join(map(wire.string, extensions)))
        assert client.value("SELECT user") == "md5_user"


def test_parameters_apply_unless_they_are_ignored(eddypool, threads):
    pooler = eddypool(threads=threads, ignore_startup_parameters="geqo, TimeZone")
    show = "SELECT concat_ws(' ', {})".format(", ".join(
        f"current_setting('{name}')" for name in ("geqo", "work_mem", "TimeZone")))
    options = "-c work_mem=1MB --GEQO=off -c timezone=Asia/Tokyo"
    assert pooler.raw(options=options).value(show) == "on 1MB Asia/Tokyo"
    assert pooler.raw(work_mem="2MB", geqo="off", options=options).value(show) == (
        "on 2MB Asia/Tokyo")
    pooler.reload(ignore_startup_parameters="options")
    assert pooler.raw(options=options).value(show) == "on 4MB Asia/Tokyo"
    assert attempt(pooler, "postgres", options="-F") == "ok"


def test_the_database_defaults_to_the_user(eddypool, db):
    pooler = eddypool(databases={"trust_user": db.conninfo})
    client = pooler.socket().login({"user": "trust_user"})
    assert client.value("SELECT current_database()") == db.dbname


def test_application_name_add_host(eddypool, threads):
    pooler = eddypool(threads=threads, application_name_add_host=1)
    for parameters, name in [({}, "app"), ({"application_name": "shop"}, "shop")]:
        client = pooler.raw(**parameters)
        assert client.value("SHOW application_name") == "{} - {}:{}".format(
            name, *client.socket.getsockname())


def test_client_login_timeout(eddypool, threads):
    pooler = eddypool(threads=threads, auth_type="md5", client_login_timeout=0.2)
    opening = wire.startup({"user": "postgres"})
    for sent in (opening[:1], opening):
        assert last_words(pooler.socket(), sent) == "client_login_timeout"
    pooler.process.wait_for_log(r"closing because: client_login_timeout \(age=\d+s\)")


def test_a_client_may_leave_at_any_point(eddypool):
    pooler = eddypool(auth_type="md5")
    begin_login(pooler, "postgres")[0].close()
    pooler.process.wait_for_log("closing because: client unexpected eof")
    begin_login(pooler, "postgres")[0].send(wire.TERMINATE)
    pooler.process.wait_for_log("closing because: client close request")
    assert pooler.process.log.count("closing because") == 2, "a silent probe is not logged"
