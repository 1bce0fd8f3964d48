#include "aggregator/section.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/json.h"

#define COMPONENT(name) extern const struct section name##_section;
#include "lists/sections.h"
#undef COMPONENT

static int compare_sections(const void *left, const void *right)
{
    const struct section *a = *(const struct section *const *)left;
    const struct section *b = *(const struct section *const *)right;
    return a->order != b->order ? (int)a->order - (int)b->order : strcmp(a->name, b->name);
}

const struct section *const *sections_in_order(void)
{
    static const struct section *sections[] = {
#define COMPONENT(name) &name##_section,
#include "lists/sections.h"
        NULL,
    };
    qsort(sections, G_N_ELEMENTS(sections) - 1, sizeof *sections, compare_sections);
    return sections;
}

/* Takes over `entry`. */
static void add_once(json_t *run_json, const char *key, json_t *entry)
{
    if (json_object_get(run_json, key) == NULL)
        json_object_set_new(run_json, key, json_array());
    json_t *entries = json_object_get(run_json, key);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        if (json_equal(json_array_get(entries, i), entry)) {
            json_decref(entry);
            return;
        }
    }
    json_array_append_new(entries, entry);
}

void run_not_measured(json_t *run_json, const char *what, const char *because_format, ...)
{
    va_list arguments;
    va_start(arguments, because_format);
    g_autofree char *because = g_strdup_vprintf(because_format, arguments);
    va_end(arguments);
    add_once(run_json, "not_measured",
             json_pack("{soso}", "what", json_text(what), "because", json_text(because)));
}

void run_lacks_debug_info(json_t *run_json, const char *path)
{
    add_once(run_json, "binaries_without_debug_info", json_text(path));
}

bool path_is_of_system(const char *path)
{
    return g_regex_match_simple("^(/usr)?/(lib|lib64|bin)/", path, G_REGEX_RAW, 0);
}
