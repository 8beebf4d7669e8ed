// The chart's axes, cursor and zoom, by mouse, finger or keyboard.

import { h, update } from "./dom.js";
import { number } from "./format.js";
import { colour, paint } from "./paint.js";
import { marks, pointAt } from "./series.js";

/** @import { Zone } from "./zone.js" */
/** @typedef {{series: Series[], from: number, to: number, now: number, unit: string | null, zone: Zone}} Scene */

const FONT = "12px system-ui, sans-serif";
const LEAST_DRAG = 8;

/** @param {Series[]} series @returns {[number, number]} */
function extent(series) {
  const values = series
    .flatMap(({ points, isTotal }) =>
      points.flatMap(({ value, low, high }) => (isTotal ? [value, 0] : [value, low, high])),
    )
    .filter((value) => value !== null);
  if (!values.length) return [0, 1];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  // An axis cannot divide a range that is only rounding error.
  const margin = high - low > Math.abs(high) * 1e-9 ? (high - low) * 0.08 : Math.abs(high) * 0.05 || 1;
  return [low === 0 ? 0 : low - margin, high + margin];
}

/** @param {number[]} ticks */
function labels(ticks) {
  const size = Math.max(...ticks.map(Math.abs));
  const notation = size >= 1e15 || size < 1e-6 ? "scientific" : "standard";
  return ticks.map((tick) => (tick ? tick.toLocaleString(undefined, { notation, maximumSignificantDigits: 12 }) : "0"));
}

/** @param {(from: number, to: number) => void} zoom */
export function makePlot(zoom) {
  const canvas = h("div", { class: "plot", tabindex: 0, role: "application", "aria-roledescription": "chart" });
  const readout = h("p", { class: "readout" });
  /** @type {Scene} */
  let scene;
  /** @type {uPlot | undefined} */
  let plot;
  /** The time that the keys have led to. @type {number | undefined} */
  let keyed;

  const size = () => ({ width: canvas.clientWidth || 300, height: canvas.clientHeight || 300 });

  /** @param {uPlot} u */
  function read(u) {
    const { left = -1 } = u.cursor;
    if (left < 0 && keyed === undefined) return update(readout);
    const { zone, unit, series } = scene;
    const time = keyed ?? u.posToVal(left, "x");
    const points = series.map((one) => pointAt(one, time, u.posToVal(LEAST_DRAG, "x") - u.posToVal(0, "x")));
    update(
      readout,
      h("strong", {}, zone.text(points.find(Boolean)?.time ?? time)),
      points.map((point, i) => {
        const band =
          point && !series[i].isTotal && point.low !== point.high && ` (${number(point.low)} to ${number(point.high)})`;
        const isInEpisode = series[i].episodes.some(({ start, end }) => start <= time && time <= (end ?? Infinity));
        return h(
          "span",
          {},
          " ",
          series.length > 1 && h("bdi", {}, `${series[i].name}: `),
          point ? number(point.value, unit) : "no result",
          band,
          point && ` ${marks(point)}`,
          isInEpisode && " in an episode",
        );
      }),
    );
  }

  /** @param {uPlot} u */
  function zoomToSelection(u) {
    const { left, width } = u.select;
    u.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (width >= LEAST_DRAG) zoom(u.posToVal(left, "x"), u.posToVal(left + width, "x"));
  }

  /** uPlot knows only the mouse. @param {uPlot} u */
  function followFinger(u) {
    let origin = 0;
    for (const type of /** @type {const} */ (["pointerdown", "pointermove", "pointerup", "pointercancel"])) {
      u.over.addEventListener(type, (event) => {
        keyed = undefined;
        readout.removeAttribute("aria-live");
        if (event.pointerType !== "touch") return;
        const left = Math.min(Math.max(event.offsetX, 0), u.over.clientWidth);
        // A cancelled touch has become a scroll.
        if (type === "pointerdown" || type === "pointercancel") origin = left;
        u.setCursor({ left, top: 0 });
        const selection = {
          left: Math.min(origin, left),
          width: Math.abs(left - origin),
          top: 0,
          height: u.over.clientHeight,
        };
        u.setSelect(selection, type === "pointerup");
      });
    }
  }

  function create() {
    const axis = {
      font: FONT,
      stroke: () => colour("muted"),
      ticks: { show: false },
      grid: { stroke: () => colour("grid"), width: 1 },
    };
    const ticks = () => scene.zone.ticks(scene.from, scene.to, Math.max(2, (size().width - 50) / 64));
    const u = new uPlot(
      {
        ...size(),
        padding: [8, 18, 0, 0],
        legend: { show: false },
        cursor: { y: false, points: { show: false }, drag: { setScale: false }, bind: { dblclick: () => null } },
        scales: { x: { time: false, range: () => [scene.from, scene.to] }, y: { range: () => extent(scene.series) } },
        series: [{}, { paths: () => null, points: { show: false } }],
        axes: [
          {
            ...axis,
            size: 30,
            splits: () => ticks().map(({ time }) => time),
            values: () => ticks().map(({ label }) => label),
          },
          {
            ...axis,
            space: 44,
            values: (_, splits) => labels(splits),
            size: (_, texts) => 14 + 7 * Math.max(2, ...(texts ?? []).map((text) => text.length)),
          },
        ],
        hooks: {
          draw: [(self) => paint(self, scene.series, scene.now)],
          setCursor: [read],
          setSelect: [zoomToSelection],
        },
      },
      [[], []],
      canvas,
    );
    followFinger(u);
    return u;
  }

  canvas.addEventListener("keydown", (event) => {
    const times = scene.series.flatMap(({ points }) => points.map(({ time }) => time)).sort((a, b) => a - b);
    const next = {
      ArrowLeft: times.findLast((time) => time < (keyed ?? Infinity)),
      ArrowRight: times.find((time) => time > (keyed ?? -Infinity)),
      Home: times[0],
      End: times.at(-1),
    }[event.key];
    if (next === undefined || event.altKey) return;
    event.preventDefault();
    keyed = next;
    // Only for keys, since a moving mouse would make it chatter.
    readout.setAttribute("aria-live", "polite");
    plot?.setCursor({ left: plot.valToPos(next, "x"), top: 0 });
  });
  canvas.addEventListener("blur", () => {
    keyed = undefined;
    plot?.setCursor({ left: -10, top: -10 });
  });
  new ResizeObserver(() => plot?.setSize(size())).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plot?.redraw());

  return {
    element: h("div", {}, canvas, readout),
    /** @param {Scene} next @param {string} label */
    show(next, label) {
      scene = next;
      canvas.setAttribute("aria-label", `${label}. The arrow keys read out its points, and a table follows.`);
      plot ??= create();
      plot.setData([[scene.from, scene.to], extent(scene.series)]);
    },
  };
}
