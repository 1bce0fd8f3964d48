/* Sets of CPUs or NUMA nodes by the kernel's numbers, and its lists of them, such as "0-3,8". */
#ifndef MPIPROF_CPU_SET_H
#define MPIPROF_CPU_SET_H

#include <sched.h>
#include <stdbool.h>
#include <sys/types.h>

#define CPU_LIMIT 8192

/* All zeros is the empty set. */
struct cpu_set {
    cpu_set_t bits[CPU_LIMIT / CPU_SETSIZE];
};

/* Numbers outside 0 to CPU_LIMIT - 1 are never members. */
void cpu_set_add(struct cpu_set *set, int cpu);
bool cpu_set_has(const struct cpu_set *set, int cpu);

unsigned cpu_set_count(const struct cpu_set *set);
void cpu_set_add_all(struct cpu_set *set, const struct cpu_set *others);
bool cpu_set_includes(const struct cpu_set *set, const struct cpu_set *part);
bool cpu_set_overlaps(const struct cpu_set *set, const struct cpu_set *other);

/* The least member above `cpu`, or -1. Start from -1. */
int cpu_set_next(const struct cpu_set *set, int cpu);

/* Reads as far as `list` is one. Numbers may be hexadecimal, as "0x48"; "8-" has no end. */
struct cpu_set cpu_set_parse(const char *list);

/* A list that does not fit ends with its last whole range. */
void cpu_set_format(const struct cpu_set *set, char *list, size_t size);

/* Where a thread (0: the caller) may run; empty if it is gone. */
struct cpu_set cpu_set_of_thread(pid_t thread);

/* Keeps the calling thread to those of `set` that its cpuset allows. Fails if there is none. */
bool cpu_set_bind(const struct cpu_set *set);

/* Frees the calling thread of its binding, and returns the CPUs that its cpuset allows. */
struct cpu_set cpu_set_unbind(void);

#endif
