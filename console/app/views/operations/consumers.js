// Who runs what.
import { all } from "../../lib/api.js";
import { useLoad } from "../../lib/data.js";
import { count, html } from "../../lib/html.js";
import { AddressField } from "../../ui/address-field.js";
import { Badge, Table, Time } from "../../ui/parts.js";
import { Empty, Show } from "../../ui/states.js";
import { runs } from "../releases/rollout.js";
import { PromptLink } from "../releases/words.js";

/** @typedef {{name: string, id: string, seen: string, silent: boolean, holds: any[], fallbacks: any[]}} Consumer */

const [ROWS, PROMPTS_IN_A_ROW] = [200, 5];

/** @returns {import("../../lib/data.js").Loaded<Consumer[]>} */
export const useConsumers = () =>
  useLoad((signal) => all("consumers", "consumers", {}, signal), "consumers", { live: false, every: 3000 });

/** @param {Consumer} consumer */
export const isStale = ({ silent, holds }) => silent || holds.some((held) => held.behind);

/** @param {Consumer} consumer */
export const hasFallenBack = ({ fallbacks }) => fallbacks.some((it) => it.source === "packaged");

/** @param {{reference: string}} props */
function Reference({ reference }) {
  const [name, selector] = reference.split("@");
  return html`<${PromptLink} name=${name} />${selector && html`<span class="muted">@${selector}</span>`}`;
}

/** @param {{consumer: Consumer}} props */
function Holdings({ consumer: { holds, fallbacks } }) {
  const lines = [
    ...fallbacks.map(
      ({ ref, source, cause }) => html`<p>
        <${Reference} reference=${ref} />${" "}
        <${Badge} tone=${source === "packaged" ? "bad" : "draft"}>${source} text${cause && `: ${cause}`}<//>
      </p>`,
    ),
    ...holds
      .toSorted((a, b) => b.behind - a.behind)
      .map(({ want, versions, serving, behind }) => {
        const lacks =
          runs(versions) === runs(serving) ? "lacks a change to a part of it" : `should run ${runs(serving)}`;
        return html`<p>
          <${Reference} reference=${want.ref} /> <b>${runs(versions)}</b>
          ${" "}<small>${Object.values(want.scopes ?? {}).join(" · ")}</small>
          ${behind && html` <${Badge} tone="draft">${lacks}<//>`}
        </p>`;
      }),
  ];
  const rest = lines.slice(PROMPTS_IN_A_ROW);
  return html`${lines.slice(0, PROMPTS_IN_A_ROW)}${!lines.length && html`<span class="muted">Nothing yet</span>`}
    ${rest.length > 0 && html`<details><summary>${rest.length} more</summary>${rest}</details>`}`;
}

/** @param {Consumer} consumer */
function state(consumer) {
  if (consumer.silent) return html`<${Badge} tone="bad">silent<//>`;
  if (hasFallenBack(consumer)) return html`<${Badge} tone="bad">fallback<//>`;
  return isStale(consumer) ? html`<${Badge} tone="draft">behind<//>` : html`<${Badge} tone="live">current<//>`;
}

/** @type {{title: string, class?: string, cell: (consumer: Consumer) => unknown}[]} */
const COLUMNS = [
  { title: "Consumer", cell: (it) => html`<b>${it.name}</b><p><small>${it.id}</small></p>` },
  { title: "State", class: "tight", cell: state },
  { title: "Runs", cell: (it) => html`<${Holdings} consumer=${it} />` },
  { title: "Seen", class: "tight extra", cell: (it) => html`<${Time} value=${it.seen} />` },
];

/** @param {{query: Record<string, string>}} props */
export function Consumers({ query: { q = "" } }) {
  const names = (/** @type {Consumer} */ { name, id, holds, fallbacks }) =>
    [name, id, holds.map((held) => [held.want.ref, held.uses]), fallbacks.map((it) => it.ref)].join("\n");
  const urgency = (/** @type {Consumer} */ it) => Number(isStale(it) || hasFallenBack(it));
  const list = (/** @type {Consumer[]} */ consumers) => {
    const found = consumers.filter((it) => names(it).includes(q));
    found.sort((a, b) => urgency(b) - urgency(a) || a.name.localeCompare(b.name));
    if (!found.length) {
      return html`<${Empty} icon="pulse" title=${q ? "No consumer matches" : "No consumer has reported"}>
        The Python and Rust clients say here what they run. Applications that call the API each time do not.
      <//>`;
    }
    return html`<${Table} label="Consumers" columns=${COLUMNS} rows=${found.slice(0, ROWS)} />
      <small>${found.length > ROWS && `The first ${ROWS} of `}${count(found.length, "consumer")}, those in trouble first</small>`;
  };
  return html`<div class="operations-filter">
      <${AddressField} bare type="search" field="q" label="Find a consumer or prompt" placeholder="Find a consumer or prompt" />
    </div>
    <${Show} of=${useConsumers()}>${list}<//>`;
}
