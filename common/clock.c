#include "common/clock.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static uint64_t read_ns(clockid_t id)
{
    struct timespec now;
    clock_gettime(id, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

uint64_t clock_monotonic_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

enum clock_kind clock_choose(void)
{
    char sources[256] = "";
    int fd = open("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                  O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        (void)!read(fd, sources, sizeof sources - 1);
        close(fd);
    }
#if defined(__x86_64__)
    /* The kernel drops a TSC that drifts between cores or changes its rate from this list. */
    if (strncmp(sources, "tsc ", 4) == 0 || strstr(sources, " tsc ") != NULL)
        return CLOCK_KIND_CYCLES;
#elif defined(__aarch64__)
    if (strstr(sources, "arch_sys_counter") != NULL)
        return CLOCK_KIND_CYCLES;
#endif
    return CLOCK_KIND_MONOTONIC;
}

struct clock_anchor clock_anchor_take(enum clock_kind kind)
{
    /* An interrupt between the readings would skew the anchor: keep the tightest of a few. */
    struct clock_anchor best = {0};
    uint64_t best_span = UINT64_MAX;
    for (int attempt = 0; attempt < 5; attempt++) {
        uint64_t before = clock_ticks(kind);
        uint64_t monotonic = read_ns(CLOCK_MONOTONIC);
        uint64_t realtime = read_ns(CLOCK_REALTIME);
        uint64_t span = clock_ticks(kind) - before;
        if (span < best_span) {
            best_span = span;
            uint64_t ticks = kind == CLOCK_KIND_CYCLES ? before + span / 3 : monotonic;
            best = (struct clock_anchor){ticks, monotonic, realtime};
        }
    }
    return best;
}
