// The flame graph: callers above what they call, each as wide as its share of the samples.

import {button, element, fill} from "../dom.js";
import {formatShare} from "../format.js";

const LEVEL_HEIGHT = 20; // pixels
const NARROWEST = 0.002; // of the graph's width

/**
 * @typedef {object} FlameNode
 * @property {string} name
 * @property {number} depth
 * @property {number} left   in shares of all samples
 * @property {number} self
 * @property {number} total
 * @property {FlameNode | null} parent
 */

/**
 * Places the nodes under one root that stands for all samples.
 * @param {import("./document.js").CallTree} tree
 * @returns {FlameNode[]} in pre-order
 */
export function layOutFlame({names, nodes}) {
    /** @type {FlameNode[]} */
    const placed = [{name: "all samples", depth: 0, left: 0, self: 0, total: 1, parent: null}];
    const path = [{node: placed[0], filled: 0}];
    for (const [level, name, self, total] of nodes) {
        path.length = level + 1;
        const above = path[level];
        const left = above.node.left + above.filled;
        const node = {name: names[name], depth: level + 1, left, self, total, parent: above.node};
        above.filled += total;
        path.push({node, filled: 0});
        placed.push(node);
    }
    return placed;
}

/**
 * A shade of blue that a name keeps wherever it appears.
 * @param {string} name
 */
function flameColour(name) {
    const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 997, 0);
    return `hsl(${190 + hash % 28}, 68%, ${68 + hash % 15}%)`;
}

/** @param {import("./document.js").CallTree} tree */
export function flameGraph(tree) {
    const nodes = layOutFlame(tree);
    const graph = element("div", {class: "flame"});
    const focusOn = (/** @type {FlameNode} */ focus) => {
        const first = nodes.indexOf(focus);
        const end = nodes.findIndex((node, i) => i > first && node.depth <= focus.depth);
        const shown = nodes.slice(first, end < 0 ? undefined : end)
            .filter((node) => node.total >= NARROWEST * focus.total);
        for (let node = focus.parent; node; node = node.parent) {
            shown.unshift(node);
        }
        const levels = 1 + Math.max(...shown.map((node) => node.depth));
        const spacer = element("div", {style: `height:${levels * LEVEL_HEIGHT}px`});
        fill(graph, spacer, ...shown.map((node) => {
            const width = Math.min(node.total / focus.total, 1);
            const box = button(() => focusOn(node), width > 0.025 && node.name);
            box.title = `${node.name}\n${formatShare(node.total)} with what it calls, ` +
                `${formatShare(node.self)} itself`;
            Object.assign(box.style, {
                top: `${node.depth * LEVEL_HEIGHT}px`,
                left: `${100 * Math.max(node.left - focus.left, 0) / focus.total}%`,
                width: `${100 * width}%`,
                background: node.depth < focus.depth ? "#c9ced8" : flameColour(node.name),
            });
            return box;
        }));
    };
    focusOn(nodes[0]);
    return graph;
}
