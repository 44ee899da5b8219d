"""Streamed bodies, gzip, events and files."""

import gzip
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

GZIP = {"Accept-Encoding": "gzip"}
CONTENT = random.Random(3).randbytes(700000)


def test_a_body_streams_in_and_out_at_once(web):
    body = CONTENT * 20
    with web.connect() as connection, ThreadPoolExecutor() as pool:
        sending = pool.submit(connection.begin, "POST", "/pipe?ms=20", body)
        assert connection.read().body == body
        sending.result()


def test_a_failure_before_the_first_byte_is_a_problem(web):
    reply = web.get("/export/10?fail=0", GZIP)
    reply.problem(500)
    assert "Content-Encoding" not in reply.headers


def test_a_failure_midway_leaves_out_the_last_chunk(web):
    with pytest.raises(EOFError):
        web.get("/export/1000?fail=500")
    with web.connect() as connection, pytest.raises(ConnectionError):
        connection.send(b"GET /export/1000?fail=500 HTTP/1.0\r\n\r\n").read()


@pytest.mark.parametrize("path", ["/export/0", "/export/2000", "/fill/1024", "/fill/3000000"])
def test_gzip(web, path):
    plain, packed = web.get(path), web.get(path, GZIP)
    assert gzip.decompress(packed.body) == plain.body
    assert packed.headers["Content-Encoding"] == "gzip"
    assert packed.headers["Vary"] == plain.headers["Vary"] == "Accept-Encoding"


@pytest.mark.parametrize("accepted, packed", [
    ("br, GZIP ; q=0.001", True), ("gzip;q=0", False), ("gzip;q=0.000, br", False),
    ("notgzip", False), ("", False)])
def test_gzip_is_negotiated(web, accepted, packed):
    reply = web.get("/fill/2000", {"Accept-Encoding": accepted})
    assert ("Content-Encoding" in reply.headers) == packed


def test_events_keep_their_lines_apart(web):
    reply = web.get("/events")
    assert reply.headers["Content-Type"] == "text/event-stream"
    assert reply.body == (b"event: note\nid: 1\nretry: 3000\n"
                          b"data: a\ndata: b\ndata: c\ndata: \ndata: d\n\ndata: last\n\n")
    web.get("/events?name=a%0Adata:+forged").problem(500)


def test_an_event_stream_ends_when_its_client_closes(web):
    with web.connect() as connection:
        connection.begin("GET", "/events?ms=600000").read_head()
        assert connection.read_chunk().startswith(b"event: note")
    web.wait_for_in_flight(0)


@pytest.fixture(scope="module")
def file(web, files):
    (files / "folder").mkdir(exist_ok=True)
    (files / "folder/a b.PNG").write_bytes(CONTENT)
    return lambda headers=None: web.get("/files/folder/a%20b.PNG", headers)


def test_a_file(web, files, file):
    reply = file()
    assert (reply.body, reply.headers["Content-Type"]) == (CONTENT, "image/png")
    head = web.request("HEAD", "/files/folder/a%20b.PNG")
    assert head.headers["Content-Length"] == str(len(CONTENT))
    (files / "empty").touch()
    assert web.get("/files/empty").headers["Content-Length"] == "0"


def test_conditional_requests(files, file):
    tag, date = file().headers["ETag"], file().headers["Last-Modified"]
    cases = [({"If-None-Match": f'"x", W/{tag}'}, 304), ({"If-Modified-Since": date}, 304),
             ({"If-None-Match": '"x"', "If-Modified-Since": date}, 200),
             ({"If-Modified-Since": "soon"}, 200), ({"If-Match": tag}, 200),
             ({"If-Match": f"W/{tag}"}, 412),
             ({"If-Unmodified-Since": "Sun, 06 Nov 1994 08:49:37 GMT"}, 412),
             ({"Range": "bytes=0-0", "If-Range": tag}, 206),
             ({"Range": "bytes=0-0", "If-Range": '"x"'}, 200)]
    assert [file(headers).status for headers, _ in cases] == [status for _, status in cases]
    os.utime(files / "folder/a b.PNG", (1e9, 1e9))
    assert file({"If-None-Match": tag}).status == 200


@pytest.mark.parametrize("asked, first, last", [
    ("0-0", 0, 0), ("5-200004", 5, 200004), ("699990-", 699990, 699999), ("-10", 699990, 699999),
    ("-999999", 0, 699999), ("1-999999", 1, 699999)])
def test_a_range(file, asked, first, last):
    reply = file({"Range": f"bytes={asked}"})
    assert (reply.status, reply.body) == (206, CONTENT[first:last + 1])
    assert reply.headers["Content-Range"] == f"bytes {first}-{last}/700000"


def test_ranges_that_cannot_be_served(file):
    for asked in ["700000-", "-0"]:
        reply = file({"Range": f"bytes={asked}"})
        reply.problem(416)
        assert reply.headers["Content-Range"] == "bytes */700000"
    for ignored in ["bytes=5-1", "bytes=-", "bytes=--1", "bytes=0-1,3-4", "lines=0-1", "bytes"]:
        assert file({"Range": ignored}).status == 200


def test_only_visible_files_beneath_the_directory_are_served(web, files, file):
    outside = files.parent / "outside"
    outside.write_text("secret")
    (files / ".hidden").write_text("secret")
    (files / "link").symlink_to(outside)
    os.mkfifo(files / "pipe")
    for path in ["", "missing", "folder", "folder/", ".hidden", "../outside", "%2e%2e%2foutside",
                 str(outside), "link", "pipe", "folder/a%20b.PNG/x", "x" * 300]:
        web.get(f"/files/{path}").problem(404)
