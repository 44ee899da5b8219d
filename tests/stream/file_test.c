#include "stream/scratch.h"

static bool holds(const char *path, eddy_slice expected)
{
    eddy_slice bytes;
    return eddy_file_load(path, eddy_task_arena(), 0, &bytes) == EDDY_OK &&
           eddy_slice_equal(bytes, expected) && bytes.data[bytes.len] == '\0';
}

static eddy_status reads_and_writes_at_offsets(UNUSED void *arg)
{
    eddy_slice large = noise(2500000);
    char *back = eddy_arena_alloc(eddy_task_arena(), large.len + 9);
    eddy_file *file;
    size_t count;
    struct stat info;
    CHECK_OK(eddy_file_open("offsets", O_RDWR | O_CREAT | O_EXCL, 0600, &file));
    CHECK_OK(eddy_file_write(file, 3, large));
    CHECK_OK(eddy_file_sync(file));
    CHECK(eddy_file_stat(file, &info) == EDDY_OK && info.st_size == 2500003);
    CHECK_OK(eddy_file_read(file, 3, back, large.len + 9, &count));
    CHECK(eddy_slice_equal((eddy_slice){back, count}, large));
    CHECK(eddy_file_read(file, 9999999, back, 5, &count) == EDDY_OK && count == 0);
    CHECK_FAILS(eddy_file_open("offsets", O_RDWR | O_CREAT | O_EXCL, 0600, &file), EDDY_EEXISTS,
                "offsets");
    CHECK_FAILS(eddy_file_open("missing", O_RDONLY, 0, &file), EDDY_ENOTFOUND, "missing");
    return EDDY_OK;
}

static eddy_status load_keeps_its_limit_whatever_the_size_claims(UNUSED void *arg)
{
    eddy_arena *arena = eddy_task_arena();
    eddy_slice bytes, whole;
    CHECK(eddy_file_save("empty", EDDY_LITERAL("")) == EDDY_OK && holds("empty", EDDY_LITERAL("")));
    CHECK_OK(eddy_file_save("five", EDDY_LITERAL("12345")));
    CHECK_OK(eddy_file_load("five", arena, 5, &bytes));
    CHECK_FAILS(eddy_file_load("five", arena, 4, &bytes), EDDY_ELIMIT, "five is over 4 bytes");
    CHECK(eddy_file_load("/proc/self/limits", arena, 0, &whole) == EDDY_OK && whole.len > 100);
    CHECK_OK(eddy_file_load("/proc/self/limits", arena, whole.len, &bytes));
    CHECK(eddy_slice_equal(bytes, whole));
    CHECK(eddy_file_load("/proc/self/limits", arena, whole.len - 1, &bytes) == EDDY_ELIMIT);
    CHECK(eddy_file_load("/dev/zero", arena, 100000, &bytes) == EDDY_ELIMIT);
    CHECK_FAILS(eddy_file_load(".", arena, 0, &bytes), EDDY_ESYSTEM, "Is a directory");
    return EDDY_OK;
}

static eddy_status streams_copy_and_append(UNUSED void *arg)
{
    eddy_slice bytes = noise(524288);
    CHECK_OK(eddy_file_save("half", eddy_slice_first(bytes, 1000)));
    CHECK_OK(eddy_file_save("rest", eddy_slice_skip(bytes, 1000)));
    eddy_file *from, *to;
    CHECK_OK(eddy_file_open("rest", O_RDONLY, 0, &from));
    CHECK_OK(eddy_file_open("half", O_WRONLY | O_APPEND, 0, &to));
    CHECK_OK(eddy_stream_pipe(eddy_file_reader(from), eddy_file_writer(to)));
    CHECK(holds("half", bytes));
    CHECK_OK(eddy_file_open("/dev/full", O_WRONLY, 0, &to));
    CHECK_FAILS(eddy_stream_pipe(eddy_reader_of(EDDY_LITERAL("x")), eddy_file_writer(to)),
                EDDY_ESYSTEM, "No space left");
    return EDDY_OK;
}

static eddy_status replace_halfway(UNUSED void *arg)
{
    eddy_writer *writer;
    EDDY_TRY(eddy_file_replace("atomic/file", &writer));
    EDDY_TRY(eddy_writer_write(writer, noise(300000)));
    CHECK(holds("atomic/file", EDDY_LITERAL("old")) && count_names("atomic") == 2);
    return EDDY_OK;
}

static eddy_status replacement_is_all_or_nothing(UNUSED void *arg)
{
    struct stat info;
    CHECK_FAILS(eddy_file_save("atomic/file", EDDY_LITERAL("old")), EDDY_ENOTFOUND, "atomic/file");
    CHECK_OK(eddy_directory_make("atomic"));
    CHECK_OK(eddy_file_save("atomic/file", EDDY_LITERAL("old")));
    CHECK(chmod("atomic/file", 0662) == 0);
    CHECK_OK(eddy_task_call(NULL, replace_halfway, NULL));
    AWAIT(count_names("atomic") == 1);
    CHECK(holds("atomic/file", EDDY_LITERAL("old")));
    CHECK_OK(eddy_file_save("atomic/file", EDDY_LITERAL("new")));
    CHECK(holds("atomic/file", EDDY_LITERAL("new")) && count_names("atomic") == 1);
    CHECK(eddy_path_stat("atomic/file", &info) == EDDY_OK && (info.st_mode & 0777) == 0662);
    return EDDY_OK;
}

static eddy_status directories_are_made_listed_and_removed(UNUSED void *arg)
{
    const char **names;
    size_t count;
    CHECK(eddy_directory_make("d//e/f/") == EDDY_OK && eddy_directory_make("d/e") == EDDY_OK);
    CHECK_OK(eddy_file_save("d/z", EDDY_LITERAL("")));
    CHECK(eddy_directory_make("d/z") == EDDY_EEXISTS && eddy_directory_make("") == EDDY_ENOTFOUND);
    CHECK_OK(eddy_path_rename("d/z", "d/.a"));
    CHECK_OK(eddy_directory_list("d", eddy_task_arena(), &names, &count));
    CHECK(count == 2 && strcmp(names[0], ".a") == 0 && strcmp(names[1], "e") == 0);
    CHECK_FAILS(eddy_path_remove("d/e"), EDDY_ESYSTEM, "not empty");
    CHECK(eddy_path_remove("d/e/f") == EDDY_OK && count_names("d/e") == 0);
    CHECK(eddy_path_remove("d/z") == EDDY_ENOTFOUND);
    return EDDY_OK;
}

static eddy_status open_in_public(eddy_slice name, int flags)
{
    eddy_file *file;
    eddy_status status = eddy_file_open_beneath("public", name, flags, 0600, &file);
    eddy_file_close(file);
    return status;
}

static eddy_status a_users_name_stays_beneath_its_directory(UNUSED void *arg)
{
    static const char *const refused[] = {"",     "../private", "sub/../../private",
                                          "link", "up/private", "sub",
                                          ".",    "fifo",       "dangling"};
    size_t descriptors = count_descriptors();
    CHECK_OK(eddy_directory_make("public/sub"));
    CHECK_OK(eddy_file_save("private", EDDY_LITERAL("kept")));
    CHECK_OK(eddy_file_save("public/sub/a..b", EDDY_LITERAL("shown")));
    CHECK(symlink("../private", "public/link") == 0 && symlink("..", "public/up") == 0);
    CHECK(symlink("../made", "public/dangling") == 0 && mkfifo("public/fifo", 0600) == 0);
    for (size_t i = 0; i < sizeof(refused) / sizeof(*refused); i++) {
        CHECK(open_in_public(eddy_slice_of(refused[i]), O_RDONLY) == EDDY_EDENIED);
        CHECK(open_in_public(eddy_slice_of(refused[i]), O_WRONLY | O_CREAT | O_TRUNC) ==
              EDDY_EDENIED);
    }
    const char *absolute = eddy_arena_printf(eddy_task_arena(), "%s/private", scratch_path);
    CHECK(open_in_public(eddy_slice_of(absolute), O_RDONLY) == EDDY_EDENIED);
    CHECK(open_in_public(EDDY_LITERAL("sub/a..b\0.png"), O_RDONLY) == EDDY_EDENIED);
    CHECK(holds("private", EDDY_LITERAL("kept")) && access("made", F_OK) != 0);
    CHECK_OK(open_in_public(EDDY_LITERAL("./sub//a..b"), O_RDONLY));
    CHECK_OK(open_in_public(EDDY_LITERAL("sub/new"), O_WRONLY | O_CREAT));
    CHECK(open_in_public(EDDY_LITERAL("sub/new/more"), O_RDONLY) == EDDY_ENOTFOUND);
    AWAIT(count_descriptors() <= descriptors);
    return EDDY_OK;
}

static eddy_status open_fifo(UNUSED void *arg)
{
    eddy_file *file;
    return eddy_file_open("stuck", O_RDONLY, 0, &file);
}

static eddy_status a_stuck_disk_does_not_hold_the_task(UNUSED void *arg)
{
    CHECK(mkfifo("stuck", 0600) == 0);
    eddy_group *group = eddy_group_new();
    eddy_group_start(group, NULL, open_fifo, NULL);
    CHECK_OK(eddy_task_yield());
    AWAIT(eddy_lane_measure(eddy_lane_files()).queued == 0);
    eddy_group_cancel(group);
    CHECK_OK(eddy_group_wait(group));

    /* Once the open does return, nobody wants the file, so it is closed. */
    int fd;
    AWAIT((fd = open("stuck", O_WRONLY | O_NONBLOCK)) >= 0);
    AWAIT(write(fd, "x", 1) < 0);
    close(fd);
    return EDDY_OK;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TASK_TEST(reads_and_writes_at_offsets),
        TASK_TEST(load_keeps_its_limit_whatever_the_size_claims),
        TASK_TEST(streams_copy_and_append),
        TASK_TEST(replacement_is_all_or_nothing),
        TASK_TEST(directories_are_made_listed_and_removed),
        TASK_TEST(a_users_name_stays_beneath_its_directory),
        TASK_TEST(a_stuck_disk_does_not_hold_the_task),
    };
    return cmocka_run_group_tests(tests, enter_scratch, remove_scratch);
}
