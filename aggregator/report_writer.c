#include "aggregator/report_writer.h"

#include "aggregator/json.h"
#include "aggregator/report.h"

#define SMALL_MEMBER_BYTES 1024
#define FRAME_BYTES (512 << 10)

struct report_writer {
    report_text_sink *sink;
    void *data;
    GString *text;
    bool has_only_rows; /* of the open array, in `text` */
    bool in_run, in_array, has_row;
};

static void end_frame(struct report_writer *writer)
{
    writer->sink(writer->data, writer->text, writer->has_only_rows);
    g_string_truncate(writer->text, 0);
}

struct report_writer *report_writer_create(const json_t *head, report_text_sink *sink, void *data)
{
    struct report_writer *writer = g_new(struct report_writer, 1);
    *writer = (struct report_writer){sink, data, .text = g_string_new(NULL)};
    json_append_value(writer->text, head);
    g_string_truncate(writer->text, writer->text->len - strlen("}"));
    g_string_append(writer->text, ",\"runs\":[");
    end_frame(writer); /* for report_head() */
    return writer;
}

static void end_array(struct report_writer *writer)
{
    if (!writer->in_array)
        return;
    g_string_append_c(writer->text, '\n');
    if (writer->has_only_rows)
        end_frame(writer);
    g_string_append_c(writer->text, ']');
    writer->in_array = writer->has_row = writer->has_only_rows = false;
}

static bool is_optional(const char *key, const GString *value)
{
    static const char *const essential[] = {
        "calls",         "executables",   "findings",         "not_measured",
        "sampled_ranks", "missing_ranks", "unfinished_ranks", NULL};
    return value->len > SMALL_MEMBER_BYTES && !g_strv_contains(essential, key);
}

void report_writer_run(struct report_writer *writer, json_t *run, bool is_minor)
{
    end_array(writer);
    g_string_append(writer->text, writer->in_run ? "},\n" : "\n");
    g_autoptr(GString) value = g_string_new(NULL);
    g_autoptr(GString) optional = g_string_new("\n");
    const char *key, *separator = "{";
    json_t *member;
    json_object_foreach(run, key, member)
    {
        json_append_value(g_string_truncate(value, 0), member);
        if (is_minor && is_optional(key, value)) {
            g_string_append_printf(optional, REPORT_OPTIONAL_MARK "%s\":%s\n", key, value->str);
        } else {
            json_append_text(append_string(writer->text, separator), key);
            append_bytes(append_string(writer->text, ":"), value->str, value->len);
            separator = ",";
        }
    }
    append_bytes(writer->text, optional->str, optional->len);
    writer->in_run = true;
}

void report_writer_array(struct report_writer *writer, const char *name)
{
    end_array(writer);
    g_string_append_printf(writer->text, ",\n\"%s\":[", name);
    writer->in_array = true;
}

GString *report_writer_row(struct report_writer *writer)
{
    append_string(writer->text, writer->has_row ? ",\n" : "\n");
    writer->has_row = true;
    if (writer->text->len >= FRAME_BYTES) {
        end_frame(writer);
        writer->has_only_rows = true;
    }
    return writer->text;
}

void report_writer_finish(struct report_writer *writer)
{
    end_array(writer);
    g_string_append(writer->text, writer->in_run ? "}\n]}\n" : "]}\n");
    end_frame(writer);
    g_string_free(writer->text, TRUE);
    g_free(writer);
}
