/* Asking a server, between transactions, what a client has left in its session. */
#ifndef EDDY_PGPOOL_SQL_INQUIRY_H
#define EDDY_PGPOOL_SQL_INQUIRY_H

#include "pgpool/sql/settings.h"

/* What it means if a touched setting turns out to have the server's default value. */
#define EDDY__TOUCH_SET "s"   /* the client chose that value, so it stays in the client's set */
#define EDDY__TOUCH_MAYBE "m" /* it leaves the set */
#define EDDY__TOUCH_RESET "r" /* it should have the client's start-up value instead */

/* Zeroed, it asks nothing. */
typedef struct {
    eddy_buffer touched; /* pairs of a name and one of the above */
    bool all_listed;     /* also whatever pg_settings shows as set in the session */
    uint8_t suspects;    /* kinds of pin to look for */

    /* The answer. */
    eddy_buffer values, defaults;
    uint8_t pins;
} eddy__inquiry;

static inline bool eddy__inquiry_is_empty(const eddy__inquiry *inquiry)
{
    return inquiry->touched.len == 0 && inquiry->suspects == 0;
}

/* Notes a setting that may have changed. False if too many have. */
bool eddy__inquiry_touch(eddy__inquiry *inquiry, const char *name, const char *how);

/* Appends the query and forgets any earlier answer. Finding defaults takes the right to set them,
 * so a query that failed can be tried again without. */
void eddy__inquiry_put_query(eddy__inquiry *inquiry, eddy_buffer *sql, bool find_defaults);

/* Takes the body of one DataRow of the answer. */
void eddy__inquiry_take_row(eddy__inquiry *inquiry, eddy_slice row);

typedef struct {
    eddy__settings **server;        /* all that is set on the server */
    eddy__settings **client;        /* the client's, which lie over `baseline` */
    const eddy__settings *startup;  /* the client's at login */
    const eddy__settings *baseline; /* connect_query's */
} eddy__inquiry_sets;

/* Updates the first two sets from the answer. False, with neither changed, if they would grow too
 * large to carry from server to server. */
bool eddy__inquiry_apply(const eddy__inquiry *inquiry, eddy__inquiry_sets sets);

/* Frees its memory and leaves it asking nothing. */
void eddy__inquiry_clear(eddy__inquiry *inquiry);

#endif
