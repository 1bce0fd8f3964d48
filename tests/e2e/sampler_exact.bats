#!/usr/bin/env bats
# Counts, bytes and peers are exact, on every MPI and through every binding.

load common
load mpis

# exact RANKS SOURCE [ARGUMENT]
exact() {
    rm -f "$BATS_TEST_TMPDIR"/expected.*
    launch "$1" full "$(compile "$2")" "$BATS_TEST_TMPDIR/expected" "${@:3}"
    diff <(expected) <(reported)
    holds '.runs | length == 1 and .[0].complete'
}

all_exact() {
    use_mpi "$1"
    exact 3 point_to_point.c
    exact 3 collectives.c "$BATS_TEST_TMPDIR/file"
    holds ".runs[0] | .mpi.abi == \"$2\" and any(.communicators[]; .name == \"line\" and .size == 3 and .calls == 9)"
    holds '[.runs[0].communicators[] | select(.name == "copy") | .instances, .bytes_sent] == [1, 84]'
    holds '.runs[0] | call("MPI_Bcast").sizes | any(.min_bytes == 2147483648 and .count == 3)'
}

@test "Open MPI 4: every family is exact" { all_exact openmpi openmpi; }
@test "MPICH 4: every family is exact" { all_exact mpich mpich; }
@test "Open MPI 5: every family is exact" { all_exact openmpi5 openmpi; }
@test "MPICH 5: every family is exact" { all_exact mpich5 mpich; }
@test "the standard ABI: every family is exact" { all_exact standard standard; }
@test "Intel MPI: every family is exact" { all_exact intel mpich; }

@test "with one rank sampled, counts stay exact and its peers are known from both sides" {
    use_mpi openmpi
    launch 3 ranks=2 "$(compile point_to_point.c)" "$BATS_TEST_TMPDIR/expected"
    diff <(expected | grep ^call | cut -d' ' -f1-3) <(reported | grep ^call | cut -d' ' -f1-3)
    diff <(expected | grep -E '^pair (2|. 2) ') <(reported | grep ^pair)
}

@test "threads that come, go and complete each other's requests are exact" {
    for mpi in openmpi mpich; do
        use_mpi $mpi
        exact 1 threads.c
        holds '.runs[0] | call("MPI_Ssend").count == 200001'
    done
}

@test "threads beyond the last lane are still counted" {
    use_mpi openmpi
    launch 1 full "$(compile threads.c)" "$BATS_TEST_TMPDIR/expected" crowd
    holds '.runs[0] | call("MPI_Rsend").count == 520 and any(.not_measured[]; .what | test("threads"))'
}

# same SOURCE COMMAND...: the profile of same.c, with each call charged to its line of SOURCE.
same() {
    launch 2 full "${@:2}"
    # A call that only ever threw has no bytes that were measured.
    diff <(reported | sed '/MPI_Send/s/null/0/g') - <<EOF
call MPI_Allreduce 2 8 8
call MPI_Barrier 2 0 0
call MPI_Finalize 2 0 0
call $(report_value "$RESULTS" '.runs[0].calls[].name | select(startswith("MPI_Init"))') 2 0 0
call MPI_Irecv 20 0 160
call MPI_Isend 20 160 0
call MPI_Send 2 0 0
call MPI_Waitall 20 0 0
pair 0 1 10 80 0
pair 1 0 10 80 0
EOF
    [[ $1 == *.py ]] && return
    for name in MPI_Irecv MPI_Waitall MPI_Allreduce MPI_Barrier; do
        line=$(grep -n "$name(" "$SAMPLER_PROGRAMS/$1" | cut -d: -f1)
        holds "[.runs[0].sites[] | select(.call == \"$name\")] | length > 0 and all(.line == $line and (.file | endswith(\"$1\")))"
    done
}

# fortran MPI [BINDING]
fortran() {
    use_mpi "$1"
    [[ -z $MPI_HOME ]] || need_extra gfortran
    for binding in ${2:-MPIF_H USE_MPI USE_MPI_F08}; do
        same same.F90 "$(compile same.F90 "-D$binding" -w -fallow-argument-mismatch)"
    done
}

@test "Open MPI 4: three Fortran bindings give C's profile, at the user's lines" { fortran openmpi; }
@test "MPICH 4: three Fortran bindings give C's profile, at the user's lines" { fortran mpich; }
@test "Open MPI 5: three Fortran bindings give C's profile, at the user's lines" { fortran openmpi5; }
@test "MPICH 5: three Fortran bindings give C's profile, at the user's lines" { fortran mpich5; }
@test "Intel MPI: mpif.h gives C's profile, at the user's lines" { fortran intel MPIF_H; }

@test "calls that fail under a Fortran program's own error handler move no bytes" {
    need_extra gfortran
    for mpi in mpich mpich5; do
        use_mpi $mpi
        launch 1 full "$(compile handler.F90 -w -J"$BATS_TEST_TMPDIR")"
        holds '.runs[0] | call("MPI_Sendrecv").bytes_sent == 8 and
            (call("MPI_Send") | .count == 2 and (.bytes_sent // 0) == 0)'
    done
}

@test "only the call that failed under a program's own error handler is taken as failed" {
    for mpi in mpich5 standard; do
        use_mpi $mpi
        program=$(compile handlers.c)
        tool=$(compile other_tool.c -shared -fPIC)
        for preload in "$SAMPLER" "$SAMPLER:$tool"; do
            launch 1 full env LD_PRELOAD="$preload" "$program" "$BATS_TEST_TMPDIR/expected"
            diff <(expected) <(reported)
            holds '.runs[0] | .complete and all(.not_measured[]; .what | test("bytes") | not)'
        done
        launch 1 full "$program"
        holds '.runs[0] | .complete and call("MPI_Session_init").count == 2'
    done
}

@test "C, C++ with an exception out of MPI, and mpi4py give the same profile" {
    use_mpi openmpi
    same same.c "$(compile same.c)"
    same same.cpp "$(compile same.cpp)"
    holds 'any(.runs[0].sites[]; .function | startswith("solver::exchange"))'
    same same.py /usr/bin/python3 "$SAMPLER_PROGRAMS/same.py"
}

@test "Fortran that is loaded after MPI_Init is charged to the user's lines" {
    for mpi in openmpi mpich; do
        use_mpi $mpi
        launch 1 full "$(compile hazards.c)" plugin "$(compile plugin.f90 -shared -fPIC)"
        holds '[.runs[0].sites[] | select(.call == "MPI_Barrier") | [.count, (.file | endswith("plugin.f90"))]] == [[10, true]]'
    done
}

@test "a program that uses only sessions is profiled" {
    for mpi in mpich mpich5 openmpi5 standard; do
        use_mpi $mpi
        launch 2 full "$(compile sessions.c)"
        holds '.runs[0] | .ranks == 2 and .complete and call("MPI_Barrier").count == 2 and
            .pairs == [{from: 1, to: 0, messages: 1, bytes: 4}]'
    done
}

@test "regions nest, from C and Fortran, and do nothing without mpiprof" {
    for mpi in openmpi mpich; do
        use_mpi $mpi
        for source in regions.c regions.f; do
            "$MPIRUN" -n 2 "$(compile $source)"
            launch 2 ranks=0 "$(compile $source)"
            holds '.runs[0] | call("MPI_Barrier").count == 6 and
                ([.regions[] | [.path, .visits]] | sort) == [["step", 6], ["step/solve", 6]] and
                (.regions[] | select(.name == "solve") | .mpi_seconds > 0)'
        done
    done
}

@test "a pause hides calls, and a transfer counts if it began outside" {
    use_mpi mpich
    launch 2 full "$(compile regions.c)"
    holds '.runs[0] | .paused_seconds > 0 and call("MPI_Send").count == 2 and call("MPI_Wait").count == 2 and
        (call("MPI_Irecv") | .count == 2 and .bytes_received == 8)'
}

@test "backtrace gives stacks through optimised frames, to the depth asked for" {
    use_mpi openmpi
    stack='[.runs[0].stacks[] | select(.call == "MPI_Barrier") | [.count, .frames[].function]]'
    launch 2 full,backtrace "$(compile regions.c -fomit-frame-pointer)"
    holds "$stack"' | map(.[:5]) == [[6, "plain_frame", "frame_with_alloca", "realigned_frame", "main"]]'
    launch 2 full,backtrace=2 "$(compile regions.c -fomit-frame-pointer)"
    holds "$stack"' == [[6, "plain_frame", "frame_with_alloca"]]'
}

@test "two executables form one world, and the first rank of each is sampled" {
    use_mpi openmpi
    cp "$(compile same.c)" "$BATS_TEST_TMPDIR/coupler"
    launch 2 ranks=0 "$(compile same.c)" : -n 2 "$BATS_TEST_TMPDIR/coupler"
    holds '.runs | length == 1 and (.[0] | .ranks == 4 and .sampled_ranks == [0, 2] and
        ([.executables[].name] | sort) == ["coupler", "same"] and
        any(.executable_traffic[]; .from == "same" and .to == "coupler"))'
}

@test "echo prints each call's start and end, with world ranks" {
    use_mpi openmpi
    run --separate-stderr -0 launch 2 ranks=1,echo=stdout "$(compile same.c)"
    [[ $(grep -cx 'mpiprof: rank 1: start MPI_Isend count=2 tag=0 partner=0' <<<"$output") == 10 ]]
    [[ $(grep -cx 'mpiprof: rank 1: end MPI_Irecv count=3 tag=0 partner=any' <<<"$output") == 10 ]]
    run --separate-stderr -0 launch 2 full,echo "$(compile same.c)"
    # shellcheck disable=SC2154 # set by run
    [[ $(grep -cE '^mpiprof: rank [01]: (start|end) MPI_Waitall count=2$' <<<"$stderr") == 40 ]]
}

# Prints "NAME TYPE,TYPE..." for each function that mpi.h declares.
prototypes() {
    gcc -E -P "${MPI_INCLUDE[@]}" -x c - <<<'#include <mpi.h>' | tr '\n' ' ' | tr ';' '\n' |
        sed -nE 's/.*\bint +MPI_(\w+) *\(([^)]*)\).*/\1 \2/p'
}

@test "the table covers each MPI's calls, with the right parameters" {
    for mpi in openmpi mpich openmpi5 mpich5 standard intel; do
        use_mpi $mpi
        awk -f "$SAMPLER_PROGRAMS/check_table.awk" "$SOURCE_DIR/sampler/calls.table" \
            part=entries "$BUILD_DIR/generated/call_entries.h" part=prototypes <(prototypes) \
            part=exports <(nm -D --defined-only "$MPI_LIBRARY")
    done
}
