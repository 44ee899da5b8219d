/* The statements that the pool has prepared on one server, least recently used out first. */
#ifndef EDDY_PGPOOL_SESSION_CACHE_H
#define EDDY_PGPOOL_SESSION_CACHE_H

#include "base/list.h"
#include "pgpool/session/statement.h"

/* Zeroed, it is empty. */
typedef struct {
    eddy__table entries;
    eddy__list by_use;
    uint32_t last_number;
    uint32_t limit; /* as of the last eddy__cache_make_room() */
    /* Close messages that the server is owed. They wait until nothing is outstanding there, because
     * a server skips whatever follows an error. */
    eddy_buffer closes;
    uint32_t close_count;
} eddy__statement_cache;

typedef struct {
    char text[32];
} eddy__server_name;

/* What statement `number` is called on a server. Number 0 is the unnamed statement. */
eddy_slice eddy__server_name_of(uint32_t number, eddy__server_name *storage);

/* Whether a client that used this name could reach a statement of the pool's. */
bool eddy__is_server_name(eddy_slice name);

/* The number under which the server has `statement` with the shape that its client knows, or 0. */
uint32_t eddy__cache_find(eddy__statement_cache *cache, const eddy__statement *statement);

/* Makes room for one more within `limit`, and gives a number to prepare it under. Once the server
 * has described the statement, it is added. */
uint32_t eddy__cache_make_room(eddy__statement_cache *cache, uint32_t limit);
void eddy__cache_add(eddy__statement_cache *cache, eddy__atom *key, eddy__atom *shape,
                     uint32_t number);

/* Evicts all but `keep` statements. */
void eddy__cache_trim(eddy__statement_cache *cache, uint32_t keep);

void eddy__cache_owe_close(eddy__statement_cache *cache, eddy_slice name);

/* Moves the Close messages that are owed to `out`, and returns how many they are. */
uint32_t eddy__cache_take_closes(eddy__statement_cache *cache, eddy_buffer *out);

/* For when the server has dropped every statement. It also frees the memory. */
void eddy__cache_clear(eddy__statement_cache *cache);

/* A Bind of the portal and arguments in `bind`, to another statement. `more` bytes of arguments are
 * yet to be streamed. */
void eddy__put_renamed_bind(eddy_buffer *out, const eddy__pg_bind *bind, eddy_slice name,
                            size_t more);

#endif
