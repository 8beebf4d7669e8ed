// Times in an aggregate's zone, whatever the browser's is. A "wall" time is a clock's reading, held as if it were UTC.

import { DAY, HOUR, MINUTE, SECOND } from "./format.js";

/** @param {Intl.DateTimeFormatOptions} options */
const style = (options) => new Intl.DateTimeFormat(undefined, { timeZone: "UTC", hourCycle: "h23", ...options });
const CLOCK = style({ hour: "2-digit", minute: "2-digit" });
const SECONDS = style({ hour: "2-digit", minute: "2-digit", second: "2-digit" });
const DATE = style({ day: "numeric", month: "short" });
const MONTH = style({ month: "short", year: "numeric" });
const FULL_DATE = style({ day: "numeric", month: "short", year: "numeric" });

const STEPS = [
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit)),
  ...[1, 2, 3, 6, 12, 24, 48, 96, 168, 336].map((count) => count * HOUR),
];

export class Zone {
  /** @param {{zone: string, offset: number}} aggregate */
  constructor({ zone, offset }) {
    this.offset = offset;
    try {
      const numeric = "numeric";
      this.rules = new Intl.DateTimeFormat("en-US", {
        timeZone: zone,
        hourCycle: "h23",
        year: numeric,
        month: numeric,
        day: numeric,
        hour: numeric,
        minute: numeric,
        second: numeric,
      });
    } catch {
      // It is "local" or an offset.
    }
    const hours = new Date(Math.abs(offset)).toISOString().slice(11, 16);
    this.name = this.rules && /^[A-Z]/i.test(zone) ? zone : `UTC${offset < 0 ? "-" : "+"}${hours}`;
  }

  /** @param {number} time */
  offsetAt(time) {
    if (!this.rules) return this.offset;
    const part = Object.fromEntries(this.rules.formatToParts(time).map(({ type, value }) => [type, Number(value)]));
    const wall = Date.UTC(part.year, part.month - 1, part.day, part.hour, part.minute, part.second);
    return wall - Math.floor(time / SECOND) * SECOND;
  }

  /** @param {number} time */
  wall(time) {
    return time + this.offsetAt(time);
  }

  /** The first time that the clock shows `wall`, or one after the jump that skips it. @param {number} wall */
  instant(wall) {
    const [before, after] = [-DAY, DAY].map((shift) => wall - this.offsetAt(wall + shift));
    return this.wall(before) !== wall && this.wall(after) === wall ? after : before;
  }

  /** @param {number} time */
  text(time) {
    const wall = this.wall(time);
    return `${FULL_DATE.format(wall)}, ${(wall % MINUTE ? SECONDS : CLOCK).format(wall)}`;
  }

  /** For a `datetime-local` input. @param {number} time */
  input(time) {
    return new Date(this.wall(time)).toISOString().slice(0, 16);
  }

  /**
   * Up to about `count` round times, with their labels.
   * @param {number} from @param {number} to @param {number} count
   */
  ticks(from, to, count) {
    const least = (to - from) / count;
    const step = STEPS.find((length) => length >= least);
    const [first, last] = [this.wall(from), this.wall(to)];
    const times = [];
    if (!step) {
      const months = [1, 2, 3, 6].find((n) => n * 31 * DAY >= least) ?? 12 * Math.ceil(least / (366 * DAY));
      const year = new Date(first).getUTCFullYear();
      for (let n = 0; Date.UTC(year, n) <= last; n += months) times.push(this.instant(Date.UTC(year, n)));
    } else {
      // Short steps go by elapsed time, so that an hour that the clock repeats has ticks both times.
      const isShort = step <= HOUR;
      for (let wall = Math.ceil(first / step) * step; wall <= (isShort ? first + to - from : last); wall += step) {
        times.push(isShort ? from + wall - first : this.instant(wall));
      }
    }
    return times
      .filter((time) => from <= time && time <= to)
      .map((time) => {
        const wall = this.wall(time);
        const format = !step ? MONTH : step >= DAY || wall % DAY === 0 ? DATE : step < MINUTE ? SECONDS : CLOCK;
        return { time, label: format.format(wall) };
      });
  }
}
