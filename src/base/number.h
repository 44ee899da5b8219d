/* Floating-point numbers as text. */
#ifndef EDDY_BASE_NUMBER_H
#define EDDY_BASE_NUMBER_H

#include <eddy/buffer.h>

/* Appends a finite `value` in few digits that read back exactly, with a point in any locale. */
void eddy__append_double(eddy_buffer *buffer, double value);

#endif
