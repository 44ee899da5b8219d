/* Sends FILE through gzip to PORT on this machine, over TLS if a CA_FILE is given. */
#include <eddy/eddy.h>

#include <stdio.h>

struct transfer {
    const char *path;
    uint16_t port;
    eddy_tls *tls;
};

static eddy_status send_file(void *arg)
{
    const struct transfer *transfer = arg;
    eddy_file *file;
    eddy_socket socket;
    EDDY_TRY(eddy_file_open(transfer->path, O_RDONLY, 0, &file));
    EDDY_TRY(eddy_socket_connect("127.0.0.1", transfer->port, transfer->tls, &socket));
    return eddy_stream_pipe(eddy_file_reader(file), eddy_gzip_writer(socket.writer, 1));
}

int main(int argc, char **argv)
{
    int64_t port;
    if (argc < 3 || !eddy_slice_to_i64(eddy_slice_of(argv[2]), &port) || port != (uint16_t)port) {
        fprintf(stderr, "usage: %s FILE PORT [CA_FILE]\n", argv[0]);
        return 2;
    }
    struct transfer transfer = {argv[1], (uint16_t)port, NULL};
    if (argc > 3 &&
        eddy_tls_new(&(eddy_tls_options){.ca_file = argv[3]}, &transfer.tls) != EDDY_OK) {
        fprintf(stderr, "%s\n", eddy_last_error());
        return 2;
    }
    int code = eddy_main(send_file, &transfer);
    eddy_tls_free(transfer.tls);
    return code;
}
