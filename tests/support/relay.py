"""A TCP relay in front of a server, with the faults of a real network."""

import asyncio
import socket
import struct
import threading
import time
from dataclasses import dataclass, field
from typing import Any, Coroutine

from .endpoint import Endpoint
from .ports import HOST, free_port
from .wire import CANCEL_CODE


@dataclass(eq=False)
class _Link:
    silent: bool
    writers: list[asyncio.StreamWriter] = field(default_factory=list)

    def reset(self) -> None:
        for writer in self.writers:
            if not writer.is_closing():
                writer.get_extra_info("socket").setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            writer.transport.abort()


class Relay(Endpoint):
    """Its public attributes may be changed and read at any time. It serves any protocol in which
    the client speaks first."""

    def __init__(self, target: Endpoint) -> None:
        super().__init__(free_port(), target.dbname, target.user)
        self.target = target  # where new connections go
        self.delay = 0.0  # seconds added in each direction
        self.piece_size = 65536  # the most that is passed on in one write
        self.silent = False  # new connections are accepted and never answered
        self.hold_cancels = False  # CancelRequests wait here until this is false again
        self.accepted = 0
        self.cancels = 0
        self.sent = bytearray()  # the first MiB that clients sent
        self._links: set[_Link] = set()
        self._tasks: set[Any] = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.listen()

    def __enter__(self) -> "Relay":
        return self

    def __exit__(self, *_: object) -> None:
        async def end() -> None:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
        self.close_clients()
        self.refuse()
        self._call(end())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def open_connections(self) -> int:
        return len(self._links)

    def listen(self) -> None:
        """Undoes refuse()."""
        self._listener = self._call(asyncio.start_server(self._accept, HOST, self.port))

    def refuse(self) -> None:
        """Closes the port. Open connections carry on."""
        async def close() -> None:
            self._listener.close()
        self._call(close())

    def silence(self) -> None:
        """Open connections lose all that is sent from now on, and stay open."""
        for link in self._links.copy():
            link.silent = True

    def reset(self) -> None:
        """Open connections get a TCP reset on both sides."""
        async def reset_all() -> None:
            for link in self._links:
                link.reset()
        self._call(reset_all())

    def _call(self, work: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.accepted += 1
        task = asyncio.create_task(self._serve(reader, writer))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        link = _Link(self.silent, [to_client])
        self._links.add(link)
        try:
            first = await client.read(65536)
            if first[4:8] == struct.pack("!I", CANCEL_CODE):
                self.cancels += 1
                while self.hold_cancels:
                    await asyncio.sleep(0.01)
            server, to_server = await asyncio.open_connection(self.target.host, self.target.port)
            link.writers.append(to_server)
            await asyncio.gather(self._pump(link, client, to_server, first),
                                 self._pump(link, server, to_client, b""))
        except OSError:
            link.reset()
        finally:
            self._links.discard(link)
            for writer in link.writers:
                writer.close()

    async def _pump(self, link: _Link, source: asyncio.StreamReader, sink: asyncio.StreamWriter,
                    data: bytes) -> None:
        while data := data or await source.read(65536):
            if sink is not link.writers[0] and len(self.sent) < 1 << 20:
                self.sent += data
            if self.delay:
                await asyncio.sleep(self.delay)
            size = self.piece_size
            for start in range(0, 0 if link.silent else len(data), size):
                sink.write(data[start:start + size])
                await sink.drain()
                if start + size < len(data):
                    time.sleep(0.0002)  # so that the peer reads each piece by itself
            data = b""
        if not link.silent and not sink.is_closing():
            sink.write_eof()
