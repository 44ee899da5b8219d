/* Usage: CASE COUNT FOLDER. Prints the nanoseconds of CPU that one operation takes, on all threads.
 * bench/runtime/twins.js does the same in Node.js. */
#include <eddy/eddy.h>

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    WIDTH = 64, /* operations in flight, in the cases that have several */
    KEYS = 5000,
};

static int64_t left;
static eddy_status (*operation)(void);
static eddy_loop *loop;
static eddy_channel *finished;
static eddy_cache *cache;
static eddy_workers *workers;

static eddy_status repeat(void *arg)
{
    (void)arg;
    while (left-- > 0) {
        EDDY_TRY(operation());
        eddy_arena_reset(eddy_task_arena());
    }
    return EDDY_OK;
}

static eddy_status repeat_in_tasks(int width)
{
    eddy_group *group = eddy_group_new();
    for (int i = 0; i < width; i++)
        eddy_group_start(group, NULL, repeat, NULL);
    return eddy_group_wait(group);
}

static int callbacks_due;

static void count_callback(void *arg)
{
    (void)arg;
    if (--callbacks_due == 0)
        (void)!eddy_channel_try_send(finished, "");
}

static void on_timer(void *timer)
{
    eddy_timer_free(*(eddy_timer **)timer);
    count_callback(NULL);
}

/* A batch of callbacks counts as that many operations. */
static eddy_status await_callbacks(int count)
{
    char nothing;
    callbacks_due = count;
    left -= count - 1;
    return eddy_channel_receive(finished, &nothing);
}

static eddy_status fire_timers(void)
{
    static eddy_timer *timers[10000];
    for (int i = 0; i < 10000; i++) {
        timers[i] = eddy_timer_new(loop, on_timer, &timers[i]);
        eddy_timer_start(timers[i], EDDY_MILLISECONDS(1 + i % 4), 0);
    }
    return await_callbacks(10000);
}

static eddy_status run_immediates(void)
{
    for (int i = 0; i < WIDTH; i++)
        eddy_loop_immediate(loop, count_callback, NULL);
    return await_callbacks(WIDTH);
}

static eddy_status nothing(void *arg)
{
    (void)arg;
    return EDDY_OK;
}

static eddy_status call_task(void)
{
    return eddy_task_call(NULL, nothing, NULL);
}

static eddy_status stat_output(void *info)
{
    return fstat(STDOUT_FILENO, info) == 0 ? EDDY_OK : EDDY_ESYSTEM;
}

static eddy_status run_lane_job(void)
{
    struct stat info;
    return eddy_lane_run(eddy_lane_files(), stat_output, &info);
}

static eddy_status echo(eddy_slice input, eddy_buffer *output)
{
    eddy_buffer_append(output, input);
    return EDDY_OK;
}

static eddy_status run_worker_job(void)
{
    eddy_slice output;
    return eddy_workers_run(workers, "echo", EDDY_LITERAL("a short job"), eddy_task_arena(),
                            &output);
}

static eddy_status spawn(void)
{
    eddy_process_result result;
    return eddy_process_run(&(eddy_process_options){.argv = EDDY_ARGV("/bin/true")},
                            (eddy_slice){0}, eddy_task_arena(), &result);
}

static eddy_status read_small_file(void)
{
    eddy_slice bytes;
    return eddy_file_load("small", eddy_task_arena(), 0, &bytes);
}

static eddy_status copy_stream(void)
{
    eddy_file *from, *to;
    EDDY_TRY(eddy_file_open("large", O_RDONLY, 0, &from));
    EDDY_TRY(eddy_file_open("/dev/null", O_WRONLY, 0, &to));
    return eddy_stream_pipe(eddy_file_reader(from), eddy_file_writer(to));
}

/* The key is made for each look-up, as it is for each request. */
static eddy_slice key_of(int64_t number)
{
    static eddy_buffer key;
    key.len = 0;
    eddy_buffer_append(&key, EDDY_LITERAL("project:"));
    eddy_buffer_append_i64(&key, number % KEYS);
    return eddy_buffer_slice(&key);
}

static eddy_status get_from_cache(void)
{
    eddy_slice value;
    return eddy_cache_get(cache, key_of(left * 7), eddy_task_arena(), &value);
}

static const struct {
    const char *name;
    eddy_status (*operation)(void);
    int width;
} cases[] = {
    {"timer", fire_timers, 1},
    {"immediate", run_immediates, 1},
    {"switch", eddy_task_yield, WIDTH},
    {"call", call_task, 1},
    {"lane", run_lane_job, WIDTH},
    {"worker", run_worker_job, 1},
    {"spawn", spawn, 1},
    {"read", read_small_file, WIDTH},
    {"copy", copy_stream, 1},
    {"cache", get_from_cache, 1},
};

static double cpu_nanoseconds(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return 1e9 * (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           1e3 * (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

static eddy_status measure(void *arg)
{
    int width = *(int *)arg;
    int64_t count = left;
    loop = eddy_loop_current();
    finished = eddy_channel_new(1, 1);
    cache = eddy_cache_new(NULL);
    for (int i = 0; i < KEYS; i++)
        EDDY_TRY(eddy_cache_set(cache, key_of(i), EDDY_LITERAL("{\"name\": \"a project\"}"), 0));
    EDDY_TRY(eddy_workers_new(&(eddy_workers_options){.count = 1}, &workers));

    double start = cpu_nanoseconds(RUSAGE_SELF);
    EDDY_TRY(repeat_in_tasks(width));
    double used = cpu_nanoseconds(RUSAGE_SELF) - start;
    eddy_workers_free(workers);
    if (operation == run_worker_job)
        used += cpu_nanoseconds(RUSAGE_CHILDREN);
    printf("%f\n", used / (double)count);
    eddy_cache_free(cache);
    eddy_channel_free(finished);
    return EDDY_OK;
}

int main(int argc, char **argv)
{
    eddy_workers_main(argc, argv, (const eddy_worker_job[]){{"echo", echo}, {NULL, NULL}});
    if (argc != 4 || !eddy_slice_to_i64(eddy_slice_of(argv[2]), &left) || chdir(argv[3]) != 0)
        return 2;
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        operation = cases[i].operation;
        if (strcmp(argv[1], cases[i].name) == 0)
            return eddy_main(measure, (void *)&cases[i].width);
    }
    return 2;
}
