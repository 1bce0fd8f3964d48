#!/usr/bin/env bats
# mpiprof's life at a site, from the packages to their purge. The checks build on one another, and
# change the system that they run on: only run.sh starts them, in its guest.
# shellcheck disable=SC2030,SC2031,SC2034 # a test sets its own user, for the helpers

load common
load cluster
load guest

setup_file() {
    start_site 3>&-
}

setup() {
    cd "$WORK" || return
    began=$(date +@%s)
}

teardown() {
    [[ -n ${BATS_TEST_COMPLETED:-} ]] && return
    scancel --partition=batch
    journalctl --quiet --since "$began" --lines 20 --output cat
    scratch_contents
    ls -lAR "${RESULTS:-/srv$STORE}"
    tail "$WORK/${JOB:-}.out"
}

# ring_is_reported: the job in $RESULTS ran `rounds` with 2 ranks on each node.
ring_is_reported() {
    wait_for_report
    report_holds "$RESULTS" '.runs[0] | .complete and .ranks == 4 and .nodes == 2'
    [[ $(call_count MPI_Sendrecv) == 40 ]]
}

ring_job() {
    job_srun -N2 --ntasks-per-node=2 "$@" ./rounds
}

site_is_tidy() {
    wait_until 120 scratch_is_empty
    wait_until 120 nodes_are_idle
    run -1 findmnt --source mpiprof
}

sweep() {
    systemctl start mpiprof-sweep.service
}

# mails_to USER: how many reports of the job are in that mailbox.
mails_to() {
    grep -sc "^Subject: \[mpiprof\] Job $JOB " "/var/mail/$1"
}

admin_sees_all_users() {
    CLUSTER_USER=eve as_user mpiprof site --format json | jq -e '[.users[].name] | sort == ["ann", "bob"]'
}

@test "the system has systemd, version 2 of control groups, and NFS that squashes root" {
    [[ $(stat -f -c %T /sys/fs/cgroup /shared) == $'cgroup2fs\nnfs' ]]
    run -0 as_user srun cat /proc/self/cgroup
    [[ $output == 0::/system.slice/*slurmstepd.scope/job_*/step_0/user/task_0 ]]
    run -1 touch /shared/file
}

@test "the packages install, and turn nothing on" {
    apt-get install -qq /mnt/packages/mpiprof{,-node}_*.deb
    [[ $(stat -c %U:%a /run/mpiprof) == root:755 ]]
    on n2 mount -t tmpfs -o mode=755 tmpfs /run/mpiprof
    run -1 systemctl is-enabled mpiprof-sweep.timer
    run ! as_user srun --mpiprof true
}

@test "the administrator's guide leads to a report, and doctor finds no fault" {
    # The store is made on the server, and the last line is for a user.
    # shellcheck disable=SC2016
    sed -n '/^```sh/,/^```$/p; /^```$/q' /mnt/admin.md | grep -v '^```' |
        sed 's|PREFIX|/usr|; /install -d/s|/shared|/srv/shared|' >guide
    run -0 bash -ex <(sed '$d' guide) </dev/null
    [[ $output == *"Faults: 0."* ]]
    run -0 as_user bash -c "$(tail -n 1 guide)"
    [[ $output == *"app: 2 ranks"*MPI_Allreduce*Hotspots:*relax* ]]
    site_is_tidy
}

@test "a job on two nodes gets its report, with hotspots, from its last node" {
    systemctl stop mpiprof-sweep.timer
    job_srun -N2 --ntasks-per-node=2 --mpiprof=full,trace ./app
    wait_for_report
    report_holds "$RESULTS" '.job.state == "COMPLETED" and (.runs[0] | .complete and .nodes == 2
        and .hotspots[0].function == "relax" and (.waits | length > 0))'
    as_user mpiprof timeline "$JOB" -o /shared/mpiprof/ann/timeline.db
    as_user rm /shared/mpiprof/ann/timeline.db
    site_is_tidy
}

@test "two users' jobs share the nodes, and each reads only their own results" {
    set_policy 'default: adaptive'
    job_sbatch -N2 --ntasks-per-node=2 --wrap 'srun ./rounds'
    local first=$JOB
    CLUSTER_USER=bob
    job_sbatch -N2 --ntasks-per-node=2 --wrap 'mpirun ./rounds'
    ring_is_reported
    run ! as_user mpiprof report "$STORE/ann/$first"
    run ! as_user ls "$STORE/ann"
    CLUSTER_USER=ann
    use_job "$first"
    ring_is_reported
    site_is_tidy
}

@test "rules match the account and the QOS that slurmdbd gave the job" {
    set_policy 'rules:' '  - {match: {qos: debug}, use: "off"}' '  - {match: {account: chemistry}, use: full}'
    ring_job
    ring_is_reported
    ring_job --qos=debug
    [[ ! -e $RESULTS ]]
    ring_job --account=physics
    [[ ! -e $RESULTS ]]
}

@test "a hung job outlives an upgrade and a restart of slurmd, is cancelled, and its report names the hang" {
    set_policy
    job_sbatch -N2 --ntasks-per-node=1 --mpiprof --wrap "srun $WORK/rounds 10 $WORK/stuck"
    wait_for_deadlock "$WORK/stuck" 2
    dpkg --install /mnt/packages/*.deb
    systemctl restart slurmd
    run -0 as_user mpiprof live "$JOB"
    [[ $output == *MPI_Recv* ]]
    findmnt --source mpiprof
    scancel "$JOB"
    wait_for_report
    report_holds "$RESULTS" '.job.state == "CANCELLED" and
        [.runs[0].per_rank[].open_call.name] == ["MPI_Recv", "MPI_Barrier"]'
    site_is_tidy
}

@test "a job that its control group kills for its memory keeps its report" {
    job_sbatch -N2 --ntasks-per-node=2 --mem=300M --mpiprof --wrap "srun sh -c './rounds; exec tail /dev/zero'"
    ring_is_reported
    grep -i 'out.of.memory' "$JOB.out"
    site_is_tidy
}

@test "a node sends the mail through the system's mailer" {
    ring_job --mpiprof=adaptive,mail
    ring_is_reported
    wait_until 120 mails_to ann
}

@test "an array's tasks end together, and get a report each and one digest" {
    job_sbatch --array=1-3 -N2 --ntasks-per-node=2 --mpiprof=adaptive,mail --wrap 'srun ./rounds'
    wait_for_job
    site_is_tidy
    wait_until 300 grep -i "^Subject: .*array $JOB" /var/mail/ann
    sweep
    [[ $(grep -ci "^Subject: .*array $JOB" /var/mail/ann) == 1 ]]
    for task in 1 2 3; do
        as_user mpiprof report "${JOB}_$task" --format json | jq -e '.job.complete and .job.nodes == 2'
    done
}

@test "the timer's sweep writes the report and sends one mail" {
    set_policy 'aggregate: sweep' 'mail: {when: always, send: sweep}'
    CLUSTER_USER=bob
    ring_job --mpiprof
    wait_for_job
    site_is_tidy
    [[ ! -e $RESULTS/report.html ]]
    systemctl start mpiprof-sweep.timer
    wait_until 600 mails_to bob
    systemctl stop mpiprof-sweep.timer
    ring_is_reported
    sweep
    [[ $(mails_to bob) == 1 ]]
}

@test "while the file server is down, a job runs unprofiled and no node drains" {
    set_policy
    systemctl stop nfs-server
    run ring_job --mpiprof
    local code=$status
    wait_until 300 nodes_are_idle || code=$?
    systemctl start nfs-server
    [[ $code == 0 && $output == *"not profiling"*"sum 6"* ]]
    as_user ls "$STORE/ann"
    site_is_tidy
}

@test "a job that ends while the file server is down is reported when it is back" {
    job_sbatch -N2 --ntasks-per-node=2 --mpiprof \
        --wrap "srun sh -c './rounds; touch ran.\$SLURM_PROCID; until test -e down; do sleep 1; done'"
    wait_until 300 test -e ran.0 -a -e ran.3
    systemctl stop nfs-server
    touch down
    local code=0
    wait_for_job && wait_until 300 nodes_are_idle || code=$?
    systemctl start nfs-server
    [[ $code == 0 && $(sacct -nXP -j "$JOB" -o state) == COMPLETED ]]
    site_is_tidy
    sweep
    ring_is_reported
}

@test "site adds up all users for root, and the admin group reads all on NFS 4" {
    set_policy 'admin_group: support'
    run -1 mpiprof doctor
    chgrp -h support "/srv$STORE/." "/srv$STORE"/*
    chmod 3777 "/srv$STORE"
    CLUSTER_USER=bob
    ring_job --mpiprof
    ring_is_reported
    CLUSTER_USER=eve as_user mpiprof report "$JOB"
    mpiprof report "$JOB"
    sweep
    # The login host keeps a folder's old mode for up to a minute.
    wait_until 180 admin_sees_all_users
    mpiprof site --format json | jq -e --argjson jobs "$(find "/srv$STORE" -name finished | wc -l)" \
        '.total.jobs == $jobs and .unread_folders == 0'
    mpiprof doctor
}

@test "on NFS 3, a job is reported and an access control list lets the admin group in" {
    chgrp root "/srv$STORE" "/srv$STORE"/*
    chmod g-s "/srv$STORE"
    chmod 700 "/srv$STORE"/*
    mount_store 3
    ring_job --mpiprof
    ring_is_reported
    CLUSTER_USER=eve as_user mpiprof report "$JOB"
    CLUSTER_USER=bob run ! as_user ls "$STORE/ann"
    mount_store 4.2
}

@test "retention removes raw data, then jobs, and spares a kept one" {
    use_job "$(as_user mpiprof list -n 1 --format csv | sed -n '2s/,.*//p')"
    as_user mpiprof keep "$JOB"
    set_policy 'retention: {raw: 1s}'
    sweep
    [[ $(find "/srv$STORE" -name nodes) == "$RESULTS/nodes" ]]
    [[ $(find "/srv$STORE" -name report.html | wc -l) -gt 1 ]]
    set_policy 'retention: 1s'
    sweep
    [[ $(find "/srv$STORE" -mindepth 2 -maxdepth 2 -type d) == "$RESULTS" ]]
}

@test "after a purge, jobs run and only the store is left" {
    systemctl start mpiprof-sweep.timer
    sed -i /spank_mpiprof/d /etc/slurm/plugstack.conf
    rm /etc/sysctl.d/60-mpiprof.conf
    systemctl restart slurmd
    apt-get purge -qq mpiprof mpiprof-node
    run -0 ring_job
    [[ $output == "sum 6" ]]
    run -0 find /etc /usr /var /run -xdev -name '*mpiprof*'
    [[ -z $output ]]
    run ! systemctl is-active mpiprof-sweep.timer
}
