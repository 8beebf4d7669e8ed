// Shows the view that the address names, and keeps it fresh while the tab is visible.

import { current } from "./address.js";
import { Failure, get } from "./api.js";
import { chartView } from "./chart.js";
import { h, update } from "./dom.js";
import { groupsView } from "./groups.js";
import { health } from "./health.js";
import { overviewView } from "./overview.js";
import { badge, empty, heading } from "./parts.js";
import { workbenchView } from "./workbench.js";

const POLL = 5000;

const [main, notice, light] = ["main", "#notice", "#health"].map(
  (selector) => /** @type {HTMLElement} */ (document.querySelector(selector)),
);
// Each is made once, so that a draft or a selection outlasts a look at another view.
const views = new Map([
  ["", overviewView()],
  ["groups", groupsView()],
  ["chart", chartView()],
  ["workbench", workbenchView()],
]);
const nothing = h("div", {}, heading("Nothing to show"), empty("There is nothing to show at this address."));

/** @type {Map<string, number>} */
const scrolls = new Map();
/** @type {{hash: string, time: Date} | undefined} */
let shown;
let control = new AbortController();
let timer = 0;

/** @param {HTMLElement} element */
function show(element) {
  if (!element.isConnected) {
    const isFirst = !shown;
    main.replaceChildren(element);
    if (!isFirst) element.querySelector("h1")?.focus({ preventScroll: true });
    scrollTo(0, scrolls.get(location.hash) ?? 0);
  }
  shown = { hash: location.hash, time: new Date() };
  document.title = `${element.querySelector("h1")?.textContent} · Windrow`;
}

/** @param {Failure} failure */
function explain({ message, status }) {
  const isMistake = status === 400 || status === 404;
  // Old numbers are better than none, but not under another address, and not without their age.
  if (isMistake) show(nothing);
  else if (shown?.hash !== location.hash) main.replaceChildren();
  const age = !isMistake && main.firstChild && ` What you see is from ${shown?.time.toLocaleTimeString()}.`;
  const next = status === 401 ? " Reload the page to log in." : !isMistake && " The page keeps trying.";
  update(notice, message, age, next);
  document.body.classList.toggle("outdated", !isMistake);
}

async function refresh() {
  clearTimeout(timer);
  control.abort();
  control = new AbortController();
  const { signal } = control;
  const { view: name, query } = current();
  const view = views.get(name);
  for (const link of document.querySelectorAll("header nav a")) {
    link.setAttribute(
      "aria-current",
      link.getAttribute("href") === `#/${name === "chart" ? "groups" : name}` ? "page" : "false",
    );
  }
  let overview;
  try {
    overview = await get("overview", {}, signal);
    const { tone, title } = health(overview);
    update(light, h("a", { href: "#/" }, badge(tone, title)));
    // The gateway's clock, since a phone's may differ and results go by the gateway's.
    await view?.update({ query, overview, now: Date.parse(overview.status.time), signal });
    show(view?.element ?? nothing);
    update(notice);
    document.body.classList.remove("outdated");
  } catch (error) {
    if (signal.aborted) return;
    if (!overview) update(light, badge("bad", "No answer"));
    if (!(error instanceof Failure)) reportError(error);
    explain(error instanceof Failure ? error : new Failure("The page could not show this.", 0));
    // To go on with a wrong password would count as guessing.
    if (error instanceof Failure && error.status === 401) return;
  } finally {
    if (!signal.aborted) main.removeAttribute("aria-busy");
  }
  timer = setTimeout(() => document.hidden || refresh(), POLL);
}

history.scrollRestoration = "manual";
addEventListener("hashchange", () => {
  if (shown) scrolls.set(shown.hash, scrollY);
  main.setAttribute("aria-busy", "true");
  refresh();
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();
