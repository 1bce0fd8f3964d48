#include "aggregator/mail/digest.h"

#include <inttypes.h>

#include "aggregator/html/page.h"
#include "aggregator/json.h"
#include "aggregator/site/table.h"

#define NEXT_STEP "For the report of one task: mpiprof report JOB"

static const struct column columns[] = {
    {"array_task", "Task", format_count},
    {"job", "Job", NULL},
    {"state", "State", NULL},
    {"seconds", "Time", format_seconds},
    {"mpi_share", "In MPI", format_share},
    {"efficiency", "Efficiency", format_share},
    {"core_hours_lost", "Core-hours lost", format_amount},
    {"finding", "Main finding", NULL},
    {0},
};

static int by_loss(const void *a, const void *b)
{
    const struct job_summary *first = *(void *const *)a, *second = *(void *const *)b;
    return (first->cost.lost < second->cost.lost) - (first->cost.lost > second->cost.lost);
}

void letter_for_array(struct letter *letter, const struct job_record *any_task, GPtrArray *tasks)
{
    g_ptr_array_sort(tasks, by_loss);
    g_autoptr(json_t) rows = json_array();
    struct cost cost = {0};
    unsigned completed = 0, with_findings = 0, partial = 0;
    for (guint i = 0; i < tasks->len; i++) {
        const struct job_summary *task = tasks->pdata[i];
        json_array_append_new(rows, summary_as_json(task));
        cost_add(&cost, task->cost);
        completed += g_str_equal(task->state, "COMPLETED");
        with_findings += task->finding[0] != '\0';
        partial += task->is_partial;
    }
    g_autofree char *what = g_strdup_printf("Array %" PRIu64, any_task->array_id);
    g_autofree char *state = g_strdup_printf("%u of %u tasks COMPLETED", completed, tasks->len);
    letter->subject = letter_subject(what, any_task->name, state, cost_efficiency(cost), NULL);
    g_autofree char *gaps = g_strdup_printf(" Tasks that lack some of their data: %u.", partial);
    g_autofree char *lead = g_strdup_printf(
        "Profiled tasks: %u. With findings: %u. Core-hours used: %s. Core-hours lost: %s.%s",
        tasks->len, with_findings, format_amount(cost.used).text,
        format_amount(cost_lost(cost)).text, partial > 0 ? gaps : "");

    GString *text = g_string_new(NULL);
    g_string_append_printf(text, "%s\n\n%s\n\n", letter->subject, lead);
    table_append_text(text, columns, rows, DIGEST_MAX_ROWS);
    g_string_append(text, "\n" NEXT_STEP "\n");
    letter->text = g_string_free(text, FALSE);

    GString *page = g_string_new(NULL);
    html_append(page,
                "<!DOCTYPE html>\n<html lang=\"en\"><body style=\"font-family:sans-serif\">\n"
                "<h2>%s</h2>\n<p>%s</p>\n",
                letter->subject, lead);
    table_append_html(page, columns, rows, DIGEST_MAX_ROWS);
    g_string_append(page, "<p>" NEXT_STEP "</p>\n</body></html>\n");
    letter->html = g_string_free(page, FALSE);
}
