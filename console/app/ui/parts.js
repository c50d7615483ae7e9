// The small pieces that views are made of.
import { html, useEffect, useId, useState } from "../lib/html.js";
import { href } from "../lib/router.js";
import { VIEWS } from "../routes.js";
import { Icon } from "./icons.js";
import { toast } from "./states.js";

/** @typedef {import("../lib/html.js").Children} Children */

/**
 * A view's frame. `title` also names the browser's tab.
 * @param {{title: string, heading?: Children, lead?: Children, actions?: Children, wide?: boolean,
 *   children: Children}} props
 */
export function Page({ title, heading, lead, actions, wide, children }) {
  useEffect(() => void (document.title = `${title} · promptd`), [title]);
  return html`<div class=${wide ? "page wide" : "page"}>
    <header class="page-head">
      <div>
        <h1>${heading ?? title}</h1>
        ${lead && html`<div class="lead">${lead}</div>`}
      </div>
      ${actions && html`<div class="row">${actions}</div>`}
    </header>
    ${children}
  </div>`;
}

/**
 * With `denied` it stays reachable by keyboard, and gives that reason instead of acting.
 * With `label` and no children it is only its icon.
 * @param {{kind?: "primary" | "danger" | "quiet", icon?: string, label?: string, denied?: string,
 *   onClick?: (event: MouseEvent) => unknown, children?: Children, [attribute: string]: unknown}} props
 */
export function Button({ kind, icon, label, denied, onClick, children, ...rest }) {
  const refuse = (/** @type {Event} */ event) => (event.preventDefault(), toast(denied ?? ""));
  return html`<button
    type="button"
    class="button ${kind ?? ""} ${children ? "" : "square"}"
    aria-label=${label}
    aria-disabled=${denied ? "true" : undefined}
    title=${denied || label}
    onClick=${denied ? refuse : onClick}
    ...${rest}
  >
    ${icon && html`<${Icon} name=${denied && children ? "lock" : icon} />`}${children}
  </button>`;
}

/**
 * A labelled input, or a select if it has `options`: values, or pairs of a value and its text.
 * @param {{label: string, hint?: Children, value: string, onValue: (value: string) => void, rows?: number,
 *   options?: (string | [string, string])[], suggestions?: string[], bare?: boolean,
 *   [attribute: string]: unknown}} props `bare` hides the label from sight.
 */
export function Field({ label, hint, value, onValue, options, suggestions, bare, ...rest }) {
  const id = useId();
  const onInput = (/** @type {any} */ event) => onValue(event.currentTarget.value);
  const shared = { id, value, onInput, "aria-describedby": hint ? `${id}-hint` : undefined, ...rest };
  const pairs = options?.map((option) => (Array.isArray(option) ? option : [option, option]));
  return html`<div class="field">
    <label for=${id} class=${bare ? "unseen" : ""}>${label}</label>
    ${
      pairs
        ? html`<select ...${shared}>${pairs.map(([it, text]) => html`<option value=${it}>${text}</option>`)}</select>`
        : rest.rows
          ? html`<textarea ...${shared} />`
          : html`<input autocomplete="off" list=${suggestions && `${id}-list`} ...${shared} />`
    }
    ${suggestions && html`<datalist id="${id}-list">${suggestions.map((it) => html`<option value=${it} />`)}</datalist>`}
    ${hint && html`<small id="${id}-hint">${hint}</small>`}
  </div>`;
}

/** @param {{label: Children, checked: boolean, onValue: (checked: boolean) => void, [other: string]: unknown}} props */
export const Check = ({ label, checked, onValue, ...rest }) =>
  html`<label class="check">
    <input type="checkbox" checked=${checked} onChange=${() => onValue(!checked)} ...${rest} />${label}
  </label>`;

/**
 * Tabs are links, so that each has an address.
 * @param {{label: string, tabs: {title: Children, href: string, current: boolean}[]}} props
 */
export const Tabs = ({ label, tabs }) =>
  html`<nav class="tabs" aria-label=${label}>
    ${tabs.map((tab) => html`<a href=${tab.href} aria-current=${tab.current ? "page" : undefined}>${tab.title}</a>`)}
  </nav>`;

/**
 * The views of one prompt.
 * @param {{name: string, scope?: string, current: "prompt" | "releases" | "layers" | "audit"}} props
 */
export function PromptTabs({ name, scope, current }) {
  const titles = { prompt: "Editor", releases: "Releases", layers: "Layers", audit: "Activity" };
  const tabs = Object.entries(titles)
    .filter(([view]) => VIEWS.has(view))
    .map(([view, title]) => ({ title, href: href(view, { name, scope }), current: view === current }));
  return html`<${Tabs} label="Views of this prompt" tabs=${tabs} />`;
}

/**
 * A prompt's name as a heading, with its folders as links to the library.
 * @param {{name: string}} props
 */
export function NameTrail({ name }) {
  const parts = name.split("/");
  const folder = (/** @type {number} */ index) => href("", { folder: `${parts.slice(0, index + 1).join("/")}/` });
  return parts.map((part, index) =>
    index === parts.length - 1 ? part : html`<a class="trail" href=${folder(index)}>${part}/</a>`,
  );
}

/**
 * @template Row
 * @param {{label: string, rows: Row[], rowKey?: (row: Row) => unknown,
 *   columns: {title: string, cell: (row: Row) => Children, class?: string}[]}} props
 * A column's class may be `number`, `tight`, or `extra` to hide it on a narrow screen.
 */
export const Table = ({ label, columns, rows, rowKey }) =>
  html`<div class="table" role="region" aria-label=${label} tabindex="0">
    <table>
      <thead>
        <tr>
          ${columns.map((it) => html`<th scope="col" class=${it.class}>${it.title}</th>`)}
        </tr>
      </thead>
      <tbody>
        ${rows.map(
          (row, index) => html`<tr key=${rowKey?.(row) ?? index}>
            ${columns.map((it) => html`<td class=${it.class}>${it.cell(row)}</td>`)}
          </tr>`,
        )}
      </tbody>
    </table>
  </div>`;

/**
 * Green is kept for what consumers are served, and amber for what they are not.
 * @param {{tone?: "live" | "draft" | "bad" | "accent", title?: string, children: Children}} props
 */
export const Badge = ({ tone, title, children }) =>
  html`<span class="badge ${tone ?? ""}" title=${title}>${children}</span>`;

/**
 * The labels of a prompt's summary, the default one first, each with what it serves.
 * @param {{prompt: {labels: Record<string, number>, default_label?: string,
 *   splits?: Record<string, {version: number, percent: number}[]>}}} props
 */
export function Labels({ prompt: { labels, splits = {}, default_label: first } }) {
  const entries = Object.entries(labels).sort(([a], [b]) => Number(b === first) - Number(a === first));
  return entries.map(([label, version]) => {
    const shares = Object.hasOwn(splits, label) && splits[label].map((it) => `v${it.version} ${it.percent}%`);
    const serves = shares ? shares.join(" · ") : `v${version}`;
    return html`<${Badge} tone=${label === first ? "live" : "accent"}>${label} <b>${serves}</b><//>`;
  });
}

/** @param {string} time */
export const fullTime = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });

/**
 * How long ago within a day, and else the date. The full time is its tooltip.
 * @param {{value: string}} props
 */
export function Time({ value }) {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), 30_000);
    return () => clearInterval(timer);
  }, []);
  const minutes = Math.floor((Date.now() - Date.parse(value)) / 60_000);
  let text = new Date(value).toLocaleDateString("en-GB", { dateStyle: "medium" });
  if (minutes < -1) text = fullTime(value);
  else if (minutes < 1) text = "just now";
  else if (minutes < 60) text = `${minutes} min ago`;
  else if (minutes < 24 * 60) text = `${Math.floor(minutes / 60)} h ago`;
  return html`<time datetime=${value} title=${fullTime(value)}>${text}</time>`;
}
