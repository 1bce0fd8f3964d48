#!/usr/bin/env bats
# A busy cluster on which mpiprof is always on.

load common
load cluster

setup_file() {
    SCRATCH_IN=memory CLUSTER_CPUS=4 cluster_up 3
}

teardown_file() {
    cluster_down
}

# submit NAME ARGUMENT...: prints the job's id. The users take turns.
submit() {
    local users=("$USER1" "$USER2")
    CLUSTER_USER=${users[RANDOM % 2]} sbatch --parsable -o /dev/null --no-requeue -J "$@"
}

submit_mix() {
    local i
    for ((i = 0; i < $1; i++)); do
        case $((i % 10)) in
        0) submit parallel -N2 --wrap "srun $rounds" >>mpi ;;
        1) submit parallel --wrap "mpirun.openmpi -n 1 $rounds" >>mpi ;;
        2) submit parallel --mpiprof=full --wrap "srun $rounds; exit 1" >>mpi ;;
        3) submit cancelled --wrap "srun $rounds && scancel \$SLURM_JOB_ID; sleep 600" >>mpi ;;
        4) submit parallel --wrap "srun $rounds" >>mpi ;;
        5) submit off --mpiprof=off --wrap "srun true" >>other ;;
        6) submit never --hold --wrap "srun $rounds" | tee -a other | xargs env -u CLUSTER_USER scancel ;;
        7) submit serial -N2 --wrap "srun true" >>other ;;
        *) submit serial --wrap true >>other ;;
        esac
    done
}

@test "200 mixed jobs of two users, some cancelled and one node killed" {
    need_two_users
    need_separate_nodes
    cd "$WORK"
    RANDOM=1
    export SLURM_MPI_TYPE=pmix
    rounds=$(build_program openmpi slurm/rounds.c)
    set_policy 'default: adaptive' "$(mail_to_files)"

    victim=$(submit victim -w n2,n3 --ntasks-per-node=4 --wrap "srun -n2 --ntasks-per-node=1 $rounds 5 $WORK/stuck")
    echo "$victim" >mpi
    wait_for_deadlock "$WORK/stuck" 2
    submit_mix 20
    "$SOURCE_DIR/contrib/cluster.sh" kill "$CLUSTER" n3
    as_admin scontrol update nodename=n3 state=down reason=killed
    submit_mix 179
    as_admin mpiprof sweep # while nodes are finishing jobs too
    wait_until 1500 cluster_is_quiet
    as_admin mpiprof sweep
    as_admin mpiprof sweep

    [[ $(cat mpi other | sort -u | wc -l) == 200 ]]
    diff <(sort mpi) <(find "$STORE" -mindepth 2 -maxdepth 2 ! -name '.*' -printf '%f\n' | sort)
    zstdcat "$STORE"/*/*/report.json.zst | jq -c '{job, runs: (.runs | length)}' >jobs.json
    diff <(sort mpi) <(jq .job.id jobs.json | sort)
    jq -se "all(.runs == 1 and if .job.id == $victim
        then .job.state == \"NODE_FAIL\" and .job.missing_nodes == [\"n3\"] and (.job.complete | not)
        else .job.complete and (.job.name == \"cancelled\") == (.job.state == \"CANCELLED\") end)" jobs.json
    diff <(sort mpi) <(grep -h '^Subject:' mail/* | grep -oE '[Jj]ob [0-9]+' | cut -d' ' -f2 | sort)
    for user in "$USER1" "$USER2"; do
        [[ -z $(find "$STORE/$user" ! -user "$user") ]]
    done
    no_node_is_drained
    scratch_is_empty
}
