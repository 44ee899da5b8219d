#include <eddy/lane.h>
#include <eddy/threads.h>

#include "loop/loop.h"
#include "loop/thread.h"

#include <sys/resource.h>
#include <unistd.h>

enum {
    DEFAULT_THREADS = 4,
    DEFAULT_QUEUE_LIMIT = 1024,
    BUILT_IN_QUEUE_LIMIT = 16384,
    BACKGROUND_NICENESS = 10,
};

struct eddy_lane_job {
    eddy__link link; /* in the queue, until a thread takes it */
    eddy__message finished;
    eddy_lane *lane;
    eddy_loop *loop;
    eddy_callback work, done;
    void *arg;
    eddy_instant queued_at;
};

typedef struct {
    eddy__link link;
    pthread_t id;
} lane_thread;

struct eddy_lane {
    eddy__link link; /* in all_lanes */
    char *name;
    bool background;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t has_work;
    eddy__list queue, threads;
    eddy_lane_stats stats;
    bool closing;
};

static pthread_mutex_t all_lanes_lock = PTHREAD_MUTEX_INITIALIZER;
static eddy__list all_lanes;

static pthread_once_t built_in_once = PTHREAD_ONCE_INIT;
static eddy_lane *files_lane, *cpu_lane;

static void report_done(eddy__message *message)
{
    eddy_lane_job *job = EDDY__OWNER(message, eddy_lane_job, finished);
    eddy__loop_unhold(job->loop);
    if (job->done)
        job->done(job->arg);
    free(job);
}

/* Waits for a job. NULL once the lane is closing and empty. */
static eddy_lane_job *take_job(eddy_lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    while (eddy__list_is_empty(&lane->queue) && !lane->closing)
        pthread_cond_wait(&lane->has_work, &lane->lock);
    eddy_lane_job *job = EDDY__LIST_FIRST(&lane->queue, eddy_lane_job, link);
    if (job) {
        eddy__link_remove(&job->link);
        lane->stats.queued--;
        lane->stats.running++;
    }
    pthread_mutex_unlock(&lane->lock);
    return job;
}

static void *lane_main(void *arg)
{
    eddy_lane *lane = arg;
    if (lane->background) {
        id_t self = (id_t)gettid();
        setpriority(PRIO_PROCESS, self, getpriority(PRIO_PROCESS, self) + BACKGROUND_NICENESS);
    }
    for (eddy_lane_job *job; (job = take_job(lane));) {
        eddy_instant start = eddy_clock_now();
        job->work(job->arg);
        eddy_instant end = eddy_clock_now();

        pthread_mutex_lock(&lane->lock);
        lane->stats.running--;
        lane->stats.completed++;
        lane->stats.waited += start - job->queued_at;
        lane->stats.worked += end - start;
        pthread_mutex_unlock(&lane->lock);
        eddy__loop_send(job->loop, &job->finished, report_done);
    }
    return NULL;
}

static eddy_status add_thread(eddy_lane *lane)
{
    pthread_t id;
    EDDY_TRY(eddy__thread_start(lane->name, lane_main, lane, &id));
    lane_thread *thread = EDDY__NEW(lane_thread);
    thread->id = id;
    eddy__list_append(&lane->threads, &thread->link);
    lane->stats.threads++;
    return EDDY_OK;
}

static eddy_status make_room(eddy_lane *lane)
{
    eddy_lane_stats *stats = &lane->stats;
    unsigned jobs = stats->running + stats->queued;
    /* A job that a free thread is about to take does not count as waiting. */
    if (jobs >= (uint64_t)stats->thread_limit + stats->queue_limit) {
        stats->refused++;
        return eddy_fail(EDDY_EBUSY, "lane \"%s\" has %u jobs waiting, which is its limit",
                         lane->name, stats->queue_limit);
    }
    if (jobs < stats->threads || stats->threads >= stats->thread_limit)
        return EDDY_OK;
    eddy_status status = add_thread(lane);
    return stats->threads > 0 ? EDDY_OK : status;
}

eddy_status eddy_lane_submit(eddy_lane *lane, eddy_callback work, eddy_callback done, void *arg,
                             eddy_lane_job **result)
{
    eddy_loop *loop = eddy_loop_current();
    EDDY__ASSERT(loop != NULL);
    eddy_lane_job *job = eddy__alloc(sizeof(*job));
    *job = (eddy_lane_job){.lane = lane, .loop = loop, .work = work, .done = done, .arg = arg};
    job->queued_at = eddy_clock_now();

    pthread_mutex_lock(&lane->lock);
    eddy_status status = make_room(lane);
    if (status == EDDY_OK) {
        eddy__list_append(&lane->queue, &job->link);
        lane->stats.queued++;
    }
    pthread_mutex_unlock(&lane->lock);
    if (status != EDDY_OK) {
        free(job);
        return status;
    }
    pthread_cond_signal(&lane->has_work);
    eddy__loop_hold(loop);
    if (result)
        *result = job;
    return EDDY_OK;
}

bool eddy_lane_cancel(eddy_lane_job *job)
{
    eddy_lane *lane = job->lane;
    pthread_mutex_lock(&lane->lock);
    bool waiting = eddy__link_is_listed(&job->link);
    if (waiting) {
        eddy__link_remove(&job->link);
        lane->stats.queued--;
        lane->stats.canceled++;
    }
    pthread_mutex_unlock(&lane->lock);
    if (waiting) {
        eddy__loop_unhold(job->loop);
        free(job);
    }
    return waiting;
}

void eddy_lane_resize(eddy_lane *lane, unsigned threads, unsigned queue_limit)
{
    pthread_mutex_lock(&lane->lock);
    eddy_lane_stats *stats = &lane->stats;
    if (threads > 0)
        stats->thread_limit = threads;
    if (queue_limit > 0)
        stats->queue_limit = queue_limit;
    while (stats->threads < stats->thread_limit &&
           stats->threads < stats->running + stats->queued && add_thread(lane) == EDDY_OK)
        continue;
    pthread_mutex_unlock(&lane->lock);
}

/* NULL if the name is taken. */
static eddy_lane *enroll(const eddy_lane_options *options)
{
    pthread_mutex_lock(&all_lanes_lock);
    bool taken = false;
    EDDY__LIST_EACH(&all_lanes, eddy_lane, link, other)
        taken |= strcmp(other->name, options->name) == 0;
    eddy_lane *lane = taken ? NULL : EDDY__NEW(eddy_lane);
    if (lane) {
        lane->stats.name = lane->name = eddy__copy_text(options->name);
        lane->stats.thread_limit = options->threads ? options->threads : DEFAULT_THREADS;
        lane->stats.queue_limit = options->queue_limit ? options->queue_limit : DEFAULT_QUEUE_LIMIT;
        lane->background = options->background;
        pthread_mutex_init(&lane->lock, NULL);
        pthread_cond_init(&lane->has_work, NULL);
        eddy__list_append(&all_lanes, &lane->link);
    }
    pthread_mutex_unlock(&all_lanes_lock);
    return lane;
}

static void make_built_in_lanes(void)
{
    files_lane =
        enroll(&(eddy_lane_options){"files", DEFAULT_THREADS, BUILT_IN_QUEUE_LIMIT, false});
    cpu_lane = enroll(&(eddy_lane_options){"cpu", eddy_usable_cores(), BUILT_IN_QUEUE_LIMIT, true});
}

eddy_lane *eddy_lane_files(void)
{
    pthread_once(&built_in_once, make_built_in_lanes);
    return files_lane;
}

eddy_lane *eddy_lane_cpu(void)
{
    pthread_once(&built_in_once, make_built_in_lanes);
    return cpu_lane;
}

eddy_status eddy_lane_new(const eddy_lane_options *options, eddy_lane **lane)
{
    *lane = NULL;
    if (options->name == NULL || options->name[0] == '\0')
        return eddy_fail(EDDY_EINVAL, "a lane needs a name");
    pthread_once(&built_in_once, make_built_in_lanes);
    *lane = enroll(options);
    return *lane ? EDDY_OK : eddy_fail(EDDY_EEXISTS, "there is a lane \"%s\"", options->name);
}

void eddy_lane_free(eddy_lane *lane)
{
    if (lane == NULL)
        return;
    pthread_mutex_lock(&all_lanes_lock);
    eddy__link_remove(&lane->link);
    pthread_mutex_unlock(&all_lanes_lock);

    pthread_mutex_lock(&lane->lock);
    lane->closing = true;
    pthread_cond_broadcast(&lane->has_work);
    pthread_mutex_unlock(&lane->lock);
    EDDY__LIST_EACH(&lane->threads, lane_thread, link, thread) {
        pthread_join(thread->id, NULL);
        free(thread);
    }
    pthread_cond_destroy(&lane->has_work);
    pthread_mutex_destroy(&lane->lock);
    free(lane->name);
    free(lane);
}

eddy_lane_stats eddy_lane_measure(eddy_lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    eddy_lane_stats stats = lane->stats;
    const eddy_lane_job *oldest = EDDY__LIST_FIRST(&lane->queue, eddy_lane_job, link);
    stats.oldest_wait = oldest ? eddy_clock_now() - oldest->queued_at : 0;
    pthread_mutex_unlock(&lane->lock);
    return stats;
}

void eddy_lanes_measure(void (*visit)(void *arg, const eddy_lane_stats *stats), void *arg)
{
    pthread_once(&built_in_once, make_built_in_lanes);
    pthread_mutex_lock(&all_lanes_lock);
    EDDY__LIST_EACH(&all_lanes, eddy_lane, link, lane) {
        eddy_lane_stats stats = eddy_lane_measure(lane);
        visit(arg, &stats);
    }
    pthread_mutex_unlock(&all_lanes_lock);
}
