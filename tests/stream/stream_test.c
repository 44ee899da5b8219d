#include "task/in_task.h"

/* A source or sink that records how it was closed, and can be made to fail. */
struct end {
    eddy_slice bytes;
    size_t piece;
    eddy_status then; /* once the bytes are used up */
    int closes;
    eddy_status why;
};

static eddy_status end_next(void *state, eddy_slice *chunk)
{
    struct end *end = state;
    if (end->bytes.len == 0)
        return eddy_fail(end->then, "from the source");
    *chunk = eddy_slice_first(end->bytes, end->piece);
    end->bytes = eddy_slice_skip(end->bytes, chunk->len);
    return EDDY_OK;
}

static eddy_status end_write(void *state, UNUSED eddy_slice bytes)
{
    return eddy_fail(((struct end *)state)->then, "from the sink");
}

static void end_close(void *state, eddy_status why)
{
    struct end *end = state;
    end->closes++;
    end->why = why;
    eddy_fail(EDDY_ESYSTEM, "from closing");
}

static const eddy_reader_ops source_ops = {end_next, end_close};
static const eddy_writer_ops sink_ops = {.write = end_write, .close = end_close};

static struct end *end_new(eddy_slice bytes, size_t piece)
{
    struct end *end = eddy_arena_alloc(eddy_task_arena(), sizeof(*end));
    *end = (struct end){bytes, piece, .then = EDDY_EEOF};
    return end;
}

static eddy_reader *in_pieces(eddy_slice bytes, size_t piece)
{
    return eddy_reader_new(&source_ops, end_new(bytes, piece));
}

static eddy_status lines_are_the_same_however_they_arrive(UNUSED void *arg)
{
    static const char *const expected[] = {"one", "", "t\rwo", "\xEF\xBB\xBFx", "last"};
    for (size_t piece = 1; piece < 30; piece++) {
        eddy_reader *reader =
            in_pieces(EDDY_LITERAL("\xEF\xBB\xBFone\r\n\nt\rwo\r\n\xEF\xBB\xBFx\nlast"), piece);
        eddy_slice line;
        for (size_t i = 0; i < 5; i++)
            CHECK(eddy_reader_line(reader, 4, &line) == EDDY_OK &&
                  eddy_slice_is(line, expected[i]));
        CHECK(eddy_reader_line(reader, 4, &line) == EDDY_EEOF);
        CHECK_FAILS(eddy_reader_line(in_pieces(EDDY_LITERAL("12345\n"), piece), 4, &line),
                    EDDY_ELIMIT, "a line is over 4 bytes");
    }
    return EDDY_OK;
}

static eddy_status a_deadline_loses_no_part_of_a_line(UNUSED void *arg)
{
    struct end *end = end_new(EDDY_LITERAL("ab"), 9);
    end->then = EDDY_ETIMEDOUT;
    eddy_reader *reader = eddy_reader_new(&source_ops, end);
    eddy_slice line;
    CHECK(eddy_reader_line(reader, 0, &line) == EDDY_ETIMEDOUT);
    end->bytes = EDDY_LITERAL("c\nde");
    CHECK(eddy_reader_line(reader, 0, &line) == EDDY_OK && eddy_slice_is(line, "abc"));
    CHECK(eddy_reader_line(reader, 0, &line) == EDDY_ETIMEDOUT);
    char first;
    CHECK(eddy_reader_exact(reader, &first, 1) == EDDY_OK && first == 'd');
    end->bytes = EDDY_LITERAL("f\n");
    CHECK(eddy_reader_line(reader, 0, &line) == EDDY_OK && eddy_slice_is(line, "ef"));
    return EDDY_OK;
}

static eddy_status exact_and_all_keep_their_limits(UNUSED void *arg)
{
    char out[4];
    eddy_slice all;
    eddy_arena *arena = eddy_task_arena();
    eddy_reader *reader = in_pieces(EDDY_LITERAL("abcdefg"), 3);
    CHECK(eddy_reader_exact(reader, out, 4) == EDDY_OK && memcmp(out, "abcd", 4) == 0);
    CHECK(eddy_reader_all(reader, arena, 3, &all) == EDDY_OK && strcmp(all.data, "efg") == 0);
    CHECK(eddy_reader_exact(reader, out, 1) == EDDY_EEOF);
    CHECK(eddy_reader_exact(eddy_reader_of(EDDY_LITERAL("ab")), out, 4) == EDDY_EPROTOCOL);
    reader = in_pieces(EDDY_LITERAL("abcd"), 1);
    CHECK(eddy_reader_all(reader, arena, 3, &all) == EDDY_ELIMIT);
    CHECK_FAILS(eddy_reader_next(reader, &all), EDDY_ELIMIT, "over 3 bytes");
    return EDDY_OK;
}

static eddy_status pipe_through_stages(struct end *source, struct end *sink)
{
    eddy_digest in, out;
    eddy_reader *from = eddy_hash_reader(eddy_reader_new(&source_ops, source), EDDY_MD5, &in);
    eddy_writer *to = eddy_hash_writer(eddy_writer_new(&sink_ops, sink), EDDY_MD5, &out);
    return eddy_stream_pipe(from, eddy_gzip_writer(to, 1));
}

static eddy_status first_failure_reaches_every_stage(UNUSED void *arg)
{
    struct end source = {noise(300000), 5000, .then = EDDY_EDNS}, sink = {0};
    CHECK_FAILS(pipe_through_stages(&source, &sink), EDDY_EDNS, "from the source");
    CHECK(source.closes == 1 && sink.closes == 1);
    CHECK(source.why == EDDY_EDNS && sink.why == EDDY_EDNS);
    for (size_t size = 10; size <= 1000000; size *= 100000) { /* at the finish, and midway */
        source = (struct end){noise(size), 5000, .then = EDDY_EEOF};
        sink = (struct end){.then = EDDY_ECLOSED};
        CHECK_FAILS(pipe_through_stages(&source, &sink), EDDY_ECLOSED, "from the sink");
        CHECK(source.closes == 1 && sink.closes == 1);
        CHECK(source.why == EDDY_ECLOSED && sink.why == EDDY_ECLOSED);
    }
    return EDDY_OK;
}

static eddy_status drop_streams(void *end)
{
    eddy_gunzip_reader(eddy_reader_new(&source_ops, end), 0);
    return eddy_writer_printf(eddy_gzip_writer(eddy_writer_new(&sink_ops, end), 0), "%d", 1);
}

static eddy_status a_task_closes_its_streams(UNUSED void *arg)
{
    struct end end = {0};
    CHECK_OK(eddy_task_call(NULL, drop_streams, &end));
    CHECK(end.closes == 2 && end.why == EDDY_ECANCELED);
    return EDDY_OK;
}

static eddy_status gzip_round_trips(UNUSED void *arg)
{
    static const size_t sizes[] = {0, 1, 4097, 131071, 131072, 131073, 400000};
    for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++) {
        eddy_slice zeros = {eddy_arena_zalloc(eddy_task_arena(), sizes[i], 1), sizes[i]};
        eddy_slice inputs[] = {noise(sizes[i]), zeros};
        for (size_t kind = 0; kind < 2; kind++) {
            eddy_buffer *packed = task_buffer(), *plain = task_buffer();
            CHECK_OK(eddy_gzip(inputs[kind], 1, packed));
            CHECK_OK(eddy_gunzip(eddy_buffer_slice(packed), sizes[i], plain));
            CHECK(eddy_slice_equal(eddy_buffer_slice(plain), inputs[kind]));
            if (sizes[i] > 1)
                CHECK(eddy_gunzip(eddy_buffer_slice(packed), sizes[i] - 1, plain) == EDDY_ELIMIT);
        }
    }
    return EDDY_OK;
}

static eddy_status gunzip_joins_members_and_refuses_damage(UNUSED void *arg)
{
    eddy_buffer *packed = task_buffer(), *plain = task_buffer();
    CHECK_OK(eddy_gzip(EDDY_LITERAL("hello, "), 0, packed));
    size_t first = packed->len;
    CHECK_OK(eddy_gzip(EDDY_LITERAL("world"), 9, packed));
    eddy_slice both = eddy_buffer_slice(packed), all;
    CHECK_OK(
        eddy_reader_all(eddy_gunzip_reader(in_pieces(both, 1), 0), eddy_task_arena(), 0, &all));
    CHECK(eddy_slice_is(all, "hello, world"));
    for (size_t cut = 0; cut < both.len; cut++) {
        if (cut != first)
            CHECK_FAILS(eddy_gunzip(eddy_slice_first(both, cut), 0, plain), EDDY_EPROTOCOL,
                        "short");
    }
    packed->data[packed->len - 5] ^= 1;
    CHECK_FAILS(eddy_gunzip(both, 0, plain), EDDY_EPROTOCOL, "corrupt");
    return EDDY_OK;
}

static eddy_status flushing_gzip_makes_its_input_readable(UNUSED void *arg)
{
    eddy_buffer *packed = task_buffer();
    eddy_writer *writer = eddy_gzip_writer(eddy_writer_to(packed), 0);
    CHECK_OK(eddy_writer_write(writer, EDDY_LITERAL("event\n")));
    CHECK(eddy_writer_flush(writer) == EDDY_OK && eddy_writer_flush(writer) == EDDY_OK);
    eddy_slice line;
    CHECK_OK(eddy_reader_line(eddy_gunzip_reader(eddy_reader_of(eddy_buffer_slice(packed)), 0), 0,
                              &line));
    CHECK(eddy_slice_is(line, "event"));
    return EDDY_OK;
}

static eddy_status hashes_match_the_published_vectors(UNUSED void *arg)
{
    eddy_slice million = {memset(eddy_arena_alloc(eddy_task_arena(), 1000000), 'a', 1000000),
                          1000000};
    eddy_digest read, written;
    eddy_buffer *copy = task_buffer();
    CHECK_OK(eddy_stream_pipe(eddy_hash_reader(eddy_reader_of(million), EDDY_SHA256, &read),
                              eddy_hash_writer(eddy_writer_to(copy), EDDY_SHA1, &written)));
    CHECK(!strcmp(read.hex, "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0"));
    CHECK(!strcmp(written.hex, "34aa973cd4c4daa4f61eeb2bdbad27316534016f"));
    CHECK(read.size == million.len && read.len == 32 && copy->len == million.len);
    return EDDY_OK;
}

static eddy_status csv_is_safe_for_spreadsheets(UNUSED void *arg)
{
    static const char *const cases[][2] = {
        {"plain", "plain,x"},  {"", ",x"},
        {"a,b", "\"a,b\",x"},  {"\"", "\"\"\"\",x"},
        {"=1+1", "'=1+1,x"},   {"+1", "'+1,x"},
        {"-1", "'-1,x"},       {"@a", "'@a,x"},
        {"\ta", "'\ta,x"},     {"\ra", "\"'\ra\",x"},
        {"\na", "\"'\na\",x"}, {"=a(\"b\")", "\"'=a(\"\"b\"\")\",x"},
        {"a=b", "a=b,x"},
    };
    eddy_buffer *out = task_buffer();
    eddy_writer *writer = eddy_writer_to(out);
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++, out->len = 0) {
        eddy_slice cells[] = {eddy_slice_of(cases[i][0]), EDDY_LITERAL("x")};
        CHECK_OK(eddy_csv_write(writer, cells, 2));
        CHECK(eddy_slice_is(eddy_buffer_slice(out),
                            eddy_arena_printf(eddy_task_arena(), "%s\r\n", cases[i][1])));
    }
    eddy_csv_append(out, &(eddy_slice){0}, 1);
    CHECK(eddy_slice_is(eddy_buffer_slice(out), "\"\"\r\n"));
    return EDDY_OK;
}

static bool accepts(eddy_slice password, const char *hash)
{
    bool matches;
    return eddy_password_verify(password, eddy_slice_of(hash), &matches) == EDDY_OK && matches;
}

static eddy_status bcrypt_never_cuts_a_password(UNUSED void *arg)
{
    char hash[EDDY_PASSWORD_HASH_SIZE], other[EDDY_PASSWORD_HASH_SIZE], text[73];
    eddy_slice longest = {memset(text, 'p', sizeof(text)), 72}, too_long = {text, 73};
    CHECK(accepts(EDDY_LITERAL("U*U"),
                  "$2a$05$CCCCCCCCCCCCCCCCCCCCC.E5YPO9kmyuRGyh0XouQYb4YMJKvyOeW"));
    CHECK(eddy_password_hash(longest, 4, hash) == EDDY_OK && strncmp(hash, "$2b$04$", 7) == 0);
    CHECK(eddy_password_hash(longest, 4, other) == EDDY_OK && strcmp(hash, other) != 0);
    CHECK(accepts(longest, hash) && !accepts(too_long, hash));
    CHECK(!accepts(eddy_slice_first(longest, 71), hash));
    CHECK(eddy_password_hash(too_long, 4, hash) == EDDY_EINVAL);
    CHECK(eddy_password_hash(EDDY_LITERAL("a\0b"), 4, hash) == EDDY_EINVAL);
    CHECK(eddy_password_hash(longest, 3, hash) == EDDY_EINVAL);
    CHECK_OK(eddy_password_hash(EDDY_LITERAL("a"), 4, hash));
    CHECK(!accepts(EDDY_LITERAL("a\0b"), hash));

    bool matches = true;
    CHECK(eddy_password_verify(EDDY_LITERAL(""), (eddy_slice){0}, &matches) == EDDY_OK && !matches);
    CHECK(eddy_password_verify(longest, EDDY_LITERAL("plain"), &matches) == EDDY_EINVAL);
    hash[4] = 'x';
    CHECK(eddy_password_verify(longest, eddy_slice_of(hash), &matches) == EDDY_EINVAL);
    return EDDY_OK;
}

static eddy_status pbkdf2_matches_rfc_6070(UNUSED void *arg)
{
    char key[20];
    eddy_slice password = EDDY_LITERAL("password"), salt = EDDY_LITERAL("salt");
    CHECK_OK(eddy_pbkdf2(password, salt, 2, EDDY_SHA1, key, sizeof(key)));
    eddy_buffer *hex = task_buffer();
    eddy_buffer_append_hex(hex, (eddy_slice){key, sizeof(key)});
    CHECK(eddy_slice_is(eddy_buffer_slice(hex), "ea6c014dc72d6f8ccd1ed92ace1d41f0d8de8957"));
    CHECK(eddy_pbkdf2(password, salt, 0, EDDY_SHA1, key, sizeof(key)) == EDDY_EINVAL);
    return EDDY_OK;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TASK_TEST(lines_are_the_same_however_they_arrive),
        TASK_TEST(a_deadline_loses_no_part_of_a_line),
        TASK_TEST(exact_and_all_keep_their_limits),
        TASK_TEST(first_failure_reaches_every_stage),
        TASK_TEST(a_task_closes_its_streams),
        TASK_TEST(gzip_round_trips),
        TASK_TEST(gunzip_joins_members_and_refuses_damage),
        TASK_TEST(flushing_gzip_makes_its_input_readable),
        TASK_TEST(hashes_match_the_published_vectors),
        TASK_TEST(csv_is_safe_for_spreadsheets),
        TASK_TEST(bcrypt_never_cuts_a_password),
        TASK_TEST(pbkdf2_matches_rfc_6070),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
