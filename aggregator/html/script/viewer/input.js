// Wheel, pointer and keys on the timeline.

import {tooltip} from "../dom.js";
import {linkAt} from "./arrows.js";
import {eventName, linkName, rowName} from "./names.js";
import {formatDuration} from "./time.js";
import {AXIS, GUTTER} from "./viewport.js";

/** @typedef {import("./scene.js").Scene} Scene */

const CLICK_SLACK = 3; // pixels

/**
 * @param {Scene} scene
 * @param {MouseEvent} pointer
 * @returns {import("./scene.js").Selection | null}
 */
function thingAt({trace, view, arrows}, {offsetX: x, offsetY: y}) {
    const row = Math.floor(view.rowAt(y));
    if (x < GUTTER || y < AXIS || row >= trace.rows.length) {
        return null;
    }
    const pixel = view.span / view.width;
    const event = trace.eventAt(row, view.timeAt(x), CLICK_SLACK * pixel);
    const link = linkAt(arrows, [x, y]);
    // Arrows start and end in the middle of a row, where they would hide a narrow call.
    const callComesFirst = event >= 0 && Math.abs(view.rowAt(y) - row - 0.5) < 0.25;
    if (link >= 0 && !callComesFirst) {
        return {kind: "link", index: link};
    }
    return event >= 0 ? {kind: "event", index: event} : null;
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 */
function attachHover(canvas, scene) {
    const {trace, view} = scene;
    tooltip(canvas, (pointer) => {
        const thing = pointer.buttons === 0 ? thingAt(scene, pointer) : null;
        canvas.classList.toggle("pointing", thing !== null);
        if (thing?.kind === "event") {
            const length = formatDuration(trace.end[thing.index] - trace.start[thing.index]);
            const row = trace.rows[trace.rowOf(thing.index)];
            return `${eventName(trace, thing.index)}\n${length} on ${rowName(row)}`;
        }
        const named = trace.rows[Math.floor(view.rowAt(pointer.offsetY))];
        if (named && pointer.offsetX < GUTTER) {
            return `${rowName(named)} on ${named.host}`;
        }
        return thing && linkName(trace, thing.index);
    });
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 */
function attachWheel(canvas, scene) {
    canvas.addEventListener("wheel", (event) => {
        event.preventDefault();
        const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
        // With Shift held, some systems report the wheel as horizontal.
        const factor = Math.exp(-0.003 * unit * (event.deltaY || event.deltaX));
        if (event.shiftKey || event.offsetX < GUTTER) {
            scene.view.zoomRows(factor, event.offsetY);
        } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
            scene.view.pan(unit * event.deltaX, 0);
        } else {
            scene.view.zoomTime(factor, event.offsetX);
        }
        scene.changed();
    }, {passive: false});
}

/**
 * @param {import("./viewport.js").Viewport} view
 * @param {DOMRect} box
 */
function zoomToBox(view, box) {
    if (box.right - box.left > CLICK_SLACK) {
        view.showTimes(view.timeAt(box.left), view.timeAt(box.right));
    }
    if (box.bottom - box.top > view.rowHeight) {
        view.showRows(view.rowAt(box.top), (box.bottom - box.top) / view.rowHeight);
    }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 */
function attachDrag(canvas, scene) {
    /** @type {{x: number, y: number, boxing: boolean, moved: boolean} | null} */
    let drag = null;
    canvas.addEventListener("pointerdown", (event) => {
        if (event.button === 0) {
            drag = {x: event.offsetX, y: event.offsetY, boxing: event.shiftKey, moved: false};
            canvas.setPointerCapture(event.pointerId);
        }
    });
    canvas.addEventListener("pointermove", ({offsetX: x, offsetY: y}) => {
        if (!drag || (!drag.moved && Math.hypot(x - drag.x, y - drag.y) <= CLICK_SLACK)) {
            return;
        }
        drag.moved = true;
        if (drag.boxing) {
            scene.box = new DOMRect(drag.x, drag.y, x - drag.x, y - drag.y);
        } else {
            scene.view.pan(drag.x - x, drag.y - y);
            drag = {...drag, x, y};
        }
        scene.changed();
    });
    canvas.addEventListener("pointerup", (event) => {
        if (scene.box) {
            zoomToBox(scene.view, scene.box);
        } else if (drag && !drag.moved) {
            scene.select(thingAt(scene, event));
        }
    });
    canvas.addEventListener("lostpointercapture", () => {
        drag = null;
        scene.box = null;
        scene.changed();
    });
}

/**
 * @param {Scene} scene
 * @param {(step: 1 | -1) => void} find
 */
function attachKeys(scene, find) {
    const {view} = scene;
    /** @type {Record<string, () => void>} */
    const actions = {
        "ArrowLeft": () => view.pan(-view.width / 5, 0),
        "ArrowRight": () => view.pan(view.width / 5, 0),
        "ArrowUp": () => view.pan(0, -view.height / 5),
        "ArrowDown": () => view.pan(0, view.height / 5),
        "+": () => view.zoomTime(2),
        "=": () => view.zoomTime(2),
        "-": () => view.zoomTime(0.5),
        "]": () => view.zoomRows(2),
        "[": () => view.zoomRows(0.5),
        "0": () => scene.reset(),
        "n": () => find(1),
        "p": () => find(-1),
        "Escape": () => scene.select(null),
    };
    addEventListener("keydown", (event) => {
        const typing = event.target instanceof Element &&
            event.target.matches("select, input:not([type=checkbox])");
        if (event.key in actions && !typing && !event.ctrlKey && !event.metaKey) {
            event.preventDefault();
            scene.changed();
            actions[event.key]();
        }
    });
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 * @param {(step: 1 | -1) => void} find  selects the next or previous match
 */
export function attachInput(canvas, scene, find) {
    attachHover(canvas, scene);
    attachWheel(canvas, scene);
    attachDrag(canvas, scene);
    attachKeys(scene, find);
}
