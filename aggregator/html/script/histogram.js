import {element} from "./dom.js";
import {withoutZeros} from "./format.js";

/**
 * @typedef {object} Bucket
 * @property {number} count
 * @property {string} edge   its lower bound, for the axis
 * @property {string} title  shown under the pointer
 */

/**
 * @param {Bucket[]} buckets
 * @param {string} colour
 * @param {number} stride  buckets from one label to the next
 */
export function histogram(buckets, colour, stride) {
    const tallest = Math.max(1, ...buckets.map((bucket) => bucket.count));
    const bars = buckets.map(({count, edge, title}, i) => {
        // A rare bucket may be the one that matters, so it never shrinks to nothing.
        const height = count > 0 ? `max(2px, ${100 * count / tallest}%)` : "0";
        const labelled = i % stride === 0 && i + 0.6 * stride <= buckets.length;
        return element("div", {title},
            element("i", {style: `height:${height};background:${colour}`}),
            labelled && element("span", {}, withoutZeros(edge)));
    });
    return element("div", {class: "histogram"}, ...bars);
}
