#include "common/install.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static const char from_library_folder[][128] = {
    [INSTALL_COMMAND] = LIB_TO_BIN "/mpiprof", /* NOLINT(bugprone-suspicious-missing-comma) */
    [INSTALL_SAMPLER] = "libmpiprof.so",       [INSTALL_COLLECTOR] = "mpiprof-collector",
    [INSTALL_PLUGIN] = "spank_mpiprof.so",     [INSTALL_DATA] = LIB_TO_DATA,
    [INSTALL_SLURM_HELPER] = "mpiprof-slurm",  [INSTALL_PLUGIN_CORE] = "mpiprof-plugin.so",
};

int install_find(enum install_part part, char path[PATH_MAX])
{
    Dl_info module = {0};
    dladdr(from_library_folder, &module);
    /* The program's headers follow its ELF header. musl has no dladdr1() to ask. */
    int is_program = getauxval(AT_PHDR) == (uintptr_t)module.dli_fbase + sizeof(Elf64_Ehdr);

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
