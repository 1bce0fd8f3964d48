#include "sampler/collector/table_records.h"

#include <glib.h>
#include <math.h>
#include <string.h>

/* Steps `row`, a pointer of the row's type, and `ref` through the rows of one type. */
#define NEXT_ROW(rank, ref, row, type)                                                             \
    (((row) = rank_view_next(rank, &(ref), type, sizeof *(row))) != NULL)

struct tables {
    struct rank_view *rank;
    struct bundle_writer *writer;
    uint64_t until_at;
    GHashTable *regions, *stacks; /* row_ref -> number */
};

static uint32_t number_of(GHashTable *numbers, row_ref ref)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(numbers, GUINT_TO_POINTER(ref)));
}

static void give_number(GHashTable *numbers, row_ref ref)
{
    g_hash_table_insert(numbers, GUINT_TO_POINTER(ref),
                        GUINT_TO_POINTER(g_hash_table_size(numbers) + 1));
}

static uint64_t ns_since(const struct tables *tables, uint64_t ticks)
{
    uint64_t since_at = rank_view_instant(tables->rank, ticks);
    return ticks != 0 && since_at < tables->until_at ? tables->until_at - since_at : 0;
}

static uint64_t open_visit_ns(const struct tables *tables, row_ref region)
{
    unsigned count;
    const struct lane_row *const *lanes = rank_view_lanes(tables->rank, &count);
    for (unsigned i = 0; i < count; i++) {
        if (lanes[i]->region == region)
            return ns_since(tables, lanes[i]->region_since);
    }
    return 0;
}

static void write_regions(struct tables *tables, const struct looks *looks)
{
    const struct region_row *row;
    for (row_ref ref = 0; NEXT_ROW(tables->rank, ref, row, ROW_REGION);) {
        g_autofree char *name = g_strndup(row->name, sizeof row->name);
        struct share share = looks_in_region(looks, ref);
        struct bundle_region region = {
            .name = name,
            .parent = number_of(tables->regions, row->parent),
            .visits = row->visits,
            .ns = rank_view_ns(tables->rank, row->ticks) + open_visit_ns(tables, ref),
            .looked_ns = share.looked_ns,
            .inside_ns = share.inside_ns,
        };
        bundle_write(tables->writer, &bundle_region_type, &region);
        give_number(tables->regions, ref);
    }
}

static void write_stacks(struct tables *tables)
{
    const struct stack_row *row;
    struct bundle_stack stack;
    for (row_ref ref = 0; NEXT_ROW(tables->rank, ref, row, ROW_STACK);) {
        size_t room = (row->head.size - sizeof *row) / sizeof row->addresses[0];
        stack.depth = MIN(MIN(row->depth, room), BUNDLE_STACK_LIMIT);
        for (uint32_t i = 0; i < stack.depth; i++)
            stack.frames[i] = rank_view_locate(tables->rank, row->addresses[i]);
        bundle_write(tables->writer, &bundle_stack_type, &stack);
        give_number(tables->stacks, ref);
    }
}

static void write_site(struct tables *tables, struct bundle_site site,
                       const struct site_figures *figures)
{
    const struct rank_view *rank = tables->rank;
    double variance = figures->ticks_variance * rank->ns_per_tick * rank->ns_per_tick;
    site.count = figures->count;
    site.ns = rank_view_ns(rank, figures->ticks);
    site.max_ns = rank_view_ns(rank, figures->max_ticks);
    site.bytes_sent = figures->bytes_sent;
    site.bytes_received = figures->bytes_received;
    site.failed_polls = figures->failed_polls;
    site.ns_variance = isfinite(variance) && variance > 0 ? variance : 0;
    if (site.call != NULL && (site.count | site.ns | site.bytes_sent | site.bytes_received) != 0)
        bundle_write(tables->writer, &bundle_site_type, &site);
}

static void write_unfinished_calls(struct tables *tables)
{
    unsigned count;
    const struct lane_row *const *lanes = rank_view_lanes(tables->rank, &count);
    for (unsigned i = 0; i < count; i++) {
        uint64_t ns = ns_since(tables, lanes[i]->entered);
        struct bundle_site site = {
            .call = call_info(timed_call_of(lanes[i]->open)),
            .where = rank_view_locate(tables->rank, lanes[i]->site),
            .kind = SITE_UNFINISHED,
            .region = number_of(tables->regions, lanes[i]->region),
            .count = 1,
            .ns = ns,
            .max_ns = ns,
        };
        if (site.call != NULL && lanes[i]->entered != 0)
            bundle_write(tables->writer, &bundle_site_type, &site);
    }
}

static void write_sites(struct tables *tables)
{
    const struct site_row *row;
    for (row_ref ref = 0; NEXT_ROW(tables->rank, ref, row, ROW_SITE);) {
        struct bundle_site site = {
            .call = call_info(row->call),
            .where = rank_view_locate_site(tables->rank, row),
            .region = number_of(tables->regions, row->region),
            .stack = number_of(tables->stacks, row->stack),
        };
        write_site(tables, site, &row->figures);
    }
    const struct other_row *other;
    for (row_ref ref = 0; NEXT_ROW(tables->rank, ref, other, ROW_OTHER);) {
        for (uint32_t id = 1; id < CALL_ID_LIMIT; id++) {
            struct bundle_site site = {.call = call_info(id), .kind = SITE_OTHER};
            write_site(tables, site, &other->sites[id]);
        }
    }
    write_unfinished_calls(tables);
}

static void write_pair(struct tables *tables, const struct pair_row *row, int32_t peer)
{
    struct bundle_pair pair = {MAX(peer, PEER_UNKNOWN), row->messages_sent, row->bytes_sent,
                               row->messages_received, row->bytes_received};
    if ((pair.messages_sent | pair.messages_received) != 0)
        bundle_write(tables->writer, &bundle_pair_type, &pair);
}

static void write_pairs(struct tables *tables)
{
    const struct pair_row *row;
    for (row_ref ref = 0; NEXT_ROW(tables->rank, ref, row, ROW_PAIR);)
        write_pair(tables, row, row->peer);
    const struct other_row *other;
    for (row_ref ref = 0; NEXT_ROW(tables->rank, ref, other, ROW_OTHER);)
        write_pair(tables, &other->pair, PEER_UNKNOWN);
}

static void write_sizes(struct tables *tables)
{
    const struct sizes_row *row;
    for (row_ref ref = 0; NEXT_ROW(tables->rank, ref, row, ROW_SIZES);) {
        struct bundle_sizes sizes = {.call = call_info(row->call)};
        memcpy(sizes.bins, row->bins, sizeof sizes.bins);
        if (sizes.call != NULL)
            bundle_write(tables->writer, &bundle_sizes_type, &sizes);
    }
}

static void add_use(GHashTable *uses, const struct rank_view *rank, row_ref ref,
                    const struct comm_use_row *row)
{
    struct bundle_comm *comm = g_hash_table_lookup(uses, GUINT_TO_POINTER(ref));
    if (comm == NULL) {
        comm = g_new0(struct bundle_comm, 1);
        g_hash_table_insert(uses, GUINT_TO_POINTER(ref), comm);
    }
    comm->calls += row->calls;
    comm->ns += rank_view_ns(rank, row->ticks);
    comm->bytes_sent += row->bytes_sent;
    comm->bytes_received += row->bytes_received;
}

static void write_comms(struct tables *tables)
{
    const struct rank_view *rank = tables->rank;
    g_autoptr(GHashTable) uses = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    const struct comm_use_row *use;
    for (row_ref ref = 0; NEXT_ROW(rank, ref, use, ROW_COMM_USE);)
        add_use(uses, rank, use->comm, use);
    const struct other_row *other;
    for (row_ref ref = 0; NEXT_ROW(rank, ref, other, ROW_OTHER);)
        add_use(uses, rank, 0, &other->comm);

    const struct comm_row *row;
    for (row_ref ref = 0; NEXT_ROW(rank, ref, row, ROW_COMM);) {
        const struct bundle_comm *used = g_hash_table_lookup(uses, GUINT_TO_POINTER(ref));
        struct bundle_comm comm = used != NULL ? *used : (struct bundle_comm){0};
        g_autofree char *name = g_strndup(row->name, sizeof row->name);
        comm.id = row->id;
        comm.size = row->size;
        comm.remote_size = row->remote_size;
        comm.rank = row->rank;
        comm.leader = row->leader;
        comm.made_by = call_info(row->made_by);
        comm.name = name;
        bundle_write(tables->writer, &bundle_comm_type, &comm);
    }
    const struct bundle_comm *overflow = g_hash_table_lookup(uses, NULL);
    if (overflow != NULL && overflow->calls != 0)
        bundle_write(tables->writer, &bundle_comm_type, overflow);
}

void table_records_write(struct rank_view *rank, const struct looks *looks, uint64_t until_at,
                         struct bundle_writer *writer)
{
    g_autoptr(GHashTable) regions = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) stacks = g_hash_table_new(NULL, NULL);
    struct tables tables = {rank, writer, until_at, regions, stacks};
    write_regions(&tables, looks);
    write_stacks(&tables);
    write_sites(&tables);
    write_pairs(&tables);
    write_sizes(&tables);
    write_comms(&tables);
}

uint64_t table_records_timed_ns(const struct rank_view *rank)
{
    uint64_t ticks = 0;
    const struct site_row *row;
    for (row_ref ref = 0; NEXT_ROW(rank, ref, row, ROW_SITE);)
        ticks += timed_call_of(row->call) != 0 ? row->figures.ticks : 0;
    return rank_view_ns(rank, ticks);
}
