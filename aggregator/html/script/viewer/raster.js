// Paints the calls. Every event in view adds its exact part to the pixels that it touches, so a
// crowded picture shows true shares and does not flicker when it moves.

import {COLOURS, PIXELS} from "./palette.js";
import {AXIS} from "./viewport.js";

const SLOTS = COLOURS.length;
const THINNEST_LINE = 2; // pixels; thinner rows are drawn several to a line
const NARROWEST_BOX = 4; // pixels; a wider call gets straight edges
const THINNEST_STACK = 6; // below it, a share is shown by opacity and not by height

/** How much of each pixel column of one line is spent in each colour. */
class Coverage {
    /** @param {import("./viewport.js").Viewport} view */
    constructor(view) {
        this.width = Math.ceil(view.width);
        this.origin = view.start;
        this.scale = view.width / view.span;
        this.total = new Float64Array(this.width);
        this.parts = new Float64Array(this.width * SLOTS);
    }

    clear() {
        this.total.fill(0);
        this.parts.fill(0);
    }

    /**
     * @param {number} start
     * @param {number} end
     * @param {number} colour
     * @param {number} weight
     */
    add(start, end, colour, weight) {
        let left = Math.max((start - this.origin) * this.scale, 0);
        // A call of no length still leaves a mark.
        let right = Math.min((end - this.origin) * this.scale + 1e-6, this.width);
        const column = left | 0;
        if (left < right && right <= column + 1) {
            this.parts[column * SLOTS + colour] += weight * (right - left);
            this.total[column] += weight * (right - left);
            return;
        }
        if (right - left > NARROWEST_BOX) {
            left = Math.round(left);
            right = Math.round(right);
        }
        for (let x = Math.floor(left); x < right && left < right; x++) {
            const part = weight * (Math.min(right, x + 1) - Math.max(left, x));
            this.total[x] += part;
            this.parts[x * SLOTS + colour] += part;
        }
    }
}

/**
 * @param {import("./scene.js").Scene} scene
 * @param {Coverage} coverage
 * @param {number} row
 * @param {number} weight
 */
function coverEvents({trace, view, palette}, coverage, row, weight) {
    const [from, to] = trace.header.window;
    const {start, end, routine} = trace;
    const [first, last] = trace.eventsIn(row, view.start, view.end);
    for (let event = first; event < last; event++) {
        coverage.add(Math.max(start[event], from), Math.min(end[event], to),
            palette.shown[routine[event]], weight);
    }
}

/**
 * Outside the window, the overview's cells stand in for the events.
 * @param {import("./scene.js").Scene} scene
 * @param {Coverage} coverage
 * @param {number} row
 * @param {number} weight
 */
function coverOverview({trace, view, palette}, coverage, row, weight) {
    const {bins, span: [first, last], window: [from, to]} = trace.header;
    const length = (last - first) / bins;
    const endBin = Math.min(bins, Math.ceil((view.end - first) / length));
    for (let bin = Math.floor((view.start - first) / length); bin < endBin; bin++) {
        const start = first + bin * length;
        const share = weight * trace.cellShare[row * bins + bin];
        const colour = palette.shown[trace.cellRoutine[row * bins + bin]];
        if (share > 0 && start < from) {
            coverage.add(start, Math.min(start + length, from), colour, share);
        }
        if (share > 0 && start + length > to) {
            coverage.add(Math.max(start, to), start + length, colour, share);
        }
    }
}

/**
 * Stacks the colours of one column from the bottom of its line.
 * @param {Uint32Array} pixels
 * @param {Coverage} coverage
 * @param {number} x
 * @param {number} top
 * @param {number} bottom
 */
function stackColumn(pixels, {total, parts, width}, x, top, bottom) {
    const height = Math.max(Math.min(total[x], 1) * (bottom - top), (bottom - top) / 10, 2);
    let covered = 0;
    let y = bottom;
    for (let colour = 0; colour < SLOTS; colour++) {
        covered += parts[x * SLOTS + colour];
        const edge = Math.max(bottom - Math.round(covered / total[x] * height), 0);
        for (; y > edge; y--) {
            pixels[(y - 1) * width + x] = PIXELS[colour];
        }
    }
}

/**
 * Fills one column with its leading colour, as strong as the time in MPI.
 * @param {Uint32Array} pixels
 * @param {Coverage} coverage
 * @param {number} x
 * @param {number} top
 * @param {number} bottom
 */
function shadeColumn(pixels, {total, parts, width}, x, top, bottom) {
    let leading = 0;
    for (let colour = 1; colour < SLOTS; colour++) {
        if (parts[x * SLOTS + colour] > parts[x * SLOTS + leading]) {
            leading = colour;
        }
    }
    const alpha = (PIXELS[leading] >>> 24) * Math.min(0.08 + total[x], 1);
    for (let y = Math.max(top, 0); y < bottom; y++) {
        pixels[y * width + x] = (PIXELS[leading] & 0xffffff) | (alpha << 24);
    }
}

/**
 * The blank above and below a row's calls, in pixels.
 * @param {number} rowHeight
 */
export function rowMargin(rowHeight) {
    return rowHeight < THINNEST_STACK ? 0 : Math.ceil(rowHeight * 0.2) / 2;
}

/**
 * The plot, one pixel for each CSS pixel.
 * @param {import("./scene.js").Scene} scene
 */
export function rasterise(scene) {
    const {view, trace} = scene;
    const coverage = new Coverage(view);
    const image = new ImageData(coverage.width, Math.ceil(view.height));
    const pixels = new Uint32Array(image.data.buffer);
    const rowsPerLine = Math.ceil(THINNEST_LINE / view.rowHeight);
    const margin = rowMargin(view.rowHeight);
    const paintColumn = margin > 0 ? stackColumn : shadeColumn;
    const [firstRow, endRow] = view.rowRange();
    for (let line = firstRow - firstRow % rowsPerLine; line < endRow; line += rowsPerLine) {
        const rows = Math.min(rowsPerLine, trace.rows.length - line);
        coverage.clear();
        for (let row = line; row < line + rows; row++) {
            coverEvents(scene, coverage, row, 1 / rows);
            if (scene.leavesWindow) {
                coverOverview(scene, coverage, row, 1 / rows);
            }
        }
        const top = Math.round(view.yOf(line) - AXIS + margin);
        const bottom = Math.round(view.yOf(line + rows) - AXIS - margin);
        for (let x = 0; x < coverage.width; x++) {
            if (coverage.total[x] > 0) {
                paintColumn(pixels, coverage, x, top, bottom);
            }
        }
    }
    return image;
}
