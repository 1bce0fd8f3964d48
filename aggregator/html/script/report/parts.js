// Small pieces that the sections share.

import {element, smallPrint} from "../dom.js";
import {formatCount, formatLine, formatShare} from "../format.js";
import {estimateOf} from "./document.js";

/** @typedef {import("../dom.js").Child} Child */
/** @typedef {(value: number) => string} Format */

export const COMPUTE = "var(--compute)";
export const MPI = "var(--mpi)";

/** @param {string} because */
export function notMeasured(because) {
    return element("p", {class: "absent"}, `Not measured, because ${because}.`);
}

/**
 * A figure, with its 95% interval if it is an estimate.
 * @param {object | null} owner
 * @param {string} key
 * @param {Format} format
 */
export function figure(owner, key, format) {
    const {value, interval} = estimateOf(owner, key);
    if (value === null) {
        return element("span", {class: "absent"}, "not measured");
    }
    const [low, high] = interval?.map(format) ?? [];
    if (!interval || low === high) {
        return element("span", {}, format(value));
    }
    // Two long figures that barely differ are hard to read. Of a share, "±1%" would be ambiguous.
    const error = Math.max(value - interval[0], interval[1] - value) / value;
    const isNarrow = error < 0.05 && !low.endsWith("%");
    const range = `${low} to ${high}`;
    return element("span", {}, format(value), " ",
        element("span", {class: "interval", title: `95% interval: ${range}`},
            isNarrow ? `±${formatShare(Math.max(error, 0.001))}` : `(${range})`));
}

/**
 * A bar for a figure, with marks at the ends of its interval.
 * @param {object | null} owner
 * @param {string} key
 * @param {number} whole
 * @param {string} colour
 */
export function meter(owner, key, whole, colour) {
    const {value, interval} = estimateOf(owner, key);
    const percent = (/** @type {number} */ part) => Math.min(100 * part / whole || 0, 100);
    const [low, high] = interval?.map(percent) ?? [0, 0];
    return value !== null && element("span", {class: "meter"},
        element("i", {style: `width:${percent(value)}%;background:${colour}`}),
        high - low > 1 && element("b", {style: `left:${low}%;width:${high - low}%`}));
}

/** @param {import("./document.js").Place} where */
export function place(where) {
    return element("span", {title: where.file ?? ""},
        element("code", {}, where.function ?? "an unknown place"), smallPrint(formatLine(where)));
}

/** @param {import("./document.js").Place} where */
export function placeText(where) {
    const name = where.function ?? "an unknown place";
    return where.file ? `${name} (${formatLine(where)})` : name;
}

/**
 * "0-3, 7 and 20 more"
 * @param {number[]} ranks
 * @param {number} total  of which `ranks` are the first
 */
export function rankList(ranks, total = ranks.length) {
    /** @type {[number, number][]} */
    const ranges = [];
    let listed = 0;
    for (const rank of ranks) {
        const last = ranges[ranges.length - 1];
        if (last?.[1] === rank - 1) {
            last[1] = rank;
        } else if (ranges.length < 8) {
            ranges.push([rank, rank]);
        } else {
            break;
        }
        listed++;
    }
    const text = ranges.map(([first, last]) => (first < last ? `${first}-${last}` : first));
    return text.join(", ") + (listed < total ? ` and ${formatCount(total - listed)} more` : "");
}

/** @param {import("./document.js").RankSet | null} set */
export function rankSet(set) {
    if (!set?.rank_count) {
        return "";
    }
    const ranges = set.rank_list.split(",");
    const list = ranges.slice(0, 6).join(", ") + (ranges.length > 6 ? ", …" : "");
    return set.rank_count > 1 ? `${list} (${formatCount(set.rank_count)} ranks)` : list;
}

/**
 * @param {number} bin
 * @param {number} ranksPerBin
 * @param {number} ranks
 */
export function binName(bin, ranksPerBin, ranks) {
    const [first, last] = [bin * ranksPerBin, Math.min((bin + 1) * ranksPerBin, ranks) - 1];
    return first < last ? `ranks ${first}-${last}` : `rank ${first}`;
}

/**
 * @param {string} title
 * @param {...Child} children
 */
export function topic(title, ...children) {
    return element("div", {}, element("h3", {}, title), ...children);
}

/**
 * A part that stays shut until it is asked for. Nothing, if there is no `content`.
 * @param {string} title
 * @param {Child} content
 */
export function folded(title, content) {
    return content &&
        element("details", {class: "screen-only"}, element("summary", {}, title), content);
}

/** @param {...Child} children */
export function sideBySide(...children) {
    return element("div", {class: "columns"}, ...children);
}

/**
 * A menu above what `show` makes of the choice.
 * @param {string} label
 * @param {string[]} choices
 * @param {(choice: number) => Node} show
 */
export function chooser(label, choices, show) {
    const menu = element("select", {"aria-label": label},
        ...choices.map((choice) => element("option", {}, choice)));
    const shown = element("div", {}, show(0));
    menu.addEventListener("change", () => shown.replaceChildren(show(menu.selectedIndex)));
    return element("div", {}, menu, shown);
}
