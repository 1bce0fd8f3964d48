#include "sampler/collector/roster.h"

#include "common/log.h"
#include "sampler/collector/late_modules.h"
#include "sampler/collector/node_folder.h"
#include "sampler/collector/vantage.h"
#include "sampler/collector/watch_state.h"

/* The kernel reports that a file was closed just before it lets go of the lock, so a suspect is
 * checked several times. */
#define FIRST_RECHECK_NS UINT64_C(250000)
#define LAST_RECHECK_NS UINT64_C(500000000)
#define RECHECK_GROWTH 8

/* Ranks on a full node seldom change cores. */
#define LOCATED_PER_SURVEY 4
/* The ranks of a node meet a library together. */
#define MODULES_PER_SURVEY 4

struct entry {
    struct rank_view *view;
    struct watch_state *seen; /* NULL if scratch had no room for it */
    struct vantage vantage;
    void **probe_states;
    uint32_t state, flags;
    uint64_t check_at; /* UINT64_MAX unless it is suspected */
    uint64_t recheck_ns;
};

void roster_start(struct roster *roster, const char *folder, const char *name, const char *results,
                  struct pace *pace)
{
    *roster = (struct roster){
        .node = {name, folder, results, .cpu_allowed = pace_probe_budget(pace),
                 .cpus = &pace->allowed},
        .pace = pace,
        .ranks = g_ptr_array_new(),
        .known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .next_check_at = UINT64_MAX,
    };
    roster->probes = probe_list_start(&roster->node);
}

void roster_stop(struct roster *roster)
{
    probe_list_stop(roster->probes);
    g_hash_table_unref(roster->known);
    g_ptr_array_unref(roster->ranks);
}

static void count_ranks(struct roster *roster)
{
    roster->node.ranks = roster->ranks->len;
    roster->node.sampled_ranks = 0;
    for (unsigned i = 0; i < roster->ranks->len; i++) {
        const struct entry *entry = roster->ranks->pdata[i];
        roster->node.sampled_ranks += (entry->flags & RANK_SAMPLED) != 0;
    }
}

static void hand_to_packers(struct roster *roster, const char *id)
{
    if (node_folder_rename(roster->node.folder, id, RANK_FILE_PREFIX, ENDED_FILE_PREFIX) == 0)
        roster->unpacked++;
    g_hash_table_remove(roster->known, id);
}

static struct watch_state *open_state(struct roster *roster, struct rank_view *view, uint64_t now)
{
    struct watch_state *seen = watch_state_map(&roster->node, view, true);
    if (seen == NULL) {
        log_warning("rank %d is not watched: no room in %s: %m", view->header->rank,
                    roster->node.folder);
        return NULL;
    }
    seen->takeovers += seen->alive_at != 0;
    seen->alive_at = now;
    return seen;
}

void roster_add(struct roster *roster, const char *id, uint64_t now)
{
    if (g_hash_table_lookup(roster->known, id) != NULL)
        return;
    g_autofree char *path = node_folder_path(roster->node.folder, RANK_FILE_PREFIX, id);
    struct error error;
    if (rank_file_has_ended(path)) {
        hand_to_packers(roster, id);
        return;
    }
    if (g_hash_table_contains(roster->known, id))
        return;
    struct rank_view *view = rank_view_open(path, &error);
    if (view == NULL) {
        log_warning("%s", error.text);
        g_hash_table_insert(roster->known, g_strdup(id), NULL);
        return;
    }
    struct entry *entry = g_new(struct entry, 1);
    *entry = (struct entry){.view = view,
                            .seen = open_state(roster, view, now),
                            .state = __atomic_load_n(&view->header->state, __ATOMIC_ACQUIRE),
                            .flags = view->header->flags,
                            .check_at = UINT64_MAX};
    g_ptr_array_add(roster->ranks, entry);
    g_hash_table_insert(roster->known, g_strdup(id), entry);
    count_ranks(roster);
    pace_refresh(roster->pace, view->plan.looks_hz, now);
    entry->probe_states = probe_list_rank_appeared(roster->probes, view);
}

/* The others are about to be killed too, and MPI may take them out of their calls first. */
static void note_first_death(struct roster *roster, const struct rank_view *dead)
{
    for (unsigned i = 0; i < roster->ranks->len; i++) {
        struct entry *other = roster->ranks->pdata[i];
        if (other->seen != NULL && other->seen->at_first_death.surveyed_at == 0 &&
            other->view->header->world_key == dead->header->world_key)
            other->seen->at_first_death = other->seen->progress;
    }
}

static void let_go(struct roster *roster, unsigned index, uint64_t now)
{
    struct entry *entry = g_ptr_array_remove_index_fast(roster->ranks, index);
    struct rank_view *view = entry->view;
    if (view->header->state == RANK_RUNNING)
        note_first_death(roster, view);
    rank_view_refresh(view);
    rank_view_calibrate(view, clock_anchor_take(view->header->clock));
    if (entry->seen != NULL) {
        entry->seen->latest = view->latest;
        __atomic_store_n(&entry->seen->ended_at, now, __ATOMIC_RELEASE);
    }
    count_ranks(roster);
    probe_list_rank_ended(roster->probes, view, entry->probe_states);
    watch_state_unmap(entry->seen);
    hand_to_packers(roster, view->id);
    rank_view_close(view);
    g_free(entry);
}

void roster_suspect(struct roster *roster, const char *id, uint64_t now)
{
    struct entry *entry = g_hash_table_lookup(roster->known, id);
    if (entry == NULL)
        return;
    roster->next_check_at = entry->check_at = now;
    entry->recheck_ns = FIRST_RECHECK_NS;
}

void roster_check(struct roster *roster, uint64_t now)
{
    roster->next_check_at = UINT64_MAX;
    for (unsigned i = roster->ranks->len; i-- > 0;) {
        struct entry *entry = roster->ranks->pdata[i];
        if (entry->check_at <= now) {
            if (rank_view_has_ended(entry->view)) {
                let_go(roster, i, now);
                continue;
            }
            entry->check_at =
                entry->recheck_ns > LAST_RECHECK_NS ? UINT64_MAX : now + entry->recheck_ns;
            entry->recheck_ns *= RECHECK_GROWTH;
        }
        roster->next_check_at = MIN(roster->next_check_at, entry->check_at);
    }
}

void roster_sweep(struct roster *roster, uint64_t now)
{
    for (unsigned i = roster->ranks->len; i-- > 0;) {
        const struct entry *entry = roster->ranks->pdata[i];
        if (rank_view_has_ended(entry->view))
            let_go(roster, i, now);
    }
    g_autoptr(GPtrArray) ids = node_folder_list(roster->node.folder, RANK_FILE_PREFIX);
    for (unsigned i = 0; i < ids->len; i++)
        roster_add(roster, ids->pdata[i], now);
}

static void notice_change(struct roster *roster, struct entry *entry, uint64_t now)
{
    const struct rank_header *header = entry->view->header;
    uint32_t state = __atomic_load_n(&header->state, __ATOMIC_ACQUIRE);
    uint32_t flags = __atomic_load_n(&header->flags, __ATOMIC_RELAXED);
    if (state == entry->state && flags == entry->flags)
        return;
    if (state != entry->state)
        pace_refresh(roster->pace, 0, now);
    entry->state = state;
    entry->flags = flags;
    count_ranks(roster);
    probe_list_rank_changed(roster->probes, entry->view, entry->probe_states);
}

/* Our own core if a rank runs there, else -1. */
static int interrupted_core(const struct roster *roster)
{
    int core = sched_getcpu();
    for (unsigned i = 0; i < roster->ranks->len; i++) {
        const struct entry *entry = roster->ranks->pdata[i];
        if (entry->vantage.is_located && entry->vantage.core == core)
            return core;
    }
    return -1;
}

static void prefetch_ranks(const struct roster *roster)
{
    for (unsigned i = 0; i < roster->ranks->len; i++) {
        const struct entry *entry = roster->ranks->pdata[i];
        __builtin_prefetch(entry->seen, 1);
        rank_view_prefetch(entry->view);
    }
}

void roster_look(struct roster *roster, const struct look *look)
{
    prefetch_ranks(roster);
    int core = interrupted_core(roster);
    bool passed_over = false;
    for (unsigned i = 0; i < roster->ranks->len; i++) {
        struct entry *entry = roster->ranks->pdata[i];
        struct look own = *look;
        rank_view_refresh(entry->view);
        if (entry->seen == NULL)
            continue;
        entry->seen->alive_at = look->at;
        if (vantage_admits(&entry->vantage, roster->pace, core, &own))
            looks_take(&entry->seen->looks, entry->view, &own);
        else
            passed_over = true;
    }
    pace_tour(roster->pace, passed_over);
    /* Only now: probes may take long, and the rank on this core stands still meanwhile. */
    for (unsigned i = 0; i < roster->ranks->len; i++)
        notice_change(roster, roster->ranks->pdata[i], look->at);
}

static void locate_ranks(struct roster *roster)
{
    unsigned count = roster->ranks->len, first = roster->next_to_locate % count;
    for (unsigned step = 0; step < count; step++) {
        struct entry *entry = roster->ranks->pdata[(first + step) % count];
        if (step < LOCATED_PER_SURVEY || !entry->vantage.is_located)
            vantage_locate(&entry->vantage, entry->view->header->pid);
    }
    roster->next_to_locate = first + LOCATED_PER_SURVEY;
}

void roster_survey(struct roster *roster, uint64_t now)
{
    struct clock_anchor anchors[] = {
        [CLOCK_KIND_MONOTONIC] = clock_anchor_take(CLOCK_KIND_MONOTONIC),
        [CLOCK_KIND_CYCLES] = clock_anchor_take(CLOCK_KIND_CYCLES),
    };
    bool any_sensitive = false;
    unsigned modules = 0;
    for (unsigned i = 0; i < roster->ranks->len; i++) {
        struct entry *entry = roster->ranks->pdata[i];
        rank_view_calibrate(entry->view, anchors[entry->view->header->clock == CLOCK_KIND_CYCLES]);
        if (entry->seen == NULL)
            continue;
        if (modules < MODULES_PER_SURVEY)
            modules += late_modules_find(&roster->node, entry->view);
        progress_survey(&entry->seen->progress, entry->view, now);
        vantage_survey(&entry->vantage, &entry->seen->progress, roster->pace->standstill_ns);
        any_sensitive |= entry->vantage.is_sensitive;
    }
    if (any_sensitive)
        locate_ranks(roster);
}
