#!/usr/bin/env bats
# Each fault that the doctor knows, on a copy of the installation and with a stand-in for Slurm's
# commands. site.bats runs it on a real Slurm.

load common

setup() {
    SITE=$(mktemp -d "$TEST_ROOT/doctorXXX")
    chmod 755 "$SITE"
    cd "$SITE" || return
    cp -al "$PREFIX" prefix
    LIB=$SITE/prefix/lib/mpiprof
    mkdir bin
    mkdir -m 1777 store
    gcc -shared -fPIC -xc -o "$LIB/old_spank_mpiprof.so" - <<<'const unsigned plugin_version = 0x140b00;'
    # shellcheck disable=SC2016
    printf '#!/bin/sh\n[ "$1" = --version ] && exec echo slurm 20.11.9\nexec cat %s/config\n' "$SITE" >bin/scontrol
    printf '#!/bin/sh\necho batch\n' >bin/sinfo
    chmod 755 bin/*
    printf '%s\n' "PluginDir = /nowhere:$LIB" 'PlugStackConfig = (null)' >config
    echo "optional old_spank_mpiprof.so policy=$SITE/policy.yaml # ours" >plugstack.conf
    export PATH=$SITE/bin:$SITE/prefix/bin:$PATH SLURM_CONF=$SITE/slurm.conf MPIPROF_POLICY=$SITE/policy.yaml
    policy
}

policy() {
    printf '%s\n' 'version: 1' "store: $SITE/store" "scratch: $SITE/scratch" "$@" >policy.yaml
}

# finds GRADE TEXT MEND [OPTION...]: a line of that grade holds TEXT, and the next one MEND.
finds() {
    run mpiprof doctor "${@:4}"
    grep -A1 "^$1 .*$2" <<<"$output" | grep -q "mend: .*$3" || return
    if [[ $1 == FAULT ]]; then ((status == 1)); else ((status == 0)); fi
}

# mends TEXT: the doctor finds that fault, and the command that it gives ends it.
mends() {
    finds FAULT "$1" '' || return
    sh -ec "$(grep -A1 "^FAULT .*$1" <<<"$output" | sed -n 's/^ *mend: *//p' | head -1)"
    run -0 mpiprof doctor
}

@test "doctor: Slurm and the plugin's line" {
    run -0 mpiprof doctor
    [[ $output == *"$LIB/old_spank_mpiprof.so was built for this Slurm, 20.11"* ]]
    MPIPROF_POLICY=$PWD/other.yaml finds FAULT other.yaml 'correct the file'
    cp policy.yaml other.yaml
    MPIPROF_POLICY=$PWD/other.yaml finds warning 'but commands read' "MPIPROF_POLICY=$SITE/policy.yaml"

    line=$(<plugstack.conf)
    printf '%s\n' "$line" 'include plugstack.conf' >plugstack.conf
    finds FAULT 'listed .* times, first at .*plugstack.conf:1' 'keep one'
    echo "optional $SITE/spank_mpiprof.so" >plugstack.conf
    finds FAULT 'is missing, or is no Slurm plugin' 'install it'
    echo text >spank_mpiprof.so
    finds FAULT 'is missing, or is no Slurm plugin' 'install it'
    cp "$LIB/old_spank_mpiprof.so" spank_mpiprof.so
    finds FAULT 'mpiprof-slurm is missing' 'not a copy'
    cp "$LIB/mpiprof-slurm" .
    finds FAULT 'mpiprof-plugin.so is missing' 'not a copy'
    install -m 644 "$LIB/mpiprof-plugin.so" .
    run -0 mpiprof doctor

    echo "optional $LIB/old_spank_mpiprof.so" >plugstack.conf
    rm config
    finds warning 'the controller does not answer' 'scontrol ping'
    printf '#!/bin/sh\nexit 1\n' >bin/scontrol
    finds warning 'no Slurm is set up' SLURM_CONF
}

@test "doctor: the installation" {
    chmod o-x "$LIB"
    mends 'users cannot reach .*libmpiprof.so'
    mv prefix 'pre fix'
    PATH="$SITE/pre fix/bin:$PATH" finds FAULT 'pre fix' 'move the installation'
    mv 'pre fix' prefix
    rm "$LIB/mpiprof-collector"
    finds FAULT 'mpiprof-collector is missing' 'make install'
}

@test "doctor: the policy, the store, scratch and the log" {
    chmod o+w policy.yaml
    mends 'any user can change'
    chmod o-r policy.yaml
    mends 'users cannot reach .*policy.yaml'
    rmdir store
    mends 'store is no folder'
    chmod -t store
    mends 'users can replace'
    chmod 755 store
    finds warning 'not every user can write' 'chmod 1777'
    mkdir -m 1777 scratch
    mends 'users can write to .*scratch'
    if ((EUID == 0)); then
        chown nobody scratch
        mends "scratch is not root's"
        chown nobody .
        finds FAULT 'a user could put something else' "scratch: /run"
        [[ $output == *'someone other than root can change or replace'* ]]
        chown root .
    fi

    policy 'rules: [{match: {user: no-user, group: no-group, partition: [batch, "x*"]}, use: full}]'
    finds warning "user 'no-user'" 'correct the name'
    [[ $output == *"group 'no-group'"* && $output != *"partition '"* ]]
    policy "log: $SITE/one.log"
    finds warning 'only the first user' %u
    policy "log: $SITE/logs/%u.log"
    mends 'logs is no folder'
}

@test "doctor: event files that cannot be read" {
    mkdir events
    echo 'not an event file' >events/broken.events
    MPIPROF_EVENTS=$SITE/events finds FAULT 'counters .*broken.events' 'correct or reinstall the event files'
}

@test "doctor: mail" {
    policy 'mail: {command: /nosuch}'
    finds warning '/nosuch cannot be run' mail.command
    policy 'mail: {command: /bin/false, domains: site.example}'
    finds FAULT '/bin/false failed' 'the set-up of' --mail admin@site.example
    finds FAULT 'only to site.example' 'correct the address' --mail admin@other.example
    policy 'mail: never'
    run -0 mpiprof doctor
    [[ $output == *'is never sent'* ]]
}

@test "doctor: the store's cap, and what it leaves to quotas" {
    finds warning 'the store has no cap' 'max_store_size.*quota'
    policy 'retention: {max_store_size: 900000TiB}'
    finds warning 'full before its cap' 'lower'
    policy 'retention: {max_store_size: 1MiB}'
    run -0 mpiprof doctor
    grep '^ok .*share of 1MiB.*quotas bound running jobs' <<<"$output"
}

@test "doctor: a full store, one without access control lists, and the sweep's timer" {
    unshare --mount true || skip "needs root and namespaces"
    policy "admin_group: $(id -g daemon)"
    printf '#!/bin/sh\nexit 3\n' | install -m 755 /dev/stdin bin/systemctl
    run -1 unshare --mount sh -c 'mount -t tmpfs -o size=4k,mode=1777 none store && echo >store/last
        mount -t tmpfs none /run && mkdir -p /run/systemd/system && mpiprof doctor'
    [[ $output == *'store is full'*retention*'timer is not active'*'systemctl enable'* ]]
    run -0 unshare --mount sh -c 'mount -t ramfs none store && chmod 1777 store && ! mpiprof doctor &&
        install -d -m 700 -o nobody store/nobody && chgrp daemon store && chmod g+s store &&
        ! mpiprof doctor && chgrp -h daemon store/* && mpiprof doctor && mpiprof sweep &&
        stat -c "user folder: %a" store/nobody'
    [[ $output == *'no POSIX ACLs'*'chmod g+s'*'may read all results'*'user folder: 750' ]]
}

@test "a policy that profiles unasked into users' homes" {
    printf '%s\n' 'version: 1' "scratch: $SITE/scratch" 'default: adaptive' >policy.yaml
    finds warning "fill their users' homes" "set 'store'"
}
