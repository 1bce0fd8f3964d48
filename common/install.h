/* Where the other parts of this installation are, found from where the running code is. */
#ifndef MPIPROF_INSTALL_H
#define MPIPROF_INSTALL_H

#include <limits.h>

enum install_part {
    INSTALL_COMMAND,      /* bin/mpiprof; compute nodes may lack it */
    INSTALL_SAMPLER,      /* libmpiprof.so */
    INSTALL_COLLECTOR,    /* mpiprof-collector */
    INSTALL_SLURM_HELPER, /* mpiprof-slurm */
    INSTALL_PLUGIN,       /* spank_mpiprof.so */
    INSTALL_PLUGIN_CORE,  /* mpiprof-plugin.so */
    INSTALL_DATA,         /* share/mpiprof */
};

/* Writes the absolute path of `part`. Returns 0 if it exists. Otherwise returns -1 with errno,
 * and `path` says where it was expected. Needs only libc. */
int install_find(enum install_part part, char path[PATH_MAX]);

#endif
