/* TCP and Unix sockets for tasks, as a reader and a writer.
 *
 * Output is sent when the task next waits. Finishing the writer waits until all is sent and lets
 * the peer read an end of file; reading goes on. Aborting it, as the end of the task does, breaks
 * the connection. A broken connection fails with EDDY_ECLOSED. */
#ifndef EDDY_SOCKET_H
#define EDDY_SOCKET_H

#include <eddy/stream.h>

typedef struct eddy_listener eddy_listener;
typedef struct eddy_tls eddy_tls;

typedef struct {
    eddy_reader *reader;
    eddy_writer *writer;
} eddy_socket;

/* Files are PEM. */
typedef struct {
    bool server;
    const char *ca_file;   /* client: NULL for the system's roots; server: demands certificates */
    const char *cert_file; /* a server needs one */
    const char *key_file;  /* NULL: the key is in `cert_file` */
} eddy_tls_options;

/* Reads the files, so it blocks: call it at start-up. Any thread may use the result, which the
 * caller frees. A client checks the chain and the host's name. EDDY_ETLS names the file at fault.
 */
EDDY_MUST_CHECK eddy_status eddy_tls_new(const eddy_tls_options *options, eddy_tls **tls);
void eddy_tls_free(eddy_tls *tls);

/* Waits for a connection. `host` is a name, an address, or the absolute path of a Unix socket.
 * `tls` may be NULL. Fails with EDDY_EDNS, EDDY_ECONNECT or EDDY_ETLS. */
EDDY_MUST_CHECK eddy_status eddy_socket_connect(const char *host, uint16_t port, eddy_tls *tls,
                                                eddy_socket *socket);

typedef struct {
    const char *host;         /* an address or a path; NULL: 127.0.0.1 */
    uint16_t port;            /* 0: any free one */
    eddy_tls *tls;            /* borrowed; may be NULL. A handshake gets 10 s. */
    unsigned max_connections; /* at one time; more wait in the backlog. 0: 10,000 */
} eddy_listener_options;

/* The listener belongs to the task, and is closed at its end at the latest.
 * EDDY_EINVAL: `host` is not an address. EDDY_EEXISTS: the address is in use. */
EDDY_MUST_CHECK eddy_status eddy_listener_open(const eddy_listener_options *options,
                                               eddy_listener **listener);
uint16_t eddy_listener_port(const eddy_listener *listener);
void eddy_listener_close(eddy_listener *listener);

/* Runs `handle` for each connection as a child task, whose failure is logged and affects no other.
 * Returns only when the caller is canceled or late, once the children have ended, and closes the
 * listener. */
EDDY_MUST_CHECK eddy_status eddy_listener_serve(
    eddy_listener *listener, eddy_status (*handle)(eddy_socket socket, void *arg), void *arg);

#endif
