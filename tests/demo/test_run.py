"""./run, as a newcomer meets it."""

import json
import re
import signal
import socket

import psutil
import pytest

from tests.support.paths import ROOT
from tests.support.ports import HOST, free_port
from tests.support.process import run, server_folder

pytestmark = pytest.mark.release


@pytest.fixture
def env():
    folder = server_folder()
    yield {"RUN_DIR": folder / "run", "TASKS": 1000,
           **{name: free_port() for name in ["PORT", "ADMIN_PORT", "POOL_PORT"]}}
    run("rm", "-r", folder)


def printed(process, start):
    return re.search(f"  ({start} .*)", process.log)[1]


def test_printed_lines_work_and_data_is_kept(spawn, env):
    for first in True, False:
        demo = spawn(ROOT / "run", env=env, ready="Ctrl-C", stop_signal=signal.SIGINT)
        assert ("Loading" in demo.log) == first
        curl = printed(demo, "curl")
        assert len(json.loads(run("sh", "-c", curl).stdout)["items"]) == 3
        assert "1000" in run("sh", "-c", printed(demo, "psql")).stdout
        assert "cl_active" in run("sh", "-c", re.search("console +(.*)", demo.log)[1]).stdout
        dashboard = json.loads(run("sh", "-c", curl.replace("tasks?limit=3", "dashboard")).stdout)
        assert [entry["ok"] for entry in dashboard["upstreams"]] == [True, True]
        status_page = re.search("Status page +(.*)", demo.log)[1]
        assert "<html" in run("curl", "--fail", "--location", status_page).stdout

        children = psutil.Process(demo.pid).children(recursive=True)
        demo.stop()
        assert psutil.wait_procs(children, timeout=30)[1] == []


def test_busy_port_is_explained_in_one_line(env):
    with socket.create_server((HOST, env["POOL_PORT"])):
        refusal = run(ROOT / "run", env=env, expect=1)
    assert refusal.stdout == "" and len(refusal.stderr.splitlines()) == 1
    assert f"{env['POOL_PORT']} is in use" in refusal.stderr and "POOL_PORT=" in refusal.stderr
