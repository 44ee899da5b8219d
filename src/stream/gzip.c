#include <eddy/stages.h>
#include <eddy/task.h>

#include "stream/stream.h"

#include <inttypes.h>

#define ZLIB_CONST
#include <zlib.h>

enum {
    /* The work of one trip to the lane: a few milliseconds, which a deadline can wait for. */
    PIECE = 128 * 1024,
    /* Up to this, the trip would cost about as much as the work. */
    SMALL_PIECE = 4096,
    GZIP_WINDOW = MAX_WBITS + 16,
    MEMORY_LEVEL = 8,
};

struct deflater {
    z_stream zlib;
    eddy_writer *sink;
    eddy_buffer in, out;
    int flush;
};

static eddy_status deflate_piece(void *arg)
{
    struct deflater *deflater = arg;
    z_stream *zlib = &deflater->zlib;
    eddy_buffer *out = &deflater->out;
    zlib->next_in = (const Bytef *)deflater->in.data;
    zlib->avail_in = (uInt)deflater->in.len;
    size_t room = deflater->in.len / 2 + SMALL_PIECE;
    out->len = 0;
    do {
        zlib->next_out = (Bytef *)eddy_buffer_reserve(out, room);
        zlib->avail_out = (uInt)room;
        EDDY__ASSERT(deflate(zlib, deflater->flush) != Z_STREAM_ERROR);
        out->len += room - zlib->avail_out;
    } while (zlib->avail_out == 0);
    deflater->in.len = 0;
    return EDDY_OK;
}

static eddy_status pass_on(struct deflater *deflater, int flush)
{
    deflater->flush = flush;
    EDDY_TRY(deflater->in.len <= SMALL_PIECE
                 ? deflate_piece(deflater)
                 : eddy_lane_run(eddy_lane_cpu(), deflate_piece, deflater));
    return eddy_writer_write(deflater->sink, eddy_buffer_slice(&deflater->out));
}

static eddy_status deflater_drain(void *state)
{
    return pass_on(state, Z_NO_FLUSH);
}

static eddy_status deflater_write(void *state, eddy_slice bytes)
{
    return eddy__gather(&((struct deflater *)state)->in, PIECE, bytes, deflater_drain, state);
}

static eddy_status deflater_flush(void *state)
{
    return pass_on(state, Z_SYNC_FLUSH);
}

static eddy_status deflater_finish(void *state)
{
    return pass_on(state, Z_FINISH);
}

static void deflater_close(void *state, eddy_status why)
{
    (void)why;
    struct deflater *deflater = state;
    deflateEnd(&deflater->zlib);
    eddy_buffer_free(&deflater->in);
    eddy_buffer_free(&deflater->out);
    free(deflater);
}

eddy_writer *eddy_gzip_writer(eddy_writer *sink, int level)
{
    static const eddy_writer_ops ops = {deflater_write, deflater_flush, deflater_finish,
                                        deflater_close};
    struct deflater *deflater = EDDY__NEW(struct deflater);
    deflater->sink = sink;
    if (level < Z_BEST_SPEED || level > Z_BEST_COMPRESSION)
        level = Z_DEFAULT_COMPRESSION;
    EDDY__ASSERT(deflateInit2(&deflater->zlib, level, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY) == Z_OK);
    return eddy_writer_wrap(sink, &ops, deflater);
}

struct inflater {
    z_stream zlib;
    eddy_reader *source;
    uint64_t limit, total;
    bool between_members;
    bool out_was_full;
    char out[PIECE];
};

static eddy_status inflate_piece(void *arg)
{
    struct inflater *inflater = arg;
    z_stream *zlib = &inflater->zlib;
    zlib->next_out = (Bytef *)inflater->out;
    zlib->avail_out = PIECE;
    do {
        if (inflater->between_members)
            inflateReset(zlib);
        int result = inflate(zlib, Z_NO_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
            return eddy_fail(EDDY_EPROTOCOL, "corrupt gzip data: %s",
                             zlib->msg ? zlib->msg : zError(result));
        inflater->between_members = result == Z_STREAM_END;
    } while (zlib->avail_in > 0 && zlib->avail_out > 0);
    inflater->out_was_full = zlib->avail_out == 0 && !inflater->between_members;
    return EDDY_OK;
}

static eddy_status refill(struct inflater *inflater)
{
    eddy_slice input;
    eddy_status status = eddy_reader_next(inflater->source, &input);
    if (status == EDDY_EEOF && !inflater->between_members)
        return eddy_fail(EDDY_EPROTOCOL, "the gzip data is cut short");
    EDDY_TRY(status);
    eddy_slice piece = eddy_slice_first(input, PIECE);
    eddy_reader_unread(inflater->source, input.len - piece.len);
    inflater->zlib.next_in = (const Bytef *)piece.data;
    inflater->zlib.avail_in = (uInt)piece.len;
    return EDDY_OK;
}

static eddy_status inflater_next(void *state, eddy_slice *chunk)
{
    struct inflater *inflater = state;
    if (inflater->zlib.avail_in == 0 && !inflater->out_was_full)
        EDDY_TRY(refill(inflater));
    EDDY_TRY(inflater->zlib.avail_in <= SMALL_PIECE && !inflater->out_was_full
                 ? inflate_piece(inflater)
                 : eddy_lane_run(eddy_lane_cpu(), inflate_piece, inflater));
    *chunk = (eddy_slice){inflater->out, PIECE - inflater->zlib.avail_out};
    inflater->total += chunk->len;
    if (inflater->total > inflater->limit)
        return eddy_fail(EDDY_ELIMIT, "the gzip data inflates to over %" PRIu64 " bytes",
                         inflater->limit);
    return EDDY_OK;
}

static void inflater_close(void *state, eddy_status why)
{
    (void)why;
    struct inflater *inflater = state;
    inflateEnd(&inflater->zlib);
    free(inflater);
}

eddy_reader *eddy_gunzip_reader(eddy_reader *source, uint64_t limit)
{
    static const eddy_reader_ops ops = {inflater_next, inflater_close};
    struct inflater *inflater = eddy__alloc(sizeof(*inflater));
    memset(inflater, 0, offsetof(struct inflater, out));
    inflater->source = source;
    inflater->limit = limit ? limit : EDDY__STREAM_DEFAULT_LIMIT;
    EDDY__ASSERT(inflateInit2(&inflater->zlib, GZIP_WINDOW) == Z_OK);
    return eddy_reader_wrap(source, &ops, inflater);
}

eddy_status eddy_gzip(eddy_slice bytes, int level, eddy_buffer *out)
{
    return eddy_stream_pipe(eddy_reader_of(bytes), eddy_gzip_writer(eddy_writer_to(out), level));
}

eddy_status eddy_gunzip(eddy_slice bytes, uint64_t limit, eddy_buffer *out)
{
    return eddy_stream_pipe(eddy_gunzip_reader(eddy_reader_of(bytes), limit), eddy_writer_to(out));
}
