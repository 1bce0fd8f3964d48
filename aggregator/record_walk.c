#include "aggregator/record_walk.h"

#include <string.h>

#define MAX_PROBLEMS 100

static void add_problem(struct job *job, const char *path, const struct error *error)
{
    g_autofree char *text = strstr(error->text, path) != NULL
                                ? g_strdup(error->text)
                                : g_strdup_printf("%s: %s", path, error->text);
    if (job->problems->len > MAX_PROBLEMS ||
        g_ptr_array_find_with_equal_func(job->problems, text, g_str_equal, NULL))
        return;
    g_ptr_array_add(job->problems, job->problems->len < MAX_PROBLEMS
                                       ? g_steal_pointer(&text)
                                       : g_strdup("further problems are not listed"));
}

static guint hash_process(const void *key)
{
    const struct rank *rank = key;
    return (guint)rank->pid * 31 + (guint)rank->started_at;
}

static gboolean equal_processes(const void *left, const void *right)
{
    const struct rank *a = left, *b = right;
    return a->pid == b->pid && a->started_at == b->started_at;
}

static struct node *node_of_frame(struct job *job)
{
    const char *host = bundle_reader_node(job->reader);
    struct node *node = g_hash_table_lookup(job->nodes_by_host, host);
    if (node != NULL)
        return node;
    node = g_new(struct node, 1);
    *node = (struct node){.host = host, .ranks = g_hash_table_new(hash_process, equal_processes)};
    g_ptr_array_add(job->nodes, node);
    g_hash_table_insert(job->nodes_by_host, (void *)host, node);
    return node;
}

static void walk_file(struct job *job, const char *path, const struct record_visitor *visitor,
                      void *data)
{
    struct error error;
    if (bundle_reader_open(job->reader, path, &error) < 0) {
        add_problem(job, path, &error);
        return;
    }
    uint64_t frame = UINT64_MAX;
    for (int id; (id = bundle_next(job->reader, &error)) != 0;) {
        if (id > 0 && bundle_reader_frame_offset(job->reader) != frame) {
            frame = bundle_reader_frame_offset(job->reader);
            visitor->frame(data, node_of_frame(job));
        }
        if (id < 0 || visitor->record(data, id, &error) < 0)
            add_problem(job, path, &error);
    }
}

void walk_records(struct job *job, const struct record_visitor *visitor, void *data)
{
    for (guint i = 0; i < job->bundle_paths->len; i++)
        walk_file(job, job->bundle_paths->pdata[i], visitor, data);
}
