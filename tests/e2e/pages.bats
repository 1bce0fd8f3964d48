#!/usr/bin/env bats
# report.html, the timeline viewer and diff, on real jobs. The browser's part is in tests/browser.

load common

all_ranks_are_receiving() {
    [[ $(grep -c 'start MPI_Recv' "$PAGES/hung.log") == 4 ]]
}

profile_hang() {
    mpiprof run -p full,trace,echo,hz=0 -o "$PAGES/hung" -- mpirun.openmpi -n 4 "$1" 5 10 hang \
        &>"$PAGES/hung.log" 3>&- &
    local job=$! stuck=0
    wait_until 120 all_ranks_are_receiving || stuck=$?
    kill -TERM "$job"
    wait "$job" || true
    return "$stuck"
}

# On two nodes, where ranks may be given host names of their own.
profile_crowd() {
    local on_node=()
    # shellcheck disable=SC2016
    ! unshare --uts true 2>/dev/null ||
        on_node=(unshare --uts sh -c 'hostname "n$((OMPI_COMM_WORLD_RANK / 2))"; exec "$@"' sh)
    profile openmpi 4 full,trace,hz=0 "$PAGES/crowd" "${on_node[@]}" "$1" 10 100 crowd
}

setup_file() {
    export PAGES=$BATS_FILE_TMPDIR
    local program awkward=$PAGES/$'<script><title><!--<img src=x id=injected>"\'&amp;<b>'
    program=$(build_program openmpi shown.c -pthread)
    profile openmpi 4 full,trace,backtrace "$PAGES/uneven" "$program" 40 2000
    profile openmpi 4 ratio=0 "$PAGES/watched" "$program" 40 500
    cp "$program" "$awkward"
    profile openmpi 2 full,trace "$PAGES/awkward" "$awkward" 40 1000 even
    profile_hang "$program"
    profile_crowd "$program"
    profile openmpi 1 full "$PAGES/serial" sleep 0.2
}

in_browser() {
    timeout -k 5 600 node "$SOURCE_DIR/tests/browser/$1.test.mjs"
}

@test "the pages' scripts compute rightly" {
    in_browser logic
}

@test "report.html works in a browser" {
    "$BUILD_DIR/generate-job" --ranks 100000 --looks 20 --coupler-ranks 128 "$PAGES/large"
    mpiprof report "$PAGES/large" >/dev/null
    in_browser report
}

@test "the timeline viewer works in a browser" {
    mpiprof view "$PAGES/uneven" -o "$PAGES/timeline.html"
    mpiprof view "$PAGES/awkward" -o "$PAGES/awkward.html"
    mpiprof view "$PAGES/crowd" -o "$PAGES/crowd.html"
    in_browser viewer
}

@test "view replaces a file only with -f" {
    echo mine >"$BATS_TEST_TMPDIR/page.html"
    run -1 mpiprof view "$PAGES/uneven" -o "$BATS_TEST_TMPDIR/page.html"
    [[ $output == *-f* && $(<"$BATS_TEST_TMPDIR/page.html") == mine ]]
    mpiprof view "$PAGES/uneven" -f -o "$BATS_TEST_TMPDIR/page.html"
    grep -q '</html>' "$BATS_TEST_TMPDIR/page.html"
}

@test "view names what is wrong, and leaves no file" {
    cd "$BATS_TEST_TMPDIR"
    run -1 mpiprof view "$PAGES/watched" -o page.html
    [[ $output == *trace* ]]
    run -1 mpiprof view "$PAGES/uneven" --finding 99 -o page.html
    [[ $output == *"no finding 99"* ]]
    run -2 mpiprof view "$PAGES/uneven" --max-events 99999999 -o page.html
    [[ $output == *--max-events* ]]
    run -2 mpiprof view "$PAGES/uneven"
    [[ $output == *-o* && -z $(ls -A) ]]
}

@test "diff gives speed-up, scaling, and changes by call, site and function" {
    local a b
    a=$(report_value "$PAGES/awkward" '.runs[0]')
    b=$(report_value "$PAGES/uneven" '.runs[0] | {seconds, profiled: (.cpu_profile != null)}')
    mpiprof diff "$PAGES/awkward" "$PAGES/uneven" --format json |
        jq -e --argjson a "$(jq '{seconds}' <<<"$a")" --argjson b "$b" '
            (.speedup / ($a.seconds / $b.seconds) - 1 | fabs) < 1e-5
            and (2 * .scaling_efficiency.strong / .speedup - 1 | fabs) < 1e-5
            and any(.calls[]; .call == "MPI_Barrier" and .count_a == 1 and .count_b == 0)
            and any(.sites[]; .function == "exchange_halo" and .count_a == 40 and .count_b == 40)
            and (($b.profiled | not) or any(.functions[]; .function == "refine_mesh" and .only_in == "b"))'
    run -0 mpiprof diff "$PAGES/awkward" "$PAGES/uneven"
    [[ $output == *"Scaling efficiency from 2 to 4 ranks"*"By MPI call"*"By call site"*"By function"* ]]
    run -0 mpiprof diff "$PAGES/awkward" "$PAGES/uneven/report.json.zst" --format csv
    [[ $output == table,call,*sites,MPI_Waitall,exchange_halo,* ]]
}

@test "diff of a job with itself shows no change" {
    mpiprof diff "$PAGES/uneven" "$PAGES/uneven" --format json |
        jq -e '.speedup == 1 and all(.calls[], .sites[]; .change == 0) and .findings_new == []'
}

@test "diff names what is wrong" {
    run -2 mpiprof diff "$PAGES/uneven"
    [[ $output == *"two jobs"* ]]
    run -1 mpiprof diff "$PAGES/uneven" "$PAGES/nowhere"
    [[ $output == *nowhere* ]]
    run -1 mpiprof diff "$PAGES/uneven" "$PAGES/uneven" --run-b 2
    [[ $output == *"B has no run 2"* ]]
}
