// Times as the viewer shows them and as a person types them. All are nanoseconds.

import {formatSeconds} from "../format.js";

/** @type {Record<string, number>} */
const NANOSECONDS = {h: 3600e9, m: 60e9, min: 60e9, s: 1e9, ms: 1e6, us: 1e3, µs: 1e3, ns: 1};

/** @param {number} length */
export function formatDuration(length) {
    return formatSeconds(length / 1e9);
}

/**
 * In seconds, with the decimals that tell apart two instants `step` apart.
 * @param {number} time
 * @param {number} step
 */
export function formatInstant(time, step = 1) {
    const decimals = Math.max(0, Math.min(9, 9 - Math.floor(Math.log10(step))));
    return `${(time / 1e9).toFixed(decimals)} s`;
}

/**
 * Reads "1.5", "250 ms" or "2h30s". A bare number is seconds.
 * @param {string} text
 * @returns {number} NaN if it is no time
 */
export function parseTime(text) {
    let rest = text.replace(/\s/g, "").toLowerCase();
    const sign = rest.startsWith("-") ? -1 : 1;
    let total = 0;
    rest = rest.replace(/^-/, "");
    do {
        const term = /^(\d+\.?\d*|\.\d+)(min|ms|us|µs|ns|h|m|s|$)/.exec(rest);
        if (!term) {
            return NaN;
        }
        total += Number(term[1]) * NANOSECONDS[term[2] || "s"];
        rest = rest.slice(term[0].length);
    } while (rest);
    return sign * total;
}
