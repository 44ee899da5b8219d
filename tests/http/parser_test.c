#include "http/parser.h"

#include <eddy/buffer.h>

#include "base/memory.h"
#include "unit.h"

#define POST "POST / HTTP/1.1\r\nHost: a\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"

enum {
    HEAD_LIMIT = 256,
    INCOMPLETE = -1,
};

static eddy_arena *arena;

struct parsed {
    int status; /* 0 for a whole request */
    eddy__http_head head;
    const char *body;
    size_t used;
};

static int read_body(eddy_slice text, size_t step, struct parsed *parsed)
{
    eddy__framing framing = eddy__framing_of(&parsed->head);
    eddy_buffer body = {0};
    int status = 0;
    while (status == 0 && !eddy__framing_is_done(&framing) && parsed->used < text.len) {
        eddy_slice piece = eddy_slice_first(eddy_slice_skip(text, parsed->used), step);
        eddy_slice data;
        status = eddy__framing_take(&framing, &piece, &data).status;
        eddy_buffer_append(&body, data);
        parsed->used = (size_t)(piece.data - text.data);
    }
    parsed->body = eddy_arena_copy(arena, eddy_buffer_slice(&body));
    eddy_buffer_free(&body);
    return status || eddy__framing_is_done(&framing) ? status : INCOMPLETE;
}

/* Offers `text` in pieces of `step` bytes. */
static struct parsed parse(eddy_slice text, size_t step)
{
    struct parsed parsed = {.body = ""};
    eddy__head_scan scan = {0};
    for (size_t seen = 0; parsed.status == 0 && !scan.complete && seen < text.len;) {
        seen += step;
        parsed.status = eddy__head_find(&scan, eddy_slice_first(text, seen), HEAD_LIMIT).status;
    }
    if (parsed.status == 0)
        parsed.status =
            scan.complete ? eddy__head_parse(arena, text, &scan, &parsed.head).status : INCOMPLETE;
    if (parsed.status == 0) {
        parsed.used = scan.len;
        parsed.status = read_body(text, step, &parsed);
    }
    return parsed;
}

static struct parsed parse_whole(const char *text)
{
    return parse(eddy_slice_of(text), strlen(text));
}

static void a_head_is_taken_apart(void **state)
{
    (void)state;
    eddy__http_head head =
        parse_whole("PUT /a%20b?c=d?e HTTP/1.1\r\nhOST:a:1\r\nX-Y: \t b c \r\nZ:\r\n\r\n").head;
    assert_string_equal(head.method.data, "PUT");
    assert_string_equal(head.path.data, "/a%20b");
    assert_string_equal(head.query.data, "c=d?e");
    assert_int_equal(head.field_count, 3);
    assert_string_equal(head.fields[1].name.data, "X-Y");
    assert_string_equal(head.fields[1].value.data, "b c");
    assert_int_equal(head.fields[2].value.len, 0);
    assert_true(head.keep_alive);
}

static void an_absolute_target_overrides_the_host(void **state)
{
    (void)state;
    eddy__http_head head = parse_whole("GET HTTP://b:1?q HTTP/1.1\r\nHost: a\r\n\r\n").head;
    assert_string_equal(head.path.data, "/");
    assert_string_equal(head.query.data, "q");
    assert_string_equal(head.fields[0].value.data, "b:1");
}

static const struct {
    int status;
    eddy_slice text;
} cases[] = {
#define CASE(status, text)                                                                         \
    {                                                                                              \
        status,                                                                                    \
        {                                                                                          \
            text, sizeof(text) - 1                                                                 \
        }                                                                                          \
    }
    CASE(0, "GET / HTTP/1.0\r\n\r\n"),
    CASE(0, "OPTIONS * HTTP/1.1\r\nHost:\r\n\r\n"),
    CASE(0, "GET /\xc3\xa9 HTTP/1.2\r\nHost: [::1]:80\r\nA: \xff\r\n\r\n"),
    CASE(0, POST "Content-Length: 003\r\nExpect: 100-Continue\r\n\r\nabc"),
    CASE(0, CHUNKED "A \t;x=\"y\"\r\n0123456789\r\n1\r\n!\r\n00\r\nA: b\r\nC:\r\n\r\n"),
    CASE(INCOMPLETE, POST "Content-Length: 4\r\n\r\nabc"),
    CASE(INCOMPLETE, CHUNKED "0\r\n"),
    CASE(400, " GET / HTTP/1.0\r\n\r\n"),
    CASE(400, "GET  / HTTP/1.0\r\n\r\n"),
    CASE(400, "GET / HTTP/1.0 \r\n\r\n"),
    CASE(400, "GET\t/ HTTP/1.0\r\n\r\n"),
    CASE(400, "GET /\r\n\r\n"),
    CASE(400, "GET / http/1.0\r\n\r\n"),
    CASE(400, "GET / HTTP/1.10\r\n\r\n"),
    CASE(400, "GET /a\0b HTTP/1.0\r\n\r\n"),
    CASE(400, "GET /a#b HTTP/1.0\r\n\r\n"),
    CASE(400, "GET a HTTP/1.0\r\n\r\n"),
    CASE(400, "GET ?a HTTP/1.0\r\n\r\n"),
    CASE(400, "GET * HTTP/1.0\r\n\r\n"),
    CASE(400, "GET http:///a HTTP/1.0\r\n\r\n"),
    CASE(400, "GET http://u@a/ HTTP/1.1\r\nHost: a\r\n\r\n"),
    CASE(400, "CONNECT a:1 HTTP/1.0\r\n\r\n"),
    CASE(505, "GET / HTTP/2.0\r\n\r\n"),
    CASE(400, "GET / HTTP/1.1\r\n\r\n"),
    CASE(400, "GET / HTTP/1.1\r\nHost: a/b\r\n\r\n"),
    CASE(400, POST "Host: a\r\n\r\n"),
    CASE(400, POST "A : b\r\n\r\n"),
    CASE(400, POST ": b\r\n\r\n"),
    CASE(400, POST "A\r\n\r\n"),
    CASE(400, POST "A: b\r\n c\r\n\r\n"),
    CASE(400, POST "A: b\rC: d\r\n\r\n"),
    CASE(400, POST "A: b\nC: d\r\n\r\n"),
    CASE(400, POST "A: b\0\r\n\r\n"),
    CASE(400, POST "\r\r\n\r\n"),
    CASE(417, POST "Expect: more\r\n\r\n"),
    CASE(400, POST "Content-Length:\r\n\r\n"),
    CASE(400, POST "Content-Length: +1\r\n\r\nx"),
    CASE(400, POST "Content-Length: -0\r\n\r\n"),
    CASE(400, POST "Content-Length: 0x1\r\n\r\nx"),
    CASE(400, POST "Content-Length: 1, 1\r\n\r\nx"),
    CASE(400, POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\nx"),
    CASE(400, POST "Content-Length: 18446744073709551617\r\n\r\nx"),
    CASE(400, POST "Transfer-Encoding: chunked\r\nContent-Length: 0\r\n\r\n0\r\n\r\n"),
    CASE(400, POST "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n"),
    CASE(400, POST "Transfer-Encoding: identity\r\n\r\n"),
    CASE(400, POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"),
    CASE(400, "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"),
    CASE(400, CHUNKED "\r\n"),
    CASE(400, CHUNKED "0x1\r\nx\r\n0\r\n\r\n"),
    CASE(400, CHUNKED "1 \r\nx\r\n0\r\n\r\n"),
    CASE(400, CHUNKED "1;a\nx\r\n0\r\n\r\n"),
    CASE(400, CHUNKED "1\r\nxy\r\n0\r\n\r\n"),
    CASE(400, CHUNKED "1\r\nx\n0\r\n\r\n"),
    CASE(400, CHUNKED "10000000000000001\r\nx\r\n0\r\n\r\n"),
    CASE(400, CHUNKED "0\r\nGET / HTTP/1.1\r\n\r\n"),
    CASE(400, CHUNKED "0\r\n\n"),
};

static void each_case_has_its_verdict(void **state)
{
    (void)state;
    for (size_t i = 0; i < EDDY__COUNT(cases); i++) {
        struct parsed parsed = parse(cases[i].text, cases[i].text.len);
        if (parsed.status != cases[i].status)
            fail_msg("%d for %s", parsed.status, cases[i].text.data);
        if (parsed.status == 0)
            assert_int_equal(parsed.used, cases[i].text.len);
    }
}

static void heads_and_framing_have_limits(void **state)
{
    (void)state;
    assert_int_equal(parse_whole(eddy_arena_printf(arena, "GET /%0300d", 0)).status, 431);
    assert_int_equal(parse_whole(eddy_arena_printf(arena, CHUNKED "%020000d", 0)).status, 400);
    assert_int_equal(parse_whole(eddy_arena_printf(arena, CHUNKED "0\r\nA:%20000d", 0)).status,
                     400);
}

static void damaged_requests_read_the_same_in_any_pieces(void **state)
{
    (void)state;
    static const char damage[] = "\r\n\r\n\0 \t:;,/?%09afx\x7f\xff";
    unsigned seed = 1;
    int accepted = 0;
    for (int round = 0; round < 20000; round++, eddy_arena_reset(arena)) {
        eddy_slice text = cases[(size_t)rand_r(&seed) % (round % 2 ? EDDY__COUNT(cases) : 5)].text;
        char *copy = memcpy(eddy_arena_alloc(arena, text.len), text.data, text.len);
        for (int count = 1 + rand_r(&seed) % 2; count > 0; count--)
            copy[(size_t)rand_r(&seed) % text.len] = damage[(size_t)rand_r(&seed) % sizeof(damage)];
        text.data = copy;
        struct parsed whole = parse(text, text.len);
        struct parsed pieces = parse(text, 1 + (size_t)rand_r(&seed) % 7);
        assert_int_equal(whole.status, pieces.status);
        assert_int_equal(whole.used, pieces.used);
        assert_string_equal(whole.body, pieces.body);
        for (size_t i = 0; i < whole.head.field_count; i++)
            assert_int_equal(strcspn(whole.head.fields[i].value.data, "\r\n"),
                             whole.head.fields[i].value.len);
        accepted += whole.status == 0;
    }
    assert_true(accepted > 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_head_is_taken_apart),
        cmocka_unit_test(an_absolute_target_overrides_the_host),
        cmocka_unit_test(each_case_has_its_verdict),
        cmocka_unit_test(heads_and_framing_have_limits),
        cmocka_unit_test(damaged_requests_read_the_same_in_any_pieces),
    };
    arena = eddy_arena_new();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    eddy_arena_free(arena);
    return failed;
}
