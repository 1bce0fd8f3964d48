#include "aggregator/deliveries.h"

#include "aggregator/json.h"
#include "aggregator/report.h"

#define MOST_NODES_NAMED 8

/* Empty if there is no report that can be read. */
static json_t *reported_counts(const char *results)
{
    g_autofree char *path = g_build_filename(results, REPORT_FILE_NAME, NULL);
    g_autoptr(json_t) head = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? report_head(path) : NULL;
    json_t *counts = json_object_get(head, DELIVERIES_KEY);
    return json_is_object(counts) ? json_incref(counts) : json_object();
}

bool deliveries_were_reported(const char *results)
{
    g_autoptr(json_t) counts = reported_counts(results);
    return json_object_size(counts) > 0;
}

static json_t *present_counts(const struct job *job)
{
    json_t *counts = json_object();
    for (guint i = 0; i < job->nodes->len; i++) {
        const struct node *node = job->nodes->pdata[i];
        g_autofree char *host = g_utf8_make_valid(node->host, -1);
        json_object_set_new(counts, host, json_integer(g_hash_table_size(node->ranks)));
    }
    return counts;
}

json_t *deliveries_check(struct job *job)
{
    g_autoptr(json_t) reported = reported_counts(job->results);
    json_t *counts = present_counts(job), *count;
    g_autoptr(GString) names = g_string_new(NULL);
    guint nodes = 0;
    const char *host;
    json_object_foreach(reported, host, count)
    {
        if (json_integer_value(count) <= json_integer_value(json_object_get(counts, host)))
            continue;
        json_object_set(counts, host, count);
        if (nodes++ < MOST_NODES_NAMED)
            g_string_append_printf(names, "%s%s", nodes > 1 ? ", " : "", host);
    }
    if (nodes > MOST_NODES_NAMED)
        g_string_append_printf(names, " and %u more", nodes - MOST_NODES_NAMED);
    if (nodes > 0)
        g_ptr_array_add(job->problems,
                        g_strdup_printf("data of %s that an earlier report had is gone from %s/%s",
                                        names->str, job->results, RESULTS_NODES));
    return counts;
}
