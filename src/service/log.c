#include "service/log.h"

#include <eddy/trace.h>

#include "base/log_writer.h"
#include "base/printable.h"
#include "task/task.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    LAST_WORDS_ROOM = 64 * 1024
};

static eddy__log_writer *writer;
static bool as_text;
static pid_t own_pid;
static eddy_buffer last_words;

static void add_text(eddy_json *line, const char *key, const char *text)
{
    if (text == NULL)
        return;
    if (!as_text) {
        eddy_json_text(line, key, text);
        return;
    }
    eddy_buffer_printf(line->out, " %s=", key);
    eddy__append_printable(line->out, eddy_slice_of(text));
}

static void add_number(eddy_json *line, const char *key, int64_t number)
{
    if (as_text)
        eddy_buffer_printf(line->out, " %s=%" PRId64, key, number);
    else
        eddy_json_int(line, key, number);
}

static eddy_json begin_line(eddy_buffer *out, eddy_log_level level, eddy_slice message)
{
    static const char *const levels[] = {"debug", "info", "warning", "error", "fatal"};
    eddy_timestamp now = eddy_clock_wall() / EDDY_MICROSECONDS(1);
    eddy_json line = {.out = out};
    if (as_text) {
        eddy_buffer_append_timestamp(out, now, 3);
        eddy_buffer_printf(out, " %-7s ", levels[level]);
        eddy__append_printable(out, message);
    } else {
        eddy_json_object(&line, NULL);
        eddy_json_time(&line, "time", now);
        eddy_json_text(&line, "level", levels[level]);
        eddy_json_int(&line, "pid", own_pid);
        eddy_json_slice(&line, "message", message);
    }
    const eddy__task_context *context = eddy__task_context_of(eddy_task_current());
    if (context != NULL) {
        add_text(&line, "route", context->route);
        add_text(&line, "request_id", context->request_id);
        eddy_trace_text trace = eddy_trace_id();
        add_text(&line, "trace_id", trace.text[0] ? trace.text : NULL);
    }
    return line;
}

static void end_line(eddy_json *line)
{
    if (!as_text)
        eddy_json_end_object(line);
    eddy_buffer_append_byte(line->out, '\n');
}

static void queue_line(eddy_json *line)
{
    end_line(line);
    eddy__log_writer_add(writer, eddy_buffer_slice(line->out));
    eddy_buffer_free(line->out);
}

static void sink(eddy_log_level level, eddy_slice message)
{
    eddy_buffer out = {0};
    eddy_json line = begin_line(&out, level, message);
    queue_line(&line);
}

static void note_loss(eddy_buffer *out, uint64_t count)
{
    eddy_json line =
        begin_line(out, EDDY_LOG_WARNING, EDDY_LITERAL("the log was blocked, and dropped lines"));
    add_number(&line, "lines", (int64_t)count);
    end_line(&line);
}

/* The query is left out, because it may hold secrets. */
void eddy__log_access(eddy_request *request, const eddy__http_outcome *outcome)
{
    eddy_buffer out = {0};
    eddy_json line = begin_line(&out, EDDY_LOG_INFO, EDDY_LITERAL("request"));
    add_text(&line, "method", eddy_request_method(request));
    add_text(&line, "path", eddy_request_path(request));
    add_number(&line, "status", outcome->status);
    add_number(&line, "bytes", (int64_t)outcome->body_size);
    add_number(&line, "duration_us", outcome->duration / EDDY_MICROSECONDS(1));
    add_text(&line, "client", eddy_request_client(request));
    queue_line(&line);
}

static void add_stack(eddy_json *line, eddy_slice frames)
{
    if (!as_text)
        eddy_json_array(line, "stack");
    for (eddy_slice frame; eddy_slice_split(&frames, '\n', &frame);) {
        if (as_text)
            eddy_buffer_printf(line->out, "\n    at %.*s", EDDY_SLICE_ARGS(frame));
        else
            eddy_json_slice(line, NULL, frame);
    }
    if (!as_text)
        eddy_json_end_array(line);
}

void eddy__log_last_words(const char *message, const char *frames)
{
    last_words.len = 0;
    eddy_json line = begin_line(&last_words, EDDY_LOG_FATAL, eddy_slice_of(message));
    if (frames != NULL)
        add_stack(&line, eddy_slice_trim(eddy_slice_of(frames)));
    end_line(&line);
    (void)!write(STDERR_FILENO, last_words.data, last_words.len);
}

void eddy__log_flush(void)
{
    if (getpid() == own_pid) /* a fork has no thread to wait for */
        eddy__log_writer_flush(writer, EDDY_SECONDS(1));
}

void eddy__log_open(eddy_log_level least, eddy__log_format format)
{
    as_text = format == EDDY__LOG_AUTO ? isatty(STDERR_FILENO) : format == EDDY__LOG_TEXT;
    own_pid = getpid();
    eddy_buffer_reserve(&last_words, LAST_WORDS_ROOM);
    writer = eddy__log_writer_new(STDERR_FILENO, note_loss);
    eddy_log_set_level(least);
    eddy_log_set_sink(sink);
    atexit(eddy__log_flush);
}
