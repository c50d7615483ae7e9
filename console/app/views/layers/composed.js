// A prompt after its layers, each part marked by the level that it came from.
import { useRead, useRights } from "../../lib/data.js";
import { count, html, useState } from "../../lib/html.js";
import { href } from "../../lib/router.js";
import { Badge, Button } from "../../ui/parts.js";
import { Failure, Show } from "../../ui/states.js";
import { Byline, layerOf } from "../releases/words.js";
import { OverrideDialog, ResetDialog } from "./override.js";
import { chainOf, Level, levelOf, titleOf } from "./scopes.js";

/** @typedef {import("./override.js").Part} Part */
/** @typedef {import("./override.js").Origin} Origin */
/** @typedef {import("./scopes.js").Audience} Audience */

/** Text past this is folded. */
const [FOLD_LINES, FOLD_CHARACTERS] = [8, 500];
/** @type {Record<string, string>} */
const LEFT_OUT = { disabled: "disabled", chat_only: "only in chat", workflow_only: "only in workflows" };

/** @param {{text: string}} props */
function Text({ text }) {
  const [isOpen, setOpen] = useState(false);
  const start = [...text.slice(0, FOLD_CHARACTERS + 1)].slice(0, FOLD_CHARACTERS).join("");
  const folded = start.split("\n").slice(0, FOLD_LINES).join("\n").trimEnd();
  if (!text) return html`<p class="muted">Empty</p>`;
  if (folded.length + 80 > text.length) return html`<pre>${text}</pre>`;
  return html`<pre>${isOpen ? text : `${folded} …`}</pre>
    <div class="part-fold">
      <${Button} kind="quiet" aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}>
        ${isOpen ? "Show less" : "Show all"}
      <//>
    </div>`;
}

/** @param {{origin: Origin, own: string}} props */
const Source = ({ origin: { prompt, scope, version }, own }) =>
  html`<a class="plain-link" href=${href("releases", { name: prompt, scope: layerOf(scope), version })}>
    <${Level} scope=${scope}>${prompt !== own && ` · ${prompt}`} <b>v${version}</b><//>
  </a>`;

/** @param {{part: Part, audience: Audience, denied: string, open: (dialog: unknown, props: object) => void}} props */
function PartCard({ part, audience, denied, open }) {
  const { prompt, kind, name, value, winner, overrode, ignored, left_out } = part;
  const isOverride = !!winner && winner.scope !== "base";
  const isOpen = chainOf(audience, part.tool).some((scope) => part.open.includes(levelOf(scope)));
  const closed = part.open.length
    ? `It is open only to these levels: ${part.open.join(", ")}.`
    : "No level may override it.";
  const text = kind === "tool" ? (value?.description ?? "") : value;
  const saved = isOverride && /** @type {any} */ (winner).saved;
  const reset = (/** @type {Origin} */ origin) =>
    html`<${Button} kind="quiet" denied=${denied} onClick=${() => open(ResetDialog, { part, origin })}>Reset<//>`;
  return html`<li class="part level ${winner ? levelOf(winner.scope) : ""} ${left_out ? "left-out" : ""}" aria-label="${kind} ${name}">
    <div class="part-head">
      <div class="row grow">
        <b>${name}${kind === "tool" && value && value.name !== name && ` → ${value.name}`}</b>
        ${kind !== "section" && html`<small>${kind}</small>`} ${winner && html`<${Source} origin=${winner} own=${prompt} />`}
        ${left_out && html`<${Badge}>left out: ${LEFT_OUT[left_out] ?? left_out}<//>`}
      </div>
      ${isOverride && reset(winner)}
      <${Button} kind="quiet" denied=${denied || (isOpen ? "" : closed)} onClick=${() => open(OverrideDialog, { part, audience })}>
        Override
      <//>
    </div>
    ${!(left_out && !text) && html`<${Text} text=${typeof text === "string" ? text : JSON.stringify(text, null, 2)} />`}
    ${
      isOverride &&
      html`<div class="part-foot row">
        ${overrode.length > 0 && "In place of"} ${overrode.map((it) => html`<${Source} origin=${it} own=${prompt} />`)}
        ${saved && html`<span>${saved.reason && `${saved.reason} · `}<${Byline} ...${saved} /></span>`}
      </div>`
    }
    ${ignored.map(
      (origin) => html`<div class="part-foot row">
        <${Badge} tone="draft">ignored<//> ${titleOf(origin.scope)} has an override that the prompt no longer allows.
        ${reset(origin)}
      </div>`,
    )}
  </li>`;
}

/**
 * The templates that are no named section, and so the same at every level.
 * @param {{unit: {messages?: any[], body?: any, state?: any, questions?: Record<string, [unknown, any[]]>}}} props
 */
function Fixed({ unit: { messages = [], body, state, questions = {} } }) {
  const unnamed = (/** @type {any[]} */ parts) => parts.filter((it) => it && !it.place.section);
  const inMessages = messages.flatMap(({ text, placeholder }) =>
    text
      ? unnamed(text.parts).map((it) => [`${text.role} message`, it.text])
      : [["messages", `The list in the variable ${placeholder}`]],
  );
  const others = unnamed([body, state, ...Object.values(questions).flatMap(([, parts]) => parts)]);
  return [...inMessages, ...others.map((it) => [it.place.field, it.text])].map(
    ([title, text]) => html`<li class="part level base">
      <div class="part-head">
        <div class="row grow"><b>${title}</b><${Level} scope="base" /><small>not a section, so no layer changes it</small></div>
      </div>
      <${Text} text=${text} />
    </li>`,
  );
}

/** @param {{name: string, label?: string, context?: string, audience: Audience}} props */
export function Composed({ name, label, context, audience }) {
  const query = { ref: label ? `${name}@${label}` : name, context, ...audience };
  const live = (/** @type {any} */ event) => /^(label|prompt|include)\./.test(event.type);
  const [explained, plan] = [useRead("explain", query, { live }), useRead("plan", query, { live })];
  const [dialog, setDialog] = useState(/** @type {{Dialog: unknown, props: object} | null} */ (null));
  const rights = useRights();
  const denied = rights.denied("prompt:create") && rights.denied("prompt:update");

  /** @type {Part[]} */
  const parts = explained.data?.parts ?? [];
  const tools = parts.filter((it) => it.kind === "tool").map((it) => it.name);
  const group = (/** @type {string} */ prompt) => {
    const own = parts.filter((it) => it.prompt === prompt);
    const base = own
      .flatMap((it) => [it.winner, ...it.overrode])
      .find((it) => it?.prompt === prompt && it.scope === "base");
    const readAt = (prompt === name ? explained.data.label : base?.label) ?? undefined;
    const open = (/** @type {unknown} */ Dialog, props = {}) =>
      setDialog({ Dialog, props: { label: readAt, ...props } });
    const card = (/** @type {Part} */ part) => {
      const tool = tools.find((it) => (part.kind === "tool" ? it === part.name : part.name.startsWith(`${it}.`)));
      const whole = ["tool", "parameter"].includes(part.kind) ? { ...part, tool } : part;
      return html`<${PartCard} key="${part.kind} ${part.name}" part=${whole} audience=${audience} denied=${denied} open=${open} />`;
    };
    return html`<section class="stack" key=${prompt} aria-label=${prompt}>
      ${prompt !== name && html`<h2>Included: <a href=${href("layers", { name: prompt, ...audience })}>${prompt}</a></h2>`}
      <ol class="parts">
        ${own.filter((it) => it.kind === "section").map(card)}
        ${prompt === name && plan.data && html`<${Fixed} unit=${plan.data.plan.units.at(-1)} />`}
        ${own.filter((it) => it.kind !== "section").map(card)}
      </ol>
    </section>`;
  };
  const legend = ["base", ...chainOf(audience)].map((scope) => {
    const won = parts.filter((it) => it.winner && `${it.winner.scope}/`.replace(/\/tool:.*/, "/") === `${scope}/`);
    return html`<li><${Level} scope=${scope}> · ${count(won.length, "part")}<//></li>`;
  });
  return html`<${Show} of=${explained}>
      ${() => html`<ol class="legend" aria-label="Parts that each level decides">${legend}</ol>
        <${Failure} error=${plan.error} />
        ${[...new Set([name, ...parts.map((it) => it.prompt)])].map(group)}`}
    <//>
    ${dialog && html`<${dialog.Dialog} ...${dialog.props} onClose=${() => setDialog(null)} />`}`;
}
