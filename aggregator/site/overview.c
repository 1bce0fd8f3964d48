#include "aggregator/site/overview.h"

#include <math.h>

#include "aggregator/json.h"

#define OVERVIEW_SCHEMA 1

enum grouping {
    BY_USER,
    BY_ACCOUNT,
    BY_APPLICATION,
    BY_LIBRARY,
    BY_FINDING,
    BY_CALL,
    GROUPINGS,
};

static const char *const table_names[GROUPINGS] = {"users",     "accounts", "applications",
                                                   "libraries", "findings", "calls"};

struct group {
    uint64_t jobs, last_job;
    struct cost cost;
    double count, seconds; /* of a call */
    bool timed;
    char name[];
};

/* The rows with the highest scores so far, highest first. */
struct ranking {
    GArray *scores;
    json_t *rows;
};

struct overview {
    const struct job_query *query;
    uint64_t jobs, partial_jobs;
    struct cost cost;
    GHashTable *groups[GROUPINGS];
    struct ranking least_efficient, most_lost;
};

struct overview *overview_create(const struct job_query *query)
{
    struct overview *overview = g_new0(struct overview, 1);
    overview->query = query;
    for (int i = 0; i < GROUPINGS; i++)
        overview->groups[i] = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    overview->least_efficient = (struct ranking){g_array_new(0, 0, sizeof(double)), json_array()};
    overview->most_lost = (struct ranking){g_array_new(0, 0, sizeof(double)), json_array()};
    return overview;
}

/* Counts the current job in the group, once. */
static struct group *join(struct overview *overview, enum grouping grouping, const char *name)
{
    struct group *group = g_hash_table_lookup(overview->groups[grouping], name);
    if (group == NULL) {
        group = g_malloc0(sizeof *group + strlen(name) + 1);
        memcpy(group->name, name, strlen(name) + 1);
        g_hash_table_insert(overview->groups[grouping], group->name, group);
    }
    group->jobs += group->last_job != overview->jobs;
    group->last_job = overview->jobs;
    return group;
}

static void rank_job(struct ranking *ranking, size_t size, double score, const char *user,
                     const struct job_summary *job)
{
    guint place = ranking->scores->len;
    while (place > 0 && g_array_index(ranking->scores, double, place - 1) < score)
        place--;
    if (place >= size || isnan(score))
        return;
    json_t *row = summary_as_json(job);
    json_object_set_new(row, "user", json_text(user));
    g_array_insert_val(ranking->scores, place, score);
    json_array_insert_new(ranking->rows, place, row);
    if (ranking->scores->len > size) {
        g_array_set_size(ranking->scores, size);
        json_array_remove(ranking->rows, size);
    }
}

static void add_job(struct overview *overview, const char *user, struct job_summary *job)
{
    overview->jobs++;
    overview->partial_jobs += job->is_partial;
    cost_add(&overview->cost, job->cost);
    cost_add(&join(overview, BY_USER, user)->cost, job->cost);
    cost_add(&join(overview, BY_ACCOUNT, job->account)->cost, job->cost);
    if (job->finding[0] != '\0')
        cost_add(&join(overview, BY_FINDING, job->finding)->cost, job->cost);
    for (struct summary_part part; summary_next_part(job, &part);) {
        cost_add(&join(overview, BY_APPLICATION, part.application)->cost, part.cost);
        cost_add(&join(overview, BY_LIBRARY, part.library)->cost, part.cost);
    }
    for (struct summary_call call; summary_next_call(job, &call);) {
        struct group *group = join(overview, BY_CALL, call.name);
        group->count += call.count;
        group->seconds += isnan(call.seconds) ? 0 : call.seconds;
        group->timed |= !isnan(call.seconds);
    }
    size_t size = overview->query->rows;
    rank_job(&overview->least_efficient, size, -cost_efficiency(job->cost), user, job);
    rank_job(&overview->most_lost, size, cost_lost(job->cost), user, job);
}

void overview_add(struct overview *overview, const char *user, char *lines)
{
    for (char *line; (line = strsep(&lines, "\n")) != NULL;) {
        struct job_summary job;
        if (summary_parse(line, &job) && query_takes(overview->query, &job))
            add_job(overview, user, &job);
    }
}

static int costliest_first(const void *a, const void *b)
{
    const struct group *first = a, *second = b;
    double difference = second->cost.used - first->cost.used + second->seconds - first->seconds;
    return difference != 0 ? (difference > 0) - (difference < 0)
                           : strcmp(first->name, second->name);
}

/* Destroys `groups`. */
static json_t *groups_as_json(GHashTable *groups, enum grouping grouping)
{
    json_t *rows = json_array();
    GList *sorted = g_list_sort(g_hash_table_get_values(groups), costliest_first);
    for (const GList *item = sorted; item != NULL; item = item->next) {
        const struct group *group = item->data;
        json_t *row =
            json_pack("{s:o, s:I}", "name", json_text(group->name[0] != '\0' ? group->name : NULL),
                      "jobs", (json_int_t)group->jobs);
        if (grouping == BY_CALL) {
            json_object_set_new(row, "count", json_count(group->count));
            json_object_set_new(row, "seconds", json_figure(group->timed ? group->seconds : NAN));
        } else {
            cost_set_json(row, group->cost);
        }
        json_array_append_new(rows, row);
    }
    g_list_free(sorted);
    g_hash_table_destroy(groups);
    return rows;
}

json_t *overview_finish(struct overview *overview, unsigned unread)
{
    json_t *total = json_pack("{s:I, s:I}", "jobs", (json_int_t)overview->jobs, "partial",
                              (json_int_t)overview->partial_jobs);
    cost_set_json(total, overview->cost);
    json_t *document =
        json_pack("{s:i, s:o, s:o, s:i, s:o}", "schema", OVERVIEW_SCHEMA, "since",
                  json_count(overview->query->since), "until", json_count(overview->query->until),
                  "unread_folders", unread, "total", total);
    for (int i = 0; i < GROUPINGS; i++)
        json_object_set_new(document, table_names[i], groups_as_json(overview->groups[i], i));
    json_object_set_new(document, "least_efficient", overview->least_efficient.rows);
    json_object_set_new(document, "most_lost", overview->most_lost.rows);
    g_array_unref(overview->least_efficient.scores);
    g_array_unref(overview->most_lost.scores);
    g_free(overview);
    return document;
}
