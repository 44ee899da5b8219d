/* Readiness of descriptors that other code reads and writes. */
#include "loop/state.h"

#include <sys/epoll.h>

struct eddy_watch {
    eddy__source source;
    eddy_loop *loop;
    int fd;
    unsigned events;
    bool referenced;
    void (*ready)(void *arg, unsigned events);
    void *arg;
};

static void take_turn(eddy__deferred *turn);

/* What epoll refuses, such as a regular file, counts as ready: using it gives data or the error. */
static void update_source(eddy_watch *watch)
{
    uint32_t wanted = (watch->events & EDDY_READABLE ? EPOLLIN : 0) |
                      (watch->events & EDDY_WRITABLE ? EPOLLOUT : 0);
    if (eddy__source_watch(watch->loop, &watch->source, watch->fd, wanted) != 0) {
        watch->source.happened = EPOLLERR;
        eddy__enqueue(&watch->loop->ready, &watch->source.turn, take_turn);
    }
}

static void take_turn(eddy__deferred *turn)
{
    eddy_watch *watch = EDDY__OWNER(turn, eddy_watch, source.turn);
    uint32_t happened = watch->source.happened;
    watch->source.happened = 0;
    update_source(watch);
    unsigned events = (happened & (EPOLLIN | EPOLLERR | EPOLLHUP) ? EDDY_READABLE : 0) |
                      (happened & (EPOLLOUT | EPOLLERR | EPOLLHUP) ? EDDY_WRITABLE : 0);
    if (events & watch->events)
        watch->ready(watch->arg, events & watch->events);
}

eddy_watch *eddy_watch_new(eddy_loop *loop, int fd, void (*ready)(void *arg, unsigned events),
                           void *arg)
{
    eddy_watch *watch = eddy__alloc(sizeof(*watch));
    *watch = (eddy_watch){.source.turn.run = take_turn,
                          .loop = loop,
                          .fd = fd,
                          .referenced = true,
                          .ready = ready,
                          .arg = arg};
    return watch;
}

void eddy_watch_set(eddy_watch *watch, unsigned events)
{
    if (watch->referenced && (events != 0) != (watch->events != 0))
        (events ? eddy_loop_ref : eddy_loop_unref)(watch->loop);
    watch->events = events;
    update_source(watch);
}

void eddy_watch_unref(eddy_watch *watch)
{
    if (watch->referenced && watch->events != 0)
        eddy_loop_unref(watch->loop);
    watch->referenced = false;
}

void eddy_watch_free(eddy_watch *watch)
{
    if (watch == NULL)
        return;
    eddy_watch_set(watch, 0);
    eddy__deferred_cancel(&watch->source.turn);
    free(watch);
}
