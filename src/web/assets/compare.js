// The groups in a chart, and finding others to put beside them.

import { Failure, get } from "./api.js";
import { h, svg, update } from "./dom.js";
import { number } from "./format.js";
import { DASHES } from "./paint.js";
import { name, note, searchBox } from "./parts.js";
import { MOST_COMPARED } from "./series.js";

const OFFERED = 8;

/** @param {(changes: Query) => string} link Gives this view's address with some changes. */
export function makeComparer(link) {
  /** @type {string[]} */
  let ids = [];
  let aggregate = "";
  let control = new AbortController();
  const legend = h("ul", { class: "legend", "aria-label": "Groups in the chart", tabindex: -1 });
  const offers = h("div", { class: "actions", role: "status" });
  const search = searchBox("Compare with…", offer);
  /** @type {() => void} */
  let render = () => update(offers);

  /** @param {string} text */
  async function offer(text) {
    control.abort();
    control = new AbortController();
    try {
      const { total, groups } = await get(
        "groups",
        { aggregate, search: text, limit: OFFERED + ids.length },
        control.signal,
      );
      render = () => {
        const others = groups.filter(({ id }) => !ids.includes(id));
        if (ids.length >= MOST_COMPARED) return update(offers, note(`A chart has room for ${MOST_COMPARED} groups.`));
        update(
          offers,
          others.map((group) =>
            h(
              "a",
              { class: "button", "data-key": group.id, href: link({ id: [...ids, group.id] }) },
              "Add ",
              name(group.name),
            ),
          ),
          total > groups.length && note(`And ${number(total - groups.length)} more.`),
          !others.length && note("No other group matches."),
        );
      };
      render();
    } catch (error) {
      if (error instanceof Failure) update(offers, note(error.message));
    }
  }

  search.addEventListener("focus", () => offer(search.value));
  // The link that was followed is about to go, and the focus with it.
  for (const part of [legend, offers]) {
    part.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("a")) legend.focus({ preventScroll: true });
    });
  }

  return {
    legend,
    element: h("div", { class: "tools" }, search, offers),
    /** @param {string} itsAggregate @param {string[]} itsIds @param {Series[]} series */
    show(itsAggregate, itsIds, series) {
      if (itsAggregate !== aggregate || itsIds[0] !== ids[0]) {
        search.value = "";
        render = () => update(offers);
      }
      [aggregate, ids] = [itsAggregate, itsIds];
      render();
      update(
        legend,
        series.map((one, i) =>
          h(
            "li",
            { "data-key": ids[i] },
            svg(
              "svg",
              { class: `series-${i}`, viewBox: "0 0 26 10", "aria-hidden": "true" },
              svg(
                "path",
                one.isTotal
                  ? { d: "M3 5h20", "stroke-width": 6 }
                  : { d: "M1 5h24", "stroke-dasharray": DASHES[i].join(" ") },
              ),
            ),
            name(one.name),
            ids.length > 1 &&
              h(
                "a",
                { href: link({ id: ids.filter((id) => id !== ids[i]) }), "aria-label": `Remove ${one.name}` },
                "×",
              ),
          ),
        ),
      );
    },
  };
}
