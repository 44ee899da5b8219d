/* Typed settings from the environment.
 *
 *     static int64_t workers;
 *     static const eddy_setting settings[] = {
 *         {"WORKERS", "jobs at once", "4", .integer = &workers, .min = 1, .max = 64},
 *         {0},
 *     };
 *
 * A variable that is empty counts as unset. White space around anything but text is ignored. */
#ifndef EDDY_ENV_H
#define EDDY_ENV_H

#include <eddy/arena.h>
#include <eddy/buffer.h>
#include <eddy/clock.h>

typedef struct {
    const char *name; /* NULL ends a list of settings */
    const char *help;
    const char *fallback; /* read in place of an unset variable; NULL leaves the target as it is */
    bool required;

    /* The target. Set exactly one. */
    const char **text;
    int64_t *integer;
    int64_t *bytes;           /* "4096", "64K", "10MiB", "2G", in powers of 1,024 */
    eddy_duration *duration;  /* "250ms", "1.5s", "2m", "1h"; a bare number is seconds */
    bool *flag;               /* 1, true, yes or on; 0, false, no or off */
    int *choice;              /* the index in `one_of`, whatever the letter case */
    const char *const **list; /* the comma-separated items that are not blank, ended by NULL */

    /* Inclusive bounds on a number or on the bytes of a text. With both zero there are none; a
     * `max` below `min` sets no upper bound. */
    int64_t min, max;
    const char *const *one_of; /* ended by NULL */

    /* Called for a text and for each item of a list. Returns NULL or a static "must be ...". */
    const char *(*check)(const char *text);
} eddy_setting;

/* Reads every setting into its target. Texts and lists belong to `arena`.
 *
 * EDDY_EINVAL  the message names the first bad variable, and never shows its value */
EDDY_MUST_CHECK eddy_status eddy_env_read(eddy_arena *arena, const eddy_setting *settings);

/* Appends a line of help for each setting. */
void eddy_env_describe(const eddy_setting *settings, eddy_buffer *out);

#endif
