// What a view shows in place of its data, and passing notices.
import { html } from "../lib/html.js";
import { Store } from "../lib/store.js";
import { Icon } from "./icons.js";

/** @typedef {import("../lib/html.js").Children} Children */

/**
 * A message of the daemon's: a capital first, and what it puts in backticks as code.
 * @param {{text: string}} props
 */
export function Sentence({ text }) {
  const parts = (text.charAt(0).toUpperCase() + text.slice(1)).split(/`([^`]*)`/);
  return parts.map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));
}

/** @param {{title: string, icon?: string, action?: Children, children?: Children}} props */
export const Empty = ({ title, icon = "inbox", action, children }) =>
  html`<div class="empty">
    <${Icon} name=${icon} />
    <p class="empty-title">${title}</p>
    ${children && html`<p>${children}</p>`} ${action}
  </div>`;

/** @param {{children: Children}} props Which right is missing. */
export const Forbidden = ({ children }) =>
  html`<${Empty} icon="lock" title="This token may not see this">${children}<//>`;

/** @param {{tone?: "bad" | "draft" | "live", action?: Children, children: Children}} props */
export const Notice = ({ tone, action, children }) =>
  html`<div class="notice ${tone ?? ""}" role=${tone === "bad" ? "alert" : "status"}>
    <div>${children}</div>
    ${action && html`<div class="row">${action}</div>`}
  </div>`;

/** @param {{error: any, retry?: () => void}} props Shows nothing without an error. */
export function Failure({ error, retry }) {
  const action = retry && html`<button type="button" class="button" onClick=${retry}>Try again</button>`;
  const text = String(error?.detail ?? error?.message ?? error);
  return error ? html`<${Notice} tone="bad" action=${action}><${Sentence} text=${text} /><//>` : null;
}

export const Loading = () => html`<p class="loading" role="status">Loading…</p>`;

/**
 * The result of `useRead` or `useLoad`: waiting, refused, failed, or what the child function makes of the data.
 * @template T
 * @param {{of: import("../lib/data.js").Loaded<T>, children: (data: T) => Children}} props
 */
export function Show({ of: { data, error, reload }, children }) {
  if (error?.status === 403) return html`<${Forbidden}><${Sentence} text=${error.detail} /><//>`;
  if (error?.status === 404)
    return html`<${Empty} icon="search" title="Not found"><${Sentence} text=${error.detail} /><//>`;
  if (error) return html`<${Failure} error=${error} retry=${reload} />`;
  return data === undefined ? html`<${Loading} />` : children(data);
}

const latest = new Store(/** @type {{text: string} | null} */ (null));

/** @param {string} text Says in passing that something was done, or why not. */
export function toast(text) {
  const shown = { text };
  latest.set(shown);
  setTimeout(() => latest.value === shown && latest.set(null), 5000);
}

export function Toasts() {
  const shown = latest.use();
  return html`<div class="toasts" role="status">${shown && html`<p><${Sentence} text=${shown.text} /></p>`}</div>`;
}
