#include "config/spelling.h"

#include "base/ascii.h"

#include <sys/param.h>

enum {
    LONGEST_WORD = 48
};

/* Insertions, deletions and replacements, ignoring letter case. */
static size_t edit_distance(eddy_slice a, eddy_slice b)
{
    size_t row[LONGEST_WORD + 1];
    for (size_t j = 0; j <= b.len; j++)
        row[j] = j;
    for (size_t i = 0; i < a.len; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b.len; j++) {
            size_t replaced =
                diagonal + (eddy__ascii_lower(a.data[i]) != eddy__ascii_lower(b.data[j]));
            diagonal = row[j + 1];
            row[j + 1] = MIN(replaced, MIN(row[j], diagonal) + 1);
        }
    }
    return row[b.len];
}

void spelling_consider(struct spelling *spelling, const char *word)
{
    if (spelling->typed.len > LONGEST_WORD)
        return;
    size_t distance = edit_distance(eddy_slice_of(word), spelling->typed);
    bool close = distance <= MAX(2, MAX(spelling->typed.len, strlen(word)) * 2 / 5);
    if (close && (spelling->best == NULL || distance < spelling->distance)) {
        spelling->best = word;
        spelling->distance = distance;
    }
}
