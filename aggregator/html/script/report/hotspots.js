// Where the compute time went: the flame graph, hot functions and hot lines.

import {element, note, smallPrint} from "../dom.js";
import {formatCounted, formatLine, formatSeconds, formatShare} from "../format.js";
import {reasonFor} from "./document.js";
import {flameGraph} from "./flame.js";
import {COMPUTE, notMeasured, place, topic} from "./parts.js";
import {figureColumn, placeColumn, shareColumns, tableOf} from "./table.js";

/** @typedef {import("./document.js").Run} Run */
/** @typedef {import("./document.js").Hotspot} Hotspot */

/** @param {Hotspot} row */
function functionCell(row) {
    /** @type {(title: string, relatives?: import("./document.js").Relative[]) => string[]} */
    const list = (title, relatives = []) => relatives.slice(0, 4)
        .map((other) => `${title} ${other.function} (${formatShare(other.share)})`);
    const cell = place(row);
    cell.title = [cell.title, ...list("called by", row.callers), ...list("calls", row.callees)]
        .filter(Boolean).join("\n");
    return cell;
}

/** @param {Run} run */
function functionTable(run) {
    /** @type {import("./table.js").Column<Hotspot>} */
    const spreadColumn = {
        title: "Least to most by rank",
        numeric: true,
        order: ({spread}) => (spread ? spread.max - spread.min : null),
        cell: ({spread}) => spread && element("span", {},
            `${formatSeconds(spread.min)} to ${formatSeconds(spread.max)}`,
            smallPrint(`most on rank ${spread.max_rank}`)),
    };
    return tableOf(run, "hotspots", [
        {...placeColumn("Function"), cell: functionCell},
        ...shareColumns("Itself", "self_share", 1, COMPUTE),
        figureColumn("With callees", "total_share", formatShare),
        spreadColumn,
    ]);
}

/** @param {import("./document.js").CpuProfile} profile */
function lineTable(profile) {
    const lines = profile.lines.filter((row) => row.file);
    const unplaced = profile.lines.reduce((sum, row) => sum + (row.file ? 0 : row.self_share), 0);
    if (unplaced > 20 * lines.reduce((sum, row) => sum + row.self_share, 0)) {
        return [notMeasured("the hot code has no debug information: build it with -g")];
    }
    const table = tableOf({lines}, "lines", [
        {title: "Line", order: formatLine, cell: (row) =>
            element("span", {title: row.file ?? ""}, formatLine(row), smallPrint(row.function))},
        {title: "Source", cell: (row) => element("code", {}, row.source?.trim())},
        ...shareColumns("Share", "self_share", 1, COMPUTE),
    ]);
    return [table, note(
        unplaced >= 0.01 && `At least ${formatShare(unplaced)} more is in code built without -g. `,
        lines.some((row) => row.source === null) &&
            "Source text is left out where the file could not be read, or had changed.")];
}

/** @param {import("./document.js").CpuProfile} profile */
function binariesNote({binaries = []}) {
    const notable = binaries.filter((row) => row.self_share >= 0.01)
        .map((row) => `${row.path.split("/").pop()} about ${formatShare(row.self_share)}`);
    return notable.length > 1 && note(`By binary: ${notable.join(", ")}.`);
}

/** @param {Run} run */
export function hotspotsSection(run) {
    const profile = run.cpu_profile;
    if (!profile) {
        return [notMeasured(reasonFor(run, /^Hotspots/, "no CPU samples were taken"))];
    }
    return [
        note(`Shares of ${formatCounted(profile.samples, "CPU sample")} outside MPI, on `,
            `${formatCounted(profile.ranks, "rank")}.`),
        profile.tree && topic("Flame graph",
            note("Each function lies under its caller, as wide as its time. Click one to zoom."),
            flameGraph(profile.tree)),
        topic("Hot functions", functionTable(run), binariesNote(profile)),
        topic("Hot lines", ...lineTable(profile)),
    ];
}
