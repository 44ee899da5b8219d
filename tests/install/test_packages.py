"""The Debian packages, unpacked into a folder so that the machine stays as it is."""

import re
import shutil
import signal

import pytest

from tests.support.endpoint import PASSWORDS, Endpoint
from tests.support.paths import ROOT, build_folder
from tests.support.pooler import format_userlist
from tests.support.ports import free_port
from tests.support.process import run, server_folder

pytestmark = pytest.mark.release


def field(package, name):
    return run("dpkg-deb", "--field", package, name).stdout.strip()


# One test, because each process of a parallel run would build the packages again.
def test_packages(tmp_path, project, check_service, db, spawn, request):
    run("cpack", "--config", build_folder() / "CPackConfig.cmake", "-B", tmp_path)
    packages = {field(path, "Package"): path for path in tmp_path.glob("*.deb")}
    assert set(packages) == {"eddypool", "libeddy0.1", "libeddy-dev"}
    root = server_folder()
    request.addfinalizer(lambda: shutil.rmtree(root))
    for package in packages.values():
        run("dpkg-deb", "--extract", package, root)

    check_library(root, packages["libeddy-dev"], project, check_service)
    check_pooler(root, db, spawn)
    check_unit(root)
    check_manuals(root)


def check_library(root, package, project, check_service):
    def pkg_config(*arguments):
        env = {"PKG_CONFIG_PATH": root / "usr/lib/pkgconfig"}
        return run("pkg-config", *arguments, "eddy", env=env).stdout.split()

    run("cc", "-o", "service", "service.c", *pkg_config("--cflags", "--libs"), cwd=project)
    check_service(project / "service", LD_LIBRARY_PATH=root / "usr/lib")

    files = [f"*/pkgconfig/{name}.pc" for name in pkg_config("--print-requires-private")]
    owners = re.findall(r"^[^:\n]+", run("dpkg-query", "--search", *files).stdout, re.MULTILINE)
    assert set(owners) == set(re.findall(r"\S+-dev", field(package, "Depends")))


def check_pooler(root, db, spawn):
    """Runs from the example configuration."""
    pooler, ini = Endpoint(free_port(), db.dbname, "scram_user"), root / "etc/eddypool/eddypool.ini"
    ini.write_text(ini.read_text().replace("6432", str(pooler.port))
                   .replace("port=5432", f"port={db.port}").replace("/run/eddypool", str(root))
                   .replace("/etc/", f"{root}/etc/"))
    run(root / "usr/bin/eddypool", "--check", ini)
    with ini.with_name("userlist.txt").open("a") as userlist:
        userlist.write(format_userlist(PASSWORDS))
    process = spawn(root / "usr/bin/eddypool", ini, port=pooler.port, stop_signal=signal.SIGQUIT)
    assert pooler.value("SELECT current_user") == "scram_user"
    process.stop()


def check_unit(root):
    unit = root / "usr/lib/systemd/system/eddypool.service"
    # It fails above an exposure of 2.0, on a scale to 10.
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)
    unit.write_text(unit.read_text().replace("/usr/bin/", f"{root}/usr/bin/"))
    verdict = run("systemd-analyze", "verify", "--recursive-errors=no", unit,
                  env={"MANPATH": root / "usr/share/man"})
    assert "eddypool" not in verdict.stderr


def check_manuals(root):
    def manual(name):
        return run("man", "--no-hyphenation", "--manpath", root / "usr/share/man", name).stdout

    options = re.findall(r"--[a-z-]+", run(root / "usr/bin/eddypool", "--help").stdout)
    assert not set(options) - set(re.findall(r"--[a-z-]+", manual("eddypool")))
    assert "max_client_conn" in manual("eddypool.ini")
    assert "WAIT_CLOSE" in manual("eddypool-console")
    assert "eddy_pg_query_row" in manual("eddy")
    licences = [path.read_text() for path in root.glob("usr/share/doc/*/copyright")]
    assert licences == 3 * [(ROOT / "LICENSE").read_text()]
