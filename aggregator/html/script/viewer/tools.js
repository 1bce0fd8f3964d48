// The bar of tools: the time range, the search, the arrow switches, saving and printing.

import {byId, element} from "../dom.js";
import {routineName} from "./names.js";
import {findEvent} from "./search.js";
import {blankSurface} from "./surface.js";
import {formatInstant, parseTime} from "./time.js";

/** @typedef {import("./scene.js").Scene} Scene */

/**
 * @param {string} id
 * @param {() => void} action
 */
function onClick(id, action) {
    byId(id, HTMLButtonElement).addEventListener("click", (event) => {
        event.preventDefault();
        action();
    });
}

/** @param {Scene} scene */
export function attachRange(scene) {
    const {view} = scene;
    const fields = [byId("from", HTMLInputElement), byId("to", HTMLInputElement)];
    let shown = "";
    scene.onFrame.push(() => {
        const texts = [view.start, view.end].map((time) => formatInstant(time, view.span / 1e4));
        // What is being typed survives a frame that did not move the view.
        if (shown !== texts.join()) {
            shown = texts.join();
            fields.forEach((field, i) => Object.assign(field, {value: texts[i]}));
        }
    });
    onClick("reset", () => scene.reset());
    onClick("go", () => {
        const [from, to] = fields.map((field) => parseTime(field.value));
        if (from < to) {
            view.showTimes(from, to);
            shown = "";
            scene.changed();
        } else {
            scene.changed("Type two times, the earlier first, such as 1.5, 250 ms or 2h30s.");
        }
    });
}

/**
 * @param {Scene} scene
 * @returns {(step: 1 | -1) => void} selects the next or previous match
 */
export function attachFind(scene) {
    const {trace, view, palette} = scene;
    const routines = byId("find-routine", HTMLSelectElement);
    const rankField = byId("find-rank", HTMLInputElement);
    routines.append(...palette.order.map((routine) =>
        element("option", {value: `${routine}`}, routineName(trace.routines[routine]))));
    scene.onSelect.push(() => {
        if (scene.selection?.kind === "routine") {
            routines.value = `${scene.selection.index}`;
        }
    });
    const find = (/** @type {1 | -1} */ step) => {
        const rank = rankField.value.trim();
        const rows = rank ? trace.rowsOfRank.get(Number(rank))?.flat() : [...trace.rows.keys()];
        if (!rows) {
            scene.changed(`Rank ${rank} is not in this file.`);
            return;
        }
        const event = scene.selection?.kind === "event" ? scene.selection.index : -1;
        const inView = event >= 0 &&
            trace.end[event] >= view.start && trace.start[event] <= view.end;
        const from = inView ? {time: trace.start[event], event}
            : {time: step > 0 ? view.start : view.end + 1, event: -1};
        const found = findEvent(trace, {routine: Number(routines.value), rows}, from, step);
        if (found >= 0) {
            scene.goTo(found);
        } else {
            scene.changed(`No ${step > 0 ? "later" : "earlier"} call matches.`);
        }
    };
    onClick("next", () => find(1));
    onClick("previous", () => find(-1));
    return find;
}

/** @param {Scene} scene */
export function attachArrowSwitches(scene) {
    const [messages, requests] = ["show-messages", "show-requests"]
        .map((id) => byId(id, HTMLInputElement));
    for (const box of [messages, requests]) {
        box.addEventListener("change", () => {
            scene.showMessages = messages.checked;
            scene.showRequests = requests.checked;
            scene.changed();
        });
    }
}

/**
 * The timeline with its title above and its legend below.
 * @param {HTMLCanvasElement} timeline
 * @param {Scene} scene
 */
function captionedImage(timeline, {trace, palette}) {
    const [line, column] = [20, 180];
    const {clientWidth: width, clientHeight: height} = timeline;
    const columns = Math.max(Math.floor(width / column), 1);
    const lines = 2 + Math.ceil(palette.order.length / columns);
    const image = element("canvas");
    const {context, theme} = blankSurface(image, width, height + lines * line);
    context.drawImage(timeline, 0, line, width, height);
    context.fillStyle = theme.ink;
    context.fillText(trace.header.title, 16, line / 2 + 2);
    palette.order.forEach((routine, place) => {
        const x = 16 + place % columns * column;
        const y = height + line * (2 + Math.floor(place / columns));
        context.fillStyle = palette.colourOf(routine);
        context.fillRect(x, y - 5, 10, 10);
        context.fillStyle = theme.ink;
        context.fillText(routineName(trace.routines[routine]), x + 15, y, column - 20);
    });
    return image;
}

/**
 * @param {HTMLCanvasElement} timeline
 * @param {Scene} scene
 */
export function attachOutput(timeline, scene) {
    onClick("save", () => {
        const href = captionedImage(timeline, scene).toDataURL();
        element("a", {href, download: "timeline.png"}).click();
    });
    onClick("print", () => print());
    // A canvas is printed as it was last drawn, so it is drawn light first.
    for (const type of ["beforeprint", "afterprint"]) {
        addEventListener(type, () => {
            document.documentElement.classList.toggle("printing", type === "beforeprint");
            scene.drawNow();
        });
    }
}
