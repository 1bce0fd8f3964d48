#include "sampler/collector/cpu_set.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#define SET_BYTES sizeof(struct cpu_set)

void cpu_set_add(struct cpu_set *set, int cpu)
{
    CPU_SET_S(cpu, SET_BYTES, set->bits);
}

bool cpu_set_has(const struct cpu_set *set, int cpu)
{
    return CPU_ISSET_S(cpu, SET_BYTES, set->bits);
}

unsigned cpu_set_count(const struct cpu_set *set)
{
    return (unsigned)CPU_COUNT_S(SET_BYTES, set->bits);
}

void cpu_set_add_all(struct cpu_set *set, const struct cpu_set *others)
{
    CPU_OR_S(SET_BYTES, set->bits, set->bits, others->bits);
}

bool cpu_set_includes(const struct cpu_set *set, const struct cpu_set *part)
{
    struct cpu_set both;
    CPU_AND_S(SET_BYTES, both.bits, set->bits, part->bits);
    return CPU_EQUAL_S(SET_BYTES, both.bits, part->bits);
}

bool cpu_set_overlaps(const struct cpu_set *set, const struct cpu_set *other)
{
    struct cpu_set both;
    CPU_AND_S(SET_BYTES, both.bits, set->bits, other->bits);
    return cpu_set_count(&both) > 0;
}

int cpu_set_next(const struct cpu_set *set, int cpu)
{
    const unsigned long *words = (const unsigned long *)set->bits;
    const int word_bits = 8 * sizeof *words;
    for (cpu++; cpu < CPU_LIMIT; cpu += word_bits - cpu % word_bits) {
        unsigned long rest = words[cpu / word_bits] >> cpu % word_bits;
        if (rest != 0)
            return cpu + __builtin_ctzl(rest);
    }
    return -1;
}

static unsigned long read_number(const char *text, char **rest)
{
    return strtoul(text, rest, g_str_has_prefix(text, "0x") ? 16 : 10);
}

struct cpu_set cpu_set_parse(const char *list)
{
    struct cpu_set set = {0};
    for (char *rest; g_ascii_isdigit(*list); list = rest + (*rest == ',')) {
        unsigned long first = read_number(list, &rest);
        unsigned long last = first;
        if (*rest == '-')
            last = g_ascii_isdigit(*++rest) ? read_number(rest, &rest) : CPU_LIMIT;
        for (unsigned long cpu = first; cpu <= last && cpu < CPU_LIMIT; cpu++)
            cpu_set_add(&set, (int)cpu);
    }
    return set;
}

void cpu_set_format(const struct cpu_set *set, char *list, size_t size)
{
    size_t length = 0;
    for (int first, last = -1; (first = cpu_set_next(set, last)) >= 0;) {
        for (last = first; cpu_set_has(set, last + 1);)
            last++;
        size_t added = g_snprintf(list + length, size - length, first == last ? "%s%d" : "%s%d-%d",
                                  length > 0 ? "," : "", first, last);
        if (added >= size - length)
            break;
        length += added;
    }
    list[length] = '\0';
}

struct cpu_set cpu_set_of_thread(pid_t thread)
{
    struct cpu_set set = {0};
    sched_getaffinity(thread, SET_BYTES, set.bits);
    return set;
}

bool cpu_set_bind(const struct cpu_set *set)
{
    return sched_setaffinity(0, SET_BYTES, set->bits) == 0;
}

struct cpu_set cpu_set_unbind(void)
{
    struct cpu_set all;
    memset(&all, 0xff, sizeof all);
    cpu_set_bind(&all);
    return cpu_set_of_thread(0);
}
