#include "process/systemd.h"

#include <eddy/buffer.h>

#ifdef EDDYPOOL_SYSTEMD
#include <systemd/sd-daemon.h>
#else
#define sd_notify(unset, state) (void)(state)
#define sd_listen_fds(unset) 0
#endif

void systemd_notify(const char *format, ...)
{
    eddy_buffer state = {0};
    va_list args;
    va_start(args, format);
    eddy_buffer_vprintf(&state, format, args);
    va_end(args);
    sd_notify(false, eddy_buffer_text(&state));
    eddy_buffer_free(&state);
}

int systemd_socket_count(void)
{
    int count = sd_listen_fds(false);
    return count > 0 ? count : 0;
}
