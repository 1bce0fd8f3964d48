#!/usr/bin/env bats
# An installed tree: moved, cut down for compute nodes, and with its module, completion and pages.
# contrib/packaging/try.sh runs the tests tagged "package" on the packages, with PACKAGED set.
# shellcheck disable=SC2030,SC2031 # a test's PREFIX is meant to be its own

load common
load cluster

setup_file() {
    export MOVED=$PREFIX
    [[ -z ${PACKAGED:-} ]] || return 0
    MOVED=$TEST_ROOT/moved/mpiprof+0.1@site
    mkdir "$TEST_ROOT/moved"
    cp -r "$PREFIX" "$MOVED"
}

teardown() {
    if [[ -n ${CLUSTER:-} ]]; then cluster_down; fi
}

# Runs a job with the plugin of $PREFIX, which must leave a bundle from each node.
main_job() {
    cluster_up 2
    job_srun -N2 -n4 --mpi=pmix --mpiprof=adaptive "$(build_program openmpi hot_shares.c)" 2
    wait_for_job
}

report_is_whole() {
    as_user mpiprof report "$JOB" --format json | jq -e '.runs[0] | .complete and .nodes == 2
        and any(.calls[]; .name == "MPI_Barrier" and .count == 8)
        and any(.hotspots[]; .function == "heavy")'
}

commands() {
    mpiprof --help | sed -nE 's/^  ([a-z]+) .*/\1/p'
}

# options COMMAND [ACTION]
options() {
    mpiprof "$@" --help | grep -oE '^ +(-., )?--[a-z-]+' | grep -oE -- '--.*'
}

# configure_here OPTION...
configure_here() {
    cd "$BATS_TEST_TMPDIR" && "$SOURCE_DIR/configure" "$@"
}

# completions WORD...: what the shell offers for the last word.
completions() {
    # shellcheck source=/dev/null
    source "$PREFIX/share/bash-completion/completions/mpiprof"
    COMP_WORDS=(mpiprof "$@") COMP_CWORD=$#
    _mpiprof mpiprof "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "${COMPREPLY[*]}"
}

# bats test_tags=package
@test "the main job runs from a copy of the installed tree" {
    PREFIX=$MOVED
    PATH=$PREFIX/bin:$PATH
    main_job
    wait_for_report
    report_is_whole
    run as_admin mpiprof doctor
    grep -E '^ok +files' <<<"$output"
    grep -E '^ok +plugin' <<<"$output"
}

@test "compute nodes need no command" {
    mkdir "$TEST_ROOT/node-only"
    (cd "$MOVED" && cp -r --parents lib share/mpiprof/events "$TEST_ROOT/node-only")
    PREFIX=$TEST_ROOT/node-only
    main_job
    wait_until 120 report_is_whole
    run -1 grep -iE 'gmime|sqlite|jansson|libmpi\.' <<<"$(ldd "$PREFIX"/lib/mpiprof/*)"
}

@test "the environment module finds a moved tree, also through a link" {
    [[ -r /usr/share/modules/init/bash ]] || skip "Environment Modules is not installed"
    mkdir "$BATS_TEST_TMPDIR/mpiprof"
    ln -s "$MOVED/share/modulefiles/mpiprof" "$BATS_TEST_TMPDIR/mpiprof/1"
    for folder in "$MOVED/share/modulefiles" "$BATS_TEST_TMPDIR"; do
        run -0 bash -c "source /usr/share/modules/init/bash
            module use '$folder' && module load mpiprof && command -v mpiprof"
        [[ $output == "$MOVED/bin/mpiprof" ]]
    done
    # shellcheck disable=SC2016
    MANPATH=/usr/share/man run -0 bash -c 'source /usr/share/modules/init/bash
        module use "$MOVED/share/modulefiles" && module load mpiprof &&
        ls "${CPATH%%:*}/mpiprof.h" && echo "$MANPATH"'
    [[ ${lines[1]} == "$MOVED/share/man:"*/usr/share/man* ]]
}

@test "completion offers commands, actions, options and their values" {
    [[ $(completions rep) == report ]]
    [[ $(completions policy '') == "check explain ranks" ]]
    [[ $(completions policy explain --part) == --partition ]]
    [[ $(completions report --format j) == json ]]
    [[ $(completions export --format = '') == "chrome otf2 folded" ]]
    [[ $(completions run -- ./app --) == "" ]]
}

@test "completion offers each command's options, and only formats that it takes" {
    for command in $(commands); do
        [[ $(completions "$command" --) == "$(options "$command" | xargs)" ]]
        [[ $(options "$command") == *--format* ]] || continue
        read -ra formats <<<"$(completions "$command" --format '')"
        ((${#formats[@]} > 1))
        for format in "${formats[@]}"; do
            echo "$command --format $format"
            [[ $format =~ ^(text|table|json|csv|html|chrome|otf2|folded)$ ]]
        done
    done
}

@test "completion offers the user's jobs where a job belongs" {
    # shellcheck disable=SC2317
    mpiprof() { if [[ $1 == list ]]; then printf '%s\n' job,name 42,melt; else command mpiprof "$@"; fi; }
    [[ $(completions report '') == 42 && $(completions report --all '') == 42 ]]
    [[ $(completions diff 41 '') == 42 ]]
    [[ $(completions report -o '') == "" && $(completions report --rank '') == "" ]]
    [[ $(completions query '') == "" ]]
}

# bats test_tags=package
@test "each command has a manual page with all its options" {
    [[ -d $PREFIX/share/man/man1 ]] || skip "lowdown was not installed"
    export MANPATH=$PREFIX/share/man MANOPT=--no-hyphenation LC_ALL=C
    overview=$(man mpiprof)
    for command in $(commands); do
        [[ $overview == *"mpiprof-$command(1)"* ]]
        page=$(man "mpiprof-$command")
        for option in $(options "$command"); do [[ $page == *OPTIONS*" $option"* ]]; done
    done
    [[ $(man mpiprof-policy) == *EXPLAIN*--partition=NAME*RANKS*EXAMPLES* ]]
    page=$(man 1 mpi_adaptive_tool)
    for command in $(mpi_adaptive_tool --help | sed -nE 's/^  ([a-z_]+) .*/\1/p'); do
        [[ $page == *"$command"* ]]
    done
    [[ $(man 8 spank_mpiprof) == *plugstack.conf* ]]
}

@test "the policy's manual page has every key, and no page has faulty markup" {
    [[ -d $PREFIX/share/man/man1 ]] || skip "lowdown was not installed"
    page=$(man --no-hyphenation -M "$PREFIX/share/man" 5 mpiprof-policy.yaml)
    mapfile -t keys < <(sed -nE 's/^ +\{"([a-z_]+)", (read|key)_.*/\1/p' "$SOURCE_DIR"/policies/*.c)
    ((${#keys[@]} > 40))
    for key in "${keys[@]}"; do grep -wq "$key" <<<"$page" || ! echo "$key is missing"; done
    run -0 groff -man -Tutf8 -k -wall -z "$PREFIX"/share/man/man*/*
    [[ -z $output ]]
}

# bats test_tags=package
@test "the manual and the news are installed, and the README's links hold there" {
    cd "$PREFIX/share/doc/mpiprof"
    ls NEWS*
    grep -oE '\]\(docs/[^)#]+' README.md | cut -c3- | xargs ls
}

@test "the news begin with this version" {
    [[ $(head -n 1 "$SOURCE_DIR/NEWS") == "$(mpiprof --version)" ]]
}

@test "configure names every missing library at once, as packages of the set-up's list" {
    PKG_CONFIG_LIBDIR=/nonexistent PKG_CONFIG_PATH='' run -1 configure_here
    [[ ${lines[-1]} == *"libraries are missing. On Debian: apt-get install libyaml-dev "*libpapi-dev ]]
    for package in ${lines[-1]#*apt-get install}; do
        grep -w -- "$package" "$SOURCE_DIR/contrib/packages.txt"
        grep -w -- "$package" "$SOURCE_DIR/contrib/packaging/debian/control"
    done
}

@test "configure refuses a prefix that the loader could not preload from" {
    run -1 configure_here --prefix='/opt/my tools'
    [[ $output == *"has a space"* ]]
}

@test "configuring other folders in the same build compiles them in" {
    for library in lib lib64; do
        configure_here --quiet --libdir="/usr/local/$library" CFLAGS=-O0
        make -s folders.h common/install.o
        grep -F "../$library/mpiprof" common/install.o
    done
}

@test "after a Slurm upgrade, the plugin is rebuilt and installed alone" {
    cd "$BATS_TEST_TMPDIR"
    touch start
    make -s -j2 -C "$BUILD_DIR" install-plugin DESTDIR="$PWD/root"
    [[ $(find root -type f -printf '%f\n' | sort | xargs) == 'mpiprof-plugin.so mpiprof-slurm spank_mpiprof.so' ]]
    # A package's new headers may be older than the objects, so all of these are made anew.
    [[ $(find "$BUILD_DIR" -name '*.o' -newer start | sort) == "$(find "$BUILD_DIR/spank-plugin" -name '*.o' | sort)" ]]
}
