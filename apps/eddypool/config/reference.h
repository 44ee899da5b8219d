/* The reference page of the settings. */
#ifndef EDDYPOOL_CONFIG_REFERENCE_H
#define EDDYPOOL_CONFIG_REFERENCE_H

#include <eddy/buffer.h>

/* Appends it as Markdown. */
void reference_print(eddy_buffer *out);

#endif
