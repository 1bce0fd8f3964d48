// Drives headless Chromium over its DevTools pipe. Input goes in as a user's does, so it hits
// whatever is really on top at that place. $CHROMIUM names the browser.

import {spawn} from "node:child_process";
import {once} from "node:events";
import {mkdtempSync, rmSync, writeFileSync} from "node:fs";
import {tmpdir} from "node:os";
import {join} from "node:path";
import {pathToFileURL} from "node:url";

const FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"];
const SHIFT = 8;
const KEY_CODES = {Enter: 13, Escape: 27, Home: 36, ArrowLeft: 37, ArrowUp: 38, ArrowRight: 39,
    ArrowDown: 40};

/** @typedef {{x: number, y: number}} Point */

export class Browser {
    constructor() {
        this.folder = mkdtempSync(join(tmpdir(), "chromium-"));
        // Chromium does not start as root with its sandbox.
        const flags = process.getuid() === 0 ? [...FLAGS, "--no-sandbox"] : FLAGS;
        this.child = spawn(process.env.CHROMIUM ?? "chromium",
            [...flags, `--user-data-dir=${this.folder}`],
            {stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"]});
        this.pending = new Map();
        this.listeners = new Set();
        this.lastId = 0;
        let rest = "";
        this.child.stdio[4].setEncoding("utf8").on("data", (text) => {
            const messages = (rest + text).split("\0");
            rest = messages.pop();
            messages.forEach((message) => this.receive(JSON.parse(message)));
        });
        this.exited = once(this.child, "exit").then(() =>
            this.pending.forEach(({reject}) => reject(new Error("the browser has ended"))));
    }

    receive(message) {
        const caller = this.pending.get(message.id);
        this.pending.delete(message.id);
        if (!caller) {
            this.listeners.forEach((listener) => listener(message));
        } else if (message.error) {
            caller.reject(new Error(`${caller.method}: ${message.error.message}`));
        } else {
            caller.resolve(message.result);
        }
    }

    send(method, params = {}, sessionId = undefined) {
        const id = ++this.lastId;
        this.child.stdio[3].write(`${JSON.stringify({id, method, params, sessionId})}\0`);
        return new Promise((resolve, reject) => this.pending.set(id, {resolve, reject, method}));
    }

    /** Resolves at the next event that `matches`. */
    event(matches) {
        return new Promise((resolve) => {
            const listener = (message) => {
                if (matches(message)) {
                    this.listeners.delete(listener);
                    resolve(message.params);
                }
            };
            this.listeners.add(listener);
        });
    }

    /** A new, blank tab. */
    async newPage({width = 1280, height = 800, scale = 1} = {}) {
        const {targetId} = await this.send("Target.createTarget", {url: "about:blank"});
        const {sessionId} = await this.send("Target.attachToTarget", {targetId, flatten: true});
        const page = new Page(this, sessionId);
        for (const domain of ["Page", "Runtime", "Log", "Network"]) {
            await page.send(`${domain}.enable`);
        }
        await page.send("Emulation.setDeviceMetricsOverride",
            {width, height, deviceScaleFactor: scale, mobile: false});
        return page;
    }

    async close() {
        this.send("Browser.close").catch(() => {});
        await this.exited;
        rmSync(this.folder, {recursive: true, force: true, maxRetries: 20});
    }
}

export class Page {
    constructor(browser, sessionId) {
        this.browser = browser;
        this.sessionId = sessionId;
        /** Exceptions, all that reached the console, and requests that left the file. */
        this.faults = [];
        browser.listeners.add(({method, params, sessionId: source}) => {
            const isFault = /^(Runtime\.(exceptionThrown|consoleAPICalled)|Log\.entryAdded)$/;
            const leaves = method === "Network.requestWillBeSent" &&
                !/^(file|data):/.test(params.request.url);
            if (source === sessionId && (isFault.test(method) || leaves)) {
                this.faults.push(JSON.stringify(params).slice(0, 1000));
            }
        });
    }

    send(method, params) {
        return this.browser.send(method, params, this.sessionId);
    }

    async open(path) {
        const loaded = this.browser.event(({method, sessionId}) =>
            method === "Page.loadEventFired" && sessionId === this.sessionId);
        const {errorText} = await this.send("Page.navigate", {url: pathToFileURL(path).href});
        if (errorText) {
            throw new Error(`${path}: ${errorText}`);
        }
        await loaded;
        await this.settle();
    }

    /** Runs a function in the page, and gives its result. */
    async run(code, ...values) {
        const {result, exceptionDetails} = await this.send("Runtime.evaluate", {
            expression: `(${code})(...${JSON.stringify(values)})`,
            returnByValue: true,
            awaitPromise: true,
        });
        if (exceptionDetails) {
            throw new Error(exceptionDetails.exception.description);
        }
        return result.value;
    }

    /** Waits until what the page has asked to draw is drawn. */
    settle() {
        return this.run(() =>
            new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
    }

    /** The visible text of each element that matches. */
    texts(selector) {
        return this.run((css) =>
            [...document.querySelectorAll(css)].map((node) => node.innerText), selector);
    }

    async text(selector) {
        return (await this.texts(selector)).join("\n");
    }

    /** Scrolls to the first match that holds `text`, and gives its rectangle. */
    locate(selector, text = "") {
        return this.run((css, part) => {
            const node = [...document.querySelectorAll(css)]
                .find((candidate) => candidate.textContent.includes(part));
            if (!node) {
                throw new Error(`no ${css} with "${part}"`);
            }
            node.scrollIntoView({block: "center"});
            return node.getBoundingClientRect().toJSON();
        }, selector, text);
    }

    async mouse(type, {x, y}, more = {}) {
        await this.send("Input.dispatchMouseEvent", {type, x, y, ...more});
    }

    /** @param {Point} point */
    clickAt(point) {
        return this.drag(point, point);
    }

    async click(selector, text) {
        const {x, y, width, height} = await this.locate(selector, text);
        await this.clickAt({x: x + width / 2, y: y + height / 2});
    }

    /** @param {Point} point */
    async hover(point) {
        await this.mouse("mouseMoved", point);
        await this.settle();
    }

    async drag(from, to, {shift = false} = {}) {
        const held = {button: "left", clickCount: 1, modifiers: shift ? SHIFT : 0};
        await this.mouse("mousePressed", from, held);
        if (from !== to) {
            await this.mouse("mouseMoved", to, {...held, buttons: 1});
        }
        await this.mouse("mouseReleased", to, held);
        await this.settle();
    }

    async wheel(point, {deltaX = 0, deltaY = 0, shift = false}) {
        await this.run(() => {
            window.wheeled = new Promise((done) => addEventListener("wheel", done, {once: true}));
        });
        await this.mouse("mouseWheel", point, {deltaX, deltaY, modifiers: shift ? SHIFT : 0});
        await this.run(() => window.wheeled.then(() => {}));
        await this.settle();
    }

    async press(key) {
        const text = key === "Enter" ? "\r" : key.length === 1 ? key : undefined;
        const stroke = {key, windowsVirtualKeyCode: KEY_CODES[key]};
        await this.send("Input.dispatchKeyEvent", {type: "keyDown", text, ...stroke});
        await this.send("Input.dispatchKeyEvent", {type: "keyUp", ...stroke});
        await this.settle();
    }

    /** Replaces a field's text. */
    async type(selector, text) {
        await this.click(selector);
        await this.run((css) => document.querySelector(css).select(), selector);
        await this.send("Input.insertText", {text});
    }

    /** Chooses from a menu with the arrow keys. */
    async choose(selector, label) {
        const steps = await this.run((css, wanted) => {
            const menu = document.querySelector(css);
            menu.focus();
            return [...menu.options].findIndex(({text}) => text === wanted) - menu.selectedIndex;
        }, selector, label);
        for (let step = 0; step < Math.abs(steps); step++) {
            await this.press(steps > 0 ? "ArrowDown" : "ArrowUp");
        }
    }

    async emulate({scheme = "light", media = ""}) {
        await this.send("Emulation.setEmulatedMedia",
            {media, features: [{name: "prefers-color-scheme", value: scheme}]});
        await this.settle();
    }

    async screenshot(path) {
        const {data} = await this.send("Page.captureScreenshot");
        writeFileSync(path, data, "base64");
    }

    async pdf() {
        const {data} = await this.send("Page.printToPDF", {preferCSSPageSize: true});
        return Buffer.from(data, "base64");
    }
}
