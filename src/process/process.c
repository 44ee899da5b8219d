#include "loop/loop.h"
#include "process/child.h"
#include "stream/duplex.h"
#include "stream/stream.h"
#include "task/task.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    INPUT = STDIN_FILENO,
    OUTPUT = STDOUT_FILENO,
    ERRORS = STDERR_FILENO,
    PIPE_COUNT = 3,
    DEFAULT_MAX_OUTPUT = 2 * 1024 * 1024,
};

struct eddy_process {
    eddy__owned owned;
    eddy__child *child;
    char *program;
    eddy__duplex *pipes[PIPE_COUNT];
    eddy_duration timeout, grace;
    eddy__alarm alarm;
    eddy__failure stopped; /* why we stopped it */
};

static void stop(void *arg, eddy_status why)
{
    eddy_process *process = arg;
    if (process->stopped.status != EDDY_OK)
        return;
    eddy_fail(why, "%s was stopped: %s", process->program, eddy_last_error());
    eddy__failure_keep(&process->stopped, why);
    eddy__child_stop(process->child, process->grace);
    for (int i = 0; i < PIPE_COUNT; i++)
        eddy__duplex_fail(process->pipes[i], why);
}

static void on_timeout(eddy__alarm *alarm)
{
    eddy_process *process = EDDY__OWNER(alarm, eddy_process, alarm);
    /* One that has ended may have left its pipes with a descendant outside its group. */
    if (!eddy__child_has_ended(process->child) || eddy__duplex_has_peer(process->pipes[OUTPUT]) ||
        eddy__duplex_has_peer(process->pipes[ERRORS]))
        stop(process, eddy_fail(EDDY_ETIMEDOUT, "it ran for %g s", (double)process->timeout / 1e9));
}

static void dispose(void *arg, eddy_status why)
{
    eddy_process *process = arg;
    if (!eddy__child_has_ended(process->child))
        stop(process, eddy_fail(why, "it was closed while it ran"));
    for (int i = 0; i < PIPE_COUNT; i++)
        eddy__duplex_release(process->pipes[i]);
    eddy__task_disown(&process->owned);
    eddy__alarm_stop(&process->alarm);
    eddy__child_release(process->child);
    free(process->stopped.message);
    free(process->program);
    free(process);
}

void eddy_process_close(eddy_process *process)
{
    if (process != NULL)
        eddy__stream_close(dispose, process, EDDY_ECANCELED);
}

static void release(eddy__owned *owned)
{
    eddy_process_close(EDDY__OWNER(owned, eddy_process, owned));
}

static void close_all(const int fds[PIPE_COUNT])
{
    for (int i = 0; i < PIPE_COUNT; i++) {
        if (fds[i] >= 0)
            close(fds[i]);
    }
}

static eddy_status open_pipes(int first, int ours[PIPE_COUNT], int theirs[PIPE_COUNT])
{
    for (int i = first; i < PIPE_COUNT; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0)
            return eddy_fail_errno(errno, "cannot make a pipe");
        ours[i] = ends[i == INPUT];
        theirs[i] = ends[i != INPUT];
    }
    return EDDY_OK;
}

static eddy_process *adopt(const eddy_process_options *options, pid_t pid,
                           const int fds[PIPE_COUNT], bool collect)
{
    static const char *const names[] = {"a child's input", "a child's output",
                                        "a child's error output"};
    eddy_loop *loop = eddy_loop_current();
    eddy_process *process = EDDY__NEW(eddy_process);
    process->child = eddy__child_watch(pid);
    process->program = eddy__copy_text(options->argv[0]);
    process->timeout = options->timeout ? options->timeout : EDDY_SECONDS(15);
    process->grace = options->grace ? options->grace : EDDY_SECONDS(1);
    for (int i = fds[INPUT] < 0 ? OUTPUT : INPUT; i < PIPE_COUNT; i++) {
        eddy__duplex_options pipe = {
            .name = names[i],
            .is_pipe = true,
            .read_ahead = collect ? SIZE_MAX : DEFAULT_MAX_OUTPUT,
            .limit = options->max_output ? options->max_output : DEFAULT_MAX_OUTPUT,
            .on_fault = stop,
            .arg = process,
        };
        process->pipes[i] = eddy__duplex_new(eddy__conn_wrap(loop, fds[i]), &pipe);
    }
    if (process->timeout != EDDY_NEVER)
        eddy__alarm_set(loop, &process->alarm, eddy__from_now(process->timeout), on_timeout);
    eddy__task_own(&process->owned, release);
    return process;
}

static eddy_status start(const eddy_process_options *options, bool with_input, bool collect,
                         eddy_process **process)
{
    *process = NULL;
    if (options->argv == NULL || options->argv[0] == NULL)
        return eddy_fail(EDDY_EINVAL, "a process needs a program to run");
    int ours[] = {-1, -1, -1}, theirs[] = {-1, -1, -1};
    eddy__spawn spawn = {
        options->argv[0], options->argv, options->env, options->directory, theirs, PIPE_COUNT, 0};
    eddy_status status = open_pipes(with_input ? INPUT : OUTPUT, ours, theirs);
    if (status == EDDY_OK)
        status = eddy__child_spawn(&spawn);
    close_all(theirs);
    if (status == EDDY_OK)
        *process = adopt(options, spawn.pid, ours, collect);
    else
        close_all(ours);
    return status;
}

eddy_status eddy_process_start(const eddy_process_options *options, eddy_process **process)
{
    return start(options, true, false, process);
}

eddy_writer *eddy_process_input(eddy_process *process)
{
    EDDY__ASSERT(process->pipes[INPUT] != NULL);
    return eddy__duplex_writer(process->pipes[INPUT]);
}

eddy_reader *eddy_process_output(eddy_process *process)
{
    return eddy__duplex_reader(process->pipes[OUTPUT]);
}

eddy_reader *eddy_process_errors(eddy_process *process)
{
    return eddy__duplex_reader(process->pipes[ERRORS]);
}

eddy_status eddy_process_wait(eddy_process *process, eddy_process_exit *exit)
{

    if (!eddy__duplex_has_writer(process->pipes[INPUT])) {
        eddy__duplex_release(process->pipes[INPUT]);
        process->pipes[INPUT] = NULL;
    }
    EDDY_TRY(eddy__child_wait(process->child, exit));
    return eddy__failure_repeat(&process->stopped);
}

void eddy_process_signal(eddy_process *process, int number)
{
    eddy__child_signal(process->child, number);
}

static eddy_status collect(eddy_reader *reader, eddy_arena *arena, eddy_slice *bytes)
{
    eddy_status status = eddy_reader_all(reader, arena, SIZE_MAX, bytes);
    eddy_reader_close(reader);
    return status;
}

static eddy_status converse(eddy_process *process, eddy_slice input, eddy_arena *arena,
                            eddy_process_result *result)
{
    if (input.len > 0) {
        /* A child need not read all of its input. */
        eddy_status status = eddy_stream_pipe(eddy_reader_of(input), eddy_process_input(process));
        if (status != EDDY_ECLOSED && process->stopped.status == EDDY_OK)
            EDDY_TRY(status);
    }
    EDDY_TRY(eddy_process_wait(process, &result->exit));
    EDDY_TRY(collect(eddy_process_output(process), arena, &result->output));
    return collect(eddy_process_errors(process), arena, &result->errors);
}

eddy_status eddy_process_run(const eddy_process_options *options, eddy_slice input,
                             eddy_arena *arena, eddy_process_result *result)
{
    *result = (eddy_process_result){.exit.code = -1};
    eddy_process *process;
    EDDY_TRY(start(options, input.len > 0, true, &process));
    eddy_status status = converse(process, input, arena, result);
    eddy_process_close(process);
    return status;
}
