/* The pool of worker processes. A task borrows a worker and talks to it from its own loop. */
#include <eddy/metrics.h>
#include <eddy/threads.h>

#include "process/child.h"
#include "process/worker.h"
#include "stream/stream.h"
#include "task/shared_wait.h"
#include "trace/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEFAULT_QUEUE_LIMIT = 1024,
};

struct worker {
    eddy__link link; /* among the idle ones */
    pid_t pid;       /* 0 while it has no process */
    int fd;
};

struct eddy_workers {
    eddy_workers_options options;
    pthread_mutex_t mutex;
    eddy__list idle; /* those with a process first, the warmest at the front */
    eddy__list queue;
    unsigned queued, running;
    _Atomic unsigned processes;
    _Atomic uint64_t completed, crashed, killed, refused;
    struct worker all[];
};

static void collect(eddy_scrape *scrape, void *pool)
{
    static eddy_metric processes = {EDDY_GAUGE, "worker_processes", .help = "Worker processes."};
    static eddy_metric running = {EDDY_GAUGE, "worker_jobs_running", .help = "Jobs in workers."};
    static eddy_metric queued = {EDDY_GAUGE, "worker_jobs_queued", .help = "Jobs that wait."};
    static eddy_metric jobs = {EDDY_COUNTER, "worker_jobs_total", "Jobs that have ended.",
                               .labels = {"outcome"}};
    eddy_workers_stats stats = eddy_workers_measure(pool);
    eddy_scrape_add(scrape, &processes, NULL, stats.processes);
    eddy_scrape_add(scrape, &running, NULL, stats.running);
    eddy_scrape_add(scrape, &queued, NULL, stats.queued);
    eddy_scrape_add(scrape, &jobs, EDDY_LABELS("completed"), (double)stats.completed);
    eddy_scrape_add(scrape, &jobs, EDDY_LABELS("crashed"), (double)stats.crashed);
    eddy_scrape_add(scrape, &jobs, EDDY_LABELS("killed"), (double)stats.killed);
    eddy_scrape_add(scrape, &jobs, EDDY_LABELS("refused"), (double)stats.refused);
}

eddy_status eddy_workers_new(const eddy_workers_options *options, eddy_workers **workers)
{
    *workers = NULL;
    if (eddy__worker_jobs() == NULL)
        return eddy_fail(EDDY_EINVAL, "main() must call eddy_workers_main() first");
    eddy_workers_options chosen = options ? *options : (eddy_workers_options){0};
    if (chosen.count == 0)
        chosen.count = eddy_usable_cores() > 1 ? eddy_usable_cores() - 1 : 1;
    chosen.queue_limit = chosen.queue_limit ? chosen.queue_limit : DEFAULT_QUEUE_LIMIT;
    chosen.timeout = chosen.timeout ? chosen.timeout : EDDY_SECONDS(30);
    chosen.max_bytes = chosen.max_bytes ? chosen.max_bytes : EDDY__STREAM_DEFAULT_LIMIT;

    eddy_workers *pool = eddy__zalloc(1, sizeof(*pool) + chosen.count * sizeof(struct worker));
    pool->options = chosen;
    pthread_mutex_init(&pool->mutex, NULL);
    for (unsigned i = 0; i < chosen.count; i++)
        eddy__list_append(&pool->idle, &pool->all[i].link);
    eddy_metrics_add_collector(collect, pool);
    *workers = pool;
    return EDDY_OK;
}

void eddy_workers_free(eddy_workers *workers)
{
    if (workers == NULL)
        return;
    EDDY__ASSERT(workers->running == 0);
    eddy_metrics_remove_collector(collect, workers);
    EDDY__LIST_EACH(&workers->idle, struct worker, link, worker) {
        if (worker->pid == 0)
            continue;
        kill(-worker->pid, SIGKILL);
        waitpid(worker->pid, NULL, 0);
        close(worker->fd);
    }
    pthread_mutex_destroy(&workers->mutex);
    free(workers);
}

static eddy_status borrow(eddy_workers *pool, struct worker **worker)
{
    static const char awaited[] = "a free worker";
    EDDY_TRY(eddy__task_may_wait(awaited));
    pthread_mutex_lock(&pool->mutex);
    *worker = EDDY__LIST_FIRST(&pool->idle, struct worker, link);
    if (*worker != NULL) {
        eddy__link_remove(&(*worker)->link);
        pool->running++;
        pthread_mutex_unlock(&pool->mutex);
        return EDDY_OK;
    }
    if (pool->queued >= pool->options.queue_limit) {
        pthread_mutex_unlock(&pool->mutex);
        pool->refused++;
        return eddy_fail(EDDY_EBUSY, "%u jobs are waiting for a worker, which is the limit",
                         pool->options.queue_limit);
    }
    pool->queued++;
    eddy_status status = eddy__shared_park(&pool->queue, &pool->mutex, awaited, worker);
    pthread_mutex_lock(&pool->mutex);
    pool->queued--;
    pthread_mutex_unlock(&pool->mutex);
    return status;
}

static void give_back(eddy_workers *pool, struct worker *worker)
{
    pthread_mutex_lock(&pool->mutex);
    struct worker **wanted = eddy__shared_first(&pool->queue);
    if (wanted != NULL) {
        *wanted = worker;
        eddy__shared_wake_first(&pool->queue);
    } else {
        (worker->pid ? eddy__list_prepend : eddy__list_append)(&pool->idle, &worker->link);
        pool->running--;
    }
    pthread_mutex_unlock(&pool->mutex);
}

static eddy_status start_process(eddy_workers *pool, struct worker *worker)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return eddy_fail_errno(errno, "cannot make a link to a worker");
    const int fds[] = {-1, STDOUT_FILENO, STDERR_FILENO, [EDDY__WORKER_FD] = ends[1]};
    /* This name still means our own program after an upgrade has replaced its file. */
    eddy__spawn spawn = {.program = "/proc/self/exe",
                         .argv = EDDY_ARGV(program_invocation_name, EDDY__WORKER_ARGUMENT),
                         .fds = fds,
                         .fd_count = EDDY__COUNT(fds)};
    eddy_status status = eddy__child_spawn(&spawn);
    close(ends[1]);
    if (status != EDDY_OK) {
        close(ends[0]);
        return status;
    }
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    worker->pid = spawn.pid;
    worker->fd = ends[0];
    pool->processes++;
    return EDDY_OK;
}

/* The caller releases the result. */
static eddy__child *end_process(eddy_workers *pool, struct worker *worker)
{
    eddy__child *child = eddy__child_watch(worker->pid);
    eddy__child_signal(child, SIGKILL);
    close(worker->fd);
    worker->pid = 0;
    pool->processes--;
    return child;
}

struct exchange {
    eddy_task *task;
    eddy_watch *watch;
    bool sent, may_retry;
    uint64_t code;
    eddy_buffer reply;
};

static void on_ready(void *arg, unsigned events)
{
    (void)events;
    eddy__task_wake(((struct exchange *)arg)->task);
}

static eddy_status await_ready(void *arg, unsigned events)
{
    eddy_watch_set(((struct exchange *)arg)->watch, events);
    return eddy__task_park("a worker's job");
}

static eddy_status converse(const eddy_workers *pool, const struct worker *worker, size_t index,
                            eddy_slice input, struct exchange *exchange)
{
    const eddy__worker_link link = {worker->fd, await_ready, exchange};
    exchange->watch = eddy_watch_new(eddy_loop_current(), worker->fd, on_ready, exchange);
    eddy_instant before = eddy_task_tighten_deadline(pool->options.timeout);
    eddy_status status = eddy__worker_send(&link, index, input);
    exchange->sent = status == EDDY_OK;
    if (status == EDDY_OK)
        status = await_ready(exchange, EDDY_READABLE);
    if (status == EDDY_OK)
        status =
            eddy__worker_receive(&link, pool->options.max_bytes, &exchange->code, &exchange->reply);
    eddy_task_restore_deadline(before);
    eddy_watch_free(exchange->watch);
    return status;
}

static eddy_status explain_death(eddy__child *child, const char *job)
{
    eddy_process_exit exit;
    EDDY_TRY(eddy__child_wait(child, &exit));
    if (exit.signal != 0)
        return eddy_fail(EDDY_ECLOSED, "the worker died of signal %d (%s) during job \"%s\"",
                         exit.signal, strsignal(exit.signal), job);
    return eddy_fail(EDDY_ECLOSED, "the worker exited with code %d during job \"%s\"", exit.code,
                     job);
}

static eddy_status run_on(eddy_workers *pool, struct worker *worker, size_t index, eddy_slice input,
                          struct exchange *exchange)
{
    bool fresh = worker->pid == 0;
    EDDY_TRY(fresh ? start_process(pool, worker) : eddy__task_may_wait("a worker's job"));
    eddy_status status = converse(pool, worker, index, input, exchange);
    if (status == EDDY_OK)
        return EDDY_OK;
    eddy__child *child = end_process(pool, worker);
    if (status != EDDY_ECLOSED) {
        pool->killed++;
    } else {
        pool->crashed++;
        status = explain_death(child, eddy__worker_jobs()[index].name);
    }
    eddy__child_release(child);
    /* A worker that died while idle never saw this job, which therefore is not to blame. */
    exchange->may_retry = status == EDDY_ECLOSED && !fresh && !exchange->sent;
    return status;
}

static eddy_status take_reply(struct exchange *exchange, eddy_arena *arena, eddy_slice *output)
{
    eddy_slice reply = eddy_buffer_slice(&exchange->reply);
    if (exchange->code != EDDY_OK)
        return eddy_fail((eddy_status)exchange->code, "%.*s", EDDY_SLICE_ARGS(reply));
    *output = eddy__buffer_give(&exchange->reply, arena);
    return EDDY_OK;
}

static eddy_status run_job(eddy_workers *workers, const char *name, eddy_slice input,
                           eddy_arena *arena, eddy_slice *output)
{
    *output = (eddy_slice){0};
    const eddy_worker_job *jobs = eddy__worker_jobs();
    size_t index = 0;
    while (jobs[index].name != NULL && strcmp(jobs[index].name, name) != 0)
        index++;
    if (jobs[index].name == NULL)
        return eddy_fail(EDDY_EINVAL, "there is no worker job \"%s\"", name);
    if (input.len > workers->options.max_bytes)
        return eddy_fail(EDDY_ELIMIT, "a job's input is over %zu bytes",
                         workers->options.max_bytes);

    struct worker *worker;
    EDDY_TRY(borrow(workers, &worker));
    struct exchange exchange = {.task = eddy_task_current()};
    eddy_status status = run_on(workers, worker, index, input, &exchange);
    if (exchange.may_retry)
        status = run_on(workers, worker, index, input, &exchange);
    give_back(workers, worker);
    if (status == EDDY_OK) {
        workers->completed++;
        status = take_reply(&exchange, arena, output);
    }
    eddy_buffer_free(&exchange.reply);
    return status;
}

eddy_status eddy_workers_run(eddy_workers *workers, const char *name, eddy_slice input,
                             eddy_arena *arena, eddy_slice *output)
{
    eddy_span *span = eddy__span_child("worker job", EDDY__SPAN_INTERNAL);
    eddy_span_text(span, "eddy.job", name);
    return eddy_span_end(span, run_job(workers, name, input, arena, output));
}

eddy_workers_stats eddy_workers_measure(eddy_workers *workers)
{
    pthread_mutex_lock(&workers->mutex);
    eddy_workers_stats stats = {workers->processes, workers->running, workers->queued,
                                workers->completed, workers->crashed, workers->killed,
                                workers->refused};
    pthread_mutex_unlock(&workers->mutex);
    return stats;
}
