#!/usr/bin/env bats
# Counters, placement and memory of running ranks.
# shellcheck disable=SC2016,SC2030,SC2031 # jq has its own variables, and each test its own shell

load common

setup_file() {
    PROGRAM=$(build_program openmpi counted.c -pthread)
    export PROGRAM FAKE=$TEST_ROOT/fake-pmu
    # An installation whose collector, and nothing else, sees the fake PMU.
    cp -a "$PREFIX" "$FAKE"
    gcc -shared -fPIC -o "$FAKE/fake_pmu.so" "$SOURCE_DIR/tests/programs/fake_pmu.c" -ldl
    mkdir "$FAKE/lib/real"
    mv "$FAKE/lib/mpiprof/mpiprof-collector" "$FAKE/lib/real/"
    printf '#!/bin/sh\nLD_PRELOAD=%s exec %s "$@"\n' "$FAKE/fake_pmu.so" "$FAKE/lib/real/mpiprof-collector" \
        >"$FAKE/lib/mpiprof/mpiprof-collector"
    chmod +x "$FAKE/lib/mpiprof/mpiprof-collector"
}

teardown() {
    [[ -z ${CPUSET:-} ]] || wait_until 60 rmdir "$CPUSET"
}

setup() {
    RESULTS=$BATS_TEST_TMPDIR/results
    TRUTH=$BATS_TEST_TMPDIR/truth
    export MPIPROF_EVENTS=$BATS_TEST_TMPDIR
    STOLEN_BEFORE=$(stolen_seconds)
}

needs_perf() {
    (($(id -u) == 0 || $(cat /proc/sys/kernel/perf_event_paranoid) <= 2)) || skip "the kernel forbids perf_event"
}

has_pmu() {
    [[ $(mpiprof counters --format json | jq .not_measured) == null ]]
}

# holds FILTER: of the first run, with `node_type`, metric(NAME), count(KEY), `stolen` seconds
# and the program's own $truth.
holds() {
    report_holds "$RESULTS" '.runs[0] | def node_type: .counters.node_types[0];
        def metric($name): node_type.metrics[] | select(.name == $name);
        def count($key): node_type.events[] | select(.key == $key) | .count;
        def stolen: '"$(stolen_seconds) - $STOLEN_BEFORE"';
        '"$(jq -sc 'sort_by(.rank)' "$TRUTH")"' as $truth | '"$1" && return
    report_value "$RESULTS" '.runs[0].counters' >&2
    return 1
}

# use_backend NAME: an event file for this machine, whatever it is, with the generic events.
use_backend() {
    printf '[processor]\nextends=generic\nname=Test\nbackend=%s\n' "$1" >"$MPIPROF_EVENTS/test.events"
}

# On the fake PMU each event counts CPU time, and that of the threads started later too.
counts_are_cpu_time() {
    holds '[count("cycles"), count("branch_misses")] | map(. / 1e9) |
        min > 0.9 * ($truth | map(.worked_seconds) | add) and max < 1.25 * (($truth | map(.cpu_seconds) | add) + stolen)'
    holds 'metric("ipc").value | . > 0.9 and . < 1.1'
}

@test "a plain user gets software counters, placement and memory for every rank" {
    local as_user=() folder
    folder=$(mktemp -d "$TEST_ROOT/user.XXXXXX")
    chmod 777 "$folder"
    RESULTS=$folder/results
    (($(id -u) != 0)) || as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
    cd "$folder"
    HOME=$folder TMPDIR=$folder "${as_user[@]}" timeout 300 mpiprof run -p ranks=0 -o "$RESULTS" -- \
        mpirun.openmpi -n 2 "$PROGRAM" 2 50 >"$TRUTH"
    holds 'node_type.ranks == 1 and (metric("cpu_seconds").value | . > 0.9 * $truth[0].worked_seconds and . < 1.25 * ($truth[0].cpu_seconds + stolen))'
    holds 'count("context_switches") > 0 and count("page_faults") >= 25 and metric("migrations").value != null'
    has_pmu || holds 'node_type.backend == null and (node_type.not_measured | test("PMU|perf_event")) and metric("ipc").value == null
        and any(.not_measured[]; .what == "Hardware counters")'
    holds '[.per_rank, $truth] | transpose | length == 2 and all(.[]; .[1] as $own | .[0] |
        .threads >= 2 and .cpus != "" and .numa_nodes != "" and .cpu_seconds >= $own.worked_seconds and
        .peak_memory_bytes > 50 * 1048576 and .peak_memory_bytes < 1.1 * $own.peak_bytes)'
    holds '.placement | .fullest_node.used_bytes > 100 * 1048576 and .idle_cores == null'
    (($(hwloc-calc -N core all) < 2)) || holds '.placement.unbound.ranks == [0, 1]'
    run -0 mpiprof report "$RESULTS" --rank 0
    [[ $output == *"Context switches"*"Placement and memory"*"peak memory"* ]]
    run -0 mpiprof report "$RESULTS" --all
    (($(hwloc-calc -N core all) < 2)) || [[ $output == *"Unbound: 0-1"* ]]
}

@test "perf_event groups fit the free counters, and multiplexed counts are scaled and marked" {
    needs_perf
    use_backend perf_event
    export FAKE_PMU_COUNTERS=3 FAKE_PMU_HALF=1 FAKE_PMU_SLOW=1
    run -0 env LD_PRELOAD="$FAKE/fake_pmu.so" mpiprof counters --set test --format json
    [[ $(jq -c '[.groups[] | length]' <<<"$output") == '[2,2,2,2]' ]]
    PATH=$FAKE/bin:$PATH profile openmpi 1 full,counters=test "$RESULTS" "$PROGRAM" 2 0 >"$TRUTH"
    counts_are_cpu_time
    holds 'node_type.backend == "perf_event" and (node_type.shared | not) and metric("ipc").scaled and (metric("cpu_seconds").scaled | not)
        and (node_type.events[0].coverage | . > 0.49 and . < 0.51)'
}

@test "PAPI counts where it knows the processor, and a job's own use of the PMU goes on" {
    needs_perf
    use_backend papi
    PATH=$FAKE/bin:$PATH profile openmpi 1 full,counters=test "$RESULTS" "$PROGRAM" 2 0 own-pmu >"$TRUTH"
    counts_are_cpu_time
    holds 'node_type.shared and $truth[0].own_count > 0'
    holds 'node_type.backend == "papi"' || skip "PAPI does not know this processor"
}

@test "PAPI counts the first 16 threads of a node, and perf_event the rest" {
    needs_perf
    use_backend papi
    : >"$TRUTH"
    # The collector opens one rank's counters after another's: the 18th file shows that 17 are open.
    # Not a shell loop, each of whose commands would be a short-lived rank.
    PATH=$FAKE/bin:$PATH profile openmpi 18 full,hz=0,counters=test "$RESULTS" perl -e \
        'select undef, undef, undef, 0.2 until (() = glob "$ENV{MPIPROF_SCRATCH}/*/counterset.*") >= 18'
    [[ $(report_value "$RESULTS" '.runs[0].counters.node_types[0].backend') != perf_event ]] ||
        skip "PAPI does not know this processor"
    holds 'node_type.backend == "papi+perf_event" and node_type.ranks >= 17 and count("cycles") > 0'
}

@test "where PAPI offers nothing, the same events are counted directly" {
    needs_perf
    use_backend papi
    PATH=$FAKE/bin:$PATH LIBPFM_FORCE_PMU=unknown profile openmpi 1 full,counters=test "$RESULTS" "$PROGRAM" 1 0 >"$TRUTH"
    counts_are_cpu_time
    holds 'node_type.backend == "perf_event" and (metric("ipc").scaled | not)'
}

@test "where the kernel forbids perf_event, software counters come from /proc" {
    PATH=$FAKE/bin:$PATH FAKE_PMU_FORBIDDEN=1 profile openmpi 1 full "$RESULTS" "$PROGRAM" 2 20 >"$TRUTH"
    holds '(node_type.not_measured | contains("perf_event_paranoid")) and metric("ipc").value == null'
    holds 'metric("cpu_seconds").value > 0 and count("page_faults") > 0 and count("context_switches") > 0'
}

@test "the PMU is left to LIKWID" {
    needs_perf
    cp /bin/sh "$BATS_TEST_TMPDIR/likwid-lua"
    PATH=$FAKE/bin:$PATH profile openmpi 1 full "$RESULTS" "$BATS_TEST_TMPDIR/likwid-lua" -c '"$0" 1 0; true' "$PROGRAM" >"$TRUTH"
    holds 'node_type.shared and node_type.not_measured == "the PMU was left to LIKWID" and metric("cpu_seconds").value > 0'
}

@test "counters can be switched off, and an unknown set is named" {
    healthy=$(build_program openmpi planted_fault.c)
    : >"$TRUTH"
    profile openmpi 1 full,counters=off "$RESULTS" "$healthy" collective_wait
    holds '.counters.not_measured | test("counters=off")'
    RESULTS+=2
    profile openmpi 1 full,counters=flop "$RESULTS" "$PROGRAM" 1 0
    holds '.counters.not_measured | test("no counter set .flop.")'
}

@test "uncore counters are opened once for each object that owns them, for the whole node" {
    (($(id -u) == 0)) || skip "uncore counters need root"
    # The kernel's CPU clock stands in for an uncore event: it counts one second a second.
    printf '%s\n' '[uncore]' 'ticks=clock 0x0 pmu=software owner=PU' '[metric node_ticks]' 'formula=ticks / 1e9 / seconds' \
        >"$MPIPROF_EVENTS/base.events"
    printf 'version: 1\nuncore: true\n' >"$BATS_TEST_TMPDIR/policy.yaml"
    exec {lifeline}> >(exec "$PREFIX/lib/mpiprof/mpiprof-uncore" 0 0 3>&-)
    wait_until 60 grep -q '@mpiprof-uncore.0$' /proc/net/unix
    MPIPROF_POLICY=$BATS_TEST_TMPDIR/policy.yaml profile openmpi 2 full "$RESULTS" "$PROGRAM" 1 0 >"$TRUTH"
    exec {lifeline}>&-
    holds "metric(\"node_ticks\") | .scope == \"node\" and (.value / $(getconf _NPROCESSORS_ONLN) | . > 0.6 and . < 1.4)"
    wait_until 60 sh -c '! grep -q "@mpiprof-uncore.0$" /proc/net/unix'
}

@test "on a real PMU, a kernel of known FLOPs is counted" {
    has_pmu || skip "this machine has no PMU"
    profile openmpi 1 full,counters=flops "$RESULTS" "$PROGRAM" 2 0 >"$TRUTH"
    holds 'metric("ipc").value > 0.05 and (metric("clock_rate").value | . > 3e8 and . < 7e9)'
    holds 'metric("flop_rate").formula != null' || skip "this processor counts no FLOPs"
    holds 'metric("flop_rate").value * node_type.seconds / $truth[0].flops | . > 0.85 and . < 1.2'
}

@test "a rank is judged by its own cpuset, not by that of the rank that started the collector" {
    [[ -w /sys/fs/cgroup/cpuset/tasks && $(hwloc-calc -N core all) -gt 1 ]] ||
        skip "needs two cores, root and version 1 of control groups"
    CPUSET=$(mktemp -d /sys/fs/cgroup/cpuset/mpiprof.XXXXXX)
    cat /sys/fs/cgroup/cpuset/cpuset.mems >"$CPUSET/cpuset.mems"
    echo 0 >"$CPUSET/cpuset.cpus"
    cd "$BATS_TEST_TMPDIR"
    SLURM_CPUS_ON_NODE=$(nproc --all) timeout 300 mpiprof run -p full -o "$RESULTS" -- sh -c '
        sh -c "echo \$\$ >$1/tasks; exec mpirun.mpich -n 1 $0 compute" &
        until ls "$MPIPROF_SCRATCH"/*/placement.* >/dev/null 2>&1; do sleep 0.05; done
        mpirun.mpich -n 1 "$0" compute; wait' "$(build_program mpich planted_fault.c)" "$CPUSET"
    report_holds "$RESULTS" "[.runs[].placement.allocated_cores] | sort == [1, $(hwloc-calc -N core all)]"
}
