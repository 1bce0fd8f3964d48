/* Adds samples to a rank's tree file. It keeps no descriptor, and never outgrows its limit. */
#ifndef MPIPROF_STACK_TABLE_H
#define MPIPROF_STACK_TABLE_H

#include "sampler/collector/hotspots/tree_file.h"
#include "sampler/collector/hotspots/unwind.h"

/* Goes on with the file at `path`, or starts it. Returns NULL if scratch has no room for it. */
struct stack_table *stack_table_create(const char *path);
void stack_table_destroy(struct stack_table *table);

/* For the totals and the problem. The pointer is valid until the next stack_table_add(). */
struct tree_file *stack_table_file(struct stack_table *table);

/* About how large the file may get. It is raised to what a few of the deepest stacks need. */
void stack_table_set_limit(struct stack_table *table, uint64_t bytes);

/* The stack's modules must last as long as the table. With scratch full, a sample may be counted
 * as lost. */
void stack_table_add(struct stack_table *table, const struct sampled_stack *stack, uint64_t weight);

#endif
