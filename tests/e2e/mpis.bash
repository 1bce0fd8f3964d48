# Builds and starts programs for any of the MPIs that the sampler is tested with: Debian's openmpi
# and mpich, and those of contrib/setup-mpis.sh: openmpi5, mpich5, standard (MPICH 5 through the
# MPI 5 ABI) and intel.

EXTRAS=${MPIPROF_TEST_EXTRAS:-${XDG_CACHE_HOME:-$HOME/.cache}/mpiprof-tests}
SAMPLER_PROGRAMS=$SOURCE_DIR/tests/programs/sampler

# need_extra NAME: skips the test unless contrib/setup-mpis.sh has fetched it.
need_extra() {
    [[ -e $EXTRAS/$1.done ]] || skip "needs $1 from contrib/setup-mpis.sh"
}

# use_mpi MPI: sets MPI, MPI_HOME (empty for Debian's), MPI_LIBRARY, MPI_INCLUDE and MPIRUN.
use_mpi() {
    MPI=$1 MPI_HOME=
    case $MPI in
    openmpi)
        MPI_INCLUDE=("$(mpicc.openmpi --showme:incdirs | cut -d' ' -f1)") MPIRUN=mpirun.openmpi
        MPI_LIBRARY=$(mpicc.openmpi -print-file-name=libmpi.so.40)
        ;;
    mpich)
        MPI_INCLUDE=("/usr/include/$(gcc -print-multiarch)/mpich") MPIRUN=mpirun.mpich
        MPI_LIBRARY=$(gcc -print-file-name=libmpich.so.12)
        ;;
    *)
        need_extra "${MPI/standard/mpich5}"
        MPI_HOME=$EXTRAS/${MPI/standard/mpich5}
        MPI_INCLUDE=("$MPI_HOME/include") MPI_LIBRARY=$MPI_HOME/lib/libmpi.so MPIRUN=$MPI_HOME/bin/mpiexec
        ;;
    esac
    MPI_INCLUDE=("-I${MPI_INCLUDE[0]}")
    case $MPI in
    standard) MPI_INCLUDE+=(-DMPI_ABI) MPI_LIBRARY=$MPI_HOME/lib/libmpi_abi.so ;;
    openmpi5) export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe PRTE_MCA_hwloc_default_binding_policy=none OMPI_MCA_btl=self,sm ;;
    intel)
        # Its run time comes without headers; it follows the ABI of Debian's MPICH.
        MPI_INCLUDE=("-I/usr/include/$(gcc -print-multiarch)/mpich")
        export I_MPI_ROOT=$MPI_HOME I_MPI_FABRICS=shm I_MPI_PIN=off I_MPI_THREAD_YIELD=2 I_MPI_HYDRA_BOOTSTRAP=fork
        ;;
    esac
}

# compile SOURCE [FLAG...]: builds a C or Fortran program of tests/programs/sampler, prints its path.
compile() {
    if [[ -z $MPI_HOME ]]; then
        build_program "$MPI" "sampler/$1" -D_GNU_SOURCE "${@:2}"
        return
    fi
    local program=$BATS_TEST_TMPDIR/${1%.*} compiler=gcc libraries=()
    if [[ $1 != *.c ]]; then
        compiler=$EXTRAS/gfortran/bin/x86_64-conda-linux-gnu-gfortran
        libraries=(-lmpifort)
        [[ $MPI == openmpi5 ]] && libraries=(-lmpi_usempif08 -lmpi_usempi_ignore_tkr -lmpi_mpifh)
    fi
    "$compiler" -g -O2 -D_GNU_SOURCE "${MPI_INCLUDE[@]}" -o "$program" "$SAMPLER_PROGRAMS/$1" "${@:2}" \
        -L"$MPI_HOME/lib" "${libraries[@]}" "$MPI_LIBRARY" -Wl,-rpath,"$MPI_HOME/lib" -Wl,--allow-shlib-undefined >&2 &&
        echo "$program"
}

# launch RANKS SPEC COMMAND...: profiles COMMAND into $RESULTS.
launch() {
    RESULTS=$(mktemp -u "$BATS_TEST_TMPDIR/results.XXXXXX")
    timeout -k 5 300 mpiprof run -p "$2" -o "$RESULTS" -- "$MPIRUN" -n "$1" "${@:3}" </dev/null
}

holds() {
    report_holds "$RESULTS" "def call(\$name): .calls[] | select(.name == \$name); $1"
}

# Sums the programs' own "call" and "pair" lines into the form that `reported` prints.
expected() {
    awk '{ key = $1 == "call" ? $1 " " $2 : $1 " " $2 " " $3; count[key]++
           if ($1 == "call") { first[key] += $3; second[key] += $4 } else first[key] += $4 }
         END { for (key in count) printf "%s %d %.0f %.0f\n", key, count[key], first[key], second[key] }' \
        "$BATS_TEST_TMPDIR"/expected.* | sort
}

reported() {
    report_value "$RESULTS" '.runs[] |
        (.calls[] | "call \(.name) \(.count) \(.bytes_sent) \(.bytes_received)"),
        (.pairs[] | "pair \(.from) \(.to) \(.messages) \(.bytes) 0")' | sort
}

needs_no_glibc_after_2_17() {
    [[ $({ objdump -T "$1" | grep -o 'GLIBC_[0-9.]*'; echo GLIBC_2.17; } | sort -V | tail -1) == GLIBC_2.17 ]] &&
        ! objdump -p "$1" | grep GLIBC_ABI_
}
