#!/bin/bash
# What each tool adds to Debian's applications for one MPI, on two bound ranks.
#
#   [MPI=mpich] [ROUNDS=7] [ONLY='LAMMPS hpcc'] [TOOLS='sampled trace'] \
#       contrib/bench/applications.sh [NAME=/path/to/lib.so...]

# shellcheck source=contrib/bench/tools.sh
source "$(dirname "$0")/tools.sh"
# shellcheck source=contrib/bench/debian_applications.sh
source "$BENCH/debian_applications.sh"

# 256 atoms for 30,000 steps, and N=2000 on a 1x2 grid: both call MPI far more than most programs.
sed -e 's/block 0 10 0 10 0 10/block 0 4 0 4 0 4/' -e 's/^run.*/run 30000/' -e 's/^thermo.*/thermo 10000/' \
    /usr/share/lammps/examples/melt/in.melt >in.melt
sed -e 's/^1000 *Ns/2000 Ns/' -e 's/^2 *Ps/1 Ps/' /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
offer LAMMPS openmpi lmp -in in.melt -log none
offer hpcc openmpi hpcc

# Rank 0's own lifetime: the launcher's start and the making of the report do not hold the job up.
# Quantum ESPRESSO fails if its output is /dev/null.
# shellcheck disable=SC2016 # for the inner shell
timed=(bash -c 'start=$EPOCHREALTIME; "$@" >>output; ((${OMPI_COMM_WORLD_RANK:-$PMI_RANK})) || echo "lived $start $EPOCHREALTIME"' -)

read -ra tools <<<"${TOOLS:-watched sampled trace EZTrace} ${PEERS[*]}"
for ((round = 0; round < ${ROUNDS:-7}; round++)); do
    for name in ${ONLY:-${!APPLICATIONS[@]}}; do
        read -r launcher _ _ program <<<"${APPLICATIONS[$name]}"
        [[ $launcher == "mpirun.$MPI" ]] || continue
        for tool in $(shuf -e none "${tools[@]}"); do
            # shellcheck disable=SC2086 # a command line
            under "$tool" 2 "${timed[@]}" $program |
                awk -v row="$name $tool" '$1 == "lived" { print row, $3 - $2 }' >>figures
        done
    done
done
echo "Seconds, and what each tool adds:"
table percent "${tools[@]}"
