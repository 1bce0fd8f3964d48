#include "common/install.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char from_library_folder[][128] = {
    [INSTALL_COMMAND] = LIB_TO_BIN "/mpiprof", /* NOLINT(bugprone-suspicious-missing-comma) */
    [INSTALL_SAMPLER] = "libmpiprof.so",       [INSTALL_COLLECTOR] = "mpiprof-collector",
    [INSTALL_PLUGIN] = "spank_mpiprof.so",     [INSTALL_DATA] = LIB_TO_DATA,
    [INSTALL_SLURM_HELPER] = "mpiprof-slurm",  [INSTALL_PLUGIN_CORE] = "mpiprof-plugin.so",
};

/* NULL where this file is linked into a shared object. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern const char _start[] __attribute__((weak, visibility("hidden")));

int install_find(enum install_part part, char path[PATH_MAX])
{
    int is_program = _start != NULL;
    Dl_info module = {0};
    if (!is_program)
        dladdr(from_library_folder, &module);

    char folder[PATH_MAX] = "";
    path[0] = '\0';
    if (is_program ? readlink("/proc/self/exe", folder, sizeof folder - 1) <= 0
                   : realpath(module.dli_fname, folder) == NULL)
        return -1;
    char *name = strrchr(folder, '/');
    *name++ = '\0';
    int in_bin = is_program && strncmp(name, "mpiprof-", strlen("mpiprof-")) != 0;

    char expected[PATH_MAX];
    if (snprintf(expected, sizeof expected, "%s/%s%s", folder, in_bin ? BIN_TO_LIB "/" : "",
                 from_library_folder[part]) >= (int)sizeof expected) {
        errno = ENAMETOOLONG;
        return -1;
    }
    /* realpath() asks about every folder on the way, which a part in our own one does not need. */
    bool is_beside = strchr(expected + strlen(folder) + 1, '/') == NULL;
    if (!is_beside && realpath(expected, path) != NULL)
        return 0;
    memcpy(path, expected, sizeof expected);
    return is_beside ? access(path, F_OK) : -1;
}
