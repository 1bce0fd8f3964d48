/* The formats that carry the document as it is. */
#include "aggregator/html/html.h"
#include "aggregator/json.h"
#include "aggregator/render/selection.h"
#include "aggregator/report_writer.h"

struct json_output {
    FILE *out;
    struct report_writer *writer;
    json_t *runs;
    size_t arrays; /* that were begun, of all runs */
};

static void print_text(void *out, const GString *text, G_GNUC_UNUSED bool only_rows)
{
    fwrite(text->str, 1, text->len, out);
}

static void begin_document(void *data, json_t *report)
{
    struct json_output *output = data;
    output->runs = json_incref(json_object_get(report, "runs"));
    json_object_del(report, "runs");
    output->writer = report_writer_create(report, print_text, output->out);
}

static bool is_open(const struct json_output *output, const json_t *run, const char *array)
{
    size_t last = output->arrays - 1;
    return output->arrays > 0 && json_array_get(output->runs, last / REPORT_LONG_ARRAYS) == run &&
           report_long_arrays[last % REPORT_LONG_ARRAYS] == array;
}

/* Begins runs and arrays up to that one, or to the end. Returns whether it was found. */
static bool advance_to(struct json_output *output, const json_t *run, const char *array)
{
    for (; !is_open(output, run, array); output->arrays++) {
        json_t *next = json_array_get(output->runs, output->arrays / REPORT_LONG_ARRAYS);
        if (next == NULL)
            return false;
        if (output->arrays % REPORT_LONG_ARRAYS == 0) {
            for (size_t i = 0; i < REPORT_LONG_ARRAYS; i++)
                json_object_del(next, report_long_arrays[i]);
            /* The long arrays must follow some member. */
            if (json_object_size(next) == 0)
                json_object_set_new(next, "number", json_null());
            report_writer_run(output->writer, next, false);
        }
        report_writer_array(output->writer,
                            report_long_arrays[output->arrays % REPORT_LONG_ARRAYS]);
    }
    return true;
}

static void print_row(void *data, json_t *run, const char *array, const char *text, size_t length)
{
    struct json_output *output = data;
    if (advance_to(output, run, array))
        append_bytes(report_writer_row(output->writer), text, length);
}

int render_json(const char *path, const struct selection *selection, FILE *out, struct error *error)
{
    if (selection->run == 0 && !selects_ranks(selection))
        return report_copy(path, out, error);
    struct json_output output = {.out = out};
    int status = selection_stream(path, selection, NULL,
                                  (struct row_visitor){&output, begin_document, print_row}, error);
    if (output.writer != NULL) {
        advance_to(&output, NULL, NULL);
        report_writer_finish(output.writer);
    }
    json_decref(output.runs);
    return status;
}

int render_html(const char *path, const struct selection *selection, FILE *out, struct error *error)
{
    if (selects_ranks(selection))
        return error_set(
            error, "a page shows whole runs: for a rank, node or executable, use another format");
    g_autofree char *page = html_page_of_report(path, selection, error);
    if (page == NULL)
        return -1;
    fputs(page, out);
    return 0;
}
