// Where the time went: compute against MPI, and the POP efficiencies.

import {element, note, swatch} from "../dom.js";
import {formatBytes, formatCount, formatSeconds, formatShare} from "../format.js";
import {estimateOf, reasonForNoMpi} from "./document.js";
import {COMPUTE, MPI, figure, meter, notMeasured, rankSet, sideBySide, topic} from "./parts.js";
import {figureColumn, shareColumns, tableOf, textColumn} from "./table.js";

/** @typedef {import("./document.js").Run} Run */

/** @type {Record<string, string>} */
const FAMILY_NAMES = {
    point_to_point: "Point to point",
    completion: "Waits and tests",
    collective: "Collectives",
    one_sided: "One-sided",
    io: "File I/O",
    communicator: "Communicators",
    datatype: "Datatypes",
    other: "Other",
};

/** @param {Run} run */
function mpiByFamily(run) {
    /** @type {Map<string, number>} */
    const sums = new Map();
    for (const {family, seconds} of run.calls ?? []) {
        if (seconds && family !== "startup") {
            sums.set(family, (sums.get(family) ?? 0) + seconds);
        }
    }
    // Threads overlap and estimates differ, so the calls need not add up to the MPI time.
    const total = [...sums.values()].reduce((sum, seconds) => sum + seconds, 0);
    const parts = [...sums].sort((a, b) => b[1] - a[1]).filter(([, sum]) => sum >= total / 200)
        .flatMap(([family, sum]) => [element("span", {}, FAMILY_NAMES[family] ?? family),
            meter({sum}, "sum", total, MPI), element("span", {}, formatShare(sum / total))]);
    const isEstimate = run.calls?.some((call) => estimateOf(call, "seconds").interval);
    return parts.length > 0 &&
        topic("Of the time in MPI calls", element("div", {class: "bars"}, ...parts),
            isEstimate && note("Estimates. The table of calls has their intervals."));
}

/** @param {Run} run */
function timeSplit(run) {
    const {value: share, interval} = estimateOf(run, "mpi_share");
    if (share === null) {
        return [notMeasured(reasonForNoMpi(run, "the run was too short to be looked at"))];
    }
    const outside = {share: 1 - share, share_ci95: interval?.map((end) => 1 - end).reverse()};
    const part = (/** @type {number} */ size, /** @type {string} */ colour) =>
        element("div", {style: `flex:${size} 0 0;background:${colour}`});
    /** @type {(colour: string, name: string, value: Node) => Node} */
    const label = (colour, name, value) =>
        element("div", {}, swatch(colour), name, element("div", {class: "figure"}, value));
    return [
        element("div", {class: "split"}, part(1 - share, COMPUTE), part(share, MPI)),
        element("div", {class: "split-labels"},
            label(COMPUTE, "Compute", figure(outside, "share", formatShare)),
            label(MPI, "MPI", figure(run, "mpi_share", formatShare))),
        note("Compute is all time outside MPI, with any I/O and sleep."),
        mpiByFamily(run),
    ];
}

/** @param {Run} run */
function efficiencyTree(run) {
    const {efficiency} = run;
    if (estimateOf(efficiency, "parallel").value === null) {
        return notMeasured(reasonForNoMpi(run, "no rank's MPI time is known"));
    }
    /** @type {(key: string, name: string, meaning: string) => Node} */
    const branch = (key, name, meaning) => element("div", {}, name,
        element("div", {class: "figure"}, figure(efficiency, key, formatShare)),
        meter(efficiency, key, 1, COMPUTE), note(meaning));
    return element("div", {class: "tree"},
        branch("parallel", "Parallel efficiency",
            "The share of the time outside MPI: the product of the two below."),
        branch("load_balance", "Load balance", "Low if some ranks have more work than others."),
        branch("communication", "Communication", "Low if even the busiest rank is often in MPI."));
}

/** @param {Run} run */
function executableTables(run) {
    /** @type {(title: string, key: string) => import("./table.js").Column<any>} */
    const efficiencyColumn = (title, key) => ({
        title,
        numeric: true,
        cell: (row) => figure(row.efficiency, key, formatShare),
        order: (row) => estimateOf(row.efficiency, key).value,
    });
    return (run.executables?.length ?? 0) > 1 && topic("By executable",
        note("Load balance is judged within each program, since their work differs by design."),
        tableOf(run, "executables", [
            textColumn("Executable", (row) => row.name),
            textColumn("Ranks", rankSet),
            figureColumn("Time in MPI", "mpi_share", formatShare),
            efficiencyColumn("Load balance", "load_balance"),
            efficiencyColumn("Communication", "communication"),
        ]),
        tableOf(run, "executable_traffic", [
            textColumn("From", (row) => row.from),
            textColumn("To", (row) => row.to),
            figureColumn("Messages", "messages", formatCount),
            figureColumn("Data", "bytes", formatBytes),
        ]));
}

/** @param {Run} run */
export function efficiencySection(run) {
    const regions = tableOf(run, "regions", [
        textColumn("Region", (row) => row.path),
        figureColumn("Visits", "visits", formatCount),
        figureColumn("With inner regions", "total_seconds", formatSeconds),
        figureColumn("Own time", "seconds", formatSeconds),
        figureColumn("Of that in MPI", "mpi_seconds", formatSeconds),
        ...shareColumns("Of the run", "seconds", run.rank_seconds ?? 0, COMPUTE),
    ]);
    return [
        sideBySide(topic("Compute against MPI", ...timeSplit(run)),
            topic("Efficiency", efficiencyTree(run))),
        executableTables(run),
        regions && topic("By region", regions),
    ];
}
