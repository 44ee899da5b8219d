/* What a client asks for in its start-up packet. */
#ifndef EDDYPOOL_LOGIN_STARTUP_H
#define EDDYPOOL_LOGIN_STARTUP_H

#include "config/config.h"
#include "net/conn.h"
#include "pgwire/decode.h"

enum {
    STARTUP_SETTING_LIMIT = 256,
};

enum replication {
    REPLICATION_NONE,
    REPLICATION_LOGICAL,
    REPLICATION_PHYSICAL,
};

struct startup {
    const char *database, *user;
    enum replication replication;
    eddy__session_setting *settings;
    size_t setting_count;
};

/* Copies the parameters into `arena`, and tells a client that wants a newer protocol or an
 * extension what it gets instead. The message of a failure is for the client. */
EDDY_MUST_CHECK eddy_status startup_read(struct startup *startup, eddy_arena *arena,
                                         const eddy__pg_startup *packet,
                                         const struct settings *settings, eddy__conn *conn);

#endif
