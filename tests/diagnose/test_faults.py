"""Each planted fault is named by the diagnosis, and traced to its code by a tool."""

import json
import os
import re
import select
import socket
import time
from contextlib import ExitStack
from xml.etree import ElementTree

import pytest

from tests.diagnose.shop import Shop, send
from tests.support.wait import PATIENCE, wait_until


def test_quiet_service_is_well(spawn):
    shop = Shop(spawn, STALL_THRESHOLD="1h")
    assert shop.get("/") == 204
    assert shop.admin("/debug/diagnosis").text.startswith("All is well.")


def test_blocking_loop(spawn):
    shop = Shop(spawn)
    text = shop.await_finding("loop_blocked", "crunch_numbers", lambda: shop.get("/block?ms=250"))
    assert re.search(r"in /block, at crunch_numbers \(faults_fixture.c:\d+\)", text)
    shop.process.wait_for_log(r"blocked for over 100 ms, in /block .* < block \(faults_fixture.c")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")
@pytest.mark.release
def test_symbols_survive_a_change_of_user(spawn):
    shop = Shop(spawn, RUN_AS="nobody")
    wait_until(lambda: shop.get("/block?ms=250") and "clock_gettime" in shop.process.log)


def test_tick_queue_that_never_empties(spawn):
    shop = Shop(spawn)
    wait_until(lambda: shop.get("/starve") and "starved by its tick queue" in shop.process.log)


def test_leak_is_seen_growing(spawn):
    shop = Shop(spawn)
    shop.await_finding("memory_growing", meanwhile=lambda: shop.get("/leak") and time.sleep(0.1))


def test_memory_near_its_limit(spawn):
    assert "% of 1 MiB" in Shop(spawn, MAX_MEMORY="1M").await_finding("memory_limit")


@pytest.mark.release
def test_leak_tops_a_comparison_of_snapshots(spawn):
    shop = Shop(spawn)
    assert shop.admin("/debug/heap", "POST").getheader("Location") == "/debug/heap/1"
    for _ in range(100):
        shop.get("/leak")
    shop.admin("/debug/heap", "POST")
    report = shop.admin("/debug/heap/2?since=1").text
    top = re.search(r"^1\. remember_forever \(faults_fixture.c:\d+\): \+([\d.]+) MiB", report, re.M)
    assert top and 60 < float(top[1]) < 140, report
    assert "leak (faults_fixture.c" in report
    assert shop.admin("/debug/heap/2?since=7").status == 404


def test_held_connection(db, spawn):
    shop = Shop(spawn, DATABASE_URL=db.url)
    with shop.begin("/hold"):
        db.wait_for_backends("state = 'idle in transaction'")
        with shop.begin("/orders"):
            assert "Waiting now: 1." in shop.await_finding("pool_waiters", "/hold has held one")
            tasks = shop.admin("/debug/tasks").text.split("\n\n")
    holder, = (task for task in tasks if "holding a database connection" in task)
    assert re.search(r"/hold, .* s old, .* waiting .*hold_connection \(faults_fix", holder, re.S)
    assert any("/orders" in task and "list_orders" in task for task in tasks)


def test_full_lane(spawn):
    shop = Shop(spawn)

    def flood():
        with ExitStack() as requests:
            for each in [requests.enter_context(shop.begin("/thumbnail")) for _ in range(6)]:
                each.getresponse()

    shop.await_finding("lane_full", 'The lane "thumbnails" is full', flood)


def test_n_plus_one(db, spawn):
    shop = Shop(spawn, DATABASE_URL=db.url)
    for _ in range(3):
        assert shop.get("/orders?count=9") == 204
    assert "N+1" not in shop.admin("/debug/diagnosis").text
    assert shop.get("/orders?count=35") == 204
    text = shop.await_finding("n_plus_one")
    assert "/orders has an N+1" in text and "at least 30 times: SELECT $1::bigint, ?" in text
    shop.process.wait_for_log(r"N\+1: one request to /orders")


def test_slow_database(db, spawn):
    shop = Shop(spawn, DATABASE_URL=db.url)
    shop.await_finding("database_slow", meanwhile=lambda: shop.get("/slow"))


def test_database_that_cannot_be_reached(db, relay, spawn):
    network = relay(db)
    shop = Shop(spawn, DATABASE_URL=network.url)
    network.refuse()
    network.reset()
    shop.await_finding("database_down", f":{network.port}", lambda: shop.get("/orders"))


def test_slow_upstream(spawn):
    with socket.create_server(("127.0.0.1", 0)) as upstream:
        url = "http://%s:%d" % upstream.getsockname()
        shop = Shop(spawn, UPSTREAM_URL=url)
        with shop.begin("/checkout?count=0"):
            with upstream.accept()[0]:
                time.sleep(1.1)
            shop.await_finding("upstream_slow", url)


def profile_while_crunching(shop, kind):
    def attempt():
        profile = send(shop.admin_port, f"/debug/profile?seconds=1&format={kind}", "POST")
        shop.get("/block?ms=700")
        text = profile.getresponse().read().decode()
        profile.close()
        return "crunch_numbers" in text and text
    return wait_until(attempt)


def test_profile_follows_the_fiber(spawn):
    shop = Shop(spawn, STALL_THRESHOLD="1h")
    profile = json.loads(profile_while_crunching(shop, "cpuprofile"))
    nodes = {node["id"]: node for node in profile["nodes"]}
    assert len(profile["samples"]) == len(profile["timeDeltas"]) > 0
    assert sum(node["hitCount"] for node in nodes.values()) == len(profile["samples"])

    def paths(node, above):
        here = [*above, node["callFrame"]["functionName"]]
        yield here
        for child in node["children"]:
            yield from paths(nodes[child], here)

    hot = [path for path in paths(profile["nodes"][0], []) if path[-1] == "crunch_numbers"]
    assert hot and all(path[1] == "/block" and path[-2] == "block" for path in hot)
    assert ElementTree.fromstring(profile_while_crunching(shop, "svg")).tag.endswith("svg")


def test_one_profile_runs_at_a_time_and_does_not_delay_shutdown(spawn):
    shop = Shop(spawn)
    both = [send(shop.admin_port, "/debug/profile?seconds=60", "POST") for _ in range(2)]
    assert select.select([each.sock for each in both], [], [], PATIENCE)[0]
    shop.process.stop()
    assert sorted(each.getresponse().status for each in both) == [200, 409]
