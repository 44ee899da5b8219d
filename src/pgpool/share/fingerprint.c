#include "pgpool/share/sharing.h"

#include "pgpool/sql/reads.h"

#define QUICK EDDY_MILLISECONDS(5)
#define LEAST_COST EDDY_MICROSECONDS(20)

enum {
    /* A quick run earns one credit and a slow one costs this many. It is also the least for
     * sharing. */
    CREDIT_NEEDED = 8,
    CREDIT_LIMIT = 64,
    /* For each pool on each loop. The least recently used go first. */
    BYTES_LIMIT = 8 * 1024 * 1024,
};

static size_t size_of(size_t text_len)
{
    return sizeof(eddy__fingerprint) + text_len + 1;
}

void eddy__fingerprint_release(eddy__fingerprint *fingerprint)
{
    if (--fingerprint->references > 0)
        return;
    eddy__link_remove(&fingerprint->doubt);
    free(fingerprint->verdict.objection);
    free(fingerprint);
}

static void evict_down_to(eddy__sharing *sharing, size_t bytes)
{
    EDDY__LIST_EACH(&sharing->fingerprints_by_use, eddy__fingerprint, use, fingerprint) {
        if (sharing->fingerprint_bytes <= bytes)
            break;
        sharing->fingerprint_bytes -= size_of(fingerprint->entry.key.len);
        eddy__table_remove(&sharing->fingerprints, &fingerprint->entry);
        eddy__link_remove(&fingerprint->use);
        eddy__fingerprint_release(fingerprint);
    }
}

static eddy__fingerprint *add(eddy__sharing *sharing, eddy_slice text)
{
    eddy__fingerprint *fingerprint = eddy__zalloc(1, size_of(text.len));
    memcpy(fingerprint->text, text.data, text.len);
    fingerprint->references = 1;
    fingerprint->objection = eddy__sql_read_objection(text);

    pthread_mutex_lock(&sharing->lock);
    evict_down_to(sharing, BYTES_LIMIT);
    sharing->fingerprint_bytes += size_of(text.len);
    eddy__table_add(&sharing->fingerprints, &fingerprint->entry,
                    (eddy_slice){fingerprint->text, text.len});
    pthread_mutex_unlock(&sharing->lock);
    return fingerprint;
}

eddy__fingerprint *eddy__fingerprint_of(eddy__sharing *sharing, eddy_slice text)
{
    eddy__fingerprint *fingerprint =
        EDDY__TABLE_FIND(&sharing->fingerprints, text, eddy__fingerprint, entry);
    if (fingerprint == NULL)
        fingerprint = add(sharing, text);
    eddy__link_remove(&fingerprint->use);
    eddy__list_append(&sharing->fingerprints_by_use, &fingerprint->use);
    return fingerprint;
}

void eddy__fingerprints_free(eddy__sharing *sharing)
{
    evict_down_to(sharing, 0);
    eddy__table_free(&sharing->fingerprints);
}

static uint32_t credit_of(const eddy__fingerprint *fingerprint)
{
    return atomic_load_explicit(&fingerprint->credit, memory_order_relaxed);
}

bool eddy__fingerprint_is_quick(const eddy__fingerprint *fingerprint)
{
    return credit_of(fingerprint) >= CREDIT_NEEDED;
}

void eddy__fingerprint_forget_history(eddy__fingerprint *fingerprint)
{
    atomic_store_explicit(&fingerprint->credit, 0, memory_order_relaxed);
}

void eddy__fingerprint_ran(const eddy__sharing *sharing, eddy__fingerprint *fingerprint,
                           eddy_duration took, bool exact, size_t reply_size)
{
    uint32_t credit = credit_of(fingerprint);
    if (reply_size > EDDY__SMALL_REPLY)
        credit = 0;
    else if (took > QUICK + eddy__sharing_lag(sharing)) /* a busy loop is not the server's fault */
        credit -= credit < CREDIT_NEEDED ? credit : CREDIT_NEEDED;
    else if (took <= QUICK)
        credit += credit < CREDIT_LIMIT;
    atomic_store_explicit(&fingerprint->credit, credit, memory_order_relaxed);
    if (took > QUICK)
        return;

    /* Noise only ever adds time, so the estimate falls quickly and rises slowly. */
    eddy_duration cost = fingerprint->cost ? fingerprint->cost : took;
    if (took < cost)
        cost -= (cost - took) / 8;
    else if (exact)
        cost += (took < 2 * cost ? took - cost : cost) / 16;
    fingerprint->cost = cost > LEAST_COST ? cost : LEAST_COST;
}

void eddy__fingerprint_wrote(eddy__sharing *sharing, eddy__fingerprint *fingerprint)
{
    pthread_mutex_lock(&sharing->lock);
    fingerprint->objection = "it tried to write";
    pthread_mutex_unlock(&sharing->lock);
}
