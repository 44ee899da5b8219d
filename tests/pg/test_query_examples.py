from tests.support import paths
from tests.support.ports import free_port
from tests.support.process import run


def test_the_tour(db):
    assert run(paths.program("example_queries"), env=db.env).stdout.splitlines() == [
        "lent Emma", "Emma, 474 pages, away", "Ulysses, 730 pages, at home", "1300 pages in all"]


def test_the_tutorials_service_passes_its_own_test(db):
    done = run(paths.ROOT / "examples/bank_test.sh", paths.program("example_bank"),
               env={"DATABASE_URL": db.url, "PORT": free_port(), "MAX_LOOP_DELAY": 0})
    assert "passed" in done.stdout.splitlines()
