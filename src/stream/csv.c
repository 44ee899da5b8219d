#include <eddy/stages.h>

#include "stream/stream.h"

static bool starts_a_formula(eddy_slice cell)
{
    return cell.len > 0 && cell.data[0] != '\0' && strchr("=+-@\t\r\n", cell.data[0]) != NULL;
}

static bool needs_quotes(eddy_slice cell)
{
    static const bool special[256] = {['"'] = true, [','] = true, ['\r'] = true, ['\n'] = true};
    for (size_t i = 0; i < cell.len; i++) {
        if (special[(unsigned char)cell.data[i]])
            return true;
    }
    return false;
}

static void append_cell(eddy_buffer *out, eddy_slice cell, bool quoted)
{
    if (quoted)
        eddy_buffer_append_byte(out, '"');
    if (starts_a_formula(cell))
        eddy_buffer_append_byte(out, '\'');
    if (!quoted) {
        eddy_buffer_append(out, cell);
        return;
    }
    for (eddy_slice part; eddy_slice_split(&cell, '"', &part);) {
        eddy_buffer_append(out, part);
        if (cell.data != NULL)
            eddy_buffer_append(out, EDDY_LITERAL("\"\""));
    }
    eddy_buffer_append_byte(out, '"');
}

void eddy_csv_append_cell(eddy_buffer *out, eddy_slice cell)
{
    append_cell(out, cell, needs_quotes(cell));
}

void eddy_csv_append(eddy_buffer *out, const eddy_slice *cells, size_t count)
{
    /* Readers skip blank lines, so a row of one empty cell must show. */
    bool blank = count == 1 && cells[0].len == 0;
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            eddy_buffer_append_byte(out, ',');
        append_cell(out, cells[i], blank || needs_quotes(cells[i]));
    }
    eddy_buffer_append(out, EDDY_LITERAL("\r\n"));
}

eddy_status eddy_csv_write(eddy_writer *writer, const eddy_slice *cells, size_t count)
{
    eddy_buffer *row = eddy__writer_scratch(writer);
    eddy_csv_append(row, cells, count);
    return eddy_writer_write(writer, eddy_buffer_slice(row));
}
