# shellcheck shell=bash
# Sourced by the benchmarks. Installs the build (BUILD_DIR, by default ./build) into a work folder
# that is removed at the end, puts it on PATH, and changes to that folder.
set -euo pipefail

BENCH=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
SOURCE_DIR=$(dirname "$(dirname "$BENCH")")
BUILD_DIR=$(readlink -f "${BUILD_DIR:-$SOURCE_DIR/build}")
WORK=$(mktemp -d /tmp/mpiprof-bench.XXXXXX)
trap 'rm -rf "$WORK"' EXIT
chmod 755 "$WORK"

make -s -C "$BUILD_DIR" install DESTDIR="$WORK/root" >/dev/null
PREFIX=$(dirname "$(dirname "$(find "$WORK/root" -path '*/bin/mpiprof')")")
export PREFIX PATH=$PREFIX/bin:$PATH
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
cd "$WORK"

# Prints the median of the numbers on stdin.
median() {
    sort -g | awk '{ value[NR] = $1 } END { print (value[int((NR + 1) / 2)] + value[int(NR / 2) + 1]) / 2 }'
}
