"""Loopback ports that no other test, in this run or another, will take."""

import random
import socket

HOST = "127.0.0.1"

# Below the ephemeral range, so that no outgoing connection takes a port before its server does.
_RANGE = range(12000, 32000)
_random = random.SystemRandom()
_claims: list[socket.socket] = []


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def free_port() -> int:
    """Claims a port with an abstract socket of that name, which other processes then respect."""
    for port in _random.sample(_RANGE, 200):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0eddy-port-{port}")
        except OSError:
            claim.close()
            continue
        if is_free(port):
            _claims.append(claim)
            return port
        claim.close()
    raise OSError("no free port was found")
