#include "process/flags.h"

#include <eddy/slice.h>

#include <getopt.h>

const char flags_usage[] =
    "eddypool is a connection pooler for PostgreSQL that runs from a pgbouncer.ini.\n"
    "\n"
    "Usage:\n"
    "  eddypool [OPTION]... CONFIG_FILE\n"
    "\n"
    "Options:\n"
    "  -d, --daemon          go to the background\n"
    "  -q, --quiet           do not log to standard error\n"
    "  -u, --user=NAME       change to this Unix account\n"
    "  -v, --verbose         log debugging lines too\n"
    "      --check           check the file and those that it names, then exit\n"
    "      --connect         with --check: compare the limits with each server's\n"
    "      --instances=N     with --connect: poolers that use this same file\n"
    "      --server-cores=N  with --connect: advise a size for a server with N cores\n"
    "      --server-disks=N  ... and N disks (default 1)\n"
    "      --settings        describe every setting, then exit\n"
    "  -V, --version         show the version, then exit\n"
    "  -h, --help            show this help, then exit\n";

enum {
    FLAG_CHECK = 256,
    FLAG_CONNECT,
    FLAG_INSTANCES,
    FLAG_SERVER_CORES,
    FLAG_SERVER_DISKS,
    FLAG_SETTINGS,
};

static const struct option options[] = {
    {"daemon", no_argument, NULL, 'd'},
    {"quiet", no_argument, NULL, 'q'},
    {"user", required_argument, NULL, 'u'},
    {"verbose", no_argument, NULL, 'v'},
    {"reboot", no_argument, NULL, 'R'},
    {"version", no_argument, NULL, 'V'},
    {"help", no_argument, NULL, 'h'},
    {"check", no_argument, NULL, FLAG_CHECK},
    {"connect", no_argument, NULL, FLAG_CONNECT},
    {"instances", required_argument, NULL, FLAG_INSTANCES},
    {"server-cores", required_argument, NULL, FLAG_SERVER_CORES},
    {"server-disks", required_argument, NULL, FLAG_SERVER_DISKS},
    {"settings", no_argument, NULL, FLAG_SETTINGS},
    {0},
};

static eddy_status take_count(const char *name, int *count)
{
    int64_t value = 0;
    if (!eddy_slice_to_i64(eddy_slice_of(optarg), &value) || value < 1 || value > 100000)
        return eddy_fail(EDDY_EINVAL, "%s needs a number from 1 to 100000", name);
    *count = (int)value;
    return EDDY_OK;
}

static eddy_status take_flag(int flag, const char *word, struct flags *flags)
{
    switch (flag) {
    case 'd':
        flags->daemon = true;
        break;
    case 'q':
        flags->quiet = true;
        break;
    case 'u':
        flags->user = optarg;
        break;
    case 'v':
        flags->verbosity++;
        break;
    case 'V':
        flags->action = ACTION_VERSION;
        break;
    case 'h':
        flags->action = ACTION_HELP;
        break;
    case FLAG_SETTINGS:
        flags->action = ACTION_SETTINGS;
        break;
    case FLAG_CHECK:
        flags->action = ACTION_CHECK;
        break;
    case FLAG_CONNECT:
        flags->connect = true;
        break;
    case FLAG_INSTANCES:
        return take_count("--instances", &flags->instances);
    case FLAG_SERVER_CORES:
        return take_count("--server-cores", &flags->server_cores);
    case FLAG_SERVER_DISKS:
        return take_count("--server-disks", &flags->server_disks);
    case 'R':
        return eddy_fail(EDDY_EINVAL, "there is no -R: " ROLLING_RESTART_ADVICE);
    case ':':
        return eddy_fail(EDDY_EINVAL, "%s needs a value", word);
    default:
        return eddy_fail(EDDY_EINVAL, "unknown option in %s", word);
    }
    return EDDY_OK;
}

eddy_status flags_parse(int argc, char **argv, struct flags *flags)
{
    *flags = (struct flags){0};
    for (int flag; (flag = getopt_long(argc, argv, ":dqu:vRVh", options, NULL)) != -1;)
        EDDY_TRY(take_flag(flag, argv[optind - 1], flags));

    if (flags->action != ACTION_SERVE && flags->action != ACTION_CHECK)
        return EDDY_OK;
    if (flags->connect && flags->action != ACTION_CHECK)
        return eddy_fail(EDDY_EINVAL, "--connect goes with --check");
    if (!flags->connect && (flags->instances || flags->server_cores || flags->server_disks))
        return eddy_fail(EDDY_EINVAL, "the sizing options go with --check --connect");
    if (optind != argc - 1)
        return eddy_fail(EDDY_EINVAL, "expected one configuration file");
    flags->file = argv[optind];
    return EDDY_OK;
}
