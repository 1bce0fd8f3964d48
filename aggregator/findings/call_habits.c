/* Ways of calling MPI that cost time: tiny messages, polling, and file access. */
#include "aggregator/findings/call_sums.h"
#include "aggregator/findings/rules.h"

#define SMALL_SHARE 0.8
#define SMALL_CALLS_PER_SECOND 5000
/* A message that costs more than this was waiting for its sender. */
#define SECONDS_PER_SMALL_MESSAGE 50e-6

#define FAILED_POLLS_PER_SUCCESS 10

#define SMALL_ACCESS_BYTES (256 * 1024)

static bool carries_messages(const char *name, const char *family)
{
    (void)name;
    return g_str_equal(family, "point_to_point") || g_str_equal(family, "one_sided") ||
           g_str_equal(family, "completion");
}

static bool is_poll(const char *name, const char *family)
{
    (void)family;
    const struct call_info *call = call_info(call_id_of(name));
    return call != NULL && (call->traits & TRAIT_POLL);
}

static bool is_io(const char *name, const char *family)
{
    (void)name;
    return g_str_equal(family, "io");
}

struct finding *find_small_messages(const struct facts *facts)
{
    struct call_sums calls = sum_calls(facts, carries_messages);
    double sampled = (double)json_array_size(json_object_get(facts->json, "sampled_ranks"));
    if (calls.sized == 0 || sampled == 0 || calls.small < SMALL_SHARE * calls.sized)
        return NULL;
    double per_rank = calls.small / sampled, rate = per_rank / facts->run->seconds;
    double most = rate * SECONDS_PER_SMALL_MESSAGE;
    double least = (calls.least_seconds - facts->imbalance_seconds) / facts->rank_seconds;
    if (rate < SMALL_CALLS_PER_SECOND || fmin(least, most) < FINDING_SHARE)
        return NULL;

    struct finding *finding = finding_create("Many small messages");
    finding_blame_calls(finding, facts, &calls);
    finding_say(finding,
                "A rank sends and receives %s messages of up to 1 KiB a second, %s of all, and "
                "messages take %s of the time.",
                format_count(rate).text, format_share(calls.small / calls.sized).text,
                format_share(calls.seconds / facts->rank_seconds).text);
    finding_say_place(finding);
    finding_advise(finding, "Pack all that goes to one neighbour in a step into one message.");
    finding_set_share(finding, facts,
                      fmin(most, (calls.seconds - facts->imbalance_seconds) / facts->rank_seconds));
    finding_add_evidence(finding, "messages_per_second", rate);
    finding_add_evidence(finding, "small_share", calls.small / calls.sized);
    return finding;
}

struct finding *find_busy_polling(const struct facts *facts)
{
    struct call_sums polls = sum_calls(facts, is_poll);
    double failed = fmin(polls.failed_polls, polls.count);
    if (failed == 0 || failed < FAILED_POLLS_PER_SUCCESS * (polls.count - failed) ||
        polls.least_seconds < FINDING_SHARE * facts->rank_seconds)
        return NULL;
    struct finding *finding = finding_create("Ranks poll for messages that have not come");
    finding_blame_calls(finding, facts, &polls);
    finding_say(finding, "%s of %s polls found nothing, and polling took %s of the time.",
                format_count(failed).text, format_count(polls.count).text,
                format_share(polls.seconds / facts->rank_seconds).text);
    finding_say_place(finding);
    finding_advise(finding, "Do more work between two polls. With nothing to do, call MPI_Wait, "
                            "MPI_Waitany or MPI_Probe, and find out why the message is late.");
    finding_set_share(finding, facts, polls.seconds / facts->rank_seconds);
    finding_add_evidence(finding, "polls", polls.count);
    finding_add_evidence(finding, "failed_polls", failed);
    return finding;
}

static void advise_on_io(struct finding *finding, const struct call_sums *calls, double bytes)
{
    bool moves_data =
        strstr(finding->call, "read") != NULL || strstr(finding->call, "write") != NULL;
    if (!moves_data)
        finding_advise(finding, "Call %s less often: keep files open, and write many steps to one.",
                       finding->call);
    else if (strstr(finding->call, "_all") == NULL && bytes < SMALL_ACCESS_BYTES * calls->count)
        finding_advise(finding, "Move larger blocks, with the collective calls: "
                                "MPI_File_write_at_all and MPI_File_read_at_all.");
    else
        finding_advise(finding, "Write less often, or stripe the file over more servers "
                                "(on Lustre: lfs setstripe -c).");
}

struct finding *find_mpi_io(const struct facts *facts)
{
    struct call_sums calls = sum_calls(facts, is_io);
    if (calls.call == NULL || calls.least_seconds < FINDING_SHARE * facts->rank_seconds)
        return NULL;
    double bytes = calls.bytes_sent + calls.bytes_received;
    struct finding *finding =
        finding_create("MPI file access takes %s of the time",
                       format_share(calls.seconds / facts->rank_seconds).text);
    finding_blame_calls(finding, facts, &calls);
    if (bytes > 0)
        finding_say(finding, "%s calls moved %s, at %s/s a rank.", format_count(calls.count).text,
                    format_bytes(bytes).text, format_bytes(bytes / calls.seconds).text);
    else
        finding_say(finding, "%s calls took %s each.", format_count(calls.count).text,
                    format_seconds(calls.seconds / calls.count).text);
    finding_say_place(finding);
    advise_on_io(finding, &calls, bytes);
    finding_set_share(finding, facts, calls.seconds / facts->rank_seconds);
    finding_add_evidence(finding, "calls", calls.count);
    finding_add_evidence(finding, "bytes", bytes > 0 ? bytes : NAN);
    return finding;
}
