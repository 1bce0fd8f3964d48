# The site that guest.bats tries mpiprof on, inside the guest of run.sh: Slurm with accounting and
# control groups, and /shared on NFS with root squashed. The guest is the node n1. The node n2 and
# the login host are namespaces in it. Each has its own mount of /shared, and so its own stale caches.

export STORE=/shared/mpiprof POLICY=/etc/mpiprof/policy.yaml WORK=/srv/work CLUSTER_USER=ann
export OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo

add_users() {
    groupadd support
    for user in ann bob eve; do useradd --create-home "$user"; done
    usermod --append --groups support eve
    install -d -m 1777 "$WORK"
    install /mnt/app /mnt/rounds "$WORK"
}

start_nfs_server() {
    printf '%s\n' '[nfsd]' grace-time=10 lease-time=10 >/etc/nfs.conf.d/trial.conf
    install -d /srv/shared /shared
    echo '/srv/shared 127.0.0.1(rw,sync,root_squash,no_subtree_check)' >/etc/exports
    systemctl restart nfs-server
}

# on HOST COMMAND...
on() {
    if [[ $1 == n1 ]]; then
        "${@:2}"
    else
        nsenter --mount="/run/hosts/$1.mount" --uts="/run/hosts/$1.uts" --wdns="$PWD" "${@:2}"
    fi
}

make_hosts() {
    # Slurm resolves no name on a host whose only address is 127.0.0.1.
    ip address add 127.0.0.2/8 dev lo
    echo '127.0.0.1 n2 login' >>/etc/hosts
    mount --mkdir --make-private -t tmpfs tmpfs /run/hosts
    for host in n2 login; do
        touch "/run/hosts/$host".{mount,uts}
        unshare --mount="/run/hosts/$host.mount" --uts="/run/hosts/$host.uts" hostname "$host"
    done
    on n2 mount -t tmpfs tmpfs /dev/shm
    on n2 mount -t tmpfs tmpfs /tmp
}

# mount_store NFS_VERSION
mount_store() {
    for host in login n1 n2; do
        if on "$host" mountpoint -q /shared; then on "$host" umount /shared; fi
        on "$host" mount -t nfs -o "vers=$1,hard,nosharecache" 127.0.0.1:/srv/shared /shared
    done
}

write_slurm_config() {
    cat >/etc/slurm/slurm.conf <<END
ClusterName=trial
SlurmctldHost=n1(127.0.0.1)
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd/%n
SlurmdLogFile=/var/log/slurm/%n.log
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd-%n.pid
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
JobAcctGatherType=jobacct_gather/cgroup
PrologFlags=Contain
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageEnforce=associations,qos
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=200
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
MpiDefault=pmix
MailProg=/bin/true
MessageTimeout=60
ReturnToService=2
NodeName=n[1-2] NodeAddr=127.0.0.1,127.0.0.1 Port=7001,7002 CPUs=8 RealMemory=2000
PartitionName=batch Nodes=ALL Default=YES
END
    printf '%s\n' CgroupPlugin=cgroup/v2 ConstrainRAMSpace=yes ConstrainDevices=yes >/etc/slurm/cgroup.conf
    echo PMIxCollFence=ring >/etc/slurm/mpi.conf # contrib/cluster.sh says why
    printf '%s\n' DbdHost=localhost SlurmUser=slurm PidFile=/run/slurmdbd.pid \
        StorageType=accounting_storage/mysql StorageUser=slurm |
        install -o slurm -m 600 /dev/stdin /etc/slurm/slurmdbd.conf
}

# Debian's unit serves n1, and a copy of it n2. The copy follows when the first is restarted.
write_second_unit() {
    sed -e '/^PIDFile=/d' -e 's/^\[Unit\]/&\nPartOf=slurmd.service/' \
        -e 's|^ExecStart=|&nsenter --mount=/run/hosts/n2.mount --uts=/run/hosts/n2.uts |' \
        /lib/systemd/system/slurmd.service >/etc/systemd/system/slurmd-n2.service
    systemctl daemon-reload
}

start_accounting() {
    systemctl start mariadb
    mariadb -e "CREATE USER slurm@localhost; GRANT ALL ON slurm_acct_db.* TO slurm@localhost"
    systemctl start slurmdbd
    wait_until 300 sacctmgr -i add cluster trial
    sacctmgr -i add qos debug
    sacctmgr -i add account chemistry,physics
    sacctmgr -i add user ann,bob account=chemistry,physics defaultaccount=chemistry qos=normal,debug
}

nodes_are_idle() {
    [[ $(sinfo -h -o '%t %D') == "idle 2" ]]
}

start_site() {
    cd / || return
    add_users
    start_nfs_server
    make_hosts
    mount_store 4.2
    write_slurm_config
    write_second_unit
    start_accounting
    systemctl start slurmctld slurmd slurmd-n2
    wait_until 300 nodes_are_idle
}

# What follows replaces the helpers of tests/e2e/cluster.bash that need its private cluster.

as_user() {
    on login setpriv --reuid "$CLUSTER_USER" --regid "$CLUSTER_USER" --init-groups \
        env "USER=$CLUSTER_USER" "LOGNAME=$CLUSTER_USER" "HOME=/home/$CLUSTER_USER" "$@"
}

sbatch() {
    as_user sbatch "$@"
}

job_srun() {
    local name=job$RANDOM$RANDOM code=0
    as_user timeout -k 5 600 srun -J "$name" "$@" 3>&- || code=$?
    use_job "$(squeue -h -t all -n "$name" -o %A)"
    return "$code"
}

# Root cannot read through the mount, so checks read the server's own folder.
use_job() {
    export JOB=$1 RESULTS=/srv$STORE/$CLUSTER_USER/$1
}

set_policy() {
    printf '%s\n' 'version: 1' "store: $STORE" "$@" >"$POLICY"
}

scratch_contents() {
    for node in n1 n2; do on "$node" find /run/mpiprof -mindepth 1; done
}
