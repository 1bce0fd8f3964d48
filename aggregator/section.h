/* A section is a plug-in of the aggregator: it reads its own bundle records, adds keys to each
 * run of the report, and prints them in the text report. It defines
 * `const struct section NAME_section` and adds NAME to `sections` in its module.am.
 * Every function may be NULL. */
#ifndef MPIPROF_SECTION_H
#define MPIPROF_SECTION_H

#include <jansson.h>

#include "aggregator/model.h"
#include "common/bundle.h"

/* Sections describe a run in this order, and those of one order by name. */
enum section_order {
    SECTION_ORDER_HOTSPOTS = 10,
    SECTION_ORDER_COUNTERS = 20,
    SECTION_ORDER_PLACEMENT = 30,
    SECTION_ORDER_WAITS = 40,
    SECTION_ORDER_FINDINGS = 100, /* sees all that the others wrote; printed at the top */
};

/* What the text report is showing. Its pointers are into the report document. */
struct text_view {
    json_t *job;
    json_t *run;
    json_t *executable;  /* with --exe: its row of `executables`; else NULL */
    const char *node;    /* with --node: the host; else NULL */
    json_t *rank;        /* with --rank: its row of `per_rank`; else NULL */
    json_t *rank_detail; /* with --rank: its row of `rank_details`, if it has one */
    bool all;            /* --all: whole tables. Else the summary must fit a screen: 0 to 6 lines */
};

struct section {
    const char *name;
    enum section_order order;

    /* Returns the section's state. The job's runs and ranks are known, but not their figures. */
    void *(*create)(struct job *job);
    void (*destroy)(void *state);

    /* Is offered every record, node by node and in the order of the file. It calls bundle_decode()
     * for the ids that it wants and returns 0 for the others. `rank` is that of the frame's last
     * BUNDLE_RANK record, or NULL before the first; processes that are in no run are left out.
     * The reader is job->reader. An error goes to job.problems, and reading goes on. */
    int (*read)(void *state, struct node *node, struct rank *rank, struct bundle_reader *reader,
                int id, struct error *error);

    /* Adds keys to `json`, which holds the run as docs/report-format.md gives it, without the long
     * arrays (read run->ranks for those). `job_json` is the document's `job`, without its sums. */
    void (*describe)(void *state, struct run *run, json_t *json, json_t *job_json);

    /* Appends `,"key":value` members to a row of `per_rank`, after `describe`. It is text because
     * it runs for a million ranks: see json_append_number() and its like in json.h. */
    void (*append_to_rank)(void *state, const struct rank *rank, GString *row);

    /* Adds keys to a sampled rank's row of `rank_details`, after `describe`. */
    void (*describe_rank)(void *state, const struct rank *rank, json_t *detail);

    /* Appends lines to the text report, from the document alone. A block starts with an empty
     * line and a heading; see render/text_table.h. The keys may be absent from an older report. */
    void (*print)(const struct text_view *view, GString *out);
};

/* The registered sections, in order, and then NULL. */
const struct section *const *sections_in_order(void);

/* Adds to a run's `not_measured`, to be read as "WHAT not measured, because BECAUSE". */
void run_not_measured(json_t *run_json, const char *what, const char *because_format, ...)
    G_GNUC_PRINTF(3, 4);

/* Adds a path to a run's `binaries_without_debug_info`, once. */
void run_lacks_debug_info(json_t *run_json, const char *path);

/* Whether a binary lies where the distribution's packages do, so that its user cannot rebuild it.
 */
bool path_is_of_system(const char *path);

#endif
