#!/usr/bin/env bats
# `mpiprof counters`: the plan for each processor, and its events against libpfm.

load common
load mpis

# machine FILE NAME=VALUE...: writes the topology of a two-socket machine with those attributes.
machine() {
    local file=$1 attribute
    lstopo-no-graphics -f -i 'package:2 numa:2 l3:2 core:4 pu:2' "$file"
    for attribute in "${@:2}"; do
        hwloc-annotate "$file" "$file" package:all info "${attribute%%=*}" "${attribute#*=}"
    done
}

x86() {
    machine "$BATS_TEST_TMPDIR/machine.xml" "CPUVendor=$1" "CPUFamilyNumber=$2" "CPUModelNumber=$3" "CPUStepping=$4"
}

# plan FILTER [OPTION...]: what the jq FILTER gives for the plan of machine.xml.
plan() {
    mpiprof counters --topology "$BATS_TEST_TMPDIR/machine.xml" --format json "${@:2}" | jq -rc "$1"
}

# site_file NAME LINE...: adds an event file, as a site would.
site_file() {
    export MPIPROF_EVENTS=$BATS_TEST_TMPDIR
    printf '%s\n' "${@:2}" >"$MPIPROF_EVENTS/$1.events"
}

# encodings_agree FILES COMMAND...: libpfm, run by COMMAND, encodes the events as the files say.
encodings_agree() {
    local file status checked=0
    x86 none 0 0 0
    for file in $1; do
        status=0
        plan '.groups[][] | select(.raw | not) | "\(.name) \(.code)"' --set "$file" |
            LIBPFM_FORCE_PMU=$(plan .pmu --set "$file") "${@:2}" || status=$?
        ((status == 0 || status == 77)) || return
        ((status == 77)) || ((++checked))
    done
    echo "$checked"
}

@test "each x86 processor is known by its common name" {
    while read -r vendor family model stepping name; do
        x86 "$vendor" "$family" "$model" "$stepping"
        [[ $(plan .processor) == "$name" ]]
    done <<'EOF'
AuthenticAMD 23 1 2 generic processor
AuthenticAMD 23 49 0 AMD EPYC Zen 2
AuthenticAMD 25 1 1 AMD EPYC Zen 3
AuthenticAMD 25 17 1 AMD EPYC Zen 4
AuthenticAMD 25 160 2 AMD EPYC Zen 4
AuthenticAMD 26 2 1 AMD EPYC Zen 5
AuthenticAMD 26 80 0 generic processor
GenuineIntel 6 85 4 Intel Xeon Skylake
GenuineIntel 6 85 7 Intel Xeon Cascade Lake
GenuineIntel 6 106 6 Intel Xeon Ice Lake
GenuineIntel 6 143 8 Intel Xeon Sapphire Rapids
GenuineIntel 6 207 2 Intel Xeon Emerald Rapids
GenuineIntel 6 173 1 Intel Xeon Granite Rapids
EOF
}

@test "each Arm processor is known, and says what it cannot measure" {
    while read -r implementer part flops name; do
        machine "$BATS_TEST_TMPDIR/machine.xml" "CPUImplementer=$implementer" "CPUPart=$part"
        [[ $(plan '"\(.metrics[] | select(.name == "flop_rate") | .not_measured == null) \(.processor)"') == "$flops $name" ]]
    done <<'EOF'
0x48 0xd01 false Kunpeng 920
0x41 0xd0c false Arm Neoverse N1
0x41 0xd49 true Arm Neoverse N2
0x41 0xd40 true Arm Neoverse V1
0x41 0xd4f true Arm Neoverse V2
EOF
}

@test "the plan gives events, groups, formulas and the objects that own uncore counters" {
    x86 AuthenticAMD 25 1 1
    [[ $(plan '[.uncore[] | [.pmu, .owner, .owners]] | unique') == '[["amd_df","Package",2],["amd_l3","L3Cache",8]]' ]]
    [[ $(plan '[.groups[0][].key]') == '["instructions","cycles","flops"]' ]]
    [[ $(plan '[.groups[][].key]' --set basic) == '["instructions","cycles"]' ]]
    run -0 mpiprof counters --topology "$BATS_TEST_TMPDIR/machine.xml"
    [[ $output == *"AMD EPYC Zen 3"*RETIRED_SSE_AVX_FLOPS:ANY*"for each L3Cache (8)"*"instructions / cycles"* ]]
}

@test "recorded topologies of real machines" {
    topologies=${RECORDED_TOPOLOGIES:-}
    [[ -d $topologies ]] || skip "RECORDED_TOPOLOGIES names no folder of hwloc XML files"
    while read -r file expected; do
        cp "$topologies/$file.xml" "$BATS_TEST_TMPDIR/machine.xml"
        [[ $(plan '"\(.event_file) \([.uncore[].owners] | unique)"') == "$expected" ]]
    done <<'EOF'
epyc-7451-zen1 generic []
epyc-7763-zen3 zen3 [2,16]
epyc-9654-zen4 zen4 [2,24]
kunpeng920 kunpeng920 [4]
kunpeng920-hwloc2.9-noid generic []
synthetic-epyc-7452-zen2-nps4 zen2 [2,16]
synthetic-xeon-icx icelake [2]
xeon-6140-skx skylake [2]
xeon-6230-clx cascadelake [2]
xeon-6230-clx-snc-sysfs cascadelake [2]
xeon-max9460-spr sapphirerapids [2]
EOF
}

@test "libpfm encodes the x86 events as the files do" {
    [[ $(uname -m) == x86_64 ]] || skip "libpfm only has the tables of its own architecture"
    gcc -o "$BATS_TEST_TMPDIR/encode" "$SOURCE_DIR/tests/programs/encode_events.c" -lpfm
    run -0 encodings_agree "generic zen2 zen3 zen4 zen5 skylake cascadelake icelake sapphirerapids emeraldrapids graniterapids" \
        "$BATS_TEST_TMPDIR/encode"
    ((output >= 8))
}

@test "libpfm encodes the Arm events as the files do, under qemu" {
    need_extra arm64
    library=$EXTRAS/arm64/usr/lib/aarch64-linux-gnu/libpfm.so.4
    command -v qemu-aarch64 aarch64-linux-gnu-gcc >/dev/null || skip "needs qemu-user and a cross compiler"
    aarch64-linux-gnu-gcc -idirafter /usr/include -o "$BATS_TEST_TMPDIR/encode" \
        "$SOURCE_DIR/tests/programs/encode_events.c" "$library" -Wl,-rpath,"${library%/*}"
    run -0 encodings_agree "kunpeng920 neoverse-n1 neoverse-n2 neoverse-v1 neoverse-v2" \
        qemu-aarch64 -L /usr/aarch64-linux-gnu "$BATS_TEST_TMPDIR/encode"
    ((output == 5))
}

@test "a site adds a processor, a metric and a set without a rebuild" {
    site_file zen6 '[processor]' 'name=AMD EPYC Zen 6' extends=zen5 'match=AuthenticAMD 26 80-95'
    site_file zen '[events]' 'tlb_misses=L1_DTLB_MISS 0xff45' '[metric tlb]' 'formula=tlb_misses / instructions' \
        '[sets]' tlb=tlb
    x86 AuthenticAMD 26 80 0
    [[ $(plan '[.processor, .groups[][].name]' --set tlb) == '["AMD EPYC Zen 6","L1_DTLB_MISS","RETIRED_INSTRUCTIONS"]' ]]
}

@test "a mistake in an event file is named" {
    x86 AuthenticAMD 25 1 1
    while IFS='|' read -r section line message; do
        site_file zen3 "$section" "$line"
        run -1 mpiprof counters --topology "$BATS_TEST_TMPDIR/machine.xml"
        [[ $output == *zen3.events*"$message"* ]]
    done <<'EOF'
[metric x]|formula=cycels / 2|there is no event 'cycels'
[metric x]|formula=(cycles / 2|ends too soon
[metric x]|formular=cycles|unknown key 'formular'
[events]|cycles=CYCLES 76|a code such as 0xc0
[events]|cycles=CYCLES 0x76 pinned|unknown option 'pinned'
[event]|cycles=CYCLES 0x76|not a known section
[processor]|extends=zen3|extends itself
[processor]|match=AuthenticAMD|match must be
[processor]|nonsense|nonsense
[sets]|default=ipc;icp|unknown metric 'icp'
EOF
}

@test "a missing topology or an unknown set is refused" {
    run -1 mpiprof counters --topology "$BATS_TEST_TMPDIR/absent.xml"
    [[ $output == *absent.xml* ]]
    echo '<topology' >"$BATS_TEST_TMPDIR/cut.xml"
    run -1 mpiprof counters --topology "$BATS_TEST_TMPDIR/cut.xml"
    run -1 mpiprof counters --set flop
    [[ $output == *"no counter set 'flop'"*flops* ]]
}
