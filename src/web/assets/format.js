// Numbers and durations in words.

const usual = new Intl.NumberFormat(undefined, { maximumFractionDigits: 2 });
const small = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const extreme = new Intl.NumberFormat(undefined, { notation: "scientific" });

/** @param {number | null | undefined} value @param {string | null} [unit] */
export function number(value, unit) {
  if (value == null) return "–";
  const size = Math.abs(value);
  const format = size >= 1e15 || (size > 0 && size < 1e-6) ? extreme : size < 1 ? small : usual;
  return format.format(value || 0) + (unit ? `\u00a0${unit}` : "");
}

/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log2(count || 1) / 10));
  return number(Number((count / 1024 ** power).toFixed(1)), ["B", "KiB", "MiB", "GiB", "TiB"][power]);
}

export const SECOND = 1000,
  MINUTE = 60 * SECOND,
  HOUR = 60 * MINUTE,
  DAY = 24 * HOUR;

/** In its two largest units. @param {number} length */
export function duration(length) {
  const sizes = [DAY, HOUR, MINUTE, SECOND];
  const first = sizes.findIndex((size) => length >= size);
  if (first < 0) return length > 0 ? `${Math.round(length)}\u00a0ms` : "0\u00a0s";
  const counts = [length / sizes[first], (length % sizes[first]) / sizes[first + 1]].map(Math.floor);
  return counts.flatMap((count, i) => (count ? `${count}\u00a0${["d", "h", "min", "s"][first + i]}` : [])).join(" ");
}

/** @param {number | string} time @param {number} now */
export function ago(time, now) {
  const age = now - new Date(time).getTime();
  if (Math.abs(age) < 2 * SECOND) return "just now";
  const rounded = duration(Math.abs(age) - (Math.abs(age) < MINUTE ? 0 : Math.abs(age) % MINUTE));
  return age < 0 ? `in ${rounded}` : `${rounded} ago`;
}

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
