// Building the page. Text only ever enters through text nodes, so names stay text.

/** @typedef {Node | string | null | undefined | false} Child  an empty one is skipped */

/**
 * @param {Child[]} children
 * @returns {(Node | string)[]}
 */
function present(children) {
    return children.flatMap((child) => (child ? [child] : []));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, attributes = {}, ...children) {
    const node = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) {
        node.setAttribute(name, value);
    }
    node.append(...present(children));
    return node;
}

/**
 * @param {Element} parent
 * @param {...Child} children  replace what it held
 */
export function fill(parent, ...children) {
    parent.replaceChildren(...present(children));
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 * @returns {Kind}
 */
export function byId(id, kind) {
    const node = document.getElementById(id);
    if (!(node instanceof kind)) {
        throw new Error(`the page has no ${kind.name} #${id}`);
    }
    return node;
}

/** @param {string} id  of a script element that holds data */
export function embedded(id) {
    return byId(id, HTMLScriptElement).text;
}

/**
 * @param {() => void} action
 * @param {...Child} children
 */
export function button(action, ...children) {
    const node = element("button", {type: "button"}, ...children);
    node.addEventListener("click", action);
    return node;
}

/** @param {...Child} children */
export function note(...children) {
    return element("p", {class: "note"}, ...children);
}

/** @param {...Child} children */
export function smallPrint(...children) {
    return element("span", {class: "note"}, ...children);
}

/** @param {string} colour */
export function swatch(colour) {
    return element("span", {class: "swatch", style: `background:${colour}`});
}

/** @param {[string, Child][]} rows  labels and values; those without a value are left out */
export function facts(rows) {
    const cells = rows.flatMap(([label, value]) =>
        (value ? [element("dt", {}, label), element("dd", {}, value)] : []));
    return element("dl", {class: "facts"}, ...cells);
}

/** @param {HTMLCanvasElement} canvas */
export function contextOf(canvas) {
    return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
}

/**
 * Shows what `describe` says of the place under the pointer.
 * @param {HTMLElement} target
 * @param {(event: MouseEvent) => string | null} describe
 */
export function tooltip(target, describe) {
    const tip = element("div", {class: "tooltip"});
    target.addEventListener("mouseleave", () => tip.remove());
    target.addEventListener("mousemove", (event) => {
        tip.textContent = describe(event);
        if (!tip.textContent) {
            tip.remove();
            return;
        }
        document.body.append(tip);
        const left = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20);
        const fitsBelow = event.clientY + 20 + tip.offsetHeight < innerHeight;
        tip.style.left = `${left}px`;
        tip.style.top = `${event.clientY + (fitsBelow ? 16 : -tip.offsetHeight - 8)}px`;
    });
}
