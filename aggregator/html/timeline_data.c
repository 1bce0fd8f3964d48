#include "aggregator/html/timeline_data.h"

#include <math.h>
#include <string.h>

#include "aggregator/json.h"

#define MOST_BINS 1024
#define FEWEST_BINS 64
#define MOST_CELLS (1 << 20)
#define MARKS_PER_WINDOW 256
#define NO_TAG (-2)

enum link_kind {
    LINK_MESSAGE,
    LINK_INFERRED_MESSAGE,
    LINK_REQUEST,
    LINK_CANCELLED_REQUEST,
};

/* One thread of a rank, over one bin of time. */
struct cell {
    double busy;
    double lead; /* of `routine`, in a vote by time that finds any majority in constant space */
    uint32_t routine;
};

struct row {
    int32_t rank;
    uint32_t thread;
    struct cell *cells;
    GByteArray *events;
    uint64_t event_count;
    int64_t last_start;
};

/* Compared and hashed as bytes, so it has no padding. */
struct origin {
    const struct trace_call *call;
    const struct trace_stack *stack;
    const struct trace_comm *comm;
    const struct trace_datatype *datatype;
    uintptr_t kind;
};

struct builder {
    int64_t from, to;
    size_t bins;
    GHashTable *rows;            /* rank and thread -> struct row */
    GHashTable *routine_numbers; /* struct trace_call -> index + 1 */
    GHashTable *origin_numbers;  /* struct origin -> index + 1 */
    json_t *routines, *origins;
    GArray *routine_times; /* by index, over all of the selection */
    uint64_t events;
    uint64_t mark_stride;
    GArray *marks; /* the start of every mark_stride-th event */
    GByteArray *links;
    uint64_t link_count;
    int64_t last_link_start;
};

static void put_numbers(GByteArray *out, const int64_t *numbers, size_t count)
{
    enum {
        MOST_NUMBERS = 9,
        MOST_BYTES_EACH = 10
    };
    uint8_t bytes[MOST_NUMBERS * MOST_BYTES_EACH];
    guint size = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t rest = (uint64_t)numbers[i] << 1 ^ (uint64_t)(numbers[i] >> 63);
        for (; rest >= 0x80; rest >>= 7)
            bytes[size++] = (uint8_t)(rest | 0x80);
        bytes[size++] = (uint8_t)rest;
    }
    g_byte_array_append(out, bytes, size);
}

static void row_destroy(void *data)
{
    struct row *row = data;
    g_byte_array_unref(row->events);
    g_free(row->cells);
    g_free(row);
}

static struct row *row_of(struct builder *builder, const struct timeline_event *event)
{
    void *key = GSIZE_TO_POINTER((gsize)event->thread << 32 | (guint32)event->rank);
    struct row *row = g_hash_table_lookup(builder->rows, key);
    if (row == NULL) {
        row = g_new(struct row, 1);
        *row = (struct row){.rank = event->rank,
                            .thread = event->thread,
                            .cells = g_new0(struct cell, builder->bins),
                            .events = g_byte_array_new()};
        g_hash_table_insert(builder->rows, key, row);
    }
    return row;
}

static uint32_t routine_of(struct builder *builder, const struct trace_call *call)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(builder->routine_numbers, call));
    if (number == 0) {
        json_array_append_new(builder->routines, json_text(call->info.name));
        number = json_array_size(builder->routines);
        g_array_set_size(builder->routine_times, number);
        g_hash_table_insert(builder->routine_numbers, (void *)call, GUINT_TO_POINTER(number));
    }
    return number - 1;
}

static json_t *describe_origin(struct builder *builder, const struct origin *origin)
{
    static const char *const kinds[] = {[TIMELINE_CALL] = "call",
                                        [TIMELINE_POLLS] = "polls",
                                        [TIMELINE_UNFINISHED] = "unfinished",
                                        [TIMELINE_GAP] = "gap"};
    json_t *stack = json_array();
    for (size_t i = 0; origin->stack != NULL && i < origin->stack->depth; i++) {
        const struct trace_frame *frame = &origin->stack->frames[i];
        json_array_append_new(stack,
                              json_pack("{so so si}", "function", json_text(frame->function),
                                        "file", json_text(frame->file), "line", frame->line));
    }
    return json_pack("{si ss so so so}", "routine", (int)routine_of(builder, origin->call), "kind",
                     kinds[origin->kind], "stack", stack, "communicator",
                     json_text(origin->comm != NULL ? origin->comm->name : NULL), "datatype",
                     json_text(origin->datatype != NULL ? origin->datatype->name : NULL));
}

static guint origin_hash(const void *key)
{
    const struct origin *origin = key;
    return g_direct_hash(origin->call) + 31 * g_direct_hash(origin->stack) +
           961 * g_direct_hash(origin->comm);
}

static gboolean origin_equal(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct origin)) == 0;
}

static uint32_t origin_of(struct builder *builder, const struct timeline_event *event)
{
    struct origin origin = {event->call, event->stack, event->comm, event->datatype, event->kind};
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(builder->origin_numbers, &origin));
    if (number == 0) {
        struct origin *key = g_new(struct origin, 1);
        *key = origin;
        json_array_append_new(builder->origins, describe_origin(builder, &origin));
        number = json_array_size(builder->origins);
        g_hash_table_insert(builder->origin_numbers, key, GUINT_TO_POINTER(number));
    }
    return number - 1;
}

static void cell_add(struct cell *cell, uint32_t routine, double part)
{
    cell->busy += part;
    cell->lead += cell->routine == routine ? part : -part;
    if (cell->lead < 0) {
        cell->lead = -cell->lead;
        cell->routine = routine;
    }
}

static void survey_event(void *context, const struct timeline_event *event)
{
    struct builder *builder = context;
    struct cell *cells = row_of(builder, event)->cells;
    uint32_t routine = routine_of(builder, event->call);
    double scale = (double)builder->bins / (double)(builder->to - builder->from);
    double left = (double)(MAX(event->start, builder->from) - builder->from) * scale;
    double right = (double)(event->end - builder->from) * scale;
    for (size_t bin = (size_t)left; bin < builder->bins && (double)bin < right; bin++)
        cell_add(&cells[bin], routine, MIN(right, (double)bin + 1) - MAX(left, (double)bin));
    g_array_index(builder->routine_times, double, routine) +=
        (double)(MIN(event->end, builder->to) - MAX(event->start, builder->from));
    if (builder->events++ % builder->mark_stride == 0)
        g_array_append_val(builder->marks, event->start);
}

static void record_event(void *context, const struct timeline_event *event)
{
    struct row *row = row_of(context, event);
    int64_t numbers[] = {event->start - row->last_start,
                         event->end - event->start,
                         origin_of(context, event),
                         event->peer,
                         event->has_tag ? event->tag : NO_TAG,
                         (int64_t)event->count,
                         (int64_t)event->bytes};
    put_numbers(row->events, numbers, G_N_ELEMENTS(numbers));
    row->last_start = event->start;
    row->event_count++;
}

static void survey_and_record_event(void *context, const struct timeline_event *event)
{
    survey_event(context, event);
    record_event(context, event);
}

static void record_link(struct builder *builder, enum link_kind kind,
                        const struct timeline_end *from, const struct timeline_end *to, int32_t tag,
                        uint64_t bytes)
{
    if (from->event == 0 || to->event == 0)
        return;
    int64_t numbers[] = {kind,
                         from->rank,
                         from->thread,
                         to->rank,
                         to->thread,
                         from->time - builder->last_link_start,
                         to->time - from->time,
                         tag,
                         (int64_t)bytes};
    put_numbers(builder->links, numbers, G_N_ELEMENTS(numbers));
    builder->last_link_start = from->time;
    builder->link_count++;
}

static void record_message(void *context, const struct timeline_message *message)
{
    record_link(context, message->inferred ? LINK_INFERRED_MESSAGE : LINK_MESSAGE, &message->sent,
                &message->received, message->tag, message->bytes);
}

static void record_request(void *context, const struct timeline_request *request)
{
    bool cancelled = request->outcome == REQUEST_CANCELLED;
    record_link(context, cancelled ? LINK_CANCELLED_REQUEST : LINK_REQUEST, &request->started,
                &request->ended, NO_TAG, 0);
}

/* Narrows `window` to at most `max_events` around `focus`, by the marks of the survey. */
static void choose_window(const struct builder *builder, uint64_t max_events, int64_t focus,
                          struct trace_selection *window)
{
    if (builder->events <= max_events)
        return;
    const int64_t *marks = &g_array_index(builder->marks, int64_t, 0);
    size_t count = builder->marks->len, length = max_events / builder->mark_stride, first = 0;
    while (first + length < count && marks[first + length / 2] < focus)
        first++;
    if (first > 0)
        window->from = MAX(marks[first], window->from);
    if (first + length < count)
        window->to = MAX(marks[first + length] - 1, window->from);
}

static int read_events(struct builder *builder, struct trace *trace, uint64_t max_events,
                       int64_t focus, struct trace_selection *window, struct error *error)
{
    struct trace_visitor recorder = {.context = builder,
                                     .event = survey_and_record_event,
                                     .message = record_message,
                                     .request = record_request};
    if (trace_summary(trace)->events > max_events) {
        struct trace_visitor surveyor = {.context = builder, .event = survey_event};
        if (trace_read(trace, window, &surveyor, error) != 0)
            return -1;
        choose_window(builder, max_events, focus, window);
        recorder.event = record_event;
    }
    return trace_read(trace, window, &recorder, error);
}

static int compare_rows(const void *a, const void *b)
{
    const struct row *first = a, *second = b;
    if (first->rank != second->rank)
        return first->rank < second->rank ? -1 : 1;
    return first->thread < second->thread ? -1 : 1;
}

static json_t *write_rows(const struct builder *builder, const struct trace_summary *summary,
                          GByteArray *out)
{
    g_autoptr(GList) rows = g_list_sort(g_hash_table_get_values(builder->rows), compare_rows);
    const struct trace_rank *rank = summary->ranks;
    json_t *descriptions = json_array();
    for (GList *item = rows; item != NULL; item = item->next) {
        const struct row *row = item->data;
        for (size_t bin = 0; bin < builder->bins; bin++) {
            const struct cell *cell = &row->cells[bin];
            int64_t numbers[] = {cell->busy > 0 ? MAX(llround(cell->busy * 1000), 1) : 0,
                                 cell->routine};
            put_numbers(out, numbers, G_N_ELEMENTS(numbers));
        }
        g_byte_array_append(out, row->events->data, row->events->len);
        while (rank->rank < row->rank)
            rank++;
        json_array_append_new(
            descriptions, json_pack("{si si si so sI}", "rank", row->rank, "thread",
                                    (int)row->thread, "threads", (int)rank->threads, "host",
                                    json_text(rank->host), "events", (json_int_t)row->event_count));
    }
    return descriptions;
}

static json_t *describe_routines(const struct builder *builder)
{
    json_t *routines = json_array(), *name;
    size_t i;
    json_array_foreach(builder->routines, i, name) json_array_append_new(
        routines, json_pack("{sO sf}", "name", name, "time",
                            g_array_index(builder->routine_times, double, i)));
    return routines;
}

static json_t *interval(int64_t from, int64_t to)
{
    return json_pack("[II]", (json_int_t)from, (json_int_t)to);
}

static void write_data(const struct builder *builder, const struct trace_summary *summary,
                       const struct trace_selection *window, struct timeline_data *data)
{
    json_t *header = data->header = json_object();
    data->numbers = g_byte_array_new();
    json_object_set_new(header, "rows", write_rows(builder, summary, data->numbers));
    g_byte_array_append(data->numbers, builder->links->data, builder->links->len);
    json_object_set_new(header, "routines", describe_routines(builder));
    json_object_set(header, "origins", builder->origins);
    json_object_set_new(header, "links", json_integer(builder->link_count));
    json_object_set_new(header, "bins", json_integer(builder->bins));
    json_object_set_new(header, "totalEvents", json_integer(builder->events));
    json_object_set_new(header, "span", interval(builder->from, builder->to));
    json_object_set_new(header, "window",
                        interval(MAX(window->from, builder->from), MIN(window->to, builder->to)));
    json_object_set_new(header, "worldSize", json_integer(summary->size));
    json_object_set_new(header, "nodes", json_integer(summary->nodes));
    json_object_set_new(header, "unalignedNodes", json_integer(summary->unaligned_nodes));
    json_object_set_new(header, "uncertainty", json_integer(summary->uncertainty));
}

int timeline_data_read(struct trace *trace, const struct trace_selection *selection,
                       uint64_t max_events, int64_t focus, struct timeline_data *data,
                       struct error *error)
{
    const struct trace_summary *summary = trace_summary(trace);
    g_autoptr(GHashTable) rows = g_hash_table_new_full(NULL, NULL, NULL, row_destroy);
    g_autoptr(GHashTable) routine_numbers = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) origin_numbers =
        g_hash_table_new_full(origin_hash, origin_equal, g_free, NULL);
    g_autoptr(json_t) routines = json_array();
    g_autoptr(json_t) origins = json_array();
    g_autoptr(GArray) routine_times = g_array_new(FALSE, TRUE, sizeof(double));
    g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GByteArray) links = g_byte_array_new();
    int64_t from = MAX(selection->from, summary->from);
    struct builder builder = {
        .from = from,
        .to = MAX(MIN(selection->to, summary->to), from + 1),
        .bins = CLAMP(MOST_CELLS / MAX(summary->rank_count, 1), FEWEST_BINS, MOST_BINS),
        .rows = rows,
        .routine_numbers = routine_numbers,
        .origin_numbers = origin_numbers,
        .routines = routines,
        .origins = origins,
        .routine_times = routine_times,
        .mark_stride = MAX(max_events / MARKS_PER_WINDOW, 1),
        .marks = marks,
        .links = links,
    };
    struct trace_selection window = *selection;
    if (read_events(&builder, trace, max_events, focus, &window, error) != 0)
        return -1;
    write_data(&builder, summary, &window, data);
    return 0;
}
