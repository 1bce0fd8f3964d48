#!/bin/bash
# Fetches what the portability tests need beyond the system's packages, into the user's cache:
# newer MPIs and RHEL 8's compiler and libraries from conda-forge (with micromamba), and Debian's
# Check, MPICH and libpfm for aarch64. What cannot be had is left out, and its tests skip.
set -uo pipefail

extras=${MPIPROF_TEST_EXTRAS:-${XDG_CACHE_HOME:-$HOME/.cache}/mpiprof-tests}
mkdir -p "$extras"

# provide NAME COMMAND...: runs COMMAND unless it succeeded before.
provide() {
    local name=$1
    [[ -e $extras/$name.done ]] && return
    rm -rf "${extras:?}/$name"
    if "${@:2}" >"$extras/$name.log" 2>&1; then
        touch "$extras/$name.done"
    else
        echo "setup-mpis.sh: no $name; its tests will skip (see $extras/$name.log)" >&2
    fi
}

from_conda() {
    provide "$1" micromamba create -q -y -p "$extras/$1" --override-channels -c conda-forge "${@:2}"
}

# With package lists of its own, so that the system gains no architecture.
unpack_arm64() (
    mkdir -p "$extras"/arm64/{lists,cache/archives}/partial && cd "$extras/arm64" && touch status || exit
    options=(-o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State::lists=$PWD/lists"
        -o "Dir::State::status=$PWD/status" -o "Dir::Cache=$PWD/cache" -o "Dir::Cache::archives=$PWD/cache/archives"
        -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1)
    apt-get "${options[@]}" update &&
        apt-get "${options[@]}" install -y --download-only --no-install-recommends check libmpich12 libpfm4 &&
        for package in cache/archives/*.deb; do dpkg-deb -x "$package" . || exit; done &&
        rm -r cache lists
)

from_conda openmpi5 'openmpi=5'
from_conda mpich5 'mpich=5'
from_conda intel impi_rt
# The modules of those MPIs are in the format of this compiler.
from_conda gfortran 'gfortran_impl_linux-64=15'
from_conda glibc228 'sysroot_linux-64=2.28'
from_conda gcc8 {gcc_impl,libgcc-devel}_linux-64=8.5 --no-deps
from_conda rhel8-libraries sqlite=3.26 zstd=1.4.4 yaml=0.1.7 elfutils=0.176 --no-deps
provide arm64 unpack_arm64
