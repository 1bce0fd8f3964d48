#!/usr/bin/env bats
# Nodes that are set up as in production: each job has its own /tmp and /dev/shm, and a control group
# kills whatever a step has started, the collector included.
# shellcheck disable=SC2016 # job scripts are quoted for the job's shell

load common
load cluster

FREEZER=/sys/fs/cgroup/freezer

setup_file() {
    [[ $EUID == 0 && -w $FREEZER ]] && unshare --mount true || return 0
    # Jobs will not see /tmp.
    local root
    root=$(mktemp -d /var/tmp/mpiprof.XXXXXX)
    chmod 755 "$root"
    cp -a "$PREFIX" "$root/prefix"
    cp "$(build_program openmpi slurm/rounds.c)" "$root"
    export TEST_ROOT=$root PREFIX=$root/prefix ROUNDS=$root/rounds GROUP=$FREEZER/${root##*/}

    # A branch of its own keeps clear of any other Slurm's groups.
    mkdir "$GROUP" "$root"/{cgroup,etc}
    ln -s "$GROUP" "$root/cgroup/freezer"
    printf '%s\n' CgroupPlugin=cgroup/v1 "CgroupMountpoint=$root/cgroup" >"$root/etc/cgroup.conf"
    printf '%s\n' AutoBasePath=true "BasePath=$root/containers" >"$root/etc/job_container.conf"
    SCRATCH_IN=memory CLUSTER_ETC=$root/etc CLUSTER_CONF=$(printf '%s\n' ProctrackType=proctrack/cgroup \
        JobContainerType=job_container/tmpfs PrologFlags=Contain) cluster_up 1
}

setup() {
    [[ -n ${GROUP:-} ]] || skip "needs root, namespaces and version 1 of control groups"
    cd "$WORK" || return
}

teardown_file() {
    [[ -n ${GROUP:-} ]] || return 0
    cluster_down
    wait_until 60 find "$GROUP" -depth -type d -delete
    rm -rf "$TEST_ROOT"
}

@test "job_container/tmpfs and proctrack/cgroup" {
    job_sbatch -n2 --mpiprof=full --wrap 'ls -A /tmp >tmp.list; cat /proc/self/cgroup >groups
        findmnt -no SOURCE --target "$MPIPROF_SCRATCH" >mounted
        srun --mpi=pmix "$ROUNDS" 5 && mpirun.openmpi "$ROUNDS" 7'
    wait_for_report
    [[ ! -s tmp.list && $(<mounted) == mpiprof ]]
    grep -q "freezer:.*/job_$JOB/" groups
    [[ $(call_count MPI_Allreduce 0) == 10 && $(call_count MPI_Allreduce 1) == 14 ]]
    wait_until 60 scratch_is_empty
}

@test "a deadlocked step outlives the step that started the collector, and is then cancelled" {
    job_sbatch -n4 --mpiprof --wrap "srun --mpi=pmix --overlap -n2 '$ROUNDS' 3 $WORK/first &
        until [ -e go ]; do sleep 0.1; done
        srun --mpi=pmix --overlap -n2 '$ROUNDS' 100 $WORK/second"
    wait_for_deadlock "$WORK/first" 2
    touch go
    wait_for_deadlock "$WORK/second" 2
    scancel --signal=KILL "$JOB.0"
    wait_until 300 test -s "$RESULTS/nodes/n1.bundle"
    wait_until 300 pgrep -f "^$PREFIX/.*mpiprof-collector watch"
    scancel "$JOB"
    wait_for_report
    [[ $(call_count MPI_Allreduce 0) == 6 && $(call_count MPI_Allreduce 1) == 200 ]]
    report_holds "$RESULTS" '.runs | all(.per_rank | map(.open_call.name) == ["MPI_Recv", "MPI_Barrier"])'
    no_node_is_drained
}
