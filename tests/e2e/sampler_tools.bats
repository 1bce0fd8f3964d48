#!/usr/bin/env bats
# Programs under sanitizers and valgrind, or with a C library of their own, run as without mpiprof.

load common
load mpis

SENDS='.runs[0] | .complete and call("MPI_Send").count == 682'

setup() {
    use_mpi openmpi
    cd "$BATS_TEST_TMPDIR" || return
}

@test "a program with AddressSanitizer runs, whoever sets its options" {
    launch 1 full env ASAN_OPTIONS=detect_leaks=0 "$(compile sanitized.c -fsanitize=address)"
    holds "$SENDS"
    launch 1 full "$(compile sanitized.c -fsanitize=address -DOWN_OPTIONS)"
    holds "$SENDS"
    ASAN_OPTIONS=detect_leaks=0 launch 1 full "$(compile sanitized.c -fsanitize=address)"
    holds "$SENDS"
}

@test "LeakSanitizer finds nothing that the sampler allocated" {
    for source in sanitized.c point_to_point.c collectives.c; do
        # Open MPI has leaks of its own, so there is a list to look through.
        run launch 3 full,backtrace env LSAN_OPTIONS=exitcode=0:symbolize=0 \
            "$(compile $source -fsanitize=leak)" expected file
        [[ $output == *'Direct leak'* ]]
        run -1 grep '#1 .*libmpiprof.so' <<<"$output"
    done
}

@test "ThreadSanitizer finds the program's race, and none in the sampler" {
    # It cannot cope with a randomised address space.
    run -66 profile openmpi 1 full results setarch -R "$(compile sanitized.c -fsanitize=thread)" race
    [[ $output == *done* && $output == *"Location is global 'contested'"* ]]
    # Open MPI has races of its own, with the sampler's wrappers further up.
    run -1 grep -E '#[01] .*libmpiprof.so|collector_start' <<<"$output"
    RESULTS=results holds "$SENDS"
}

@test "valgrind sums up one process, and a user who asked is told why it is not profiled" {
    command -v valgrind >/dev/null || skip "needs valgrind"
    gcc -shared -fPIC -o libmpi.so "$SAMPLER_PROGRAMS/stub_mpi.c"
    gcc -o user "$SAMPLER_PROGRAMS/stub_user.c" "$PWD/libmpi.so"
    run -0 mpiprof run -o results -- valgrind ./user
    [[ $(grep -c 'ERROR SUMMARY: 0 errors' <<<"$output") == 1 && $output == *"42 46"* ]]
    [[ $output == *"this run is not profiled: it runs under valgrind"* ]]
}

@test "a program with an older glibc of its own runs, and is counted" {
    need_extra glibc228
    root=$EXTRAS/glibc228/x86_64-conda-linux-gnu/sysroot
    old=(gcc "--sysroot=$root" -B"$root/usr/lib64" -L"$root/usr/lib64" -L"$root/lib64")
    "${old[@]}" -shared -fPIC -o libmpi.so "$SAMPLER_PROGRAMS/stub_mpi.c"
    "${old[@]}" -o user "$SAMPLER_PROGRAMS/stub_user.c" "$PWD/libmpi.so" \
        "-Wl,--dynamic-linker=$root/lib64/ld-linux-x86-64.so.2,-rpath,$root/lib64"
    run --separate-stderr -0 mpiprof run -p full,backtrace -o results -- env LD_BIND_NOW=1 ./user
    [[ $output == "42 46" ]]
    RESULTS=results holds '.runs[0] | call("MPI_Allreduce").count == 10'
    needs_no_glibc_after_2_17 "$SAMPLER"
}

@test "so does a program that is linked to musl" {
    command -v musl-gcc >/dev/null || skip "needs musl-tools"
    if nm -D "$SAMPLER" | grep -q 'printf_chk'; then skip "the sampler was built with _FORTIFY_SOURCE"; fi
    musl-gcc -shared -fPIC -o libmpi.so "$SAMPLER_PROGRAMS/stub_mpi.c"
    musl-gcc -o user "$SAMPLER_PROGRAMS/stub_user.c" "$PWD/libmpi.so"
    run --separate-stderr -0 mpiprof run -o results -- ./user
    [[ $output == "42 46" ]]
    report_holds results '.runs[0] | .complete and any(.calls[]; .name == "MPI_Allreduce" and .count == 10)'
}
