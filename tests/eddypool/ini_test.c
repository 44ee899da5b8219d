/* Damaged ini files must load or be refused with their place, and never do worse. */
#include "unit.h"

#include "config/config.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static const char sample[] = "; comment\n"
                             "[databases]\n"
                             "shop = host=a,[::1]:5,/run port=1 password='x ''y''' pool_size=0x10\n"
                             "\"a \"\"b\"\"\" = replicas=b:6 read_split=on pool_mode=session\n"
                             "* =\n"
                             "[users]\n"
                             "'app' = query_timeout=0.5 pool_size=-1\n"
                             "[peers]\n"
                             "1 = host=@peer\n"
                             "[pgbouncer]\n"
                             "server_tls_sslmode = disable\n"
                             "metrics_listen = [::1]:9\n"
                             "unix_socket_mode = 0770\n";

static eddy_status load(const char *text, size_t len, const struct config **config)
{
    char path[32];
    int fd = memfd_create("ini", 0);
    assert_int_equal(write(fd, text, len), len);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    eddy_status status = config_load(path, NULL, config);
    close(fd);
    return status;
}

static void the_sample_means_what_it_says(void **state)
{
    (void)state;
    const struct config *config = NULL;
    assert_int_equal(load(sample, strlen(sample), &config), EDDY_OK);
    assert_string_equal(config_database(config, "shop")->password, "x 'y'");
    assert_int_equal(config_database(config, "shop")->pool_size, 16);
    assert_true(config_database(config, "a \"b\"")->read_split);
    assert_string_equal(config_database(config, "other")->entry.name, "*");
    assert_int_equal(config_user(config, "app")->query_timeout, EDDY_MILLISECONDS(500));
    assert_int_equal(config_user(config, "app")->pool_size, INHERITED);
    assert_int_equal(config_peer(config, 1)->port, 6432);
    assert_int_equal(config->settings.unix_socket_mode, 0770);
    config_release(config);
}

static void damage_is_survived(void **state)
{
    (void)state;
    static const char marks[] = "'\"=[]:,; \t\r\n%-9x\xff";
    unsigned seed = 1;
    int loaded = 0;
    for (int round = 0; round < 2000; round++) {
        char text[sizeof sample];
        memcpy(text, sample, sizeof sample);
        size_t len = round % 10 == 0 ? (size_t)rand_r(&seed) % sizeof sample : strlen(sample);
        for (int i = 0; i <= round % 3; i++)
            text[(size_t)rand_r(&seed) % sizeof text] = marks[(size_t)rand_r(&seed) % sizeof marks];
        const struct config *config = NULL;
        if (load(text, len, &config) == EDDY_OK)
            loaded++;
        else
            assert_true(strstr(eddy_last_error(), "/proc/self/fd/") != NULL ||
                        strstr(eddy_last_error(), "metrics_listen") != NULL);
        config_release(config);
    }
    assert_in_range(loaded, 1, 1999);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sample_means_what_it_says),
        cmocka_unit_test(damage_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
