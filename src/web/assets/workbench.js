// Trying a config on recent traffic.

import { Failure, get, tryConfig } from "./api.js";
import { h, update } from "./dom.js";
import { ago, capital, plural } from "./format.js";
import { badge, card, empty, heading, name, note } from "./parts.js";

const MOST_BYTES = 64 * 1024;

/** @returns {View} */
export function workbenchView() {
  const editor = h("textarea", {
    id: "config",
    spellcheck: "false",
    autocapitalize: "off",
    autocomplete: "off",
    wrap: "off",
  });
  const numbers = h("pre", { "aria-hidden": "true" });
  const reset = h("button", { type: "button" }, "Back to the running config");
  const traffic = note();
  const summary = h("p", { role: "status" });
  const outcome = h(
    "div",
    {},
    h("div", { class: "card" }, empty("Results appear here. Ctrl+Enter tries the config too.")),
  );
  const form = h(
    "form",
    { class: "card" },
    h("h2", {}, h("label", { for: "config" }, "Config")),
    h("div", { class: "editor" }, numbers, editor),
    h("div", { class: "tools" }, h("button", { class: "primary" }, "Try it"), reset),
    summary,
    traffic,
  );
  const element = h(
    "div",
    {},
    h("div", { class: "title" }, heading("Workbench")),
    note("Try a config on the last minutes of real traffic. Nothing here changes the service."),
    h("div", { class: "columns bench" }, form, outcome),
  );

  /** @type {string | undefined} */
  let running;
  let turn = 0;

  function numberLines() {
    numbers.textContent = editor.value
      .split("\n")
      .map((_, i) => `${i + 1}\n`)
      .join("");
    numbers.scrollTop = editor.scrollTop;
  }

  function restore() {
    editor.value = running ?? "";
    numberLines();
  }

  async function run() {
    const mine = ++turn;
    update(summary, "Trying…");
    try {
      if (new Blob([JSON.stringify({ config: editor.value })]).size > MOST_BYTES)
        throw new Failure("The config is over 64 KiB.", 400);
      const trial = await tryConfig(editor.value);
      if (mine !== turn) return;
      editor.setAttribute("aria-invalid", String(Boolean(trial.error)));
      update(
        summary,
        trial.error
          ? `The config has an error${trial.error.line ? ` in line ${trial.error.line}` : ""}.`
          : `${plural(trial.total, "result")} from ${plural(trial.messages, "message")}.`,
      );
      update(outcome, trial.error ? card("Error", problems([trial.error])) : report(trial));
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      if (mine !== turn) return;
      update(summary, error.message);
      update(outcome);
    }
  }

  /** @param {number} line */
  function select(line) {
    const lines = editor.value.split("\n");
    const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
    editor.focus();
    editor.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
    editor.scrollTop = (editor.scrollHeight * (line - 1)) / lines.length - editor.clientHeight / 2;
  }

  editor.addEventListener("input", numberLines);
  editor.addEventListener("scroll", () => (numbers.scrollTop = editor.scrollTop));
  editor.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    run();
  });
  reset.addEventListener("click", () => (editor.value === running || confirm("Discard your edits?")) && restore());
  outcome.addEventListener(
    "click",
    ({ target }) => target instanceof HTMLButtonElement && select(Number(target.value)),
  );

  return {
    element,
    async update({ now, signal }) {
      const { config, messages, since } = await get("workbench", {}, signal);
      const isFirst = running === undefined;
      running = config;
      if (isFirst) restore();
      update(
        traffic,
        messages
          ? `The service has kept ${plural(messages, "message")}${since ? `, the first from ${ago(since, now)}` : ""}.`
          : "No message has come lately, so a config can be checked but gives no results.",
      );
    },
  };
}

/** @param {Problem[]} all */
const problems = (all) =>
  h(
    "ul",
    { class: "list" },
    all.map(({ line, problem, fix }) =>
      h(
        "li",
        {},
        h(
          "div",
          { class: "row" },
          h("strong", {}, problem),
          line ? h("button", { value: line }, `Line ${line}`) : null,
        ),
        fix && h("p", { class: "fix" }, fix),
      ),
    ),
  );

/** @param {Trial} trial */
const report = ({ warnings, explanation, results, total, rejections }) => [
  warnings.length > 0 && card("Warnings", problems(warnings)),
  rejections.length > 0 &&
    card(
      "Rejected messages",
      h(
        "ul",
        { class: "list" },
        rejections.map(({ reason, count, detail, advice }) =>
          h(
            "li",
            {},
            h("div", { class: "row" }, h("strong", {}, capital(reason)), badge("warn", plural(count, "time"))),
            h("p", {}, name(detail)),
            note(capital(advice)),
          ),
        ),
      ),
    ),
  card(
    "Results",
    results.length
      ? h(
          "div",
          { class: "scroll", tabindex: 0, role: "group", "aria-label": "Topics and payloads" },
          h(
            "ul",
            { class: "list" },
            results.map(({ topic, payload }) =>
              h("li", {}, name(topic), h("pre", {}, typeof payload === "string" ? payload : JSON.stringify(payload))),
            ),
          ),
        )
      : empty("This config gives no results on these messages."),
    total > results.length && note(`These are the first ${results.length} of ${plural(total, "result")}.`),
  ),
  card(
    "What it does",
    h(
      "ul",
      { class: "list" },
      explanation.map((aggregate) =>
        h(
          "li",
          {},
          h("strong", {}, aggregate.name),
          h(
            "ol",
            {},
            aggregate.steps.map((step) => h("li", {}, step)),
          ),
        ),
      ),
    ),
  ),
];
