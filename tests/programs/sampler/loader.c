/* Loads MPI at run time, as interpreters do. It links to none.
 *
 *   loader global|handle LIBMPI     takes MPI's functions from the global scope, or the handle
 *   loader local MODULE             runs the main() of a module that links to MPI
 *   loader probe                    says which calls a weak reference and dlsym() find
 *   loader unload MODULE            runs it as `local` does, and fails unless it can be unloaded
 *
 * As a module, with PROBE, it always probes. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#pragma weak MPI_Init
#pragma weak MPI_Send_c
void MPI_Init(void);
void MPI_Send_c(void);

int main(int argc, char **argv)
{
#ifdef PROBE
    argc = 1;
#endif
    if (argc < 3) {
        printf(
            "weak MPI_Init %d, weak MPI_Send_c %d, dlsym MPI_Send_c %d, dlsym MPI_Initialized %d\n",
            MPI_Init != NULL, MPI_Send_c != NULL, dlsym(RTLD_DEFAULT, "MPI_Send_c") != NULL,
            dlsym(RTLD_DEFAULT, "MPI_Initialized") != NULL);
        return 0;
    }
    int is_global = strcmp(argv[1], "global") == 0;
    void *handle = dlopen(argv[2], RTLD_NOW | (is_global ? RTLD_GLOBAL : RTLD_LOCAL));
    if (handle == NULL)
        return 1;
    if (strcmp(argv[1], "unload") == 0)
        return ((int (*)(int, char **))dlsym(handle, "main"))(argc, argv) || dlclose(handle) ||
               dlopen(argv[2], RTLD_NOW | RTLD_NOLOAD) != NULL;
    if (strcmp(argv[1], "local") == 0)
        return ((int (*)(int, char **))dlsym(handle, "main"))(argc, argv);
    void *scope = is_global ? RTLD_DEFAULT : handle;
    return ((int (*)(void *, void *))dlsym(scope, "MPI_Init"))(NULL, NULL) +
           ((int (*)(void))dlsym(scope, "MPI_Finalize"))();
}
