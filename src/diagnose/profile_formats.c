#include "diagnose/profile.h"

#include <eddy/json.h>

#include "base/table.h"

enum {
    WIDTH = 1200,
    MARGIN = 10,
    HEADING = 50,
    ROW = 18,
    LETTER = 7, /* pixels across */
};

typedef struct {
    eddy_buffer *out;
    size_t samples;
} canvas;

/* Names may hold anything, and the picture must stay well-formed XML. */
static void write_escaped(eddy_buffer *out, eddy_slice text)
{
    for (size_t i = 0; i < text.len; i++) {
        unsigned char c = (unsigned char)text.data[i];
        if (c == '<' || c == '>' || c == '&')
            eddy_buffer_printf(out, "&#%d;", c);
        else
            eddy_buffer_append_byte(out, (char)(c >= ' ' && c <= '~' ? c : '?'));
    }
}

/* In whole pixels, which no locale can misprint. */
static size_t position(const canvas *page, size_t samples)
{
    return MARGIN + samples * (WIDTH - 2 * MARGIN) / page->samples;
}

static void draw_box(const canvas *page, const eddy__call *call, size_t x, size_t width, size_t row)
{
    eddy_buffer *out = page->out;
    eddy_slice name = eddy_slice_of(call->function);
    size_t y = HEADING + row * ROW, permille = call->total * 1000 / page->samples;
    unsigned hue = row < 2 ? 210 : call->in_program ? 20 : 130;
    hue += (unsigned)(eddy__hash(name) % 25);

    eddy_buffer_append_text(out, "<g><title>");
    write_escaped(out, name);
    if (call->line > 0) {
        eddy_buffer_append_text(out, " at ");
        write_escaped(out, eddy_slice_of(basename(call->file)));
        eddy_buffer_printf(out, ":%d", call->line);
    }
    eddy_buffer_printf(out,
                       ": %zu.%zu%% (%zu samples, %zu its own)</title><rect x=\"%zu\" y=\"%zu\" "
                       "width=\"%zu\" height=\"%d\" fill=\"hsl(%u,75%%,72%%)\"/>",
                       permille / 10, permille % 10, call->total, call->own, x, y, width, ROW, hue);
    if (width >= (size_t)4 * LETTER) {
        eddy_buffer_printf(out, "<text x=\"%zu\" y=\"%zu\">", x + 3, y + ROW - 5);
        write_escaped(out, eddy_slice_first(name, width / LETTER - 1));
        eddy_buffer_append_text(out, "</text>");
    }
    eddy_buffer_append_text(out, "</g>\n");
}

/* Returns the number of rows that are used. */
static size_t draw(const canvas *page, const eddy__call *call, size_t samples_before, size_t row)
{
    size_t x = position(page, samples_before);
    size_t width = position(page, samples_before + call->total) - x, rows = row + 1;
    if (width == 0)
        return 0;
    draw_box(page, call, x, width, row);
    for (const eddy__call *child = call->children; child; child = child->next) {
        size_t below = draw(page, child, samples_before, row + 1);
        rows = below > rows ? below : rows;
        samples_before += child->total;
    }
    return rows;
}

void eddy__profile_write_flame_graph(const eddy__profile *profile, eddy_buffer *out)
{
    eddy_buffer boxes = {0};
    canvas page = {&boxes, profile->root.total};
    size_t rows = page.samples ? draw(&page, &profile->root, 0, 0) : 0;
    eddy_buffer_printf(
        out,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %zu\" "
        "font-family=\"monospace\" "
        "font-size=\"11.5\"><style>rect{stroke:#fff;stroke-width:.5}g:hover rect{stroke:#000}"
        "</style><rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>"
        "<text x=\"%d\" y=\"20\" font-size=\"14\">%lld ms of CPU time in %lld ms, %zu "
        "samples</text>"
        "<text x=\"%d\" y=\"38\" fill=\"#555\">Width is CPU time, and callers are on top. Blue: "
        "routes, tasks and threads. Orange: the program. Green: shared libraries.</text>\n",
        WIDTH, HEADING + rows * ROW + MARGIN, MARGIN,
        (long long)(profile->cpu_time / EDDY_MILLISECONDS(1)),
        (long long)(profile->length / EDDY_MILLISECONDS(1)), page.samples, MARGIN);
    eddy_buffer_append(out, eddy_buffer_slice(&boxes));
    eddy_buffer_append_text(out, "</svg>\n");
    eddy_buffer_free(&boxes);
}

static void write_nodes(eddy_json *json, const eddy__call *call)
{
    eddy_json_object(json, NULL);
    eddy_json_int(json, "id", (int64_t)call->id);
    eddy_json_object(json, "callFrame");
    eddy_json_text(json, "functionName", call->function);
    eddy_json_text(json, "scriptId", "0");
    eddy_json_text(json, "url", call->file);
    eddy_json_int(json, "lineNumber", call->line - 1); /* counted from 0 */
    eddy_json_int(json, "columnNumber", -1);
    eddy_json_end_object(json);
    eddy_json_int(json, "hitCount", (int64_t)call->own);
    eddy_json_array(json, "children");
    for (const eddy__call *child = call->children; child; child = child->next)
        eddy_json_int(json, NULL, (int64_t)child->id);
    eddy_json_end_array(json);
    eddy_json_end_object(json);
    for (const eddy__call *child = call->children; child; child = child->next)
        write_nodes(json, child);
}

/* The format has one thread, so its time axis is the CPU time of all of them, end to end. */
void eddy__profile_write_cpuprofile(const eddy__profile *profile, eddy_buffer *out)
{
    size_t count = profile->root.total;
    int64_t start = profile->start / EDDY_MICROSECONDS(1);
    int64_t each = count ? profile->cpu_time / EDDY_MICROSECONDS(count) : 0;
    eddy_json json = {.out = out};
    eddy_json_object(&json, NULL);
    eddy_json_array(&json, "nodes");
    write_nodes(&json, &profile->root);
    eddy_json_end_array(&json);
    eddy_json_int(&json, "startTime", start);
    eddy_json_int(&json, "endTime", start + each * (int64_t)(count + 1));
    eddy_json_array(&json, "samples");
    for (size_t i = 0; i < count; i++)
        eddy_json_int(&json, NULL, (int64_t)profile->samples[i]);
    eddy_json_end_array(&json);
    eddy_json_array(&json, "timeDeltas");
    for (size_t i = 0; i < count; i++)
        eddy_json_int(&json, NULL, each);
    eddy_json_end_array(&json);
    eddy_json_end_object(&json);
}
