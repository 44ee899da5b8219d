/* Makes the calls that its arguments describe, and prints a line for each reply.
 *
 * `url=` adds a request with the options set so far, `go` makes those added all at once, and
 * `sleep=` waits. Times are in milliseconds. */
#include <eddy/eddy.h>

#include "base/memory.h"
#include "net/dns.h"

#include <stdio.h>

#define STATUS_NAME(name, text) #name,
static const char *const status_names[] = {EDDY_STATUSES(STATUS_NAME)};

struct script {
    eddy_client_options client;
    eddy_client_request next, requests[128];
    eddy_client_reply replies[128];
    size_t count;
};

static void go(struct script *script)
{
    eddy_fetch_all(script->requests, script->count, script->replies);
    for (size_t i = 0; i < script->count; i++) {
        const eddy_client_reply *reply = &script->replies[i];
        const char *note = eddy_client_reply_header(reply, "x-note");
        printf("%s\t%d\t%zu\t%s\t%.200s\n", status_names[reply->outcome] + strlen("EDDY_"),
               reply->status, reply->body.len, note ? note : "",
               reply->error ? reply->error : reply->body.data);
    }
    fflush(stdout);
    script->count = 0;
}

static bool set_client_option(eddy_client_options *client, eddy_slice name, const char *value)
{
    long number = strtol(value, NULL, 10);
    if (eddy_slice_is(name, "connections"))
        client->connections = (unsigned)number;
    else if (eddy_slice_is(name, "queue"))
        client->queue_limit = (unsigned)number;
    else if (eddy_slice_is(name, "connect"))
        client->connect_timeout = EDDY_MILLISECONDS(number);
    else if (eddy_slice_is(name, "idle"))
        client->idle_timeout = strcmp(value, "never") ? EDDY_MILLISECONDS(number) : EDDY_NEVER;
    else if (eddy_slice_is(name, "reset"))
        client->breaker.reset_timeout = EDDY_MILLISECONDS(number);
    else if (eddy_slice_is(name, "no_breaker"))
        client->no_breaker = true;
    else if (eddy_slice_is(name, "ca"))
        client->ca_file = value;
    else if (eddy_slice_is(name, "cert"))
        client->cert_file = value;
    else if (eddy_slice_is(name, "key"))
        client->key_file = value;
    else
        return false;
    return true;
}

static bool set_request_option(eddy_client_request *request, eddy_slice name, char *value)
{
    if (eddy_slice_is(name, "method")) {
        request->method = value;
    } else if (eddy_slice_is(name, "body")) {
        request->body = eddy_slice_of(value);
    } else if (eddy_slice_is(name, "timeout")) {
        request->timeout = EDDY_MILLISECONDS(strtol(value, NULL, 10));
    } else if (eddy_slice_is(name, "limit")) {
        request->reply_limit = strtoul(value, NULL, 10);
    } else if (eddy_slice_is(name, "idempotent")) {
        request->idempotent = true;
    } else if (eddy_slice_is(name, "header")) {
        eddy_client_header *headers = eddy_arena_zalloc(eddy_task_arena(), 2, sizeof(*headers));
        headers->name = strsep(&value, "=");
        headers->value = value;
        request->headers = headers;
    } else {
        return false;
    }
    return true;
}

static eddy_status follow(struct script *script, eddy_slice name, char *value)
{
    if (eddy_slice_is(name, "url")) {
        EDDY__ASSERT(script->count < EDDY__COUNT(script->requests));
        script->next.url = value;
        script->requests[script->count++] = script->next;
    } else if (eddy_slice_is(name, "go")) {
        go(script);
    } else if (eddy_slice_is(name, "sleep")) {
        return eddy_task_sleep(EDDY_MILLISECONDS(strtol(value, NULL, 10)));
    } else if (eddy_slice_is(name, "deadline")) {
        eddy_task_tighten_deadline(EDDY_MILLISECONDS(strtol(value, NULL, 10)));
    } else if (eddy_slice_is(name, "dns")) {
        return eddy__dns_configure(
            &(eddy__dns_options){.servers = value, .timeout = EDDY_SECONDS(600)});
    } else if (!set_request_option(&script->next, name, value) &&
               !set_client_option(&script->client, name, value)) {
        return eddy_fail(EDDY_EINVAL, "unknown word %s", name.data);
    }
    return EDDY_OK;
}

static eddy_status run(void *arg)
{
    struct script *script = eddy_arena_zalloc(eddy_task_arena(), 1, sizeof(*script));
    script->next.client = &script->client;
    for (char **word = arg; *word != NULL; word++) {
        char *value = *word;
        eddy_slice name = eddy_slice_of(strsep(&value, "="));
        EDDY_TRY(follow(script, name, value ? value : ""));
    }
    return EDDY_OK;
}

int main(int argc, char **argv)
{
    (void)argc;
    if (eddy_run(run, argv + 1) == EDDY_OK)
        return 0;
    fprintf(stderr, "%s\n", eddy_last_error());
    return 1;
}
