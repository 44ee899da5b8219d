/* Reads a configuration file line by line, however its editor saved it. */
#ifndef EDDYPOOL_CONFIG_LINES_H
#define EDDYPOOL_CONFIG_LINES_H

#include <eddy/buffer.h>

struct lines {
    const char *path;
    int number; /* of the line taken last, from 1 */
    eddy_buffer text;
    eddy_slice rest;
};

/* Reads the whole file, of at most 64 MiB. `path` is borrowed. After a failure there is nothing to
 * close. */
EDDY_MUST_CHECK eddy_status lines_open(struct lines *lines, const char *path);

/* Takes the next line, trimmed, which lasts until lines_close(). False at the end of the file. */
bool lines_next(struct lines *lines, eddy_slice *line);

/* Fails with EDDY_EINVAL and "FILE:LINE: " before the message. */
eddy_status lines_fail(const struct lines *lines, const char *format, ...) EDDY_PRINTF(2, 3);

/* Wipes the text, which may hold passwords, and frees it. */
void lines_close(struct lines *lines);

#endif
