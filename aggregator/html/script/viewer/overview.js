// The strip above the timeline: the whole trace, and the part in view.

import {COLOURS, GAP} from "./palette.js";
import {blankSurface} from "./surface.js";
import {GUTTER} from "./viewport.js";

/** @typedef {import("./scene.js").Scene} Scene */

/**
 * For each bin, the rows' mean share of time in MPI, and of time that was not recorded.
 * @param {Scene} scene
 */
function meanShares({trace, palette}) {
    const {bins} = trace.header;
    const shares = Array.from({length: bins}, () => ({mpi: 0, gap: 0}));
    trace.cellShare.forEach((share, cell) => {
        const part = palette.own[trace.cellRoutine[cell]] === GAP ? "gap" : "mpi";
        shares[cell % bins][part] += share / trace.rows.length;
    });
    return shares;
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 * @param {{mpi: number, gap: number}[]} shares
 */
function drawOverview(canvas, {view, trace}, shares) {
    const {context, width, height, theme} = blankSurface(canvas, GUTTER + view.width);
    const xOf = (/** @type {number} */ time) =>
        GUTTER + (time - view.first) / (view.last - view.first) * view.width;
    const tall = height - 8;
    context.fillStyle = theme.faint;
    context.fillText("MPI share,", 16, height / 2 - 7);
    context.fillText("whole trace", 16, height / 2 + 8);
    shares.forEach(({mpi, gap}, bin) => {
        const [left, right] = [bin, bin + 1].map((edge) =>
            Math.round(GUTTER + edge / shares.length * view.width));
        context.fillStyle = theme.faint;
        context.fillRect(left, height, right - left, -mpi * tall);
        context.fillStyle = COLOURS[GAP];
        context.fillRect(left, height - mpi * tall, right - left, -gap * tall);
    });
    const [left, right] = [xOf(view.start), xOf(view.end)];
    context.fillStyle = theme.card;
    context.globalAlpha = 0.6;
    context.fillRect(GUTTER, 0, left - GUTTER, height);
    context.fillRect(right, 0, width, height);
    context.globalAlpha = 1;
    context.strokeStyle = theme.accent;
    context.lineWidth = 2;
    context.strokeRect(left, 4, Math.max(right - left - 1, 1), height - 5);
    if (trace.isWindowed) {
        const [from, to] = trace.header.window.map(xOf);
        context.fillStyle = theme.mpi;
        context.fillRect(from, 0, Math.max(to - from, 2), 4);
    }
}

/**
 * A drag chooses the times to show, and a click moves the view there.
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 */
export function attachOverview(canvas, scene) {
    const {view} = scene;
    const shares = meanShares(scene);
    const timeAt = (/** @type {number} */ x) =>
        view.first + (x - GUTTER) / view.width * (view.last - view.first);
    let pressedAt = 0;
    const follow = (/** @type {PointerEvent} */ event) => {
        const [from, to] = [timeAt(pressedAt), timeAt(event.offsetX)];
        if (Math.abs(event.offsetX - pressedAt) > 3) {
            view.showTimes(Math.min(from, to), Math.max(from, to));
        } else if (event.type === "pointerup") {
            view.showTimes(to - view.span / 2, to + view.span / 2);
        }
        scene.changed();
    };
    canvas.addEventListener("pointerdown", (event) => {
        pressedAt = event.offsetX;
        canvas.setPointerCapture(event.pointerId);
    });
    for (const type of /** @type {const} */ (["pointermove", "pointerup"])) {
        canvas.addEventListener(type, (event) => {
            if (canvas.hasPointerCapture(event.pointerId)) {
                follow(event);
            }
        });
    }
    scene.onFrame.push(() => drawOverview(canvas, scene, shares));
}
