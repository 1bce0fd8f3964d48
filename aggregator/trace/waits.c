#include "aggregator/trace/waits.h"

#include "aggregator/json.h"
#include "aggregator/trace/replay.h"

#define MOST_ROWS 200
/* A row names the ranks that caused this share of its time, but no more than so many. */
#define SHARE_TO_EXPLAIN 0.9
#define MOST_CAUSES 16

static const char *const kind_names[WAIT_KINDS] = {
    [WAIT_LATE_SENDER] = "late_sender",       [WAIT_LATE_RECEIVER] = "late_receiver",
    [WAIT_AT_BARRIER] = "wait_at_barrier",    [WAIT_AT_NXN] = "wait_at_nxn",
    [WAIT_LATE_BROADCAST] = "late_broadcast", [WAIT_EARLY_REDUCE] = "early_reduce",
    [WAIT_EARLY_SCAN] = "early_scan",
};

struct row {
    enum wait_kind kind;
    const struct trace_call *call;
    struct trace_frame place;
    int64_t ns, inferred_ns, count;
    GHashTable *causes; /* from a rank to its struct cause */
    struct timeline_wait worst;
};

struct cause {
    int32_t rank;
    int64_t ns;
};

struct tally {
    const struct trace *trace;
    GHashTable *rows;
    int64_t events, gaps, lost_calls, waited_ns, inferred_ns;
    int64_t messages, both_traced, matched, inferred;
};

static guint hash_row(const void *key)
{
    const struct row *row = key;
    return g_direct_hash(row->place.function) + row->place.line * 31U + row->kind;
}

static gboolean equal_rows(const void *a, const void *b)
{
    const struct row *left = a, *right = b;
    return left->kind == right->kind && left->call == right->call &&
           left->place.function == right->place.function && left->place.file == right->place.file &&
           left->place.line == right->place.line;
}

static void row_free(void *data)
{
    struct row *row = data;
    g_hash_table_destroy(row->causes);
    g_free(row);
}

static struct row *row_of(struct tally *tally, const struct timeline_wait *wait)
{
    struct row key = {wait->kind, wait->call, .ns = 0};
    if (wait->stack != NULL)
        key.place = wait->stack->frames[0];
    struct row *row = g_hash_table_lookup(tally->rows, &key);
    if (row == NULL) {
        row = g_new(struct row, 1);
        *row = key;
        row->causes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        g_hash_table_add(tally->rows, row);
    }
    return row;
}

static void add_wait(void *context, const struct timeline_wait *wait)
{
    struct tally *tally = context;
    struct row *row = row_of(tally, wait);
    struct cause *cause = g_hash_table_lookup(row->causes, GINT_TO_POINTER(wait->cause));
    if (cause == NULL) {
        cause = g_new(struct cause, 1);
        *cause = (struct cause){wait->cause, 0};
        g_hash_table_insert(row->causes, GINT_TO_POINTER(wait->cause), cause);
    }
    int64_t ns = wait->end - wait->start;
    cause->ns += ns;
    row->ns += ns;
    tally->waited_ns += ns;
    row->inferred_ns += wait->inferred ? ns : 0;
    tally->inferred_ns += wait->inferred ? ns : 0;
    row->count++;
    if (ns > row->worst.end - row->worst.start)
        row->worst = *wait;
}

static void add_call(void *context, const struct timeline_event *event,
                     const struct timeline_part *parts G_GNUC_UNUSED, size_t count G_GNUC_UNUSED)
{
    struct tally *tally = context;
    tally->events++;
    if (event->kind == TIMELINE_GAP && event->count > 0) {
        tally->gaps++;
        tally->lost_calls += (int64_t)event->count;
    }
}

static void add_message(void *context, const struct timeline_message *message)
{
    struct tally *tally = context;
    bool matched = message->sent.event != 0 && message->received.event != 0;
    tally->messages++;
    tally->matched += matched;
    tally->inferred += message->inferred;
    tally->both_traced += matched || (trace_process(tally->trace, message->sent.rank) != NULL &&
                                      trace_process(tally->trace, message->received.rank) != NULL);
}

static double seconds(int64_t ns)
{
    return (double)ns / 1e9;
}

static int compare_causes(const void *a, const void *b)
{
    const struct cause *left = a, *right = b;
    return left->ns != right->ns ? (left->ns < right->ns ? 1 : -1) : left->rank - right->rank;
}

static json_t *causes_as_json(const struct row *row)
{
    g_autoptr(GList) causes = g_list_sort(g_hash_table_get_values(row->causes), compare_causes);
    json_t *ranks = json_array();
    int64_t explained = 0;
    for (const GList *item = causes; item != NULL && json_array_size(ranks) < MOST_CAUSES &&
                                     (double)explained < SHARE_TO_EXPLAIN * (double)row->ns;
         item = item->next) {
        const struct cause *cause = item->data;
        json_array_append_new(ranks, json_integer(cause->rank));
        explained += cause->ns;
    }
    return ranks;
}

static json_t *row_as_json(const struct row *row)
{
    const struct timeline_wait *worst = &row->worst;
    return json_pack(
        "{ss so so sI so so so so so s{si sf sf sI}}", "kind", kind_names[row->kind], "seconds",
        json_figure(seconds(row->ns)), "inferred_seconds", json_figure(seconds(row->inferred_ns)),
        "count", (json_int_t)row->count, "call", json_text(row->call->info.name), "function",
        json_text(row->place.function), "file", json_text(row->place.file), "line",
        row->place.line > 0 ? json_integer(row->place.line) : json_null(), "caused_by",
        causes_as_json(row), "worst", "rank", worst->rank, "start", seconds(worst->start), "end",
        seconds(worst->end), "event", (json_int_t)worst->event);
}

static int compare_rows(const void *a, const void *b)
{
    const struct row *left = a, *right = b;
    if (left->ns != right->ns)
        return left->ns < right->ns ? 1 : -1;
    return COMPARE(left->worst.event, right->worst.event);
}

static json_t *tally_as_json(const struct tally *tally)
{
    const struct trace_summary *summary = &tally->trace->summary;
    int cut_ranks = 0;
    for (size_t i = 0; i < summary->rank_count; i++)
        cut_ranks += !summary->ranks[i].complete;
    const struct {
        const char *key;
        int64_t value;
    } counts[] = {
        {"ranks", (int64_t)summary->rank_count},
        {"cut_ranks", cut_ranks},
        {"events", tally->events},
        {"gaps", tally->gaps},
        {"lost_calls", tally->lost_calls},
        {"messages", tally->messages},
        {"matched_messages", tally->matched},
        {"inferred_messages", tally->inferred},
        {"nodes", (int64_t)summary->nodes},
        {"unaligned_nodes", (int64_t)summary->unaligned_nodes},
    };
    json_t *json = json_pack("{sf sf so so so so}", "start", seconds(summary->from), "end",
                             seconds(summary->to), "wait_seconds",
                             json_figure(seconds(tally->waited_ns)), "inferred_wait_seconds",
                             json_figure(seconds(tally->inferred_ns)), "both_ends_sampled",
                             json_figure((double)tally->both_traced / (double)tally->messages),
                             "clock_uncertainty", json_figure(seconds(summary->uncertainty)));
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        json_object_set_new(json, counts[i].key, json_integer(counts[i].value));
    return json;
}

int waits_describe(struct trace *trace, json_t *run_json, struct error *error)
{
    g_autoptr(GHashTable) table = g_hash_table_new_full(hash_row, equal_rows, row_free, NULL);
    struct tally tally = {trace, table, .events = 0};
    const struct trace_visitor visitor = {
        &tally,
        .message = add_message,
        .call = add_call,
        .wait = add_wait,
    };
    if (trace_read(trace, &TRACE_SELECT_ALL, &visitor, error) != 0)
        return -1;

    g_autoptr(GList) rows = g_list_sort(g_hash_table_get_keys(table), compare_rows);
    json_t *waits = json_array();
    for (const GList *item = rows; item != NULL && json_array_size(waits) < MOST_ROWS;
         item = item->next)
        json_array_append_new(waits, row_as_json(item->data));
    json_object_set_new(run_json, "waits", waits);
    json_object_set_new(run_json, "trace", tally_as_json(&tally));
    return 0;
}
