#include "service/peers.h"

#include <eddy/log.h>
#include <eddy/metrics.h>

#include "base/table.h"
#include "net/connect.h"
#include "task/task.h"

#include <stdio.h>
#include <unistd.h>

static const eddy_duration patience = EDDY_SECONDS(2);

/* It ends every answer, so that one cut short by a crash is not taken for whole. */
static const char last_line[] = "# EOF\n";

static eddy__listener *own_listener;

static eddy_status address_of(int family, int slot, eddy__address *address)
{
    char name[64];
    snprintf(name, sizeof(name), "@eddy-%08x-%d", (unsigned)family, slot);
    return eddy__address_parse(name, 0, address);
}

eddy_status eddy__peers_listen(int family, int slot, eddy__listener **listener)
{
    eddy__address address;
    EDDY_TRY(address_of(family, slot, &address));
    return eddy__listener_open(&address, &(eddy__listener_options){0}, listener);
}

static void answer_peer(void *arg, eddy__conn *conn, const eddy__address *peer)
{
    (void)arg;
    (void)peer;
    struct ucred caller;
    if (eddy__conn_peer_credentials(conn, &caller) && caller.uid == geteuid()) {
        eddy_metrics_write(eddy__conn_output(conn));
        eddy__conn_write(conn, eddy_slice_of(last_line));
    }
    eddy__conn_close(conn);
}

void eddy__peers_serve(const eddy_service *service)
{
    int fd = service->inherited.peers_fd;
    if (fd == 0)
        return;
    if (eddy__listener_adopt(fd, &(eddy__listener_options){0}, &own_listener) == EDDY_OK)
        eddy__listener_start(own_listener, NULL, answer_peer, NULL);
    else
        eddy_log(EDDY_LOG_ERROR, "cannot share metrics: %s", eddy_last_error());
}

void eddy__peers_stop(void)
{
    eddy__listener_close(own_listener);
    own_listener = NULL;
}

struct inquiry {
    eddy_task *task;
    eddy__connecting *connecting;
    eddy__conn *conn;
    eddy_buffer text;
    bool over;
};

static size_t on_text(void *owner, eddy_slice bytes)
{
    eddy_buffer_append(&((struct inquiry *)owner)->text, bytes);
    return bytes.len;
}

static void on_end(void *owner, eddy_status why)
{
    (void)why;
    struct inquiry *inquiry = owner;
    inquiry->over = true;
    eddy__task_wake(inquiry->task);
}

static void on_connected(void *arg, eddy_status status, eddy__conn *conn)
{
    static const eddy__conn_handler handler = {.on_data = on_text, .on_end = on_end};
    struct inquiry *inquiry = arg;
    inquiry->connecting = NULL;
    inquiry->conn = conn;
    if (status == EDDY_OK)
        eddy__conn_set_handler(conn, &handler, inquiry);
    else
        on_end(inquiry, status);
}

static void end_inquiry(void *arg)
{
    struct inquiry *inquiry = arg;
    if (inquiry->connecting != NULL)
        eddy__connect_cancel(inquiry->connecting);
    if (inquiry->conn != NULL)
        eddy__conn_abort(inquiry->conn);
    eddy_buffer_free(&inquiry->text);
}

static eddy_status inquire(const eddy_service *service, int slot, struct inquiry *inquiry)
{
    inquiry->task = eddy_task_current();
    eddy_task_defer(end_inquiry, inquiry);
    if (slot == service->inherited.slot) {
        eddy_metrics_write(&inquiry->text);
        eddy_buffer_append_text(&inquiry->text, last_line);
        inquiry->over = true;
        return EDDY_OK;
    }
    eddy__address address;
    EDDY_TRY(address_of(service->inherited.family, slot, &address));
    inquiry->connecting =
        eddy__connect(eddy_loop_current(), &address, NULL, EDDY_NEVER, on_connected, inquiry);
    return EDDY_OK;
}

/* The format wants all samples of a metric together, under one heading. */
struct section {
    eddy__entry entry;
    eddy__link link;
    int first_slot;
    eddy_buffer text;
};

struct merger {
    eddy__table by_name;
    eddy__list sections;
};

/* `heading` is "# HELP name ..." or "# TYPE name ...". */
static struct section *section_for(struct merger *merger, eddy_slice heading, int slot)
{
    eddy_slice name = {0};
    for (int word = 0; word < 3; word++)
        eddy_slice_split(&heading, ' ', &name);
    struct section *section = EDDY__TABLE_FIND(&merger->by_name, name, struct section, entry);
    if (section == NULL) {
        section = eddy_arena_zalloc(eddy_task_arena(), 1, sizeof(*section));
        section->first_slot = slot;
        eddy__table_add(&merger->by_name, &section->entry, name);
        eddy__list_append(&merger->sections, &section->link);
    }
    return section;
}

static void add_sample(eddy_buffer *out, eddy_slice line, int slot)
{
    eddy_slice name = eddy_slice_first(line, strcspn(line.data, "{ \n"));
    eddy_slice rest = eddy_slice_skip(line, name.len);
    bool has_labels = eddy_slice_starts(rest, "{");
    rest = eddy_slice_skip(rest, has_labels);
    eddy_buffer_printf(out, "%.*s{process=\"%d\"%c%.*s\n", EDDY_SLICE_ARGS(name), slot,
                       has_labels ? ',' : '}', EDDY_SLICE_ARGS(rest));
}

static void merge(struct merger *merger, eddy_buffer *answer, int slot)
{
    size_t tail = strlen(last_line);
    if (answer->len < tail || strcmp(eddy_buffer_text(answer) + answer->len - tail, last_line) != 0)
        return;
    eddy_slice lines = {answer->data, answer->len - tail};
    struct section *section = NULL;
    for (eddy_slice line; eddy_slice_split(&lines, '\n', &line);) {
        if (eddy_slice_starts(line, "# ")) {
            section = section_for(merger, line, slot);
            if (section->first_slot == slot)
                eddy_buffer_printf(&section->text, "%.*s\n", EDDY_SLICE_ARGS(line));
        } else if (section != NULL && line.len > 0) {
            add_sample(&section->text, line, slot);
        }
    }
}

eddy_status eddy__peers_gather(const eddy_service *service, eddy_buffer *out)
{
    int count = (int)service->settings.processes;
    struct inquiry *inquiries =
        eddy_arena_zalloc(eddy_task_arena(), (size_t)count, sizeof(*inquiries));
    for (int i = 0; i < count; i++)
        EDDY_TRY(inquire(service, i, &inquiries[i]));
    eddy_instant until = eddy_clock_now() + patience;
    for (int i = 0; i < count; i++) {
        while (!inquiries[i].over && eddy_clock_now() < until)
            EDDY_TRY(eddy__task_park_until("the other processes", until));
    }
    struct merger merger = {0};
    for (int i = 0; i < count; i++)
        merge(&merger, &inquiries[i].text, i);
    EDDY__LIST_EACH(&merger.sections, struct section, link, section) {
        eddy_buffer_append(out, eddy_buffer_slice(&section->text));
        eddy_buffer_free(&section->text);
    }
    eddy__table_free(&merger.by_name);
    return EDDY_OK;
}
