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

mpi_function binding_next(const char *name, word caller)
{
    void *found = find_global(name);
    if (found != NULL)
        return (mpi_function)found;
    found = find_from(PEEK(preferred), name);
    if (found == NULL)
        found = find_from(caller, name);
    if (found == NULL)
        found = dynamic_find_next(name);
    /* The definition must stay loaded, but the caller may go. */
    open_module_at((word)found);
    dlerror();
    return (mpi_function)found;
}

void binding_prefer(word library)
{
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
