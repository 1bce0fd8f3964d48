#!/usr/bin/env bats
# One user's files and jobs reach neither root nor another user's results.
# shellcheck disable=SC2016 # job scripts are quoted for the job's shell

load common
load cluster

setup_file() {
    SCRATCH_IN=memory cluster_up 1
    ROUNDS=$(build_program openmpi slurm/rounds.c)
    export ROUNDS SLURM_MPI_TYPE=pmix
}

setup() {
    need_two_users
    cd "$WORK" || return
    set_policy
}

teardown_file() {
    cluster_down
}

# reads_as USER PATH COMMAND...: root's COMMAND succeeds, and opens PATH or what is in it, but only
# after it has become USER.
reads_as() {
    as_admin strace -f -qq -o "$BATS_TEST_TMPDIR/calls" -e trace=openat,setresuid "${@:3}" >/dev/null
    awk -v uid="$(id -u "$1")" -v path="$2" '
        $2 ~ /^setresuid/ { became = $2 == "setresuid(" uid "," }
        index($0, path) && !/O_PATH|O_DIRECTORY/ { if (became) read = 1; else early = 1 }
        END { exit early || !read }' "$BATS_TEST_TMPDIR/calls"
}

@test "root reads a user's files as that user, wherever they lie" {
    job_srun -n2 --mpiprof=full,trace,dir=mine "$ROUNDS"
    wait_for_report
    as_user mpiprof timeline mine -o mine.db
    for words in report "diff $JOB" events 'view -o page.html' 'timeline -o root.db' \
        'export --format chrome' 'export --format otf2 -o otf2' \
        sweep 'sweep --on-node'; do
        # shellcheck disable=SC2086
        reads_as "$USER1" mine/ mpiprof $words mine
    done
    reads_as "$USER1" mine/ mpiprof report mine/report.json.zst
    reads_as "$USER1" mine.db mpiprof query mine.db
    reads_as "$USER1" mine/ mpi_adaptive_tool sclread -i mine
    reads_as "$USER1" mine/ mpi_adaptive_tool time_line -i mine -o tool.db
    reads_as "$USER1" mine.db mpi_adaptive_tool query_timeline_data --path mine.db
    as_user lstopo-no-graphics mine.xml
    reads_as "$USER1" mine.xml mpiprof counters --topology mine.xml
    as_user cp "$POLICY" mine.yaml
    reads_as "$USER1" mine.yaml mpiprof policy check mine.yaml
    reads_as "$USER1" mine.yaml mpiprof policy explain --policy mine.yaml
}

@test "root stays root only for what no user could have written or replaced" {
    job_srun --mpiprof "$ROUNDS"
    wait_for_report
    cp -r "$RESULTS" roots
    ln -s roots by-root
    as_admin mpiprof report by-root -o report.txt
    [[ $(stat -c %U report.txt) == root ]]

    CLUSTER_USER=$USER2 as_user ln -s roots by-user
    reads_as "$USER2" by-user/ mpiprof report by-user
    chown "$USER2" roots/nodes/n1.bundle
    reads_as "$USER2" by-root/ mpiprof report by-root
    chown root roots/nodes/n1.bundle
    chmod o+w roots/report.json.zst
    reads_as nobody roots/ mpiprof report roots

    # A link gets its maker no further than they could go themselves.
    CLUSTER_USER=$USER2 as_user ln -s "$RESULTS" to-another
    run -1 as_admin mpiprof report to-another
    [[ $output == *"closed to $USER2"* ]]
}

@test "a user whose part of the sweep never ends holds up no other user, and no later sweep" {
    # The first user in the store's order gets a mailer that hangs.
    printf '#!/bin/sh\ncat >/dev/null\n[ "$(id -un)" = %s ] || exit 0\necho >>%s/hanging\n%s\n' \
        "$USER2" "$WORK" "while [ -e $WORK/hanging ]; do sleep 0.1; done" >mailer
    chmod 755 mailer
    set_policy 'aggregate: sweep' "mail: {when: always, command: $WORK/mailer}"
    CLUSTER_USER=$USER2 job_srun --mpiprof "$ROUNDS"
    slow=$RESULTS
    for sweep in first second; do
        job_srun --mpiprof "$ROUNDS"
        wait_until 300 cluster_is_quiet
        as_admin mpiprof sweep --wait 1s >"$sweep.log" 2>&1 3>&-
        grep -qE "$STORE/$USER2 takes over 1 s, and goes on|still at work on $STORE/$USER2" "$sweep.log"
        wait_for_report
        wait_until 120 test ! -e "$RESULTS/mail-due" -a -e hanging
    done
    [[ -e $slow/mail-due && $(wc -l <hanging) == 1 ]]
    rm hanging
    wait_until 120 test ! -e "$slow/mail-due"
}

@test "a job that fills its scratch, with bytes or with files, takes no room from another user's" {
    need_separate_nodes
    set_policy 'limits: {max_scratch_per_node: 8M}'
    # The store refuses this job's own data until its scratch is full.
    CLUSTER_USER=$USER2 job_sbatch --mpiprof --wrap 'mkdir -p "$MPIPROF_RESULTS/nodes/n1.bundle"
        srun "$ROUNDS" 7; unset LD_PRELOAD
        cat /dev/zero >"$MPIPROF_SCRATCH/bytes"
        seq -f "$MPIPROF_SCRATCH/%g" 7000 | xargs touch 2>&1 | tail -1
        touch filled; until [ -e seen ]; do sleep 0.1; done; rmdir "$MPIPROF_RESULTS/nodes/n1.bundle"'
    filler=$RESULTS
    wait_until 300 test -e filled
    [[ $(grep -c 'No space left' "$JOB.out") == 2 ]]
    job_srun -n2 --mpiprof=full "$ROUNDS" 6
    wait_for_report
    touch seen
    report_holds "$RESULTS" '.job.complete and .runs[0].sampled_ranks == [0, 1]'
    [[ $(call_count MPI_Allreduce) == 12 ]]
    wait_for_report "$filler"
    [[ $(RESULTS=$filler call_count MPI_Allreduce) == 7 ]]
    wait_until 60 scratch_is_empty
    run -1 on_node n1 findmnt --source mpiprof
}

@test "data that its results folder does not take piles up only so far, and any job's end ships it" {
    need_separate_nodes
    set_policy 'limits: {max_scratch_per_node: 8M}'
    job_sbatch --mpiprof --wrap 'mkdir -p "$MPIPROF_RESULTS/nodes/n1.bundle"; srun "$ROUNDS" 7
        head -c 8M /dev/zero >"$MPIPROF_SCRATCH/bytes"'
    wait_until 300 cluster_is_quiet
    on_node n1 touch -d '1 hour ago' "$SCRATCH/$JOB.$(id -u "$USER1").ended"
    run -0 srun --mpiprof sh -c 'echo "ran$LD_PRELOAD"'
    [[ $output == *'not profiling on n1: your earlier jobs hold too much'* ]]
    grep -qx ran <<<"$output"
    CLUSTER_USER=$USER2 srun --mpiprof env | grep ^LD_PRELOAD=

    wait_until 300 cluster_is_quiet
    rmdir "$RESULTS/nodes/n1.bundle"
    srun true
    wait_for_report
    [[ $(call_count MPI_Allreduce) == 7 ]]
    wait_until 60 scratch_is_empty
}

@test "in a scratch that all can write to, a user cannot take the name of another's coming job" {
    SCRATCH=$WORK set_policy
    job_sbatch --hold --mpiprof --wrap 'srun "$ROUNDS" 6'
    CLUSTER_USER=$USER2 as_user install -D /dev/null "$JOB.$(id -u "$USER1")/taken"
    scontrol release "$JOB"
    wait_for_report
    [[ $(call_count MPI_Allreduce) == 6 ]]
}
