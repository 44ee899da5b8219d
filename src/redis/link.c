/* A client's connection on one loop. Replies come in the order of the commands. */
#include "loop/loop.h"
#include "net/connect.h"
#include "redis/client.h"
#include "stream/stream.h"
#include "task/task.h"

/* It is on the heap because its reply must be skipped even after its task has gone. */
struct command {
    eddy__link link;
    eddy_redis_words words; /* its task's, until it is sent */
    eddy_breaker_ticket ticket;
    eddy_task *task; /* NULL once it has stopped waiting */
    bool sent, done;
    redisReply *reply;
    eddy__failure failure;
};

struct link {
    eddy__link listed;
    eddy_redis *redis;
    eddy_loop *loop;
    eddy__connecting *connecting;
    eddy__conn *conn;
    redisReader *reader;
    unsigned greetings_due; /* replies before commands may go out */
    size_t reply_size;
    eddy__list unsent, sent;
    unsigned count;
    eddy_instant heard; /* when the present silence began */
    uint64_t written;   /* when the alarm last rang */
    eddy__alarm alarm;
};

static const char awaited[] = "Redis";

static void command_free(struct command *command)
{
    freeReplyObject(command->reply);
    free(command->failure.message);
    free(command);
}

static void complete(struct link *link, struct command *command, eddy_breaker_outcome outcome)
{
    eddy__link_remove(&command->link);
    link->count--;
    command->done = true;
    eddy_breaker_report(link->redis->breaker, command->ticket, outcome);
    if (command->task == NULL)
        command_free(command);
    else
        eddy__task_wake(command->task);
}

static void fail_all(struct link *link, eddy__list *commands, eddy_status status,
                     eddy_breaker_outcome outcome)
{
    EDDY__LIST_EACH(commands, struct command, link, command) {
        eddy__failure_keep(&command->failure, status);
        complete(link, command, outcome);
    }
}

/* The cause is in eddy_last_error(). `why` is for the commands that were not sent. */
static void disconnect(struct link *link, eddy_status why, eddy_breaker_outcome outcome)
{
    eddy_fail(why, "Redis at %s: %s", link->redis->url.host, eddy_last_error());
    fail_all(link, &link->unsent, why, outcome);
    fail_all(link, &link->sent, EDDY_EUNKNOWN, outcome);
    if (link->connecting != NULL)
        eddy__connect_cancel(link->connecting);
    if (link->conn != NULL) {
        eddy__conn_abort(link->conn);
        redisReaderFree(link->reader);
    }
    link->connecting = NULL;
    link->conn = NULL;
    eddy__alarm_stop(&link->alarm);
}

static void lose(struct link *link, eddy_status why)
{
    disconnect(link, why, EDDY_BREAKER_FAILURE);
}

static void watch_silence(struct link *link);

static void on_alarm(eddy__alarm *alarm)
{
    struct link *link = EDDY__OWNER(alarm, struct link, alarm);
    eddy_duration timeout = link->redis->timeout;
    if (link->count == 0 && link->conn != NULL && link->greetings_due == 0)
        return;
    /* Redis cannot answer a long command while it is still taking it in. */
    uint64_t before = link->written;
    link->written = link->conn ? eddy__conn_sent(link->conn) : 0;
    if (link->written > before && eddy__conn_unsent(link->conn) > 0)
        link->heard = eddy_loop_now(link->loop);
    if (eddy_loop_now(link->loop) - link->heard < timeout)
        watch_silence(link);
    else
        lose(link, eddy_fail(EDDY_ECONNECT, "no answer for %g s", (double)timeout / 1e9));
}

/* The alarm is not moved for each reply: it looks at `heard` when it rings. */
static void watch_silence(struct link *link)
{
    if (!eddy__alarm_is_set(&link->alarm) && link->redis->timeout != EDDY_NEVER)
        eddy__alarm_set(link->loop, &link->alarm, link->heard + link->redis->timeout, on_alarm);
}

static void append_count(eddy_buffer *out, char mark, size_t count)
{
    eddy_buffer_append_byte(out, mark);
    eddy_buffer_append_i64(out, (int64_t)count);
    eddy_buffer_append(out, EDDY_LITERAL("\r\n"));
}

/* Straight into the output; hiredis would format it elsewhere first. */
static void write_words(struct link *link, eddy_redis_words words)
{
    eddy_buffer *out = eddy__conn_output(link->conn);
    append_count(out, '*', words.count);
    for (size_t i = 0; i < words.count; i++) {
        append_count(out, '$', words.items[i].len);
        eddy_buffer_append(out, words.items[i]);
        eddy_buffer_append(out, EDDY_LITERAL("\r\n"));
    }
}

static void send_unsent(struct link *link)
{
    if (link->conn == NULL || link->greetings_due > 0)
        return;
    EDDY__LIST_EACH(&link->unsent, struct command, link, command) {
        write_words(link, command->words);
        command->sent = true;
        eddy__link_remove(&command->link);
        eddy__list_append(&link->sent, &command->link);
    }
}

static void take_greeting(struct link *link, redisReply *reply)
{
    link->greetings_due--;
    if (reply->type != REDIS_REPLY_ERROR)
        send_unsent(link);
    else if (strncmp(reply->str, "LOADING", strlen("LOADING")) == 0)
        lose(link, eddy_fail(EDDY_ECONNECT, "%s", reply->str));
    else
        lose(link, eddy_fail(EDDY_EDENIED, "%s", reply->str));
    freeReplyObject(reply);
}

static void take_reply(struct link *link, redisReply *reply)
{
    struct command *command = EDDY__LIST_FIRST(&link->sent, struct command, link);
    if (command == NULL) {
        freeReplyObject(reply);
        lose(link, eddy_fail(EDDY_ECONNECT, "a reply came that nothing had asked for"));
        return;
    }
    /* After a failover, only a new connection finds the new primary. */
    bool demoted = reply->type == REDIS_REPLY_ERROR &&
                   eddy_slice_starts(eddy_slice_of(reply->str), "READONLY");
    command->reply = reply;
    complete(link, command, EDDY_BREAKER_SUCCESS);
    if (demoted)
        disconnect(link, eddy_fail(EDDY_ECONNECT, "it has become a replica"), EDDY_BREAKER_IGNORED);
}

static void refuse_large_reply(struct link *link)
{
    eddy_fail(EDDY_ELIMIT, "a reply is over %zu bytes", link->redis->max_bytes);
    struct command *command = EDDY__LIST_FIRST(&link->sent, struct command, link);
    if (command != NULL)
        eddy__failure_keep(&command->failure, EDDY_ELIMIT);
    disconnect(link, EDDY_ECONNECT, EDDY_BREAKER_IGNORED);
}

static size_t on_data(void *owner, eddy_slice bytes)
{
    struct link *link = owner;
    redisReader *reader = link->reader;
    link->heard = eddy_loop_now(link->loop);
    link->reply_size += bytes.len;
    redisReaderFeed(reader, bytes.data, bytes.len); /* a failure shows in the next call */
    for (void *reply = reader; reply != NULL && link->conn != NULL;) {
        if (redisReaderGetReply(reader, &reply) != REDIS_OK) {
            lose(link, eddy_fail(EDDY_ECONNECT, "%s", reader->errstr));
            break;
        }
        size_t of_later_replies = reply ? reader->len - reader->pos : 0;
        if (link->reply_size - of_later_replies > link->redis->max_bytes) {
            freeReplyObject(reply);
            refuse_large_reply(link);
        } else if (reply != NULL) {
            link->reply_size = of_later_replies;
            (link->greetings_due > 0 ? take_greeting : take_reply)(link, reply);
        }
    }
    return bytes.len;
}

static void on_end(void *owner, eddy_status why)
{
    lose(owner, why == EDDY_ETLS ? why : EDDY_ECONNECT);
}

static void greet(struct link *link, eddy_redis_words words)
{
    write_words(link, words);
    link->greetings_due++;
}

/* Commands wait for the answers: behind a failed SELECT they would run in another database. */
static void send_greetings(struct link *link)
{
    const eddy__redis_url *url = &link->redis->url;
    eddy_slice auth = EDDY_LITERAL("AUTH"), password = eddy_slice_of(url->password);
    link->greetings_due = 0;
    if (url->user != NULL)
        greet(link, EDDY_REDIS_WORDS(auth, eddy_slice_of(url->user), password));
    else if (url->password != NULL)
        greet(link, EDDY_REDIS_WORDS(auth, password));
    if (url->database != NULL)
        greet(link, EDDY_REDIS_WORDS(EDDY_LITERAL("SELECT"), eddy_slice_of(url->database)));
    if (link->greetings_due == 0)
        greet(link, EDDY_REDIS_WORDS(EDDY_LITERAL("PING")));
}

static void on_connected(void *arg, eddy_status status, eddy__conn *conn)
{
    static const eddy__conn_handler handler = {.on_data = on_data, .on_end = on_end};
    struct link *link = arg;
    link->connecting = NULL;
    if (status != EDDY_OK) {
        lose(link, status == EDDY_EDNS ? status : EDDY_ECONNECT);
        return;
    }
    link->conn = conn;
    link->reader = redisReaderCreate();
    EDDY__ASSERT(link->reader != NULL);
    link->reply_size = link->written = 0;
    eddy__conn_set_handler(conn, &handler, link);
    if (link->redis->tls != NULL)
        eddy__conn_start_tls(conn, link->redis->tls, link->redis->url.host, NULL);
    send_greetings(link);
}

static void submit(struct link *link, struct command *command)
{
    const eddy_redis *redis = link->redis;
    bool is_down = link->conn == NULL && link->connecting == NULL;
    bool is_ready = link->conn != NULL && link->greetings_due == 0;
    if (link->count++ == 0 && (is_down || is_ready))
        link->heard = eddy_clock_now();
    watch_silence(link);
    eddy__list_append(&link->unsent, &command->link);
    if (is_down)
        link->connecting = eddy__connect_host(link->loop, redis->url.host, redis->url.port,
                                              &(eddy__socket_options){.keepalive = true},
                                              eddy__from_now(redis->timeout), on_connected, link);
    send_unsent(link);
}

static void link_free(struct link *link)
{
    disconnect(link, eddy_fail(EDDY_ECONNECT, "the client was closed"), EDDY_BREAKER_IGNORED);
    eddy__link_remove(&link->listed);
    eddy__redis_release(link->redis);
    free(link);
}

static void free_links(void *links)
{
    EDDY__LIST_EACH((eddy__list *)links, struct link, listed, link)
        link_free(link);
}

static eddy__list *links_of_loop(void)
{
    static eddy__local_key key = {.size = sizeof(eddy__list), .destroy = free_links};
    return eddy__loop_local(eddy_loop_current(), &key);
}

static struct link *link_of(eddy_redis *redis)
{
    eddy__list *links = links_of_loop();
    EDDY__LIST_EACH(links, struct link, listed, link) {
        if (link->redis == redis)
            return link;
    }
    struct link *link = EDDY__NEW(struct link);
    *link = (struct link){.redis = redis, .loop = eddy_loop_current()};
    redis->references++;
    eddy__list_append(links, &link->listed);
    return link;
}

static void sweep_here(void *unused)
{
    (void)unused;
    EDDY__LIST_EACH(links_of_loop(), struct link, listed, link) {
        if (link->redis->freed)
            link_free(link);
    }
}

static void ask_to_sweep(eddy_loop *loop, void *unused)
{
    eddy_loop_post(loop, sweep_here, unused);
}

void eddy__redis_sweep(void)
{
    eddy__loops_each(ask_to_sweep, NULL);
}

static eddy_status await_reply(struct link *link, struct command *command, redisReply **reply)
{
    eddy_status status = eddy__task_park(awaited);
    command->task = NULL;
    if (!command->done) {
        if (!command->sent)
            complete(link, command, EDDY_BREAKER_IGNORED);
        return status;
    }
    status = eddy__failure_repeat(&command->failure);
    *reply = command->reply;
    command->reply = NULL;
    command_free(command);
    return status;
}

eddy_status eddy__redis_exchange(eddy_redis *redis, eddy_redis_words words, redisReply **reply)
{
    EDDY_TRY(eddy__task_may_wait(awaited));
    struct link *link = link_of(redis);
    if (link->count >= redis->max_pending ||
        (link->conn != NULL && eddy__conn_unsent(link->conn) > redis->max_bytes))
        return eddy_fail(EDDY_EBUSY, "%u commands are waiting for Redis", link->count);
    eddy_breaker_ticket ticket;
    EDDY_TRY(eddy_breaker_admit(redis->breaker, &ticket));
    struct command *command = eddy__alloc(sizeof(*command));
    *command = (struct command){.words = words, .ticket = ticket, .task = eddy_task_current()};
    submit(link, command);
    return await_reply(link, command, reply);
}
