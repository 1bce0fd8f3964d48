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
