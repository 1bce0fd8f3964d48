#include "tests/unit/job_fixture.h"

#include <ftw.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "aggregator/store/record.h"

static char *root;

void store_fixture_create(void)
{
    root = g_dir_make_tmp("mpiprof-XXXXXX", NULL);
    ck_assert(root != NULL && chdir(root) == 0);
    ck_assert_int_eq(g_mkdir_with_parents(FIXTURE_USER_FOLDER, 0755), 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void fixture_remove(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    ck_assert_int_eq(nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

void store_fixture_destroy(void)
{
    ck_assert_int_eq(chdir("/"), 0);
    fixture_remove(root, "");
    g_free(root);
}

void fixture_write(const char *folder, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    FILE *file = fopen(path, "w");
    ck_assert(file != NULL && fputs(text, file) >= 0 && fclose(file) == 0);
}

struct job_record fixture_record(uint64_t id)
{
    return (struct job_record){.id = id,
                               .started = 1700000000 + id,
                               .ended = 1700000100 + id,
                               .state = "COMPLETED",
                               .name = "melt",
                               .user = "ada",
                               .account = "chem",
                               .mail_user = "ada"};
}

json_t *fixture_run(const char *application, double core_hours, double lost, const char *finding)
{
    json_t *run = json_pack("{s:i, s:f, s:f, s:o, s:{s:o}, s:[{s:o}], s:[]}", "ranks", 4, "seconds",
                            100.0, "core_hours", core_hours, "core_hours_lost", json_figure(lost),
                            "efficiency", "parallel", json_figure(1 - lost / core_hours),
                            "executables", "name", json_text(application), "findings");
    if (finding != NULL)
        json_array_append_new(
            json_object_get(run, "findings"),
            json_pack("{s:s, s:s, s:s}", "kind", finding, "title", "A title", "text", "Evidence."));
    if (!isnan(lost)) {
        json_object_set_new(run, "mpi", json_pack("{s:s}", "library", "Open MPI v4.1.4, package"));
        json_object_set_new(
            run, "calls",
            json_pack("[{s:s, s:i, s:f}]", "name", "MPI_Send", "count", 1000, "seconds", 1.5));
    }
    return run;
}

const char *fixture_job(const struct job_record *record, ...)
{
    static char results[PATH_MAX];
    snprintf(results, sizeof results, FIXTURE_USER_FOLDER "/%" PRIu64, record->id);
    g_autoptr(json_t) report =
        json_pack("{s:i, s:o, s:[]}", "schema", 1, "job", record_as_json(record), "runs");
    json_object_set_new(json_object_get(report, "job"), "seconds", json_real(90));
    va_list runs;
    va_start(runs, record);
    json_t *list = json_object_get(report, "runs");
    for (json_t *run; (run = va_arg(runs, json_t *)) != NULL;) {
        json_array_append_new(list, run);
        json_object_set_new(run, "number", json_integer((json_int_t)json_array_size(list)));
    }
    va_end(runs);
    g_autofree char *text = json_dumps(report, JSON_REPORT_FLAGS);
    ck_assert_int_eq(g_mkdir_with_parents(results, 0755), 0);
    ck_assert_int_eq(job_record_write(results, record, NULL), 0);
    fixture_write(results, RESULTS_REPORT, text);
    fixture_write(results, RESULTS_PAGE, "<p>the page</p>");
    fixture_write(results, RESULTS_MAIL_DUE, "");
    fixture_write(results, RESULTS_FINISHED, "");
    return results;
}
