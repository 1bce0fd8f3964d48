#!/usr/bin/env bats
# The source as RHEL 8 builds it, and the code inside the ranks on aarch64 under qemu-user.

load common
load mpis

setup() {
    make -s -C "$BUILD_DIR" lint-flags.txt >/dev/null
    mapfile -t FLAGS <"$BUILD_DIR/lint-flags.txt"
    FLAGS+=(-std=gnu11 -fPIC -fvisibility=hidden -fno-strict-aliasing -Wall -Wextra -Werror)
    cd "$BATS_TEST_TMPDIR" || return
}

# build_sampler COMPILER [FLAG...]: makes ./lib/mpiprof/libmpiprof.so, and its objects in ./objects.
build_sampler() {
    mkdir -p objects lib/mpiprof
    printf '%s\n' "$SOURCE_DIR"/sampler/{mpi,preload}/*.c "$SOURCE_DIR"/policies/rank_choice.c \
        "$SOURCE_DIR"/common/{calls,clock,error,install,log,plan}.c |
        (cd objects && xargs -P2 -n1 "$@" "${FLAGS[@]}" -c)
    "$@" -shared -o lib/mpiprof/libmpiprof.so objects/*.o -Wl,-z,defs \
        -Wl,--version-script="$SOURCE_DIR/sampler/exports.map" -ldl -lpthread
}

@test "the source builds with RHEL 8's compiler and libraries, and that sampler works, unoptimised too" {
    need_extra glibc228
    need_extra gcc8
    need_extra rhel8-libraries
    root=$EXTRAS/glibc228/x86_64-conda-linux-gnu/sysroot
    old=("$EXTRAS/gcc8/bin/x86_64-conda-linux-gnu-gcc" "--sysroot=$root" -B"$root/usr/lib64" -L"$root/usr/lib64" -L"$root/lib64"
        -isystem "$EXTRAS/rhel8-libraries/include" -idirafter /usr/include -idirafter "/usr/include/$(gcc -print-multiarch)")
    find "$SOURCE_DIR"/{aggregator,cli,common,policies,sampler/collector,spank-plugin} -name '*.c' -print0 |
        xargs -0 -P2 -n8 "${old[@]}" "${FLAGS[@]}" -fsyntax-only -DGLIB_VERSION_{MIN_REQUIRED,MAX_ALLOWED}=GLIB_VERSION_2_56
    build_sampler "${old[@]}" -O0 -static-libgcc
    needs_no_glibc_after_2_17 lib/mpiprof/libmpiprof.so
    use_mpi openmpi
    launch 2 full env LD_PRELOAD="$PWD/lib/mpiprof/libmpiprof.so" "$(compile same.c)"
    holds '.runs[0] | call("MPI_Irecv").bytes_received == 160 and all(.sites[]; .file | endswith("same.c"))'
}

@test "the sampler stays out of the link-time optimisation that distributions ask for" {
    for object in sampler/{mpi,preload}/any.o; do
        [[ $(make -s -C "$BUILD_DIR" CFLAGS=-flto --eval "$object: ; @echo \$(CFLAGS)" "$object") == "-flto -fno-lto" ]]
    done
}

# shellcheck disable=SC2016 # for make
@test "and out of the linker's formats that an older glibc refuses" {
    [[ $(make -s -C "$BUILD_DIR" LDFLAGS='-Wl,-z,pack-relative-relocs -Wl,-z,now' \
        --eval 'libmpiprof-any.so: ; @echo $(LDFLAGS)' libmpiprof-any.so) == -Wl,-z,now ]]
}

@test "on aarch64 the unit tests pass, and a real MPICH is profiled exactly" {
    need_extra arm64
    command -v qemu-aarch64 aarch64-linux-gnu-gcc >/dev/null || skip "needs qemu-user and a cross compiler"
    libraries=$EXTRAS/arm64/usr/lib/aarch64-linux-gnu
    cross=(aarch64-linux-gnu-gcc -O2 -mbranch-protection=standard)
    build_sampler "${cross[@]}"
    # qemu shows the files of this folder in place of the host's, so the sampler takes Arm's counter.
    mkdir -p root/sys/devices/system/clocksource/clocksource0
    echo "arch_sys_counter " >root/sys/devices/system/clocksource/clocksource0/available_clocksource
    emulate=(qemu-aarch64 -cpu neoverse-n1 -L "$PWD/root" "$EXTRAS/arm64/lib/aarch64-linux-gnu/ld-linux-aarch64.so.1"
        --library-path "$libraries:$EXTRAS/arm64/lib/aarch64-linux-gnu")

    mv objects/exports.o .
    "${cross[@]}" "${FLAGS[@]}" -idirafter "$EXTRAS/arm64/usr/include" -o unit "$SOURCE_DIR"/tests/unit/sampler/*.c \
        objects/*.o "$libraries"/lib{check_pic.a,subunit.so} -lm
    # This processor signs return addresses.
    "${emulate[@]/neoverse-n1/max,pauth-impdef=on}" ./unit

    use_mpi mpich
    "${cross[@]}" -g "${MPI_INCLUDE[@]}" -o program "$SAMPLER_PROGRAMS/point_to_point.c" "$libraries/libmpich.so.12" \
        -Wl,--allow-shlib-undefined
    launch 3 full env -u LD_PRELOAD UCX_TLS=self,posix "${emulate[@]}" --preload "$PWD/lib/mpiprof/libmpiprof.so" \
        "$PWD/program" expected
    diff <(expected) <(reported)
    holds '.runs[0] | .seconds > 0 and .mpi_share > 0 and .mpi_share <= 1'
}
