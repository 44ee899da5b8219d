/* Points in calendar time, and their RFC 3339 text. */
#ifndef EDDY_TIMESTAMP_H
#define EDDY_TIMESTAMP_H

#include <eddy/buffer.h>

/* Microseconds since 1970-01-01T00:00:00Z, in the Gregorian calendar, without leap seconds. */
typedef int64_t eddy_timestamp;

/* Reads "2025-01-31T09:00:00.25+01:00". It needs an upper-case T and Z or an offset, refuses a leap
 * second, and takes up to nine decimals, of which it keeps six. */
bool eddy_timestamp_parse(eddy_slice text, eddy_timestamp *time);

/* Appends "2025-01-31T08:00:00.250Z": UTC, cut to `decimals` (0 to 6) decimals. A year outside
 * 0 to 9999 gets a sign and six digits, as in ISO 8601. */
void eddy_buffer_append_timestamp(eddy_buffer *buffer, eddy_timestamp time, int decimals);

#endif
