#!/bin/bash
# Stands in for a program of mpiprof, which lies beside it as NAME.real, and lets strace kill it on
# the way into one of its system calls. That is an instant that no load on the machine can shift.
#
# In the folder doom/ of the installation, for each ROLE:
#   ROLE.points   each line is for one process: "CALL N" kills it at its Nth CALL, and "-" spares it
#   ROLE/LINE     the calls of the process that got that line
# Without ROLE.points the program just runs.
doom=${0%/*/*}
doom=${doom%/lib}/doom
case "${0##*/} $*" in
"mpiprof-collector watch "*) role=collector ;;
"mpiprof-collector pack "*) role=packer ;;
"mpiprof-slurm ship "* | "mpiprof-slurm leave "*) role=helper ;;
"mpiprof sweep --on-node "* | "mpiprof report "*) role=aggregator ;;
"mpiprof sweep") role=sweep ;;
*) role=none ;;
esac
mapfile -t points 2>/dev/null <"$doom/$role.points" || exec "$0.real" "$@"

# Processes on several nodes may draw at once.
taken=("$doom/$role"/*)
line=$((${#taken[@]} - 1))
until (set -o noclobber && : >"$doom/$role/$line") 2>/dev/null; do
    ((++line < 100000)) || exec "$0.real" "$@"
done

# Between two of these, nothing changes that another process could see, mapped files apart.
calls='/^(openat|p?write(64)?|rename.*|(un|sym)?link(at)?|mkdir.*|rmdir|f?truncate|fallocate|fsync|flock'
calls+='|ppoll|perf_event_open|clone3?|wait4|exit_group)$'
read -r call number <<<"${points[line % ${#points[@]}]}"
[[ $call == - ]] || kill=("--inject=$call:signal=KILL:when=$number")
exec strace --daemonize --follow-forks --detach-on=execve --quiet=attach,personality \
    --output="$doom/$role/$line" --trace="$calls" "${kill[@]}" "$0.real" "$@"
