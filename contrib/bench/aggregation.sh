#!/bin/bash
# Aggregates made-up adaptive jobs of 128 ranks a node, and times `mpiprof report` on the result.
# The floor is `zstd -t` of the bundles plus compressing the report. Times are CPU seconds.
#
#   [TREE_NODES=300] contrib/bench/aggregation.sh [RANKS...]
# shellcheck source=contrib/bench/common.sh
source "$(dirname "$0")/common.sh"

# Prints the median of three runs. With FRESH set, each run starts without a report.
cpu_seconds() {
    for _ in 1 2 3; do
        [[ -z ${FRESH-} ]] || rm -f job/report.json.zst
        # GNU time cuts off at hundredths, which is much of the floor.
        local TIMEFORMAT='%3U %3S'
        { time /usr/bin/time -o peak -f %M "$@" >/dev/null; } 2>usage
        awk 'END { print $1 + $2 }' usage
    done | median
}

(($#)) || set -- 1000 10000 100000 1000000
printf '%9s %10s %8s %7s %8s %8s %8s %8s %8s\n' ranks aggregate floor ratio 'peak MB' text rank json csv
for ranks; do
    rm -rf job
    "$BUILD_DIR/generate-job" --ranks "$ranks" --load skewed --tree-nodes "${TREE_NODES-300}" job
    aggregate=$(FRESH=1 cpu_seconds mpiprof report job)
    peak=$(awk '{ print int($1 / 1000) }' peak)
    zstd -qdf job/report.json.zst -o report.json
    floor=$(awk "BEGIN { print $(cpu_seconds zstd -qt job/nodes/*) + $(cpu_seconds zstd -qc report.json) }")
    printf '%9d %10.2f %8.2f %7.1f %8d %8.2f %8.2f %8.2f %8.2f\n' "$ranks" "$aggregate" "$floor" \
        "$(awk "BEGIN { print ($floor > 0 ? $aggregate / $floor : 0) }")" "$peak" \
        "$(cpu_seconds mpiprof report job)" "$(cpu_seconds mpiprof report job --rank 1)" \
        "$(cpu_seconds mpiprof report job --format json)" \
        "$(cpu_seconds mpiprof report job --format csv --table per_rank)"
done
