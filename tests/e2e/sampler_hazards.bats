#!/usr/bin/env bats
# The sampler does not harm the job, whatever the job does.

load common
load mpis

TEN_BARRIERS='.runs | length == 1 and (.[0] | .ranks == 2 and .complete and call("MPI_Barrier").count == 20)'
UNCOUNTED='any(.runs[0].not_measured[]; .what | test("bytes"))'

# on_both SPEC HAZARD [ARGUMENT]
on_both() {
    for mpi in openmpi mpich; do
        use_mpi $mpi
        launch 2 "$1" "$(compile hazards.c)" "${@:2}"
        holds "$TEN_BARRIERS"
    done
}

# A library or program that links to no MPI.
plain() {
    gcc -g -O2 -D_GNU_SOURCE -o "$BATS_TEST_TMPDIR/$1" "$SAMPLER_PROGRAMS/$2" "${@:3}"
}

@test "signals, threads, descriptors and children are as without the sampler" {
    for mpi in openmpi mpich; do
        use_mpi $mpi
        # Under timeout, as `launch` is: that resets signals which the tests' caller ignores.
        timeout 300 "$MPIRUN" -n 2 "$(compile hazards.c)" state >"$BATS_TEST_TMPDIR/without" </dev/null
        launch 2 full,trace,backtrace "$(compile hazards.c)" state >"$BATS_TEST_TMPDIR/with"
        diff "$BATS_TEST_TMPDIR"/{without,with}
        holds "$TEN_BARRIERS"
    done
}

@test "no system call is interrupted, even at the top sampling rate" { on_both full,hz=10000 interruptions; }
@test "a child that was forked before MPI_Init is the rank" { on_both full forked; }
@test "a longjmp out of MPI loses no later call" { on_both full long_jump; }

@test "calls from code that is made at run time are one site" {
    on_both full made_code
    holds '[.runs[0].sites[] | [.function, .count]] == [["[code in no file]", 20]]'
}

@test "fork, system and popen add no calls and no ranks" {
    on_both full children
    holds '.runs[0] | [call("MPI_Send")] == []'
}

@test "the sampler never writes to a descriptor that the program took" {
    on_both full,backtrace descriptors "$BATS_TEST_TMPDIR/own"
}

@test "full tables overflow into other rows, and totals stay exact" {
    use_mpi openmpi
    launch 1 full,backtrace "$(compile hazards.c)" overflow
    holds '.runs[0] | (call("MPI_Bcast") | .count == 10000 and .bytes_sent == 40000) and
        ([.sites[] | select(.call == "MPI_Bcast") | .count] | add == 10000) and
        any(.sites[]; .function == "(other)") and ([.communicators[].bytes_sent] | add == 46000) and
        (.not_measured | length > 0)'
}

@test "a thread forgets old communicators, and finds them again" {
    use_mpi openmpi
    launch 1 full "$(compile hazards.c)" churn
    holds '.runs[0] | call("MPI_Bcast").bytes_sent == 40000'
}

@test "a receive that is freed unseen is reported as not counted, unless it was cancelled" {
    use_mpi openmpi
    launch 1 full "$(compile hazards.c)" abandon
    holds "$UNCOUNTED"
    launch 1 full "$(compile hazards.c)" abandon cancelled
    holds "$UNCOUNTED | not"
}

@test "receives that a callback completes have their bytes, with threads too" {
    for mpi in openmpi mpich; do
        use_mpi $mpi
        for level in single threaded; do
            launch 1 full "$(compile hazards.c)" callback $level
            holds "($UNCOUNTED | not)"' and (.runs[0] | call("MPI_Irecv").bytes_received == 80000 and
                all(.calls[]; .name | test("Wait|Test") | not))'
        done
    done
}

@test "a callback's own request is not taken for the one that had its handle" {
    for mpi in openmpi mpich; do
        use_mpi $mpi
        launch 1 full "$(compile hazards.c)" reuse_in_wait
        holds "($UNCOUNTED | not)"' and (.runs[0] | call("MPI_Irecv").bytes_received == 4)'
    done
}

@test "a persistent request that was made in a pause counts for its communicator" {
    use_mpi openmpi
    launch 1 full "$(compile hazards.c)" set_up_in_pause
    holds 'any(.runs[0].communicators[]; .name == "MPI_COMM_SELF" and .bytes_sent == 4 and .bytes_received == 4)'
}

@test "a truncated receive fails as without the sampler, and those beside it have their bytes" {
    for mpi in openmpi mpich mpich5 standard openmpi5; do
        use_mpi $mpi
        program=$(compile truncation.c)
        "$MPIRUN" -n 2 "$program" >"$BATS_TEST_TMPDIR/without" </dev/null
        launch 2 full,trace "$program" >"$BATS_TEST_TMPDIR/with"
        diff "$BATS_TEST_TMPDIR"/{without,with}
        # In a few of the ways, some MPIs say that the short persistent receive succeeded.
        holds "$UNCOUNTED"' and (.runs[0] | call("MPI_Irecv").bytes_received == 128 and
            (call("MPI_Start").bytes_received | . >= 128 and . <= 152))'
    done
}

@test "a receive whose Wait is left by a jump is reported as not counted" {
    use_mpi openmpi
    for level in single threaded; do
        launch 1 full "$(compile hazards.c)" jump_from_wait $level
        holds "$UNCOUNTED"
    done
}

@test "a full scratch disk raises no SIGBUS, and counts stay exact" {
    unshare -m true || skip "needs a mount namespace"
    use_mpi openmpi
    scratch=$BATS_TEST_TMPDIR/scratch
    mkdir "$scratch"
    for size in 4k 40k 100k; do
        # shellcheck disable=SC2016 # for the inner shell
        run -0 unshare -m sh -c 'mount -t tmpfs -o "size=$1" tmpfs "$2" && shift 2 && exec "$@"' - $size "$scratch" \
            env LD_PRELOAD="$SAMPLER" MPIPROF_PLAN=full:trace=1:backtrace=20 MPIPROF_SCRATCH="$scratch/job" \
            MPIPROF_RESULTS="$BATS_TEST_TMPDIR/$size" "$MPIRUN" -n 1 "$(compile hazards.c)" overflow
        [[ $size != 4k || $output == "mpiprof: this run is not profiled: cannot write to "*"No space left on device" ]]
    done
}

@test "a file size limit raises no SIGXFSZ" {
    plain libmpi.so stub_mpi.c -shared -fPIC
    plain user stub_user.c "$BATS_TEST_TMPDIR/libmpi.so"
    run -0 prlimit --fsize=1000 env LD_PRELOAD="$SAMPLER" MPIPROF_PLAN=full MPIPROF_SCRATCH="$BATS_TEST_TMPDIR/s" \
        "$BATS_TEST_TMPDIR/user"
    [[ $output == *"File too large"*"42 46" ]]
}

@test "with scratch out of reach, as in a container, the job runs and says so once" {
    use_mpi mpich
    run -0 env LD_PRELOAD="$SAMPLER" MPIPROF_PLAN=full MPIPROF_SCRATCH=/proc/nowhere \
        "$MPIRUN" -n 2 "$(compile hazards.c)" plain </dev/null
    [[ ${#lines[@]} == 1 && $output == "mpiprof: this run is not profiled: cannot write to /proc/nowhere/"* ]]
}

@test "ranks without the sampler hold nobody up, and are named as missing" {
    for mpi in openmpi mpich; do
        use_mpi $mpi
        launch 1 full "$(compile hazards.c)" plain : -n 1 env -u LD_PRELOAD "$(compile hazards.c)" plain
        holds '.runs[0] | .ranks == 2 and (.complete | not) and .missing_ranks.rank_list == "1"'
    done
}

@test "a killed deadlock shows each rank's call and world peer, watched or sampled" {
    for mpi in openmpi mpich; do
        use_mpi $mpi
        RESULTS=$BATS_TEST_TMPDIR/$mpi
        mpiprof run -p ranks=1,echo -o "$RESULTS" -- "$MPIRUN" -n 2 "$(compile hazards.c)" deadlock "$RESULTS.pid" \
            </dev/null 2>"$RESULTS.log" 3>&- &
        wait_until 120 grep -q 'start MPI_Wait' "$RESULTS.log"
        wait_until 120 test -s "$RESULTS.pid"
        # Once it has run for a while after writing its pid, rank 0 is inside its receive.
        pid=$(<"$RESULTS.pid")
        cpu_ticks() { awk '{ print $14 + $15 }' "/proc/$pid/stat"; }
        has_run() { (($(cpu_ticks) > $1)); }
        wait_until 120 has_run $(($(cpu_ticks) + 5))
        kill -KILL "$pid"
        wait $! || true
        holds '.runs[0] | (.complete | not) and call("MPI_Barrier").count == 20 and
            [.per_rank[].open_call | [.name, .peer]] == [["MPI_Recv", 1], ["MPI_Wait", 0]]'
    done
}

@test "another PMPI tool keeps counting, before the sampler or after it" {
    for mpi in openmpi mpich; do
        use_mpi $mpi
        tool=$(compile other_tool.c -shared -fPIC)
        for preload in "$SAMPLER:$tool" "$tool:$SAMPLER"; do
            launch 2 full env LD_PRELOAD="$preload" "$(compile hazards.c)" plain >"$BATS_TEST_TMPDIR/out"
            [[ $(grep -cx 'other tool: 10 barriers' "$BATS_TEST_TMPDIR/out") == 2 ]]
            holds "$TEN_BARRIERS"
            launch 1 full env LD_PRELOAD="$preload" "$(compile hazards.c)" callback
            holds "($UNCOUNTED | not)"' and (.runs[0] | call("MPI_Irecv").bytes_received == 80000)'
        done
    done
}

@test "MPI that is loaded at run time is counted, or reported as not profiled" {
    plain loader loader.c
    for mpi in openmpi mpich; do
        use_mpi $mpi
        launch 2 full "$BATS_TEST_TMPDIR/loader" global "$MPI_LIBRARY"
        holds '.runs[0] | .complete and call("MPI_Finalize").count == 2'
        launch 2 full "$BATS_TEST_TMPDIR/loader" local "$(compile same.c -shared -fPIC)"
        holds '.runs[0] | call("MPI_Irecv").bytes_received == 160'
        launch 2 full "$BATS_TEST_TMPDIR/loader" handle "$MPI_LIBRARY"
        holds '.runs[0] | .mpi_share == null and any(.not_measured[]; .what == "MPI")'
    done
}

@test "a program that probes for MPI, or for a newer call, is not fooled" {
    use_mpi openmpi
    plain alone loader.c
    plain with_mpi loader.c -Wl,--no-as-needed "$MPI_LIBRARY"
    for program in alone with_mpi; do
        diff <("$BATS_TEST_TMPDIR/$program" probe) <(LD_PRELOAD=$SAMPLER "$BATS_TEST_TMPDIR/$program" probe)
    done
}

@test "nor is a module that it loads later, as mpi4py is" {
    plain loader loader.c
    for mpi in openmpi mpich; do
        use_mpi $mpi
        plain alone.so loader.c -shared -fPIC -DPROBE
        plain with_mpi.so loader.c -shared -fPIC -DPROBE -Wl,--no-as-needed,-z,now "$MPI_LIBRARY"
        for module in "$BATS_TEST_TMPDIR"/{alone,with_mpi}.so; do
            diff <("$BATS_TEST_TMPDIR/loader" local "$module" | cut -d, -f1,2) \
                <(LD_PRELOAD=$SAMPLER "$BATS_TEST_TMPDIR/loader" local "$module" | cut -d, -f1,2)
        done
    done
}

@test "a module that has called MPI can be unloaded" {
    use_mpi mpich
    plain loader loader.c
    launch 2 full "$BATS_TEST_TMPDIR/loader" unload "$(compile same.c -shared -fPIC)"
    holds '.runs[0] | call("MPI_Irecv").bytes_received == 160'
}

@test "a stub's users keep it beside a real MPI, whether that is started or only loaded" {
    use_mpi openmpi
    cd "$BATS_TEST_TMPDIR"
    plain libstub.so stub_mpi.c -shared -fPIC
    plain user stub_user.c -Wl,--no-as-needed "$PWD/libstub.so" "$MPI_LIBRARY"
    run --separate-stderr -0 mpiprof run -p full -o results -- ./user
    [[ $output == "42 46" ]]
    report_holds results '.runs[0].mpi.library == "libstub.so"'

    plain solver.so stub_user.c -shared -fPIC "$PWD/libstub.so"
    gcc -shared -o linked.so -Wl,--no-as-needed "$MPI_LIBRARY"
    gcc -shared -fPIC -o broken.so -xc - <<<'void absent(void); void present(void) { absent(); }'
    plain whole.so stub_user.c -shared -fPIC "$SAMPLER_PROGRAMS/stub_mpi.c"
    launch 2 full /usr/bin/python3 -c 'import array, contextlib, ctypes, sys
ctypes.CDLL(sys.argv[1]), ctypes.CDLL("./linked.so")
with contextlib.suppress(OSError): ctypes.CDLL("./broken.so")
assert ctypes.CDLL("./solver.so").main(0, None) == ctypes.CDLL("./whole.so").main(0, None) == 0
from mpi4py import MPI
total = array.array("i", [7])
MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, total)
assert total[0] == 14' "$MPI_LIBRARY"
    holds '.runs[0] | .complete and call("MPI_Allreduce").bytes_sent == 8'

    # Here the loader finds the real MPI first, also for the library that names only the stub.
    mpicc.openmpi -g -shared -fPIC -c "$SAMPLER_PROGRAMS/same.c"
    gcc -shared -o same.so same.o "$PWD/libstub.so"
    gcc -shared -o top.so -Wl,--no-as-needed "$MPI_LIBRARY" "$PWD/same.so"
    plain loader loader.c
    launch 2 full ./loader local ./top.so
    holds '.runs[0] | call("MPI_Irecv").bytes_received == 160'

    # A load that fails after mapping many libraries changes nothing for the earlier ones.
    for i in {1..12}; do cp libstub.so "filler$i.so"; done
    gcc -shared -o broken_late.so -Wl,--no-as-needed "$PWD"/filler*.so "$PWD/broken.so"
    launch 2 full /usr/bin/python3 -c 'import contextlib, ctypes
top = ctypes.CDLL("./top.so")
with contextlib.suppress(OSError): ctypes.CDLL("./broken_late.so")
ctypes.CDLL("./filler1.so")
assert top.main(0, None) == 0'
    holds '.runs[0] | call("MPI_Irecv").bytes_received == 160'
}

# Open MPI would hide these faults: MPI_Init puts its library into the global scope.
@test "a started MPI keeps its calls from a stub that is global, or gets a tail call first" {
    use_mpi mpich
    cd "$BATS_TEST_TMPDIR"
    plain libstub.so stub_mpi.c -shared -fPIC
    plain solver.so stub_user.c -shared -fPIC "$PWD/libstub.so"
    mpicc.mpich -O2 -shared -fPIC -o real.so -xc - <<<'#include <mpi.h>
        int start(void) { return MPI_Init(0, 0); }
        int sum(int x) { MPI_Allreduce(MPI_IN_PLACE, &x, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); return x; }
        int end(void) { return MPI_Finalize(); }
        int has_ended(void) { int ended; MPI_Finalized(&ended); return ended; }'
    for scope in global local; do
        launch 2 full /usr/bin/python3 -c 'import ctypes, sys
if sys.argv[1] == "local": ctypes.CDLL("./libstub.so")
real = ctypes.CDLL("./real.so")
assert real.start() == 0
if sys.argv[1] == "global": ctypes.CDLL("./libstub.so", ctypes.RTLD_GLOBAL)
assert ctypes.CDLL("./solver.so").main(0, None) == 0
assert real.sum(7) == 14 and real.end() == 0 and real.has_ended()' $scope
        holds '.runs[0] | .complete and call("MPI_Allreduce").bytes_sent == 8'
    done
}

@test "a program's variables may have libc's names, and a tool behind gets all of MPI_Pcontrol's arguments" {
    use_mpi openmpi
    tool=$(compile odd_names.c -shared -fPIC -DTOOL)
    launch 2 full env LD_PRELOAD="$SAMPLER:$tool" "$(compile odd_names.c -rdynamic)" >"$BATS_TEST_TMPDIR/out"
    [[ $(<"$BATS_TEST_TMPDIR/out") == 1234567812345678 ]]
    holds "$TEN_BARRIERS"
}

@test "a persistent request of an extension's is reported as not counted, and one to nobody is not" {
    for mpi in mpich openmpi; do
        use_mpi $mpi
        launch 1 full "$(compile hazards.c)" start_unusual
        holds "($UNCOUNTED | not)"' and (.runs[0] | call("MPI_Startall").sizes == [])'
    done
    launch 1 full "$(compile hazards.c)" start_unusual extension
    holds "$UNCOUNTED"
}

@test "a serial stub is counted, and a static MPI is reported as not measured" {
    plain libmpi.so stub_mpi.c -shared -fPIC
    plain shared stub_user.c "$BATS_TEST_TMPDIR/libmpi.so"
    plain static stub_user.c "$SAMPLER_PROGRAMS/stub_mpi.c"
    for program in shared static; do
        RESULTS=$BATS_TEST_TMPDIR/$program.results
        run --separate-stderr -0 mpiprof run -p full -o "$RESULTS" -- "$BATS_TEST_TMPDIR/$program"
        [[ $output == "42 46" ]]
    done
    holds '.runs[0] | .mpi_share == null and any(.not_measured[]; .what == "MPI")'
    RESULTS=$BATS_TEST_TMPDIR/shared.results
    holds '.runs[0] | .mpi.abi == "unknown" and (call("MPI_Allreduce") | .count == 10 and .bytes_sent == null)'
}

@test "spawned ranks are a run of their own" {
    for mpi in openmpi mpich5; do
        use_mpi $mpi
        launch 1 full "$(compile hazards.c)" spawn "$(compile hazards.c)"
        holds '[.runs[] | [.ranks, call("MPI_Barrier").count]] == [[1, 10], [2, 20]] and
            (.runs[0] | call("MPI_Send").bytes_sent == 8 and .pairs == [])'
    done
}

@test "programs without MPI run silently and leave no file" {
    for program in true "bash -c :" "ls -d /proc"; do
        # shellcheck disable=SC2086 # a command line
        run --separate-stderr -0 env -i LD_PRELOAD="$SAMPLER" MPIPROF_PLAN=full MPIPROF_SCRATCH="$BATS_TEST_TMPDIR/s" \
            PMI_RANK=0 /usr/bin/$program
        [[ -z $stderr && ! -e $BATS_TEST_TMPDIR/s ]]
    done
    env -i LD_PRELOAD="$SAMPLER" /usr/bin/true
}

@test "the library needs only libc and exports only MPI's names" {
    [[ $(objdump -p "$SAMPLER" | awk '$1 == "NEEDED" { print $2 }') == libc.so.6 ]]
    run -1 grep -vE ' (P?MPIX?_\w+(@MPIPROF_NEWER_CALLS)?|MPIPROF_NEWER_CALLS|ompi_errhandler_request_invoke|__asan_default_options|__gmon_start__)$' <(nm -D --defined-only "$SAMPLER")
}
