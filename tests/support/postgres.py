"""Private PostgreSQL clusters, their replicas and their databases."""

import fcntl
import itertools
import shutil
import signal
from pathlib import Path
from typing import Any, Mapping, Optional

import psycopg

from .certificates import Authority
from .endpoint import PASSWORDS, Endpoint
from .paths import ROOT, postgres_program
from .ports import HOST, free_port
from .process import SERVER_ACCOUNT, Process, give_to_server_account, run, server_folder
from .wait import wait_until

TEST_SETTINGS = {
    "fsync": "off",
    "full_page_writes": "off",
    "autovacuum": "off",
    "jit": "off",
    "shared_buffers": "32MB",
    "max_connections": 200,
    "max_prepared_transactions": 10,
    "wal_level": "logical",
}

TEST_HBA = """\
local all         all                   trust
host  all         password_user samehost password
host  all         md5_user      samehost md5
host  all         scram_user    samehost scram-sha-256
host  all         all           127.0.0.0/8 trust
host  replication all           127.0.0.0/8 trust
"""

_SHUTDOWN_SIGNALS = {"fast": signal.SIGINT, "immediate": signal.SIGQUIT}


def _run_as_server(name: str, *arguments: object, **options: Any) -> None:
    run(postgres_program(name), *arguments, account=SERVER_ACCOUNT, cwd="/", **options)


def initdb(data: Path, *options: object) -> None:
    _run_as_server("initdb", "--username=postgres", "--encoding=UTF8", "--locale=C.UTF-8",
                   *options, data, env={"TZ": "UTC"})


def _test_template() -> Path:
    """A data folder with the test roles. Copying it is ten times quicker than initdb."""
    version = run(postgres_program("postgres"), "--version").stdout.split()[2]
    template = ROOT / "build" / f"postgres-{version}"
    template.parent.mkdir(exist_ok=True)
    with open(f"{template}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not template.exists():
            data = server_folder()
            initdb(data, "--no-sync", "--auth=trust")
            _run_as_server("postgres", "--single", "-F", "-D", data, input="".join(
                f"SET password_encryption = '{'md5' if role == 'md5_user' else 'scram-sha-256'}'\n"
                f"{'ALTER' if role == 'postgres' else 'CREATE'} USER {role} SUPERUSER "
                f"PASSWORD '{password}'\n" for role, password in PASSWORDS.items()))
            Path(shutil.move(data, f"{template}.new")).rename(template)
    return template


class Server(Endpoint):
    """PostgreSQL on the data in `folder`/data. `folder` also holds its Unix socket."""

    def __init__(self, folder: Path, port: int, settings: Mapping[str, object]) -> None:
        super().__init__(port, "postgres")
        self.folder = folder
        self.data = folder / "data"
        self.settings = {"listen_addresses": HOST, "unix_socket_directories": folder, **settings}

    def start(self) -> None:
        options = [f"--{name}={value}" for name, value in self.settings.items()]
        self.process = Process(postgres_program("postgres"), "-D", self.data, "-p", self.port,
                               *options, account=SERVER_ACCOUNT, cwd="/",
                               log_path=self.folder / "postgres.log")
        self.process.wait_for_log("ready to accept (read.only )?connections")

    def stop(self, mode: str = "fast") -> None:
        self.process.stop_signal = _SHUTDOWN_SIGNALS[mode]
        self.process.stop()

    def restart(self, mode: str = "fast") -> None:
        self.stop(mode)
        self.start()

    def copy_for_replica(self, data: Path) -> None:
        self.tool("pg_basebackup", "--pgdata", data, "--checkpoint=fast", "--no-sync",
                  "--write-recovery-conf")


class Cluster(Server):
    """A running, throwaway server with the roles of PASSWORDS, and TLS if given an authority."""

    def __init__(self, authority: Optional[Authority] = None, primary: Optional["Cluster"] = None,
                 **settings: object) -> None:
        super().__init__(server_folder(), free_port(), {**TEST_SETTINGS, **settings})
        self.primary = primary
        self._authority = authority
        self._own_settings = settings
        self._numbers = itertools.count(1)
        if primary:
            primary.copy_for_replica(self.data)
        else:
            shutil.copytree(_test_template(), self.data)
            (self.data / "pg_hba.conf").write_text(TEST_HBA)
        if authority:
            self.settings |= {
                "ssl": "on",
                "ssl_ca_file": shutil.copy(authority.ca, self.folder),
                "ssl_cert_file": shutil.copy(authority.server.cert, self.folder),
                "ssl_key_file": shutil.copy(authority.server.key, self.folder),
            }
        give_to_server_account(self.folder)
        self.start()

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *_: object) -> None:
        self.close_clients()
        self.stop("immediate")
        shutil.rmtree(self.folder)

    def create_database(self, template: str = "template1") -> "Database":
        name = f"test_{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} TEMPLATE {template}")
        return Database(self, name)

    def replica(self, **settings: object) -> "Cluster":
        """A hot standby that streams from this cluster."""
        return Cluster(self._authority, self, **{**self._own_settings, **settings})

    def catch_up(self) -> None:
        """Waits until this replica shows all that its primary has committed."""
        assert self.primary
        position = self.primary.value("SELECT pg_current_wal_flush_lsn()::text")
        wait_until(lambda: self.value("SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn", [position]),
                   "the replica to catch up")

    def promote(self) -> None:
        assert self.value("SELECT pg_promote()")


class Database(Endpoint):
    def __init__(self, cluster: Cluster, name: str) -> None:
        super().__init__(cluster.port, name)
        self.cluster = cluster
        self._observer: Optional[psycopg.Connection[Any]] = None

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *_: object) -> None:
        self.close_clients()
        if self.cluster.process.running:
            self.cluster.sql(f"DROP DATABASE {self.dbname} WITH (FORCE)")

    def backends(self, where: str = "true") -> list[int]:
        """The pids of its sessions that match a condition on pg_stat_activity."""
        if not self._observer or self._observer.closed:
            self._observer = self.connect(dbname="postgres")
        rows = self._observer.execute(
            f"SELECT pid FROM pg_stat_activity WHERE datname = '{self.dbname}'"
            f" AND backend_type = 'client backend' AND ({where})")
        return [pid for (pid,) in rows]

    def wait_for_backends(self, where: str, count: int = 1) -> list[int]:
        """Waits until exactly `count` sessions match."""
        def matching() -> Optional[tuple[list[int]]]:
            pids = self.backends(where)
            return (pids,) if len(pids) == count else None
        return wait_until(matching, f"{count} backends with {where}")[0]
