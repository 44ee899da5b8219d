/* A tour of the query API, in the database that the PG* variables name. It makes a table "books".
 */
#include <eddy/eddy.h>

#include <stdio.h>

static eddy_status load(eddy_pg *db)
{
    EDDY_TRY(eddy_pg_script(db, EDDY_SQL("CREATE TABLE books (title text, pages int, lent date)")));

    eddy_writer *copy;
    EDDY_TRY(eddy_pg_copy_in(db, EDDY_SQL("COPY books (title, pages) FROM STDIN CSV"), &copy));
    EDDY_TRY(eddy_writer_write(copy, EDDY_LITERAL("Emma,474\nUlysses,730\nCandide,96\n")));
    return eddy_writer_finish(copy);
}

static eddy_status lend(eddy_pg *tx, void *title)
{
    eddy_sql statements[] = {
        EDDY_SQL("UPDATE books SET lent = current_date WHERE title = $1", (const char *)title),
        EDDY_SQL("SELECT pg_notify('loans', $1)", (const char *)title),
    };
    return eddy_pg_batch(tx, statements, 2, NULL);
}

static eddy_status lend_and_hear_of_it(eddy_pg *db)
{
    eddy_pg_listener *loans;
    EDDY_TRY(eddy_pg_listen(db, "loans", &loans));

    const eddy_pg_tx_options options = {.isolation = EDDY_PG_SERIALIZABLE, .retries = 3};
    EDDY_TRY(eddy_pg_transact(db, &options, lend, "Emma"));

    eddy_pg_notification loan;
    EDDY_TRY(eddy_pg_listener_next(loans, &loan));
    printf("lent %s\n", loan.missed ? "perhaps something" : loan.payload);
    eddy_pg_listener_close(loans);
    return EDDY_OK;
}

static eddy_status list_longer_than(eddy_pg *db, int least)
{
    eddy_sql sql =
        EDDY_SQL("SELECT title, pages, lent FROM books WHERE pages > $1 ORDER BY 1", least);
    eddy_pg_rows books;
    EDDY_TRY(eddy_pg_query(db, sql, &books));
    for (size_t i = 0; i < books.count; i++) {
        const char *title;
        int pages;
        eddy_timestamp lent;
        bool at_home;
        EDDY_TRY(EDDY_PG_SCAN(books.items[i], &title, &pages,
                              eddy_pg_nullable(eddy_pg_to_time(&lent), &at_home)));
        printf("%s, %d pages, %s\n", title, pages, at_home ? "at home" : "away");
    }
    return EDDY_OK;
}

static eddy_status count_pages(eddy_pg *db)
{
    int64_t total = 0;
    eddy_pg_cursor *cursor;
    EDDY_TRY(eddy_pg_stream(eddy_pg_replica(db, 0), EDDY_SQL("SELECT pages FROM books"), &cursor));
    for (;;) {
        const eddy_pg_row *book;
        int pages;
        EDDY_TRY(eddy_pg_cursor_next(cursor, &book));
        if (book == NULL)
            break;
        EDDY_TRY(EDDY_PG_GET(book, "pages", &pages));
        total += pages;
    }
    printf("%lld pages in all\n", (long long)total);
    return EDDY_OK;
}

static eddy_status tour(void *db)
{
    EDDY_TRY(load(db));
    EDDY_TRY(lend_and_hear_of_it(db));
    EDDY_TRY(list_longer_than(db, 100));
    EDDY_TRY(count_pages(db));
    return eddy_pg_drain(db);
}

int main(void)
{
    eddy_pg *db;
    eddy_status status = eddy_pg_open(&(eddy_pg_options){.max_connections = 4}, &db);
    if (status == EDDY_OK)
        status = eddy_run(tour, db);
    if (status != EDDY_OK)
        fprintf(stderr, "%s\n", eddy_last_error());
    eddy_pg_free(db);
    return status != EDDY_OK;
}
