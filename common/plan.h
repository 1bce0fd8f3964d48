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

#define PLAN_TEXT_MAX 12288 /* plan_format() never needs more */
#define PLAN_MAX_BACKTRACE_DEPTH 128
#define PLAN_MAX_HZ 10000
#define PLAN_MAX_TIERS 16
#define PLAN_MAX_FACTOR_MILLI 10000000
#define RANK_LIST_MAX_RANGES 128
#define RANK_MAX INT32_MAX

/* Shares are exact decimal fractions: this is 100%. */
#define SHARE_DECIMALS 17
#define SHARE_WHOLE UINT64_C(10000000000000000000)

/* Ascending ranges, with a gap between each and the next. */
struct rank_list {
    uint32_t count;
    struct rank_range {
        uint32_t first, last;
    } ranges[RANK_LIST_MAX_RANGES];
};

/* What `adaptive` samples of N ranks: the first tier that holds N, or if there is none,
 * ceil(factor x sqrt N) kept between min and max. */
struct adaptive_curve {
    uint32_t factor_milli;
    uint32_t min, max;
    struct tier_list {
        uint32_t count;
        struct tier {
            uint32_t up_to; /* ascending */
            uint32_t ranks; /* 0: take `share` of them */
            uint64_t share;
        } tiers[PLAN_MAX_TIERS];
    } tiers;
};

struct plan {
    enum plan_mode mode;
    bool requested; /* the user asked, so a program without MPI is profiled too */

    /* Read these through policies/rank_choice.h. */
    uint64_t ratio; /* of SHARE_WHOLE */
    struct adaptive_curve adaptive;
    struct rank_list named;
    struct rank_list always;
    bool always_last;
    bool seeded;
    uint64_t seed;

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

    bool uncore;        /* the site allows counters that cover the whole node */
    uint32_t log_level; /* enum log_level */
    char log_path[256]; /* for log_open(), as the job's user; "" for none */

    /* Rules on executables that were unknown when the plan was made: see plan_covers(). Globs,
     * each after '+' (profile) or '-' (leave alone) and before a newline. */
    char executables[1024];

    uint32_t max_sampled_ranks;    /* 0: no limit */
    uint64_t max_trace_per_rank;   /* bytes */
    uint64_t max_scratch_per_node; /* bytes */
};

/* Sets every field to its default, and the mode to PLAN_OFF. */
void plan_init(struct plan *plan);

/* Reads what plan_format() wrote: a mode, then ":field=value" for any fields, as in
 * "full:trace=1:hz=0". Others keep their defaults. Allocates nothing. */
int plan_parse(const char *text, struct plan *plan, struct error *error);

/* Writes one line that is safe in an environment variable. Returns -1 if it does not fit. */
int plan_format(const struct plan *plan, char *text, size_t size);

/* The mode's word in a SPEC. */
const char *plan_mode_name(enum plan_mode mode);

/* False if the site's rules leave this program alone: its process is to record nothing. */
bool plan_covers(const struct plan *plan, const char *executable);

/* A glob with a slash is for the whole path, any other for the last part. */
bool executable_matches(const char *glob, const char *path);

/* Adds ranks written as "0+17+100-131", in any order, to `list`. */
int rank_list_add(struct rank_list *list, const char *text, struct error *error);

/* Writes the list in that form. Returns the length, or -1 if it does not fit. */
int rank_list_format(const struct rank_list *list, char *text, size_t size);

#endif
