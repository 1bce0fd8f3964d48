#!/usr/bin/env bats
# `mpiprof policy`, as an administrator uses it.

load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    EXAMPLES=$PREFIX/share/mpiprof/policies
    echo 'version: 1' >empty.yaml
    export MPIPROF_POLICY=$PWD/empty.yaml
}

@test "the installed example policies and those in the manual are valid" {
    awk '/^```/ { out = /yaml/ ? "manual" ++n ".yaml" : ""; next } out { print >out }' \
        "$SOURCE_DIR"/docs/{policy,mail}.md
    for file in "$EXAMPLES"/{opt-in,always-on,benchmark}.yaml manual{1,2,3}.yaml; do
        run -0 mpiprof policy check "$file"
        [[ ${lines[0]} == 'The policy is valid.' ]]
    done
}

@test "a bad policy is named by file, line and key" {
    printf 'version: 1\r\nlimits:\r\n  max_sampled_rank: 4\r\n' >bad.yaml
    run -1 mpiprof policy check bad.yaml
    [[ $output == "mpiprof: bad.yaml:3: limits.max_sampled_rank: "*"'max_sampled_ranks'?)" ]]
}

@test "ranks prints the chosen ranks, one a line" {
    [[ $(mpiprof policy ranks -n 96 | wc -l) == 79 ]]
    [[ $(mpiprof policy ranks -n 2000000 -p ratio=0.07 | wc -l) == 1400 ]]
    [[ $(mpiprof policy ranks -n 8 -p ranks=6-9+1 | xargs) == '1 6 7' ]]
    [[ $(mpiprof policy ranks -n 999 -p seed=job -j 5) == "$(mpiprof policy ranks -n 999 -p seed=5)" ]]
    [[ $(mpiprof policy ranks -n 999 -p seed=6) != "$(mpiprof policy ranks -n 999 -p seed=5)" ]]
    [[ $(mpiprof policy ranks --policy "$EXAMPLES/opt-in.yaml" -n 5000 -p deep | wc -l) == 4096 ]]
    run -1 mpiprof policy ranks -n 8 -p ratio=200
    [[ $output == *'0 to 100'*'Valid words'* ]]
    run -2 mpiprof policy ranks -n 0
}

@test "explain says that a rule on a path waits for the program's own" {
    printf '%s\n' 'version: 1' 'rules: [{match: {executable: /opt/*}, use: full}]' >"$BATS_TEST_TMPDIR/policy"
    run -0 mpiprof policy explain --policy "$BATS_TEST_TMPDIR/policy" --executable solver
    [[ ${lines[0]} == *"each process checks it" ]]
}

@test "explain shows the rule and the plan" {
    run -0 mpiprof policy explain --policy "$EXAMPLES/benchmark.yaml" \
        --partition benchmark -N 32 -n 4096 -p off
    [[ ${lines[0]} == *"no match on 'name'" && ${lines[1]} == *"no match on 'max_tasks'" ]]
    [[ $output =~ plan\ +adaptive && $output == *'rule 3 (line 22) locks'*'whatever the user asks'* ]]
    run -0 mpiprof policy explain --policy "$EXAMPLES/always-on.yaml" -N 2 -n 96 -j 7
    [[ $output == *'adaptive,seed=7'*'79 of 96 ranks'*'leave alone gdb'* ]]
}
