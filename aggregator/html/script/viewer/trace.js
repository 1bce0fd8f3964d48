// The trace that `mpiprof view` embeds (timeline_data.h has the layout), as columns of numbers.
// Times are nanoseconds. An event is its index in the columns; a row's events are adjacent and
// in order of start.

/**
 * @typedef {{function: string, file: string | null, line: number}} Frame
 * @typedef {{rank: number, start: number, end: number}} Moment  in seconds
 * @typedef {{title: string, text: string, advice: string, moment: Moment | null}} Finding
 *
 * @typedef {object} Origin  what many events have in common
 * @property {number} routine
 * @property {"call" | "polls" | "unfinished" | "gap"} kind
 * @property {Frame[]} stack
 * @property {string | null} communicator
 * @property {string | null} datatype
 *
 * @typedef {{rank: number, thread: number, threads: number, host: string, events: number}} Row
 *
 * @typedef {object} Header
 * @property {string} title
 * @property {string} command  shows another window of this trace, given --from and --to
 * @property {number} worldSize
 * @property {number} nodes
 * @property {number} unalignedNodes
 * @property {number} uncertainty
 * @property {number} totalEvents
 * @property {[number, number]} span
 * @property {[number, number]} window  the part of the span whose events are here
 * @property {number} bins              of the overview, which covers the span
 * @property {number} links
 * @property {{name: string, time: number}[]} routines  with their time in all of the span
 * @property {Origin[]} origins
 * @property {Row[]} rows
 * @property {Finding[]} findings
 * @property {number} shownFinding      the one to open at, from 1; or 0
 *
 * @typedef {object} Routine
 * @property {string} name
 * @property {number} events  in the window
 * @property {number} time
 */

export const MESSAGE = 0;
export const INFERRED_MESSAGE = 1;
export const REQUEST = 2;
export const CANCELLED_REQUEST = 3;

const LINKS_PER_BLOCK = 256;

/** Reads zigzag varints. It multiplies, since shifts would stop at 32 bits. */
class Numbers {
    /**
     * @param {string} bytes  one a character
     * @param {number} offset
     */
    constructor(bytes, offset) {
        this.bytes = bytes;
        this.offset = offset;
    }

    next() {
        let byte = this.bytes.charCodeAt(this.offset++);
        const negative = byte & 1;
        let value = (byte & 127) >> 1;
        for (let scale = 64; byte & 128; scale *= 128) {
            byte = this.bytes.charCodeAt(this.offset++);
            value += (byte & 127) * scale;
        }
        return negative ? -value - 1 : value;
    }

    /** @param {number} count */
    skip(count) {
        for (let left = count; left > 0; left--) {
            while (this.bytes.charCodeAt(this.offset) & 128) {
                this.offset++;
            }
            this.offset++;
        }
    }
}

/** Arrows: from a send to its receive, and from a non-blocking call to its completion. */
class Links {
    /** @param {number} room */
    constructor(room) {
        this.count = 0;
        this.kind = new Uint8Array(room);
        this.fromRow = new Uint32Array(room);
        this.toRow = new Uint32Array(room);
        this.start = new Float64Array(room);
        this.end = new Float64Array(room);
        this.offset = new Uint32Array(room);
        // Links come nearly in order of time, so most blocks of them lie wholly outside a view.
        this.blockStart = new Float64Array(Math.ceil(room / LINKS_PER_BLOCK)).fill(Infinity);
        this.blockEnd = new Float64Array(this.blockStart.length);
    }

    /** Keeps the link that was written at index `count`. */
    keep() {
        const link = this.count++;
        const block = Math.floor(link / LINKS_PER_BLOCK);
        this.blockStart[block] = Math.min(this.blockStart[block], this.start[link]);
        this.blockEnd[block] = Math.max(this.blockEnd[block], this.end[link]);
    }

    /**
     * @param {number} from
     * @param {number} to
     * @param {(link: number) => void} visit  is called for each that overlaps those times
     */
    during(from, to, visit) {
        for (let block = 0; block < this.blockStart.length; block++) {
            if (this.blockEnd[block] < from || this.blockStart[block] > to) {
                continue;
            }
            const last = Math.min((block + 1) * LINKS_PER_BLOCK, this.count);
            for (let link = block * LINKS_PER_BLOCK; link < last; link++) {
                if (this.end[link] >= from && this.start[link] <= to) {
                    visit(link);
                }
            }
        }
    }
}

export class Trace {
    /**
     * @param {Header} header
     * @param {string} bytes  one a character
     */
    constructor(header, bytes) {
        this.header = header;
        this.bytes = bytes;
        this.rows = header.rows;
        this.count = this.rows.reduce((sum, row) => sum + row.events, 0);
        this.firstEvent = new Uint32Array(this.rows.length + 1);
        this.start = new Float64Array(this.count);
        this.end = new Float64Array(this.count);
        this.origin = new Uint32Array(this.count);
        this.routine = new Uint16Array(this.count);
        this.offset = new Uint32Array(this.count);
        this.cellShare = new Float32Array(this.rows.length * header.bins);
        this.cellRoutine = new Uint16Array(this.rows.length * header.bins);
        this.links = new Links(header.links);
        /** @type {Routine[]} */
        this.routines = header.routines.map((routine) => ({...routine, events: 0}));
        /** @type {Map<number, number[]>} by rank, then thread */
        this.rowsOfRank = new Map();

        const numbers = new Numbers(bytes, 0);
        this.rows.forEach(({rank, thread}, row) => {
            const rows = this.rowsOfRank.get(rank) ?? [];
            rows[thread] = row;
            this.rowsOfRank.set(rank, rows);
            this.readCells(numbers, row);
            this.readEvents(numbers, row);
        });
        this.readLinks(numbers);
    }

    /**
     * @param {Numbers} numbers
     * @param {number} row
     */
    readCells(numbers, row) {
        const {bins} = this.header;
        for (let cell = row * bins; cell < (row + 1) * bins; cell++) {
            this.cellShare[cell] = numbers.next() / 1000;
            this.cellRoutine[cell] = numbers.next();
        }
    }

    /**
     * @param {Numbers} numbers
     * @param {number} row
     */
    readEvents(numbers, row) {
        const last = this.firstEvent[row] + this.rows[row].events;
        this.firstEvent[row + 1] = last;
        let start = 0;
        for (let event = this.firstEvent[row]; event < last; event++) {
            start += numbers.next();
            const length = numbers.next();
            const origin = numbers.next();
            const {routine} = this.header.origins[origin];
            this.start[event] = start;
            this.end[event] = start + length;
            this.origin[event] = origin;
            this.routine[event] = routine;
            this.routines[routine].events++;
            this.offset[event] = numbers.offset;
            numbers.skip(4);
        }
    }

    /** @param {Numbers} numbers */
    readLinks(numbers) {
        const {links} = this;
        const readRow = () => {
            const rows = this.rowsOfRank.get(numbers.next());
            const thread = numbers.next();
            return rows?.[thread];
        };
        let start = 0;
        for (let i = 0; i < this.header.links; i++) {
            const link = links.count;
            links.kind[link] = numbers.next();
            const fromRow = readRow();
            const toRow = readRow();
            start += numbers.next();
            links.start[link] = start;
            links.end[link] = start + numbers.next();
            links.offset[link] = numbers.offset;
            numbers.skip(2);
            if (fromRow !== undefined && toRow !== undefined) {
                links.fromRow[link] = fromRow;
                links.toRow[link] = toRow;
                links.keep();
            }
        }
    }

    /** Whether some events were left out, so that only the overview shows them. */
    get isWindowed() {
        return this.count < this.header.totalEvents;
    }

    /** @param {number} event */
    originOf(event) {
        return this.header.origins[this.origin[event]];
    }

    /** @param {number} event */
    argumentsOf(event) {
        const numbers = new Numbers(this.bytes, this.offset[event]);
        const [peer, tag, count, bytes] = Array.from({length: 4}, () => numbers.next());
        return {peer, tag, count, bytes};
    }

    /** @param {number} link */
    envelopeOf(link) {
        const numbers = new Numbers(this.bytes, this.links.offset[link]);
        return {tag: numbers.next(), bytes: numbers.next()};
    }

    /** @param {number} event */
    rowOf(event) {
        return this.firstEvent.findIndex((first) => first > event) - 1;
    }

    /**
     * The row's first event that starts after `time`, or where the next row begins.
     * @param {number} row
     * @param {number} time
     */
    firstAfter(row, time) {
        let low = this.firstEvent[row];
        let high = this.firstEvent[row + 1];
        while (low < high) {
            const middle = (low + high) >>> 1;
            if (this.start[middle] > time) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        return low;
    }

    /**
     * The events that may overlap an interval: the first, and the one after the last.
     * @param {number} row
     * @param {number} start
     * @param {number} end
     * @returns {[number, number]}
     */
    eventsIn(row, start, end) {
        const first = Math.max(this.firstAfter(row, start) - 1, this.firstEvent[row]);
        return [first, this.firstAfter(row, end)];
    }

    /**
     * The row's event at `time`, or else the nearest that is no more than `reach` away, or -1.
     * @param {number} row
     * @param {number} time
     * @param {number} reach
     */
    eventAt(row, time, reach) {
        const after = this.firstAfter(row, time);
        const behind = after > this.firstEvent[row] ? time - this.end[after - 1] : Infinity;
        const ahead = after < this.firstEvent[row + 1] ? this.start[after] - time : Infinity;
        if (Math.min(behind, ahead) > reach) {
            return -1;
        }
        return behind <= ahead ? after - 1 : after;
    }

    /**
     * The calls at the two ends of an arrow; -1 for one outside the window.
     * @param {number} link
     */
    endsOf(link) {
        const {fromRow, toRow, start, end} = this.links;
        // Half a nanosecond inside each call, since its neighbour may touch it.
        return [this.eventAt(fromRow[link], start[link] + 0.5, 0.5),
            this.eventAt(toRow[link], end[link] - 0.5, 0.5)];
    }

    /**
     * The arrows that start or end in a call.
     * @param {number} event
     */
    linksOf(event) {
        const {fromRow, toRow, start, end} = this.links;
        const row = this.rowOf(event);
        /** @type {number[]} */
        const found = [];
        this.links.during(this.start[event], this.end[event], (link) => {
            if ((start[link] === this.start[event] && fromRow[link] === row) ||
                (end[link] === this.end[event] && toRow[link] === row)) {
                found.push(link);
            }
        });
        return found;
    }
}
