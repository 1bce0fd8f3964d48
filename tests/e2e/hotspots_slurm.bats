#!/usr/bin/env bats
# CPU hotspots under Slurm, as an unprivileged user.

load common
load cluster
load hotspots

setup_file() {
    cluster_up 2
    cat >coupled.conf <<END
0-1 $(build_program openmpi hot_shares.c) 10
2 $(build_program openmpi hot_mesh.cpp) 10
3 $(build_program openmpi hot_flux.f90 -fno-inline) 10
END
    job_srun -N2 -n4 --mpi=pmix --mpiprof=full,hz=250 --multi-prog coupled.conf
    wait_for_report
    export COUPLED=$RESULTS
}

setup() {
    cd "$WORK" || return
}

teardown_file() {
    cluster_down
}

# hottest_of EXECUTABLE FUNCTION FILE TEXT: most of its time is there, on the line that holds TEXT.
hottest_of() {
    hot_holds "$COUPLED" ".cpu_profile.executables[] | select(.name == \"$1\") | .hotspots[0]
        | .function == \"$2\" and (.file | endswith(\"/$3\")) and .line == $(line_of "$3" "$4")"
}

@test "MPMD: the C executable has a profile of its own" {
    hottest_of hot_shares heavy hot_shares.c "the hottest line"
}

@test "MPMD: C++ names are readable" {
    hottest_of hot_mesh "mesh::Smoother<double>::sweep" hot_mesh.cpp "C++ hot line"
}

@test "MPMD: a Fortran module's name is readable, and included code is charged to its file" {
    hottest_of hot_flux physics::flux hot_flux.inc "Fortran hot line"
}

@test "MPMD: the run's profile holds all three, and --exe shows one" {
    hot_holds "$COUPLED" '.cpu_profile.ranks == 4 and row("physics::flux").spread.min > 0.3
        and ([.cpu_profile.tree.nodes[] | select(.[0] == 0)] | length == 3)'
    run -0 mpiprof report "$COUPLED" --exe hot_flux
    [[ ${output#*Hotspots} == *physics::flux* && ${output#*Hotspots} != *Smoother* ]]
}

@test "all OpenMP threads of a hybrid triad are sampled" {
    stolen_before=$(stolen_seconds)
    job_srun -N2 -n2 --mpi=pmix --mpiprof=full,hz=250 \
        "$(build_program openmpi hot_triad.c -fopenmp)" >seconds
    wait_for_report
    truth=$(jq -s add seconds)
    # One thread would give a third. A thread is found a moment after it starts.
    hot_holds "$RESULTS" "(.cpu_profile.lost_samples / 250) as \$lost | row(\"triad\")
        | .self_share > 0.85 and \$lost < 0.3 * $truth and .self_seconds + \$lost > 0.7 * $truth
        and .self_seconds < 1.05 * ($truth + $(stolen_seconds) - $stolen_before)"
}
