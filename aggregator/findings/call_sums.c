#include "aggregator/findings/call_sums.h"

#include <math.h>

#include "aggregator/json.h"

static double or_zero(double value)
{
    return isnan(value) ? 0 : value;
}

static void add_sizes(struct call_sums *sums, const json_t *sizes)
{
    size_t i;
    json_t *bin;
    json_array_foreach(sizes, i, bin)
    {
        double count = or_zero(json_get_number(bin, "count"));
        sums->sized += count;
        sums->small += json_get_number(bin, "max_bytes") <= SMALL_MESSAGE_BYTES ? count : 0;
    }
}

struct call_sums sum_calls(const struct facts *facts, call_filter *wanted)
{
    struct call_sums sums = {0};
    size_t i;
    json_t *row;
    json_array_foreach(json_object_get(facts->json, "calls"), i, row)
    {
        if (!wanted(json_get_text(row, "name"), json_get_text(row, "family")))
            continue;
        struct estimate seconds = json_get_estimate(row, "seconds");
        sums.call = sums.call != NULL ? sums.call : row;
        sums.count += or_zero(json_get_number(row, "count"));
        sums.seconds += or_zero(seconds.value);
        sums.least_seconds += or_zero(seconds.low);
        sums.bytes_sent += json_get_number(row, "bytes_sent");
        sums.bytes_received += json_get_number(row, "bytes_received");
        sums.failed_polls += or_zero(json_get_number(row, "failed_polls"));
        add_sizes(&sums, json_object_get(row, "sizes"));
    }
    const char *costliest = json_get_text(sums.call, "name");
    json_array_foreach(json_object_get(facts->json, "sites"), i, row)
    {
        if (sums.site == NULL && costliest != NULL &&
            g_strcmp0(json_get_text(row, "call"), costliest) == 0)
            sums.site = row;
    }
    return sums;
}

static double seconds_in(const struct rank *rank, const char *name)
{
    for (guint i = 0; i < rank->call_count; i++) {
        const struct call_info *call = rank->run->job->calls[rank->calls[i].call];
        if (g_str_equal(call->name, name))
            return or_zero(rank->calls[i].seconds);
    }
    return 0;
}

void finding_blame_calls(struct finding *finding, const struct facts *facts,
                         const struct call_sums *sums)
{
    const GPtrArray *all = facts->run->ranks;
    const char *name = json_get_text(sums->call, "name");
    finding->call = name;
    finding_set_place(finding, sums->site);
    double *seconds = g_new(double, all->len);
    double most = 0;
    for (guint i = 0; i < all->len; i++) {
        seconds[i] = seconds_in(all->pdata[i], name);
        most = fmax(most, seconds[i]);
    }
    g_autoptr(GArray) ranks = ranks_create();
    for (guint i = 0; i < all->len; i++) {
        if (seconds[i] > most / 2)
            g_array_append_val(ranks, ((const struct rank *)all->pdata[i])->rank);
    }
    g_free(seconds);
    finding_set_ranks(finding, ranks);
}

struct wait_sums sum_waits(const struct facts *facts, const char *const *kinds)
{
    const json_t *trace = json_object_get(facts->json, "trace");
    double window = json_get_number(trace, "end") - json_get_number(trace, "start");
    double traced_seconds = json_get_number(trace, "ranks") * fmin(window, facts->run->seconds);
    struct wait_sums sums = {.share = traced_seconds > 0 ? 0 : NAN};
    size_t i;
    json_t *row;
    json_array_foreach(json_object_get(facts->json, "waits"), i, row)
    {
        if (!g_strv_contains(kinds, json_get_text(row, "kind")))
            continue;
        sums.row = sums.row != NULL ? sums.row : row;
        sums.share += json_get_number(row, "seconds") / traced_seconds;
    }
    return sums;
}

void finding_blame_wait(struct finding *finding, const json_t *row)
{
    finding_set_place(finding, row);
    finding_set_ranks_from_json(finding, json_object_get(row, "caused_by"));
    finding->moment = json_incref(json_object_get(row, "worst"));
}

json_t *worst_moment(const struct facts *facts)
{
    return json_incref(
        json_object_get(json_array_get(json_object_get(facts->json, "waits"), 0), "worst"));
}
