#include "policies/document.h"

#include <stdarg.h>

#include "policies/words.h"

#define NO_BREAK_SPACE "\u00a0"
#define MAX_BYTES_READ (8 * DOCUMENT_MAX_BYTES)

static int fail_at(struct document *document, size_t line, const char *message)
{
    return error_set(document->error, "%s:%zu: %s%s%s", document->name, line + 1,
                     document->key_path, document->key_path[0] != '\0' ? ": " : "", message);
}

int document_fail(struct document *document, const yaml_node_t *node, const char *format, ...)
{
    struct error message;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.text, sizeof message.text, format, arguments);
    va_end(arguments);
    return fail_at(document, node != NULL ? node->start_mark.line : 0, message.text);
}

static bool line_holds(const char *text, size_t size, size_t line, const char *part)
{
    const char *end = text + size, *next;
    for (; (next = memchr(text, '\n', end - text)) != NULL && line > 0; line--)
        text = next + 1;
    return memmem(text, (next != NULL ? next : end) - text, part, strlen(part)) != NULL;
}

static const char *likely_mend(const yaml_parser_t *parser, const char *text, size_t size,
                               size_t line)
{
    const char *context = parser->context != NULL ? parser->context : "";
    if (parser->error == YAML_READER_ERROR)
        return "save the file as UTF-8 text";
    if (line_holds(text, size, line, "\t"))
        return "this line has a tab: indent with spaces";
    if (memmem(text, size, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) != NULL)
        return "the file has no-break spaces: replace them with plain ones";
    if (line_holds(text, size, line, "```"))
        return "remove the lines of backticks";
    if (strstr(context, "alias") != NULL || strstr(parser->problem, "alias") != NULL)
        return "put a pattern that starts with * in quotes, or define the anchor first";
    if (strstr(context, "quoted") != NULL || strstr(context, "flow") != NULL)
        return "close the quote or bracket, or put a value that holds , [ ] { } or ? in quotes";
    if (strstr(context, "next token") != NULL)
        return "put a value that starts with % or @ in quotes";
    return "check the indentation, and that each key has a colon and a space after it";
}

static int fail_syntax(struct document *document, const yaml_parser_t *parser, const char *text,
                       size_t size)
{
    if (parser->problem == NULL)
        return fail_at(document, 0, "out of memory");
    size_t line = parser->problem_mark.line;
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < parser->problem_offset && i < size; i++)
            line += text[i] == '\n';
    }
    char message[512] = "";
    words_append(message, sizeof message, "%s", parser->problem);
    if (parser->context != NULL && parser->context_mark.line != line)
        words_append(message, sizeof message, " %s from line %zu", parser->context,
                     parser->context_mark.line + 1);
    words_append(message, sizeof message, " (%s)", likely_mend(parser, text, size, line));
    return fail_at(document, line, message);
}

struct tally {
    size_t depth, values, anchors, documents;
};

#define TEXT_OF(number) #number
#define NUMBER(macro) TEXT_OF(macro)

/* Returns which limit this event passes, or NULL. */
static const char *count_event(struct tally *tally, const yaml_event_t *event)
{
    yaml_event_type_t type = event->type;
    bool opens = type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
    bool scalar = type == YAML_SCALAR_EVENT;
    tally->depth += opens;
    tally->depth -= type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT;
    tally->documents += type == YAML_DOCUMENT_START_EVENT;
    tally->values += opens || scalar || type == YAML_ALIAS_EVENT;
    /* The anchor is the first member of all three kinds of event. */
    tally->anchors += (opens || scalar) && event->data.scalar.anchor != NULL;
    if (tally->documents > 1 && (opens || (scalar && event->data.scalar.length > 0)))
        return "a second document would be ignored: remove the '---' above";
    if (tally->depth > DOCUMENT_MAX_DEPTH)
        return "nested more than " NUMBER(DOCUMENT_MAX_DEPTH) " deep";
    if (tally->anchors > DOCUMENT_MAX_ANCHORS)
        return "more than " NUMBER(DOCUMENT_MAX_ANCHORS) " anchors";
    return tally->values > DOCUMENT_MAX_VALUES ? "more than " NUMBER(DOCUMENT_MAX_VALUES) " values"
                                               : NULL;
}

/* libyaml's time grows with the square of depth and anchors, so they are counted before loading. */
static int check_limits(struct document *document, yaml_parser_t *parser)
{
    struct tally tally = {0};
    for (bool ended = false; !ended;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return -1;
        const char *passed = count_event(&tally, &event);
        size_t line = event.start_mark.line;
        ended = event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
        if (passed != NULL)
            return fail_at(document, line, passed);
    }
    return 0;
}

static int load_tree(struct document *document, yaml_parser_t *parser)
{
    return yaml_parser_load(parser, &document->tree) ? 0 : -1;
}

static int run_parser(struct document *document, const char *text, size_t size,
                      int (*stage)(struct document *, yaml_parser_t *))
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return fail_at(document, 0, "out of memory");
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    int status = stage(document, &parser);
    if (parser.error != YAML_NO_ERROR)
        fail_syntax(document, &parser, text, size);
    yaml_parser_delete(&parser);
    return status;
}

int document_open(struct document *document, const char *text, size_t size)
{
    if (size > DOCUMENT_MAX_BYTES)
        return fail_at(document, 0, "the file is larger than 1 MiB");
    if (run_parser(document, text, size, check_limits) != 0)
        return -1;
    return run_parser(document, text, size, load_tree);
}

void document_close(struct document *document)
{
    yaml_document_delete(&document->tree);
}

size_t document_enter(struct document *document, const char *key, size_t position)
{
    size_t length = strlen(document->key_path);
    if (key != NULL)
        words_append(document->key_path, sizeof document->key_path, "%s%.60s",
                     length > 0 ? "." : "", key);
    else
        words_append(document->key_path, sizeof document->key_path, "[%zu]", position);
    return length;
}

void document_leave(struct document *document, size_t entered)
{
    document->key_path[entered] = '\0';
}

static bool is_plain(const yaml_node_t *node, const char *text)
{
    return node->type == YAML_SCALAR_NODE && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           strcasecmp((const char *)node->data.scalar.value, text) == 0;
}

bool document_is_null(const yaml_node_t *node)
{
    return is_plain(node, "") || is_plain(node, "~") || is_plain(node, "null");
}

/* Aliases let a small file stand for a huge one. */
static int count_read(struct document *document, const yaml_node_t *node)
{
    document->bytes_read += node->type == YAML_SCALAR_NODE ? node->data.scalar.length : 0;
    if (++document->values_read <= DOCUMENT_MAX_VALUES && document->bytes_read <= MAX_BYTES_READ)
        return 0;
    return document_fail(document, node, "aliases expand to more than %d values or %d MiB",
                         DOCUMENT_MAX_VALUES, MAX_BYTES_READ >> 20);
}

/* What word processors and web pages put in. In a pattern, it would silently match nothing. */
static bool looks_pasted(const char *text)
{
    return strstr(text, NO_BREAK_SPACE) != NULL || strstr(text, "\u201c") != NULL ||
           strstr(text, "\u2018") != NULL;
}

const char *document_text(struct document *document, const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE) {
        document_fail(document, node, "one value is expected here, not %s",
                      node->type == YAML_SEQUENCE_NODE ? "a list" : "keys with values");
        return NULL;
    }
    if (count_read(document, node) != 0)
        return NULL;
    char *text = (char *)node->data.scalar.value;
    if (strlen(text) != node->data.scalar.length) {
        document_fail(document, node, "the value holds a NUL character");
        return NULL;
    }
    if (node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && looks_pasted(text)) {
        document_fail(document, node, "'%.60s' has curly quotes or a no-break space: retype it",
                      text);
        return NULL;
    }
    /* Such as the line end of a `|` block. */
    text = words_trim(text);
    ((yaml_node_t *)node)->data.scalar.length = strlen((char *)node->data.scalar.value);
    return text;
}

size_t document_list_length(const yaml_node_t *node)
{
    if (node->type != YAML_SEQUENCE_NODE)
        return 1;
    return (size_t)(node->data.sequence.items.top - node->data.sequence.items.start);
}

const yaml_node_t *document_list_item(struct document *document, const yaml_node_t *node,
                                      size_t index)
{
    if (node->type != YAML_SEQUENCE_NODE)
        return node;
    return yaml_document_get_node(&document->tree, node->data.sequence.items.start[index]);
}

/* Entries from `first_own` on are of the same mapping; earlier ones win over merged ones. */
static int add_entry(struct document *document, struct entry entry, size_t first_own,
                     struct mapping *mapping)
{
    for (size_t i = 0; i < mapping->count; i++) {
        if (strcasecmp(mapping->entries[i].name, entry.name) != 0)
            continue;
        if (i < first_own)
            return 0;
        document_enter(document, entry.name, 0);
        return document_fail(document, entry.key,
                             "repeats the key of line %zu (join the two, or start a new list item "
                             "with '- ')",
                             mapping->entries[i].key->start_mark.line + 1);
    }
    if (mapping->count == DOCUMENT_MAX_KEYS)
        return document_fail(document, entry.key, "more than %d keys", DOCUMENT_MAX_KEYS);
    mapping->entries[mapping->count++] = entry;
    return 0;
}

static int add_mapping(struct document *document, const yaml_node_t *node, size_t depth,
                       struct mapping *mapping)
{
    if (node->type != YAML_MAPPING_NODE)
        return document_fail(document, node,
                             "keys with values are expected here, as in 'key: value'");
    if (depth > DOCUMENT_MAX_DEPTH)
        return document_fail(document, node, "merge keys are nested more than %d deep",
                             DOCUMENT_MAX_DEPTH);
    if (count_read(document, node) != 0)
        return -1;
    size_t first_own = mapping->count;
    const yaml_node_t *merged = NULL;
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        struct entry entry = {NULL, yaml_document_get_node(&document->tree, pair->key),
                              yaml_document_get_node(&document->tree, pair->value)};
        if (is_plain(entry.key, "<<") && merged != NULL)
            return document_fail(document, entry.key, "'<<' is repeated (write '<<: [*a, *b]')");
        if (is_plain(entry.key, "<<"))
            merged = entry.value;
        else if ((entry.name = document_text(document, entry.key)) == NULL ||
                 add_entry(document, entry, first_own, mapping) != 0)
            return -1;
    }
    for (size_t i = 0; merged != NULL && i < document_list_length(merged); i++) {
        if (add_mapping(document, document_list_item(document, merged, i), depth + 1, mapping) != 0)
            return -1;
    }
    return 0;
}

int document_mapping(struct document *document, const yaml_node_t *node, struct mapping *mapping)
{
    mapping->count = 0;
    return add_mapping(document, node, 0, mapping);
}
