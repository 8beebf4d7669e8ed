// Is all well?

import { capital, HOUR, plural } from "./format.js";

/** Without what is said beside each rejection anyway. @param {Status} status */
export function advice(status) {
  const given = status.aggregates.flatMap(({ rejections }) => rejections.map((rejection) => rejection.advice));
  return status.advice.filter((text) => !given.some((other) => other && text.includes(other)));
}

/** @param {Overview} overview @returns {{tone: Tone, title: string, concerns: string[]}} */
export function health({ status, illness, silent }) {
  const episodes = status.aggregates.reduce((sum, { open_episodes }) => sum + (open_episodes?.count ?? 0), 0);
  // Counts are since the start, and last month's bad message is no concern today.
  const isRejecting = status.aggregates.some(({ rejections }) =>
    rejections.some(({ latest }) => Date.parse(status.time) - Date.parse(latest.time) < HOUR),
  );
  const pieces = advice(status).length;
  const concerns = [
    illness && capital(illness),
    ...status.connections.slice(1).map(({ role, connected }) => !connected && `The ${role} is not connected`),
    ...status.destinations.map(({ name, failing }) => failing && `Results are not reaching ${name}`),
    episodes > 0 && plural(episodes, "open episode"),
    silent.count > 0 && plural(silent.count, "silent sensor"),
    isRejecting && "Messages rejected in the last hour",
    pieces > 0 && `${plural(pieces, "piece")} of advice`,
  ].flatMap((concern) => concern || []);
  if (illness) return { tone: "bad", title: "Not working", concerns };
  return concerns.length
    ? { tone: "warn", title: "Needs a look", concerns }
    : { tone: "good", title: "All is well", concerns };
}
