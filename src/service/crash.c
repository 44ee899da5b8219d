/* The last words of a process that has crashed.
 *
 * Little here is safe in a signal handler, but nothing is left to lose: the safest part comes
 * first, and an alarm ends the process if the rest hangs. */
#include "base/memory.h"
#include "diagnose/symbols.h"
#include "service/log.h"
#include "service/service.h"

#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    DEPTH_LIMIT = 64,
    PATIENCE_SECONDS = 20,
};

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
static struct sigaction earlier_actions[NSIG];

static struct {
    void *addresses[DEPTH_LIMIT];
    char texts[DEPTH_LIMIT][256];
    const char *frames[DEPTH_LIMIT];
    int depth;
} stack;

static void *name_frames(void *arg)
{
    eddy__symbols *symbols = eddy__symbols_new(eddy_arena_new());
    for (int i = 0; i < stack.depth; i++) {
        const eddy__frame *frame = eddy__symbols_find(symbols, (uintptr_t)stack.addresses[i] - 1);
        snprintf(stack.texts[i], sizeof(stack.texts[i]), "%s (%s:%d)", frame->function, frame->file,
                 frame->line);
        stack.frames[i] = stack.texts[i];
    }
    return arg;
}

static void report(int number, const siginfo_t *info)
{
    char message[128];
    snprintf(message, sizeof(message), info->si_code > 0 ? "crashed: %s at %p" : "crashed: %s",
             sigdescr_np(number), info->si_addr);
    eddy__log_flush();
    eddy__log_last_words(message, NULL, 0);
    stack.depth = backtrace(stack.addresses, DEPTH_LIMIT);
    /* Reading debug information takes more stack than a signal handler has. */
    pthread_t thread;
    if (pthread_create(&thread, NULL, name_frames, NULL) == 0 && pthread_join(thread, NULL) == 0)
        eddy__log_last_words("stack of the crash", stack.frames, (size_t)stack.depth);
}

static void on_fatal_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    static _Atomic pid_t reporter;
    pid_t first = 0;
    if (atomic_compare_exchange_strong(&reporter, &first, gettid())) {
        alarm(PATIENCE_SECONDS);
        report(number, info);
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
