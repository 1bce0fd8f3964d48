#include "aggregator/trace/matching.h"

struct waiter *waiter_hold(struct replay_thread *thread)
{
    if (thread->waiter == NULL) {
        const struct timeline_event *event = &thread->event;
        const struct timeline_wait nothing = {
            .rank = event->rank,
            .event = event->id,
            .start = event->start,
            .end = event->start,
            .call = event->call,
            .stack = event->stack,
        };
        thread->waiter = g_new(struct waiter, 1);
        *thread->waiter = (struct waiter){
            .replay = thread->replay,
            .holders = 1, /* the thread, until it leaves the call */
            .end = {event->id, event->end, event->rank, event->thread},
            .for_data = nothing,
            .for_receiver = nothing,
        };
    }
    thread->waiter->holders++;
    return thread->waiter;
}

void waiter_note(struct waiter *waiter, enum wait_kind kind, int32_t cause, int64_t time)
{
    if (waiter == NULL || (waiter->for_data.call->info.traits & TRAIT_POLL))
        return;
    /* A call that returned before the other came did not depend on it. */
    if (time > waiter->end.time)
        return;
    struct timeline_wait *wait =
        kind == WAIT_LATE_RECEIVER ? &waiter->for_receiver : &waiter->for_data;
    if (time > wait->end) {
        wait->kind = kind;
        wait->cause = cause;
        wait->end = time;
    }
}

void waiter_doubt(struct waiter *waiter)
{
    if (waiter != NULL)
        waiter->for_data.inferred = waiter->for_receiver.inferred = true;
}

static void report(const struct trace_visitor *visitor, const struct timeline_wait *wait)
{
    if (visitor->wait != NULL && wait->end > wait->start)
        visitor->wait(visitor->context, wait);
}

void waiter_drop(struct waiter *waiter)
{
    if (waiter == NULL || --waiter->holders > 0)
        return;
    waiter->for_receiver.start = waiter->for_data.end;
    report(waiter->replay->visitor, &waiter->for_data);
    report(waiter->replay->visitor, &waiter->for_receiver);
    g_free(waiter);
}
