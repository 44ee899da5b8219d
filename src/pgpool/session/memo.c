#include "pgpool/session/memo.h"

#include "base/memory.h"
#include "base/table.h"
#include "loop/loop.h"
#include "pgpool/sql/reads.h"

enum {
    SLOT_COUNT = 1024,
    /* A shorter text is lexed about as quickly as it is found. */
    SHORTEST = 48,
    LONGEST = 64 * 1024,
    /* Of all texts. A fingerprint is at most twice as long as its text. */
    BYTES_LIMIT = 2 * 1024 * 1024,
};

struct note {
    eddy__effects effects; /* never with actions, which would need copying */
    eddy__sql_dialect dialect;
    bool has_effects;
    eddy_slice fingerprint;
    size_t len;
    char sql[];
};

struct memo {
    struct note *slots[SLOT_COUNT];
    size_t bytes;
};

static void empty_slot(struct memo *memo, struct note **slot)
{
    if (*slot == NULL)
        return;
    memo->bytes -= (*slot)->len;
    free((char *)(*slot)->fingerprint.data);
    free(*slot);
    *slot = NULL;
}

static void destroy(void *state)
{
    struct memo *memo = state;
    for (size_t i = 0; i < SLOT_COUNT; i++)
        empty_slot(memo, &memo->slots[i]);
}

/* A new text takes the slot from the one that had it. NULL if it is not to be kept. */
static struct note *note_of(eddy_slice sql)
{
    static eddy__local_key key = {.size = sizeof(struct memo), .destroy = destroy};
    if (sql.len < SHORTEST || sql.len > LONGEST)
        return NULL;
    struct memo *memo = eddy__loop_local(eddy_loop_current(), &key);
    struct note **slot = &memo->slots[eddy__hash(sql) % SLOT_COUNT];
    if (*slot != NULL && eddy_slice_equal(sql, (eddy_slice){(*slot)->sql, (*slot)->len}))
        return *slot;

    empty_slot(memo, slot);
    if (memo->bytes + sql.len > BYTES_LIMIT)
        return NULL;
    memo->bytes += sql.len;
    struct note *note = *slot = eddy__alloc(sizeof(*note) + sql.len);
    *note = (struct note){.len = sql.len};
    memcpy(note->sql, sql.data, sql.len);
    return note;
}

eddy__effects eddy__memo_effects(eddy_slice sql, eddy__sql_dialect dialect)
{
    struct note *note = note_of(sql);
    if (note != NULL && note->has_effects && note->dialect.encoding == dialect.encoding &&
        note->dialect.backslash_escapes == dialect.backslash_escapes)
        return note->effects;
    eddy__effects effects = eddy__effects_of(sql, dialect);
    if (note != NULL && effects.actions == NULL) {
        note->effects = effects;
        note->dialect = dialect;
        note->has_effects = true;
    }
    return effects;
}

void eddy__memo_put_fingerprint(eddy_buffer *fingerprint, eddy_slice sql)
{
    struct note *note = note_of(sql);
    if (note != NULL && note->fingerprint.data != NULL) {
        eddy_buffer_append(fingerprint, note->fingerprint);
        return;
    }
    size_t start = fingerprint->len;
    eddy__sql_put_fingerprint(fingerprint, sql, (eddy__sql_dialect){0});
    eddy_slice made = eddy_slice_skip(eddy_buffer_slice(fingerprint), start);
    if (note != NULL)
        note->fingerprint = (eddy_slice){eddy__copy(made), made.len};
}
