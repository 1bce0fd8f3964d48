#include "aggregator/timings.h"

struct timings *timings_create(void)
{
    struct timings *timings = g_new(struct timings, 1);
    *timings = (struct timings){
        .sites = g_array_new(FALSE, FALSE, sizeof(struct site_timing)),
        .comms = g_array_new(FALSE, FALSE, sizeof(struct comm_timing)),
        .pairs = g_array_new(FALSE, FALSE, sizeof(struct bundle_pair)),
        .sizes = g_array_new(FALSE, FALSE, sizeof(struct bundle_sizes)),
        .draw = NOT_DRAWN,
    };
    return timings;
}

void timings_destroy(struct timings *timings)
{
    if (timings == NULL)
        return;
    g_array_unref(timings->sites);
    g_array_unref(timings->comms);
    g_array_unref(timings->pairs);
    g_array_unref(timings->sizes);
    g_free(timings->looked_seconds);
    g_free(timings);
}

static int compare_pairs(const void *left, const void *right)
{
    return COMPARE(((const struct bundle_pair *)left)->peer,
                   ((const struct bundle_pair *)right)->peer);
}

void timings_fold_pairs(struct timings *timings)
{
    GArray *array = timings->pairs;
    g_array_sort(array, compare_pairs);
    struct bundle_pair *pairs = (struct bundle_pair *)array->data;
    guint kept = 0;
    for (guint i = 0; i < array->len; i++) {
        if (kept == 0 || pairs[kept - 1].peer != pairs[i].peer) {
            pairs[kept++] = pairs[i];
            continue;
        }
        pairs[kept - 1].messages_sent += pairs[i].messages_sent;
        pairs[kept - 1].bytes_sent += pairs[i].bytes_sent;
        pairs[kept - 1].messages_received += pairs[i].messages_received;
        pairs[kept - 1].bytes_received += pairs[i].bytes_received;
    }
    g_array_set_size(array, kept);
}
