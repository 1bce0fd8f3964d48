// The viewer's state. Whoever changes it calls changed(); the page follows at the next frame.

import {Palette} from "./palette.js";
import {Viewport} from "./viewport.js";

/** @typedef {{kind: "event" | "link" | "routine", index: number}} Selection */

export class Scene {
    /** @param {import("./trace.js").Trace} trace */
    constructor(trace) {
        this.trace = trace;
        this.view = new Viewport(...trace.header.span, Math.max(trace.rows.length, 1));
        this.palette = new Palette(trace.routines);
        this.showMessages = true;
        this.showRequests = true;
        /** @type {Selection | null} */
        this.selection = null;
        /** @type {number[]} the selected arrow, or those of the selected call */
        this.selectedLinks = [];
        /** @type {import("./arrows.js").Arrow[]} as last drawn */
        this.arrows = [];
        this.hiddenArrows = 0;
        /** @type {DOMRect | null} the box being dragged */
        this.box = null;
        /** An answer for the status line, until the next change. */
        this.message = "";
        /** @type {(() => void)[]} */
        this.onFrame = [];
        /** @type {(() => void)[]} */
        this.onSelect = [];
        this.framePending = false;
    }

    /** Whether some of the view is outside the window, where there is only the overview. */
    get leavesWindow() {
        const {span, window: [from, to]} = this.trace.header;
        return (this.view.start < from && from > span[0]) || (this.view.end > to && to < span[1]);
    }

    changed(message = "") {
        this.message = message;
        if (!this.framePending) {
            this.framePending = true;
            requestAnimationFrame(() => this.drawNow());
        }
    }

    drawNow() {
        this.framePending = false;
        this.onFrame.forEach((update) => update());
    }

    /** @param {Selection | null} selection */
    select(selection) {
        this.selection = selection;
        this.selectedLinks = selection?.kind === "link" ? [selection.index] : [];
        if (selection?.kind === "event") {
            this.selectedLinks = this.trace.linksOf(selection.index);
        }
        this.palette.highlight(selection?.kind === "routine" ? selection.index : -1);
        this.onSelect.forEach((update) => update());
        this.changed();
    }

    /** @param {number} event  is brought into view and selected */
    goTo(event) {
        const {trace} = this;
        this.view.reveal(trace.rowOf(event), trace.start[event], trace.end[event]);
        this.select({kind: "event", index: event});
    }

    /** @param {import("./trace.js").Moment} moment */
    showMoment({rank, start, end}) {
        const [from, to] = [start * 1e9, end * 1e9];
        const rows = this.trace.rowsOfRank.get(rank)?.flat() ?? [];
        const misfit = (/** @type {number} */ event) => Math.abs(this.trace.start[event] - from);
        const [event] = rows.map((row) => this.trace.eventAt(row, (from + to) / 2, 1))
            .filter((found) => found >= 0).sort((a, b) => misfit(a) - misfit(b));
        this.view.showTimes(from - (to - from), to + (to - from));
        if (event === undefined) {
            this.select(null);
            this.changed(`That call of rank ${rank} is not in this part of the trace.`);
        } else {
            this.goTo(event);
        }
    }

    reset() {
        this.view.showTimes(this.view.first, this.view.last);
        this.view.showRows(0, this.view.rowCount);
        this.changed();
    }
}
