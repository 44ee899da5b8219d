/* Usage: FILE RESOLVER HASHES PROBES. Times file reads and name look-ups, first alone, then behind
 * HASHES bcrypt hashes and 100 look-ups that the resolver ignores. Prints JSON, in milliseconds. */
#include <eddy/eddy.h>

#include "net/dns.h"
#include "task/task.h"

#include <stdio.h>

static const char *path;
static int64_t hash_count, probe_count;
static int hashes_left, names_asked;

static void on_answer(void *task, eddy_status status, const eddy__address *addresses, size_t count)
{
    (void)addresses;
    EDDY__ASSERT(status == EDDY_OK && count > 0);
    eddy__task_wake(task);
}

/* Each name is new, so that the cache cannot answer. */
static const char *new_name(const char *kind)
{
    return eddy_arena_printf(eddy_task_arena(), "%s%d.test", kind, names_asked++);
}

static eddy_status look_up(void)
{
    eddy__dns_lookup(eddy_loop_current(), new_name("known"), 1, EDDY_NEVER, on_answer,
                     eddy_task_current());
    return eddy__task_park("an answer");
}

static eddy_status connect_to_ignored_name(void *arg)
{
    (void)arg;
    eddy_socket socket;
    return eddy_socket_connect(new_name("ignored"), 1, NULL, &socket);
}

static eddy_status hash(void *arg)
{
    (void)arg;
    char text[EDDY_PASSWORD_HASH_SIZE];
    EDDY_TRY(eddy_password_hash(EDDY_LITERAL("password"), 10, text));
    hashes_left--;
    return EDDY_OK;
}

static eddy_status read_file(void)
{
    eddy_slice bytes;
    return eddy_file_load(path, eddy_task_arena(), 0, &bytes);
}

static eddy_status sleep_one_millisecond(void)
{
    return eddy_task_sleep(EDDY_MILLISECONDS(1));
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static eddy_status time_probe(const char *name, eddy_status (*probe)(void), double due)
{
    double *times = eddy_arena_zalloc(eddy_task_arena(), (size_t)probe_count, sizeof(*times));
    for (int64_t i = 0; i < probe_count; i++) {
        eddy_instant start = eddy_clock_now();
        EDDY_TRY(probe());
        times[i] = (double)(eddy_clock_now() - start) / 1e6 - due;
    }
    qsort(times, (size_t)probe_count, sizeof(*times), compare);
    printf("\"%s p50 ms\": %f, \"%s p99 ms\": %f, ", name, times[probe_count / 2], name,
           times[probe_count * 99 / 100]);
    return EDDY_OK;
}

static eddy_status time_probes(void)
{
    printf("{");
    EDDY_TRY(time_probe("file read", read_file, 0));
    EDDY_TRY(time_probe("look-up", look_up, 0));
    EDDY_TRY(time_probe("timer delay", sleep_one_millisecond, 1));
    printf("\"hashes still queued\": %d}\n", hashes_left);
    return EDDY_OK;
}

static eddy_status measure(void *arg)
{
    (void)arg;
    EDDY_TRY(time_probes());
    eddy_group *load = eddy_group_new();
    for (hashes_left = 0; hashes_left < hash_count; hashes_left++)
        eddy_group_start(load, NULL, hash, NULL);
    for (int i = 0; i < 100; i++)
        eddy_group_start(load, NULL, connect_to_ignored_name, NULL);
    return time_probes();
}

int main(int argc, char **argv)
{
    if (argc != 5 || !eddy_slice_to_i64(eddy_slice_of(argv[3]), &hash_count) ||
        !eddy_slice_to_i64(eddy_slice_of(argv[4]), &probe_count) || probe_count < 1)
        return 2;
    path = argv[1];
    eddy__dns_options resolver = {.servers = argv[2], .timeout = EDDY_SECONDS(3600)};
    return eddy__dns_configure(&resolver) == EDDY_OK ? eddy_main(measure, NULL) : 2;
}
