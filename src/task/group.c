#include "task/state.h"

static const char awaited[] = "child tasks";

/* The message is left unset, so that a group costs no more than its few pointers to make. */
static void group_init(eddy_group *group)
{
    memset(group, 0, offsetof(eddy_group, error));
    group->parent = eddy__task_running();
}

eddy_group *eddy_group_new(void)
{
    eddy_group *group = eddy_arena_alloc(eddy_task_arena(), sizeof(*group));
    group_init(group);
    return group;
}

void eddy_group_start(eddy_group *group, const eddy_task_options *options, eddy_task_fn run,
                      void *arg)
{
    eddy_task *parent = group->parent;
    eddy_task *child = eddy__task_queue(options, run, arg);
    if (options == NULL || options->name == NULL)
        child->name = parent->name;
    if (parent->deadline < child->deadline)
        child->deadline = parent->deadline;
    child->canceled = child->canceled || parent->canceled || group->canceled;
    child->context = parent->context;
    child->context.holding_since = 0;
    child->group = group;
    if (eddy__list_is_empty(&group->children))
        eddy__list_append(&parent->groups, &group->link);
    eddy__list_append(&group->children, &child->sibling);
}

void eddy_group_cancel(eddy_group *group)
{
    if (group->canceled)
        return;
    group->canceled = true;
    EDDY__LIST_EACH(&group->children, eddy_task, sibling, child)
        eddy_task_cancel(child);
}

static void await_regardless(eddy_group *group)
{
    while (!eddy__list_is_empty(&group->children)) {
        group->awaited = true;
        eddy__task_park_regardless(awaited);
    }
}

eddy_status eddy_group_wait(eddy_group *group)
{
    EDDY__ASSERT(group->parent == eddy__task_running());
    eddy_status status = EDDY_OK;
    while (status == EDDY_OK && !eddy__list_is_empty(&group->children)) {
        group->awaited = true;
        status = eddy__task_park(awaited);
    }
    eddy_group_cancel(group);
    await_regardless(group);

    /* A child's message says more than ours: it names what the child was waiting for. */
    if (group->failure != EDDY_OK)
        status = eddy_fail(group->failure, "%s", group->error.text);
    group_init(group);
    return status;
}

eddy_status eddy_task_call(const eddy_task_options *options, eddy_task_fn run, void *arg)
{
    eddy_group group;
    group_init(&group);
    eddy_group_start(&group, options, run, arg);
    /* The child has the caller's deadline and is canceled with it, so its result is the call's. */
    await_regardless(&group);
    return group.failure == EDDY_OK ? EDDY_OK : eddy_fail(group.failure, "%s", group.error.text);
}

void eddy__group_note_result(eddy_group *group, eddy_status status)
{
    if (status == EDDY_OK || group->failure != EDDY_OK ||
        (status == EDDY_ECANCELED && group->canceled))
        return;
    group->failure = status;
    group->error = eddy__task_running()->error;
    eddy_group_cancel(group);
}

void eddy__group_end_children(eddy_task *parent)
{
    EDDY__LIST_EACH(&parent->groups, eddy_group, link, group)
        eddy_group_cancel(group);
    while (!eddy__list_is_empty(&parent->groups))
        await_regardless(EDDY__LIST_FIRST(&parent->groups, eddy_group, link));
}

void eddy__group_leave(eddy_task *child)
{
    eddy_group *group = child->group;
    eddy__link_remove(&child->sibling);
    if (!eddy__list_is_empty(&group->children))
        return;
    eddy__link_remove(&group->link);
    if (group->awaited)
        eddy__task_wake(group->parent);
}
