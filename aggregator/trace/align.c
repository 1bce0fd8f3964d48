#include "aggregator/trace/align.h"

#include <math.h>

#include "aggregator/trace/clock_fit.h"
#include "aggregator/trace/replay.h"

/* Wall clocks that put two nodes' MPI_Init further apart than this are simply wrong. */
#define PLAUSIBLE_OFFSET_NS 1000000000LL
/* Enough to tie a node in, without keeping every pair of a large job. */
#define MOST_LINKS_OF_A_NODE 16
#define MOST_SWEEPS 64
/* The uncertainty is the worst of this many parts of the run. */
#define UNCERTAINTY_PARTS 4

/* The quickest passage in one direction, in one stretch of the run. */
struct passage {
    double before, after; /* `after` is INFINITY if there was none */
    double waited;
};

struct link {
    uint64_t key;
    uint32_t nodes[2];
    struct passage from[2][CLOCK_STRETCHES]; /* from nodes[i] to the other */
};

struct alignment {
    struct trace *trace;
    guint nodes;
    double from, stretch;
    GPtrArray *links;
    GHashTable *link_of_key;
    GPtrArray **links_of_node;
};

static struct node_clock *clock_of(const struct alignment *alignment, uint32_t node)
{
    return alignment->trace->clocks->pdata[node];
}

/* MPI_Init ends at about one time everywhere, which brings a wild clock near enough to replay. */
static void align_by_init(struct trace *trace)
{
    const struct trace_process_record *first = &trace->processes[0].indexed->record;
    int64_t reference = node_clock_time(trace->clocks->pdata[0], first->init_returned);
    for (size_t i = 0; i < trace->summary.rank_count && first->init_returned != 0; i++) {
        const struct trace_process_record *record = &trace->processes[i].indexed->record;
        struct node_clock *clock = trace->clocks->pdata[trace->processes[i].node];
        int64_t behind = reference - node_clock_time(clock, record->init_returned);
        if (trace->processes[i].node != 0 && record->init_returned != 0 && clock->offset == 0 &&
            ABS(behind) > PLAUSIBLE_OFFSET_NS)
            node_clock_adjust(clock, (double)behind, 0);
    }
}

static struct link *find_link(struct alignment *alignment, uint32_t low, uint32_t high)
{
    const uint64_t key = (uint64_t)low * alignment->nodes + high;
    struct link *link = g_hash_table_lookup(alignment->link_of_key, &key);
    if (link != NULL || (alignment->links_of_node[low]->len >= MOST_LINKS_OF_A_NODE &&
                         alignment->links_of_node[high]->len >= MOST_LINKS_OF_A_NODE && low != 0))
        return link;
    link = g_new(struct link, 1);
    *link = (struct link){.key = key, .nodes = {low, high}};
    for (int i = 0; i < CLOCK_STRETCHES; i++)
        link->from[0][i].after = link->from[1][i].after = INFINITY;
    g_ptr_array_add(alignment->links, link);
    g_ptr_array_add(alignment->links_of_node[low], link);
    g_ptr_array_add(alignment->links_of_node[high], link);
    g_hash_table_insert(alignment->link_of_key, &link->key, link);
    return link;
}

static double slack(const struct passage *passage)
{
    return passage->after - passage->before;
}

static void keep_if_quickest(void *context, const struct precedence *seen)
{
    struct alignment *alignment = context;
    if (seen->from_node == seen->to_node)
        return;
    struct link *link = find_link(alignment, MIN(seen->from_node, seen->to_node),
                                  MAX(seen->from_node, seen->to_node));
    if (link == NULL)
        return;
    const struct passage passage = {(double)seen->before, (double)seen->after,
                                    (double)seen->waited};
    double position = (passage.before - alignment->from) / alignment->stretch;
    struct passage *kept =
        &link->from[seen->from_node > seen->to_node][(int)CLAMP(position, 0, CLOCK_STRETCHES - 1)];
    if (slack(&passage) < slack(kept))
        *kept = passage;
}

static int compare_links(const void *a, const void *b)
{
    return (*(struct link *const *)a)->key < (*(struct link *const *)b)->key ? -1 : 1;
}

static int observe(struct alignment *alignment, struct error *error)
{
    const struct trace_span span = trace_span(alignment->trace);
    alignment->from = (double)span.from;
    alignment->stretch = (double)MAX(span.busy_to - span.from, 1) / CLOCK_STRETCHES;
    g_hash_table_remove_all(alignment->link_of_key);
    g_ptr_array_set_size(alignment->links, 0);
    for (guint node = 0; node < alignment->nodes; node++)
        g_ptr_array_set_size(alignment->links_of_node[node], 0);

    const struct trace_visitor visitor = {.context = alignment};
    const struct replay_plan plan = {
        .visitor = &visitor,
        .precedence = keep_if_quickest,
        .earliest = INT64_MIN,
        .until = INT64_MAX,
        .tolerance = 2 * PLAUSIBLE_OFFSET_NS + (span.to - span.from) / 1000,
        .loose_tolerance = -1,
        .progress = "Aligning clocks",
    };
    int result = trace_replay(alignment->trace, &plan, error);
    g_ptr_array_sort(alignment->links, compare_links);
    return result;
}

static double least_slack(const struct link *link, int direction, int first, int end)
{
    double least = INFINITY;
    for (int i = MAX(first, 0); i < MIN(end, CLOCK_STRETCHES); i++)
        least = MIN(least, slack(&link->from[direction][i]));
    return least;
}

/* Moves the node's clock, and with it its side of all that was observed. */
static void move_node(struct alignment *alignment, uint32_t node, struct clock_line line)
{
    node_clock_adjust(clock_of(alignment, node), line.offset, line.drift);
    for (guint l = 0; l < alignment->links_of_node[node]->len; l++) {
        struct link *link = alignment->links_of_node[node]->pdata[l];
        int side = link->nodes[1] == node;
        for (int i = 0; i < CLOCK_STRETCHES; i++) {
            double *sent = &link->from[side][i].before, *arrived = &link->from[!side][i].after;
            *sent += line.offset + line.drift * *sent;
            if (isfinite(*arrived))
                *arrived += line.offset + line.drift * *arrived;
        }
    }
}

static struct clock_corridor corridor_of(const struct link *link, uint32_t node)
{
    int side = link->nodes[1] == node;
    struct clock_corridor corridor = {0};
    struct clock_bounds *lower = &corridor.lower, *upper = &corridor.upper;
    for (int i = 0; i < CLOCK_STRETCHES; i++) {
        const struct passage *in = &link->from[!side][i], *out = &link->from[side][i];
        if (isfinite(in->after))
            lower->bounds[lower->count++] = (struct clock_bound){in->after, -slack(in), in->waited};
        if (isfinite(out->after))
            upper->bounds[upper->count++] =
                (struct clock_bound){out->before, slack(out), out->waited};
    }
    return corridor;
}

/* The best line that is known for a node, and the doubts on the way to it from the first node. */
struct candidate {
    struct clock_line line;
    bool taken;
};

static void offer_neighbours(struct alignment *alignment, uint32_t node,
                             struct candidate *candidates)
{
    for (guint l = 0; l < alignment->links_of_node[node]->len; l++) {
        const struct link *link = alignment->links_of_node[node]->pdata[l];
        const uint32_t other = link->nodes[link->nodes[0] == node];
        const struct clock_corridor corridor = corridor_of(link, other);
        if (candidates[other].taken || corridor.lower.count == 0 || corridor.upper.count == 0)
            continue;
        struct clock_line line = clock_fit(&corridor, alignment->stretch * CLOCK_STRETCHES);
        line.doubt += candidates[node].line.doubt;
        if (line.doubt < candidates[other].line.doubt)
            candidates[other].line = line;
    }
}

/* Fits each node through the neighbour that leaves least doubt: Dijkstra's order. */
static void fit_lines(struct alignment *alignment)
{
    struct candidate *candidates = g_new0(struct candidate, alignment->nodes);
    for (guint node = 0; node < alignment->nodes; node++)
        candidates[node].line.doubt = INFINITY;
    for (guint done = 0; done < alignment->nodes; done++) {
        guint next = 0;
        for (guint node = 1; node < alignment->nodes; node++) {
            if (!candidates[node].taken &&
                (candidates[next].taken ||
                 candidates[node].line.doubt < candidates[next].line.doubt))
                next = node;
        }
        candidates[next].taken = true;
        if (isinf(candidates[next].line.doubt))
            candidates[next].line.doubt = 0;
        move_node(alignment, next, candidates[next].line);
        offer_neighbours(alignment, next, candidates);
    }
    g_free(candidates);
}

/* Raises `values` until value[to] >= value[from] - slack holds for every passage in those
 * stretches, or with `backwards` for their reverses: Bellman and Ford's sweeps. */
static void relax(const struct alignment *alignment, int first, int end, bool backwards,
                  double *values)
{
    bool changed = true;
    for (int sweep = 0; changed && sweep < MOST_SWEEPS; sweep++) {
        changed = false;
        for (guint i = 0; i < 2 * alignment->links->len; i++) {
            /* To and fro, or a long chain would take a sweep for each of its links. */
            guint l = sweep % 2 == 0 ? i : 2 * alignment->links->len - 1 - i;
            const struct link *link = alignment->links->pdata[l / 2];
            int direction = (int)(l % 2);
            double needed = values[link->nodes[direction != backwards]] -
                            least_slack(link, direction, first, end);
            double *value = &values[link->nodes[direction == backwards]];
            if (needed > *value + 0.5) {
                *value = needed;
                changed = true;
            }
        }
    }
}

/* Nodes that only ever send, or only receive, have no line. This at least puts them in order. */
static void shift_into_order(struct alignment *alignment)
{
    double *shifts = g_new0(double, alignment->nodes);
    relax(alignment, 0, CLOCK_STRETCHES, false, shifts);
    for (guint node = 1; node < alignment->nodes; node++)
        move_node(alignment, node, (struct clock_line){.offset = shifts[node] - shifts[0]});
    g_free(shifts);
}

/* A drift that changes leaves no line that fits. If the knots at both ends of a stretch keep its
 * passages in order, so does every point between them. */
static void repair(struct alignment *alignment)
{
    g_autofree double *shifts = g_new0(double, alignment->nodes);
    for (int knot = 0; knot <= CLOCK_STRETCHES; knot++) {
        relax(alignment, knot - 1, knot + 1, false, shifts);
        for (guint node = alignment->nodes; node-- > 0;) {
            struct node_clock *clock = clock_of(alignment, node);
            clock->repairs[knot] = shifts[node] -= shifts[0];
            clock->repair_from = alignment->from;
            clock->stretch = alignment->stretch;
        }
    }
    for (guint l = 0; l < 2 * alignment->links->len; l++) {
        struct link *link = alignment->links->pdata[l / 2];
        const struct node_clock *from = clock_of(alignment, link->nodes[l % 2]);
        const struct node_clock *to = clock_of(alignment, link->nodes[1 - l % 2]);
        for (struct passage *at = link->from[l % 2]; at < link->from[l % 2] + CLOCK_STRETCHES;
             at++) {
            if (!isfinite(at->after))
                continue;
            at->before += node_clock_repair(from, at->before);
            at->after += node_clock_repair(to, at->after);
            alignment->trace->violation = MAX(alignment->trace->violation, (int64_t)-slack(at));
        }
    }
}

/* A node's clock can be off by no more than the slack on the way from the first node, or back. */
static void bound_errors(const struct alignment *alignment, int first, int end, double *errors)
{
    g_autofree double *room = g_new(double, alignment->nodes);
    for (guint node = 0; node < alignment->nodes; node++)
        errors[node] = 0;
    for (int backwards = 0; backwards < 2; backwards++) {
        for (guint node = 0; node < alignment->nodes; node++)
            room[node] = node == 0 ? 0 : -INFINITY;
        relax(alignment, first, end, backwards, room);
        for (guint node = 1; node < alignment->nodes; node++)
            errors[node] = MAX(errors[node], fabs(room[node]));
    }
}

static void state_uncertainty(struct alignment *alignment)
{
    struct trace_summary *summary = &alignment->trace->summary;
    g_autofree double *errors = g_new(double, alignment->nodes);
    const int part = CLOCK_STRETCHES / UNCERTAINTY_PARTS;
    for (int i = 0; i <= UNCERTAINTY_PARTS; i++) {
        bool whole = i == UNCERTAINTY_PARTS;
        bound_errors(alignment, whole ? 0 : i * part, (i + 1) * part, errors);
        for (guint node = 0; node < alignment->nodes; node++) {
            if (isfinite(errors[node]))
                summary->uncertainty = MAX(summary->uncertainty, (int64_t)ceil(errors[node]));
            if (whole && !(clock_of(alignment, node)->aligned = isfinite(errors[node])))
                summary->unaligned_nodes++;
        }
    }
}

/* The first pass picks the quickest passages by clocks that drift, so a second looks again. */
static int align_nodes(struct alignment *alignment, struct error *error)
{
    align_by_init(alignment->trace);
    if (observe(alignment, error) != 0)
        return -1;
    fit_lines(alignment);
    shift_into_order(alignment);
    if (observe(alignment, error) != 0)
        return -1;
    fit_lines(alignment);
    repair(alignment);
    state_uncertainty(alignment);
    return 0;
}

int trace_align(struct trace *trace, struct error *error)
{
    const guint nodes = trace->clocks->len;
    if (nodes == 1)
        return 0;
    g_autoptr(GPtrArray) links = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) link_of_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autofree GPtrArray **links_of_node = g_new(GPtrArray *, nodes);
    for (guint node = 0; node < nodes; node++)
        links_of_node[node] = g_ptr_array_new();
    struct alignment alignment = {trace, nodes, 0, 0, links, link_of_key, links_of_node};
    int result = align_nodes(&alignment, error);
    for (guint node = 0; node < nodes; node++)
        g_ptr_array_unref(links_of_node[node]);
    return result;
}
