#include "aggregator/hotspots/profile_json.h"

#include "aggregator/hotspots/source_text.h"
#include "aggregator/json.h"
#include "sampler/collector/hotspots/sample_ring.h"

#define MAX_BINARIES 20

static void set_figure(json_t *object, const char *key, double value)
{
    json_object_set_new_nocheck(object, key, json_figure(value));
}

static double share_of(const struct profile *profile, double seconds)
{
    return MIN(1, seconds / profile->tally->seconds);
}

static json_t *figures_json(const struct profile *profile, const GArray *members)
{
    static const char *const events[] = {"", "task-clock", "cycles", "mixed"};
    double threads = 0, samples = 0, mpi_samples = 0, lost = 0, sampled_seconds = 0;
    double mpi_seconds = 0, covered = 0;
    unsigned event = 0;
    for (guint i = 0; i < members->len; i++) {
        const struct member *member = &g_array_index(members, struct member, i);
        const struct sample_totals *totals = &member->samples->summary.totals;
        event |= totals->event == SAMPLE_EVENT_CYCLES ? 2 : 1;
        threads += totals->threads;
        samples += (double)totals->samples;
        mpi_samples += (double)totals->mpi_samples;
        lost += (double)totals->lost_samples;
        sampled_seconds += member->samples->seconds + member->samples->mpi_seconds;
        mpi_seconds += member->stands_for * member->samples->mpi_seconds;
        covered += member->stands_for;
    }
    json_t *json = json_pack("{s:s, s:i, s:o, s:o, s:o, s:o, s:o}", "event", events[event], "ranks",
                             members->len, "covered_ranks", json_count(covered), "threads",
                             json_count(threads), "samples", json_count(samples), "mpi_samples",
                             json_count(mpi_samples), "lost_samples", json_count(lost));
    json_set_estimate(json, "seconds", profile->seconds);
    set_figure(json, "mpi_seconds", mpi_seconds);
    set_figure(json, "hz", (samples + mpi_samples) / sampled_seconds);
    set_figure(json, "truncated_share",
               profile->tally->truncated_seconds / profile->tally->seconds);
    return json;
}

static json_t *place_json(const struct function *function, const char *file, unsigned line)
{
    return json_pack("{s:o, s:o, s:o}", "function", json_text(function->name), "file",
                     json_text(file), "line", line != 0 ? json_integer(line) : json_null());
}

static const char *binary_path(const struct function *function)
{
    return function->binary != NULL ? module_path(function->binary->module) : NULL;
}

static json_t *spread_json(const struct spread *spread)
{
    if (spread->ranks == 0)
        return json_null();
    return json_pack("{s:o, s:o, s:o, s:i, s:i}", "min", json_figure(spread->min), "mean",
                     json_figure(spread->sum / spread->ranks), "max", json_figure(spread->max),
                     "min_rank", spread->min_rank, "max_rank", spread->max_rank);
}

static json_t *neighbours_json(const struct profile *profile, const struct function_row *row,
                               bool callers, guint limit)
{
    const struct neighbours *neighbours = callers ? &row->callers : &row->callees;
    json_t *list = json_array();
    for (guint i = 0; i < MIN(neighbours->count, limit); i++) {
        const struct call *call = profile->graph->calls->pdata[neighbours->calls[i]];
        json_t *json = json_object();
        json_object_set_new_nocheck(json, "function",
                                    json_text((callers ? call->caller : call->callee)->name));
        set_figure(json, "share", share_of(profile, profile->tally->calls.values[call->index]));
        json_array_append_new(list, json);
    }
    return list;
}

static json_t *function_json(const struct profile *profile, const struct function_row *row,
                             const struct profile_limits *limits)
{
    const struct function *function = row->function;
    json_t *json = row->hottest != NULL && row->hottest->file != NULL
                       ? place_json(function, row->hottest->file, row->hottest->line)
                       : place_json(function, function->file, function->line);
    json_set_estimate(json, "self_share", row->self_share);
    json_set_estimate(json, "total_share", row->total_share);
    set_figure(json, "self_seconds", sums_get(&profile->tally->self, function->index));
    set_figure(json, "total_seconds", sums_get(&profile->tally->total, function->index));
    json_object_set_new(json, "inlined", json_boolean(function->only_inlined));
    if (!limits->one_rank) {
        json_object_set_new(json, "module", json_text(binary_path(function)));
        json_object_set_new(json, "spread", spread_json(&row->spread));
    }
    json_object_set_new(json, "callers", neighbours_json(profile, row, true, limits->neighbours));
    json_object_set_new(json, "callees", neighbours_json(profile, row, false, limits->neighbours));
    return json;
}

static json_t *functions_json(const struct profile *profile, const struct profile_limits *limits)
{
    json_t *list = json_array();
    for (guint i = 0; i < profile->rows->len; i++)
        json_array_append_new(
            list,
            function_json(profile, &g_array_index(profile->rows, struct function_row, i), limits));
    return list;
}

static json_t *lines_json(const struct profile *profile, const struct profile_limits *limits)
{
    json_t *list = json_array();
    g_autoptr(GArray) largest = sums_largest(&profile->tally->lines, limits->lines);
    for (guint i = 0; i < largest->len; i++) {
        const struct source_line *line =
            profile->graph->lines->pdata[g_array_index(largest, guint, i)];
        double seconds = profile->tally->lines.values[line->index];
        json_t *json = place_json(line->function, line->file, line->line);
        if (line->offset != 0)
            json_object_set_new(json, "offset", json_integer((json_int_t)line->offset));
        set_figure(json, "self_share", share_of(profile, seconds));
        set_figure(json, "self_seconds", seconds);
        if (!limits->one_rank) {
            g_autofree char *text =
                source_text(line->file, line->line, binary_path(line->function));
            json_object_set_new(json, "source", json_text(text));
        }
        json_array_append_new(list, json);
    }
    return list;
}

static json_t *binaries_json(const struct profile *profile)
{
    const struct sums *seconds = &profile->tally->binaries;
    g_autoptr(GArray) largest = sums_largest(seconds, MAX_BINARIES);
    json_t *list = json_array();
    for (guint i = 0; i < largest->len; i++) {
        const struct binary *binary =
            profile->graph->binaries->pdata[g_array_index(largest, guint, i)];
        json_t *json = json_pack("{s:o}", "path", json_text(module_path(binary->module)));
        set_figure(json, "self_share", share_of(profile, seconds->values[binary->index]));
        json_array_append_new(list, json);
    }
    return list;
}

struct tree_writer {
    const struct profile *profile;
    GHashTable *children; /* path, or NULL for the top -> GPtrArray of those that are kept */
    GHashTable *name_numbers;
    json_t *names, *nodes;
};

static void write_children(struct tree_writer *writer, const struct path *parent)
{
    const GPtrArray *children = g_hash_table_lookup(writer->children, parent);
    for (guint i = 0; children != NULL && i < children->len; i++) {
        const struct path *path = children->pdata[i];
        gpointer number;
        if (!g_hash_table_lookup_extended(writer->name_numbers, path->function, NULL, &number)) {
            number = GSIZE_TO_POINTER(json_array_size(writer->names));
            g_hash_table_insert(writer->name_numbers, (gpointer)path->function, number);
            json_array_append_new(writer->names, json_text(path->function->name));
        }
        double self = sums_get(&writer->profile->tally->path_self, path->index);
        double total = writer->profile->tally->paths.values[path->index];
        json_array_append_new(writer->nodes,
                              json_pack("[i, i, o, o]", path->depth, GPOINTER_TO_INT(number),
                                        json_figure(share_of(writer->profile, self)),
                                        json_figure(share_of(writer->profile, total))));
        write_children(writer, path);
    }
}

/* A caller is at least as large as its callee and has a lower index, so the largest nodes always
 * form a tree. */
static void choose_nodes(struct tree_writer *writer, guint limit)
{
    const struct sums *paths = &writer->profile->tally->paths;
    gpointer *by_index = writer->profile->graph->paths->pdata;
    g_autoptr(GArray) largest = sums_largest(paths, limit);
    for (guint i = 0; i < largest->len; i++) {
        struct path *path = by_index[g_array_index(largest, guint, i)];
        if (!g_hash_table_contains(writer->children, path->parent))
            g_hash_table_insert(writer->children, (gpointer)path->parent, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(writer->children, path->parent), path);
    }
}

static json_t *tree_json(const struct profile *profile, guint limit)
{
    g_autoptr(GHashTable) children =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) name_numbers = g_hash_table_new(NULL, NULL);
    struct tree_writer writer = {profile, children, name_numbers, json_array(), json_array()};
    choose_nodes(&writer, limit);
    write_children(&writer, NULL);
    return json_pack("{s:o, s:o}", "names", writer.names, "nodes", writer.nodes);
}

json_t *profile_json(const struct profile *profile, const GArray *members,
                     const struct profile_limits *limits)
{
    json_t *json = figures_json(profile, members);
    json_object_set_new(json, "hotspots", functions_json(profile, limits));
    json_object_set_new(json, "lines", lines_json(profile, limits));
    if (limits->tree_nodes > 0) {
        json_object_set_new(json, "binaries", binaries_json(profile));
        json_object_set_new(json, "tree", tree_json(profile, limits->tree_nodes));
    }
    return json;
}
