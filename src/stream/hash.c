#include "stream/hash.h"

#include <eddy/task.h>

#include "stream/stream.h"

/* A fraction of a millisecond of hashing. Other tasks get a turn between pieces. */
enum {
    PIECE = 256 * 1024
};

struct hasher {
    EVP_MD_CTX *context;
    bool usable;
    eddy_digest *digest;
    eddy_reader *source;
    eddy_writer *sink;
    size_t since_yield;
};

const EVP_MD *eddy__hash_algorithm(eddy_hash_kind kind)
{
    static const EVP_MD *(*const algorithms[])(void) = {[EDDY_SHA256] = EVP_sha256,
                                                        [EDDY_SHA512] = EVP_sha512,
                                                        [EDDY_SHA1] = EVP_sha1,
                                                        [EDDY_MD5] = EVP_md5};
    EDDY__ASSERT((size_t)kind < EDDY__COUNT(algorithms));
    return algorithms[kind]();
}

static struct hasher *hasher_new(eddy_hash_kind kind, eddy_digest *digest)
{
    struct hasher *hasher = EDDY__NEW(struct hasher);
    hasher->context = EVP_MD_CTX_new();
    hasher->usable =
        hasher->context && EVP_DigestInit_ex(hasher->context, eddy__hash_algorithm(kind), NULL);
    hasher->digest = digest;
    *digest = (eddy_digest){0};
    return hasher;
}

static void hasher_close(void *state, eddy_status why)
{
    (void)why;
    struct hasher *hasher = state;
    EVP_MD_CTX_free(hasher->context);
    free(hasher);
}

static eddy_status take_turns(struct hasher *hasher)
{
    if (hasher->since_yield < PIECE)
        return EDDY_OK;
    hasher->since_yield = 0;
    return eddy_task_yield();
}

static void absorb(struct hasher *hasher, eddy_slice piece)
{
    hasher->usable = hasher->usable && EVP_DigestUpdate(hasher->context, piece.data, piece.len);
    hasher->digest->size += piece.len;
    hasher->since_yield += piece.len;
}

static eddy_status hasher_finish(void *state)
{
    struct hasher *hasher = state;
    eddy_digest *digest = hasher->digest;
    unsigned len;
    if (!hasher->usable || !EVP_DigestFinal_ex(hasher->context, digest->bytes, &len))
        return eddy_fail(EDDY_ESYSTEM, "OpenSSL does not allow this kind of hash");
    digest->len = len;
    eddy_buffer hex = {0};
    eddy_buffer_append_hex(&hex, (eddy_slice){(const char *)digest->bytes, len});
    memcpy(digest->hex, hex.data, hex.len);
    eddy_buffer_free(&hex);
    return EDDY_OK;
}

static eddy_status hasher_next(void *state, eddy_slice *chunk)
{
    struct hasher *hasher = state;
    EDDY_TRY(take_turns(hasher));
    eddy_slice input;
    eddy_status status = eddy_reader_next(hasher->source, &input);
    if (status == EDDY_EEOF)
        EDDY_TRY(hasher_finish(hasher));
    EDDY_TRY(status);
    *chunk = eddy_slice_first(input, PIECE);
    eddy_reader_unread(hasher->source, input.len - chunk->len);
    absorb(hasher, *chunk);
    return EDDY_OK;
}

static eddy_status hasher_write(void *state, eddy_slice bytes)
{
    struct hasher *hasher = state;
    while (bytes.len > 0) {
        eddy_slice piece = eddy_slice_first(bytes, PIECE);
        EDDY_TRY(take_turns(hasher));
        absorb(hasher, piece);
        EDDY_TRY(eddy_writer_write(hasher->sink, piece));
        bytes = eddy_slice_skip(bytes, piece.len);
    }
    return EDDY_OK;
}

eddy_reader *eddy_hash_reader(eddy_reader *source, eddy_hash_kind kind, eddy_digest *digest)
{
    static const eddy_reader_ops ops = {hasher_next, hasher_close};
    struct hasher *hasher = hasher_new(kind, digest);
    hasher->source = source;
    return eddy_reader_wrap(source, &ops, hasher);
}

eddy_writer *eddy_hash_writer(eddy_writer *sink, eddy_hash_kind kind, eddy_digest *digest)
{
    static const eddy_writer_ops ops = {hasher_write, NULL, hasher_finish, hasher_close};
    struct hasher *hasher = hasher_new(kind, digest);
    hasher->sink = sink;
    return eddy_writer_wrap(sink, &ops, hasher);
}
