# Helpers for the tests of hotspots.

# jq functions: a run's row for a function, and whether a number is close to another.
# shellcheck disable=SC2016
HOT='def row($name): first(.hotspots[] | select(.function == $name));
     def near($truth; $within): (. - $truth | fabs) <= $within;'

# hot_holds RESULTS FILTER: report_holds on the first run, with those functions.
hot_holds() {
    report_holds "$1" "$HOT .runs[0] | $2"
}

# line_of FILE TEXT: the number of the line of tests/programs/FILE that holds TEXT.
line_of() {
    grep -nF "$2" "$SOURCE_DIR/tests/programs/$1" | cut -d: -f1
}
