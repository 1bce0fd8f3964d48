# shellcheck shell=bash disable=SC2034 # APPLICATIONS is for the script that sources this
# Sourced after common.sh: short two-rank inputs for further Debian applications. It writes them to
# the current folder, and fills APPLICATIONS with the command line of each that is installed.
#
# Packages: gromacs quantum-espresso quantum-espresso-data nwchem-openmpi nwchem-mpich
#           scalapack-mpi-test netpipe-mpich2
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 GMX_MAXBACKUP=-1
declare -A APPLICATIONS

# offer NAME MPI PROGRAM [ARGUMENT...]
offer() {
    if command -v "$3" >/dev/null; then
        APPLICATIONS[$1]="mpirun.$2 -n 2 ${*:3}"
    else
        echo "$1 is left out: $3 is not installed" >&2
    fi
}

if command -v gmx_mpi >/dev/null; then
    printf '%s\n' '#include "oplsaa.ff/forcefield.itp"' '#include "oplsaa.ff/spce.itp"' \
        '[ system ]' water '[ molecules ]' >topol.top
    printf '%s\n' 'nsteps = 1000' 'dt = 0.001' 'coulombtype = PME' >grompp.mdp
    gmx solvate -cs spc216.gro -box 3 3 3 -o conf.gro -p topol.top &>gromacs.log
    gmx grompp -maxwarn 2 &>>gromacs.log
fi
offer gromacs openmpi gmx_mpi mdrun -ntomp 1 -notunepme

cat >silicon.in <<'END'
&control calculation='scf', pseudo_dir='/usr/share/espresso/pseudo', outdir='.' /
&system ibrav=2, celldm(1)=10.2, nat=2, ntyp=1, ecutwfc=50 /
&electrons conv_thr=1d-10 /
ATOMIC_SPECIES
Si 28.086 Si.pz-vbc.UPF
ATOMIC_POSITIONS alat
Si 0 0 0
Si 0.25 0.25 0.25
K_POINTS automatic
6 6 6 1 1 1
END
offer espresso openmpi pw.x -in silicon.in

cat >water.nw <<'END'
geometry
  O 0 0 0
  H 0 0.757 0.587
  H 0 -0.757 0.587
end
basis
  * library aug-cc-pvtz
end
task dft energy
END

# Its memory is fixed at build time, so: ten matrices, each with five block sizes, on a 1x2 grid.
sizes=$(seq -s ' ' 300 20 480)
printf '%s\n' "'LU'" "'MPI'" "'LU.out'" 6 10 "$sizes" "$sizes" 5 '2 4 8 16 32' \
    1 1 1 1 1 1 2 1.0 T >LU.dat

for mpi in openmpi mpich; do
    offer "nwchem-$mpi" $mpi "nwchem.$mpi" water.nw
    offer "scalapack-$mpi" $mpi "/usr/lib/$(uname -m)-linux-gnu/scalapack/$mpi-tests/xdlu"
done
offer netpipe-mpich mpich NPmpich2 -u 65536 -n 2000 -p 0
