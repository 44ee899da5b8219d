#include "http/parser.h"

#include "base/ascii.h"
#include "http/syntax.h"

static const eddy__http_fault no_fault;

/* What the fields said so far, where a later one could contradict it. */
struct seen {
    eddy__http_field *host;
    bool length;
    bool encoding;
    bool close;
};

static eddy__http_fault malformed(const char *detail)
{
    return (eddy__http_fault){400, detail};
}

eddy__http_fault eddy__head_find(eddy__head_scan *scan, eddy_slice bytes, size_t limit)
{
    eddy_slice allowed = eddy_slice_first(bytes, limit);
    /* So that TLS or another protocol on this port is not left to time out. */
    if (allowed.len > 0 && !eddy__http_is_token_byte(allowed.data[0]))
        return malformed("the request does not begin with a method");
    while (scan->len < allowed.len) {
        const char *feed = memchr(allowed.data + scan->len, '\n', allowed.len - scan->len);
        scan->len = (uint32_t)(feed ? (size_t)(feed + 1 - allowed.data) : allowed.len);
        if (feed == NULL)
            break;
        if (feed[-1] != '\r')
            return malformed("a line does not end in CRLF");
        scan->complete = feed[-2] == '\n';
        if (scan->complete)
            return no_fault;
        scan->lines++;
    }
    return bytes.len < limit ? no_fault : (eddy__http_fault){431, "the headers are too large"};
}

/* The loops below need no bound: the copy ends in CRLF, and each of them stops at a CR. */

/* Takes a token and the `separator` behind it. Its `data` is NULL if there is no such thing. */
static eddy_slice take_token(char **cursor, char separator)
{
    char *start = *cursor;
    char *end = start;
    while (eddy__http_is_token_byte(*end))
        end++;
    if (end == start || *end != separator)
        return (eddy_slice){0};
    *end = '\0';
    *cursor = end + 1;
    return (eddy_slice){start, (size_t)(end - start)};
}

static bool parse_target(char **cursor, eddy__http_head *head)
{
    char *start = *cursor;
    char *end = start;
    char *mark = NULL;
    for (; (uint8_t)*end > ' ' && *end != 0x7f && *end != '#'; end++) {
        if (*end == '?' && mark == NULL)
            mark = end;
    }
    if (end == start || *end != ' ')
        return false;
    *end = '\0';
    *cursor = end + 1;
    head->path = (eddy_slice){start, (size_t)((mark ? mark : end) - start)};
    if (mark != NULL) {
        *mark = '\0';
        head->query = (eddy_slice){mark + 1, (size_t)(end - mark - 1)};
    }
    return true;
}

static eddy__http_fault parse_version(char **cursor, eddy__http_head *head)
{
    const char *text = *cursor;
    if (strncmp(text, "HTTP/", 5) != 0 || !eddy__ascii_is_digit(text[5]) || text[6] != '.' ||
        !eddy__ascii_is_digit(text[7]) || text[8] != '\r' || text[9] != '\n')
        return malformed("the request line is malformed");
    if (text[5] != '1')
        return (eddy__http_fault){505, "only HTTP/1.1 and HTTP/1.0 are served"};
    head->is_http10 = text[7] == '0';
    *cursor += 10;
    return no_fault;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static bool parse_field(char **cursor, eddy__http_field *field)
{
    field->name = take_token(cursor, ':');
    char *start = *cursor;
    while (is_blank(*start))
        start++;
    char *end = start;
    while (eddy__http_is_value_byte(*end))
        end++;
    if (field->name.data == NULL || end[0] != '\r' || end[1] != '\n')
        return false;
    *cursor = end + 2;
    while (end > start && is_blank(end[-1]))
        end--;
    *end = '\0';
    field->value = (eddy_slice){start, (size_t)(end - start)};
    return true;
}

static eddy__http_fault note_length(eddy_slice value, struct seen *seen, eddy__http_head *head)
{
    int64_t length;
    if (seen->length || !eddy__ascii_is_digit(value.data[0]) || !eddy_slice_to_i64(value, &length))
        return malformed("Content-Length is not one plain number");
    seen->length = true;
    head->content_length = (uint64_t)length;
    return no_fault;
}

static eddy__http_fault note_encoding(eddy_slice value, struct seen *seen, eddy__http_head *head)
{
    head->chunked = eddy_slice_is_nocase(value, "chunked");
    if (seen->encoding || head->is_http10 || !head->chunked)
        return malformed("Transfer-Encoding must be a single \"chunked\", in HTTP/1.1");
    seen->encoding = true;
    return no_fault;
}

static bool is_named(const eddy__http_field *field, eddy_slice lower_name)
{
    if (field->name.len != lower_name.len)
        return false;
    /* Of the bytes in a token, only letters come to equal these names by gaining this bit. */
    for (size_t i = 0; i < lower_name.len; i++) {
        if ((field->name.data[i] | 0x20) != lower_name.data[i])
            return false;
    }
    return true;
}

static eddy__http_fault note_field(eddy__http_field *field, struct seen *seen,
                                   eddy__http_head *head)
{
    if (is_named(field, EDDY_LITERAL("content-length")))
        return note_length(field->value, seen, head);
    if (is_named(field, EDDY_LITERAL("transfer-encoding")))
        return note_encoding(field->value, seen, head);
    if (is_named(field, EDDY_LITERAL("host"))) {
        if (seen->host != NULL)
            return malformed("Host is repeated");
        seen->host = field;
    } else if (is_named(field, EDDY_LITERAL("connection"))) {
        seen->close |= eddy__http_list_has(field->value, "close");
        head->keep_alive |= head->is_http10 && eddy__http_list_has(field->value, "keep-alive");
    } else if (is_named(field, EDDY_LITERAL("expect")) && !head->is_http10) {
        if (!eddy_slice_is_nocase(field->value, "100-continue"))
            return (eddy__http_fault){417, "only 100-continue can be expected"};
        head->expects_continue = true;
    } else if (is_named(field, EDDY_LITERAL("x-request-id"))) {
        head->request_id = field->value;
    }
    return no_fault;
}

/* Reduces "http://host/path" to its path. The host in it overrides the header. */
static bool reduce_absolute_target(eddy_arena *arena, eddy__http_field *host, eddy__http_head *head)
{
    eddy_slice rest = head->path;
    eddy_slice scheme = {0};
    eddy_slice_split(&rest, ':', &scheme);
    if ((!eddy_slice_is_nocase(scheme, "http") && !eddy_slice_is_nocase(scheme, "https")) ||
        !eddy_slice_starts(rest, "//"))
        return false;
    rest = eddy_slice_skip(rest, 2);
    eddy_slice authority = eddy_slice_first(rest, strcspn(rest.data, "/"));
    if (host != NULL)
        host->value = eddy_slice_of(eddy_arena_copy(arena, authority));
    head->path =
        authority.len < rest.len ? eddy_slice_skip(rest, authority.len) : EDDY_LITERAL("/");
    return authority.len > 0;
}

static eddy__http_fault check_whole(eddy_arena *arena, const struct seen *seen,
                                    eddy__http_head *head)
{
    if (seen->length && seen->encoding)
        return malformed("both Content-Length and Transfer-Encoding are given");
    if (head->path.data[0] != '/' &&
        !(eddy_slice_is(head->path, "*") && eddy_slice_is(head->method, "OPTIONS")) &&
        !reduce_absolute_target(arena, seen->host, head))
        return malformed("the target is neither a path nor an HTTP URL");
    if (seen->host ? !eddy__http_is_word(seen->host->value, ".:-_[]~%") : !head->is_http10)
        return malformed("Host is missing or malformed");
    head->keep_alive = !seen->close && (head->keep_alive || !head->is_http10);
    return no_fault;
}

eddy__http_fault eddy__head_parse(eddy_arena *arena, eddy_slice bytes, const eddy__head_scan *scan,
                                  eddy__http_head *head)
{
    char *cursor = eddy_arena_copy(arena, eddy_slice_first(bytes, scan->len));
    head->method = take_token(&cursor, ' ');
    if (head->method.data == NULL || !parse_target(&cursor, head))
        return malformed("the request line is malformed");
    eddy__http_fault fault = parse_version(&cursor, head);
    struct seen seen = {0};
    head->fields = eddy_arena_alloc(arena, scan->lines * sizeof(*head->fields));
    while (fault.status == 0 && head->field_count + 1 < scan->lines) {
        eddy__http_field *field = &head->fields[head->field_count];
        if (!parse_field(&cursor, field))
            return malformed("a header is malformed");
        head->field_count++;
        fault = note_field(field, &seen, head);
    }
    return fault.status ? fault : check_whole(arena, &seen, head);
}
