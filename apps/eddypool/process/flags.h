/* The command line. */
#ifndef EDDYPOOL_PROCESS_FLAGS_H
#define EDDYPOOL_PROCESS_FLAGS_H

#include <eddy/status.h>

#include <stdbool.h>

/* Tools take the first version in this text to learn which commands and columns there are. */
#define PGBOUNCER_VERSION "1.25.2"
#define VERSION_TEXT "PgBouncer " PGBOUNCER_VERSION " (eddypool " EDDY_VERSION ")"

#define ROLLING_RESTART_ADVICE                                                                     \
    "to restart without a gap, set so_reuseport, start the new process and send the old SIGTERM"

enum action {
    ACTION_SERVE,
    ACTION_CHECK,
    ACTION_HELP,
    ACTION_VERSION,
    ACTION_SETTINGS,
};

struct flags {
    enum action action;
    const char *file, *user;
    bool daemon, quiet, connect;
    int verbosity;
    int instances, server_cores, server_disks; /* 0 if not given */
};

extern const char flags_usage[];

EDDY_MUST_CHECK eddy_status flags_parse(int argc, char **argv, struct flags *flags);

#endif
