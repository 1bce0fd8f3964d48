#include "aggregator/render/selection.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/json.h"

struct filter {
    const struct selection *selection;
    struct report_parts parts; /* as the caller asked for them */
    struct row_visitor visitor;
    GHashTable *runs_with_ranks; /* indexes */
    GPtrArray *kept_runs;        /* by their index in the file; NULL for the others */
    json_t *runs;                /* without their long arrays */
    GString *member; /* what the selected rows of `per_rank` in run `member_run` contain */
    size_t member_run;
    GHashTable *ranks; /* the selected ones, as run index << 32 | rank */
};

static struct filter filter_make(const struct selection *selection)
{
    return (struct filter){.selection = selection,
                           .runs_with_ranks = g_hash_table_new(NULL, NULL),
                           .kept_runs = g_ptr_array_new(),
                           .member = g_string_new(NULL),
                           .ranks = g_hash_table_new(NULL, NULL)};
}

static void filter_clear(struct filter *filter)
{
    g_hash_table_unref(filter->runs_with_ranks);
    g_ptr_array_unref(filter->kept_runs);
    g_string_free(filter->member, TRUE);
    g_hash_table_unref(filter->ranks);
}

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
    const struct report_parts *parts = &filter->parts;
    return parts->keep != NULL && (parts->array == NULL || g_str_equal(array, parts->array)) &&
           parts->keep(parts->data, run, array, text, length);
}

static int visit_row(void *data, size_t index, const char *array, const char *text, size_t length)
{
    const struct filter *filter = data;
    json_t *run = index < filter->kept_runs->len ? filter->kept_runs->pdata[index] : NULL;
    if (run != NULL && is_selected(filter, index, array, text, length))
        filter->visitor.row(filter->visitor.data, run, array, text, length);
    return false;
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

static void remove_other_runs(struct filter *filter, json_t *runs)
{
    g_ptr_array_set_size(filter->kept_runs, (int)json_array_size(runs));
    for (size_t i = json_array_size(runs); i-- > 0;) {
        if (selects_run(filter->selection, i) &&
            (!selects_ranks(filter->selection) ||
             g_hash_table_contains(filter->runs_with_ranks, GSIZE_TO_POINTER(i))))
            filter->kept_runs->pdata[i] = json_array_get(runs, i);
        else
            json_array_remove(runs, i);
    }
}

static json_t *load(const char *path, struct filter *filter, struct report_parts parts,
                    struct error *error)
{
    const struct selection *selection = filter->selection;
    if (find_selected_ranks(path, filter, error) < 0)
        return NULL;
    filter->parts = parts;
    /* Only `per_rank` tells which runs have the selected ranks. */
    if (selects_ranks(selection))
        parts.array = parts.keep == NULL ? "per_rank" : NULL;
    if (selects_ranks(selection) || parts.keep != NULL) {
        parts.keep = keep_row;
        parts.data = filter;
    }
    if (selection->run != 0)
        parts.whole_run = selection->run;
    g_autoptr(json_t) report = report_load_parts(path, parts, error);
    if (report == NULL)
        return NULL;
    json_t *runs = json_object_get(report, "runs");
    remove_other_runs(filter, runs);
    if (json_array_size(runs) > 0 || (selection->run == 0 && !selects_ranks(selection)))
        return g_steal_pointer(&report);
    explain_no_match(selection, filter->kept_runs->len, error);
    return NULL;
}

json_t *selection_load(const char *path, const struct selection *selection,
                       struct report_parts parts, struct error *error)
{
    struct filter filter = filter_make(selection);
    json_t *report = load(path, &filter, parts, error);
    filter_clear(&filter);
    return report;
}

int selection_stream(const char *path, const struct selection *selection, const char *array,
                     struct row_visitor visitor, struct error *error)
{
    struct filter filter = filter_make(selection);
    filter.visitor = visitor;
    struct report_parts parts = {.whole_run = array == NULL ? REPORT_EVERY_RUN : 0};
    g_autoptr(json_t) report = load(path, &filter, parts, error);
    g_autoptr(json_t) streamed = NULL;
    if (report != NULL && report_check(path, error) == 0) {
        visitor.begin(visitor.data, report);
        parts = (struct report_parts){.keep = visit_row, .data = &filter, .array = array};
        streamed = report_load_parts(path, parts, error);
    }
    filter_clear(&filter);
    return streamed != NULL ? 0 : -1;
}
