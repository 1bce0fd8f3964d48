// The timeline viewer: reads the embedded trace and puts the page together.

import {button, byId, element, embedded, fill, note, smallPrint, swatch} from "../dom.js";
import {formatCount, formatCounted} from "../format.js";
import {selectionDetails} from "./details.js";
import {attachInput} from "./input.js";
import {routineName} from "./names.js";
import {attachOverview} from "./overview.js";
import {Scene} from "./scene.js";
import {formatDuration, formatInstant} from "./time.js";
import {drawTimeline} from "./timeline.js";
import {attachArrowSwitches, attachFind, attachOutput, attachRange} from "./tools.js";
import {Trace} from "./trace.js";

/** @param {Trace} trace */
function describeTrace({header, count, isWindowed, rowsOfRank}) {
    const {totalEvents, worldSize, nodes, unalignedNodes, uncertainty} = header;
    return [
        `${formatCount(rowsOfRank.size)} of ${formatCounted(worldSize, "rank")}`,
        (isWindowed ? `${formatCount(count)} of ` : "") +
            formatCounted(totalEvents, "event"),
        nodes > unalignedNodes + 1 && `clocks aligned within ${formatDuration(uncertainty)}`,
        unalignedNodes > 0 && `${formatCounted(unalignedNodes, "node")} placed by wall clock alone`,
    ].filter(Boolean).join(" · ");
}

/** @param {Scene} scene */
function attachLegend(scene) {
    const entries = scene.palette.order.map((index) => {
        const routine = scene.trace.routines[index];
        const isSelected = () =>
            scene.selection?.kind === "routine" && scene.selection.index === index;
        const entry = button(() => scene.select(isSelected() ? null : {kind: "routine", index}),
            swatch(scene.palette.colourOf(index)), routineName(routine),
            smallPrint(formatDuration(routine.time)));
        scene.onSelect.push(() => entry.setAttribute("aria-pressed", `${isSelected()}`));
        return entry;
    });
    fill(byId("legend", HTMLElement), element("h2", {}, "Routines"), ...entries);
}

/** @param {Scene} scene */
function attachFindings(scene) {
    const {findings, shownFinding} = scene.trace.header;
    const panel = byId("findings", HTMLElement);
    panel.hidden = findings.length === 0;
    fill(panel, element("h2", {}, "Findings"), ...findings.map(({title, text, moment}) => {
        const entry = moment
            ? button(() => scene.showMoment(moment), title,
                smallPrint(`Show rank ${moment.rank} at ${formatInstant(moment.start * 1e9, 1e6)}`))
            : note(title);
        entry.title = text;
        return entry;
    }));
    const follow = (/** @type {number} */ number) => {
        const moment = findings[number - 1]?.moment;
        if (moment) {
            scene.showMoment(moment);
        }
    };
    const linked = () => Number(/^#finding=(\d+)$/.exec(location.hash)?.[1]);
    addEventListener("hashchange", () => follow(linked()));
    follow(linked() || shownFinding);
}

/** @param {Scene} scene */
function attachDetails(scene) {
    const panel = byId("details", HTMLElement);
    scene.onSelect.push(() => {
        fill(panel, ...selectionDetails(scene));
        panel.hidden = scene.selection === null;
        panel.scrollIntoView({block: "nearest"});
    });
}

/** @param {Scene} scene */
function statusText({message, hiddenArrows, view, trace}) {
    if (trace.header.totalEvents === 0) {
        return "No calls were recorded on these ranks at these times.";
    }
    const crowd = hiddenArrows > 0 ? ` Zoom in to see ${formatCount(hiddenArrows)} arrows.` : "";
    return message || `${formatDuration(view.span)} in view.${crowd}`;
}

/** @param {Scene} scene */
function attachStatus(scene) {
    const {view, trace: {header, isWindowed}} = scene;
    const outside = byId("outside", HTMLElement);
    const seconds = (/** @type {number} */ time) =>
        formatInstant(time, view.span / 1e3).replace(" ", "");
    const [from, to] = header.window.map((time) => formatInstant(time, 1e6));
    outside.hidden = !isWindowed;
    scene.onFrame.push(() => {
        fill(byId("status", HTMLElement), statusText(scene));
        fill(outside, `Single calls are here from ${from} to ${to}, and an overview of the rest. `,
            button(() => {
                view.showTimes(...header.window);
                scene.changed();
            }, "Show that window"), element("br"), "For the calls of the times in view: ",
            element("code", {},
                `${header.command} --from ${seconds(view.start)} --to ${seconds(view.end)}`));
    });
}

function startViewer() {
    const trace = new Trace(JSON.parse(embedded("data")), atob(embedded("numbers")));
    const scene = new Scene(trace);
    const canvas = byId("timeline", HTMLCanvasElement);
    fill(byId("title", HTMLElement), trace.header.title);
    fill(byId("about", HTMLElement), describeTrace(trace));
    scene.onFrame.push(() => drawTimeline(canvas, scene));
    attachOverview(byId("overview", HTMLCanvasElement), scene);
    attachRange(scene);
    attachArrowSwitches(scene);
    attachOutput(canvas, scene);
    attachInput(canvas, scene, attachFind(scene));
    attachLegend(scene);
    attachDetails(scene);
    attachStatus(scene);

    const fit = () => {
        if (!matchMedia("print").matches) {
            scene.view.resize(canvas.clientWidth, canvas.clientHeight);
            scene.changed(scene.message);
        }
    };
    fit();
    new ResizeObserver(fit).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => scene.changed());
    attachFindings(scene);
}

startViewer();
