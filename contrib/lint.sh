#!/bin/bash
# Runs the linters on all code, or on the given files.
#
#   [ANALYZER_NODES=225000] contrib/lint.sh BUILD_DIR [FILE...]
set -euo pipefail

build=$(readlink -f "${1:?usage: lint.sh BUILD_DIR [FILE...]}")
shift
cd "$(dirname "$(readlink -f "$0")")/.."
if (($#)); then files=("$@"); else mapfile -t files < <(git ls-files); fi
matching() { printf '%s\n' "${files[@]}" | grep -E "$1" || true; }

matching '\.(c|h|cpp)$' | xargs -r clang-format --dry-run -Werror
matching '\.(sh|bash|bats)$|^\.ci/run$' | xargs -r shellcheck -x
matching '\.py$' | xargs -r flake8 --max-line-length 100
if [[ -n $(matching '\.m?js$') ]]; then aggregator/html/lint.sh; fi

make -s -C "$build" lint-flags.txt
mapfile -t flags <"$build/lint-flags.txt"
for folder in $(mpicc.openmpi --showme:incdirs); do flags+=(-isystem "$folder"); done
# The analyzer does not know g_autofree, and takes such memory for leaked. It knows allocators by
# name, so GLib's get other names here. LeakSanitizer looks for their real leaks in the unit tests.
for allocator in g_{,try_}{malloc,malloc0,realloc}{,_n} g_memdup; do
    flags+=("-D$allocator=unseen_$allocator")
done
# Its search ends at a budget for each function; the default takes three times as long. Which paths
# fit into the budget goes by addresses, so they must be the same in every run.
flags+=(-Xclang -analyzer-config -Xclang "max-nodes=${ANALYZER_NODES:-40000}")
tidy() { setarch -R xargs -r -P "$(nproc)" -I{} clang-tidy --quiet {} -- "${flags[@]}" "$@"; }
{
    matching '\.c$' | tidy -std=gnu11
    matching '\.cpp$' | tidy -std=gnu++17 -DOMPI_SKIP_MPICXX
} 2> >(grep -v 'warnings\? generated\.$' >&2)
