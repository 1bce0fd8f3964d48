#include "policies/preload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS " :" /* the loader's */

static int is_sampler(const char *entry, size_t length, const char *sampler)
{
    const char *slash = memrchr(entry, '/', length);
    const char *name = slash != NULL ? slash + 1 : entry;
    size_t name_length = length - (size_t)(name - entry);
    return name_length == strlen(basename(sampler)) &&
           memcmp(name, basename(sampler), name_length) == 0;
}

static char *rebuild(const char *first, const char *sampler, const char *current,
                     struct error *error)
{
    const char *entry = current != NULL ? current : "";
    char *value = malloc(strlen(first) + strlen(entry) + 2);
    if (value == NULL) {
        error_set(error, "cannot set LD_PRELOAD: %m");
        return NULL;
    }
    char *end = stpcpy(value, first);
    while (*(entry += strspn(entry, SEPARATORS)) != '\0') {
        size_t length = strcspn(entry, SEPARATORS);
        if (!is_sampler(entry, length, sampler)) {
            if (end > value)
                *end++ = ':';
            end = mempcpy(end, entry, length);
        }
        entry += length;
    }
    *end = '\0';
    return value;
}

char *preload_prepend(const char *sampler, const char *current, struct error *error)
{
    if (strpbrk(sampler, SEPARATORS) != NULL) {
        error_set(error, "cannot preload %s: LD_PRELOAD takes no path with a space or a colon",
                  sampler);
        return NULL;
    }
    return rebuild(sampler, sampler, current, error);
}

char *preload_remove(const char *sampler, const char *current, struct error *error)
{
    return rebuild("", sampler, current, error);
}

const char *preload_skip_asan_option(const char *current)
{
    const size_t length = strlen(PRELOAD_ASAN_OPTION);
    if (current == NULL || strcmp(current, PRELOAD_ASAN_OPTION) == 0)
        return NULL;
    return strncmp(current, PRELOAD_ASAN_OPTION ":", length + 1) == 0 ? current + length + 1
                                                                      : current;
}

char *preload_add_asan_option(const char *current)
{
    const char *own = preload_skip_asan_option(current);
    if (own == NULL)
        return strdup(PRELOAD_ASAN_OPTION);
    char *value;
    return asprintf(&value, PRELOAD_ASAN_OPTION ":%s", own) < 0 ? NULL : value;
}
