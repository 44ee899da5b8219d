"""A child process whose log is kept and whose end is checked."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Mapping, Optional

import psutil

from .ports import is_listening
from .wait import PATIENCE, wait_until

# PostgreSQL and PgBouncer refuse to run as root.
SERVER_ACCOUNT = "postgres" if os.geteuid() == 0 else None

_SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")
_SANITIZER_OPTIONS = {
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "TSAN_OPTIONS": "halt_on_error=1:atexit_sleep_ms=0:second_deadlock_stack=1",
}


class ProcessFailed(AssertionError):
    pass


def give_to_server_account(folder: Path) -> None:
    if SERVER_ACCOUNT:
        for path in [folder, *folder.rglob("*")]:
            shutil.chown(path, SERVER_ACCOUNT, SERVER_ACCOUNT)


def server_folder() -> Path:
    """A new folder that the server account can reach, with a path short enough for sockets."""
    folder = Path(tempfile.mkdtemp(prefix="eddy-"))
    give_to_server_account(folder)
    return folder


def as_account(account: Optional[str]) -> list[str]:
    """A command prefix. The child dies with the thread that starts it, however that ends."""
    become = [f"--reuid={account}", f"--regid={account}", "--init-groups"] if account else []
    return ["setpriv", *become, "--pdeathsig=KILL", "--"]


def environment(extra: Optional[Mapping[str, object]] = None) -> dict[str, str]:
    """Ours without the user's PG* variables, plus `extra`, in which None unsets."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
    merged: dict[str, object] = {**_SANITIZER_OPTIONS, **inherited, **(extra or {})}
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(*command: object, env: Optional[Mapping[str, object]] = None, expect: Optional[int] = 0,
        account: Optional[str] = None, timeout: float = 2 * PATIENCE,
        **options: Any) -> "subprocess.CompletedProcess[str]":
    """Runs a command to its end. It must exit with `expect`, unless that is None."""
    argv = [str(word) for word in command]
    done = subprocess.run(as_account(account) + argv, env=environment(env), capture_output=True,
                          text=True, errors="replace", timeout=timeout, **options)
    if expect not in (None, done.returncode) or _SANITIZER_REPORT.search(done.stderr):
        raise ProcessFailed(f"{' '.join(argv)} exited with {done.returncode}:\n"
                            f"{done.stdout[-4000:]}{done.stderr[-8000:]}")
    return done


def _own_cpu_seconds(pid: int) -> float:
    """From the clock that clock_getcpuclockid() names, since /proc rounds down to 10 ms."""
    return time.clock_gettime(~pid << 3 | 2)


class Process:
    """Starts at once. Standard output and error both go to `log`."""

    def __init__(self, *command: object, env: Optional[Mapping[str, object]] = None,
                 account: Optional[str] = None, stop_signal: int = signal.SIGTERM,
                 stop_status: Optional[int] = 0, log_path: Optional[Path] = None,
                 **options: Any) -> None:
        argv = [str(word) for word in command]
        self.name = Path(argv[0]).name
        self.stop_signal = stop_signal
        self._stop_status = stop_status
        self._end_was_checked = False
        self._log = open(log_path, "a+b") if log_path else tempfile.TemporaryFile("a+b")
        self._log_start = self._log.tell()
        options.setdefault("stdin", subprocess.DEVNULL)
        self.popen = subprocess.Popen(as_account(account) + argv, env=environment(env),
                                      stdout=self._log, stderr=self._log, start_new_session=True,
                                      **options)
        self.pid = self.popen.pid

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def log(self) -> str:
        size = os.fstat(self._log.fileno()).st_size - self._log_start
        return os.pread(self._log.fileno(), size, self._log_start).decode(errors="replace")

    @property
    def running(self) -> bool:
        return self.popen.poll() is None

    def wait_until(self, condition: Any, what: str) -> Any:
        """Like wait.wait_until, but gives up as soon as the process has ended."""
        def check() -> Any:
            was_running = self.running
            value = condition()
            if not value and not was_running:
                self._end_was_checked = True
                raise self._failure(f"exited with {self.popen.returncode} before {what}")
            return value
        return wait_until(check, f"{what} of {self.name}")

    def wait_for_port(self, port: int) -> None:
        self.wait_until(lambda: is_listening(port), f"listening on port {port}")

    def wait_for_log(self, pattern: str) -> "re.Match[str]":
        match: re.Match[str] = self.wait_until(
            lambda: re.search(pattern, self.log, re.MULTILINE), f"logging {pattern!r}")
        return match

    def signal(self, number: int) -> None:
        self.popen.send_signal(number)

    def wait(self, expect: Optional[int] = 0, timeout: float = PATIENCE) -> int:
        """Waits for the exit status, negative for a signal. It must be `expect`, unless None."""
        self._end_was_checked = True
        try:
            status = self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise self._failure(f"did not exit within {timeout:g} s") from None
        if _SANITIZER_REPORT.search(self.log):
            raise self._failure("has a sanitizer report")
        if expect not in (None, status):
            raise self._failure(f"exited with {status}, not {expect}")
        return status

    def stop(self) -> None:
        """Asks for a clean exit and checks it. Does nothing after wait() or kill()."""
        if not self._end_was_checked:
            self.signal(self.stop_signal)
            self.wait(self._stop_status)

    def kill(self) -> None:
        if self.running:
            os.killpg(self.pid, signal.SIGKILL)
        self.wait(expect=None)

    def cpu_seconds(self) -> float:
        """Of the process and all its descendants, living or reaped."""
        root = psutil.Process(self.pid)
        while True:
            try:
                family = [root, *root.children(recursive=True)]
                total = sum(_own_cpu_seconds(process.pid) + sum(process.cpu_times()[2:4])
                            for process in family)
                # One that is reaped meanwhile would be counted twice or not at all.
                if all(psutil.pid_exists(process.pid) for process in family):
                    return total
            except (psutil.NoSuchProcess, OSError):
                root.status()  # raises if it is the root that has gone

    def resident_bytes(self) -> int:
        return self._status_bytes("VmRSS")

    def peak_resident_bytes(self) -> int:
        return self._status_bytes("VmHWM")

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def _status_bytes(self, field: str) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return 1024 * int(status.split(f"{field}:")[1].split()[0])

    def _failure(self, what: str) -> ProcessFailed:
        log = self.log
        report = _SANITIZER_REPORT.search(log)
        shown = log[max(0, report.start() - 500):][:10000] if report else log[-4000:]
        return ProcessFailed(f"{self.name} {what}:\n{shown}")
