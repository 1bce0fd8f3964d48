// node pages.mjs PAGE: the time to open it, and for a timeline the time for a frame of panning.

import {Browser} from "../../tests/browser/browser.mjs";

const [path] = process.argv.slice(2);
const browser = new Browser();

/** Prints the medians of wall time, and of the CPU time of the page's main thread. */
async function measure(label, page, count, action) {
    const cpu = async () => 1000 * (await page.send("Performance.getMetrics")).metrics
        .find(({name}) => name === "ThreadTime").value;
    const [walls, cpus] = [[], []];
    for (let i = 0; i < count; i++) {
        const [cpuBefore, before] = [await cpu(), performance.now()];
        await action(i);
        walls.push(performance.now() - before);
        cpus.push(await cpu() - cpuBefore);
    }
    const median = (times) => times.sort((a, b) => a - b)[count >> 1].toFixed(1);
    console.log(`${path}: ${label} ${median(walls)} ms, ${median(cpus)} ms of CPU`);
}

async function main() {
    const page = await browser.newPage({width: 1600, height: 900});
    await page.send("Performance.enable");
    await measure("opens in", page, 1, () => page.open(path));
    const [about] = await page.texts("#about");
    if (about) {
        console.log(`${path}: ${about}`);
        const frameAfter = (key) => page.run((name) => {
            dispatchEvent(new KeyboardEvent("keydown", {key: name}));
            return new Promise((done) => requestAnimationFrame(done));
        }, key);
        for (const [zoomSteps, view] of [[0, "all"], [3, "1/8"], [9, "1/4096"]]) {
            for (let step = 0; step < zoomSteps; step++) {
                await frameAfter("+");
            }
            await measure(`a frame with ${view} in view takes`, page, 21,
                (i) => frameAfter(i % 2 ? "ArrowLeft" : "ArrowRight"));
        }
    }
    await browser.close();
}

main();
