#!/bin/bash
# Tries the Debian packages on a whole system: Debian 12 under qemu, with its own kernel, systemd,
# Slurm and NFS, and no network device. guest.bats holds the checks, and runs inside it.
#
#   sudo contrib/site-trial/run.sh PACKAGES_FOLDER WORK_FOLDER [BATS_OPTION...]
#
# It needs debootstrap, qemu-system-x86 and libopenmpi-dev, on Debian 12. The system's image stays
# in WORK_FOLDER for the next run, which finds it unchanged. The guest's console is in console.log.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

readonly GUEST_PACKAGES=(linux-image-cloud-amd64 systemd-sysv dbus udev kmod iproute2 procps sudo
    nfs-kernel-server acl slurmctld slurmd slurmdbd slurm-client munge mariadb-server
    exim4-daemon-light openmpi-bin libpmix-dev bats jq zstd)

here=$(dirname "$(readlink -f "$0")")
source_dir=$here/../..
packages=$(readlink -e "${1:?usage: run.sh PACKAGES_FOLDER WORK_FOLDER [BATS_OPTION...]}")
mkdir -p "${2:?no work folder}"
cd "$2"
shift 2

in_system() {
    DEBIAN_FRONTEND=noninteractive LC_ALL=C unshare --mount --pid --fork --mount-proc --root=system "$@"
}

# What mpiprof depends on is installed beforehand, since the guest reaches no mirror.
install_system() {
    local package
    debootstrap --variant=minbase bookworm system
    printf '#!/bin/sh\nexit 101\n' | install -m 755 /dev/stdin system/usr/sbin/policy-rc.d
    echo force-unsafe-io >system/etc/dpkg/dpkg.cfg.d/unsafe-io
    in_system apt-get install -qq --no-install-recommends "${GUEST_PACKAGES[@]}"
    for package in "$packages"/mpiprof{,-node}_*.deb; do
        in_system apt-get satisfy -qq "$(dpkg-deb --field "$package" Depends | sed 's/mpiprof[^,]*, //')"
    done
    in_system apt-get clean
    rm -r system/usr/sbin/policy-rc.d system/var/lib/apt/lists
}

configure_system() {
    echo n1 >system/etc/hostname
    echo '127.0.0.1 localhost n1' >system/etc/hosts
    : >system/etc/resolv.conf
    echo '/dev/vda / ext4 defaults 0 0' >system/etc/fstab
    # Its output goes to the second serial port, apart from the kernel's.
    cat >system/etc/systemd/system/trial.service <<END
[Unit]
After=multi-user.target
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
ExecStart=/bin/bash -c 'mount /dev/vdb /mnt && exec /mnt/start >/dev/ttyS1 2>&1'
[Install]
WantedBy=multi-user.target
END
    in_system systemctl enable trial
    in_system systemctl disable slurmctld slurmd slurmdbd mariadb
}

make_system_image() {
    rm -rf system
    install_system
    configure_system
    cp system/boot/vmlinuz-* kernel
    cp system/boot/initrd.img-* initrd
    mke2fs -q -F -t ext4 -d system system.new 4G
    mv system.new system.img
    rm -rf system
}

# make_trial_image BATS_OPTION...
make_trial_image() {
    rm -rf trial trial.img
    mkdir -p trial/packages
    cp "$packages"/mpiprof{,-node}_*.deb trial/packages
    cp "$here"/guest.* "$source_dir"/docs/admin.md "$source_dir"/tests/e2e/{common,cluster}.bash trial
    # An emulated processor is slow.
    sed 's/STEPS = 200/STEPS = 10/' "$source_dir/contrib/imbalance.c" >trial/app.c
    mpicc.openmpi -g -O2 -o trial/app trial/app.c
    mpicc.openmpi -g -O2 -o trial/rounds "$source_dir/tests/programs/slurm/rounds.c"
    printf '#!/bin/bash\nbats --tap --timing --print-output-on-failure %s /mnt/guest.bats\necho "status $?"\n' \
        "${*@Q}" | install -m 755 /dev/stdin trial/start
    mke2fs -q -t ext4 -d trial trial.img 100M >/dev/null
}

boot() {
    timeout --foreground 3600 qemu-system-x86_64 -nodefaults -nic none -display none -no-reboot \
        -smp 1 -m 3G -snapshot -kernel kernel -initrd initrd \
        -append 'root=/dev/vda rw console=ttyS0 panic=-1 mitigations=off' \
        -drive file=system.img,format=raw,if=virtio -drive file=trial.img,format=raw,if=virtio \
        -device virtio-rng-pci -serial file:console.log -serial stdio </dev/null
}

umask 022
if [[ ! -e system.img ]]; then
    echo "Installing Debian: see $PWD/install.log"
    make_system_image >install.log 2>&1
fi
make_trial_image "$@"
boot | sed -u 's/\r$//' | tee results.log
[[ $(tail -n 1 results.log) == "status 0" ]]
