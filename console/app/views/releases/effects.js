// What a release would change: the same for a dry run and for a proposal.
import { count, html, loadStyle, useState } from "../../lib/html.js";
import { Changes } from "../../ui/changes.js";
import { Badge, Button } from "../../ui/parts.js";
import { Notice, Sentence } from "../../ui/states.js";
import { layerOf, PromptLink, serves } from "./words.js";

await loadStyle(new URL("../releases.css", import.meta.url));

const FEW = 12;

/** @param {{step: any}} props */
export function StepLine({ step: { type, name, scope, label, from, to, split, new_name } }) {
  const what = {
    "label.moved": html`<${Badge} tone="accent">${label}<//> ${serves(from)} → <b>${serves(to, split)}</b>`,
    "prompt.renamed": html`is renamed to <b>${new_name}</b>`,
    "prompt.archived": "is archived",
    "prompt.restored": "is restored",
    "prompt.default_changed": html`serves <b>${label}</b> by default`,
    "version.withdrawn": `loses v${from}`,
  }[/** @type {string} */ (type)];
  return html`<span class="step-line"><${PromptLink} name=${name} scope=${scope} /> ${what ?? type}</span>`;
}

/** @param {{diffs?: Record<string, any[]>}} props From one version to each that a label serves. */
export function Diffs({ diffs = {} }) {
  const entries = Object.entries(diffs);
  return entries.map(
    ([version, changes]) => html`${entries.length > 1 && html`<p class="muted">In v${version}</p>`}
      <${Changes} changes=${changes} />`,
  );
}

/** @param {{warnings?: {message: string}[]}} props */
export const Warnings = ({ warnings = [] }) =>
  warnings.map((it) => html`<${Notice} tone="draft"><${Sentence} text=${it.message} /><//>`);

/** @param {{steps: any[]}} props */
export const Steps = ({ steps }) =>
  steps.map((step) => html`<div class="stack"><${StepLine} step=${step} /><${Diffs} diffs=${step.diffs} /></div>`);

/** @param {{affects: {name: string, ref: string, scope: string}[]}} props */
export function Affects({ affects }) {
  const [showsAll, setShowsAll] = useState(false);
  if (!affects.length) return html`<p class="muted">No prompt that this token can see will render differently.</p>`;
  return html`<section class="affects" aria-label="Affected prompts">
    <b>${count(affects.length, "reference")} will render differently</b>
    <ul class="row">
      ${affects
        .slice(0, showsAll ? undefined : FEW)
        .map(({ ref, scope }) => html`<li><${Badge}>${ref}${layerOf(scope) && ` (${scope})`}<//></li>`)}
    </ul>
    ${
      !showsAll &&
      affects.length > FEW &&
      html`<${Button} kind="quiet" onClick=${() => setShowsAll(true)}>Show ${affects.length - FEW} more<//>`
    }
  </section>`;
}
