/* The work that queries.c and its peers do alike. */
#ifndef BENCH_QUERY_CASES_H
#define BENCH_QUERY_CASES_H

#define READ_ONE "SELECT id, name FROM items WHERE id = $1"
#define READ_ALL "SELECT id, name FROM items"
#define WRITE_ONE "UPDATE counters SET total = total + 1 WHERE id = $1"
#define COPY_OUT "COPY items TO STDOUT"
#define COPY_IN "COPY sink FROM STDIN WHERE false"

enum {
    ITEMS = 100000,
    BATCH = 20,
    COPY_CHUNK = 50000,
    COPY_CHUNKS = 200,
    COPY_LINE = 100
};

/* COPY_CHUNK bytes of whole lines. */
static inline const char *copy_chunk(void)
{
    static char chunk[COPY_CHUNK];
    for (int i = chunk[0] ? COPY_CHUNK : 0; i < COPY_CHUNK; i++)
        chunk[i] = (i + 1) % COPY_LINE ? 'x' : '\n';
    return chunk;
}

static inline int next_id(void)
{
    static int id;
    return id = (id + 7919) % ITEMS;
}

#endif
