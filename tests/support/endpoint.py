"""Somewhere to log in, be it PostgreSQL, a pooler or a relay, and the clients that can."""

import subprocess
from typing import Any, Optional, Sequence

import psycopg

from . import wire
from .paths import postgres_program
from .ports import HOST
from .process import run

# Each test role is named after how the cluster authenticates it. All are superusers.
PASSWORDS = {
    "postgres": "postgres-secret",
    "trust_user": "trust-secret",
    "password_user": "password-secret",
    "md5_user": "md5-secret",
    "scram_user": "scram-secret",
}


class Endpoint:
    def __init__(self, port: int, dbname: str, user: str = "postgres", host: str = HOST,
                 password: Optional[str] = None) -> None:
        self.host, self.port, self.dbname, self.user = host, port, dbname, user
        self.password = PASSWORDS.get(user, "") if password is None else password
        self._clients: list[Any] = []

    @property
    def url(self) -> str:
        return f"postgresql://{self.user}:{self.password}@{self.host}:{self.port}/{self.dbname}"

    @property
    def conninfo(self) -> str:
        """Without a user, as in a pooler's [databases] section."""
        return f"host={self.host} port={self.port} dbname={self.dbname}"

    @property
    def env(self) -> dict[str, str]:
        return {"PGHOST": self.host, "PGPORT": str(self.port), "PGDATABASE": self.dbname,
                "PGUSER": self.user, "PGPASSWORD": self.password, "PGSSLMODE": "disable"}

    def connect(self, **options: Any) -> "psycopg.Connection[Any]":
        """A psycopg connection in autocommit. `options` are libpq's or psycopg's."""
        user = options.get("user", self.user)
        defaults = {"host": self.host, "port": self.port, "dbname": self.dbname, "user": user,
                    "password": PASSWORDS.get(user) if "user" in options else self.password,
                    "sslmode": "disable", "autocommit": True}
        connection = psycopg.connect(**{**defaults, **options})
        self._clients.append(connection)
        return connection

    def socket(self) -> wire.Client:
        """A raw client that has sent nothing yet."""
        client = wire.Client(self.host, self.port)
        self._clients.append(client)
        return client

    def raw(self, password: Optional[str] = None, **parameters: str) -> wire.Client:
        """A raw client, logged in with these start-up parameters."""
        parameters = {"user": self.user, "database": self.dbname, **parameters}
        if password is None:
            password = PASSWORDS.get(parameters["user"], "")
        return self.socket().login(parameters, password)

    def sql(self, statement: str, values: Optional[Sequence[object]] = None) -> list[Any]:
        """The rows of a statement, run on a connection of its own."""
        with self.connect() as connection:
            cursor = connection.execute(statement, values)
            return cursor.fetchall() if cursor.description else []

    def value(self, statement: str, values: Optional[Sequence[object]] = None) -> Any:
        return self.sql(statement, values)[0][0]

    def tool(self, name: str, *arguments: object,
             **options: Any) -> "subprocess.CompletedProcess[str]":
        """Runs psql, pgbench, pg_dump or the like against this endpoint."""
        env = {**self.env, **options.pop("env", {})}
        return run(postgres_program(name), *arguments, env=env, **options)

    def close_clients(self) -> None:
        while self._clients:
            self._clients.pop().close()
