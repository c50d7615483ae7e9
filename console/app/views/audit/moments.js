// One commit, and what differs between two moments.
import { useRead, useRights } from "../../lib/data.js";
import { count, html, useState } from "../../lib/html.js";
import { here, href } from "../../lib/router.js";
import { TextDiff } from "../../ui/changes.js";
import { Badge, Button, fullTime, Page } from "../../ui/parts.js";
import { Empty, Show } from "../../ui/states.js";
import { Diffs, StepLine } from "../releases/effects.js";
import { ReleaseDialog } from "../releases/release.js";
import { PromptLink } from "../releases/words.js";
import { EventSentence } from "./sentences.js";

/** @param {unknown} value */
const asText = (value) => (value === null ? "" : JSON.stringify(value, null, 2));

/** @param {{change: any}} props */
function Change({ change: { type, name, scope, label, id, before, after, diffs } }) {
  if (type === "label") {
    const step = { type: "label.moved", name, scope, label, from: before?.version, to: after?.version };
    return html`<${StepLine} step=${{ ...step, split: after?.split }} /><${Diffs} diffs=${diffs} />`;
  }
  const link = html`<${PromptLink} name=${name} scope=${scope} version=${after?.latest} />`;
  if (type === "versions") {
    const added = (after?.count ?? 0) - (before?.count ?? 0);
    return html`<p>${link} has ${count(Math.abs(added), added < 0 ? "fewer version" : "more version")}</p>`;
  }
  if (type === "prompt" && !(before && after)) return html`<p>${link} ${after ? "is new" : "does not exist"}</p>`;
  return html`<p>${name ? link : html`<${Badge}>${type}<//> <b>${id}</b>`}</p>
    <div class="change"><${TextDiff} before=${asText(before)} after=${asText(after)} /></div>`;
}

/** @param {{from: string | number, to?: string | number, name?: string, after?: string}} props */
export function Differences({ from, to, name, after }) {
  const found = useRead("changes", { from, to, name, after, limit: 30 }, { present: true, live: !to && !after });
  const list = (/** @type {{changes: any[], next: string}} */ { changes, next }) =>
    html`${changes.map((change) => html`<div class="stack"><${Change} change=${change} /></div>`)}
      ${!changes.length && html`<p class="muted">No prompt, label or setting that this token can see differs.</p>`}
      ${next && html`<div><a class="button" href=${here({ after: next })}>More changes</a></div>`}`;
  return html`<${Show} of=${found}>${list}<//>`;
}

/** @param {{query: Record<string, string>}} props */
export function Revision({ query: { revision, after } }) {
  const found = useRead("events", { since: revision, until: revision }, { present: true, live: false });
  const [isReverting, setReverting] = useState(false);
  const [shown, setShown] = useState(20);
  const { denied } = useRights();
  /** @type {any[]} */
  const events = found.data?.events ?? [];
  const [first] = events;
  const actions =
    first &&
    html`<a class="button" href=${href("", { at: revision })}>View as of this revision</a>
      <${Button} denied=${denied("prompt:update") && denied("prompt:promote")} onClick=${() => setReverting(true)}>
        Revert
      <//>`;
  const lead = first && [first.actor, fullTime(first.time), first.reason].filter(Boolean).join(" · ");
  const details = () =>
    first
      ? html`<ul class="card commit-events" aria-label="Events">
            ${events.slice(0, shown).map((event) => html`<li><${EventSentence} event=${event} /></li>`)}
            ${events.length > shown && html`<li><${Button} onClick=${() => setShown(shown * 10)}>Show more of ${events.length}<//></li>`}
          </ul>
          <div class="section-head">
            <h2>What it changed</h2>
            <a href=${href("audit", { tab: "compare", from: revision })}>What changed since</a>
          </div>
          <${Differences} from=${Number(revision) - 1} to=${revision} after=${after} />`
      : html`<${Empty} icon="search" title="Nothing to show">
          There is no such revision yet, or this token may see none of its events.
        <//>`;
  const heading = html`<a class="trail" href=${href("audit")}>Audit / </a>Revision ${revision}`;
  return html`<${Page} title="Revision ${revision}" heading=${heading} lead=${lead} actions=${actions}>
    <${Show} of=${found}>${details}<//>
    ${
      isReverting &&
      html`<${ReleaseDialog} title="Revert revision ${revision}" confirm="Revert" path="reverts" needsSteps=${false}
        body=${{ revision: Number(revision) }} onClose=${() => setReverting(false)}>
        <p>A new commit puts back the labels, names and settings that this one changed. Saved versions stay.</p>
      <//>`
    }
  <//>`;
}
