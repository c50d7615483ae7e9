// Request rates and latency, from the daemon's own metrics. It keeps no history, so the charts start with the visit.
import { send } from "../../lib/api.js";
import { me, useLoad } from "../../lib/data.js";
import { html } from "../../lib/html.js";
import { Table } from "../../ui/parts.js";
import { Show } from "../../ui/states.js";
import { Chart } from "./chart.js";

/**
 * @typedef {{statuses: Map<string, number>, seconds: number, count: number, buckets: Map<number, number>}} Tally
 * @typedef {{time: number, routes: Map<string, Tally>, total: Tally, timed: Tally}} Sample
 */

const EVERY_MS = 2000;
const KEPT_SECONDS = 15 * 60;
/** What this view asks for would otherwise be most of a quiet daemon's traffic. */
const OWN_ROUTES = ["/metrics", "/v1/status", "/v1/consumers"];
const LINE = /^promptd_http_request(s_total|_duration_seconds_(?:sum|count|bucket))\{(.*)\} (\S+)$/gm;

/** @type {{time: number, values: (number | null)[]}[]} */
let points = [];
/** @type {Sample | undefined} */
let last;

/** @returns {Tally} */
const tally = () => ({ statuses: new Map(), seconds: 0, count: 0, buckets: new Map() });

/**
 * @param {string} text
 * @returns {Sample}
 */
function parse(text) {
  const sample = { time: Date.now() / 1000, routes: new Map(), total: tally(), timed: tally() };
  for (const [, metric, labels, number] of text.matchAll(LINE)) {
    const { method, route, status, le } = Object.fromEntries(
      [...labels.matchAll(/(\w+)="(.*?)"/g)].map((it) => it.slice(1)),
    );
    if (OWN_ROUTES.includes(route)) continue;
    const [name, value] = [`${method} ${route}`, Number(number)];
    if (!sample.routes.has(name)) sample.routes.set(name, tally());
    // A run takes as long as its model does.
    for (const it of [sample.routes.get(name), sample.total, ...(route.endsWith("/run") ? [] : [sample.timed])]) {
      const add = (/** @type {Map<any, number>} */ map, /** @type {unknown} */ key) =>
        map.set(key, (map.get(key) ?? 0) + value);
      if (status) add(it.statuses, status);
      else if (le) add(it.buckets, le === "+Inf" ? Infinity : Number(le));
      else it[metric.endsWith("sum") ? "seconds" : "count"] += value;
    }
  }
  return sample;
}

/**
 * The mean of the requests since `before`, and the bound of the bucket that holds their 99th percentile.
 * @param {Tally} now
 */
function latency(now, before = tally()) {
  const count = now.count - before.count;
  if (count <= 0) return [null, null];
  const [bound] = [...now.buckets].find(([le, below]) => below - (before.buckets.get(le) ?? 0) >= 0.99 * count) ?? [];
  return [(now.seconds - before.seconds) / count, bound !== undefined && bound < Infinity ? bound : null];
}

/** @param {Sample} now */
function record(now) {
  const before = last;
  last = now;
  if (!before) return;
  const seconds = now.time - before.time;
  const rate = (/** @type {string} */ status) =>
    ((now.total.statuses.get(status) ?? 0) - (before.total.statuses.get(status) ?? 0)) / seconds;
  // Counts start again with the daemon, and nothing is known of the time that the page was away.
  const isGap = now.total.count < before.total.count || seconds > 30;
  const values = [...["2xx", "4xx", "5xx"].map(rate), ...latency(now.timed, before.timed)];
  points = points.filter((it) => it.time > now.time - KEPT_SECONDS);
  points.push({ time: now.time, values: isGap ? values.map(() => null) : values });
}

/** @param {number} number */
const brief = (number) => number.toLocaleString("en", { maximumSignificantDigits: 3 });

/** @param {number} seconds */
const duration = (seconds) => (seconds < 1 ? `${brief(seconds * 1000)} ms` : `${brief(seconds)} s`);

/** @param {{routes: Map<string, Tally>}} props */
function Routes({ routes }) {
  const rows = [...routes].filter(([, it]) => it.count).sort(([, a], [, b]) => b.count - a.count);
  /** @param {string} title @param {(tally: Tally) => string | number | null | undefined} of */
  const column = (title, of, extra = "") => ({
    title,
    class: `number ${extra}`,
    cell: (/** @type {[string, Tally]} */ [, it]) => of(it)?.toLocaleString("en"),
  });
  const columns = [
    { title: "Route", cell: (/** @type {[string, Tally]} */ [name]) => html`<code>${name}</code>` },
    column("Requests", (it) => it.count),
    column("Refused", (it) => it.statuses.get("4xx"), "extra"),
    column("Failed", (it) => it.statuses.get("5xx")),
    column("Mean", (it) => duration(latency(it)[0] ?? 0)),
    column("99% within", (it) => latency(it).map((bound) => bound && duration(bound))[1] ?? "–", "extra"),
  ];
  return html`<details>
    <summary>By route, since the daemon started</summary>
    <${Table} label="Routes" columns=${columns} rows=${rows} />
  </details>`;
}

export function Traffic() {
  const read = async (/** @type {AbortSignal} */ signal) => {
    const sample = parse(await (await send("GET", "/metrics", { signal })).text());
    record(sample);
    return sample;
  };
  const mayRead = me.value.everywhere.includes("metrics:read");
  const loaded = useLoad(read, "metrics", { live: false, every: mayRead ? EVERY_MS : undefined });
  const line = (/** @type {number} */ index, /** @type {string} */ title, /** @type {string} */ colour) => ({
    title,
    colour,
    values: points.map((it) => it.values[index]),
  });
  const times = points.map((it) => it.time);
  return html`<${Show} of=${loaded}>
    ${(/** @type {Sample} */ { routes }) => html`<div class="charts">
        <${Chart} title="Requests a second" times=${times} format=${brief}
          lines=${[line(0, "Answered", "accent"), line(1, "Refused", "muted"), line(2, "Failed", "bad")]} />
        <${Chart} title="Latency, without model runs" times=${times} format=${duration}
          lines=${[line(3, "Mean", "accent"), line(4, "99% within", "muted")]} />
      </div>
      <${Routes} routes=${routes} />`}
  <//>`;
}
