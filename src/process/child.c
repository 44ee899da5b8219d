#include "process/child.h"

#include "loop/loop.h"
#include "task/task.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Without a pidfd, as when descriptors have run out, the end is found by looking. */
#define LOOK_INTERVAL EDDY_MILLISECONDS(10)

struct eddy__child {
    eddy__link link; /* among its loop's children, until it ends */
    pid_t pid;
    int pidfd;
    eddy_watch *watch;
    eddy__alarm look, kill;
    bool ended, released;
    eddy_process_exit exit;
    eddy__list waiters;
};

static int plan_descriptors(const eddy__spawn *spawn, posix_spawn_file_actions_t *actions)
{
    int error = 0;
    for (int fd = 0; fd < spawn->fd_count && error == 0; fd++) {
        error = spawn->fds[fd] < 0
                    ? posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0)
                    : posix_spawn_file_actions_adddup2(actions, spawn->fds[fd], fd);
    }
    if (error == 0 && spawn->directory != NULL)
        error = posix_spawn_file_actions_addchdir_np(actions, spawn->directory);
    return error ? error : posix_spawn_file_actions_addclosefrom_np(actions, spawn->fd_count);
}

/* posix_spawn() runs none of our code between fork and exec, so other threads' locks are safe. */
static eddy_status run_spawn(void *arg)
{
    eddy__spawn *spawn = arg;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = plan_descriptors(spawn, &actions);
    if (error == 0)
        error = posix_spawnp(&spawn->pid, spawn->program, &actions, &attributes,
                             (char *const *)spawn->argv,
                             spawn->env ? (char *const *)spawn->env : environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (error == 0)
        return EDDY_OK;
    return eddy_fail_errno(error, "cannot start %s%s%s", spawn->program,
                           spawn->directory ? " in " : "",
                           spawn->directory ? spawn->directory : "");
}

eddy_status eddy__child_spawn(eddy__spawn *spawn)
{
    return eddy_lane_run(eddy_lane_files(), run_spawn, spawn);
}

/* False if it still runs. */
static bool reap(eddy__child *child)
{
    /* Until it is reaped its number cannot be reused, so the group is surely still ours. */
    siginfo_t info = {0};
    child->exit = (eddy_process_exit){.code = -1};
    if (waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0)
        return true; /* the program ignores SIGCHLD, so the kernel has reaped it */
    if (info.si_pid == 0)
        return false;
    kill(-child->pid, SIGKILL);
    waitpid(child->pid, NULL, WNOHANG);
    if (info.si_code == CLD_EXITED)
        child->exit.code = info.si_status;
    else
        child->exit.signal = info.si_status;
    return true;
}

static void on_ended(eddy__child *child)
{
    child->ended = true;
    eddy__link_remove(&child->link);
    eddy_watch_free(child->watch);
    if (child->pidfd >= 0)
        close(child->pidfd);
    eddy__alarm_stop(&child->kill);
    eddy_loop_unref(eddy_loop_current());
    eddy__task_wake_all(&child->waiters);
    if (child->released)
        free(child);
}

static void on_readable(void *child, unsigned events)
{
    (void)events;
    if (reap(child))
        on_ended(child);
}

static void look(eddy__alarm *alarm)
{
    eddy__child *child = EDDY__OWNER(alarm, eddy__child, look);
    if (reap(child))
        on_ended(child);
    else
        eddy__alarm_set(eddy_loop_current(), alarm, eddy__from_now(LOOK_INTERVAL), look);
}

/* A loop that is freed cannot wait for its children any longer, so they are killed at once. */
static void end_all(void *state)
{
    EDDY__LIST_EACH((eddy__list *)state, eddy__child, link, child) {
        siginfo_t info;
        eddy__child_signal(child, SIGKILL);
        waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOWAIT);
        reap(child);
        eddy__alarm_stop(&child->look);
        on_ended(child);
    }
}

eddy__child *eddy__child_watch(pid_t pid)
{
    static eddy__local_key running = {.size = sizeof(eddy__list), .destroy = end_all};
    eddy_loop *loop = eddy_loop_current();
    eddy__child *child = EDDY__NEW(eddy__child);
    child->pid = pid;
    child->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    eddy__list_append(eddy__loop_local(loop, &running), &child->link);
    eddy_loop_ref(loop);
    if (child->pidfd < 0) {
        eddy__alarm_set(loop, &child->look, eddy_loop_now(loop), look);
    } else {
        child->watch = eddy_watch_new(loop, child->pidfd, on_readable, child);
        eddy_watch_set(child->watch, EDDY_READABLE);
    }
    return child;
}

eddy_status eddy__child_wait(eddy__child *child, eddy_process_exit *exit)
{
    while (!child->ended)
        EDDY_TRY(eddy__task_park_in(&child->waiters, "a child process to end", NULL));
    *exit = child->exit;
    return EDDY_OK;
}

bool eddy__child_has_ended(const eddy__child *child)
{
    return child->ended;
}

void eddy__child_signal(eddy__child *child, int number)
{
    if (child->ended)
        return;
    kill(-child->pid, number);
    if (getpgid(child->pid) != child->pid) /* it has moved to another group */
        kill(child->pid, number);
}

static void on_grace_over(eddy__alarm *alarm)
{
    eddy__child_signal(EDDY__OWNER(alarm, eddy__child, kill), SIGKILL);
}

void eddy__child_stop(eddy__child *child, eddy_duration grace)
{
    if (child->ended || eddy__alarm_is_set(&child->kill))
        return;
    eddy__child_signal(child, SIGTERM);
    eddy__alarm_set(eddy_loop_current(), &child->kill, eddy__from_now(grace), on_grace_over);
}

void eddy__child_release(eddy__child *child)
{
    child->released = true;
    if (child->ended)
        free(child);
}
