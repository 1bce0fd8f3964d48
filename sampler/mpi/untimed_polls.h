/* A short way for the commonest poll of all: one that is not timed, names at most one request, and
 * finds nothing. The entry point takes it itself, with no decoder in between. It puts aside in
 * memory what is needed if the poll does find something; the decoder's second half then runs. */
#ifndef MPIPROF_UNTIMED_POLLS_H
#define MPIPROF_UNTIMED_POLLS_H

#include "sampler/mpi/completion.h"
#include "sampler/mpi/polls.h"

struct untimed_poll {
    struct site *site;
    word arguments[5];
    uint32_t handle[2];
    uint64_t moment;
    struct status status;
};

/* Returns false, with nothing changed, if the open call must go the long way. */
static inline bool untimed_poll_begin(struct untimed_poll *poll, struct thread *thread, uint32_t id)
{
    struct site *site = site_if_same_as_last(thread, id);
    if (UNLIKELY(site == NULL) || UNLIKELY(site->untimed_polls == 0))
        return false;
    site->untimed_polls--;
    poll->site = site;
    return true;
}

static inline bool untimed_poll_can_follow(word count, word requests)
{
    return LIKELY((int)count == 1) && LIKELY(requests != 0);
}

/* Returns the status that MPI is to be given. */
static inline word untimed_poll_follow(struct untimed_poll *poll, word requests, word status)
{
    /* A handle of either size, without a branch. */
    memcpy(&poll->handle[0], (const char *)requests, 4);
    memcpy(&poll->handle[1], (const char *)requests + abi.handle_size - 4, 4);
    poll->moment = requests_now();
    return status == abi.status_ignore ? (word)&poll->status : status;
}

/* Counts the poll if it found nothing. `found` is as for poll_end(). */
static inline bool untimed_poll_failed(const struct untimed_poll *poll, word result, word found)
{
    if (UNLIKELY((int)result != 0) || UNLIKELY(*(const int *)found != 0))
        return false;
    struct site_figures *figures = poll->site->figures;
    figures->count++;
    figures->failed_polls++;
    return true;
}

/* These two set up what the long way would have by now. */
static inline void untimed_poll_resume(struct call *call, const struct untimed_poll *poll,
                                       uint32_t id)
{
    call_prepare(call, poll->site->owner, id, TRAIT_PLAIN, false);
    call->site = poll->site;
    call->start = call->end = 0;
}

static inline struct batch untimed_poll_batch(const struct untimed_poll *poll, word requests,
                                              word statuses, enum status_count status_count)
{
    return (struct batch){.requests = requests,
                          .copy = (word)poll->handle,
                          .statuses = statuses,
                          .count = 1,
                          .moment = poll->moment,
                          .status_count = status_count};
}

#endif
