/* How the steps under one salloc share a verdict. No hook of salloc knows the job, so it cannot put
 * one into their environment. It holds a file in memory instead, which ends with it. Where that is
 * out of reach, as on another host, each srun decides for itself. */
#ifndef MPIPROF_MEMO_H
#define MPIPROF_MEMO_H

#include "spank-plugin/verdict.h"

struct memo {
    char key[VERDICT_KEY_SIZE];
    char verdict[VERDICT_TEXT_SIZE]; /* verdict_format() */
};

/* Makes the file, and names it in the environment. */
void memo_offer(void);

/* Returns whether an earlier step has left its verdict. */
bool memo_read(struct memo *memo);

void memo_write(const struct verdict *verdict);

#endif
