// The pieces that several views are made of.

import { url } from "./api.js";
import { h } from "./dom.js";

/** @import { Child } from "./dom.js" */

/** Takes the focus when its view comes up, so that a screen reader names the view. @param {string} [text] */
export const heading = (text) => h("h1", { tabindex: -1 }, text);

/** @param {string} title @param {(Child | Child[])[]} children */
export const card = (title, ...children) =>
  h("section", { class: "card", "data-key": title, "aria-label": title }, h("h2", {}, title), ...children);

/** @param {Tone} tone @param {string} text */
export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);

/** @param {Child[]} children */
export const note = (...children) => h("p", { class: "note" }, children);

/** @param {string} text */
export const empty = (text) => h("p", { class: "empty" }, text);

/** Isolated, so that a right-to-left mark in it cannot reorder the words around it. @param {string} text */
export const name = (text) => h("bdi", {}, text || "(no name)");

/** With no `href` it is disabled, but keeps the focus. @param {string} text @param {string | false} href */
export const action = (text, href) =>
  h(
    "a",
    { class: "button", "data-key": text, role: "link", tabindex: 0, href, "aria-disabled": !href && "true" },
    text,
  );

/** @param {string} text @param {string} href @param {boolean} isCurrent */
export const choice = (text, href, isCurrent) =>
  h("a", { href, "data-key": text, "aria-current": isCurrent && "true" }, text);

/** @param {string} text @param {Query} query */
export const download = (text, query) =>
  h("a", { class: "button", "data-key": "csv", href: url("export", query), download: "windrow.csv" }, text);

/** @param {string} caption @param {string[]} columns @param {Child[][]} rows The first cell names its row. */
export function table(caption, columns, rows) {
  const head = h(
    "tr",
    {},
    columns.map((column) => h("th", { scope: "col" }, column)),
  );
  const body = rows.map(([first, ...cells]) =>
    h(
      "tr",
      { "data-key": typeof first === "string" && first },
      h("th", { scope: "row" }, first),
      cells.map((cell) => h("td", {}, cell)),
    ),
  );
  return h(
    "div",
    { class: "scroll", tabindex: 0, role: "group", "aria-label": caption },
    h("table", { "aria-label": caption }, h("thead", {}, head), h("tbody", {}, body)),
  );
}

/** Calls `search` when the typing pauses. @param {string} label @param {(text: string) => void} search */
export function searchBox(label, search) {
  const input = h("input", { type: "search", placeholder: label, "aria-label": label, autocapitalize: "off" });
  let timer = 0;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => input.isConnected && search(input.value), 200);
  });
  return input;
}
