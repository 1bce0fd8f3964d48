import {contextOf} from "../dom.js";

/**
 * @typedef {object} Surface
 * @property {CanvasRenderingContext2D} context  draws in CSS pixels
 * @property {number} width
 * @property {number} height
 * @property {Record<"card" | "inset" | "line" | "ink" | "faint" | "accent" | "mpi", string>} theme
 */

/**
 * Gives a canvas one pixel for each of the screen's, and clears it in the page's colours.
 * @param {HTMLCanvasElement} canvas
 * @returns {Surface}
 */
export function blankSurface(canvas, width = canvas.clientWidth, height = canvas.clientHeight) {
    const style = getComputedStyle(document.body);
    const [card, inset, line, ink, faint, accent, mpi] =
        ["card", "inset", "line", "ink", "faint", "accent", "mpi"]
            .map((name) => style.getPropertyValue(`--${name}`));
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    const context = contextOf(canvas);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `11.5px ${style.fontFamily}`;
    context.textBaseline = "middle";
    context.fillStyle = card;
    context.fillRect(0, 0, width, height);
    return {context, width, height, theme: {card, inset, line, ink, faint, accent, mpi}};
}
