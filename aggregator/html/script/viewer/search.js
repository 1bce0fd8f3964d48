/**
 * The nearest match after or before a place. Events are ordered by start, and equal starts by
 * index, so repeated searches visit each match once.
 * @param {import("./trace.js").Trace} trace
 * @param {{routine: number, rows: number[]}} wanted  a routine of -1 is any
 * @param {{time: number, event: number}} from  `event` starts at `time`, or is -1
 * @param {1 | -1} step
 * @returns {number} -1 if there is none
 */
export function findEvent(trace, wanted, from, step) {
    /** @type {(event: number, time: number, other: number) => boolean} */
    const beyond = (event, time, other) => step * (trace.start[event] - time || event - other) > 0;
    let best = -1;
    for (const row of wanted.rows) {
        const first = trace.firstEvent[row];
        const end = trace.firstEvent[row + 1];
        let event = step > 0 ? trace.firstAfter(row, from.time - 1)
            : trace.firstAfter(row, from.time) - 1;
        for (; event >= first && event < end; event += step) {
            if (best >= 0 && beyond(event, trace.start[best], best)) {
                break;
            }
            const matches = wanted.routine < 0 || trace.routine[event] === wanted.routine;
            if (matches && beyond(event, from.time, from.event)) {
                best = event;
            }
        }
    }
    return best;
}
