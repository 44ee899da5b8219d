from base64 import b64encode

import pytest

from tests.diagnose.shop import Shop, fetch
from tests.support.ports import free_port

TOKEN, METRICS_TOKEN = "a" * 20, "m" * 20


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_other_sites_are_refused(spawn):
    shop = Shop(spawn)
    own = f"127.0.0.1:{shop.admin_port}"
    for headers, status in [
        ({}, 200),
        ({"Origin": f"http://{own}"}, 200),
        ({"Sec-Fetch-Site": "same-origin", "Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "rebound.test", "Sec-Fetch-Site": "same-origin"}, 403),
    ]:
        assert shop.admin("/debug/status", headers=headers).status == status, headers
    assert shop.admin("/debug/profile").status == 405
    assert shop.get("/debug/status") == 404


def test_without_a_token_only_health_and_metrics_leave_loopback(spawn):
    shop = Shop(spawn, ADMIN_HOST="0.0.0.0")
    paths = ["/live", "/ready", "/metrics", "/", "/debug/tasks"]
    assert [shop.admin(path).status for path in paths] == [200, 200, 200, 403, 403]


def test_tokens(spawn):
    shop = Shop(spawn, ADMIN_TOKEN=TOKEN, METRICS_TOKEN=METRICS_TOKEN)
    login = {"Authorization": "Basic " + b64encode(f"me:{TOKEN}".encode()).decode()}
    for headers, statuses in [
        ({}, [200, 401, 401]),
        (bearer(TOKEN[:-1]), [200, 401, 401]),
        ({"Authorization": "Basic !"}, [200, 401, 401]),
        (bearer(METRICS_TOKEN), [200, 200, 401]),
        (bearer(TOKEN), [200, 200, 200]),
        (login, [200, 200, 200]),
    ]:
        assert [shop.admin(path, headers=headers).status
                for path in ["/live", "/metrics", "/debug/status"]] == statuses, headers


@pytest.mark.parametrize("token", [{}, {"ADMIN_TOKEN": TOKEN}])
def test_the_spelling_of_a_path_does_not_matter(spawn, token):
    shop = Shop(spawn, METRICS_TOKEN=METRICS_TOKEN, **token)
    assert shop.admin("/%6detrics").status == 401
    assert shop.admin("/%6detrics", headers=bearer(METRICS_TOKEN)).status == 200


@pytest.mark.parametrize("token", ["", TOKEN])
def test_eddypool_explains_itself_too(eddypool, token):
    port = free_port()
    pooler = eddypool(metrics_listen=f"127.0.0.1:{port}", admin_token=token)
    assert pooler.value("SELECT 1") == 1
    assert fetch(port, "/debug/diagnosis").status == (401 if token else 200)
    assert "Evidence:" in fetch(port, "/debug/diagnosis", headers=bearer(token)).text
    assert "event_loop_utilization_ratio" in fetch(port, "/metrics").text
