"""A throwaway certificate authority."""

from dataclasses import dataclass
from pathlib import Path

from .process import run


@dataclass(frozen=True)
class Certificate:
    cert: Path
    key: Path


class Authority:
    """`ca` is its own certificate. `server` is valid for localhost, 127.0.0.1 and ::1."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._own = self._make("Eddy test authority")
        self.ca = self._own.cert
        self.server = self.issue("localhost", "DNS:localhost,IP:127.0.0.1,IP:::1")

    def issue(self, common_name: str, alternative_names: str = "") -> Certificate:
        """A certificate for a server or, with a role's name, for a client."""
        names = ["-addext", f"subjectAltName={alternative_names}"] if alternative_names else []
        return self._make(common_name, "-CA", self._own.cert, "-CAkey", self._own.key,
                          "-addext", "basicConstraints=CA:FALSE", *names)

    def _make(self, common_name: str, *options: object) -> Certificate:
        stem = len(list(self._folder.glob("*.crt")))
        made = Certificate(self._folder / f"{stem}.crt", self._folder / f"{stem}.key")
        run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-nodes", "-days", "30", "-subj", f"/CN={common_name}", "-out", made.cert,
            "-keyout", made.key, *options)
        return made
