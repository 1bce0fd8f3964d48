#!/usr/bin/env bats
# events, timeline, query, export and mpi_adaptive_tool.

load common
load trace

MPIS=(openmpi mpich)

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    for mpi in "${MPIS[@]}"; do
        timeout -k 5 300 "mpirun.$mpi" -n 2 mpi_adaptive_tool sclrun -o "$mpi" --backtrace \
            -backtrace_max_depth 5 -samp_mode 1 "$(build_program "$mpi" trace_forms.c)"
        mpiprof timeline "$mpi" -o "$mpi.db"
    done
    FROM=$(sqlite3 mpich.db "SELECT start_ns FROM events WHERE call = 'MPI_Irecv' AND tag = 2 LIMIT 1")
    TO=$(sqlite3 mpich.db "SELECT start_ns FROM events WHERE call = 'MPI_Cancel'")
    export FROM TO
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
}

listed_ids() {
    mpiprof events "$@" | awk 'NR > 1 { print $1 }' | paste -sd' '
}

queried_ids() {
    mpiprof query "$@" --format json | jq -r 'map(.id) | join(" ")'
}

@test "events are listed, and filtered by rank, call and time" {
    mpiprof events mpich | grep -E \
        ' 1 +MPI_Isend +peer=0 tag=3 count=2 type=MPI_DOUBLE bytes=16 comm=MPI_COMM_WORLD at send_pair \(trace_forms.c:[0-9]+\)$'
    mpiprof events mpich --stacks --call Isend | grep -E '^ +from main \(trace_forms.c'
    sql_gives mpich.db 'SELECT id FROM events' "$(listed_ids mpich)"
    sql_gives mpich.db "SELECT id FROM events WHERE rank = 0 AND call LIKE 'MPI_Wait%'" \
        "$(listed_ids mpich --rank 0 --call 'wait*')"
    sql_gives mpich.db "SELECT id FROM events WHERE end_ns >= $FROM AND start_ns <= $TO" \
        "$(listed_ids mpich --from "${FROM}ns" --to "${TO}ns")"
    [[ $(listed_ids mpich --limit 3) == '1 2 3' ]]
}

@test "query pages agree with SQL, with every filter, also on a part of a trace" {
    mpiprof timeline mpich -o part.db --rank 0
    local all='SELECT id FROM events' page='ORDER BY id LIMIT 7 OFFSET 14' db
    for db in mpich.db part.db; do
        sql_gives "$db" "$all $page" "$(queried_ids "$db" -p 3 -s 7)"
        sql_gives "$db" "$all WHERE rank = 0 $page" "$(queried_ids "$db" -p 3 -s 7 -r 0)"
        sql_gives "$db" "$all $page" "$(queried_ids "$db" -p 3 -s 7 -r 0,1,5)"
        sql_gives "$db" "$all WHERE call = 'MPI_Irecv' $page" "$(queried_ids "$db" -p 3 -s 7 -c Irecv)"
        sql_gives "$db" "$all WHERE start_ns BETWEEN $FROM AND $TO $page" \
            "$(queried_ids "$db" -p 3 -s 7 --from "${FROM}ns" --to "${TO}ns")"
        sql_gives "$db" "$all WHERE rank = 0 AND start_ns BETWEEN $FROM AND $TO ORDER BY id" \
            "$(queried_ids "$db" -s 100000 -r 0 --from "${FROM}ns" --to "${TO}ns")"
    done
    [[ -z $(queried_ids mpich.db --from 1h) ]]
    mpiprof query mpich.db -p 1000000 | grep '^No events on page 1000000 of'
    mpiprof query mpich.db -c Isend -d --format csv | grep -E 'send_pair \(.*trace_forms.c:[0-9]+\) < main'
}

@test "--run takes the report's numbers, also where some runs were not traced" {
    local ring
    ring=$(build_program openmpi trace_ring.c)
    profile openmpi 1 full,hz=0 mixed "$ring" 1
    for steps in 2 3; do
        profile openmpi 1 full,trace,hz=0 "mixed$steps" "$ring" "$steps"
        for file in "mixed$steps"/nodes/*; do cat "$file" >>"mixed/nodes/${file##*/}"; done
    done
    report_holds mixed '[.runs[].trace.messages] == [null, 2, 3]'
    run -0 mpiprof events mixed --call Send
    [[ $output == *"this is run 2"* && $(grep -c MPI_Send <<<"$output") == 2 ]]
    [[ $(mpiprof events mixed --run 3 --call Send | grep -c MPI_Send) == 3 ]]
    mpiprof view mixed --run 3 -o mixed.html
    grep -q -e '--run 3' mixed.html
    run -1 mpiprof export mixed --run 1 --format chrome
    [[ $output == *"no trace of run 1. Traced runs: 2, 3" ]]
}

@test "two runs of one name stay apart when a rank is traced only in the second" {
    local ring
    ring=$(build_program mpich trace_ring.c)
    for spec in ranks=0 full; do
        # These give both worlds the same name, and mean nothing to MPICH.
        # shellcheck disable=SC2016 # for the inner shell
        profile mpich 2 "$spec,trace,hz=0" "alike-$spec" \
            bash -c 'OMPI_COMM_WORLD_RANK=$PMI_RANK OMPI_COMM_WORLD_SIZE=2 exec "$0" 3' "$ring"
    done
    for file in alike-ranks=0/nodes/*; do cat "$file" >>"alike-full/nodes/${file##*/}"; done
    [[ $(mpiprof events alike-full --run 1 --call Send | grep -c MPI_Send) == 3 ]]
    [[ $(mpiprof events alike-full --run 2 --call Send | grep -c MPI_Send) == 6 ]]
}

@test "a communicator's name stays text" {
    run ! grep -q $'\033' <(mpiprof events mpich && mpiprof query mpich.db -c Bcast)
    mpiprof query mpich.db -c Bcast --format csv | grep -F ",\"'=1+1,\"\"'"
    mpiprof query mpich.db -c Bcast --format json | jq -e '.[0].comm | startswith("=1+1,\"")'
}

@test "bad requests are refused with the cause, and nothing is overwritten" {
    run -1 mpiprof timeline mpich -o mpich.db
    [[ $output == *"use -f"* ]]
    mpiprof timeline mpich -o mpich.db -f
    run -1 mpiprof timeline mpich -o /dev/null -f
    run -1 mpiprof query mpich/report.json.zst
    [[ $output == *"not a database"* ]]
    sqlite3 other.db 'CREATE TABLE t (x)'
    run -1 mpiprof query other.db
    [[ $output == *"did not make it"* ]]
    run -2 mpiprof query mpich.db --page 0
    run -2 mpiprof events mpich --from 2s --to 1s
    run -1 mpiprof events mpich --run 2
    [[ $output == *"no trace of run 2"* ]]
    run -2 mpiprof export mpich --format folded --from 1
    run -1 bash -c 'mpiprof events mpich >/dev/full'
}

@test "the frozen database opens, and one that is cut, altered, newer or of a partial trace says so" {
    zstd -qd "$SOURCE_DIR/tests/samples/timeline-1.db.zst" -o frozen.db
    chmod u+w frozen.db
    [[ $(mpiprof query frozen.db --format csv -c Isend -s 1) == *$'\n3,1,0,call,MPI_Isend,40128278,40140323,'* ]]
    [[ $(mpi_adaptive_tool query_timeline_data --path frozen.db) == *'(93 events)'* ]]
    head -c -16384 frozen.db >cut.db
    run -1 mpiprof query cut.db
    [[ $output == *'cut or altered'* ]]
    [[ $(sqlite3 frozen.db 'PRAGMA integrity_check') == ok ]]
    cp frozen.db altered.db
    printf X | dd of=altered.db bs=1 seek=9000 conv=notrunc status=none
    run -1 mpiprof query altered.db
    [[ $output == *'cut or altered'* ]]
    before=$(mpiprof query frozen.db -c Isend 2>&1)
    for edit in 'CREATE INDEX mine ON event_rows (call)' 'CREATE VIEW one AS SELECT 1' VACUUM; do
        sqlite3 frozen.db "$edit"
        [[ $(mpiprof query frozen.db -c Isend 2>&1) == *'another program has written'*$'\n'"$before" ]]
    done
    head -c -1 frozen.db >cut.db
    run -1 mpiprof query cut.db
    [[ $output == *'cut or altered'* ]]
    cp -r mpich short
    truncate -s -1 short/nodes/*
    run -0 mpiprof timeline short -o short.db
    [[ $output == *'.bundle is not whole'*'.trace is not whole'* ]]
    run -0 mpiprof query short.db
    [[ $output == *'the trace is partial'* ]]
    sqlite3 frozen.db 'PRAGMA user_version = 2'
    run -1 mpiprof query frozen.db
    [[ $output == *'newer mpiprof'* ]]
}

# Each end of each arrow must lie in a slice of its own thread.
# shellcheck disable=SC2016
ARROWS='.traceEvents | map(select(.ph == "X")) as $slices | map(select(.ph == "s" or .ph == "f"))
    | select(all(. as $arrow | $slices | any(.tid == $arrow.tid and .ts <= $arrow.ts and $arrow.ts <= .ts + .dur)))
    | group_by(.id) | select(all(map(.ph) == ["s", "f"] and .[0].ts <= .[1].ts)) | length'

# Perfetto turns an arrow round if the innermost slice at its head starts before that at its tail.
# shellcheck disable=SC2016
FORWARDS='.traceEvents | map(select(.ph == "X")) as $slices | map(select(.ph == "s" or .ph == "f"))
    | group_by(.id) | all(map(. as $arrow | $slices
        | map(select(.tid == $arrow.tid and .ts <= $arrow.ts).ts) | max) | .[0] <= .[1])'

@test "the Chrome export has every event and an arrow for each message" {
    for mpi in "${MPIS[@]}"; do
        mpiprof export "$mpi" --format chrome -o "$mpi.json"
        sql_gives "$mpi.db" 'SELECT count(*) FROM events' \
            "$(jq '.traceEvents | map(select(.args.event)) | length' "$mpi.json")"
        jq -e "$FORWARDS" "$mpi.json"
        [[ $(jq "$ARROWS" "$mpi.json") == 24 ]]
    done
    [[ $(mpiprof export mpich --format chrome --rank 1 | jq "$ARROWS") == 0 ]]
    mpiprof export mpich --format chrome --from "${FROM}ns" --to "${TO}ns" | jq -e "$ARROWS < 24"
}

@test "otf2-print accepts the OTF2 export, whole and in windows" {
    grep -q 'define HAVE_OTF2' "$BUILD_DIR/config.h" || skip "built without libotf2"
    for mpi in "${MPIS[@]}"; do
        mpiprof export "$mpi" --format otf2 -o "$mpi-otf2"
        otf2-print -Werror -A "$mpi-otf2/traces.otf2" >printed
        sql_gives "$mpi.db" 'SELECT count(*) FROM events' "$(grep -c '^ENTER' printed)"
        [[ $(grep -cE '^MPI_I?SEND ' printed) == 24 && $(grep -cE '^MPI_I?RECV ' printed) == 24 ]]
        grep -E '^MPI_COLLECTIVE_END .*BCAST.*Root: 0 \("rank 1 ' printed
    done
    local cut
    cut=$(sqlite3 mpich.db 'SELECT sent_ns + 1 FROM messages WHERE tag = 3 ORDER BY 1 LIMIT 1')
    mpiprof export mpich --format otf2 -o later --from "${cut}ns"
    otf2-print -Werror later/traces.otf2 >printed
    sql_gives mpich.db "SELECT count(*), count(*) FROM messages WHERE sent_ns >= $cut" \
        "$(grep -cE '^MPI_I?SEND ' printed)|$(grep -cE '^MPI_I?RECV ' printed)"
    run -1 mpiprof export mpich --format otf2 -o mpich-otf2
    mpiprof export mpich --format otf2 -o mpich-otf2 -f --rank 0 --from "${FROM}ns" --to "${TO}ns"
    otf2-print -Werror mpich-otf2/traces.otf2 >printed
    sql_gives mpich.db "SELECT count(*) FROM events WHERE rank = 0 AND end_ns >= $FROM AND start_ns <= $TO" \
        "$(grep -c '^ENTER' printed)"
}

@test "sclread prints the DevKit's labels, to standard output or a file a rank" {
    for mpi in "${MPIS[@]}"; do
        run -0 mpi_adaptive_tool sclread -i "$mpi"
        [[ ${lines[0]} == Configured: && ${lines[1]} == *"Input: $mpi" && ${lines[2]} == *Output:* ]]
        [[ $output == *"1000 MHz"* ]]
        sql_gives "$mpi.db" 'SELECT count(*) FROM events' "$(grep -c '^=== Event [0-9]* ===$' <<<"$output")"
    done
    mpi_adaptive_tool sclread -input mpich --output text -l 3
    [[ $(grep -m1 -A10 'Name: MPI_Isend' text/rank_1.txt | sed -E 's/[0-9]{2,}/N/' | paste -sd,) == \
        'Event Name: MPI_Isend,Start Time: N,End Time: N,Duration: N,Record Size: N,Data type: MPI_DOUBLE,Dest/Src: 0,Type Size: 8,Tag: 1,Count: 1,MPI Comm: MPI_COMM_WORLD' ]]
    run -1 mpi_adaptive_tool sclread -i mpich -o text
    mpi_adaptive_tool sclread -i mpich -o text -f
    [[ $(echo text/*) == 'text/rank_0.txt text/rank_1.txt' ]]
}

@test "time_line and query_timeline_data" {
    mkdir folder
    mpi_adaptive_tool time_line -i openmpi | grep 'Output: time_series.db'
    mpi_adaptive_tool time_line -i mpich -o folder
    run -1 mpi_adaptive_tool time_line -i mpich -o folder/time_series.db
    run -0 mpi_adaptive_tool query_timeline_data --path folder
    [[ $(xargs <<<"${lines[0]}") == 'id rank event start_time end_time use_time datatype typesize dest tag count comm backtrace' ]]
    [[ ${lines[10]} == *' 10 '* && ${lines[11]} == 'Page 1 of'* && $output != *trace_forms.c* ]]
    run -0 mpi_adaptive_tool query_timeline_data --path . -r 1 -p 2 -s 1 -d
    [[ ${lines[1]} =~ \ 1\ +MPI_Isend\ .*MPI_DOUBLE\ .*send_pair\ \(.*trace_forms.c:[0-9]+\)\ \<\ main ]]
}

@test "sclrun translates its sampling options" {
    local ring sclrun=(timeout -k 5 300 mpirun.openmpi -n 4 mpi_adaptive_tool sclrun)
    ring=$(build_program openmpi trace_ring.c)
    "${sclrun[@]}" --output half --samp_mode=2 -samp_ratio 50 --samp_random 7 -- "$ring" 3
    report_holds half ".runs[0] | .trace.ranks == 2
        and .sampled_ranks == [$(mpiprof policy ranks -n 4 -p ratio=50,trace,seed=7 | paste -sd,)]"
    run -0 "${sclrun[@]}" -o adaptive -samp_mode 3 -samp_ratio 5 -backtrace -backtrace_max_depth 999 "$ring" 3
    [[ $output == *"no effect without -samp_mode 2"* && $output == *"depth of 128 at most"* ]]
    mpiprof report adaptive | grep adaptive,trace,backtrace=128
    run -0 "${sclrun[@]}" -o none -samp_mode 2 "$ring" 3
    [[ $(grep -c 'samples nothing' <<<"$output") == 1 ]]
    report_holds none '.runs[0].sampled_ranks == []'
}

@test "mpi_adaptive_tool has help, and names what is wrong" {
    mpi_adaptive_tool --help | grep query_timeline_data
    for command in sclrun sclread time_line query_timeline_data; do
        mpi_adaptive_tool "$command" -h | grep "Usage: mpi_adaptive_tool $command"
        run -2 mpi_adaptive_tool "$command"
        [[ $output == *"is required"* ]]
    done
    run -2 mpi_adaptive_tool sclrun -o x -samp_mode 4 true
    run -2 mpi_adaptive_tool sclrun -o x -samp_ratio 101 true
    run -2 mpi_adaptive_tool sclrun -o x -samp_random 1,off true
    run -2 mpi_adaptive_tool sclread -i mpich -l 4
    run -2 mpi_adaptive_tool sclread -i mpich --colour
    [[ $output == *"'--colour' is not an option"* ]]
}

@test "the OTF2 export of many ranks has each rank's calls and messages, and leaves no other file" {
    grep -q 'define HAVE_OTF2' "$BUILD_DIR/config.h" || skip "built without libotf2"
    "$BUILD_DIR/generate-job" --ranks 300 --plan full:trace=1 --tree-nodes 1 --traced-rounds 4 wide
    mpiprof export wide --format otf2 -o wide-otf2 --rank 0-9,20-299
    [[ $(ls -A wide-otf2) == $'traces\ntraces.def\ntraces.otf2' ]]
    otf2-print -Werror wide-otf2/traces.otf2 >printed
    diff <(awk '$1 == "ENTER" { print $2 + ($2 > 9) * 10, $3, $5 }' printed | tr -d '"' | sort) \
        <(mpiprof events wide --rank 0-9,20-299 |
            awk 'NR > 1 { printf "%d %.0f %s\n", $4, $2 * 1e9, $5 }' | sort)
    # Two neighbours are left out.
    [[ $(grep -c '^MPI_ISEND ' printed) == $((4 * (290 * 2 - 2))) ]]
    [[ $(grep -c '^MPI_IRECV ' printed) == $((4 * (290 * 2 - 2))) ]]
}

@test "a node's trace that is lost whole is named by the report and by the commands" {
    "$BUILD_DIR/generate-job" --ranks 12 --ranks-per-node 4 --plan full:trace=1 --traced-rounds 2 lost
    run -0 --separate-stderr mpiprof events lost
    [[ -z $stderr ]]
    rm lost/nodes/node1.trace
    run -0 --separate-stderr mpiprof events lost
    [[ $stderr == *"partial: it has nothing of 4 of the sampled ranks"* ]]
    mpiprof report lost --format json | jq -e '.runs[0] | .trace.ranks == 8 and
        any(.not_measured[]; tostring | contains("nothing of 4 of the sampled ranks"))'
    run -0 --separate-stderr mpiprof report lost --format csv --table waits
    [[ $stderr == *"nothing of 4 of the sampled ranks"* ]]
    mpiprof view lost -o lost.html
    grep -q '(partial trace)' lost.html
    rm lost/nodes/*.bundle
    run -0 --separate-stderr mpiprof events lost
    [[ $stderr == *"the bundles are gone"* ]]
    report_holds lost '.runs[0].ranks == 12'
}
