/* Numbers the lines of DIRECTORY/NAME, where a user chose NAME, into report.csv. */
#include <eddy/eddy.h>

#include <stdio.h>

static eddy_status number_lines(void *arg)
{
    char **argv = arg;
    if (argv[1] == NULL || argv[2] == NULL)
        return eddy_fail(EDDY_EINVAL, "expected DIRECTORY NAME");

    eddy_file *file;
    EDDY_TRY(eddy_file_open_beneath(argv[1], eddy_slice_of(argv[2]), O_RDONLY, 0, &file));
    eddy_reader *lines = eddy_file_reader(file);

    eddy_writer *report;
    eddy_digest digest;
    EDDY_TRY(eddy_file_replace("report.csv", &report));
    report = eddy_hash_writer(report, EDDY_SHA256, &digest);

    eddy_slice line;
    eddy_status status;
    for (long count = 1; (status = eddy_reader_line(lines, 0, &line)) == EDDY_OK; count++) {
        char number[24];
        snprintf(number, sizeof(number), "%ld", count);
        EDDY_TRY(eddy_csv_write(report, (eddy_slice[]){eddy_slice_of(number), line}, 2));
    }
    if (status != EDDY_EEOF)
        return status; /* report.csv stays as it was */
    EDDY_TRY(eddy_writer_finish(report));
    puts(digest.hex);
    return EDDY_OK;
}

int main(int argc, char **argv)
{
    (void)argc;
    return eddy_main(number_lines, argv);
}
