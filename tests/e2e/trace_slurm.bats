#!/usr/bin/env bats
# A trace of a job on three nodes, whose wall clocks are 0.3 s apart.

load common
load cluster
load trace

setup_file() {
    cluster_up 3
    job_srun -N3 -n3 --mpi=pmix --mpiprof=full,trace,hz=0 \
        "$(build_program openmpi trace_waits.c -rdynamic -DWALL_CLOCK_STEP_S=0.3)" >truth
    wait_for_report
}

setup() {
    cd "$WORK" || return
}

teardown_file() {
    cluster_down
}

@test "each node writes one trace file, and their clocks are aligned" {
    need_separate_nodes
    [[ $(find "$RESULTS/nodes" -name '*.trace' | wc -l) == [1-3] ]]
    report_holds "$RESULTS" '.runs[0].trace | .nodes == 3 and .unaligned_nodes == 0
        and .clock_uncertainty > 0 and .matched_messages == 2'
}

@test "planted delays are recovered across nodes" {
    delays_are_recovered "$RESULTS" truth
}

@test "the commands take the job's id" {
    as_user mpiprof events "$JOB" --call Ssend | grep 'peer=2 tag=0'
    as_user mpiprof timeline "$JOB" -o "$WORK/job.db"
    messages_are_in_order job.db 2
    mpiprof query job.db --rank 2 --call Recv | grep MPI_INT
    as_user mpiprof export "$JOB" --format chrome | jq -e '.traceEvents | map(select(.ph == "f")) | length == 2'
    if grep -q 'define HAVE_OTF2' "$BUILD_DIR/config.h"; then
        as_user mpiprof export "$JOB" --format otf2 -o "$WORK/otf2"
        otf2-print -Werror --silent otf2/traces.otf2
    fi
}

@test "sclrun traces a job on several nodes" {
    timeout -k 5 600 srun -N3 -n3 --mpi=pmix mpi_adaptive_tool sclrun -o "$WORK/devkit" \
        "$(build_program openmpi trace_ring.c)" 20 3>&-
    mpi_adaptive_tool time_line -i devkit
    messages_are_in_order time_series.db 60
}
