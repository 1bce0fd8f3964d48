/* The live ranks of a node, as the watching collector keeps them. */
#ifndef MPIPROF_ROSTER_H
#define MPIPROF_ROSTER_H

#include "sampler/collector/pace.h"
#include "sampler/collector/probe_list.h"

struct roster {
    struct probe_node node;
    struct probe_list *probes;
    struct pace *pace;
    GPtrArray *ranks;
    GHashTable *known;      /* id -> its entry in `ranks`, or NULL for a file that cannot be read */
    uint64_t next_check_at; /* for roster_check() */
    unsigned next_to_locate;
    unsigned unpacked; /* counts ended ranks; the caller may reset it */
};

/* The strings and the pace must outlast the roster, which must not move. */
void roster_start(struct roster *roster, const char *folder, const char *name, const char *results,
                  struct pace *pace);

/* Call it once no rank is left. */
void roster_stop(struct roster *roster);

/* Takes on the rank file with that id, unless it is known. */
void roster_add(struct roster *roster, const char *id, uint64_t now);

/* Notes that this rank may have ended. */
void roster_suspect(struct roster *roster, const char *id, uint64_t now);

/* Lets go of the suspected ranks that have ended. */
void roster_check(struct roster *roster, uint64_t now);

/* Adds all new ranks of the folder and lets go of all that have ended. */
void roster_sweep(struct roster *roster, uint64_t now);

void roster_look(struct roster *roster, const struct look *look);

/* The slower work, for a few times a second: progress, and the tick rate. */
void roster_survey(struct roster *roster, uint64_t now);

#endif
