#!/usr/bin/env bats
# Recording traces, on both MPIs: what is in them, and what is said of what is not.

load common
load trace

MPIS=(openmpi mpich)

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    for mpi in "${MPIS[@]}"; do
        profile "$mpi" 2 full,trace,backtrace,hz=0 "$mpi" "$(build_program "$mpi" trace_forms.c)"
        mpiprof timeline "$mpi" -o "$mpi.db"
    done
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
}

@test "every call is an event, with its arguments and its stack" {
    for mpi in "${MPIS[@]}"; do
        traces_every_call "$mpi" "$mpi.db"
        sql_gives "$mpi.db" "SELECT rank, thread, peer, count, datatype, type_size, bytes, comm
            FROM events WHERE call = 'MPI_Isend' AND tag = 3" \
            '1|0|0|1|MPI_DOUBLE|8|8|MPI_COMM_WORLD 1|0|0|2|MPI_DOUBLE|8|16|MPI_COMM_WORLD'
        sql_gives "$mpi.db" "SELECT function FROM stacks WHERE depth < 2 AND file LIKE '%trace_forms.c'
            AND stack = (SELECT stack FROM events WHERE call = 'MPI_Isend')" 'send_pair main'
    done
}

@test "requests are linked to the call that ends them, in every form" {
    for mpi in "${MPIS[@]}"; do
        sql_gives "$mpi.db" "SELECT s.tag, substr(e.call, 5), count(*) FROM requests
            JOIN events s ON s.id = start_event JOIN events e ON e.id = end_event
            WHERE s.call = 'MPI_Irecv' AND s.tag BETWEEN 1 AND 8 GROUP BY 1, 2" \
            '1|Wait|2 2|Waitall|2 3|Waitany|2 4|Waitsome|2 5|Test|2 6|Testall|2 7|Testany|2 8|Testsome|2'
        sql_gives "$mpi.db" "SELECT s.tag, c.call, e.call FROM requests JOIN events s ON s.id = start_event
            JOIN events c ON c.id = cancel_event JOIN events e ON e.id = end_event WHERE cancelled" \
            '12|MPI_Cancel|MPI_Wait'
        sql_gives "$mpi.db" 'SELECT count(*) FROM requests WHERE end_event IS NULL' 0
    done
}

@test "messages are matched by MPI's order, not by the order of the waits" {
    for mpi in "${MPIS[@]}"; do
        messages_are_in_order "$mpi.db" 24
        sql_gives "$mpi.db" 'SELECT e.call, m.bytes FROM messages m JOIN events e ON e.id = receive_event
            WHERE m.tag IN (1, 10, 11) ORDER BY e.id' \
            'MPI_Wait|16 MPI_Wait|8 MPI_Mrecv|8 MPI_Wait|16 MPI_Recv|16 MPI_Wait|8'
        sql_gives "$mpi.db" "SELECT call, tag FROM events WHERE call LIKE '%mrecv'" 'MPI_Mrecv|10 MPI_Imrecv|'
        report_holds "$mpi" '.runs[0].trace | .both_ends_sampled == 1 and .matched_messages == 24
            and .inferred_messages == 0 and .inferred_wait_seconds == 0'
    done
}

@test "a run of failed polls is one event" {
    for mpi in "${MPIS[@]}"; do
        sql_gives "$mpi.db" "SELECT kind, count FROM events WHERE call = 'MPI_Iprobe'" 'polls|5000'
    done
}

@test "planted delays are recovered within 5%, with their lines and causes" {
    for mpi in "${MPIS[@]}"; do
        profile "$mpi" 3 full,trace,hz=0 "waits-$mpi" "$(build_program "$mpi" trace_waits.c)" >truth
        delays_are_recovered "waits-$mpi" truth
    done
    mpiprof report waits-mpich --all | grep -E 'late receiver .* MPI_Ssend +rank 2 .*trace_waits.c:[0-9]+'
    mpiprof timeline waits-mpich -o waits.db
    local worst
    worst=$(report_value waits-mpich '.runs[0].waits[] | select(.call == "MPI_Ssend") | .worst')
    sql_gives waits.db "SELECT call, rank, start_ns FROM events WHERE id = $(jq .event <<<"$worst")" \
        "MPI_Ssend|0|$(jq '.start * 1e9 | round' <<<"$worst")"
}

@test "each thread has its own events, and requests may pass between threads" {
    for mpi in "${MPIS[@]}"; do
        profile "$mpi" 2 full,trace,hz=0 "threads-$mpi" "$(build_program "$mpi" trace_threads.c -pthread)"
        mpiprof timeline "threads-$mpi" -o threads.db -f
        traces_every_call "threads-$mpi" threads.db
        messages_are_in_order threads.db 80
        otf2_is_accepted "threads-$mpi"
        sql_gives threads.db "SELECT count(DISTINCT thread) FROM events WHERE call = 'MPI_Sendrecv'
            GROUP BY rank" '2 2'
        sql_gives threads.db 'SELECT sum(s.thread != e.thread) FROM requests
            JOIN events s ON s.id = start_event JOIN events e ON e.id = end_event' 4
    done
}

@test "the share of messages with both ends sampled is stated" {
    profile openmpi 4 ranks=0+1,trace,hz=0 half "$(build_program openmpi trace_ring.c)" 10
    report_holds half '.runs[0].trace | .ranks == 2 and .messages == 30 and .matched_messages == 10
        and (.both_ends_sampled * 3 - 1 | fabs) < 1e-6'
    run -1 mpiprof events half --rank 3
    [[ $output == *"none of those ranks was traced"* ]]
}

holds_only_a_window() {
    profile "$1" 2 full,trace=300ms+1h,hz=0 "window-$1" "$(build_program "$1" trace_ring.c)" 400 1000
    mpiprof timeline "window-$1" -o window.db -f
    sql_gives window.db "SELECT min(start_ns) > 270e6, sum(call = 'MPI_Send') BETWEEN 1 AND 799
        FROM events WHERE kind != 'gap'" '1|1'
    # In a ring, a message is taken by the first or second Wait that ends after its sending.
    sql_gives window.db "SELECT count(*) > 0, max((SELECT count(*) FROM events WHERE rank = receiver
        AND call = 'MPI_Wait' AND end_ns > sent_ns AND id < receive_event)) <= 1
        FROM messages WHERE send_event AND receive_event" '1|1'
    sql_gives window.db 'SELECT min(start_ns) >= 0 FROM events' 1
    otf2_is_accepted "window-$1"
    report_holds "window-$1" '.runs[0] | .trace.inferred_messages == .trace.matched_messages
        and all(.waits[]; .inferred_seconds == .seconds)'
    mpiprof report "window-$1" | tr -s '\n ' ' ' | grep 'matched by time and size'
    mpiprof export "window-$1" --format chrome | jq -e 'any(.traceEvents[]; .name == "inferred message")'
}

@test "a window holds only its part of the run, and its matches are said to be inferred" {
    for mpi in "${MPIS[@]}"; do
        holds_only_a_window "$mpi"
    done
}

stops_at_the_size_limit() {
    printf 'version: 1\nlimits: {max_trace_per_rank: 20KiB}\n' >small.yaml
    MPIPROF_POLICY=$PWD/small.yaml profile "$1" 1 full,trace,hz=0 limit \
        "$(build_program "$1" trace_ring.c)" 100000
    local size
    size=$(cat limit/nodes/*.trace | wc -c)
    ((size > 15000 && size <= 20480))
    report_holds limit '.runs[0] | .trace.lost_calls > 200000
        and (.calls[] | select(.name == "MPI_Send") | .count == 100000)'
    mpiprof timeline limit -o limit.db
    traces_every_call limit limit.db
    mpiprof events limit | tail -n 1 | grep -E ' gap +lost_calls=[0-9]{6}'
    mpiprof report limit | grep max_trace_per_rank
    otf2_is_accepted limit
    rm -r limit limit.db
}

@test "at the size limit the gap is recorded and shown, and the profile stays exact" {
    for mpi in "${MPIS[@]}"; do
        stops_at_the_size_limit "$mpi"
    done
}

@test "a trace that fills the results folder makes room for the profile" {
    unshare --map-root-user --mount true || skip "namespaces are not allowed here"
    mkdir disk
    # The first ring alone holds more than fits, however late the collector comes.
    # shellcheck disable=SC2016
    timeout -k 5 300 unshare --map-root-user --mount sh -c 'mount -t tmpfs -o size=1m none disk &&
        head -c 984K /dev/zero >disk/other &&
        mpiprof run -p full,trace,hz=0 -o disk/full -- mpirun.openmpi -n 1 "$0" 200000 &&
        cp -r disk/full full' "$(build_program openmpi trace_ring.c)"
    report_holds full '.runs[0] | .trace.lost_calls > 0 and (.not_measured | tostring | test("folder full"))
        and (.calls[] | select(.name == "MPI_Send") | .count == 200000)'
}

@test "a rank that outruns the collector is not held up, and no call goes uncounted" {
    profile openmpi 1 full,trace,hz=0 flood "$(build_program openmpi trace_ring.c)" 200000
    report_holds flood '.runs[0] | .trace | .events - .gaps + .lost_calls >= 600000'
    report_holds flood '.runs[0] | (.trace | .events - .gaps + .lost_calls) == ([.calls[].count] | add)'
}

has_lines() {
    [[ -e $2 && $(wc -l <"$2") == "$1" ]]
}

@test "a job that is killed with its collector keeps its trace up to the kill" {
    for mpi in "${MPIS[@]}"; do
        profile "$mpi" 2 full,trace,hz=0 "killed-$mpi" "$(build_program "$mpi" trace_ring.c)" 50 0 \
            "$PWD/$mpi.pids" &>/dev/null 3>&- &
        wait_until 120 has_lines 2 "$mpi.pids"
        local scratch ranks
        mapfile -t ranks <"$mpi.pids"
        scratch=$(tr '\0' '\n' <"/proc/${ranks[0]}/environ" | sed -n 's/^MPIPROF_SCRATCH=//p')
        wait_until 60 pgrep -f "mpiprof-collector watch $scratch/"
        kill -KILL "$(pgrep -f "mpiprof-collector watch $scratch/")" "${ranks[@]}"
        wait "$!" || true
        mpiprof timeline "killed-$mpi" -o "killed-$mpi.db"
        messages_are_in_order "killed-$mpi.db" 100
        otf2_is_accepted "killed-$mpi"
        traces_every_call "killed-$mpi" "killed-$mpi.db"
        mpiprof events "killed-$mpi" | grep -E 'MPI_Comm_dup +never returned at .*trace_ring.c'
    done
}

@test "a cut or altered trace is read as far as it is sound, and said to be partial" {
    cp -r openmpi cut
    truncate -s -20 cut/nodes/*.trace
    run -0 --separate-stderr mpiprof events cut
    # shellcheck disable=SC2154
    [[ $stderr == *"the trace is partial"* && $output == *MPI_Sendrecv* ]]

    cp -r openmpi altered
    local file=(altered/nodes/*.trace)
    printf 'XXXX' | dd of="${file[0]}" bs=1 seek=200 conv=notrunc status=none
    run -0 --separate-stderr mpiprof events altered
    [[ $stderr == *.trace* && $output == *" gap "* ]]
    rm altered/report.json.zst
    report_holds altered '.runs[0].not_measured | tostring | contains("Wait states")'

    printf 'no trace' >"${file[0]}"
    run -1 mpiprof events altered
    [[ $output == *"no events can be read"* ]]
    rm "${file[0]}"
    run -1 mpiprof timeline altered -o altered.db
    [[ $output == *"holds no trace"* && -z $(find . -name 'altered.db*') ]]
}
