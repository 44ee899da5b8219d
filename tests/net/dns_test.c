#include "net/peer.h"

#include "net/dns.h"

#include <arpa/nameser.h>
#include <unistd.h>

/* A name server on the test's own loop. It knows every name whose first letter is not 'x'. */
static struct {
    int fd;
    eddy_watch *watch;
    eddy__address_string where;
    bool silent;
    char last_byte; /* of the address that it gives */
    int questions;
} stub;

typedef struct {
    bool done;
    eddy_status status;
    eddy__address_string first;
    uint32_t serial;
} outcome;

static void append_record(eddy_buffer *reply, char type, eddy_slice data)
{
    const char head[] = {'\xc0', 12, 0, type, 0, ns_c_in, 0, 0, 0, 60, 0, (char)data.len};
    eddy_buffer_append(reply, (eddy_slice){head, sizeof(head)});
    eddy_buffer_append(reply, data);
    reply->data[7]++;
}

static void on_question(void *arg, unsigned events)
{
    (void)arg, (void)events;
    eddy__address from = {.len = sizeof(from.local)};
    eddy_buffer reply = {0};
    char *packet = eddy_buffer_reserve(&reply, 1024);
    reply.len = (size_t)recvfrom(stub.fd, packet, 512, 0, &from.any, &from.len);
    char type = packet[reply.len - 3];
    bool known = packet[13] != 'x';
    stub.questions += type == ns_t_a;
    packet[2] |= (char)0x80;
    packet[3] = (char)(known ? ns_r_noerror : ns_r_nxdomain);
    if (known && type == ns_t_a)
        append_record(&reply, type, (eddy_slice){(char[]){127, 0, 0, stub.last_byte}, 4});
    if (known && type == ns_t_soa)
        append_record(&reply, type, (eddy_slice){(char[22]){[5] = 42}, 22});
    if (!stub.silent)
        sendto(stub.fd, reply.data, reply.len, 0, &from.any, from.len);
    eddy_buffer_free(&reply);
}

static void configure(eddy_duration timeout)
{
    eddy__dns_options options = {.resolv_conf = "/dev/null",
                                 .servers = stub.where.text,
                                 .ttl = EDDY_SECONDS(600),
                                 .negative_ttl = EDDY_SECONDS(600),
                                 .timeout = timeout};
    assert_int_equal(eddy__dns_configure(&options), EDDY_OK);
}

static int start_stub(void **state)
{
    eddy__address address;
    if (make_loop(state) != 0 || eddy__address_parse("127.0.0.1", 0, &address) != EDDY_OK)
        return -1;
    stub.fd = socket(AF_INET, SOCK_DGRAM, 0);
    assert_int_equal(bind(stub.fd, &address.any, address.len), 0);
    eddy__address_of_socket(stub.fd, &address);
    stub.where = eddy__address_text(&address);
    stub.watch = eddy_watch_new(loop, stub.fd, on_question, NULL);
    eddy_watch_set(stub.watch, EDDY_READABLE);
    stub.silent = false;
    stub.last_byte = 1;
    configure(EDDY_SECONDS(30));
    return 0;
}

static int stop_stub(void **state)
{
    eddy_watch_free(stub.watch);
    close(stub.fd);
    return free_loop(state);
}

static void on_addresses(void *arg, eddy_status status, const eddy__address *addresses,
                         size_t count)
{
    outcome *result = arg;
    *result = (outcome){.done = true, .status = status};
    if (count > 0)
        result->first = eddy__address_text(addresses);
}

static outcome look_up(const char *name, eddy_instant deadline)
{
    outcome result = {0};
    eddy__dns_lookup(loop, name, 5432, deadline, on_addresses, &result);
    assert_false(result.done);
    RUN_UNTIL(result.done);
    return result;
}

static void find_listed(void *found, const eddy__dns_host *host)
{
    *(bool *)found |= strcmp(host->name, "db.zone.test") == 0 && host->count == 1 && host->ttl > 0;
}

LOOP_TEST(answers_are_shared_kept_and_expired_by_zone)
{
    outcome other = {0}, canceled = {0};
    eddy__dns_lookup(loop, "DB.zone.test", 1, EDDY_NEVER, on_addresses, &other);
    eddy__dns_cancel(
        eddy__dns_lookup(loop, "db.zone.test", 2, EDDY_NEVER, on_addresses, &canceled));
    assert_int_equal(eddy__dns_pending(), 1);
    assert_string_equal(look_up("db.zone.test", EDDY_NEVER).first.text, "127.0.0.1:5432");
    assert_string_equal(other.first.text, "127.0.0.1:1");
    assert_false(canceled.done);
    bool listed = false;
    eddy__dns_each(find_listed, &listed);
    assert_true(listed);

    stub.last_byte = 2;
    eddy__dns_expire("one.test");
    assert_string_equal(look_up("db.zone.test", EDDY_NEVER).first.text, "127.0.0.1:5432");
    eddy__dns_expire("zone.test.");
    assert_string_equal(look_up("db.zone.test", EDDY_NEVER).first.text, "127.0.0.2:5432");
}

LOOP_TEST(missing_name_is_remembered)
{
    assert_int_equal(look_up("x.test", EDDY_NEVER).status, EDDY_EDNS);
    stub.silent = true;
    assert_int_equal(look_up("x.test", eddy_clock_now() + EDDY_SECONDS(10)).status, EDDY_EDNS);
    assert_non_null(strstr(eddy_last_error(), "x.test"));
}

LOOP_TEST(lost_answer_is_asked_for_again)
{
    stub.silent = true;
    int before = stub.questions;
    assert_int_equal(look_up("lost.test", eddy_clock_now() + EDDY_MILLISECONDS(5)).status,
                     EDDY_ETIMEDOUT);
    RUN_UNTIL(stub.questions > before);
    stub.silent = false;
    assert_int_equal(look_up("lost.test", EDDY_NEVER).status, EDDY_OK);
}

LOOP_TEST(silence_ends_the_query_and_is_not_remembered)
{
    configure(EDDY_MILLISECONDS(30));
    stub.silent = true;
    assert_int_equal(look_up("quiet.test", EDDY_NEVER).status, EDDY_EDNS);
    configure(EDDY_SECONDS(30));
    stub.silent = false;
    assert_int_equal(look_up("quiet.test", EDDY_NEVER).status, EDDY_OK);
}

static void on_serial(void *arg, eddy_status status, uint32_t serial)
{
    *(outcome *)arg = (outcome){.done = true, .status = status, .serial = serial};
}

LOOP_TEST(zone_serial_is_read)
{
    outcome result = {0};
    eddy__dns_zone_serial(loop, "zone.test", EDDY_NEVER, on_serial, &result);
    RUN_UNTIL(result.done);
    assert_int_equal(result.serial, 42);
}

LOOP_TEST(host_is_connected_by_name)
{
    eddy__listener *listener = listen_on("127.0.0.1");
    peer client = {0};
    eddy__connect_host(loop, "service.test", eddy__address_port(eddy__listener_address(listener)),
                       NULL, EDDY_NEVER, peer_on_connect, &client);
    RUN_UNTIL(client.conn);
    peer_free(&client);
    eddy__listener_close(listener);
}

LOOP_TEST(bad_settings_are_refused)
{
    assert_int_equal(eddy__dns_configure(&(eddy__dns_options){.servers = "nonsense"}), EDDY_EINVAL);
    assert_int_equal(eddy__dns_configure(&(eddy__dns_options){.resolv_conf = "/no/such/file"}),
                     EDDY_EINVAL);
    assert_int_equal(look_up("", EDDY_NEVER).status, EDDY_EDNS);
    assert_int_equal(look_up("still.test", EDDY_NEVER).status, EDDY_OK);
}

#define WITH_STUB(name) cmocka_unit_test_setup_teardown(name, start_stub, stop_stub)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_STUB(answers_are_shared_kept_and_expired_by_zone),
        WITH_STUB(missing_name_is_remembered),
        WITH_STUB(lost_answer_is_asked_for_again),
        WITH_STUB(silence_ends_the_query_and_is_not_remembered),
        WITH_STUB(zone_serial_is_read),
        WITH_STUB(host_is_connected_by_name),
        WITH_STUB(bad_settings_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
