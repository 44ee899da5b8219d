/* Child processes. No shell is involved, so arguments stay text. A child inherits no descriptors,
 * signal mask or ignored signals. It leads its own process group, which ends with it, and is always
 * reaped. To stop it, the group gets SIGTERM and, after the grace period, SIGKILL. */
#ifndef EDDY_PROCESS_H
#define EDDY_PROCESS_H

#include <eddy/clock.h>
#include <eddy/stream.h>

typedef struct eddy_process eddy_process;

/* A list that ends in NULL, for `argv` and `env`. */
#define EDDY_ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct {
    const char *const *argv; /* a first item without a slash is looked up in our PATH */
    const char *const *env;  /* "NAME=value" items; NULL: ours */
    const char *directory;   /* NULL: ours */
    eddy_duration timeout;   /* 0: 15 s. EDDY_NEVER is allowed. */
    eddy_duration grace;     /* 0: 1 s */
    uint64_t max_output;     /* for standard output, and for standard error; 0: 2 MiB */
} eddy_process_options;

typedef struct {
    int code;   /* -1 if a signal ended it */
    int signal; /* 0 if it exited */
} eddy_process_exit;

typedef struct {
    eddy_process_exit exit;
    eddy_slice output, errors; /* each ends in a NUL */
} eddy_process_result;

/* Runs a program with `input` as its standard input, waits for its end and collects what it wrote
 * in `arena`. An exit code other than 0 is not a failure of this call.
 *
 * EDDY_ENOTFOUND, EDDY_EDENIED, EDDY_ESYSTEM  it could not be started
 * EDDY_ETIMEDOUT  it ran past its timeout, or the task's deadline, and is stopped
 * EDDY_ELIMIT     it wrote more than max_output, and is stopped */
EDDY_MUST_CHECK eddy_status eddy_process_run(const eddy_process_options *options, eddy_slice input,
                                             eddy_arena *arena, eddy_process_result *result);

/* Starts a program with pipes, and waits until it runs. `options` is borrowed for the call. The
 * process belongs to the task, whose end closes it. */
EDDY_MUST_CHECK eddy_status eddy_process_start(const eddy_process_options *options,
                                               eddy_process **process);

/* Its pipes. Each may be taken once, and is then a stream like any other. Up to 2 MiB of each
 * output is read ahead; past that the child waits for its reader. Reads fail as eddy_process_run()
 * does once the child has been stopped, so that output cut short never looks complete. */
eddy_writer *eddy_process_input(eddy_process *process);
eddy_reader *eddy_process_output(eddy_process *process);
eddy_reader *eddy_process_errors(eddy_process *process);

/* Closes the input if nobody took it, and waits for the end. Fails as eddy_process_run() does. */
EDDY_MUST_CHECK eddy_status eddy_process_wait(eddy_process *process, eddy_process_exit *exit);

/* Sends a signal to its group, unless it has ended. */
void eddy_process_signal(eddy_process *process, int number);

/* Stops it if it still runs, without waiting, and frees the handle. NULL is allowed. */
void eddy_process_close(eddy_process *process);

#endif
