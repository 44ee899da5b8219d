/* Echoes on a free port until SIGTERM, over TLS if CERT_FILE and KEY_FILE are given. */
#include <eddy/eddy.h>

#include <signal.h>
#include <stdio.h>

static eddy_status echo(eddy_socket socket, void *arg)
{
    (void)arg;
    return eddy_stream_pipe(socket.reader, socket.writer);
}

static void cancel(void *task, int number)
{
    (void)number;
    eddy_task_cancel(task);
}

static void free_signal(void *signal)
{
    eddy_signal_free(signal);
}

static eddy_status serve(void *tls)
{
    eddy_signal *term;
    EDDY_TRY(eddy_signal_new(eddy_loop_current(), SIGTERM, cancel, eddy_task_current(), &term));
    eddy_task_defer(free_signal, term);

    eddy_listener *listener;
    EDDY_TRY(eddy_listener_open(&(eddy_listener_options){.tls = tls}, &listener));
    fprintf(stderr, "listening on port %u\n", eddy_listener_port(listener));
    eddy_status status = eddy_listener_serve(listener, echo, NULL);
    return status == EDDY_ECANCELED ? EDDY_OK : status;
}

int main(int argc, char **argv)
{
    eddy_tls *tls = NULL;
    if (argc == 3) {
        eddy_tls_options options = {.server = true, .cert_file = argv[1], .key_file = argv[2]};
        if (eddy_tls_new(&options, &tls) != EDDY_OK) {
            fprintf(stderr, "%s\n", eddy_last_error());
            return 2;
        }
    }
    int code = eddy_main(serve, tls);
    eddy_tls_free(tls);
    return code;
}
