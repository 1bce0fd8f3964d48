#!/usr/bin/env bats
# The plugin fails open, users cannot reach one another's data, and the sweep mends what is left.
# shellcheck disable=SC2030,SC2031 # each test sets its own user
# shellcheck disable=SC2016,SC2154 # job scripts are quoted for the job's shell; bats sets stderr

load common
load cluster
load faults

setup_file() {
    # Some tests break the installation, so they get a copy of their own.
    ROUNDS=$(build_program openmpi slurm/rounds.c)
    cp -a "$PREFIX" "$TEST_ROOT/faults"
    export ROUNDS PREFIX=$TEST_ROOT/faults
    export PATH=$PREFIX/bin:$PATH
    cluster_up 2
    export SLURM_MPI_TYPE=pmix
}

setup() {
    cd "$WORK" || return
    wait_until 300 cluster_is_quiet # or srun says that it waits for a node
    set_policy
}

teardown() {
    if [[ -e stalled.login ]]; then touch thaw; fi
}

teardown_file() {
    cluster_down
}

# runs_unprofiled PATTERN: srun and sbatch jobs run as ever, with one line that matches.
runs_unprofiled() {
    local script='echo "ran$LD_PRELOAD"'
    run -0 --separate-stderr srun -N1 -n2 --mpiprof sh -c "$script"
    # shellcheck disable=SC2053
    [[ $output == $'ran\nran' && ${#stderr_lines[@]} == 1 && $stderr == *"not profiling"*$1* ]]
    job_sbatch -N2 --mpiprof --wrap "srun sh -c '$script'"
    wait_for_job
    # shellcheck disable=SC2053
    [[ $(grep -cx ran "$JOB.out") == 2 && $(grep -vx ran "$JOB.out") == "mpiprof: not profiling: "*$1* ]]
    [[ $(wc -l <"$JOB.out") == 3 ]]
    no_node_is_drained
}

@test "a broken policy" {
    set_policy 'rules: [{'
    runs_unprofiled "policy.yaml:"
}

@test "a missing library" {
    mv "$PREFIX/lib/mpiprof/libmpiprof.so" "$PREFIX/hidden"
    runs_unprofiled libmpiprof.so
    mv "$PREFIX/hidden" "$PREFIX/lib/mpiprof/libmpiprof.so"
}

@test "a plugin without its core" {
    mv "$PREFIX/lib/mpiprof/mpiprof-plugin.so" "$PREFIX/hidden"
    run --separate-stderr srun -N1 -n2 --mpiprof sh -c 'echo "ran$LD_PRELOAD"'
    wait_until 300 cluster_is_quiet
    mv "$PREFIX/hidden" "$PREFIX/lib/mpiprof/mpiprof-plugin.so"
    [[ $status == 0 && $output == $'ran\nran' && ${#stderr_lines[@]} == 1 ]]
    [[ $stderr == *"not profiling"*mpiprof-plugin.so* ]]
    no_node_is_drained
}

@test "a store that cannot be written" {
    mkdir -m 555 closed
    STORE=$WORK/closed set_policy
    runs_unprofiled "closed: Permission denied"
}

@test "a store that stalls holds no job and no node, and gets its data later" {
    need_separate_nodes
    [[ -w /dev/fuse ]] || skip "needs FUSE"
    srun -w n1 --mpiprof sh -c 'echo "$SLURM_JOB_ID" >early.id
        until [ -e stalled.login ]; do sleep 0.1; done; exec "$ROUNDS" 6' >early.out 3>&- &
    early=$!
    wait_until 300 test -s early.id
    stall n1 "$STORE"
    stall login "$STORE"
    job_sbatch -w n1 --mpiprof --wrap 'srun echo ran'
    run -0 --separate-stderr srun -w n1 --mpiprof echo ran
    [[ $output == ran && $stderr == *"srun: mpiprof: not profiling: the store did not answer"* ]]
    wait "$early"
    wait_for_job
    [[ $(<"$JOB.out") == "mpiprof: not profiling: the store did not answer"*$'\nran' ]]
    use_job "$(<early.id)"
    wait_for_job
    [[ $(<early.out) == "sum 0" && $(scratch_contents) == */$JOB.*/n1/* ]]
    no_node_is_drained

    touch thaw
    wait_until 60 test ! -e stalled.n1 -a ! -e stalled.login
    wait_until 300 cluster_is_quiet
    srun -w n1 --mpiprof true
    wait_for_report
    [[ $(call_count MPI_Allreduce) == 6 ]]
    wait_until 60 scratch_is_empty
}

@test "a scratch folder that cannot be made" {
    SCRATCH=/dev/null/scratch set_policy
    run -0 srun -N1 -n2 --mpiprof sh -c 'echo "ran$LD_PRELOAD"'
    [[ $(grep -cx ran <<<"$output") == 2 ]]
    [[ $(grep -c 'not profiling on n.*/dev/null/scratch' <<<"$output") == 1 ]]
    use_job "$(squeue -h -t all -o %A | sort -n | tail -1)"
    [[ $(ls "$RESULTS/pending") == n?.$JOB ]] # so the report will name the node
    rm -r "$RESULTS"
    no_node_is_drained
}

@test "a plugin that was built for another Slurm release" {
    echo 'const char plugin_name[] = "mpiprof", plugin_type[] = "spank"; int plugin_version = 0x140200;' |
        cc -shared -fPIC -xc -o old.so -
    cp "$CLUSTER/plugstack.conf" plugstack.conf
    echo "optional $WORK/old.so" >"$CLUSTER/plugstack.conf"
    run --separate-stderr srun -N2 echo ran
    cp plugstack.conf "$CLUSTER/plugstack.conf"
    [[ $status == 0 && $output == $'ran\nran' ]]
    no_node_is_drained
}

@test "a task prolog and programs without MPI notice nothing" {
    printf '#!/bin/sh\nls / >/dev/null && echo export PROLOG=ran\n' >prolog
    chmod 755 prolog
    set_policy 'default: adaptive'
    run -0 srun --export=NONE --task-prolog="$WORK/prolog" /bin/bash -c 'echo "$PROLOG"'
    [[ $output == ran ]]
}

@test "uncore counters that a node does not have do the job no harm" {
    set_policy 'uncore: true'
    job_srun -N1 --exclusive -n1 --mpiprof "$ROUNDS"
    wait_for_report
    report_holds "$RESULTS" '.job.complete'
    wait_until 300 cluster_is_quiet
}

@test "nodes hold a forged plan to the site's limits" {
    set_policy 'limits: {max_sampled_ranks: 1}'
    job_sbatch -n3 --mpiprof=full --wrap 'verdict="full:max_sampled_ranks=0 $MPIPROF_RESULTS"
        srun "--export=ALL,SLURM_MPIPROF_VERDICT=$verdict" "$ROUNDS"'
    wait_for_report
    report_holds "$RESULTS" '.runs[0] | .ranks == 3 and (.sampled_ranks | length) == 1'
}

@test "another user can read, alter or take nothing, and the admin group can read all" {
    need_two_users
    set_policy "admin_group: $(id -gn man)"
    job_sbatch --mpiprof -w n1 --wrap 'umask 077; srun "$ROUNDS"; echo "$MPIPROF_SCRATCH" >where.new
        mv where.new where; until [ -e seen ]; do sleep 0.1; done'
    wait_until 300 test -e where
    run -0 env CLUSTER_USER="$USER2" srun -w n1 sh -c "test -d $SCRATCH && ! ls $(<where) &&
        ! mkdir $SCRATCH/$((JOB + 5)).$(id -u "$USER1") && ! mv $SCRATCH/$JOB.* $SCRATCH/x"
    touch seen
    wait_for_report
    export CLUSTER_USER=$USER2
    run ! as_user mpiprof report "$JOB"
    run ! as_user cat "$RESULTS/report.json.zst"
    run ! as_user mkdir "$STORE/$USER1/999"
    run ! as_user mv "$STORE/$USER1" "$STORE/taken"
    export CLUSTER_USER=man
    as_user mpiprof report "$JOB" --format json | jq -e ".job.id == $JOB"
    as_user sh -c "cat $RESULTS/job $RESULTS/report.html $RESULTS/nodes/*" >/dev/null
    run ! as_user touch "$RESULTS/keep"
    as_admin mpiprof report "$JOB" --format json -o by-root.json
    as_admin mpiprof report "$RESULTS" --format json -o by-path.json
    [[ $(stat -c %U by-root.json by-path.json | uniq) == "$USER1" ]]

    # A folder of the same name in another user's part does not pass for the job.
    as_user install -D "$RESULTS/job" "$STORE/man/$JOB/job"
    run -1 as_admin mpiprof report "$JOB"
    [[ $output == *"several users"*"$STORE/man/$JOB $RESULTS" ]]
    rm -r "$STORE/man"
}

@test "a user whose folder was taken first gets another" {
    need_two_users
    as_user mkdir -m 777 "$STORE/$USER2"
    export CLUSTER_USER=$USER2
    job_srun --mpiprof "$ROUNDS"
    wait_until 300 cluster_is_quiet
    [[ -z $(ls -A "$STORE/$USER2") ]]
    [[ $(stat -c '%U %a' "$STORE/$USER2".*) == "$USER2 700" ]]
    as_user mpiprof report "$JOB" --format json | jq -e '.runs[0].complete'
    rmdir "$STORE/$USER2"
}

@test "links, pipes and damaged records are not followed, and stop nothing" {
    need_two_users
    mkdir precious
    echo "root's" >precious/file
    job_sbatch --mpiprof -J $'two\nlines' --wrap 'srun "$ROUNDS"
        cd "$MPIPROF_SCRATCH" && ln -s "$OLDPWD/precious" link && ln -s "$OLDPWD/precious" ../link &&
        mkfifo pipe ../pipe && mkdir -m 755 junk'
    wait_for_report
    report_holds "$RESULTS" '.job.name == "two\nlines"'
    wait_until 60 scratch_is_empty

    as_user sh -c "cd $STORE/$USER1 && mkdir 9001 9002 9003 && mkfifo 9001/job && echo junk >9002/job &&
        ln -s $WORK/precious/file 9003/job && ln -s $WORK/precious 9004 && ln -s $WORK/precious ../link &&
        touch -h -d '1 year ago' 900?"
    set_policy 'retention: 30d'
    run -0 as_admin timeout 300 mpiprof sweep
    [[ $output == *"9002/job is not a job record"* ]]
    [[ $(ls -A precious) == file && -z $(find "$STORE" -mindepth 1 -user root) ]]
    [[ -z $(find "$STORE/$USER1" -name '900?') ]]
}

@test "a node without the command leaves the job to a sweep, in which root has no special access" {
    need_two_users
    mv "$PREFIX/bin/mpiprof" "$PREFIX/hidden"
    job_srun --mpiprof "$ROUNDS"
    wait_until 300 cluster_is_quiet
    mv "$PREFIX/hidden" "$PREFIX/bin/mpiprof"
    [[ ! -e $RESULTS/finished ]]
    as_admin setpriv --bounding-set=-dac_override,-dac_read_search,-fowner sh -c \
        "! ls $RESULTS && mpiprof sweep"
    [[ $(stat -c %U "$RESULTS/finished") == "$USER1" ]]
}

@test "with aggregate: sweep, nodes only ship; many nodes' files then become one" {
    set_policy 'aggregate: sweep'
    job_srun -N2 --mpiprof "$ROUNDS" 6
    wait_until 300 cluster_is_quiet
    [[ ! -e $RESULTS/report.json.zst ]]
    # A rank counts once, however many files hold it.
    for copy in 1 2 3 4; do as_user cp "$RESULTS/nodes/n1.bundle" "$RESULTS/nodes/copy$copy.bundle"; done
    as_admin mpiprof sweep
    [[ -e $RESULTS/finished && $(ls "$RESULTS/nodes") == all.bundle ]]
    rm "$RESULTS/report.json.zst"
    as_user mpiprof report "$JOB" --format json | jq -e '.job.complete and .runs[0].ranks == 2'
    [[ $(call_count MPI_Allreduce) == 12 ]]
}

@test "data that the store refuses stays in scratch, and comes late without a second mail" {
    need_separate_nodes
    set_policy "$(mail_to_files)"
    job_sbatch -N2 --mpiprof --wrap 'mkdir -p "$MPIPROF_RESULTS/nodes/n2.bundle"; srun "$ROUNDS" 6'
    wait_until 300 cluster_is_quiet
    [[ $(scratch_contents) == */n2/ended.* ]]
    rmdir "$RESULTS/nodes/n2.bundle"
    as_admin mpiprof sweep
    report_holds "$RESULTS" '.job | .missing_nodes == ["n2"] and (.complete | not)'

    job_srun -w n2 --mpiprof=nomail true
    wait_until 300 cluster_is_quiet
    scratch_is_empty
    use_job $((JOB - 1))
    report_holds "$RESULTS" '.job | .missing_nodes == [] and .complete'
    [[ $(call_count MPI_Allreduce) == 12 && $(find mail -type f | wc -l) == 1 ]]
}

@test "a job of the policy's whose data all comes late still gets its mail" {
    need_separate_nodes
    rm -rf mail
    set_policy 'default: adaptive' "$(mail_to_files)"
    job_sbatch -w n1 --wrap 'mkdir -p "$MPIPROF_RESULTS/nodes/n1.bundle"; srun "$ROUNDS"'
    wait_until 300 cluster_is_quiet
    edit_record 's/^ended=.*/ended=1/' # so that no node is waited for
    rmdir "$RESULTS/nodes/n1.bundle"
    as_admin mpiprof sweep
    [[ -e $RESULTS/finished && -z $(ls mail) ]]
    srun -w n1 true
    wait_until 300 cluster_is_quiet
    [[ $(find mail -type f | wc -l) == 1 ]]
}

@test "results that the user deletes while the job runs leave no scratch behind" {
    as_user mkdir project
    job_sbatch --mpiprof --wrap 'rm -r "$MPIPROF_RESULTS"; srun "$ROUNDS"'
    sbatch -o /dev/null --mpiprof=dir=project/profile --wrap 'rm -r project; srun "$ROUNDS"'
    wait_until 300 cluster_is_quiet
    grep -qx 'sum 0' "$JOB.out"
    [[ ! -e project ]]
    scratch_is_empty
}

@test "retention takes raw data first, then reports, and spares what is kept" {
    for name in young middle old protected kept; do
        job_srun --mpiprof "$ROUNDS"
        wait_for_report
        declare "$name=$RESULTS"
    done
    as_user mpiprof keep "$JOB"
    touch -d '10 days ago' "$middle/finished"
    touch -d '40 days ago' "$old/finished" "$protected/finished" "$kept/finished"
    wait_until 300 cluster_is_quiet
    chmod -R a-w "$protected"
    set_policy 'retention: {reports: 30d, raw: 7d}'
    as_admin mpiprof sweep
    [[ -e $young/nodes && -e $kept/nodes && -e $protected/nodes && ! -e $middle/nodes && ! -e $old ]]
    chmod -R u+w "$protected"
    as_user mpiprof report "$middle" --format json | jq -e '.runs[0].complete'
    as_user mpiprof keep --release "$JOB"
    as_admin mpiprof sweep
    [[ ! -e $kept && ! -e $protected ]]
}

@test "over the store's cap, the user who holds most gives way, or is no longer profiled" {
    need_two_users
    CLUSTER_USER=$USER2 job_srun --mpiprof "$ROUNDS"
    wait_until 300 cluster_is_quiet
    job_srun --mpiprof "$ROUNDS"
    wait_for_report
    as_user truncate -s 1G "$RESULTS/large"
    touch -d '1 year ago' "$RESULTS/finished"
    others=$(find "$STORE/$USER2"* -name finished | sort)
    find "$STORE/$USER2"* -name finished -exec touch -d '2 years ago' {} +
    set_policy 'retention: {max_store_size: 500MiB}'
    as_user mpiprof keep "$JOB"
    as_admin mpiprof sweep
    run -0 srun --mpiprof sh -c 'echo "ran$LD_PRELOAD"'
    [[ ${lines[0]} == *'not profiling'*'your share of the store'* && ${lines[1]} == ran ]]
    [[ -z $(find "$STORE/$USER2"* -name .over-share) ]]

    as_user mpiprof keep --release "$JOB"
    as_admin mpiprof sweep
    [[ ! -e $RESULTS && $(find "$STORE/$USER2"* -name finished | sort) == "$others" ]]
    job_srun --mpiprof "$ROUNDS"
    wait_for_report
}

@test "a node that comes back with its scratch delivers what it had" {
    need_separate_nodes
    job_sbatch -N2 --no-requeue --mpiprof --wrap "srun $ROUNDS 5 $WORK/stuck"
    wait_for_deadlock "$WORK/stuck" 2
    "$SOURCE_DIR/contrib/cluster.sh" kill "$CLUSTER" n2
    as_admin scontrol update nodename=n2 state=down reason=killed
    wait_until 300 cluster_is_quiet
    as_user mpiprof sweep "$JOB"
    report_holds "$RESULTS" '.job.state == "NODE_FAIL" and .job.missing_nodes == ["n2"]'
    [[ $(call_count MPI_Allreduce) == 5 ]]

    "$SOURCE_DIR/contrib/cluster.sh" boot "$CLUSTER" n2 3>&-
    wait_until 300 scratch_is_empty
    wait_until 300 cluster_is_quiet
    report_holds "$RESULTS" '.job.missing_nodes == []'
    [[ $(call_count MPI_Allreduce) == 10 ]]
}
