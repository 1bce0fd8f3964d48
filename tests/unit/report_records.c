#include "tests/unit/report_records.h"

#include "tests/unit/frame_support.h"

#include <unistd.h>

static struct bundle_writer *writer;
const struct bundle_module made_program = {"/nowhere/app", "", 0};

struct bundle_rank rank_record(int32_t rank, int32_t size, double start, uint32_t flags)
{
    static int32_t pid;
    return (struct bundle_rank){
        .world_key = 7,
        .rank = rank,
        .size = size,
        .launcher_rank = rank,
        .launcher_size = size,
        .pid = ++pid,
        .step_id = UINT32_MAX,
        .state = RANK_FINALIZED,
        .flags = flags,
        .abi = ABI_MPICH,
        .lanes = 1,
        .watch = WATCH_WHOLE,
        .end = END_EXITED,
        .executable = made_program.path,
        .library = "MPICH",
        .plan = "full",
        .started_realtime_ns = NS(start),
        .started_at = NS(start),
        .init_entered_at = NS(start),
        .init_returned_at = NS(start + 1),
        .finalize_entered_at = NS(start + 11),
        .finalize_returned_at = NS(start + 12),
        .ended_at = NS(start + 12),
    };
}

struct bundle_rank without_mpi(struct bundle_rank record, const char *executable, double seconds)
{
    record.state = RANK_STARTED;
    record.executable = executable;
    record.init_entered_at = record.init_returned_at = 0;
    record.finalize_entered_at = record.finalize_returned_at = 0;
    record.ended_at = record.started_at + NS(seconds);
    return record;
}

void add_record(const struct bundle_type *type, const void *record)
{
    if (writer == NULL)
        writer = bundle_writer_create("n1");
    bundle_write(writer, type, record);
}

void add_rank(struct bundle_rank record)
{
    add_record(&bundle_rank_type, &record);
}

const struct call_info *call_named(const char *name)
{
    return call_info(call_id_of(name));
}

void add_call(const char *name, uint64_t looks, double share)
{
    static struct bundle_calls calls = {.length = 1};
    calls.calls[0] = (struct bundle_call_count){call_named(name), 100, NS(10 * share)};
    add_record(&bundle_calls_type, &calls);
    if (looks > 0)
        add_record(&bundle_looks_type, &(struct bundle_looks){.looks = looks,
                                                              .effective_looks = looks,
                                                              .looked_ns = NS(10),
                                                              .inside_ns = NS(10 * share)});
}

struct bundle_site site_record(const char *name, double seconds)
{
    return (struct bundle_site){.call = call_named(name),
                                .where = {&made_program, 0x1001},
                                .count = 100,
                                .ns = NS(seconds),
                                .bytes_sent = 800};
}

void add_site(struct bundle_site site)
{
    add_record(&bundle_site_type, &site);
}

char *fixture_bundle_path(const char *node)
{
    return g_strconcat(fixture_results, "/" BUNDLE_FOLDER "/", node, BUNDLE_SUFFIX, NULL);
}

json_t *report_of_records(void)
{
    g_autofree char *path = fixture_bundle_path("n1"), *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    ck_assert_int_eq(flush_to_path(writer, path), 0);
    g_clear_pointer(&writer, bundle_writer_destroy);
    return fixture_aggregate();
}

json_t *run_of_records(void)
{
    json_t *runs = json_at(report_of_records(), "runs");
    ck_assert_uint_eq(json_array_size(runs), 1);
    return json_array_get(runs, 0);
}
