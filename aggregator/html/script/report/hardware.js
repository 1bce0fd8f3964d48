// Counters, placement and memory.

import {element, facts, note, smallPrint} from "../dom.js";
import {formatAmount, formatBytes, formatCount, formatCounted, formatSeconds, formatShare,
    withUnit} from "../format.js";
import {reasonFor} from "./document.js";
import {figure, folded, notMeasured, rankList, topic} from "./parts.js";
import {figureColumn, sortableTable, textColumn} from "./table.js";

/** @typedef {import("./document.js").Run} Run */
/** @typedef {import("./document.js").Metric} Metric */

/**
 * @param {number} value
 * @param {string} unit
 */
function formatMetric(value, unit) {
    if (unit === "share" || unit === "s") {
        return unit === "s" ? formatSeconds(value) : formatShare(value);
    }
    if (unit === "" || unit === "/s") {
        return formatAmount(value) + unit;
    }
    const prefixes = ["T", "G", "M", "k", ""];
    return withUnit(value, prefixes.map((prefix, i) => [1e3 ** (4 - i), prefix + unit]));
}

/** @param {Metric} metric */
function metricTile({label, unit, scope, formula, value, min, max, scaled, estimate}) {
    const [text, least, most] = [value, min, max].map((part) =>
        (part === null ? "" : formatMetric(part, unit)));
    const remarks = [
        least !== most && `${least} to ${most}`,
        scope === "node" && "whole node",
        scaled && "scaled from part of the time",
        estimate && "a proxy",
    ];
    return element("div", {title: formula}, smallPrint(label),
        element("div", {class: "figure"}, text), smallPrint(remarks.filter(Boolean).join(", ")));
}

/** @param {import("./document.js").NodeType} type */
function nodeTypeCounters({processor, nodes, ranks, not_measured: reason, shared, metrics}) {
    /** @type {Map<string, string[]>} labels, by the reason that they are missing */
    const missing = new Map(reason ? [[reason, []]] : []);
    for (const {value, label, not_measured: own} of metrics) {
        const because = reason ?? own ?? "nothing was counted";
        if (value === null) {
            missing.set(because, [...missing.get(because) ?? [], label]);
        }
    }
    return topic(`${processor}, ${formatCounted(nodes, "node")}`,
        note(`The mean and the range of ${formatCounted(ranks, "rank")}.`,
            shared && " The job used the counters itself, so they were shared."),
        element("div", {class: "tiles"},
            ...metrics.filter((metric) => metric.value !== null).map(metricTile)),
        ...[...missing].map(([because, labels]) => element("p", {class: "absent"},
            `${because === reason ? "Hardware counters" : labels.join(", ")}: `,
            `not measured, because ${because}.`)));
}

/** @param {Run} run */
export function countersSection(run) {
    const types = run.counters?.node_types ?? [];
    return types.length > 0 ? types.map(nodeTypeCounters) : [notMeasured(
        run.counters?.not_measured ?? reasonFor(run, /^Counters/, "no rank was counted"))];
}

/** @param {Run} run */
function rankTable({per_rank: rows = [], ranks}) {
    return rows.length > 0 && sortableTable(rows, [
        figureColumn("Rank", "rank", String),
        textColumn("Node", (row) => row.host),
        textColumn("CPUs", (row) => row.cpus ?? ""),
        textColumn("NUMA", (row) => row.numa_nodes ?? ""),
        textColumn("Sampled", (row) => (row.sampled ? "yes" : "no")),
        figureColumn("Threads", "threads", formatCount),
        figureColumn("CPU time", "cpu_seconds", formatSeconds),
        figureColumn("In MPI", "mpi_seconds", formatSeconds),
        figureColumn("Peak memory", "peak_memory_bytes", formatBytes),
    ], ranks - rows.length);
}

/** @param {import("./document.js").Placement} placement */
function placementFacts(placement) {
    const {allocated_cores: cores, idle_cores: idle, peak_memory: peak} = placement;
    const node = placement.fullest_node;
    const group = (/** @type {import("./document.js").Group} */ {count, ranks}) =>
        (count > 0 ? `${formatCount(count)} of ${formatCount(placement.ranks)}: ` +
            rankList(ranks, count) : "none");
    return facts([
        ["Ranks that share a core", group(placement.sharing_core)],
        ["Unbound ranks", group(placement.unbound)],
        ["Ranks across NUMA nodes", group(placement.spanning_numa)],
        ["Idle cores", cores === null || idle === null
            ? element("span", {class: "absent"}, "not measured, because there was no allocation")
            : `${formatCount(idle)} of ${formatCount(cores)} allocated`],
        ["Most threads in a rank", figure(placement, "max_threads", formatCount)],
        ["Peak memory of a rank", peak && element("span", {},
            "mean ", figure(peak, "mean_bytes", formatBytes),
            ", most ", figure(peak, "max_bytes", formatBytes),
            peak.max_rank !== null && ` on rank ${peak.max_rank}`)],
        ["Fullest node", node && `${node.host}: ${formatBytes(node.used_bytes)}` +
            (node.limit_bytes ? ` of ${formatBytes(node.limit_bytes)}` : "")],
    ]);
}

/** @param {Run} run */
export function placementSection(run) {
    const {placement} = run;
    return [
        placement && !placement.not_measured ? placementFacts(placement)
            : notMeasured(placement?.not_measured ?? "no rank was seen alive"),
        folded("Rank by rank", rankTable(run)),
    ];
}
