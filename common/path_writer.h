/* Who, apart from root, decides what a path leads to. Needs only libc. */
#ifndef MPIPROF_PATH_WRITER_H
#define MPIPROF_PATH_WRITER_H

#include <stdbool.h>
#include <sys/types.h>

/* Root owns every part, but lets others write to one. */
#define PATH_WRITER_MANY ((uid_t)-1)

struct path_writer {
    uid_t uid;    /* of the last part that is not root's; 0 if there is no such writer */
    bool at_link; /* the search ended at a link that a user could have made */
};

/* Looks at each part of `path`, opens none for reading, and follows only root's links. Fails with
 * errno if a part is missing or hidden before any writer is found. */
int path_writer_find(const char *path, struct path_writer *writer);

#endif
