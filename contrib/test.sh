#!/bin/bash
# From a fresh Debian to a verdict: installs what is needed, builds with warnings as errors, and runs
# the unit and end-to-end tests. The last line counts them. Tests that need two users or nodes of
# their own are skipped unless it is run by root.
set -euo pipefail
# shellcheck source=contrib/setup.sh
source "$(dirname "$(readlink -f "$0")")/setup.sh"

passed=0 failed=0 skipped=0

conclude() {
    echo "$passed passed, $failed failed, $skipped skipped"
    exit $((failed > 0))
}

# count STATUS RAN FAILED SKIPPED: a runner that fails without naming a test counts as one failure.
count() {
    passed=$((passed + $2 - $3 - $4))
    failed=$((failed + ($3 == 0 && $1 != 0 ? 1 : $3)))
    skipped=$((skipped + $4))
}

# Each Check program ends its log with its own counts.
run_unit_tests() {
    local status=0 counts
    rm -f "$BUILD_DIR"/*-tests.log
    make -s -j"$(nproc)" -C "$BUILD_DIR" check >"$BUILD_DIR/check.log" 2>&1 || status=$?
    ((status == 0)) || tail -n 80 "$BUILD_DIR/check.log" "$BUILD_DIR/test-suite.log" || true
    read -ra counts < <(cat "$BUILD_DIR"/*-tests.log |
        awk '/^[0-9]+%: Checks:/ { ran += $3; failed += $5 + $7 } END { print ran + 0, failed + 0 }')
    echo "Unit tests: ${counts[0]} ran, ${counts[1]} failed"
    count $((status != 0 || counts[0] == 0)) "${counts[@]}" 0
}

run_end_to_end_tests() {
    local status=0 log=$BUILD_DIR/e2e.log
    "$SOURCE_DIR/tests/e2e/run.sh" "$BUILD_DIR" 2>&1 | tee "$log" || status=$?
    count "$status" "$(grep -cE '^(not )?ok ' "$log")" "$(grep -c '^not ok ' "$log")" \
        "$(grep -c '^ok .* # skip' "$log")"
}

install_packages demo tests
if [[ -x $SOURCE_DIR/contrib/setup-mpis.sh ]]; then
    "$SOURCE_DIR/contrib/setup-mpis.sh" || echo "Going on without the newer MPIs."
fi
if build --enable-werror; then
    run_unit_tests
    run_end_to_end_tests
else
    count 1 0 0 0
fi
conclude
