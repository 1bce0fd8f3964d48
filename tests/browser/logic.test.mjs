// The parts of the pages' scripts that need no browser, on seeded random input.

import assert from "node:assert/strict";
import {test} from "node:test";
import {formatBytes, formatSeconds, formatShare, roundTicks, withoutZeros}
    from "../../aggregator/html/script/format.js";
import {layOutFlame} from "../../aggregator/html/script/report/flame.js";
import {rasterise, rowMargin} from "../../aggregator/html/script/viewer/raster.js";
import {Scene} from "../../aggregator/html/script/viewer/scene.js";
import {findEvent} from "../../aggregator/html/script/viewer/search.js";
import {formatInstant, parseTime} from "../../aggregator/html/script/viewer/time.js";
import {Trace} from "../../aggregator/html/script/viewer/trace.js";
import {AXIS, GUTTER, Viewport} from "../../aggregator/html/script/viewer/viewport.js";
import {seededRandom} from "./random.mjs";

const WEEK = 7 * 86400e9;

global.ImageData = class {
    constructor(width, height) {
        Object.assign(this, {width, height, data: new Uint8ClampedArray(4 * width * height)});
    }
};

function varint(number) {
    let text = "";
    let rest = number < 0 ? -2 * number - 1 : 2 * number;
    for (; rest >= 128; rest = Math.floor(rest / 128)) {
        text += String.fromCharCode(128 + rest % 128);
    }
    return text + String.fromCharCode(rest);
}

/** @param {{start: number, end: number, routine: number}[][]} rows */
function traceOf(rows, span) {
    const numbers = rows.flatMap((events) => events.flatMap(({start, end, routine}, i) =>
        [start - (events[i - 1]?.start ?? 0), end - start, routine, -1, -2, 0, 2 ** 40]));
    const routines = ["MPI_Send", "MPI_Recv", "MPI_Wait"].map((name) => ({name, time: 1}));
    return new Trace({
        span,
        window: span,
        bins: 0,
        links: 0,
        routines,
        origins: routines.map((_, routine) => ({routine})),
        rows: rows.map((events, rank) => ({rank, thread: 0, events: events.length})),
    }, numbers.map(varint).join(""));
}

test("figures read as the text report's do", () => {
    assert.deepEqual([0, 1.5e-9, 0.99996, 299, 301, 9000].map(formatSeconds),
        ["0 s", "1.50 ns", "1.00 s", "299 s", "5.02 min", "2.50 h"]);
    assert.deepEqual([0, 1023, 1024, 1.5 * 2 ** 30].map(formatBytes),
        ["0 B", "1023 B", "1.00 KiB", "1.50 GiB"]);
    assert.deepEqual([0, 1e-5, 0.042, 0.63, 0.996, 1].map(formatShare),
        ["0%", "<0.1%", "4.2%", "63%", "99.6%", "100%"]);
    assert.deepEqual(["1.00 s", "1.50 s", "100 s", "1.05 s"].map(withoutZeros),
        ["1 s", "1.5 s", "100 s", "1.05 s"]);
    assert.deepEqual(roundTicks(3, 27, 5, 1).values, [5, 10, 15, 20, 25]);
});

test("a time that is shown can be typed back", () => {
    const random = seededRandom(1);
    for (let i = 0; i < 1000; i++) {
        const time = Math.floor(WEEK ** random());
        assert.equal(Math.round(parseTime(formatInstant(time))), time);
    }
    assert.deepEqual(["2h30s", " 250 MS", ".5", "3us"].map(parseTime), [7230e9, 25e7, 5e8, 3000]);
    ["", "s", "1..2", "1 day"].forEach((text) => assert.ok(Number.isNaN(parseTime(text)), text));
});

test("no sequence of moves takes the view outside the trace", () => {
    const random = seededRandom(2);
    for (const [last, rows] of [[0, 1], [1e6, 3], [WEEK, 5000]]) {
        const view = new Viewport(0, last, rows);
        view.resize(1200, 700);
        const moves = [
            () => view.zoomTime(1000 ** (2 * random() - 0.8), GUTTER + 1000 * random()),
            () => view.zoomRows(10 ** (2 * random() - 1), AXIS + 600 * random()),
            () => view.pan(4000 * random() - 2000, 4000 * random() - 2000),
            () => view.resize(2000 * random(), 1000 * random()),
            () => view.reveal(Math.floor(rows * random()), last / 2, last / 2 + 9 * random()),
        ];
        for (let i = 0; i < 3000; i++) {
            moves[Math.floor(random() * moves.length)]();
            assert.ok(view.start >= 0 && view.span > 0 && view.end <= view.last + 1);
            assert.ok(view.top >= 0 && view.top < rows && view.rowHeight > 0);
        }
    }
});

test("searching visits each match once and in order, also at equal times", () => {
    const random = seededRandom(3);
    const rows = Array.from({length: 5}, (_, row) => {
        let end = WEEK;
        return Array.from({length: 40 * row}, () => {
            const start = end + Math.floor(3 * random());
            end = start + Math.floor(2 * random());
            return {start, end, routine: Math.floor(3 * random())};
        });
    });
    const trace = traceOf(rows, [0, 2 * WEEK]);
    assert.deepEqual(trace.argumentsOf(77), {peer: -1, tag: -2, count: 0, bytes: 2 ** 40});
    const expected = rows.flat().map((event, index) => ({...event, index}))
        .filter(({routine}) => routine === 1).sort((a, b) => a.start - b.start)
        .map(({index}) => index);
    for (const [step, time] of [[1, 0], [-1, 2 * WEEK]]) {
        const visited = [];
        const next = (from) => findEvent(trace, {routine: 1, rows: [...rows.keys()]}, from, step);
        for (let event = next({time, event: -1}); event >= 0;
            event = next({time: trace.start[event], event})) {
            visited.push(event);
        }
        assert.deepEqual(step > 0 ? visited : visited.reverse(), expected);
    }
});

test("calls narrower than a pixel are drawn as their share of the time", () => {
    const events = Array.from({length: 10000}, (_, i) =>
        ({start: 100 * i, end: 100 * i + 30, routine: 0}));
    const scene = new Scene(traceOf([events], [0, 1e6]));
    scene.view.resize(GUTTER + 200, AXIS + 80);
    const {data} = rasterise(scene);
    const painted = new Uint32Array(data.buffer).filter((pixel) => pixel !== 0).length;
    const share = painted / (200 * (80 - 2 * rowMargin(80)));
    assert.ok(Math.abs(share - 0.3) < 0.01, `${share}`);
});

test("a flame graph's functions lie side by side under their caller", () => {
    const nodes = [[0, 0, 0, 0.75], [1, 1, 0.5, 0.5], [1, 2, 0, 0.25], [2, 1, 0.25, 0.25],
        [0, 3, 0.25, 0.25]];
    const placed = layOutFlame({names: ["a", "f", "g", "b"], nodes}).slice(1);
    assert.deepEqual(placed.map(({name, left, parent}) => `${parent.name}>${name}@${left}`),
        ["all samples>a@0", "a>f@0", "a>g@0.5", "g>f@0.5", "all samples>b@0.75"]);
});
