/* Usage: KIND COUNT [REDIS_URL]. Interrupts one kind of wait COUNT times, by cancellation or by a
 * deadline at a random moment, from several tasks on each of two loops. */
#include "process/children.h"

enum {
    LOOPS = 2,
    TASKS_PER_LOOP = 3,
};

static eddy_task_fn attempt;
static int64_t wanted;
static _Atomic int64_t interrupted, completed;
static _Atomic unsigned seeds;

static eddy_slice payload;
static uint16_t echo_port;
static eddy_cache *cache;
static eddy_workers *workers;
static eddy_redis *redis;
static _Thread_local eddy_semaphore *semaphore;

static eddy_status nap(UNUSED void *arg)
{
    return eddy_task_sleep(EDDY_MICROSECONDS(50));
}

static eddy_status fan_out(void *depth)
{
    eddy_group *group = eddy_group_new();
    for (int i = 0; i < 3; i++)
        eddy_group_start(group, NULL, depth ? nap : fan_out, &group);
    return eddy_group_wait(group);
}

static eddy_status produce(void *channel)
{
    for (int i = 0; i < 4; i++) {
        EDDY_TRY(eddy_channel_send(channel, &i));
        EDDY_TRY(i == 2 ? nap(NULL) : EDDY_OK);
    }
    return EDDY_OK;
}

static void free_channel(void *channel)
{
    eddy_channel_free(channel);
}

static eddy_status use_channel(UNUSED void *arg)
{
    eddy_channel *channel = kept(eddy_channel_new(sizeof(int), 1), free_channel);
    eddy_group_start(eddy_group_new(), NULL, produce, channel);
    EDDY_TRY(nap(NULL));
    for (int i = 0, item; i < 4; i++) {
        EDDY_TRY(eddy_channel_receive(channel, &item));
        CHECK(item == i);
    }
    return EDDY_OK;
}

static eddy_status use_semaphore(UNUSED void *arg)
{
    EDDY_TRY(eddy_semaphore_acquire(semaphore));
    return nap(NULL);
}

static eddy_status scribble(void *bytes)
{
    usleep(20);
    explicit_bzero(bytes, 64);
    return EDDY_OK;
}

static eddy_status use_lane(UNUSED void *arg)
{
    char borrowed[64];
    void *owned = malloc(64);
    EDDY_TRY(eddy_lane_run_owned(eddy_lane_cpu(), scribble, owned, free));
    free(owned);
    return eddy_lane_run(eddy_lane_cpu(), scribble, borrowed);
}

static eddy_status use_password(UNUSED void *arg)
{
    char key[32];
    return eddy_pbkdf2(payload, EDDY_LITERAL("salt"), 10, EDDY_SHA256, key, sizeof(key));
}

static eddy_status expect_payload(eddy_reader *reader)
{
    eddy_slice all;
    EDDY_TRY(eddy_reader_all(reader, eddy_task_arena(), 0, &all));
    CHECK(eddy_slice_equal(all, payload));
    return EDDY_OK;
}

static eddy_status use_files(UNUSED void *arg)
{
    eddy_file *file;
    eddy_slice bytes;
    EDDY_TRY(eddy_file_save("file", payload));
    EDDY_TRY(eddy_file_load("file", eddy_task_arena(), 0, &bytes));
    EDDY_TRY(eddy_file_open_beneath(".", EDDY_LITERAL("file"), O_RDONLY, 0, &file));
    return expect_payload(eddy_file_reader(file));
}

static eddy_status use_gzip(UNUSED void *arg)
{
    eddy_buffer *packed = task_buffer();
    EDDY_TRY(eddy_gzip(payload, 1, packed));
    return expect_payload(eddy_gunzip_reader(eddy_reader_of(eddy_buffer_slice(packed)), 0));
}

static eddy_status use_socket(UNUSED void *arg)
{
    eddy_socket socket;
    EDDY_TRY(eddy_socket_connect("localhost", echo_port, NULL, &socket));
    EDDY_TRY(eddy_stream_pipe(eddy_reader_of(payload), socket.writer));
    return expect_payload(socket.reader);
}

static eddy_status load_slowly(UNUSED void *arg, UNUSED eddy_slice key, eddy_buffer *value)
{
    eddy_buffer_append(value, payload);
    return nap(NULL);
}

static eddy_status use_cache(UNUSED void *arg)
{
    eddy_slice key = EDDY_LITERAL("key"), value;
    EDDY_TRY(eddy_cache_fetch(cache, key, load_slowly, NULL, eddy_task_arena(), &value));
    EDDY_TRY(eddy_cache_invalidate(cache, key));
    return expect_payload(eddy_reader_of(value));
}

static eddy_status use_process(UNUSED void *arg)
{
    eddy_process_options cat = {EDDY_ARGV("cat"), .timeout = EDDY_NEVER};
    eddy_process_result result;
    EDDY_TRY(eddy_process_run(&cat, payload, eddy_task_arena(), &result));
    return expect_payload(eddy_reader_of(result.output));
}

static eddy_status use_worker(UNUSED void *arg)
{
    eddy_slice output;
    EDDY_TRY(eddy_workers_run(workers, "echo", payload, eddy_task_arena(), &output));
    return expect_payload(eddy_reader_of(output));
}

static const struct {
    const char *name;
    eddy_task_fn attempt;
} kinds[] = {
    {"sleep", nap},           {"group", fan_out},
    {"channel", use_channel}, {"semaphore", use_semaphore},
    {"lane", use_lane},       {"password", use_password},
    {"file", use_files},      {"gzip", use_gzip},
    {"socket", use_socket},   {"cache", use_cache},
    {"process", use_process}, {"worker", use_worker},
};

static eddy_status attempt_and_note(void *status)
{
    return *(eddy_status *)status = attempt(NULL);
}

static eddy_status cancel_after(eddy_duration delay)
{
    eddy_status status;
    eddy_group *group = eddy_group_new();
    eddy_group_start(group, NULL, attempt_and_note, &status);
    (void)!eddy_task_sleep(delay);
    eddy_group_cancel(group);
    EDDY_TRY(eddy_group_wait(group));
    return status;
}

/* The span of the random delay settles where most attempts are cut short, but not all. */
static eddy_status keep_interrupting(UNUSED void *arg)
{
    unsigned seed = ++seeds;
    double span = EDDY_MICROSECONDS(100);
    while (interrupted < wanted || completed == 0) {
        eddy_duration delay = 1 + (eddy_duration)(span * rand_r(&seed) / RAND_MAX);
        bool cancels = rand_r(&seed) % 2;
        eddy_status status = cancels ? cancel_after(delay) : within(delay, attempt, NULL);
        CHECK(status == EDDY_OK || status == (cancels ? EDDY_ECANCELED : EDDY_ETIMEDOUT));
        EDDY_TRY(eddy_task_check());
        ++*(status == EDDY_OK ? &completed : &interrupted);
        span *= status == EDDY_OK ? 0.7 : 1.15;
    }
    return EDDY_OK;
}

static eddy_status run_loop(UNUSED void *arg)
{
    semaphore = eddy_semaphore_new(1);
    eddy_group *group = eddy_group_new();
    for (int i = 0; i < TASKS_PER_LOOP; i++)
        eddy_group_start(group, NULL, keep_interrupting, NULL);
    eddy_status status = eddy_group_wait(group);
    eddy_semaphore_free(semaphore);
    return status;
}

static eddy_status echo_socket(eddy_socket socket, UNUSED void *arg)
{
    return eddy_stream_pipe(socket.reader, socket.writer);
}

static eddy_status serve_echo(void *listener)
{
    return eddy_listener_serve(listener, echo_socket, NULL);
}

static eddy_status run_all(void *redis_url)
{
    eddy_listener *listener;
    EDDY_TRY(eddy_listener_open(&(eddy_listener_options){0}, &listener));
    echo_port = eddy_listener_port(listener);
    eddy_group_start(eddy_group_new(), NULL, serve_echo, listener);
    payload = noise(9000);
    EDDY_TRY(use_socket(NULL)); /* the resolver keeps the descriptors that it opens */
    size_t descriptors = count_descriptors();

    EDDY_TRY(eddy_workers_new(&(eddy_workers_options){.count = 3}, &workers));
    if (redis_url != NULL)
        EDDY_TRY(eddy_redis_new(&(eddy_redis_options){redis_url, .timeout = PATIENCE}, &redis));
    cache = redis ? eddy_redis_cache(redis, "cancel", 0) : eddy_cache_new(NULL);
    CHECK_OK(on_loops(LOOPS, run_loop, NULL));
    eddy_cache_free(cache);
    eddy_redis_free(redis);
    eddy_workers_free(workers);

    eddy_task_tighten_deadline(PATIENCE);
    AWAIT(!has_children() && count_descriptors() <= descriptors && count_names(".") <= 1);
    printf("%lld interrupted, %lld completed\n", (long long)interrupted, (long long)completed);
    return EDDY_OK;
}

static eddy_status echo_job(eddy_slice input, eddy_buffer *output)
{
    eddy_buffer_append(output, input);
    return EDDY_OK;
}

int main(int argc, char **argv)
{
    static const eddy_worker_job jobs[] = {{"echo", echo_job}, {NULL, NULL}};
    eddy_workers_main(argc, argv, jobs);
    for (size_t i = 0; argc > 2 && i < sizeof(kinds) / sizeof(*kinds); i++) {
        if (strcmp(argv[1], kinds[i].name) == 0)
            attempt = kinds[i].attempt;
    }
    if (attempt == NULL || !eddy_slice_to_i64(eddy_slice_of(argv[2]), &wanted))
        return 2;
    return eddy_main(run_all, argv[3]);
}
