// Axes, and grids of coloured cells.

import {contextOf, element, tooltip} from "../dom.js";
import {formatCount, formatSeconds, roundTicks, withoutZeros} from "../format.js";

/** @typedef {{title: string, ticks: {at: number, label: string}[]}} Axis  `at` is 0 to 1 */

/** @typedef {number[][]} Ramp  evenly spaced stops of red, green, blue and alpha, 0 to 255 */

/** From compute's blue to MPI's orange and steadily lighter, so that it also reads in grey. */
export const SHARE_RAMP = [[10, 47, 92, 255], [23, 105, 170, 255], [141, 147, 160, 255],
    [230, 159, 0, 255], [255, 214, 112, 255]];
/** From faint to strong, on a light or a dark page. */
export const AMOUNT_RAMP = [[14, 125, 205, 45], [14, 125, 205, 255]];

/**
 * @param {Ramp} ramp
 * @param {number} level  0 to 1
 */
function rampColour(ramp, level) {
    const position = Math.min(Math.max(level, 0), 1) * (ramp.length - 1);
    const stop = Math.min(Math.floor(position), ramp.length - 2);
    return ramp[stop].map((low, i) => low + (ramp[stop + 1][i] - low) * (position - stop));
}

/**
 * @param {Ramp} ramp
 * @param {string} low   what the ramp's two ends stand for
 * @param {string} high
 * @param {string} remark
 */
export function rampKey(ramp, low, high, remark) {
    const stops = ramp.map((colour) => `rgba(${colour.slice(0, 3)},${colour[3] / 255})`);
    const style = `background:linear-gradient(90deg,${stops})`;
    return element("p", {class: "key"}, low, element("span", {class: "ramp", style}), high,
        element("span", {}, remark));
}

/**
 * @param {string} title
 * @param {number} ranks
 * @param {number} extent  the ranks that the axis has room for: a whole number of bins
 * @param {number} most
 * @returns {Axis}
 */
export function rankAxis(title, ranks, extent, most) {
    const {values} = roundTicks(0, ranks - 1, most, 1);
    const ticks = values.map((rank) => ({at: (rank + 0.5) / extent, label: formatCount(rank)}));
    return {title, ticks};
}

/**
 * @param {string} title
 * @param {number} seconds
 * @param {number} most
 * @returns {Axis}
 */
export function secondsAxis(title, seconds, most) {
    const [unit, name] = seconds >= 4 * 3600 ? [3600, "h"] : [60, "min"];
    const ticks = seconds >= 300
        ? roundTicks(0, seconds / unit, most, 1).values
            .map((count) => ({at: count * unit / seconds, label: `${count} ${name}`}))
        : roundTicks(0, seconds, most, 1e-9).values
            .map((time) => ({at: time / seconds, label: withoutZeros(formatSeconds(time))}));
    return {title, ticks};
}

/**
 * @param {Element} plot
 * @param {Axis} x  from the left
 * @param {Axis} y  from the top
 * @param {(x: number, y: number) => string} describe  a place in the plot, each 0 to below 1
 */
export function chart(plot, x, y, describe) {
    const ticks = (/** @type {Axis} */ axis, /** @type {string} */ side) => axis.ticks.map(
        ({at, label}) => element("span", {style: `${side}:${100 * at}%`}, label));
    const frame = element("div", {role: "img", "aria-label": `${y.title} by ${x.title}`}, plot);
    tooltip(frame, ({clientX, clientY}) => {
        const {left, top, width, height} = frame.getBoundingClientRect();
        const [across, down] = [(clientX - left) / width, (clientY - top) / height]
            .map((part) => Math.min(Math.max(part, 0), 0.99999));
        return describe(across, down);
    });
    return element("figure", {class: "chart"},
        element("div", {class: "y-title"}, y.title),
        element("div", {class: "y-ticks"}, ...ticks(y, "top")),
        frame,
        element("div", {class: "x-ticks"}, ...ticks(x, "left")),
        element("div", {class: "x-title"}, x.title));
}

/**
 * One pixel a cell; the style sheet stretches it.
 * @param {Ramp} ramp
 * @param {number} columns
 * @param {number} rows
 * @param {(column: number, row: number) => number | null} level  0 to 1, or null for a blank
 */
export function cellGrid(ramp, columns, rows, level) {
    const image = new ImageData(columns, rows);
    for (let cell = 0; cell < columns * rows; cell++) {
        const value = level(cell % columns, Math.floor(cell / columns));
        if (value !== null) {
            image.data.set(rampColour(ramp, value), 4 * cell);
        }
    }
    const canvas = element("canvas", {width: `${columns}`, height: `${rows}`});
    contextOf(canvas).putImageData(image, 0, 0);
    return canvas;
}

/**
 * Filled shapes in a box whose y runs upwards, stretched to the plot.
 * @param {number} width
 * @param {number} height
 * @param {{path: string, style: string}[]} shapes
 */
export function shapePlot(width, height, shapes) {
    const namespace = "http://www.w3.org/2000/svg";
    const plot = document.createElementNS(namespace, "svg");
    plot.setAttribute("viewBox", `0 ${-height} ${width} ${height}`);
    plot.setAttribute("preserveAspectRatio", "none");
    for (const {path, style} of shapes) {
        const shape = plot.appendChild(document.createElementNS(namespace, "path"));
        shape.setAttribute("d", path);
        shape.setAttribute("style", style);
        shape.setAttribute("transform", "scale(1 -1)");
    }
    return plot;
}
