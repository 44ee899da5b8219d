/* The part of "does this only read?" that the catalog decides. It goes by name, across all schemas,
 * so no client's search_path can change the answer. */
#ifndef EDDY_PGPOOL_SQL_CATALOG_H
#define EDDY_PGPOOL_SQL_CATALOG_H

#include <eddy/buffer.h>

/* One question about the names in a number of statements. */
typedef struct eddy__catalog_check eddy__catalog_check;

eddy__catalog_check *eddy__catalog_check_new(void);
void eddy__catalog_check_free(eddy__catalog_check *check);

void eddy__catalog_check_add(eddy__catalog_check *check, eddy_slice sql);

/* The statements to send as one Query, and then the body of each DataRow that they give. */
void eddy__catalog_check_put_query(eddy__catalog_check *check, eddy_buffer *sql);
void eddy__catalog_check_take_row(eddy__catalog_check *check, eddy_slice row);

typedef struct {
    char *objection;    /* NULL if it is safe to run twice; the caller frees it */
    bool needs_primary; /* it reads an unlogged table */
} eddy__verdict;

/* For a statement that was added, once the whole answer has been taken. */
eddy__verdict eddy__catalog_check_verdict(eddy__catalog_check *check, eddy_slice sql);

#endif
