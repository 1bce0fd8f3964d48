/* The plan: what one job records, decided once from the user's SPEC and the site's policy.
 * It travels as one line of text. Needs only libc. */
#ifndef MPIPROF_PLAN_H
#define MPIPROF_PLAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

enum plan_mode {
    PLAN_OFF,
    PLAN_FULL,
    PLAN_RATIO,
    PLAN_ADAPTIVE,
    PLAN_RANKS,
};

enum plan_echo {
    PLAN_ECHO_OFF,
    PLAN_ECHO_STDERR,
    PLAN_ECHO_STDOUT,
};

struct plan {
    enum plan_mode mode;
    bool requested; /* the user asked, so a program without MPI is profiled too */

    bool trace;
    uint64_t trace_start_ns;  /* after the end of MPI_Init */
    uint64_t trace_length_ns; /* 0: to the end */
    uint32_t backtrace_depth; /* 0: call sites only */
    enum plan_echo echo;

    uint32_t cpu_samples_hz; /* 0: none */
    bool cpu_samples_hz_given;
    char counters[32]; /* an event set's name, "" for the default, or "off" */
    uint32_t looks_hz;
    char collector_cores[128]; /* a CPU list, or "" */

    uint32_t max_sampled_ranks;
    uint64_t max_trace_per_rank;   /* bytes */
    uint64_t max_scratch_per_node; /* bytes */
};

/* Reads what plan_format() wrote. Allocates nothing. */
int plan_parse(const char *text, struct plan *plan, struct error *error);

/* Writes one line that is safe in an environment variable. Returns -1 if it does not fit. */
int plan_format(const struct plan *plan, char *text, size_t size);

#endif
