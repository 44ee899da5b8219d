from tests.support.paths import program
from tests.support.process import run
from tests.support.redis import Redis

PROFILE = "the profile of ada"


def example(*arguments, **options):
    done = run(program("example_cache"), *arguments, **options)
    return (done.stdout + done.stderr).splitlines()


def test_in_one_process():
    assert example() == ["loading", PROFILE, PROFILE]


def test_processes_share_the_cache_and_the_limit(keep):
    url = keep(Redis()).url
    assert example(url) == ["run 1", "loading", PROFILE, PROFILE]
    assert example(url) == ["run 2", PROFILE, "too many requests"]
    assert example(url + "/3")[:2] == ["run 1", "loading"]
    assert "out of range" in example(url + "/99", expect=1)[0]
    assert example(url)[0] == "run 3"


def test_tls_checks_the_certificate(keep, certificates):
    server = keep(Redis(tls=True, tls_cert_file=certificates.server.cert, tls_auth_clients="no",
                        tls_key_file=certificates.server.key))
    assert example(server.url, certificates.ca)[0] == "run 1"
    assert "certificate" in example(server.url, expect=1)[0]
