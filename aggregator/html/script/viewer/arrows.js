// Arrows: which are in view, their shape, and which is under the pointer.

import {INFERRED_MESSAGE, REQUEST} from "./trace.js";
import {GUTTER, clamp} from "./viewport.js";

const REACH = 4; // pixels from an arrow at which a click still hits it

/** @typedef {[number, number]} Point */
/** @typedef {{link: number, points: Point[]}} Arrow */

/**
 * The links in view. If they are so many that they would hide the calls, only their number.
 * @param {import("./scene.js").Scene} scene
 * @returns {{links: number[], hidden: number}}
 */
export function linksInView({trace, view, showMessages, showRequests}) {
    const {kind, fromRow, toRow} = trace.links;
    const [firstRow, endRow] = view.rowRange();
    const most = clamp(40 * (endRow - firstRow), 150, 1000);
    /** @type {number[]} */
    const links = [];
    let found = 0;
    trace.links.during(view.start, view.end, (link) => {
        if ((kind[link] >= REQUEST ? showRequests : showMessages) &&
            Math.max(fromRow[link], toRow[link]) >= firstRow &&
            Math.min(fromRow[link], toRow[link]) < endRow && ++found <= most) {
            links.push(link);
        }
    });
    return found > most ? {links: [], hidden: found} : {links, hidden: 0};
}

/**
 * A line between rows, or a bracket over one row. Ends far outside the plot are cut, since a
 * canvas is slow and inexact with huge coordinates.
 * @param {import("./scene.js").Scene} scene
 * @param {number} link
 * @returns {Arrow}
 */
export function arrowOf({trace, view}, link) {
    const {start, end, fromRow, toRow} = trace.links;
    const [x0, x1] = [view.xOf(start[link]), view.xOf(end[link])];
    const [y0, y1] = [view.yOf(fromRow[link] + 0.5), view.yOf(toRow[link] + 0.5)];
    const [left, right] = [x0, x1].map((x) => clamp(x, 0, 2 * GUTTER + view.width));
    if (fromRow[link] === toRow[link]) {
        const y = y0 - 0.46 * view.rowHeight;
        const foot = y0 - 0.2 * view.rowHeight;
        return {link, points: [[left, foot], [left, y], [right, y], [right, foot]]};
    }
    const slope = x1 === x0 ? 0 : (y1 - y0) / (x1 - x0);
    return {link, points: [[left, y0 + slope * (left - x0)], [right, y1 + slope * (right - x1)]]};
}

/**
 * Draws in the context's current colour and line width.
 * @param {CanvasRenderingContext2D} context
 * @param {Arrow} arrow
 * @param {number} kind
 */
export function drawArrow(context, {points}, kind) {
    context.setLineDash(kind >= REQUEST || kind === INFERRED_MESSAGE ? [3, 2] : []);
    context.beginPath();
    points.forEach(([x, y]) => context.lineTo(x, y));
    context.stroke();
    context.setLineDash([]);

    const [[fromX, fromY], [x, y]] = points.slice(-2);
    const angle = Math.atan2(y - fromY, x - fromX);
    const size = 5 + 2 * context.lineWidth;
    context.beginPath();
    context.moveTo(x, y);
    for (const side of [angle - 0.4, angle + 0.4]) {
        context.lineTo(x - size * Math.cos(side), y - size * Math.sin(side));
    }
    context.fill();
}

/**
 * @param {Point} point
 * @param {Point} from
 * @param {Point} to
 */
function distanceToSegment([x, y], [x0, y0], [x1, y1]) {
    const [dx, dy] = [x1 - x0, y1 - y0];
    const along = clamp(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy || 1), 0, 1);
    return Math.hypot(x - x0 - along * dx, y - y0 - along * dy);
}

/**
 * The link of the nearest arrow within reach, or -1.
 * @param {Arrow[]} arrows
 * @param {Point} point
 */
export function linkAt(arrows, point) {
    let nearest = {link: -1, distance: REACH};
    for (const {link, points} of arrows) {
        for (let i = 1; i < points.length; i++) {
            const distance = distanceToSegment(point, points[i - 1], points[i]);
            nearest = distance < nearest.distance ? {link, distance} : nearest;
        }
    }
    return nearest.link;
}
