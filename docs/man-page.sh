#!/bin/bash
# Prints a manual page, made from what the commands' --help prints and from the pages beside this file.
#
#   man-page.sh overview MPIPROF
#   man-page.sh command MPIPROF COMMAND
#   man-page.sh text NAME SECTION SUMMARY PAGE.md...
#
# LOWDOWN, VERSION and PAGES, the folder that the pages are installed in, come from the environment.
set -euo pipefail
export LC_ALL=C.UTF-8
docs=$(dirname "$0")

# render NAME SECTION SUMMARY: the body is Markdown on standard input.
render() {
    {
        printf '# NAME\n\n%s - %s\n\n' "${1//_/\\_}" "$3"
        cat
        printf '\n# SEE ALSO\n\n%s\n' 'mpiprof(1), mpiprof-policy.yaml(5), spank\_mpiprof(8)'
        printf '\n%s\n' "The whole manual is in \`$PAGES\`."
    } | "$LOWDOWN" -s -Tman --out-no-smarty --parse-no-metadata -m "title=${1^^}" -m "section=$2" \
        -m "source=mpiprof $VERSION" -m "volume=mpiprof manual" \
        -m "date=$(date -u -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}" +%F)"
}

# help_as_markdown HEADING: indented lines become a list of terms under it: commands, or options.
help_as_markdown() {
    sed -E 's/[][\\*_<>`|&]/\\&/g; s/…/.../g' | awk -v heading="$1" '
        /^Usage:/ { sub(/^Usage: */, ""); print "# SYNOPSIS\n\n" $0; in_usage = 1; next }
        in_usage && NF { sub(/^ +/, ""); print; next }
        { in_usage = 0 }
        /^[A-Za-z ]+:$/ { if (!lists++) print "# " heading; next }
        /^  [^ ]/ {
            sub(/^ +/, "")
            match($0, /  +|$/)
            printf "\n**%s**\n: %s\n", substr($0, 1, RSTART - 1), substr($0, RSTART + RLENGTH)
            next
        }
        { print }'
}

# A terminal is too narrow for tables, so each row becomes a term and its description. Past two
# columns, each cell is labelled with its heading.
tables_as_lists() {
    awk '
        !/^\|/ { row = 0; print; next }
        {
            gsub(/\\\|/, "\\&#124;")
            columns = split($0, cells, / *\| */) - 1
        }
        ++row == 1 { split($0, headings, / *\| */) }
        row <= 2 { next }
        {
            printf "%s\n:", cells[2]
            separator = " "
            for (i = 3; i <= columns; i++) {
                if (cells[i] == "") continue
                printf "%s%s%s", separator, (columns > 3 ? "*" headings[i] ":* " : ""), cells[i]
                separator = "  \n  "
            }
            print "\n"
        }' | sed 's/&#124;/|/g'
}

# Headings move up a level, except in examples, and links to other pages become their text.
page_as_markdown() {
    # shellcheck disable=SC2016
    sed -E '/^```./,/^```$/b; s/^##? (.*)/# \U\1/; s/^### /## /; s/\[([^]]+)\]\([^):]+\)/\1/g' "$docs/$1" |
        tables_as_lists
}

# examples COMMAND: those in the manual, which its tests run.
examples() {
    local lines
    # shellcheck disable=SC2016
    lines=$(sed -sn '/^```sh$/,/^```$/p' "$docs"/*.md | grep -E "^mpiprof $1( |\$)" | sort -u) || return 0
    # shellcheck disable=SC2016
    printf '\n# EXAMPLES\n\n```\n%s\n```\n' "$lines"
}

command_as_markdown() {
    local help action
    help=$("$1" "$2" --help)
    help_as_markdown OPTIONS <<<"$help" | sed -E "s/^$summary\$/# DESCRIPTION\n\n&./"
    for action in $(sed -nE '2s/^[^]]*\] //p' <<<"$help" | tr '|' '\n' | grep -oE '^ ?[a-z]+'); do
        printf '\n# %s\n\n' "${action^^}"
        "$1" "$2" "$action" --help | help_as_markdown OPTIONS | sed '/^# /d'
    done
    if [[ $(sed -n 2p <<<"$help") =~ JOB|\ A\ B ]]; then
        printf '\n# JOBS\n\n%s\n' "A job is given by its id, its results folder or its report file."
    fi
    examples "$2"
}

case ${1:-}:$# in
overview:2)
    {
        "$2" --help | help_as_markdown COMMANDS | sed -E 's/^\*\*([a-z]+)\*\*$/**mpiprof-\1**(1)/'
        page_as_markdown user-guide.md | sed 1d
    } | render mpiprof 1 "profile MPI jobs, and read their reports"
    ;;
command:3)
    summary=$("$2" --help | sed -n "s/^  $3  *//p")
    command_as_markdown "$2" "$3" | render "mpiprof-$3" 1 "$summary"
    ;;
text:[5-9])
    for page in "${@:5}"; do
        page_as_markdown "$page"
        echo
    done | sed '1s/.*/# DESCRIPTION/' | render "${@:2:3}"
    ;;
*)
    sed -n '4,6s/^# *//p' "$0" >&2
    exit 2
    ;;
esac
