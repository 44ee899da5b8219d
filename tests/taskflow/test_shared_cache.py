"""REDIS_URL."""

from tests.support.redis import Redis
from tests.taskflow.harness import TaskFlow


def test_instances_share_projects_and_outlive_redis(db, start, keep):
    redis = keep(Redis())
    first, second = (start(REDIS_URL=redis.url) for _ in range(2))
    project = first.call("GET /api/projects/1").json
    db.sql("UPDATE projects SET name = 'Renamed' WHERE id = 1")
    assert second.call("GET /api/projects/1").json == project
    second.call("GET /api/projects/1", user=999999, expect=404)

    redis.kill()
    assert second.call("GET /api/projects/1").json["name"] == "Renamed"


def test_a_bad_url_is_refused_by_name(db):
    process = TaskFlow(db.url, REDIS_URL="http://:hunter2@localhost").process
    process.wait(expect=2)
    assert "REDIS_URL" in process.log and "hunter2" not in process.log
