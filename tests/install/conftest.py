import json
import re
import shutil
from pathlib import Path

import pytest

from tests.support.ports import HOST, free_port
from tests.support.process import run


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(Path(__file__).with_name("service"), tmp_path / "project")


@pytest.fixture
def check_service(db, spawn):
    def check(program, **env):
        port, admin = free_port(), free_port()
        spawn(program, port=port, env={"PORT": port, "ADMIN_PORT": admin, **db.env, **env})
        assert json.loads(run("curl", f"{HOST}:{port}/database").stdout) == db.dbname
        metrics = run("curl", "--retry", 5, "--retry-connrefused", f"{HOST}:{admin}/metrics").stdout
        assert float(re.search(r"^\w*heap\w*bytes (.*)", metrics, re.MULTILINE)[1]) > 100_000
    return check
