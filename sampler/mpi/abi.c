#include "sampler/mpi/abi.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "sampler/preload/binding.h"

/* The largest MPI_MAX_LIBRARY_VERSION_STRING of any ABI. */
#define VERSION_TEXT_BYTES 8192

struct abi abi = {.any_source = INT32_MIN};

static const struct abi open_mpi = {
    .kind = ABI_OPEN_MPI,
    .handle_mask = UINTPTR_MAX,
    .handle_size = sizeof(word),
    .status_size = 24,
    .source_offset = 0,
    .bytes_offset = 16,
    .cancelled_offset = 12,
    .cancelled_mask = UINT32_MAX,
    .any_source = -1,
    .any_tag = -1,
    .proc_null = -2,
    .root = -4,
    .thread_multiple = 3,
    .cartesian = 1,
    .graph = 2,
    .error_in_status = 18,
    .error_pending = 19,
    .status_ignore = 0,
    .in_place = 1,
};

/* Also that of Intel MPI, MVAPICH and Cray MPICH. */
static const struct abi mpich = {
    .kind = ABI_MPICH,
    .handle_mask = UINT32_MAX,
    .handle_size = 4,
    .status_size = 20,
    .source_offset = 8,
    .bytes_offset = 0,
    .high_bytes_shift = 1,
    .cancelled_offset = 4,
    .cancelled_mask = 1,
    .any_source = -2,
    .any_tag = -1,
    .proc_null = -1,
    .root = -3,
    .thread_multiple = 3,
    .cartesian = 2,
    .graph = 1,
    .error_in_status = 17,
    .error_pending = 18,
    .exchange_status_is_empty = true,
    .status_ignore = 1,
    .in_place = UINTPTR_MAX,
    .comm_world = 0x44000000,
    .comm_self = 0x44000001,
    .comm_null = 0x04000000,
    .request_null = 0x2c000000,
    .byte = 0x4c00010d,
    .no_op = 0x5800000e,
};

static const struct abi standard = {
    .kind = ABI_STANDARD,
    .handle_mask = UINTPTR_MAX,
    .handle_size = sizeof(word),
    .status_size = 32,
    .source_offset = 0,
    .any_source = -1,
    .any_tag = -2,
    .proc_null = -3,
    .root = -4,
    .thread_multiple = 4096,
    .cartesian = 211,
    .graph = 212,
    .error_in_status = 19,
    .error_pending = 18,
    .exchange_status_is_empty = true,
    .status_ignore = 0,
    .in_place = 1,
    .comm_world = 0x101,
    .comm_self = 0x102,
    .comm_null = 0x100,
    .request_null = 0x180,
    .byte = 0x247,
    .no_op = 0x3d,
};

struct library {
    void *handle;
    Dl_info info;
};

/* Not a dependency's: a library that translates to another ABI loads the real MPI. */
static bool defines(const struct library *library, const char *name)
{
    Dl_info info;
    void *address = dlsym(library->handle, name);
    return address != NULL && dladdr(address, &info) != 0 &&
           info.dli_fbase == library->info.dli_fbase;
}

/* The executable may hold a copy relocation of the object, which the library then uses too. */
static word open_mpi_handle(const struct library *library, const char *name)
{
    void *address = dlsym(RTLD_DEFAULT, name);
    return (word)(address != NULL ? address : dlsym(library->handle, name));
}

static bool identify(const struct library *library, struct abi *found)
{
    char *path = realpath(library->info.dli_fname, NULL);
    const char *name = basename(path != NULL ? path : library->info.dli_fname);
    /* Drafts of the standard ABI, with other constants, had version 0. */
    bool is_standard = strstr(name, "mpi_abi.so.1") != NULL,
         is_draft = strstr(name, "mpi_abi") != NULL;
    free(path);
    if (is_standard || is_draft) {
        *found = standard;
        found->hides_handled_errors = true;
        return is_standard;
    }
    if (defines(library, "MPIR_Dup_fn")) {
        *found = mpich;
        found->hides_handled_errors = defines(library, "PMPIX_Comm_create_errhandler_x");
        return true;
    }
    *found = open_mpi;
    found->comm_world = open_mpi_handle(library, "ompi_mpi_comm_world");
    found->comm_self = open_mpi_handle(library, "ompi_mpi_comm_self");
    found->comm_null = open_mpi_handle(library, "ompi_mpi_comm_null");
    found->request_null = open_mpi_handle(library, "ompi_request_null");
    found->byte = open_mpi_handle(library, "ompi_mpi_byte");
    found->no_op = open_mpi_handle(library, "ompi_mpi_op_no_op");
    return defines(library, "ompi_mpi_comm_world");
}

static bool find_queries(const struct library *library, struct abi *found)
{
    bool complete = true;
#define X(name)                                                                                    \
    complete &= (found->query.name = (mpi_function)dlsym(library->handle, "PMPI_" #name)) != NULL;
    ABI_QUERIES(X)
#undef X
    found->query.Group_from_session_pset =
        (mpi_function)dlsym(library->handle, "PMPI_Group_from_session_pset");
    return complete;
}

static void copy_version(const struct library *library, char *version, size_t size)
{
    mpi_function get_version = (mpi_function)dlsym(library->handle, "PMPI_Get_library_version");
    char *text = calloc(1, VERSION_TEXT_BYTES + 1);
    int length;
    if (text != NULL && get_version != NULL &&
        (int)FORWARD(get_version, (word)text, (word)&length) == 0)
        snprintf(version, size, "%.*s", (int)strcspn(text, "\n"), text);
    else
        snprintf(version, size, "%s", basename(library->info.dli_fname));
    free(text);
}

static bool open_library(word caller, struct library *library)
{
    /* A name that neither the sampler nor other tools stand in front of. */
    mpi_function inside = binding_next("PMPI_Comm_rank", caller);
    if (dladdr(inside != NULL ? (void *)inside : (void *)caller, &library->info) != 0 &&
        (library->handle = dlopen(library->info.dli_fname, RTLD_LAZY | RTLD_NOLOAD)) != NULL)
        return true;
    dlerror();
    return false;
}

/* A stub may have served MPI_Init, while a real MPI is loaded for another library's sake. */
static bool has_started(const struct library *library)
{
    mpi_function ask = (mpi_function)dlsym(library->handle, "PMPI_Initialized");
    int started = 0;
    return ask != NULL && (int)FORWARD(ask, (word)&started) == 0 && started;
}

void abi_detect(word caller, bool by_session, char *version, size_t version_size)
{
    struct library library;
    if (!open_library(caller, &library))
        return;
    if (by_session || has_started(&library)) {
        struct abi found;
        copy_version(&library, version, version_size);
        if (identify(&library, &found) && find_queries(&library, &found))
            abi = found;
    } else if (dladdr((void *)caller, &library.info) != 0) {
        snprintf(version, version_size, "%s", basename(library.info.dli_fname));
    }
    dlerror();
}

bool abi_hides_handled_errors(word caller)
{
    if (abi.kind != ABI_UNKNOWN)
        return abi.hides_handled_errors;
    struct library library;
    struct abi found;
    bool is_known = open_library(caller, &library) && identify(&library, &found);
    dlerror();
    return is_known && found.hides_handled_errors;
}

int abi_error_class(int code)
{
    int class;
    return ASK(Error_class, (word)code, (word) & class) ? class : -1;
}

uint64_t status_ask_bytes(word status)
{
    int64_t bytes = 0;
    return ASK(Get_elements_x, status, abi.byte, (word)&bytes) && bytes > 0 ? (uint64_t)bytes : 0;
}

bool status_ask_cancelled(word status)
{
    int cancelled = 0;
    return ASK(Test_cancelled, status, (word)&cancelled) && cancelled != 0;
}
