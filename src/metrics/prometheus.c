/* The Prometheus text exposition format, version 0.0.4. */
#include "metrics/scrape.h"

#include "base/number.h"

#include <math.h>

static void append_number(eddy_buffer *out, double value)
{
    if (isfinite(value))
        eddy__append_double(out, value);
    else
        eddy_buffer_append_text(out, isnan(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf");
}

static void append_escaped(eddy_buffer *out, const char *text, const char *special)
{
    for (; *text != '\0'; text++) {
        if (strchr(special, *text) != NULL)
            eddy_buffer_append_byte(out, '\\');
        eddy_buffer_append_byte(out, (char)(*text == '\n' ? 'n' : *text));
    }
}

struct line {
    const eddy__family *family;
    const eddy_sample *sample;
    eddy_buffer *out;
};

static void write_line(struct line line, const char *suffix, const double *bound, double value)
{
    eddy_buffer *out = line.out;
    eddy_buffer_printf(out, "%s%s", line.family->spec.name, suffix);
    char separator = '{';
    for (size_t i = 0; i < line.family->label_count; i++, separator = ',') {
        eddy_buffer_printf(out, "%c%s=\"", separator, line.family->spec.labels[i]);
        append_escaped(out, line.sample->labels[i], "\\\n\"");
        eddy_buffer_append_byte(out, '"');
    }
    if (bound != NULL) {
        eddy_buffer_printf(out, "%cle=\"", separator);
        append_number(out, *bound);
        eddy_buffer_append_byte(out, '"');
    }
    eddy_buffer_append_text(out, bound != NULL || separator == ',' ? "} " : " ");
    append_number(out, value);
    eddy_buffer_append_byte(out, '\n');
}

static void write_sample(struct line line)
{
    const eddy_sample *sample = line.sample;
    if (line.family->spec.type != EDDY_HISTOGRAM) {
        write_line(line, "", NULL, sample->value);
        return;
    }
    for (size_t i = 0; i < sample->bound_count; i++)
        write_line(line, "_bucket", &sample->bounds[i], (double)sample->at_most[i]);
    write_line(line, "_bucket", &(double){INFINITY}, (double)sample->count);
    write_line(line, "_sum", NULL, sample->value);
    write_line(line, "_count", NULL, (double)sample->count);
}

void eddy_scrape_write(const eddy_scrape *scrape, eddy_buffer *out)
{
    static const char *const type_names[] = {
        [EDDY_COUNTER] = "counter", [EDDY_GAUGE] = "gauge", [EDDY_HISTOGRAM] = "histogram"};
    EDDY__LIST_EACH(&scrape->metrics, eddy__scraped_metric, link, metric) {
        const eddy_metric *spec = &metric->family->spec;
        eddy_buffer_printf(out, "# HELP %s ", spec->name);
        append_escaped(out, spec->help ? spec->help : spec->name, "\\\n");
        eddy_buffer_printf(out, "\n# TYPE %s %s\n", spec->name, type_names[spec->type]);
        for (size_t i = 0; i < metric->count; i++)
            write_sample((struct line){metric->family, metric->samples[i], out});
    }
}

void eddy_metrics_write(eddy_buffer *out)
{
    eddy_arena *arena = eddy_arena_new();
    eddy_scrape_write(eddy_metrics_scrape(arena), out);
    eddy_arena_free(arena);
}
