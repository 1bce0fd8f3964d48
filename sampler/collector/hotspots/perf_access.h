/* Whether this user may sample their own processes with perf_event. */
#ifndef MPIPROF_PERF_ACCESS_H
#define MPIPROF_PERF_ACCESS_H

#include "common/error.h"

/* Returns 0 if an unprivileged user can take CPU samples on this machine. Otherwise returns -1,
 * and `error` gives the cause and the setting that mends it. Root gets a plain user's answer. */
int perf_access_check(struct error *error);

/* Puts into words why perf_event_open failed with `number`, given the value of
 * kernel.perf_event_paranoid. The text can follow "not measured, because". Returns -1. */
int perf_access_explain(int number, int paranoid, struct error *error);

/* The value of kernel.perf_event_paranoid, or the kernel's default if it cannot be read. */
int perf_access_paranoid(void);

#endif
