/* Files as replies, with validators and ranges (RFC 9110, sections 13 and 14). */
#include <eddy/file.h>

#include "http/request.h"
#include "http/syntax.h"

#include <inttypes.h>
#include <limits.h>

enum {
    PIECE_SIZE = 128 * 1024
};

struct served_file {
    eddy_file *file;
    int64_t size;
    time_t modified;
    const char *tag;
};

struct range {
    int status; /* 200, 206 or 416 */
    int64_t first, count;
};

static const char *type_of(const char *path)
{
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".htm", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".mjs", "text/javascript; charset=utf-8"},
        {".txt", "text/plain; charset=utf-8"},
        {".md", "text/markdown; charset=utf-8"},
        {".csv", "text/csv; charset=utf-8"},
        {".json", "application/json"},
        {".map", "application/json"},
        {".xml", "application/xml"},
        {".pdf", "application/pdf"},
        {".wasm", "application/wasm"},
        {".zip", "application/zip"},
        {".gz", "application/gzip"},
        {".png", "image/png"},
        {".jpg", "image/jpeg"},
        {".jpeg", "image/jpeg"},
        {".gif", "image/gif"},
        {".webp", "image/webp"},
        {".avif", "image/avif"},
        {".svg", "image/svg+xml"},
        {".ico", "image/x-icon"},
        {".woff", "font/woff"},
        {".woff2", "font/woff2"},
        {".mp3", "audio/mpeg"},
        {".mp4", "video/mp4"},
        {".webm", "video/webm"},
    };
    eddy_slice extension = eddy_slice_of(strrchr(path, '.'));
    for (size_t i = 0; i < EDDY__COUNT(types); i++) {
        if (eddy_slice_is_nocase(extension, types[i][0]))
            return types[i][1];
    }
    return "application/octet-stream";
}

static bool lists_tag(const char *header, const char *tag, bool weak_counts)
{
    eddy_slice list = eddy_slice_of(header);
    for (eddy_slice item; eddy_slice_split(&list, ',', &item);) {
        item = eddy_slice_trim(item);
        if (weak_counts && eddy_slice_starts(item, "W/"))
            item = eddy_slice_skip(item, 2);
        if (eddy_slice_is(item, "*") || eddy_slice_is(item, tag))
            return true;
    }
    return false;
}

static bool header_date(const eddy_request *request, const char *name, time_t *time)
{
    const char *text = eddy_request_header(request, name);
    return text != NULL && eddy__http_date_parse(text, time);
}

static bool precondition_fails(const eddy_request *request, const struct served_file *file)
{
    const char *tags = eddy_request_header(request, "If-Match");
    time_t since;
    if (tags != NULL)
        return !lists_tag(tags, file->tag, false);
    return header_date(request, "If-Unmodified-Since", &since) && file->modified > since;
}

static bool client_is_current(const eddy_request *request, const struct served_file *file)
{
    const char *tags = eddy_request_header(request, "If-None-Match");
    time_t since;
    if (tags != NULL)
        return lists_tag(tags, file->tag, true);
    return header_date(request, "If-Modified-Since", &since) && file->modified <= since;
}

static bool may_resume(const eddy_request *request, const struct served_file *file)
{
    const char *validator = eddy_request_header(request, "If-Range");
    time_t date;
    return validator == NULL || strcmp(validator, file->tag) == 0 ||
           (eddy__http_date_parse(validator, &date) && date == file->modified);
}

/* A Range that is malformed, or asks for several parts, gets the whole file. */
static struct range parse_range(eddy_slice header, int64_t size)
{
    const struct range whole = {200, 0, size};
    eddy_slice unit;
    eddy_slice from;
    if (!eddy_slice_split(&header, '=', &unit) || !eddy_slice_is_nocase(unit, "bytes") ||
        !eddy_slice_split(&header, '-', &from) || header.data == NULL)
        return whole;
    int64_t first = 0;
    int64_t last = INT64_MAX;
    if ((from.len > 0 && !eddy_slice_to_i64(from, &first)) ||
        ((header.len > 0 || from.len == 0) && !eddy_slice_to_i64(header, &last)) || last < first)
        return whole;
    if (from.len == 0)
        first = last < size ? size - last : 0;
    if (from.len == 0 || last >= size)
        last = size - 1;
    return (struct range){first < size ? 206 : 416, first, last - first + 1};
}

static eddy_status send_range(eddy_request *request, eddy_file *file, struct range range)
{
    eddy_writer *body = eddy__stream_writer(request);
    size_t left = request->is_head ? 0 : (size_t)range.count;
    char *piece = eddy_arena_alloc(request->arena, left < PIECE_SIZE ? left : PIECE_SIZE);
    for (size_t count = 1; left > 0 && count > 0; left -= count) {
        uint64_t offset = (uint64_t)(range.first + range.count) - left;
        EDDY_TRY(
            eddy_file_read(file, offset, piece, left < PIECE_SIZE ? left : PIECE_SIZE, &count));
        EDDY_TRY(eddy_writer_write(body, (eddy_slice){piece, count}));
    }
    return eddy_writer_finish(body);
}

static eddy_status answer(eddy_request *request, const struct served_file *file, const char *type)
{
    bool is_get = eddy_slice_is(request->head.method, "GET");
    if (precondition_fails(request, file))
        return eddy_reply_error(request, 412, "the file has changed");
    eddy__reply_add(request, "ETag", file->tag);
    eddy__reply_add(request, "Last-Modified", eddy__http_date_of(file->modified).text);
    eddy__reply_add(request, "Accept-Ranges", "bytes");
    if ((is_get || request->is_head) && client_is_current(request, file))
        return eddy_reply_empty(request, 304);

    const char *asked =
        is_get && may_resume(request, file) ? eddy_request_header(request, "Range") : NULL;
    struct range range = parse_range(eddy_slice_of(asked), file->size);
    if (range.status == 416) {
        EDDY_TRY(eddy_reply_headerf(request, "Content-Range", "bytes */%" PRId64, file->size));
        return eddy_reply_error(request, 416, "the range lies outside the file");
    }
    if (range.status == 206)
        EDDY_TRY(eddy_reply_headerf(request, "Content-Range",
                                    "bytes %" PRId64 "-%" PRId64 "/%" PRId64, range.first,
                                    range.first + range.count - 1, file->size));
    eddy__stream_promise(request, range.status, type, range.count);
    return send_range(request, file->file, range);
}

static bool could_be_served(const char *path)
{
    eddy_slice rest = eddy_slice_of(path);
    for (eddy_slice name; eddy_slice_split(&rest, '/', &name);) {
        if (name.len == 0 || name.len > NAME_MAX || name.data[0] == '.')
            return false;
    }
    return strlen(path) < PATH_MAX;
}

eddy_status eddy_reply_file(eddy_request *request, const char *directory, const char *path,
                            const char *content_type)
{
    struct served_file file = {0};
    eddy_status status =
        could_be_served(path)
            ? eddy_file_open_beneath(directory, eddy_slice_of(path), O_RDONLY, 0, &file.file)
            : EDDY_EDENIED;
    if (status == EDDY_ENOTFOUND || status == EDDY_EDENIED)
        return eddy_reply_error(request, 404, "there is no such file");
    EDDY_TRY(status);
    struct stat info;
    EDDY_TRY(eddy_file_stat(file.file, &info));
    file.size = info.st_size;
    file.modified = info.st_mtime;
    file.tag = eddy_arena_printf(request->arena, "\"%jx-%lx-%jx\"", (uintmax_t)info.st_mtime,
                                 (unsigned long)info.st_mtim.tv_nsec, (uintmax_t)info.st_size);
    status = answer(request, &file, content_type ?: type_of(path));
    eddy_file_close(file.file);
    return status;
}
