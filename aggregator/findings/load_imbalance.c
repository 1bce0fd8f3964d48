/* Some ranks of an executable have more work than its others, by more than sampling noise. */
#include "aggregator/findings/call_sums.h"
#include "aggregator/findings/rules.h"
#include "aggregator/hotspots/difference.h"
#include "aggregator/statistics/balance.h"

#define RANKS_TO_SAMPLE 4

/* A rank with less of the others' work than this has another role. */
#define IDLE_SHARE 0.05

struct loads {
    const struct executable *executable;
    double mean, most, cores;
    double lost, surely_lost; /* core-seconds */
};

static struct loads loads_of(const struct executable *executable)
{
    struct loads loads = {.executable = executable};
    unsigned count = 0;
    for (guint i = 0; i < executable->ranks->len; i++) {
        const struct rank *rank = executable->ranks->pdata[i];
        loads.cores += rank->cores;
        if (!rank_has_load(rank))
            continue;
        count++;
        loads.mean += rank->compute_seconds;
        loads.most = fmax(loads.most, rank->compute_seconds);
    }
    loads.mean /= MAX(count, 1);
    struct estimate balance = executable->efficiency.load_balance;
    if (count > 1 && balance.value > 0) {
        double extra = work_on_extra_cores(executable->ranks);
        loads.lost = (loads.mean / balance.value - loads.mean) * loads.cores - extra;
        loads.surely_lost = (loads.mean / balance.high - loads.mean) * loads.cores - extra;
    }
    return loads;
}

static struct loads worst_loads(const struct facts *facts)
{
    struct loads worst = {0};
    for (guint i = 0; i < facts->run->executables->len; i++) {
        const struct executable *executable = facts->run->executables->pdata[i];
        const struct loads loads = loads_of(executable);
        if (loads.most > loads.mean && loads.surely_lost > worst.surely_lost &&
            executable_holds_up_run(facts, executable))
            worst = loads;
    }
    return worst;
}

struct group {
    GArray *ranks;
    double seconds; /* the mean */
    bool sampled;
};

static void split(const struct loads *loads, struct group *slow, struct group *others)
{
    for (guint i = 0; i < loads->executable->ranks->len; i++) {
        const struct rank *rank = loads->executable->ranks->pdata[i];
        if (!rank_has_load(rank))
            continue;
        struct group *group =
            rank->compute_seconds > (loads->mean + loads->most) / 2 ? slow : others;
        g_array_append_val(group->ranks, rank->rank);
        group->seconds += (rank->compute_seconds - group->seconds) / group->ranks->len;
        group->sampled |= rank_is_sampled(rank);
    }
}

static void advise_sampling(struct finding *finding, const struct group *slow,
                            const struct group *others)
{
    g_autoptr(GArray) chosen = ranks_create();
    g_array_append_vals(chosen, slow->ranks->data, MIN(slow->ranks->len, RANKS_TO_SAMPLE));
    g_array_append_vals(chosen, others->ranks->data, MIN(others->ranks->len, RANKS_TO_SAMPLE));
    finding_set_ranks(finding, chosen);
    g_autofree char *list = ranks_in_ranges(chosen, '+');
    finding_advise(finding,
                   "Run again with --mpiprof=ranks=%s to see in which function these ranks differ.",
                   list);
}

static void explain(struct finding *finding, const struct facts *facts, const struct group *slow,
                    const struct group *others)
{
    struct hotspot_difference difference;
    if (hotspots_find_difference(facts->run, (const int32_t *)(void *)slow->ranks->data,
                                 slow->ranks->len, &difference)) {
        finding->function = difference.function;
        finding->file = difference.file;
        finding->line = difference.line;
        finding_say(finding, "They differ most in %s: %s of CPU time against %s.",
                    difference.function, format_seconds(difference.slow_seconds).text,
                    format_seconds(difference.other_seconds).text);
        finding_advise(finding, "Spread the work of %s more evenly over the ranks.",
                       difference.function);
    } else if (!slow->sampled || !others->sampled) {
        advise_sampling(finding, slow, others);
    } else if (!json_is_object(json_object_get(facts->json, "cpu_profile"))) {
        finding_advise(finding, "Spread the work more evenly. CPU samples would name the function, "
                                "but this run has none.");
    } else {
        finding_advise(finding,
                       "Spread the work more evenly. No function stands out in the CPU samples, so "
                       "look at file access and other waits first: mpiprof report --rank %d.",
                       g_array_index(slow->ranks, int32_t, 0));
    }
}

static void explain_idlers(struct finding *finding, const struct group *idle)
{
    finding_advise(finding,
                   "Give %s a share of the work. A rank that only hands out work or writes output "
                   "is no fault, and weighs less in a larger job.",
                   ranks_in_words(idle->ranks, idle->ranks->len, false).text);
}

struct finding *find_load_imbalance(const struct facts *facts)
{
    const struct run *run = facts->run;
    struct loads loads = worst_loads(facts);
    if (loads.executable == NULL || loads.surely_lost < FINDING_SHARE * facts->cores * run->seconds)
        return NULL;
    g_autoptr(GArray) slow_ranks = ranks_create();
    g_autoptr(GArray) other_ranks = ranks_create();
    struct group slow = {.ranks = slow_ranks}, others = {.ranks = other_ranks};
    split(&loads, &slow, &others);
    if (slow_ranks->len == 0 || other_ranks->len == 0)
        return NULL;

    const GArray *odd = other_ranks->len * 2 <= slow_ranks->len ? other_ranks : slow_ranks;
    bool several = run->executables->len > 1;
    struct finding *finding = finding_create(
        "%s %s %s work than the others%s%s", ranks_in_words(odd, odd->len, true).text,
        odd->len == 1 ? "has" : "have", odd == slow_ranks ? "more" : "less", several ? " of " : "",
        several ? loads.executable->name : "");
    finding_say(finding, "%s spent %s outside MPI, while %s spent %s and then had to wait.",
                ranks_in_words(slow_ranks, slow_ranks->len, true).text,
                format_seconds(slow.seconds).text,
                odd == slow_ranks ? "the others" : ranks_in_words(odd, odd->len, false).text,
                format_seconds(others.seconds).text);
    if (odd == other_ranks && others.seconds < IDLE_SHARE * slow.seconds)
        explain_idlers(finding, &others);
    else
        explain(finding, facts, &slow, &others);
    finding_say_if_cut_short(finding, run_find_rank(run, g_array_index(slow_ranks, int32_t, 0)));
    finding_set_ranks(finding, slow_ranks);
    finding_set_share(finding, facts, loads.lost / (facts->cores * run->seconds));
    finding_add_evidence(finding, "load_balance", loads.executable->efficiency.load_balance.value);
    finding_add_evidence(finding, "slow_seconds", slow.seconds);
    finding_add_evidence(finding, "other_seconds", others.seconds);
    finding->moment = worst_moment(facts);
    return finding;
}
