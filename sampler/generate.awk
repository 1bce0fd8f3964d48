# Turns calls.table into C. Run as: awk -v part=PART -f generate.awk calls.table
#
#   ids       enum call_id
#   infos     initialisers of struct call_info
#   shapes    initialisers of struct call_shape
#   entries   the exported MPI_ and PMPI_ functions
#   decoders  a sampled rank's layer around each call
#   followers the cases of decoder_follow()
#   lookup    the cases of decoder_for()

function trim(text) { gsub(/^ +| +$/, "", text); return text }
function has(list, word) { return word != "" && index(" " list " ", " " word " ") > 0 }
function joined(list, prefix) { gsub(/ /, ", " prefix, list); return list == "" ? "" : prefix list }
function comma(text) { return text == "" ? "" : text ", " }

# The index of the first of two parameter names, or -1.
function position(name, other,    words, count, i) {
    count = split(parameters, words, " ")
    for (i = 1; i <= count; i++)
        if (words[i] == name || words[i] == other) return i - 1
    return -1
}

function value(name, other, otherwise) {
    return has(parameters, name) ? name : has(parameters, other) ? other : otherwise
}

function hook(text) {
    sub(/\(/, "(\\&call, ", text)
    sub(/, \)$/, ")", text)
    return text ";"
}

function call_traits() {
    if (has(traits, "persistent")) return "TRAIT_PERSISTENT"
    if (has(parameters, "request")) return "TRAIT_NONBLOCKING"
    return has(traits, "poll") ? "TRAIT_POLL" : "0"
}

function pattern(    words, count, i) {
    count = split("barrier all_to_all one_to_all all_to_one scan neighbours", words, " ")
    for (i = 1; i <= count; i++)
        if (has(traits, words[i])) return toupper(words[i])
    return "NONE"
}

function shows_peer() {
    return family == "POINT_TO_POINT" && has(parameters, "peer") && call_traits() == "0"
}

function is_hot(large) { return has(traits, "hot") && !large && !has(traits, "persistent") }

function has_short_way(large) { return is_hot(large) && has(traits, "poll") }

function prefix() { return has(traits, "x") ? "MPIX_" : "MPI_" }

function keeps() { return has(traits, "keep") || position("newcomm", "newwin") >= 0 }

function print_shape(name,    words) {
    printf "[CALL_%s] = {%d, %d, %d, %d, %d, %d},\n", name, split(parameters, words, " "),
        shows_peer() ? position("peer") : -1, position("comm"), position("newcomm", "newwin"),
        position("request"), keeps()
}

function print_entry(name, start, via,    declared, kind) {
    declared = parameters == "" ? "void" : joined(parameters, "word ")
    kind = keeps() ? "SLOW_ENTRY" : "ENTRY"
    printf "%s(%s%s, CALL_%s, %s, %s, %s, (%s), %s)\n", kind,
        (has(traits, "4") ? "newer_" : "") start, name, name, via,
        has_short_way(0) ? "pass_" name : "PASS_TO_TARGET",
        shows_peer() ? "peer_in_world(peer, comm)" : "PEER_NONE", declared,
        parameters == "" ? "0" : joined(parameters, "")
    if (has(traits, "4")) printf "HIDE_FROM_DLSYM(%s%s)\n", start, name
}

function narrow(large,    words, count, i) {
    count = split(parameters, words, " ")
    for (i = 1; i <= count; i++) {
        if (words[i] ~ /^(peer|dest|root|r?tag)$/ || (words[i] ~ /count$/ && !large))
            printf "    %s = (word)(int)%s;\n", words[i], words[i]
    }
}

function found() { return value("flag", "done") }
function ends_requests() { return has(parameters, "statuses") }

function status_count() {
    return has(parameters, "count") && !has(parameters, "index") ? "STATUS_FOR_EACH" : "ONE_STATUS"
}

function print_before() {
    if (ends_requests()) {
        print "    struct batch batch;\n    struct batch_room room;"
        printf "    statuses = batch_prepare(&call, &batch, &room, %s, requests, statuses, %s);\n",
            "(word)(int)" value("count", "", 1), status_count()
    }
    if (before != "") print "    " hook(before)
}

function print_call(next_function) {
    printf "    word result = FORWARD(%s, %s);\n", next_function,
        parameters == "" ? "0" : joined(parameters, "")
}

# `succeeded` is the test that closes the call.
function print_after(large, succeeded) {
    narrow(large)
    printf "    if (%s) {\n", succeeded
    if (has(parameters, "comm")) print "        call_on_comm(&call, comm);"
    if (has(parameters, "win")) print "        call_on_window(&call, win);"
    if (has(parameters, "request")) print "        call_made_request(&call, request);"
    if (has(parameters, "peer") || has(parameters, "root"))
        printf "        call_names(&call, %s, %s);\n", value("dest", "peer", "root"),
            value("tag", "", "NO_ARGUMENT")
    if (after != "") print "        " hook(after)
    print "    }"
    if (ends_requests())
        printf "    result = batch_finish(&call, &batch, %s, %s, %s, result);\n",
            value("count", "", 1), value("done", "", 0), value("indices", "", 0)
}

function print_decoder(name, large,    poll, summary, declared) {
    poll = has(traits, "poll")
    declared = parameters == "" ? "void" : joined(parameters, "word ")
    if (is_hot(large)) printf "static inline word run_%s(uint32_t plain, %s)\n{\n", name, declared
    else printf "static word decode_%s(%s)\n{\n", name, declared
    print "    struct thread *thread = local.recorder;"
    if (has(parameters, "status"))
        print "    struct status own_status;\n    status = status_or(status, &own_status);"
    summary = sprintf("%s, %s, %s, %s", value("count", "scount", ends_requests() ? 1 : "NO_ARGUMENT"),
        value("dest", "peer", value("root", "", "NO_ARGUMENT")), value("tag", "", "NO_ARGUMENT"),
        value("comm", "win", "0"))
    printf "    struct call call;\n    call_prepare(&call, thread, CALL_%s, %s, %s);\n", name,
        call_traits() (is_hot(large) ? " | plain" : ""), large ? "true" : "false"
    print "    if (call_is_echoed(&call)) {"
    narrow(large)
    printf "    echo_begin(thread, CALL_%s, %s);\n    }\n", name, summary
    if (before != "") narrow(large)
    print_before()
    printf "    %s(&call);\n", poll ? "poll_begin" : "call_begin"
    print_call("call.next")
    print "    result = call_true_result(&call, result);"
    print_after(large, poll ? "UNLIKELY(poll_end(&call, result, " found() "))" \
                            : "LIKELY(call_end(&call, result))")
    print "    call_close(&call);"
    printf "    if (call_is_echoed(&call)) echo_end(thread, CALL_%s, %s);\n", name, summary
    print "    return call.failed_unseen ? 0 : result;\n}\n"
    if (is_hot(large)) printf "HOT_DECODERS(%s, (%s), %s)\n\n", name, declared, joined(parameters, "")
}

function print_arguments(format,    words, count, i) {
    count = split(parameters, words, " ")
    for (i = 1; i <= count; i++) printf format "\n", words[i], i - 1
}

# These two make the short way of untimed_polls.h.
function print_poll_finisher(name) {
    printf "INLINING word finish_%s(struct untimed_poll *poll, word result)\n{\n", name
    print_arguments("    word %s UNUSED = poll->arguments[%d];")
    printf "    struct call call;\n    untimed_poll_resume(&call, poll, CALL_%s);\n", name
    if (ends_requests())
        printf "    struct batch batch = untimed_poll_batch(poll, requests, statuses, %s);\n", status_count()
    print_after(0, "poll_end(&call, result, " found() ")")
    print "    return result;\n}\n"
}

function print_poll_passage(name,    words, count, i) {
    printf "INTERNAL word finish_%s(struct untimed_poll *poll, word result);\n", name
    printf "static inline word pass_%s(const struct route *route, %s)\n{\n", name, joined(parameters, "word ")
    print "    struct untimed_poll poll;"
    printf "    if (UNLIKELY(!process.is_plain)%s || !untimed_poll_begin(&poll, local.own, CALL_%s))\n",
        ends_requests() ? " || !untimed_poll_can_follow(" value("count", "", 1) ", requests)" : "", name
    printf "        return FORWARD(route->target, %s);\n", joined(parameters, "")
    if (ends_requests()) print "    statuses = untimed_poll_follow(&poll, requests, statuses);"
    count = split(parameters, words, " ")
    for (i = 1; i <= count; i++) printf "    poll.arguments[%d] = %s;\n", i - 1, words[i]
    print_call("route->next")
    printf "    return untimed_poll_failed(&poll, result, poll.arguments[%d]) ? 0 : finish_%s(&poll, result);\n}\n\n",
        position("flag", "done"), name
}

# The hooks alone, with nothing counted or timed for the call itself.
function print_follower(name) {
    if (family != "COMPLETION" || after == "") return
    printf "case CALL_%s: {\n", name
    print_arguments("    word %s = arguments[%d];")
    print_before()
    print_call("call.next")
    print "    result = call_true_result(&call, result);"
    print_after(0, "(int)result == 0" (has(traits, "poll") ? " && *(int *)" found() " != 0" : ""))
    print "    return call.failed_unseen ? 0 : result;\n}"
}

function emit(name, large) {
    if (part == "ids") print "    CALL_" name ","
    if (part == "infos")
        printf "[CALL_%s] = {\"%s\", FAMILY_%s, PATTERN_%s, %s},\n", name, prefix() name, family,
            pattern(), call_traits()
    if (part == "shapes") print_shape(name)
    if (part == "entries") {
        if (has_short_way(large)) print_poll_passage(name)
        print_entry(name, prefix(), "VIA_MPI")
        print_entry(name, "P" prefix(), "VIA_PMPI")
    }
    if (part == "decoders") print_decoder(name, large)
    if (part == "decoders" && has_short_way(large)) print_poll_finisher(name)
    if (part == "followers") print_follower(name)
    if (part == "lookup")
        printf "case CALL_%s: return (mpi_function)(%sdecode_%s);\n", name,
            is_hot(large) ? "process.is_plain ? decode_plain_" name " : " : "", name
}

function emit_form(name, more_parameters, more_traits) {
    parameters = trim(trim($3) " " more_parameters)
    traits = trim($2) " " more_traits
    emit(name, 0)
    traits = traits " 4"
    if (has(traits, "c")) emit(name "_c", 1)
}

BEGIN {
    FS = "|"
    print "/* Generated from calls.table. */"
    if (part == "ids") print "#pragma once\nenum call_id {\n    CALL_NONE,"
}

/^\[/ { family = substr($0, 2, length($0) - 2) }

/^[A-Z]/ {
    base = trim($1)
    after = trim($4)
    before = trim($5)
    emit_form(base, "", "")
    if (has($2, "i")) emit_form("I" tolower(base), "request", "")
    if (has($2, "p") && family == "COLLECTIVE") emit_form(base "_init", "info request", "persistent 4")
    else if (has($2, "p")) emit_form(base "_init", "request", "persistent")
}

END { if (part == "ids") print "    CALL_COUNT\n};" }
