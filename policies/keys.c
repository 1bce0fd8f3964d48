#include "policies/keys.h"

#include <inttypes.h>

#include "policies/quantity.h"
#include "policies/words.h"

struct allocation {
    struct allocation *next;
    max_align_t bytes[];
};

void *reader_allocate(struct reader *reader, const yaml_node_t *node, size_t size)
{
    struct allocation *allocation = calloc(1, sizeof *allocation + size);
    if (allocation == NULL) {
        document_fail(&reader->document, node, "out of memory");
        return NULL;
    }
    allocation->next = reader->policy->allocations;
    reader->policy->allocations = allocation;
    return allocation->bytes;
}

char *reader_copy(struct reader *reader, const yaml_node_t *node, const char *text)
{
    char *copy = text != NULL ? reader_allocate(reader, node, strlen(text) + 1) : NULL;
    return copy != NULL ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

void allocations_free(struct allocation *allocations)
{
    while (allocations != NULL) {
        struct allocation *next = allocations->next;
        free(allocations);
        allocations = next;
    }
}

int reader_locate(struct reader *reader, const yaml_node_t *node)
{
    return document_fail(&reader->document, node, "%s", reader->document.error->text);
}

static const struct key *find_key(const struct key *keys, const char *name)
{
    while (keys->name != NULL && strcasecmp(keys->name, name) != 0)
        keys++;
    return keys->name != NULL ? keys : NULL;
}

/* The key under which `name` is valid. */
static const struct key *find_parent(const struct key *parent, const char *name)
{
    if (parent->keys == NULL || find_key(parent->keys, name) != NULL)
        return parent->keys != NULL ? parent : NULL;
    const struct key *found = NULL;
    for (const struct key *key = parent->keys; key->name != NULL && found == NULL; key++)
        found = find_parent(key, name);
    return found;
}

static int refuse_key(struct reader *reader, const struct entry *entry, const struct key *keys)
{
    struct document *document = &reader->document;
    struct guess guess = {.typed = entry->name};
    char valid[512] = "";
    for (const struct key *key = keys; key->name != NULL; key++) {
        guess_consider(&guess, key->name);
        words_append(valid, sizeof valid, "%s%s", key > keys ? ", " : "", key->name);
    }
    const struct key *parent = find_parent(reader->root, entry->name);
    document_enter(document, entry->name, 0);
    if (strchr(entry->name, ':') != NULL)
        return document_fail(document, entry->key, "unknown key (put a space after the colon)");
    if (document_is_null(entry->value) && (spec_is_word(entry->name) || strchr(entry->name, '=')))
        return document_fail(document, entry->key,
                             "unknown key (inside { }, put a SPEC with commas in quotes)");
    if (parent == reader->root)
        return document_fail(document, entry->key, "belongs at the top level (do not indent it)");
    if (parent != NULL)
        return document_fail(document, entry->key, "belongs under '%s' (check the indentation)",
                             parent->name);
    if (guess.best != NULL)
        return document_fail(document, entry->key, "unknown key (did you mean '%s'?)", guess.best);
    return document_fail(document, entry->key, "unknown key (the keys here are %s)", valid);
}

static int read_key(struct reader *reader, const yaml_node_t *node, const struct mapping *mapping,
                    const struct key *key, void *target)
{
    const struct entry *entry = mapping->entries, *end = entry + mapping->count;
    while (entry < end && strcasecmp(entry->name, key->name) != 0)
        entry++;
    size_t entered = document_enter(&reader->document, key->name, 0);
    if (entry == end) {
        if (key->required)
            return document_fail(&reader->document, node, "this key is missing");
    } else if (document_is_null(entry->value)) {
        if (key->required || key->never_empty)
            return document_fail(&reader->document, entry->key, "has no value");
    } else if (key->read(reader, entry->value, key, (char *)target + key->offset) != 0) {
        return -1;
    }
    document_leave(&reader->document, entered);
    return 0;
}

int key_mapping(struct reader *reader, const yaml_node_t *node, const struct key *key, void *target)
{
    struct mapping mapping;
    if (document_mapping(&reader->document, node, &mapping) != 0)
        return -1;
    /* A newer version's unknown keys are not the fault to report. */
    if (key == reader->root && read_key(reader, node, &mapping, key->keys, target) != 0)
        return -1;
    for (const struct entry *entry = mapping.entries; entry < mapping.entries + mapping.count;
         entry++) {
        bool holds_anchors =
            key == reader->root && (entry->name[0] == '.' || strncmp(entry->name, "x-", 2) == 0);
        if (!holds_anchors && find_key(key->keys, entry->name) == NULL)
            return refuse_key(reader, entry, key->keys);
    }
    for (const struct key *inner = key->keys; inner->name != NULL; inner++) {
        if (read_key(reader, node, &mapping, inner, target) != 0)
            return -1;
    }
    return 0;
}

int key_text(struct reader *reader, const yaml_node_t *node, const struct key *key, void *target)
{
    const char *text = reader_copy(reader, node, document_text(&reader->document, node));
    if (text == NULL)
        return -1;
    if (text[0] == '\0' || strlen(text) > key->max || strpbrk(text, "\r\n") != NULL)
        return document_fail(&reader->document, node,
                             "must be one line of 1 to %" PRIu64 " characters", key->max);
    *(const char **)target = text;
    return 0;
}

int key_path(struct reader *reader, const yaml_node_t *node, const struct key *key, void *target)
{
    if (key_text(reader, node, key, target) != 0)
        return -1;
    char *path = *(char **)target;
    if (path[0] != '/' || strchr(path, '$') != NULL)
        return document_fail(&reader->document, node,
                             "'%.200s' must be an absolute path, with no variable in it", path);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    return 0;
}

int choice_index(const char *const *choices, const char *text)
{
    for (int i = 0; choices[i] != NULL; i++) {
        if (strcasecmp(choices[i], text) == 0)
            return i;
    }
    return -1;
}

int key_bool(struct reader *reader, const yaml_node_t *node, const struct key *key, void *target)
{
    static const char *const pairs[] = {"false", "true", "no", "yes", "off", "on",
                                        "n",     "y",    "0",  "1",   NULL};
    (void)key;
    const char *text = document_text(&reader->document, node);
    if (text == NULL)
        return -1;
    int index = choice_index(pairs, text);
    if (index < 0)
        return document_fail(&reader->document, node, "is true or false, not '%.60s'", text);
    *(bool *)target = index % 2 == 1;
    return 0;
}

int key_choice(struct reader *reader, const yaml_node_t *node, const struct key *key, void *target)
{
    const char *text = document_text(&reader->document, node);
    if (text == NULL)
        return -1;
    int index = choice_index(key->choices, text);
    if (index >= 0) {
        *(uint32_t *)target = (uint32_t)index;
        return 0;
    }
    char valid[256] = "";
    for (const char *const *choice = key->choices; *choice != NULL; choice++)
        words_append(valid, sizeof valid, "%s%s",
                     choice == key->choices ? ""
                     : choice[1] != NULL    ? ", "
                                            : " or ",
                     *choice);
    return document_fail(&reader->document, node, "is %s, not '%.60s'", valid, text);
}

int key_count(struct reader *reader, const yaml_node_t *node, const struct key *key, void *target)
{
    uint64_t count;
    const char *text = document_text(&reader->document, node);
    if (text == NULL)
        return -1;
    if (quantity_integer(text, key->min, key->max, &count, reader->document.error) != 0)
        return reader_locate(reader, node);
    *(uint32_t *)target = (uint32_t)count;
    return 0;
}

static bool is_bare_number(const char *text)
{
    return text[strspn(text, "0123456789._ ")] == '\0';
}

int key_bytes(struct reader *reader, const yaml_node_t *node, const struct key *key, void *target)
{
    char least[QUANTITY_TEXT_SIZE];
    const char *text = document_text(&reader->document, node);
    if (text == NULL)
        return -1;
    if (quantity_bytes(text, target, reader->document.error) != 0)
        return reader_locate(reader, node);
    const uint64_t bytes = *(uint64_t *)target;
    if (bytes > 0 && bytes < key->least_bare && is_bare_number(text))
        return document_fail(&reader->document, node,
                             "'%.60s' needs a unit: B, K, M, G or T, as in 256M", text);
    if (bytes < key->min)
        return document_fail(&reader->document, node, "'%.60s' is less than %s", text,
                             quantity_format_bytes(key->min, least));
    return 0;
}

int key_duration(struct reader *reader, const yaml_node_t *node, const struct key *key,
                 void *target)
{
    (void)key;
    const char *text = document_text(&reader->document, node);
    if (text == NULL)
        return -1;
    if (quantity_duration(text, target, reader->document.error) != 0)
        return reader_locate(reader, node);
    if (*(uint64_t *)target > 0 && is_bare_number(text))
        return document_fail(&reader->document, node,
                             "'%.60s' needs a unit: s, min, h or d, as in 90d", text);
    return 0;
}

char *reader_join(struct reader *reader, const yaml_node_t *node)
{
    struct text_list list;
    if (reader_split(reader, node, "", &list) != 0)
        return NULL;
    size_t size = 0;
    for (size_t i = 0; i < list.count; i++)
        size += strlen(list.items[i]) + 1;
    char *joined = reader_allocate(reader, node, size), *end = joined;
    for (size_t i = 0; joined != NULL && i < list.count; i++)
        end = stpcpy(stpcpy(end, i > 0 ? "," : ""), list.items[i]);
    return joined;
}

int reader_split(struct reader *reader, const yaml_node_t *node, const char *separators,
                 struct text_list *list)
{
    struct document *document = &reader->document;
    size_t length = document_list_length(node), room = length + 1;
    char **texts = reader_allocate(reader, node, length * sizeof *texts);
    for (size_t i = 0; texts != NULL && i < length; i++) {
        const yaml_node_t *item = document_list_item(document, node, i);
        if ((texts[i] = reader_copy(reader, item, document_text(document, item))) == NULL)
            return -1;
        for (const char *next = texts[i]; (next = strpbrk(next, separators)) != NULL; next++)
            room++;
    }
    list->count = 0;
    if (texts == NULL ||
        (list->items = reader_allocate(reader, node, room * sizeof *texts)) == NULL)
        return -1;
    for (size_t i = 0; i < length; i++) {
        for (char *part; (part = strsep(&texts[i], separators)) != NULL;) {
            if (*(part = words_trim(part)) != '\0')
                list->items[list->count++] = part;
        }
    }
    return list->count > 0 ? 0 : document_fail(document, node, "is empty (remove the key)");
}

int key_texts(struct reader *reader, const yaml_node_t *node, const struct key *key, void *target)
{
    (void)key;
    return reader_split(reader, node, "\n", target);
}

int key_names(struct reader *reader, const yaml_node_t *node, const struct key *key, void *target)
{
    (void)key;
    return reader_split(reader, node, ",\n", target);
}
