// Message sizes, and who sent how much to whom.

import {element, note} from "../dom.js";
import {formatBytes, formatCount, formatCounted, formatShare, withoutZeros} from "../format.js";
import {histogram} from "../histogram.js";
import {AMOUNT_RAMP, cellGrid, chart, rampKey, rankAxis} from "./chart.js";
import {reasonForNoSample, sampledCount} from "./document.js";
import {MPI, binName, chooser, notMeasured, sideBySide, topic} from "./parts.js";

/** @typedef {import("./document.js").Run} Run */
/** @typedef {import("./document.js").SizeBin} SizeBin */

/**
 * The report leaves out empty bins. This puts them back, so that the axis is even.
 * @param {SizeBin[]} sizes
 * @returns {SizeBin[]} ascending, each with a count of 0
 */
function evenBins(sizes) {
    const known = new Map(sizes.map((bin) => [bin.min_bytes, bin.max_bytes]));
    const last = Math.max(...known.keys());
    const bins = [];
    for (let low = Math.min(...known.keys()); low <= last;) {
        const next = Math.min(...[...known.keys()].filter((start) => start > low));
        const high = known.has(low) ? known.get(low) ?? null : Math.min(2 * low, next) - 1;
        bins.push({min_bytes: low, max_bytes: high, count: 0});
        low = high === null ? Infinity : Math.max(high, low) + 1;
    }
    return bins;
}

/**
 * @param {SizeBin[]} axis
 * @param {SizeBin[]} sizes
 */
function sizeHistogram(axis, sizes) {
    const total = sizes.reduce((sum, bin) => sum + bin.count, 0);
    const buckets = axis.map(({min_bytes: low, max_bytes: high}) => {
        const count = sizes.reduce((sum, bin) => sum + (bin.min_bytes === low ? bin.count : 0), 0);
        const edge = withoutZeros(formatBytes(low));
        const upTo = high === null ? " or more"
            : ` to under ${withoutZeros(formatBytes(high + 1))}`;
        const range = high === low ? edge : edge + upTo;
        return {count, edge, range, title: `${range}: ${formatCounted(count, "transfer")}`};
    });
    const commonest = buckets.reduce((best, bucket) => (bucket.count > best.count ? bucket : best));
    return element("div", {}, histogram(buckets, MPI, Math.ceil(buckets.length / 7)),
        note(`The sampled ranks made ${formatCounted(total, "transfer")}. Most often, in `,
            `${formatShare(commonest.count / total)}, the size was ${commonest.range}.`));
}

/** @param {Run} run */
function messageSizes(run) {
    const calls = (run.calls ?? []).filter((call) => call.sizes?.length);
    if (calls.length === 0) {
        return notMeasured(reasonForNoSample(run, "no sampled rank moved any data"));
    }
    const each = calls.map((call) => call.sizes ?? []);
    const choices = [each.flat(), ...each];
    const axis = evenBins(choices[0]);
    return chooser("Routine", ["All routines", ...calls.map((call) => call.name)],
        (choice) => sizeHistogram(axis, choices[choice]));
}

/**
 * @param {Run} run
 * @param {NonNullable<Run["matrix"]>} matrix
 * @param {2 | 3} field  of a cell: messages or bytes
 */
function matrixChart(run, {ranks_per_bin: perBin, cells}, field) {
    const size = Math.ceil(run.ranks / perBin);
    const cellAt = new Map(cells.map((cell) => [cell[0] * size + cell[1], cell]));
    const values = cells.map((cell) => cell[field]);
    const [least, most] = [Math.min(...values), Math.max(...values)];
    // At least a decade, so that nearly equal traffic looks equal.
    const low = Math.min(least, most / 10);
    const range = Math.log((most + 1) / (low + 1)) || 1;
    const grid = cellGrid(AMOUNT_RAMP, size, size, (to, from) => {
        const cell = cellAt.get(from * size + to);
        return cell ? Math.log((cell[field] + 1) / (low + 1)) / range : null;
    });
    const describe = (/** @type {number} */ x, /** @type {number} */ y) => {
        const [to, from] = [Math.floor(x * size), Math.floor(y * size)];
        const cell = cellAt.get(from * size + to);
        return `${binName(from, perBin, run.ranks)} to ${binName(to, perBin, run.ranks)}\n` +
            (cell ? `${formatCounted(cell[2], "message")}, ${formatBytes(cell[3])}` : "none seen");
    };
    const format = field === 2 ? formatCount : formatBytes;
    return element("div", {id: "matrix"},
        chart(grid, rankAxis("Receiving rank", run.ranks, size * perBin, 6),
            rankAxis("Sending rank", run.ranks, size * perBin, 8), describe),
        rampKey(AMOUNT_RAMP, format(low), format(most), "logarithmic"),
        note("Point-to-point only.",
            perBin > 1 && ` A cell sums ${formatCount(perBin)} ranks a side.`,
            sampledCount(run) < run.ranks && " Pairs with no sampled rank are not measured."));
}

/** @param {Run} run */
export function messagesSection(run) {
    const {matrix} = run;
    return [sideBySide(topic("Sizes", messageSizes(run)), topic("Who sent to whom",
        matrix?.cells.length
            ? chooser("Traffic", ["Bytes", "Messages"],
                (choice) => matrixChart(run, matrix, choice ? 2 : 3))
            : notMeasured(reasonForNoSample(run, "no sampled rank had point-to-point traffic"))))];
}
