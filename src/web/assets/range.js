// Choosing the time that a chart covers.

import { integer } from "./address.js";
import { h, update } from "./dom.js";
import { DAY, HOUR, SECOND } from "./format.js";
import { action, choice } from "./parts.js";

/** @import { Zone } from "./zone.js" */

const PRESETS = new Map([
  ["1h", { label: "Hour", length: HOUR }],
  ["24h", { label: "Day", length: DAY }],
  ["7d", { label: "Week", length: 7 * DAY }],
  ["30d", { label: "Month", length: 30 * DAY }],
  ["365d", { label: "Year", length: 365 * DAY }],
  ["all", { label: "All", length: null }],
]);

/** A preset has no end, and so moves with the clock. @param {string} name @param {number} now @returns {TimeRange} */
export function preset(name, now) {
  const length = PRESETS.get(name)?.length;
  return { preset: name, from: length ? now - length : null, to: null };
}

/**
 * What the address asks for, if anything.
 * @param {URLSearchParams} query @param {number} now @returns {TimeRange | null}
 */
export function askedRange(query, now) {
  const [from, to, name] = [integer(query, "from"), integer(query, "to"), query.get("range") ?? ""];
  if (from !== null && to !== null && from < to) return { preset: null, from, to };
  return PRESETS.has(name) ? preset(name, now) : null;
}

/** In whole seconds, and never empty. @param {number} from @param {number} to @returns {Query} */
export function between(from, to) {
  const first = Math.max(0, Math.floor(from / SECOND));
  return { range: null, from: first * SECOND, to: Math.max(first + 2, Math.ceil(to / SECOND)) * SECOND };
}

/** @param {(changes: Query) => string} link Gives this view's address with some changes. */
export function makeRangePicker(link) {
  const presets = h("nav", { class: "choices", "aria-label": "Range" });
  const moves = h("nav", { class: "actions", "aria-label": "Move the range" });
  const [first, last] = [0, 1].map(() =>
    h("input", { type: "datetime-local", required: true, max: "2999-12-31T23:59" }),
  );
  const form = h(
    "form",
    { class: "tools", "aria-label": "Custom range" },
    h("label", {}, "From", first),
    h("label", {}, "To", last),
    h("button", {}, "Show"),
  );
  /** @type {Zone} */
  let zone;
  /** The address at which the reader began to type, which a refresh must not undo. */
  let editedAt = "";

  form.addEventListener("input", () => {
    editedAt = location.hash;
    last.setCustomValidity(first.value < last.value ? "" : "The end must be after the start.");
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    location.hash = link(between(zone.instant(first.valueAsNumber), zone.instant(last.valueAsNumber)));
  });

  return {
    presets,
    moves,
    form,
    /** @param {string | null} chosen @param {{from: number, to: number, now: number, zone: Zone}} scene */
    show(chosen, { from, to, now, zone: itsZone }) {
      zone = itsZone;
      const length = to - from;
      update(
        presets,
        [...PRESETS].map(([range, { label }]) =>
          choice(label, link({ range, from: null, to: null }), range === chosen),
        ),
      );
      const wider = Math.max(to, Math.min(now, to + length / 2));
      update(
        moves,
        action("Earlier", link(between(from - length, from))),
        action("Later", !chosen && to < now && link(between(to, to + length))),
        action("Zoom in", link(between(from + length / 4, to - length / 4))),
        action("Zoom out", link(between(wider - 2 * length, wider))),
      );
      if (editedAt === location.hash || form.contains(document.activeElement)) return;
      editedAt = "";
      last.setCustomValidity("");
      first.value = zone.input(from);
      last.value = zone.input(to);
    },
  };
}
