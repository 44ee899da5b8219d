#include <eddy/log.h>

#include "base/account.h"
#include "config/reference.h"
#include "net/dns.h"
#include "process/control.h"
#include "process/daemon.h"
#include "process/flags.h"
#include "process/logging.h"
#include "process/sizing.h"

#include <openssl/crypto.h>
#include <stdio.h>
#include <unistd.h>

static void log_file_limit(const struct settings *settings)
{
    long limit = eddy__raise_file_limit();
    eddy_log(limit > settings->max_client_conn ? EDDY_LOG_INFO : EDDY_LOG_WARNING,
             "kernel file descriptor limit: %ld; max_client_conn: %d", limit,
             settings->max_client_conn);
}

static eddy_status serve(const struct flags *flags, const struct config *config)
{
    const struct settings *settings = &config->settings;
    const char *user = flags->user ? flags->user : settings->user;
    if (flags->daemon && settings->pidfile == NULL)
        return eddy_fail(EDDY_EINVAL, "daemon needs pidfile configured");
    if (user != NULL)
        EDDY_TRY(eddy__change_user(user));
    EDDY_TRY(logging_configure(settings));
    if (flags->daemon)
        EDDY_TRY(daemon_detach());
    logging_use_threads();
    log_file_limit(settings);
    if (geteuid() == 0)
        eddy_log(EDDY_LOG_INFO, "running as root; the setting user, or -u, gives that up");

    if (settings->pidfile != NULL)
        EDDY_TRY(pidfile_create(settings->pidfile));
    eddy_status status = control_run(config);
    if (settings->pidfile != NULL)
        pidfile_remove(settings->pidfile);
    return status;
}

static eddy_status check(const struct flags *flags, const struct config *config)
{
    control_log_remarks(config);
    EDDY_TRY(control_configure_dns(&config->settings));
    printf("%s is valid\n", flags->file);
    return flags->connect ? sizing_report(config, flags) : EDDY_OK;
}

static eddy_status run_with_file(const struct flags *flags)
{
    const struct config *config = NULL;
    EDDY_TRY(config_load(flags->file, NULL, &config));
    eddy_status status = (flags->action == ACTION_CHECK ? check : serve)(flags, config);
    config_release(config);
    return status;
}

static eddy_status run(const struct flags *flags)
{
    eddy_buffer text = {0};
    switch (flags->action) {
    case ACTION_SERVE:
    case ACTION_CHECK:
        return run_with_file(flags);
    case ACTION_HELP:
        eddy_buffer_append_text(&text, flags_usage);
        break;
    case ACTION_VERSION:
        eddy_buffer_printf(&text, VERSION_TEXT "\nadns: %s\ntls: %s\n", eddy__dns_backend(),
                           OpenSSL_version(OPENSSL_VERSION));
        break;
    case ACTION_SETTINGS:
        reference_print(&text);
        break;
    }
    (void)fputs(eddy_buffer_text(&text), stdout);
    eddy_buffer_free(&text);
    return EDDY_OK;
}

int main(int argc, char **argv)
{
    struct flags flags;
    if (flags_parse(argc, argv, &flags) != EDDY_OK) {
        (void)fprintf(stderr, "eddypool: %s\nTry \"eddypool --help\" for more information.\n",
                      eddy_last_error());
        return EXIT_FAILURE;
    }
    logging_start(flags.quiet, flags.verbosity);
    eddy_status status = run(&flags);
    if (status != EDDY_OK)
        eddy_log(EDDY_LOG_FATAL, "%s", eddy_last_error());
    logging_flush();
    return status == EDDY_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
