/* The messages between a pool and a worker, and the worker's side of them. */
#include "process/worker.h"

#include <eddy/loop.h>

#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>

enum {
    FIRST_READ = 1000,
    KEPT_CAPACITY = 1024 * 1024,
};

static const eddy_worker_job *known_jobs;

const eddy_worker_job *eddy__worker_jobs(void)
{
    return known_jobs;
}

static eddy_status after_refusal(const eddy__worker_link *link, unsigned events)
{
    if (errno == EINTR)
        return EDDY_OK;
    if (errno == EAGAIN && link->wait != NULL)
        return link->wait(link->arg, events);
    return eddy_fail_errno(errno, "the link to a worker failed");
}

eddy_status eddy__worker_send(const eddy__worker_link *link, uint64_t code, eddy_slice bytes)
{
    eddy__worker_header header = {code, bytes.len};
    eddy_slice head = {(const char *)&header, sizeof(header)};
    while (head.len + bytes.len > 0) {
        struct iovec parts[] = {{(void *)head.data, head.len}, {(void *)bytes.data, bytes.len}};
        ssize_t sent =
            sendmsg(link->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
        if (sent < 0) {
            EDDY_TRY(after_refusal(link, EDDY_WRITABLE));
            continue;
        }
        size_t of_head = eddy_slice_first(head, (size_t)sent).len;
        head = eddy_slice_skip(head, of_head);
        bytes = eddy_slice_skip(bytes, (size_t)sent - of_head);
    }
    return EDDY_OK;
}

/* The sides take turns, so reading ahead never runs into a next message. */
static eddy_status fill(const eddy__worker_link *link, eddy_buffer *bytes, size_t wanted)
{
    while (bytes->len < wanted) {
        size_t room = wanted - bytes->len < FIRST_READ ? FIRST_READ : wanted - bytes->len + 1;
        ssize_t count = recv(link->fd, eddy_buffer_reserve(bytes, room), room, 0);
        if (count == 0)
            return eddy_fail(EDDY_ECLOSED, "the link to a worker was closed");
        if (count < 0)
            EDDY_TRY(after_refusal(link, EDDY_READABLE));
        else
            bytes->len += (size_t)count;
    }
    return EDDY_OK;
}

eddy_status eddy__worker_receive(const eddy__worker_link *link, size_t limit, uint64_t *code,
                                 eddy_buffer *bytes)
{
    eddy__worker_header header;
    EDDY_TRY(fill(link, bytes, sizeof(header)));
    memcpy(&header, bytes->data, sizeof(header));
    eddy_buffer_consume(bytes, sizeof(header));
    *code = header.code;
    if (header.len > limit && (header.code == EDDY_OK || header.len > sizeof(eddy__error_slot)))
        return eddy_fail(EDDY_ELIMIT, "a job's output is over %zu bytes", limit);
    return fill(link, bytes, header.len);
}

static void empty(eddy_buffer *buffer)
{
    if (buffer->capacity > KEPT_CAPACITY)
        eddy_buffer_free(buffer);
    eddy_buffer_consume(buffer, buffer->len);
}

static void serve(void)
{
    const eddy__worker_link link = {.fd = EDDY__WORKER_FD};
    eddy_buffer input = {0}, output = {0};
    uint64_t index;
    while (eddy__worker_receive(&link, SIZE_MAX, &index, &input) == EDDY_OK) {
        eddy_buffer_text(&input);
        eddy_fail(EDDY_OK, "job \"%s\" failed", known_jobs[index].name);
        eddy_status status = known_jobs[index].run(eddy_buffer_slice(&input), &output);
        fflush(stdout); /* a worker is killed, and so never gets to do this at its exit */
        eddy_slice reply =
            status == EDDY_OK ? eddy_buffer_slice(&output) : eddy_slice_of(eddy_last_error());
        if (eddy__worker_send(&link, status, reply) != EDDY_OK)
            break;
        empty(&input);
        empty(&output);
    }
    eddy_buffer_free(&input);
    eddy_buffer_free(&output);
}

void eddy_workers_main(int argc, char **argv, const eddy_worker_job *jobs)
{
    known_jobs = jobs;
    if (argc != 2 || strcmp(argv[1], EDDY__WORKER_ARGUMENT) != 0)
        return;
    /* An idle worker sees its link close. This is for one that is stuck in a job. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "eddy-worker");
    fcntl(EDDY__WORKER_FD, F_SETFD, FD_CLOEXEC);
    serve();
    exit(EXIT_SUCCESS);
}
