"""Where the checkout, the build and PostgreSQL's programs are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def build_folder() -> Path:
    return ROOT / os.environ.get("EDDY_BUILD", "build/asan")


def program(name: str) -> Path:
    """A program of the build under test."""
    path = build_folder() / "bin" / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is not built; EDDY_BUILD names the build folder")
    return path


def sanitized() -> bool:
    return "\nEDDY_SANITIZE:STRING=\n" not in (build_folder() / "CMakeCache.txt").read_text()


def postgres_program(name: str) -> Path:
    """A program from EDDY_PG_BIN, or else from the newest PostgreSQL that Debian installed."""
    if "EDDY_PG_BIN" in os.environ:
        return Path(os.environ["EDDY_PG_BIN"]) / name
    servers = list(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    if not servers:
        raise FileNotFoundError("PostgreSQL is not installed; EDDY_PG_BIN can name its bin folder")
    return max(servers, key=lambda path: float(path.parts[-3])).with_name(name)
