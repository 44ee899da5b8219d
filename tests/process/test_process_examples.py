import psutil

from tests.support.paths import program
from tests.support.process import run
from tests.support.wait import wait_until


def test_child_process_example():
    assert run(program("example_child_process")).stdout == "fig\npear\n"


def test_workers_example(tmp_path):
    assert run(program("example_workers"), cwd=tmp_path).stdout.splitlines() == [
        "BEFORE", 'the worker died of signal 6 (Aborted) during job "shout"', "AFTER"]


def test_a_stuck_worker_dies_with_its_parent(spawn):
    parent = spawn("process_stuck_worker_fixture", ready="^stuck")
    worker, = psutil.Process(parent.pid).children()
    parent.kill()

    def dead():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True
    wait_until(dead, "the worker's end")
