#include "pgpool/supply/host.h"
#include "pgpool/supply/member.h"
#include "pgpool/supply/monitor.h"
#include "pgpool/supply/shelf.h"

/* A login this slow has its host probed, in case only that one connection is stuck. At twice
 * this it gives way to another host of the list. */
static const eddy_duration SLOW_LOGIN = EDDY_SECONDS(1);

static void settle_member(eddy__member *member)
{
    const eddy__branch *branch = member->shelf->branch;
    bool overdue =
        branch->drain_deadline != 0 && eddy__shelf_now(member->shelf) >= branch->drain_deadline;
    if (member->killed) {
        eddy__member_revoke(member, member->killed);
    } else if (overdue) {
        eddy__member_revoke(member, "server shutting down");
    } else if (member->state == EDDY__MEMBER_IDLE || member->state == EDDY__MEMBER_LOGIN) {
        const char *reason = eddy__member_close_reason(member);
        if (reason)
            eddy__member_close(member, reason, 0);
        else if (member->state == EDDY__MEMBER_IDLE &&
                 member->heard_at < member->uplink.host->faulted_at)
            eddy__member_call_roll(member);
    }
}

void eddy__shelf_settle(eddy__shelf *shelf)
{
    eddy__branch *branch = shelf->branch;
    bool changed = atomic_exchange(&shelf->unsettled, false);
    if (eddy__branch_is_ending(branch))
        eddy__shelf_fail_waiters(shelf, EDDY_NEVER, EDDY_ECLOSED,
                                 branch->freed ? "database removed" : "server shutting down");
    else if (branch->kill_reason)
        eddy__shelf_fail_waiters(shelf, branch->killed_at, EDDY_ECLOSED, branch->kill_reason);

    /* A closed member stays on the list until a later pass, so callbacks cannot upset this. */
    EDDY__LIST_EACH(&shelf->members, eddy__member, shelf_link, member)
        settle_member(member);
    if (branch->drain_deadline > eddy__shelf_now(shelf))
        eddy__shelf_wake_at(shelf, branch->drain_deadline);
    if (changed && shelf->source->index == EDDY__SOURCE_PRIMARY) {
        eddy__monitors_review(branch);
        eddy__shelf_keep_minimum(shelf);
    }
}

static void report_leak(eddy__member *member, eddy_duration held)
{
    eddy__server *server = &member->uplink.server;
    eddy_buffer who = {0};
    eddy_buffer statement = {0};
    if (server->holder_handler && server->holder_handler->describe &&
        server->holder_handler->describe(server->holder, &who, &statement)) {
        eddy_buffer report = {0};
        eddy_buffer_printf(&report, "held for %.1f s by %s; last statement: %s", (double)held / 1e9,
                           eddy_buffer_text(&who),
                           statement.len ? eddy_buffer_text(&statement) : "none");
        eddy__member_log(member, EDDY_LOG_WARNING, "possible connection leak: %s",
                         eddy_buffer_text(&report));
        eddy__member_emit(member, EDDY__POOL_LEAK, eddy_buffer_text(&report));
        eddy__pool_count(&member->shelf->branch->local, EDDY__COUNT_LEAKS, 1);
        member->leak_reported = true;
        eddy_buffer_free(&report);
    }
    eddy_buffer_free(&who);
    eddy_buffer_free(&statement);
}

static void look_after_idle(eddy__member *member, eddy_instant now)
{
    const eddy__source *source = member->source;
    const eddy__pool_options *options = &member->shelf->branch->options;
    const char *reason = eddy__member_close_reason(member);
    if (reason == NULL && now >= eddy__deadline_after(member->released_at, options->idle_timeout) &&
        (source->pool->dormant || source->live > options->min_size))
        reason = "server idle timeout";
    if (reason)
        eddy__member_close(member, reason, 0);
}

static void look_after_login(eddy__member *member, eddy_duration age)
{
    if (age < SLOW_LOGIN)
        return;
    eddy__host_note_delay(member->uplink.host);
    if (age >= 2 * SLOW_LOGIN &&
        eddy__hosts_have_trusted(member->uplink.route, member->source->index))
        eddy__member_close(member, "connect timeout", 0);
}

static void shelf_upkeep(eddy__shelf *shelf)
{
    const eddy__pool_options *options = &shelf->branch->options;
    eddy_instant now = eddy__shelf_now(shelf);
    uint32_t due_for_check = 0;
    EDDY__LIST_EACH(&shelf->members, eddy__member, shelf_link, member) {
        eddy__member_report_answers(member);
        if (member->state == EDDY__MEMBER_IDLE)
            look_after_idle(member, now);
        if (member->state == EDDY__MEMBER_IDLE && eddy__member_is_due_for_check(member))
            due_for_check++;
        if (member->state == EDDY__MEMBER_LENT && !member->leak_reported &&
            now >= eddy__deadline_after(member->lent_at, options->leak_threshold))
            report_leak(member, now - member->lent_at);
        if (member->state == EDDY__MEMBER_LOGIN && member->uplink.dial)
            look_after_login(member, now - member->opened_at);
    }
    EDDY__PUBLISH(shelf->due_for_check, due_for_check);
    eddy__shelf_keep_minimum(shelf);
    if (!eddy__list_is_empty(&shelf->waiters) || !eddy__list_is_empty(&shelf->idle) ||
        shelf->source->claiming)
        eddy__shelf_defer(shelf);
}

void eddy__branch_upkeep(eddy__branch *branch)
{
    eddy__branch_refresh(branch);
    for (unsigned i = 0; i < EDDY__SOURCE_LIMIT; i++) {
        if (branch->shelves[i])
            shelf_upkeep(branch->shelves[i]);
    }
    eddy__monitors_start(branch);
}
