// Consumers catching up with one commit.
import { all } from "../../lib/api.js";
import { useLoad, useRights } from "../../lib/data.js";
import { count, html } from "../../lib/html.js";
import { Badge, Table, Time } from "../../ui/parts.js";
import { Notice, Show } from "../../ui/states.js";

const ROWS = 50;

/** @param {number[]} versions */
export const runs = (versions) => versions.map((version) => `v${version}`).join(" + ") || "nothing";

/** @param {{consumers: any[], names: string[]}} props */
function Progress({ consumers, names }) {
  const judged = consumers.flatMap((consumer) => {
    /** @type {{holds: any[], fallbacks: any[]}} */
    const { holds, fallbacks } = consumer;
    const changed = holds.filter((held) => held.changed);
    const concerned = [...names, ...changed.map((held) => held.want.ref.split("@")[0])];
    const fallback = fallbacks.find((it) => concerned.includes(it.ref.split("@")[0]));
    const behind = changed.find((held) => held.behind);
    return changed.length || fallback ? [{ ...consumer, behind, fallback, done: !behind && !fallback }] : [];
  });
  if (!judged.length) {
    return html`<p class="muted">
      No client reports using this. Applications that ask the daemon each time get it with their next request.
    </p>`;
  }
  const done = judged.filter((it) => it.done).length;
  const state = (/** @type {any} */ { behind, fallback, silent }) => {
    if (fallback) return html`<${Badge} tone="bad">last ran its ${fallback.source} text<//>`;
    if (!behind) return html`<${Badge} tone="live">has it<//>`;
    return html`<${Badge} tone=${silent ? "bad" : "draft"}>
      ${silent ? "silent" : "behind"} on ${behind.want.ref}, runs ${runs(behind.versions)}
    <//>`;
  };
  const columns = [
    { title: "Consumer", cell: (/** @type {any} */ it) => html`${it.name} <small>${it.id}</small>` },
    { title: "State", cell: state },
    { title: "Seen", class: "tight extra", cell: (/** @type {any} */ it) => html`<${Time} value=${it.seen} />` },
  ];
  const rows = judged.toSorted((a, b) => a.done - b.done).slice(0, ROWS);
  return html`<div class="stack">
    <b role="status">Live in ${done} of ${count(judged.length, "consumer")}</b>
    <progress class="rollout" aria-label="Consumers that have it" max=${judged.length} value=${done} />
    <${Table} label="Consumers" columns=${columns} rows=${rows} />
  </div>`;
}

/** @param {{revision: number, steps: {name: string, scope: string}[]}} props */
export function Rollout({ revision, steps }) {
  const { rights, has } = useRights({ name: steps[0]?.name, scope: steps[0]?.scope });
  const read = (/** @type {AbortSignal} */ signal) => all("consumers", "consumers", { at: revision }, signal);
  const consumers = useLoad(read, revision, { live: false, every: 1000 });
  // It would be told of none, which looks like success.
  if (rights && !has("prompt:read")) return html`<${Notice}>Seeing who has it takes prompt:read.<//>`;
  return html`<${Show} of=${consumers}>
    ${(/** @type {any[]} */ found) => html`<${Progress} consumers=${found} names=${steps.map((it) => it.name)} />`}
  <//>`;
}
