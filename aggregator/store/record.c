#include "aggregator/store/record.h"

#include <errno.h>

#include "aggregator/json.h"
#include "aggregator/report.h"
#include "common/results.h"

#define STATE_RUNNING "RUNNING"
#define STATE_UNKNOWN "UNKNOWN"

/* Addresses and the policy's path stay out: a report gets passed on. */
static const struct job_field members[] = {
    JOB_NUMBER("id", id),
    JOB_TEXT("name", name),
    JOB_TEXT("user", user),
    JOB_TEXT("state", state),
    JOB_TEXT("cluster", cluster),
    JOB_TEXT("account", account),
    JOB_TEXT("partition", partition),
    JOB_TEXT("qos", qos),
    JOB_TEXT("node_list", node_list),
    JOB_TEXT("spec", spec),
    JOB_NUMBER("restarts", restarts),
    JOB_NUMBER("allocated_nodes", nodes),
    JOB_NUMBER("allocated_cpus", cpus),
    JOB_NUMBER("memory_per_node", memory_per_node),
    JOB_NUMBER("time_limit", time_limit),
    JOB_NUMBER("suspended_seconds", suspended),
    JOB_NUMBER("exit_code", exit_code),
    JOB_NUMBER("array_id", array_id),
    JOB_NUMBER("array_task", array_task),
    {0},
};

json_t *record_as_json(const struct job_record *record)
{
    json_t *job = json_object();
    for (const struct job_field *member = members; member->key != NULL; member++) {
        const char *text = (const char *)record + member->offset;
        const uint64_t *number = (const void *)text;
        if (member->text_size != 0 && text[0] != '\0')
            json_object_set_new(job, member->key, json_text(text));
        else if (member->text_size == 0 &&
                 (number == &record->array_task ? record->array_id : *number) != 0)
            json_object_set_new(job, member->key, json_integer((json_int_t)*number));
    }
    if (record->state[0] == '\0' && record->id != 0)
        json_object_set_new(job, "state", json_string(STATE_RUNNING));
    return job;
}

static void take_from_report(const char *results, struct job_record *record)
{
    g_autofree char *path = g_build_filename(results, RESULTS_REPORT, NULL);
    g_autoptr(json_t) report =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? report_load(path, 0, NULL) : NULL;
    const json_t *job = json_object_get(report, "job");
    for (const struct job_field *member = members; member->key != NULL; member++) {
        void *place = (char *)record + member->offset;
        if (member->text_size != 0)
            job_record_set_text(place, member->text_size, json_get_text(job, member->key));
        else
            *(uint64_t *)place = (uint64_t)json_integer_value(json_object_get(job, member->key));
    }
}

int record_read_or_recover(const char *results, struct job_record *record, struct error *error)
{
    if (job_record_read(results, record, error) == 0)
        return 0;
    if (errno != EBADMSG ||
        !(path_exists(results, RESULTS_NODES) || path_exists(results, RESULTS_REPORT)))
        return -1;
    /* As requested, it is never discarded as clutter. */
    *record = (struct job_record){.requested = 1};
    take_from_report(results, record);
    if (record->state[0] == '\0' || g_str_equal(record->state, STATE_RUNNING))
        JOB_RECORD_SET(record->state, STATE_UNKNOWN);
    return RECORD_STANDS_IN;
}
