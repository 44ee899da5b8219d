/* The last words of a process that has crashed.
 *
 * Little here is safe in a signal handler, but nothing is left to lose: the safest part comes
 * first, and an alarm ends the process if the rest hangs. */
#include "base/memory.h"
#include "diagnose/symbols.h"
#include "service/log.h"
#include "service/service.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    PATIENCE_SECONDS = 20
};

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
static struct sigaction earlier_actions[NSIG];

static void *name_frames(void *arg)
{
    const eddy__stack *stack = arg;
    eddy_arena *arena = eddy_arena_new();
    eddy_buffer text = {0};
    eddy__stack_write(stack, eddy__symbols_new(arena), "\n", &text);
    return (void *)eddy_buffer_text(&text);
}

static void report(int number, const siginfo_t *info, const void *context)
{
    char message[128];
    snprintf(message, sizeof(message), info->si_code > 0 ? "crashed: %s at %p" : "crashed: %s",
             sigdescr_np(number), info->si_addr);
    eddy__log_flush();
    eddy__log_last_words(message, NULL);
    eddy__stack stack;
    eddy__stack_of_signal(&stack, context);
    /* Reading debug information takes more stack than a signal handler has. */
    pthread_t thread;
    void *frames;
    if (pthread_create(&thread, NULL, name_frames, &stack) == 0 &&
        pthread_join(thread, &frames) == 0)
        eddy__log_last_words("stack of the crash", frames);
}

static void on_fatal_signal(int number, siginfo_t *info, void *context)
{
    static _Atomic pid_t reporter;
    pid_t first = 0;
    if (atomic_compare_exchange_strong(&reporter, &first, gettid())) {
        alarm(PATIENCE_SECONDS);
        report(number, info, context);
    } else if (first != gettid()) {
        sleep(PATIENCE_SECONDS);
    }
    /* The signal takes its course, so a core is dumped and the parent learns the cause. A fault
     * happens again by itself. */
    sigaction(number, &earlier_actions[number], NULL);
    if (info->si_code <= 0 || number == SIGTRAP)
        raise(number);
}

void eddy__crash_watch(void)
{
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < EDDY__COUNT(fatal_signals); i++)
        sigaction(fatal_signals[i], &action, &earlier_actions[fatal_signals[i]]);
}
