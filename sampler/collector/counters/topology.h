/* The machine as hwloc sees it: its shape, and which processor it has. */
#ifndef MPIPROF_TOPOLOGY_H
#define MPIPROF_TOPOLOGY_H

#include <hwloc.h>

#include "common/error.h"

struct processor {
    char vendor[32];        /* "AuthenticAMD", "GenuineIntel", "arm", or "" if unknown */
    unsigned family, model; /* on Arm: implementer and part */
    unsigned stepping;
    char brand[96]; /* "AMD EPYC 7763 64-Core Processor", or "" */
};

/* Loads that XML file, or with NULL this machine, with its caches and with the CPUs that the
 * caller may not use. Free it with hwloc_topology_destroy(). */
hwloc_topology_t topology_load(const char *xml, struct error *error);

/* This machine without its caches, which is all that the collector needs. Loaded at the first
 * call and never freed; NULL if that failed. The first call changes the environment. */
hwloc_topology_t topology_of_node(void);

/* hwloc before 2.11.2 does not name Arm processors: `cpuinfo`, unless NULL, is then read. */
struct processor topology_processor(hwloc_topology_t topology, const char *cpuinfo);

#define CPUINFO_PATH "/proc/cpuinfo"

#endif
