// The first view: is all well, and if not, where?

import { address } from "./address.js";
import { h, update } from "./dom.js";
import { ago, bytes, capital, duration, number, plural, SECOND } from "./format.js";
import { advice, health } from "./health.js";
import { badge, card, download, empty, heading, name, note, table } from "./parts.js";

/** @import { Child } from "./dom.js" */

/** @returns {View} */
export function overviewView() {
  const element = h("div");
  return {
    element,
    async update({ overview, now }) {
      const { status } = overview;
      const { tone, title, concerns } = health(overview);
      const tips = advice(status).map((text) => h("li", {}, capital(text)));
      update(
        element,
        h("div", { class: "title" }, heading("Overview"), download("Download all as CSV", {})),
        h(
          "section",
          { class: `verdict ${tone}`, "aria-label": "Verdict" },
          h("h2", {}, title),
          h(
            "p",
            {},
            concerns.join(" · ") || `${plural(status.messages.received, "message")} received since the start.`,
          ),
        ),
        tips.length > 0 && card("Advice", list(tips, "")),
        h(
          "div",
          { class: "columns" },
          card(
            "Brokers",
            list(
              status.connections.map((connection) => broker(connection, now)),
              "There is no broker.",
            ),
          ),
          card(
            "Destinations",
            list(
              status.destinations.map((to) => destination(to, now)),
              "Results go nowhere.",
            ),
          ),
          episodes(overview, now),
          silent(overview, now),
        ),
        rejections(status, now),
        aggregates(overview),
        footer(status),
      );
    },
  };
}

/** @param {Child[]} items @param {string} otherwise */
const list = (items, otherwise) => (items.length ? h("ul", { class: "list" }, items) : empty(otherwise));

/** @param {string} key @param {Child} title @param {Child} state @param {(Child | Child[])[]} details */
const item = (key, title, state, ...details) =>
  h("li", { "data-key": key }, h("div", { class: "row" }, h("strong", {}, title), state), ...details);

/** @param {number} count @param {number} listed */
const more = (count, listed) => count > listed && note(`And ${number(count - listed)} more.`);

/** @param {Fault | null} error @param {number} now */
const fault = (error, now) => error && note(`Last error, ${ago(error.time, now)}: ${error.message}`);

/** @param {Connection} connection @param {number} now */
function broker({ role, url, connected, protocol, last_error, refused_subscriptions }, now) {
  const refused = Object.entries(refused_subscriptions);
  const state = !connected
    ? badge("bad", "Not connected")
    : refused.length
      ? badge("bad", "Refusing")
      : badge("good", "Connected");
  return item(
    role,
    role,
    state,
    note(url, connected && protocol && ` · MQTT ${protocol.replace(/^MQTT /, "")}`),
    refused.map(([filter, reason]) => note(`The subscription to ${filter} is refused: ${reason}`)),
    fault(last_error, now),
  );
}

/** @param {Destination} to @param {number} now */
function destination(to, now) {
  const state = to.failing
    ? badge("bad", "Failing")
    : to.gone
      ? badge("warn", "No longer in the config")
      : badge("good", "Working");
  const troubles = /** @type {const} */ (["waiting", "held", "refused", "overflowed", "damaged"]);
  const counts = [
    `${number(to.delivered)} delivered`,
    ...troubles.flatMap((key) => (to[key] ? `${number(to[key])} ${key}` : [])),
  ];
  if (to.waiting && to.oldest_age_seconds) counts.push(`the oldest is ${duration(to.oldest_age_seconds * SECOND)} old`);
  return item(
    to.name,
    to.name,
    state,
    note([to.url, ...counts].filter(Boolean).join(" · ")),
    fault(to.last_error, now),
  );
}

/** @param {Overview} overview @param {number} now */
function episodes({ status, aggregates: stored }, now) {
  let count = 0;
  const items = status.aggregates.flatMap(({ name: aggregate, open_episodes: open }) => {
    count += open?.count ?? 0;
    const isStored = stored.some((other) => other.name === aggregate);
    return (open?.oldest ?? []).map(({ name: group, start }) =>
      item(
        `${aggregate}/${group}`,
        isStored ? h("a", { href: address("groups", { aggregate, search: group }) }, name(group)) : name(group),
        badge("warn", "Open"),
        note(`${aggregate} · began ${ago(start, now)}`),
      ),
    );
  });
  return card("Open episodes", list(items, "No episode is open."), more(count, items.length));
}

/** @param {Overview} overview @param {number} now */
function silent({ silent: { count, groups } }, now) {
  const items = groups.map((group) =>
    item(
      group.id,
      h("a", { href: address("chart", { id: group.id }) }, name(group.name)),
      badge("warn", "Silent"),
      note(`${group.aggregate} · last result ${ago(group.time, now)}`),
    ),
  );
  return card("Silent sensors", list(items, "No sensor has gone silent."), more(count, items.length));
}

/** @param {Status} status @param {number} now */
function rejections(status, now) {
  const items = status.aggregates.flatMap((aggregate) =>
    aggregate.rejections.map(({ reason, count, advice: remedy, latest }) =>
      item(
        `${aggregate.name}/${reason}`,
        capital(reason),
        badge("warn", plural(count, "time")),
        h("p", {}, name(latest.detail)),
        note(
          `${aggregate.name} · latest ${ago(latest.time, now)}`,
          latest.topic && " on ",
          latest.topic && name(latest.topic),
        ),
        latest.excerpt && h("pre", {}, latest.excerpt),
        note(capital(remedy)),
      ),
    ),
  );
  return card("Rejected messages", list(items, "No message has been rejected."));
}

/** @param {Overview} overview */
function aggregates({ status, aggregates: stored }) {
  const counts = /** @type {const} */ (["groups", "received", "accepted", "filtered", "ignored", "rejected"]);
  const rows = status.aggregates.map((aggregate) => [
    stored.some((other) => other.name === aggregate.name)
      ? h("a", { href: address("groups", { aggregate: aggregate.name }) }, aggregate.name)
      : aggregate.name,
    ...counts.map((key) => number(aggregate[key])),
  ]);
  const { unrouted, latest_unrouted_topic: topic } = status.messages;
  return card(
    "Aggregates",
    table("Counts since the start", ["Aggregate", ...counts.map(capital)], rows),
    unrouted > 0 && note(`No aggregate took ${plural(unrouted, "message")}, the latest on `, name(topic ?? "")),
  );
}

/** @param {Status} status */
const footer = ({ version, uptime_seconds, outbox, memory, disk }) =>
  note(
    [
      `Windrow ${version}`,
      `up ${duration(uptime_seconds * SECOND)}`,
      `outbox ${bytes(outbox.bytes)} of ${bytes(outbox.max_bytes)}`,
      `memory ${bytes(memory.state_bytes)} of ${bytes(memory.max_state_bytes)}`,
      `disk ${bytes(disk.used_bytes)} used${disk.free_bytes == null ? "" : `, ${bytes(disk.free_bytes)} free`}`,
      disk.error,
    ]
      .filter(Boolean)
      .join(" · "),
  );
