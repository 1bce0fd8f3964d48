/* A rank's call tree as it lies in node scratch, in native layout. Nodes and modules are only
 * appended, and their count is raised last, so the file is whole whenever its writer is killed. */
#ifndef MPIPROF_TREE_FILE_H
#define MPIPROF_TREE_FILE_H

#include "common/bundle.h"
#include "sampler/collector/hotspots/records.h"

#define TREE_FILE_MAGIC 0x314545525449504dULL /* "MPITREE1" */

struct tree_node {
    uint64_t address;
    uint64_t weight;
    uint32_t parent; /* below its own number */
    uint32_t module; /* an offset into `modules`; 0 for code in no file */
};

struct tree_file {
    uint64_t magic;
    uint32_t node_count, module_bytes;
    struct sample_totals totals;
    char problem[320];
    char modules[32000]; /* from offset 1: path, NUL, build id, NUL, and so on */
    struct tree_node nodes[];
};

static inline size_t tree_file_size(uint32_t node_count)
{
    return sizeof(struct tree_file) + node_count * sizeof(struct tree_node);
}

/* Whether these `size` bytes can be followed without further checks. */
bool tree_file_is_sound(const struct tree_file *file, size_t size);

/* The module at an offset other than 0, and the offset of the one after it. */
struct bundle_module tree_file_module(const struct tree_file *file, uint32_t offset);
uint32_t tree_file_next_module(const struct tree_file *file, uint32_t offset);

/* Returns a copy with at most `node_limit` nodes; g_free() it. Light stacks are merged by lot: one
 * of them is kept with the weight of all. So the expected share of every function and line stays
 * as it was, however often this is done, and stacks that come late find room. */
struct tree_file *tree_file_thin(const struct tree_file *file, uint32_t node_limit);

void tree_file_pack(const struct tree_file *file, struct bundle_writer *writer);

#endif
