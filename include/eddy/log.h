/* Logging, from any thread. */
#ifndef EDDY_LOG_H
#define EDDY_LOG_H

#include <eddy/slice.h>
#include <eddy/status.h>

typedef enum {
    EDDY_LOG_DEBUG,
    EDDY_LOG_INFO,
    EDDY_LOG_WARNING,
    EDDY_LOG_ERROR,
    EDDY_LOG_FATAL,
} eddy_log_level;

/* Receives each message, unescaped and borrowed for the call, on the thread that logged it. */
typedef void (*eddy_log_sink)(eddy_log_level level, eddy_slice message);

/* Logs one message, cut to 2 KiB. EDDY_LOG_FATAL does not end the process. */
void eddy_log(eddy_log_level level, const char *format, ...) EDDY_PRINTF(2, 3);

/* The least level that is logged; EDDY_LOG_INFO at first. */
void eddy_log_set_level(eddy_log_level level);
bool eddy_log_enabled(eddy_log_level level);

/* Replaces the default sink, which writes each message to standard error as one line, with control
 * characters escaped. NULL restores it. */
void eddy_log_set_sink(eddy_log_sink sink);

#endif
