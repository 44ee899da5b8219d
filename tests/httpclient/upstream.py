"""A host for the client to call, whose paths answer well or badly."""

import gzip
import socketserver
import ssl
import threading
from collections import namedtuple
from http.server import BaseHTTPRequestHandler

from tests.support.ports import HOST
from tests.support.wait import PATIENCE

Seen = namedtuple("Seen", "connection method path headers body")


def reply(body=b"", status=200, *headers):
    head = [f"HTTP/1.1 {status} X", f"Content-Length: {len(body)}", *headers, "", ""]
    return "\r\n".join(head).encode() + body


REPLIES = {
    "/ok": reply(b"fine", 200, "X-Note: noted"),
    "/500": reply(b"sorry", 500),
    "/moved": reply(b"", 302, "Location: /ok"),
    "/brief": reply(b"", 200, "Keep-Alive: timeout=1"),
    "/chunked": b"HTTP/1.1 103 X\r\nX-Note: early\r\n\r\nHTTP/1.1 200 X\r\n"
                b"Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n",
    "/gzip": reply(gzip.compress(b"z" * 1_000_000), 200, "Content-Encoding: gzip"),
    "/long-head": reply(b"", 200, *[f"X-{n}: {'h' * 1000}" for n in range(70)]),
    "/many-lines": reply(b"", 200, *["A: b"] * 300),
}
LAST_REPLIES = {"/cut": reply(b"whole")[:-2], "/garbage": b"SSH-2.0\r\n\r\n", "/hang-up": b""}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    served = 0

    def setup(self):
        if self.server.tls:
            self.request = self.server.tls.wrap_socket(self.request, server_side=True)
        super().setup()

    def finish(self):
        super().finish()
        self.request.close()
        self.server.closed.append(self.client_address)

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(
            Seen(self.client_address, self.command, self.path, self.headers, body))
        self.served += 1
        if self.path == "/silent":
            self.rfile.read()
        if self.path == "/together":
            self.server.barrier.wait(PATIENCE)
        # The keep-alive race: the host closes just as a second request arrives.
        stale = self.path == "/stale" and self.served > 1
        if stale or self.path in (*LAST_REPLIES, "/silent"):
            self.wfile.write(LAST_REPLIES.get(self.path, b""))
            self.close_connection = True
        else:
            whole = REPLIES.get(self.path, reply(body))
            self.wfile.write(whole[:whole.index(b"\r\n\r\n") + 4] if self.command == "HEAD"
                             else whole)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer


class Upstream(socketserver.ThreadingTCPServer):
    """`seen` lists its requests. /together is answered once `together` such are in progress."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, certificate=None, client_ca=None, together=1):
        super().__init__((HOST, 0), Handler)
        self.port = self.server_address[1]
        self.url = f"{'https' if certificate else 'http'}://{HOST}:{self.port}"
        self.seen, self.closed = [], []
        self.barrier = threading.Barrier(together)
        self.tls = certificate and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if certificate:
            self.tls.load_cert_chain(certificate.cert, certificate.key)
        if client_ca:
            self.tls.load_verify_locations(client_ca)
            self.tls.verify_mode = ssl.CERT_REQUIRED
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients that give up are part of the tests."""

    @property
    def connections(self):
        return len({request.connection for request in self.seen})
