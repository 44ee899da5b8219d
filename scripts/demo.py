"""What ./run does once the packages are installed."""

import fcntl
import hashlib
import http.client
import http.server
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

from tests.support.endpoint import Endpoint
from tests.support.paths import ROOT, postgres_program, program
from tests.support.pooler import format_ini, format_userlist
from tests.support.ports import HOST, free_port, is_free
from tests.support.postgres import Server, initdb
from tests.support.process import (SERVER_ACCOUNT, Process, ProcessFailed, environment,
                                   give_to_server_account, run)

STATE = ROOT / os.environ.get("RUN_DIR", ".run")
NAME = "taskflow"  # of the database and of its owner, who is no superuser
PASSWORD = "demo-password"
POSTGRES_SETTINGS = {"unix_socket_directories": "", "max_connections": 150}


class Upstream(http.server.BaseHTTPRequestHandler):
    """Stands in for the other services that TaskFlow's dashboard calls."""

    DOCUMENTS = {"/builds": {"passing": 41, "failing": 1}, "/on-call": {"name": "Demo User"}}

    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(self.DOCUMENTS.get(self.path)).encode())

    def log_message(self, format: str, *arguments: object) -> None:
        pass


def chosen_port(variable: str, default: int) -> int:
    text = os.environ.get(variable, str(default))
    if not text.isdecimal() or not 0 < int(text) < 65536:
        sys.exit(f"{variable} must be a port number, not {text!r}.")
    if not is_free(int(text)):
        sys.exit(f"Port {text} is in use. Free it, or choose another: {variable}=NUMBER ./run")
    return int(text)


def build() -> None:
    print("Building", flush=True)
    run("cmake", "--preset", "release")
    subprocess.run(["cmake", "--build", "--preset", "release", "--target", "eddypool", "taskflow"],
                   check=True)


def kept_secret(path: Path) -> str:
    if not path.exists():
        path.write_text(secrets.token_hex(32))
    return path.read_text()


def postgres_folder() -> Path:
    """In the checkout, unless the server's account cannot get there."""
    folder = STATE / "postgres"
    if run("test", "-x", STATE, account=SERVER_ACCOUNT, expect=None).returncode != 0:
        folder = Path("/var/lib/postgresql/eddy-" + hashlib.sha256(bytes(STATE)).hexdigest()[:12])
    (folder / "replica").mkdir(parents=True, exist_ok=True)
    return folder


class Demo(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.port = chosen_port("PORT", 3000)
        self.admin_port = chosen_port("ADMIN_PORT", 3001)
        self.pool = Endpoint(chosen_port("POOL_PORT", 6543), NAME, NAME, password=PASSWORD)
        self.processes: list[Process] = []

    def lock_state(self) -> None:
        STATE.mkdir(mode=0o711, parents=True, exist_ok=True)
        lock = self.enter_context(open(STATE / "lock", "w"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit(f"Another ./run is using {STATE}.")

    def start_server(self, server: Server) -> None:
        server.start()
        self.callback(server.stop)
        self.processes.append(server.process)

    def start_program(self, name: str, port: int, *arguments: object, **options: object) -> None:
        process = Process(program(name), *arguments, log_path=STATE / f"{name}.log", env=options,
                          stop_signal=signal.SIGINT)
        self.processes.append(self.enter_context(process))
        process.wait_for_port(port)

    def start_primary(self) -> Server:
        primary = Server(postgres_folder(), free_port(), POSTGRES_SETTINGS)
        password_file = primary.folder / "superuser-password"
        primary.password = kept_secret(password_file)
        if not primary.data.exists():
            print(f"Creating a PostgreSQL cluster in {primary.folder}", flush=True)
            unfinished = primary.folder / "unfinished"
            shutil.rmtree(unfinished, ignore_errors=True)
            give_to_server_account(primary.folder)
            initdb(unfinished, "--auth=scram-sha-256", f"--pwfile={password_file}")
            unfinished.rename(primary.data)
        self.start_server(primary)
        if not primary.sql("SELECT 1 FROM pg_roles WHERE rolname = %s", [NAME]):
            primary.sql(f"CREATE USER {NAME} PASSWORD '{PASSWORD}'")
        if not primary.sql("SELECT 1 FROM pg_database WHERE datname = %s", [NAME]):
            primary.sql(f"CREATE DATABASE {NAME} OWNER {NAME}")
        return primary

    def start_replica(self, primary: Server) -> Server:
        """Copied afresh, so that it is never too far behind to follow."""
        replica = Server(primary.folder / "replica", free_port(), POSTGRES_SETTINGS)
        shutil.rmtree(replica.data, ignore_errors=True)
        primary.copy_for_replica(replica.data)
        give_to_server_account(replica.folder)
        self.start_server(replica)
        return replica

    def start_pool(self, primary: Server, replica: Server) -> None:
        (STATE / "userlist.txt").write_text(format_userlist({NAME: PASSWORD}))
        (STATE / "eddypool.ini").write_text(format_ini({
            "databases": {NAME: f"host={HOST} port={primary.port}",
                          f"{NAME}_replica": f"host={HOST} port={replica.port} dbname={NAME}"},
            "pgbouncer": {"listen_addr": HOST, "listen_port": self.pool.port, "unix_socket_dir": "",
                          "auth_type": "scram-sha-256", "auth_file": STATE / "userlist.txt",
                          "admin_users": NAME, "pool_mode": "transaction", "max_client_conn": 2000,
                          "listen_backlog": 1024, "threads": os.environ.get("THREADS")},
        }))
        self.start_program("eddypool", self.pool.port, STATE / "eddypool.ini")

    def start_taskflow(self) -> None:
        upstream = http.server.ThreadingHTTPServer((HOST, 0), Upstream)
        threading.Thread(target=upstream.serve_forever, daemon=True).start()
        self.start_program(
            "taskflow", self.port, HOST=HOST, PORT=self.port, ADMIN_PORT=self.admin_port,
            DATABASE_URL=self.pool.url, DATABASE_READ_URL=f"{self.pool.url}_replica",
            JWT_SECRET=kept_secret(STATE / "jwt-secret"), DATA_DIR=STATE / "data",
            UPSTREAM_URLS=",".join(f"http://{HOST}:{upstream.server_port}{path}"
                                   for path in Upstream.DOCUMENTS))

    def log_in(self) -> str:
        connection = http.client.HTTPConnection(HOST, self.port, timeout=60)
        connection.request("POST", "/api/login",
                           json.dumps({"email": "demo@example.com", "password": PASSWORD}),
                           {"Content-Type": "application/json"})
        reply = json.load(connection.getresponse())
        connection.close()
        if "token" not in reply:
            raise ProcessFailed(f"The demo user could not log in: {reply}")
        return reply["token"]

    def print_welcome(self) -> None:
        print(f"""
TaskFlow is running behind eddypool. List some tasks (the token lasts an hour):

  curl -H 'Authorization: Bearer {self.log_in()}' 'http://{HOST}:{self.port}/api/tasks?limit=3'

Query the database through eddypool:

  psql {self.pool.url} -c 'SELECT count(*) FROM tasks'

Status page   http://{HOST}:{self.admin_port}/
Pool console  psql {self.pool.url.removesuffix(NAME)}pgbouncer -c 'SHOW POOLS'
Demo user     demo@example.com, with the password {PASSWORD}
Logs          {STATE}

Ctrl-C stops everything and keeps the data.""", flush=True)

    def watch(self) -> None:
        while all(process.running for process in self.processes):
            time.sleep(0.5)
        ended = next(process for process in self.processes if not process.running)
        ended.wait(expect=None)
        raise ProcessFailed(f"{ended.name} has stopped:\n{ended.log[-2000:]}")


def load_sample_data(database: Endpoint) -> None:
    run(program("taskflow"), "migrate", env={"DATABASE_URL": database.url})
    if database.sql("SELECT 1 FROM users LIMIT 1"):
        return
    tasks = os.environ.get("TASKS", "100000")
    print(f"Loading {tasks} sample tasks", flush=True)
    subprocess.run([postgres_program("psql"), "--no-psqlrc", f"--set=tasks={tasks}",
                    "--file=apps/taskflow/sample-data.sql"], env=environment(database.env),
                   check=True)


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with Demo() as demo:
        demo.lock_state()
        build()
        os.umask(0o077)
        primary = demo.start_primary()
        load_sample_data(Endpoint(primary.port, NAME, NAME, password=PASSWORD))
        demo.start_pool(primary, demo.start_replica(primary))
        demo.start_taskflow()
        demo.print_welcome()
        demo.watch()


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        print("\nStopped.")
    except (ProcessFailed, subprocess.CalledProcessError, TimeoutError) as failure:
        sys.exit(str(failure))
