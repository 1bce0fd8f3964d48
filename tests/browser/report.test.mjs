// report.html, on real jobs and on documents made from them.

import assert from "node:assert/strict";
import {statSync, writeFileSync} from "node:fs";
import {formatShare} from "../../aggregator/html/script/format.js";
import {seededRandom} from "./random.mjs";
import {AWKWARD, assertHolds, mpiprof, pageTest, pagesPath, reportOf, sourceLine}
    from "./support.mjs";

const PAGE = "uneven/report.html";
const report = reportOf("uneven");
const [run] = report.runs;

/** A copy in which `change` has seen each member that is no object or array. */
function altered(change, document = report) {
    return JSON.parse(JSON.stringify(document), (key, value) =>
        (typeof value === "object" ? value : change(key, value)));
}

async function openDocument(page, document) {
    writeFileSync(pagesPath("made.json"), JSON.stringify(document));
    mpiprof("report", pagesPath("made.json"), "--format", "html",
        "-f", "-o", pagesPath("made.html"));
    await page.open(pagesPath("made.html"));
    await page.run(() => window.document.querySelectorAll("details").forEach((part) => {
        part.open = true;
    }));
}

async function assertNoAccident(page) {
    assert.doesNotMatch(await page.text("body"), /\b(NaN|nan|undefined|null|Infinity|false)\b/);
}

pageTest("the first screen has the verdict, the cost and the next step", PAGE, async (page) => {
    const verdict = await page.text(".verdict");
    assertHolds(verdict, run.verdict.text);
    assertHolds(verdict, formatShare(run.efficiency.parallel));
    assert.match(verdict, /Core-\w+ used[^]*Core-\w+ lost/);
    assert.deepEqual(await page.texts(".finding h3"),
        run.findings.map(({title}, i) => `${i + 1}. ${title}`));
    assertHolds(await page.text(".advice"), run.findings[0].advice);
    assert.ok(await page.run(() =>
        document.querySelector(".advice").getBoundingClientRect().bottom < innerHeight));
    await assertNoAccident(page);
});

pageTest("the summary needs no script", null, async (page) => {
    await page.send("Emulation.setScriptExecutionDisabled", {value: true});
    page.settle = async () => {};
    await page.open(pagesPath(PAGE));
    assertHolds(await page.text("body"), run.findings[0].title);
    assert.deepEqual(await page.texts("nav"), []);
});

pageTest("the efficiency tree and the split show the report's figures", PAGE, async (page) => {
    const {parallel, load_balance: balance, communication} = run.efficiency;
    assert.deepEqual(await page.texts(".tree .figure"),
        [parallel, balance, communication].map(formatShare));
    assert.deepEqual(await page.texts(".split-labels .figure"),
        [1 - run.mpi_share, run.mpi_share].map(formatShare));
});

pageTest("links lead to the sections", PAGE, async (page) => {
    await page.click("nav a", "Messages");
    const top = await page.run(() =>
        document.getElementById("messages").getBoundingClientRect().top);
    assert.ok(top >= 0 && top < 100, `${top}`);
});

pageTest("the heat map has every rank, and says what is under the pointer", PAGE, async (page) => {
    const {x, y, width, height} = await page.locate("#ranks canvas");
    const percents = run.activity.mpi_percent[2];
    const column = percents.findIndex((percent, i) => i > 0 && percent !== null);
    await page.hover({x: x + width * (column + 0.5) / percents.length, y: y + height * 2.5 / 4});
    assert.match(await page.text(".tooltip"), new RegExp(`^rank 2, .*\n${percents[column]}% `));
});

pageTest("a click on a heading sorts, and another reverses", PAGE, async (page) => {
    const column = async (n) => page.texts(`#calls > .sortable td:nth-child(${n})`);
    const names = run.calls.map(({name}) => name);
    assert.deepEqual(await column(1), names);
    await page.click("#calls th button", "Routine");
    assert.deepEqual(await column(1), names.sort((a, b) => a.localeCompare(b)));
    await page.click("#calls th button", "Calls");
    const counts = run.calls.map(({count}) => count).sort((a, b) => b - a).map(String);
    assert.deepEqual(await column(2), counts);
    await page.click("#calls th button", "Calls");
    assert.deepEqual(await column(2), counts.reverse());
    assertHolds(await page.text("#calls"), sourceLine("MPI_Waitall"));
});

pageTest("message sizes can be seen by routine, and traffic by pair", PAGE, async (page) => {
    await page.choose("select[aria-label=Routine]", "MPI_Isend");
    assertHolds(await page.text("#messages"), "160 transfers. Most often, in 75%");
    const {x, y, width, height} = await page.locate("#matrix canvas");
    await page.hover({x: x + width * 2.5 / 4, y: y + height * 1.5 / 4});
    assertHolds(await page.text(".tooltip"), "rank 1 to rank 2\n40 messages");
    await page.hover({x: x + width * 1.5 / 4, y: y + height * 2.5 / 4});
    assertHolds(await page.text(".tooltip"), "none seen");
});

pageTest("the flame graph zooms, and hot lines show their source", PAGE, async (page) => {
    if (!run.cpu_profile) {
        assertHolds(await page.text("#hotspots"), "Not measured, because");
        return;
    }
    const whole = await page.locate(".flame button", "all samples");
    assert.ok((await page.locate(".flame button", "refine_mesh")).width < 0.95 * whole.width);
    await page.click(".flame button", "refine_mesh");
    assert.equal((await page.locate(".flame button", "refine_mesh")).width, whole.width);
    assert.doesNotMatch(await page.text(".flame"), /relax_grid/);
    await page.click(".flame button", "all samples");
    assertHolds(await page.text(".flame"), "relax_grid");
    assertHolds(await page.text("#hotspots"), run.cpu_profile.lines[0].source.trim());
});

pageTest("counters, placement and coverage are there", PAGE, async (page) => {
    assertHolds(await page.text("#counters"), run.counters.node_types[0].processor);
    await page.click("#placement summary");
    assert.equal((await page.texts("#placement tbody tr")).length, 4);
    assertHolds(await page.text("#coverage"), "4 of 4");
});

pageTest("regions are listed by their paths", "crowd/report.html", async (page) => {
    const rows = (await page.texts("#time tbody tr")).map((row) => row.split("\t").slice(0, 2));
    assert.deepEqual(rows.sort(), [["step", "40"], ["step/<b>halo", "40"]]);
    await assertNoAccident(page);
});

pageTest("a hung job shows where its ranks stopped", "hung/report.html", async (page) => {
    assertHolds(await page.text(".verdict"), "Did not finish");
    const stopped = await page.text("#open");
    ["0-3 (4 ranks)", "MPI_Recv", sourceLine("MPI_Recv")]
        .forEach((part) => assertHolds(stopped, part));
    await assertNoAccident(page);
});

pageTest("what was not sampled says so, and estimates have intervals", "watched/report.html",
    async (page) => {
        for (const section of ["#calls", "#messages", "#hotspots"]) {
            assert.match(await page.text(section), /Not measured, because .*sampled/);
        }
        const [low, high] = reportOf("watched").runs[0].efficiency.parallel_ci95.map(formatShare);
        assertHolds(await page.text(".tree"), `${low} to ${high}`);
        assertHolds(await page.text(".verdict"), `${low} to ${high}`);
        await assertNoAccident(page);
    });

pageTest("it is dark on a dark screen, and prints light", PAGE, async (page) => {
    const inkLevel = () =>
        page.run(() => Number(getComputedStyle(document.body).color.match(/\d+/)));
    await page.emulate({scheme: "dark"});
    assert.ok(await inkLevel() > 200);
    await page.emulate({scheme: "dark", media: "print"});
    assert.ok(await inkLevel() < 50);
    assert.equal((await page.pdf()).toString("latin1", 0, 5), "%PDF-");
});

pageTest("it fits a phone's screen", PAGE, async (page) => {
    await page.send("Emulation.setDeviceMetricsOverride",
        {width: 400, height: 800, deviceScaleFactor: 1, mobile: false});
    assert.ok(await page.run(() => document.documentElement.scrollWidth <= innerWidth));
});

pageTest("every name stays text", null, async (page) => {
    await openDocument(page,
        altered((key, value) => (typeof value === "string" ? AWKWARD : value)));
    assert.deepEqual(await page.texts("img, #injected"), []);
    for (const part of ["h1", ".finding h3", "#calls td", "#placement td"]) {
        assertHolds(await page.text(part), AWKWARD);
    }
    assertHolds(await page.run(() => document.title), AWKWARD);
});

pageTest("a figure that was not measured is never shown as a number", null, async (page) => {
    const random = seededRandom(7);
    const mayBeNull = /^(mpi_s|parallel$|load_balance$|communication$|bytes_|max_seconds|value$)/;
    for (const chance of [0.3, 0.6, 1]) {
        await openDocument(page, altered((key, value) =>
            (mayBeNull.test(key) && random() < chance ? null : value)));
        await assertNoAccident(page);
    }
    assert.match(await page.text(".verdict"), /efficiency\nnot measured/);
    assert.doesNotMatch(await page.text("#time"), /\d%/);
});

pageTest("a job with no run says which nodes are missing", null, async (page) => {
    await openDocument(page, {...report, job: {...report.job, missing_nodes: ["n7"]}, runs: []});
    assert.match(await page.text(".verdict"), /No run left any data[^]*n7/);
});

pageTest("ranks without data are named beside the verdict", null, async (page) => {
    const missing = {rank_count: 2, rank_list: "4-5"};
    await openDocument(page,
        {...report, runs: [{...run, complete: false, missing_ranks: missing}]});
    assertHolds(await page.text(".verdict"), "2 ranks left no data");
    assert.doesNotMatch(await page.text(".grade"), /finish/);
});

pageTest("100,000 ranks of two programs are binned", "large/report.html", async (page) => {
    assert.ok(statSync(pagesPath("large/report.html")).size < 2e6);
    assertHolds(await page.text("#time"), "By executable");
    const {x, y, height} = await page.locate("#ranks canvas");
    await page.hover({x: x + 5, y: y + height - 1});
    assert.match(await page.text(".tooltip"), /^ranks 99\d+-99999,/);
    await assertNoAccident(page);
});

pageTest("a program without MPI says so", "serial/report.html", async (page) => {
    const {because} = reportOf("serial").runs[0].not_measured.find(({what}) => what === "MPI");
    for (const section of ["#time", "#ranks", "#calls", "#messages"]) {
        assertHolds(await page.text(section), because);
    }
    await assertNoAccident(page);
});

pageTest("of 1,500 runs the costliest is shown, and others can be chosen", null, async (page) => {
    const small = {...run, pairs: [], per_rank: [], rank_details: [], activity: null,
        counters: null, cpu_profile: null, hotspots: [], stacks: []};
    const runs = Array.from({length: 1500}, (_, i) => ({...small, number: i + 1, core_hours: i}));
    await openDocument(page, {...report, runs});
    assert.ok(statSync(pagesPath("made.html")).size < 2e6);
    assertHolds(await page.text("#time h2"), "Run 1500:");
    assert.equal((await page.texts(".finding")).length, run.findings.length);
    await page.click("#runs td button", "Run 1498");
    assertHolds(await page.text("#time h2"), "Run 1498:");
    await page.click("#runs button", "Show all");
    assert.equal((await page.texts("#runs tbody tr")).length, 1000);
});

pageTest("huge tables of huge names still make a small page", null, async (page) => {
    const name = (i) => `f${i}${"<T>".repeat(300)}`;
    const sites = Array.from({length: 3000}, (_, i) => ({...run.sites[0], function: name(i)}));
    const tree = {names: sites.map((site) => site.function),
        nodes: sites.map((_, i) => [0, i, 1 / 3000, 1 / 3000])};
    const profile = {samples: 3000, ranks: 4, event: "cycles", lines: [], tree};
    await openDocument(page, {...report, runs: [{...run, sites, cpu_profile: profile}]});
    assert.ok(statSync(pagesPath("made.html")).size < 2e6);
    assert.match(await page.text("#calls"), /f0<T>.*…[^]*2,9\d\d more are in the JSON report/);
});
