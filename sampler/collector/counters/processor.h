/* Which processor a machine has. */
#ifndef MPIPROF_PROCESSOR_H
#define MPIPROF_PROCESSOR_H

#define CPUINFO_PATH "/proc/cpuinfo"

struct processor {
    char vendor[32];        /* "AuthenticAMD", "GenuineIntel", "arm", or "" if unknown */
    unsigned family, model; /* on Arm: implementer and part */
    unsigned stepping;
    char brand[96]; /* "AMD EPYC 7763 64-Core Processor", or "" */
};

/* The first one in that file. */
struct processor processor_read(const char *cpuinfo);

#endif
