#include "sampler/preload/binding.h"

#include <dlfcn.h>
#include <stddef.h>

#include "sampler/preload/dynamic.h"

static word preferred;

/* What has started MPI from outside the global scope. */
static enum {
    BY_NOTHING,
    BY_STUB,
    BY_REAL_MPI
} local_start;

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

static bool is_in_stub(const void *address)
{
    return module_defines((word)address, "MPI_Init") && !module_defines((word)address, "PMPI_Init");
}

/* A stub that became global after a real MPI started would not have got the calls to that. */
static void *find_global_but_late_stub(const char *name)
{
    void *found = find_global(name);
    return found != NULL && PEEK(local_start) == BY_REAL_MPI && is_in_stub(found) ? NULL : found;
}

mpi_function binding_next(const char *name, word caller)
{
    void *found = find_global_but_late_stub(name);
    if (found != NULL)
        return (mpi_function)found;
    found = find_from(PEEK(preferred), name);
    if (found == NULL)
        found = find_from(caller, name);
    /* A tail call hides its caller. A stub's users mostly do not come this way. */
    if (found == NULL && PEEK(local_start) != BY_STUB)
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
    POKE(preferred, library);
}

void binding_note_start(mpi_function start)
{
    if (start == NULL || find_global("MPI_Init") != NULL)
        return;
    bool is_real = !is_in_stub(start);
    if (is_real)
        binding_prefer((word)start);
    POKE(local_start, is_real ? BY_REAL_MPI : BY_STUB);
}

bool binding_is_global(const char *name)
{
    return find_global_but_late_stub(name) != NULL;
}

bool binding_finds_mpi(void)
{
    return dynamic_find_next("MPI_Init") != NULL;
}
