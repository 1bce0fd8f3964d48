#!/usr/bin/env bats
# CPU hotspots without Slurm. The programs measure their own CPU time, which is the truth here.
# shellcheck disable=SC2016 # inner shells expand their own variables

load common
load hotspots

setup_file() {
    export SHARES=$BATS_FILE_TMPDIR/shares TRUTH=$BATS_FILE_TMPDIR/truth.json
    # MPICH spins while it waits.
    profile mpich 2 full,hz=500 "$SHARES" "$(build_program mpich hot_shares.c)" 12 \
        "$(build_program mpich hot_library.c -shared -fPIC)" | grep '^{' >"$TRUTH"
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# true_share FUNCTION
true_share() {
    jq -s "(map(.$1) | add) / (map(.[]) | add)" "$TRUTH"
}

# Two points, and the share of the samples that a stalled collector lost.
margin() {
    report_value "$SHARES" '.runs[0].cpu_profile | 0.02 + .lost_samples / .samples'
}

# serial_program FLAG...: builds ./serial, which links no MPI.
serial_program() {
    cc -O2 "$@" -o serial "$SOURCE_DIR/tests/programs/hot_serial.c"
}

# Makes the next report from the bundles again.
forget_report() {
    rm "$1"/report.*
}

@test "shares are within two points of the truth, also in a library that came and went" {
    for name in heavy light inlined_from_header only_on_first_rank in_library; do
        hot_holds "$SHARES" "row(\"$name\").self_share | near($(true_share $name); $(margin))"
    done
}

@test "each binary has the share of its code" {
    hot_holds "$SHARES" ".cpu_profile.binaries | (map(.self_share) | add | near(1; 0.001))
        and (first(.[] | select(.path | test(\"hot_library\"))).self_share | near($(true_share in_library); $(margin)))"
    [[ $(mpiprof report "$SHARES" --all) == *'by binary: '*hot_shares*hot_library* ]]
}

@test "time spinning inside MPI is no hotspot" {
    hot_holds "$SHARES" '.cpu_profile.mpi_samples > 20 and
        all(.hotspots[]; .module // "" | test("libmpi|libuc[pst]") | not)'
}

@test "the time before MPI_Init and after MPI_Finalize is covered" {
    hot_holds "$SHARES" 'row("before_init").self_share > 0 and row("after_finalize").self_share > 0'
}

@test "an inlined function is a frame of its own, charged to its header's line" {
    hot_holds "$SHARES" "row(\"inlined_from_header\") | .inlined and .callers[0].function == \"solve\"
        and (.file | endswith(\"/hot_work.h\")) and .line == $(line_of hot_work.h "header's hot line")"
}

@test "totals, callers and callees come from whole stacks without frame pointers" {
    hot_holds "$SHARES" 'row("main").total_share > 0.97 and .cpu_profile.truncated_share < 0.02'
    hot_holds "$SHARES" 'row("solve") | .self_share < 0.01 and .callers[0].function == "main"
        and [.callees[:3][].function] == ["heavy", "inlined_from_header", "light"]
        and (([.callees[].share] | add) - .total_share | near(0; 0.01))'
}

@test "the hottest line comes with its source text" {
    hot_holds "$SHARES" ".cpu_profile.lines[0] | (.source | contains(\"the hottest line\"))
        and .line == $(line_of hot_shares.c "the hottest line")"
}

@test "each rank has its own profile, and the spread names the rank that differs" {
    hot_holds "$SHARES" 'row("only_on_first_rank").spread | .min == 0 and .max > 0.3 and .max_rank == 0'
    run -0 mpiprof report "$SHARES" --rank 0 --all
    [[ $output == *only_on_first_rank*"Hottest lines"*"called by solve"* ]]
    run -0 mpiprof report "$SHARES" --rank 1 --all
    [[ $output == *Hotspots*heavy* ]]
    [[ ${output#*Hotspots} != *only_on_first_rank* ]]
}

@test "the summary shows the largest functions" {
    run -0 mpiprof report "$SHARES"
    [[ $output == *Hotspots*"heavy (hot_shares.c:"* ]]
}

@test "folded stacks add up to the profile" {
    mpiprof export "$SHARES" --format folded -o stacks
    grep -E '^hot_shares;.*;main;solve;inlined_from_header [0-9]+$' stacks
    hot_holds "$SHARES" ".cpu_profile.seconds | near($(awk '{s += $NF} END {print s / 1e6}' stacks); 0.002)"
}

@test "folded stacks of one rank hold only its own samples" {
    mpiprof export "$SHARES" --format folded --rank 0 >first
    mpiprof export "$SHARES" --format folded --rank 1 --run 1 >second
    [[ $(<first) == *";only_on_first_rank "* && $(<second) == *";heavy "* && $(<second) != *only_on_first* ]]
    hot_holds "$SHARES" ".rank_details[1].cpu_profile.seconds |
        near($(awk '{s += $NF} END {print s / 1e6}' second); 0.002)"
    run -1 mpiprof export "$SHARES" --format folded --rank 2
    [[ $output == *"no rank that was asked for"* ]]
}

@test "a program without a shared MPI gets hotspots, and no signal even at the top rate" {
    serial_program -g
    timeout -k 5 300 mpiprof run -p full,hz=10000 -o results -- ./serial
    hot_holds results 'row("serial_work").self_share > 0.9 and .cpu_profile.mpi_seconds > 0.05
        and ([row("MPI_Static_wait")] | length == 0)'
}

@test "a rebuilt binary is noticed, with a build id or without" {
    for id in sha1 none; do
        serial_program -g "-Wl,--build-id=$id"
        mpiprof run -o $id -- ./serial
        hot_holds $id '.hotspots[0].function == "serial_work"'
        serial_program -g -O1 "-Wl,--build-id=$id"
        forget_report $id
        hot_holds $id '.hotspots[0].function == "serial" and .hotspots[0].file == null
            and any(.not_measured[]; .because | contains("rebuilt"))'
    done
}

@test "a stripped binary is grouped by function, and named once its debug file is there" {
    serial_program -g
    address=$(nm serial | awk '$3 == "serial_work" {sub(/^0+/, "", $1); print $1}')
    objcopy --only-keep-debug serial serial.debug
    objcopy --strip-all --add-gnu-debuglink=serial.debug serial
    mv serial.debug hidden
    mpiprof run -o results -- ./serial
    hot_holds results ".hotspots[0].function == \"serial+0x$address\"
        and any(.binaries_without_debug_info[]; endswith(\"/serial\"))"
    mv hidden serial.debug
    forget_report results
    hot_holds results '.hotspots[0] | .function == "serial_work" and .line > 0'
}

@test "where perf_event is refused the report says why, and MPI is still profiled" {
    serial_program
    ./serial deny timeout -k 5 300 mpiprof run -o results -- \
        mpirun.mpich -n 2 "$(build_program mpich hot_shares.c)" 1
    hot_holds results '.hotspots == [] and any(.calls[]; .name == "MPI_Barrier" and .count == 2)
        and any(.not_measured[]; .what == "Hotspots" and (.because | contains("perf_event_paranoid")))'
    run -1 mpiprof export results --format folded -o stacks
    [[ $output == *perf_event_paranoid* ]]
}

# The kernel's setting is the whole machine's, so only its file and its refusal are played.
@test "under a paranoid level of 3 the report and doctor give the setting" {
    unshare --map-root-user --mount true || skip "namespaces are not allowed here"
    serial_program
    echo 3 >level
    paranoid=(unshare --map-root-user --mount sh -c
        'mount --bind level /proc/sys/kernel/perf_event_paranoid && exec ./serial deny "$@"' -)
    "${paranoid[@]}" mpiprof run -o results -- ./serial
    [[ $(mpiprof report results | xargs -d'\n' | tr -s ' ') == *"is 3"*"sysctl kernel.perf_event_paranoid=2"* ]]
    run "${paranoid[@]}" mpiprof doctor
    [[ $output == *"sysctl kernel.perf_event_paranoid=2"* ]]
}

@test "hz=0 takes no samples, and watched ranks never have any" {
    profile mpich 2 full,hz=0 none "$(build_program mpich hot_shares.c)" 1
    hot_holds none '.cpu_profile == null and any(.not_measured[]; .because | contains("hz=0"))'
    profile mpich 2 ranks=1 one "$(build_program mpich hot_shares.c)" 2
    hot_holds one '.cpu_profile.ranks == 1 and .cpu_profile.covered_ranks == 1
        and ([row("only_on_first_rank")] | length == 0)'
}

@test "a rank that turns out to be sampled only at MPI_Init is sampled from there" {
    # The launcher's variable claims another rank than MPI will give.
    mpiprof run -p ranks=0 -o results -- \
        env PMIX_RANK=1 SLURM_STEP_NUM_TASKS=2 "$(build_program mpich hot_shares.c)" 10
    hot_holds results 'row("heavy").self_seconds > 0.1 and ([row("before_init")] | length == 0)'
}

# has_computed PID TICKS
has_computed() {
    (($(cut -d' ' -f14 "/proc/$1/stat") >= $2))
}

@test "samples outlive a collector that is killed with its rank" {
    serial_program -g
    mpiprof run -o results -- ./serial forever >pid 3>&- &
    wait_until 120 test -s pid
    wait_until 300 has_computed "$(<pid)" 100
    scratch=$(tr '\0' '\n' <"/proc/$(<pid)/environ" | sed -n 's/^MPIPROF_SCRATCH=//p')
    kill -KILL "$(pgrep -f "mpiprof-collector watch $scratch/")"
    kill -KILL "$(<pid)"
    wait $! || true
    hot_holds results 'row("serial_work").self_seconds > 0.2'
}

@test "a pause of MPI_Pcontrol is left out" {
    profile mpich 1 full results "$(build_program mpich hot_pause.c)"
    hot_holds results '[row("recorded").self_seconds > 0.55, (row("paused").self_seconds // 0) < 0.1] | all'
}
