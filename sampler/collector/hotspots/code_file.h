/* The ELF files in which samples fall. All processes of the node share them, and their rules. */
#ifndef MPIPROF_CODE_FILE_H
#define MPIPROF_CODE_FILE_H

#include "common/bundle_codec.h"
#include "sampler/collector/hotspots/sample_ring.h"
#include "sampler/collector/hotspots/unwind_rule.h"

struct code_files *code_files_create(void);
/* Every file must have been released. */
void code_files_destroy(struct code_files *files);

/* The file behind a mapping of process `pid`. Never NULL: a file that cannot be read, or is no
 * longer the one that was mapped, has no rules, and a path under which nobody will misread it. */
struct code_file *code_file_acquire(struct code_files *files, pid_t pid,
                                    const struct code_mapping *mapping);
void code_file_release(struct code_file *file);

/* Lasts as long as the file. */
const struct bundle_module *code_file_module(const struct code_file *file);

/* An address in the mapping, minus this, is the ELF file's. */
uint64_t code_file_bias(const struct code_file *file, const struct code_mapping *mapping);

/* The rule at an address of the ELF file. It is valid until the next call. */
const struct unwind_rule *code_file_rule(struct code_file *file, uint64_t address);

/* Whether the path is that of our wrappers, of an MPI, or of a library that works for an MPI. */
bool path_is_part_of_mpi(const char *path);

#endif
