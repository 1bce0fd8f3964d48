# Compares the sampler's table with one MPI: every exported call is either intercepted or left
# alone on purpose, and each parameter whose name has a meaning has the type that goes with it.

function fail(text) { print text; failed = 1 }

function check_type(call, name, type,    wanted) {
    wanted = "."
    if (name ~ /count$/) wanted = call ~ /_c$/ ? "^MPI_Count [a-z_]*$" : "^int [a-z_]*$"
    if (name ~ /^(peer|dest|root|r?tag)$/) wanted = "^int [a-z_]*$"
    if (name ~ /counts$/) wanted = call ~ /_c$/ ? "MPI_Count" : "int"
    if (name ~ /^[rs]?type$/) wanted = "^MPI_Datatype [a-z_]*$"
    if (name == "comm") wanted = "^MPI_Comm [a-z_]*$"
    if (name == "win") wanted = "^MPI_Win [a-z_]*$"
    if (name == "newcomm") wanted = "^MPI_Comm \\*"
    if (name == "newwin") wanted = "^MPI_Win \\*"
    if (name ~ /^requests?$/) wanted = "MPI_Request (\\*|.*\\[)"
    if (name ~ /^status(es)?$/) wanted = "^MPI_Status (\\*|.*\\[)"
    if (name ~ /^(flag|done)$/) wanted = "^int \\*"
    if (type !~ wanted) fail("MPI_" call ": " name " is " type)
}

part == "" && /^- / {
    for (i = 2; i <= NF; i++) {
        gsub(/\*/, ".*", $i)
        left_alone = left_alone "|" $i
    }
}

part == "entries" && match($0, /CALL_[A-Za-z_]+/) {
    call = substr($0, RSTART + 5, RLENGTH - 5)
    match($0, /\((word [^)]*|void)\)/)
    parameters[call] = substr($0, RSTART + 1, RLENGTH - 2)
}

part == "prototypes" && ($1 in parameters) && $1 != "Pcontrol" {
    call = $1
    $1 = ""
    gsub(/\*/, " *")
    gsub(/ +/, " ")
    sub(/^ /, "")
    count = split($0, types, / ?, ?/)
    if (count != split(parameters[call], names, ", ")) fail("MPI_" call " has " count " parameters")
    for (i = 1; i <= count; i++) check_type(call, substr(names[i], 6), types[i])
    checked++
}

part == "exports" && $3 ~ /^PMPI_[A-Z][a-z_]/ {
    call = substr($3, 6)
    if (!(call in parameters) && call !~ "^(" substr(left_alone, 2) ")$") fail("not in the table: MPI_" call)
    exported++
}

END { exit failed || checked < 200 || exported < 300 }
