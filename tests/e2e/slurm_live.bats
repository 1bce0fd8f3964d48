#!/usr/bin/env bats
# `mpiprof live` reaches every node of a Slurm job through a step of its own.

load common
load cluster

setup_file() {
    cluster_up 2 'rules: [{match: {min_nodes: 1}, use: ranks=0, locked: true}]'
    STAGES=$(build_program openmpi collector/stages.c)
    export STAGES
}

setup() {
    cd "$WORK" || return
}

teardown_file() {
    cluster_down
}

is_stuck_on_both_nodes() {
    [[ $(as_user mpiprof live "$JOB" --format json | jq --argjson ranks "$1" \
        '.runs | length == 1 and (.[0] | .verdict == "stuck" and .ranks_seen == $ranks)') == true ]]
}

@test "a deadlock on two nodes is seen, and the job is neither stopped nor given a run" {
    job_sbatch -N2 --ntasks-per-node=2 --wrap "srun --mpi=pmix $STAGES $WORK hang"
    wait_until 200 is_stuck_on_both_nodes 4
    run -0 as_user mpiprof live "$JOB"
    [[ $output == "stages: 4 of 4 ranks answered"*"STUCK?"*"waiting in MPI_Recv for rank 0-3"*"stages.c:"* ]]
    [[ $(squeue -h -j "$JOB" -o %T) == RUNNING ]]
    if [[ $USER1 != "$USER2" ]]; then
        CLUSTER_USER=$USER2 run -1 as_user mpiprof live "$JOB"
    fi
    scancel "$JOB"
    wait_for_report
    report_holds "$RESULTS" '.runs | length == 1'
}

@test "all components of a heterogeneous job are seen" {
    printf '#!/bin/sh\n#SBATCH -N1 -n1\n#SBATCH hetjob\n#SBATCH -N1 -n2\nsrun --mpi=pmix --het-group=0,1 %s %s hang\n' \
        "$STAGES" "$WORK" >het.sh
    job_sbatch het.sh
    wait_until 120 is_stuck_on_both_nodes 3
    scancel "$JOB"
    wait_for_job
}
