/* What a `hang` finding says. */
#ifndef MPIPROF_HANG_WORDS_H
#define MPIPROF_HANG_WORDS_H

#include "aggregator/findings/finding.h"
#include "aggregator/findings/wait_graph.h"

/* Where the ranks stood, grouped by call and line. The largest group gives the finding's place. */
void hang_say_groups(struct finding *finding, const struct run *run);

/* For whom they waited, and the next step. */
void hang_say_blame(struct finding *finding, const struct facts *facts, enum blame blame,
                    const GArray *culprits);

#endif
