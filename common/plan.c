#include "common/plan.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/log.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static const char *const mode_names[] = {"off", "full", "ratio", "adaptive", "ranks"};
static const char hex_digits[] = "0123456789ABCDEF";

enum field_kind {
    FIELD_BOOL,
    FIELD_32,
    FIELD_64,
    FIELD_TEXT,
    FIELD_RANKS,
    FIELD_TIERS,
};

/* The names are stored in bundles: never change what one means. */
static const struct field {
    char name[16];
    enum field_kind kind;
    uint32_t offset;
    uint64_t max; /* the largest value, or the size of a text's buffer */
} fields[] = {
#define FIELD(name, kind, member, max)                                                             \
    {                                                                                              \
        name, kind, offsetof(struct plan, member), max                                             \
    }
#define TEXT_FIELD(name, member) FIELD(name, FIELD_TEXT, member, sizeof((struct plan *)0)->member)
    FIELD("requested", FIELD_BOOL, requested, 1),
    FIELD("ratio", FIELD_64, ratio, SHARE_WHOLE),
    FIELD("factor", FIELD_32, adaptive.factor_milli, PLAN_MAX_FACTOR_MILLI),
    FIELD("min", FIELD_32, adaptive.min, RANK_MAX),
    FIELD("max", FIELD_32, adaptive.max, RANK_MAX),
    FIELD("tiers", FIELD_TIERS, adaptive.tiers, 0),
    FIELD("ranks", FIELD_RANKS, named, 0),
    FIELD("always", FIELD_RANKS, always, 0),
    FIELD("always_last", FIELD_BOOL, always_last, 1),
    FIELD("seeded", FIELD_BOOL, seeded, 1),
    FIELD("seed", FIELD_64, seed, UINT64_MAX),
    FIELD("trace", FIELD_BOOL, trace, 1),
    FIELD("trace_start", FIELD_64, trace_start_ns, INT64_MAX),
    FIELD("trace_length", FIELD_64, trace_length_ns, INT64_MAX),
    FIELD("backtrace", FIELD_32, backtrace_depth, PLAN_MAX_BACKTRACE_DEPTH),
    FIELD("echo", FIELD_32, echo, PLAN_ECHO_STDOUT),
    FIELD("hz", FIELD_32, cpu_samples_hz, PLAN_MAX_HZ),
    FIELD("hz_given", FIELD_BOOL, cpu_samples_hz_given, 1),
    TEXT_FIELD("counters", counters),
    FIELD("looks", FIELD_32, looks_hz, PLAN_MAX_HZ),
    TEXT_FIELD("cores", collector_cores),
    FIELD("uncore", FIELD_BOOL, uncore, 1),
    FIELD("log_level", FIELD_32, log_level, LOG_LEVEL_ERROR),
    TEXT_FIELD("log", log_path),
    TEXT_FIELD("executables", executables),
    FIELD("max_ranks", FIELD_32, max_sampled_ranks, RANK_MAX),
    FIELD("max_trace", FIELD_64, max_trace_per_rank, INT64_MAX),
    FIELD("max_scratch", FIELD_64, max_scratch_per_node, INT64_MAX),
};

void plan_init(struct plan *plan)
{
    memset(plan, 0, sizeof *plan);
    plan->adaptive.factor_milli = 8000;
    plan->adaptive.max = 2048;
    plan->cpu_samples_hz = 100;
    plan->looks_hz = 100;
    plan->log_level = LOG_LEVEL_INFO;
    plan->max_trace_per_rank = UINT64_C(256) << 20;
    plan->max_scratch_per_node = UINT64_C(512) << 20;
}

const char *plan_mode_name(enum plan_mode mode)
{
    return mode_names[mode];
}

bool executable_matches(const char *glob, const char *path)
{
    const char *slash = strrchr(path, '/');
    return fnmatch(glob, slash != NULL && strchr(glob, '/') == NULL ? slash + 1 : path, 0) == 0;
}

bool plan_covers(const struct plan *plan, const char *executable)
{
    char entries[sizeof plan->executables];
    memcpy(entries, plan->executables, sizeof entries);
    char *rest = entries;
    for (const char *entry; (entry = strsep(&rest, "\n")) != NULL;) {
        if (entry[0] != '\0' && executable_matches(entry + 1, executable))
            return entry[0] == '+';
    }
    return true;
}

/* The readers below advance the cursor over what they accept. */

static bool skip(const char **cursor, char expected)
{
    if (**cursor != expected)
        return false;
    (*cursor)++;
    return true;
}

static bool read_number(const char **cursor, uint64_t max, uint64_t *value)
{
    const char *start = *cursor;
    for (*value = 0; **cursor >= '0' && **cursor <= '9'; (*cursor)++) {
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, **cursor - '0', value))
            return false;
    }
    return *cursor > start && *value <= max;
}

static bool insert_range(struct rank_list *list, struct rank_range range)
{
    uint32_t start = 0;
    while (start < list->count && list->ranges[start].last + 1 < range.first)
        start++;
    uint32_t end = start;
    for (; end < list->count && list->ranges[end].first <= range.last + 1; end++) {
        if (list->ranges[end].first < range.first)
            range.first = list->ranges[end].first;
        if (list->ranges[end].last > range.last)
            range.last = list->ranges[end].last;
    }
    if (start == end && list->count == RANK_LIST_MAX_RANGES)
        return false;
    memmove(list->ranges + start + 1, list->ranges + end, (list->count - end) * sizeof range);
    list->ranges[start] = range;
    list->count += 1 - (end - start);
    return true;
}

static int read_ranks(const char **cursor, struct rank_list *list, struct error *error)
{
    do {
        uint64_t first = 0;
        bool good = read_number(cursor, RANK_MAX, &first);
        uint64_t last = first;
        if (!good || (skip(cursor, '-') && !read_number(cursor, RANK_MAX, &last)))
            return error_set(error, "ranks are numbers up to %d, as in 0+17+100-131", RANK_MAX);
        if (last < first)
            return error_set(error, "the range %" PRIu64 "-%" PRIu64 " runs backwards", first,
                             last);
        if (!insert_range(list, (struct rank_range){first, last}))
            return error_set(error, "more than %d separate ranges of ranks", RANK_LIST_MAX_RANGES);
    } while (skip(cursor, '+'));
    return 0;
}

int rank_list_add(struct rank_list *list, const char *text, struct error *error)
{
    if (read_ranks(&text, list, error) != 0)
        return -1;
    return *text == '\0' ? 0 : error_set(error, "ranks are joined by '+', as in 0+17+100-131");
}

static bool read_tiers(const char **cursor, struct tier_list *list)
{
    list->count = 0;
    do {
        uint64_t up_to, ranks, share;
        if (list->count == PLAN_MAX_TIERS || !read_number(cursor, RANK_MAX, &up_to) ||
            !skip(cursor, '/') || !read_number(cursor, RANK_MAX, &ranks) || !skip(cursor, '/') ||
            !read_number(cursor, SHARE_WHOLE, &share))
            return false;
        list->tiers[list->count++] = (struct tier){up_to, ranks, share};
    } while (skip(cursor, '+'));
    return true;
}

static int read_hex_digit(const char **cursor)
{
    const char *digit = memchr(hex_digits, **cursor, sizeof hex_digits - 1);
    if (digit == NULL)
        return -1;
    (*cursor)++;
    return (int)(digit - hex_digits);
}

static bool read_text(const char **cursor, char *text, size_t size)
{
    memset(text, 0, size);
    for (size_t length = 0; **cursor != ':' && **cursor != '\0'; length++) {
        int byte = (unsigned char)*(*cursor)++;
        if (byte == '%') {
            int high = read_hex_digit(cursor), low = read_hex_digit(cursor);
            byte = high < 0 || low < 0 ? 0 : high * 16 + low;
        }
        if (byte == 0 || length + 1 == size)
            return false;
        text[length] = (char)byte;
    }
    return true;
}

static bool read_field(const char **cursor, const struct field *field, struct plan *plan)
{
    void *member = (char *)plan + field->offset;
    uint64_t value = 0;
    bool good = field->kind > FIELD_64 || read_number(cursor, field->max, &value);
    switch (field->kind) {
    case FIELD_BOOL:
        *(bool *)member = value != 0;
        return good;
    case FIELD_32:
        *(uint32_t *)member = (uint32_t)value;
        return good;
    case FIELD_64:
        *(uint64_t *)member = value;
        return good;
    case FIELD_TEXT:
        return read_text(cursor, member, field->max);
    case FIELD_RANKS:
        return read_ranks(cursor, member, NULL) == 0;
    case FIELD_TIERS:
        return read_tiers(cursor, member);
    }
    return false;
}

static bool skip_name(const char **cursor, const char *name)
{
    size_t length = strcspn(*cursor, ":=");
    if (strncmp(*cursor, name, length) != 0 || name[length] != '\0')
        return false;
    *cursor += length;
    return true;
}

int plan_parse(const char *text, struct plan *plan, struct error *error)
{
    plan_init(plan);
    size_t mode = 0;
    while (mode < COUNT_OF(mode_names) && !skip_name(&text, mode_names[mode]))
        mode++;
    if (mode == COUNT_OF(mode_names))
        return error_set(error, "the plan starts with '%.40s', which is no mode", text);
    while (*text != '\0') {
        const char *start = text;
        size_t index = skip(&text, ':') ? 0 : COUNT_OF(fields);
        while (index < COUNT_OF(fields) && !skip_name(&text, fields[index].name))
            index++;
        if (index == COUNT_OF(fields) || !skip(&text, '=') ||
            !read_field(&text, &fields[index], plan))
            return error_set(error, "the plan is damaged, or of a newer mpiprof, at '%.40s'",
                             start);
    }
    plan->mode = (enum plan_mode)mode;
    return 0;
}

struct output {
    char *text;
    size_t size, length; /* length >= size once something did not fit */
};

__attribute__((format(printf, 2, 3))) static void put(struct output *out, const char *format, ...)
{
    if (out->length >= out->size)
        return;
    va_list arguments;
    va_start(arguments, format);
    out->length += vsnprintf(out->text + out->length, out->size - out->length, format, arguments);
    va_end(arguments);
}

static void put_ranks(struct output *out, const struct rank_list *list)
{
    put(out, "%s", "");
    for (uint32_t i = 0; i < list->count; i++) {
        put(out, i > 0 ? "+%u" : "%u", list->ranges[i].first);
        if (list->ranges[i].last > list->ranges[i].first)
            put(out, "-%u", list->ranges[i].last);
    }
}

int rank_list_format(const struct rank_list *list, char *text, size_t size)
{
    struct output out = {text, size, 0};
    put_ranks(&out, list);
    return out.length < size ? (int)out.length : -1;
}

/* Launchers pass variables through shells, so all but the plainest characters are escaped. */
static void put_text(struct output *out, const char *text)
{
    for (; *text != '\0'; text++) {
        bool plain = (*text >= 'a' && *text <= 'z') || (*text >= 'A' && *text <= 'Z') ||
                     (*text >= '-' && *text <= '9') || *text == '_';
        put(out, plain ? "%c" : "%%%02X", (unsigned char)*text);
    }
}

/* A number's value; for the other kinds, 0 if they are empty. */
static uint64_t field_value(const struct field *field, const struct plan *plan)
{
    const void *member = (const char *)plan + field->offset;
    switch (field->kind) {
    case FIELD_BOOL:
        return *(const bool *)member;
    case FIELD_64:
        return *(const uint64_t *)member;
    case FIELD_TEXT:
        return *(const unsigned char *)member;
    default: /* both kinds of list start with their count */
        return *(const uint32_t *)member;
    }
}

static void put_field(struct output *out, const struct field *field, const struct plan *plan)
{
    const void *member = (const char *)plan + field->offset;
    put(out, ":%s=", field->name);
    if (field->kind == FIELD_TEXT) {
        put_text(out, member);
    } else if (field->kind == FIELD_RANKS) {
        put_ranks(out, member);
    } else if (field->kind == FIELD_TIERS) {
        const struct tier_list *list = member;
        for (const struct tier *tier = list->tiers; tier < list->tiers + list->count; tier++)
            put(out, "%s%u/%u/%" PRIu64, tier > list->tiers ? "+" : "", tier->up_to, tier->ranks,
                tier->share);
    } else {
        put(out, "%" PRIu64, field_value(field, plan));
    }
}

int plan_format(const struct plan *plan, char *text, size_t size)
{
    struct plan defaults;
    plan_init(&defaults);
    struct output out = {text, size, 0};
    put(&out, "%s", mode_names[plan->mode]);
    /* Defaults other than 0 are written too, so that a stored plan outlives a change to them. */
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        if (field_value(field, plan) != 0 || field_value(field, &defaults) != 0)
            put_field(&out, field, plan);
    }
    return out.length < size ? 0 : -1;
}
