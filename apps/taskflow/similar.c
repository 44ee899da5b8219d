#include "similar.h"

#define MAX_LENGTH 64

struct word {
    int length;
    uint32_t letters[MAX_LENGTH];
};

static int least(int a, int b)
{
    return a < b ? a : b;
}

/* The distance, or at least `limit` as soon as it is sure to reach that. */
static int levenshtein(const struct word *a, const struct word *b, int limit)
{
    int row[MAX_LENGTH + 1] = {0};
    for (int j = 0; j <= b->length; j++)
        row[j] = j;
    for (int i = 0; i < a->length; i++) {
        int diagonal = row[0]++;
        int best = row[0];
        for (int j = 0; j < b->length; j++) {
            int replaced = diagonal + (a->letters[i] != b->letters[j]);
            diagonal = row[j + 1];
            row[j + 1] = least(replaced, least(row[j], diagonal) + 1);
            best = least(best, row[j + 1]);
        }
        if (best >= limit)
            return limit;
    }
    return row[b->length];
}

/* Pairs arrive ordered by a and b, so of equal distances the earlier stays ahead. */
static void insert_pair(struct similar *similar, struct pair pair)
{
    if (similar->pair_count < MAX_PAIRS)
        similar->pair_count++;
    size_t place = similar->pair_count - 1;
    for (; place > 0 && similar->pairs[place - 1].distance > pair.distance; place--)
        similar->pairs[place] = similar->pairs[place - 1];
    similar->pairs[place] = pair;
}

eddy_status find_similar(void *arg)
{
    struct similar *similar = arg;
    const struct title *titles = similar->titles;
    eddy_arena *arena = eddy_arena_new();
    struct word *words = eddy_arena_zalloc(arena, similar->title_count, sizeof(*words));
    for (size_t i = 0; i < similar->title_count; i++) {
        struct word *word = &words[i];
        eddy_slice rest = titles[i].text;
        while (word->length < MAX_LENGTH && eddy_utf8_next(&rest, &word->letters[word->length]))
            word->length++;
    }

    int limit = MAX_LENGTH + 1;
    for (size_t a = 0; a < similar->title_count; a++) {
        for (size_t b = a + 1; b < similar->title_count; b++) {
            int distance = levenshtein(&words[a], &words[b], limit);
            if (distance < limit)
                insert_pair(similar, (struct pair){titles[a].task_id, titles[b].task_id, distance});
            if (similar->pair_count == MAX_PAIRS)
                limit = similar->pairs[MAX_PAIRS - 1].distance;
        }
    }
    eddy_arena_free(arena);
    return EDDY_OK;
}
