// What the tests of the pages share. pages.bats makes the pages, in the folder $PAGES.

import assert from "node:assert/strict";
import {execFileSync} from "node:child_process";
import {readFileSync} from "node:fs";
import {join} from "node:path";
import {after, test} from "node:test";
import {Browser} from "./browser.mjs";

export const browser = new Browser();
after(() => browser.close());

/** Would end an element, an attribute, a script or a comment, if it were not kept as text. */
export const AWKWARD = "</script></title><!--<img src=x id=injected>\"'&amp;<b>";

/** @param {string} name */
export function pagesPath(name) {
    return join(process.env.PAGES, name);
}

/** @param {...string} words */
export function mpiprof(...words) {
    return execFileSync("mpiprof", words, {encoding: "utf8", maxBuffer: 1 << 28});
}

/** @param {string} job */
export function reportOf(job) {
    return JSON.parse(mpiprof("report", pagesPath(job), "--format", "json"));
}

/** "shown.c:N", for the first line of that program that holds `text`. */
export function sourceLine(text) {
    const source = readFileSync(new URL("../programs/shown.c", import.meta.url), "utf8");
    return `shown.c:${source.split("\n").findIndex((line) => line.includes(text)) + 1}`;
}

/**
 * A test in a tab of its own, which also fails on anything in the console and on any request.
 * @param {string} title
 * @param {string | null} file  is opened first
 * @param {(page: import("./browser.mjs").Page) => Promise<void>} check
 */
export function pageTest(title, file, check) {
    test(title, async () => {
        const page = await browser.newPage();
        if (file) {
            await page.open(pagesPath(file));
        }
        await check(page);
        assert.deepEqual(page.faults, []);
        await page.send("Page.close");
    });
}

/** @param {string} text @param {string} part */
export function assertHolds(text, part) {
    assert.ok(text.includes(part), `"${part}" is not in:\n${text}`);
}
