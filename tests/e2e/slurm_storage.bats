#!/usr/bin/env bats
# Scratch and the store fail under running jobs. slurm_faults.bats has the store that stalls.
# shellcheck disable=SC2016 # job scripts are quoted for the job's shell

load common
load cluster
load faults

setup_file() {
    INTERVAL=$(build_program openmpi collector/interval.c)
    export INTERVAL DISK=$TEST_ROOT/disk
    # Nodes see only what was mounted before they started.
    mkdir "$DISK"
    mount -t tmpfs -o size=4m,mode=755 none "$DISK" 2>/dev/null || skip "needs to mount"
    cluster_up 5
    export SLURM_MPI_TYPE=pmix STORE=$DISK/store
    mkdir -m 1777 "$STORE"
    set_policy 'default: full'
}

setup() {
    cd "$WORK" || return
    need_separate_nodes
    rm -f arrived resume
}

teardown() {
    touch resume thaw
    [[ -n ${BATS_TEST_COMPLETED:-} ]] && return
    tail "$JOB".{out,err}
    ls -lAR "$RESULTS"
    scratch_contents
}

teardown_file() {
    [[ -n ${CLUSTER:-} ]] || return 0
    cluster_down
    umount -l "$DISK"
}

# submit NODES SCRIPT: a job of one rank a node, which ends with code 3.
submit() {
    job_sbatch -w "n[1-$1]" -N "$1" -e "$WORK/%j.err" --wrap "$2; exit 3"
}

# start_two_steps NODES NODES: the fault comes in the middle of the first, and stays for the second.
start_two_steps() {
    submit "$1" 'srun "$INTERVAL" arrived resume; echo "code $?"
        srun --overlap -N'"$2"' -w "n[1-'"$2"']" "$INTERVAL"; echo "code $?"'
    wait_until 300 test -e arrived
}

# job_was_unharmed STEPS
job_was_unharmed() {
    wait_for_job
    diff <(for _ in $(seq "$1"); do printf '%s\n' 'sum 55' 'code 0'; done) "$JOB.out"
    # Slurm 22.05 complains of credentials when PMIx passes a message on, also without the plugin.
    run -1 grep -Ev '^mpiprof: |^slurmstepd.*(credential|authentication)' "$JOB.err"
    [[ $(scontrol show job "$JOB") == *ExitCode=3:0* ]]
    no_node_is_drained
}

# Every node tries again to ship what it holds, as when slurmd starts.
catch_up() {
    wait_until 300 cluster_is_quiet
    for node; do on_node "$node" mpiprof sweep --scratch-only; done
    wait_until 300 cluster_is_quiet
}

next_report_holds() {
    let_time_pass
    as_user mpiprof report "$JOB" >/dev/null
    report_holds "$RESULTS" "$1"
}

# store_fails SPOIL MEND CAUSE
store_fails() {
    start_two_steps 2 2
    local early=$JOB
    eval "$1"
    touch resume
    job_was_unharmed 2

    submit 2 'srun "$INTERVAL"; echo "code $?"'
    job_was_unharmed 1
    [[ $(<"$JOB.err") == "mpiprof: not profiling: "*"$3"* && $(wc -l <"$JOB.err") == 1 ]]

    wait_until 300 cluster_is_quiet
    eval "$2"
    use_job "$early"
    catch_up n1
    next_report_holds '.job.missing_nodes == ["n2"] and (.job.complete | not) and
        [.runs[] | [.per_rank[].counts.MPI_Allreduce]] == [[10], [10]]'
    catch_up n2
    report_holds "$RESULTS" '.job.complete and .job.state == "FAILED" and
        [.runs[] | [.per_rank[].counts.MPI_Allreduce]] == [[10, 10], [10, 10]]'
    scratch_is_empty
}

@test "a store that fills" {
    store_fails '! cat /dev/zero >"$DISK/fill" 2>/dev/null' 'rm "$DISK/fill"' "No space left"
}

@test "a store that turns read-only" {
    store_fails 'mount -o remount,ro "$DISK"' 'mount -o remount,rw "$DISK"' "Read-only"
}

@test "a store that goes missing" {
    store_fails 'mv "$STORE" "$DISK/away"' 'mv "$DISK/away" "$STORE"' "No such file"
}

# On n2 scratch fills, on n3 it turns read-only, on n4 it goes missing, and on n5 it stalls.
spoil_scratch() {
    on_node n2 sh -c 'cd "$0"; cat /dev/zero >fill; sync -f .; while mkdir "fill.$((i += 1))"; do :; done' \
        "$SCRATCH" 2>/dev/null
    on_node n3 mount -o bind,ro "$SCRATCH" "$SCRATCH"
    on_node n4 mv "$SCRATCH" "$SCRATCH.away"
    on_node n4 touch "$SCRATCH"
    stall n5 "$SCRATCH"
}

mend_scratch() {
    on_node n2 sh -c 'rm -r "$0"/fill*' "$SCRATCH"
    on_node n3 umount -l "$SCRATCH"
    on_node n4 rm "$SCRATCH"
    on_node n4 mv "$SCRATCH.away" "$SCRATCH"
    touch thaw
    wait_until 60 test ! -e stalled.n5
}

@test "scratch that fills, turns read-only, goes missing or stalls, each on one node" {
    [[ -w /dev/fuse ]] || skip "needs FUSE"
    rm -f thaw
    # On a disk, so that the job gets no tmpfs of its own, which would not fill with it.
    truncate -s 8M small.img
    mkfs.ext4 -q -m 0 small.img
    on_node n2 sh -c 'mkdir -p "$0" && mount -o loop small.img "$0" && rmdir "$0/lost+found"' "$SCRATCH" ||
        skip "needs a loop device"
    start_two_steps 5 4
    local early=$JOB
    spoil_scratch
    submit 5 'srun "$INTERVAL"; echo "code $?"'
    local late=$JOB
    # The first step makes room on n2 when it ends.
    wait_until 300 grep -qs 'on n2' "$JOB.err"
    touch resume
    job_was_unharmed 1
    for cause in 'n2.*No space left' 'n3.*Read-only' 'n4.*Not a directory' 'n5.*did not answer'; do
        grep "not profiling on $cause" "$JOB.err"
    done
    use_job "$early"
    job_was_unharmed 2

    mend_scratch
    catch_up n{2..5}
    next_report_holds '(.job.complete | not) and .runs[0].complete and
        [.runs[0].per_rank[].counts.MPI_Allreduce] == [10, 10, 10, 10, 10] and
        (.runs[1] | .per_rank[0].counts.MPI_Allreduce == 10 and (.missing_ranks.rank_list | test("^[12]-3$")))'
    use_job "$late"
    next_report_holds '.job.missing_nodes == ["n2", "n3", "n4", "n5"] and
        [.runs[] | [.per_rank[].counts.MPI_Allreduce]] == [[10]]'
    scratch_is_empty
    [[ -z $(on_node n2 ls -A "$SCRATCH") ]]
}
