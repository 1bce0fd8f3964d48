/* How a job's steps share a verdict. A batch script has it in its environment. No hook of salloc
 * knows the job, so salloc holds a file in memory instead, which ends with it. Where that is out of
 * reach, as on another host, each srun decides for itself. Needs only libc. */
#ifndef MPIPROF_MEMO_H
#define MPIPROF_MEMO_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/plan.h"

#define MEMO_KEY_SIZE 48
#define VERDICT_TEXT_SIZE (PLAN_TEXT_MAX + PATH_MAX + 1)

struct memo {
    const char *key;     /* NULL if nothing was decided */
    const char *verdict; /* verdict_format(); NULL if it was not to profile */
};

enum memo_fit {
    MEMO_OF_OTHER_REQUEST,
    MEMO_OF_OTHER_EXECUTABLE, /* perhaps: the verdict depends on it */
    MEMO_HOLDS,
};

/* Names the job, the request (or NULL), and whether the verdict holds for any executable. */
void memo_key(uint64_t job_id, const char *request, bool any_executable, char key[MEMO_KEY_SIZE]);

enum memo_fit memo_fit(const struct memo *memo, uint64_t job_id, const char *request);

/* In salloc: makes the file, and names it in the environment. */
void memo_offer(void);

/* In srun: fills `memo` if the job has a verdict, and takes that out of the environment. */
void memo_take(struct memo *memo);

/* In srun: leaves a verdict for the later steps under salloc. */
void memo_leave(const struct memo *memo);

/* Whether a file may grow to `bytes`. Past the user's limit, a write would end srun with SIGXFSZ.
 */
bool memo_may_write(size_t bytes);

#endif
