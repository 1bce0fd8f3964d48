# Helpers for tests on a private Slurm. After `load common; load cluster`:
#
#   setup_file() { cluster_up 2; }
#   setup() { cd "$WORK"; }
#   teardown_file() { cluster_down; }
#   @test "..." {
#       job_srun -N2 -n4 --mpi=pmix --mpiprof=full "$(build_program openmpi ring.c)"
#       wait_for_report
#       report_holds "$RESULTS" '.runs[0].ranks == 4'
#   }
#
# srun, sbatch, ... run as $CLUSTER_USER, which is $USER1 unless a test says otherwise. Open MPI
# takes --mpi=pmix; MPICH takes --mpi=pmi2, and `CLUSTER_MODE=loopback cluster_up`. For the other
# CLUSTER_ variables, see contrib/cluster.sh.

# Each test loads common.bash anew, which undoes this part of the cluster's environment.
if [[ -n ${OMPI_MCA_btl_tcp_if_include:-} ]]; then export OMPI_MCA_btl=self,tcp; fi

# cluster_up [NODES [POLICY_LINE...]]: starts nodes n1..nN with the plugin, and exports
#   CLUSTER, WORK      the cluster's folder, and one in it that all users can write to
#   POLICY, STORE, SCRATCH
#                      With SCRATCH_IN=memory, scratch is a tmpfs, as in production. Else it is on a
#                      disk, where it outlives its node and can be seen from outside.
#   USER1, USER2       unprivileged users; both are the caller if that is not root
cluster_up() {
    CLUSTER=$(mktemp -d "$TEST_ROOT/cXXX")
    export CLUSTER WORK=$CLUSTER/work STORE=$CLUSTER/store SCRATCH=$CLUSTER/${SCRATCH_IN:-local}/scratch
    export POLICY=$CLUSTER/policy.yaml MPIPROF_POLICY=$CLUSTER/policy.yaml
    "$SOURCE_DIR/contrib/cluster.sh" up "$CLUSTER" "${1:-2}" \
        "optional $PREFIX/lib/mpiprof/spank_mpiprof.so policy=$POLICY" 3>&-
    eval "$("$SOURCE_DIR/contrib/cluster.sh" env "$CLUSTER")"
    mkdir -m 1777 "$WORK" "$STORE"
    set_policy "${@:2}"
    if ((EUID == 0)); then
        export USER1=nobody USER2=games CLUSTER_USER=nobody
    else
        USER1=$(id -un)
        export USER1 USER2=$USER1
    fi
    cd "$WORK" || return
}

cluster_down() {
    cd / && "$SOURCE_DIR/contrib/cluster.sh" down "$CLUSTER"
}

# set_policy [LINE...]: the policy becomes version, store and scratch, and then these lines.
set_policy() {
    printf '%s\n' 'version: 1' "store: $STORE" "scratch: $SCRATCH" "$@" >"$POLICY.new"
    mv "$POLICY.new" "$POLICY"
}

need_two_users() {
    [[ $USER1 != "$USER2" ]] || skip "only root can run jobs as two users"
}

need_separate_nodes() {
    [[ $(<"$CLUSTER/mode") == netns ]] || skip "nodes of their own need root and namespaces"
}

# as_user COMMAND...: runs it on the login host as $CLUSTER_USER.
as_user() {
    "$SOURCE_DIR/contrib/cluster.sh" run "$CLUSTER" "$@"
}

# as_admin COMMAND...: runs it on the login host as the user who started the cluster.
as_admin() {
    CLUSTER_USER='' as_user "$@"
}

# on_node NODE COMMAND...: runs it there, as the user who started the cluster.
on_node() {
    "$SOURCE_DIR/contrib/cluster.sh" on "$CLUSTER" "$@"
}

# stall HOST FOLDER: covers FOLDER on that host, a node or "login", with a FUSE mount that nobody
# serves, until $WORK/thaw exists. $WORK/stalled.HOST exists for as long.
stall() {
    # shellcheck disable=SC2016
    (cd "$WORK" && on_node "$1" sh -ec '
        exec 9<>/dev/fuse
        mount -ic -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0,allow_other stalled "$1"
        touch "stalled.$0"
        while [ -e "stalled.$0" ] && [ ! -e thaw ]; do sleep 0.2; done
        umount -lc "$1"
        rm "stalled.$0"' "$1" "$2") 3>&- &
    wait_until 60 test -e "$WORK/stalled.$1"
}

# use_job ID: sets JOB, and RESULTS to where that job's results are or will be.
use_job() {
    export JOB=$1 RESULTS=$STORE/${CLUSTER_USER:-$USER1}/$1
}

# job_srun ARGUMENT...: runs srun as a job of its own and calls use_job. Returns srun's exit code.
job_srun() {
    local name=job$RANDOM$RANDOM code=0
    timeout -k 5 600 srun -J "$name" "$@" 3>&- || code=$?
    use_job "$(squeue -h -t all -n "$name" -o %A | sort -n | head -1)"
    return "$code"
}

# job_sbatch ARGUMENT...: submits, with output to $WORK/JOBID.out, and calls use_job.
job_sbatch() {
    local id
    id=$(sbatch --parsable -o "$WORK/%j.out" "$@") || return
    use_job "$id"
}

job_has_left() {
    [[ -z $(squeue -h -j "$1" 2>/dev/null) ]]
}

# wait_for_job [ID]: waits until the job has left its nodes.
wait_for_job() {
    wait_until 600 job_has_left "${1:-$JOB}"
}

# wait_for_report [RESULTS]: waits until the job was finished, by its last node or by a sweep.
wait_for_report() {
    local results=${1:-$RESULTS}
    if [[ -z ${1:-} ]]; then wait_for_job "$JOB"; fi
    wait_until 120 test -e "$results/finished" && return
    ls -lAR "$results" >&2
    tail -n 20 "$WORK/${JOB:-}.out" "$CLUSTER"/log/slurmd-*.log >&2
    return 1
}

# Unlike the command, this cannot write or renew the report that the nodes or the sweep should have.
report_value() {
    zstdcat "$1/report.json.zst" | jq -rc "$2"
}

# call_count NAME [RUN]: the count of an MPI call in the report in $RESULTS.
call_count() {
    report_value "$RESULTS" ".runs[${2:-0}].calls[] | select(.name == \"$1\") | .count"
}

# Prints a policy line under which each mail becomes a file in $WORK/mail.
mail_to_files() {
    mkdir -p "$WORK/mail"
    chmod 1777 "$WORK/mail"
    # shellcheck disable=SC2016
    printf '#!/bin/sh\ncat >"$(mktemp %s/mail/XXXXXXXX)"\n' "$WORK" >"$WORK/sendmail"
    chmod 755 "$WORK/sendmail"
    echo "mail: {when: always, command: $WORK/sendmail}"
}

# cluster_is_quiet [PATTERN]: whether no job is queued, and no process of mpiprof is at work for this
# cluster, or none that matches PATTERN.
# One look can miss a process that is just handing over to the next.
cluster_is_quiet() {
    [[ -z $(squeue -h) ]] && ! cluster_has_workers "$@" && sleep 0.02 && ! cluster_has_workers "$@"
}

cluster_has_workers() {
    pgrep -f "${1:-^$PREFIX/.*$CLUSTER}" >/dev/null
}

# Lists what is in the scratch of any node.
scratch_contents() {
    find "$SCRATCH" "$CLUSTER"/node/*/local/scratch -mindepth 1 2>/dev/null || true
    [[ $SCRATCH == */memory/* ]] || return 0
    local node
    for node in "$CLUSTER"/node/*; do
        on_node "${node##*/}" find "$SCRATCH" -mindepth 1 2>/dev/null || true
    done
}

scratch_is_empty() {
    [[ -z $(scratch_contents) ]]
}

no_node_is_drained() {
    [[ -z $(sinfo -h -t drain -o %N) ]]
}

# Whether all ranks of slurm/rounds.c have noted themselves in $1 and then used the CPU for some
# clock ticks, which they do only while they poll inside their last call.
ranks_are_stuck() {
    local pid ticks stuck=0
    [[ -f $1 && $(wc -l <"$1") == "$2" ]] || return
    for pid in $(pgrep -f "^[^ ]*/rounds [0-9]* $1\$"); do
        ticks=$(awk '{print $14 + $15}' "/proc/$pid/stat")
        : "${ticks_when_noted[pid]:=$ticks}"
        if ((ticks > ticks_when_noted[pid] + 2)); then stuck=$((stuck + 1)); fi
    done
    ((stuck == $2))
}

# wait_for_deadlock FILE RANKS: waits until all ranks of `rounds N FILE` are in their last call.
wait_for_deadlock() {
    local ticks_when_noted=()
    wait_until 300 ranks_are_stuck "$@"
}
