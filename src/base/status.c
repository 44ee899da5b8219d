#include <eddy/status.h>

#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

static _Thread_local eddy__error_slot thread_slot;
static _Thread_local eddy__error_slot *borrowed_slot;

static eddy__error_slot *current_slot(void)
{
    return borrowed_slot ? borrowed_slot : &thread_slot;
}

eddy__error_slot *eddy__error_use(eddy__error_slot *slot)
{
    eddy__error_slot *before = borrowed_slot;
    borrowed_slot = slot;
    return before;
}

const char *eddy_status_text(eddy_status status)
{
#define TEXT(name, text) text,
    static const char *const texts[] = {EDDY_STATUSES(TEXT)};
    return (size_t)status < EDDY__COUNT(texts) ? texts[status] : "unknown status";
}

EDDY_PRINTF(1, 0) static void record(const char *format, va_list args)
{
    eddy__error_slot next; /* apart, because an argument may be the present message */
    vsnprintf(next.text, sizeof(next.text), format, args);
    memcpy(current_slot()->text, next.text, strlen(next.text) + 1);
}

eddy_status eddy_fail(eddy_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    record(format, args);
    va_end(args);
    return status;
}

static eddy_status status_of_errno(int error)
{
    switch (error) {
    case ENOENT:
        return EDDY_ENOTFOUND;
    case EEXIST:
    case EADDRINUSE:
        return EDDY_EEXISTS;
    case EACCES:
    case EPERM:
        return EDDY_EDENIED;
    case EPIPE:
    case ECONNRESET:
        return EDDY_ECLOSED;
    case ECONNREFUSED:
    case EHOSTUNREACH:
    case ENETUNREACH:
        return EDDY_ECONNECT;
    case ETIMEDOUT:
        return EDDY_ETIMEDOUT;
    default:
        return EDDY_ESYSTEM;
    }
}

eddy_status eddy_fail_errno(int error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    record(format, args);
    va_end(args);
    const char *reason = strerrordesc_np(error);
    return eddy_fail(status_of_errno(error), "%s: %s", eddy_last_error(),
                     reason ? reason : "unknown error");
}

const char *eddy_last_error(void)
{
    return current_slot()->text;
}
