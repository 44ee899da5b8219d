"""Connection strings mean what they mean to libpq."""

import json

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.support import paths
from tests.support.ports import free_port
from tests.support.process import run

WHO = "SELECT concat_ws(' ', user, ssl) FROM pg_stat_ssl WHERE pid = pg_backend_pid()"


@pytest.fixture
def connect(tmp_path):
    def call(*arguments, expect=0, **env):
        done = run(paths.program("pg_connect_fixture"), *arguments, expect=expect,
                   env={"HOME": tmp_path, **env})
        return (done.stderr if expect else done.stdout).strip()
    return call


@pytest.mark.parametrize("text", [
    "postgresql://",
    "postgres://u:p%40ss%3A:w?@h:1/d%20b?sslmode=require&application_name=a+b",
    "postgresql://u@[::1]:5,h2,h3:7/db",
    "postgresql://%2Fvar%2Frun/db?ssl=true&",
    "postgresql:///db?host=/tmp&port=1&dbname=other&options=-c%20a%3Db",
    "postgresql://:@h:/?user=",
    "host = h  port=1\tpassword='a b\\'\\\\' user=a\\ b dbname=''",
    "host=a host=b user= port=1",
])
def test_strings_are_read_as_by_libpq(connect, text):
    ours = {name: value for name, value in json.loads(connect("parse", text)).items() if value}
    assert ours == {name: value for name, value in conninfo_to_dict(text).items() if value}


@pytest.mark.parametrize("text", [
    "postgresql://u:hunter2%zz@h", "postgresql://u:hunter2%00@h", "postgresql://u:hunter2@[::1/d",
    "postgresql://u:hunter2@h?sslmode", "postgresql://u:hunter2@h?no=1", "password='hunter2",
    "mysql://u:hunter2@h/d?a=b", "password=a hunter2",
])
def test_bad_strings_are_refused_without_the_password(connect, text):
    with pytest.raises(psycopg.ProgrammingError):
        conninfo_to_dict(text)
    assert "hunter2" not in connect("parse", text, expect=1)


@pytest.mark.parametrize("text", [
    "port=0", "port=1,2,3", "sslmode=sometimes", "sslmode=verify-ca", "channel_binding=require",
    "client_encoding=LATIN1", "options=-v", "connect_timeout=soon", "target_session_attrs=standby",
])
def test_unusable_options_are_named(connect, text):
    assert text.split("=")[0] in connect("ask", f"host=127.0.0.1 {text}", "SELECT 1", expect=1)


def test_the_systems_roots_mean_a_full_check(connect, db):
    text = f"{db.url}?sslrootcert=system"
    assert "certificate" in connect("ask", text, WHO, expect=1)
    for mode in "prefer", "require", "verify-ca":
        assert "verify-full" in connect("ask", f"{text}&sslmode={mode}", WHO, expect=1)


def test_variables_fill_in_what_the_string_leaves_out(connect, db):
    assert connect("ask", "", WHO, **db.env) == "postgres f"
    assert connect("ask", "user=md5_user password=md5-secret", WHO, **db.env) == "md5_user f"
    assert connect("ask", db.url, "SHOW work_mem", PGOPTIONS="-c work_mem=77kB") == "77kB"


def test_service_and_password_files(connect, db, tmp_path):
    (tmp_path / ".pg_service.conf").write_text(
        "\ufeff[other]\r\nport=1\r\n[shop]\r\n# note\r\n" + db.conninfo.replace(" ", "\r\n"))
    passwords = tmp_path / ".pgpass"
    passwords.write_text(f"*:1:*:*:wrong\r\n{db.host}:*:*:scram_user:scram-secre\\t\r\n")
    passwords.chmod(0o600)
    assert connect("ask", "service=shop user=scram_user", WHO) == "scram_user t"
    passwords.chmod(0o644)
    assert "0600" in connect("ask", "service=shop user=scram_user", WHO, expect=1)


def test_a_wrong_password_is_explained(connect, db):
    assert "password authentication failed" in connect(
        "ask", f"{db.conninfo} user=scram_user password=wrong", WHO, expect=1)


def test_tls_is_verified_on_request(connect, db, certificates):
    url = db.url + "?sslmode=verify-full"
    assert connect("ask", f"{url}&sslrootcert={certificates.ca}", WHO) == "postgres t"
    assert "certificate" in connect("ask", url, WHO, expect=1)


def test_a_dead_host_is_passed_over_for_a_socket(connect, db):
    text = f"host={db.host},{db.cluster.folder} port={free_port()},{db.port}"
    assert connect("ask", text, "SELECT inet_server_addr() IS NULL", **db.env) == "t"
