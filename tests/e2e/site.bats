#!/usr/bin/env bats
# Mail through a real SMTP server, the administrator's view and the doctor, on a real Slurm.

load common
load cluster

setup_file() {
    # On loopback, so that the nodes can reach the mail server.
    CLUSTER_MODE=loopback cluster_up 1
    export POST=$CLUSTER/mail
    mkdir "$POST"
    as_admin /usr/bin/python3 "$BATS_TEST_DIRNAME/mail_server.py" "$POST" 3>&- &
    APP=$(build_program openmpi brief.c)
    export APP
    wait_until 120 test -s "$POST/port"
}

teardown_file() {
    kill "$(<"$POST/pid")"
    cluster_down
}

setup() {
    cd "$WORK" || return
    rm -f "$POST/down"
    : >"$POST/inbox"
}

# mail_policy KEYS [LINE...]
mail_policy() {
    local command
    command="/usr/bin/msmtp --host=127.0.0.1 --port=$(<"$POST/port") --read-envelope-from"
    set_policy "mail: {command: $command, from: hpc@site.example, to: '%u@site.example', $1}" \
        "admin_group: $(id -gn daemon)" "${@:2}"
}

# inbox_holds FILTER: the jq FILTER is true of the list of all messages.
inbox_holds() {
    jq -se "$1" "$POST/inbox" >/dev/null && return
    cut -c1-3000 "$POST/inbox" >&2
    return 1
}

mail_has_gone() {
    [[ -s $POST/inbox && -z $(find "$STORE" -name mail-due) ]]
}

@test "the last node mails the report once, and a job's name stays text" {
    mail_policy 'domains: site.example'
    srun -n2 --mpi=pmix --mpiprof=full,mail=ada@site.example -J $'<b>\u00e9\nBcc: x@y' "$APP" 3>&-
    wait_until 120 mail_has_gone
    as_admin mpiprof sweep
    inbox_holds 'length == 1 and .[0].to == ["ada@site.example"]'
    inbox_holds '.[0].headers | (has("Bcc") | not) and
        (.Subject | test("Job 1 .<b>.*Bcc: x@y. COMPLETED: .*% parallel efficiency"))'
    inbox_holds '.[0] | (.text | contains("MPI_Barrier")) and
        (.html | contains("&lt;b&gt;") and contains("(job 1)") and (contains("<script") | not))'
    jq -j '.attached["mpiprof-1.html"]' "$POST/inbox" | cmp - "$STORE/$USER1/1/report.html"

    run ! srun --mpiprof=mail=ada@elsewhere.example true
    [[ $output == *'only to site.example'* ]]
}

@test "the sweep sends for nodes that cannot, and tries again after a failure" {
    mail_policy 'when: always, send: sweep' 'default: adaptive'
    CLUSTER_USER=$USER2 job_srun -n2 --mpi=pmix --mail-user=bob@site.example "$APP"
    wait_for_report
    touch "$POST/down"
    run as_admin mpiprof sweep
    [[ $output == *'will be tried again'*451* && ! -s $POST/inbox ]]
    rm "$POST/down"
    as_admin mpiprof sweep
    as_admin mpiprof sweep
    inbox_holds 'length == 1 and .[0].to == ["bob@site.example"]'
}

@test "a job array gets one digest" {
    mail_policy 'when: always'
    job_sbatch --array=0-2%2 -n2 -J scan --mpiprof --wrap "srun --mpi=pmix $APP"
    wait_for_job
    wait_until 120 mail_has_gone
    as_admin mpiprof sweep
    inbox_holds "length == 1 and .[0].to == [\"$USER1@site.example\"] and
        (.[0].headers.Subject | contains(\"Array $JOB (scan) 3 of 3 tasks COMPLETED\"))"
}

@test "list shows one's own jobs, and site adds up the reports of all" {
    need_two_users
    mail_policy 'when: never'
    [[ $(as_user mpiprof list --format json | jq -c '[.[].name] | [length, .[0]]') == '[4,"scan"]' ]]
    [[ $(CLUSTER_USER=$USER2 as_user mpiprof list --format csv | wc -l) == 2 ]]
    as_user mpiprof diff 1 1 | grep '^A: brief, job 1 '
    as_user mpiprof list -n 1 | grep -q '3 older'

    truth=$(zstdcat "$STORE"/*/*/report.json.zst | jq -s 'map(.job.core_hours) | add')
    as_admin mpiprof site --format json >"$BATS_TEST_TMPDIR/root.json"
    jq -e "(.total.core_hours / $truth - 1 | fabs) < 0.01 and .total.jobs == 5 and
        ([.users[].name] | sort) == ([\"$USER1\", \"$USER2\"] | sort) and
        .applications[0].name == \"brief\" and (.libraries[0].name | test(\"^Open MPI\")) and
        (.calls[] | select(.name == \"MPI_Barrier\") | .count) == 100" "$BATS_TEST_TMPDIR/root.json"

    CLUSTER_USER=daemon as_user mpiprof site --format json | cmp - "$BATS_TEST_TMPDIR/root.json"
    as_user mpiprof site --format json | jq -e '.total.jobs == 4 and .unread_folders == 1'
    as_admin mpiprof site --user "$USER2" --since 1d | grep -q '^1 profiled job since'
    as_admin mpiprof site --until 2001-01-01 | grep -q '^0 profiled jobs'

    rm "$STORE/$USER1/.index"
    as_admin mpiprof site --rebuild --format json | cmp - "$BATS_TEST_TMPDIR/root.json"
    [[ $(stat -c %U "$STORE/$USER1/.index") == "$USER1" ]]

    as_admin mpiprof site --format html -o site.html
    run -1 as_admin mpiprof site -o site.html
    [[ $output == *' -f'* ]]
    grep -q '<td[^>]*>brief</td>' site.html
    as_admin mpiprof site --format json -f -o site.html
    cmp site.html "$BATS_TEST_TMPDIR/root.json"
}

@test "with when: findings, only a job that has some is mailed" {
    mail_policy 'when: findings' 'default: full'
    job_srun -n1 --mpi=pmix "$APP"
    wait_for_report
    report_holds "$RESULTS" '.runs[0].findings == []'
    job_srun -n2 --mpi=pmix "$(build_program openmpi planted_fault.c)" load_imbalance
    wait_for_report
    wait_until 120 mail_has_gone
    as_admin mpiprof sweep
    title=$(report_value "$RESULTS" '.runs[0].findings[0].title | tojson')
    inbox_holds "length == 1 and (.[0] | (.headers.Subject | contains(\"Job $JOB \"))
        and (.text | gsub(\"\\\\s+\"; \" \") | contains($title)))"
}

@test "a rule on executables holds for what mpirun starts" {
    set_policy 'default: full' 'rules: [{match: {executable: "spared*"}, use: off}]'
    cp "$APP" spared_app
    job_sbatch -n2 --wrap "mpirun.openmpi ./spared_app && mpirun.openmpi $APP"
    wait_for_report
    report_holds "$RESULTS" '.job.state == "COMPLETED" and [.runs[].executables[].name] == ["brief"]'
}

@test "doctor passes a sound site, and gives the mend for each fault" {
    mail_policy 'when: always' 'rules: [{match: {partition: nosuch}, use: full}]'
    run -0 as_admin mpiprof doctor --mail admin@site.example
    [[ $output == *'built for this Slurm'*"partition 'nosuch', which does not exist"* ]]
    inbox_holds 'length == 1 and .[0].to == ["admin@site.example"]'

    [[ $output != *'restart slurmd'* ]]
    touch -d '1 minute' "$CLUSTER/plugstack.conf"
    run -0 as_admin mpiprof doctor
    [[ $output == *'on 1 node, first on n1'*'restart slurmd'* ]]

    set_policy 'admin_group: nosuch' 'mail: {when: always, command: /nosuch}'
    chmod -t "$STORE"
    run -1 as_admin mpiprof doctor
    chmod +t "$STORE"
    [[ $output == *"chmod +t $STORE"*"no group 'nosuch'"*'/nosuch cannot be run'*'Faults: 3.'* ]]
}

@test "with a broken policy or a plugin for another Slurm, jobs run and doctor names the fault" {
    set_policy 'rules: [{use: ful}]'
    run -0 --separate-stderr srun echo plain
    [[ $output == plain ]]
    run -1 as_admin mpiprof doctor
    [[ $output == *"FAULT"*"$POLICY:4: rules[1].use"* ]]

    set_policy
    gcc -shared -fPIC -x c -o "$CLUSTER/spank_mpiprof.so" - <<<'const char plugin_name[] = "mpiprof",
        plugin_type[] = "spank"; const unsigned plugin_version = 0x140b00;'
    echo "optional $CLUSTER/spank_mpiprof.so" >"$CLUSTER/ours.conf"
    echo 'include ours*.conf' >"$CLUSTER/plugstack.conf"
    run -0 --separate-stderr srun echo plain
    [[ $output == plain ]]
    no_node_is_drained
    run -1 as_admin mpiprof doctor
    [[ $output == *'built for Slurm 20.11'*'rebuild it'* ]]

    sed -i s/optional/required/ "$CLUSTER/ours.conf"
    run -1 as_admin mpiprof doctor
    [[ $output == *"ours.conf:1 says 'required'"* ]]
    : >"$CLUSTER/plugstack.conf"
    run -1 as_admin mpiprof doctor
    [[ $output == *'add this line: optional '* ]]
}
