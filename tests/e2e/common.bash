# Helpers for every end-to-end test. run.sh sets PREFIX, BUILD_DIR, SOURCE_DIR and TEST_ROOT.
# MPI is "openmpi" or "mpich" throughout.

bats_require_minimum_version 1.5.0

# Under another name, since bats has a TEST_ROOT of its own.
export TEST_ROOT=$MPIPROF_TEST_ROOT
export SAMPLER=$PREFIX/lib/mpiprof/libmpiprof.so
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
# Ranks outnumber cores, so they must not spin.
export OMPI_MCA_mpi_yield_when_idle=1
# Probing for fabrics that are not there is most of a short job's time.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader,tcp

# build_program MPI SOURCE [FLAG...]: compiles tests/programs/SOURCE once, prints the program's path.
build_program() {
    local mpi=$1 source=$SOURCE_DIR/tests/programs/$2 compiler program
    shift 2
    case $source in
    *.c) compiler=mpicc ;;
    *.cpp) compiler=mpicxx ;;
    *) compiler=mpif90 ;;
    esac
    program=$TEST_ROOT/programs/$mpi-$(cksum <<<"$source $*" | cut -d' ' -f1)/$(basename "${source%.*}")
    if [[ ! -x $program ]]; then
        mkdir -p "${program%/*}"
        (cd "${program%/*}" && "$compiler.$mpi" -g -O2 -I"$PREFIX/include" -o "$program" "$source" "$@") >&2 ||
            return
    fi
    echo "$program"
}

# profile MPI RANKS SPEC RESULTS COMMAND...: runs COMMAND under mpirun and `mpiprof run`.
profile() {
    timeout -k 5 300 mpiprof run -p "$3" -o "$4" -- "mpirun.$1" -n "$2" "${@:5}"
}

# report_value RESULTS FILTER: prints what the jq FILTER gives for the JSON report.
report_value() {
    mpiprof report "$1" --format json | jq -rc "$2"
}

# report_holds RESULTS FILTER: fails, and shows the report, unless the jq FILTER gives true.
report_holds() {
    [[ $(report_value "$1" "$2") == true ]] && return
    echo "not true of the report: $2" >&2
    report_value "$1" . | cut -c1-6000 >&2
    return 1
}

# wait_until SECONDS COMMAND...: fails unless COMMAND succeeds within that time.
wait_until() {
    local deadline=$((SECONDS + $1))
    until "${@:2}"; do
        ((SECONDS < deadline)) || {
            echo "timed out waiting for: ${*:2}" >&2
            return 1
        }
        sleep 0.1
    done
}

# What a hypervisor has taken from all cores. perf's clocks count it as a task's, and CPU time does not.
stolen_seconds() {
    awk -v hz="$(getconf CLK_TCK)" '$1 == "cpu" { printf "%.2f\n", $9 / hz }' /proc/stat
}

# with_checksum: copies a job record from stdin, and gives it the right last line. gzip knows CRC-32.
with_checksum() {
    local text crc
    text=$(grep -v '^checksum=')
    read -r crc < <(gzip <<<"$text" | tail -c 8 | od -An -N4 -tx4 --endian=little)
    printf '%s\nchecksum=%s\n' "$text" "$crc"
}
