/* Prints the order in which a loop runs its callbacks. */
#include <eddy/eddy.h>

#include <stdio.h>

static eddy_hook *idle, *prepare;

static void say(void *text)
{
    puts(text);
}

static void on_timer(void *loop)
{
    puts("timer");
    eddy_loop_microtask(loop, say, "  microtask");
    eddy_loop_next_tick(loop, say, "  next tick");
}

static void on_close(void *arg)
{
    (void)arg;
    puts("close");
    eddy_hook_free(idle);
    eddy_hook_free(prepare);
}

int main(void)
{
    eddy_loop *loop;
    if (eddy_loop_new(&loop) != EDDY_OK) {
        fprintf(stderr, "%s\n", eddy_last_error());
        return 1;
    }

    /* Queued backwards, to show that the phase decides and not the order of the calls. */
    eddy_loop_on_close(loop, on_close, NULL);
    eddy_loop_immediate(loop, say, "check (immediate)");
    eddy_loop_post(loop, say, "poll (message)");
    prepare = eddy_hook_prepare(loop, say, "prepare");
    idle = eddy_hook_idle(loop, say, "idle");
    eddy_loop_pending(loop, say, "pending");
    eddy_timer *timer = eddy_timer_new(loop, on_timer, loop);
    eddy_timer_start(timer, 0, 0);

    eddy_loop_run(loop);

    eddy_timer_free(timer);
    eddy_loop_free(loop);
    return 0;
}
