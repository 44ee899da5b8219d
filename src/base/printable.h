/* Strangers' text in a log that people read. */
#ifndef EDDY_BASE_PRINTABLE_H
#define EDDY_BASE_PRINTABLE_H

#include <eddy/buffer.h>

/* Appends `text` with \xNN for the bytes of control characters and those that are not UTF-8, so
 * that it can neither forge a line nor drive a terminal. */
void eddy__append_printable(eddy_buffer *out, eddy_slice text);

#endif
