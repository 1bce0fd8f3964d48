#!/usr/bin/env bats
# `mpiprof run`: around a launcher and under one, unseen by the program and by its parent.
# shellcheck disable=SC2154,SC2016 # bats sets stderr; inner shells expand their own variables

load common

# The wait for a stalled folder passes while the other tests run. A held lock is the stall.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    mkdir stalled
    flock -o stalled/lock sh -c 'mpiprof run -o stalled -- sh -c "echo ran; exit 5" 2>&1; echo "code $?"' \
        >stalled.log 2>&1 3>&- &
    # A FUSE mount that nobody serves.
    mkdir scratch
    printf 'version: 1\nscratch: %s\n' "$PWD/scratch" >policy.yaml
    unshare --mount sh -c 'exec 9<>/dev/fuse &&
        mount -ic -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 stalled "$PWD/scratch" &&
        mpiprof run --policy policy.yaml -o out -- sh -c "echo ran; exit 5"; echo "code $?"' \
        >scratch.log 2>&1 3>&- &
}

teardown_file() {
    wait
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    mkdir scratch
    printf 'version: 1\nscratch: %s\n' "$PWD/scratch" >policy.yaml
    export MPIPROF_POLICY=$PWD/policy.yaml
}

# counts_are RESULTS RANKS ROUNDS: for tests/programs/slurm/rounds.c
counts_are() {
    report_holds "$1" ".runs | length == 1 and .[0].ranks == $2 and .[0].complete and
        (.[0].calls[] | select(.name == \"MPI_Allreduce\") | .count) == $2 * $3"
}

@test "around the launcher: same output, a report when it returns, empty scratch" {
    for mpi in openmpi mpich; do
        run -0 --separate-stderr profile "$mpi" 2 ratio=50 "$mpi" "$(build_program "$mpi" slurm/rounds.c)" 5
        [[ $output == "sum 1" && $stderr == "mpiprof: to read the report: mpiprof report '$PWD/$mpi'" ]]
        [[ -s $mpi/report.json.zst && -s $mpi/report.html && -z $(ls -A scratch) ]]
        counts_are "$mpi" 2 5
        report_holds "$mpi" '.job.state == "COMPLETED" and .runs[0].sampled_ranks == [0]'
    done
}

@test "under the launcher: one report; earlier results are refused, and replaced once with -f" {
    for mpi in openmpi mpich; do
        rounds=$(build_program "$mpi" slurm/rounds.c)
        run -0 --separate-stderr timeout 300 "mpirun.$mpi" -n 3 mpiprof run -o "$mpi" -- "$rounds" 2
        [[ $output == "sum 3" && ${#stderr_lines[@]} == 1 && -s $mpi/report.json.zst ]]
        run ! timeout 300 "mpirun.$mpi" -n 2 mpiprof run -o "$mpi" -- "$rounds" 4
        [[ $output == *"holds results already"* && $output != *sum* ]]
        counts_are "$mpi" 3 2
        timeout 300 "mpirun.$mpi" -n 2 mpiprof run -f -o "$mpi" -- "$rounds" 4
        counts_are "$mpi" 2 4
    done
}

@test "two launches in one script are two runs in one file" {
    mpiprof run -o out -- sh -c 'mpirun.openmpi -n 2 "$0" 1 && mpirun.openmpi -n 3 "$0" 1' \
        "$(build_program openmpi slurm/rounds.c)"
    report_holds out '[.runs[].ranks] == [2, 3]'
    [[ $(find out/nodes -type f | wc -l) == 1 ]]
}

@test "exit code, death by a signal, stdin and the user's preload are passed on" {
    run -42 mpiprof run -o code -- sh -c 'exit 42'
    run -9 mpiprof run -o failed -- sh -c '"$0" 1; exit 9' "$(build_program openmpi slurm/rounds.c)"
    report_holds failed '.job.state == "FAILED" and .job.exit_code == 9'
    run -0 --separate-stderr perl -e 'system(@ARGV); print $? & 127' \
        mpiprof run -o signal -- sh -c 'kill -USR2 $$'
    [[ $output == "$(kill -l USR2)" ]]
    [[ $(echo hello | mpiprof run -o input cat) == hello ]]
    [[ $(LD_PRELOAD=libm.so.6 mpiprof run -o preload -- sh -c 'echo $LD_PRELOAD') == "$SAMPLER"?libm.so.6 ]]
    run -127 mpiprof run -o absent -- ./no-such-program
    [[ $output == *"cannot run ./no-such-program"* && ! -e absent ]]
}

@test "the program gets the same signal settings and descriptors as without it" {
    probe=(perl -e 'open S, "/proc/self/status"; print grep /^Sig(Blk|Ign)/, <S>; print glob "/proc/self/fd/*"')
    odd=(env --ignore-signal=CHLD --ignore-signal=HUP --block-signal=USR1)
    [[ $("${odd[@]}" mpiprof run -o out -- "${probe[@]}") == "$("${odd[@]}" "${probe[@]}")" ]]
}

lines_in() {
    [[ $(wc -l <"$1") == "$2" ]]
}

@test "a signal arrives once, whether it is sent to mpiprof or to its whole group" {
    setsid mpiprof run -o out -- "$(build_program openmpi collector/signals.c)" ready >seen 3>&- &
    wait_until 120 test -s ready
    kill -RTMIN -- "-$!"
    wait_until 120 lines_in seen 1
    kill -RTMIN $!
    wait_until 120 lines_in seen 2
    kill -USR1 $!
    wait_until 120 lines_in seen 3
    kill -TERM $!
    wait $! || code=$?
    [[ $code == 7 && $(sort seen | xargs) == "RTMIN RTMIN USR1" ]]
}

is_gone() {
    [[ ! -e /proc/$1 || $(cut -d' ' -f3 "/proc/$1/stat") == Z ]]
}

@test "SIGKILL takes the program along" {
    mpiprof run -o out -- "$(build_program openmpi collector/signals.c)" ready 3>&- &
    wait_until 120 test -s ready
    kill -KILL $!
    wait_until 120 is_gone "$(<ready)"
}

@test "-f removes only results, and files of the user's are never in danger" {
    mkdir mine && touch mine/nodes
    run -1 mpiprof run -f -o mine -- true
    [[ $output == *"is in the way"* && -f mine/nodes ]]
    mpiprof run -o out -- true
    echo notes >out/notes.txt
    run -1 mpiprof run -o out -- touch ran
    [[ ! -e ran ]]
    mpiprof run -f -o out -- true
    [[ $(<out/notes.txt) == notes ]]
}

@test "the folder comes from -o, else dir=, else is new; a bad SPEC runs nothing; off leaves nothing" {
    mpiprof run -p dir=chosen -- true
    mpiprof run -- true
    mpiprof run -- true
    [[ -f chosen/job && $(find . -name 'mpiprof-*' | wc -l) == 2 ]]
    run -2 mpiprof run -p ful -- touch ran
    [[ $output == *full* && ! -e ran ]]
    run -0 mpiprof run -p off -o none -- echo plain
    [[ $output == plain && ! -e none ]]
}

@test "a results folder that is removed during the job is made again, and scratch is left empty" {
    run -0 mpiprof run -o out -- sh -c 'rm -r out; mpirun.openmpi -n 2 "$0" 3' \
        "$(build_program openmpi slurm/rounds.c)"
    [[ $output == *"was removed during the job"* && -z $(ls -A scratch) ]]
    counts_are out 2 3
}

@test "a results folder that the job empties gets its record back, also after the collector wrote there" {
    run -0 mpiprof run -o out -- sh -c 'rm -r out; mkdir out; mpirun.openmpi -n 2 "$0" 3
        until [ -d out/nodes ]; do sleep 0.05; done' "$(build_program openmpi slurm/rounds.c)"
    [[ $output == *"was removed during the job"* ]]
    counts_are out 2 3
}

@test "a job record that is damaged during the job is written again" {
    mpiprof run -o out -- sh -c 'truncate -s 40 out/job; mpirun.openmpi -n 2 "$0" 3' \
        "$(build_program openmpi slurm/rounds.c)"
    counts_are out 2 3
    grep -qx state=COMPLETED out/job
}

@test "what earlier runs left in scratch goes after a week, unless a rank still lives" {
    for name in old recent live; do
        mkdir -p "scratch/mpiprof-run.$EUID.$name/$HOSTNAME"
        touch "scratch/mpiprof-run.$EUID.$name/$HOSTNAME/rank.1"
    done
    touch -d '8 days ago' scratch/*.{old,live}/*
    exec {held}<"scratch/mpiprof-run.$EUID.live/$HOSTNAME/rank.1"
    flock -s "$held"
    mpiprof run -o out -- "$(build_program openmpi slurm/rounds.c)" 1
    wait_until 120 eval '! pgrep -f "^$PREFIX/.*mpiprof-collector watch $PWD/"'
    [[ $(cd scratch && echo *) == "mpiprof-run.$EUID.live mpiprof-run.$EUID.recent" ]]
}

@test "a stalled results folder leaves the job unprofiled, with one line" {
    wait_until 120 grep -q '^code' "$BATS_FILE_TMPDIR/stalled.log"
    mapfile -t said <"$BATS_FILE_TMPDIR/stalled.log"
    [[ ${said[0]} == *"running without profiling: "*"gave no answer"* && ${said[*]:1} == "ran code 5" ]]
}

@test "a stalled scratch leaves the job unprofiled, with one line" {
    [[ -w /dev/fuse ]] && unshare --mount true || skip "needs root and FUSE"
    wait_until 120 grep -q '^code' "$BATS_FILE_TMPDIR/scratch.log"
    mapfile -t said <"$BATS_FILE_TMPDIR/scratch.log"
    [[ ${said[0]} == *"running without profiling: "*"/scratch gave no answer"* && ${said[*]:1} == "ran code 5" ]]
}

@test "root writes into no folder of another user's, nor through their link" {
    ((EUID == 0)) || skip "needs root"
    mkdir theirs own
    ln -s own link
    chown -h nobody theirs link
    for folder in theirs link link/; do
        run -1 mpiprof run -o "$folder" -- touch ran
        [[ $output == *"is another user's"* && ! -e ran && -z $(ls -A "$folder/") ]]
    done
}
