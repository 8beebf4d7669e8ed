// One or more groups over time.

import { address, current } from "./address.js";
import { Failure, get } from "./api.js";
import { makeComparer } from "./compare.js";
import { h, update } from "./dom.js";
import { duration, HOUR, MINUTE, number, plural } from "./format.js";
import { card, download, empty, heading, name, note, table } from "./parts.js";
import { makePlot } from "./plot.js";
import { askedRange, between, makeRangePicker, preset } from "./range.js";
import { marks, MOST_COMPARED, toSeries } from "./series.js";
import { Zone } from "./zone.js";

/** @import { Scene } from "./plot.js" */

/** This view's address with some changes. @param {Query} changes */
function link(changes) {
  const { query } = current();
  const kept = Object.fromEntries(["id", "field", "range", "from", "to"].map((key) => [key, query.getAll(key)]));
  return address("chart", { ...kept, ...changes });
}

/** @returns {View} */
export function chartView() {
  const title = heading();
  const [back, csv, caption, key, blank, episodes, values] = Array.from({ length: 7 }, () => h("div"));
  const fields = h("select");
  const fieldLabel = h("label", {}, "Field", fields);
  const plot = makePlot((from, to) => (location.hash = link(between(from, to))));
  const picker = makeRangePicker(link);
  const comparer = makeComparer(link);
  const details = h("details", { class: "card" }, h("summary", {}, "As a table"), values);
  const element = h(
    "div",
    {},
    back,
    h("div", { class: "title" }, title, csv),
    h("div", { class: "tools spread" }, picker.presets, fieldLabel),
    h(
      "section",
      { class: "card", "aria-label": "Chart" },
      h("div", { class: "tools spread" }, comparer.legend, caption),
      blank,
      plot.element,
      key,
    ),
    h("div", { class: "tools spread" }, picker.moves, picker.form),
    comparer.element,
    episodes,
    details,
  );

  /** @type {Scene} */
  let scene;
  let loaded = { hash: "", time: 0, lasts: 0 };
  // Thousands of rows are not built for a reader who has not asked for them.
  const fillTable = () => update(values, details.open && valueTables(scene));
  details.addEventListener("toggle", fillTable);
  fields.addEventListener("change", () => (location.hash = link({ field: fields.value })));

  return {
    element,
    async update({ query, overview, now, signal }) {
      const { hash } = location;
      if (element.isConnected && hash === loaded.hash && Math.abs(now - loaded.time) < loaded.lasts) return;
      const ids = [...new Set(query.getAll("id"))].slice(0, MOST_COMPARED);
      const { range, charts } = await load(ids, query, now, signal);
      const { field } = charts[0];
      const aggregate = overview.aggregates.find((other) => other.name === charts[0].aggregate);
      if (!aggregate || charts.some((chart) => chart.aggregate !== aggregate.name)) {
        throw new Failure("Only groups of one aggregate can be compared.", 400);
      }
      const series = charts.map((chart) => toSeries(chart, aggregate.mode === "episode"));
      scene = { series, ...bounds(range, series, now), now, unit: field?.unit ?? null, zone: new Zone(aggregate) };
      // A year's chart looks the same after five seconds, and costs the gateway most.
      loaded = { hash, time: now, lasts: Math.min(MINUTE, (scene.to - scene.from) / 20_000) };

      const names = series.map((one) => one.name).join(", ");
      const what = `${field?.path ?? "Results"}${scene.unit ? ` in ${scene.unit}` : ""}`;
      const grain = scene.to - scene.from < HOUR ? 1 : MINUTE;
      const when = [scene.from, scene.to].map((time) => scene.zone.text(time - (time % grain))).join(" to ");
      const isEmpty = series.every((one) => !one.episodes.length && one.points.every(({ value }) => value === null));
      update(
        title,
        series.flatMap((one, i) => [i > 0 && ", ", name(one.name)]),
      );
      update(back, h("a", { href: address("groups", { aggregate: aggregate.name }) }, `Groups of ${aggregate.name}`));
      update(csv, download("Download as CSV", { aggregate: aggregate.name, id: ids, from: range.from, to: range.to }));
      const paths = new Set([...aggregate.fields, ...(field ? [field] : [])].map(({ path }) => path));
      update(
        fields,
        [...paths].map((path) => h("option", { value: path }, path)),
      );
      if (field && fields.value !== field.path) fields.value = field.path;
      fieldLabel.hidden = !field;
      update(caption, note(`${what} · ${when} · ${scene.zone.name}`));
      update(
        blank,
        isEmpty &&
          empty(
            series.some(({ points }) => points.length)
              ? "No result in this range has this field."
              : "No results in this range.",
          ),
      );
      update(key, !isEmpty && note(explain(series, Math.max(...charts.map(({ width }) => width)))));
      plot.element.hidden = details.hidden = isEmpty;
      plot.show(scene, `${what} of ${names}, ${when}`);
      picker.show(range.preset, scene);
      comparer.show(aggregate.name, ids, series);
      update(episodes, episodeTable(scene));
      fillTable();
    },
  };
}

/** @param {string[]} ids @param {URLSearchParams} query @param {number} now @param {AbortSignal} signal */
async function load(ids, query, now, signal) {
  if (!ids.length) throw new Failure("This address names no group.", 400);
  const points = Math.max(150, Math.min(600, Math.round(innerWidth / 2)));
  /** @param {TimeRange} range */
  const over = async (range) => {
    const charts = [];
    // One at a time, since the gateway is small.
    for (const id of ids)
      charts.push(
        await get("chart", { id, field: query.get("field"), from: range.from, to: range.to, points }, signal),
      );
    return { range, charts };
  };
  const asked = askedRange(query, now);
  const first = await over(asked ?? preset("24h", now));
  // A day shows nothing of monthly totals or a sensor that has died, and a new group's results would be a sliver of it.
  const suitsADay = first.charts.some(({ time }) => time.length >= 8 && now - time[0] > 6 * HOUR);
  return asked || suitsADay ? first : over(preset("all", now));
}

/** @param {TimeRange} range @param {Series[]} series @param {number} now */
function bounds(range, series, now) {
  const starts = series.flatMap(({ points, episodes }) => [
    points[0]?.left ?? now,
    ...episodes.map(({ start }) => start),
  ]);
  const to = range.to ?? Math.max(now, ...series.map(({ points }) => points.at(-1)?.time ?? now));
  return { from: range.from ?? Math.min(to - MINUTE, ...starts), to };
}

/** Explains only what is in the picture. @param {Series[]} series @param {number} width */
function explain(series, width) {
  const points = series.flatMap((one) => one.points);
  const { isTotal } = series[0];
  return [
    width > 0 && `Each ${isTotal ? "bar adds up" : "point is"} about ${duration(width)}`,
    !isTotal && points.some(({ low, high }) => low !== high) && "The band is from least to most",
    series.some(({ episodes }) => episodes.length) && "Shaded spans are episodes",
    points.some(({ isPartial }) => isPartial) && "○\u00a0partial: samples may be missing",
    points.some(({ isStale }) => isStale) && "×\u00a0stale: a held value ran out",
    "Drag to zoom",
  ]
    .filter(Boolean)
    .join(" · ");
}

/** @param {Scene} scene */
const valueTables = ({ series, zone, unit }) =>
  series.map((one) =>
    h(
      "div",
      {},
      h("h2", {}, name(one.name)),
      table(
        `Points of ${one.name}`,
        ["Until", "From", unit ? `Value in ${unit}` : "Value", "Least", "Most", "Marks"],
        one.points.map((point) => [
          zone.text(point.time),
          zone.text(point.start),
          number(point.value),
          number(point.low),
          number(point.high),
          marks(point),
        ]),
      ),
    ),
  );

/** @param {Scene} scene */
function episodeTable({ series, zone, now }) {
  const all = series.flatMap((one) => one.episodes.map((episode) => ({ ...episode, group: one.name })));
  const rows = all
    .sort((a, b) => b.start - a.start)
    .slice(0, 200)
    .map(({ group, start, end, ended_by }) => [
      zone.text(start),
      end === null ? "still open" : zone.text(end),
      duration((end ?? now) - start),
      ended_by,
      name(group),
    ]);
  return (
    rows.length > 0 &&
    card(
      "Episodes",
      table("Episodes, latest first", ["Start", "End", "Length", "Ended by", "Group"], rows),
      all.length > rows.length && note(`These are the latest of ${plural(all.length, "episode")} in the chart.`),
    )
  );
}
