"""eddypool, or any pooler that reads pgbouncer.ini, in front of a database."""

import shutil
import signal
from pathlib import Path
from typing import Any, Mapping, Optional

from .endpoint import PASSWORDS, Endpoint
from .ports import HOST, free_port
from .process import SERVER_ACCOUNT, Process, give_to_server_account, server_folder

PGBOUNCER = Path("/usr/sbin/pgbouncer")

Section = dict[str, object]


def format_ini(sections: Mapping[str, Mapping[str, object]]) -> str:
    """Leaves out empty sections, and settings whose value is None."""
    return "\n".join(
        f"[{title}]\n" + "".join(f"{name} = {value}\n" for name, value in section.items()
                                 if value is not None)
        for title, section in sections.items() if section)


def format_userlist(users: Mapping[str, str]) -> str:
    return "".join(f'"{name}" "{secret}"\n' for name, secret in users.items())


class Pooler(Endpoint):
    """Serves `target` under its own name, in transaction mode and trusting the test roles.

    `settings` override [pgbouncer], `databases` and `users` fill those sections, and `userlist`
    replaces the auth_file's entries. Nothing runs until start()."""

    def __init__(self, program: Path, target: Endpoint, *,
                 databases: Optional[Section] = None, users: Optional[Section] = None,
                 userlist: Mapping[str, str] = PASSWORDS,
                 env: Optional[Mapping[str, object]] = None, **settings: object) -> None:
        super().__init__(free_port(), target.dbname, target.user)
        self.program = program
        self.is_eddypool = "eddypool" in program.name
        self.folder = server_folder()
        self.ini = self.folder / "pgbouncer.ini"
        self.userlist = dict(userlist)
        self.databases: Section = {target.dbname: target.conninfo, **(databases or {})}
        self.users = users or {}
        self.settings: Section = {
            "listen_addr": HOST,
            "listen_port": self.port,
            "unix_socket_dir": self.folder,
            "auth_type": "trust",
            "auth_file": self.folder / "userlist.txt",
            "admin_users": "postgres",
            "pool_mode": "transaction",
            "server_tls_sslmode": "disable",
            "threads": 1 if self.is_eddypool else None,
            **settings,
        }
        self._process_env = env
        self.write_files()

    def __enter__(self) -> "Pooler":
        return self

    def __exit__(self, *_: object) -> None:
        self.close_clients()
        try:
            if hasattr(self, "process"):
                self.process.stop()
        finally:
            shutil.rmtree(self.folder)

    def write_files(self) -> None:
        """From `databases`, `users`, `settings` and `userlist`."""
        self.ini.write_text(format_ini(
            {"databases": self.databases, "users": self.users, "pgbouncer": self.settings}))
        (self.folder / "userlist.txt").write_text(format_userlist(self.userlist))

    def start(self, *arguments: object) -> "Pooler":
        give_to_server_account(self.folder)
        self.process = Process(
            self.program, *arguments, self.ini, env=self._process_env, cwd=self.folder,
            account=None if self.is_eddypool else SERVER_ACCOUNT,
            stop_signal=signal.SIGQUIT if self.is_eddypool else signal.SIGTERM,
            stop_status=0 if self.is_eddypool else None)
        self.process.wait_for_port(self.port)
        return self

    def console(self, command: str, user: str = "postgres") -> list[dict[str, Any]]:
        """The rows of a console command, with numbers as numbers. Errors raise psycopg's."""
        with self.connect(dbname="pgbouncer", user=user) as connection:
            cursor = connection.execute(command)
            names = [column.name for column in cursor.description or []]
            return [dict(zip(names, row)) for row in cursor] if names else []

    def show(self, what: str) -> list[dict[str, Any]]:
        """The rows of SHOW `what` that concern this pooler's main database."""
        return [row for row in self.console(f"SHOW {what}") if row["database"] == self.dbname]

    def total(self, what: str, column: str) -> int:
        """Such as total("POOLS", "cl_waiting")."""
        return int(sum(row[column] for row in self.show(what)))

    def reload(self, **settings: object) -> None:
        self.settings |= settings
        self.write_files()
        self.console("RELOAD")
