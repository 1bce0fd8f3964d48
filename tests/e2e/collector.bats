#!/usr/bin/env bats
# The collector with real ranks: hangs, the live view, faults of scratch and store, several nodes.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031 # bats sets variables; inner shells have their own

load common
load mpis

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    mkdir scratch
    printf 'version: 1\nscratch: %s\n' "$PWD/scratch" >policy.yaml
    export MPIPROF_POLICY=$PWD/policy.yaml
}

teardown() {
    if [[ -n ${LAUNCHED:-} ]]; then kill "$LAUNCHED" 2>/dev/null || true; fi
}

lines_in() {
    [[ -f $1 && $(wc -l <"$1") == "$2" ]]
}

# start_stages MPI RANKS MODE: runs tests/programs/collector/stages.c in the background, into out/.
start_stages() {
    timeout -k 5 300 mpiprof run -p ranks=0 -o out -- "mpirun.$1" -n "$2" \
        "$(build_program "$1" collector/stages.c)" "$PWD" "$3" >log 2>&1 3>&- &
    LAUNCHED=$!
    wait_until 200 lines_in pids "$2"
}

kill_ranks() {
    xargs kill -KILL <pids || true
    wait "$LAUNCHED" || true
    LAUNCHED=
}

live_holds() {
    [[ $(mpiprof live out --format json | jq ".runs[0] | $1") == true ]]
}

collectors() {
    pgrep -f "^$PREFIX/.*mpiprof-collector watch $PWD/"
}

need_namespaces() {
    unshare --map-root-user --mount --uts --net ip link add type veth || skip "namespaces are not allowed here"
}

deadlock_and_kill() {
    start_stages "$1" 3 hang
    wait_until 120 live_holds '.verdict == "stuck" and .seconds >= 1 and .ranks_seen == 3 and
        (.groups | length == 1 and (.[0] | .call == "MPI_Recv" and .peers == "0-2" and .mpi_share_now == 1))'
    kill_ranks
    line=$(grep -n 'MPI_Recv(' "$SOURCE_DIR/tests/programs/collector/stages.c" | cut -d: -f1)
    report_holds out '.runs[0] | (.complete | not) and [.per_rank[].counts.MPI_Barrier] == [100, 100, 100]'
    report_holds out "[.runs[0].per_rank[].open_call | [.name, .peer, .line, .seconds >= 0.5]] ==
        ([1, 2, 0] | map([\"MPI_Recv\", ., $line, true]))"
    [[ -z $(ls -A scratch) ]]
    run -1 mpiprof live out
    [[ $output == *"the job has ended"* ]]
}

@test "a deadlock shows live, and after SIGKILL with exact counts, open calls and peers: Open MPI" {
    deadlock_and_kill openmpi
}

@test "a deadlock shows live, and after SIGKILL with exact counts, open calls and peers: MPICH" {
    deadlock_and_kill mpich
}

@test "ranks that hang in a library that was loaded after MPI_Init stand at its line" {
    cp "$(build_program openmpi collector/late_library.c -shared -fPIC)" "late library.so"
    start_stages openmpi 6 late
    wait_until 120 live_holds '.groups | length == 1 and .[0].place.function == "hang"'
    kill_ranks
    line=$(grep -n 'MPI_Recv(' "$SOURCE_DIR/tests/programs/collector/late_library.c" | cut -d: -f1)
    report_holds out "[.runs[0].open_calls[] | [.name, .function, .line, .rank_list]] ==
        [[\"MPI_Recv\", \"hang\", $line, \"0-5\"]]"
    [[ -z $(ls -A scratch) ]]
}

@test "they are one group also if it is stripped, and was loaded through a link" {
    strip -o stripped.so "$(build_program openmpi collector/late_library.c -shared -fPIC)"
    ln -s stripped.so "late library.so"
    start_stages openmpi 2 late
    wait_until 120 live_holds '.groups | length == 1 and .[0].place.function == "hang"'
    kill_ranks
    report_holds out '[.runs[0].open_calls[] | [.function, .rank_list]] == [["hang", "0-1"]]'
}

@test "a rank that dies inside MPI_Init stands at that line" {
    OMPI_MCA_pml=absent run ! profile openmpi 1 full out "$(build_program openmpi collector/stages.c)" "$PWD" hang
    line=$(grep -n 'MPI_Init(' "$SOURCE_DIR/tests/programs/collector/stages.c" | cut -d: -f1)
    report_holds out ".runs[0].per_rank[0].open_call | [.name, .line] == [\"MPI_Init\", $line]"
}

@test "live tells ranks that poll from the one that they wait for" {
    start_stages openmpi 3 poll
    wait_until 120 live_holds '.verdict == "waiting_for_some" and
        [.groups[] | [.rank_list, .state, .call]] == [["1-2", "polling", "MPI_Test"], ["0", "computing", null]]'
    run -0 mpiprof live out
    [[ $output == *"WAITING: no rank has moved"*"outside MPI"* && $output == *"stages.c:"* ]]
    kill_ranks
}

@test "a job that moves is not stuck, and its counts outlive a killed collector" {
    start_stages openmpi 2 move
    wait_until 120 live_holds '.verdict == "moving" and .groups[0].call == "MPI_Barrier"'
    # These are meant for the ranks.
    for signal in HUP INT USR1 USR2; do collectors | xargs kill -$signal; done
    live_holds '.ranks_seen == 2'
    collectors >/dev/null
    collectors | xargs kill -KILL
    wait_until 120 live_holds '.verdict == "moving"'
    kill_ranks
    report_holds out '.runs[0] | all(.per_rank[]; .counts.MPI_Barrier > 100) and all(.findings[]; .kind != "hang")'
    [[ -z $(ls -A scratch) ]]
}

@test "when run, ranks and collector are all killed, the report packs what is in scratch" {
    start_stages openmpi 2 hang
    wait_until 120 collectors
    collectors | xargs kill -KILL
    kill -KILL "$(pgrep -P "$LAUNCHED")"
    kill_ranks
    wait_until 120 report_holds out '[.runs[0].per_rank[].counts.MPI_Barrier] == [100, 100]' 2>/dev/null
    [[ -z $(ls -A scratch) ]]
}

@test "the looks at watched ranks agree with what the ranks timed themselves" {
    profile openmpi 2 ratio=0 out "$(build_program openmpi collector/timed_share.c)" 3 20000 | sort -n >timed
    # Five standard errors, and some room for a machine that is too busy to wake the collector.
    report_holds out "[.runs[0].per_rank, [$(cut -d' ' -f2 timed | paste -sd,)]] | transpose |
        all((.[0].mpi_seconds / .[0].seconds - .[1] | fabs) < 0.1 + 2.5 / (.[0].looks | sqrt))"
}

@test "with half the ranks preloaded the job is unchanged, and the others are named" {
    for mpi in openmpi mpich; do
        rounds=$(build_program "$mpi" slurm/rounds.c)
        run -0 --separate-stderr profile "$mpi" 2 full "$mpi" "$rounds" 3 : -n 2 env -u LD_PRELOAD "$rounds" 3
        [[ $output == "sum 6" ]]
        report_holds "$mpi" '.runs[0] | .ranks == 4 and [.per_rank[].rank] == [0, 1] and (.complete | not)'
        [[ $(mpiprof report "$mpi") == *"2-3"* ]]
    done
}

# on_small_disk FOLDER SCRIPT: runs SCRIPT, with $0 the program, while FOLDER is a tmpfs of 1 MiB.
on_small_disk() {
    need_namespaces
    mkdir -p "$1"
    run --separate-stderr timeout -k 5 300 unshare --map-root-user --mount \
        bash -c "mount -t tmpfs -o size=1m none $1 && $2" "$(build_program openmpi slurm/rounds.c)"
    [[ $status == 0 && $output == "sum 1" ]]
}

@test "a read-only or full results folder leaves the job unprofiled, with one line" {
    for spoil in 'mount -o remount,ro disk' '{ cat /dev/zero >disk/fill 2>/dev/null || true; }'; do
        on_small_disk disk "$spoil && mpiprof run -o disk/out -- mpirun.openmpi -n 2 \$0"
        [[ $stderr == "mpiprof: warning: running without profiling: "* && ${#stderr_lines[@]} == 1 ]]
    done
}

@test "a store that fills or goes away during the job is named, and the data can be packed later" {
    for spoil in 'cat /dev/zero >disk/fill 2>/dev/null' 'mount -o remount,ro disk' 'rm -r disk/in'; do
        on_small_disk disk "mpiprof run -o disk/in/out -- sh -c '$spoil; mpirun.openmpi -n 2 '\$0"
        [[ $stderr == *"The measurements stay in $PWD/scratch/"* ]]
        rm -rf later && mkdir later
        "$PREFIX/lib/mpiprof/mpiprof-collector" pack scratch/*/* later
        report_holds later '.runs[0] | .ranks == 2 and .complete'
        [[ -z $(ls -A scratch) ]]
    done
}

@test "a scratch that is full, read-only or removed does not change the job, and is named" {
    for spoil in 'cat /dev/zero >scratch/fill 2>/dev/null' 'mount -o remount,ro scratch'; do
        on_small_disk scratch "mpiprof run -f -o out -- sh -c '$spoil; mpirun.openmpi -n 2 '\$0"
        [[ $stderr == *"$PWD/scratch"* ]]
        run -1 mpiprof report out
        [[ $output == *"no data"* ]]
    done
    rm -r out
    start_stages openmpi 2 churn
    wait_until 120 collectors
    wait_until 60 rm -rf scratch/*
    touch go.1 go.2
    wait "$LAUNCHED"
    wait_until 120 eval '! collectors'
}

# Open MPI 5 wants an interface besides loopback.
IN_OWN_NETWORK=(unshare --map-root-user --net sh -c 'ip link set lo up &&
    ip link add near type veth peer name far && ip address add 10.9.9.1/24 dev near &&
    ip link set near up && ip link set far up && exec "$@"' -)

# Like ssh, it starts a command on a "node" with a name of its own and none of our variables.
write_remote_shell() {
    cat >remote-shell <<'END'
#!/bin/bash
while [[ $1 == -* ]]; do shift; done
exec env -i PATH="$PATH" HOME="$HOME" unshare --uts sh -c "hostname node${1##*.}; ${*:2}"
END
    chmod +x remote-shell
}

descriptors() {
    for pid in $(collectors); do find "/proc/$pid/fd" -mindepth 1; done | wc -l
}

descriptors_at_most() {
    (($(descriptors) <= $1))
}

@test "64 ranks with thread churn on 2 nodes: one file a node, and descriptors stay flat" {
    need_namespaces
    write_remote_shell
    OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm_rsh_no_tree_spawn=1 \
        timeout -k 5 600 "${IN_OWN_NETWORK[@]}" \
        mpiprof run -p full -o out -- mpirun.openmpi --mca plm_rsh_agent "$PWD/remote-shell" -x HOME \
        --host 127.0.0.2:32,127.0.0.3:32 "$(build_program openmpi collector/stages.c)" "$PWD" churn 3>&- &
    LAUNCHED=$!
    wait_until 500 lines_in waits.1 64
    before=$(descriptors)
    touch go.1
    wait_until 500 lines_in waits.2 64
    # 1,280 more threads have come and gone.
    wait_until 120 descriptors_at_most $((before + 64 * 8))
    touch go.2
    wait "$LAUNCHED"
    [[ $(cd out/nodes && echo *) == "node2.bundle node3.bundle" && $(find out -type f | wc -l) -lt 12 ]]
    [[ $(zstdcat out/report.json.zst | jq -c '.runs | map([.ranks, .complete])') == "[[64,true]]" ]]
}

@test "Hydra's ranks on another node are in the report when run returns" {
    need_namespaces
    write_remote_shell
    UCX_TLS=self,sm timeout -k 5 300 "${IN_OWN_NETWORK[@]}" \
        mpiprof run -o out -- mpirun.mpich -launcher ssh -launcher-exec "$PWD/remote-shell" \
        -localhost 127.0.0.1 -hosts 127.0.0.2:2 -n 2 "$(build_program mpich slurm/rounds.c)"
    [[ $(zstdcat out/report.json.zst | jq -c '.runs[0] | [.complete, .per_rank[].host]') == '[true,"node2","node2"]' ]]
}

@test "under the launcher on two nodes, rank 0 waits for the other node" {
    need_namespaces
    write_remote_shell
    timeout -k 5 300 "${IN_OWN_NETWORK[@]}" mpirun.openmpi --mca plm_rsh_agent "$PWD/remote-shell" \
        --host 127.0.0.2:1,127.0.0.3:1 "$PREFIX/bin/mpiprof" run -o out -- "$(build_program openmpi slurm/rounds.c)"
    [[ $(zstdcat out/report.json.zst | jq -c '[.runs[].per_rank[].host]') == '["node2","node3"]' ]]
}

@test "Open MPI 5 passes the plan on to other nodes" {
    need_namespaces
    use_mpi openmpi5
    write_remote_shell
    PATH=$MPI_HOME/bin:$PATH timeout -k 5 300 "${IN_OWN_NETWORK[@]}" mpiprof run -o out -- "$MPIRUN" \
        --prtemca plm_ssh_agent "$PWD/remote-shell" -x HOME --host 127.0.0.2:2 "$(compile ../brief.c)"
    report_holds out '[.runs[].per_rank[].host] == ["node2", "node2"]'
}

# repeat COUNT FILE: prints it 2 to the power of COUNT times.
repeat() {
    cp "$2" copies
    for _ in $(seq "$1"); do cat copies copies >doubled && mv doubled copies; done
    cat copies
}

@test "zstd bombs of many gigabytes are refused under a cap on memory and CPU time" {
    profile openmpi 1 full,trace good "$(build_program openmpi slurm/rounds.c)"
    head -c 60M /dev/zero >zeros
    # A sound frame that holds its records 1,024 times; they follow its magic, version and host.
    zstdcat good/nodes/*.bundle >frame
    header=$((10 + ${#HOSTNAME}))
    tail -c +$((header + 1)) frame >records
    { head -c "$header" frame && repeat 10 records; } >sound
    zstd -q zeros sound
    capped() { (ulimit -v 600000 -t 5 && mpiprof "$@"); }

    for kind in zeros sound; do
        repeat 14 "$kind.zst" >bomb
        rm -rf out && cp -r good out
        cp bomb out/nodes/bomb.bundle
        cp bomb out/nodes/bomb.trace
        capped report out --format json >report.json
        jq -e '.job | (.complete | not) and (.problems | tostring | contains("1000 times"))' report.json
        run -0 capped events out
        [[ $output == *MPI_Allreduce* && $output == *"1000 times"* ]]
        run -1 capped report bomb
    done
}
