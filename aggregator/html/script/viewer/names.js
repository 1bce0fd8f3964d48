// What rows, calls and arrows are called on the page.

import {formatCounted} from "../format.js";

/** @typedef {import("./trace.js").Trace} Trace */

/** @param {import("./trace.js").Row} row */
export function rowName({rank, thread, threads}, threadWord = "thread ") {
    return threads > 1 ? `rank ${rank}, ${threadWord}${thread}` : `rank ${rank}`;
}

/** @param {import("./trace.js").Routine} routine */
export function routineName({name}) {
    return name === "gap" ? "not recorded" : name;
}

/**
 * @param {Trace} trace
 * @param {number} event
 */
export function eventName(trace, event) {
    const name = routineName(trace.routines[trace.routine[event]]);
    switch (trace.originOf(event).kind) {
    case "polls":
        return `${name}, ${formatCounted(trace.argumentsOf(event).count, "failed poll")}`;
    case "unfinished":
        return `${name}, never returned`;
    default:
        return name;
    }
}

/**
 * @param {Trace} trace
 * @param {number} link
 */
export function linkName(trace, link) {
    const {kind, fromRow, toRow} = trace.links;
    const [from, to] = [fromRow[link], toRow[link]].map((row) => trace.rows[row].rank);
    const message = `Message from rank ${from} to rank ${to}`;
    const request = `Request of rank ${from}`;
    return [message, `${message} (inferred)`, request, `${request} (cancelled)`][kind[link]];
}
