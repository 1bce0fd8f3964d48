#!/usr/bin/env bats
# Every kind of Slurm job.
# shellcheck disable=SC2016 # job scripts are quoted for the job's shell

load common
load cluster

setup_file() {
    SCRATCH_IN=memory cluster_up 2
    ROUNDS=$(build_program openmpi slurm/rounds.c)
    cp "$ROUNDS" "$WORK/coupler"
    export ROUNDS SLURM_MPI_TYPE=pmix
}

setup() {
    cd "$WORK" || return
    set_policy
}

avoid_hang_of_heterogeneous_srun() {
    LD_PRELOAD=$(build_program openmpi slurm/keep_abort_agent.c -shared -fPIC)
    export LD_PRELOAD
}

teardown_file() {
    cluster_down
}

runs_are() {
    report_holds "$RESULTS" ".runs | map([.ranks, (.sampled_ranks | length), .complete]) | sort == $1"
}

@test "a job that does not ask gets nothing, and its environment stays as it is" {
    job_srun env >environment
    run -1 grep -E '^(LD_PRELOAD|MPIPROF_(PLAN|SCRATCH|RESULTS))=' environment
    [[ ! -e $RESULTS ]]
}

loaded_only_the_front() {
    [[ $(<loaded) == *spank_mpiprof.so* && $(<loaded) != *mpiprof-plugin.so* ]]
}

@test "a step of a job that is left alone loads nothing but the plugin's front" {
    printf '%s\n' '#!/bin/sh' 'srun true' 'LD_DEBUG=files srun --export=NONE /bin/true 2>loaded' >job.sh
    chmod 755 job.sh
    for policy in 'default: "off"' 'rules: [{match: {partition: other, executable: app}, use: full}]'; do
        set_policy "$policy"
        for command in 'sbatch -Q -o /dev/null' 'salloc -Q'; do
            rm -f loaded
            $command ./job.sh 3>&-
            wait_until 300 cluster_is_quiet
            loaded_only_the_front
        done
    done
}

@test "so does a job's own srun after the first of its kind, and yet an option or an edit applies" {
    preload_of() { srun "$@" sh -c 'echo "$LD_PRELOAD"'; }
    for policy in 'default: "off"' 'rules: [{match: {min_nodes: 2}, use: full}]'; do
        set_policy "$policy"
        srun true
        as_user env LD_DEBUG=files srun --export=NONE /bin/true 2>loaded
        loaded_only_the_front
    done
    [[ $(preload_of --mpiprof) == "$SAMPLER" && $(preload_of -N2) == "$SAMPLER"$'\n'"$SAMPLER" ]]
    set_policy 'rules: [{match: {min_nodes: 1}, use: full}]'
    [[ $(preload_of) == "$SAMPLER" ]]
}

@test "so does one that is spared for its user, its executable or a fraction, and no other" {
    for rules in "{match: {user: $USER1}, use: off}" '{use: full, fraction: 0.0000001%}' \
        '{match: {executable: "true"}, use: off}'; do
        set_policy 'default: adaptive' "rules: [$rules]"
        # A precedent on the user may run out between two jobs, but not twice in a row.
        srun /bin/true
        for _ in 1 2; do
            as_user env LD_DEBUG=files srun --export=NONE /bin/true 2>loaded
            if loaded_only_the_front; then break; fi
        done
        loaded_only_the_front
    done
    [[ $(srun printenv LD_PRELOAD) == "$SAMPLER" ]]
    echo '0 printenv LD_PRELOAD' >true
    run ! srun ./true
    [[ $(srun --multi-prog ./true) == "$SAMPLER" ]]
}

@test "so does a step that repeats a spared executable, and the job's others share one report" {
    cat >job.sh <<'END'
#!/bin/sh
echo "$SLURM_JOB_ID" >id
srun "$ROUNDS"
srun printenv LD_PRELOAD >preloads
for try in 1 2; do
    LD_DEBUG=files srun --export=ALL,LD_DEBUG= printenv LD_PRELOAD MPIPROF_PLAN >>preloads 2>loaded
    grep -q mpiprof-plugin.so loaded || break
done
srun "$ROUNDS"
END
    chmod 755 job.sh
    set_policy 'default: adaptive' 'rules: [{match: {executable: printenv}, use: off}]'
    for command in 'sbatch -Q -o /dev/null' 'salloc -Q'; do
        rm -f loaded
        $command ./job.sh 3>&-
        wait_until 300 cluster_is_quiet
        loaded_only_the_front
        [[ ! -s preloads ]]
        use_job "$(<id)"
        wait_for_report
        runs_are '[[1, 1, true], [1, 1, true]]'
    done
}

@test "the exit code is passed on and reported, and the user's preload stays" {
    run -7 job_srun --mpiprof --export=ALL,LD_PRELOAD=libm.so.6 sh -c 'echo "$LD_PRELOAD"; exit 7'
    [[ ${lines[*]} == *"$SAMPLER:libm.so.6"* ]]
    use_job "$(squeue -h -t all -o %A | sort -n | tail -1)"
    wait_for_report
    report_holds "$RESULTS" '.job | .state == "FAILED" and .exit_code == 7'
}

@test "a preload in --export holds inside a profiled job, for srun and for sbatch" {
    job_sbatch --mpiprof --wrap 'srun --export=ALL,LD_PRELOAD=libm.so.6 printenv LD_PRELOAD >preloads
        srun --mpiprof=off --export=ALL,LD_PRELOAD=libm.so.6 printenv LD_PRELOAD >>preloads
        sbatch -Q --mpiprof=off --export=ALL,LD_PRELOAD=libm.so.6 -o /dev/null --wrap "printenv LD_PRELOAD >>preloads"'
    wait_until 300 cluster_is_quiet
    diff preloads <(printf '%s\n' "$SAMPLER:libm.so.6" libm.so.6 libm.so.6)
}

@test "a program with AddressSanitizer runs in a profiled job, and a spared step has the user's options" {
    SANITIZED=$(build_program openmpi sampler/sanitized.c -fsanitize=address -DOWN_OPTIONS) \
        job_sbatch --mpiprof --wrap 'srun "$SANITIZED"; srun --mpiprof=off printenv ASAN_OPTIONS >options
        ASAN_OPTIONS=$ASAN_OPTIONS:help=0 srun --mpiprof=off printenv ASAN_OPTIONS >>options'
    wait_for_report
    runs_are '[[1, 1, true]]'
    [[ $(<options) == help=0 ]]
}

@test "a rule on a path holds however the program is named" {
    mkdir apps
    cp "$ROUNDS" apps/solver
    set_policy "rules: [{match: {executable: $WORK/apps/*}, use: full}]"
    for name in solver apps/solver "$WORK/apps/solver"; do
        PATH=$PATH:$WORK/apps job_srun "$name"
        wait_for_report
        runs_are '[[1, 1, true]]'
    done
    job_srun "$ROUNDS"
    wait_until 300 cluster_is_quiet
    [[ ! -e $RESULTS ]]
}

@test "salloc, with a node that is never used" {
    salloc -Q -N2 --ntasks-per-node=2 --mpiprof=full sh -c 'echo "$SLURM_JOB_ID" >id; srun -N1 -n2 "$ROUNDS"
        srun -N1 -n1 "$ROUNDS"; srun -N1 -n1 --mpiprof=off "$ROUNDS"' 3>&-
    use_job "$(<id)"
    wait_for_report
    runs_are '[[1, 1, true], [2, 2, true]]'
    report_holds "$RESULTS" '.job.complete'
}

@test "under salloc, a step that asks again after a failure is profiled" {
    salloc -Q sh -c 'srun --mpiprof=dir=later/here true; mkdir later
        srun --mpiprof=dir=later/here "$ROUNDS" 4' 3>&-
    wait_for_report later/here
    [[ $(RESULTS=later/here call_count MPI_Allreduce) == 4 ]]
}

@test "a job that ends while the policy is broken leaves its data, and no scratch" {
    need_separate_nodes
    job_sbatch --mpiprof --wrap 'srun "$ROUNDS" 4; touch computed; until [ -e broken ]; do sleep 0.1; done'
    wait_until 300 test -e computed
    set_policy 'rules: [{'
    touch broken
    wait_until 300 cluster_is_quiet
    wait_until 60 scratch_is_empty
    set_policy
    as_user mpiprof sweep "$JOB"
    report_holds "$RESULTS" '.job.complete and .job.missing_nodes == []'
}

@test "neither report nor raw data holds the job's environment or mail address" {
    job_srun --export=ALL,TOKEN=secret-token --mail-user=secret@site.example \
        --mpiprof=full,trace,backtrace "$ROUNDS"
    wait_for_report
    zstdcat -f "$RESULTS"/{report.*,nodes/*} >"$BATS_TEST_TMPDIR/all"
    grep -qa MPI_Allreduce "$BATS_TEST_TMPDIR/all"
    run -1 grep -a 'secret[-@]' "$BATS_TEST_TMPDIR/all"
}

@test "steps, one after another and at once, with options of their own, are one report" {
    job_sbatch -N2 -n8 --mpiprof=full --wrap 'srun -N1 -n1 "$ROUNDS"
        srun --overlap -N2 -n2 "$ROUNDS" 300 & srun --overlap -N2 -n3 --mpiprof=ranks=1 "$ROUNDS" &
        wait
        srun -N1 -n1 --mpiprof=off sh -c "env >off.env; exec $ROUNDS"
        SLURM_MPIPROF_SKIP=1 srun -N1 -n1 "$ROUNDS"'
    wait_for_report
    runs_are '[[1, 1, true], [2, 2, true], [3, 1, true]]'
    run -1 grep -E '^(LD_PRELOAD|MPIPROF_PLAN)=' off.env
}

@test "an option on an inner srun alone, and a report while the job still runs" {
    job_sbatch --wrap 'srun --mpiprof "$ROUNDS" && mpiprof report --format json >early.json'
    wait_for_report
    jq -e '.job.state == "RUNNING" and .runs[0].complete' early.json
    report_holds "$RESULTS" '.job.state == "COMPLETED"'
}

@test "--export=NONE, for sbatch and for srun" {
    [[ $(as_admin srun -V) == *' 22.'* || $EUID != 0 ]] || skip "later Slurm holds it, as $USER1 has no login shell"
    job_sbatch --export=NONE --mpiprof=full --wrap "export PATH=/usr/bin TMPDIR=$TMPDIR OMPI_MCA_pml=ob1
        mpirun.openmpi --mca ras ^slurm --mca plm isolated -n 1 $ROUNDS
        srun --mpi=pmix --export=TMPDIR,OMPI_MCA_pml $ROUNDS
        srun --export=NONE /usr/bin/env >none.env"
    wait_for_report
    runs_are '[[1, 1, true], [1, 1, true]]'
    grep -qx "LD_PRELOAD=$SAMPLER" none.env
}

@test "sbatch --export-file keeps the option" {
    printf 'PATH=/usr/bin\0' >exported
    job_sbatch --export-file=exported --mpiprof --wrap 'printenv SLURM_MPIPROF LD_PRELOAD'
    wait_for_job
    [[ $(tail -n 2 "$JOB.out" | xargs) == "adaptive $SAMPLER" ]]
    set_policy 'default: adaptive'
    job_sbatch --export-file=exported --mpiprof=off --wrap 'echo "preload=$LD_PRELOAD"'
    wait_for_job
    [[ $(<"$JOB.out") == preload= ]]
}

@test "the report of a job that was suspended says so" {
    INTERVAL=$(build_program openmpi collector/interval.c) job_sbatch --mpiprof --wrap 'srun "$INTERVAL" arrived resume'
    wait_until 300 test -e arrived
    as_admin scontrol suspend "$JOB"
    sleep 2
    as_admin scontrol resume "$JOB"
    touch resume
    wait_for_report
    report_holds "$RESULTS" '.job.suspended_seconds >= 2 and any(.runs[0].not_measured[]; .because | test("suspended"))'
}

@test "sbatch from inside a profiled job makes a job of its own" {
    job_sbatch --mpiprof --wrap 'srun "$ROUNDS" 3
        sbatch --parsable -o inner.out --wrap "echo \$LD_PRELOAD; srun $ROUNDS 5" >inner
        sbatch --parsable -o off.out --mpiprof=off --wrap "echo preload=\$LD_PRELOAD" >off'
    wait_for_report
    [[ $(call_count MPI_Allreduce) == 3 ]]
    use_job "$(<inner)"
    wait_for_report
    [[ $(call_count MPI_Allreduce) == 5 ]]
    grep -qx "$SAMPLER" inner.out
    wait_for_job "$(<off)"
    [[ $(<off.out) == preload= && ! -e $STORE/$USER1/$(<off) ]]
}

@test "mpiprof run inside a profiled job keeps its own results" {
    job_sbatch --mpiprof --wrap 'mpiprof run -o own -- srun "$ROUNDS" 4'
    wait_for_report
    [[ $(RESULTS=own call_count MPI_Allreduce) == 4 ]]
}

@test "each task of an array has its report, on shared nodes, and all share one mail" {
    set_policy "$(mail_to_files)"
    job_sbatch --array=1-3 --mpiprof --wrap 'srun "$ROUNDS" "$SLURM_ARRAY_TASK_ID"'
    wait_until 300 cluster_is_quiet
    for task in 1 2 3; do
        as_user mpiprof report "${JOB}_$task" --format json | jq -e ".job.array_task == $task and
            (.runs[0].calls[] | select(.name == \"MPI_Allreduce\") | .count == $task)"
    done
    as_admin mpiprof sweep
    [[ $(find mail -type f | wc -l) == 1 ]]
}

job_is_pending() {
    [[ $(squeue -h -j "$JOB" -o %T) == PENDING ]]
}

@test "the attempts of a requeued job stay apart" {
    job_sbatch --mpiprof --requeue --wrap 'srun "$ROUNDS" $((3 + ${SLURM_RESTART_COUNT:-0}))
        [ -n "$SLURM_RESTART_COUNT" ] || { touch first-attempt; sleep 600; }'
    wait_until 300 test -e first-attempt
    scontrol requeue "$JOB"
    wait_for_report "$RESULTS"
    report_holds "$RESULTS" '.job.state == "REQUEUED"'
    wait_until 60 job_is_pending
    # Slurm refuses a job whose credential is not younger than its last revocation on that node.
    scontrol update "jobid=$JOB" StartTime=now+2
    wait_for_report "$RESULTS.2"
    [[ $(call_count MPI_Allreduce) == 3 && $(RESULTS=$RESULTS.2 call_count MPI_Allreduce) == 4 ]]
    as_user mpiprof report "$JOB" --format json | jq -e '.job | .restarts == 1 and .state == "COMPLETED"'
    as_user mpiprof report "$JOB.1" --format json | jq -e '.job.state == "REQUEUED"'
}

@test "a job id that comes again overwrites nothing" {
    job_sbatch --hold --mpiprof --wrap 'srun "$ROUNDS"'
    as_user mkdir -p "$RESULTS"
    printf 'mpiprof-job=1\nid=%s\nsubmitted=5\ncluster=test\n' "$JOB" | with_checksum |
        as_user tee "$RESULTS/job" >old
    scontrol release "$JOB"
    wait_for_report "$RESULTS.2"
    [[ $(ls "$RESULTS") == job ]]
    cmp old "$RESULTS/job"
    rm -r "$RESULTS"
}

@test "dir= keeps the results there, overwrites nothing, and the id still finds them" {
    job_srun --mpiprof=dir=mine "$ROUNDS" 3
    wait_for_report
    first=$JOB
    job_srun --mpiprof=dir=mine "$ROUNDS" 5
    wait_for_report
    [[ $(RESULTS=mine call_count MPI_Allreduce) == 3 ]]
    [[ $(RESULTS=mine/$JOB call_count MPI_Allreduce) == 5 ]]
    as_user mpiprof report "$first" --format json | jq -e ".job.id == $first"
}

@test "--multi-prog samples the first rank of each executable" {
    printf '0-2 %s\n3-4 %s\n' "$ROUNDS" "$WORK/coupler" >programs
    job_srun -N1 -n5 --mpiprof=ranks=1 --multi-prog programs
    wait_for_report
    report_holds "$RESULTS" '.runs | length == 1 and .[0].sampled_ranks == [0, 1, 3]'
}

@test "a heterogeneous job is one world in one report" {
    avoid_hang_of_heterogeneous_srun
    job_srun -n2 -w n1 --mpiprof=ranks=1 "$ROUNDS" : -n2 -w n2 "$WORK/coupler"
    wait_for_report
    report_holds "$RESULTS" '.job.complete and .job.allocated_nodes == 2 and
        (.runs | length == 1 and .[0].ranks == 4 and .[0].sampled_ranks == [0, 1, 2])'
    [[ ! -e $STORE/$USER1/$((JOB + 1)) && -z $(find "$STORE" -name '.step.*') ]]
}

@test "a heterogeneous batch job" {
    avoid_hang_of_heterogeneous_srun
    printf '%s\n' '#!/bin/sh' '#SBATCH -n1 -w n1' '#SBATCH hetjob' '#SBATCH -n2 -w n2' \
        'srun "$ROUNDS" : ./coupler' 'srun --het-group=1 "$ROUNDS"' >het.sh
    job_sbatch --mpiprof=full het.sh
    wait_for_report
    runs_are '[[2, 2, true], [3, 3, true]]'
}

@test "a heterogeneous step in a plain job" {
    avoid_hang_of_heterogeneous_srun
    job_sbatch -N2 -n4 --ntasks-per-node=2 --wrap \
        'srun --mpiprof=ranks=1 -N1 -n2 "$ROUNDS" : -N1 -n2 ./coupler'
    wait_for_report
    report_holds "$RESULTS" '.runs | length == 1 and .[0].complete and .[0].sampled_ranks == [0, 1, 2]'
}

@test "rules match the job as Slurm records it, not its environment" {
    set_policy 'rules:' '- {match: {name: secret*}, use: "off", locked: true}' \
        '- {match: {partition: debug, min_nodes: 2}, use: ranks=1}'
    job_sbatch -N2 --wrap 'SLURM_JOB_NAME=secret srun -N1 -n2 --overcommit "$ROUNDS"'
    wait_for_report
    report_holds "$RESULTS" '.runs[0].sampled_ranks == [1]'
    run -1 grep mpiprof "$JOB.out"

    job_sbatch -N2 -J secret-work --mpiprof --wrap 'srun -J other env'
    wait_for_job
    [[ $(grep -c '^mpiprof: .*lock' "$JOB.out") == 1 && ! -e $RESULTS ]]
    run -1 grep '^LD_PRELOAD' "$JOB.out"
}

@test "a job that names several partitions is judged by the one that it gets" {
    as_admin scontrol create partitionname=shut nodes=ALL state=down
    preload_under() {
        set_policy "rules: [{match: {partition: $1}, use: full}]"
        srun -Q -p debug,shut sh -c 'echo "$LD_PRELOAD"'
    }
    [[ $(preload_under debug) == "$SAMPLER" && $(preload_under shut) == '' ]]
}

@test "a rule on user and tasks gives the site's own curve, and the ranks that it always samples" {
    set_policy "rules: [{match: {user: $USER1, min_tasks: 4}, use: adaptive}]" \
        'adaptive: {tiers: [{up_to: 8, sample: 25%}]}' 'always_sample: last'
    job_srun -n4 --overcommit "$ROUNDS"
    wait_for_report
    report_holds "$RESULTS" '.runs[0].sampled_ranks == [0, 3]'
    [[ -z $(srun -n1 sh -c 'echo "$LD_PRELOAD"') ]]
    need_two_users
    [[ -z $(CLUSTER_USER=$USER2 srun -n4 --overcommit sh -c 'echo "$LD_PRELOAD"') ]]
}

@test "a fraction of jobs is profiled, the very ones that explain names" {
    set_policy 'rules: [{match: {partition: debug}, use: full, fraction: 50%}]'
    local -A seen=()
    for ((i = 0; i < 30 && ${#seen[@]} < 2; i++)); do
        read -r id plan < <(srun sh -c 'echo "$SLURM_JOB_ID ${MPIPROF_PLAN:-off}"')
        run -0 mpiprof policy explain --partition debug -j "$id"
        if [[ $output == *'and not this one'* ]]; then [[ $plan == off ]]; else [[ $plan == full* ]]; fi
        seen[${plan%%:*}]=1
    done
    ((${#seen[@]} == 2))
}

@test "mail goes on request only, and for no job below the site's run time" {
    wait_until 300 cluster_is_quiet
    rm -rf mail
    always=$(mail_to_files)
    set_policy "${always/always/requested}"
    srun -Q -J asked --mpiprof=mail "$ROUNDS"
    srun -Q -J silent --mpiprof "$ROUNDS"
    wait_until 300 cluster_is_quiet
    set_policy "${always/always/always, min_runtime: 1h}"
    job_srun --mpiprof=mail "$ROUNDS"
    wait_for_report
    wait_until 300 cluster_is_quiet
    [[ $(grep -h '^Subject:' mail/* | grep -o '([a-z0-9]*)') == '(asked)' && ! -e $RESULTS/mail-due ]]
}

collector_runs_on() {
    local pid
    pid=$(pgrep -nf "^$PREFIX/.*mpiprof-collector watch $SCRATCH/$JOB\\.") &&
        grep -qx "Cpus_allowed_list:.$1" "/proc/$pid/status"
}

@test "the site's log, look rate and collector cores reach the node" {
    core=$(awk -F '[\t,-]' '/^Cpus_allowed_list/ { print $NF }' /proc/self/status)
    mkdir -m 1777 logs
    set_policy "log: {path: $WORK/logs/%u-%j.log, level: debug}" "$(mail_to_files)" \
        "collector: {look_rate: 5, cores: $core}"
    job_sbatch -N1 -n2 --mpiprof=hz=0 --wrap 'srun "$ROUNDS" 3 "$PWD/looked-at"'
    wait_for_deadlock "$WORK/looked-at" 2
    wait_until 300 collector_runs_on "$core"
    sleep 1 # at the default rate, many times the looks that are allowed below
    scancel "$JOB"
    wait_for_report
    # The jitter can halve a gap.
    report_holds "$RESULTS" '.runs[0].per_rank | length == 2 and all(.looks >= 0 and .looks <= 10 * .seconds + 5)'
    log=logs/$USER1-$JOB.log
    wait_until 120 grep -q 'debug: mailed the report' "$log"
    grep -q "debug: shipping what is left in $SCRATCH/$JOB" "$log"
    [[ $(stat -c '%U %a' "$log") == "$USER1 600" ]]

    need_two_users
    log=logs/$USER1-$((JOB + 1)).log
    CLUSTER_USER=$USER2 as_user install -m 666 /dev/null "$log"
    job_srun --mpiprof "$ROUNDS"
    wait_for_report
    [[ $log == *-$JOB.log && ! -s $log ]]
}

job_requests() {
    as_admin sdiag | awk '/REQUEST_JOB_INFO_SINGLE/ { sub(/.*count:/, ""); n = $1 } END { print n + 0 }'
}

@test "a job asks Slurm about itself once, however many nodes and steps it has" {
    set_policy 'rules: [{match: {partition: debug}, use: adaptive}]'
    wait_until 300 cluster_is_quiet
    wait_until 300 scratch_is_empty
    before=$(job_requests)
    job_sbatch -N2 --wrap 'srun true; srun true; srun true; touch counted; sleep 600'
    wait_until 300 test -e counted
    after=$(job_requests)
    scancel "$JOB"
    ((after - before == 1))

    wait_until 300 scratch_is_empty # the node has then asked how the job ended
    set_policy 'rules: [{match: {partition: other}, use: adaptive}]'
    before=$(job_requests)
    salloc -Q sh -c 'srun true; srun true; srun true' 3>&-
    (($(job_requests) - before == 1))

    # An srun that makes its own job has been told the partition, unless the user has said one.
    srun true
    (($(job_requests) - before == 1))
    SLURM_JOB_PARTITION=other srun true
    (($(job_requests) - before == 2))
}

@test "under an always-on policy a job without MPI leaves nothing and gets no mail" {
    wait_until 300 cluster_is_quiet
    rm -rf mail
    set_policy 'default: adaptive' "$(mail_to_files)"
    job_sbatch -N2 --wrap 'srun sh -c "echo \$LD_PRELOAD"'
    wait_until 300 cluster_is_quiet
    [[ $(<"$JOB.out") == "$SAMPLER"$'\n'"$SAMPLER" ]]
    [[ ! -e $RESULTS && -z $(ls mail) ]]
    scratch_is_empty
    no_node_is_drained
}
