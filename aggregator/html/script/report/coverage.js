// What was sampled, and what was not measured.

import {element, facts, note} from "../dom.js";
import {formatCount, formatCounted, formatSeconds, formatShare} from "../format.js";
import {omitted, sampledCount} from "./document.js";
import {rankList, rankSet, topic} from "./parts.js";

/** @param {NonNullable<import("./document.js").Run["trace"]>} trace */
function describeTrace({events, ranks, gaps, both_ends_sampled: matched}) {
    return [
        `${formatCounted(events, "event")} of ${formatCounted(ranks, "rank")}`,
        gaps > 0 && formatCounted(gaps, "gap"),
        matched !== null && `${formatShare(matched)} of messages have both ends in it`,
    ].filter(Boolean).join("; ") + ". See it with mpiprof view.";
}

/** @param {import("./document.js").Run} run */
export function coverageSection(run) {
    const sampled = sampledCount(run);
    const profile = run.cpu_profile;
    const binaries = run.binaries_without_debug_info ?? [];
    const unlisted = omitted(run, "binaries_without_debug_info");
    return [
        facts([
            ["Profiled with", run.sampling?.spec],
            ["Sampled ranks", `${formatCount(sampled)} of ${formatCount(run.ranks)}`],
            ["They are", sampled < run.ranks && rankList(run.sampled_ranks, sampled)],
            ["Looks at all ranks", run.sampling && formatCount(run.sampling.looks)],
            ["CPU samples", profile && `${formatCount(profile.samples)} of ${profile.event}` +
                (profile.lost_samples > 0 ? `; ${formatCount(profile.lost_samples)} lost` : "")],
            ["Trace", run.trace && describeTrace(run.trace)],
            ["MPI library", run.mpi?.library],
            ["Paused by the program", !!run.paused_seconds && formatSeconds(run.paused_seconds)],
            ["Ranks without data", rankSet(run.missing_ranks)],
            ["Ranks that did not finish", rankSet(run.unfinished_ranks)],
            ["Built without -g", binaries.join(", ") + (unlisted ? ` and ${unlisted} more` : "")],
        ]),
        note("Every rank counts its calls, and is looked at now and then to see if it is in MPI. ",
            "Sampled ranks also time their calls. A figure with a range or a ± beside it is an ",
            "estimate, and that is its 95% interval."),
        run.not_measured.length > 0 && topic("Not measured", element("ul", {},
            ...run.not_measured.map(({what, because}) =>
                element("li", {}, element("b", {}, what), `, because ${because}.`)))),
    ];
}
