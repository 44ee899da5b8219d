import hashlib
import random
import socket
import ssl
import time
import zlib

import pytest

from tests.support.paths import program, sanitized
from tests.support.process import run
from tests.support.wait import PATIENCE

MIB = 1 << 20


def test_files_example(tmp_path):
    def report(name, **options):
        return run(program("example_files"), "in", name, cwd=tmp_path, **options)

    (tmp_path / "in").mkdir()
    (tmp_path / "in/notes").write_bytes(b'\xef\xbb\xbfone\r\n=2\r\n"a", b')
    (tmp_path / "in/long").write_bytes(b"short\n" + b"x" * (MIB + 1))
    expected = b'1,one\r\n2,\'=2\r\n3,"""a"", b"\r\n'
    assert report("notes").stdout.strip() == hashlib.sha256(expected).hexdigest()
    assert "a line is over" in report("long", expect=1).stderr
    assert '".."' in report("../report.csv", expect=1).stderr
    assert (tmp_path / "report.csv").read_bytes() == expected
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "report.csv"]


@pytest.mark.parametrize("tls", [False, True])
def test_echo_example(spawn, keep, certificates, tls):
    files = [certificates.server.cert, certificates.server.key] if tls else []
    server = spawn("example_echo_server", *files)
    port = int(server.wait_for_log(r"port (\d+)\n")[1])
    client = socket.create_connection(("127.0.0.1", port), PATIENCE)
    if tls:
        context = ssl.create_default_context(cafile=certificates.ca)
        client = context.wrap_socket(client, server_hostname="localhost")
    keep(client).sendall(b"hello\n")
    assert client.makefile("rb").readline() == b"hello\n"
    server.stop()


@pytest.fixture
def send_file(spawn, keep):
    """Starts the example, and gives it with the socket that it has connected to."""
    def start(path, *more):
        listener = keep(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        listener.settimeout(PATIENCE)
        sender = spawn("example_send_file", path, listener.getsockname()[1], *more)
        peer = keep(listener.accept()[0])
        peer.settimeout(PATIENCE)
        return sender, peer
    return start


def write_sparse(path, mebibytes):
    """An eighth is random, and the rest is holes. Gives its checksum."""
    block, checksum = random.Random(1).randbytes(MIB // 8), 0
    with path.open("wb") as file:
        for index in range(mebibytes):
            file.seek(index * MIB)
            file.write(block)
            checksum = zlib.crc32(block.ljust(MIB, b"\0"), checksum)
        file.truncate(mebibytes * MIB)
    return checksum


@pytest.mark.parametrize("mebibytes", [
    16, pytest.param(256, marks=pytest.mark.release), pytest.param(2048, marks=pytest.mark.slow)])
def test_a_large_file_to_a_slow_socket_keeps_memory_flat(send_file, tmp_path, mebibytes):
    expected = write_sparse(tmp_path / "large", mebibytes)
    sender, peer = send_file(tmp_path / "large")
    inflater, checksum, size, peak = zlib.decompressobj(wbits=31), 0, 0, 0
    time.sleep(mebibytes / 256)
    while packed := peer.recv(65536):
        plain = inflater.decompress(packed)
        checksum, size = zlib.crc32(plain, checksum), size + len(plain)
        if size < (mebibytes - 128) * MIB:  # nearer the end, the sender may have exited
            peak = sender.peak_resident_bytes()
        time.sleep(0.002)
    peer.close()
    sender.wait()
    (tmp_path / "large").unlink()
    assert inflater.eof and (size, checksum) == (mebibytes * MIB, expected)
    assert sanitized() or peak < 16 * MIB


def test_a_reader_that_leaves_fails_the_pipeline(send_file):
    sender, peer = send_file("/dev/urandom")
    assert peer.recv(2) == b"\x1f\x8b"
    peer.close()
    sender.wait(expect=1)
    assert "connection lost" in sender.log


def test_a_file_that_cannot_be_read_fails_the_pipeline(send_file, tmp_path):
    sender, _ = send_file(tmp_path)
    sender.wait(expect=1)
    assert "Is a directory" in sender.log


def test_sending_over_tls(send_file, certificates, tmp_path):
    (tmp_path / "small").write_bytes(b"secret")
    sender, peer = send_file(tmp_path / "small", certificates.ca)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates.server.cert, certificates.server.key)
    with context.wrap_socket(peer, server_side=True) as secured:
        assert zlib.decompress(secured.makefile("rb").read(), wbits=31) == b"secret"
    sender.wait()
