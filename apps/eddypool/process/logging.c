#include "process/logging.h"

#include <eddy/log.h>

#include "base/log_writer.h"
#include "base/printable.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

struct output {
    int fd;
    atomic_bool enabled;
    eddy__log_writer *_Atomic writer;
};

static const struct {
    const char *name;
    int priority;
} levels[] = {
    [EDDY_LOG_DEBUG] = {"DEBUG", LOG_DEBUG},       [EDDY_LOG_INFO] = {"LOG", LOG_INFO},
    [EDDY_LOG_WARNING] = {"WARNING", LOG_WARNING}, [EDDY_LOG_ERROR] = {"ERROR", LOG_ERR},
    [EDDY_LOG_FATAL] = {"FATAL", LOG_CRIT},
};

static struct output standard_error = {.fd = STDERR_FILENO}, file = {.fd = -1};
static atomic_bool to_syslog;
static bool to_journal, threaded;
static int flag_verbosity;
static pid_t process_id;
static char *syslog_ident; /* openlog() borrows it */

static void put_heading(eddy_buffer *out, eddy_log_level level)
{
    int64_t now = eddy_clock_wall();
    time_t seconds = now / EDDY_SECONDS(1);
    struct tm local;
    localtime_r(&seconds, &local);
    out->len += strftime(eddy_buffer_reserve(out, 32), 32, "%F %T", &local);
    eddy_buffer_printf(out, ".%03d %s [%d] %s ", (int)(now / EDDY_MILLISECONDS(1) % 1000),
                       local.tm_zone, process_id, levels[level].name);
}

static void put_loss_notice(eddy_buffer *out, uint64_t count)
{
    put_heading(out, EDDY_LOG_WARNING);
    eddy_buffer_printf(out, "%" PRIu64 " lines were dropped because the log was blocked\n", count);
}

static void emit(struct output *output, eddy_slice line)
{
    if (!output->enabled)
        return;
    if (output->writer != NULL)
        eddy__log_writer_add(output->writer, line);
    else
        (void)dprintf(output->fd, "%.*s", EDDY_SLICE_ARGS(line));
}

static void write_line(eddy_log_level level, eddy_slice message)
{
    eddy_buffer line = {0};
    put_heading(&line, level);
    size_t heading = line.len;
    eddy__append_printable(&line, message);
    if (to_syslog)
        syslog(levels[level].priority, "%s", eddy_buffer_text(&line) + heading);
    eddy_buffer_append_byte(&line, '\n');
    emit(&file, eddy_buffer_slice(&line));

    /* The journal adds its own time, and takes the level from a prefix. */
    if (to_journal) {
        const char prefix[] = {'<', (char)('0' + levels[level].priority), '>'};
        eddy_buffer_consume(&line, heading - sizeof prefix);
        memcpy(line.data, prefix, sizeof prefix);
    }
    emit(&standard_error, eddy_buffer_slice(&line));
    eddy_buffer_free(&line);
}

static bool standard_error_is_journal(void)
{
    struct stat status;
    char identity[48];
    if (fstat(STDERR_FILENO, &status) != 0)
        return false;
    (void)snprintf(identity, sizeof identity, "%ju:%ju", (uintmax_t)status.st_dev,
                   (uintmax_t)status.st_ino);
    return eddy_slice_is(eddy_slice_of(getenv("JOURNAL_STREAM")), identity);
}

void logging_start(bool quiet, int verbosity)
{
    tzset();
    process_id = getpid();
    standard_error.enabled = !quiet;
    to_journal = standard_error_is_journal();
    flag_verbosity = verbosity;
    eddy_log_set_sink(write_line);
}

static void start_writer(struct output *output)
{
    if (threaded && output->enabled && output->writer == NULL)
        output->writer = eddy__log_writer_new(output->fd, put_loss_notice);
}

void logging_use_threads(void)
{
    process_id = getpid();
    threaded = true;
    start_writer(&standard_error);
    start_writer(&file);
}

static eddy_status open_file(const char *path)
{
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return eddy_fail_errno(errno, "cannot open logfile %s", path);
    if (file.fd < 0) {
        file.fd = fd;
    } else {
        dup3(fd, file.fd, O_CLOEXEC);
        close(fd);
    }
    return EDDY_OK;
}

eddy_status logging_configure(const struct settings *settings)
{
    if (settings->logfile != NULL)
        EDDY_TRY(open_file(settings->logfile));
    file.enabled = settings->logfile != NULL;
    start_writer(&file);

    if (settings->syslog) {
        char *old_ident = syslog_ident;
        syslog_ident = eddy__copy_text(settings->syslog_ident ? settings->syslog_ident : "");
        openlog(syslog_ident, LOG_PID, settings->syslog_facility);
        free(old_ident);
    }
    to_syslog = settings->syslog;
    bool verbose = settings->verbose > 0 || flag_verbosity > 0;
    eddy_log_set_level(verbose ? EDDY_LOG_DEBUG : EDDY_LOG_INFO);
    return EDDY_OK;
}

void logging_flush(void)
{
    if (file.writer != NULL)
        eddy__log_writer_flush(file.writer, EDDY_SECONDS(2));
    if (standard_error.writer != NULL)
        eddy__log_writer_flush(standard_error.writer, EDDY_SECONDS(2));
}
