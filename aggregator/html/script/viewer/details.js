// The panel that describes the selected call, arrow or routine.

import {button, element, facts, note, smallPrint, swatch} from "../dom.js";
import {formatBytes, formatCount, formatCounted, formatLine} from "../format.js";
import {histogram} from "../histogram.js";
import {eventName, linkName, routineName, rowName} from "./names.js";
import {formatDuration, formatInstant} from "./time.js";
import {INFERRED_MESSAGE, REQUEST} from "./trace.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {import("./trace.js").Trace} Trace */
/** @typedef {import("../dom.js").Child} Child */

const MOST_LINKS_LISTED = 24;
const BUCKETS_PER_DECADE = 4;

const REMARKS = {
    call: "",
    polls: "This spans the first poll to the last, with what the rank did between them.",
    unfinished: "The rank was still in this call when it was last seen.",
    gap: "The trace reached its size limit here, or the collector fell behind.",
};
const UNCOUNTED_GAP = "Recording was paused or had not begun, or this part of the file is damaged.";

/** @param {import("./trace.js").Frame[]} stack */
function stackList(stack) {
    const frames = stack.map((frame) => element("li", {title: frame.file ?? ""},
        element("code", {}, frame.function), " ", smallPrint(formatLine(frame))));
    return frames.length > 0 && element("ol", {}, ...frames);
}

/** @param {number} peer  a rank, or a PEER_ constant of rank_file.h */
function formatPeer(peer) {
    return peer >= 0 ? `rank ${peer}` : ["", "any", "in another world", "unknown"][-1 - peer];
}

/** @param {number} tag  -1 for any, and -2 for none */
function formatTag(tag) {
    return tag >= 0 ? `${tag}` : ["any", ""][-1 - tag];
}

/**
 * @param {Trace} trace
 * @param {number} event
 */
function eventFacts(trace, event) {
    const {kind, communicator, datatype} = trace.originOf(event);
    const {peer, tag, count, bytes} = trace.argumentsOf(event);
    const row = trace.rows[trace.rowOf(event)];
    return facts([
        ["Where", `${rowName(row)} on ${row.host}`],
        ["Start", formatInstant(trace.start[event])],
        ["End", formatInstant(trace.end[event])],
        ["Duration", formatDuration(trace.end[event] - trace.start[event])],
        ["Peer or root", formatPeer(peer)],
        ["Tag", formatTag(tag)],
        ["Data", datatype && kind !== "polls" && `${formatCount(count)} × ${datatype}`],
        ["Size", bytes > 0 && formatBytes(bytes)],
        ["Communicator", communicator],
        ["Calls lost", kind === "gap" && (count > 0 ? formatCount(count) : "not counted")],
    ]);
}

/**
 * @param {Scene} scene
 * @param {number} event
 * @returns {Child[]}
 */
function eventDetails(scene, event) {
    const {trace, palette, selectedLinks} = scene;
    const {kind, stack, routine} = trace.originOf(event);
    const isUncounted = kind === "gap" && trace.argumentsOf(event).count === 0;
    const remark = isUncounted ? UNCOUNTED_GAP : REMARKS[kind];
    const unlisted = selectedLinks.length - MOST_LINKS_LISTED;
    return [
        element("h2", {}, swatch(palette.colourOf(routine)), eventName(trace, event)),
        remark && note(remark),
        eventFacts(trace, event),
        stack.length > 0 && element("h3", {}, "Called from"),
        stackList(stack),
        selectedLinks.length > 0 && element("h3", {}, "Arrows"),
        ...selectedLinks.slice(0, MOST_LINKS_LISTED).map((index) =>
            button(() => scene.select({kind: "link", index}), linkName(trace, index))),
        unlisted > 0 && note(`and ${formatCount(unlisted)} more`),
    ];
}

/**
 * @param {Scene} scene
 * @param {string} heading
 * @param {number} event
 * @returns {Child[]}
 */
function linkEnd(scene, heading, event) {
    const title = element("h3", {}, heading);
    if (event < 0) {
        return [title, note("a call outside the window of this file")];
    }
    return [title, button(() => scene.goTo(event), eventName(scene.trace, event)),
        stackList(scene.trace.originOf(event).stack)];
}

/**
 * @param {Scene} scene
 * @param {number} link
 * @returns {Child[]}
 */
function linkDetails(scene, link) {
    const {trace} = scene;
    const {kind, start, end} = trace.links;
    const {tag, bytes} = trace.envelopeOf(link);
    const [from, to] = trace.endsOf(link);
    const isMessage = kind[link] < REQUEST;
    return [
        element("h2", {}, linkName(trace, link)),
        kind[link] === INFERRED_MESSAGE &&
            note("Matched by time and size, since a gap had broken the order."),
        facts([
            ["Start", formatInstant(start[link])],
            ["End", formatInstant(end[link])],
            ["Duration", formatDuration(end[link] - start[link])],
            ["Tag", formatTag(tag)],
            ["Size", isMessage && formatBytes(bytes)],
            ["Communicator", from >= 0 && trace.originOf(from).communicator],
        ]),
        ...linkEnd(scene, isMessage ? "Sent by" : "Started by", from),
        ...linkEnd(scene, isMessage ? "Received by" : "Completed by", to),
    ];
}

/**
 * On a logarithmic scale, since durations span many decades.
 * @param {Float64Array} durations  ascending, and at least one
 * @param {string} colour
 */
function durationHistogram(durations, colour) {
    const bucketOf = (/** @type {number} */ length) =>
        Math.floor(Math.log10(Math.max(length, 1)) * BUCKETS_PER_DECADE);
    const decadeStart = (/** @type {number} */ bucket) => bucket - bucket % BUCKETS_PER_DECADE;
    const first = decadeStart(bucketOf(durations[0]));
    const end = decadeStart(bucketOf(durations[durations.length - 1])) + BUCKETS_PER_DECADE;
    const counts = Array.from({length: end - first}, () => 0);
    durations.forEach((length) => counts[bucketOf(length) - first]++);
    const edge = (/** @type {number} */ i) =>
        formatDuration(10 ** ((first + i) / BUCKETS_PER_DECADE));
    const buckets = counts.map((count, i) => ({
        count,
        edge: edge(i),
        title: `${formatCounted(count, "call")}: ${edge(i)} to ${edge(i + 1)}`,
    }));
    const decades = buckets.length / BUCKETS_PER_DECADE;
    return histogram(buckets, colour, BUCKETS_PER_DECADE * Math.ceil(decades / 6));
}

/**
 * @param {Scene} scene
 * @param {number} routine
 * @returns {Child[]}
 */
function routineDetails(scene, routine) {
    const {trace, palette} = scene;
    const events = [];
    for (let event = 0; event < trace.count; event++) {
        if (trace.routine[event] === routine && trace.originOf(event).kind === "call") {
            events.push(event);
        }
    }
    const lengthOf = (/** @type {number} */ event) => trace.end[event] - trace.start[event];
    const durations = new Float64Array(events.map(lengthOf)).sort();
    const longest = events.find((event) => lengthOf(event) === durations[events.length - 1]);
    const others = trace.routines[routine].events - events.length;
    const colour = palette.colourOf(routine);
    const heading = [
        element("h2", {}, swatch(colour), routineName(trace.routines[routine])),
        note(`Durations of ${formatCounted(events.length, "call")}`,
            trace.isWindowed ? " in the window." : ".", others > 0 &&
            ` Left out: ${formatCount(others)} that are runs of polls, gaps or unfinished.`),
    ];
    if (longest === undefined) {
        return heading;
    }
    return [...heading, durationHistogram(durations, colour), facts([
        ["Total", formatDuration(durations.reduce((sum, length) => sum + length))],
        ["Shortest", formatDuration(durations[0])],
        ["Median", formatDuration(durations[events.length >> 1])],
        ["Longest", formatDuration(lengthOf(longest))],
    ]), button(() => scene.goTo(longest), "Go to the longest")];
}

/**
 * @param {Scene} scene
 * @returns {Child[]}
 */
export function selectionDetails(scene) {
    const describe = {event: eventDetails, link: linkDetails, routine: routineDetails};
    return scene.selection ? describe[scene.selection.kind](scene, scene.selection.index) : [];
}
