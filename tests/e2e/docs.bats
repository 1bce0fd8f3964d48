#!/usr/bin/env bats
# The examples in the manual run, and its links lead somewhere.

load common
load cluster

# blocks LANGUAGE PAGE
blocks() {
    awk -v start="\`\`\`$1" '$0 == start { inside = 1; next } /^```/ { inside = 0 } inside' "$2"
}

setup_file() {
    cluster_up 2
    export SLURM_MPI_TYPE=pmix SLURM_NTASKS=2
    sed 's/STEPS = 200/STEPS = 10/' "$SOURCE_DIR/contrib/imbalance.c" >app.c
    mpicc.openmpi -g -O2 -o app app.c
    job_srun --mpiprof=full,trace ./app
    wait_for_report
}

teardown_file() {
    cluster_down
}

@test "the commands in each page's examples succeed" {
    ran=0
    for page in "$SOURCE_DIR"/README.md "$SOURCE_DIR"/docs/*.md; do
        folder=$WORK/$(basename "$page" .md)
        mkdir -m 777 "$folder"
        cd "$folder"
        install -m 644 "$WORK/app.c" "$RESULTS/report.json.zst" .
        cp "$WORK/app" .
        lstopo-no-graphics node.xml
        blocks yaml "$SOURCE_DIR/docs/policy.md" | sed '/^retention/q' >policy.yaml
        # doctor judges, and mails from, the real machine; its own tests give it a made-up one.
        mapfile -t commands < <(blocks sh "$page" | grep -E '^(mpi|srun|zstdcat)' | grep -v 'mpiprof doctor' |
            sed -E "s/\b(JOB|A|B)\b/$JOB/g")
        for command in "${commands[@]}"; do
            echo "${page##*/}: $command"
            [[ $command != *"-o results"* ]] || rm -rf results
            as_user timeout 300 bash -o pipefail -c "$command" >output </dev/null 3>&-
            ran=$((ran + 1))
        done
    done
    ((ran > 30))
}

@test "each example of a policy is valid" {
    cd "$BATS_TEST_TMPDIR"
    for page in "$SOURCE_DIR"/docs/*.md; do blocks yaml "$page"; done |
        awk '/^version:/ { number++ } { print >("policy." number) }'
    [[ -s policy.3 ]]
    for policy in policy.*; do MPIPROF_POLICY=$PWD/$policy mpiprof policy check; done
}

@test "the examples of an event file and of a query do what the text says" {
    cd "$BATS_TEST_TMPDIR"
    blocks ini "$SOURCE_DIR/docs/counters.md" >zen6.events
    lstopo-no-graphics -i 'package:1 core:2 pu:1' node.xml
    for attribute in CPUVendor=AuthenticAMD CPUFamilyNumber=26 CPUModelNumber=80; do
        hwloc-annotate node.xml node.xml package:all info "${attribute%=*}" "${attribute#*=}"
    done
    [[ $(MPIPROF_EVENTS=$PWD mpiprof counters --topology node.xml) == *'Zen 6'*tlb_miss_rate* ]]

    as_user mpiprof timeline "$JOB" -o "$WORK/example.db"
    [[ $(blocks sql "$SOURCE_DIR/docs/tracing.md" | sqlite3 "$WORK/example.db") == *'MPI_Allreduce|main|'* ]]
}

@test "the examples of regions name one, in C and in Fortran" {
    cd "$BATS_TEST_TMPDIR"
    local page=$SOURCE_DIR/docs/mpi-coverage.md
    {
        echo '#include <mpi.h>'
        blocks c "$page" | grep '^#'
        echo 'void solve(void) { MPI_Barrier(MPI_COMM_WORLD); }'
        echo "int main(void) { MPI_Init(0, 0); $(blocks c "$page" | grep -v '^#') return MPI_Finalize(); }"
    } >example.c
    {
        printf '%s\n' 'program example' 'use mpi_f08' 'call MPI_Init()'
        blocks fortran "$page" | sed 's/^contains/call MPI_Finalize()\n&/'
        printf '%s\n' 'subroutine solve()' 'call MPI_Barrier(MPI_COMM_WORLD)' 'end subroutine' 'end program'
    } >example.f90
    mpicc.openmpi -I"$PREFIX/include" -o "$WORK/regions-c" example.c
    mpif90.openmpi -I"$PREFIX/include" -o "$WORK/regions-fortran" example.f90
    cd "$WORK"
    for language in c fortran; do
        job_srun --mpiprof=full "./regions-$language"
        wait_for_report
        report_holds "$RESULTS" 'any(.runs[0].regions[]; .path == "solve")'
    done
}

@test "every link within the manual leads to a file, and to a heading in it" {
    for page in "$SOURCE_DIR"/README.md "$SOURCE_DIR"/docs/*.md; do
        while IFS='#' read -r file anchor; do
            target=${page%/*}/${file:-${page##*/}}
            echo "${page##*/}: $file#$anchor"
            [[ -e $target ]]
            [[ -z $anchor ]] ||
                sed -n 's/^#* //p' "$target" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-' | grep -cx -- "$anchor"
        done < <(grep -oE '\]\([^):]+\)' "$page" | tr -d '()]')
    done
}

@test "every command and option that the manual's text names exists" {
    checked=0
    # shellcheck disable=SC2016
    while read -r _ command words; do
        echo "mpiprof $command $words"
        action=()
        [[ $command != policy || -z $words ]] || action=("${words%% *}")
        help=$(mpiprof "$command" "${action[@]}" --help)
        for word in ${words%% -- *}; do
            [[ $word != -?* || $help == *" $word"[,=\ ]* ]]
        done
        checked=$((checked + 1))
    done < <(grep -ohE '`mpiprof [a-z][^`]*' "$SOURCE_DIR"/{README.md,NEWS} "$SOURCE_DIR"/docs/*.md | sort -u)
    ((checked > 20))
}
