# Bash completion for mpiprof. Commands and options are read from --help, so they never go stale.

_mpiprof_operands() {
    local usage=$1 word=$2
    if [[ ($usage == *JOB* || $usage == *' A B') && $word != */* ]]; then
        "$3" list --format csv 2>/dev/null | sed -n '2,200s/,.*//p'
    fi
    if [[ $usage == *' | '* ]]; then
        tr '|' '\n' <<<"${usage#*] }" | sed -nE 's/^ ?([a-z]+)( .*)?$/\1/p'
    fi
}

# The values of an option whose description lists them, such as "text (the default) or json".
_mpiprof_values() {
    sed -nE "s/^ +(-., )?$2=[^ ]+ +//p" <<<"$1" | sed -E 's/ *\([^)]*\)//g; s/^.*: //; s/,| or / /g'
}

_mpiprof_takes_value() {
    [[ $2 =~ ^--?[A-Za-z-]+$ ]] && grep -qE "^ +($2, --[a-z-]+|(-., )?$2)=" <<<"$1"
}

_mpiprof() {
    local program=$1 word=${2#=} option=$3 help words
    local -a command=("${COMP_WORDS[1]}")
    [[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}
    if ((COMP_CWORD == 1)); then
        words="--help --version $("$program" --help 2>/dev/null | sed -nE 's/^  ([a-z]+) .*/\1/p')"
    elif [[ " ${COMP_WORDS[*]:2:COMP_CWORD-2} " == *" -- "* ]]; then
        # What follows is the user's own command.
        [[ $option == -- && $word != */* ]] && mapfile -t COMPREPLY < <(compgen -c -- "$word")
        return 0
    else
        [[ ${command[0]} == policy ]] && ((COMP_CWORD > 2)) && command+=("${COMP_WORDS[2]}")
        help=$("$program" "${command[@]}" --help 2>/dev/null)
        if [[ $option == --format || $option == --log-level ]]; then
            words=$(_mpiprof_values "$help" "$option")
        elif [[ $word == -* ]]; then
            words=$(sed -nE 's/^ +(-., )?(--[a-z-]+).*/\2/p' <<<"$help")
        elif ! _mpiprof_takes_value "$help" "$option"; then
            words=$(_mpiprof_operands "$(sed -n 2p <<<"$help")" "$word" "$program")
        fi
    fi
    mapfile -t COMPREPLY < <(compgen -W "${words//[^-[:alnum:]_.+]/ }" -- "$word")
}

complete -o default -F _mpiprof mpiprof
