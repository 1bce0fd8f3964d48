/* The real mpiprof-collector, which lies beside the test program, with ranks that the test plays.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/wait.h>
#include <unistd.h>

#include "aggregator/report.h"
#include "aggregator/store/store.h"
#include "sampler/collector/node_folder.h"
#include "sampler/collector/pack.h"
#include "sampler/collector/presence.h"
#include "sampler/collector/proc.h"
#include "sampler/collector/watch_state.h"
#include "tests/unit/collector/fake_node.h"

Suite *watch_suite(void);

/* As a rank of that step would. */
static pid_t start_collector(const char *step)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *build = g_path_get_dirname(self);
    g_autofree char *program = g_build_filename(build, "mpiprof-collector", NULL);
    g_autofree char *lock = node_folder_path(fake_node.folder, COLLECTOR_LOCK_NAME ".", step);
    ck_assert(g_file_test(program, G_FILE_TEST_IS_EXECUTABLE));
    pid_t pid = fork();
    ck_assert_int_ge(pid, 0);
    if (pid == 0) {
        int fd = open(lock, O_RDWR | O_CREAT, 0600);
        flock(fd, LOCK_EX);
        if (fd != COLLECTOR_LOCK_FD && dup2(fd, COLLECTOR_LOCK_FD) >= 0)
            close(fd);
        setenv(ENV_RESULTS, fake_node.results, 1);
        setenv("SLURM_STEP_ID", step, 1);
        execl(program, program, "watch", fake_node.folder, NULL);
        _exit(EXIT_FAILURE);
    }
    return pid;
}

static void await_success(pid_t pid)
{
    int status;
    ck_assert_int_eq(waitpid(pid, &status, 0), pid);
    ck_assert_int_eq(status, 0);
}

static void kill_and_reap(pid_t pid)
{
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

/* What the collector has noted so far. Good until the next call. */
static const struct watch_state *seen(const struct fake_rank *rank)
{
    static struct watch_state latest;
    struct rank_view view = {.id = strrchr(rank->path, '.') + 1};
    g_autofree struct watch_state *copy =
        watch_state_copy(&(struct probe_node){.folder = fake_node.folder}, &view);
    latest = *copy;
    return &latest;
}

static void await_looks(const struct fake_rank *rank, uint64_t more)
{
    uint64_t enough = seen(rank)->looks.count + more;
    WAIT_UNTIL(seen(rank)->looks.count >= enough);
}

static uint64_t idle_ns(const struct fake_rank *rank)
{
    const struct progress *progress = &seen(rank)->progress;
    return progress->surveyed_at - MIN(progress->moved_at, progress->surveyed_at);
}

static unsigned count_files(const char *folder)
{
    g_autoptr(GPtrArray) names = node_folder_list(folder, "");
    return names->len;
}

START_TEST(it_watches_to_the_end_and_keeps_what_was_open_at_the_first_death)
{
    struct fake_rank first = fake_rank_start(0), second = fake_rank_start(1);
    fake_lane_enter(second.lane, "MPI_Recv", 0);
    pid_t collector = start_collector("0");
    WAIT_UNTIL(idle_ns(&second) >= 600 * MS);
    uint64_t before = clock_monotonic_ns();
    fake_rank_end(&first);
    WAIT_UNTIL(seen(&second)->at_first_death.surveyed_at != 0);
    second.lane->open = 0;
    fake_rank_end(&second);
    await_success(collector);

    assert_all_shipped(2);
    SHIPPED shipped = shipped_read(fake_node.bundle);
    const struct shipped_rank *computing = shipped_rank(&shipped, 0);
    const struct shipped_rank *waiting = shipped_rank(&shipped, 1);
    ck_assert(computing->rank.watch == WATCH_WHOLE && computing->rank.end == END_SEEN);
    ck_assert_uint_ge(computing->rank.ended_at, before - 100 * MS);
    ck_assert(computing->looks.looks > 0 && computing->looks.inside_ns == 0);
    ck_assert(computing->open.call == NULL && computing->rank.idle_known);
    ck_assert_uint_ge(waiting->looks.looks_inside + 1, computing->looks.looks);
    ck_assert_str_eq(waiting->open.call->name, "MPI_Recv");
    ck_assert(waiting->open.before_first_death && waiting->open.for_ns >= 600 * MS);
}
END_TEST

START_TEST(a_killed_collector_leaves_its_looks_and_they_are_marked_as_cut)
{
    struct fake_rank rank = fake_rank_start(0);
    pid_t collector = start_collector("0");
    await_looks(&rank, 3);
    kill_and_reap(collector);
    fake_lane_enter(rank.lane, "MPI_Recv", 0);
    fake_rank_end(&rank);
    ck_assert_int_eq(pack_node_folder(fake_node.folder, fake_node.results, NULL), 0);
    assert_all_shipped(1);
    SHIPPED shipped = shipped_read(fake_node.bundle);
    const struct shipped_rank *got = shipped_rank(&shipped, 0);
    ck_assert(got->rank.watch == WATCH_CUT && got->looks.looks >= 2);
    ck_assert(got->rank.end == END_AT_LEAST && !got->rank.idle_known);
}
END_TEST

START_TEST(the_collector_of_another_step_takes_over_and_an_idle_one_leaves)
{
    struct fake_rank first = fake_rank_start(0), second = fake_rank_start(1);
    struct fake_rank brief = fake_rank_start(2);
    second.header->step_id = 1;
    brief.header->step_id = 2;
    pid_t active = start_collector("0");
    await_looks(&second, 1);
    pid_t standby = start_collector("1"), idle = start_collector("2");
    fake_rank_end(&brief);
    int status;
    waitpid(idle, &status, 0);
    ck_assert_int_eq(WEXITSTATUS(status), PACK_EXIT_RANKS_LEFT);

    kill_and_reap(active);
    fake_rank_end(&first);
    await_looks(&second, 3);
    fake_rank_end(&second);
    await_success(standby);
    ck_assert_int_eq(pack_node_folder(fake_node.folder, fake_node.results, NULL), 0);
    assert_all_shipped(3);
}
END_TEST

START_TEST(the_collector_of_a_batch_script_stands_by_for_its_ranks)
{
    struct fake_rank rank = fake_rank_start(0);
    rank.header->step_id = UINT32_MAX;
    int other_collector = node_folder_try_watch(fake_node.folder);
    int events = inotify_init1(IN_CLOEXEC);
    inotify_add_watch(events, rank.path, IN_OPEN);
    pid_t standby = start_collector("-5");
    /* Only once it has looked at the rank may it get its turn. */
    char event[sizeof(struct inotify_event) + NAME_MAX + 1];
    ck_assert_int_gt(read(events, event, sizeof event), 0);
    close(events);
    close(other_collector);
    await_looks(&rank, 1);
    fake_rank_end(&rank);
    await_success(standby);
    assert_all_shipped(1);
}
END_TEST

START_TEST(collectors_killed_at_random_instants_lose_no_rank)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    int number = 0;
    for (; number < 200; number++) {
        struct fake_rank rank = fake_rank_start(number);
        pid_t collector = start_collector("0");
        if (number % 4 != 0)
            WAIT_UNTIL(seen(&rank)->alive_at != 0);
        fake_rank_end(&rank);
        g_usleep(g_rand_int_range(random, 0, 15000));
        kill_and_reap(collector);
    }
    ck_assert_int_eq(pack_node_folder(fake_node.folder, fake_node.results, NULL), 0);
    assert_all_shipped(number);
}
END_TEST

#define WAVE 8
#define SPARE_MAPPINGS 16 /* for libraries that samples fell into */

struct footprint {
    unsigned descriptors, mappings;
    uint64_t data_kib; /* reserved: the cache of unwind rules counts in full from the start */
};

static struct footprint footprint_of(pid_t pid)
{
    g_autofree char *descriptors = g_strdup_printf("/proc/%d/fd", pid);
    g_autofree char *maps_path = g_strdup_printf("/proc/%d/maps", pid);
    g_autofree char *maps = NULL;
    struct proc_text status;
    ck_assert(g_file_get_contents(maps_path, &maps, NULL, NULL) &&
              proc_read(&status, "/proc/%d/status", pid));
    struct footprint footprint = {count_files(descriptors), 0, proc_field(&status, "VmData")};
    for (const char *at = maps; (at = strchr(at, '\n')) != NULL; at++)
        footprint.mappings++;
    return footprint;
}

static char *state_path(const struct fake_rank *rank, const char *name)
{
    return g_strconcat(fake_node.folder, "/", name, strrchr(rank->path, '.'), NULL);
}

static bool is_probed(const struct fake_rank *rank)
{
    g_autofree char *last = state_path(rank, fake_node.plan.trace ? "counterset" : "watch");
    return seen(rank)->alive_at != 0 && access(last, F_OK) == 0;
}

START_TEST(a_counter_set_that_is_cut_in_scratch_is_named_and_not_used)
{
    fake_node_probe_everything();
    struct fake_rank rank = fake_rank_start(0);
    pid_t collector = start_collector("0");
    WAIT_UNTIL(is_probed(&rank));
    g_autofree char *path = state_path(&rank, "counterset"), *text = NULL;
    ck_assert(g_file_get_contents(path, &text, NULL, NULL));
    ck_assert_int_eq(truncate(path, (off_t)strlen(text) - 2), 0);
    fake_rank_end(&rank);
    await_success(collector);

    g_autofree char *report_path = store_report(fake_node.results, NULL);
    json_auto_t *report = report_load(report_path, 0, NULL);
    const json_t *run = json_array_get(json_object_get(report, "runs"), 0);
    const json_t *why = json_object_get(json_object_get(run, "counters"), "not_measured");
    ck_assert_str_eq(json_string_value(why), "their file in node scratch was damaged");
}
END_TEST

/* Returns once they have left scratch. */
static void pass_ranks(int first, int waves, unsigned files_when_empty)
{
    struct fake_rank ranks[WAVE];
    for (int wave = 0; wave < waves; wave++) {
        for (int i = 0; i < WAVE; i++)
            ranks[i] = fake_rank_start(first + wave * WAVE + i);
        for (int i = 0; i < WAVE; i++) {
            WAIT_UNTIL(is_probed(&ranks[i]));
            fake_rank_end(&ranks[i]);
        }
    }
    WAIT_UNTIL(count_files(fake_node.folder) <= files_when_empty);
}

/* Of watched ranks (0), and of those that every probe attaches to (1). */
START_TEST(ended_ranks_leave_scratch_and_the_collector_stays_flat)
{
    if (_i == 1)
        fake_node_probe_everything();
    struct fake_rank lasting = fake_rank_start(0);
    pid_t collector = start_collector("0");
    await_looks(&lasting, 2);
    WAIT_UNTIL(is_probed(&lasting));
    unsigned files = count_files(fake_node.folder) + 4; /* a lock, and probes that start late */
    pass_ranks(1, 8, files);
    struct footprint early = footprint_of(collector);
    pass_ranks(65, 80, files);
    struct footprint late = footprint_of(collector);
    for (int tries = 0; tries < 3000 && late.descriptors > early.descriptors + 2; tries++) {
        g_usleep(10000);
        late = footprint_of(collector);
    }
    ck_assert_uint_le(late.descriptors, early.descriptors + 2); /* it may be reading /proc */
#ifndef __SANITIZE_ADDRESS__
    /* The trace's thread unmaps ended ranks in its own time. */
    for (int tries = 0; tries < 3000 && late.mappings > early.mappings + SPARE_MAPPINGS; tries++) {
        g_usleep(10000);
        late = footprint_of(collector);
    }
    ck_assert_uint_le(late.mappings, early.mappings + SPARE_MAPPINGS);
    ck_assert_uint_le(late.data_kib, early.data_kib + 1024);
#endif
    fake_rank_end(&lasting);
    await_success(collector);
    assert_all_shipped(705);
}
END_TEST

static void scribble_file(const char *path, GRand *random)
{
    g_autofree char *bytes = NULL;
    size_t size;
    ck_assert(g_file_get_contents(path, &bytes, &size, NULL));
    scribble(bytes, size, random);
    if (g_rand_int_range(random, 0, 8) == 0)
        size = g_rand_int_range(random, 0, (int)size);
    ck_assert(g_file_set_contents(path, bytes, (gssize)size, NULL));
}

START_TEST(scribbled_files_of_the_probes_cost_no_rank)
{
    static const char *const names[] = {"hotspots", "counters", "counterset", "placement", "trace"};
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    struct fake_rank ranks[64];
    fake_node_probe_everything();
    for (int i = 0; i < 64; i++) {
        ranks[i] = fake_rank_start(i);
        fake_ring_record(fake_rank_add_ring(&ranks[i]));
    }
    pid_t collector = start_collector("0");
    for (int i = 0; i < 64; i++) {
        g_autofree char *placement = state_path(&ranks[i], "placement");
        WAIT_UNTIL(is_probed(&ranks[i]) && access(placement, F_OK) == 0);
    }
    await_looks(&ranks[0], 2);
    kill_and_reap(collector);
    for (int i = 0; i < 64; i++) {
        for (size_t n = 0; n < G_N_ELEMENTS(names); n++) {
            g_autofree char *path = state_path(&ranks[i], names[n]);
            scribble_file(path, random);
        }
        fake_rank_end(&ranks[i]);
    }
    ck_assert_int_eq(pack_node_folder(fake_node.folder, fake_node.results, NULL), 0);
    assert_all_shipped(64);
}
END_TEST

/* Both are this process, so they have the same cores. */
START_TEST(the_first_rank_of_a_short_run_learns_who_shares_its_cores)
{
    fake_node_probe_everything();
    struct fake_rank first = fake_rank_start(0), second = fake_rank_start(1);
    g_autofree char *placement = state_path(&second, "placement");
    pid_t collector = start_collector("0");
    WAIT_UNTIL(access(placement, F_OK) == 0);
    await_looks(&first, 1);
    fake_rank_end(&first);
    fake_rank_end(&second);
    await_success(collector);
    SHIPPED shipped = shipped_read(fake_node.bundle);
    for (int number = 0; number < 2; number++)
        ck_assert_uint_eq(shipped_rank(&shipped, number)->placement.figures.crowd_ranks, 2);
}
END_TEST

/* Every thread of the collector is at work. Under TSan, a race makes it fail. */
START_TEST(rings_are_drained_while_ranks_come_and_go)
{
    fake_node_probe_everything();
    setenv(ENV_PRESENCE, "1", 1);
    struct fake_rank lasting = fake_rank_start(0);
    struct trace_ring_row *lasting_ring = fake_rank_add_ring(&lasting);
    pid_t collector = start_collector("0");
    for (int number = 1; number < 12; number++) {
        struct fake_rank rank = fake_rank_start(number);
        fake_rank_fill_tables(&rank);
        struct trace_ring_row *ring = fake_rank_add_ring(&rank);
        for (int event = 0; event < 40; event++) {
            WAIT_UNTIL(fake_ring_record(ring));
            fake_ring_record(lasting_ring);
        }
        fake_rank_end(&rank);
    }
    fake_rank_end(&lasting);
    await_success(collector);
    assert_all_shipped(12);
}
END_TEST

START_TEST(a_file_that_is_no_rank_does_not_stay_for_the_collectors_life)
{
    struct fake_rank lasting = fake_rank_start(0), damaged = fake_rank_start(1);
    damaged.header->magic = 0;
    pid_t collector = start_collector("0");
    await_looks(&lasting, 1);
    g_autofree char *path = g_strdup(damaged.path);
    fake_rank_end(&damaged);
    WAIT_UNTIL(access(path, F_OK) != 0);
    fake_rank_end(&lasting);
    await_success(collector);
    SHIPPED shipped = shipped_read(fake_node.bundle);
    ck_assert(shipped.ranks->len == 1 && shipped.notes == 1);
}
END_TEST

START_TEST(a_stalled_store_stops_no_look)
{
    g_autofree char *nodes = g_path_get_dirname(fake_node.bundle);
    g_mkdir_with_parents(nodes, 0700);
    int stall = open(fake_node.bundle, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    ck_assert_int_eq(flock(stall, LOCK_EX), 0);
    struct fake_rank brief = fake_rank_start(0), lasting = fake_rank_start(1);
    pid_t collector = start_collector("0");
    fake_rank_end(&brief);
    WAIT_UNTIL(node_folder_has(fake_node.folder, "pack-lock"));
    await_looks(&lasting, 10);
    ck_assert(node_folder_has(fake_node.folder, ENDED_FILE_PREFIX));
    close(stall);
    fake_rank_end(&lasting);
    await_success(collector);
    assert_all_shipped(2);
}
END_TEST

static int count_cores(pid_t pid)
{
    cpu_set_t cores;
    ck_assert_int_eq(sched_getaffinity(pid, sizeof cores, &cores), 0);
    return CPU_COUNT(&cores);
}

/* It drops the rank's binding (0), or keeps to the site's cores (1). */
START_TEST(it_chooses_its_own_cores)
{
    int all = count_cores(0), core = sched_getcpu();
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(core, &one);
    struct plan plan;
    char text[PLAN_TEXT_MAX];
    plan_init(&plan);
    if (_i == 0)
        ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    else
        g_snprintf(plan.collector_cores, sizeof plan.collector_cores, "%d", core);
    plan_format(&plan, text, sizeof text);
    setenv(ENV_PLAN, text, 1);

    struct fake_rank rank = fake_rank_start(0);
    pid_t collector = start_collector("0");
    await_looks(&rank, 1);
    if (_i == 0)
        WAIT_UNTIL(count_cores(collector) >= all);
    else
        ck_assert_int_eq(count_cores(collector), 1);
    fake_rank_end(&rank);
    await_success(collector);
}
END_TEST

Suite *watch_suite(void)
{
    TCase *tests = tcase_create("watch");
    tcase_add_checked_fixture(tests, fake_node_setup, fake_node_teardown);
    tcase_add_test(tests, it_watches_to_the_end_and_keeps_what_was_open_at_the_first_death);
    tcase_add_test(tests, a_killed_collector_leaves_its_looks_and_they_are_marked_as_cut);
    tcase_add_test(tests, the_collector_of_another_step_takes_over_and_an_idle_one_leaves);
    tcase_add_test(tests, the_collector_of_a_batch_script_stands_by_for_its_ranks);
    tcase_add_test(tests, collectors_killed_at_random_instants_lose_no_rank);
    tcase_add_loop_test(tests, ended_ranks_leave_scratch_and_the_collector_stays_flat, 0, 2);
    tcase_add_test(tests, scribbled_files_of_the_probes_cost_no_rank);
    tcase_add_test(tests, a_file_that_is_no_rank_does_not_stay_for_the_collectors_life);
    tcase_add_test(tests, the_first_rank_of_a_short_run_learns_who_shares_its_cores);
    tcase_add_test(tests, a_counter_set_that_is_cut_in_scratch_is_named_and_not_used);
    tcase_add_test(tests, a_stalled_store_stops_no_look);
    tcase_add_loop_test(tests, it_chooses_its_own_cores, 0, 2);
    Suite *suite = suite_create("watch");
    suite_add_tcase(suite, tests);
    TCase *threads = tcase_create("threads");
    tcase_add_checked_fixture(threads, fake_node_setup, fake_node_teardown);
    tcase_add_test(threads, rings_are_drained_while_ranks_come_and_go);
    suite_add_tcase(suite, threads);
    return suite;
}
