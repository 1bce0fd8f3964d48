#!/bin/bash
# Builds mpiprof for aarch64, and profiles an MPICH job with it on Debian's arm64 kernel under qemu,
# which emulates a PMU that counts cycles. The guest has no network device.
#
#   sudo contrib/site-trial/arm.sh WORK_FOLDER
#
# It needs mmdebstrap, qemu-system-arm, gcc-aarch64-linux-gnu and cpio, on Debian 12.
set -euo pipefail

# The second signs return addresses, which unwinders must undo.
readonly PROCESSORS=(neoverse-n1 "max,pauth-impdef=on")
readonly GUEST_PACKAGES=(linux-image-cloud-arm64 busybox libc6-dev libmpich-dev libyaml-dev libzstd-dev
    libglib2.0-dev libgmime-3.0-dev libjansson-dev libsqlite3-dev libdw-dev libiberty-dev libhwloc-dev
    libpapi-dev libpfm4-dev zlib1g-dev)
readonly LIBRARIES=usr/lib/aarch64-linux-gnu

source_dir=$(readlink -f "$(dirname "$(readlink -f "$0")")/../..")
mkdir -p "${1:?usage: arm.sh WORK_FOLDER}"
cd "$1"
root=$PWD/root
compiler=(aarch64-linux-gnu-gcc "--sysroot=$root" -mbranch-protection=standard)

fetch_system() {
    mmdebstrap --variant=extract --arch=arm64 --include="${GUEST_PACKAGES[*]}" bookworm root.new
    mv root.new root
}

build() (
    # Absolute links would lead to this machine's files.
    find "root/$LIBRARIES" -lname '/*' | while read -r link; do
        ln -sfr "$root$(readlink "$link")" "$link"
    done
    mkdir -p build
    cd build
    export PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$root/$LIBRARIES/pkgconfig:$root/usr/share/pkgconfig
    [[ -f Makefile ]] ||
        "$source_dir/configure" --host=aarch64-linux-gnu --prefix=/usr --enable-werror CC="${compiler[*]}"
    make -j"$(nproc)" install DESTDIR="$root"
    "${compiler[@]}" -g -O2 -I"$root/usr/include/aarch64-linux-gnu/mpich" -o "$root/hot_shares" \
        "$source_dir/tests/programs/hot_shares.c" -lmpich
)

# The whole guest is its initial RAM disk. It ends by printing its results as a tar file.
pack_guest() {
    install -m 755 /dev/stdin root/init <<'END'
#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/usr/bin:/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/shm && mount -t tmpfs tmpfs /dev/shm
ip link set lo up
hostname localhost
printf 'ann:x:1000:1000::/tmp:/bin/sh\n' >/etc/passwd
echo 127.0.0.1 localhost >/etc/hosts
sysctl -w kernel.perf_event_paranoid=2
cd /tmp
nsenter -S 1000 -G 1000 sh -c '
    mpiprof run -p full,trace,backtrace,hz=200 -o results -- mpiexec.hydra -n 2 /hot_shares 30 >truth.json
    mpiprof report results --all && mpiprof timeline results -o timeline.db'
tar cz . | base64 | sed 's/^/tar: /'
poweroff -f
END
    (cd root && find init hot_shares dev etc proc sys tmp bin/busybox lib/*aarch64* "$LIBRARIES" \
        usr/bin/{mpiprof,mpiexec.hydra,hydra_pmi_proxy} usr/{lib,share}/mpiprof ! -name '*.a' |
        cat <(printf '%s\n' bin lib usr usr/{bin,lib,share}) - | cpio --quiet -o -H newc) >initrd
}

# boot PROCESSOR
boot() {
    timeout --foreground 1800 qemu-system-aarch64 -nodefaults -nic none -display none -no-reboot \
        -machine virt -cpu "$1" -smp 1 -m 2G -kernel root/boot/vmlinuz-* -initrd initrd \
        -append 'console=ttyAMA0 quiet panic=-1' -serial stdio </dev/null | tr -d '\r' >console.log
    grep -v '^tar: ' console.log
    rm -rf guest
    mkdir guest
    sed -n 's/^tar: //p' console.log | base64 -d | tar xz -C guest --no-same-owner
}

# holds FILTER: of the run in the report. $truth has each rank's own measure of its functions.
holds() {
    zstdcat guest/results/report.json.zst | jq -e --slurpfile truth guest/truth.json "
        def row(\$name): first(.hotspots[] | select(.function == \$name)); .runs[0] | $1" >/dev/null && return
    echo "arm.sh: not true of the report: $1" >&2
    return 1
}

# shellcheck disable=SC2016
check() {
    holds '.complete and .ranks == 2 and any(.calls[]; .name == "MPI_Barrier" and .count == 60)'
    holds 'any(.stacks[]; .call == "MPI_Barrier" and .frames[0].function == "main")'
    holds '.waits[0] | .kind == "wait_at_barrier" and .caused_by == [0]'
    holds '.cpu_profile | .event == "cycles" and .truncated_share < 0.02'
    holds 'row("heavy").total_share - ($truth | (map(.heavy) | add) / (map(.[]) | add)) | fabs < 0.06'
    holds 'row("solve").callers[0].function == "main" and row("inlined_from_header").inlined'
    holds 'any(.counters.node_types[0].events[]; .key == "cycles" and .count > 0)'
    # This PMU counts no instructions, and the two ranks share the one core.
    holds 'any(.counters.node_types[0].metrics[]; .name == "ipc" and .value == null)'
    holds '.cores == 1 and .placement.sharing_core.count == 2'
    [[ -s guest/results/report.html && -s guest/timeline.db ]]
}

[[ -d root ]] || fetch_system
echo "Building: see $PWD/build.log"
build >build.log 2>&1
pack_guest
for processor in "${PROCESSORS[@]}"; do
    boot "$processor"
    check
done
echo "On aarch64, the sampler, the collector and the report give the right figures."
