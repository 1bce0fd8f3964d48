#!/bin/bash
# What each tool adds to Debian's LAMMPS and hpcc on two bound ranks, to a rank's start, end and
# memory, and to a process without MPI. Open MPI only, as the applications are built for it.
#
#   [ROUNDS=7] contrib/bench/applications.sh [NAME=/path/to/lib.so...]

# shellcheck source=contrib/bench/tools.sh
source "$(dirname "$0")/tools.sh"

# 256 atoms for 30,000 steps, and N=2000 on a 1x2 grid: both call MPI far more than most programs.
sed -e 's/block 0 10 0 10 0 10/block 0 4 0 4 0 4/' -e 's/^run.*/run 30000/' -e 's/^thermo.*/thermo 10000/' \
    /usr/share/lammps/examples/melt/in.melt >in.melt
sed -e 's/^1000 *Ns/2000 Ns/' -e 's/^2 *Ps/1 Ps/' /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
mpicc.openmpi -O2 -o fixed_costs "$BENCH/calls/fixed_costs.c"
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

# Rank 0's own lifetime: the launcher's start and the making of the report do not hold the job up.
# shellcheck disable=SC2016 # for the inner shell
timed=(bash -c 'start=$EPOCHREALTIME; "$@" >/dev/null; [[ $OMPI_COMM_WORLD_RANK != 0 ]] || echo "lived $start $EPOCHREALTIME"' -)
lifetime() {
    under "$2" 2 "${timed[@]}" "${@:3}" | awk -v row="$1 $2" '$1 == "lived" { print row, $3 - $2 }' >>figures
}

tools=(watched sampled trace "${PEERS[@]}")
for ((round = 0; round < ${ROUNDS:-7}; round++)); do
    for tool in none "${tools[@]}" EZTrace; do
        lifetime LAMMPS "$tool" lmp -in in.melt -log none
        lifetime hpcc "$tool" hpcc
    done
done
echo "Seconds, and what each tool adds:"
table percent "${tools[@]}" EZTrace

rm figures
for ((round = 0; round < 3 * ${ROUNDS:-7}; round++)); do
    for tool in none "${tools[@]}" EZTrace; do
        # shellcheck disable=SC2016 # for the inner shell
        under "$tool" 2 bash -c 'STARTED=$EPOCHREALTIME exec ./fixed_costs 300000' |
            awk -v tool="$tool" '/^(start|peak)_/ { print $1, tool, $2 }' >>figures
    done
done
for ((round = 0; round < ${ROUNDS:-7}; round++)); do
    for tool in none sampled "${PEERS[@]}"; do
        preload=${PRELOADS[$tool]:-}
        [[ $tool != sampled ]] || preload=$PREFIX/lib/mpiprof/libmpiprof.so
        start=$EPOCHREALTIME
        seq 1000 | LD_PRELOAD=$preload MPIPROF_PLAN=full MPIPROF_SCRATCH=$WORK/scratch PMI_RANK=0 xargs -n1 true >/dev/null
        awk -v tool="$tool" "BEGIN { print \"process_without_MPI_ms\", tool, $EPOCHREALTIME - $start }" >>figures
    done
done
echo
table added "${tools[@]}" EZTrace
