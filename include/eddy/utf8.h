/* Text in UTF-8. */
#ifndef EDDY_UTF8_H
#define EDDY_UTF8_H

#include <eddy/slice.h>

/* Moves one code point from the front of `*rest` to `*code_point`. False, taking nothing, at the
 * end and at bytes that are not UTF-8, which include overlong forms and surrogates. */
bool eddy_utf8_next(eddy_slice *rest, uint32_t *code_point);

/* The number of code points in `text`, which must be valid. */
size_t eddy_utf8_length(eddy_slice text);

#endif
