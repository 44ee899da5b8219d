"""Flags, signals, shutdowns, and living under a service manager."""

import os
import pwd
import re
import shutil
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from tests.eddypool.clients import admin, holding, last_words, queued
from tests.support import wire
from tests.support.paths import program
from tests.support.ports import HOST, is_listening
from tests.support.process import Process, give_to_server_account, run
from tests.support.wait import PATIENCE, wait_until

EVICTED = ("57P01", "server shutting down")

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def test_flags():
    eddypool = program("eddypool")
    assert re.match(r"PgBouncer 1\.25\.2 \(eddypool [\d.]+\)\n", run(eddypool, "-V").stdout)
    assert "--daemon" in run(eddypool, "--help").stdout
    for arguments, message in [([], "expected one configuration file"), (["-x"], "unknown option"),
                               (["-R", "f"], "so_reuseport"), (["--connect", "f"], "--check"),
                               (["absent.ini"], "FATAL absent.ini: cannot open")]:
        assert message in run(eddypool, *arguments, expect=1).stderr


def test_what_stops_a_start_is_said(eddypool):
    running = eddypool(pidfile="pid")
    running.process.wait_for_log("process up")
    for arguments, settings, message in [
        ([], {"listen_port": running.port}, "failed to listen on any address"),
        ([], {"pidfile": running.folder / "pid"}, "another instance running?"),
        ([], {"listen_addr": "", "unix_socket_dir": ""}, "nowhere to listen on"),
        ([], {"resolv_conf": "absent.conf"}, "absent.conf"),
        (["-d"], {}, "daemon needs pidfile"),
        (["-d"], {"pidfile": "pid", "listen_port": running.port}, "failed to listen"),
        (["-u", "nobody-at-all"], {}, "nobody-at-all"),
    ]:
        other = eddypool(start=False, **settings)
        log = run(other.program, *arguments, other.ini, cwd=other.folder, expect=1).stderr
        assert re.search(f"FATAL .*{re.escape(message)}", log)
        assert not (other.folder / "pid").exists()


def test_a_daemon_is_ready_when_its_parent_exits(eddypool):
    pooler = eddypool(start=False, pidfile="pid", logfile="log")
    pidfile = pooler.folder / "pid"
    pidfile.write_text("2147483647\n")
    assert run(pooler.program, "-q", "-d", pooler.ini, cwd=pooler.folder).stderr == ""
    daemon = psutil.Process(int(pidfile.read_text()))
    try:
        assert pooler.raw().value("SELECT 1") == "1"
        assert os.getsid(daemon.pid) == daemon.pid
    finally:
        daemon.send_signal(signal.SIGQUIT)
    wait_until(lambda: not pidfile.exists())
    time = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3} \S+"
    assert re.search(rf"^{time} \[{daemon.pid}\] LOG process up",
                     (pooler.folder / "log").read_text(), re.MULTILINE)


@as_root
def test_the_user_is_changed_before_files_are_made(eddypool):
    pooler = eddypool(user="postgres", logfile="log")
    assert pooler.raw().value("SELECT 1") == "1"
    account = pwd.getpwnam("postgres")
    process = psutil.Process(pooler.process.pid)
    assert (set(process.uids()), set(process.gids())) == ({account.pw_uid}, {account.pw_gid})
    assert (pooler.folder / "log").owner() == "postgres"


def test_a_name_cannot_forge_a_log_line(eddypool):
    pooler = eddypool()
    with pytest.raises(wire.Refused):
        pooler.raw(database="x\nforged\x1b[2J")
    pooler.process.wait_for_log(r"no such database: x\\x0aforged\\x1b\[2J")
    assert "\nforged" not in pooler.process.log


def test_sigusr1_pauses_and_sigusr2_resumes(eddypool):
    pooler = eddypool()
    pooler.raw()
    pooler.process.signal(signal.SIGUSR1)
    pooler.process.wait_for_log("got SIGUSR1, pausing all activity")
    waiter = queued(pooler)
    pooler.process.signal(signal.SIGUSR2)
    assert waiter.read_until().value == "1"


@pytest.mark.parametrize("by_signal", [True, False])
def test_waiting_for_clients(eddypool, threads, by_signal):
    pooler = eddypool(threads=threads, shutdown_timeout=1000)
    client, console = pooler.raw(), admin(pooler)
    if by_signal:
        pooler.process.signal(signal.SIGTERM)
    else:
        console.must("SHUTDOWN WAIT_FOR_CLIENTS")
    wait_until(lambda: not is_listening(pooler.port))
    assert client.value("SELECT 1") == "1"
    with pytest.raises(wire.Refused, match="pooler is shutting down"):
        wire.Client(str(pooler.folder), pooler.port).login({"user": "postgres"})
    assert pooler.connect(host=str(pooler.folder), dbname="pgbouncer").execute("SHOW POOLS")
    client.close()
    pooler.process.wait()
    assert last_words(console) == EVICTED


def test_the_second_half_of_the_timeout_closes_clients_between_transactions(eddypool, db, threads):
    db.sql("CREATE TABLE t (n int)")
    pooler = eddypool(threads=threads, shutdown_timeout=2)
    idle, busy, stuck = pooler.raw(), holding(pooler), holding(pooler)
    busy.must("INSERT INTO t VALUES (1)")
    stuck.must("INSERT INTO t VALUES (2)")
    pooler.process.signal(signal.SIGTERM)
    assert last_words(idle) == EVICTED
    busy.send(wire.query("COMMIT"))
    reply = busy.read_to_end()
    assert last_words(stuck) == EVICTED
    pooler.process.wait()
    # Only a machine that stalls for the whole second half misses the commit.
    if reply.tags:
        assert (reply.kinds, reply.sqlstate, db.sql("TABLE t")) == ("CZE", "57P01", [(1,)])
        assert pooler.process.log.split("shutdown_timeout is over, closing the")[0].count(
            "closing because: server shutting down") >= 2
    assert (2,) not in db.sql("TABLE t")


@pytest.mark.parametrize("by_signal", [True, False])
def test_waiting_for_servers(eddypool, db, threads, by_signal):
    pooler = eddypool(threads=threads, default_pool_size=1)
    holder, _, waiter = holding(pooler), pooler.raw(), queued(pooler)
    if by_signal:
        pooler.process.signal(signal.SIGINT)
    else:
        admin(pooler).must("SHUTDOWN WAIT_FOR_SERVERS")
    assert last_words(waiter)[1] == "server shutting down"
    assert holder.must("COMMIT").tags == ["COMMIT"]
    pooler.process.wait()
    db.wait_for_backends("true", 0)
    assert db.value("SELECT sessions_abandoned FROM pg_stat_database "
                    "WHERE datname = current_database()") == 0


@pytest.mark.parametrize("how", ["second signal", "console"])
def test_an_immediate_exit_leaves_no_query_running(eddypool, db, how):
    pooler = eddypool(threads=2, shutdown_timeout=0)
    client = pooler.raw()
    client.send(wire.query("SELECT pg_sleep(1000)"))
    db.wait_for_backends("wait_event = 'PgSleep'")
    if how == "console":
        admin(pooler).send(wire.query("SHUTDOWN"))
    else:
        pooler.process.signal(signal.SIGTERM)
        pooler.process.wait_for_log("got SIGTERM")
        pooler.process.signal(signal.SIGINT)
    pooler.process.wait()
    assert last_words(client) == EVICTED
    db.wait_for_backends("true", 0)


def test_a_rolling_restart_on_one_port(eddypool):
    old = eddypool(so_reuseport=1)
    veteran = old.raw()
    new = eddypool(start=False, so_reuseport=1, listen_port=old.port)
    new.port = old.port
    new.start().process.wait_for_log("process up")
    old.process.signal(signal.SIGTERM)
    old.process.wait_for_log("got SIGTERM")
    assert veteran.value("SELECT 1") == "1"
    veteran.close()
    old.process.wait()
    assert new.raw().value("SELECT 1") == "1"


def receiver(keep, path):
    """A datagram socket of our own, in place of a system service's."""
    listener = keep(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    listener.bind(str(path))
    listener.settimeout(PATIENCE)
    return listener


def test_systemd_sockets_and_notifications(eddypool, keep):
    pooler = eddypool(start=False)
    manager = receiver(keep, pooler.folder / "notify")
    inherited = keep(socket.create_server((HOST, 0)))
    activate = ("import os, sys; os.dup2(int(sys.argv[1]), 3); "
                "os.environ['LISTEN_PID'] = str(os.getpid()); os.execv(sys.argv[2], sys.argv[2:])")
    process = keep(Process(
        sys.executable, "-c", activate, inherited.fileno(), pooler.program, pooler.ini,
        pass_fds=[inherited.fileno()],
        env={"LISTEN_FDS": 1, "NOTIFY_SOCKET": pooler.folder / "notify"}))
    assert manager.recv(200) == b"READY=1"
    assert not is_listening(pooler.port)
    with pooler.connect(port=inherited.getsockname()[1]) as connection:
        assert connection.execute("SELECT 1").fetchone() == (1,)
    process.signal(signal.SIGHUP)
    assert re.fullmatch(rb"RELOADING=1\nMONOTONIC_USEC=\d+", manager.recv(200))
    assert manager.recv(200) == b"READY=1"
    process.stop()
    assert manager.recv(200) == b"STOPPING=1"


def can_unshare():
    return shutil.which("unshare") and subprocess.run(
        ["unshare", "--mount", "true"], stderr=subprocess.DEVNULL).returncode == 0


@pytest.mark.skipif(not can_unshare(), reason="needs a mount namespace for a /dev/log of its own")
def test_syslog(eddypool, keep):
    pooler = eddypool(start=False, syslog=1, syslog_facility="local3", syslog_ident="pool")
    (pooler.folder / "dev").mkdir()
    daemon = receiver(keep, pooler.folder / "dev/log")
    give_to_server_account(pooler.folder)
    process = keep(Process("unshare", "--mount", "sh", "-c", 'mount --bind dev /dev && exec "$@"',
                           "sh", pooler.program, pooler.ini, cwd=pooler.folder))
    while "process up" not in (line := daemon.recv(4096).decode()):
        pass
    daemon.close()
    assert re.match(rf"<158>.* pool\[{process.pid}\]: process up", line)
