// How the ranks differ: their load, and their MPI share over time.

import {element, facts, swatch} from "../dom.js";
import {formatCount, formatSeconds, formatShare} from "../format.js";
import {SHARE_RAMP, cellGrid, chart, rampKey, rankAxis, secondsAxis, shapePlot} from "./chart.js";
import {reasonForNoMpi, sampledCount} from "./document.js";
import {COMPUTE, MPI, binName, figure, folded, notMeasured, topic} from "./parts.js";
import {figureColumn, tableOf, textColumn} from "./table.js";

/** @typedef {import("./document.js").Run} Run */

/**
 * The percentages at the two ends of the colours. A mean of many ranks hides a few odd ones in a
 * small difference, so a picture that would be flat gets a narrower range.
 * @param {import("./document.js").Figure[][]} percents
 */
function colourRange(percents) {
    const known = percents.flat().flatMap((percent) => percent ?? []);
    const [least, most] = [Math.min(...known), Math.max(...known)];
    const low = Math.round(Math.min(Math.max((least + most) / 2 - 10, 0), 80));
    return most - least < 20 && least > 10 && most < 90 ? [low, low + 20] : [0, 100];
}

/** @param {Run} run */
function heatMap(run) {
    const {activity, ranks} = run;
    if (!activity?.mpi_percent[0]?.length) {
        return [notMeasured(reasonForNoMpi(run, "the run ended before the first look at it"))];
    }
    const {ranks_per_bin: perBin, seconds_per_column: step, mpi_percent: percents} = activity;
    const [rows, columns] = [percents.length, percents[0].length];
    const [low, high] = colourRange(percents);
    const grid = cellGrid(SHARE_RAMP, columns, rows, (column, row) => {
        const percent = percents[row][column] ?? null;
        return percent === null ? null : (percent - low) / (high - low);
    });
    const height = Math.min(Math.max(24 * rows, 96), 300);
    grid.style.height = `${height}px`;
    const describe = (/** @type {number} */ x, /** @type {number} */ y) => {
        const [column, row] = [Math.floor(x * columns), Math.floor(y * rows)];
        const percent = percents[row][column] ?? null;
        return `${binName(row, perBin, ranks)}, from ${formatSeconds(column * step)}\n` +
            (percent === null ? "no look at this time" : `${percent}% of looks found it in MPI`);
    };
    return [
        chart(grid, secondsAxis("Time", columns * step, 8),
            rankAxis("Rank", ranks, rows * perBin, height / 24), describe),
        rampKey(SHARE_RAMP, `${low}%`, `${high}% in MPI`,
            (perBin > 1
                ? `A row is the mean of ${formatCount(perBin)} ranks: look for single ones below.`
                : "A dark stripe is a rank that others wait for.") +
            (high - low < 100 ? " In so narrow a range, speckle is noise." : "") +
            " Hatched: not looked at."),
    ];
}

/**
 * @param {NonNullable<Run["rank_bins"]>} bins
 * @returns {{path: string, style: string}[]}
 */
function loadShapes({compute_seconds: compute, mpi_seconds: mpi, ranks_per_bin: perBin}) {
    const gap = compute.length <= 128 ? 0.08 : 0;
    /** @type {(bin: number, low: number, high: number) => string} */
    const bar = (bin, low, high) => `M${bin + gap} ${low}V${high}H${bin + 1 - gap}V${low}Z`;
    /** @type {(draw: (spread: number[], bin: number) => string) => string} */
    const path = (draw) => compute.map((spread, bin) => (spread ? draw(spread, bin) : "")).join("");
    return [
        {path: path(([, mean], bin) => bar(bin, 0, mean)), style: `fill:${COMPUTE}`},
        {path: path(([, mean], bin) => bar(bin, mean, mean + (mpi[bin]?.[1] ?? 0))),
            style: `fill:${MPI}`},
        {path: perBin > 1 ? path(([, mean, most], bin) => `M${bin + 0.5} ${mean}V${most}`) : "",
            style: "stroke:var(--ink);stroke-width:2;vector-effect:non-scaling-stroke"},
    ];
}

/** @param {Run} run */
function loadChart(run) {
    const bins = run.rank_bins;
    if (!bins?.compute_seconds.some((spread) => spread?.[2])) {
        return [notMeasured(reasonForNoMpi(run, "no rank's MPI time is known"))];
    }
    const {compute_seconds: compute, mpi_seconds: mpi, ranks_per_bin: perBin} = bins;
    const tallest = Math.max(...compute.map((spread, bin) =>
        (spread ? Math.max(spread[2], spread[1] + (mpi[bin]?.[1] ?? 0)) : 0)));
    const {title, ticks} = secondsAxis("Time", tallest, 5);
    /** @type {(spread: import("./document.js").Spread) => string} */
    const spreadText = (spread) => {
        const [least, mean, most] = spread?.map(formatSeconds) ?? [];
        return least === most ? mean ?? "no data" : `${mean} (least ${least}, most ${most})`;
    };
    const describe = (/** @type {number} */ x) => {
        const bin = Math.floor(x * compute.length);
        return `${binName(bin, perBin, run.ranks)}\ncompute: ${spreadText(compute[bin])}\n` +
            `MPI: ${spreadText(mpi[bin])}`;
    };
    return [
        chart(shapePlot(compute.length, tallest, loadShapes(bins)),
            rankAxis("Rank", run.ranks, compute.length * perBin, 10),
            {title, ticks: ticks.map(({at, label}) => ({at: 1 - at, label}))}, describe),
        element("p", {class: "key"}, element("span", {}, swatch(COMPUTE), "compute"),
            element("span", {}, swatch(MPI), "MPI"),
            perBin > 1 && `Means of ${formatCount(perBin)} ranks; lines reach the busiest. `,
            sampledCount(run) < run.ranks && "Ranks that were not sampled are estimates."),
    ];
}

/** @param {import("./document.js").Load[]} loads */
function loadList(loads) {
    return loads.length > 0 && element("span", {}, ...loads.flatMap((load, i) => [
        `${i > 0 ? " · " : ""}rank ${load.rank} on ${load.host}: `,
        figure(load, "compute_seconds", formatSeconds)]));
}

/** @param {Run} run */
export function ranksSection(run) {
    const extremes = (/** @type {import("./document.js").Load[]} */ loads = []) =>
        loadList(loads.slice(0, run.ranks / 2));
    return [
        topic("MPI share by rank and time", ...heatMap(run)),
        topic("Load by rank", ...loadChart(run), run.ranks > 1 && facts([
            ["Most compute", extremes(run.most_loaded)],
            ["Least compute", extremes(run.least_loaded)],
        ])),
        (run.node_loads?.length ?? 0) > 1 && folded("Busiest nodes", tableOf(run, "node_loads", [
            textColumn("Node", (row) => row.host),
            figureColumn("Ranks", "rank_count", formatCount),
            figureColumn("Mean compute", "compute_seconds", formatSeconds),
            figureColumn("Time in MPI", "mpi_share", formatShare),
        ])),
    ];
}
