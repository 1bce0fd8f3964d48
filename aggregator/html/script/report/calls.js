// The tables of MPI calls: by routine, call site, stack and communicator; waits; open calls.

import {element, note, smallPrint} from "../dom.js";
import {formatBytes, formatCount, formatSeconds} from "../format.js";
import {estimateOf, reasonForNoMpi, reasonForNoSample} from "./document.js";
import {MPI, folded, notMeasured, place, placeText, rankSet, topic} from "./parts.js";
import {figureColumn, placeColumn, shareColumns, tableOf, textColumn} from "./table.js";

/** @typedef {import("./document.js").Run} Run */

/**
 * A total, or where there is none, the sampled ranks' part of it.
 * @param {string} title
 * @param {string} key
 * @param {import("./parts.js").Format} format
 */
function totalColumn(title, key, format) {
    const column = figureColumn(title, key, format);
    const seenIn = (/** @type {{sampled?: object | null}} */ row) =>
        estimateOf(row, key).value === null ? estimateOf(row.sampled, key).value : null;
    const cell = (/** @type {object} */ row) => {
        const seen = seenIn(row);
        return seen ? `at least ${format(seen)}` : column.cell(row);
    };
    const order = (/** @type {object} */ row) => estimateOf(row, key).value ?? seenIn(row);
    return {...column, cell, order};
}

/**
 * @param {Run} run
 * @param {string} countKey
 */
function usageColumns(run, countKey) {
    const startup = new Set(run.calls?.filter((call) => call.family === "startup")
        .map((call) => call.name));
    const isPart = (/** @type {{name?: string, call?: string}} */ row) =>
        !startup.has(row.call ?? row.name ?? "");
    return [
        totalColumn("Calls", countKey, formatCount),
        totalColumn("Time", "seconds", formatSeconds),
        ...shareColumns("Of the run", "seconds", run.rank_seconds ?? 0, MPI, isPart),
    ];
}

function byteColumns() {
    // Most calls move nothing, and a column of zeros hides those that do.
    return [["Sent", "bytes_sent"], ["Received", "bytes_received"]].map(([title, key]) => {
        const column = totalColumn(title, key, formatBytes);
        const cell = (/** @type {object} */ row) =>
            estimateOf(row, key).value !== 0 && column.cell(row);
        return {...column, cell};
    });
}

/** @param {Run} run */
function routineTable(run) {
    const table = tableOf(run, "calls", [
        textColumn("Routine", (row) => row.name),
        ...usageColumns(run, "count"),
        figureColumn("Longest", "max_seconds", formatSeconds),
        ...byteColumns(),
    ]);
    const isPartial = run.calls?.some((call) => call.seconds === null || call.bytes_sent === null);
    const because = reasonForNoSample(run, "too few sampled ranks made those calls");
    return table ? [
        note("Counts are exact. Times and sizes are sums over all ranks. ",
            "Start-up and finalising lie outside the run. ", isPartial &&
            `Some totals are not measured, because ${because}.`),
        table,
    ] : [notMeasured(reasonForNoMpi(run, "the program made no MPI call"))];
}

/** @param {Run} run */
function siteTable(run) {
    const withOuter = (/** @type {import("./document.js").Site} */ site) =>
        element("span", {}, place(site), ...(site.inlined_into ?? []).slice(-1)
            .map((outer) => smallPrint(`inlined into ${placeText(outer)}`)));
    return tableOf(run, "sites", [
        {...placeColumn("Called from"), cell: withOuter},
        textColumn("Routine", (row) => row.call),
        ...usageColumns(run, "count"),
        ...byteColumns(),
    ]) || notMeasured(reasonForNoSample(run, "no sampled rank recorded a call site"));
}

/** @param {Run} run */
function waitTable(run) {
    return tableOf(run, "waits", [
        textColumn("Wait", (row) => row.kind.replace(/_/g, " ").replace("nxn", "N-to-N")),
        textColumn("In", (row) => row.call),
        placeColumn("Called from"),
        figureColumn("Time", "seconds", formatSeconds),
        ...hasInferredWaits(run) ?
            [figureColumn("Of that, inferred", "inferred_seconds", formatSeconds)] : [],
        textColumn("Mostly for ranks", (row) => row.caused_by.slice(0, 6).join(", ")),
    ]);
}

/** @param {Run} run */
function hasInferredWaits(run) {
    return (run.waits ?? []).some((row) => (row.inferred_seconds ?? 0) > 0);
}

/** @param {Run} run */
function waitNote(run) {
    const doubt = " Messages after a gap or in a window are matched by time and size, so " +
        "inferred waits may be too long or missed.";
    return note(`Among the traced ranks.${hasInferredWaits(run) ? doubt : ""}`);
}

/** @param {Run} run */
export function callsSection(run) {
    const waits = waitTable(run);
    return [
        ...routineTable(run),
        topic("Call sites", siteTable(run)),
        waits && topic("Who waited for whom", waitNote(run), waits),
        folded("Call stacks", tableOf(run, "stacks", [
            textColumn("Routine", (row) => row.call),
            {title: "Stack, innermost first", cell: (row) => element("span", {},
                ...row.frames.map((frame) => element("code", {}, placeText(frame))))},
            ...usageColumns(run, "count"),
        ])),
        folded("Communicators", tableOf(run, "communicators", [
            textColumn("Communicator", (row) => row.name ?? `made by ${row.made_by ?? "MPI"}`),
            figureColumn("Ranks", "size", formatCount),
            ...usageColumns(run, "calls"),
            ...byteColumns(),
        ])),
    ];
}

/** @param {Run} run */
export function openCallsSection(run) {
    const table = tableOf(run, "open_calls", [
        textColumn("Ranks", rankSet),
        textColumn("Were in", (row) => row.name),
        placeColumn("Called from"),
        textColumn("Waiting for ranks", (row) => rankSet(row.peers)),
        figureColumn("For at least", "min_seconds", formatSeconds),
    ]);
    return table ? [note("The MPI calls that had not returned when the job ended."), table] : [];
}
