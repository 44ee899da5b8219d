"""metrics_listen, Debian's exporter, and the sizing check."""

import http.client
import signal
from contextlib import closing

import pytest

from tests.eddypool.clients import holding
from tests.support import wire
from tests.support.endpoint import PASSWORDS
from tests.support.ports import HOST, free_port
from tests.support.process import Process, run
from tests.support.wait import PATIENCE, wait_until


def get(port, path, token=None):
    with closing(http.client.HTTPConnection(HOST, port, timeout=PATIENCE)) as connection:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def test_metrics_and_health(eddypool, db, relay):
    port, network = free_port(), relay(db)
    pooler = eddypool(target=network, metrics_listen=f"{HOST}:{port}", shutdown_timeout=1000,
                      server_connect_timeout=100)
    client = holding(pooler)
    status, page = get(port, "/metrics")
    labels = f'{{database="{db.dbname}",user="postgres"}}'
    assert status == 200 and f"eddypool_clients{labels} 1\n" in page and "eddy_pool_" in page
    assert [get(port, path)[0] for path in ("/live", "/ready", "/other")] == [200, 200, 404]

    client.must("COMMIT")
    network.refuse()
    pooler.console("RECONNECT")

    def is_unready():
        pooler.socket().send(wire.startup({"user": "md5_user", "database": db.dbname}))
        return get(port, "/ready")[0] == 503

    wait_until(is_unready)
    network.listen()
    wait_until(lambda: get(port, "/ready")[0] == 200)

    pooler.process.signal(signal.SIGTERM)
    wait_until(lambda: get(port, "/ready")[0] == 503)
    assert get(port, "/live")[0] == 200


def test_tokens_guard_metrics_and_diagnosis_but_not_health(eddypool):
    port = free_port()
    eddypool(metrics_listen=f"{HOST}:{port}", metrics_token="scraper", admin_token="operator")
    paths = "/live", "/metrics", "/debug/diagnosis"
    assert [get(port, path)[0] for path in paths] == [200, 401, 401]
    assert [get(port, path, "scraper")[0] for path in paths] == [200, 200, 401]
    assert get(port, "/debug/diagnosis", "operator")[0] == 200


def test_debians_exporter(eddypool, db, keep):
    """It reads two columns that PgBouncer dropped in 1.8 and 1.24."""
    pooler, port = eddypool(legacy_columns=1, reserve_pool_size=3), free_port()
    pooler.raw().must("SELECT 1")
    exporter = keep(Process(
        "prometheus-pgbouncer-exporter", "--host", HOST, "--port", port, "--pgbouncer-host", HOST,
        "--pgbouncer-port", pooler.port, "--pgbouncer-user", "postgres", stop_status=None))
    exporter.wait_for_port(port)
    status, page = get(port, "/metrics")
    assert status == 200 and "Traceback" not in exporter.log
    for name, value in [("requests_total", 1), ("reserve_pool", 3), ("pool_size", 20)]:
        assert f'pgbouncer_{name}{{database="{db.dbname}"}} {value}.0' in page


def sizing(pooler, *options, expect):
    return run(pooler.program, "--check", "--connect", *options, pooler.ini, expect=expect).stdout


TWO_USERS = {name: PASSWORDS[name] for name in ("scram_user", "md5_user")}


def test_sizing_counts_pools_reserves_pins_and_instances(eddypool, db):
    pooler = eddypool(start=False, userlist=TWO_USERS, default_pool_size=10, reserve_pool_size=2,
                      databases={"one": f"{db.conninfo} user=md5_user pool_mode=session"})
    most = int(db.value("SHOW max_connections"))
    report = sizing(pooler, "--instances=2", "--server-cores=8", expect=0)
    assert f"{db.dbname}: up to 44\n  one: up to 12\n  worst case: 112 (56 x 2" in report
    assert f"available: {most - 3} " in report and "\n  fits\n" in report
    assert f"at most {most * 7 // 20} for each" in report and "about 17 in all" in report
    assert "does not fit" in sizing(pooler, "--instances=100", expect=1)


@pytest.mark.parametrize("settings, status, finding", [
    ({"max_db_connections": 30}, 0, "worst case: 30 "),
    ({"max_user_connections": 4, "databases": {"*": None}}, 0, "worst case: 8 "),
    ({"auth_user": "postgres"}, 1, "worst case: no limit"),
    ({"userlist": {"scram_user": "wrong"}}, 1, "cannot ask the server: password authentication"),
])
def test_sizing_follows_the_caps(eddypool, db, settings, status, finding):
    settings = {"userlist": TWO_USERS, **settings}
    settings["databases"] = dict.fromkeys(settings.get("databases", []), db.conninfo)
    assert finding in sizing(eddypool(start=False, **settings), expect=status)
