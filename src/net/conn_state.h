/* What a connection is made of, for the files of this folder. */
#ifndef EDDY_NET_CONN_STATE_H
#define EDDY_NET_CONN_STATE_H

#include "loop/io.h"
#include "net/conn.h"

typedef enum {
    EDDY__CONN_OPEN,
    EDDY__CONN_CLOSING,   /* writing the last output, then waiting for the peer to hang up */
    EDDY__CONN_RELEASING, /* waiting for the kernel, to be freed */
    EDDY__CONN_DETACHING, /* waiting for the kernel, to move */
    EDDY__CONN_DETACHED,
} eddy__conn_phase;

typedef struct {
    struct ssl_st *ssl;
    struct eddy__tls_context *context;
    eddy_slice incoming;  /* records that the library has yet to read, during a call */
    eddy_buffer outgoing; /* what is ready for the wire */
    void (*secured)(void *owner);
    char *failure;
    bool started; /* until then, held input is not yet decrypted */
    bool established;
    bool finished; /* close_notify is queued */
} eddy__tls;

struct eddy__conn {
    eddy__io io;
    const eddy__conn_handler *handler;
    void *owner;
    eddy_buffer input, output;
    eddy_buffer sending; /* the kernel's, while io.sending */
    eddy__deferred turn; /* for attention if that is due, else for output */
    eddy__tls *tls;
    struct eddy__farewell *farewell; /* while closing or detaching */
    uint64_t sent;
    int error; /* the first errno value */
    eddy__conn_phase phase : 3;
    bool paused : 1;
    bool attention_due : 1;
    bool offer_due : 1;
    bool congested : 1;
    bool flush_awaited : 1;
    bool input_ended : 1; /* for the owner, which with TLS may be earlier than... */
    bool wire_ended : 1;  /* ...for the descriptor */
    bool end_told : 1;
    bool error_told : 1;
    bool ending : 1; /* the output ends after what is queued */
    bool output_ended : 1;
    bool write_failed : 1;
    bool no_linger : 1;
};

/* For a descriptor that is already non-blocking. */
eddy__conn *eddy__conn_of_socket(eddy_loop *loop, int fd, int family);

/* Has the loop look at the connection after the present callback. */
void eddy__conn_attend_soon(eddy__conn *conn);

/* Whether output is queued, or a TLS close_notify has yet to be. */
bool eddy__conn_has_output(const eddy__conn *conn);
void eddy__conn_end_output(eddy__conn *conn);
void eddy__conn_advance_close(eddy__conn *conn);
void eddy__conn_released(eddy__io *io);

/* Decrypts `bytes` onto the input, and may queue records in reply. */
void eddy__tls_receive(eddy__conn *conn, eddy_slice bytes);
void eddy__tls_receive_end(eddy__conn *conn);

/* Encrypts some of the output, and after the last of it, if it is ending, close_notify. */
void eddy__tls_seal(eddy__conn *conn);
void eddy__tls_free(eddy__tls *tls);

static inline bool eddy__tls_is_usable(const eddy__tls *tls)
{
    return tls->established && tls->failure == NULL && !tls->finished;
}

#endif
