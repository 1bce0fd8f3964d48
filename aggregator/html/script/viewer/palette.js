// Which colour a routine is drawn in. The costliest get their own; the rest share one.

const HUES = ["#e69f00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#ddcc77",
    "#7b68d9", "#aa3377", "#88ccaa", "#999933", "#8c6d56"];

export const COLOURS = [...HUES, "#8b93a1", "#8b93a140", "#8b93a170"];
const OTHER = HUES.length;
const DIMMED = OTHER + 1;
export const GAP = OTHER + 2;

/** For each colour, red, green, blue and alpha as the four bytes of one pixel. */
export const PIXELS = new Uint32Array(Uint8Array.from(
    COLOURS.flatMap((colour) => colour.padEnd(9, "f").match(/\w\w/g) ?? []),
    (digits) => parseInt(digits, 16)).buffer);

export class Palette {
    /** @param {import("./trace.js").Routine[]} routines */
    constructor(routines) {
        /** Costliest first. */
        this.order = [...routines.keys()].sort((a, b) => routines[b].time - routines[a].time);
        this.own = new Uint8Array(routines.length).fill(GAP);
        const calls = this.order.filter((routine) => routines[routine].name !== "gap");
        for (const [place, routine] of calls.entries()) {
            this.own[routine] = Math.min(place, OTHER);
        }
        /** An index into COLOURS for each routine, as drawn now. */
        this.shown = this.own;
    }

    /** @param {number} routine */
    colourOf(routine) {
        return COLOURS[this.own[routine]];
    }

    /** @param {number} routine  all others are dimmed; -1 for none */
    highlight(routine) {
        this.shown = this.own.map((colour, other) =>
            (routine < 0 || other === routine || colour === GAP ? colour : DIMMED));
    }
}

/**
 * Black or white, whichever reads better on a colour.
 * @param {number} colour  an index into COLOURS
 * @param {string} ink     for colours that let the page through
 */
export function inkOn(colour, ink) {
    const [red, green, blue, alpha] = new Uint8Array(PIXELS.buffer, 4 * colour, 4);
    if (alpha < 255) {
        return ink;
    }
    return 0.299 * red + 0.587 * green + 0.114 * blue > 125 ? "#000" : "#fff";
}
