/* A machine as hwloc sees it, for plans and uncore counters. The collector does without. */
#ifndef MPIPROF_TOPOLOGY_H
#define MPIPROF_TOPOLOGY_H

#include <hwloc.h>

#include "common/error.h"
#include "sampler/collector/counters/processor.h"

/* Loads that XML file, or with NULL this machine, with its caches and with the CPUs that the
 * caller may not use. Free it with hwloc_topology_destroy(). */
hwloc_topology_t topology_load(const char *xml, struct error *error);

/* Reads `cpuinfo` instead, unless that is NULL: hwloc before 2.11.2 does not name Arm processors.
 */
struct processor topology_processor(hwloc_topology_t topology, const char *cpuinfo);

#endif
