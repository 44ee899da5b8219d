/* Borrowers on several loops that compete for small pools and now and then behave badly.
 *
 *     crowd_fixture PORT DBNAME USER THREADS POOL_SIZE DATABASE_CAP ROUNDS
 *
 * It aborts if a limit is exceeded or a reply goes astray, and ends when all have had their rounds.
 */
#include <eddy/threads.h>

#include "pgpool/supply/report.h"
#include "pgwire/decode.h"

#include <inttypes.h>
#include <semaphore.h>
#include <stdio.h>

enum {
    POOL_COUNT = 3,
    BORROWERS_PER_LOOP = 9,
    THREAD_LIMIT = 8,
};

typedef struct {
    eddy__waiter waiter;
    eddy__pool_local *local;
    eddy__server *server;
    _Atomic uint32_t *lent;
    unsigned seed, rounds_left;
    char token[16];
    bool saw_token;
} borrower;

static struct {
    eddy__database *database;
    eddy__pool *pools[POOL_COUNT];
    _Atomic uint32_t lent[POOL_COUNT];
    uint32_t pool_size;
    unsigned rounds;
    borrower borrowers[THREAD_LIMIT][BORROWERS_PER_LOOP];
    sem_t finished;
} crowd;

static void borrow(void *arg);

static bool one_in(borrower *self, int chances)
{
    return rand_r(&self->seed) % chances == 0;
}

static void give_back(borrower *self)
{
    --*self->lent;
    if (one_in(self, 100))
        eddy__server_cancel(self->server, NULL);
    if (one_in(self, 1000))
        eddy__database_reconnect(crowd.database);
    if (one_in(self, 300))
        eddy__server_discard(self->server, "test", one_in(self, 2) ? EDDY__DISCARD_BUSY : 0);
    else
        eddy__server_release(self->server, one_in(self, 20));

    if (--self->rounds_left == 0)
        sem_post(&crowd.finished);
    else if (one_in(self, 2))
        borrow(self);
    else
        eddy_loop_immediate(self->local->loop, borrow, self);
}

static size_t on_data(void *owner, eddy_slice bytes)
{
    borrower *self = owner;
    eddy_slice rest = bytes;
    for (eddy__pg_message message; eddy__pg_next(&rest, &message);) {
        eddy_slice value;
        EDDY__ASSERT(message.type != 'E');
        if (message.type == 'D' && eddy__pg_decode_row(message.body, &value, 1))
            self->saw_token = eddy_slice_is(value, self->token);
        if (message.type == 'Z') {
            EDDY__ASSERT(self->saw_token);
            give_back(self);
            break;
        }
    }
    return bytes.len - rest.len;
}

static void on_end(void *owner, eddy_status why)
{
    EDDY__ASSERT(owner == NULL && why == EDDY_OK);
}

static void on_granted(eddy__waiter *waiter, eddy__server *server)
{
    static const eddy__conn_handler handler = {.on_data = on_data, .on_end = on_end};
    borrower *self = EDDY__OWNER(waiter, borrower, waiter);
    uint32_t lent = ++*self->lent;
    EDDY__ASSERT(lent <= crowd.pool_size);
    self->server = server;
    self->saw_token = false;
    char sql[32];
    (void)snprintf(self->token, sizeof(self->token), "%d", rand_r(&self->seed));
    (void)snprintf(sql, sizeof(sql), "SELECT %s", self->token);
    eddy__conn_set_handler(server->conn, &handler, self);
    eddy__pg_put_query(eddy__conn_output(server->conn), eddy_slice_of(sql));
}

static void on_failed(eddy__waiter *waiter, const eddy__refusal *refusal)
{
    (void)waiter;
    eddy__abort(__FILE__, __LINE__, refusal->message);
}

static void borrow(void *arg)
{
    borrower *self = arg;
    eddy__server *server = eddy__pool_acquire(self->local, &self->waiter);
    if (server) {
        on_granted(&self->waiter, server);
    } else if (one_in(self, 20)) {
        eddy__waiter_leave(&self->waiter);
        eddy_loop_immediate(self->local->loop, borrow, self);
    }
}

static eddy_status start_borrowers(eddy_loop *loop, unsigned index, void *arg)
{
    (void)arg;
    for (unsigned i = 0; i < BORROWERS_PER_LOOP; i++) {
        borrower *self = &crowd.borrowers[index][i];
        *self = (borrower){
            .waiter = {.granted = on_granted, .failed = on_failed},
            .local = eddy__pool_local_of(crowd.pools[i % POOL_COUNT]),
            .lent = &crowd.lent[i % POOL_COUNT],
            .seed = index * BORROWERS_PER_LOOP + i,
            .rounds_left = crowd.rounds,
        };
        eddy_loop_immediate(loop, borrow, self);
    }
    return EDDY_OK;
}

static void post_finished(void *arg)
{
    (void)arg;
    sem_post(&crowd.finished);
}

static unsigned number(const char *text)
{
    return (unsigned)strtoul(text, NULL, 10);
}

int main(int argc, char **argv)
{
    EDDY__ASSERT(argc == 8 && number(argv[4]) <= THREAD_LIMIT);
    crowd.pool_size = number(argv[5]);
    crowd.rounds = number(argv[7]);
    sem_init(&crowd.finished, 0, 0);
    crowd.database = eddy__database_new(&(eddy__database_options){
        .name = "crowd",
        .dbname = argv[2],
        .hosts = &(eddy__endpoint){"127.0.0.1", (uint16_t)number(argv[1])},
        .host_count = 1,
        .reset_query = "RESET ALL",
        .max_connections = number(argv[6]),
    });
    for (size_t i = 0; i < POOL_COUNT; i++)
        crowd.pools[i] = eddy__pool_new(crowd.database, argv[3], NULL,
                                        &(eddy__pool_options){.size = crowd.pool_size});

    eddy_threads *threads;
    eddy_threads_options options = {.count = number(argv[4]), .start = start_borrowers};
    EDDY__ASSERT(eddy_threads_start(&options, &threads) == EDDY_OK);
    for (unsigned i = 0; i < options.count * BORROWERS_PER_LOOP; i++)
        sem_wait(&crowd.finished);

    for (size_t i = 0; i < POOL_COUNT; i++) {
        eddy__pool_report report = eddy__pool_report_of(crowd.pools[i]);
        printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
               report.totals[EDDY__COUNT_ASSIGNMENTS], report.totals[EDDY__COUNT_CONNECT_ERRORS],
               report.totals[EDDY__COUNT_HANDOVERS], report.totals[EDDY__COUNT_CONNECTS]);
        eddy__pool_free(crowd.pools[i]);
    }
    eddy__database_free(crowd.database, post_finished, NULL);
    sem_wait(&crowd.finished);
    eddy_threads_stop(threads);
    eddy_threads_join(threads);
    return 0;
}
