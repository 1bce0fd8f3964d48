#include "aggregator/hotspots/source_text.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_FILE_BYTES (16 << 20)
#define MAX_TEXT_BYTES 160

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

char *source_text(const char *file, unsigned line, const char *binary)
{
    struct stat source, built;
    g_autofree char *contents = NULL;
    /* A relative path is relative to where the binary was built, which is not known. */
    if (file == NULL || line == 0 || !g_path_is_absolute(file) || stat(file, &source) != 0 ||
        !S_ISREG(source.st_mode) || source.st_size > MAX_FILE_BYTES || stat(binary, &built) != 0 ||
        is_later(source.st_mtim, built.st_mtim) ||
        !g_file_get_contents(file, &contents, NULL, NULL))
        return NULL;
    const char *text = contents;
    for (unsigned number = 1; number < line; number++) {
        text = strchr(text, '\n');
        if (text++ == NULL)
            return NULL;
    }
    text += strspn(text, " \t");
    return g_strchomp(g_strndup(text, MIN(strcspn(text, "\n"), MAX_TEXT_BYTES)));
}
