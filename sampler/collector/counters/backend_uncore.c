#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "sampler/collector/counters/uncore.h"

#define ANSWER_TIMEOUT_US 500000

struct uncore_counting {
    const struct event_set *set;
    uint64_t events;
    uint64_t opened_at, read_at;
    struct reading first[EVENT_LIMIT], last[EVENT_LIMIT];
};

socklen_t uncore_address(uid_t uid, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length =
        snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "mpiprof-uncore.%u", uid);
    return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

/* Anyone can take an abstract name, so only a socket that root listens on is believed. */
static size_t receive(struct uncore_answer answers[EVENT_LIMIT])
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return 0;
    struct timeval timeout = {.tv_usec = ANSWER_TIMEOUT_US};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    struct sockaddr_un address;
    socklen_t length = uncore_address(getuid(), &address);
    struct ucred peer;
    socklen_t peer_size = sizeof peer;
    ssize_t size = 0;
    if (connect(fd, (struct sockaddr *)&address, length) == 0 &&
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) == 0 && peer.uid == 0)
        size = recv(fd, answers, EVENT_LIMIT * sizeof *answers, 0);
    close(fd);
    return MAX(size, 0) / sizeof *answers;
}

/* Returns the events that were in the answer. */
static uint64_t ask(const struct event_set *set, struct reading readings[EVENT_LIMIT])
{
    struct uncore_answer answers[EVENT_LIMIT];
    size_t count = receive(answers);
    uint64_t answered = 0;
    for (size_t a = 0; a < count; a++) {
        for (unsigned i = 0; i < set->event_count; i++) {
            if (strncmp(answers[a].key, set->events[i].key, sizeof answers[a].key) == 0) {
                readings[i] = answers[a].reading;
                answered |= 1ULL << i;
            }
        }
    }
    return answered;
}

void uncore_plan(struct event_set *set, bool site_allows)
{
    struct reading readings[EVENT_LIMIT];
    uint64_t answered = site_allows ? ask(set, readings) : 0;
    const char *why = "the kernel lacks the uncore PMU for it";
    if (!site_allows)
        why = "the site's policy does not enable uncore counters";
    else if (answered == 0)
        why = "the job does not have the node alone, or the kernel offers no uncore PMU";
    event_set_refuse(set, event_set_select(set, EVENT_UNCORE) & ~answered, why);
}

static void *uncore_open(const struct event_set *set, uint64_t events,
                         struct counted_process process, struct error *error)
{
    (void)process;
    g_autofree struct uncore_counting *counting = g_new0(struct uncore_counting, 1);
    counting->set = set;
    counting->events = events;
    if ((ask(set, counting->first) & events) != events) {
        error_set(error, "mpiprof-uncore does not answer");
        return NULL;
    }
    memcpy(counting->last, counting->first, sizeof counting->last);
    counting->opened_at = counting->read_at = clock_monotonic_ns();
    return g_steal_pointer(&counting);
}

static void uncore_read(void *state, struct reading readings[EVENT_LIMIT])
{
    struct uncore_counting *counting = state;
    bool answered = ask(counting->set, counting->last) != 0;
    uint64_t now = clock_monotonic_ns();
    if (answered)
        counting->read_at = now;
    /* If the helper has gone, the time since then was not counted. */
    double stretch = (double)(now - counting->opened_at) /
                     (double)MAX(counting->read_at - counting->opened_at, 1);
    for (unsigned i = 0; i < counting->set->event_count; i++) {
        const struct reading *first = &counting->first[i], *last = &counting->last[i];
        if (!has_event(counting->events, i))
            continue;
        readings[i].enabled_ns = 1;
        if (last->enabled_ns <= first->enabled_ns || last->value < first->value)
            continue;
        readings[i].value = last->value - first->value;
        readings[i].enabled_ns =
            (uint64_t)((double)(last->enabled_ns - first->enabled_ns) * stretch);
        readings[i].running_ns = last->running_ns - first->running_ns;
    }
}

const struct backend uncore_backend = {uncore_open, uncore_read, g_free};
