#!/usr/bin/env bats
# Debian's applications give the same results with and without mpiprof, with everything on.

load common
load mpis

# unchanged RESULT_FUNCTION COMMAND...
unchanged() {
    command -v "$2" >/dev/null || skip "needs $2"
    use_mpi openmpi
    export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
    timeout 600 "$MPIRUN" -n 2 "${@:2}" </dev/null >output
    "$1" >without
    launch 2 full,trace,backtrace "${@:2}" >output
    "$1" >with
    [[ $(wc -l <with) -ge 3 ]]
    diff without with
    holds '.runs | length == 1 and .[0].complete'
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

@test "LAMMPS (C++)" {
    thermodynamics() { sed -n '/^ *Step/,/^Loop/p' output | grep -v ^Loop; }
    unchanged thermodynamics lmp -in /usr/share/lammps/examples/melt/in.melt -log none
    holds 'any(.runs[0].sites[]; .function | startswith("LAMMPS_NS::CommBrick::"))'
}

@test "hpcc (C)" {
    sed -e 's/^1000 *Ns/300 Ns/' -e 's/^2 *Ps/1 Ps/' /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
    residuals() {
        grep -E '^(Success|HPL_(Rnorm|Anorm|Xnorm|Bnorm)\w*|PTRANS_residual|MPIRandomAccess\w*_Errors)=' hpccoutf.txt
        rm hpccoutf.txt
    }
    unchanged residuals hpcc
    grep -qx Success=1 with
}

@test "Elk (Fortran)" {
    cat >elk.in <<'EOF'
tasks
  0

maxscl
  3

avec
  5.13 5.13 0.00
  5.13 0.00 5.13
  0.00 5.13 5.13

sppath
  '/usr/share/elk-lapw/species/'

atoms
  1
  'Si.in'
  2
  0.00 0.00 0.00
  0.25 0.25 0.25

ngridk
  2 2 2
EOF
    energies() { cat TOTENERGY.OUT && rm ./*.OUT; }
    unchanged energies elk-lapw
    holds '.runs[0] | call("MPI_Allreduce").bytes_sent > 0 and all(.sites[]; .module | endswith("elk-lapw"))'
}
