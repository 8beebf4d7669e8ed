// From a chart's columns to points that know their window, and where the gaps are.

/** As many as there are colours that can be told apart. */
export const MOST_COMPARED = 6;

/** @param {Chart} chart @param {boolean} isEpisodic @returns {Series} */
export function toSeries(chart, isEpisodic) {
  const { time, start, step, width } = chart;
  const spacings = time
    .slice(1)
    .map((end, i) => end - time[i])
    .sort((a, b) => a - b);
  const usual = step ?? spacings[(spacings.length - 1) >> 1] ?? 0;
  // A merged point ends with its last result, so neighbours can be a step more than `width` apart.
  const reach = step ? Math.max(1.5 * step, 1.5 * width, width + step) : Math.max(4 * usual, 2 * width);
  const isSliding = !isEpisodic && start.some((first, i) => first < time[i - 1]);
  const points = time.map((end, i) => {
    const before = time[i - 1] ?? -Infinity;
    // Shifts differ in length, so windows that touch have no gap however long they are.
    const isJoined = !isEpisodic && chart.value[i - 1] != null && (end - before <= reach || start[i] === before);
    const hasBounds = isEpisodic || (start[i] < end && !isSliding);
    return {
      time: end,
      start: start[i],
      left: hasBounds ? start[i] : Math.max(before, end - Math.max(usual, width)),
      value: chart.value[i],
      low: chart.low[i],
      high: chart.high[i],
      isPartial: (chart.marks[i] & 1) > 0,
      isStale: (chart.marks[i] & 2) > 0,
      isJoined,
    };
  });
  return { name: chart.name, isTotal: chart.field?.kind === "total", points, episodes: chart.episodes };
}

/** @param {Point} point */
export const marks = ({ isPartial, isStale }) =>
  [isPartial && "partial", isStale && "stale"].filter(Boolean).join(", ");

/**
 * The point that a reader at `time` means, which in a gap is none.
 * @param {Series} series @param {number} time @param {number} slack
 */
export function pointAt({ points, isTotal }, time, slack) {
  const next = points.findIndex((point) => point.time >= time);
  const [before, after] = next < 0 ? [points.at(-1)] : [points[next - 1], points[next]];
  if (after && isTotal && after.left < time) return after;
  const nearest = before && (!after || time - before.time < after.time - time) ? before : after;
  return nearest && (after?.isJoined || Math.abs(nearest.time - time) <= slack) ? nearest : undefined;
}
