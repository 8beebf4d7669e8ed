// An aggregate's groups, each with its latest result and a small curve.

import { address, integer } from "./address.js";
import { Failure, get } from "./api.js";
import { h, svg, update } from "./dom.js";
import { ago, number, plural } from "./format.js";
import { action, badge, choice, download, empty, heading, name, note, searchBox } from "./parts.js";
import { MOST_COMPARED } from "./series.js";
import { Zone } from "./zone.js";

const PAGE = 50;

/** @returns {View} */
export function groupsView() {
  /** @type {Set<string>} */
  const ticked = new Set();
  let chosen = "";
  let render = () => {};

  const search = searchBox("Search groups", (text) =>
    location.replace(address("groups", { aggregate: chosen, search: text })),
  );
  const tabs = h("nav", { class: "choices", "aria-label": "Aggregates" });
  const actions = h("div", { class: "actions" });
  const count = h("p", { class: "note", role: "status" });
  const rows = h("div");
  const pager = h("nav", { class: "actions", "aria-label": "Pages" });
  const tools = h("div", { class: "tools" }, search, actions);
  const element = h(
    "div",
    {},
    h("div", { class: "title" }, heading("Groups"), tabs),
    tools,
    h("div", { class: "card" }, rows),
    h("div", { class: "row" }, count, pager),
  );

  rows.addEventListener("change", ({ target }) => {
    if (!(target instanceof HTMLInputElement)) return;
    if (!ticked.delete(target.value)) ticked.add(target.value);
    render();
  });
  pager.addEventListener("click", () => scrollTo(0, 0));

  return {
    element,
    async update({ query, overview, now, signal }) {
      const wanted = query.get("aggregate");
      const aggregate = overview.aggregates.find((other) => !wanted || other.name === wanted);
      if (wanted && !aggregate) throw new Failure(`History has no aggregate named ${wanted}.`, 404);
      tools.hidden = !aggregate;
      if (!aggregate) {
        for (const part of [tabs, count, pager]) update(part);
        return update(rows, empty('No aggregate sends its results to history. Add "history" to an aggregate\'s "to".'));
      }
      const text = query.get("search") ?? "";
      const page = Math.max(1, integer(query, "page") ?? 1);
      const offset = (page - 1) * PAGE;
      const here = { aggregate: aggregate.name, search: text };
      const { total, groups } = await get("groups", { ...here, offset, limit: PAGE }, signal);
      const last = Math.max(1, Math.ceil(total / PAGE));
      if (page > last) location.replace(address("groups", { ...here, page: last }));

      if (chosen !== aggregate.name) ticked.clear();
      chosen = aggregate.name;
      if (document.activeElement !== search) search.value = text;
      update(
        tabs,
        overview.aggregates.map((other) =>
          choice(other.name, address("groups", { aggregate: other.name }), other === aggregate),
        ),
      );
      update(
        count,
        total > PAGE && `${number(offset + 1)}–${number(offset + groups.length)} of `,
        plural(total, "group"),
        !aggregate.mode && ". This aggregate is no longer in the config.",
      );
      update(
        pager,
        last > 1 && [
          action("Previous", page > 1 && address("groups", { ...here, page: page - 1 })),
          action("Next", page < last && address("groups", { ...here, page: page + 1 })),
        ],
      );

      const zone = new Zone(aggregate);
      const silent = new Set(overview.silent.groups.map(({ id }) => id));
      render = () => {
        const id = ticked.size ? [...ticked] : text ? groups.map((group) => group.id) : [];
        update(
          actions,
          action("Compare ticked", ticked.size > 1 && address("chart", { id: [...ticked] })),
          download(`Download ${id.length ? plural(id.length, "group") : "all"} as CSV`, {
            aggregate: aggregate.name,
            id,
          }),
        );
        const columns = ["Compare", "Group", "Curve", `Latest ${aggregate.fields[0]?.path ?? "result"}`];
        update(
          rows,
          groups.length
            ? h(
                "table",
                { class: "groups", "aria-label": `Groups of ${aggregate.name}` },
                h(
                  "thead",
                  {},
                  h(
                    "tr",
                    {},
                    columns.map((column) => h("th", { scope: "col" }, h("span", {}, column))),
                  ),
                ),
                h(
                  "tbody",
                  {},
                  groups.map((group) => row(group, aggregate, { ticked, silent, zone, now })),
                ),
              )
            : empty(text ? `No group matches “${text}”.` : "No results yet. Each group appears with its first."),
        );
      };
      render();
    },
  };
}

/** A key may itself hold a dot, as that of `p99.9` does. @param {any} object @param {string[]} keys @returns {any} */
function lookUp(object, keys) {
  if (!keys.length) return object;
  for (let length = 1; object && length <= keys.length; length++) {
    const found = lookUp(object[keys.slice(0, length).join(".")], keys.slice(length));
    if (found !== undefined) return found;
  }
  return undefined;
}

/**
 * @param {Group} group @param {Aggregate} aggregate
 * @param {{ticked: Set<string>, silent: Set<string>, zone: Zone, now: number}} context
 */
function row(group, { fields }, { ticked, silent, zone, now }) {
  const result = group.latest;
  const [main, ...others] = fields.map(({ path, unit }) => {
    const value = lookUp(result, path.split("."));
    return { path, text: number(typeof value === "number" ? value : null, unit) };
  });
  const marks = ["open", "partial", "stale"].filter((mark) => result[mark] === true);
  if (silent.has(group.id)) marks.push("silent");
  const checked = ticked.has(group.id);
  const disabled = !checked && ticked.size >= MOST_COMPARED;
  return h(
    "tr",
    { "data-key": group.id },
    h(
      "td",
      {},
      h("input", { type: "checkbox", value: group.id, checked, disabled, "aria-label": `Compare ${group.name}` }),
    ),
    h(
      "th",
      { scope: "row" },
      h("a", { href: address("chart", { id: group.id }) }, name(group.name)),
      " ",
      marks.map((mark) => badge("warn", mark)),
      note(
        others
          .slice(0, 6)
          .map(({ path, text }) => `${path}\u00a0${text}`)
          .join(" · "),
      ),
    ),
    h("td", {}, curve(group.curve)),
    h(
      "td",
      {},
      h("strong", {}, main?.text),
      note(h("time", { title: `${zone.text(group.time)} ${zone.name}` }, ago(group.time, now))),
    ),
  );
}

/** @param {(number | null)[]} values */
function curve(values) {
  const known = values.filter((value) => value !== null);
  if (!known.length) return null;
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const path = values.map((value, i) => {
    if (value === null) return "";
    const x = values.length > 1 ? 2 + (96 * i) / (values.length - 1) : 98;
    const y = high > low ? 26 - (24 * (value - low)) / (high - low) : 14;
    // The stroke of no length leaves a dot where a value has no neighbour.
    return `${values[i - 1] == null ? "M" : "L"}${x.toFixed(1)} ${y.toFixed(1)}h0`;
  });
  const label = `From ${number(known[0])} to ${number(known.at(-1))}, least ${number(low)}, most ${number(high)}`;
  return svg(
    "svg",
    { class: "curve", viewBox: "0 0 100 28", preserveAspectRatio: "none", role: "img", "aria-label": label },
    svg("path", { d: path.join("") }),
  );
}
