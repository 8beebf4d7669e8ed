// Types for checking the page's scripts: the JSON of docs/reference/api.md as far as the page reads it, what its modules share,
// and the part of uPlot that it uses.

interface Routes {
  overview: Overview;
  groups: { total: number; groups: Group[] };
  chart: Chart;
  workbench: { config: string; messages: number; since: number | null };
}

interface Overview {
  status: Status;
  illness: string | null;
  silent: { count: number; groups: { id: string; aggregate: string; name: string; time: number }[] };
  aggregates: Aggregate[];
}

interface Status {
  version: string;
  time: string;
  uptime_seconds: number;
  advice: string[];
  connections: Connection[];
  destinations: Destination[];
  messages: { received: number; unrouted: number; latest_unrouted_topic: string | null };
  aggregates: (Record<"groups" | "received" | "accepted" | "filtered" | "ignored" | "rejected", number> & {
    name: string;
    rejections: {
      reason: string;
      count: number;
      advice: string;
      latest: { time: string; topic: string; detail: string; excerpt: string };
    }[];
    open_episodes: { count: number; oldest: { name: string; start: string }[] } | null;
  })[];
  outbox: { bytes: number; max_bytes: number };
  memory: { state_bytes: number; max_state_bytes: number };
  disk: { used_bytes: number; free_bytes: number | null; error: string | null };
}

interface Fault {
  time: string;
  message: string;
}

interface Connection {
  role: string;
  url: string;
  connected: boolean;
  protocol: string | null;
  last_error: Fault | null;
  refused_subscriptions: Record<string, string>;
}

interface Destination extends Record<"waiting" | "held" | "delivered" | "refused" | "overflowed" | "damaged", number> {
  name: string;
  url: string;
  gone: boolean;
  failing: boolean;
  oldest_age_seconds: number | null;
  last_error: Fault | null;
}

interface Aggregate {
  name: string;
  mode: "time" | "count" | "continuous" | "episode" | null;
  zone: string;
  offset: number;
  fields: Field[];
}

interface Field {
  path: string;
  unit: string | null;
  kind: "total" | "level";
}

interface Group {
  id: string;
  name: string;
  time: number;
  latest: Record<string, unknown>;
  curve: (number | null)[];
}

interface Chart {
  aggregate: string;
  name: string;
  field: Field | null;
  step: number | null;
  width: number;
  time: number[];
  start: number[];
  value: (number | null)[];
  low: (number | null)[];
  high: (number | null)[];
  marks: number[];
  episodes: Episode[];
}

interface Episode {
  start: number;
  end: number | null;
  ended_by: string | null;
}

interface Problem {
  line: number | null;
  problem: string;
  fix: string | null;
}

interface Trial {
  error: Problem | null;
  warnings: Problem[];
  explanation: { name: string; steps: string[] }[];
  messages: number;
  results: { topic: string; payload: unknown }[];
  total: number;
  rejections: { reason: string; count: number; detail: string; advice: string }[];
}

type Tone = "good" | "warn" | "bad";
type Query = Record<string, string | number | null | string[]>;

interface View {
  element: HTMLElement;
  update(context: { query: URLSearchParams; overview: Overview; now: number; signal: AbortSignal }): Promise<void>;
}

interface TimeRange {
  preset: string | null;
  from: number | null;
  to: number | null;
}

interface Series {
  name: string;
  isTotal: boolean;
  points: Point[];
  episodes: Episode[];
}

interface Point {
  time: number;
  start: number;
  /** Where its bar begins, which is after `start` if windows overlap. */
  left: number;
  value: number | null;
  low: number | null;
  high: number | null;
  isPartial: boolean;
  isStale: boolean;
  /** Whether a line leads to it from the point before. */
  isJoined: boolean;
}

type Box = Record<"left" | "top" | "width" | "height", number>;

declare class uPlot {
  constructor(
    options: {
      axes: {
        values(self: uPlot, splits: number[]): string[];
        size: number | ((self: uPlot, texts: string[] | null) => number);
        [option: string]: unknown;
      }[];
      hooks: Record<string, ((self: uPlot) => void)[]>;
      [option: string]: unknown;
    },
    data: number[][],
    parent: HTMLElement,
  );
  ctx: CanvasRenderingContext2D;
  over: HTMLElement;
  bbox: Box;
  select: Box;
  cursor: { left?: number };
  valToPos(value: number, scale: string, inCanvasPixels?: boolean): number;
  posToVal(position: number, scale: string): number;
  setData(data: number[][]): void;
  setSize(size: { width: number; height: number }): void;
  setCursor(position: { left: number; top: number }): void;
  setSelect(selection: Box, callsHook: boolean): void;
  redraw(): void;
}
