// The live preview: the daemon checks and renders what is on screen after every keystroke.
import { send } from "../../lib/api.js";
import { count, html, useLayoutEffect, useMemo, useRef, useState } from "../../lib/html.js";
import { useCommits } from "../../lib/live.js";
import { Badge, Button } from "../../ui/parts.js";
import { Empty, Failure, Notice, Sentence } from "../../ui/states.js";
import { parse, stringify } from "./exact.js";
import { placeKey } from "./template.js";

/**
 * @typedef {import("./code.js").Finding & {key?: string, text: string, stops: boolean}} Finding
 * `text` also names the place, and `stops` says that nothing rendered.
 */
/**
 * @typedef {object} Checked
 * @property {Finding[]} findings
 * @property {import("./inputs.js").Variable[]} variables As last known.
 * @property {Map<string, number>} tokens By `placeKey`.
 * @property {any} [rendered] The last render that succeeded.
 * @property {number} [total] Its tokens.
 * @property {boolean} [isStale] The newest attempt failed.
 * @property {any} [error] No preview came.
 */

/** Long text is laid out in pieces of this many lines, and only those on screen. */
const PIECE_LINES = 40;

/**
 * @param {string} name
 * @param {any} it A problem or a warning.
 * @param {"error" | "warning"} severity
 * @returns {Finding}
 */
function findingOf(name, it, severity) {
  const isOwn = (it.prompt ?? name) === name;
  const parts = ["prompt", "section", "field"]
    .filter((key) => it[key] !== undefined)
    .map((key) => `${key} \`${it[key]}\``);
  const place = [...parts, ...(it.line ? [`line ${it.line}`] : [])];
  const lead = `${place.join(", ")}: `;
  const message = it.message ?? (it.detail.startsWith(lead) ? it.detail.slice(lead.length) : it.detail);
  const where = place.slice(isOwn && it.prompt ? 1 : 0).join(", ");
  return {
    key: isOwn ? placeKey(it) : undefined,
    line: it.line,
    stops: "detail" in it,
    severity,
    message,
    text: where ? `${where}: ${message}` : message,
  };
}

/**
 * One request is under way at a time, and the next is for the newest text, so fast typing queues nothing.
 * @param {string} name
 * @param {(variables: Checked["variables"]) => string | null} requestFor Null asks nothing.
 */
export function usePreview(name, requestFor) {
  const [checked, setChecked] = useState(/** @type {Checked} */ ({ findings: [], variables: [], tokens: new Map() }));
  const { current: state } = useRef({ wanted: /** @type {string | null} */ (null), sent: "", busy: false });
  state.wanted = requestFor(checked.variables);

  const pump = async () => {
    if (state.busy) return;
    for (state.busy = true; state.wanted !== null && state.wanted !== state.sent;) {
      state.sent = state.wanted;
      try {
        const answer = parse(await (await send("POST", "previews", { body: state.sent })).text());
        const { problems, warnings, variables, templates, rendered, tokens } = answer;
        const findings = [
          // With its variables known the content is sound, and the fault may be in the inputs.
          ...problems.map((/** @type {any} */ it) => findingOf(name, it, variables ? "warning" : "error")),
          ...warnings
            .filter((/** @type {any} */ it) => it.code !== "needs_worker")
            .map((/** @type {any} */ it) => findingOf(name, it, "warning")),
        ];
        setChecked((old) => ({
          findings,
          variables: variables ?? old.variables,
          tokens: new Map(templates.map((/** @type {any} */ it) => [placeKey(it), it.tokens])),
          rendered: rendered ?? old.rendered,
          total: tokens ?? old.total,
          isStale: !rendered,
        }));
      } catch (error) {
        setChecked((old) => ({ ...old, findings: [], error, isStale: true }));
      }
    }
    state.busy = false;
  };
  useLayoutEffect(() => void pump(), [state.wanted]);
  useLayoutEffect(() => () => void (state.wanted = null), []);

  const uses = (/** @type {any} */ event) =>
    !event.run &&
    (!event.name || event.name === name || event.affects?.includes(name) || state.sent.includes(event.name));
  useCommits((commit) => {
    if (commit && !commit.events.some(uses)) return;
    state.sent = "";
    void pump();
  });
  return checked;
}

/** @param {{text: string}} props */
function LongText({ text }) {
  const pieces = useMemo(() => text.match(new RegExp(`(?:[^\\n]*\\n|[^\\n]+$){1,${PIECE_LINES}}`, "g")) ?? [], [text]);
  const marked = (/** @type {string} */ piece) =>
    piece.split(/(‹[^›\n]{1,64}›)/).map((part, index) => (index % 2 ? html`<mark>${part}</mark>` : part));
  return pieces.map((piece) => html`<pre class=${pieces.length > 2 ? "lazy" : ""}>${marked(piece)}</pre>`);
}

/** @param {{role: string, children: unknown}} props */
export const Turn = ({ role, children }) => html`<div class="turn"><h3>${role}</h3>${children}</div>`;

/** @param {unknown} value */
const asText = (value) => html`<${LongText} text=${typeof value === "string" ? value : stringify(value, 2)} />`;

/** @param {{rendered: any}} props */
function Rendered({ rendered }) {
  /** @type {{blocks?: string[], messages: any[], tools: any[], questions?: Record<string, any>}} */
  const { blocks = [], messages, tools, questions = {} } = rendered;
  const cut = html`<p class="cache-break">cache break</p>`;
  const turns = [
    blocks.length > 0 && html`<${Turn} role="system">${blocks.map((it, index) => [index > 0 && cut, asText(it)])}<//>`,
    ...messages.map((it) => html`<${Turn} role=${String(it.role)}>${asText(it.content ?? it)}<//>`),
    rendered.state !== undefined && html`<${Turn} role="state">${asText(rendered.state)}<//>`,
    ...Object.entries(questions).map(
      ([id, it]) => html`<${Turn} role=${id}>${asText(it.instructions)}${it.criteria && asText(it.criteria)}<//>`,
    ),
    tools.length > 0 &&
      html`<${Turn} role="tools">${asText(tools.map((it) => (it.function ?? it).name).join(", "))}<//>`,
  ];
  return turns.some(Boolean)
    ? turns
    : html`<${Empty} title="Nothing to send yet">What the model would get shows here as you type.<//>`;
}

/** @param {string | undefined} key */
const blockOf = (key) =>
  [...document.querySelectorAll("[data-place]")].find((it) => it.getAttribute("data-place") === key);

/** @param {{finding: Finding}} props */
function Listed({ finding: { key, severity, text } }) {
  const show = () => {
    const block = blockOf(key);
    /** @type {HTMLElement | null | undefined} */ (block?.querySelector(".cm-content, button"))?.focus();
    (block?.querySelector(".cm-lintRange") ?? block)?.scrollIntoView({ block: "center" });
  };
  const action = blockOf(key) && html`<${Button} onClick=${show}>Show<//>`;
  return html`<${Notice} tone=${severity === "error" ? "bad" : "draft"} action=${action}><${Sentence} text=${text} /><//>`;
}

/** @param {{checked: Checked, paused: string}} props `paused` says why there is no current preview. */
export function Preview({ checked: { findings, rendered, total = 0, isStale, error }, paused }) {
  const body = useMemo(() => rendered && html`<${Rendered} rendered=${rendered} />`, [rendered]);
  const warnings = findings.filter((it) => !it.stops);
  const listed = (/** @type {Finding[]} */ some) => some.map((finding) => html`<${Listed} finding=${finding} />`);
  const isOld = isStale || !!paused;
  return html`<div class="preview" role="region" aria-label="Preview">
    ${paused && html`<${Notice}>${paused}<//>`}
    <${Failure} error=${error} />
    ${listed(findings.filter((it) => it.stops))}
    ${warnings.length > 0 && html`<details class="warnings"><summary>${count(warnings.length, "warning")}</summary>${listed(warnings)}</details>`}
    ${
      rendered &&
      html`<div class="row">
          <small class="grow">${isOld ? "The last text that rendered" : `About ${count(total, "token")}`}</small>
          ${rendered.unresolved.length > 0 && html`<${Badge} tone="draft">no value: ${rendered.unresolved.join(", ")}<//>`}
          ${rendered.model && html`<${Badge}>${rendered.model}<//>`}
        </div>
        <div class="turns ${isOld ? "stale" : ""}">${body}</div>`
    }
  </div>`;
}
