/* Runs a program so that neither it nor the caller's parent can tell that there is a process in
 * between: same descriptors, process group and signal settings, and each signal exactly once. */
#ifndef MPIPROF_CHILD_H
#define MPIPROF_CHILD_H

#include <stddef.h>

/* Prints the cause and returns the shell's exit code for it if the program cannot be started. */
int child_exec(char **argv, char **environment);

/* Before child_run(): calls `work` in a process of its own and copies back the `size` bytes at
 * `data`, at most PIPE_BUF. Returns -1 if that takes over `seconds`. The process may then linger,
 * so the caller must not exec. */
int child_attempt(void (*work)(void *data), void *data, size_t size, int seconds);

/* Returns the wait status. Signals stay blocked afterwards, so that none changes the outcome. */
int child_run(char **argv, char **environment);

/* After child_run(): calls `work` in a process of its own, whose crash or stall cannot change the
 * outcome either. Gives it up after `seconds`, or when a signal asks the caller to end. Returns 0
 * if `work` returned. */
int child_finish(void (*work)(void *data), void *data, int seconds);

/* Ends the calling process the way that the wait status says. */
_Noreturn void child_end_like(int status);

#endif
