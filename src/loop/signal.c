/* Signals. A handler, unlike signalfd, needs no thread to block them and no child to undo that. */
#include "loop/loop.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

enum {
    WATCHER_LIMIT = 64
};

/* Watchers and their descriptors are never released, since a handler may be using them. */
struct eddy_signal {
    atomic_int number; /* 0 while unused */
    bool has_fd;
    int fd;
    eddy_watch *watch;
    void (*caught)(void *arg, int number);
    void *arg;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static eddy_signal watchers[WATCHER_LIMIT];
static struct sigaction earlier_actions[NSIG];

static void handle(int number)
{
    int saved_errno = errno;
    for (size_t i = 0; i < WATCHER_LIMIT; i++) {
        if (watchers[i].number == number)
            eventfd_write(watchers[i].fd, 1);
    }
    errno = saved_errno;
}

static bool take_count(const eddy_signal *signal)
{
    eventfd_t count;
    return eventfd_read(signal->fd, &count) == 0;
}

static void on_readable(void *arg, unsigned events)
{
    (void)events;
    eddy_signal *signal = arg;
    if (take_count(signal))
        signal->caught(signal->arg, signal->number);
}

static eddy_signal *find(int number)
{
    for (size_t i = 0; i < WATCHER_LIMIT; i++) {
        if (watchers[i].number == number)
            return &watchers[i];
    }
    return NULL;
}

static eddy_status claim(int number, eddy_signal **result)
{
    eddy_signal *signal = find(0);
    if (signal == NULL)
        return eddy_fail(EDDY_ELIMIT, "a process can have %d signal watchers", WATCHER_LIMIT);
    if (!signal->has_fd && (signal->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return eddy_fail_errno(errno, "cannot watch signal %d", number);
    signal->has_fd = true;
    take_count(signal);

    bool first = find(number) == NULL;
    signal->number = number;
    struct sigaction action = {.sa_handler = handle, .sa_flags = SA_RESTART | SA_ONSTACK};
    if (first && sigaction(number, &action, &earlier_actions[number]) != 0) {
        signal->number = 0;
        return eddy_fail(EDDY_EINVAL, "signal %d cannot be caught", number);
    }
    *result = signal;
    return EDDY_OK;
}

eddy_status eddy_signal_new(eddy_loop *loop, int number, void (*caught)(void *arg, int number),
                            void *arg, eddy_signal **result)
{
    *result = NULL;
    if (number <= 0 || number >= NSIG)
        return eddy_fail(EDDY_EINVAL, "there is no signal %d", number);
    pthread_mutex_lock(&lock);
    eddy_status status = claim(number, result);
    pthread_mutex_unlock(&lock);
    eddy_signal *signal = *result;
    if (signal == NULL)
        return status;
    signal->caught = caught;
    signal->arg = arg;
    signal->watch = eddy_watch_new(loop, signal->fd, on_readable, signal);
    eddy_watch_unref(signal->watch);
    eddy_watch_set(signal->watch, EDDY_READABLE);
    return EDDY_OK;
}

void eddy_signal_free(eddy_signal *signal)
{
    if (signal == NULL)
        return;
    eddy_watch_free(signal->watch);
    pthread_mutex_lock(&lock);
    int number = atomic_exchange(&signal->number, 0);
    if (find(number) == NULL)
        sigaction(number, &earlier_actions[number], NULL);
    pthread_mutex_unlock(&lock);
}
