/* Which core and NUMA node each CPU belongs to. This takes one file of /sys for each core and node.
 * hwloc reads about 50 for each CPU, and the collector would do so while the ranks start. */
#ifndef MPIPROF_CPU_MAP_H
#define MPIPROF_CPU_MAP_H

#include "sampler/collector/cpu_set.h"

struct cpu_map;

/* `root` is "", or a folder with a copy of /sys. Where that says nothing, each CPU is a core, and
 * all are on node 0. */
struct cpu_map *cpu_map_create(const char *root);
void cpu_map_destroy(struct cpu_map *map);

/* The cores that hold any of `cpus`, each by the number of its first CPU. */
struct cpu_set cpu_map_cores(struct cpu_map *map, const struct cpu_set *cpus);

/* The NUMA nodes of `cpus`. Memory without CPUs of its own, such as high-bandwidth memory, is
 * nobody's node. */
struct cpu_set cpu_map_numa_nodes(const struct cpu_map *map, const struct cpu_set *cpus);

#endif
