#include "http/syntax.h"

#include <eddy/utf8.h>

#include "base/ascii.h"
#include "base/memory.h"

#include <locale.h>

const bool eddy__http_token_bytes[256] = {
    ['!'] = true,         ['#' ... '\''] = true, ['*'] = true,         ['+'] = true,
    ['-'] = true,         ['.'] = true,          ['0' ... '9'] = true, ['A' ... 'Z'] = true,
    ['^' ... 'z'] = true, ['|'] = true,          ['~'] = true,
};

bool eddy__http_is_token(eddy_slice text)
{
    for (size_t i = 0; i < text.len; i++) {
        if (!eddy__http_is_token_byte(text.data[i]))
            return false;
    }
    return text.len > 0;
}

bool eddy__http_is_value(eddy_slice text)
{
    for (size_t i = 0; i < text.len; i++) {
        if (!eddy__http_is_value_byte(text.data[i]))
            return false;
    }
    return true;
}

bool eddy__http_is_word(eddy_slice text, const char *others)
{
    for (size_t i = 0; i < text.len; i++) {
        char c = text.data[i];
        if (!eddy__ascii_is_digit(c) && !eddy__ascii_is_letter(c) &&
            (c == '\0' || strchr(others, c) == NULL))
            return false;
    }
    return true;
}

bool eddy__http_list_has(eddy_slice list, const char *item)
{
    for (eddy_slice each; eddy_slice_split(&list, ',', &each);) {
        if (eddy_slice_is_nocase(eddy_slice_trim(each), item))
            return true;
    }
    return false;
}

bool eddy__http_accepts_gzip(eddy_slice accept_encoding)
{
    for (eddy_slice entry; eddy_slice_split(&accept_encoding, ',', &entry);) {
        eddy_slice coding = {0};
        eddy_slice_split(&entry, ';', &coding);
        if (!eddy_slice_is_nocase(eddy_slice_trim(coding), "gzip"))
            continue;
        eddy_slice weight = eddy_slice_trim(entry);
        for (size_t i = 0; i < weight.len; i++) {
            if (weight.data[i] >= '1' && weight.data[i] <= '9')
                return true;
        }
        return weight.len == 0;
    }
    return false;
}

bool eddy__http_parse_integer(eddy_slice text, int64_t *value)
{
    bool padded = (text.len > 1 && text.data[0] == '0') || eddy_slice_starts(text, "-0");
    return !padded && eddy_slice_to_i64(text, value);
}

static bool is_text(eddy_slice bytes)
{
    uint32_t code_point;
    while (bytes.len > 0) {
        if (!eddy_utf8_next(&bytes, &code_point) || code_point == 0)
            return false;
    }
    return true;
}

const char *eddy__url_decode(eddy_arena *arena, eddy_slice text, bool is_query)
{
    char *decoded = eddy_arena_alloc(arena, text.len + 1);
    size_t len = 0;
    for (size_t i = 0; i < text.len; i++) {
        char c = text.data[i];
        if (c == '%') {
            int high = i + 2 < text.len ? eddy__ascii_hex_value(text.data[++i]) : -1;
            int low = high < 0 ? -1 : eddy__ascii_hex_value(text.data[++i]);
            if (low < 0)
                return NULL;
            c = (char)(high << 4 | low);
        } else if (c == '+' && is_query) {
            c = ' ';
        }
        decoded[len++] = c;
    }
    decoded[len] = '\0';
    return is_text((eddy_slice){decoded, len}) ? decoded : NULL;
}

static const char date_format[] = "%a, %d %b %Y %H:%M:%S GMT";

eddy__http_date eddy__http_date_of(time_t time)
{
    eddy__http_date date = {0};
    struct tm parts;
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (gmtime_r(&time, &parts) != NULL)
        strftime_l(date.text, sizeof(date.text), date_format, &parts, plain);
    freelocale(plain);
    return date;
}

bool eddy__http_date_parse(const char *text, time_t *time)
{
    struct tm parts = {0};
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    const char *end = strptime_l(text, date_format, &parts, plain);
    freelocale(plain);
    *time = timegm(&parts);
    return end != NULL && *end == '\0';
}

const char *eddy__http_reason(int status)
{
    static const char *const reasons[] = {
        [200] = "OK",
        [201] = "Created",
        [202] = "Accepted",
        [203] = "Non-Authoritative Information",
        [204] = "No Content",
        [205] = "Reset Content",
        [206] = "Partial Content",
        [300] = "Multiple Choices",
        [301] = "Moved Permanently",
        [302] = "Found",
        [303] = "See Other",
        [304] = "Not Modified",
        [307] = "Temporary Redirect",
        [308] = "Permanent Redirect",
        [400] = "Bad Request",
        [401] = "Unauthorized",
        [402] = "Payment Required",
        [403] = "Forbidden",
        [404] = "Not Found",
        [405] = "Method Not Allowed",
        [406] = "Not Acceptable",
        [408] = "Request Timeout",
        [409] = "Conflict",
        [410] = "Gone",
        [411] = "Length Required",
        [412] = "Precondition Failed",
        [413] = "Content Too Large",
        [414] = "URI Too Long",
        [415] = "Unsupported Media Type",
        [416] = "Range Not Satisfiable",
        [417] = "Expectation Failed",
        [421] = "Misdirected Request",
        [422] = "Unprocessable Content",
        [423] = "Locked",
        [426] = "Upgrade Required",
        [428] = "Precondition Required",
        [429] = "Too Many Requests",
        [431] = "Request Header Fields Too Large",
        [451] = "Unavailable For Legal Reasons",
        [500] = "Internal Server Error",
        [501] = "Not Implemented",
        [502] = "Bad Gateway",
        [503] = "Service Unavailable",
        [504] = "Gateway Timeout",
        [505] = "HTTP Version Not Supported",
        [507] = "Insufficient Storage",
    };
    const char *reason = (size_t)status < EDDY__COUNT(reasons) ? reasons[status] : NULL;
    return reason ? reason : "Unknown";
}
