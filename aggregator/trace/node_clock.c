#include "aggregator/trace/node_clock.h"

/* Nearer anchors would turn their own reading error into a wrong tick rate. */
#define ANCHOR_SPACING_NS 2000000000LL
/* Keeps sums of times inside 64 bits, whatever a file says: about nine years. */
#define TIME_LIMIT 0x1p58

struct node_clock *node_clock_create(const char *host, enum clock_kind kind)
{
    struct node_clock *clock = g_new0(struct node_clock, 1);
    clock->host = host;
    clock->kind = kind;
    clock->anchors = g_array_new(FALSE, FALSE, sizeof(struct clock_anchor));
    return clock;
}

void node_clock_destroy(struct node_clock *clock)
{
    if (clock != NULL)
        g_array_unref(clock->anchors);
    g_free(clock);
}

static int compare_ticks(const void *a, const void *b)
{
    const struct clock_anchor *left = a, *right = b;
    return (left->ticks > right->ticks) - (left->ticks < right->ticks);
}

static int64_t since(uint64_t later, uint64_t earlier)
{
    return (int64_t)(later - earlier);
}

void node_clock_settle(struct node_clock *clock, uint64_t epoch_realtime_ns)
{
    g_array_sort(clock->anchors, compare_ticks);
    struct clock_anchor *anchors = &g_array_index(clock->anchors, struct clock_anchor, 0);
    const struct clock_anchor last = anchors[clock->anchors->len - 1];
    guint kept = 1;
    for (guint i = 1; i + 1 < clock->anchors->len; i++) {
        if (since(anchors[i].monotonic_ns, anchors[kept - 1].monotonic_ns) > ANCHOR_SPACING_NS &&
            since(last.monotonic_ns, anchors[i].monotonic_ns) > ANCHOR_SPACING_NS)
            anchors[kept++] = anchors[i];
    }
    g_array_set_size(clock->anchors, kept);
    g_array_append_val(clock->anchors, last);
    /* The wall clock can be stepped, so it is read once, and the monotonic one goes on from it. */
    clock->wall = (double)since(g_array_index(clock->anchors, struct clock_anchor, 0).realtime_ns,
                                epoch_realtime_ns);
}

void node_clock_adjust(struct node_clock *clock, double offset, double drift)
{
    clock->offset += offset + drift * clock->offset;
    clock->drift += drift + drift * clock->drift;
}

double node_clock_repair(const struct node_clock *clock, double time)
{
    if (clock->stretch <= 0)
        return 0;
    double position = CLAMP((time - clock->repair_from) / clock->stretch, 0, CLOCK_STRETCHES);
    int knot = MIN((int)position, CLOCK_STRETCHES - 1);
    return clock->repairs[knot] +
           (clock->repairs[knot + 1] - clock->repairs[knot]) * (position - knot);
}

static double by_anchors(struct node_clock *clock, uint64_t ticks)
{
    const struct clock_anchor *anchors = &g_array_index(clock->anchors, struct clock_anchor, 0);
    while (clock->segment > 0 && ticks < anchors[clock->segment].ticks)
        clock->segment--;
    while (clock->segment + 2 < clock->anchors->len && ticks >= anchors[clock->segment + 1].ticks)
        clock->segment++;
    const struct clock_anchor *from = &anchors[clock->segment], *to = from + 1;
    double rate = 1;
    if (clock->kind == CLOCK_KIND_CYCLES && to->ticks > from->ticks)
        rate =
            (double)since(to->monotonic_ns, from->monotonic_ns) / (double)(to->ticks - from->ticks);
    return clock->wall + (double)since(from->monotonic_ns, anchors->monotonic_ns) +
           rate * (double)since(ticks, from->ticks);
}

int64_t node_clock_time(struct node_clock *clock, uint64_t ticks)
{
    double time = by_anchors(clock, ticks);
    time += clock->offset + clock->drift * time;
    time += node_clock_repair(clock, time);
    return (int64_t)CLAMP(time, -TIME_LIMIT, TIME_LIMIT);
}
