"""A throwaway Redis server."""

from .ports import free_port
from .process import Process


class Redis(Process):
    """It listens on `port`, or with tls=True speaks TLS there. Other keywords are its settings."""

    def __init__(self, tls: bool = False, **settings: object) -> None:
        self.port = free_port()
        self.url = f"{'rediss' if tls else 'redis'}://127.0.0.1:{self.port}"
        ports = {"port": 0, "tls_port": self.port} if tls else {"port": self.port}
        chosen: dict[str, object] = {"bind": "127.0.0.1", "save": "", **ports, **settings}
        super().__init__("redis-server", *(word for name, value in chosen.items()
                                           for word in (f"--{name.replace('_', '-')}", value)))
        self.wait_for_log("Ready to accept connections")
