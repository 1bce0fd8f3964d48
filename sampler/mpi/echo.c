#include "sampler/mpi/echo.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "sampler/mpi/comms.h"
#include "sampler/preload/arena.h"
#include "sampler/preload/process.h"

static char *append_partner(char *end, int32_t partner)
{
    static const char names[][8] = {[-PEER_NONE] = "none",
                                    [-PEER_ANY] = "any",
                                    [-PEER_OUTSIDE] = "outside",
                                    [-PEER_UNKNOWN] = "unknown"};
    return end + (partner >= 0 ? sprintf(end, " partner=%d", partner)
                               : sprintf(end, " partner=%s", names[-partner]));
}

static void echo(struct thread *thread, const char *verb, uint32_t call, word count, word peer,
                 word tag, word comm)
{
    if (thread->muted)
        return;
    int saved_errno = errno;
    char line[192];
    char *end =
        line + sprintf(line, "mpiprof: rank %d: %s %s", arena->rank, verb, call_info(call)->name);
    if (count != NO_ARGUMENT)
        end += sprintf(end, " count=%" PRId64, (int64_t)count);
    if (tag != NO_ARGUMENT)
        end +=
            (int)tag == abi.any_tag ? sprintf(end, " tag=any") : sprintf(end, " tag=%d", (int)tag);
    if (peer != NO_ARGUMENT)
        end = append_partner(end, comm_peer_before_call(thread, comm, (int)peer));
    *end++ = '\n';
    int fd = process.plan.echo == PLAN_ECHO_STDOUT ? STDOUT_FILENO : STDERR_FILENO;
    (void)!write(fd, line, (size_t)(end - line));
    errno = saved_errno;
}

COLD void echo_begin(struct thread *thread, uint32_t call, word count, word peer, word tag,
                     word comm)
{
    echo(thread, "start", call, count, peer, tag, comm);
}

COLD void echo_end(struct thread *thread, uint32_t call, word count, word peer, word tag, word comm)
{
    echo(thread, "end", call, count, peer, tag, comm);
}
