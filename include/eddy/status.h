/* How calls fail.
 *
 * A call that can fail returns a status and leaves a message for people in eddy_last_error().
 * Running out of memory is not a status: every buffer has a limit, so it aborts the process. */
#ifndef EDDY_STATUS_H
#define EDDY_STATUS_H

#define EDDY_MUST_CHECK __attribute__((warn_unused_result))
#define EDDY_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

#define EDDY_STATUSES(X)                                                                           \
    X(EDDY_OK, "success")                                                                          \
    X(EDDY_EINVAL, "invalid argument")                                                             \
    X(EDDY_ESYSTEM, "system error")                                                                \
    X(EDDY_ENOTFOUND, "not found")                                                                 \
    X(EDDY_EEXISTS, "already exists")                                                              \
    X(EDDY_EDENIED, "permission denied")                                                           \
    X(EDDY_ELIMIT, "over a size limit")                                                            \
    X(EDDY_EBUSY, "queue is full")                                                                 \
    X(EDDY_ETIMEDOUT, "deadline passed")                                                           \
    X(EDDY_ECANCELED, "canceled")                                                                  \
    X(EDDY_EEOF, "end of input")                                                                   \
    X(EDDY_ECLOSED, "closed")                                                                      \
    X(EDDY_ECONNECT, "cannot connect")                                                             \
    X(EDDY_EDNS, "name lookup failed")                                                             \
    X(EDDY_ETLS, "TLS failed")                                                                     \
    X(EDDY_EPROTOCOL, "malformed data")                                                            \
    X(EDDY_EBREAKER, "circuit breaker is open")                                                    \
    X(EDDY_EPOOLWAIT, "no database connection came free in time")                                  \
    X(EDDY_ESQL, "the database refused the statement")                                             \
    X(EDDY_ESTOPPED, "the database stopped the statement")                                         \
    X(EDDY_EROWS, "unexpected number of rows")                                                     \
    X(EDDY_EREFUSED, "request refused")                                                            \
    X(EDDY_EUNKNOWN, "outcome unknown")

#define EDDY__STATUS_NAME(name, text) name,
typedef enum {
    EDDY_STATUSES(EDDY__STATUS_NAME)
} eddy_status;
#undef EDDY__STATUS_NAME

/* Returns from the calling function if `call` fails. */
#define EDDY_TRY(call)                                                                             \
    do {                                                                                           \
        eddy_status eddy__tried = (call);                                                          \
        if (eddy__tried != EDDY_OK)                                                                \
            return eddy__tried;                                                                    \
    } while (0)

/* A static description of `status`. */
const char *eddy_status_text(eddy_status status);

/* Sets the message of eddy_last_error(), cut to 511 bytes, and returns `status`. The arguments
 * may include the present message. */
eddy_status eddy_fail(eddy_status status, const char *format, ...) EDDY_PRINTF(2, 3);

/* As eddy_fail(), with the status that fits the errno value `error` and its text appended. */
eddy_status eddy_fail_errno(int error, const char *format, ...) EDDY_PRINTF(2, 3);

/* Why the last failed call of this task (outside a task, this thread) failed. Never NULL, and
 * valid until the next failure. */
const char *eddy_last_error(void);

#endif
