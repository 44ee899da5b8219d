/* Messages between threads. Sending takes no lock, and a system call only if the loop sleeps. */
#include "loop/state.h"

#include <sys/eventfd.h>

typedef struct {
    eddy__message message;
    eddy_callback run;
    void *arg;
} posted_call;

void eddy__loop_send(eddy_loop *loop, eddy__message *message,
                     void (*deliver)(eddy__message *message))
{
    eddy__inbox *inbox = &loop->inbox;
    inbox->senders++;
    message->deliver = deliver;
    eddy__message *newest = atomic_load_explicit(&inbox->newest, memory_order_relaxed);
    do {
        message->next = newest;
    } while (!atomic_compare_exchange_weak(&inbox->newest, &newest, message));
    /* Both back ends watch the counter's edges, so nobody ever has to read it. */
    if (inbox->needs_wake && atomic_exchange(&inbox->needs_wake, false))
        eventfd_write(inbox->wake_fd, 1);
    inbox->senders--;
}

void eddy__inbox_deliver(eddy_loop *loop)
{
    if (loop->inbox.newest == NULL)
        return;
    eddy__message *oldest = NULL, *next;
    for (eddy__message *each = atomic_exchange(&loop->inbox.newest, NULL); each; each = next) {
        next = each->next;
        each->next = oldest;
        oldest = each;
    }
    for (eddy__message *each = oldest; each; each = next) {
        next = each->next;
        each->deliver(each);
        eddy__after_callback(loop);
    }
}

static void run_posted(eddy__message *message)
{
    posted_call *posted = EDDY__OWNER(message, posted_call, message);
    posted->run(posted->arg);
    free(posted);
}

void eddy_loop_post(eddy_loop *loop, eddy_callback run, void *arg)
{
    posted_call *posted = eddy__alloc(sizeof(*posted));
    *posted = (posted_call){.run = run, .arg = arg};
    eddy__loop_send(loop, &posted->message, run_posted);
}
