// The timeline viewer, on a real trace of 4 ranks and 40 rounds.

import assert from "node:assert/strict";
import {execSync} from "node:child_process";
import {readFileSync} from "node:fs";
import {AXIS, GUTTER} from "../../aggregator/html/script/viewer/viewport.js";
import {AWKWARD, assertHolds, browser, mpiprof, pageTest, pagesPath, reportOf, sourceLine}
    from "./support.mjs";

const PAGE = "timeline.html";
const ROW_HEIGHT = 84;
const [run] = reportOf("uneven").runs;

/** @returns {Promise<number[]>} the times in view, in seconds */
function range(page) {
    return page.run(() =>
        ["from", "to"].map((id) => parseFloat(document.getElementById(id).value)));
}

async function showRange(page, from, to) {
    await page.type("#from", from);
    await page.type("#to", to);
    await page.press("Enter");
}

/** The point at a share of the plot's width, and at a row, which may be fractional. */
async function pointAt(page, across, row) {
    const {x, y, width} = await page.locate("#timeline");
    return {x: x + GUTTER + across * (width - GUTTER), y: y + AXIS + row * ROW_HEIGHT};
}

async function find(page, routine, rank) {
    await page.choose("#find-routine", routine);
    await page.type("#find-rank", rank);
    await page.click("#next");
}

/** The selection's labelled values. */
async function details(page) {
    const values = await page.texts("#details dd");
    const labels = await page.texts("#details dt");
    return Object.fromEntries(labels.map((label, i) => [label, values[i]]));
}

/** Makes the selected call or arrow fill the view, and lets go of it. */
async function frameSelection(page) {
    const {Start, End} = await details(page);
    await showRange(page, Start, End);
    await page.click("h1");
    await page.press("Escape");
    assert.deepEqual(await details(page), {});
    return Start;
}

function colourAt(page, {x, y}) {
    return page.run((left, top) => {
        const canvas = document.getElementById("timeline");
        const box = canvas.getBoundingClientRect();
        const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy.drawImage(canvas, Math.round(box.x - left), Math.round(box.y - top));
        return `rgb(${copy.getImageData(0, 0, 1, 1).data.slice(0, 3).join(", ")})`;
    }, x, y);
}

/** The name of the row at the top of the view. */
async function topRow(page) {
    const {x, y} = await page.locate("#timeline");
    await page.hover({x: x + 30, y: y + AXIS + 2});
    return (await page.text(".tooltip")).replace(/ on .*/, "");
}

function assertNear(actual, expected, tolerance) {
    assert.ok(Math.abs(actual - expected) <= tolerance, `${actual} is not near ${expected}`);
}

pageTest("a call has its routine's colour, and a click shows its stack", PAGE, async (page) => {
    assertHolds(await page.text("#about"), "4 of 4 ranks");
    await find(page, "MPI_Waitall", "2");
    const start = await frameSelection(page);
    const point = await pointAt(page, 0.5, 2.5);
    const legendColour = await page.run(() => [...document.querySelectorAll("#legend button")]
        .find((entry) => entry.textContent.includes("MPI_Waitall")).firstChild.style.background);
    await page.click("#show-messages");
    assert.equal(await colourAt(page, await pointAt(page, 0.5, 2.75)), legendColour);
    await page.clickAt(point);
    assert.equal((await details(page)).Start, start);
    const frames = await page.texts("#details li");
    assert.deepEqual(frames.slice(0, 2),
        [`exchange_halo ${sourceLine("MPI_Waitall")}`, `main ${sourceLine("exchange_halo(prev")}`]);
});

pageTest("a message's arrow can be clicked, and leads to its calls", PAGE, async (page) => {
    await find(page, "MPI_Isend", "0");
    const sent = await details(page);
    assert.deepEqual([sent["Peer or root"], sent.Tag, sent.Data, sent.Size, sent.Communicator],
        ["rank 1", "7", "1,024 × MPI_DOUBLE", "8.00 KiB", "MPI_COMM_WORLD"]);
    await page.click("#details button", "Message from rank 0 to rank 1");
    assert.equal(await frameSelection(page), sent.Start);
    await page.clickAt(await pointAt(page, 0.5, 1));
    assert.equal(await page.text("#details h2"), "Message from rank 0 to rank 1");
    assertHolds(await page.text("#details"), sourceLine("MPI_Isend"));
    await page.click("#details button", "MPI_Waitall");
    assert.match((await details(page)).Where, /^rank 1 /);
});

pageTest("an arrow leads from a non-blocking call to its completion", PAGE, async (page) => {
    await find(page, "MPI_Irecv", "2");
    await page.click("#details button", "Request of rank 2");
    await frameSelection(page);
    await page.click("#show-messages");
    const onBracket = await pointAt(page, 0.5, 2.04);
    await page.clickAt(onBracket);
    assert.match(await page.text("#details"), /Started by\s+MPI_I[^]*Completed by\s+MPI_Waitall/);
    await page.press("Escape");
    await page.click("#show-requests");
    await page.clickAt(onBracket);
    assert.doesNotMatch(await page.text("#details h2"), /Request/);
});

pageTest("a click on a routine shows a histogram of all its calls", PAGE, async (page) => {
    await page.click("#legend button", "MPI_Allreduce");
    const counts = await page.run(() =>
        [...document.querySelectorAll(".histogram > div")].map((bar) => parseInt(bar.title)));
    assert.equal(counts.reduce((sum, count) => sum + count), 160);
    const {Longest} = await details(page);
    await page.click("#details button", "longest");
    assert.equal((await details(page)).Duration, Longest);
    const {Start, End} = await details(page);
    const measured = run.calls.find(({name}) => name === "MPI_Allreduce").max_seconds;
    assertNear(parseFloat(End) - parseFloat(Start), measured, 0.02 * measured);
});

pageTest("next and previous walk through the matches", PAGE, async (page) => {
    await find(page, "MPI_Allreduce", "3");
    const first = await details(page);
    assert.match(first.Where, /^rank 3 /);
    await page.press("n");
    assert.ok(parseFloat((await details(page)).Start) > parseFloat(first.End));
    await page.click("#previous");
    assert.deepEqual(await details(page), first);
    await page.press("p");
    assert.equal(await page.text("#status"), "No earlier call matches.");
    await find(page, "MPI_Allreduce", "9");
    assert.equal(await page.text("#status"), "Rank 9 is not in this file.");
});

pageTest("time zooms and pans by wheel, drag, keys and typing", PAGE, async (page) => {
    const whole = await range(page);
    await page.wheel(await pointAt(page, 0.25, 1), {deltaY: -500});
    const [from, to] = await range(page);
    const span = to - from;
    const expect = async (start, end) => (await range(page))
        .forEach((time, i) => assertNear(time, [start, end][i], span / 100));
    assert.ok(span < (whole[1] - whole[0]) / 2);
    assertNear(from + span / 4, whole[0] + (whole[1] - whole[0]) / 4, span / 100);
    await page.drag(await pointAt(page, 0.75, 1), await pointAt(page, 0.25, 1));
    await expect(from + span / 2, to + span / 2);
    await page.press("ArrowLeft");
    await expect(from + 0.3 * span, to + 0.3 * span);
    await page.press("+");
    await expect(from + 0.55 * span, from + 1.05 * span);
    await page.drag(await pointAt(page, 0.5, 1), await pointAt(page, 0.9, 1.1), {shift: true});
    await expect(from + 0.8 * span, from + span);
    await showRange(page, "2 ms", "0.004");
    assert.deepEqual(await range(page), [0.002, 0.004]);
    await showRange(page, "soon", "1");
    assertHolds(await page.text("#status"), "Type two times");
    await page.click("#reset");
    assert.deepEqual(await range(page), whole);
});

pageTest("ranks zoom and pan by wheel, drag and keys", PAGE, async (page) => {
    await page.send("Emulation.setDeviceMetricsOverride",
        {width: 1280, height: 300, deviceScaleFactor: 1, mobile: false});
    await page.settle();
    const {x, y, height} = await page.locate("#timeline");
    const [upper, lower] = [y + AXIS + 4, y + height - 2].map((at) => ({x: x + 400, y: at}));
    await page.wheel(lower, {deltaY: -900, shift: true});
    assert.equal(await topRow(page), "rank 2");
    await page.drag(upper, {...upper, y: upper.y + ROW_HEIGHT});
    assert.equal(await topRow(page), "rank 1");
    await page.press("[");
    await page.press("[");
    assert.equal(await topRow(page), "rank 0");
    await page.press("]");
    await page.press("]");
    for (let i = 0; i < 4; i++) {
        await page.press("ArrowDown");
    }
    assert.equal(await topRow(page), "rank 2");
    await page.press("0");
    assert.equal(await topRow(page), "rank 0");
});

pageTest("a finding leads to its moment, by click, link or command", PAGE, async (page) => {
    const {title, moment} = run.findings.find((finding) => finding.moment);
    const assertAtMoment = async () => {
        const {Where, Start} = await details(page);
        assertHolds(Where, `rank ${moment.rank} `);
        assertNear(parseFloat(Start), moment.start, 1e-5);
        const [from, to] = await range(page);
        assert.ok(from < moment.end && to > moment.start);
    };
    await page.click("#findings button", title);
    await assertAtMoment();
    await page.press("Escape");
    await page.run((number) => {
        location.hash = `finding=${number}`;
        return new Promise((done) => addEventListener("hashchange", done));
    }, run.findings.findIndex((finding) => finding.moment) + 1);
    await page.settle();
    await assertAtMoment();

    await page.open(pagesPath("uneven/report.html"));
    const [command] = (await page.texts(".finding code")).filter((text) => text.includes(" view "));
    execSync(`${command.replace(/view \S+/, "view .")}`, {cwd: pagesPath("uneven")});
    await page.open(pagesPath("uneven/timeline.html"));
    await assertAtMoment();
});

pageTest("the view can be saved, and prints light from a dark screen", PAGE, async (page) => {
    await browser.send("Browser.setDownloadBehavior",
        {behavior: "allow", downloadPath: pagesPath("."), eventsEnabled: true});
    const saved = browser.event(({method, params}) =>
        method === "Browser.downloadProgress" && params.state === "completed");
    await page.click("#save");
    await saved;
    const image = readFileSync(pagesPath("timeline.png"));
    assert.equal(image.readUInt32BE(16), (await page.locate("#timeline")).width);

    await page.emulate({scheme: "dark"});
    await page.run(() => addEventListener("beforeprint", () => {
        window.printed = document.getElementById("timeline").getContext("2d").fillStyle;
    }));
    assert.notEqual(await colourAt(page, await pointAt(page, -0.01, 5)), "rgb(255, 255, 255)");
    assert.equal((await page.pdf()).toString("latin1", 0, 5), "%PDF-");
    assert.match(await page.run(() => window.printed), /^#[01]/, "dark ink");
});

pageTest("a larger trace gets an overview and a window", null, async (page) => {
    mpiprof("view", pagesPath("uneven"), "--max-events", "100", "-o", pagesPath("cut.html"));
    await page.open(pagesPath(PAGE));
    const wholeLegend = await page.text("#legend");
    await page.open(pagesPath("cut.html"));
    assert.equal(await page.text("#legend"), wholeLegend);
    assert.match(await page.text("#about"), /\b(9|10)\d of 6\d\d events/);
    const {x, y, width} = await page.locate("#overview");
    const [first, last] = await range(page);
    await page.drag({x: x + (GUTTER + width) / 2, y: y + 20}, {x: x + width - 1, y: y + 20});
    const wanted = await range(page);
    assertNear(wanted[0], (first + last) / 2, last / 100);

    execSync(await page.text("#outside code"), {cwd: pagesPath(".")});
    await page.open(pagesPath("window.html"));
    (await range(page)).forEach((time, i) => assertNear(time, wanted[i], last / 500));
});

pageTest("a hung job ends in calls that never returned", null, async (page) => {
    mpiprof("view", pagesPath("hung"), "--rank", "1,2", "-o", pagesPath("hung.html"));
    await page.open(pagesPath("hung.html"));
    assertHolds(await page.text("#about"), "2 of 4 ranks");
    await find(page, "MPI_Recv", "2");
    assert.equal(await page.text("#details h2"), "MPI_Recv, never returned");
});

pageTest("a thread has a row of its own, and failed polls are one call", "awkward.html",
    async (page) => {
        await find(page, "MPI_Iprobe", "1");
        assert.equal(await page.text("#details h2"), "MPI_Iprobe, 50 failed polls");
        assert.match((await details(page)).Where, /^rank 1, thread 1 /);
    });

pageTest("rows too thin to part are drawn, and zoom to one call", "crowd.html", async (page) => {
    await page.send("Emulation.setDeviceMetricsOverride",
        {width: 1280, height: 300, deviceScaleFactor: 1, mobile: false});
    await page.settle();
    const {x, y, width, height} = await page.locate("#timeline");
    await page.hover({x: x + 30, y: y + height - 1});
    assert.match(await page.text(".tooltip"), /^rank 3, thread 2[2-4] /);

    await find(page, "MPI_Init_thread", "0");
    await frameSelection(page);
    for (let i = 0; i < 6; i++) {
        await page.press("[");
    }
    const inPlot = (below) => colourAt(page, {x: x + width - 20, y: y + AXIS + below});
    assert.notEqual(await inPlot(1), await inPlot(10));

    await find(page, "MPI_Allreduce", "3");
    const {Start} = await details(page);
    await frameSelection(page);
    await page.click("#show-messages");
    await page.click("#show-requests");
    await page.clickAt({x: x + (GUTTER + width) / 2, y: y + (AXIS + height) / 2});
    assert.equal((await details(page)).Start, Start);
});

pageTest("a message between nodes arrives after it left", "crowd.html", async (page) => {
    const [{nodes, per_rank: ranks}] = reportOf("crowd").runs;
    assert.equal(/clocks aligned within/.test(await page.text("#about")), nodes > 1);
    await find(page, "MPI_Isend", "1");
    await page.click("#details button", "Message from rank 1 to rank 2");
    const {Start, End} = await details(page);
    assert.ok(parseFloat(End) >= parseFloat(Start));
    await page.click("#details button", "MPI_Waitall");
    assert.equal((await details(page)).Where, `rank 2, thread 0 on ${ranks[2].host}`);
});

pageTest("a pause is shown as not recorded", "crowd.html", async (page) => {
    assert.doesNotMatch(await page.text("#legend"), /MPI_Barrier/);
    await find(page, "not recorded", "2");
    assert.equal(await page.text("#details h2"), "not recorded");
    assert.equal((await details(page))["Calls lost"], "not counted");
    assertHolds(await page.text("#details"), "paused");
});

pageTest("names stay text", "awkward.html", async (page) => {
    await find(page, "MPI_Isend", "0");
    assert.deepEqual(await page.texts("img, #injected"), []);
    assertHolds(await page.text("h1"), AWKWARD.replace(/\//g, ""));
});
