// What each label of a prompt serves, and who runs it.
import { all } from "../../lib/api.js";
import { useLoad } from "../../lib/data.js";
import { count, html } from "../../lib/html.js";
import { here, href, useAsOf } from "../../lib/router.js";
import { Badge, Button } from "../../ui/parts.js";
import { Notice } from "../../ui/states.js";
import { CanaryDialog, RemoveDialog, RollbackDialog, ShareBar } from "./promote.js";
import { Byline, sharesOf } from "./words.js";

/** @param {{name: string, label: string, consumers: {holds: any[]}[]}} props */
function Runners({ name, label, consumers }) {
  const isOwn = (/** @type {any} */ held) => held.uses?.includes(name) && held.want.ref.split("@")[0] === name;
  const holdings = consumers.map((it) => it.holds.filter((held) => isOwn(held) && held.label === label));
  const [total, behind] = [
    holdings.filter((it) => it.length).length,
    holdings.filter((it) => it.some((held) => held.behind)).length,
  ];
  if (!total) return null;
  return html`<a class="badge ${behind ? "draft" : "live"}" href=${href("operations", { tab: "consumers", q: name })}>
    ${behind ? `${count(behind, "consumer")} behind` : `${count(total, "consumer")} current`}
  </a>`;
}

/**
 * @param {{prompt: any, scope?: string, moves: any[], denied: string,
 *   open: (dialog: unknown, props: object) => void}} props `moves` are its latest, newest first.
 */
export function LabelCards({ prompt, scope, moves, denied, open }) {
  const { name, default_label: main } = prompt;
  const isPresent = !useAsOf();
  const read = (/** @type {AbortSignal} */ signal) => all("consumers", "consumers", {}, signal);
  const consumers = useLoad(isPresent && !scope ? read : null, name, { live: false, every: 3000 }).data ?? [];
  const labels = Object.keys(prompt.labels).sort((a, b) => Number(b === main) - Number(a === main));
  if (prompt.archived) return html`<${Notice} tone="draft">This prompt is archived, so nothing is served.<//>`;
  if (!labels.length) return html`<${Notice} tone="draft">Nothing is live. Promote a version to serve it.<//>`;
  const card = (/** @type {string} */ label) => {
    const shares = sharesOf(prompt, label).toSorted((a, b) => a.version - b.version);
    const move = moves.find((it) => it.label === label);
    return html`<section class="card label-card" key=${label} aria-label="Label ${label}">
      <div class="row">
        <h2>${label}</h2>
        ${label === main && html`<${Badge}>default<//>`} ${shares.length > 1 && html`<${Badge} tone="accent">canary<//>`}
      </div>
      <p class="label-serves">
        ${shares.map(
          ({ version, percent }) => html`<a class="plain-link" href=${here({ version, against: null })}>
            v${version}${percent < 100 && html` <small>${percent}%</small>`}
          </a>`,
        )}
        <${Runners} name=${name} label=${label} consumers=${consumers} />
      </p>
      ${shares.length > 1 && html`<${ShareBar} shares=${shares} />`}
      <p class="grow">${move && html`<span class="one-line" title=${move.reason}>${move.reason}</span><${Byline} ...${move} />`}</p>
      <div class="row">
        <${Button} denied=${denied} onClick=${() => open(RollbackDialog, { label })}>Roll back<//>
        <${Button} denied=${denied} onClick=${() => open(CanaryDialog, { label })}>
          ${shares.length > 1 ? "Change shares" : "Start a canary"}
        <//>
        <span class="grow" />
        <${Button} kind="quiet" icon="trash" label="Remove ${label}" denied=${denied}
          onClick=${() => open(RemoveDialog, { label })} />
      </div>
    </section>`;
  };
  return html`<div class="label-cards">${labels.map(card)}</div>`;
}
