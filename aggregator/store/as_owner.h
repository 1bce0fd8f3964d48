/* How users' folders are worked on: each user's in a child, which root turns into that user. Users
 * can stop their child or make it wait, so no user's turn waits for the end of another's. */
#ifndef MPIPROF_AS_OWNER_H
#define MPIPROF_AS_OWNER_H

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "common/error.h"

/* A user who made many folders still gets one turn. */
struct owner {
    uid_t uid;
    GPtrArray *folders; /* paths; at least one */

    /* What as_owners() leaves. */
    enum {
        OWNER_DONE,
        OWNER_FAILED, /* `error` says why */
        OWNER_SLOW,   /* the work goes on; `error` says so */
    } outcome;
    struct error error;
    GBytes *answer; /* NULL unless the work ran to its end, well or not */
};

/* Whose a folder in the store is. Its user may put something of root's in its place at any time, so
 * this is asked once, and is false for all but a folder, and for one of root's that others may
 * write to. */
bool owner_of(const char *folder, uid_t *uid);

/* Groups `folders` into struct owner, in the order of their names. */
GPtrArray *owners_of(char *const *folders);

/* Runs in the child, and appends to `answer`. Returns 0, or -1 with `error`. */
typedef int owner_task(const struct owner *owner, const void *data, GString *answer,
                       struct error *error);

struct owner_work {
    owner_task *run;
    const void *data;
    unsigned wait_seconds;  /* then the child is left to itself, as OWNER_SLOW */
    unsigned limit_seconds; /* then it is ended */
};

/* Runs the work for each of `owners`, several at once. */
void as_owners(GPtrArray *owners, const struct owner_work *work);

#endif
