#!/bin/bash
# Aggregates made-up adaptive jobs of 128 ranks a node, with small call trees and with large ones.
# The floor is `zstd -t` of the bundles plus compressing the report. Times are CPU seconds; the
# aggregation's include report.html and the text report.
#
#   [TREE_NODES="300 4100"] [ROUNDS=3] contrib/bench/aggregation.sh [RANKS...]
# shellcheck source=contrib/bench/common.sh
source "$(dirname "$0")/common.sh"

cpu_seconds() {
    # GNU time cuts off at hundredths, which is much of the floor.
    local TIMEFORMAT='%3U %3S'
    { time "$@" >/dev/null; } 2>usage
    awk 'END { print $1 + $2 }' usage
}

# Prints the aggregation's seconds and the floor's, which run in turns.
measure_round() {
    rm -f job/report.json.zst
    cpu_seconds /usr/bin/time -o peak -f %M mpiprof report job
    zstd -qdf job/report.json.zst -o report.json
    cpu_seconds zstd -qt job/nodes/*
    cpu_seconds zstd -qc report.json
}

(($#)) || set -- 1000 10000 100000 1000000
printf '%9s %10s %10s %8s %7s %8s\n' ranks 'tree nodes' aggregate floor ratio 'peak MB'
for ranks; do
    for tree_nodes in ${TREE_NODES-300 4100}; do
        rm -rf job
        "$BUILD_DIR/generate-job" --ranks "$ranks" --load skewed --tree-nodes "$tree_nodes" job
        for ((round = 0; round < ${ROUNDS-3}; round++)); do
            measure_round | paste -s
        done >rounds
        aggregate=$(cut -f1 rounds | median)
        floor=$(awk '{ print $2 + $3 }' rounds | median)
        printf '%9d %10d %10.2f %8.2f %7.1f %8d\n' "$ranks" "$tree_nodes" "$aggregate" "$floor" \
            "$(awk "BEGIN { print ($floor > 0 ? $aggregate / $floor : 0) }")" $(($(cat peak) / 1000))
    done
done
