/* Nearly all ranks of a few nodes take longer for their work than those of the other nodes. */
#include <stdlib.h>

#include "aggregator/findings/rules.h"

#define SLOWER_BY 0.12
#define SIGMAS 5 /* by chance, once in three million nodes */
#define SHARE_OF_RANKS 0.75
#define SHARE_OF_NODES 0.34
#define HOSTS_NAMED 8

struct node_load {
    const struct node *node;
    unsigned ranks, slow_ranks;
    double seconds, variance; /* of the mean rank's compute time */
    bool slow;
};

/* Not compute_seconds: that is drawn towards the mean rank by rank, which would hide a node. */
static double raw_compute_seconds(const struct rank *rank)
{
    return rank->seconds - rank->mpi_seconds;
}

/* Returns the nodes' loads, by node. */
static GHashTable *add_up(const GPtrArray *ranks)
{
    GHashTable *loads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = 0; i < ranks->len; i++) {
        const struct rank *rank = ranks->pdata[i];
        if (!rank_has_load(rank))
            continue;
        struct node_load *load = g_hash_table_lookup(loads, rank->node);
        if (load == NULL) {
            load = g_new0(struct node_load, 1);
            load->node = rank->node;
            g_hash_table_insert(loads, rank->node, load);
        }
        load->ranks++;
        load->seconds += (raw_compute_seconds(rank) - load->seconds) / load->ranks;
        /* One collector looks at them at the same instants, so their errors do not cancel. */
        load->variance += (rank->mpi_variance - load->variance) / load->ranks;
    }
    return loads;
}

static int slowest_first(const void *left, const void *right)
{
    const struct node_load *a = left, *b = right;
    return a->seconds != b->seconds ? COMPARE(b->seconds, a->seconds)
                                    : strcmp(a->node->host, b->node->host);
}

/* Marks the slow nodes and returns their number. */
static unsigned mark_slow(const GPtrArray *ranks, GHashTable *loads, GList *sorted, double typical)
{
    for (guint i = 0; i < ranks->len; i++) {
        const struct rank *rank = ranks->pdata[i];
        struct node_load *load = g_hash_table_lookup(loads, rank->node);
        if (load != NULL && rank_has_load(rank) &&
            raw_compute_seconds(rank) > (typical + load->seconds) / 2)
            load->slow_ranks++;
    }
    unsigned count = 0;
    for (GList *item = sorted; item != NULL; item = item->next) {
        struct node_load *load = item->data;
        double excess = load->seconds - typical;
        load->slow = load->ranks > 1 && excess > SLOWER_BY * typical &&
                     excess > SIGMAS * sqrt(load->variance) &&
                     load->slow_ranks >= SHARE_OF_RANKS * load->ranks;
        count += load->slow;
    }
    return count;
}

static struct finding *describe(const GPtrArray *ranks, GHashTable *loads, GList *sorted,
                                unsigned count, double typical)
{
    g_autoptr(GString) names = g_string_new(NULL);
    json_t *hosts = json_array();
    const struct node_load *slowest = NULL;
    for (GList *item = sorted; item != NULL && json_array_size(hosts) < HOSTS_NAMED;
         item = item->next) {
        const struct node_load *load = item->data;
        if (!load->slow)
            continue;
        slowest = slowest != NULL ? slowest : load;
        /* Slurm knows a node by its name without the domain. */
        g_string_append_printf(names, "%s%.*s", names->len > 0 ? "," : "",
                               (int)strcspn(load->node->host, "."), load->node->host);
        json_array_append_new(hosts, json_text(load->node->host));
    }
    g_assert(slowest != NULL);
    struct finding *finding = count == 1
                                  ? finding_create("Node %s is slower than the others", names->str)
                                  : finding_create("%u nodes are slower than the others", count);
    finding_say(finding,
                "The %u ranks on %s each spent %s outside MPI, against %s on a typical node.",
                slowest->ranks, slowest->node->host, format_seconds(slowest->seconds).text,
                format_seconds(typical).text);
    finding_advise(
        finding,
        "Run again with --exclude=%s. If that is faster, tell the administrators; if the "
        "same ranks stay slow, they have more work.",
        names->str);
    json_object_set_new(finding->evidence, "hosts", hosts);
    finding_add_evidence(finding, "slow_seconds", slowest->seconds);
    finding_add_evidence(finding, "typical_seconds", typical);

    g_autoptr(GArray) slow_ranks = ranks_create();
    for (guint i = 0; i < ranks->len; i++) {
        const struct rank *rank = ranks->pdata[i];
        const struct node_load *load = g_hash_table_lookup(loads, rank->node);
        if (load != NULL && load->slow && rank_has_load(rank))
            g_array_append_val(slow_ranks, rank->rank);
    }
    finding_set_ranks(finding, slow_ranks);
    return finding;
}

static struct finding *find_in(const struct facts *facts, const GPtrArray *ranks)
{
    g_autoptr(GHashTable) loads = add_up(ranks);
    guint nodes = g_hash_table_size(loads);
    if (nodes < 3)
        return NULL;
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(loads), slowest_first);
    double typical = ((const struct node_load *)g_list_nth_data(sorted, nodes / 2))->seconds;
    unsigned count = mark_slow(ranks, loads, sorted, typical);
    if (count == 0 || count > SHARE_OF_NODES * nodes)
        return NULL;
    struct finding *finding = describe(ranks, loads, sorted, count, typical);
    double excess = json_get_number(finding->evidence, "slow_seconds") - typical;
    finding_set_share(finding, facts, excess / facts->run->seconds);
    if (finding->share < FINDING_SHARE)
        g_clear_pointer(&finding, finding_destroy);
    return finding;
}

/* Then each may hold up the others, however little it computes. */
static bool executables_may_take_turns(const struct run *run)
{
    double seconds = 0;
    for (guint i = 0; i < run->executables->len; i++)
        seconds +=
            longest_compute_seconds(((struct executable *)run->executables->pdata[i])->ranks);
    return seconds <= run->seconds;
}

struct finding *find_slow_node(const struct facts *facts)
{
    const bool take_turns = executables_may_take_turns(facts->run);
    struct finding *finding = NULL;
    for (guint i = 0; i < facts->run->executables->len && finding == NULL; i++) {
        const struct executable *executable = facts->run->executables->pdata[i];
        if (take_turns || executable_holds_up_run(facts, executable))
            finding = find_in(facts, executable->ranks);
    }
    return finding;
}
