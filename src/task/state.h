/* What the files of this folder share about a task. */
#ifndef EDDY_TASK_STATE_H
#define EDDY_TASK_STATE_H

#include "base/error.h"
#include "loop/loop.h"
#include "task/fiber.h"
#include "task/task.h"

struct eddy_task {
    eddy__link ready;    /* among the tasks that can run */
    eddy__fiber *fiber;  /* NULL until it first runs */
    const char *awaited; /* set from parking until it runs again */
    bool woken, interruptible, canceled, sees_through, cleaning_up, ended, logs_failure;
    eddy_instant deadline, until, parked, started;
    eddy__alarm alarm;

    eddy__link listed; /* among the loop's tasks, or the spare ones */
    eddy_task_fn run;
    void *arg;
    const char *name;
    uint64_t id;
    size_t stack_size;
    eddy_group *group;  /* that it is a child in, or NULL */
    eddy__link sibling; /* in that group */
    eddy__list groups;  /* of its own, while they have children */
    eddy__list owned;   /* newest first */
    eddy__task_context context;

    /* These two outlive the task, for the next one. */
    eddy_arena *arena;
    eddy__error_slot error;
};

struct eddy_group {
    eddy_task *parent;
    eddy__link link;
    eddy__list children;
    bool canceled, awaited;
    eddy_status failure;
    eddy__error_slot error;
};

/* The running task. It aborts if there is none. */
eddy_task *eddy__task_running(void);

/* A task that begins once the caller has waited or returned to the loop. */
eddy_task *eddy__task_queue(const eddy_task_options *options, eddy_task_fn run, void *arg);

/* The steps of a task's end that concern groups, in this order. */
void eddy__group_note_result(eddy_group *group, eddy_status status);
void eddy__group_end_children(eddy_task *parent);
void eddy__group_leave(eddy_task *child);

#endif
