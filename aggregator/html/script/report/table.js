// Tables that sort by a click on a heading, and start with only their first rows.

import {button, element, fill, note} from "../dom.js";
import {formatCount, formatShare} from "../format.js";
import {estimateOf, omitted} from "./document.js";
import {figure, meter, place, placeText} from "./parts.js";

const ROWS_AT_FIRST = 10;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => import("../dom.js").Child} cell
 * @property {(row: Row) => string | number | null} [order]  absent if it cannot be sorted by
 * @property {boolean} [numeric]
 */

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => string} text
 * @returns {Column<Row>}
 */
export function textColumn(title, text) {
    return {title, cell: text, order: text};
}

/**
 * @param {string} title
 * @param {string} key
 * @param {import("./parts.js").Format} format
 * @returns {Column<object>}
 */
export function figureColumn(title, key, format) {
    const order = (/** @type {object} */ row) => estimateOf(row, key).value;
    return {title, cell: (row) => figure(row, key, format), order, numeric: true};
}

/**
 * @param {string} title
 * @returns {Column<import("./document.js").Place>}
 */
export function placeColumn(title) {
    return {title, cell: place, order: placeText};
}

/**
 * A figure as a share of `whole`, in words and as a bar.
 * @param {string} title
 * @param {string} key
 * @param {number} whole
 * @param {string} colour
 * @param {(row: any) => boolean} isPart  false for rows that `whole` does not include
 * @returns {Column<object>[]}
 */
export function shareColumns(title, key, whole, colour, isPart = () => true) {
    const share = figureColumn(title, key, (part) => formatShare(part / whole));
    return whole > 0 ? [
        {...share, cell: (row) => isPart(row) && share.cell(row)},
        {title: "", cell: (row) => isPart(row) && meter(row, key, whole, colour)},
    ] : [];
}

/**
 * What was not measured comes last either way.
 * @param {string | number | null} a
 * @param {string | number | null} b
 * @param {number} direction
 */
function compare(a, b, direction) {
    if (a === null || b === null) {
        return Number(a === null) - Number(b === null);
    }
    if (typeof a === "number" && typeof b === "number") {
        return direction * (a - b);
    }
    return direction * `${a}`.localeCompare(`${b}`, "en", {numeric: true});
}

/**
 * @template Row
 * @param {Row[]} given
 * @param {Column<Row>[]} columns
 * @param {number} leftOut  rows that only the JSON report has
 */
export function sortableTable(given, columns, leftOut = 0) {
    const rows = [...given];
    const body = element("tbody");
    const style = (/** @type {Column<Row>} */ column) => ({class: column.numeric ? "number" : ""});
    let shown = rows.length > ROWS_AT_FIRST + 2 ? ROWS_AT_FIRST : rows.length;
    const draw = () => fill(body, ...rows.slice(0, shown).map((row) => element("tr", {},
        ...columns.map((column) => element("td", style(column), column.cell(row))))));
    const headings = columns.map((column) => {
        const {order} = column;
        const heading = element("th", style(column), order ? button(() => {
            const was = heading.getAttribute("aria-sort");
            const descending = was ? was === "ascending" : column.numeric;
            headings.forEach((other) => other.removeAttribute("aria-sort"));
            heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
            rows.sort((a, b) => compare(order(a), order(b), descending ? -1 : 1));
            draw();
        }, column.title) : column.title);
        return heading;
    });
    const more = button(() => {
        shown = rows.length;
        more.remove();
        draw();
    }, `Show all ${formatCount(rows.length)}`);
    more.className = "screen-only";
    draw();
    return element("div", {class: "sortable"},
        element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body),
        shown < rows.length && more,
        leftOut > 0 && note(`${formatCount(leftOut)} more are in the JSON report.`));
}

/**
 * The table of one of the report's lists, or nothing if that is empty.
 * @template {object} Owner
 * @template {keyof Owner & string} Key
 * @param {Owner} owner
 * @param {Key} key
 * @param {Column<Extract<Owner[Key], unknown[]>[number]>[]} columns
 */
export function tableOf(owner, key, columns) {
    const rows = /** @type {any[]} */ (owner[key] ?? []);
    return rows.length > 0 && sortableTable(rows, columns, omitted(owner, key));
}
