#include "aggregator/address_ranges.h"

struct address_range {
    uint64_t start, end;
    int preference;
    const void *value;
};

GArray *address_ranges_create(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct address_range));
}

void address_ranges_add(GArray *ranges, uint64_t start, uint64_t end, int preference,
                        const void *value)
{
    struct address_range range = {start, end, preference, value};
    /* The linker moves the code that it discards to address 0. */
    if (start != 0 && start < end)
        g_array_append_val(ranges, range);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct address_range *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return a->preference - b->preference;
}

void address_ranges_sort(GArray *ranges)
{
    g_array_sort(ranges, compare_ranges);
}

const void *address_ranges_find(const GArray *ranges, uint64_t address)
{
    guint low = 0, high = ranges->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(ranges, struct address_range, middle).start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return NULL;
    const struct address_range *range = &g_array_index(ranges, struct address_range, low - 1);
    return address < range->end ? range->value : NULL;
}
