#include "sampler/mpi/comms.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "sampler/mpi/freed.h"
#include "sampler/preload/arena.h"
#include "sampler/preload/process.h"

#define MOST_COMM_ROWS 1024
#define MOST_TRACED_COMM_ROWS 32768
#define MOST_VIEWS 4096
#define SIGNATURE_PROBES 16

/* What a handle stands for now. Views point here, so one is reused and never freed. */
struct binding {
    struct comm *comm;
    uint32_t generation;
    struct binding *next_spare;
};

enum registry_kind {
    BY_HANDLE = 1,
    BY_SIGNATURE,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct index registry;
static struct binding *spare_bindings;
static struct freed_handles freed; /* each holds its communicator, for calls still under way */

/* A session that ends takes its group along, while other threads may be translating. */
static pthread_mutex_t world_lock = PTHREAD_MUTEX_INITIALIZER;
static word world_group;
static uint32_t row_count;

static void free_group(word group)
{
    /* Little-endian, so a 32-bit handle is at the same address. */
    if (group != 0)
        (void)ASK(Group_free, (word)&group);
}

/* A session cannot end while any of its groups is held. */
static void release_freed(void)
{
    pthread_mutex_lock(&lock);
    void *held[FREED_HANDLES];
    for (size_t i = 0; i < FREED_HANDLES; i++) {
        held[i] = freed.last[i].meaning;
        freed.last[i].meaning = NULL;
    }
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < FREED_HANDLES; i++)
        comm_release(held[i]);
}

void comms_set_world_group(word group)
{
    if (registry.slots == NULL)
        index_init(&registry);
    release_freed();
    pthread_mutex_lock(&world_lock);
    free_group(world_group);
    POKE(world_group, group);
    pthread_mutex_unlock(&world_lock);
}

static int32_t world_rank_in(word group, int rank)
{
    int translated;
    pthread_mutex_lock(&world_lock);
    bool known = world_group != 0 &&
                 ASK(Group_translate_ranks, group, 1, (word)&rank, world_group, (word)&translated);
    pthread_mutex_unlock(&world_lock);
    if (!known)
        return PEER_UNKNOWN;
    return translated >= 0 ? translated : PEER_OUTSIDE;
}

/* One peer at a time: Open MPI 4 takes time in proportion to the world for each. */
int32_t comm_translate(struct comm *comm, int32_t peer)
{
    int32_t rank = world_rank_in(comm->peer_group, peer);
    POKE(comm->world_ranks[peer], (uint32_t)rank + WORLD_RANK_OFFSET);
    return rank;
}

void comm_hold(struct comm *comm)
{
    __atomic_fetch_add(&comm->holds, 1, __ATOMIC_RELAXED);
}

void comm_release(struct comm *comm)
{
    if (comm == NULL || __atomic_sub_fetch(&comm->holds, 1, __ATOMIC_ACQ_REL) != 0)
        return;
    free_group(comm->peer_group);
    free(comm->world_ranks);
    free(comm->neighbours.sources.ranks);
    free(comm->neighbours.destinations.ranks);
    free(comm);
}

static struct index_key handle_key(word handle)
{
    return index_key(BY_HANDLE, 0, handle);
}

static struct binding *binding_locked(word handle)
{
    return registry.slots == NULL ? NULL
                                  : (struct binding *)index_get(&registry, handle_key(handle));
}

static bool look_up(word handle, struct comm_view *view)
{
    pthread_mutex_lock(&lock);
    const struct binding *binding = binding_locked(handle);
    bool known = binding != NULL;
    if (known)
        *view = (struct comm_view){handle, &binding->generation, binding->generation, binding->comm,
                                   NULL};
    pthread_mutex_unlock(&lock);
    return known;
}

static uint64_t id_of(word handle)
{
    struct comm_view view;
    if (!look_up(handle, &view) || view.comm->row == 0)
        return 0;
    return ((const struct comm_row *)row_at(view.comm->row))->id;
}

static uint64_t group_signature(word group, int32_t size)
{
    uint64_t signature = hash_number(0, (uint64_t)size);
    int32_t probes = size < SIGNATURE_PROBES ? size : SIGNATURE_PROBES;
    for (int32_t i = 0; i < probes; i++) {
        int rank = probes == 1 ? 0 : (int)((int64_t)i * (size - 1) / (probes - 1));
        signature = hash_number(signature, (uint64_t)world_rank_in(group, rank));
    }
    return signature;
}

/* Members agree on an id without talking: they make communicators with the same members from the
 * same parent in the same order, so a signature of those and a count of its uses name one. */
static uint64_t next_id(uint64_t signature)
{
    struct index_key key = index_key(BY_SIGNATURE, 0, signature);
    pthread_mutex_lock(&lock);
    word uses = index_get(&registry, key) + 1;
    index_put(&registry, key, uses);
    pthread_mutex_unlock(&lock);
    return hash_number(signature, uses);
}

static void write_row(struct comm *comm, word model, word local_group,
                      const struct comm_origin *origin)
{
    uint32_t most = process.plan.trace ? MOST_TRACED_COMM_ROWS : MOST_COMM_ROWS;
    struct comm_row *row = NULL;
    if (PEEK(row_count) < most && __atomic_fetch_add(&row_count, 1, __ATOMIC_RELAXED) < most)
        row = row_create(sizeof *row);
    if (row == NULL) {
        arena_flag(RANK_COMMS_FULL);
        return;
    }
    uint64_t signature = group_signature(local_group, comm->size);
    if (comm->is_inter)
        signature += group_signature(comm->peer_group, comm->peers);
    row->id = next_id(hash_number(signature, id_of(origin->parent)));
    row->size = comm->size;
    row->remote_size = comm->is_inter ? comm->peers : 0;
    row->rank = comm->rank;
    row->leader = world_rank_in(local_group, 0);
    row->made_by = origin->call;
    char name[LONGEST_MPI_NAME + 1] = "";
    int length;
    if (origin->call == 0 && ASK(Comm_get_name, model, (word)name, (word)&length))
        memcpy(row->name, name, sizeof row->name - 1);
    comm->row = row_publish(row, ROW_COMM);
}

static struct comm *describe(word model, const struct comm_origin *origin)
{
    struct comm *comm = calloc(1, sizeof *comm);
    if (comm == NULL)
        return NULL;
    comm->holds = 1;
    int is_inter = 0;
    word local_group = 0;
    bool known =
        ASK(Comm_test_inter, model, (word)&is_inter) && ASK(Comm_rank, model, (word)&comm->rank) &&
        ASK(Comm_size, model, (word)&comm->size) && ASK(Comm_group, model, (word)&local_group);
    comm->is_inter = is_inter != 0;
    comm->is_in_world_order = model == abi.comm_world;
    comm->peers = comm->size;
    if (is_inter)
        known = known && ASK(Comm_remote_size, model, (word)&comm->peers) &&
                ASK(Comm_remote_group, model, (word)&comm->peer_group);
    else
        comm->peer_group = local_group;
    if (known && !comm->is_in_world_order)
        known = (comm->world_ranks = calloc((size_t)comm->peers + 1, sizeof *comm->world_ranks)) !=
                NULL;
    if (known && process.sampled)
        write_row(comm, model, local_group, origin);
    if (is_inter)
        free_group(local_group);
    if (known)
        return comm;
    comm_release(comm);
    return NULL;
}

/* Returns the communicator that has lost a hold, or NULL. */
static struct comm *unbind_locked(word handle)
{
    struct binding *binding = binding_locked(handle);
    if (binding == NULL)
        return NULL;
    index_remove(&registry, handle_key(handle));
    POKE(binding->generation, binding->generation + 1);
    binding->next_spare = spare_bindings;
    spare_bindings = binding;
    return process.concurrent ? freed_add(&freed, handle, binding->comm) : binding->comm;
}

static bool bind_locked(word handle, struct comm *comm)
{
    if (spare_bindings == NULL)
        spare_bindings = calloc(1, sizeof *spare_bindings);
    struct binding *binding = spare_bindings;
    if (binding == NULL || !index_put(&registry, handle_key(handle), (word)binding))
        return false;
    spare_bindings = binding->next_spare;
    binding->comm = comm;
    return true;
}

/* Takes over one hold on `comm`, which may be NULL. */
static void rebind(word handle, struct comm *comm)
{
    pthread_mutex_lock(&lock);
    struct comm *unbound = unbind_locked(handle);
    bool is_bound = comm != NULL && bind_locked(handle, comm);
    pthread_mutex_unlock(&lock);
    comm_release(unbound);
    if (!is_bound)
        comm_release(comm);
}

void comms_add(word handle, struct comm_origin origin)
{
    if (handle != abi.comm_null && registry.slots != NULL)
        rebind(handle, describe(origin.is_copy ? origin.parent : handle, &origin));
}

void comms_add_window(word window, word comm)
{
    struct comm_view view;
    if (!look_up(comm, &view))
        return;
    comm_hold(view.comm);
    rebind(window, view.comm);
}

void comms_forget(word handle)
{
    rebind(handle, NULL);
}

void comms_forget_all(void)
{
    for (size_t i = 0; registry.slots != NULL && i <= registry.mask; i++) {
        /* A removal may move another entry into this slot. */
        const struct index_slot *slot = &registry.slots[i];
        while (slot->value != 0 && slot->key.first == handle_key(0).first)
            comms_forget(slot->key.second);
    }
    comms_set_world_group(0);
}

void comms_rename(word handle, const char *name)
{
    struct comm_view view;
    if (look_up(handle, &view) && view.comm->row != 0) {
        struct comm_row *row = row_at(view.comm->row);
        snprintf(row->name, sizeof row->name, "%s", name);
    }
}

static struct index_key view_key(word handle)
{
    return index_key(INDEX_COMM_VIEW, 0, handle);
}

/* Handles that are addresses need never repeat, so the oldest view makes way. */
static struct comm_view *add_view(struct thread *thread, word handle)
{
    if (thread->views == NULL &&
        (thread->views = calloc(MOST_VIEWS, sizeof *thread->views)) == NULL)
        return NULL;
    struct comm_view *view = &thread->views[thread->views_made % MOST_VIEWS];
    index_remove(&thread->index, view_key(view->handle));
    if (!index_put(&thread->index, view_key(handle), (word)view))
        return NULL;
    thread->views_made++;
    return view;
}

static COLD struct comm_view *store_view(struct thread *thread, const struct comm_view *fresh)
{
    struct comm_view *view = (struct comm_view *)index_get(&thread->index, view_key(fresh->handle));
    if (view != NULL || (view = add_view(thread, fresh->handle)) != NULL)
        *view = *fresh;
    return thread->last_view = view;
}

static COLD struct comm_view *renew_view(struct thread *thread, word handle)
{
    struct comm_view fresh;
    return look_up(handle, &fresh) ? store_view(thread, &fresh) : NULL;
}

struct comm_view *comm_view_find(struct thread *thread, word handle)
{
    struct comm_view *view = (struct comm_view *)index_get(&thread->index, view_key(handle));
    if (UNLIKELY(view == NULL || !comm_view_is_live(view)))
        return renew_view(thread, handle);
    return thread->last_view = view;
}

static COLD struct comm_view *view_unknown(struct thread *thread, word handle, uint64_t call_start)
{
    static const uint32_t never_live = 1;
    pthread_mutex_lock(&lock);
    void *comm = NULL;
    bool is_gone = call_start != 0 && freed_since(&freed, handle, call_start, &comm);
    pthread_mutex_unlock(&lock);
    if (is_gone)
        return comm == NULL
                   ? NULL
                   : store_view(thread, &(struct comm_view){handle, &never_live, 0, comm, NULL});
    if (PEEK(world_group) != 0)
        comms_add(handle, NO_ORIGIN);
    return renew_view(thread, handle);
}

struct comm_view *comm_view_after_call(struct thread *thread, word handle, uint64_t call_start)
{
    struct comm_view *view = comm_view_find(thread, handle);
    return LIKELY(view != NULL) ? view : view_unknown(thread, handle, call_start);
}
