// Which times and rows are in view, and where on the canvas they lie.

/** Pixels left of the plot, for rank names, and above it, for times. */
export const GUTTER = 104;
export const AXIS = 26;

const TALLEST_ROW = 84;
const SHORTEST_SPAN = 20; // nanoseconds

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
    return Math.max(low, Math.min(value, high));
}

export class Viewport {
    /**
     * @param {number} first     the trace's first and last instant, in nanoseconds
     * @param {number} last
     * @param {number} rowCount
     */
    constructor(first, last, rowCount) {
        this.first = first;
        this.last = Math.max(last, first + SHORTEST_SPAN);
        this.rowCount = rowCount;
        this.width = 1; // of the plot, in CSS pixels
        this.height = 1;
        this.start = this.first;
        this.end = this.last;
        this.top = 0; // the row at the upper edge; may be fractional
        this.rowHeight = 0;
    }

    get span() {
        return this.end - this.start;
    }

    get visibleRows() {
        return this.height / this.rowHeight;
    }

    /** @returns {[number, number]} the first row in view, and the one after the last */
    rowRange() {
        const end = Math.min(this.rowCount, Math.ceil(this.top + this.visibleRows));
        return [Math.floor(this.top), end];
    }

    /** @param {number} time */
    xOf(time) {
        return GUTTER + (time - this.start) / this.span * this.width;
    }

    /** @param {number} row */
    yOf(row) {
        return AXIS + (row - this.top) * this.rowHeight;
    }

    /** @param {number} x */
    timeAt(x) {
        return this.start + (x - GUTTER) / this.width * this.span;
    }

    /** @param {number} y */
    rowAt(y) {
        return this.top + (y - AXIS) / this.rowHeight;
    }

    /**
     * @param {number} width  of the whole canvas
     * @param {number} height
     */
    resize(width, height) {
        const rows = this.visibleRows;
        this.width = Math.max(1, width - GUTTER);
        this.height = Math.max(1, height - AXIS);
        this.showRows(this.top, rows);
    }

    /**
     * @param {number} start
     * @param {number} end
     */
    showTimes(start, end) {
        const span = clamp(end - start, SHORTEST_SPAN, this.last - this.first);
        this.start = clamp((start + end - span) / 2, this.first, this.last - span);
        this.end = this.start + span;
    }

    /**
     * @param {number} top
     * @param {number} count
     */
    showRows(top, count) {
        this.rowHeight = Math.min(this.height / Math.min(count, this.rowCount), TALLEST_ROW);
        this.top = clamp(top, 0, this.rowCount - this.visibleRows);
    }

    /**
     * @param {number} factor  above 1 zooms in
     * @param {number} x       stays in place
     */
    zoomTime(factor, x = GUTTER + this.width / 2) {
        const pivot = this.timeAt(x);
        const scale = Math.max(1 / factor, SHORTEST_SPAN / this.span);
        this.showTimes(pivot - (pivot - this.start) * scale, pivot + (this.end - pivot) * scale);
    }

    /**
     * @param {number} factor  above 1 zooms in
     * @param {number} y       stays in place
     */
    zoomRows(factor, y = AXIS + this.height / 2) {
        const pivot = this.rowAt(y);
        const scale = Math.max(1 / factor, this.rowHeight / TALLEST_ROW);
        this.showRows(pivot - (pivot - this.top) * scale, this.visibleRows * scale);
    }

    /**
     * @param {number} right  pixels that the view moves by
     * @param {number} down
     */
    pan(right, down) {
        const shift = right / this.width * this.span;
        this.showTimes(this.start + shift, this.end + shift);
        this.showRows(this.top + down / this.rowHeight, this.visibleRows);
    }

    /**
     * Brings an interval of one row into view, large enough to see. Moves no more than it must.
     * @param {number} row
     * @param {number} start
     * @param {number} end
     */
    reveal(row, start, end) {
        const length = Math.max(end - start, 1);
        const pixels = length / this.span * this.width;
        if (pixels < 4 || start < this.start || end > this.end) {
            const span = clamp(this.span, 1.5 * length, length * this.width / 12);
            this.showTimes((start + end - span) / 2, (start + end + span) / 2);
        }
        const rows = Math.min(this.visibleRows, this.height / 12);
        if (rows < this.visibleRows || row < this.top || row + 1 > this.top + rows) {
            this.showRows(row + 0.5 - rows / 2, rows);
        }
    }
}
