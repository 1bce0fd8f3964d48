// Numbers as a person reads them, by the same rules as the text report.

/** @param {number} value */
export function formatCount(value) {
    return Math.round(value).toLocaleString("en-US");
}

/** @param {number} value */
export function formatAmount(value) {
    if (value === 0 || Math.abs(value) >= 99.95) {
        return formatCount(value);
    }
    return value.toFixed(Math.min(2 - Math.floor(Math.log10(Math.abs(value) * 1.0005)), 9));
}

/**
 * @param {number} value
 * @param {[number, string][]} units  size and name, largest first
 */
export function withUnit(value, units) {
    // The margin keeps 999.9 ms from reading "1,000 ms".
    const [size, name] = units.find(([unit]) => Math.abs(value) >= unit * 0.9995) ??
        units[units.length - 1];
    return `${formatAmount(value / size)} ${name}`;
}

/** @param {number} seconds */
export function formatSeconds(seconds) {
    if (seconds === 0) {
        return "0 s";
    }
    if (seconds >= 300) {
        return withUnit(seconds, seconds >= 7200 ? [[3600, "h"]] : [[60, "min"]]);
    }
    return withUnit(seconds, [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]]);
}

/** @param {number} bytes */
export function formatBytes(bytes) {
    const names = ["PiB", "TiB", "GiB", "MiB", "KiB"];
    return bytes < 1024 ? `${Math.round(bytes)} B`
        : withUnit(bytes, names.map((name, i) => [1024 ** (names.length - i), name]));
}

/** @param {number} share  0 to 1 */
export function formatShare(share) {
    if (share > 0 && share < 0.0005) {
        return "<0.1%";
    }
    const needsDecimal = (share > 0 && share < 0.0995) || (share > 0.99 && share < 1);
    return `${(100 * share).toFixed(needsDecimal ? 1 : 0)}%`;
}

/** @param {string} text  a round figure, such as "1.00 ms", for an axis */
export function withoutZeros(text) {
    return text.replace(/\.0+(?!\d)|(\.\d*[1-9])0+(?!\d)/, "$1");
}

/**
 * @param {number} count
 * @param {string} noun  one that takes an "s"
 */
export function formatCounted(count, noun) {
    return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * A source line, by the file's name alone. Empty if it is not known.
 * @param {{file?: string | null, line?: number | null}} place
 */
export function formatLine({file, line}) {
    return file ? file.slice(file.lastIndexOf("/") + 1) + (line ? `:${line}` : "") : "";
}

/**
 * Round values from `low` to `high`, no more than about `most` of them.
 * @param {number} low
 * @param {number} high
 * @param {number} most
 * @param {number} finest  the smallest step
 */
export function roundTicks(low, high, most, finest) {
    const least = Math.max((high - low) / Math.max(most, 1), finest);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const first = Math.ceil(low / step);
    const length = Math.floor(high / step) - first + 1;
    return {step, values: Array.from({length}, (_, i) => (first + i) * step)};
}
