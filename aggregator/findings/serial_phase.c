/* For one long stretch, one rank works while all the others wait. */
#include "aggregator/findings/call_sums.h"
#include "aggregator/findings/rules.h"
#include "aggregator/hotspots/difference.h"

#define WAITING_PERCENT 95
#define WORKING_PERCENT 30
#define OTHERS_LOOKED_AT 256

/* The stretch must be most of what the rank has over the others, or it simply has more work. */
#define SHARE_OF_EXCESS 0.6

/* ... and for the rest of the run it must be about as busy as they are. */
#define EXCESS_SHARE_OF_REST 0.3

/* Ranks leave MPI_Init at different times. */
#define SHORTEST_SECONDS 0.5

struct stretch {
    double start, seconds; /* from the rank's own beginning */
};

/* Below 0 if nobody looked. A rank that has ended waits in MPI_Finalize. */
static int percent_waiting(const struct rank *rank, double since_began)
{
    if (since_began > rank->seconds)
        return 100;
    size_t bin = rank->looks.count > 0 ? (size_t)(since_began / rank->looks.bin_seconds) : SIZE_MAX;
    if (bin >= rank->looks.bins || rank->looks.percent_inside[bin] == BUNDLE_SERIES_NO_LOOK)
        return -1;
    return rank->looks.percent_inside[bin];
}

/* 1 if `worker` worked alone then, 0 if not, and -1 if that is unknown. */
static int works_alone(const struct run *run, const struct rank *worker, double since_began)
{
    int own = percent_waiting(worker, since_began);
    if (own < 0 || own > WORKING_PERCENT)
        return own < 0 ? -1 : 0;
    unsigned seen = 0, sum = 0;
    /* An odd stride does not fall in step with ranks per node. */
    for (guint i = 0; i < run->ranks->len; i += run->ranks->len / OTHERS_LOOKED_AT | 1) {
        const struct rank *rank = run->ranks->pdata[i];
        int percent = rank != worker ? percent_waiting(rank, since_began) : -1;
        seen += percent >= 0;
        sum += MAX(percent, 0);
    }
    return seen == 0 ? -1 : sum >= WAITING_PERCENT * seen;
}

static struct stretch longest_stretch(const struct run *run, const struct rank *worker)
{
    struct stretch longest = {0}, current = {NAN, 0};
    double width = worker->looks.bin_seconds;
    for (uint32_t bin = 0; worker->looks.count > 0 && bin < worker->looks.bins; bin++) {
        double middle = fmin((bin + 0.5) * width, worker->seconds);
        int alone = works_alone(run, worker, middle);
        if (alone == 0)
            current.start = NAN;
        if (alone != 1)
            continue;
        current.start = fmin(current.start, bin * width);
        current.seconds = fmin((bin + 1) * width, worker->seconds) - current.start;
        if (current.seconds > longest.seconds)
            longest = current;
    }
    return longest;
}

static uint64_t calls_of(const struct rank *rank)
{
    uint64_t calls = 0;
    for (guint i = 0; i < rank->call_count; i++)
        calls += rank->calls[i].count;
    return calls;
}

static void explain(struct finding *finding, const struct run *run, const struct rank *worker)
{
    struct hotspot_difference difference;
    if (hotspots_find_difference(run, &worker->rank, 1, &difference)) {
        finding->function = difference.function;
        finding->file = difference.file;
        finding->line = difference.line;
        finding_say(finding, "It used %s of CPU time in %s.",
                    format_seconds(difference.slow_seconds).text, difference.function);
        finding_advise(finding,
                       "Share the work of %s among the ranks, or do it in a small job of its own.",
                       difference.function);
    } else if (!rank_is_sampled(worker)) {
        finding_advise(finding, "Run again with --mpiprof=ranks=%d+%d to see what it does then.",
                       worker->rank, worker->rank == 0 ? 1 : 0);
    } else {
        finding_advise(finding, "If it reads or writes files then, let all ranks share that with "
                                "MPI-IO or parallel HDF5, or do it in a small job of its own.");
    }
}

struct finding *find_serial_phase(const struct facts *facts)
{
    const struct run *run = facts->run;
    const struct rank *worker = NULL;
    double sum = 0;
    unsigned count = 0;
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        if (!rank_has_load(rank))
            continue;
        count++;
        sum += rank->compute_seconds;
        if (worker == NULL || rank->compute_seconds > worker->compute_seconds)
            worker = rank;
    }
    if (count < 2 || worker == NULL)
        return NULL;
    double excess = worker->compute_seconds - (sum - worker->compute_seconds) / (count - 1);
    struct stretch stretch = longest_stretch(run, worker);
    double share = stretch.seconds / run->seconds * (1 - worker->cores / facts->cores);
    bool at_start = stretch.start < 0.05 * run->seconds;
    bool is_the_excess =
        stretch.seconds >= SHARE_OF_EXCESS * excess &&
        excess >= SHARE_OF_EXCESS * stretch.seconds &&
        excess - stretch.seconds <= EXCESS_SHARE_OF_REST * (run->seconds - stretch.seconds);
    /* Without a loop, the slowest rank simply ends last, alone. */
    if (share < FINDING_SHARE || stretch.seconds < SHORTEST_SECONDS || !is_the_excess ||
        (!at_start && calls_of(worker) < CALLS_OF_A_LOOP))
        return NULL;

    struct finding *finding = finding_create("Rank %d works alone for %s", worker->rank,
                                             format_seconds(stretch.seconds).text);
    finding_say(finding, "From %s to %s into the run, all other ranks waited for it.",
                format_seconds(stretch.start).text,
                format_seconds(stretch.start + stretch.seconds).text);
    explain(finding, run, worker);
    finding_say_if_cut_short(finding, worker);
    g_array_append_val(finding->ranks, worker->rank);
    finding->rank_count = 1;
    finding_set_share(finding, facts, share);
    finding_add_evidence(finding, "start", stretch.start);
    finding_add_evidence(finding, "seconds", stretch.seconds);
    finding->moment = worst_moment(facts);
    return finding;
}
