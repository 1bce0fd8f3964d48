#include "sampler/preload/binding.h"

#include <dlfcn.h>
#include <stddef.h>

#include "sampler/preload/dynamic.h"

static word preferred;

static void *find_global(const char *name)
{
    void *found = dlsym(RTLD_NEXT, name);
    /* The program must not find our failure in its own next dlerror(). */
    if (found == NULL)
        dlerror();
    return found;
}

static void *open_module_at(word address)
{
    struct dl_phdr_info module;
    return module_find(address, &module) && module.dlpi_name[0] != '\0'
               ? dlopen(module.dlpi_name, RTLD_LAZY | RTLD_NOLOAD)
               : NULL;
}

static void *find_from(word caller, const char *name)
{
    void *handle = open_module_at(caller);
    if (handle == NULL)
        return NULL;
    void *found = dlsym(handle, name);
    dlclose(handle);
    return sampler_holds((word)found) ? NULL : found;
}

static bool module_defines(word address, const char *name)
{
    struct dl_phdr_info module;
    if (!module_find(address, &module))
        return false;
    const struct dynamic dynamic = dynamic_read(&module);
    return dynamic_find(&dynamic, name) != NULL;
}

mpi_function binding_next(const char *name, word caller)
{
    void *global = find_global(name);
    word library = PEEK(preferred);
    /* A stub that has become global since would not have got the calls of that library's users. */
    if (global != NULL && (library == 0 || !module_defines((word)global, "MPI_Init")))
        return (mpi_function)global;
    void *found = find_from(library, name);
    if (found == NULL)
        found = global;
    if (found == NULL)
        found = find_from(caller, name);
    /* A tail call hides its caller. A stub's users mostly do not come this way. */
    if (found == NULL)
        found = find_from((word)dynamic_find_next("PMPI_Init"), name);
    if (found == NULL)
        found = dynamic_find_next(name);
    /* The definition must stay loaded, but the caller may go. */
    open_module_at((word)found);
    dlerror();
    return (mpi_function)found;
}

void binding_prefer(word library)
{
    if (!binding_is_global("MPI_Init") && module_defines(library, "PMPI_Init"))
        POKE(preferred, library);
}

bool binding_is_global(const char *name)
{
    return find_global(name) != NULL;
}

bool binding_finds_mpi(void)
{
    return dynamic_find_next("MPI_Init") != NULL;
}
