#include "task/overflow.h"

#include "task/fiber.h"
#include "task/task.h"

#include <pthread.h>
#include <signal.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    SIGNAL_STACK_SIZE = 128 * 1024
};

static struct sigaction earlier_action;
static _Thread_local void *signal_stack;

static void report(const eddy__task_info *task)
{
    const char *route = task->context->route;
    const char *parts[] = {"eddy: stack overflow in task \"", task->name, route ? "\" for \"" : "",
                           route ? route : "", "\"; use less stack or raise its stack_size\n"};
    struct iovec line[EDDY__COUNT(parts)];
    for (size_t i = 0; i < EDDY__COUNT(parts); i++)
        line[i] = (struct iovec){(void *)parts[i], strlen(parts[i])};
    (void)!writev(STDERR_FILENO, line, EDDY__COUNT(line));
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    const eddy_task *running = eddy_task_current();
    if (running != NULL) {
        eddy__task_info task = eddy__task_describe(running);
        if ((uintptr_t)task.stack_low - (uintptr_t)info->si_addr <= EDDY__FIBER_GUARD)
            report(&task);
    }
    if (earlier_action.sa_flags & SA_SIGINFO) {
        earlier_action.sa_sigaction(number, info, context);
        return;
    }
    sigaction(number, &earlier_action, NULL);
    raise(number);
}

static void install_handler(void)
{
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &action, &earlier_action);
}

void eddy__overflow_watch(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);

    stack_t present;
    if (sigaltstack(NULL, &present) != 0 || !(present.ss_flags & SS_DISABLE))
        return;
    signal_stack = eddy__alloc(SIGNAL_STACK_SIZE);
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = SIGNAL_STACK_SIZE}, NULL);
}

void eddy__overflow_unwatch(void)
{
    if (signal_stack == NULL)
        return;
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    free(signal_stack);
    signal_stack = NULL;
}
