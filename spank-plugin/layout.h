/* What a step's command line and allocation say about its tasks. Needs no Slurm. */
#ifndef MPIPROF_LAYOUT_H
#define MPIPROF_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

/* Whether `program` is one with which mpirun starts ranks, and so is no rank itself. */
bool layout_is_launcher(const char *program);

/* Whether `rank` is the lowest that runs its program. `configuration` is the text of a --multi-prog
 * file; for any other text the answer is false. */
bool layout_is_first_of_program(const char *configuration, uint32_t rank);

/* Whether `cores`, a list such as "0-3,8", has as many cores as this machine. */
bool layout_fills_node(const char *cores);

#endif
