// What is inside the axes. uPlot's own series share their times and have no length, but windows and episodes have both
// a start and an end, and each group has its own.

/** @param {string} name */
export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

// Compared lines differ in more than colour.
export const DASHES = [[], [7, 4], [1, 4], [10, 4, 1, 4], [4, 7], [14, 5]];

/** @param {uPlot} plot @param {Series[]} all @param {number} now */
export function paint(plot, all, now) {
  const { ctx, bbox } = plot;
  const px = devicePixelRatio;
  const x = (/** @type {number} */ time) => plot.valToPos(time, "x", true);
  const y = (/** @type {number} */ value) => plot.valToPos(value, "y", true);

  /** Each group has a lane, so that one's episodes hide no other's. @param {Series} series @param {number} index */
  function spans({ episodes }, index) {
    const height = bbox.height / all.length;
    const top = bbox.top + index * height;
    for (const { start, end } of episodes) {
      const width = Math.max(2 * px, x(end ?? Math.max(now, start)) - x(start));
      ctx.globalAlpha = 0.14;
      ctx.fillRect(x(start), top, width, height);
      ctx.globalAlpha = 1;
      ctx.fillRect(x(start), top, width, 3 * px);
    }
  }

  /** @param {Series} series @param {number} index */
  function bars({ points }, index) {
    for (const point of points) {
      if (point.value === null) continue;
      const slot = x(point.time) - x(point.left);
      const air = slot > 3 * px ? Math.max(px, slot / 10) : 0;
      const share = (slot - air) / all.length;
      const left = x(point.left) + air / 2 + index * share;
      // A total of 0 is a thin line, so that it differs from a gap.
      const height = y(point.value) - y(0);
      ctx.globalAlpha = point.isPartial || point.isStale ? 0.4 : 0.85;
      ctx.fillRect(left, y(0), Math.max(px, share), Math.abs(height) < px ? -px : height);
      mark(point, left + share / 2, y(point.value));
    }
  }

  /** @param {Series} series @param {number} index */
  function curve({ points }, index) {
    /** @type {{x: number, y: number, low: number, high: number, point: Point}[][]} */
    const runs = [];
    for (const point of points) {
      const { time, value, low, high } = point;
      if (value === null) continue;
      if (!point.isJoined) runs.push([]);
      runs.at(-1)?.push({ x: x(time), y: y(value), low: y(low ?? value), high: y(high ?? value), point });
    }
    const [band, line, dots] = [new Path2D(), new Path2D(), new Path2D()];
    for (const run of runs) {
      const [first] = run;
      if (run.length === 1) {
        band.rect(first.x - 2 * px, first.high, 4 * px, first.low - first.high);
        dots.moveTo(first.x, first.y);
        dots.arc(first.x, first.y, 2.5 * px, 0, 2 * Math.PI);
        continue;
      }
      band.moveTo(first.x, first.low);
      for (const at of run) band.lineTo(at.x, at.high);
      for (const at of [...run].reverse()) band.lineTo(at.x, at.low);
      line.moveTo(first.x, first.y);
      for (const at of run) line.lineTo(at.x, at.y);
    }
    ctx.globalAlpha = all.length > 1 ? 0.13 : 0.2;
    ctx.fill(band);
    ctx.globalAlpha = 1;
    ctx.fill(dots);
    ctx.setLineDash(DASHES[index].map((length) => length * px));
    ctx.stroke(line);
    ctx.setLineDash([]);
    for (const at of runs.flat()) mark(at.point, at.x, at.y);
  }

  /** A ring for partial, and a cross for stale. @param {Point} point @param {number} left @param {number} top */
  function mark({ isPartial, isStale }, left, top) {
    if (!isPartial && !isStale) return;
    const size = 4 * px;
    ctx.save();
    ctx.globalAlpha = 1;
    ctx.strokeStyle = colour("text");
    ctx.lineWidth = 1.3 * px;
    ctx.beginPath();
    if (isPartial) ctx.arc(left, top, size, 0, 2 * Math.PI);
    for (const side of isStale ? [-size, size] : []) {
      ctx.moveTo(left - size, top - side);
      ctx.lineTo(left + size, top + side);
    }
    ctx.stroke();
    ctx.restore();
  }

  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  ctx.lineWidth = 1.75 * px;
  ctx.lineJoin = ctx.lineCap = "round";
  all.forEach((series, index) => {
    ctx.fillStyle = ctx.strokeStyle = colour(`series-${index}`);
    spans(series, index);
    (series.isTotal ? bars : curve)(series, index);
  });
  ctx.restore();
}
