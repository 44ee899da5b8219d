#include "httpclient/span_export.h"

#include <eddy/client.h>
#include <eddy/env.h>
#include <eddy/log.h>
#include <eddy/threads.h>

#include "loop/loop.h"
#include "task/task.h"
#include "trace/span.h"
#include "trace/spool.h"

#include <curl/curl.h>

#define FAREWELL EDDY_SECONDS(2)
#define COMPLAINT_INTERVAL EDDY_SECONDS(60)

enum {
    ALWAYS_ON,
    ALWAYS_OFF,
    BY_RATIO,
    PARENT_BASED, /* added to one of those */
};

static const char *const samplers[] = {"always_on",
                                       "always_off",
                                       "traceidratio",
                                       "parentbased_always_on",
                                       "parentbased_always_off",
                                       "parentbased_traceidratio",
                                       NULL};
static const char *const exporters[] = {"otlp", "none", NULL};
/* Collectors take both encodings at one address, so a fleet's usual setting works as it is. */
static const char *const protocols[] = {"http/json", "http/protobuf", NULL};

typedef struct {
    const char *base_url, *url, *service, *ratio;
    const char *const *headers, *const *attributes;
    int sampler, exporter, protocol;
    bool disabled;
    int64_t timeout, delay, queue_limit, batch_size;
    eddy_client_options client;
} otel_settings;

static struct {
    eddy_arena *arena;
    otel_settings settings;
    eddy_client_request request;
    eddy_buffer opening; /* of each body */
    eddy_threads *thread;
    eddy_task *task;
    bool has_batch, stopping;
    eddy__alarm time_limit;
    eddy_instant next_complaint;
} exporter;

static const char *check_ratio(const char *text)
{
    char *end;
    double ratio = strtod(text, &end);
    return *end == '\0' && ratio >= 0 && ratio <= 1 ? NULL : "must be a number from 0 to 1";
}

static const char *check_pair(const char *text)
{
    return text[0] != '=' && strchr(text, '=') ? NULL : "must be a list of key=value";
}

/* The variable for traces is read after the general one, and so overrides it. */
#define BOTH(suffix, ...)                                                                          \
    {"OTEL_EXPORTER_OTLP_" suffix, __VA_ARGS__},                                                   \
    {                                                                                              \
        "OTEL_EXPORTER_OTLP_TRACES_" suffix, __VA_ARGS__                                           \
    }

static eddy_status read_settings(eddy_arena *arena, otel_settings *out)
{
    const eddy_setting settings[] = {
        {"OTEL_SDK_DISABLED", .flag = &out->disabled},
        {"OTEL_TRACES_EXPORTER", .choice = &out->exporter, .one_of = exporters},
        {"OTEL_SERVICE_NAME", .text = &out->service},
        {"OTEL_RESOURCE_ATTRIBUTES", .list = &out->attributes, .check = check_pair},
        {"OTEL_TRACES_SAMPLER", .choice = &out->sampler, .one_of = samplers},
        {"OTEL_TRACES_SAMPLER_ARG", .text = &out->ratio, .check = check_ratio},
        {"OTEL_BSP_SCHEDULE_DELAY", .integer = &out->delay, .min = 1, .max = INT32_MAX},
        {"OTEL_BSP_MAX_QUEUE_SIZE", .integer = &out->queue_limit, .min = 1, .max = 1 << 20},
        {"OTEL_BSP_MAX_EXPORT_BATCH_SIZE", .integer = &out->batch_size, .min = 1, .max = 1 << 20},
        {"OTEL_EXPORTER_OTLP_ENDPOINT", .text = &out->base_url, .check = eddy_client_check_url},
        {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", .text = &out->url, .check = eddy_client_check_url},
        BOTH("PROTOCOL", .choice = &out->protocol, .one_of = protocols),
        BOTH("HEADERS", .list = &out->headers, .check = check_pair),
        BOTH("TIMEOUT", .integer = &out->timeout, .min = 1, .max = INT32_MAX),
        BOTH("CERTIFICATE", .text = &out->client.ca_file),
        BOTH("CLIENT_CERTIFICATE", .text = &out->client.cert_file),
        BOTH("CLIENT_KEY", .text = &out->client.key_file),
        {0},
    };
    *out = (otel_settings){.sampler = PARENT_BASED + ALWAYS_ON,
                           .ratio = "1",
                           .timeout = 10000,
                           .delay = 5000,
                           .queue_limit = 2048,
                           .batch_size = 512};
    return eddy_env_read(arena, settings);
}

/* Splits "key=value" and undoes the value's percent-encoding. */
static eddy_client_header read_pair(const char *text)
{
    eddy_slice value = eddy_slice_of(text), key;
    eddy_slice_split(&value, '=', &key);
    char *decoded = curl_easy_unescape(NULL, value.data, 0, NULL);
    eddy_client_header pair = {
        eddy_arena_copy(exporter.arena, eddy_slice_trim(key)),
        eddy_arena_copy(exporter.arena, eddy_slice_trim(eddy_slice_of(decoded)))};
    curl_free(decoded);
    return pair;
}

static void prepare_request(const otel_settings *settings)
{
    size_t count = 0;
    while (settings->headers && settings->headers[count])
        count++;
    eddy_client_header *headers = eddy_arena_zalloc(exporter.arena, count + 2, sizeof(*headers));
    for (size_t i = 0; i < count; i++)
        headers[i] = read_pair(settings->headers[i]);
    headers[count] = (eddy_client_header){"Content-Type", "application/json"};

    const char *url = settings->url, *base = settings->base_url;
    if (url == NULL)
        url = eddy_arena_printf(exporter.arena, "%s%sv1/traces", base,
                                base[strlen(base) - 1] == '/' ? "" : "/");
    exporter.request = (eddy_client_request){.url = url,
                                             .headers = headers,
                                             .timeout = EDDY_MILLISECONDS(settings->timeout),
                                             .idempotent = true,
                                             .client = &settings->client};
}

static void prepare_opening(const otel_settings *settings, const char *program)
{
    eddy_json json = {.out = &exporter.opening};
    eddy_buffer_append_text(json.out, "{\"resourceSpans\":[{\"resource\":{\"attributes\":[");
    for (const char *const *item = settings->attributes; item && *item; item++) {
        eddy_client_header pair = read_pair(*item);
        if (strcmp(pair.name, "service.name") == 0)
            program = pair.value;
        else
            eddy__otlp_attribute(&json, eddy_slice_of(pair.name), eddy_slice_of(pair.value));
    }
    eddy__otlp_attribute(&json, EDDY_LITERAL("service.name"),
                         eddy_slice_of(settings->service ? settings->service : program));
    eddy_buffer_append_text(json.out, "]},\"scopeSpans\":[{\"scope\":{\"name\":\"eddy\","
                                      "\"version\":\"" EDDY_VERSION "\"},\"spans\":[");
}

static eddy_status post(void *body)
{
    eddy_client_request request = exporter.request;
    request.body = eddy_buffer_slice(body);
    eddy_client_reply reply;
    EDDY_TRY(eddy_fetch(&request, &reply));
    if (!eddy_client_reply_ok(&reply))
        return eddy_fail(EDDY_EPROTOCOL, "the collector answered %d", reply.status);
    return EDDY_OK;
}

/* Returns the number of spans in it. */
static size_t send_batch(void)
{
    eddy_buffer body = {0};
    eddy_buffer_append(&body, eddy_buffer_slice(&exporter.opening));
    size_t count = eddy__spool_take(&body);
    eddy_buffer_append_text(&body, "]}]}]}");
    if (count > 0) {
        /* In a task of its own, so that the reply's memory is given back. */
        bool sent = eddy_task_call(NULL, post, &body) == EDDY_OK;
        eddy__spool_count(sent ? "exported" : "failed", count);
        if (!sent && eddy_clock_now() >= exporter.next_complaint) {
            exporter.next_complaint = eddy_clock_now() + COMPLAINT_INTERVAL;
            eddy_log(EDDY_LOG_WARNING, "spans are being lost: %s", eddy_last_error());
        }
    }
    eddy_buffer_free(&body);
    return count;
}

static eddy_status export_until_stopped(void *arg)
{
    (void)arg;
    const otel_settings *settings = &exporter.settings;
    for (bool last = false; !last;) {
        eddy_instant until = eddy__from_now(EDDY_MILLISECONDS(settings->delay));
        if (!exporter.stopping && !exporter.has_batch)
            (void)!eddy__task_park_until("spans", until);
        exporter.has_batch = false;
        last = exporter.stopping;
        while (send_batch() == (size_t)settings->batch_size)
            continue;
    }
    exporter.task = NULL;
    eddy_loop_stop(eddy_loop_current());
    return EDDY_OK;
}

static void on_batch(void *arg)
{
    (void)arg;
    exporter.has_batch = true;
    eddy__task_wake(exporter.task);
}

static void announce_batch(void)
{
    eddy_loop_post(eddy_threads_loop(exporter.thread, 0), on_batch, NULL);
}

static void on_time_up(eddy__alarm *alarm)
{
    (void)alarm;
    if (exporter.task)
        eddy_task_cancel(exporter.task);
}

static void on_stop(void *arg)
{
    exporter.stopping = true;
    eddy__alarm_set(eddy_loop_current(), &exporter.time_limit, eddy__from_now(FAREWELL),
                    on_time_up);
    on_batch(arg);
}

static eddy_status begin(eddy_loop *loop, unsigned index, void *arg)
{
    (void)loop, (void)index;
    eddy_task_options options = {.name = "span export"};
    exporter.task = eddy_task_start(&options, export_until_stopped, arg);
    return EDDY_OK;
}

eddy_status eddy__span_export_start(const char *program)
{
    otel_settings *settings = &exporter.settings;
    exporter.arena = eddy_arena_new();
    EDDY_TRY(read_settings(exporter.arena, settings));
    if (settings->disabled || settings->exporter != 0 || (!settings->url && !settings->base_url))
        return EDDY_OK;
    if (settings->batch_size > settings->queue_limit)
        settings->batch_size = settings->queue_limit;
    prepare_request(settings);
    prepare_opening(settings, program);
    eddy_threads_options thread = {.count = 1, .name = "spans", .start = begin};
    EDDY_TRY(eddy_threads_start(&thread, &exporter.thread));

    int rule = settings->sampler % PARENT_BASED;
    eddy__spool_open(&(eddy__spool_options){
        .ratio = rule == BY_RATIO ? strtod(settings->ratio, NULL) : rule == ALWAYS_ON,
        .follows_parent = settings->sampler >= PARENT_BASED,
        .queue_limit = (size_t)settings->queue_limit,
        .batch_size = (size_t)settings->batch_size,
        .batch_ready = announce_batch,
    });
    return EDDY_OK;
}

void eddy__span_export_stop(void)
{
    if (exporter.thread) {
        eddy__spool_close();
        eddy_loop_post(eddy_threads_loop(exporter.thread, 0), on_stop, NULL);
        eddy_threads_join(exporter.thread);
    }
    eddy_buffer_free(&exporter.opening);
    eddy_arena_free(exporter.arena);
    memset(&exporter, 0, sizeof(exporter));
}
