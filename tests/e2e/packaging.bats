#!/usr/bin/env bats
# An installed tree: moved, cut down for compute nodes, and with its module, completion and pages.
# shellcheck disable=SC2030,SC2031 # a test's PREFIX is meant to be its own

load common
load cluster

setup_file() {
    export MOVED=$TEST_ROOT/moved/mpiprof-tree
    mkdir -p "$MOVED"
    for part in bin/mpiprof bin/mpi_adaptive_tool lib/mpiprof share/mpiprof share/modulefiles/mpiprof; do
        (cd "$PREFIX" && cp -r --parents "$part" "$MOVED")
    done
}

teardown() {
    if [[ -n ${CLUSTER:-} ]]; then cluster_down; fi
}

# Runs a job with the plugin of $PREFIX, which must leave a bundle from each node.
main_job() {
    cluster_up 2
    job_srun -N2 -n4 --mpi=pmix --mpiprof=adaptive "$(build_program openmpi hot_shares.c)" 2
    wait_for_job
}

report_is_whole() {
    as_user mpiprof report "$JOB" --format json | jq -e '.runs[0] | .complete and .nodes == 2
        and any(.calls[]; .name == "MPI_Barrier" and .count == 8)
        and any(.hotspots[]; .function == "heavy")'
}

# completions WORD...: what the shell offers for the last word.
completions() {
    # shellcheck source=/dev/null
    source "$PREFIX/share/bash-completion/completions/mpiprof"
    COMP_WORDS=(mpiprof "$@") COMP_CWORD=$#
    _mpiprof mpiprof "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "${COMPREPLY[*]}"
}

# bats test_tags=package
@test "the main job runs from a copy of the installed tree" {
    PREFIX=${PACKAGE_PREFIX:-$MOVED}
    PATH=$PREFIX/bin:$PATH
    main_job
    wait_for_report
    report_is_whole
}

@test "compute nodes need no command" {
    mkdir "$TEST_ROOT/node-only"
    (cd "$MOVED" && cp -r --parents lib share/mpiprof/events "$TEST_ROOT/node-only")
    PREFIX=$TEST_ROOT/node-only
    main_job
    wait_until 120 report_is_whole
    run -1 grep -iE 'gmime|sqlite|jansson|libmpi\.' <<<"$(ldd "$PREFIX"/lib/mpiprof/*)"
}

@test "the environment module finds a moved tree, also through a link" {
    [[ -r /usr/share/modules/init/bash ]] || skip "Environment Modules is not installed"
    mkdir "$BATS_TEST_TMPDIR/mpiprof"
    ln -s "$MOVED/share/modulefiles/mpiprof" "$BATS_TEST_TMPDIR/mpiprof/1"
    for folder in "$MOVED/share/modulefiles" "$BATS_TEST_TMPDIR"; do
        run -0 bash -c "source /usr/share/modules/init/bash
            module use '$folder' && module load mpiprof && command -v mpiprof"
        [[ $output == "$MOVED/bin/mpiprof" ]]
    done
}

@test "completion offers commands, actions, options and their values" {
    [[ $(completions rep) == report ]]
    [[ $(completions policy '') == "check explain ranks" ]]
    [[ $(completions policy explain --part) == --partition ]]
    [[ $(completions report --format j) == json ]]
    [[ $(completions export --format = '') == "chrome otf2 folded" ]]
    [[ $(completions run -- ./app --) == "" ]]
}

@test "each command, the policy and the plugin have a manual page" {
    [[ -d $PREFIX/share/man/man1 ]] || skip "lowdown was not installed"
    export MANPATH=$PREFIX/share/man MANWIDTH=200
    for command in $(mpiprof --help | sed -nE 's/^  ([a-z]+) .*/\1/p'); do
        run -0 man "mpiprof-$command"
        [[ $output == *"mpiprof $command"*--log-level=LEVEL* ]]
    done
    [[ $(man mpiprof) == *"mpiprof-report(1)"* ]]
    [[ $(man 1 mpi_adaptive_tool) == *sclrun* ]]
    [[ $(man 5 mpiprof-policy.yaml) == *max_sampled_ranks* ]]
    [[ $(man 8 spank_mpiprof) == *plugstack.conf* ]]
}
