#!/usr/bin/env bats
# Rules on accounts, QOS and groups, where slurmdbd decides which a job has.
# shellcheck disable=SC2016 # job scripts are quoted for the job's shell

load common
load cluster

setup_file() {
    [[ $EUID == 0 && -x /usr/sbin/slurmdbd && -x /usr/sbin/mariadbd ]] && unshare --net true || return 0
    CLUSTER_ACCOUNTING='qos urgent
        account physics,restricted-1
        user nobody account=physics qos=normal,urgent
        user nobody account=restricted-1
        user games account=restricted-1 qos=normal,urgent defaultqos=urgent' cluster_up 1
}

setup() {
    [[ -n ${CLUSTER:-} ]] || skip "needs root, namespaces, slurmdbd and MariaDB"
    cd "$WORK" || return
}

teardown_file() {
    [[ -z ${CLUSTER:-} ]] || cluster_down
}

# gets MODE OPTION...: under srun, sbatch and salloc, a job with these options gets that mode.
gets() {
    local show='plan=${MPIPROF_PLAN:-off}; echo "${plan%%:*}"'
    [[ $(srun "${@:2}" sh -c "$show") == "$1" ]]
    [[ $(salloc -Q "${@:2}" srun sh -c "$show" 3>&-) == "$1" ]]
    job_sbatch "${@:2}" --wrap "$show"
    wait_for_job
    [[ $(tail -1 "$JOB.out") == "$1" ]]
}

@test "a rule on accounts goes by the one that Slurm charges, however it was chosen" {
    set_policy 'rules:' '- {match: {account: "Restricted-*"}, use: "off", locked: true}' \
        '- {match: {account: physics}, use: full}'
    gets full
    SLURM_JOB_ACCOUNT=physics gets off -A RESTRICTED-1 --mpiprof
    CLUSTER_USER=$USER2 gets off
}

@test "a rule on QOS goes by the job's, also by default" {
    set_policy 'rules: [{match: {qos: urgent}, use: full}]'
    SLURM_JOB_QOS=urgent gets off
    gets full --qos=urgent
    CLUSTER_USER=$USER2 gets full
}

@test "a rule on groups, together with an account; the report names account and QOS" {
    set_policy "rules: [{match: {group: $(id -gn "$USER2"), account: restricted-1}, use: full}]"
    gets off -A restricted-1
    export CLUSTER_USER=$USER2
    gets full
    job_srun --mpi=pmix "$(build_program openmpi slurm/rounds.c)"
    wait_for_report
    report_holds "$RESULTS" '.job | .account == "restricted-1" and .qos == "urgent"'
    as_admin mpiprof site --format json | jq -e '[.accounts[].name] == ["restricted-1"]'
}
