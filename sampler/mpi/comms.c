#include "sampler/mpi/comms.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "sampler/preload/arena.h"
#include "sampler/preload/process.h"

#define MOST_COMM_ROWS 1024
#define MOST_TRACED_COMM_ROWS 32768
#define SIGNATURE_PROBES 16

/* What a handle stands for now. Views point here, so one is reused and never freed. */
struct binding {
    struct comm *comm;
    uint32_t generation;
};

enum registry_kind {
    BY_HANDLE = 1,
    BY_SIGNATURE,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct index registry;
static word world_group;
static uint32_t row_count;

static void free_group(word group)
{
    /* Little-endian, so a 32-bit handle is at the same address. */
    if (group != 0)
        (void)ASK(Group_free, (word)&group);
}

void comms_set_world_group(word group)
{
    if (registry.slots == NULL)
        index_init(&registry);
    free_group(world_group);
    world_group = group;
}

static int32_t world_rank_in(word group, int rank)
{
    int translated;
    if (world_group == 0 ||
        !ASK(Group_translate_ranks, group, 1, (word)&rank, world_group, (word)&translated))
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
    free(comm);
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

/* Members agree on an id without talking: they make communicators with the same members in the
 * same order, so the members' signature and a count of its uses name one. */
static uint64_t next_id(uint64_t signature)
{
    struct index_key key = index_key(BY_SIGNATURE, 0, signature);
    pthread_mutex_lock(&lock);
    word uses = index_get(&registry, key) + 1;
    index_put(&registry, key, uses);
    pthread_mutex_unlock(&lock);
    return hash_number(signature, uses);
}

static void write_row(struct comm *comm, word model, word local_group, uint32_t made_by)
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
    row->id = next_id(signature);
    row->size = comm->size;
    row->remote_size = comm->is_inter ? comm->peers : 0;
    row->rank = comm->rank;
    row->leader = world_rank_in(local_group, 0);
    row->made_by = made_by;
    char name[LONGEST_MPI_NAME + 1] = "";
    int length;
    if (made_by == 0 && ASK(Comm_get_name, model, (word)name, (word)&length))
        memcpy(row->name, name, sizeof row->name - 1);
    comm->row = row_publish(row, ROW_COMM);
}

static struct comm *describe(word model, uint32_t made_by)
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
        write_row(comm, model, local_group, made_by);
    if (is_inter)
        free_group(local_group);
    if (known)
        return comm;
    comm_release(comm);
    return NULL;
}

static struct binding *binding_locked(word handle, bool create)
{
    if (registry.slots == NULL)
        return NULL;
    struct index_key key = index_key(BY_HANDLE, 0, handle);
    struct binding *binding = (struct binding *)index_get(&registry, key);
    if (binding == NULL && create && (binding = calloc(1, sizeof *binding)) != NULL &&
        !index_put(&registry, key, (word)binding)) {
        free(binding);
        return NULL;
    }
    return binding;
}

/* Takes over one hold on `comm`, which may be NULL. */
static void rebind(word handle, struct comm *comm)
{
    pthread_mutex_lock(&lock);
    struct binding *binding = binding_locked(handle, comm != NULL);
    struct comm *unbound = comm;
    if (binding != NULL) {
        unbound = binding->comm;
        binding->comm = comm;
        POKE(binding->generation, binding->generation + 1);
    }
    pthread_mutex_unlock(&lock);
    comm_release(unbound);
}

static bool look_up(word handle, struct comm_view *view)
{
    pthread_mutex_lock(&lock);
    const struct binding *binding = binding_locked(handle, false);
    bool known = binding != NULL && binding->comm != NULL;
    if (known)
        *view = (struct comm_view){handle, &binding->generation, binding->generation, binding->comm,
                                   NULL};
    pthread_mutex_unlock(&lock);
    return known;
}

void comms_add(word handle, word model, uint32_t made_by)
{
    if (handle != abi.comm_null && registry.slots != NULL)
        rebind(handle, describe(model != 0 ? model : handle, made_by));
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
        const struct index_slot *slot = &registry.slots[i];
        if (slot->value != 0 && slot->key.first == index_key(BY_HANDLE, 0, 0).first)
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

static COLD struct comm_view *renew_view(struct thread *thread, struct comm_view *view, word handle,
                                         bool is_valid_comm)
{
    struct comm_view fresh;
    if (!look_up(handle, &fresh)) {
        /* One that was made inside another MPI call, or by a call that is not intercepted. */
        if (!is_valid_comm || world_group == 0)
            return NULL;
        comms_add(handle, 0, 0);
        if (!look_up(handle, &fresh))
            return NULL;
    }
    if (view == NULL && (view = malloc(sizeof *view)) != NULL &&
        !index_put(&thread->index, index_key(INDEX_COMM_VIEW, 0, handle), (word)view)) {
        free(view);
        return NULL;
    }
    if (view != NULL)
        *view = fresh;
    return view;
}

struct comm_view *comm_view_find(struct thread *thread, word handle, bool is_valid_comm)
{
    struct comm_view *view =
        (struct comm_view *)index_get(&thread->index, index_key(INDEX_COMM_VIEW, 0, handle));
    if (UNLIKELY(view == NULL || !comm_view_is_live(view)))
        view = renew_view(thread, view, handle, is_valid_comm);
    thread->last_view = view;
    return view;
}
