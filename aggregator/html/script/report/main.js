// report.html below the verdict and the findings: one run at a time, section by section.

import {button, byId, element, embedded, fill, note} from "../dom.js";
import {formatAmount, formatCount, formatSeconds, formatShare} from "../format.js";
import {callsSection, openCallsSection} from "./calls.js";
import {coverageSection} from "./coverage.js";
import {omitted} from "./document.js";
import {efficiencySection} from "./efficiency.js";
import {countersSection, placementSection} from "./hardware.js";
import {hotspotsSection} from "./hotspots.js";
import {messagesSection} from "./messages.js";
import {ranksSection} from "./ranks.js";
import {figureColumn, sortableTable, textColumn} from "./table.js";

/** @typedef {import("./document.js").Run} Run */

/**
 * An anchor, its link's text, the heading, and what makes the content.
 * @type {[string, string, string, (run: Run) => import("../dom.js").Child[]][]}
 */
const SECTIONS = [
    ["open", "Open calls", "Where the ranks stopped", openCallsSection],
    ["time", "Time", "Where the time went", efficiencySection],
    ["ranks", "Ranks", "How the ranks differ", ranksSection],
    ["calls", "MPI calls", "MPI calls", callsSection],
    ["messages", "Messages", "Messages", messagesSection],
    ["hotspots", "Hotspots", "Where the compute time went", hotspotsSection],
    ["counters", "Counters", "Counters", countersSection],
    ["placement", "Placement", "Placement and memory", placementSection],
    ["coverage", "Coverage", "What was measured", coverageSection],
];

/**
 * @param {Run} run
 * @param {boolean} isOneOfSeveral
 */
function showRun(run, isOneOfSeveral) {
    const links = element("nav", {class: "screen-only"});
    const sections = SECTIONS.map(([id, link, title, build]) => {
        const content = build(run);
        if (content.length > 0) {
            links.append(element("a", {href: `#${id}`}, link));
        }
        const heading = isOneOfSeveral ? `Run ${run.number}: ${title}` : title;
        return content.length > 0 &&
            element("section", {id}, element("h2", {}, heading), ...content);
    });
    fill(byId("run", HTMLElement), links, ...sections);
}

/** @param {import("./document.js").Excerpt} excerpt */
function runsSection(excerpt) {
    const {runs, outlines} = excerpt;
    const chooseRun = (/** @type {{number: number}} */ {number}) => {
        const run = runs.find((other) => other.number === number);
        return run ? button(() => showRun(run, true), `Run ${number}`) : `Run ${number}`;
    };
    return element("section", {id: "runs"}, element("h2", {}, "The runs of this job"),
        note("Choose one to see it below.", runs.length < outlines.length &&
            ` This page holds the ${formatCount(runs.length)} costliest; for another, use ` +
            "mpiprof report --run N."),
        sortableTable(outlines, [
            {title: "Run", cell: chooseRun, order: (row) => row.number},
            textColumn("Step", (row) => `${row.step ?? ""}`),
            textColumn("Program", (row) => row.program ?? ""),
            textColumn("Ended", (row) => (row.complete ? "normally" : "early")),
            figureColumn("Ranks", "ranks", formatCount),
            figureColumn("Time", "seconds", formatSeconds),
            figureColumn("In MPI", "mpi_share", formatShare),
            figureColumn("Core-hours", "core_hours", formatAmount),
        ], omitted(excerpt, "outlines")));
}

function startReport() {
    /** @type {import("./document.js").Excerpt} */
    const excerpt = JSON.parse(embedded("data"));
    const several = excerpt.outlines.length > 1;
    if (several) {
        byId("run", HTMLElement).before(runsSection(excerpt));
    }
    if (excerpt.runs.length > 0) {
        showRun(excerpt.runs[0], several);
    }
}

startReport();
