/* Passes on the selected part of a replay, with events in order of their start. */
#include "aggregator/trace/replay.h"

/* A call's end is final once it is left, and later calls queue behind it until then. One that
 * outlasts the queue is passed on with its end as it was recorded. */
#define QUEUE_LENGTH 4096
/* Cores of one node may disagree a little. */
#define LEAST_TOLERANCE_NS 1000
#define MOST_LOOSE_TOLERANCE_NS 20000

struct reading {
    const struct trace_selection *selection;
    const struct trace_visitor *visitor;
    struct queued {
        struct timeline_event event;
        bool final;
    } * queue;
    uint64_t first, end; /* the ids in the queue */
};

bool trace_selects_rank(const struct trace_selection *selection, int32_t rank)
{
    for (size_t i = 0; i < selection->rank_ranges; i++) {
        if (rank >= selection->ranks[2 * i] && rank <= selection->ranks[2 * i + 1])
            return true;
    }
    return selection->ranks == NULL;
}

static bool selects(const struct reading *reading, int32_t rank, int64_t start, int64_t end)
{
    const struct trace_selection *selection = reading->selection;
    const bool *stop = reading->visitor->stop;
    return start <= selection->to && end >= selection->from &&
           trace_selects_rank(selection, rank) && !(stop != NULL && *stop);
}

static bool selects_link(const struct reading *reading, const struct timeline_end *from,
                         const struct timeline_end *to)
{
    int64_t start = from->event != 0 ? from->time : to->time;
    int64_t end = to->event != 0 ? to->time : from->time;
    return (from->event != 0 && selects(reading, from->rank, start, end)) ||
           (to->event != 0 && selects(reading, to->rank, start, end));
}

static void pass_first(struct reading *reading)
{
    const struct timeline_event *event = &reading->queue[reading->first++ % QUEUE_LENGTH].event;
    if (selects(reading, event->rank, event->start, event->end))
        reading->visitor->event(reading->visitor->context, event);
}

static void on_entry(void *context, const struct timeline_event *event)
{
    struct reading *reading = context;
    if (reading->end - reading->first == QUEUE_LENGTH)
        pass_first(reading);
    reading->queue[reading->end++ % QUEUE_LENGTH] = (struct queued){*event, false};
}

static void on_call(void *context, const struct timeline_event *event,
                    const struct timeline_part *parts, size_t part_count)
{
    struct reading *reading = context;
    const struct trace_visitor *visitor = reading->visitor;
    if (visitor->call != NULL && selects(reading, event->rank, event->start, event->end))
        visitor->call(visitor->context, event, parts, part_count);
    if (visitor->event == NULL)
        return;
    if (event->id >= reading->first) {
        reading->queue[event->id % QUEUE_LENGTH].event.end = event->end;
        reading->queue[event->id % QUEUE_LENGTH].final = true;
    }
    while (reading->first < reading->end && reading->queue[reading->first % QUEUE_LENGTH].final)
        pass_first(reading);
}

static void on_message(void *context, const struct timeline_message *message)
{
    struct reading *reading = context;
    if (selects_link(reading, &message->sent, &message->received))
        reading->visitor->message(reading->visitor->context, message);
}

static void on_request(void *context, const struct timeline_request *request)
{
    struct reading *reading = context;
    if (selects_link(reading, &request->started, &request->ended))
        reading->visitor->request(reading->visitor->context, request);
}

static void on_wait(void *context, const struct timeline_wait *wait)
{
    struct reading *reading = context;
    if (selects(reading, wait->rank, wait->start, wait->end))
        reading->visitor->wait(reading->visitor->context, wait);
}

int trace_read(struct trace *trace, const struct trace_selection *selection,
               const struct trace_visitor *visitor, struct error *error)
{
    g_autofree struct queued *queue = g_new(struct queued, QUEUE_LENGTH);
    struct reading reading = {selection, visitor, queue, 1, 1};
    const struct trace_visitor filter = {
        .context = &reading,
        .event = visitor->event != NULL ? on_entry : NULL,
        .call = on_call,
        .message = visitor->message != NULL ? on_message : NULL,
        .request = visitor->request != NULL ? on_request : NULL,
        .wait = visitor->wait != NULL ? on_wait : NULL,
        .stop = visitor->stop,
    };
    /* One held receive makes the sends after it late, so violations add up along a chain. */
    const int64_t doubt = 2 * trace->summary.uncertainty;
    const struct replay_plan plan = {
        .visitor = &filter,
        .earliest = 0, /* the gap before a window begins inside MPI_Init */
        .until = selection->to,
        .tolerance = LEAST_TOLERANCE_NS + 16 * trace->violation + doubt,
        .loose_tolerance = trace->violation + MIN(doubt, MOST_LOOSE_TOLERANCE_NS),
        .delay = true,
        .progress = visitor->quiet ? NULL : "Reading events",
    };
    return trace_replay(trace, &plan, error);
}
