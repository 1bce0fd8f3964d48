// Draws the timeline: axes, calls, arrows and the selection, from back to front.

import {contextOf, element} from "../dom.js";
import {roundTicks} from "../format.js";
import {arrowOf, drawArrow, linksInView} from "./arrows.js";
import {eventName, rowName} from "./names.js";
import {inkOn} from "./palette.js";
import {rasterise, rowMargin} from "./raster.js";
import {blankSurface} from "./surface.js";
import {formatInstant} from "./time.js";
import {AXIS, GUTTER, clamp} from "./viewport.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {import("./surface.js").Surface} Surface */

const LINE_OF_TEXT = 14; // pixels

/**
 * @param {Surface} surface
 * @param {Scene} scene
 */
function drawTimeAxis({context, width, height, theme}, {view}) {
    const {step, values} = roundTicks(view.start, view.end, view.width / 120, 1);
    for (const time of values) {
        const x = Math.round(view.xOf(time));
        const label = formatInstant(time, step);
        context.fillStyle = theme.line;
        context.fillRect(x, 6, 1, height);
        context.fillStyle = theme.faint;
        if (x + 5 + context.measureText(label).width < width) {
            context.fillText(label, x + 5, AXIS / 2);
        }
    }
}

/**
 * @param {Surface} surface
 * @param {Scene} scene
 */
function drawRowNames({context, theme}, {view, trace}) {
    const [first, end] = view.rowRange();
    const {values} = roundTicks(first, Math.min(end, trace.rows.length) - 1,
        (end - first) * view.rowHeight / (1.2 * LINE_OF_TEXT), 1);
    context.fillStyle = theme.ink;
    for (const row of view.rowHeight >= LINE_OF_TEXT ? trace.rows.keys() : values) {
        const y = view.yOf(row + 0.5);
        if (y > AXIS && y < AXIS + view.height) {
            context.fillText(rowName(trace.rows[row], "t"), 16, y, GUTTER - 22);
        }
    }
}

/**
 * Parts the nodes, where they are tall enough for that.
 * @param {Surface} surface
 * @param {Scene} scene
 */
function drawNodeEdges({context, width, theme}, {view, trace: {rows}}) {
    const [first, end] = view.rowRange();
    context.fillStyle = theme.faint;
    for (let row = first + 1, top = first; row < end; row++) {
        if (rows[row].host !== rows[row - 1].host) {
            if (row - top > 1 && (row - top) * view.rowHeight >= LINE_OF_TEXT) {
                context.fillRect(GUTTER, Math.round(view.yOf(row)), width, 1);
            }
            top = row;
        }
    }
}

/**
 * Shades the times for which the file holds only the overview.
 * @param {Surface} surface
 * @param {Scene} scene
 */
function drawWindowEdges({context, width, height, theme}, {view, trace}) {
    const [from, to] = trace.header.window.map((time) => clamp(view.xOf(time), 0, width));
    context.fillStyle = theme.card;
    context.globalAlpha = 0.4;
    context.fillRect(0, 0, from, height);
    context.fillRect(to, 0, width, height);
    context.globalAlpha = 1;
    context.strokeStyle = theme.accent;
    context.strokeRect(from, 0, to - from, height + 1);
}

/**
 * @param {Surface} surface
 * @param {Scene} scene
 */
function drawCalls({context}, scene) {
    const image = rasterise(scene);
    const layer = element("canvas", {width: `${image.width}`, height: `${image.height}`});
    contextOf(layer).putImageData(image, 0, 0);
    context.imageSmoothingEnabled = false;
    context.drawImage(layer, GUTTER, AXIS);
}

/**
 * Parts neighbouring calls, and names those that have the room.
 * @param {Surface} surface
 * @param {Scene} scene
 * @param {number} row
 */
function drawCallNames({context, width, theme}, {view, trace, palette}, row) {
    const [first, last] = trace.eventsIn(row, view.start, view.end);
    const shortest = 6 * view.span / view.width;
    for (let event = first; event < last; event++) {
        if (trace.end[event] - trace.start[event] < shortest) {
            continue;
        }
        const left = Math.max(view.xOf(trace.start[event]), GUTTER - 1);
        const room = Math.min(view.xOf(trace.end[event]), width) - left;
        if (event > first && trace.start[event] - trace.end[event - 1] < shortest / 6) {
            context.fillStyle = theme.card;
            context.fillRect(Math.round(left), view.yOf(row), 1, view.rowHeight);
        }
        const name = room > 30 && view.rowHeight > LINE_OF_TEXT && eventName(trace, event);
        if (name && context.measureText(name).width < room - 10) {
            context.fillStyle = inkOn(palette.shown[trace.routine[event]], theme.ink);
            context.fillText(name, left + 6, view.yOf(row + 0.5));
        }
    }
}

/**
 * @param {Surface} surface
 * @param {Scene} scene
 */
function drawArrows({context, theme}, scene) {
    const {links, hidden} = linksInView(scene);
    const selected = new Set(scene.selectedLinks);
    scene.hiddenArrows = hidden;
    scene.arrows = [...new Set([...links, ...selected])].map((link) => arrowOf(scene, link));
    context.strokeStyle = theme.ink;
    context.fillStyle = theme.ink;
    for (const arrow of scene.arrows) {
        context.globalAlpha = selected.has(arrow.link) ? 1 : 0.55;
        context.lineWidth = selected.has(arrow.link) ? 2 : 1;
        drawArrow(context, arrow, scene.trace.links.kind[arrow.link]);
    }
    context.globalAlpha = 1;
}

/**
 * @param {Surface} surface
 * @param {Scene} scene
 */
function drawSelection({context, width, theme}, {view, trace, selection, box}) {
    context.lineWidth = 2;
    if (selection?.kind === "event") {
        const event = selection.index;
        const [left, right] = [trace.start[event], trace.end[event]]
            .map((time) => clamp(view.xOf(time), 0, width + GUTTER));
        const margin = rowMargin(view.rowHeight);
        context.strokeStyle = theme.ink;
        context.strokeRect(left, view.yOf(trace.rowOf(event)) + margin, right - left,
            view.rowHeight - 2 * margin);
    }
    if (box) {
        context.strokeStyle = theme.accent;
        context.strokeRect(box.x, box.y, box.width, box.height);
    }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 */
export function drawTimeline(canvas, scene) {
    const {view, trace} = scene;
    const surface = blankSurface(canvas, GUTTER + view.width, AXIS + view.height);
    drawTimeAxis(surface, scene);
    drawRowNames(surface, scene);
    if (trace.rows.length === 0) {
        return;
    }
    surface.context.beginPath();
    surface.context.rect(GUTTER, AXIS, view.width, view.height);
    surface.context.clip();
    drawCalls(surface, scene);
    const [firstRow, endRow] = view.rowRange();
    for (let row = firstRow; row < endRow && rowMargin(view.rowHeight) > 0; row++) {
        drawCallNames(surface, scene, row);
    }
    drawNodeEdges(surface, scene);
    if (scene.leavesWindow) {
        drawWindowEdges(surface, scene);
    }
    drawArrows(surface, scene);
    drawSelection(surface, scene);
}
