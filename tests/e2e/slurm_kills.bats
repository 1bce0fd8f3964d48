#!/usr/bin/env bats
# Every process of mpiprof is killed at seeded random instants, while real jobs run.
#
#   KILLS=100 SEED=7 tests/e2e/run.sh build tests/e2e/slurm_kills.bats     100 times each
# shellcheck disable=SC2016 # job scripts are quoted for the job's shell

load common
load cluster
load faults

ROLES=(collector packer helper aggregator sweep)
JOBS_AT_ONCE=3

setup_file() {
    INTERVAL=$(build_program openmpi collector/interval.c)
    cp -a "$PREFIX" "$TEST_ROOT/kills"
    export INTERVAL PREFIX=$TEST_ROOT/kills DOOM=$TEST_ROOT/kills/doom
    export PATH=$PREFIX/bin:$PATH
    for program in "$PREFIX"/{bin/mpiprof,lib/mpiprof/mpiprof-{collector,slurm}}; do
        mv "$program" "$program.real"
        cp "$SOURCE_DIR/tests/e2e/doomed.sh" "$program"
    done
    mkdir "$DOOM"
    cluster_up 2
    export SLURM_MPI_TYPE=pmix
}

setup() {
    cd "$WORK" || return
    need_separate_nodes
}

teardown() {
    [[ -n ${BATS_TEST_COMPLETED:-} ]] && return
    deaths | tail -n 20 | cut -c1-300
    ls -lAR "${RESULTS:-}"
    scratch_contents
}

teardown_file() {
    cluster_down
}

# A packer has work only once a collector was killed, and the sweep once an aggregator was.
learn_instants() {
    local role
    for role in "${ROLES[@]}"; do
        mkdir -m 777 "$DOOM/$role"
        echo - >"$DOOM/$role.points"
    done
    run_batch 1
    echo "flock 1" | tee "$DOOM/collector.points" >"$DOOM/aggregator.points"
    run_batch 1
    as_admin mpiprof sweep
    for role in "${ROLES[@]}"; do
        draw_instants "$DOOM/$role"/* >"$DOOM/$role.drawn"
        rm "$DOOM/$role"/*
    done
    spare_all
}

# draw_instants TRACE...: prints lines for ROLE.points, from the calls of the busiest processes.
# The loading of libraries is left out.
draw_instants() {
    awk -v seed="${SEED:-1}" '
        match($2, /^[a-z0-9_]+\(/) {
            call = substr($2, 1, RLENGTH - 1)
            point = call " " ++made[FILENAME, $1, call]
            if (/\.so[.0-9]*"|ld\.so/) loading[point]
            else if (!/"\/(sys|proc)\// && !known[point]++) points[count++] = point
        }
        END {
            for (srand(seed); drawn < 5000;) {
                point = points[int(rand() * count)]
                if (!(point in loading) && ++drawn) print point
            }
        }' "$@"
}

doom() {
    local role
    for role; do cp "$DOOM/$role.drawn" "$DOOM/$role.points"; done
}

spare_all() {
    rm -f "$DOOM"/*.points
}

# Prints the calls at which processes were killed.
deaths() {
    awk '/killed by SIGKILL/ { print FILENAME, last[FILENAME, $1] } $2 ~ /\(/ { last[FILENAME, $1] = $0 }' \
        "$DOOM"/*/*
}

kills_of() {
    { grep -ls 'killed by SIGKILL' "$DOOM/$1"/* || true; } | wc -l
}

# run_batch COUNT: submits jobs, notes them in BATCH, and waits until nothing is at work on them.
run_batch() {
    BATCH=()
    while ((${#BATCH[@]} < $1)); do
        job_sbatch -N2 --wrap 'srun "$INTERVAL"; echo "srun gave $?"; exit 3'
        BATCH+=("$JOB")
    done
    wait_until 300 all_is_quiet
    for id in "${BATCH[@]}"; do
        diff <(printf '%s\n' 'sum 55' 'srun gave 0') "$id.out"
        [[ $(scontrol show job "$id") == *ExitCode=3:0* ]]
    done
    no_node_is_drained
}

all_is_quiet() {
    cluster_is_quiet "$PREFIX/.*mpiprof"
}

# Each node is either in the report, with exact counts, or is named as missing.
report_is_honest() {
    report_holds "$RESULTS" '.job as $job | [.runs[].per_rank[]] as $ranks |
        (.runs | length) <= 1 and all($ranks[]; .counts.MPI_Allreduce == 10) and
        ([$ranks[].host] + $job.missing_nodes | unique) == ["n1", "n2"] and
        $job.complete == ($job.missing_nodes == [])'
}

report_is_whole() {
    report_holds "$RESULTS" '.job.complete and .job.state == "FAILED" and
        [.runs[].per_rank[].counts.MPI_Allreduce] == [10, 10]'
    [[ $(as_user mpiprof events "$RESULTS" | grep -c MPI_Allreduce) == 20 ]]
    [[ $(tail -n 1 "$RESULTS/report.html") == *"</html>" ]]
    # A mail comes twice only if its courier dies between the command's start and noting its end.
    local mails
    mails=$(grep -l "^Subject: .*Job $JOB (" mail/* | wc -l)
    ((mails == 1)) || { ((mails > 1)) && [[ $(deaths) =~ /(aggregator|sweep)/[0-9\ ]*(wait4|unlink) ]]; }
}

check_batch() {
    for id in "${BATCH[@]}"; do
        use_job "$id"
        "$1"
    done
}

# kill_round ROLE...
kill_round() {
    doom "$@"
    run_batch "$JOBS_AT_ONCE"
    check_batch let_time_pass
    as_user mpiprof report "${BATCH[0]}" >/dev/null 2>&1 &
    for _ in 1 2 3; do as_admin mpiprof sweep 2>/dev/null || true; done
    wait $! || true
    wait_until 300 all_is_quiet
    spare_all
    as_admin mpiprof sweep
    check_batch report_is_honest

    # The end of the next job on a node ships what is left there.
    srun -N2 true
    wait_until 300 all_is_quiet
    as_admin mpiprof sweep
    check_batch report_is_whole
    scratch_is_empty
}

@test "whoever is killed and whenever, the job is unchanged, and its data comes exactly once" {
    set_policy 'default: full,trace' "$(mail_to_files)"
    learn_instants
    for role in "${ROLES[@]}"; do
        for ((rounds = 0; $(kills_of "$role") < ${KILLS:-1}; rounds++)); do
            ((rounds < 20 * ${KILLS:-1}))
            # No node gets as far as aggregating while all its helpers are killed.
            case $role in
            aggregator | sweep) kill_round aggregator sweep ;;
            *) kill_round "${ROLES[@]}" ;;
            esac
        done
    done
    for role in "${ROLES[@]}"; do echo "# $role: $(kills_of "$role") kills" >&3; done
    diff <(as_user mpiprof list --all --format json | jq '.[].job' | tr -d '"' | sort -n) \
        <(grep -lx 'sum 55' -- *.out | cut -d. -f1 | sort -n)
}

@test "a report says so if a collector was killed while the ranks ran" {
    spare_all
    set_policy 'default: ratio=50'
    job_sbatch -N2 --wrap 'srun "$INTERVAL" arrived resume'
    wait_until 300 test -e arrived
    wait_until 300 eval '[[ $(scratch_contents) == */n1/placement.* ]]'
    pgrep -f "^$PREFIX/.*mpiprof-collector.real watch $SCRATCH/$JOB\..*/n1\$" | xargs kill -KILL
    touch resume
    wait_for_report
    report_holds "$RESULTS" '.runs[0] | [.per_rank[].counts.MPI_Allreduce] == [10, 10] and
        any(.not_measured[]; tostring | contains("no collector was running"))'
}
