/* Stages for streams. Each takes over the stream that it wraps: use and close only the result. */
#ifndef EDDY_STAGES_H
#define EDDY_STAGES_H

#include <eddy/stream.h>

/* Compresses at `level`, from 1 (fastest) to 9 (smallest), or 6 for any other value. All but small
 * pieces run on the CPU lane, so a write may fail with EDDY_EBUSY. */
eddy_writer *eddy_gzip_writer(eddy_writer *sink, int level);

/* Inflates one or more gzip members to at most `limit` bytes in all (0: 64 MiB). A read fails with
 * EDDY_ELIMIT past that, and with EDDY_EPROTOCOL if the input is corrupt or cut short. */
eddy_reader *eddy_gunzip_reader(eddy_reader *source, uint64_t limit);

/* The same for bytes in memory. Both wait, and append to `out`, perhaps partly if they fail. */
EDDY_MUST_CHECK eddy_status eddy_gzip(eddy_slice bytes, int level, eddy_buffer *out);
EDDY_MUST_CHECK eddy_status eddy_gunzip(eddy_slice bytes, uint64_t limit, eddy_buffer *out);

typedef enum {
    EDDY_SHA256,
    EDDY_SHA512,
    EDDY_SHA1,
    EDDY_MD5,
} eddy_hash_kind;

typedef struct {
    uint64_t size; /* of the stream */
    size_t len;    /* of `bytes`; 0 until the stream is complete */
    unsigned char bytes[64];
    char hex[129]; /* in lower case */
} eddy_digest;

/* Pass the bytes on unchanged, and fill `*digest` when the reader ends or the writer finishes. */
eddy_reader *eddy_hash_reader(eddy_reader *source, eddy_hash_kind kind, eddy_digest *digest);
eddy_writer *eddy_hash_writer(eddy_writer *sink, eddy_hash_kind kind, eddy_digest *digest);

/* Writes one row of CSV (RFC 4180), ended by CRLF. A cell that a spreadsheet would take for a
 * formula, because it starts with =, +, -, @, tab, CR or LF, gets a leading apostrophe. A cell that
 * holds a quote, comma, CR or LF is quoted. */
EDDY_MUST_CHECK eddy_status eddy_csv_write(eddy_writer *writer, const eddy_slice *cells,
                                           size_t count);

/* As eddy_csv_write(), into memory. It never waits. */
void eddy_csv_append(eddy_buffer *out, const eddy_slice *cells, size_t count);

/* One cell, without a comma or a line's end. */
void eddy_csv_append_cell(eddy_buffer *out, eddy_slice cell);

#endif
