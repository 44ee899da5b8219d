"""HTTP load at a fixed rate. Unlike wrk it does not slow down when the server does."""

import asyncio
import re
import time

from bench.tables import Figures
from tests.support.ports import HOST

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def _offer(port: int, path: str, rate: float, seconds: float) -> Figures:
    idle: list[Connection] = []
    served: list[float] = []
    refused: list[float] = []

    async def ask(due: float) -> None:
        reader, writer = idle.pop() if idle else await asyncio.open_connection(HOST, port)
        writer.write(f"GET {path} HTTP/1.1\r\nHost: bench\r\n\r\n".encode())
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(re.findall(rb"Content-Length: (\d+)", head)[0]))
        (served if head.startswith(b"HTTP/1.1 200") else refused).append(time.monotonic() - due)
        idle.append((reader, writer))

    start = time.monotonic()
    requests = []
    for number in range(int(rate * seconds)):
        due = start + number / rate
        await asyncio.sleep(due - time.monotonic())
        requests.append(asyncio.create_task(ask(due)))
    await asyncio.gather(*requests)
    elapsed = time.monotonic() - start
    for _, writer in idle:
        writer.close()
    return {"served/s": len(served) / elapsed, "refused/s": len(refused) / elapsed,
            "p99 of served ms": 1000 * sorted(served)[int(0.99 * len(served))]}


def offer_load(port: int, path: str, rate: float, seconds: float) -> Figures:
    return asyncio.run(_offer(port, path, rate, seconds))
