/* A finding, and what rules use to make one. docs/findings.md gives the JSON. */
#ifndef MPIPROF_FINDING_H
#define MPIPROF_FINDING_H

#include <jansson.h>

#include "aggregator/model.h"
#include "aggregator/rank_set.h"

/* What the rules know of a run. */
struct facts {
    const struct run *run;
    const json_t *json; /* as the other sections left it */
    double cores, rank_seconds;

    /* The most MPI time, summed over the ranks, that unequal amounts of work can account for. */
    double imbalance_seconds;

    double longest_compute_seconds; /* of any rank */
    double longest_call_seconds;    /* that returned, on a sampled rank that did not finish; or 0 */

    /* By rank.index, for ranks that did not finish: the CPU time since MPI_Init, or NAN. */
    const float *cpu_seconds; /* may be NULL */

    /* If this is the first of several tasks of one launch that each were a world of their own: */
    unsigned singletons;
    double singleton_core_seconds;
};

struct finding {
    char *title, *text, *advice;
    GArray *ranks; /* int32_t, ascending */
    double rank_count;
    const char *call, *function, *file; /* borrowed from the model or the JSON */
    unsigned line;
    double core_seconds, share; /* NAN if they cannot be measured */
    const char *explains;       /* if not NULL, in place of what its rule explains */
    json_t *evidence;
    json_t *moment; /* may be NULL */
};

/* A loss below this share of a run is no finding. */
#define FINDING_SHARE 0.10

/* A cause explains a symptom if at least this much of the symptom's cost is its own. */
#define EXPLAINED_SHARE 0.6

/* A program with fewer calls has no steps or phases to compare. */
#define CALLS_OF_A_LOOP 10

/* It surely had next to no CPU in the stretch, up to its end, in which it made no MPI call. */
bool rank_was_asleep(const struct facts *facts, const struct rank *rank);

double longest_compute_seconds(const GPtrArray *ranks);

/* Mending an executable that waits for another one anyway would gain nothing. */
bool executable_holds_up_run(const struct facts *facts, const struct executable *executable);

struct finding *finding_create(const char *title_format, ...) G_GNUC_PRINTF(1, 2);
void finding_destroy(struct finding *finding);

/* Adds to the text. */
void finding_say(struct finding *finding, const char *format, ...) G_GNUC_PRINTF(2, 3);
void finding_advise(struct finding *finding, const char *format, ...) G_GNUC_PRINTF(2, 3);
void finding_add_evidence(struct finding *finding, const char *key, double value);

/* That share of the run's core-hours is at stake. */
void finding_set_share(struct finding *finding, const struct facts *facts, double share);

/* Takes a reference to `ranks`, and sorts them. */
void finding_set_ranks(struct finding *finding, GArray *ranks);
void finding_set_ranks_from_json(struct finding *finding, const json_t *ranks);

/* From a row with function, file, line and perhaps call. `row` may be NULL. */
void finding_set_place(struct finding *finding, const json_t *row);

/* Adds " The costliest is CALL in FUNCTION (FILE:LINE)." if the call is known. */
void finding_say_place(struct finding *finding);

/* Says so, with a further next step, if the run was killed while `rank` was in one long step. */
void finding_say_if_cut_short(struct finding *finding, const struct rank *rank);

json_t *finding_describe(const struct finding *finding, const char *kind);

/* "rank 3", "ranks 0-3,7", or "300 ranks (0-3,7,...)". `count` may exceed ranks->len. */
struct rank_words {
    char text[96];
};
struct rank_words ranks_in_words(const GArray *ranks, double count, bool capital);

#endif
