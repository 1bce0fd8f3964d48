#!/bin/bash
# Installs the build into a throwaway prefix and runs the end-to-end tests against it.
#
#   tests/e2e/run.sh BUILD_DIR [BATS_OPTION...] [FILE.bats...]     (default: every file)
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
BUILD_DIR=$(readlink -f "${1:?usage: run.sh BUILD_DIR [FILE.bats...]}")
shift
[[ $* == *.bats* ]] || set -- "$@" "$here"

# Short, since sockets live in it, and open to the unprivileged users that run jobs.
TEST_ROOT=$(mktemp -d /tmp/mpiprof.XXXXXX)
trap 'rm -rf "$TEST_ROOT"' EXIT
umask 022
chmod 755 "$TEST_ROOT"

make -s -C "$BUILD_DIR" install DESTDIR="$TEST_ROOT/root" >"$TEST_ROOT/install.log"
PREFIX=$(dirname "$(dirname "$(find "$TEST_ROOT/root" -path '*/bin/mpiprof')")")
SOURCE_DIR=$(dirname "$(dirname "$here")")
export BUILD_DIR PREFIX SOURCE_DIR MPIPROF_TEST_ROOT=$TEST_ROOT PATH=$PREFIX/bin:$PATH
bats --tap --print-output-on-failure "$@"
