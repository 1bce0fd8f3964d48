#!/usr/bin/env bats
# The main job: from `srun --mpiprof` to a report, on real daemons, as an unprivileged user.
# shellcheck disable=SC2154 # bats sets stderr and stderr_lines

load common
load cluster

# Starts 4 ranks on 2 nodes that deadlock after 100 rounds, and waits until they have.
start_deadlock() {
    job_sbatch -N2 -n4 --mpiprof -t 10 --wrap \
        "srun --mpi=pmix --ntasks-per-node=2 '$ROUNDS' 100 $WORK/stuck.\$SLURM_JOB_ID"
    wait_for_deadlock "$WORK/stuck.$JOB" 4
}

setup_file() {
    cluster_up 3
    ROUNDS=$(build_program openmpi slurm/rounds.c)
    # Slurm looks at time limits twice a minute. This job waits for that while the other tests run.
    start_deadlock
    export ROUNDS LIMITED_JOB=$JOB
    scancel --signal=STOP "$JOB.0"
    as_admin scontrol update "jobid=$JOB" EndTime=now+1
}

setup() {
    cd "$WORK" || return
}

teardown_file() {
    cluster_down
}

@test "96 ranks on 3 nodes: 79 sampled, exact counts, one report, one file a node" {
    need_separate_nodes
    job_srun -N3 --ntasks-per-node=32 --mpi=pmix --mpiprof=adaptive "$ROUNDS" 7 >out 2>err
    [[ $(<out) == "sum 4560" ]]
    [[ $(<err) == "srun: mpiprof: the report will be in $RESULTS" ]]
    wait_for_report

    [[ $(stat -c %U "$RESULTS/report.json.zst") == "$USER1" ]]
    [[ $(find "$STORE" -path "*/$JOB*" -name report.json.zst | wc -l) == 1 ]]
    [[ $(cd "$RESULTS/nodes" && echo *) == "n1.bundle n2.bundle n3.bundle" ]]
    [[ -s $RESULTS/report.html && ! -e $RESULTS/pending ]]
    report_holds "$RESULTS" ".job | .id == $JOB and .user == \"$USER1\" and .state == \"COMPLETED\""
    report_holds "$RESULTS" '.runs | length == 1 and .[0].ranks == 96 and .[0].complete'
    report_holds "$RESULTS" '.runs[0].sampled_ranks | length == 79'
    [[ $(call_count MPI_Sendrecv) == 672 && $(call_count MPI_Allreduce) == 672 ]]
}

@test "the report can be read as soon as srun returns, by id or as the newest" {
    run -0 as_user sh -c "srun -N2 --mpi=pmix --mpiprof '$ROUNDS' 3 >/dev/null 2>&1
        mpiprof report --format json"
    jq -e '.runs[0] | .ranks == 2 and .complete' <<<"$output"
    id=$(jq .job.id <<<"$output")
    [[ $(as_user mpiprof report "$id" --format json | jq .job.id) == "$id" ]]
}

# timed_run ARGUMENT...: runs 4 ranks with the independent timer as the user's own preload, and
# compares the two MPI times. The timer's own cost lies inside mpiprof's figure.
timed_run() {
    local timer=$WORK/timer.so file=$WORK/timer.$BATS_TEST_NUMBER
    cc -O2 -shared -fPIC -o "$timer" "$SOURCE_DIR/tests/programs/slurm/timer.c" -ldl
    TIMER_FILE=$file job_srun -N1 -n4 --mpi=pmix --mpiprof "--export=ALL,LD_PRELOAD=$timer" "$@"
    wait_for_report
    [[ $(wc -l <"$file") == 4 ]]
    report_holds "$RESULTS" ".runs[0] | (.per_rank | map(.mpi_seconds) | add) as \$ours |
        (.calls | map(.seconds_ci95 // [0, 0] | (.[1] - .[0]) / 2) | add) as \$noise | $(jq -s add "$file") as \$truth |
        .complete and \$truth > 0 and (\$ours - \$truth | fabs) < 0.1 * \$truth + 2 * \$noise"
}

@test "LAMMPS: MPI time agrees with an independent timer in the same run" {
    melt=/usr/share/lammps/examples/melt/in.melt
    [[ -f $melt ]] || skip "needs lammps and lammps-examples"
    timed_run lmp -in "$melt" -log none -screen none
}

@test "hpcc: MPI time agrees with an independent timer in the same run" {
    example=/usr/share/doc/hpcc/examples/_hpccinf.txt
    [[ -f $example ]] || skip "needs hpcc"
    sed 's/^1000 *Ns/400 Ns/' "$example" >hpccinf.txt
    OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 timed_run hpcc
    grep -q Success=1 hpccoutf.txt
}

deadlock_is_reported() {
    wait_for_report
    report_holds "$RESULTS" ".job | .state == \"$1\" and (.complete | not) and .missing_nodes == []"
    [[ $(call_count MPI_Sendrecv) == 400 && $(call_count MPI_Allreduce) == 400 ]]
    report_holds "$RESULTS" '.runs[0] | (.complete | not) and
        (.per_rank | map(.open_call.name)) == ["MPI_Recv", "MPI_Barrier", "MPI_Barrier", "MPI_Barrier"]
        and .per_rank[0].open_call.peer == 1'
    no_node_is_drained
}

@test "a deadlocked job that is cancelled" {
    start_deadlock
    scancel "$JOB"
    deadlock_is_reported CANCELLED
}

@test "a deadlocked job whose step gets SIGKILL" {
    start_deadlock
    scancel --signal=KILL "$JOB.0"
    deadlock_is_reported FAILED
}

@test "sbatch with two of Open MPI's mpirun gives two runs" {
    need_separate_nodes
    job_sbatch -N2 --ntasks-per-node=2 --mpiprof=full --wrap \
        "mpirun.openmpi '$ROUNDS' 3 && mpirun.openmpi --map-by node -n 2 '$ROUNDS' 5"
    wait_for_report
    [[ $(grep -v '^srun: ' "$JOB.out") == "mpiprof: the report will be in $RESULTS"$'\nsum 6\nsum 1' ]]
    report_holds "$RESULTS" '.runs | map([.ranks, .nodes, .complete]) == [[4, 2, true], [2, 2, true]]'
    [[ $(call_count MPI_Allreduce 0) == 12 && $(call_count MPI_Allreduce 1) == 10 ]]
}

@test "a bad SPEC is refused at submission, with the reason and the valid words" {
    for command in "srun --mpiprof=fulll true" "sbatch --mpiprof=fulll --wrap=true" \
        "salloc --mpiprof=fulll true"; do
        # shellcheck disable=SC2086
        run ! $command
        [[ $output == *fulll*adaptive* ]]
    done
    run ! srun --mpiprof=ratio=101 true
    [[ $output == *101* ]]
}

@test "the plugin exports only its hooks and needs only libc; its core also needs libyaml" {
    plugin=$PREFIX/lib/mpiprof/spank_mpiprof.so core=$PREFIX/lib/mpiprof/mpiprof-plugin.so
    run -1 grep -Ev ' (slurm_spank_.*|plugin_(name|type|version)|spank_plugin_version)$' \
        <(nm -D --defined-only "$plugin")
    run -1 grep -Ev ' mpiprof_(client|step|node)$' <(nm -D --defined-only "$core")
    run -1 grep -Ev 'lib(c|dl)\.so|ld-linux' <(objdump -p "$plugin" | grep NEEDED)
    run -1 grep -Ev 'lib(c|dl|m|yaml-0)\.so|ld-linux' <(objdump -p "$core" | grep NEEDED)
}

@test "a deadlocked job that meets its time limit" {
    use_job "$LIMITED_JOB"
    deadlock_is_reported TIMEOUT
    wait_until 60 scratch_is_empty
}

@test "the test cluster's fence holds every node until all have entered it" {
    job_srun -N2 -n2 --mpi=pmix "$(build_program openmpi slurm/fence.c)" "$WORK/fenced"
}
