/* The settings that every service has. */
#ifndef EDDY_SERVICE_SETTINGS_H
#define EDDY_SERVICE_SETTINGS_H

#include <eddy/env.h>

#include "diagnose/diagnose.h"
#include "http/server.h"

typedef enum {
    EDDY__LOG_AUTO,
    EDDY__LOG_JSON,
    EDDY__LOG_TEXT,
} eddy__log_format;

typedef struct {
    eddy__address address, admin_address;
    bool has_admin;
    eddy__admin_access admin_access;
    eddy_duration stall_threshold;
    int64_t threads, processes;
    const char *run_as;
    const char *tls_cert, *tls_key;
    const char *const *trusted_proxies;
    eddy__http_limits limits;

    int log_level, log_format;
    bool access_log;

    eddy_duration max_loop_delay;
    int64_t max_in_flight, max_memory;
    eddy_duration shutdown_delay, shutdown_timeout;
} eddy__settings;

/* Reads them and the program's `own`, which may be NULL, and works out the defaults that depend on
 * the machine. Texts belong to `arena`. EDDY_EINVAL names the bad one. */
EDDY_MUST_CHECK eddy_status eddy__settings_read(eddy_arena *arena, const eddy_setting *own,
                                                eddy__settings *settings);

void eddy__settings_describe(const eddy_setting *own, eddy_buffer *out);

#endif
