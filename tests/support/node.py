"""npm packages for the tests and benchmarks that run Node.js."""

import fcntl
import sys
from pathlib import Path

from .process import run


def install(folder: Path) -> None:
    """Installs what the folder's lock file names, unless that is done."""
    lock_file = folder / "package-lock.json"
    installed = folder / "node_modules" / ".package-lock.json"
    with lock_file.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists() or installed.stat().st_mtime < lock_file.stat().st_mtime:
            run("npm", "ci", "--no-audit", "--no-fund", "--ignore-scripts", cwd=folder, timeout=600)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        install(Path(name).parent)
