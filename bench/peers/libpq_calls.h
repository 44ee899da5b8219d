/* libpq's calls, for programs that end at any failure. */
#ifndef BENCH_LIBPQ_CALLS_H
#define BENCH_LIBPQ_CALLS_H

#include "programs/query_cases.h"

#include <libpq-fe.h>

#include <err.h>
#include <stdbool.h>

static inline void require(PGconn *connection, bool success)
{
    if (!success)
        errx(1, "libpq failed: %s", PQerrorMessage(connection));
}

/* The PG* variables say where, and which database if `name` is NULL. */
static inline PGconn *connect_to(const char *name)
{
    PGconn *connection = PQsetdb(NULL, NULL, NULL, NULL, name);
    require(connection, PQstatus(connection) == CONNECTION_OK);
    return connection;
}

/* Frees `result`, and carries out a COPY that it begins. */
static inline void finish(PGconn *connection, PGresult *result)
{
    ExecStatusType status = PQresultStatus(result);
    require(connection, status != PGRES_FATAL_ERROR);
    PQclear(result);
    if (status == PGRES_COPY_OUT) {
        for (char *line; PQgetCopyData(connection, &line, false) > 0;)
            PQfreemem(line);
    } else if (status == PGRES_COPY_IN) {
        for (int i = 0; i < COPY_CHUNKS; i++)
            require(connection, PQputCopyData(connection, copy_chunk(), COPY_CHUNK) == 1);
        require(connection, PQputCopyEnd(connection, NULL) == 1);
    }
}

#endif
