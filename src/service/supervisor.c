#include "service/supervisor.h"

#include <eddy/log.h>

#include "service/peers.h"
#include "task/task.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define INHERITANCE "EDDY_SUPERVISOR"

static const eddy_duration first_pause = EDDY_MILLISECONDS(100);
static const eddy_duration longest_pause = EDDY_SECONDS(10);
static const eddy_duration start_timeout = EDDY_SECONDS(120);
/* A process gives up on its shutdown by itself; this is for one that cannot even do that. */
static const eddy_duration kill_margin = EDDY_SECONDS(2);

struct supervisor {
    eddy_service *service;
    char program[PATH_MAX];
    int family;
    eddy__list waiting; /* the slots' tasks, for any change */
    int turn;           /* the slot to replace next: -1 amid a replacement, past the last if none */
    bool again;         /* a SIGHUP came amid one */
    bool stopping, impatient, failed;
};

struct slot {
    struct supervisor *supervisor;
    int index;
    eddy__listener *peers;
    eddy_duration pause; /* before the next restart */
};

struct child {
    struct supervisor *supervisor;
    pid_t pid;
    int link;
    eddy_watch *watch;
    eddy_instant started;
    bool ready, ended;
    int status;
};

eddy_status eddy__inheritance_take(eddy__inheritance *inherited)
{
    eddy_slice text = eddy_slice_of(getenv(INHERITANCE));
    if (text.data == NULL)
        return EDDY_OK;
    int *fields[] = {&inherited->slot,     &inherited->link,     &inherited->public_fd,
                     &inherited->admin_fd, &inherited->peers_fd, &inherited->family};
    for (size_t i = 0; i < EDDY__COUNT(fields); i++) {
        eddy_slice field;
        int64_t number;
        if (!eddy_slice_split(&text, ',', &field) || !eddy_slice_to_i64(field, &number))
            return eddy_fail(EDDY_EINVAL, INHERITANCE " is not for setting by hand");
        *fields[i] = (int)number;
    }
    unsetenv(INHERITANCE);
    fcntl(inherited->link, F_SETFD, FD_CLOEXEC);
    sigaction(SIGHUP, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    return EDDY_OK;
}

static int fd_of(const eddy__listener *listener)
{
    return listener ? eddy__listener_fd(listener) : 0;
}

static int spawn(const struct slot *slot, int link, pid_t *pid)
{
    const struct supervisor *supervisor = slot->supervisor;
    const eddy_service *service = supervisor->service;
    int fds[] = {link, fd_of(service->public.listener), fd_of(service->admin.listener),
                 fd_of(slot->peers)};
    eddy_buffer inheritance = {0};
    eddy_buffer_printf(&inheritance, INHERITANCE "=%d,%d,%d,%d,%d,%d", slot->index, fds[0], fds[1],
                       fds[2], fds[3], supervisor->family);
    size_t count = 0;
    while (environ[count] != NULL)
        count++;
    char **env = memcpy(eddy__zalloc(count + 2, sizeof(*env)), environ, count * sizeof(*env));
    env[count] = (char *)eddy_buffer_text(&inheritance);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (size_t i = 0; i < EDDY__COUNT(fds); i++) {
        if (fds[i] > 0) /* onto itself, which keeps it open in the child */
            posix_spawn_file_actions_adddup2(&actions, fds[i], fds[i]);
    }
    int error = posix_spawn(pid, supervisor->program, &actions, NULL, service->argv, env);
    posix_spawn_file_actions_destroy(&actions);
    free(env);
    eddy_buffer_free(&inheritance);
    return error;
}

static void on_link(void *arg, unsigned events)
{
    (void)events;
    struct child *child = arg;
    char word = 0;
    child->ready = read(child->link, &word, 1) == 1 && word == EDDY__LINK_READY;
    eddy_watch_set(child->watch, 0);
    eddy__task_wake_all(&child->supervisor->waiting);
}

static eddy_status start_child(const struct slot *slot, struct child **child)
{
    int link[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, link) != 0)
        return eddy_fail_errno(errno, "cannot make a socket");
    pid_t pid;
    int error = spawn(slot, link[1], &pid);
    close(link[1]);
    if (error != 0) {
        close(link[0]);
        return eddy_fail_errno(error, "cannot run %s", slot->supervisor->program);
    }
    *child = eddy__alloc(sizeof(**child));
    **child = (struct child){slot->supervisor, pid, link[0], .started = eddy_clock_now()};
    (*child)->watch = eddy_watch_new(eddy_loop_current(), link[0], on_link, *child);
    eddy_watch_set((*child)->watch, EDDY_READABLE);
    return EDDY_OK;
}

static bool has_ended(struct child *child)
{
    child->ended = child->ended || waitpid(child->pid, &child->status, WNOHANG) != 0;
    return child->ended;
}

static void wake_slots(void *supervisor)
{
    eddy__task_wake_all(&((struct supervisor *)supervisor)->waiting);
}

/* Waits for a signal or a word from a child. False once `until` has passed. */
static bool await_change(struct supervisor *supervisor, eddy_instant until)
{
    eddy__task_set_deadline(eddy_task_current(), until);
    eddy_status status = eddy__task_park_in(&supervisor->waiting, "a change", NULL);
    eddy_task_restore_deadline(EDDY_NEVER);
    return status == EDDY_OK;
}

/* Ends a child, unless it has ended, and frees it. False unless it exited with 0. */
static bool dismiss(struct child *child, bool has_successor)
{
    struct supervisor *supervisor = child->supervisor;
    if (has_successor)
        send(child->link, &(char){EDDY__LINK_RETIRE}, 1, MSG_NOSIGNAL);
    eddy_watch_free(child->watch);
    close(child->link);
    eddy_instant until =
        eddy_clock_now() + supervisor->service->settings.shutdown_timeout + kill_margin;
    while (!has_ended(child)) {
        if (supervisor->impatient || eddy_clock_now() >= until) {
            kill(child->pid, SIGKILL);
            until = EDDY_NEVER;
        }
        await_change(supervisor, until);
    }
    int status = child->status;
    if (WIFSIGNALED(status))
        eddy_log(EDDY_LOG_ERROR, "process %d was ended by signal %d", child->pid, WTERMSIG(status));
    else if (status != 0)
        eddy_log(EDDY_LOG_ERROR, "process %d exited with %d", child->pid, WEXITSTATUS(status));
    free(child);
    return status == 0;
}

/* A child that serves, or NULL. */
static struct child *launch(const struct slot *slot)
{
    struct supervisor *supervisor = slot->supervisor;
    struct child *child = NULL;
    if (supervisor->stopping)
        return NULL;
    if (start_child(slot, &child) != EDDY_OK || child == NULL) {
        eddy_log(EDDY_LOG_ERROR, "%s", eddy_last_error());
        return NULL;
    }
    while (!child->ready && !has_ended(child) && !supervisor->stopping &&
           await_change(supervisor, child->started + start_timeout))
        continue;
    if (child->ready)
        return child;
    dismiss(child, false);
    return NULL;
}

static struct child *restart(struct slot *slot, struct child *dead)
{
    if (dead != NULL && eddy_clock_now() - dead->started > longest_pause)
        slot->pause = first_pause;
    if (dead != NULL)
        dismiss(dead, false);
    eddy_log(EDDY_LOG_WARNING, "starting another process in %lld ms",
             (long long)(slot->pause / EDDY_MILLISECONDS(1)));
    eddy_instant until = eddy_clock_now() + slot->pause;
    slot->pause = slot->pause < longest_pause / 2 ? slot->pause * 2 : longest_pause;
    while (!slot->supervisor->stopping && await_change(slot->supervisor, until))
        continue;
    return launch(slot);
}

static struct child *replace(const struct slot *slot, struct child *old)
{
    struct supervisor *supervisor = slot->supervisor;
    int count = (int)supervisor->service->settings.processes;
    supervisor->turn = -1;
    struct child *successor = launch(slot);
    if (successor != NULL)
        dismiss(old, true);
    else if (!supervisor->stopping)
        eddy_log(EDDY_LOG_ERROR, "a new process did not start, so the old ones carry on");
    if (supervisor->again)
        supervisor->turn = 0;
    else
        supervisor->turn = successor ? slot->index + 1 : count;
    supervisor->again = false;
    if (successor != NULL && supervisor->turn == count)
        eddy_log(EDDY_LOG_INFO, "all processes are replaced");
    wake_slots(supervisor);
    return successor ?: old;
}

static void stop(struct supervisor *supervisor)
{
    supervisor->stopping = true;
    eddy__port_close(&supervisor->service->public);
    eddy__port_close(&supervisor->service->admin);
    wake_slots(supervisor);
}

static eddy_status tend(void *arg)
{
    struct slot *slot = arg;
    struct supervisor *supervisor = slot->supervisor;
    struct child *child = launch(slot);
    /* What cannot start even once is set up wrongly, and trying again would only hide that. */
    if (child == NULL && !supervisor->stopping) {
        supervisor->failed = true;
        stop(supervisor);
    }
    while (!supervisor->stopping) {
        if (child == NULL || has_ended(child))
            child = restart(slot, child);
        else if (supervisor->turn == slot->index)
            child = replace(slot, child);
        else
            await_change(supervisor, EDDY_NEVER);
    }
    if (child != NULL && !dismiss(child, false))
        supervisor->failed = true;
    return EDDY_OK;
}

static void on_signal(void *arg, int number)
{
    struct supervisor *supervisor = arg;
    if (number == SIGHUP) {
        eddy_log(EDDY_LOG_INFO, "replacing the processes one by one");
        supervisor->again = supervisor->turn < 0;
        supervisor->turn = supervisor->again ? supervisor->turn : 0;
    } else if (number != SIGCHLD) {
        supervisor->impatient = supervisor->stopping;
        stop(supervisor);
    }
    wake_slots(supervisor);
}

static void free_signal(void *signal)
{
    eddy_signal_free(signal);
}

static void close_listener(void *listener)
{
    eddy__listener_close(listener);
}

static eddy_status watch_signals(struct supervisor *supervisor)
{
    static const int numbers[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < EDDY__COUNT(numbers); i++) {
        eddy_signal *signal;
        EDDY_TRY(eddy_signal_new(eddy_loop_current(), numbers[i], on_signal, supervisor, &signal));
        eddy_task_defer(free_signal, signal);
    }
    eddy__service_hold_signals(false);
    return EDDY_OK;
}

static eddy_status supervise(void *arg)
{
    struct supervisor *supervisor = arg;
    const eddy__settings *settings = &supervisor->service->settings;
    int count = (int)settings->processes;
    if (readlink("/proc/self/exe", supervisor->program, sizeof(supervisor->program) - 1) < 0)
        return eddy_fail_errno(errno, "cannot find this program");
    EDDY_TRY(watch_signals(supervisor));
    struct slot *slots = eddy_arena_zalloc(eddy_task_arena(), (size_t)count, sizeof(*slots));
    for (int i = 0; i < count; i++) {
        slots[i] = (struct slot){supervisor, i, .pause = first_pause};
        if (settings->has_admin)
            EDDY_TRY(eddy__peers_listen(supervisor->family, i, &slots[i].peers));
        eddy_task_defer(close_listener, slots[i].peers);
    }
    eddy_log(EDDY_LOG_INFO, "supervising %d processes", count);
    eddy_group *group = eddy_group_new();
    for (int i = 0; i < count; i++)
        eddy_group_start(group, &(eddy_task_options){.name = "slot"}, tend, &slots[i]);
    return eddy_group_wait(group);
}

int eddy__supervise(eddy_service *service)
{
    struct supervisor supervisor = {service, .turn = (int)service->settings.processes};
    eddy__random(&supervisor.family, sizeof(supervisor.family));
    if (eddy_run(supervise, &supervisor) != EDDY_OK) {
        eddy_log(EDDY_LOG_FATAL, "cannot supervise: %s", eddy_last_error());
        return EXIT_FAILURE;
    }
    return supervisor.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
