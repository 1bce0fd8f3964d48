/* The one error convention: a function returns -1 or NULL and explains itself in a struct error. */
#ifndef MPIPROF_ERROR_H
#define MPIPROF_ERROR_H

struct error {
    char text[1024]; /* for a person: no "mpiprof:" prefix, no final newline */
};

/* Fills `error`, which may be NULL, and returns -1. "%m" works, errno is kept, and error->text
 * may be among the arguments, to put context before it. */
int error_set(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
