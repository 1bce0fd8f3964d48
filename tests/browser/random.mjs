/**
 * @param {number} seed
 * @returns {() => number} from 0 to below 1, the same on every run
 */
export function seededRandom(seed) {
    let state = seed;
    return () => {
        state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
        return state / 2 ** 32;
    };
}
