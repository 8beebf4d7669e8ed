// Making and updating elements. Text only ever becomes text nodes, so no device can write markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/** @param {(Child | Child[])[]} children */
const nodes = (children) =>
  children.flat().flatMap((child) => (child ? [typeof child === "string" ? new Text(child) : child] : []));

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {(Child | Child[])[]} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {Attributes} attributes @param {(Child | Child[])[]} children
 */
export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {Node} node */
const identity = (node) => `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;

/**
 * Gives `parent` these children by changing only what differs, so that focus, selection and scroll stay. An element is
 * reused for one with the same tag and `data-key`. Listeners are not carried over: they belong on `parent`.
 * @param {Element} parent @param {(Child | Child[])[]} children
 */
export function update(parent, ...children) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const old of parent.childNodes) {
    const alike = spare.get(identity(old)) ?? [];
    alike.push(old);
    spare.set(identity(old), alike);
  }
  const pairs = nodes(children).map((fresh) => ({ fresh, old: spare.get(identity(fresh))?.shift() }));
  // Removing comes first, since a kept element would lose the focus if it had to move.
  for (const unused of [...spare.values()].flat()) unused.remove();
  let next = parent.firstChild;
  for (const { fresh, old } of pairs) {
    if (old) copy(fresh, old);
    if (old === next) next = old.nextSibling;
    else parent.insertBefore(old ?? fresh, next);
  }
}

/** @param {Node} fresh @param {Node} old */
function copy(fresh, old) {
  if (!(fresh instanceof Element && old instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // Whether a `details` is open is the reader's choice.
  for (const name of old.getAttributeNames())
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (fresh instanceof HTMLInputElement && old instanceof HTMLInputElement) old.checked = fresh.checked;
  update(old, [...fresh.childNodes]);
}
