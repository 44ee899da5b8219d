#include "process/children.h"

#include <spawn.h>

#define SHELL(script) EDDY_ARGV("sh", "-c", script)

static eddy_process_result result;

static eddy_status run(eddy_process_options options, eddy_slice input)
{
    options.timeout = options.timeout ? options.timeout : EDDY_NEVER;
    return eddy_process_run(&options, input, eddy_task_arena(), &result);
}

#define RUN(...) run((eddy_process_options){.argv = __VA_ARGS__}, (eddy_slice){0})

static eddy_status reports_output_and_exit(UNUSED void *arg)
{
    CHECK_OK(RUN(SHELL("cat; echo out; echo err >&2; exit 3")));
    CHECK(eddy_slice_is(result.output, "out\n") && eddy_slice_is(result.errors, "err\n"));
    CHECK(result.exit.code == 3 && result.exit.signal == 0);
    CHECK(RUN(SHELL("kill -PIPE $$")) == EDDY_OK && result.exit.signal == SIGPIPE);
    CHECK_OK(RUN(SHELL("echo $A$HOME $PWD"), .env = EDDY_ARGV("A=b"), .directory = "/usr"));
    CHECK(eddy_slice_is(result.output, "b /usr\n"));
    return EDDY_OK;
}

static eddy_status arguments_stay_text(UNUSED void *arg)
{
    CHECK_OK(RUN(EDDY_ARGV("printf", "%s|", "$HOME; *", "", "a b")));
    CHECK(eddy_slice_is(result.output, "$HOME; *||a b|"));
    return EDDY_OK;
}

static eddy_status no_descriptor_is_inherited(UNUSED void *arg)
{
    int fd = open("/dev/null", O_RDONLY);
    CHECK_OK(RUN(EDDY_ARGV("ls", "/proc/self/fd")));
    close(fd);
    CHECK(eddy_slice_is(result.output, "0\n1\n2\n3\n")); /* the last is the listing's own */
    return EDDY_OK;
}

static eddy_status large_input_and_output_do_not_deadlock(UNUSED void *arg)
{
    eddy_slice input = noise(3000000);
    eddy_process_options cat = {EDDY_ARGV("cat"), .max_output = input.len};
    CHECK(run(cat, input) == EDDY_OK && eddy_slice_equal(result.output, input));
    cat.max_output--;
    CHECK_FAILS(run(cat, input), EDDY_ELIMIT, "output is over 2999999 bytes");
    CHECK_OK(run((eddy_process_options){.argv = EDDY_ARGV("true")}, input));
    return EDDY_OK;
}

static eddy_status endless_output_is_stopped(UNUSED void *arg)
{
    CHECK_FAILS(RUN(EDDY_ARGV("yes")), EDDY_ELIMIT, "output is over 2097152 bytes");
    CHECK_FAILS(RUN(SHELL("yes >&2")), EDDY_ELIMIT, "error output");
    return EDDY_OK;
}

static eddy_status a_timeout_stops_it(UNUSED void *arg)
{
    CHECK_FAILS(RUN(EDDY_ARGV("sleep", "600"), .timeout = EDDY_MILLISECONDS(20)), EDDY_ETIMEDOUT,
                "sleep was stopped: it ran for 0.02 s");
    CHECK(result.exit.signal == SIGTERM && !has_children());
    return EDDY_OK;
}

static eddy_status start_script(const char *script, eddy_process **process, int64_t *printed)
{
    eddy_process_options options = {SHELL(script), .timeout = EDDY_NEVER,
                                    .grace = EDDY_MILLISECONDS(20)};
    eddy_slice line;
    EDDY_TRY(eddy_process_start(&options, process));
    EDDY_TRY(eddy_reader_line(eddy_process_output(*process), 0, &line));
    CHECK(eddy_slice_to_i64(line, printed));
    return EDDY_OK;
}

static eddy_status the_whole_group_is_killed_if_it_ignores_term(UNUSED void *arg)
{
    eddy_process *process;
    eddy_process_exit exit;
    int64_t grandchild;
    CHECK_OK(start_script("trap '' TERM; sleep 600 & echo $!; wait", &process, &grandchild));
    eddy_writer_abort(eddy_process_input(process));
    CHECK_FAILS(eddy_process_wait(process, &exit), EDDY_ECANCELED, "abandoned");
    CHECK(exit.signal == SIGKILL);
    AWAIT(is_dead(grandchild));

    CHECK_OK(start_script("sleep 600 & echo $!", &process, &grandchild));
    CHECK(eddy_process_wait(process, &exit) == EDDY_OK && exit.code == 0);
    AWAIT(is_dead(grandchild));
    return EDDY_OK;
}

static eddy_status pipes_are_streams(UNUSED void *arg)
{
    eddy_process *process;
    eddy_process_exit exit;
    eddy_slice plain = noise(200000), back;
    CHECK_OK(eddy_process_start(&(eddy_process_options){.argv = SHELL("gunzip | gzip")}, &process));
    CHECK_OK(
        eddy_stream_pipe(eddy_reader_of(plain), eddy_gzip_writer(eddy_process_input(process), 0)));
    CHECK_OK(eddy_reader_all(eddy_gunzip_reader(eddy_process_output(process), 0), eddy_task_arena(),
                             0, &back));
    CHECK(eddy_slice_equal(back, plain));
    CHECK(eddy_process_wait(process, &exit) == EDDY_OK && exit.code == 0);

    CHECK_OK(eddy_process_start(&(eddy_process_options){.argv = EDDY_ARGV("cat")}, &process));
    eddy_reader *output = eddy_process_output(process);
    eddy_process_close(process);
    CHECK_FAILS(eddy_reader_next(output, &back), EDDY_ECANCELED, "cat was stopped");
    return EDDY_OK;
}

static eddy_status outlast_the_deadline(UNUSED void *arg)
{
    eddy_process *process;
    EDDY_TRY(
        eddy_process_start(&(eddy_process_options){.argv = EDDY_ARGV("sleep", "600")}, &process));
    eddy_task_tighten_deadline(EDDY_MICROSECONDS(100));
    return eddy_process_wait(process, &(eddy_process_exit){0});
}

static eddy_status nothing_is_left_behind(UNUSED void *arg)
{
    size_t descriptors = count_descriptors();
    for (int i = 0; i < 200; i++) {
        CHECK(eddy_task_call(NULL, outlast_the_deadline, NULL) == EDDY_ETIMEDOUT);
        if (i % 10 == 0) {
            CHECK_FAILS(RUN(EDDY_ARGV("./no-such-program")), EDDY_ENOTFOUND, "no-such-program");
            CHECK(RUN(EDDY_ARGV("/dev/null")) == EDDY_EDENIED);
        }
    }
    AWAIT(!has_children() && count_descriptors() <= descriptors);
    return EDDY_OK;
}

static eddy_status other_children_are_not_reaped(UNUSED void *arg)
{
    pid_t pid;
    CHECK(posix_spawnp(&pid, "true", NULL, NULL, (char *const[]){"true", NULL}, environ) == 0);
    AWAIT(is_dead(pid));
    CHECK_OK(RUN(EDDY_ARGV("true")));
    CHECK(waitpid(pid, NULL, 0) == pid);
    return EDDY_OK;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TASK_TEST(reports_output_and_exit),
        TASK_TEST(arguments_stay_text),
        TASK_TEST(no_descriptor_is_inherited),
        TASK_TEST(large_input_and_output_do_not_deadlock),
        TASK_TEST(endless_output_is_stopped),
        TASK_TEST(a_timeout_stops_it),
        TASK_TEST(the_whole_group_is_killed_if_it_ignores_term),
        TASK_TEST(pipes_are_streams),
        TASK_TEST(nothing_is_left_behind),
        TASK_TEST(other_children_are_not_reaped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
