#include "aggregator/document/document.h"
#include "aggregator/json.h"
#include "aggregator/process.h"
#include "aggregator/statistics/rank_time.h"
#include "aggregator/statistics/table.h"
#include "aggregator/symbols.h"

#define MAX_STACKS 200

static GPtrArray *tabulate_run(const struct run *run, row_source source)
{
    return tabulate((struct executable *const *)run->executables->pdata, run->executables->len,
                    source);
}

json_t *describe_frames(const struct place *place, size_t first)
{
    json_t *frames = json_array();
    for (const struct frame *frame = place->frames + first; frame < place->frames + place->depth;
         frame++)
        json_array_append_new(
            frames, json_pack("{sososo}", "function", json_text(frame->function), "file",
                              json_text(frame->file), "line",
                              frame->line != 0 ? json_integer(frame->line) : json_null()));
    return frames;
}

static void rows_by_stack(const struct rank *rank, struct tabulation *tabulation)
{
    for (guint i = 0; i < rank->timings->sites->len; i++) {
        const struct site_timing *site =
            &g_array_index(rank->timings->sites, struct site_timing, i);
        if (site->stack != NULL)
            tabulation_add(tabulation, (struct row_key){site->call, site->stack}, &site->figures);
    }
}

static json_t *list_stacks(const struct run *run)
{
    g_autoptr(GPtrArray) rows = tabulate_run(run, rows_by_stack);
    json_t *stacks = json_array();
    for (guint i = 0; i < MIN(rows->len, MAX_STACKS); i++) {
        const struct table_row *row = rows->pdata[i];
        const struct stack *stack = row->key.subject;
        json_t *frames = json_array();
        for (size_t depth = 0; depth < stack->depth; depth++) {
            g_autoptr(json_t) inlined = describe_frames(stack->places[depth], 0);
            json_array_extend(frames, inlined);
        }
        json_t *json =
            json_pack("{soso}", "call", json_text(row->key.call->name), "frames", frames);
        json_set_count_estimate(json, "count", row->of[FIGURE_COUNT]);
        json_set_estimate(json, "seconds", row->of[FIGURE_SECONDS]);
        if (isnan(row->of[FIGURE_SECONDS].value))
            describe_sampled_part(row, "count", json);
        json_array_append_new(stacks, json);
    }
    return stacks;
}

static void rows_by_communicator(const struct rank *rank, struct tabulation *tabulation)
{
    for (guint i = 0; i < rank->timings->comms->len; i++) {
        const struct comm_timing *comm =
            &g_array_index(rank->timings->comms, struct comm_timing, i);
        const double *figures = comm->figures.of;
        /* Starting a persistent request moves bytes, but is no call on the communicator. */
        if (figures[FIGURE_COUNT] > 0 || figures[FIGURE_SENT] > 0 || figures[FIGURE_RECEIVED] > 0)
            tabulation_add(tabulation, (struct row_key){NULL, comm->kind}, &comm->figures);
    }
}

/* Maps each kind of communicator to the set of its ids. */
static GHashTable *find_instances(const struct run *run)
{
    GHashTable *kinds = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct timings *timings = ((const struct rank *)run->ranks->pdata[i])->timings;
        for (guint j = 0; timings != NULL && j < timings->comms->len; j++) {
            struct comm_timing *comm = &g_array_index(timings->comms, struct comm_timing, j);
            if (!g_hash_table_contains(kinds, comm->kind))
                g_hash_table_insert(kinds, (void *)comm->kind,
                                    g_hash_table_new(g_int64_hash, g_int64_equal));
            g_hash_table_add(g_hash_table_lookup(kinds, comm->kind), &comm->id);
        }
    }
    return kinds;
}

static json_t *describe_communicator(const struct table_row *row, guint instances)
{
    const struct comm_kind *kind = row->key.subject;
    bool is_other = kind->size == 0;
    const char *name = *kind->name != '\0' ? kind->name : NULL;
    json_t *json =
        json_pack("{sososisoso}", "name", json_text(is_other ? OTHER_ROW : name), "size",
                  json_count(is_other ? NAN : (double)kind->size), "remote_size", kind->remote_size,
                  "made_by", json_text(kind->made_by != NULL ? kind->made_by->name : NULL),
                  "instances", json_count(is_other ? NAN : (double)instances));
    json_set_count_estimate(json, "calls", row->of[FIGURE_COUNT]);
    json_set_estimate(json, "seconds", row->of[FIGURE_SECONDS]);
    json_set_count_estimate(json, "bytes_sent", row->of[FIGURE_SENT]);
    json_set_count_estimate(json, "bytes_received", row->of[FIGURE_RECEIVED]);
    if (isnan(row->of[FIGURE_SECONDS].value))
        describe_sampled_part(row, "calls", json);
    return json;
}

static json_t *list_communicators(const struct run *run)
{
    g_autoptr(GPtrArray) rows = tabulate_run(run, rows_by_communicator);
    g_autoptr(GHashTable) instances = find_instances(run);
    json_t *communicators = json_array();
    for (guint i = 0; i < rows->len; i++) {
        const struct table_row *row = rows->pdata[i];
        guint count = g_hash_table_size(g_hash_table_lookup(instances, row->key.subject));
        json_array_append_new(communicators, describe_communicator(row, count));
    }
    return communicators;
}

static void rows_by_peer_executable(const struct rank *rank, struct tabulation *tabulation,
                                    bool sent)
{
    for (guint i = 0; i < rank->timings->pairs->len; i++) {
        const struct bundle_pair *pair =
            &g_array_index(rank->timings->pairs, struct bundle_pair, i);
        const struct rank *peer = run_find_rank(rank->run, pair->peer);
        struct figures figures = {0};
        figures.of[FIGURE_COUNT] = (double)(sent ? pair->messages_sent : pair->messages_received);
        figures.of[FIGURE_SENT] = (double)(sent ? pair->bytes_sent : pair->bytes_received);
        if (peer != NULL && figures.of[FIGURE_COUNT] > 0)
            tabulation_add(tabulation, (struct row_key){NULL, peer->executable}, &figures);
    }
}

static void rows_by_receiver(const struct rank *rank, struct tabulation *tabulation)
{
    rows_by_peer_executable(rank, tabulation, true);
}

static void rows_by_sender(const struct rank *rank, struct tabulation *tabulation)
{
    rows_by_peer_executable(rank, tabulation, false);
}

static double uncertainty_of_traffic(const struct table_row *row)
{
    return fmin(row->of[FIGURE_SENT].high - row->of[FIGURE_SENT].low, INFINITY);
}

struct traffic {
    const struct executable *from, *to;
    struct table_row row;
};

/* Both ends of the traffic give an estimate. The better one counts. */
static void offer_traffic(GArray *known, struct traffic offered)
{
    for (guint i = 0; i < known->len; i++) {
        struct traffic *other = &g_array_index(known, struct traffic, i);
        if (other->from != offered.from || other->to != offered.to)
            continue;
        if (uncertainty_of_traffic(&offered.row) < uncertainty_of_traffic(&other->row))
            *other = offered;
        return;
    }
    g_array_append_val(known, offered);
}

static json_t *list_executable_traffic(const struct run *run)
{
    g_autoptr(GArray) known = g_array_new(FALSE, FALSE, sizeof(struct traffic));
    for (int sent = 1; sent >= 0; sent--) {
        for (guint i = 0; i < run->executables->len; i++) {
            struct executable *own = run->executables->pdata[i];
            g_autoptr(GPtrArray) rows = tabulate(&own, 1, sent ? rows_by_receiver : rows_by_sender);
            for (guint j = 0; j < rows->len; j++) {
                const struct table_row *row = rows->pdata[j];
                const struct executable *peer = row->key.subject;
                offer_traffic(known, (struct traffic){sent ? own : peer, sent ? peer : own, *row});
            }
        }
    }
    json_t *list = json_array();
    for (guint i = 0; i < known->len; i++) {
        const struct traffic *traffic = &g_array_index(known, struct traffic, i);
        json_t *json = json_pack("{soso}", "from", json_text(traffic->from->name), "to",
                                 json_text(traffic->to->name));
        json_set_count_estimate(json, "messages", traffic->row.of[FIGURE_COUNT]);
        json_set_count_estimate(json, "bytes", traffic->row.of[FIGURE_SENT]);
        if (isnan(traffic->row.of[FIGURE_SENT].value))
            json_object_set_new(
                json, "sampled",
                json_pack("{soso}", "messages", json_count(traffic->row.sampled.of[FIGURE_COUNT]),
                          "bytes", json_count(traffic->row.sampled.of[FIGURE_SENT])));
        json_array_append_new(list, json);
    }
    return list;
}

static struct estimate region_mpi_seconds(const struct run *run, const struct region *region)
{
    struct estimate known = exactly(region->timed_mpi_seconds);
    if (region->looked_seconds > 0) {
        double seconds = region->looked_seconds;
        double share = unbiased_share(&run->look_bias, region->looked_mpi_seconds / seconds);
        double variance = region->looked_variance * run->look_bias.dispersion +
                          pow(seconds * share * (1 - share), 2) * run->look_bias.variance;
        struct estimate looked = estimate_with_variance(share * seconds, variance);
        known = estimate_sum(known, estimate_clamped(looked, 0, seconds));
    }
    double unseen = region->unseen_seconds, seen = region->seconds - unseen;
    if (!run->has_mpi || (unseen > 0 && seen <= 0))
        return NOT_MEASURED;
    if (unseen == 0)
        return known;
    return estimate_sum(known, (struct estimate){unseen * MIN(1, known.value / seen), 0, unseen});
}

static json_t *describe_region(const struct run *run, const struct region *region)
{
    g_autoptr(GString) path = g_string_new(region->name);
    for (const struct region *outer = region->parent; outer != NULL; outer = outer->parent)
        g_string_prepend(g_string_prepend_c(path, '/'), outer->name);
    json_t *json =
        json_pack("{sososIsoso}", "name", json_text(region->name), "path", json_text(path->str),
                  "visits", (json_int_t)region->visits, "seconds", json_figure(region->seconds),
                  "total_seconds", json_figure(region->total_seconds));
    json_set_estimate(json, "mpi_seconds", region_mpi_seconds(run, region));
    return json;
}

static int compare_regions(const void *left, const void *right)
{
    return COMPARE((*(struct region *const *)right)->total_seconds,
                   (*(struct region *const *)left)->total_seconds);
}

static json_t *list_regions(const struct run *run)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (guint i = 0; i < run->regions->len; i++)
        g_ptr_array_add(sorted, run->regions->pdata[i]);
    for (guint i = sorted->len; i-- > 0;) {
        struct region *region = sorted->pdata[i];
        region->total_seconds += region->seconds;
        if (region->parent != NULL)
            region->parent->total_seconds += region->total_seconds;
    }
    g_ptr_array_sort(sorted, compare_regions);
    json_t *regions = json_array();
    for (guint i = 0; i < sorted->len; i++)
        json_array_append_new(regions, describe_region(run, sorted->pdata[i]));
    return regions;
}

void describe_tables(const struct run *run, json_t *json)
{
    json_object_set_new(json, "stacks", list_stacks(run));
    json_object_set_new(json, "communicators", list_communicators(run));
    json_object_set_new(json, "regions", list_regions(run));
    json_object_set_new(json, "executable_traffic", list_executable_traffic(run));
}
