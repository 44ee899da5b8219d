/* Connection strings, as libpq reads them. */
#ifndef EDDY_PG_CONNINFO_H
#define EDDY_PG_CONNINFO_H

#include <eddy/arena.h>

/* Each keyword, with the variable that stands in for it. */
#define EDDY__CONNINFO_KEYWORDS(X)                                                                 \
    X(service, "PGSERVICE")                                                                        \
    X(host, "PGHOST")                                                                              \
    X(hostaddr, "PGHOSTADDR")                                                                      \
    X(port, "PGPORT")                                                                              \
    X(dbname, "PGDATABASE")                                                                        \
    X(user, "PGUSER")                                                                              \
    X(password, "PGPASSWORD")                                                                      \
    X(passfile, "PGPASSFILE")                                                                      \
    X(channel_binding, "PGCHANNELBINDING")                                                         \
    X(connect_timeout, "PGCONNECT_TIMEOUT")                                                        \
    X(client_encoding, "PGCLIENTENCODING")                                                         \
    X(options, "PGOPTIONS")                                                                        \
    X(application_name, "PGAPPNAME")                                                               \
    X(fallback_application_name, NULL)                                                             \
    X(keepalives, NULL)                                                                            \
    X(keepalives_idle, NULL)                                                                       \
    X(keepalives_interval, NULL)                                                                   \
    X(keepalives_count, NULL)                                                                      \
    X(tcp_user_timeout, NULL)                                                                      \
    X(sslmode, "PGSSLMODE")                                                                        \
    X(sslcert, "PGSSLCERT")                                                                        \
    X(sslkey, "PGSSLKEY")                                                                          \
    X(sslpassword, NULL)                                                                           \
    X(sslrootcert, "PGSSLROOTCERT")                                                                \
    X(sslcrl, "PGSSLCRL")                                                                          \
    X(ssl_min_protocol_version, "PGSSLMINPROTOCOLVERSION")                                         \
    X(ssl_max_protocol_version, "PGSSLMAXPROTOCOLVERSION")                                         \
    X(gssencmode, "PGGSSENCMODE")                                                                  \
    X(target_session_attrs, "PGTARGETSESSIONATTRS")                                                \
    X(pgbouncer, NULL)

/* NULL where there is no value. */
typedef struct {
#define EDDY__CONNINFO_FIELD(keyword, variable) const char *keyword;
    EDDY__CONNINFO_KEYWORDS(EDDY__CONNINFO_FIELD)
#undef EDDY__CONNINFO_FIELD
} eddy__conninfo;

/* Reads a URL or a keyword string, which may be NULL. Values belong to `arena`, which wipes them.
 * EDDY_EINVAL names the fault without quoting any value. */
EDDY_MUST_CHECK eddy_status eddy__conninfo_parse(eddy_arena *arena, const char *text,
                                                 eddy__conninfo *info);

/* Fills in what is missing from the service file, the environment, the defaults and the password
 * file, in that order. Afterwards no value is empty, and host, port, user and dbname are set. */
EDDY_MUST_CHECK eddy_status eddy__conninfo_complete(eddy_arena *arena, eddy__conninfo *info);

/* A keyword, other than those that name a host, for which `info` has a value and `base` another. */
const char *eddy__conninfo_difference(const eddy__conninfo *info, const eddy__conninfo *base);

/* The path of a file under the user's home, if it exists. */
const char *eddy__home_file(eddy_arena *arena, const char *name);

#endif
