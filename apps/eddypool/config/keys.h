/* The one description of every key. It drives parsing, SHOW CONFIG, SET, reload and the reference
 * page. */
#ifndef EDDYPOOL_CONFIG_KEYS_H
#define EDDYPOOL_CONFIG_KEYS_H

#include "config/settings.h"

enum key_type {
    KEY_TEXT,    /* const char * */
    KEY_NUMBER,  /* int */
    KEY_SWITCH,  /* bool */
    KEY_SECONDS, /* eddy_duration */
    KEY_CHOICE,  /* int */
};

enum key_flag {
    KEY_FIXED = 1 << 0,     /* a change needs a restart */
    KEY_NO_EFFECT = 1 << 1, /* accepted for PgBouncer's sake */
    KEY_OWN = 1 << 2,       /* PgBouncer does not have it */
    KEY_LOGIN = 1 << 3,     /* the login rules are built from it */
    KEY_SECRET = 1 << 4,    /* only administrators see its value */
};

struct choice {
    const char *name;
    int value;
};

struct key {
    const char *name;
    size_t offset;
    enum key_type type;
    const char *fallback; /* the default, as a file would spell it; NULL for unset */
    const char *meaning;
    unsigned flags;
    int least, most;              /* for numbers; `most` is INT_MAX if left at zero */
    const struct choice *choices; /* ends with a NULL name */
};

/* The keys of one section, and the size of the struct that they fill. */
struct key_table {
    const char *section;
    size_t size;
    const struct key *keys;
    size_t count;
};

extern const struct key_table setting_keys, database_keys, user_keys, peer_keys;
extern const struct choice pool_modes[], load_balance_modes[];

#define KEYS_EACH(table, item)                                                                     \
    for (const struct key *item = (table)->keys; item < (table)->keys + (table)->count; item++)

#endif
