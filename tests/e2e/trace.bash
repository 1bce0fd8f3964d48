# Helpers for the tests of traces.

# sql_gives DB STATEMENT EXPECTED: rows are joined by spaces, and their columns by '|'.
sql_gives() {
    local found
    found=$(sqlite3 "$1" "$2" | paste -sd' ')
    [[ $found == "$3" ]] && return
    printf '%s\n  gave:     %s\n  expected: %s\n' "$2" "$found" "$3" >&2
    return 1
}

# messages_are_in_order DB COUNT: there are so many, all matched, and none arrives before it left.
messages_are_in_order() {
    sql_gives "$1" 'SELECT count(*), sum(s.start_ns <= r.end_ns AND s.rank = sender AND r.rank = receiver)
        FROM messages LEFT JOIN events s ON s.id = send_event LEFT JOIN events r ON r.id = receive_event' \
        "$2|$2"
}

# delays_are_recovered RESULTS TRUTH: the report has each line that trace_waits.c printed, within 5%.
# A loaded machine can leave the clocks of several nodes less certain than that, and then says so.
delays_are_recovered() {
    local truth
    [[ $(jq -s length "$2") == 6 ]]
    # A rank that was stalled on its way has had little or nothing to wait for.
    truth=$(jq -sc 'map(select(.seconds > 0.05))' "$2")
    (($(jq length <<<"$truth") >= 5))
    report_holds "$1" ".runs[0] | .waits as \$waits | .trace.clock_uncertainty as \$doubt | $truth |
        all(. as \$truth | \$waits | any(.kind == \$truth.kind and .line == \$truth.line
        and (.file | endswith(\"trace_waits.c\")) and .caused_by[0] == \$truth.cause
        and (.seconds - \$truth.seconds | fabs) < ([0.05 * \$truth.seconds, 2 * .count * \$doubt] | max)))"
}

# otf2_is_accepted RESULTS: passes in a build without libotf2.
otf2_is_accepted() {
    grep -q 'define HAVE_OTF2' "$BUILD_DIR/config.h" || return 0
    mpiprof export "$1" --format otf2 -o otf2 -f && otf2-print -Werror --silent otf2/traces.otf2
}

# traces_every_call RESULTS DB: events, runs of polls and gaps add up to the profile's exact count.
traces_every_call() {
    sql_gives "$2" "SELECT sum(CASE WHEN kind IN ('polls', 'gap') THEN count ELSE 1 END) FROM events" \
        "$(report_value "$1" '[.runs[0].calls[].count] | add')"
}
