#include <string.h>

#include "aggregator/trace/definitions.h"
#include "aggregator/trace/matching.h"
#include "aggregator/trace/progress_line.h"

#define EVENTS_BETWEEN_PROGRESS 16384

/* At one instant calls are entered first, so that a send is there for a receive that ends then. */
static bool comes_first(const struct replay_thread *a, const struct replay_thread *b)
{
    if (a->next_step != b->next_step)
        return a->next_step < b->next_step;
    return a->inside != b->inside ? b->inside : a < b;
}

static void heap_put(GPtrArray *heap, guint position, struct replay_thread *thread)
{
    heap->pdata[position] = thread;
    thread->heap_position = position;
}

/* Moves a thread to where its next step belongs. */
static void heap_place(GPtrArray *heap, guint position, struct replay_thread *thread)
{
    for (; position > 0 && comes_first(thread, heap->pdata[(position - 1) / 2]);
         position = (position - 1) / 2)
        heap_put(heap, position, heap->pdata[(position - 1) / 2]);
    for (guint child; (child = 2 * position + 1) < heap->len; position = child) {
        child += child + 1 < heap->len && comes_first(heap->pdata[child + 1], heap->pdata[child]);
        if (!comes_first(heap->pdata[child], thread))
            break;
        heap_put(heap, position, heap->pdata[child]);
    }
    heap_put(heap, position, thread);
}

static void schedule(struct replay_thread *thread, int64_t time)
{
    thread->next_step = time;
    heap_place(thread->replay->heap, thread->heap_position, thread);
}

static void retire(struct replay_thread *thread)
{
    GPtrArray *heap = thread->replay->heap;
    struct replay_thread *last = g_ptr_array_remove_index(heap, heap->len - 1);
    if (last != thread)
        heap_place(heap, thread->heap_position, last);
    struct replay_rank *rank = thread->rank;
    const GArray *threads = rank->process->indexed->threads;
    /* To the rank's other threads, what a cut one did afterwards is a gap. */
    if (--rank->live_threads > 0 &&
        !g_array_index(threads, struct indexed_thread, thread->event.thread).closed)
        rank->had_gap = true;
    cursor_release(&thread->cursor);
}

void replay_release(struct replay_thread *thread, int64_t time)
{
    thread->out_of_patience = false;
    schedule(thread, MAX(time, thread->event.end));
}

static void *defined(GHashTable *table, uint32_t key)
{
    return key == 0 ? NULL : g_hash_table_lookup(table, GUINT_TO_POINTER(key));
}

static void add_part(struct replay_thread *thread, enum trace_kind kind,
                     const struct trace_event *stored)
{
    const struct membership *membership = defined(thread->rank->process->memberships, stored->comm);
    const struct timeline_part part = {
        kind,
        stored->peer,
        stored->tag,
        stored->bytes,
        membership != NULL ? membership->comm : NULL,
        .handle = stored->request,
    };
    g_array_append_val(thread->parts, part);
}

static void add_own_parts(struct replay_thread *thread, const struct trace_event *stored)
{
    const struct call_info *info = &thread->event.call->info;
    if (stored->flags & TRACE_IS_SEND)
        add_part(thread, TRACE_SENT, stored);
    if (stored->flags & TRACE_IS_POST)
        add_part(thread, TRACE_POSTED, stored);
    if (stored->flags & TRACE_IS_RECEIVE)
        add_part(thread, TRACE_RECEIVED, stored);
    if (stored->request != 0 && (info->traits & TRAIT_NONBLOCKING) && stored->flags == 0)
        add_part(thread, TRACE_STARTED, stored);
}

static enum timeline_kind kind_of(const struct trace_event *stored)
{
    if (stored->kind == TRACE_CALL)
        return stored->flags & TRACE_IS_UNFINISHED ? TIMELINE_UNFINISHED : TIMELINE_CALL;
    return stored->kind == TRACE_POLLS ? TIMELINE_POLLS : TIMELINE_GAP;
}

/* MPI_Mrecv and MPI_Imrecv name only a message. */
static bool names_a_tag(const struct call_info *info, const struct trace_event *stored)
{
    return info->family == FAMILY_POINT_TO_POINT && stored->comm != 0 &&
           stored->peer != PEER_NONE &&
           (stored->flags != 0 || strcasestr(info->name, "mrecv") == NULL);
}

static void describe_call(struct replay_thread *thread, const struct trace_event *stored)
{
    struct trace *trace = thread->replay->trace;
    const struct traced_process *process = thread->rank->process;
    struct node_clock *clock = trace->clocks->pdata[process->node];
    struct timeline_event *event = &thread->event;
    int64_t start = MAX(event->end, node_clock_time(clock, stored->start) - trace->origin);
    int64_t end = node_clock_time(clock, stored->end) - trace->origin;
    *event = (struct timeline_event){
        .start = start,
        .end = MAX(start, end),
        .rank = event->rank,
        .thread = event->thread,
        .kind = kind_of(stored),
        .call = trace->calls->pdata[CALL_INDEX_GAP],
        .peer = PEER_NONE,
        .count = stored->count,
    };
    thread->membership = NULL;
    if (event->kind == TIMELINE_GAP)
        return;
    if ((event->call = defined(process->calls, stored->call)) == NULL)
        event->call = trace->calls->pdata[CALL_INDEX_UNKNOWN];
    thread->membership = defined(process->memberships, stored->comm);
    thread->collective_number = (uint32_t)stored->tag;
    event->stack = defined(process->stacks, stored->site);
    event->comm = thread->membership != NULL ? thread->membership->comm : NULL;
    event->datatype = defined(process->datatypes, stored->datatype);
    event->peer = stored->peer;
    event->has_tag = names_a_tag(&event->call->info, stored);
    event->tag = event->has_tag ? stored->tag : 0;
    event->bytes = stored->bytes;
    if (event->kind == TIMELINE_CALL)
        add_own_parts(thread, stored);
}

/* A Wait names no peer, so one that ends a single receive shows that receive's. */
static void describe_by_parts(struct replay_thread *thread)
{
    struct timeline_event *event = &thread->event;
    if (event->has_tag || thread->parts->len != 1)
        return;
    const struct timeline_part *part = &g_array_index(thread->parts, struct timeline_part, 0);
    if (part->kind != TRACE_RECEIVED && part->kind != TRACE_SENT)
        return;
    event->peer = part->peer;
    event->tag = part->tag;
    event->has_tag = true;
    event->bytes = part->bytes;
    event->comm = part->comm;
}

/* Reads the thread's next call with its parts, and schedules its entry. */
static int fetch(struct replay_thread *thread, struct error *error)
{
    struct cursor *cursor = &thread->cursor;
    g_array_set_size(thread->parts, 0);
    thread->inside = false;
    if (cursor->event != NULL)
        describe_call(thread, cursor->event);
    if (cursor->event == NULL || thread->event.start > thread->replay->plan->until) {
        retire(thread);
        return 0;
    }
    for (;;) {
        if (cursor_advance(cursor, error) != 0)
            return -1;
        if (cursor->event == NULL || !trace_event_is_part(cursor->event))
            break;
        /* Parts after a gap have lost their call. */
        if (thread->event.kind == TIMELINE_CALL)
            add_part(thread, cursor->event->kind, cursor->event);
    }
    describe_by_parts(thread);
    schedule(thread, thread->event.start);
    return 0;
}

static bool is_blocking_probe(const struct call_info *info)
{
    return info->family == FAMILY_POINT_TO_POINT &&
           (strcmp(info->name, "MPI_Probe") == 0 || strcmp(info->name, "MPI_Mprobe") == 0);
}

static void enter(struct replay_thread *thread)
{
    struct replay *replay = thread->replay;
    struct timeline_event *event = &thread->event;
    event->id = ++replay->last_event;
    /* A call that began before the window is not recorded, however long it goes on receiving. */
    if (thread->after_gap)
        thread->rank->resumed = MAX(thread->rank->resumed, event->start);
    thread->after_gap = event->kind == TIMELINE_GAP;
    if (event->kind == TIMELINE_GAP) {
        thread->rank->had_gap = true;
        thread->rank->resumed = MAX(thread->rank->resumed, event->end);
        requests_give_up(replay, thread->rank);
    }
    if (replay->visitor->wait != NULL && is_blocking_probe(&event->call->info)) {
        waiter_drop(thread->probe);
        thread->probe = waiter_hold(thread);
    }
    requests_enter(thread);
    if (replay->visitor->event != NULL)
        replay->visitor->event(replay->visitor->context, event);
    thread->inside = true;
    schedule(thread, event->end);
}

static void leave(struct replay_thread *thread)
{
    const struct trace_visitor *visitor = thread->replay->visitor;
    if (thread->waiter != NULL)
        thread->waiter->end.time = thread->event.end;
    messages_leave(thread);
    requests_leave(thread);
    if (!(thread->event.call->info.traits & TRAIT_NONBLOCKING)) {
        const struct collective_entry entry = collective_entry_of(thread);
        collective_leave(thread, &entry);
    }
    waiter_drop(g_steal_pointer(&thread->waiter));
    if (visitor->call != NULL)
        visitor->call(visitor->context, &thread->event,
                      (const struct timeline_part *)(void *)thread->parts->data,
                      thread->parts->len);
}

static int step(struct replay_thread *thread, struct error *error)
{
    if (!thread->inside) {
        enter(thread);
        return 0;
    }
    int64_t patience = messages_find(thread, thread->out_of_patience);
    thread->out_of_patience = patience > 0;
    if (patience > 0) {
        schedule(thread, MAX(thread->next_step, thread->event.end + patience));
        return 0;
    }
    /* Others have gone on meanwhile, and ids must stay in order of time. */
    if (thread->replay->plan->delay)
        thread->event.end = MAX(thread->event.end, thread->next_step);
    leave(thread);
    return fetch(thread, error);
}

static int start_threads(struct replay *replay, struct replay_thread *thread, struct error *error)
{
    for (size_t i = 0; i < replay->trace->summary.rank_count; i++) {
        struct replay_rank *rank = &replay->ranks[i];
        for (uint32_t number = 0; number < rank->process->indexed->threads->len; number++) {
            *thread = (struct replay_thread){
                .replay = replay,
                .rank = rank,
                .event = {.rank = rank->process->rank,
                          .thread = number,
                          .end = replay->plan->earliest},
                .parts = g_array_new(FALSE, FALSE, sizeof(struct timeline_part)),
                .heap_position = replay->heap->len,
            };
            rank->live_threads++;
            g_ptr_array_add(replay->heap, thread);
            if (cursor_start(&thread->cursor, replay->trace, rank->process, number, error) != 0 ||
                fetch(thread, error) != 0)
                return -1;
            thread++;
        }
    }
    return 0;
}

static int run(struct replay *replay, struct error *error)
{
    struct progress_line progress = progress_line_begin(replay->plan->progress);
    const bool *stop = replay->visitor->stop;
    int result = 0;
    for (uint64_t steps = 1; result == 0 && replay->heap->len > 0 && !(stop && *stop); steps++) {
        result = step(replay->heap->pdata[0], error);
        if (steps % EVENTS_BETWEEN_PROGRESS == 0)
            progress_line_show(&progress, replay->last_event, replay->trace->summary.events);
    }
    progress_line_end(&progress);
    return result;
}

static void finish(struct replay *replay, struct replay_thread *threads, size_t thread_count)
{
    const size_t rank_count = replay->trace->summary.rank_count;
    for (struct replay_thread *thread = threads; thread < threads + thread_count; thread++) {
        if (thread->inside) {
            messages_find(thread, true);
            leave(thread);
        }
        waiter_drop(thread->probe);
        cursor_release(&thread->cursor);
        if (thread->parts != NULL)
            g_array_unref(thread->parts);
    }
    for (size_t i = 0; i < rank_count; i++) {
        requests_give_up(replay, &replay->ranks[i]);
        g_hash_table_destroy(replay->ranks[i].requests);
        messages_finish(replay, &replay->ranks[i]);
    }
    collectives_finish(replay);
}

int trace_replay(struct trace *trace, const struct replay_plan *plan, struct error *error)
{
    g_autofree struct replay_rank *ranks = g_new0(struct replay_rank, trace->summary.rank_count);
    g_autoptr(GPtrArray) heap = g_ptr_array_new();
    struct replay replay = {trace, plan, plan->visitor, ranks, .heap = heap};
    size_t thread_count = 0;
    for (size_t i = 0; i < trace->summary.rank_count; i++) {
        ranks[i].process = &trace->processes[i];
        ranks[i].resumed = INT64_MIN;
        ranks[i].requests = g_hash_table_new(NULL, NULL);
        messages_start(&ranks[i]);
        thread_count += trace->summary.ranks[i].threads;
    }
    collectives_start(&replay);

    g_autofree struct replay_thread *threads = g_new0(struct replay_thread, thread_count);
    int result = start_threads(&replay, threads, error) == 0 ? run(&replay, error) : -1;
    finish(&replay, threads, thread_count);
    return result;
}
