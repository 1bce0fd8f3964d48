#!/usr/bin/env bats
# mpiprof report: its formats and selections, and the names that it gives to call sites.

load common

setup_file() {
    export RING=$BATS_FILE_TMPDIR/ring RING_RESULTS=$BATS_FILE_TMPDIR/ring-results
    export MANY=$BATS_FILE_TMPDIR/many
    cp "$(build_program openmpi report_ring.c)" "$RING"
    profile openmpi 3 full "$RING_RESULTS" "$RING" >"$BATS_FILE_TMPDIR/truth"
    "$BUILD_DIR/generate-job" --ranks 300 --runs 5 --coupler-ranks 40 --load one-slow "$MANY"
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

line_of() {
    grep -n -F "$1" "$SOURCE_DIR/tests/programs/$2" | tail -1 | cut -d: -f1
}

# site_holds RESULTS CALL FILTER
site_holds() {
    report_holds "$1" "first(.runs[0].sites[] | select(.call == \"$2\")) | $3"
}

places_of() {
    report_value "$1" '.runs[0].sites | map([.call, .function, .file, .line, .inlined_into]) | sort'
}

# The ring's bundles without their report, which is then made anew from the binary as it is now.
unreported_ring() {
    mkdir "$1"
    cp -r "$RING_RESULTS/nodes" "$1"
}

teardown() {
    rm -f "$RING" "$RING.debug"
    cp "$(build_program openmpi report_ring.c)" "$RING"
}

@test "a fully sampled run gives exact counts and bytes, and the times that the program measured" {
    report_holds "$RING_RESULTS" '.runs[0] | .complete and .sampled_ranks == [0, 1, 2]
        and (.calls[] | select(.name == "MPI_Sendrecv")
            | .count == 60 and .bytes_sent == 60000 and .bytes_received == 60000 and .basis == "timed")
        and (.pairs | sort_by(.from) | map([.from, .to, .bytes])) == [[0,1,20000], [1,2,20000], [2,0,20000]]
        and (.efficiency | (.parallel - .load_balance * .communication | fabs) < 1e-5)'
    # The program's clock also runs in the wrappers, where a busy machine may preempt it.
    report_holds "$RING_RESULTS" "$(jq -s 'map(.in_mpi) | add' "$BATS_FILE_TMPDIR/truth") as \$truth
        | .runs[0].mpi_seconds | . <= \$truth * 1.01 and . > \$truth * 0.8"
}

@test "the summary fits a screen and has the share, efficiencies, calls, sites, ranks and sample" {
    run -0 mpiprof report "$RING_RESULTS"
    ((${#lines[@]} <= 50))
    [[ $(wc -L <<<"$output") -le 120 ]]
    for expected in 'ring: 3 ranks on 1 node' 'Time in MPI' 'Load balance' 'Communication' 'Most loaded' \
        'Least loaded' 'MPI_Sendrecv' "main (report_ring.c:$(line_of MPI_Barrier report_ring.c))" \
        'Sampled: every rank'; do
        [[ $output == *"$expected"* ]]
    done
    run -0 mpiprof report "$RING_RESULTS" --all
    [[ $output == *MPI_COMM_WORLD* && $output == *'Message sizes'* && $output == *MPI_Init* ]]
}

@test "--format json prints the stored document, and a report file alone is enough" {
    mpiprof report "$RING_RESULTS" --format json | cmp - <(zstdcat "$RING_RESULTS/report.json.zst")
    cp "$RING_RESULTS/report.json.zst" mailed.zst
    zstdcat mailed.zst | jq . >pretty.json
    for file in mailed.zst pretty.json; do
        diff <(mpiprof report "$file" --rank 1) <(mpiprof report "$RING_RESULTS" --rank 1)
    done
    mpiprof report mailed.zst --format html | grep -q MPI_Sendrecv
}

@test "--rank, --node, --exe and --run select in every format" {
    run -0 mpiprof report "$RING_RESULTS" --rank 1
    [[ $output =~ MPI_Sendrecv\ +20\  && $output == *report_ring.c* ]]
    [[ $(mpiprof report "$MANY" --run 2 --node node2 --format json |
        jq -c '.runs | map([.number, (.per_rank | length), .per_rank[0].rank])') == '[[2,44,256]]' ]]
    run -0 mpiprof report "$MANY" --run 1 --node node2 --format csv
    [[ $output == *'1,MPI_Allreduce,,132000,'* ]]
    run -0 mpiprof report "$MANY" --run 1 --exe coupler
    [[ $output == *'ranks 260-299'* && $output =~ MPI_Allreduce\ +120,000 ]]
    [[ $(mpiprof report "$MANY" --exe coupler --format csv --table per_rank | wc -l) == 201 ]]
    [[ $(mpiprof report "$RING_RESULTS" --rank 2 --format csv --table pairs) == \
        $'run,from,to,messages,bytes\n1,1,2,20,20000\n1,2,0,20,20000' ]]
}

@test "a job of many runs lists them and details the largest" {
    run -0 mpiprof report "$MANY"
    [[ $(grep -c '^Run [0-9]' <<<"$output") -le 2 && $output == *'For another of the 5 runs'* ]]
    [[ $output == *'Sampled: 139 of 300 ranks'* ]]
    report_holds "$MANY" '.runs[4].calls[0] | .seconds_ci95[0] < .seconds and .seconds < .seconds_ci95[1]'
}

@test "the least of many runs is whole in every command that is asked for it" {
    "$BUILD_DIR/generate-job" --ranks 2 --runs 20 steps
    [[ $(mpiprof report steps --run 20) == *'Call sites'* ]]
    mpiprof report steps --format csv --table sites | grep -c '^20,MPI_Allreduce,'
    [[ $(mpiprof report steps --rank 1 --format json | jq '.runs[19].sites | length > 50') == true ]]
    [[ $(mpiprof diff steps steps --run-a 19 --run-b 20 --format json | jq '.sites | length > 50') == true ]]
}

@test "what matches nothing is an error, and no file is lost or half written" {
    for options in '--rank 3' '--node elsewhere' '--exe other' '--run 2' '--format csv --table x'; do
        read -ra words <<<"$options"
        run -1 mpiprof report "$RING_RESULTS" "${words[@]}" -o out
        [[ $output == *"${words[-1]}"* && -z $(compgen -G 'out*') ]]
    done
    run -2 mpiprof report "$RING_RESULTS" --rank -1
    run -2 mpiprof report "$RING_RESULTS" --format xml
    echo mine >out
    run -1 mpiprof report "$RING_RESULTS" -o out
    [[ $(<out) == mine ]]
    mpiprof report "$RING_RESULTS" -o out -f
    grep -q 'Load balance' out
    head -c 300 "$RING_RESULTS/report.json.zst" >cut.zst
    run -1 --separate-stderr mpiprof report cut.zst --format json
    [[ -z $output ]]
}

@test "selected JSON is the stored document without the other runs and rows" {
    mpiprof report "$MANY" --format json >whole.json
    diff <(mpiprof report "$MANY" --run 4 --format json | jq -c .) <(jq -c '.runs |= [.[3]]' whole.json)
    diff <(mpiprof report "$MANY" --exe coupler --format json | jq -c .) <(jq -c '.runs[] |= (
        (.per_rank, .rank_details) |= map(select(.rank >= 260)) | .pairs |= map(select(.from >= 260 or .to >= 260)))' whole.json)
}

@test "a rank's call sites are counted, although only the costliest are kept" {
    local sites
    sites=$(report_value "$MANY" '.runs[0].sites | length')
    ((sites > 20))
    [[ $(mpiprof report "$MANY" --run 1 --rank 0 --all) == *"Call sites (20 of $sites)"* ]]
}

@test "after a bundle was cut, each output says that it is partial" {
    "$BUILD_DIR/generate-job" --ranks 16 --ranks-per-node 8 cut
    truncate -s -20 cut/nodes/node1.bundle
    [[ $(mpiprof report cut) == *PARTIAL:*node1.bundle* ]]
    report_holds cut '.job | (.complete | not) and (.problems | length > 0)'
    mpiprof report cut --format html | grep 'could not be read' >/dev/null
    for command in 'report cut --format csv' 'report cut --format csv --table per_rank' 'diff cut cut' \
        'export cut --format folded'; do
        read -ra words <<<"$command"
        [[ $(mpiprof "${words[@]}" 2>&1 >/dev/null) == *'is partial'* ]]
    done
}

@test "a damaged report in a results folder comes with its mend" {
    cp -a "$RING_RESULTS" damaged
    for size in -9 0; do
        truncate -s "$size" damaged/report.json.zst
        run -1 mpiprof report damaged
        [[ $output == *'cut short'*'Delete it'* ]]
    done
    rm damaged/report.json.zst
    report_holds damaged .job.complete
}

@test "each command refuses a report that is cut, altered or newer" {
    head -c -9 "$RING_RESULTS/report.json.zst" >cut.zst
    cp "$RING_RESULTS/report.json.zst" altered.zst
    printf 'XXXXXXXX' | dd of=altered.zst bs=1 seek=500 conv=notrunc status=none
    zstdcat "$RING_RESULTS/report.json.zst" | jq '.schema = 2' >newer.json
    for case in 'cut.zst:cut short' altered.zst:damaged 'newer.json:newer mpiprof'; do
        for command in report 'report --format json' 'report --format json --rank 1' 'report --format html' \
            'report --format csv --table pairs' "diff $RING_RESULTS" 'export --format folded' 'view -o page'; do
            read -ra words <<<"$command"
            run -1 --separate-stderr mpiprof "${words[@]}" "${case%:*}"
            # shellcheck disable=SC2154
            [[ -z $output && $stderr == *"${case#*:}"* ]]
        done
    done
}

@test "a hostile program name stays text on a terminal, in CSV and in JSON" {
    local name=$'=cmd\e[31m,"\xff\n'
    cp "$RING" "$name"
    profile openmpi 2 full results "./$name" >/dev/null
    mpiprof report results --all >text
    grep -qF '=cmd?[31m,"' text
    run ! grep -q $'\e' text
    mpiprof report results --format csv --table per_rank | grep -qF "\"'=cmd?[31m,\"\""
    mpiprof report results --format json | iconv -f utf-8 -t utf-8 >valid.json
    jq -e '.runs[0].per_rank[0].executable | startswith("=cmd\u001b")' valid.json
}

@test "an inlined call has its own line, and that of its caller" {
    site_holds "$RING_RESULTS" MPI_Sendrecv ".function == \"pass_on\"
        and (.file | endswith(\"/report_ring.c\")) and .line == $(line_of MPI_Sendrecv report_ring.c)
        and (.inlined_into | map([.function, .line])) == [[\"main\", $(line_of 'pass_on(' report_ring.c)]]"
}

@test "a binary without -g is named, and a stripped one gives module+offset" {
    strip -g "$RING"
    unreported_ring symbols
    site_holds symbols MPI_Barrier '.function == "main" and .file == null'
    mpiprof report symbols | grep -A1 'Build with -g' | grep -qF "$RING"
    strip "$RING"
    unreported_ring stripped
    site_holds stripped MPI_Barrier '.function | test("^ring\\+0x[0-9a-f]+$")'
    run -0 mpiprof report stripped --all
    [[ $output != *'??'* ]]
}

@test "a separate debug file is used, and no server is asked for one" {
    objcopy --only-keep-debug "$RING" "$RING.debug"
    objcopy --strip-all --add-gnu-debuglink="$RING.debug" "$RING"
    unreported_ring linked
    site_holds linked MPI_Barrier ".line == $(line_of MPI_Barrier report_ring.c)"
    rm "$RING.debug"
    unreported_ring lost
    DEBUGINFOD_URLS=file://$PWD/server DEBUGINFOD_CACHE_PATH=$PWD/cache site_holds lost MPI_Barrier '.line == null'
    [[ ! -e cache ]]
}

@test "a copied results folder keeps its names when the binary is gone" {
    cp -r "$RING_RESULTS" copy
    rm "$RING"
    cmp <(places_of copy) <(places_of "$RING_RESULTS")
}

@test "a whole report outlives the loss of its data, until it is deleted" {
    cp -r "$RING_RESULTS" shrunk
    truncate -s -20 shrunk/nodes/*.bundle
    cmp <(mpiprof report shrunk --format json) <(mpiprof report "$RING_RESULTS" --format json)
    rm shrunk/report.json.zst
    [[ $(mpiprof report shrunk 2>&1) == *.bundle* ]]
}

@test "a rebuilt binary is noticed, not misread" {
    cp "$(build_program openmpi report_names.cpp)" "$RING"
    unreported_ring rebuilt
    site_holds rebuilt MPI_Barrier '.line == null and (.function | startswith("ring+0x"))'
    report_holds rebuilt 'any(.runs[0].not_measured[]; .because | test("rebuilt"))'
}

@test "a binary without a build id is read, until a file of any age takes its place" {
    cp "$(build_program openmpi report_names.cpp -Wl,--build-id=none)" app
    profile openmpi 1 full results ./app
    site_holds results MPI_Barrier '.line != null'
    cp "$RING" app
    touch -d 2001-01-01 app
    mkdir replaced
    cp -r results/nodes replaced
    site_holds replaced MPI_Barrier '.line == null and (.function | startswith("app+0x"))'
}

@test "a debug file is found by build id, also when the binary is gone" {
    local id
    id=$(readelf -n "$RING" | awk '/Build ID/ { print $3 }')
    mkdir -p "debug/.build-id/${id:0:2}"
    objcopy --only-keep-debug "$RING" "debug/.build-id/${id:0:2}/${id:2}.debug"
    # shellcheck disable=SC2016 # for the inner shell
    local with_debug_files=(unshare -rm sh -c 'mount --bind debug /usr/lib/debug && exec "$@"' -)
    "${with_debug_files[@]}" true || skip "/usr/lib/debug cannot be replaced in a namespace"
    for change in strip rm; do
        "$change" "$RING"
        unreported_ring "$change"
        "${with_debug_files[@]}" mpiprof report "$change" >/dev/null
        site_holds "$change" MPI_Barrier ".line == $(line_of MPI_Barrier report_ring.c)"
    done
}

@test "split DWARF and Clang give the same places" {
    for build in 'gcc -gsplit-dwarf' 'gcc -gsplit-dwarf -gdwarf-4' clang 'clang -gsplit-dwarf'; do
        read -ra words <<<"$build"
        command -v "${words[0]}" || skip "there is no ${words[0]}"
        OMPI_CC=${words[0]} mpicc.openmpi -g -O2 "${words[@]:1}" -o app "$SOURCE_DIR/tests/programs/report_ring.c"
        profile openmpi 1 full "$build" ./app
        diff <(places_of "$build") <(places_of "$RING_RESULTS")
    done
}

@test "C++ and Fortran names are readable" {
    profile openmpi 1 full cpp "$(build_program openmpi report_names.cpp)"
    site_holds cpp MPI_Barrier '.function == "grid::Halo<double>::exchange"'
    site_holds cpp MPI_Bcast '.function == "grid::hidden"'
    profile openmpi 1 full fortran "$(build_program openmpi report_names.f90)"
    site_holds fortran MPI_Barrier '.function == "grid::halo"'
    site_holds fortran MPI_Bcast ".function == \"grid::hidden\" and .line == $(line_of MPI_Bcast report_names.f90)"
    site_holds fortran MPI_Allreduce '.function == "add_up"'
}

@test "an MPMD run has figures for each executable, and the traffic between them" {
    cp "$RING" partner
    profile openmpi 2 full results "$RING" : -n 1 ./partner >/dev/null
    report_holds results '.runs | length == 1 and (.[0]
        | (.executables | map([.name, .rank_list])) == [["ring", "0-1"], ["partner", "2"]]
        and (.executable_traffic[] | select(.from == "partner") | .to == "ring" and .bytes == 20000))'
}

@test "a serial program's report says why it has no MPI figures" {
    mpiprof run -o results -- sleep 0.1
    report_holds results '.runs | length == 1 and .[0].mpi_share == null'
    run -0 mpiprof report results
    [[ $output == *'Not measured: MPI, because'* && $output != *'Time in MPI'* ]]
}

@test "the frozen index answers for a job whose report is not there" {
    local folder
    folder=store/$(id -un)
    mkdir -p "$folder/41"
    cp "$SOURCE_DIR/tests/samples/index-1" "$folder/.index"
    printf 'version: 1\nstore: %s\n' "$PWD/store" >policy.yaml
    MPIPROF_POLICY=$PWD/policy.yaml mpiprof list --format json | jq -e 'length == 1 and (.[0] |
        .name == "heat" and .ranks == 2 and .mpi_share == 0.3513 and .finding == "collective_wait")'
    MPIPROF_POLICY=$PWD/policy.yaml mpiprof site --format json | jq -e '
        .libraries[0].name == "Open MPI v4.1.4" and
        .calls[0] == {name: "MPI_Allreduce", jobs: 1, count: 400, seconds: 0.94119}'
    sed -i s/351300/351301/ "$folder/.index"
    MPIPROF_POLICY=$PWD/policy.yaml run -0 mpiprof list
    [[ $output == *'.index has 1 line cut, altered'* && $output != *heat* ]]
}
