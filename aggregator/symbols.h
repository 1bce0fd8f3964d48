/* Turns addresses in ELF files into functions, files and lines, with libdw. Separate debug files
 * are found by build id and debug link, on this machine only. Everything is cached, and all that
 * is returned lasts as long as the `struct symbols`. Not thread-safe. */
#ifndef MPIPROF_SYMBOLS_H
#define MPIPROF_SYMBOLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/bundle_codec.h"

struct symbols;
struct module;

#define CODE_IN_NO_FILE "[code in no file]"

enum module_state {
    MODULE_HAS_LINES,
    MODULE_NO_DEBUG_INFO, /* built without -g, or stripped: functions at best */
    MODULE_REBUILT,       /* the file may not be the one that ran, and is not read */
    MODULE_MISSING,       /* it cannot be opened here */
};

struct frame {
    const char *function; /* readable: "ns::solve", "grid::halo", or "libfoo.so+0x1a2b" */
    const char *file;     /* NULL if unknown */
    unsigned line;        /* 0 if unknown */
    /* Where the function is defined, if that is known. Else NULL and 0. */
    const char *function_file;
    unsigned function_line;
};

/* Equal strings of any two frames are equal pointers, and so are two places of one address. */
struct place {
    struct module *module;
    uint64_t offset;
    /* The first place that was found with these very frames or, if they have no line, with this
     * build id and offset. Group by it, so that an unrolled loop is one place, and so is a call in
     * a library that ranks know by different paths. */
    const struct place *source;
    bool named;   /* false if `function` is module+offset */
    size_t depth; /* at least 1 */
    /* The innermost first: each frame but the last was inlined into the next, at its `line`. */
    struct frame frames[];
};

struct symbols *symbols_create(void);
void symbols_destroy(struct symbols *symbols);

/* Files without a build id count as rebuilt if they changed after this time (seconds since 1970).
 */
void symbols_set_job_start(struct symbols *symbols, double time);

/* One module for each (path, build id); the id is hexadecimal, or "". The file is opened on first
 * need. A NULL or empty path stands for code in no file. */
struct module *symbols_module(struct symbols *symbols, const char *path, const char *build_id);

/* The same for a bundle reader's module, or NULL, and quicker. All must be one reader's. */
struct module *symbols_bundle_module(struct symbols *symbols, const struct bundle_module *module);

/* module_call_place() for a return address from a bundle. */
const struct place *symbols_call_place(struct symbols *symbols, struct bundle_location location);

/* NULL for code in no file. */
const char *module_path(const struct module *module);
enum module_state module_state(struct module *module);

/* The code at `offset`: an address of the ELF file, which is a run-time address minus the load
 * bias. Never NULL. */
const struct place *module_place(struct module *module, uint64_t offset);

/* The call that would return to `offset`: for call sites, and all stack frames but a sampled one.
 */
const struct place *module_call_place(struct module *module, uint64_t offset);

/* The readable form of a C++ or Fortran symbol, without parameters. Free it with g_free(). */
char *symbol_demangle(const char *name);

#endif
