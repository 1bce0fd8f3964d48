#include "aggregator/site/list.h"

#include <math.h>
#include <unistd.h>

#include "aggregator/json.h"
#include "aggregator/site/index.h"
#include "aggregator/site/table.h"
#include "aggregator/store/store.h"

static const struct column columns[] = {
    {"job", "Job", NULL},
    {"started", "Started", format_date},
    {"name", "Name", NULL},
    {"state", "State", NULL},
    {"ranks", "Ranks", format_count},
    {"seconds", "Time", format_seconds},
    {"mpi_share", "In MPI", format_share},
    {"efficiency", "Efficiency", format_share},
    {"finding", "Main finding", NULL},
    {0},
};

static const char *const csv_keys[] = {
    "job",         "array_task",      "name",    "state",   "account",   "partition",
    "application", "started",         "seconds", "ranks",   "mpi_share", "efficiency",
    "core_hours",  "core_hours_lost", "finding", "partial", NULL,
};

static int newest_first(const void *a, const void *b)
{
    const struct job_summary *first = *(void *const *)a, *second = *(void *const *)b;
    double difference = fmax(second->started, 0) - fmax(first->started, 0);
    return difference != 0 ? (difference > 0) - (difference < 0)
                           : strverscmp(second->folder, first->folder);
}

static void name_partial_jobs(const json_t *rows, GString *out)
{
    g_autoptr(GString) jobs = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (json_is_true(json_object_get(row, "partial")))
            g_string_append_printf(jobs, "%s%s", jobs->len > 0 ? ", " : "",
                                   json_get_text(row, "job"));
    }
    if (jobs->len > 0)
        text_paragraph(out, "  ", "Jobs that lack some of their data: %s.", jobs->str);
}

int list_jobs(const struct policy *policy, const struct job_query *query, GString *out,
              struct error *error)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    g_auto(GStrv) folders = store_user_folders(policy, geteuid());
    for (char **folder = folders; *folder != NULL; folder++) {
        if (index_read(*folder, INDEX_UNFINISHED | (query->rebuild ? INDEX_REBUILD : 0), lines,
                       error) != 0)
            return -1;
    }
    g_autoptr(GPtrArray) jobs = summary_parse_all(lines->str);
    g_ptr_array_sort(jobs, newest_first);
    g_autoptr(json_t) rows = json_array();
    size_t taken = 0;
    for (guint i = 0; i < jobs->len; i++) {
        if (query_takes(query, jobs->pdata[i]) && taken++ < query->rows)
            json_array_append_new(rows, summary_as_json(jobs->pdata[i]));
    }
    if (query->format == LISTING_JSON) {
        json_append_value(out, rows);
        g_string_append_c(out, '\n');
    } else if (query->format == LISTING_CSV) {
        table_append_csv(out, csv_keys, rows);
    } else if (taken == 0) {
        text_line(out, "No profiled jobs%s.", jobs->len > 0 ? " match" : " yet");
    } else {
        table_append_text(out, columns, rows, query->rows);
        name_partial_jobs(rows, out);
        if (taken > query->rows)
            text_line(out, "  and %zu older: see --all", taken - query->rows);
    }
    return 0;
}
