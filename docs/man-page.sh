#!/bin/bash
# Prints a manual page, made from what a command's --help prints or from a page of docs/.
#
#   man-page.sh help MPIPROF [COMMAND]
#   man-page.sh text FILE.md NAME SECTION SUMMARY
#
# LOWDOWN and VERSION come from the environment.
set -euo pipefail
export LC_ALL=C.UTF-8

# render NAME SECTION SUMMARY: the body is Markdown on standard input.
render() {
    {
        printf '# NAME\n\n%s - %s\n\n' "${1//_/\\_}" "$3"
        cat
        printf '\n# SEE ALSO\n\n%s\n' "mpiprof(1), mpiprof-policy.yaml(5), spank\\_mpiprof(8)"
    } | "$LOWDOWN" -s -Tman --out-no-smarty --parse-no-metadata -m "title=${1^^}" -m "section=$2" \
        -m "source=mpiprof $VERSION" -m "volume=mpiprof manual" \
        -m "date=$(date -u -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}" +%F)"
}

# Indented lines become a list of terms: commands, or options.
help_as_markdown() {
    sed -E 's/[][\\*_<>`|&]/\\&/g; s/…/.../g' | awk '
        /^Usage:/ { sub(/^Usage: */, ""); print "# SYNOPSIS\n\n" $0; in_usage = 1; next }
        in_usage && NF { sub(/^ +/, ""); print; next }
        in_usage { in_usage = 0; print "\n# DESCRIPTION\n"; next }
        /^[A-Za-z ]+:$/ { next }
        /^  [^ ]/ {
            sub(/^ +/, "")
            match($0, /  +|$/)
            printf "\n**%s**\n: %s\n", substr($0, 1, RSTART - 1), substr($0, RSTART + RLENGTH)
            next
        }
        { print }'
}

case $1:$# in
help:2)
    "$2" --help | help_as_markdown | sed -E 's/^\*\*([a-z]+)\*\*$/**mpiprof-\1**(1)/' |
        render mpiprof 1 "profile MPI jobs, and read their reports"
    ;;
help:3)
    summary=$("$2" --help | sed -n "s/^  $3  *//p")
    {
        "$2" "$3" --help | help_as_markdown
        for action in $("$2" "$3" --help | sed -nE '2s/^[^]]*\] //p' | tr '|' '\n' | grep -oE '^ ?[a-z]+'); do
            printf '\n# %s\n\n' "${action^^}"
            "$2" "$3" "$action" --help | help_as_markdown | sed '/^# /d'
        done
    } | render "mpiprof-$3" 1 "$summary"
    ;;
text:5)
    # The title gives way to DESCRIPTION, and links to other pages become their names.
    sed -E '1s/^# .*/# DESCRIPTION/; s/^## (.*)/# \U\1/; s/^### /## /; s/\[([^]]+)\]\([^):]+\)/\1/g' "$2" |
        render "${@:3}"
    ;;
*)
    sed -n '4,5s/^# *//p' "$0" >&2
    exit 2
    ;;
esac
