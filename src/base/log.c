#include <eddy/log.h>

#include "base/printable.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    MESSAGE_LIMIT = 2048
};

static _Atomic eddy_log_level least_level = EDDY_LOG_INFO;
static _Atomic(eddy_log_sink) chosen_sink;

static void write_to_stderr(eddy_log_level level, eddy_slice message)
{
    static const char *const names[] = {"DEBUG", "INFO", "WARNING", "ERROR", "FATAL"};
    eddy_buffer text = {0};
    eddy__append_printable(&text, message);
    fprintf(stderr, "%s %s\n", names[level], eddy_buffer_text(&text));
    eddy_buffer_free(&text);
}

void eddy_log(eddy_log_level level, const char *format, ...)
{
    if (!eddy_log_enabled(level))
        return;
    char message[MESSAGE_LIMIT];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    eddy_log_sink sink = chosen_sink;
    (sink ? sink : write_to_stderr)(level, eddy_slice_of(message));
}

void eddy_log_set_level(eddy_log_level level)
{
    least_level = level;
}

bool eddy_log_enabled(eddy_log_level level)
{
    return level >= atomic_load_explicit(&least_level, memory_order_relaxed);
}

void eddy_log_set_sink(eddy_log_sink sink)
{
    chosen_sink = sink;
}
