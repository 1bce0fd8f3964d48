# shellcheck shell=bash
# What demo.sh and test.sh share: installing Debian's packages, and building in ./build.

SOURCE_DIR=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
BUILD_DIR=$SOURCE_DIR/build
PATH=$PATH:/usr/sbin:/sbin

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# missing_packages PURPOSE...
missing_packages() {
    local purpose packages package
    while read -r purpose packages; do
        [[ " $* " == *" $purpose "* ]] || continue
        for package in $packages; do
            [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) == ?i* ]] ||
                echo "$package"
        done
    done <"$SOURCE_DIR/contrib/packages.txt"
}

# Debian starts a daemon when it installs it, and again at every boot, with the machine's own
# configuration. The private cluster needs only the programs.
install_without_daemons() (
    veto=/usr/sbin/policy-rc.d
    if [[ ! -e $veto ]]; then
        trap 'as_root rm -f "$veto"' EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$veto"
    fi
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        --no-remove "$@" >"$BUILD_DIR/apt.log" || die "installing failed: see $BUILD_DIR/apt.log"
    for package; do
        if [[ $package =~ ^(slurmctld|slurmd|slurmdbd|munge)$ ]] && command -v systemctl >/dev/null; then
            as_root systemctl -q disable "$package" || true
        fi
    done
)

# install_packages PURPOSE...: installs those of contrib/packages.txt that are missing.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian: going on, in the hope that all of contrib/packages.txt is there."
        return
    fi
    local missing changes
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) || return 0
    echo "Installing: ${missing[*]}"
    mkdir -p "$BUILD_DIR"
    as_root apt-get update -qq
    changes=$(apt-get install --simulate --no-install-recommends "${missing[@]}")
    if grep -E '^(Inst [^ ]*(slurm|munge)[^ ]* \[|Remv )' <<<"$changes"; then
        die "that would change packages of this machine's own Slurm; install them as you see fit"
    fi
    install_without_daemons "${missing[@]}"
}

# build [CONFIGURE_OPTION]: an earlier build is reused if it was configured with that option.
build() {
    echo "Building in $BUILD_DIR"
    mkdir -p "$BUILD_DIR"
    (
        cd "$BUILD_DIR"
        [[ -x ../configure ]] || autoreconf --install .. || exit
        if [[ ! -f Makefile || $(./config.status --config) != *"${1:-}"* ]]; then
            ../configure "$@" && make clean || exit
        fi
        make -j"$(nproc)"
    ) >"$BUILD_DIR/build.log" 2>&1 && return
    tail -n 40 "$BUILD_DIR/build.log" >&2
    return 1
}
