#include <stdlib.h>
#include <string.h>

#include "sampler/preload/launcher.h"
#include "tests/unit/sampler/suites.h"

/* `variables` is a list of NAME=VALUE, with spaces between. */
static struct launch launched_with(const char *variables)
{
    static char copy[512];
    clearenv();
    memcpy(copy, variables, strlen(variables) + 1);
    for (char *variable = strtok(copy, " "); variable != NULL; variable = strtok(NULL, " "))
        putenv(variable);
    return launcher_read();
}

START_TEST(the_innermost_launcher_is_believed)
{
    struct launch launch = launched_with("SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 "
                                         "OMPI_COMM_WORLD_RANK=40 OMPI_COMM_WORLD_SIZE=64");
    ck_assert(launch.rank == 40 && launch.size == 64);
    launch = launched_with(
        "SLURM_STEP_ID=3 SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8 SLURM_STEP_TASKS_PER_NODE=4(x2)");
    ck_assert(launch.rank == 5 && launch.size == 8 && launch.ranks_on_node == 4 &&
              launch.step_id == 3);
}
END_TEST

START_TEST(a_batch_script_is_no_rank)
{
    ck_assert_int_eq(launched_with("SLURM_JOB_ID=9 SLURM_PROCID=0").rank, -1);
    ck_assert(!launcher_gave_rank());
    ck_assert_int_eq(launched_with("SLURM_STEP_ID=-5 SLURM_PROCID=0").rank, -1);
    ck_assert(!launcher_gave_rank());
}
END_TEST

START_TEST(a_world_has_one_key_on_all_its_nodes)
{
    /* A node's own ranks are in the batch step, and the others under the daemons' step. */
    uint64_t key = launched_with("OMPI_COMM_WORLD_RANK=0 PMIX_NAMESPACE=7").world_key;
    ck_assert(key ==
              launched_with("OMPI_COMM_WORLD_RANK=9 PMIX_NAMESPACE=7 SLURM_STEP_ID=0").world_key);
    ck_assert(key != launched_with("OMPI_COMM_WORLD_RANK=0 PMIX_NAMESPACE=8").world_key);
    key = launched_with("SLURM_JOB_ID=1 SLURM_STEP_ID=0 SLURM_PROCID=0").world_key;
    ck_assert(key == launched_with("SLURM_JOB_ID=1 SLURM_STEP_ID=0 SLURM_PROCID=1").world_key);
    ck_assert(key != launched_with("SLURM_JOB_ID=1 SLURM_STEP_ID=1 SLURM_PROCID=0").world_key);
}
END_TEST

START_TEST(executables_start_where_open_mpi_says)
{
    setenv("OMPI_APP_CTX_NUM_PROCS", "3 2 4", 1);
    for (int rank = 0; rank < 9; rank++)
        ck_assert_int_eq(launcher_starts_executable_at(rank), rank == 3 || rank == 5);
}
END_TEST

START_TEST(helpers_are_known_by_their_whole_name)
{
    ck_assert(launcher_is_helper("bash") && launcher_is_helper("mpiexec.hydra"));
    ck_assert(!launcher_is_helper("time.x") && !launcher_is_helper("ash") &&
              !launcher_is_helper(""));
}
END_TEST

void add_launcher_tests(TCase *tests)
{
    tcase_add_test(tests, the_innermost_launcher_is_believed);
    tcase_add_test(tests, a_batch_script_is_no_rank);
    tcase_add_test(tests, a_world_has_one_key_on_all_its_nodes);
    tcase_add_test(tests, executables_start_where_open_mpi_says);
    tcase_add_test(tests, helpers_are_known_by_their_whole_name);
}
