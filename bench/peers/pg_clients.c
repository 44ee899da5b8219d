/* Load for poolers where pgbench cannot serve: it stays connected between rounds, waits with epoll,
 * and speaks COPY. Each client sends its next query as soon as it has an answer.
 *
 * SQL         with a parameter from 1 to KEYS, unless that is 0
 * CLIENTS     how many
 * DATABASES   spreads them over PGDATABASE followed by 0, 1 and so on
 * STATEMENTS  gives the SQL so many spellings, which are dealt out to the clients
 * PREPARED    prepares them first
 * RECONNECT   connects anew for each query */
#include "peers/libpq_calls.h"
#include "programs/rounds.h"

#include <sys/epoll.h>

struct client {
    PGconn *connection;
    long number, sent;
    double since;
};

static const char *sql;
static long keys, client_count, databases, spellings_each, prepared, reconnect;
static int poller;

static long setting(const char *name)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

struct statement {
    char name[32], text[8192];
};

static struct statement statement_for(const struct client *client, long turn)
{
    struct statement statement;
    long spelling = spellings_each ? client->number * spellings_each + turn % spellings_each : 0;
    snprintf(statement.name, sizeof(statement.name), "s%ld", spelling);
    snprintf(statement.text, sizeof(statement.text), spelling ? "%s LIMIT %ld" : "%s", sql,
             spelling);
    return statement;
}

static void client_connect(struct client *client)
{
    char name[80];
    if (databases)
        snprintf(name, sizeof(name), "%s%ld", getenv("PGDATABASE"), client->number % databases);
    PGconn *connection = client->connection = connect_to(databases ? name : NULL);
    for (long turn = 0; prepared && (turn == 0 || turn < spellings_each); turn++) {
        struct statement statement = statement_for(client, turn);
        finish(connection, PQprepare(connection, statement.name, statement.text, 0, NULL));
    }
    struct epoll_event event = {EPOLLIN, {.ptr = client}};
    if (epoll_ctl(poller, EPOLL_CTL_ADD, PQsocket(connection), &event) != 0)
        err(1, "epoll_ctl");
}

static void client_send(struct client *client)
{
    if (reconnect) {
        PQfinish(client->connection);
        client_connect(client);
    }
    char key[24];
    snprintf(key, sizeof(key), "%ld", keys ? 1 + random() % keys : 0);
    const char *values[] = {key};
    struct statement statement = statement_for(client, client->sent++);
    PGconn *to = client->connection;
    int count = keys > 0;
    require(to, prepared
                    ? PQsendQueryPrepared(to, statement.name, count, values, NULL, NULL, 0)
                    : PQsendQueryParams(to, statement.text, count, NULL, values, NULL, NULL, 0));
}

/* True once the answer is whole. */
static bool client_receive(struct client *client)
{
    require(client->connection, PQconsumeInput(client->connection));
    while (!PQisBusy(client->connection)) {
        PGresult *result = PQgetResult(client->connection);
        if (result == NULL)
            return true;
        finish(client->connection, result);
    }
    return false;
}

static void run_round(struct round *round, struct client *clients)
{
    for (long i = 0; i < client_count; i++) {
        clients[i].since = seconds_now();
        client_send(&clients[i]);
    }
    for (long busy = client_count; busy > 0;) {
        struct epoll_event events[256];
        int ready = epoll_wait(poller, events, 256, -1);
        for (int i = 0; i < ready; i++) {
            struct client *client = events[i].data.ptr;
            if (!client_receive(client))
                continue;
            if (round_count(round, &client->since))
                client_send(client);
            else
                busy--;
        }
    }
}

int main(void)
{
    sql = getenv("SQL");
    client_count = setting("CLIENTS");
    if (sql == NULL || client_count < 1)
        errx(2, "SQL and CLIENTS are required");
    keys = setting("KEYS");
    databases = setting("DATABASES");
    spellings_each = setting("STATEMENTS") / client_count;
    prepared = setting("PREPARED");
    reconnect = setting("RECONNECT");
    poller = epoll_create1(0);

    struct client *clients = calloc((size_t)client_count, sizeof(*clients));
    for (long i = 0; i < client_count; i++) {
        clients[i].number = i;
        client_connect(&clients[i]);
    }
    for (struct round round = {0}; round_next(&round);)
        run_round(&round, clients);
    free(clients);
    return 0;
}
