/* The catalog is asked about many statements at once, through a session of the pool's own, while
 * their requests go on unshared or under the verdict that they still have. */
#include "pgpool/share/sharing.h"

#include <eddy/log.h>

#define VERDICT_LIFE EDDY_SECONDS(3)
#define RENEW_AFTER EDDY_SECONDS(2)
#define HEARING_GAP EDDY_MILLISECONDS(20)
#define HEARING_GAP_AFTER_FAILURE EDDY_SECONDS(5)

enum {
    /* Of statements in one question. It bounds the time for which the loop is busy with it. */
    HEARING_BYTES = 128 * 1024
};

struct eddy__hearing {
    eddy__sharing *sharing;
    eddy__session *session;
    eddy__catalog_check *check;
    eddy__fingerprint **fingerprints;
    size_t count;
    eddy_instant asked_at;
    uint64_t epoch;
    eddy_buffer query, reply;
    eddy__deferred step;
    bool answered, failed;
};

static _Atomic uint64_t catalog_epoch;

void eddy__reads_distrust_catalog(void)
{
    atomic_fetch_add(&catalog_epoch, 1);
}

static bool is_younger(const eddy__sharing *sharing, const eddy__fingerprint *fingerprint,
                       eddy_duration age)
{
    eddy_instant judged_at = atomic_load_explicit(&fingerprint->judged_at, memory_order_relaxed);
    return judged_at != 0 && eddy__sharing_now(sharing) - judged_at < age &&
           fingerprint->judged_epoch == catalog_epoch;
}

bool eddy__verdict_holds(const eddy__sharing *sharing, const eddy__fingerprint *fingerprint)
{
    return is_younger(sharing, fingerprint, VERDICT_LIFE);
}

static void pronounce(struct eddy__hearing *hearing, eddy__fingerprint *fingerprint)
{
    eddy__verdict verdict = eddy__catalog_check_verdict(hearing->check, fingerprint->entry.key);
    pthread_mutex_lock(&hearing->sharing->lock);
    free(fingerprint->verdict.objection);
    fingerprint->verdict = verdict;
    fingerprint->judged_at = hearing->asked_at;
    pthread_mutex_unlock(&hearing->sharing->lock);
    fingerprint->judged_epoch = hearing->epoch;
    /* Only company shows its true cost, so a statement that seemed dear is given another try. */
    if (fingerprint->cost > EDDY__CHEAP_READ / 2)
        fingerprint->cost = EDDY__CHEAP_READ / 2;
}

static void end_hearing(struct eddy__hearing *hearing)
{
    for (size_t i = 0; i < hearing->count; i++) {
        if (hearing->answered && !hearing->failed)
            pronounce(hearing, hearing->fingerprints[i]);
        hearing->fingerprints[i]->being_judged = false;
        eddy__fingerprint_release(hearing->fingerprints[i]);
    }
    hearing->sharing->hearing = NULL;
    eddy__deferred_cancel(&hearing->step);
    eddy__session_free(hearing->session);
    eddy__catalog_check_free(hearing->check);
    eddy_buffer_free(&hearing->query);
    eddy_buffer_free(&hearing->reply);
    free(hearing->fingerprints);
    free(hearing);
}

static void schedule(eddy__sharing *sharing);

static void step(eddy__deferred *deferred)
{
    struct eddy__hearing *hearing = EDDY__OWNER(deferred, struct eddy__hearing, step);
    eddy__sharing *sharing = hearing->sharing;
    if (!hearing->answered) {
        bool blocked;
        eddy_buffer_consume(
            &hearing->query,
            eddy__session_feed(hearing->session, eddy_buffer_slice(&hearing->query), &blocked));
        return;
    }
    sharing->next_hearing_at =
        eddy__sharing_now(sharing) + (hearing->failed ? HEARING_GAP_AFTER_FAILURE : HEARING_GAP);
    end_hearing(hearing);
    schedule(sharing);
}

static void take_step(void *owner)
{
    struct eddy__hearing *hearing = owner;
    eddy__defer(eddy__sharing_loop(hearing->sharing), &hearing->step, step);
}

static void log_failure(const struct eddy__hearing *hearing, eddy_slice body)
{
    eddy__pg_error error = {0};
    eddy__pg_decode_error(body, &error);
    eddy_log(EDDY_LOG_WARNING, "%s: reads are not shared, because the catalog cannot be read: %.*s",
             eddy__pool_database_name(hearing->sharing->desk->local->pool),
             EDDY_SLICE_ARGS(error.message));
}

static bool on_reply(void *owner, eddy_slice bytes)
{
    struct eddy__hearing *hearing = owner;
    eddy_buffer_append(&hearing->reply, bytes);
    eddy_slice rest = eddy_buffer_slice(&hearing->reply);
    for (eddy__pg_message message; eddy__pg_next(&rest, &message);) {
        if (message.type == 'D')
            eddy__catalog_check_take_row(hearing->check, message.body);
        if (message.type == 'E')
            log_failure(hearing, message.body);
        hearing->failed |= message.type == 'E';
        hearing->answered |= message.type == 'Z';
    }
    eddy_buffer_consume(&hearing->reply, hearing->reply.len - rest.len);
    if (hearing->answered)
        take_step(hearing);
    return true;
}

static void on_end(void *owner, const eddy__session_end *end)
{
    (void)end;
    struct eddy__hearing *hearing = owner;
    hearing->answered = hearing->failed = true;
    take_step(hearing);
}

static void gather_doubts(struct eddy__hearing *hearing)
{
    eddy_buffer held = {0};
    size_t bytes = 0;
    EDDY__LIST_EACH(&hearing->sharing->doubts, eddy__fingerprint, doubt, fingerprint) {
        if (bytes >= HEARING_BYTES)
            break;
        bytes += fingerprint->entry.key.len;
        eddy__link_remove(&fingerprint->doubt);
        eddy__fingerprint_hold(fingerprint)->being_judged = true;
        eddy__catalog_check_add(hearing->check, fingerprint->entry.key);
        eddy_buffer_append(&held,
                           (eddy_slice){(const char *)&fingerprint, sizeof(eddy__fingerprint *)});
        hearing->count++;
    }
    hearing->fingerprints = (eddy__fingerprint **)(void *)held.data;
}

static void begin_hearing(eddy__alarm *alarm)
{
    static const eddy__session_handler handler = {
        .on_reply = on_reply, .on_hungry = take_step, .on_end = on_end};
    static const eddy__session_options options = {
        .mode = EDDY__MODE_TRANSACTION, .skip_greeting = true, .query_timeout = VERDICT_LIFE};
    eddy__sharing *sharing = EDDY__OWNER(alarm, eddy__sharing, hearing_alarm);
    if (eddy__list_is_empty(&sharing->doubts))
        return;

    struct eddy__hearing *hearing = sharing->hearing = EDDY__NEW(struct eddy__hearing);
    hearing->sharing = sharing;
    hearing->check = eddy__catalog_check_new();
    hearing->asked_at = eddy__sharing_now(sharing);
    hearing->epoch = catalog_epoch;
    gather_doubts(hearing);

    size_t mark = eddy__pg_begin(&hearing->query, 'Q');
    eddy__catalog_check_put_query(hearing->check, &hearing->query);
    eddy_buffer_append_byte(&hearing->query, '\0');
    eddy__pg_end(&hearing->query, mark);

    hearing->session = eddy__session_new(&(eddy__session_config){.pool = sharing->desk->local->pool,
                                                                 .options = &options,
                                                                 .handler = &handler,
                                                                 .owner = hearing});
    hearing->session->uncounted = true;
    take_step(hearing);
}

static void schedule(eddy__sharing *sharing)
{
    if (sharing->hearing == NULL && !eddy__alarm_is_set(&sharing->hearing_alarm) &&
        !eddy__list_is_empty(&sharing->doubts))
        eddy__alarm_set(eddy__sharing_loop(sharing), &sharing->hearing_alarm,
                        sharing->next_hearing_at, begin_hearing);
}

void eddy__verdict_renew(eddy__sharing *sharing, eddy__fingerprint *fingerprint)
{
    if (fingerprint->being_judged || is_younger(sharing, fingerprint, RENEW_AFTER))
        return;
    if (!eddy__link_is_listed(&fingerprint->doubt))
        eddy__list_append(&sharing->doubts, &fingerprint->doubt);
    schedule(sharing);
}

void eddy__verdicts_stop(eddy__sharing *sharing)
{
    eddy__alarm_stop(&sharing->hearing_alarm);
    if (sharing->hearing != NULL)
        end_hearing(sharing->hearing);
}
