"""Runs bench/programs/isolation.c against a resolver that ignores some names."""

import json
import socket
import socketserver
import threading
from pathlib import Path

from .paths import program
from .process import run

_HEADER_SIZE = 12
_TYPE_A = b"\0\1"
_LOOPBACK_RECORD = b"\xc0\x0c" + _TYPE_A + b"\0\1\0\0\0\x3c\0\4" + socket.inet_aton("127.0.0.1")


class _Resolver(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        query, server = self.request
        question = query[_HEADER_SIZE:query.index(b"\0", _HEADER_SIZE) + 5]
        if b"ignored" not in question:
            answers = int(question[-4:-2] == _TYPE_A)
            header = query[:2] + b"\x81\x80\0\1\0" + bytes([answers]) + bytes(4)
            server.sendto(header + question + answers * _LOOPBACK_RECORD, self.client_address)


def measure_isolation(file: Path, hashes: int, probes: int) -> list[dict[str, float]]:
    """The figures while idle, and under load."""
    with socketserver.UDPServer(("127.0.0.1", 0), _Resolver) as resolver:
        resolver.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        threading.Thread(target=resolver.serve_forever, args=[0.05], daemon=True).start()
        try:
            address = f"127.0.0.1:{resolver.server_address[1]}"
            output = run(program("bench_isolation"), file, address, hashes, probes).stdout
        finally:
            resolver.shutdown()
    return [json.loads(line) for line in output.splitlines()]
