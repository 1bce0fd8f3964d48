/* Ranks wait for messages or in collectives. Without a trace, what unequal amounts of work can
 * account for is left to the imbalance. */
#include "aggregator/findings/call_sums.h"
#include "aggregator/findings/rules.h"

/* Untraced, a wait is only inferred, and some of that time is the transfer. */
#define INFERRED_SHARE 0.20

/* Slower than any cluster's network, so that transfers are not taken for waits. */
#define SLOW_BYTES_PER_SECOND 200e6
#define SLOW_LATENCY_SECONDS 20e-6

#define LATENCY_BOUND_SECONDS 200e-6

static bool is_point_to_point(const char *name, const char *family)
{
    (void)name;
    return g_str_equal(family, "point_to_point");
}

static bool waits_for_message(const char *name, const char *family)
{
    (void)family;
    return g_str_has_prefix(name, "MPI_Wait") || g_str_has_prefix(name, "MPI_Sendrecv") ||
           g_str_equal(name, "MPI_Recv") || g_str_equal(name, "MPI_Recv_c") ||
           g_str_equal(name, "MPI_Probe") || g_str_equal(name, "MPI_Mprobe");
}

static bool is_collective(const char *name, const char *family)
{
    (void)name;
    return g_str_equal(family, "collective");
}

static void say_if_guessed(struct finding *finding, const json_t *row)
{
    if (json_get_number(row, "inferred_seconds") > 0)
        finding_say(finding, "The trace has a gap or a window, so its messages were matched by "
                             "time and size, and some may be wrong.");
}

/* A trace finds the waits that unequal work causes too, and then the cure is another. */
static bool advise_balancing(struct finding *finding, const struct facts *facts, double share)
{
    if (facts->imbalance_seconds < EXPLAINED_SHARE * share * facts->rank_seconds)
        return false;
    finding_say(finding, "Unequal amounts of work can account for most of that.");
    finding_advise(finding, "Even out the work first: %s came late.",
                   ranks_in_words(finding->ranks, finding->rank_count, false).text);
    return true;
}

static struct finding *traced_late_sender(const struct facts *facts, struct wait_sums waits)
{
    struct finding *finding = finding_create("Receives wait for messages that are sent late");
    finding_blame_wait(finding, waits.row);
    finding_say(finding, "%s of the traced time went to receives whose send had not begun.",
                format_share(waits.share).text);
    finding_say_place(finding);
    say_if_guessed(finding, waits.row);
    if (!advise_balancing(finding, facts, waits.share))
        finding_advise(
            finding,
            "Let %s send as soon as the data is ready, or post MPI_Irecv and do other work "
            "before the wait.",
            ranks_in_words(finding->ranks, finding->rank_count, false).text);
    finding_set_share(finding, facts, waits.share);
    finding_add_evidence(finding, "wait_share", waits.share);
    return finding;
}

static struct finding *inferred_late_sender(const struct facts *facts)
{
    struct call_sums messages = sum_calls(facts, is_point_to_point);
    struct call_sums waits = sum_calls(facts, waits_for_message);
    double transfer =
        messages.bytes_received / SLOW_BYTES_PER_SECOND + messages.count * SLOW_LATENCY_SECONDS;
    double explained = transfer + facts->imbalance_seconds;
    if (messages.sized == 0 || isnan(transfer) ||
        waits.least_seconds - explained < INFERRED_SHARE * facts->rank_seconds)
        return NULL;
    struct finding *finding = finding_create("Ranks wait for messages");
    finding_blame_calls(finding, facts, &waits);
    finding_say(finding, "Receives and waits took %s of the time, far more than moving %s needs.",
                format_share(waits.seconds / facts->rank_seconds).text,
                format_bytes(messages.bytes_received).text);
    finding_say_place(finding);
    finding_advise(finding, "Run again with --mpiprof=trace to see which ranks send late.");
    finding_set_share(finding, facts, (waits.seconds - explained) / facts->rank_seconds);
    finding_add_evidence(finding, "seconds", waits.seconds);
    finding_add_evidence(finding, "bytes", messages.bytes_received);
    return finding;
}

struct finding *find_late_sender(const struct facts *facts)
{
    struct wait_sums waits = sum_waits(facts, (const char *const[]){"late_sender", NULL});
    if (waits.share >= FINDING_SHARE)
        return traced_late_sender(facts, waits);
    return isnan(waits.share) ? inferred_late_sender(facts) : NULL;
}

struct finding *find_late_receiver(const struct facts *facts)
{
    struct wait_sums waits = sum_waits(facts, (const char *const[]){"late_receiver", NULL});
    if (!(waits.share >= FINDING_SHARE))
        return NULL;
    struct finding *finding = finding_create("Sends wait for receives that are posted late");
    finding_blame_wait(finding, waits.row);
    finding_say(finding, "%s of the traced time went to sends whose receive had not been posted.",
                format_share(waits.share).text);
    finding_say_place(finding);
    say_if_guessed(finding, waits.row);
    if (!advise_balancing(finding, facts, waits.share))
        finding_advise(finding,
                       "Let %s post MPI_Irecv earlier, or send with MPI_Isend and work on.",
                       ranks_in_words(finding->ranks, finding->rank_count, false).text);
    finding_set_share(finding, facts, waits.share);
    finding_add_evidence(finding, "wait_share", waits.share);
    return finding;
}

static void advise_on_collectives(struct finding *finding, const struct call_sums *calls,
                                  bool traced_waits)
{
    double bytes = fmax(calls->bytes_sent, calls->bytes_received);
    if (traced_waits)
        finding_advise(finding,
                       "Even out the work between two such calls, where %s came last, or use the "
                       "non-blocking form and work on meanwhile.",
                       ranks_in_words(finding->ranks, finding->rank_count, false).text);
    else if (calls->seconds < LATENCY_BOUND_SECONDS * calls->count)
        finding_advise(finding, "Make fewer calls: combine several reductions in one, test for "
                                "convergence less often, and drop barriers.");
    else if (bytes > SLOW_BYTES_PER_SECOND / 2 * calls->seconds)
        finding_advise(finding,
                       "They move %s: send less, or use fewer ranks with more threads each.",
                       format_bytes(bytes).text);
    else
        finding_advise(finding, "Run again with --mpiprof=trace to see which ranks arrive late.");
}

struct finding *find_collective_wait(const struct facts *facts)
{
    static const char *const kinds[] = {"wait_at_barrier", "wait_at_nxn", "late_broadcast",
                                        "early_reduce",    "early_scan",  NULL};
    struct call_sums calls = sum_calls(facts, is_collective);
    if (calls.call == NULL ||
        calls.least_seconds - facts->imbalance_seconds < INFERRED_SHARE * facts->rank_seconds)
        return NULL;
    double share = (calls.seconds - facts->imbalance_seconds) / facts->rank_seconds;
    struct wait_sums waits = sum_waits(facts, kinds);
    bool traced_waits = waits.share >= share / 2;

    struct finding *finding = finding_create("Ranks lose time in collective calls");
    finding_say(finding, "%s collective calls took %s of the time, %s each.",
                format_count(calls.count).text,
                format_share(calls.seconds / facts->rank_seconds).text,
                format_seconds(calls.seconds / calls.count).text);
    if (traced_waits) {
        finding_blame_wait(finding, waits.row);
        finding_say(finding, "%s of the traced time went to waiting for a rank to arrive.",
                    format_share(waits.share).text);
    } else {
        finding_blame_calls(finding, facts, &calls);
    }
    finding_say_place(finding);
    advise_on_collectives(finding, &calls, traced_waits);
    finding_set_share(finding, facts, share);
    finding_add_evidence(finding, "calls", calls.count);
    finding_add_evidence(finding, "seconds", calls.seconds);
    finding_add_evidence(finding, "wait_share", waits.share);
    return finding;
}
