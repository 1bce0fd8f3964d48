#!/usr/bin/env bats
# MPICH under Slurm. Its nodes share one host here, since Debian's MPICH often hangs in MPI_Finalize
# across network namespaces.

load common
load cluster

setup_file() {
    CLUSTER_MODE=loopback cluster_up 2
    ROUNDS=$(build_program mpich slurm/rounds.c)
    export ROUNDS
}

setup() {
    cd "$WORK" || return
}

teardown_file() {
    cluster_down
}

@test "sbatch with two of MPICH's mpirun, and then srun, gives three runs" {
    job_sbatch -N2 --ntasks-per-node=1 --mpiprof --wrap \
        "mpirun.mpich '$ROUNDS' 3 && mpirun.mpich '$ROUNDS' 5 && srun --mpi=pmi2 '$ROUNDS' 7"
    wait_for_report
    [[ $(grep -c '^sum 1$' "$JOB.out") == 3 && $(grep -c mpiprof: "$JOB.out") == 1 ]]
    report_holds "$RESULTS" '.job.state == "COMPLETED" and (.runs | map([.ranks, .complete,
        (.calls[] | select(.name == "MPI_Allreduce") | .count)])
        == [[2, true, 6], [2, true, 10], [2, true, 14]])'
    wait_until 60 scratch_is_empty
}
