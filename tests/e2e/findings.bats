#!/usr/bin/env bats
# Each planted fault is the first finding of its program, and a healthy program has none.
# shellcheck disable=SC2016,SC2030,SC2031 # jq has variables too, and each test has its own shell

load common

# start NAME MPI RANKS SPEC COMMAND...: profiles in the background, for the test that reads NAME.
start() {
    # Two mpiruns that share a folder may remove it under each other.
    OMPI_MCA_orte_tmpdir_base=$(mktemp -d "$TEST_ROOT/XXX") \
        profile "$2" "$3" "$4" "$BATS_FILE_TMPDIR/$1" "${@:5}" &>"$BATS_FILE_TMPDIR/$1.log" 3>&- &
    started+=($!)
}

# start_fault NAME RANKS SPEC [FAULT]
start_fault() {
    start "$1" openmpi "$2" "$3" "$PROGRAM" "${4:-$1}"
}

await_started() {
    wait "${started[@]}" || true
    started=()
}

# These faults are made of sleep, so several can run at once.
setup_file() {
    PROGRAM=$(build_program openmpi planted_fault.c)
    export PROGRAM
    local started=() mpich_program
    mpich_program=$(build_program mpich planted_fault.c)
    start_fault deadlock 4 adaptive,trace
    start_fault lost_rank 3 ratio=0
    start_fault wrong_tag 4 ratio=0
    start_fault never_done 2 full
    start_fault long_first_step 2 full
    await_started
    start_fault serial_phase 3 adaptive
    start_fault late_sender 2 full
    start_fault traced_late_sender 2 full,trace late_sender
    start_fault task_farm 3 full
    await_started
    start_fault late_receiver 2 full,trace
    start_fault untraced_late_receiver 2 full late_receiver
    start_fault collective_wait 2 full,trace
    start singleton_worlds openmpi 3 full "$mpich_program" collective_wait
    await_started
    start mpich_late_sender mpich 2 full,trace "$mpich_program" late_sender
    await_started
}

setup() {
    RESULTS=$BATS_TEST_TMPDIR/results
}

# plant RANKS SPEC FAULT [ARGUMENT]
plant() {
    profile openmpi "$1" "$2" "$RESULTS" "$PROGRAM" "${@:3}"
}

# planted NAME: turns to a job that setup_file ran.
planted() {
    RESULTS=$BATS_FILE_TMPDIR/$1
    cat "$RESULTS.log"
}

# first_is KIND FILTER: the first finding is of that kind, is whole, and the jq FILTER holds for it.
first_is() {
    report_value "$RESULTS" '.runs[0].findings'
    report_holds "$RESULTS" ".runs[0].findings | (map(.core_hours // 0) | . == (sort | reverse)) and (.[0] |
        .kind == \"$1\" and .core_hours > 0 and all(.title, .text, .advice; length > 10) and ($2))"
}

line_of() {
    grep -n -F "$1" "$SOURCE_DIR/tests/programs/planted_fault.c" | cut -d: -f1
}

@test "a healthy program raises nothing, sampled or only watched" {
    plant 3 ranks=0 healthy
    report_holds "$RESULTS" '.runs[0].findings == []'
    run -0 mpiprof report "$RESULTS"
    [[ $output != *Findings* ]]
}

@test "load_imbalance names the rank and the function" {
    plant 3 full,hz=500 load_imbalance
    first_is load_imbalance '.ranks == [2]'
    report_holds "$RESULTS" '.runs[0] | .hotspots == [] or .hotspots == null or .findings[0].function == "refine_mesh"'
    run -0 mpiprof report "$RESULTS"
    [[ $output == *"1. Rank 2 has more work"*"at stake: "*"Next: "* ]]
}

@test "load_imbalance names a rank that was not sampled, and how to sample it" {
    plant 3 ranks=0 load_imbalance
    first_is load_imbalance '.ranks == [2] and (.advice | contains("--mpiprof=ranks=0-2 "))'
}

@test "load_imbalance knows a rank that only hands out work" {
    planted task_farm
    first_is load_imbalance '(.title | startswith("Rank 0 has less")) and (.advice | contains("rank 0"))'
}

@test "slow_node" {
    unshare --uts true || skip "giving ranks their own host names needs root"
    profile openmpi 6 full "$RESULTS" unshare --uts sh -c 'hostname "n$((OMPI_COMM_WORLD_RANK / 2))"; exec "$0" slow_node' "$PROGRAM"
    first_is slow_node '.ranks == [2, 3] and (.advice | contains("--exclude=n1."))'
}

@test "serial_phase" {
    planted serial_phase
    first_is serial_phase '.ranks == [0] and .evidence.seconds > 0.7'
}

@test "late_sender, from a trace, with its line and moment" {
    planted traced_late_sender
    first_is late_sender ".call == \"MPI_Recv\" and .line == $(line_of '/* late */') and (.ranks | length > 0)
        and .moment.end > .moment.start"
}

@test "late_sender, under MPICH" {
    planted mpich_late_sender
    first_is late_sender ".line == $(line_of '/* late */')"
}

@test "late_sender, without a trace" {
    planted late_sender
    first_is late_sender ".line == $(line_of '/* late */') and (.advice | contains(\"trace\"))"
}

@test "late_receiver" {
    planted late_receiver
    first_is late_receiver '.call == "MPI_Ssend"'
}

@test "communication, where no other rule explains the time in MPI" {
    planted untraced_late_receiver
    first_is communication '.call == "MPI_Ssend"'
}

@test "collective_wait" {
    planted collective_wait
    first_is collective_wait ".call == \"MPI_Allreduce\" and .line == $(line_of '/* in agree */') and .moment != null"
}

# One rank is its own neighbour, so that the message rate does not depend on the scheduler.
@test "small_messages" {
    plant 1 full small_messages
    first_is small_messages '.call == "MPI_Sendrecv" and .function == "small_messages"'
}

@test "busy_polling" {
    plant 2 full busy_polling
    first_is busy_polling ".call == \"MPI_Iprobe\" and .line == $(line_of '/* polls */')"
}

@test "mpi_io" {
    plant 1 full mpi_io "$BATS_TEST_TMPDIR/output"
    first_is mpi_io '.call | startswith("MPI_File_")'
}

@test "bad_binding" {
    (($(hwloc-calc -N core all) > 1)) || skip "needs two cores"
    profile openmpi 2 full "$RESULTS" hwloc-bind pu:0 -- "$PROGRAM" compute
    first_is bad_binding '.ranks == [0, 1] and .share > 0.2 and .share <= 0.5'
    report_holds "$RESULTS" '.runs[0].placement | .sharing_core.ranks == [0, 1] and .unbound.count == 0'
}

@test "idle_cores" {
    (($(hwloc-calc -N core all) > 1)) || skip "needs two cores"
    SLURM_CPUS_ON_NODE=$(nproc --all) plant 1 full collective_wait
    first_is idle_cores '.evidence.idle_cores == .evidence.allocated_cores - 1'
    report_holds "$RESULTS" '.runs[0].verdict | .grade == "poor" and (.text | contains("idle"))'
}

@test "idle_cores spares a job that has GPUs" {
    (($(hwloc-calc -N core all) > 1)) || skip "needs two cores"
    SLURM_GPUS_ON_NODE=1 SLURM_CPUS_ON_NODE=$(nproc --all) plant 1 full collective_wait
    report_holds "$RESULTS" '.runs[0] | .placement.idle_cores > 0 and .placement.allocated_gpus == 1
        and all(.findings[]; .kind != "idle_cores")'
}

@test "memory_near_limit" {
    SLURM_MEM_PER_NODE=220 plant 2 full hold_memory
    first_is memory_near_limit '.ranks == [0, 1] and .evidence.limit_bytes == 220 * 1048576'
}

@test "hang: a deadlock, with its cycle and the ranks grouped by call and line" {
    planted deadlock
    first_is hang ".ranks == [0, 1] and .line == $(line_of '/* stuck */') and .evidence.seconds > 1 and .moment.rank == 0 and
        (.evidence.groups | map([.call, .ranks])) == [[\"MPI_Recv\", [0, 1]], [\"MPI_Barrier\", [2, 3]]]"
}

@test "hang: the rank that the others wait for, with none sampled" {
    planted lost_rank
    first_is hang '.ranks == [1] and (.title | contains("may have hung"))'
}

@test "hang: the rank with which a stop in MPI_Waitall began, with none sampled" {
    planted wrong_tag
    first_is hang ".ranks == [2] and .line == $(line_of '/* halo */') and (.text | contains(\"call number 2 \"))"
    report_holds "$RESULTS" '.runs[0] | .findings[0].title as $title | .verdict.text | contains($title)'
}

# On a very busy machine the rank gets so little CPU time that it may as well be asleep.
@test "a job that is killed in its first long step is no hang" {
    planted long_first_step
    report_holds "$RESULTS" '.runs[0] | .findings[0].ranks == [1] and
        (.per_rank[1].cpu_seconds < 0.5 or (.findings[0].text | contains("killed while rank 1 was in one step")))'
}

@test "a job that is killed while it makes progress is no hang" {
    planted never_done
    report_holds "$RESULTS" '.runs[0] | (.complete | not) and all(.findings[]; .kind != "hang")'
}

@test "singleton_worlds, from the launcher of another MPI" {
    planted singleton_worlds
    first_is singleton_worlds '.evidence.worlds == 3 and (.advice | contains("--mpi=pmi2"))'
    report_holds "$RESULTS" '([.runs[].findings[]] | length == 1) and all(.runs[]; .verdict.grade == "poor")'
}

@test "one task that runs two programs in turn is no singleton_worlds" {
    SLURM_JOB_ID=1 SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=8 \
        mpiprof run -p full -o "$RESULTS" -- sh -c '"$0" && "$0"' "$(build_program mpich brief.c)"
    report_holds "$RESULTS" '(.runs | length == 2) and all(.runs[].findings[]; .kind != "singleton_worlds")'
}

@test "a thread that waits in MPI beside one that computes is no known loss" {
    OMPI_MCA_mpi_yield_when_idle=0 profile openmpi 1 full "$RESULTS" "$(build_program openmpi progress_thread.c -pthread)"
    report_holds "$RESULTS" '.runs[0] | .verdict.grade == "unknown" and .core_hours_lost == null and .findings == []'
    run -0 mpiprof report "$RESULTS"
    [[ $output == *"Some thread of a rank was in MPI"* ]]
}
