#include "diagnose/stack.h"

#include <errno.h>
#include <execinfo.h>
#include <sys/prctl.h>
#include <ucontext.h>

enum {
    HANDLER_FRAMES = 8 /* at most, with a sanitizer's */
};

void eddy__stack_handle_signal(int number, void (*handler)(int, siginfo_t *, void *context))
{
    /* The first call loads the unwinder, which a handler may not do. Later ones take no lock. */
    void *first;
    backtrace(&first, 1);
    struct sigaction action = {.sa_sigaction = handler,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigaction(number, &action, NULL);
}

static void name_owner(eddy__stack *stack, const eddy__task_info *task)
{
    const char *name = task->context->route ? task->context->route : task->name;
    size_t len = name ? strnlen(name, sizeof(stack->owner) - 1) : 0;
    memcpy(stack->owner, name ? name : "", len);
    stack->owner[len] = '\0';
}

static uintptr_t interrupted_address(const ucontext_t *context)
{
#ifdef __x86_64__
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
#else
    return context->uc_mcontext.pc;
#endif
}

/* This uses the unwind tables, since the system's libraries keep no frame pointers. */
void eddy__stack_of_signal(eddy__stack *stack, const void *context)
{
    int saved_errno = errno;
    const eddy_task *running = eddy_task_current();
    if (running) {
        eddy__task_info task = eddy__task_describe(running);
        name_owner(stack, &task);
    } else {
        prctl(PR_GET_NAME, stack->owner);
    }

    void *found[HANDLER_FRAMES + EDDY__STACK_DEPTH];
    int count = backtrace(found, EDDY__COUNT(found)), top = 0;
    uintptr_t interrupted = interrupted_address(context);
    while (top < count && (uintptr_t)found[top] != interrupted)
        top++;
    /* ThreadSanitizer puts a handler off, so the context no longer matches the stack. */
    top = top < count ? top : 0;
    stack->frames[0] = count > 0 ? (uintptr_t)found[top] : interrupted;
    stack->depth = 1;
    for (int i = top + 1; i < count && stack->depth < EDDY__STACK_DEPTH; i++)
        stack->frames[stack->depth++] = (uintptr_t)found[i] - 1;
    errno = saved_errno;
}

__attribute__((no_sanitize("address"))) void eddy__stack_of_task(eddy__stack *stack,
                                                                 const eddy__task_info *task)
{
    typedef struct frame {
        const struct frame *caller;
        uintptr_t return_address;
    } frame;
    name_owner(stack, task);
    stack->depth = 0;
    uintptr_t low = (uintptr_t)task->stack_low, high = (uintptr_t)task->stack_high - sizeof(frame);
    for (const frame *at = task->frame; at != NULL && stack->depth < EDDY__STACK_DEPTH;
         at = at->caller) {
        if ((uintptr_t)at < low || (uintptr_t)at > high || (uintptr_t)at % sizeof(void *) != 0)
            break;
        stack->frames[stack->depth++] = at->return_address - 1;
        low = (uintptr_t)(at + 1);
    }
}
