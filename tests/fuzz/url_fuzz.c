/* Connection strings, Redis URLs, addresses and percent-encoding. Any text survives as a password.
 */
#include "fuzz.h"

#include "http/syntax.h"
#include "net/address.h"
#include "pg/conninfo.h"
#include "redis/client.h"

static void require_password(eddy_arena *arena, eddy_buffer *text, const char *password)
{
    eddy__conninfo info;
    REQUIRE(eddy__conninfo_parse(arena, eddy_buffer_text(text), &info) == EDDY_OK);
    REQUIRE(strcmp(info.password, password) == 0 && strcmp(info.host, "h") == 0);
}

static void round_trip(eddy_arena *arena, const char *password)
{
    eddy_buffer *url = fuzz_buffer(arena), *pairs = fuzz_buffer(arena);
    eddy_buffer_append_text(url, "postgres://u:");
    eddy_buffer_append_text(pairs, "password='");
    for (const char *at = password; *at != '\0'; at++) {
        eddy_buffer_append_byte(url, '%');
        eddy_buffer_append_hex(url, (eddy_slice){at, 1});
        if (*at == '\\' || *at == '\'')
            eddy_buffer_append_byte(pairs, '\\');
        eddy_buffer_append_byte(pairs, *at);
    }
    eddy_buffer_append_text(url, "@h");
    eddy_buffer_append_text(pairs, "' host=h");
    require_password(arena, url, password);
    require_password(arena, pairs, password);
}

void fuzz(eddy_arena *arena, eddy_slice input)
{
    const char *text = fuzz_text(arena, input);
    eddy__conninfo info;
    if (eddy__conninfo_parse(arena, text, &info) == EDDY_OK)
        REQUIRE(eddy__conninfo_difference(&info, &info) == NULL);
    eddy__redis_url url;
    if (eddy__redis_url_parse(text, arena, &url) == EDDY_OK)
        REQUIRE(url.host != NULL && url.port != 0);
    eddy_slice host;
    if (eddy__address_split(input, &host, &(uint16_t){0}) == EDDY_OK)
        REQUIRE(fuzz_is_within(host, input));
    eddy__address address;
    if (eddy__address_parse(text, 1, &address) == EDDY_OK)
        REQUIRE(eddy__address_text(&address).text[0] != '\0');
    const char *decoded = eddy__url_decode(arena, input, input.len % 2);
    REQUIRE(decoded == NULL ||
            (strlen(decoded) <= input.len && fuzz_is_utf8(eddy_slice_of(decoded))));
    if (text[0] != '\0')
        round_trip(arena, text);
}
