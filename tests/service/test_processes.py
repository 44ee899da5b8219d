"""PROCESSES: the supervisor."""

import os
import re
import shutil
import signal

import psutil
import pytest

from tests.service.load import under_load
from tests.support.paths import program
from tests.support.ports import is_listening
from tests.support.wait import wait_until


def wait_for_starts(service, count):
    """The ids of the processes that have begun to serve, in order."""
    def started():
        ids = [line["pid"] for line in service.log() if line["message"].startswith("listening")]
        return len(ids) >= count and ids
    return service.process.wait_until(started, f"{count} starts")


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_metrics_cover_all_processes(serve):
    service = serve(PROCESSES=3)
    wait_for_starts(service, 3)
    for _ in range(30):
        service.get("/")
    text = service.admin.get("/metrics").body.decode()
    assert text.count("# TYPE http_connections ") == 1
    assert re.findall(r'^http_connections{process="(\d)"} \d+$', text, re.M) == ["0", "1", "2"]
    assert service.metric("http_requests_total", route="/") == 30


def test_a_crashed_process_is_restarted_with_backoff(serve, tmp_path):
    service = serve(PROCESSES=1, FAIL_START=tmp_path / "fail")
    first = service.get("/").json["process"]
    (tmp_path / "fail").touch()
    os.kill(first, signal.SIGKILL)
    service.process.wait_for_log("another process in .* ms(?s:.*)another process in .* ms")
    with service.connect().begin("GET", "/") as waiting:
        (tmp_path / "fail").unlink()
        assert waiting.read().json["process"] != first
    assert re.findall(r"another process in (\d+)", service.process.log)[:2] == ["100", "200"]


@pytest.mark.parametrize("requests_per_connection", [
    [1, 1], pytest.param([1, 1, 1000, 1000, 1000], marks=pytest.mark.slow)], ids=["fresh", "kept"])
def test_sighup_replaces_the_processes_and_loses_no_request(serve, requests_per_connection):
    service = serve(PROCESSES=2)
    old = wait_for_starts(service, 2)
    with under_load(service, requests_per_connection) as load:
        service.process.signal(signal.SIGHUP)
        service.process.wait_for_log("all processes are replaced")
    assert all(map(is_gone, old)) and load.answers[-1] not in old
    wait_for_starts(service, 4)
    life = sorted((line["time"], line["message"].split()[0]) for line in service.log()
                  if re.match("listening|stopped", line["message"]))
    assert [event for _, event in life[2:]] == ["listening", "stopped"] * 2


def test_sighup_runs_the_new_program_and_keeps_the_old_if_that_fails(launch, tmp_path):
    path = tmp_path / "service"

    def deploy(source):
        os.rename(shutil.copy(source, tmp_path / "new"), path)

    deploy(program("service_life_fixture"))
    service = launch(path, PROCESSES=1).started()
    first = service.get("/").json["process"]
    deploy("/bin/false")
    service.process.signal(signal.SIGHUP)
    service.process.wait_for_log("the old ones carry on")
    assert service.get("/").json["process"] == first
    deploy(program("example_hello"))
    service.process.signal(signal.SIGHUP)
    service.process.wait_for_log("all processes are replaced")
    assert service.get("/").json == {"message": "Hello, world"}


def test_a_signal_to_the_whole_group_counts_once(serve):
    service = serve(PROCESSES=2)
    workers = wait_for_starts(service, 2)
    with service.connect().begin("POST", "/", None, {"Content-Length": 1}) as live:
        service.wait_for_in_flight(1)
        os.killpg(service.process.pid, signal.SIGINT)
        wait_until(lambda: not is_listening(service.number))
        assert live.send(b"x").read().status == 200
    service.process.wait()
    assert all(map(is_gone, workers))


def test_no_process_outlives_the_supervisor(serve):
    service = serve(PROCESSES=2)
    workers = wait_for_starts(service, 2)
    service.process.signal(signal.SIGKILL)
    wait_until(lambda: all(map(is_gone, workers)))
    service.process.wait(expect=-signal.SIGKILL)


def test_a_service_that_cannot_start_is_not_retried(launch):
    launch(PROCESSES=2, FAIL_START="/").process.wait(expect=1)
