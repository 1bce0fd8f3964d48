#include <glib.h>
#include <libiberty/demangle.h>
#include <string.h>

#include "aggregator/symbols.h"

/* How gfortran, Intel Fortran and flang name a module's procedure. */
static char *demangle_fortran(const char *name)
{
    static GRegex *pattern;
    if (pattern == NULL)
        pattern = g_regex_new("^(?|__([a-z0-9_.]+)_MOD_(.+)|([a-z]\\w*?)_mp_(\\w+)_|"
                              "_QM([a-z0-9_]+)P(.+))$",
                              G_REGEX_RAW, 0, NULL);
    if (!g_regex_match(pattern, name, 0, NULL))
        return NULL;
    return g_regex_replace(pattern, name, -1, 0, "\\1::\\2", 0, NULL);
}

char *symbol_demangle(const char *name)
{
    /* Symbol versions, and the compiler's copies of a function, are still that function. */
    static const char *const suffixes[] = {"@",     ".constprop", ".isra",      ".part",
                                           ".cold", ".lto_priv",  ".localalias"};
    g_autofree char *plain = g_strdup(name);
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        char *suffix = strstr(plain, suffixes[i]);
        if (suffix != NULL && suffix != plain)
            *suffix = '\0';
    }
    char *readable = cplus_demangle(plain, DMGL_AUTO | DMGL_ANSI);
    if (readable == NULL)
        readable = demangle_fortran(plain);
    return readable != NULL ? readable : g_steal_pointer(&plain);
}
