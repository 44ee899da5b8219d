#include "client/worker.h"

#include "catalog/catalog.h"
#include "client/client.h"

#include <sys/param.h>

enum {
    DEFAULT_THREAD_LIMIT = 4
};

static struct worker *workers;
static unsigned worker_count;
static eddy_threads *threads;
static eddy_loop *main_loop;
static _Thread_local struct worker *current;

static eddy_status start_worker(eddy_loop *loop, unsigned index, void *config)
{
    current = &workers[index];
    *current = (struct worker){.loop = loop, .index = index, .config = config_retain(config)};
    return EDDY_OK;
}

static void finish_worker(eddy_loop *loop, unsigned index, void *unused)
{
    (void)loop, (void)unused;
    eddy__table_free(&workers[index].clients);
    config_release(workers[index].config);
}

eddy_status workers_start(const struct config *config)
{
    main_loop = eddy_loop_current();
    worker_count = (unsigned)config->settings.threads;
    if (worker_count == 0)
        worker_count = MIN(eddy_usable_cores(), DEFAULT_THREAD_LIMIT);
    workers = eddy__zalloc(worker_count, sizeof(*workers));
    eddy_threads_options options = {
        .count = worker_count,
        .name = "eddypool",
        .start = start_worker,
        .finish = finish_worker,
        .arg = (void *)config,
    };
    return eddy_threads_start(&options, &threads);
}

void workers_join(void)
{
    eddy_threads_stop(threads);
    eddy_threads_join(threads);
    threads = NULL;
}

struct round {
    void (*run)(struct worker *worker, void *arg);
    eddy_callback done;
    void *arg;
};

static void run_round(eddy_loop *loop, unsigned index, void *arg)
{
    (void)loop;
    const struct round *round = arg;
    if (round->run != NULL)
        round->run(&workers[index], round->arg);
}

static void end_round(void *arg)
{
    struct round *round = arg;
    if (round->done != NULL)
        round->done(round->arg);
    free(round);
}

void workers_run(void (*run)(struct worker *worker, void *arg), eddy_callback done, void *arg)
{
    struct round *round = EDDY__NEW(struct round);
    *round = (struct round){run, done, arg};
    eddy_threads_broadcast(threads, run_round, end_round, round);
}

static void adopt_config(struct worker *worker, void *unused)
{
    (void)unused;
    config_release(worker->config);
    worker->config = config_retain(catalog_lock()->config);
    catalog_unlock();
    if (worker->index == 0)
        catalog_open_standing_pools();
    CLIENTS_EACH(worker, client)
        client_reconfigure(client);
}

void workers_configure(void)
{
    workers_run(adopt_config, NULL, NULL);
}

eddy_threads *workers_threads(void)
{
    return threads;
}

eddy_loop *workers_main_loop(void)
{
    return main_loop;
}

unsigned workers_count(void)
{
    return worker_count;
}

struct worker *worker_at(unsigned index)
{
    return &workers[index];
}

struct worker *worker_current(void)
{
    return current;
}
