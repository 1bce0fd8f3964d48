/* Matches collectives by communicator and by their number on it, which the ranks count. */
#include <string.h>

#include "aggregator/trace/matching.h"

struct member {
    int32_t rank, comm_rank;
    uint32_t node;
    int64_t entered;
    struct waiter *waiter;
};

struct collective {
    const struct trace_comm *comm;
    uint32_t number;
    const struct trace_call *call;
    int32_t root;
    uint64_t least_bytes, most_bytes;
    GArray *members;
    GList in_replay;
};

static guint hash_collective(const void *key)
{
    const struct collective *collective = key;
    return GPOINTER_TO_UINT(collective->comm) + collective->number;
}

static gboolean equal_collectives(const void *a, const void *b)
{
    const struct collective *left = a, *right = b;
    return left->comm == right->comm && left->number == right->number && left->call == right->call;
}

void collectives_start(struct replay *replay)
{
    replay->collectives = g_hash_table_new(hash_collective, equal_collectives);
}

struct collective_entry collective_entry_of(const struct replay_thread *thread)
{
    const struct timeline_event *event = &thread->event;
    const struct call_info *info = &event->call->info;
    if (info->family != FAMILY_COLLECTIVE || (info->traits & TRAIT_PERSISTENT) ||
        info->pattern == PATTERN_NONE || info->pattern == PATTERN_NEIGHBOURS ||
        event->kind != TIMELINE_CALL || thread->membership == NULL)
        return (struct collective_entry){0};
    return (struct collective_entry){event->call, thread->membership, thread->collective_number,
                                     event->peer, event->bytes,       event->start};
}

static struct member *member_at(const struct collective *collective, guint i)
{
    return &g_array_index(collective->members, struct member, i);
}

static const struct member *find_root(const struct collective *collective)
{
    for (guint i = 0; i < collective->members->len && !collective->comm->inter; i++) {
        if (member_at(collective, i)->rank == collective->root)
            return member_at(collective, i);
    }
    return NULL;
}

static void note(const struct member *member, enum wait_kind kind, const struct member *cause)
{
    waiter_note(member->waiter, kind, cause->rank, cause->entered);
}

static int compare_comm_ranks(const void *a, const void *b)
{
    const struct member *left = a, *right = b;
    return COMPARE(left->comm_rank, right->comm_rank);
}

/* Each member waits for the latest to enter: of all, or in a scan of those before it. */
static void wait_for_latest(struct collective *collective, enum wait_kind kind)
{
    if (kind == WAIT_EARLY_SCAN)
        g_array_sort(collective->members, compare_comm_ranks);
    const struct member *latest = member_at(collective, 0);
    for (guint i = 0; i < collective->members->len; i++) {
        if (kind == WAIT_EARLY_SCAN)
            note(member_at(collective, i), kind, latest);
        if (member_at(collective, i)->entered > latest->entered)
            latest = member_at(collective, i);
    }
    /* These calls do end after the last entry, so a clock's error must not void the wait. */
    for (guint i = 0; i < collective->members->len && kind != WAIT_EARLY_SCAN; i++) {
        const struct member *member = member_at(collective, i);
        int64_t late_by = latest->entered - member->waiter->end.time;
        if (late_by <= member->waiter->replay->plan->tolerance)
            waiter_note(member->waiter, kind, latest->rank, latest->entered - MAX(late_by, 0));
    }
}

static void find_waits(struct collective *collective)
{
    const enum call_pattern pattern = collective->call->info.pattern;
    if (pattern == PATTERN_BARRIER || pattern == PATTERN_ALL_TO_ALL || pattern == PATTERN_SCAN) {
        wait_for_latest(collective, pattern == PATTERN_BARRIER ? WAIT_AT_BARRIER
                                    : pattern == PATTERN_SCAN  ? WAIT_EARLY_SCAN
                                                               : WAIT_AT_NXN);
        return;
    }
    const struct member *root = find_root(collective);
    for (guint i = 0; root != NULL && i < collective->members->len; i++) {
        const struct member *member = member_at(collective, i);
        if (member != root && pattern == PATTERN_ONE_TO_ALL)
            note(member, WAIT_LATE_BROADCAST, root);
        else if (member != root)
            note(root, WAIT_EARLY_REDUCE, member);
    }
}

/* Whether data must pass between every two ends. With counts for each rank, some may be 0. */
static bool orders_its_members(const struct collective *collective)
{
    const struct call_info *info = &collective->call->info;
    if (collective->comm->inter || info->pattern == PATTERN_SCAN)
        return false;
    return info->pattern == PATTERN_BARRIER ||
           (collective->least_bytes > 0 && !g_str_has_suffix(info->name, "v") &&
            !g_str_has_suffix(info->name, "w") && !g_str_has_suffix(info->name, "_c") &&
            !g_str_has_suffix(info->name, "_scatter"));
}

static int64_t time_inside(const struct member *member)
{
    return member->waiter->end.time - member->entered;
}

static void note_precedence(struct replay *replay, const struct member *from,
                            const struct member *to, bool awaited)
{
    const struct waiter *waiter = to->waiter;
    const struct precedence precedence = {from->node, to->node, from->entered, waiter->end.time,
                                          awaited ? waiter->end.time - waiter->for_data.start : 0};
    replay->plan->precedence(replay->visitor->context, &precedence);
}

/* All pairs would be too many. Two members stand in the middle: one on the first node, and the one
 * that came last, which by any clock is the one that stayed shortest. */
static void note_precedences(struct replay *replay, const struct collective *collective)
{
    const enum call_pattern pattern = collective->call->info.pattern;
    const struct member *hubs[2] = {member_at(collective, 0), member_at(collective, 0)};
    for (guint i = 0; i < collective->members->len; i++) {
        const struct member *member = member_at(collective, i);
        if (member->node < hubs[0]->node ||
            (member->node == hubs[0]->node && member->entered > hubs[0]->entered))
            hubs[0] = member;
        if (time_inside(member) < time_inside(hubs[1]))
            hubs[1] = member;
    }
    const struct member *last = collective->most_bytes <= SMALL_TRANSFER_BYTES ? hubs[1] : NULL;
    if (pattern == PATTERN_ONE_TO_ALL || pattern == PATTERN_ALL_TO_ONE) {
        hubs[0] = hubs[1] = find_root(collective);
        last = NULL;
    }
    for (int h = hubs[0] == hubs[1]; h < 2 && hubs[h] != NULL; h++) {
        for (guint i = 0; i < collective->members->len; i++) {
            if (pattern != PATTERN_ALL_TO_ONE)
                note_precedence(replay, hubs[h], member_at(collective, i), hubs[h] == last);
            if (pattern != PATTERN_ONE_TO_ALL)
                note_precedence(replay, member_at(collective, i), hubs[h],
                                member_at(collective, i) == last);
        }
    }
}

static void settle(struct replay *replay, struct collective *collective)
{
    g_hash_table_remove(replay->collectives, collective);
    g_queue_unlink(&replay->open_collectives, &collective->in_replay);
    replay->collective_members -= collective->members->len;
    find_waits(collective);
    if (replay->plan->precedence != NULL && orders_its_members(collective))
        note_precedences(replay, collective);
    for (guint i = 0; i < collective->members->len; i++)
        waiter_drop(member_at(collective, i)->waiter);
    g_array_unref(collective->members);
    g_free(collective);
}

static struct collective *open_collective(struct replay *replay,
                                          const struct collective_entry *entry)
{
    const struct collective key = {
        entry->membership->comm, entry->number, entry->call, entry->root, .least_bytes = UINT64_MAX,
    };
    struct collective *collective = g_hash_table_lookup(replay->collectives, &key);
    if (collective == NULL) {
        collective = g_new(struct collective, 1);
        *collective = key;
        collective->members = g_array_new(FALSE, FALSE, sizeof(struct member));
        collective->in_replay.data = collective;
        g_hash_table_add(replay->collectives, collective);
        g_queue_push_tail_link(&replay->open_collectives, &collective->in_replay);
    }
    return collective;
}

void collective_leave(struct replay_thread *thread, const struct collective_entry *entry)
{
    struct replay *replay = thread->replay;
    if (entry->call == NULL || (replay->visitor->wait == NULL && replay->plan->precedence == NULL))
        return;
    struct collective *collective = open_collective(replay, entry);
    const struct member member = {thread->event.rank, entry->membership->rank,
                                  thread->rank->process->node, entry->entered, waiter_hold(thread)};
    g_array_append_val(collective->members, member);
    collective->least_bytes = MIN(collective->least_bytes, entry->bytes);
    collective->most_bytes = MAX(collective->most_bytes, entry->bytes);
    replay->collective_members++;
    if (collective->members->len >= collective->comm->traced_members)
        settle(replay, collective);
    while (replay->collective_members > MOST_IN_FLIGHT)
        settle(replay, replay->open_collectives.head->data);
}

void collectives_finish(struct replay *replay)
{
    while (replay->open_collectives.length > 0)
        settle(replay, replay->open_collectives.head->data);
    g_hash_table_destroy(replay->collectives);
}
