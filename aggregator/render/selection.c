#include "aggregator/render/selection.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "aggregator/json.h"
#include "aggregator/process.h"

struct filter {
    const struct selection *selection;
    report_row_filter keep;
    void *data;
    const char *array;
    GHashTable *runs_with_ranks; /* indexes */
    json_t *runs;                /* without their long arrays */
    GString *member; /* what the selected rows of `per_rank` in run `member_run` contain */
    size_t member_run;
    GHashTable *ranks; /* the selected ones, as run index << 32 | rank */
};

bool selects_ranks(const struct selection *selection)
{
    return selection->rank >= 0 || selection->node != NULL || selection->executable != NULL;
}

json_t *selected_executable(const struct selection *selection, json_t *run)
{
    json_t *executables = json_object_get(run, "executables");
    for (size_t i = 0; selection->executable != NULL && i < json_array_size(executables); i++) {
        json_t *executable = json_array_get(executables, i);
        if (g_strcmp0(json_get_text(executable, "name"), selection->executable) == 0 ||
            g_strcmp0(json_get_text(executable, "path"), selection->executable) == 0)
            return executable;
    }
    return NULL;
}

static bool selects_run(const struct selection *selection, size_t index)
{
    return selection->run == 0 || (size_t)selection->run == index + 1;
}

/* Rows are searched as text, since parsing a million would take a quarter of a minute. A key in
 * quotes cannot be part of a JSON string. */
static int64_t number_in_row(const char *text, size_t length, const char *key)
{
    const char *member = memmem(text, length, key, strlen(key));
    return member != NULL ? strtoll(member + strlen(key), NULL, 10) : -1;
}

static void *rank_key(size_t run, int64_t rank)
{
    return GSIZE_TO_POINTER(run << 32 | (uint32_t)rank);
}

static void prepare_member(struct filter *filter, size_t run)
{
    const struct selection *selection = filter->selection;
    filter->member_run = run;
    g_string_assign(filter->member, selection->node != NULL ? "\"host\":" : "\"executable\":");
    json_t *executable = selected_executable(selection, json_array_get(filter->runs, run));
    json_append_text(filter->member,
                     selection->node != NULL ? selection->node : json_get_text(executable, "name"));
}

static int find_ranks(void *data, size_t run, G_GNUC_UNUSED const char *array, const char *text,
                      size_t length)
{
    struct filter *filter = data;
    if (!selects_run(filter->selection, run))
        return false;
    if (filter->member->len == 0 || filter->member_run != run)
        prepare_member(filter, run);
    if (memmem(text, length, filter->member->str, filter->member->len) != NULL)
        g_hash_table_add(filter->ranks, rank_key(run, number_in_row(text, length, "\"rank\":")));
    return false;
}

static bool names_selected_rank(const struct filter *filter, size_t run, const char *text,
                                size_t length, const char *key)
{
    int64_t rank = number_in_row(text, length, key);
    if (filter->selection->rank >= 0)
        return rank == filter->selection->rank;
    return g_hash_table_contains(filter->ranks, rank_key(run, rank));
}

static bool is_selected(const struct filter *filter, size_t run, const char *array,
                        const char *text, size_t length)
{
    if (!selects_ranks(filter->selection))
        return true;
    if (g_str_equal(array, "pairs"))
        return names_selected_rank(filter, run, text, length, "\"from\":") ||
               names_selected_rank(filter, run, text, length, "\"to\":");
    return names_selected_rank(filter, run, text, length, "\"rank\":");
}

static int keep_row(void *data, size_t run, const char *array, const char *text, size_t length)
{
    const struct filter *filter = data;
    if (!selects_run(filter->selection, run) || !is_selected(filter, run, array, text, length))
        return false;
    if (g_str_equal(array, "per_rank"))
        g_hash_table_add(filter->runs_with_ranks, GSIZE_TO_POINTER(run));
    return filter->keep != NULL && (filter->array == NULL || g_str_equal(array, filter->array)) &&
           filter->keep(filter->data, run, array, text, length);
}

static int explain_no_match(const struct selection *selection, size_t runs, struct error *error)
{
    if ((size_t)selection->run > runs)
        return error_set(error, "there is no run %d: the job has %zu", selection->run, runs);
    if (selection->rank >= 0)
        return error_set(error, "the report has no rank %d", selection->rank);
    if (selection->node != NULL)
        return error_set(error, "no rank ran on a node named '%s'", selection->node);
    return error_set(error, "no rank ran an executable named '%s'", selection->executable);
}

/* A pair comes before the rows that say where its ranks ran, so those are found beforehand. */
static int find_selected_ranks(const char *path, struct filter *filter, struct error *error)
{
    const struct selection *selection = filter->selection;
    if (selection->node == NULL && selection->executable == NULL)
        return 0;
    g_autoptr(json_t) outline = NULL;
    if (selection->executable != NULL && (outline = report_load(path, 0, error)) == NULL)
        return -1;
    filter->runs = json_object_get(outline, "runs");
    g_autoptr(json_t) searched = report_load_parts(
        path, (struct report_parts){.keep = find_ranks, .data = filter, .array = "per_rank"},
        error);
    return searched != NULL ? 0 : -1;
}

json_t *selection_load(const char *path, const struct selection *selection,
                       struct report_parts parts, struct error *error)
{
    g_autoptr(GString) member = g_string_new(NULL);
    g_autoptr(GHashTable) ranks = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) runs_with_ranks = g_hash_table_new(NULL, NULL);
    struct filter filter = {.selection = selection,
                            .keep = parts.keep,
                            .data = parts.data,
                            .array = parts.array,
                            .runs_with_ranks = runs_with_ranks,
                            .member = member,
                            .ranks = ranks};
    if (find_selected_ranks(path, &filter, error) < 0)
        return NULL;
    /* Only `per_rank` tells which runs have the selected ranks. */
    if (selects_ranks(selection) && (parts.keep == NULL || parts.array != NULL))
        parts.array =
            parts.keep == NULL || g_str_equal(parts.array, "per_rank") ? "per_rank" : NULL;
    if (selects_ranks(selection) || parts.keep != NULL) {
        parts.keep = keep_row;
        parts.data = &filter;
    }
    if (selection->run != 0)
        parts.whole_run = selection->run;
    g_autoptr(json_t) report = report_load_parts(path, parts, error);
    if (report == NULL)
        return NULL;
    json_t *runs = json_object_get(report, "runs");
    size_t run_count = json_array_size(runs);
    for (size_t i = run_count; i-- > 0;) {
        if (!selects_run(selection, i) ||
            (selects_ranks(selection) &&
             !g_hash_table_contains(runs_with_ranks, GSIZE_TO_POINTER(i))))
            json_array_remove(runs, i);
    }
    if (json_array_size(runs) > 0 || (selection->run == 0 && !selects_ranks(selection)))
        return g_steal_pointer(&report);
    explain_no_match(selection, run_count, error);
    return NULL;
}

static void add_to_call(json_t *calls, const char *name, const char *key, double amount)
{
    if (json_object_get(calls, name) == NULL)
        json_object_set_new(calls, name, json_pack("{ss}", "name", name));
    json_t *call = json_object_get(calls, name);
    double sum = fmax(json_get_number(call, key), 0) + amount;
    json_object_set_new(call, key, g_str_equal(key, "seconds") ? json_real(sum) : json_count(sum));
}

static void add_timed_calls(json_t *calls, json_t *detail)
{
    static const char *const keys[] = {"seconds", "bytes_sent", "bytes_received"};
    json_t *rows = json_object_get(detail, "calls");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        for (size_t key = 0; json_get_text(row, "name") != NULL && key < G_N_ELEMENTS(keys); key++)
            add_to_call(calls, json_get_text(row, "name"), keys[key],
                        json_get_number(row, keys[key]));
    }
}

static int compare_calls(const void *left, const void *right)
{
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
    int order =
        COMPARE(fmax(json_get_number(b, "seconds"), 0), fmax(json_get_number(a, "seconds"), 0));
    return order != 0 ? order : COMPARE(json_get_number(b, "count"), json_get_number(a, "count"));
}

json_t *calls_of_loaded_ranks(json_t *run)
{
    g_autoptr(json_t) calls = json_object();
    json_t *ranks = json_object_get(run, "per_rank"),
           *details = json_object_get(run, "rank_details");
    const char *name;
    json_t *value;
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        json_object_foreach(json_object_get(json_array_get(ranks, i), "counts"), name, value)
            add_to_call(calls, name, "count", json_number_value(value));
        if (json_array_size(details) == json_array_size(ranks))
            add_timed_calls(calls, json_array_get(details, i));
    }
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    json_object_foreach(calls, name, value) g_ptr_array_add(sorted, value);
    g_ptr_array_sort(sorted, compare_calls);
    json_t *rows = json_array();
    for (guint i = 0; i < sorted->len; i++)
        json_array_append(rows, sorted->pdata[i]);
    return rows;
}
