"""The installed library and pooler, used from outside the checkout."""

import re

import pytest

from scripts.check_layers import FUNCTION
from tests.support.paths import ROOT, build_folder
from tests.support.pooler import Pooler
from tests.support.process import run

pytestmark = pytest.mark.release


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after it is installed, so that nothing can depend on its path."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", build_folder(), "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def library(prefix):
    return next(prefix.rglob("libeddy.so"))


def symbols(*arguments):
    listing = run("nm", "--defined-only", "--extern-only", *arguments).stdout
    return set(re.findall(r"^[0-9a-f]+ \w (\S+)", listing, re.MULTILINE)) - {"malloc_conf"}


def test_shared_library_exports_exactly_the_public_functions(prefix, library):
    headers = "".join(path.read_text() for path in prefix.glob("include/eddy/*.h"))
    exported = symbols("--dynamic", library)
    assert exported and not {name for name in exported if name not in headers}
    code = re.sub(r"/\*.*?\*/", "", headers, flags=re.DOTALL)
    assert not set(FUNCTION.findall(code)) - exported


def test_static_library_keeps_to_its_prefix(library):
    assert not {name for name in symbols(library.with_suffix(".a")) if not name.startswith("eddy_")}


def test_each_header_compiles_alone(prefix):
    run("cc", "-std=gnu17", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", f"-I{prefix}/include",
        "-xc", *prefix.glob("include/eddy/*.h"))


def test_pkg_config(library, project, check_service):
    flags = run("pkg-config", "--cflags", "--libs", "eddy",
                env={"PKG_CONFIG_PATH": library.with_name("pkgconfig")}).stdout.split()
    run("cc", "-o", "service", "service.c", *flags, cwd=project)
    check_service(project / "service", LD_LIBRARY_PATH=library.parent)


def build(project, *options):
    run("cmake", "-G", "Ninja", "-S", project, "-B", project / "build", *options)
    run("cmake", "--build", project / "build", timeout=900)
    return project / "build"


def test_cmake_package(prefix, project, check_service):
    built = build(project, f"-DCMAKE_PREFIX_PATH={prefix}")
    check_service(built / "service")
    check_service(built / "static_service")
    assert "libeddy" not in run("ldd", built / "static_service").stdout


@pytest.mark.slow
@pytest.mark.timeout(1000)
def test_fetch_content(project, check_service):
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).stdout.strip()
    check_service(build(project, f"-DEDDY_URL={ROOT.as_uri()}", f"-DEDDY_TAG={commit}") / "service")


def test_installed_pooler(prefix, db, keep):
    program = prefix / "bin" / "eddypool"
    assert keep(Pooler(program, db)).start().value("SELECT 1") == 1
    assert not re.search("libeddy|libcurl|libhiredis", run("ldd", program).stdout)
